"""Cells and column names as text, rid of the differences that nobody can see."""

import unicodedata
from collections.abc import Sequence

import polars as pl

from hornbeam.data.frames import find_columns
from hornbeam.data.schema import name_key

MISSING_WORDS = ("", "?", ".", "na", "n/a", "n.a.", "nan", "nat", "<na>", "none", "null", "\\n")
_SPREADSHEET_ERRORS = ("#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!")
MISSING_SPELLINGS = frozenset(
    {
        "NaN",
        *MISSING_WORDS,
        *map(str.title, MISSING_WORDS),
        *map(str.upper, MISSING_WORDS + _SPREADSHEET_ERRORS),
    }
)
"""All those in their usual letter cases."""


def clean(cells: pl.Series) -> pl.Series:
    """With composed accents, plain spaces and no padding. A blank cell becomes null."""
    spaced = pl.first().str.normalize("NFC").str.replace_all("[\u00a0\u2009\u202f]", " ")
    bare = spaced.str.strip_chars(" \t\r\n\0\u200b\u3000\ufeff")
    return cells.to_frame().select(pl.when(bare != "").then(bare)).to_series()


def maybe_unclean(cells: pl.Series) -> pl.Series:
    """A quick test, passed by each cell that `clean` would change."""
    cell = pl.first()
    n_bare = cell.str.strip_chars(" \t\r\n\0").str.len_chars()
    return cells.to_frame().select((n_bare != cell.str.len_bytes()) | (n_bare == 0)).to_series()


def clean_words(words: Sequence[str]) -> list[str]:
    joined = "".join(words)
    if joined.isprintable() and unicodedata.is_normalized("NFC", joined):
        return list(map(str.strip, words))  # Spares a call that is slow to start.
    return clean(pl.Series(words, dtype=pl.String)).fill_null("").to_list()


def means_missing(cells: pl.Series) -> pl.Series:
    """Which cells stand for no value, in a column of numbers, dates or booleans."""
    return clean(cells).fill_null("").str.to_lowercase().is_in(MISSING_WORDS + _SPREADSHEET_ERRORS)


def match_names(wanted: Sequence[str], names: Sequence[str], holder: str = "The table") -> list[str]:
    """Each wanted name as `names` spells it: exactly, or else in another letter case or spacing."""
    if not wanted:
        return []
    exact = set(names)
    alike = dict[str, list[str]]()
    for name, key in zip(names, name_keys(names), strict=True):
        alike.setdefault(key, []).append(name)
    taken = exact.intersection(wanted)
    found = []
    for name, key in zip(wanted, name_keys(wanted), strict=True):
        matches = [name] if name in exact else [other for other in alike.get(key, []) if other not in taken]
        if len(matches) > 1:
            raise ValueError(f"{holder} has both {matches[0]!r} and {matches[1]!r}: which is {name!r}?")
        found.append(matches[0] if matches else name)
        taken.add(found[-1])
    try:
        find_columns(found, names, holder)
    except ValueError as error:  # Its columns may show that the file was divided up wrongly.
        listed = ", ".join(repr(name[:40]) for name in names[:8]) + (", ..." if names[8:] else ".")
        raise ValueError(f"{error} Its columns are {listed}") from None
    return found


def match_target(wanted: str, names: Sequence[str]) -> str:
    """As `match_names` does, but "last" is the last column, unless a column has that name."""
    if wanted == "last" and wanted not in name_keys(names) and names:
        return names[-1]
    return match_names([wanted], names)[0]


def name_keys(names: Sequence[str]) -> list[str]:
    return list(map(name_key, clean_words(names)))
