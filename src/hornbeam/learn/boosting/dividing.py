"""Dividing a list of rows between a node's children, in place and keeping their order.

A branch on a row's side would be mispredicted half the time. So eight rows at a time are shuffled twice, once with
those that go left first and once with the others first. Both are written whole, each at the end of its list, and
the lists grow only by the rows that belong to them. The left list overwrites the rows already read. With four at a
time, and capitals for the rows that go left:

    read       rows                 right_rows
               A b C d E F g H
    A b C d   [A C]b d E F g H     [b d]A C
    E F g H   [A C E F H]g g H     [b d g]E F H
    joined     A C E F H b d g
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from hornbeam.runtime.bits import count_ones
from hornbeam.runtime.jit import inline, signed, unsigned
from hornbeam.runtime.lanes import Lanes, bits_of
from hornbeam.runtime.simd import load_octet, store, take_of_eight

_CHOSEN_FIRST = (
    np.argsort(~np.arange(256)[:, None] >> np.arange(8) & 1, kind="stable").astype(np.int8).ravel()
)
"""For each set of lanes, as bits: those in order, and then the others."""


Side = Callable[..., Lanes]
"""`side_of(row, test)` is 0 or false for the left, and 1 or true for the right."""


@inline
def divide(rows: np.ndarray, right_rows: np.ndarray, side_of: Side, test: tuple[Any, ...]) -> int:
    """Returns how many rows go left."""
    return _divide(rows, right_rows, _ask_in_turn, side_of, test)


@inline
def divide_in_lanes(rows: np.ndarray, right_rows: np.ndarray, side_of: Side, test: tuple[Any, ...]) -> int:
    """The same and quicker, if `side_of` also takes an octet of rows."""
    return _divide(rows, right_rows, _ask_at_once, side_of, test)


@inline
def _ask_in_turn(rows: np.ndarray, start: int, side_of: Side, test: tuple[Any, ...]) -> int:
    rights = 0
    for lane in range(8):
        rights |= side_of(rows[unsigned(start + lane)], test) << lane
    return rights


@inline
def _ask_at_once(rows: np.ndarray, start: int, side_of: Side, test: tuple[Any, ...]) -> int:
    return bits_of(side_of(load_octet(rows, start), test))


@inline
def _divide(
    rows: np.ndarray, right_rows: np.ndarray, ask: Callable[..., int], side_of: Side, test: tuple[Any, ...]
) -> int:
    """Rows are asked a turn early, or their loads would wait for the addresses of the stores before them."""
    n_right = 0
    next_rights = ask(rows, 0, side_of, test) if len(rows) >= 8 else 0
    for i in range(0, len(rows) - 7, 8):
        rights = next_rights
        next_rights = ask(rows, min(i + 8, len(rows) - 8), side_of, test)
        store(right_rows, n_right, take_of_eight(rows, i, load_octet(_CHOSEN_FIRST, 8 * rights)))
        store(rows, i - n_right, take_of_eight(rows, i, load_octet(_CHOSEN_FIRST, 8 * (rights ^ 255))))
        n_right += count_ones(rights)
    for i in range(len(rows) & ~7, len(rows)):
        row = rows[i]
        rows[unsigned(i - n_right)] = row
        right_rows[unsigned(n_right)] = row
        n_right += signed(side_of(row, test))
    n_left = len(rows) - n_right
    right_end = rows[n_left:]
    for i in range(n_right):
        right_end[i] = right_rows[i]
    return signed(n_left)
