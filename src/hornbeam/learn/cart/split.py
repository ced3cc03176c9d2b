"""Carrying out a node's best split."""

import numpy as np

from hornbeam.data.keys import MISSING, Keys, gather, midpoint
from hornbeam.learn.cart.sample import across, sample_of
from hornbeam.learn.cart.workspace import LANES, Problem, Workspace
from hornbeam.learn.sorting import item_of, key_of, sort_entries
from hornbeam.model.tree import TIE
from hornbeam.runtime.jit import Record, inline, signed, unsigned
from hornbeam.runtime.lanes import Lanes, bits_of, lane_max, lane_min, maximum, minimum, octet, where
from hornbeam.runtime.simd import load_octet, store, stretch, take_nearby

# By the set of lanes that go left: those in order and then the others in reverse; and how many they are.
_IS_LEFT = np.arange(2**LANES)[:, None] >> np.arange(LANES) & 1
_LEFT_FIRST = (
    np.argsort(np.where(_IS_LEFT, np.arange(LANES), 2 * LANES - np.arange(LANES))).astype(np.int8).ravel()
)
_COUNTS = _IS_LEFT.sum(axis=1).astype(np.int8)


@inline
def apply_split(problem: Problem, work: Workspace, node: Record, pairs: np.ndarray) -> int:
    """Describe the best split in `node`, and deal the rows to its children. Returns how many go left.

    The node's pairs are written from `node.first_pair` on.
    """
    focus, keys, n_rows = work.focus[0], work.keys, work.focus[0].n_rows
    gather(problem.keys, focus.column, sample_of(problem, work, 0).rows, keys)
    if problem.keys.columns[focus.column].categorical:
        list_categories(problem, work, node, pairs)
        for i in range(n_rows):
            keys[i] = keys[i] if keys[i] == MISSING else work.marks[keys[i]]
        focus.cut = 0
    n_left, extremes = 0, (0, 0, 0)
    for output in range(problem.n_outputs):
        n_left, extremes = _deal(problem, work, output)
    write_split(problem, focus, node, extremes[0], extremes[1], extremes[2] == MISSING)
    return n_left


@inline
def _deal(problem: Problem, work: Workspace, output: int) -> tuple[int, tuple[int, int, int]]:
    """Copy the node to the other half: left rows from the front of its stretch, and right ones from the back.

    Returns how many go left; and the keys on either side of the cut, and the greatest.
    """
    (rows, weights, y), focus, keys = sample_of(problem, work, output), work.focus[0], work.keys
    size, cut, wrap = len(problem.rows), focus.cut, focus.missing_left
    front = start = across(problem, focus.start)
    all_rows, all_weights, all_y = (
        problem.rows,
        problem.weights,
        stretch(problem.y, output * size, size),
    )
    extremes, n_single = (0, MISSING, 0), len(rows) % LANES
    for i in range(n_single):
        key = signed(keys[i])
        goes_right = (cut + wrap - ((key + wrap) & MISSING)) >> 63  # -1 or 0. MISSING wraps to 0.
        place = unsigned(front + (len(rows) - 1 - i & goes_right))
        all_rows[place], all_weights[place], all_y[place] = rows[i], weights[i], y[i]
        front, extremes = front + 1 + goes_right, _widen(extremes, key, cut)
    if len(rows) < LANES:
        return front - start, extremes

    # Eight rows are put in order, and written at both ends. What lands between the ends is overwritten later.
    several = octet(extremes[0]), octet(extremes[1]), octet(extremes[2])
    for i in range(n_single, len(rows), LANES):
        some = load_octet(keys, i)
        lefts, several = bits_of((some + wrap) & MISSING <= cut + wrap), _widen(several, some, cut)
        order, back = load_octet(_LEFT_FIRST, LANES * lefts), front + len(rows) - i - LANES
        _write_twice(all_rows, front, back, take_nearby(rows, i, order))
        _write_twice(all_weights, front, back, take_nearby(weights, i, order))
        _write_twice(all_y, front, back, take_nearby(y, i, order))
        front += _COUNTS[unsigned(lefts)]
    return front - start, (
        signed(lane_max(several[0])),
        signed(lane_min(several[1])),
        signed(lane_max(several[2])),
    )


