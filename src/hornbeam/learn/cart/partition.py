"""Moving a node's rows to its children.

The node is copied to the other half of the sample: left rows from the front of its stretch, and right rows from
the back. A vector of rows is shuffled so that its left rows come first and its right rows last, in reverse.
Then it is written whole at both ends of the gap, and each end moves on only past the rows that belong there.
With vectors of four, and capitals for the rows that go left:

    the node          A b C d  E F g H
    A C d b  twice    A C d b  A C d b      two belong at each end
    E F H g  twice    A C E F  H g d b      both copies land in the gap of four

So no row takes a branch, and each child's rows stay in order or in reverse order.
"""

from typing import NamedTuple

import numpy as np

from hornbeam.data.keys import MISSING
from hornbeam.learn.cart.problem import Problem
from hornbeam.learn.cart.sample import Sample, across, sample_of
from hornbeam.learn.cart.workspace import LANES, SplitInfo, Workspace
from hornbeam.runtime.jit import inline, signed, unsigned
from hornbeam.runtime.lanes import Lanes, bits_of, lane_max, lane_min, maximum, minimum, octet, where
from hornbeam.runtime.simd import load_octet, store, stretch, take_of_eight

# By the set of lanes that go left: those in order and then the others in reverse; and how many they are.
_LANE = np.arange(LANES)
_IS_LEFT = np.arange(2**LANES)[:, None] >> _LANE & 1
_LEFT_FIRST = np.argsort(np.where(_IS_LEFT, _LANE, 2 * LANES - _LANE)).astype(np.int8).ravel()
_N_LEFT = _IS_LEFT.sum(axis=1).astype(np.int8)


class CutKeys(NamedTuple):
    """Of the keys that a node's rows have in the split's column."""

    last_left: Lanes
    first_right: Lanes
    greatest: Lanes


@inline
def partition_rows(problem: Problem, work: Workspace, split: SplitInfo) -> tuple[int, CutKeys]:
    """By `work.keys` and the split's cut. Returns how many rows go left."""
    size = len(problem.rows)
    start = across(problem, work.summary[0].start)
    front = start
    seen = CutKeys(signed(0), signed(MISSING), signed(0))
    for output in range(problem.n_outputs):
        node = sample_of(problem, work, output)
        whole = Sample(problem.rows, problem.weights, stretch(problem.y, output * size, size))
        front, seen = _move_singly(split, work.keys, node, whole, start, seen)
        if len(node.rows) >= LANES:
            front, seen = _move_by_eights(split, work.keys, node, whole, front, seen)
    return front - start, seen


@inline
def _move_singly(
    split: SplitInfo, keys: np.ndarray, node: Sample, whole: Sample, front: int, seen: CutKeys
) -> tuple[int, CutKeys]:
    """The first few rows, so that a multiple of eight is left."""
    cut = split.cut
    wrap = split.missing_left  # MISSING + 1 wraps around to 0.
    for i in range(len(node.rows) % LANES):
        key = signed(keys[i])
        goes_right = (cut + wrap - ((key + wrap) & MISSING)) >> 63  # All bits or none, to spare a branch.
        place = unsigned(front + ((len(node.rows) - 1 - i) & goes_right))
        whole.rows[place] = node.rows[i]
        whole.weights[place] = node.weights[i]
        whole.y[place] = node.y[i]
        front += 1 + goes_right
        seen = _see(seen, key, cut)
    return front, seen


@inline
def _move_by_eights(
    split: SplitInfo, keys: np.ndarray, node: Sample, whole: Sample, front: int, seen: CutKeys
) -> tuple[int, CutKeys]:
    cut = split.cut
    wrap = split.missing_left
    n_rows = len(node.rows)
    by_lane = CutKeys(octet(seen.last_left), octet(seen.first_right), octet(seen.greatest))
    for i in range(n_rows % LANES, n_rows, LANES):
        some = load_octet(keys, i)
        lefts = bits_of((some + wrap) & MISSING <= cut + wrap)
        order = load_octet(_LEFT_FIRST, LANES * lefts)
        back = front + n_rows - i - LANES
        _write_twice(whole.rows, front, back, take_of_eight(node.rows, i, order))
        _write_twice(whole.weights, front, back, take_of_eight(node.weights, i, order))
        _write_twice(whole.y, front, back, take_of_eight(node.y, i, order))
        front += _N_LEFT[unsigned(lefts)]
        by_lane = _see(by_lane, some, cut)
    last_left = signed(lane_max(by_lane.last_left))
    first_right = signed(lane_min(by_lane.first_right))
    return front, CutKeys(last_left, first_right, signed(lane_max(by_lane.greatest)))


@inline
def _see(seen: CutKeys, key: Lanes, cut: int) -> CutKeys:
    last_left = maximum(seen.last_left, where(key <= cut, key, 0))
    first_right = minimum(seen.first_right, where(key > cut, key, MISSING))
    return CutKeys(last_left, first_right, maximum(seen.greatest, key))


@inline
def _write_twice(array: np.ndarray, front: int, back: int, items: Lanes) -> None:
    store(array, front, items)
    store(array, back, items)
