"""Making a table's `Keys`."""

import itertools
import math
from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import leading_zeros

from hornbeam.data.binning import code_column
from hornbeam.data.keys import COLUMN, MISSING, SIGNPOST_BITS, Keys
from hornbeam.data.ranking import rank_columns
from hornbeam.data.table import Table
from hornbeam.runtime.arrays import aligned
from hornbeam.runtime.jit import kernel, unsigned
from hornbeam.runtime.threads import count_threads, thread_map

_TILE_WORDS = 8
_CELLS_WITH_LEVELS = 2**23
_CELLS_WORTH_THREADS = 50_000
# Each step takes about as much at a time as stays in cache.
_CELLS_A_BLOCK, _CELLS_TURNED, _ROWS_PACKED = 2**17, 2**13, 2**13


class Block(NamedTuple):
    """Neighbouring columns, each as `binning.Codes` would have it."""

    codes: np.ndarray  # By column and row.
    has_missing: list[int]
    n_keys: list[int]
    lows: list[np.ndarray]  # Empty where they are not kept.
    highs: list[np.ndarray]  # An empty list if the keys are ranks.


def key_table(
    table: Table, rows: np.ndarray, max_bins: int | None, n_jobs: int | None, keep_levels: bool = False
) -> Keys:
    """Key every cell. Bins hold about equal shares of `rows`.

    The distinct values of a large continuous column would outweigh its keys, so they are dropped, and
    found again for the thresholds, unless `keep_levels` is set.
    """
    if table.is_sparse:
        return _key_sparse(table, max_bins)
    n_rows, n_columns, categorical = (
        table.n_rows,
        len(table.schema.columns),
        table.schema.categorical.tolist(),
    )
    most_kept = n_rows if keep_levels or n_rows * n_columns <= _CELLS_WITH_LEVELS else n_rows // 8
    n_threads = count_threads(n_jobs) if n_rows * n_columns >= _CELLS_WORTH_THREADS else 1
    size = max(min(_CELLS_A_BLOCK // n_rows, math.ceil(n_columns / n_threads)), 1)

    def code(start: int) -> Block:
        stop = min(start + size, n_columns)
        values, exempt = _float_columns(table, start, stop), categorical[start:stop]
        if max_bins is None:
            block = _rank_block(values, [n_rows if whole else most_kept for whole in exempt])
        else:
            block = _bin_block(values, rows, [None if whole else max_bins for whole in exempt])
        return block._replace(codes=block.codes.astype(np.min_scalar_type(max(block.n_keys)), copy=False))

    return pack_keys(thread_map(code, range(0, n_columns, size), n_threads), categorical, n_threads)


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


def _rank_block(values: np.ndarray, most_kept: list[int]) -> Block:
    codes, all_levels = rank_columns(values)
    block = Block(codes, [], [], [], [])
    for levels, most in zip(all_levels, most_kept, strict=True):
        block.has_missing.append(has_missing := int(math.isnan(levels[0])))
        block.n_keys.append(n_keys := len(levels) - has_missing)
        block.lows.append(levels[has_missing : len(levels) if n_keys <= most else 0].copy())
    return block


def _bin_block(values: np.ndarray, rows: np.ndarray, max_bins: list[int | None]) -> Block:
    coded = [code_column(column, rows, most) for column, most in zip(values, max_bins, strict=True)]
    codes, has_missing, lows, highs = map(list, zip(*coded, strict=True))
    return Block(np.array(codes), has_missing, list(map(len, lows)), lows, highs)


def pack_keys(blocks: list[Block], categorical: list[bool], n_threads: int = 1) -> Keys:
    n_rows, columns = blocks[0].codes.shape[1], np.empty(len(categorical), COLUMN)
    has_missing, n_keys, lows, highs = (
        list(itertools.chain(*part)) for part in list(zip(*blocks, strict=True))[1:]
    )
    columns["n_stored"], columns["categorical"], columns["has_missing"] = n_rows, categorical, has_missing
    columns["n_keys"], columns["first_level"] = n_keys, list(map(len, lows))
    stride, n_words = _lay_out(columns, n_rows)
    words = aligned(n_words + _TILE_WORDS, np.int32)
    words.fill(0)

    def pack(row: int) -> None:
        position = 0
        for block in blocks:
            codes = np.ascontiguousarray(block.codes[:, row : row + _ROWS_PACKED], np.uint32)
            _pack(codes, columns[position:], words[row * stride :], stride)
            position += len(codes)

    thread_map(pack, range(0, n_rows, _ROWS_PACKED), n_threads)
    return Keys(columns, n_rows, words, stride, *_join_levels(lows, highs), np.empty(0, np.uint32), -1)


def _join_levels(
    lows: list[np.ndarray], highs: list[np.ndarray]
) -> tuple[np.ndarray, np.ndarray, bool, np.ndarray]:
    """The fields of `Keys` from `lows` to `signposts`."""
    all_lows = np.concatenate([*lows, [0.0]])
    all_highs = np.concatenate([*highs, [0.0]]) if highs else all_lows
    return all_lows, all_highs, bool(highs), all_lows[:: 1 << SIGNPOST_BITS].copy()


@kernel
def _lay_out(columns: np.ndarray, n_rows: int) -> tuple[int, int]:
    """Place each column's codes, and its levels, whose count `first_level` holds. Returns the stride and size."""
    word, used, n_levels = 0, 0, 0
    for column in columns:
        bits = 64 - leading_zeros(column.n_keys)
        word, used = (word + 1, 0) if used + bits > 32 else (word, used)
        column.start, column.shift, column.mask, used = word, used & 31, (1 << bits) - 1, used + bits
        n_kept = column.first_level
        column.first_level, n_levels = n_levels if n_kept == column.n_keys else -1, n_levels + n_kept
    stride = min(word + 1, _TILE_WORDS)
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
    words, levels = (
        codes.view(np.int32) + (1 - has_missing),
        _join_levels([lows], [highs] if max_bins else []),
    )
    return Keys(
        columns, table.n_rows, words, 1, *levels, matrix.indices.astype(np.uint32), int(words[-1]) - 1
    )
