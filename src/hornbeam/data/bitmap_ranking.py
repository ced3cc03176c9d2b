"""Ranking a long column of 32-bit floats without sorting it, in time that grows only as its length.

The rows are dealt into *piles* by the high half of their bits. A pile's low halves are marked in a bitmap, which
stays in cache, and a value's rank is the number of marks before its own. With halves of one digit:

    values   52 17 50 17        pile 1   17 17    marks  . . . . . . . 7      ranks  0 0
                                pile 5   52 50    marks  0 . 2 . . . . .      ranks  2 1
"""

from typing import NamedTuple

import numpy as np

from hornbeam.runtime.bits import count_ones
from hornbeam.runtime.jit import inline, kernel, signed, unsigned
from hornbeam.runtime.simd import prefetch

_HALF = 16  # Bits.
_WORDS = 2**_HALF // 64
_ROWS_A_PILE = 64  # On average. With fewer, going through the bitmaps takes longer than sorting.
_GLANCE = 64  # Rows.
_AHEAD = 16  # Rows of a pile, for prefetching: a cache line.
_SIGN = 2**31


class _Room(NamedTuple):
    piled: np.ndarray  # Pile after pile: the rows' ordered bits, and then their ranks.
    next_places: np.ndarray  # By pile.
    marks: np.ndarray
    marks_before: np.ndarray  # By word.


def rank_by_bitmaps(values: np.ndarray, ranks: np.ndarray) -> int:
    """Write the ranks of some 64-bit floats, and the distinct ones over the first. Returns how many those are.

    It is 0, and the values are left as they were, if any needs more than 32 bits or they are spread too thinly.
    """
    piled = np.empty(len(values), np.uint32)
    room = _Room(
        piled, np.zeros(2**_HALF, np.uint32), np.zeros(_WORDS, np.int64), np.empty(_WORDS, np.uint32)
    )
    return _rank(values, ranks, room)


@kernel
def _rank(values: np.ndarray, ranks: np.ndarray, room: _Room) -> int:
    next_places = room.next_places
    if not (_order(values[:_GLANCE], ranks) and _order(values, ranks)):
        return 0
    for row in range(len(ranks)):
        next_places[unsigned(ranks[row] >> _HALF)] += 1
    n_piles = 0
    stop = 0
    for pile in range(len(next_places)):
        n_piles += int(next_places[pile] > 0)
        stop += next_places[pile]
        next_places[pile] = stop
    if n_piles * _ROWS_A_PILE > len(values):
        return 0

    # Dealing from the last row back leaves each pile's place at its start.
    for turn in range(len(ranks)):
        bits = ranks[unsigned(len(ranks) - 1 - turn)]
        next_places[unsigned(bits >> _HALF)] = place = next_places[unsigned(bits >> _HALF)] - 1
        room.piled[unsigned(place)] = bits
        prefetch(room.piled, place - _AHEAD)
    n_levels = 0
    for pile in range(len(next_places)):
        stop = next_places[pile + 1] if pile + 1 < len(next_places) else len(ranks)
        if stop > next_places[pile]:
            n_levels = _rank_pile(room.piled[next_places[pile] : stop], room, values, n_levels)
    for row in range(len(ranks)):
        own = unsigned(ranks[row] >> _HALF)
        ranks[row] = room.piled[next_places[own]]
        next_places[own] += 1
        prefetch(room.piled, next_places[own] + _AHEAD)
    return n_levels


@inline
def _rank_pile(pile: np.ndarray, room: _Room, levels: np.ndarray, n_levels: int) -> int:
    """Returns the count of levels with this pile's."""
    marks = room.marks
    for i in range(len(pile)):
        marks[_word_of(pile[i])] |= 1 << (pile[i] & 63)
    for word in range(_WORDS):
        room.marks_before[word] = n_levels
        n_levels += count_ones(marks[word])
    for i in range(len(pile)):
        bits = signed(pile[i])
        below = (1 << (bits & 63)) - 1
        pile[i] = rank = room.marks_before[_word_of(bits)] + count_ones(marks[_word_of(bits)] & below)
        levels[unsigned(rank)] = _value_of(bits)
    for word in range(_WORDS):
        marks[word] = 0
    return n_levels


@inline
def _word_of(bits: int) -> int:
    return unsigned(bits >> 6 & _WORDS - 1)


@inline
def _order(values: np.ndarray, ordered: np.ndarray) -> bool:
    """Write bits that rise with the values, from 1 for NaN. Returns whether they lose nothing."""
    are_exact = True
    for row in range(len(values)):
        value = values[row]
        size = signed(np.float32(value).view(np.int32)) & _SIGN - 1
        ordered[row] = (_SIGN - size if value < 0 else _SIGN + size) if value == value else 1
        are_exact &= (np.float32(value) == value) | (value != value)
    return are_exact


@inline
def _value_of(bits: int) -> np.float32:
    return np.uint32(bits - _SIGN if bits >= _SIGN else 2 * _SIGN - bits).view(np.float32)
