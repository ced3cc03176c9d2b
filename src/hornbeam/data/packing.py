"""Making a table's `Keys`."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from hornbeam.data.binning import Codes, bin_columns, rank_column
from hornbeam.data.column_blocks import CELLS_A_BLOCK, map_plain_blocks, share_evenly
from hornbeam.data.keys import COLUMN, MISSING, Keys
from hornbeam.data.ranking import rank_columns
from hornbeam.data.table import Table
from hornbeam.runtime.arrays import aligned
from hornbeam.runtime.bits import leading_zeros
from hornbeam.runtime.jit import Record, inline, kernel, unsigned
from hornbeam.runtime.memory import ArrayAt
from hornbeam.runtime.threads import count_threads, thread_map

_TILE_WORDS = 8
_NARROW = 16  # Bits.
_MANY_KEYS = 2**16  # In a column: too many for codes of two bytes.
_CACHED_LEVELS = 2**14  # In a column.
_CELLS_WITH_LEVELS = 2**23
_CELLS_WORTH_THREADS = 50_000
_CELLS_PACKED_A_THREAD = 2**20  # At least.
_CELLS_PACKED_A_CALL = 2**24  # At most, so that Ctrl-C is prompt.
_ROWS_PACKED = 2**10  # At a time, so that their words stay in cache.

# A kernel cannot take a list of arrays, so it is told where each column's codes are.
_CODES = np.dtype([(name, np.int64) for name in ("address", "n_rows", "itemsize")])
_codes_of_8_bits = ArrayAt("address", np.dtype(np.uint8), ("n_rows",))
_codes_of_16_bits = ArrayAt("address", np.dtype(np.uint16), ("n_rows",))
_codes_of_32_bits = ArrayAt("address", np.dtype(np.uint32), ("n_rows",))


class Block(NamedTuple):
    """The codes of neighbouring columns, as `binning.Codes` has them, and their part of `Keys`."""

    codes: np.ndarray  # By column and row: contiguous, and of 1, 2 or 4 bytes.
    has_missing: np.ndarray
    n_keys: np.ndarray
    first_levels: np.ndarray  # -1 for a column whose levels were dropped.
    lows: np.ndarray
    highs: np.ndarray

    @classmethod
    def of_bins(cls, codes: np.ndarray, columns: Sequence[Any]) -> "Block":
        """`columns` have the other fields of `binning.Codes`."""
        n_keys = np.array([len(column.lows) for column in columns])
        lows = np.concatenate([column.lows for column in columns], dtype=np.float64)
        highs = np.concatenate([column.highs for column in columns], dtype=np.float64)
        has_missing = np.array([column.has_missing for column in columns])
        codes = np.ascontiguousarray(codes, np.min_scalar_type(n_keys.max()))
        return cls(codes, has_missing, n_keys, np.cumsum(n_keys) - n_keys, lows, highs)


def key_table(
    table: Table,
    rows: np.ndarray,
    max_bins: int | None,
    n_jobs: int | None,
    keep_levels: bool = False,
    tile_words: int = _TILE_WORDS,
) -> Keys:
    """Key every cell. Bins hold about equal shares of `rows`. Tiles of one word suit a search by column.

    The distinct values of a large continuous column would outweigh its keys, so they are dropped, and
    found again for the thresholds, unless `keep_levels` is set.
    """
    if table.is_sparse:
        return _key_sparse(table, max_bins)
    n_rows = table.n_rows
    n_columns = len(table.schema.columns)
    categorical = table.schema.categorical
    most_kept = n_rows if keep_levels or n_rows * n_columns <= _CELLS_WITH_LEVELS else n_rows // 8
    n_threads = count_threads(n_jobs) if n_rows * n_columns >= _CELLS_WORTH_THREADS else 1

    # Codes of four bytes share one allocation, which the system takes back afterwards. Unwritten pages are free.
    wide_codes = np.empty((n_columns if n_rows >= _MANY_KEYS else 0, n_rows), np.uint32)

    def code(start: int, stop: int, values: np.ndarray) -> Block:
        exempt = categorical[start:stop]
        if max_bins is None:
            block = _rank_block(values, np.where(exempt, n_rows, most_kept))
        else:
            block = _bin_block(values.astype(np.float64, copy=False), rows, max_bins, exempt)
        if len(values) == n_columns:
            return block
        if (most := block.n_keys.max()) < _MANY_KEYS:
            return block._replace(codes=block.codes.astype(np.min_scalar_type(most), copy=False))
        wide_codes[start:stop] = block.codes
        return block._replace(codes=wide_codes[start:stop])

    return pack_keys(map_plain_blocks(code, table, n_threads), categorical, n_threads, tile_words)


def with_values(keys: Keys, table: Table, n_jobs: int | None) -> Keys:
    """For random cuts. Where the levels outgrow the cache, a few rows' own values are quicker to reach."""
    if table.is_sparse or keys.columns["n_keys"].max() < _CACHED_LEVELS:
        return keys
    values = np.empty((table.n_rows, len(keys.columns)))
    step = max(CELLS_A_BLOCK // len(keys.columns), 1)

    def copy(start: int) -> None:
        rows = slice(start, start + step)
        if isinstance(table.values, dict):
            for position, column in table.values.items():
                values[rows, position] = column[rows]
        else:
            values[rows] = table.values[rows]

    thread_map(copy, range(0, table.n_rows, step), count_threads(n_jobs))
    return keys._replace(values=values.ravel())


def _rank_block(values: np.ndarray, most_kept: np.ndarray) -> Block:
    codes, levels, starts, counts = rank_columns(values)
    has_missing = np.isnan(levels[starts])
    n_keys = counts - has_missing
    first_levels = starts + has_missing
    if not (kept := n_keys <= most_kept).all():
        sizes = np.where(kept, n_keys, 0)
        levels = np.concatenate(
            [levels[first : first + size] for first, size in zip(first_levels, sizes, strict=True)]
        )
        first_levels = np.where(kept, np.cumsum(sizes) - sizes, -1)
    elif len(levels) < values.size // 2:
        levels = levels.copy()  # Lets go of the rest.
    return Block(codes, has_missing, n_keys, first_levels, levels, levels)


def _bin_block(values: np.ndarray, rows: np.ndarray, max_bins: int, categorical: np.ndarray) -> Block:
    """Categories are ranked instead."""
    binned = iter(bin_columns(values[~categorical] if categorical.any() else values, rows, max_bins))
    coded = [
        rank_column(own) if whole else next(binned) for own, whole in zip(values, categorical, strict=True)
    ]
    return Block.of_bins(np.array([column.codes for column in coded]), coded)


def pack_keys(
    blocks: list[Block], categorical: np.ndarray, n_threads: int = 1, tile_words: int = _TILE_WORDS
) -> Keys:
    n_rows = blocks[0].codes.shape[1]
    columns = np.empty(len(categorical), COLUMN)
    columns["n_stored"] = n_rows
    columns["categorical"] = categorical
    codes = np.empty(len(categorical), _CODES)
    codes["n_rows"] = n_rows
    position = 0
    n_levels = 0
    for block in blocks:
        own = slice(position, position + len(block.codes))
        columns["has_missing"][own] = block.has_missing
        columns["n_keys"][own] = block.n_keys
        columns["first_level"][own] = np.where(block.first_levels < 0, -1, block.first_levels + n_levels)
        codes["address"][own] = block.codes.ctypes.data + block.codes[0].nbytes * np.arange(len(block.codes))
        codes["itemsize"][own] = block.codes.itemsize
        position = own.stop
        n_levels = n_levels + len(block.lows)
    stride, n_words = _lay_out(columns, n_rows, tile_words)
    words = aligned(n_words + 4, np.int64, np.zeros)  # A batch reads four at a time.

    def pack(rows: tuple[int, int]) -> None:
        _pack(codes, columns, *rows, words, stride, np.zeros(_ROWS_PACKED, np.int64))

    n_threads = min(n_threads, n_rows * len(columns) // _CELLS_PACKED_A_THREAD + 1)
    thread_map(pack, share_evenly(n_rows, _CELLS_PACKED_A_CALL // len(columns) + 1, n_threads), n_threads)
    return Keys(columns, n_rows, words, stride, *_join_levels(blocks), np.empty(0, np.uint32), -1)


def _join_levels(parts: Sequence[Block | Codes]) -> tuple[np.ndarray, np.ndarray, bool]:
    """The fields of `Keys` from `lows` to `binned`."""
    binned = parts[0].highs is not parts[0].lows
    lows = np.concatenate([*(part.lows for part in parts), [0.0]])
    highs = np.concatenate([*(part.highs for part in parts), [0.0]]) if binned else lows
    return lows, highs, binned


@kernel
def _lay_out(columns: np.ndarray, n_rows: int, tile_words: int) -> tuple[int, int]:
    """Give each column its bits. Returns the stride, and the number of words in all."""
    word = 0
    used = 0
    for column in columns:
        bits = 64 - leading_zeros(column.n_keys)
        if bits <= _NARROW and used < 32 < used + bits:  # A batch reads half words more quickly.
            used = 32
        if used + bits > 64:
            word += 1
            used = 0
        column.start = word
        column.shift = used
        column.mask = (1 << bits) - 1
        used = used + bits
    # Two short tiles would take more cache lines than one long one.
    n_tiles = word // tile_words + 1 if word + 1 >= 2 * tile_words else 1
    stride = word // n_tiles + 1
    for column in columns:
        column.start = column.start // stride * stride * n_rows + column.start % stride
    return stride, n_tiles * stride * n_rows


@kernel
def _pack(
    codes: np.ndarray,
    columns: np.ndarray,
    start: int,
    stop: int,
    words: np.ndarray,
    stride: int,
    word: np.ndarray,
) -> None:
    """For a few rows at a time, a `word` is put together where vectors can work on it, and then put in place."""
    for first in range(start, stop, len(word)):
        last = min(first + len(word), stop)
        for position in range(len(columns)):
            column = columns[position]
            own = codes[position]
            if own.itemsize == 1:
                _add_codes(_codes_of_8_bits(own)[first:last], column, word)
            elif own.itemsize == 2:
                _add_codes(_codes_of_16_bits(own)[first:last], column, word)
            else:
                _add_codes(_codes_of_32_bits(own)[first:last], column, word)
            if position == len(columns) - 1 or columns[position + 1].start != column.start:
                at = column.start + first * stride
                for row in range(last - first):
                    words[unsigned(at + row * stride)] = word[row]
                    word[row] = 0


@inline
def _add_codes(codes: np.ndarray, column: Record, word: np.ndarray) -> None:
    more = 1 - column.has_missing  # In a word, 0 is missing, whether or not the column has any.
    shift = column.shift
    for row in range(len(codes)):
        word[row] |= (codes[row] + more) << shift


def _key_sparse(table: Table, max_bins: int | None) -> Keys:
    """All stored values are ranked as one column: keys need only be in order, and columns may be millions."""
    matrix = table.values.tocsc(copy=True)
    matrix.sum_duplicates()
    values = np.append(matrix.data, 0).astype(np.float64)
    columns = np.empty(matrix.shape[1], COLUMN)
    coded = (
        bin_columns(values[None], np.arange(len(values)), max_bins)[0] if max_bins else rank_column(values)
    )
    columns[:] = (0, 0, MISSING, 0, coded.has_missing, len(coded.lows), 0, 0)
    columns["start"] = matrix.indptr[:-1]
    columns["n_stored"] = np.diff(matrix.indptr)
    words = coded.codes + np.int64(1 - coded.has_missing)
    rows = matrix.indices.astype(np.uint32)
    return Keys(columns, table.n_rows, words, 1, *_join_levels([coded]), rows, int(words[-1]) - 1)
