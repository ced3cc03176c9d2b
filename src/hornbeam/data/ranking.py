"""Replacing each number of a column by its place among the column's distinct values."""

from typing import NamedTuple

import numpy as np

from hornbeam.runtime.jit import kernel, unsigned

_HASH_BITS = 13
_FEW = 1 << (_HASH_BITS - 1)
_WORTH_HASHING = 2048
_SIGNLESS = 0x7FFF_FFFF_FFFF_FFFF
_INFINITY = 0x7FF0_0000_0000_0000


class Ranks(NamedTuple):
    """Some columns' ranks. Each column's distinct values are a stretch of `levels`, with any NaN first."""

    ranks: np.ndarray
    levels: np.ndarray
    starts: np.ndarray
    counts: np.ndarray


def rank(column: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each value's rank, and the distinct values in order."""
    ranked = rank_columns(column.astype(np.float64)[None])
    return ranked.ranks[0], ranked.levels


def rank_columns(values: np.ndarray) -> Ranks:
    """Rank each row of a matrix of floats, so that short columns share the cost of a call."""
    if values.shape[1] < _WORTH_HASHING:
        return _rank_by_sorting(values)
    # Hashing is four times quicker than sorting, while the table stays in cache.
    ranks = np.empty(values.shape, np.uint32)
    counts = np.empty(len(values), np.int64)
    distinct = np.empty((len(values), min(_FEW, values.shape[1] // 4)), np.int64)
    _number_as_met(values.view(np.int64), np.empty(1 << _HASH_BITS, np.int16), distinct, ranks, counts)
    if not counts.any():
        return _rank_by_sorting(values)
    hashed = _rank_by_sorting(distinct[:, : counts.max()].copy().view(np.float64))
    _relabel(ranks, hashed.ranks, counts)
    if counts.all():
        return hashed._replace(ranks=ranks)
    others = _rank_by_sorting(values[rest := np.flatnonzero(counts == 0)])
    ranks[rest] = others.ranks
    hashed.counts[rest] = others.counts
    hashed.starts[rest] = others.starts + len(hashed.levels)
    return hashed._replace(ranks=ranks, levels=np.concatenate([hashed.levels, others.levels]))


def _rank_by_sorting(values: np.ndarray) -> Ranks:
    """NumPy sorts plain integers with SIMD, several times faster than it argsorts. So the low bits of each
    value give way to its row, and the few values that this leaves out of order are mended after:

        value   2.5          -1.0         2.5000001
        packed  [2.5 | 0]    [-1.0 | 1]   [2.5 | 2]      sorted, the low bits give the rows 1, 0, 2
    """
    row_mask = (1 << values.shape[1].bit_length()) - 1
    counts = np.empty(len(values), np.int64)
    order = np.empty(values.shape, np.int64)
    levels = np.empty(values.shape)
    _pack(values.view(np.int64), row_mask, order)
    order.sort()
    _unpack(values, row_mask, order, levels, counts)
    for place in counts.nonzero()[0]:
        order[place] = np.roll(np.argsort(values[place]), np.count_nonzero(np.isnan(values[place])))
        levels[place] = values[place, order[place]]
    ranks = np.empty(values.shape, np.uint32)
    starts = np.empty_like(counts)
    flat = levels.ravel()
    return Ranks(ranks, flat[: _number_in_order(order, flat, ranks, starts, counts)], starts, counts)


@kernel
def _relabel(all_codes: np.ndarray, all_new_codes: np.ndarray, counts: np.ndarray) -> None:
    for place in range(len(counts)):
        codes = all_codes[place]
        new_codes = all_new_codes[place]
        for row in range(len(codes) if counts[place] else 0):
            codes[row] = new_codes[codes[row]]


@kernel
def _number_as_met(
    all_bits: np.ndarray,
    table: np.ndarray,
    all_distinct: np.ndarray,
    all_codes: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Fill a column's `distinct`, with repeats after its count, and point its codes into it. Too many count as 0."""
    for column in range(len(counts)):
        bits = all_bits[column]
        distinct = all_distinct[column]
        codes = all_codes[column]
        count = 0
        for place in range(len(table)):
            table[place] = -1
        for row in range(len(bits)):
            value = bits[row]
            place = ((value ^ (value >> 32)) * 0x2545F4914F6CDD1D >> (64 - _HASH_BITS)) & (
                1 << _HASH_BITS
            ) - 1
            while table[place] >= 0 and distinct[unsigned(table[place])] != value:
                place = (place + 1) & (1 << _HASH_BITS) - 1
            if table[place] < 0:
                if count == len(distinct):
                    count = 0
                    break
                table[place] = count
                distinct[count] = value
                count += 1
            codes[row] = table[place]
        counts[column] = count
        for place in range(count, len(distinct)):
            distinct[place] = bits[0]


@kernel
def _pack(bits: np.ndarray, row_mask: int, packed: np.ndarray) -> None:
    for column in range(len(bits)):
        for row in range(bits.shape[1]):
            size = bits[column, row] & _SIGNLESS
            ordered = -size if bits[column, row] < 0 else size
            packed[column, row] = (-_SIGNLESS if size > _INFINITY else ordered) & ~row_mask | row


@kernel
def _unpack(
    values: np.ndarray, row_mask: int, orders: np.ndarray, all_ordered: np.ndarray, failed: np.ndarray
) -> None:
    """Turn each order into rows and finish it by insertion sort, unless that would take long."""
    for column in range(len(values)):
        order = orders[column]
        ordered = all_ordered[column]
        patience = 4 * values.shape[1]
        for i in range(len(order)):
            order[i] &= row_mask
            ordered[i] = values[column, unsigned(order[i])]
        for i in range(1, len(order)):
            while i > 0 and ordered[i] < ordered[i - 1] and patience:
                order[i], order[i - 1] = order[i - 1], order[i]
                ordered[i], ordered[i - 1] = ordered[i - 1], ordered[i]
                i -= 1
                patience -= 1
        failed[column] = not patience


@kernel
def _number_in_order(
    order: np.ndarray, ordered: np.ndarray, ranks: np.ndarray, starts: np.ndarray, counts: np.ndarray
) -> int:
    """Write each row's rank, and move the distinct values to the front of `ordered`. Returns how many there are."""
    n_rows = order.shape[1]
    start = 0
    for column in range(len(order)):
        last = 0
        previous = ordered[column * n_rows]
        for i in range(n_rows):
            value = ordered[unsigned(column * n_rows + i)]
            last += (value != previous) & (value == value)
            ordered[unsigned(start + last)] = previous = value
            ranks[column, unsigned(order[column, i])] = last
        starts[column] = start
        counts[column] = last + 1
        start = start + last + 1
    return start
