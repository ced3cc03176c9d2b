"""The training table as integer keys, which is all that the learners see of it.

A value's key is its rank in its column, or its bin. So every column is sorted once, takes one to four
bytes a cell whatever its type, and no comparison loses a digit.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hornbeam.data.binning import Codes, code_column
from hornbeam.data.table import Table
from hornbeam.runtime.jit import inline, routine, signed, unsigned
from hornbeam.runtime.threads import count_threads, thread_map

MISSING = 2**31 - 1
"""The key of a missing value, above all others."""

_CELLS_WITH_LEVELS = 2**23

COLUMN = np.dtype(
    [
        ("width", np.int64),  # Bytes in a code.
        ("start", np.int64),  # Where its codes begin, counted in codes.
        ("n_stored", np.int64),  # How many there are: fewer than the rows if the table is sparse.
        ("has_missing", np.int64),  # If so, the code 0 is missing and a key is its code less one.
        ("n_keys", np.int64),
        ("first_level", np.int64),  # Where its values begin among the levels; -1 if they were not kept.
        ("categorical", np.int64),
    ]
)


class Keys(NamedTuple):
    columns: np.ndarray
    bytes: np.ndarray  # These three are views of one buffer.
    shorts: np.ndarray
    words: np.ndarray
    lows: np.ndarray  # The least and the greatest value that has each key. They differ only in bins.
    highs: np.ndarray
    sparse_rows: np.ndarray  # The row of each code of a sparse table.
    zero_key: int  # The key of a sparse table's other cells; -1 for a dense table.


def key_table(
    table: Table, rows: np.ndarray, max_bins: int | None, n_jobs: int | None, keep_levels: bool = False
) -> Keys:
    """Key every cell. Bins hold about equal shares of `rows`.

    The distinct values of a large continuous column would outweigh its keys, so they are dropped, and
    found again for the thresholds, unless `keep_levels` is set.
    """
    if table.is_sparse:
        return _key_sparse(table, max_bins)
    n_rows, categorical = table.n_rows, table.schema.categorical
    most_kept = n_rows if keep_levels or n_rows * len(categorical) <= _CELLS_WITH_LEVELS else n_rows // 8

    def code(position: int) -> Codes:
        return code_column(table.column(position), rows, None if categorical[position] else max_bins)

    return pack_keys(code, n_rows, categorical.tolist(), n_jobs, most_kept if max_bins is None else None)


def pack_keys(
    code: Callable[[int], Codes],
    n_rows: int,
    categorical: list[bool],
    n_jobs: int | None,
    most_kept: int | None,
) -> Keys:
    """Keys from each column's codes. These are bins if `most_kept` is None, and else ranks."""
    n_columns = len(categorical)
    words_each = n_rows if n_rows >= 2**16 else (n_rows + 1) // 2
    words = np.empty(n_columns * words_each, np.uint32)  # Pages that narrow codes leave alone cost nothing.
    columns = np.empty(n_columns, COLUMN)

    def encode(position: int) -> tuple[np.ndarray, np.ndarray]:
        codes, has_missing, lows, highs = code(position)
        n_codes = len(lows) + has_missing
        width = 1 if n_codes <= 2**8 else 2 if n_codes <= 2**16 else 4
        start = position * words_each * 4 // width
        words.view(f"u{width}")[start : start + n_rows] = codes
        kept = most_kept is None or len(lows) <= most_kept or categorical[position]
        columns[position] = (width, start, n_rows, has_missing, len(lows), kept - 1, categorical[position])
        lows = lows[: len(lows) * kept].copy()
        return lows, highs if most_kept is None else lows

    n_threads = count_threads(n_jobs) if n_rows >= 4096 and n_rows * n_columns >= 50_000 else 1
    bounds = thread_map(encode, range(n_columns), n_threads)
    sizes = np.array([len(lows) for lows, _ in bounds])
    columns["first_level"] = np.where(columns["first_level"] < 0, -1, np.cumsum(sizes) - sizes)
    lows = highs = np.concatenate([lows for lows, _ in bounds] + [[0.0]])
    if most_kept is None:
        highs = np.concatenate([highs for _, highs in bounds] + [[0.0]])
    views = words.view(np.uint8), words.view(np.uint16), words
    return Keys(columns, *views, lows, highs, np.empty(0, np.uint32), -1)


def _key_sparse(table: Table, max_bins: int | None) -> Keys:
    """All stored values are ranked as one column: keys need only be in order, and columns may be millions."""
    matrix = table.values.tocsc(copy=True)
    matrix.sum_duplicates()
    values = np.append(matrix.data, 0)
    codes, has_missing, lows, highs = code_column(values, np.arange(len(values)), max_bins)
    columns = np.empty(matrix.shape[1], COLUMN)
    columns[:] = (4, 0, 0, has_missing, len(lows), 0, 0)
    columns["start"], columns["n_stored"] = matrix.indptr[:-1], np.diff(matrix.indptr)
    views = codes.view(np.uint8), codes.view(np.uint16), codes
    zero_key = int(codes[-1]) - has_missing
    return Keys(columns, *views, lows, highs, matrix.indices.astype(np.uint32), zero_key)


@inline
def _look_up(codes: np.ndarray, start: int, has_missing: int, rows: np.ndarray, found: np.ndarray) -> None:
    for i in range(len(rows)):
        found[i] = (signed(codes[unsigned(start + rows[i])]) - has_missing) & MISSING


@routine
def gather(keys: Keys, position: int, rows: np.ndarray, found: np.ndarray) -> None:
    """Write the keys that these rows, in ascending order, have in a column."""
    column = keys.columns[position]
    if keys.zero_key >= 0:
        at, stop = column.start, column.start + column.n_stored
        for i in range(len(rows)):
            at = seek(keys.sparse_rows, at, stop, rows[i])
            stored = at < stop and keys.sparse_rows[at] == rows[i]
            found[i] = (signed(keys.words[at]) - column.has_missing) & MISSING if stored else keys.zero_key
    elif column.width == 1:
        _look_up(keys.bytes, column.start, column.has_missing, rows, found)
    elif column.width == 2:
        _look_up(keys.shorts, column.start, column.has_missing, rows, found)
    else:
        _look_up(keys.words, column.start, column.has_missing, rows, found)


@inline
def seek(ordered: np.ndarray, start: int, stop: int, value: float) -> int:
    """The first place in start..stop that holds `value` or more, in time logarithmic in the distance."""
    step = 1
    while start + step <= stop and ordered[start + step - 1] < value:
        start += step
        step *= 2
    while step > 1:
        step //= 2
        if start + step <= stop and ordered[start + step - 1] < value:
            start += step
    return start
