"""A short cut for the columns that programs write: plain numbers, booleans, ISO dates and clean words.

A call to Polars costs as much as reading thousands of cells, and `kinds` and `convert` make dozens for a column.
Here columns that begin alike are stacked into one, and read in one call. A column with any cell that is not plain
is left to those modules, so the result is always theirs.
"""

import functools
import math
import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from enum import Enum, auto

import numpy as np
import polars as pl

from hornbeam.data.files.dates import MONTHS
from hornbeam.data.files.kinds import sample_of
from hornbeam.data.files.layout import Batch
from hornbeam.data.files.numbers import EXACT_INTEGERS
from hornbeam.data.files.options import ReadOptions
from hornbeam.data.files.text import MISSING_SPELLINGS, MISSING_WORDS, clean_words
from hornbeam.runtime.threads import thread_map

_FIRST_CELLS = 20
_STACKED_CELLS = 1 << 17
_BOOLEANS = {word: word.lower() == "true" for word in ["true", "True", "TRUE", "false", "False", "FALSE"]}
_NOT_WORDS = {*MISSING_WORDS, "true", "false", "inf", "-inf", "infinity", "-infinity"}
_FRACTION = re.compile(r"^(?![-+]?[1-9]\d{0,2}\.\d{3}$)[-+]?\d+\.\d+$", re.MULTILINE)
# A quick first test for cells that are not clean, or that match the next pattern.
_MAYBE_ODD = rf"[^ -~]| $|^$|^(?:[^A-Za-z]|(?i-u:{MONTHS})[A-Za-z]*[^A-Za-z]+[0-9]|P(?:T[0-9]|[0-9]+D))"
# These could be numbers, dates or durations, or spreadsheet errors among them. A band such as 40-49 could not.
_MAYBE_A_VALUE = re.compile(rf"(?!\d+[-/|]\d+$)(?:[\W_]*\d|(?i:{MONTHS})[^\W\d]*\W+\d|-?P(?:T\d|\d+D))|#")
_FEW_CELLS = 2000  # Python looks through these sooner than Polars starts.
_FEW_LEVELS = 6


class Form(Enum):
    INTEGERS = auto()
    NUMBERS = auto()
    FRACTIONS = auto()  # Numbers, one of which has a point that cannot divide thousands.
    BOOLEANS = auto()
    DATES = auto()
    DATETIMES = auto()
    WORDS = auto()


_CELLS = {
    Form.INTEGERS: r"[-+]?(?:0|[1-9][0-9]{0,17})",
    Form.NUMBERS: r"[-+]?(?:(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:e[-+]?[0-9]+)?|inf|infinity)",
    Form.BOOLEANS: r"true|false",
    Form.DATES: r"\d{4}-\d\d-\d\d",
    Form.DATETIMES: r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d(?:\.\d+)?",
}
_PATTERNS = {form: re.compile(rf"(?:(?:{cell})\n)++", re.IGNORECASE) for form, cell in _CELLS.items()}


def guess_form(cells: Sequence[str | None]) -> Form | None:
    """From the first cells of a column."""
    values = set(filter(None, cells)) - MISSING_SPELLINGS
    lines = "\n".join(values) + "\n"
    for form, pattern in _PATTERNS.items():
        if pattern.fullmatch(lines):
            return Form.FRACTIONS if form is Form.NUMBERS and _FRACTION.search(lines) else form
    has_word = any(value.strip().lower() not in _NOT_WORDS for value in values)
    return Form.WORDS if has_word and not any(map(_MAYBE_A_VALUE.match, values)) else None


def read_plain(columns: Sequence[pl.Series], batch: Batch, options: ReadOptions) -> dict[str, pl.Series]:
    """By name, the values of those columns of text that are plain."""
    decimal = options.decimal
    missing = options.missing
    by_form = defaultdict[Form | None, list[pl.Series]](list)
    for cells in columns:
        first = cells.head(_FIRST_CELLS).to_list()
        first = first if any(first) else cells.drop_nulls().head(_FIRST_CELLS).to_list()
        form = guess_form([cell for cell in first if cell not in missing])
        by_form[form].append(cells)
    plain: dict[str, pl.Series] = {}

    def read(form: Form, group: list[pl.Series]) -> None:
        size = math.ceil(_STACKED_CELLS / len(columns[0])) if group else 1
        stacks = [group[start : start + size] for start in range(0, len(group), size)]
        read_stack = functools.partial(_read_stack, form=form, missing=missing, is_clean=batch.is_clean)
        for found in thread_map(read_stack, stacks, pl.thread_pool_size()):
            plain.update(found)

    for form in Form:
        if by_form[form] and form is not Form.NUMBERS and not (form is Form.FRACTIONS and decimal == ","):
            read(form, by_form[form])
    # These may be like 1.234, whose point divides thousands if another column has a decimal comma.
    numbers = by_form[Form.NUMBERS] + [cells for cells in by_form[Form.INTEGERS] if cells.name not in plain]
    if numbers and decimal != ",":
        unread = [cells for cells in columns if cells.name not in plain]
        if decimal or (batch.separator != ";" and not pl.concat(unread).str.contains(r"\d,\d").any()):
            read(Form.NUMBERS, numbers)
    return plain


