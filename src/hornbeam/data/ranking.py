"""Replacing each number of a column by its place among the column's distinct values.

A column takes the quickest way that suits it: counting if it holds whole numbers that lie close together,
hashing if its values repeat, bitmaps if it is long and they have 32 bits, and otherwise sorting.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hornbeam.data.bitmap_ranking import rank_by_bitmaps
from hornbeam.data.distinct import hash_slots, number_as_met
from hornbeam.runtime.jit import inline, kernel, signed, unsigned, unsigned32
from hornbeam.runtime.simd import prefetch

_READ_AS_THEY_ARE = (np.dtype(np.float32), np.dtype(np.float64), np.dtype(np.int64))
_LARGEST_COUNTED = 2**30
_WORTH_HASHING = 2048  # Rows.
_WORTH_BITMAPS = 2**17  # Rows.
_MOST_HASHED = 2**15  # Distinct values.
_EARLY_REPEATS = 4  # A column with fewer has too many values to be worth hashing.
_GLANCE = 256  # Rows.
_AHEAD = 32  # Rows, for prefetching.
_SIGNLESS = 0x7FFF_FFFF_FFFF_FFFF
_INFINITY = 0x7FF0_0000_0000_0000
_NAN = 0x7FF8_0000_0000_0000


class Ranks(NamedTuple):
    """Some columns' ranks. Each column's distinct values are a stretch of `levels`, with any NaN first."""

    ranks: np.ndarray
    levels: np.ndarray
    starts: np.ndarray
    counts: np.ndarray  # 0 for a column that is still to be ranked.

    @classmethod
    def blank(cls, shape: tuple[int, ...], levels: np.ndarray) -> "Ranks":
        return cls(
            np.empty(shape, np.uint32), levels, np.empty(shape[0], np.int64), np.zeros(shape[0], np.int64)
        )

    def with_levels(self, levels: np.ndarray) -> "Ranks":
        return Ranks(self.ranks, levels, self.starts, self.counts)

    def completed(self, values: np.ndarray, rank_rest: Callable[[np.ndarray], "Ranks"]) -> "Ranks":
        """With the columns that one way passed over ranked by the next."""
        rest = (self.counts == 0).nonzero()[0]
        if not len(rest):
            return self
        if len(rest) == len(values):
            return rank_rest(values)
        others = rank_rest(values[rest])
        self.ranks[rest] = others.ranks
        self.counts[rest] = others.counts
        self.starts[rest] = others.starts + len(self.levels)
        return self.with_levels(np.concatenate([self.levels, others.levels]))


def rank(column: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each value's rank, and the distinct values in order, as floats."""
    ranked = rank_columns(column[None])
    return ranked.ranks[0], ranked.levels


def rank_columns(values: np.ndarray) -> Ranks:
    """Rank each row of a matrix of numbers, so that short columns share the cost of a call."""
    is_readable = values.dtype in _READ_AS_THEY_ARE and values.flags.aligned
    values = np.ascontiguousarray(values) if is_readable else values.astype(np.float64, "C")
    return _rank_by_counting(values).completed(values, _rank_as_floats)


def _rank_as_floats(values: np.ndarray) -> Ranks:
    bits = values.astype(np.float64).view(np.int64)
    if values.shape[1] < _WORTH_HASHING:
        return _rank_by_sorting(bits)
    return _rank_by_hashing(bits).completed(bits, _rank_varied)


def _rank_varied(bits: np.ndarray) -> Ranks:
    if len(bits) == 1 and bits.size >= _WORTH_BITMAPS:  # Columns so long come one at a time.
        values = bits[0].view(np.float64)
        ranks = np.empty(bits.shape, np.uint32)
        if count := rank_by_bitmaps(values, ranks[0]):
            return Ranks(ranks, values[:count], np.array([0]), np.array([count]))
    return _rank_by_sorting(bits)


def _rank_by_counting(values: np.ndarray) -> Ranks:
    ranked = Ranks.blank(values.shape, np.empty(values.size + 1))
    n_levels = _count(values, np.empty(2 * values.shape[1], np.uint32), ranked)
    return ranked.with_levels(ranked.levels[:n_levels].copy())


