"""Dealing a node's rows to its children.

The node is copied to the other half of the sample: left rows from the front of its stretch, and right rows
from the back.
"""

import numpy as np

from hornbeam.data.keys import MISSING
from hornbeam.learn.cart.sample import Sample, across, sample_of
from hornbeam.learn.cart.workspace import LANES, Problem, Workspace
from hornbeam.runtime.jit import Record, inline, signed, unsigned
from hornbeam.runtime.lanes import Lanes, bits_of, lane_max, lane_min, maximum, minimum, octet, where
from hornbeam.runtime.simd import load_octet, store, stretch, take_of_eight

Extremes = tuple[Lanes, Lanes, Lanes]
"""The keys on either side of the cut, and the greatest."""

# By the set of lanes that go left: those in order and then the others in reverse; and how many they are.
_LANE = np.arange(LANES)
_IS_LEFT = np.arange(2**LANES)[:, None] >> _LANE & 1
_LEFT_FIRST = np.argsort(np.where(_IS_LEFT, _LANE, 2 * LANES - _LANE)).astype(np.int8).ravel()
_N_LEFT = _IS_LEFT.sum(axis=1).astype(np.int8)


@inline
def deal_rows(problem: Problem, work: Workspace) -> tuple[int, Extremes]:
    """By `work.keys` and the best cut. Returns how many rows go left."""
    focus, size = work.focus[0], len(problem.rows)
    start = front = across(problem, focus.start)
    extremes = 0, MISSING, 0
    for output in range(problem.n_outputs):
        node = sample_of(problem, work, output)
        whole = Sample(problem.rows, problem.weights, stretch(problem.y, output * size, size))
        front, extremes = _deal_singly(focus, work.keys, node, whole, start)
        if focus.n_rows >= LANES:
            front, extremes = _deal_by_eights(focus, work.keys, node, whole, front, extremes)
    return front - start, extremes


@inline
def _deal_singly(
    focus: Record, keys: np.ndarray, node: Sample, whole: Sample, front: int
) -> tuple[int, Extremes]:
    """The first few rows, so that a multiple of eight is left."""
    cut, wrap, extremes = focus.cut, focus.missing_left, (0, MISSING, 0)
    for i in range(len(node.rows) % LANES):
        key = signed(keys[i])
        goes_right = (cut + wrap - ((key + wrap) & MISSING)) >> 63  # -1 or 0. MISSING + 1 wraps to 0.
        place = unsigned(front + ((len(node.rows) - 1 - i) & goes_right))
        whole.rows[place], whole.weights[place], whole.y[place] = node.rows[i], node.weights[i], node.y[i]
        front, extremes = front + 1 + goes_right, _widen(extremes, key, cut)
    return front, extremes


@inline
def _deal_by_eights(
    focus: Record, keys: np.ndarray, node: Sample, whole: Sample, front: int, extremes: Extremes
) -> tuple[int, Extremes]:
    """Eight rows are put in order and written at both ends. What lands between the ends is overwritten later."""
    cut, wrap, n_rows = focus.cut, focus.missing_left, len(node.rows)
    by_lane = octet(extremes[0]), octet(extremes[1]), octet(extremes[2])
    for i in range(n_rows % LANES, n_rows, LANES):
        some = load_octet(keys, i)
        lefts = bits_of((some + wrap) & MISSING <= cut + wrap)
        order, back = load_octet(_LEFT_FIRST, LANES * lefts), front + n_rows - i - LANES
        _write_twice(whole.rows, front, back, take_of_eight(node.rows, i, order))
        _write_twice(whole.weights, front, back, take_of_eight(node.weights, i, order))
        _write_twice(whole.y, front, back, take_of_eight(node.y, i, order))
        front, by_lane = front + _N_LEFT[unsigned(lefts)], _widen(by_lane, some, cut)
    last_left, first_right, greatest = by_lane
    return front, (signed(lane_max(last_left)), signed(lane_min(first_right)), signed(lane_max(greatest)))


@inline
def _widen(extremes: Extremes, key: Lanes, cut: int) -> Extremes:
    last_left = maximum(extremes[0], where(key <= cut, key, 0))
    first_right = minimum(extremes[1], where(key > cut, key, MISSING))
    return last_left, first_right, maximum(extremes[2], key)


@inline
def _write_twice(array: np.ndarray, front: int, back: int, items: Lanes) -> None:
    store(array, front, items)
    store(array, back, items)