@inline
def _widen(extremes: tuple[Lanes, Lanes, Lanes], key: Lanes, cut: int) -> tuple[Lanes, Lanes, Lanes]:
    last_left, first_right, most = extremes
    return (
        maximum(last_left, where(key <= cut, key, 0)),
        minimum(first_right, where(key > cut, key, MISSING)),
        maximum(most, key),
    )


@inline
def _write_twice(array: np.ndarray, front: int, back: int, items: Lanes) -> None:
    store(array, front, items)
    store(array, back, items)


@inline
def write_split(
    problem: Problem, focus: Record, node: Record, last_left: int, first_right: int, saw_missing: bool
) -> None:
    """Describe the best cut in `node`, given the node's keys on either side of it. Categories are listed first."""
    column = problem.keys.columns[focus.column]
    node.column, node.n_children, node.saw_missing = focus.column, 2, saw_missing
    node.missing_slot = 1 - focus.missing_left if saw_missing else _heavier(focus)
    if first_right == MISSING:
        node.threshold, node.first_pair, node.n_pairs, node.unlisted_slot = np.inf, 0, 0, 0
    elif column.categorical:
        node.threshold, node.first_pair = np.nan, node.first_pair * (node.n_pairs > 0)
    elif problem.rules.random_cuts:  # No threshold may pass through a bin.
        node.threshold, node.first_pair = focus.threshold, 0
        if problem.keys.binned:
            node.threshold = max(node.threshold, problem.keys.highs[column.first_level + last_left])
    else:  # The levels are seldom in cache, so `settle_thresholds` looks them all up together.
        node.threshold, node.first_pair = last_left, first_right


@inline
def settle_thresholds(keys: Keys, nodes: np.ndarray) -> None:
    """Replace the two keys that `write_split` left in a node by their midpoint, where their levels were kept."""
    for node in nodes:
        first = keys.columns[node.column].first_level
        waiting = (node.first_pair > 0) & (node.n_pairs == 0) & (first >= 0)
        low, high = (
            where(waiting, first + signed(where(waiting, node.threshold, 0.0)), 0),
            where(waiting, first + node.first_pair, 0),
        )
        node.threshold = where(
            waiting, midpoint(keys.highs[unsigned(low)], keys.lows[unsigned(high)]), node.threshold
        )
        node.first_pair *= not waiting


@inline
def _heavier(focus: Record) -> int:
    return int(focus.left_weight < focus.weight * (0.5 - TIE))


@inline
def list_categories(problem: Problem, work: Workspace, node: Record, pairs: np.ndarray) -> None:
    """Write the pairs, and each key's side in `work.marks`.

    Only the lighter side is listed, so that categories absent from the node take the heavier. One against
    the rest lists the one, with the code for categories absent from all training rows if it is the heavier.
    """
    focus, chosen, column = work.focus[0], work.chosen, problem.keys.columns[work.focus[0].column]
    levels, n, heavier = problem.keys.lows[column.first_level :], focus.n_chosen, _heavier(focus)
    sort_entries(work, chosen, n, 0, column.n_keys)
    has_missing = int(key_of(chosen[n - 1]) == MISSING)
    n_left = 0
    for i in range(n - has_missing):
        n_left += item_of(chosen[i]) == 0
    flipped = int(n_left == 0)  # "Is missing" always has the missing values on the right.
    focus.missing_left = has_missing and item_of(chosen[n - 1]) == flipped
    node.unlisted_slot = 1 if problem.rules.one_vs_rest else heavier
    for i in range(n - has_missing):
        key, side = key_of(chosen[i]), item_of(chosen[i]) ^ flipped
        work.marks[key] = side
        pair = pairs[node.first_pair + node.n_pairs]
        pair.category, pair.slot = levels[key], side
        node.n_pairs += side != node.unlisted_slot
    if node.unlisted_slot != heavier:
        pair = pairs[node.first_pair + node.n_pairs]
        pair.category, pair.slot = column.n_keys, heavier
        node.n_pairs += 1