@kernel
def _count(values: np.ndarray, table: np.ndarray, ranked: Ranks) -> int:
    """The table has a place for each number from a column's least to its greatest. Returns the count of levels.

    values   7  NaN  4  7        table    NaN  4  5  6  7
    places   4   0   1  4        marked    1   1  0  0  1
    ranks    2   0   1  2        counted   0   1  2  2  2
    """
    n_levels = 0
    for column in range(len(values)):
        ranks = ranked.ranks[column]
        if not _read_whole(values[column, :_GLANCE], ranks)[0]:
            continue
        are_whole, least, greatest, has_missing = _read_whole(values[column], ranks)
        origin = least - has_missing
        size = max(greatest - origin, 0) + 1
        if not are_whole or size > len(table):
            continue
        for row in range(len(ranks)):
            ranks[row] = max(ranks[row], unsigned32(origin)) - unsigned32(origin)
        _mark(ranks, table[:size])
        count = 0
        for place in range(size):
            ranked.levels[unsigned(n_levels + count)] = origin + place - _LARGEST_COUNTED
            is_present = table[place]
            table[place] = count
            count += is_present
        if has_missing:
            ranked.levels[n_levels] = np.nan
        if count < size:
            for row in range(len(ranks)):
                ranks[row] = table[ranks[row]]
        ranked.starts[column] = n_levels
        ranked.counts[column] = count
        n_levels += count
    return n_levels


@inline
def _mark(places: np.ndarray, present: np.ndarray) -> None:
    """In a column of codes, the first few rows tend to hold them all."""
    n_first = _GLANCE + 16 * len(present)
    for place in range(len(present)):
        present[place] = 0
    for place in places[:n_first]:
        present[place] = 1
    if not present.all():
        for place in places[n_first:]:
            present[place] = 1


@inline
def _read_whole(values: np.ndarray, raised: np.ndarray) -> tuple[bool, int, int, int]:
    """Write the values raised by `_LARGEST_COUNTED`, and 0 for NaN.

    Returns whether all are whole and that small, the least and greatest written for a number, and 1 if any is NaN.
    """
    are_whole = True
    has_missing = False
    least = unsigned32(2 * _LARGEST_COUNTED)
    greatest = unsigned32(0)
    for row in range(len(values)):
        value = values[row]
        is_small = (value > -_LARGEST_COUNTED) & (value < _LARGEST_COUNTED)
        whole = np.int32(value) if is_small else np.int32(-_LARGEST_COUNTED)
        are_whole &= (is_small & (whole == value)) | (value != value)
        has_missing |= value != value
        raised[row] = own = unsigned32(whole + _LARGEST_COUNTED)
        least = min(least, own if is_small else unsigned32(2 * _LARGEST_COUNTED))
        greatest = max(greatest, own)
    return are_whole, signed(least), signed(greatest), int(has_missing)


