"""Replacing each number of one column by its place among the column's distinct values."""

import numpy as np

from hornbeam.runtime.jit import kernel

_HASH_BITS = 13
_FEW = 1 << (_HASH_BITS - 1)
_SIGNLESS = 0x7FFF_FFFF_FFFF_FFFF


def rank(column: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each value's rank, and the distinct values in order. NaN, if there is one, comes first."""
    values = column.astype(np.float64)
    ranks = np.empty(len(values), np.uint32)
    if len(values) >= 2048:  # Hashing is four times quicker than sorting, while the table stays in cache.
        distinct = np.empty(min(_FEW, len(values) // 4), np.int64)
        count = _number_as_met(values.view(np.int64), np.full(1 << _HASH_BITS, -1, np.int16), distinct, ranks)
        if count:
            distinct_ranks, levels = rank(distinct[:count].view(np.float64))
            _relabel(ranks, distinct_ranks)
            return ranks, levels

    # NumPy sorts plain integers with SIMD, several times faster than it argsorts. So the low bits of
    # each value give way to its row, and the few values that this leaves out of order are mended after.
    row_mask = (1 << len(values).bit_length()) - 1
    order, levels = np.empty(len(values), np.int64), np.empty(len(values))
    _pack(values.view(np.int64), row_mask, order)
    order.sort()
    if not _unpack(values, row_mask, order, levels):
        order = np.roll(np.argsort(values), np.count_nonzero(np.isnan(values)))
        levels = values[order]
    return ranks, levels[: _number_in_order(order, levels, ranks)]


@kernel
def _relabel(codes: np.ndarray, new_codes: np.ndarray) -> None:
    for row in range(len(codes)):
        codes[row] = new_codes[codes[row]]


@kernel
def _number_as_met(bits: np.ndarray, table: np.ndarray, distinct: np.ndarray, codes: np.ndarray) -> int:
    """Fill `distinct` and point `codes` into it. Returns the count, or 0 if there are too many."""
    count = 0
    for row in range(len(bits)):
        value = bits[row]
        place = ((value ^ (value >> 32)) * 0x2545F4914F6CDD1D >> (64 - _HASH_BITS)) & (len(table) - 1)
        while table[place] >= 0 and distinct[table[place]] != value:
            place = (place + 1) & (len(table) - 1)
        if table[place] < 0:
            if count == len(distinct):
                return 0
            table[place], distinct[count] = count, value
            count += 1
        codes[row] = table[place]
    return count


@kernel
def _pack(bits: np.ndarray, row_mask: int, packed: np.ndarray) -> None:
    for row in range(len(bits)):
        size = bits[row] & _SIGNLESS
        ordered = -size if bits[row] < 0 else size
        if size > 0x7FF0_0000_0000_0000:  # NaN
            ordered = -_SIGNLESS
        packed[row] = ordered & ~row_mask | row


@kernel
def _unpack(values: np.ndarray, row_mask: int, order: np.ndarray, ordered: np.ndarray) -> bool:
    """Turn `order` into rows and finish it by insertion sort, unless that would take long."""
    patience = 4 * len(order)
    for i in range(len(order)):
        order[i] &= row_mask
        ordered[i] = values[order[i]]
    for i in range(1, len(order)):
        while i > 0 and ordered[i] < ordered[i - 1]:
            order[i], order[i - 1] = order[i - 1], order[i]
            ordered[i], ordered[i - 1] = ordered[i - 1], ordered[i]
            i -= 1
            patience -= 1
        if patience < 0:
            return False
    return True


@kernel
def _number_in_order(order: np.ndarray, ordered: np.ndarray, ranks: np.ndarray) -> int:
    """Write each row's rank, and move the distinct values to the front of `ordered`."""
    last, previous = 0, ordered[0]
    for i in range(len(order)):
        value = ordered[i]
        last += (value != previous) & (value == value)
        ordered[last] = previous = value
        ranks[order[i]] = last
    return last + 1