def _read_stack(
    columns: list[pl.Series], form: Form, missing: Collection[str], is_clean: bool
) -> dict[str, pl.Series]:
    n_rows = len(columns[0])
    cells = pl.concat(columns, rechunk=len(columns) > 1)
    if missing:
        cells = cells.set(cells.is_in(list(missing)), None)
    if form is not Form.WORDS:
        values, doubtful = _read_values(cells, form)
    elif is_clean and len(columns) == 1:  # Then only its kind is in doubt.
        return {} if _odd_words(sample_of(cells)).any() else {cells.name: cells}
    else:
        values, doubtful = cells, _odd_words(cells)
    odd_places = set(np.flatnonzero(doubtful.reshape(len(columns), n_rows).any(axis=1)))
    return {
        column.name: values.slice(place * n_rows, n_rows).alias(column.name)
        for place, column in enumerate(columns)
        if place not in odd_places
    }


def _read_values(cells: pl.Series, form: Form) -> tuple[pl.Series, np.ndarray]:
    """The values, and which cells are not plain."""
    cell = pl.first()
    length = cell.str.len_bytes()
    is_code = (cell.str.starts_with("0") & (length > 1)) | (length > 18)
    value: pl.Expr
    match form:
        case Form.INTEGERS:
            value = pl.when(~is_code).then(cell.cast(pl.Int64, strict=False))
        case Form.NUMBERS:
            number = cell.cast(pl.Float64, strict=False)
            is_exact = (number.abs() < EXACT_INTEGERS) & (~is_code | cell.str.contains(".", literal=True))
            value = pl.when(is_exact).then(number)
        case Form.FRACTIONS:
            value = cell.cast(pl.Float64, strict=False).fill_nan(None)
        case Form.BOOLEANS:
            value = cell.replace_strict(_BOOLEANS, default=None, return_dtype=pl.Boolean)
        case Form.DATES:
            value = pl.when(length == 10).then(cell.str.to_date("%Y-%m-%d", strict=False, cache=False))
        case _:
            between = "T" if cells.head(_FIRST_CELLS).str.contains("T").any() else " "
            moment = cell.str.to_datetime(
                f"%Y-%m-%d{between}%H:%M:%S%.f", time_unit="us", strict=False, cache=False
            )
            value = pl.when(length >= 19).then(moment)
    values = cells.to_frame().select(value).to_series()
    doubtful = np.zeros(len(cells), bool)
    if values.null_count() > cells.null_count():
        unread = (values.is_null() & cells.is_not_null()).to_numpy()
        doubtful[unread] = ~cells.filter(unread).is_in(list(MISSING_SPELLINGS)).to_numpy()
    return values, doubtful


def _odd_words(cells: pl.Series) -> np.ndarray:
    """Which cells are not clean, or may be values."""
    first = cells.head(_FEW_CELLS if len(cells) <= _FEW_CELLS else 10 * _FIRST_CELLS).to_list()
    suspects = list(set(first) - {None})
    if len(first) < len(cells) and not _are_all(suspects, cells):
        distinct = cells.unique() if len(first) > 2 * len(suspects) else cells
        suspects = distinct.filter(distinct.str.contains(_MAYBE_ODD)).unique().to_list()
    cleaned = zip(suspects, clean_words(suspects), strict=True)
    odd = [word for word, bare in cleaned if word != bare or not word or _MAYBE_A_VALUE.match(word)]
    return cells.is_in(odd).fill_null(False).to_numpy() if odd else np.zeros(len(cells), bool)


def _are_all(words: list[str], cells: pl.Series) -> bool:
    """Whether a few words are all that the cells hold. To compare with each is quicker than to hash."""
    return len(words) <= _FEW_LEVELS and sum((cells == word).sum() for word in words) == cells.count()