def _rank_by_hashing(bits: np.ndarray) -> Ranks:
    """Only the distinct values are sorted."""
    most = min(_MOST_HASHED, bits.shape[1] // 4)
    hashed = Ranks.blank(bits.shape, np.empty(0))
    distinct = np.empty((len(bits), most), np.int64)
    if not (longest := _hash(bits, hash_slots(most), np.empty(most, np.uint32), distinct, hashed)):
        return hashed
    ordered = _rank_by_sorting(distinct[:, :longest].copy())
    _relabel(hashed.ranks, ordered.ranks, hashed.counts)
    return ordered._replace(ranks=hashed.ranks, counts=np.where(hashed.counts > 0, ordered.counts, 0))


@kernel
def _hash(
    bits: np.ndarray, slots: np.ndarray, firsts: np.ndarray, distinct: np.ndarray, hashed: Ranks
) -> int:
    """Number each column's values as they are met, unless they hardly repeat. Returns the greatest count.

    Up to that count, `distinct` gets each column's values and then repeats of its first.
    """
    longest = 0
    for column in range(len(bits)):
        own = bits[column : column + 1]
        count = max(number_as_met(own, 1, slots, firsts, hashed.ranks[column], _EARLY_REPEATS), 0)
        for number in range(count):
            distinct[column, number] = own[0, firsts[number]]
        hashed.counts[column] = count
        longest = max(longest, count)
    for column in range(len(bits)):
        for number in range(hashed.counts[column], longest):
            distinct[column, number] = bits[column, 0]
    return longest


@kernel
def _relabel(all_codes: np.ndarray, all_new_codes: np.ndarray, counts: np.ndarray) -> None:
    for place in range(len(counts)):
        codes = all_codes[place]
        new_codes = all_new_codes[place]
        for row in range(len(codes) if counts[place] else 0):
            codes[row] = new_codes[codes[row]]


def _rank_by_sorting(bits: np.ndarray) -> Ranks:
    """Overwrites the floats' `bits`, which end up as the levels.

    NumPy sorts plain integers with SIMD, several times faster than it argsorts. So the low bits of each value
    give way to its row, and wait where its rank will go. The few values that this leaves out of order are mended:

        value   2.5          -1.0         2.5000001
        packed  [2.5 | 0]    [-1.0 | 1]   [2.5 | 2]      sorted, the low bits give the rows 1, 0, 2
    """
    row_mask = (1 << bits.shape[1].bit_length()) - 1
    ranked = Ranks.blank(bits.shape, bits.ravel())
    has_low_bits = _pack(bits, row_mask, ranked.ranks)
    bits.sort()
    if has_low_bits and not _mend(bits, row_mask, ranked.ranks):
        for packed, low_bits in zip(bits, ranked.ranks, strict=True):
            packed[:] = packed[np.argsort(packed & ~row_mask | low_bits[packed & row_mask])]
    n_levels = _number_in_order(bits, row_mask, ranked)
    return ranked.with_levels(ranked.levels[:n_levels].view(np.float64))


@kernel
def _pack(all_bits: np.ndarray, row_mask: int, all_low_bits: np.ndarray) -> bool:
    """Returns whether any of the low bits are set."""
    together = 0
    for column in range(len(all_bits)):
        bits = all_bits[column]
        low_bits = all_low_bits[column]
        for row in range(len(bits)):
            size = bits[row] & _SIGNLESS
            ordered = -size if bits[row] < 0 else size
            ordered = -_NAN if size > _INFINITY else ordered
            low_bits[row] = ordered & row_mask
            bits[row] = ordered & ~row_mask | row
            together |= ordered
    return together & row_mask != 0


@kernel
def _mend(all_packed: np.ndarray, row_mask: int, all_low_bits: np.ndarray) -> bool:
    """Finish the order by insertion sort. Returns False as soon as that would take long."""
    patience = 4 * all_packed.size
    for column in range(len(all_packed)):
        packed = all_packed[column]
        low_bits = all_low_bits[column]
        has_ties = False
        for i in range(len(packed) - 1):  # Vectors make this much quicker than the loop below.
            has_ties |= _tie(packed[i], packed[i + 1], row_mask)
        for i in range(1, len(packed) if has_ties else 0):
            while i > 0 and _are_swapped(packed[i - 1], packed[i], row_mask, low_bits):
                packed[i], packed[i - 1] = packed[i - 1], packed[i]
                i -= 1
                patience -= 1
            if patience < 0:
                return False
    return True


@inline
def _tie(first: int, second: int, row_mask: int) -> bool:
    return (first ^ second) & ~row_mask == 0


@inline
def _are_swapped(first: int, second: int, row_mask: int, low_bits: np.ndarray) -> bool:
    """Unless their high bits tie, row 0 is compared with itself: no branch, and no miss of the cache."""
    mask = row_mask if _tie(first, second, row_mask) else 0
    return low_bits[unsigned(second & mask)] < low_bits[unsigned(first & mask)]


@kernel
def _number_in_order(all_packed: np.ndarray, row_mask: int, ranked: Ranks) -> int:
    """Put each row's rank in place of its low bits, and write the levels. Returns how many there are."""
    n_levels = 0
    for column in range(len(all_packed)):
        packed = all_packed[column]
        ranks = ranked.ranks[column]
        last = -1
        previous = _SIGNLESS
        for i in range(len(packed)):
            prefetch(ranks, packed[unsigned(min(i + _AHEAD, len(packed) - 1))] & row_mask)
            row = unsigned(packed[i] & row_mask)
            ordered = packed[i] & ~row_mask | ranks[row]
            last += int(ordered != previous)
            ranks[row] = last
            ranked.levels[unsigned(n_levels + last)] = -ordered | ~_SIGNLESS if ordered < 0 else ordered
            previous = ordered
        ranked.starts[column] = n_levels
        ranked.counts[column] = last + 1
        n_levels += last + 1
    return n_levels
