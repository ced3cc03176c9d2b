"""Columns that name or count rows, or that tie rows together, and so do not describe them."""

import re

import numpy as np
import polars as pl

from hornbeam.data.files.numbers import narrow
from hornbeam.data.texts import is_text

_ROWS_TO_TELL = 20
"""In fewer, a column's values cannot show what it is: a textbook's x runs from 1 to 10."""
_ROWS_TO_TELL_ANY_START = 100  # A short table may well have a row for each age from 18 to 65.
_ROWS_TO_COMPARE = 20_000

_ID_WORD = r"(?i:(^|[\W_])(id|uuid)$|^id[\W_])|[a-z](Id|ID)$|编号|序号"
_ROW_NAME = re.compile(
    _ID_WORD + r"|(?i:^(index|idx|row|rownames|obs|#|column 1|unnamed: 0|__index_level_\d+__|instant)$"
    r"|^((s|sl|sr|serial|row)[\W_]*)?(no|nr|num|number)\.?$)"
)
_SUBJECT = (
    "patient|subject|participant|respondent|person|student|employee|"
    "customer|client|user|member|account|household|store|shop|hospital|clinic|firm|company"
)
# Alone, these may name a quantity: years of school, the size of a family, a sensor's reading.
_NUMBERED_THING = (
    "school|family|case|site|branch|farm|plot|batch|lot|device|machine|sensor|vehicle|animal|"
    "product|item|order|invoice|policy|contract|loan|vendor|supplier|agent|driver|doctor|teacher|player|team"
)
_NUMBER_WORD = r"[\W_]*(id|no|nr|nbr|number|code|key|#)\.?"
_SUBJECT_NAME = re.compile(
    _ID_WORD + rf"|(?i:^({_SUBJECT})([\W_]*(num)?\.?|{_NUMBER_WORD})$|^({_NUMBERED_THING}){_NUMBER_WORD}$)"
)
_TIME_NAME = re.compile(r"(?i)(^|[\W_])(date|timestamp|year)$")
_YEARS = range(1500, 2200)


def is_missing(cells: pl.Series) -> pl.Series:
    if cells.dtype.is_float():
        return cells.is_nan().fill_null(True)
    return (cells == "").fill_null(True) if cells.dtype == pl.String else cells.is_null()


def is_named_id(cells: pl.Series, has_header: bool) -> bool:
    """Judged before the cells are typed, since an id may well mix numbers and text."""
    if not _ROW_NAME.search(cells.name) or not (is_text(cells) or narrow(cells).dtype.is_integer()):
        return False
    present = cells.drop_nulls().cast(pl.String)
    numbers = present.cast(pl.Float64, strict=False)
    if not has_header and numbers.count() and not (numbers.diff() == 1).all():
        return False  # Its name is then only its place, so numbers must count the rows to be taken for an id.
    return (
        present.n_unique() == len(present) > 1 and not present.str.contains(r"^-?\d*[.,]\d*[1-9]\d*$").any()
    )


def is_free_text(cells: pl.Series) -> bool:
    return is_text(cells) and len(cells) >= _ROWS_TO_TELL and cells.n_unique() >= 0.95 * len(cells)


def is_row_counter(cells: pl.Series) -> bool:
    """Whole numbers that never repeat and count up by one, though rows may since have been dropped or sorted."""
    if len(cells) < _ROWS_TO_TELL or not cells.dtype.is_numeric() or cells.has_nulls():
        return False
    first = cells.head(_ROWS_TO_TELL_ANY_START)
    if first.n_unique() < len(first) or not narrow(first).dtype.is_integer():  # Most columns end here.
        return False
    if not (numbers := narrow(cells)).dtype.is_integer():
        return False
    numbers = numbers.cast(pl.Int128)
    ordered = numbers.sort()
    steps = ordered.diff().drop_nulls()
    years = ordered[0] in _YEARS and ordered[-1] in _YEARS
    if (steps == 0).any() or years or (ordered[0] not in (0, 1) and len(cells) < _ROWS_TO_TELL_ANY_START):
        return False
    # Measurements that happen to differ leave more and wider gaps.
    in_file_order = numbers.is_sorted() or numbers.is_sorted(descending=True)
    return (steps == 1).sum() >= (0.5 if in_file_order else 0.7) * len(steps)


def is_repeating_id(cells: pl.Series, y: np.ndarray) -> bool:
    """Such as a patient's number, on each of that patient's visits. `y` is the target, as numbers."""
    if not _SUBJECT_NAME.search(cells.name):
        return cells.dtype.is_integer() and not is_time(cells) and _acts_as_id(cells, y)
    is_label = is_text(cells) or (cells.dtype.is_numeric() and narrow(cells).dtype.is_integer())
    return is_label and 2 < cells.n_unique() < len(cells)


def _acts_as_id(cells: pl.Series, y: np.ndarray) -> bool:
    """Whether its value says much about the target, but the next value's rows do not, as a quantity's would."""
    first = cells.head(_ROWS_TO_COMPARE)
    present = first.is_not_null().to_numpy()
    _, places, counts = np.unique(first.drop_nulls().to_numpy(), return_inverse=True, return_counts=True)
    if len(counts) < _ROWS_TO_TELL or np.median(counts) < 3 or counts.max() > 10 * np.median(counts):
        return False
    y = y[: len(first)][present]
    means = np.bincount(places, y) / counts
    within = np.square(y - means[places]).sum() / (len(y) - len(counts))
    between_neighbours = np.square(np.diff(means)).mean() / 2
    return bool(within < 0.5 * y.var() and between_neighbours > 0.6 * means.var())


def is_time(cells: pl.Series) -> bool:
    return cells.dtype in (pl.Date, pl.Datetime) or (
        cells.dtype.is_integer() and bool(_TIME_NAME.search(cells.name))
    )
