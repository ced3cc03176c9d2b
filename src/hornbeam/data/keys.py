"""The training table as integer keys, which is all that the learners see of it.

A value's key is its rank in its column, or its bin. So every column is sorted once, and no comparison loses
a digit. A cell holds its key plus one, or 0 if it is missing, in as few bits as its column needs. Neighbouring
columns share 32-bit words, and a row's words lie side by side in *tiles*, so that one load reads many columns.
"""

import math
from itertools import repeat
from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import leading_zeros

from hornbeam.data.binning import code_column
from hornbeam.data.ranking import rank_columns
from hornbeam.data.table import Table
from hornbeam.runtime.arrays import aligned
from hornbeam.runtime.jit import inline, kernel, routine, signed, unsigned
from hornbeam.runtime.threads import count_threads, thread_map

MISSING = 2**31 - 1
"""The key of a missing value, above all others."""

SIGNPOST_BITS = 5

_CELLS_WITH_LEVELS = 2**23
_CELLS_WORTH_THREADS = 50_000
_CELLS_A_BLOCK = 2**17
_CELLS_TURNED = 2**13
_ROWS_PACKED = 2**13

COLUMN = np.dtype(
    [
        ("start", np.int64),  # The word that holds its first code.
        ("shift", np.int32),  # Where in a word the code lies.
        ("mask", np.int32),
        ("n_stored", np.int64),  # How many codes it has: fewer than the rows if the table is sparse.
        ("has_missing", np.int64),
        ("n_keys", np.int64),
        ("first_level", np.int64),  # Where its values begin among the levels; -1 if they were not kept.
        ("categorical", np.int64),
    ]
)


class Keys(NamedTuple):
    columns: np.ndarray
    n_rows: int
    words: np.ndarray
    stride: int  # From a row's word to the next row's.
    lows: np.ndarray  # The least and the greatest value that has each key. They differ only in bins.
    highs: np.ndarray
    binned: bool
    signposts: np.ndarray  # Evenly spaced lows, for a search that stays in cache.
    sparse_rows: np.ndarray  # The row of each code of a sparse table.
    zero_key: int  # The key of a sparse table's other cells; -1 for a dense table.


class Coded(NamedTuple):
    """Neighbouring columns, each as `binning.Codes` would have it."""

    codes: np.ndarray  # By column and row.
    has_missing: list[int]
    n_keys: list[int]
    lows: list[np.ndarray]  # Empty if they are not kept.
    highs: list[np.ndarray] | None  # None if they equal the lows.


