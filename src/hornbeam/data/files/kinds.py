"""What a column of text holds. One that is mostly numbers is numbers, so that a slip in it is an error."""

import polars as pl

from hornbeam.data.files.dates import MONTHS, read_dates, read_durations, read_times
from hornbeam.data.files.numbers import read_numbers
from hornbeam.data.files.options import DATE_ORDERS, DECIMAL_MARKS
from hornbeam.data.files.text import clean, means_missing
from hornbeam.data.schema import Kind

_SAMPLE = 2000
_FEW_LEVELS = 12
_RECURRING = 5
_CODE = r"^\s*(?:0\d+|\d{19,})\s*$"  # As numbers, these would lose their zeros or their last digits.
_REFERENCE = r"^(?:\p{Lu}[^\p{Ll}]*\d[^\p{Ll}]*|\p{L}+[-/_]?\d+|\d{4,}-?\p{Lu}+|\d+[-/]?\p{Lu}+[-/]?\d{2,})$"
_FEWEST_REFERENCES = 5
_QUANTITY = r"^[-+]?\d[\d.,]* ?(\p{L}{1,6}|°[CF]?)$"
# Numbers, dates, times and durations have no letters but these. It spares their readers the look at "12 Oak Road".
_MAYBE_A_VALUE = (
    rf"^(?:[^A-Za-z]|[DHMPSTZ]|(?i:(?:{MONTHS})[a-z]*|st|[nr]d|th|[ap]m|utc|days?|e|inf|infinity|nan))*$"
)


def read_booleans(cells: pl.Series) -> pl.Series:
    words = {"true": True, "false": False}
    return (
        cells.str.strip_chars()
        .str.to_lowercase()
        .replace_strict(words, default=None, return_dtype=pl.Boolean)
    )


def sample_of(cells: pl.Series) -> pl.Series:
    """The cells that tell a column's kind."""
    present = cells.drop_nulls()
    return present.gather_every(len(present) // _SAMPLE + 1)


def infer_kind(cells: pl.Series) -> Kind:
    present = cells.drop_nulls() if cells.has_nulls() else cells
    sample = sample_of(present)
    if not sample.cast(pl.Float64, strict=False).has_nulls():
        return Kind.CATEGORY if _holds_codes(present) or _holds_references(present) else Kind.NUMBER
    if (sample := _values(sample)).is_empty() and (sample := _values(present.unique())).is_empty():
        return Kind.CATEGORY if clean(present).count() else Kind.NUMBER
    if not read_booleans(sample).has_nulls():
        return Kind.CATEGORY if read_booleans(_values(present.unique())).has_nulls() else Kind.BOOLEAN
    if not sample.str.contains(r"\d").any():
        return Kind.CATEGORY
    if not _mostly(sample, sample.str.contains(_MAYBE_A_VALUE)):
        return Kind.NUMBER if _holds_quantities(sample) else Kind.CATEGORY
    if _mostly(sample, _are_numbers(sample)):
        is_text = _holds_codes(present) or _holds_references(present) or _is_scale(present)
        return Kind.CATEGORY if is_text else Kind.NUMBER
    if any(_mostly(sample, read_dates(sample, order).is_not_null()) for order in DATE_ORDERS):
        return Kind.DATETIME
    if sample.str.contains(r"\d:\d\d|^-?P").any():
        are_times = read_times(sample).is_not_null()
        are_durations = read_durations(sample).is_not_null()
        if _mostly(sample, are_durations) and _exceed_a_day(present):
            return Kind.DURATION
        if _mostly(sample, are_times):
            return Kind.TIME
    return Kind.NUMBER if _holds_quantities(sample) else Kind.CATEGORY


def _values(cells: pl.Series) -> pl.Series:
    return clean(cells.filter(~means_missing(cells)))


def _are_numbers(cells: pl.Series) -> pl.Series:
    point, comma = (read_numbers(cells, mark).is_not_null() for mark in DECIMAL_MARKS)
    return point | comma


def _mostly(cells: pl.Series, passing: pl.Series) -> bool:
    """Whether half of the cells pass, or most of the distinct ones."""
    return 2 * passing.sum() >= len(cells) or 2 * cells.filter(passing).n_unique() > cells.n_unique()


def _holds_codes(cells: pl.Series) -> bool:
    """Whether zeros pad these by design, as in 007 or a postcode, and not as in a stray 05 or the hour 09."""
    n_padded = cells.str.contains(_CODE).sum()
    if not n_padded or cells.str.contains(r"\d[.,]\d").any():
        return False
    widths = _values(cells.unique()).str.len_chars()
    by_design = widths.n_unique() == 1 or 10 * n_padded >= len(cells)
    return by_design and ((widths > 2).any() or len(widths) <= _FEW_LEVELS)


def _holds_references(cells: pl.Series) -> bool:
    """Whether these are digits, like 17599, beside too many codes like AB/7004 for those to be slips."""
    others = cells.filter(cells.cast(pl.UInt64, strict=False).is_null())
    if others.is_empty():
        return False
    others = _values(others.unique())
    others = others.filter(~others.str.contains(r"^\d+$"))
    n_references = others.str.contains(_REFERENCE).sum()
    is_common = n_references >= _FEWEST_REFERENCES or 10 * n_references >= cells.n_unique()
    return is_common and 3 * n_references >= 2 * len(others)


def _exceed_a_day(cells: pl.Series) -> bool:
    """Whether any is a duration that no time of day could be."""
    distinct = cells.unique()
    return read_durations(distinct.filter(read_times(distinct).is_null())).count() > 0


def _is_scale(cells: pl.Series) -> bool:
    """Whether these are a few levels, such as 2, 3, 4 and "5 or more", whose words recur too often to be slips."""
    counts = cells.rename("level").value_counts()
    counts = counts.filter(~means_missing(counts["level"]))
    if counts.height > _FEW_LEVELS:
        return False
    words = counts.filter(~_are_numbers(counts["level"]))
    return words.height > 0 and (words["count"] >= _RECURRING).all()


def _holds_quantities(cells: pl.Series) -> bool:
    """Whether these are many amounts like "12 kg", which as categories would lose their order."""
    units = cells.str.extract(_QUANTITY)
    amounts = units.is_not_null() | cells.str.contains(r"^[-+(]?\p{Sc}? ?\d[\d.,]* ?[\p{Sc}%]?\)?$")
    return _mostly(cells, amounts) and units.drop_nulls().n_unique() <= 3 and cells.n_unique() > _FEW_LEVELS