def key_table(
    table: Table, rows: np.ndarray, max_bins: int | None, n_jobs: int | None, keep_levels: bool = False, tile: int = 8
) -> Keys:
    """Key every cell, in tiles of this many words. Bins hold about equal shares of `rows`.

    The distinct values of a large continuous column would outweigh its keys, so they are dropped, and
    found again for the thresholds, unless `keep_levels` is set.
    """
    if table.is_sparse:
        return _key_sparse(table, max_bins)
    n_rows, categorical = table.n_rows, table.schema.categorical.tolist()
    most_kept = n_rows if keep_levels or n_rows * len(categorical) <= _CELLS_WITH_LEVELS else n_rows // 8
    n_threads = count_threads(n_jobs) if n_rows * len(categorical) >= _CELLS_WORTH_THREADS else 1
    size = max(min(_CELLS_A_BLOCK // n_rows, -(-len(categorical) // n_threads)), 1)

    def code(start: int) -> Coded:
        values, unordered = _float_columns(table, start, min(start + size, len(categorical))), categorical[start : start + size]
        if max_bins is None:
            coded = _rank_block(values, [n_rows if whole else most_kept for whole in unordered])
        else:
            limits = (None if whole else max_bins for whole in unordered)
            codes, has_missing, lows, highs = map(list, zip(*map(code_column, values, repeat(rows), limits), strict=True))
            coded = Coded(np.array(codes), has_missing, list(map(len, lows)), lows, highs)
        return coded._replace(codes=coded.codes.astype(np.min_scalar_type(max(coded.n_keys)), copy=False))

    return pack_keys(thread_map(code, range(0, len(categorical), size), n_threads), categorical, tile, n_threads)


def _float_columns(table: Table, start: int, stop: int) -> np.ndarray:
    """Columns as the rows of a matrix. A table's rows are turned a few at a time, while they stay in cache."""
    values = np.empty((stop - start, table.n_rows))
    if isinstance(table.values, dict):
        for position in range(start, stop):
            values[position - start] = table.column(position)
    else:
        step = max(_CELLS_TURNED // (stop - start), 64)
        for row in range(0, table.n_rows, step):
            values[:, row : row + step] = table.values[row : row + step, start:stop].T
    return values


def _rank_block(values: np.ndarray, most_kept: list[int]) -> Coded:
    codes, all_levels = rank_columns(values)
    has_missing = [int(math.isnan(levels[0])) for levels in all_levels]
    present = [levels[skip:] for levels, skip in zip(all_levels, has_missing, strict=True)]
    kept = [levels[: most * (len(levels) <= most)].copy() for levels, most in zip(present, most_kept, strict=True)]
    return Coded(codes, has_missing, list(map(len, present)), kept, None)


def pack_keys(blocks: list[Coded], categorical: list[bool], tile: int = 8, n_threads: int = 1) -> Keys:
    n_rows, columns = blocks[0].codes.shape[1], np.empty(len(categorical), COLUMN)
    all_lows = [lows for block in blocks for lows in block.lows]
    columns["n_stored"], columns["categorical"] = n_rows, categorical
    columns["has_missing"] = [flag for block in blocks for flag in block.has_missing]
    columns["n_keys"] = [count for block in blocks for count in block.n_keys]
    columns["first_level"] = list(map(len, all_lows))
    stride, n_words = _lay_out(columns, n_rows, tile)
    words = aligned(n_words + 8, np.int32)
    words.fill(0)

    def pack(row: int) -> None:
        position = 0
        for block in blocks:
            codes = np.ascontiguousarray(block.codes[:, row : row + _ROWS_PACKED], np.uint32)
            _pack(codes, columns[position:], words[row * stride :], stride)
            position += len(codes)

    thread_map(pack, range(0, n_rows, _ROWS_PACKED), n_threads)
    lows = highs = np.concatenate([*all_lows, [0.0]])
    if blocks[0].highs is not None:
        highs = np.concatenate([*(highs for block in blocks for highs in block.highs or ()), [0.0]])
    return Keys(columns, n_rows, words, stride, lows, highs, highs is not lows, lows[:: 1 << SIGNPOST_BITS].copy(), np.empty(0, np.uint32), -1)


@kernel
def _lay_out(columns: np.ndarray, n_rows: int, tile: int) -> tuple[int, int]:
    """Place each column's codes, and its levels, whose count `first_level` holds. Returns the stride and size."""
    word, used, n_levels = 0, 0, 0
    for column in columns:
        bits = 64 - leading_zeros(column.n_keys)
        word, used = (word + 1, 0) if used + bits > 32 else (word, used)
        column.start, column.shift, column.mask, used = word, used & 31, (1 << bits) - 1, used + bits
        n_kept = column.first_level
        column.first_level, n_levels = n_levels if n_kept == column.n_keys else -1, n_levels + n_kept
    stride = min(word + 1, tile)
    for column in columns:
        column.start = column.start // stride * stride * n_rows + column.start % stride
    return stride, (word // stride + 1) * stride * n_rows


@kernel
def _pack(codes: np.ndarray, columns: np.ndarray, words: np.ndarray, stride: int) -> None:
    for place in range(len(codes)):
        start, shift, more = columns[place].start, columns[place].shift, 1 - columns[place].has_missing
        for row in range(codes.shape[1]):
            words[unsigned(start + row * stride)] |= (codes[place, row] + more) << shift


def _key_sparse(table: Table, max_bins: int | None) -> Keys:
    """All stored values are ranked as one column: keys need only be in order, and columns may be millions."""
    matrix = table.values.tocsc(copy=True)
    matrix.sum_duplicates()
    values = np.append(matrix.data, 0)
    codes, has_missing, lows, highs = code_column(values, np.arange(len(values)), max_bins)
    columns = np.empty(matrix.shape[1], COLUMN)
    columns[:] = (0, 0, MISSING, 0, has_missing, len(lows), 0, 0)
    columns["start"], columns["n_stored"] = matrix.indptr[:-1], np.diff(matrix.indptr)
    zero_key = int(codes[-1]) - has_missing
    return Keys(columns, table.n_rows, codes.view(np.int32) + (1 - has_missing), 1, lows, highs, highs is not lows, lows[:: 1 << SIGNPOST_BITS].copy(), matrix.indices.astype(np.uint32), zero_key)


@inline
def key_in(word: int, shift: int, mask: int) -> int:
    """The key whose code lies here in a word. Serves lanes too."""
    return ((word >> shift & mask) - 1) & MISSING


@routine
def gather(keys: Keys, position: int, rows: np.ndarray, found: np.ndarray) -> None:
    """Write the keys that these rows have in a column. For a sparse table they must ascend or descend."""
    column, words, stride = keys.columns[position], keys.words, keys.stride
    at, shift, mask = column.start, column.shift & 31, column.mask
    if keys.zero_key < 0:
        for i in range(len(rows)):
            found[i] = key_in(words[unsigned(at + rows[i] * stride)], shift, mask)
        return
    stop, descending = at + column.n_stored, len(rows) > 0 and rows[0] > rows[-1]
    for turn in range(len(rows)):
        i = unsigned(len(rows) - 1 - turn if descending else turn)
        at = seek(keys.sparse_rows, at, stop, rows[i])
        stored = at < stop and keys.sparse_rows[at] == rows[i]
        found[i] = key_in(words[at], 0, mask) if stored else keys.zero_key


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
