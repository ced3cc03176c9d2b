"""Writing a node's best split into the tree."""

import numpy as np

from hornbeam.data.keys import MISSING, gather
from hornbeam.learn.cart.batch import copy_lane
from hornbeam.learn.cart.partition import CutKeys, partition_rows
from hornbeam.learn.cart.problem import Problem
from hornbeam.learn.cart.sample import sample_of
from hornbeam.learn.cart.workspace import SplitInfo, Workspace
from hornbeam.learn.sorting import item_of, key_of, sort_entries
from hornbeam.learn.thresholds import MIDPOINT, threshold_between
from hornbeam.model.tree import TIE
from hornbeam.runtime.jit import Record, inline, unsigned, unsigned32
from hornbeam.runtime.lanes import where

GAP = np.dtype([(name, np.int32) for name in ("below", "above", "row_below", "row_above")])
"""The two keys between whose values a node's threshold is yet to be put. Both are 0 if it needs none.

If the column's values were dropped, also a row that has each key.
"""


@inline
def apply_split(
    problem: Problem, work: Workspace, split: SplitInfo, node: Record, gap: Record, pairs: np.ndarray
) -> int:
    """Write the split, and move the rows to the children. Returns how many go left."""
    keys = work.keys
    if split.lane >= 0 and problem.keys.zero_key < 0:
        copy_lane(work, split.lane)
    else:
        gather(problem.keys, split.column, sample_of(problem, work, 0).rows, keys)
    if problem.keys.columns[split.column].categorical:
        list_categories(problem, work, split, node, pairs)
        for i in range(work.summary[0].n_rows):
            keys[i] = keys[i] if keys[i] == MISSING else work.marks[keys[i]]
        split.cut = 0
    n_left, cut_keys = partition_rows(problem, work, split)
    write_split(problem, work, split, cut_keys, node, gap)
    if problem.keys.columns[split.column].first_level < 0:
        gap.row_below = _row_with_key(problem, work, gap.below)
        gap.row_above = _row_with_key(problem, work, gap.above)
    return n_left


@inline
def _row_with_key(problem: Problem, work: Workspace, key: int) -> int:
    """Among `work.keys`. With no branch, so that the loop is vectorised."""
    rows = sample_of(problem, work, 0).rows
    keys = work.keys
    found = unsigned32(0)
    for i in range(len(rows)):
        found = max(found, unsigned32(rows[i] * (keys[i] == unsigned32(key))))
    return found


@inline
def write_split(
    problem: Problem, work: Workspace, split: SplitInfo, cut_keys: CutKeys, node: Record, gap: Record
) -> None:
    """Any categories have been listed already."""
    column = problem.keys.columns[split.column]
    node.column = split.column
    node.saw_missing = cut_keys.greatest == MISSING
    node.missing_branch = 1 - split.missing_left if node.saw_missing else _heavier_side(work, split)
    if cut_keys.first_right == MISSING:  # The split "is missing".
        node.threshold = np.inf
        node.n_pairs = node.unlisted_branch = 0
    elif column.categorical:
        node.threshold = np.nan
    elif problem.rules.random_cuts and problem.roundings[split.column] == MIDPOINT:
        node.threshold = split.threshold
        if problem.keys.binned:  # No threshold may pass through a bin.
            node.threshold = max(node.threshold, problem.keys.highs[column.first_level + cut_keys.last_left])
    else:  # The values are seldom in cache, so `place_thresholds` looks them all up together.
        gap.below = cut_keys.last_left
        gap.above = cut_keys.first_right
    if not node.n_pairs:
        node.first_pair = 0


@inline
def clear_split(node: Record, gap: Record) -> None:
    node.threshold = 0.0
    node.column = node.first_child = node.n_children = node.first_pair = node.n_pairs = 0
    node.unlisted_branch = node.missing_branch = node.saw_missing = 0
    gap.below = gap.above = 0


@inline
def place_thresholds(problem: Problem, nodes: np.ndarray, gaps: np.ndarray, n_nodes: int) -> None:
    """Put each threshold in its gap, in the columns whose values were kept."""
    keys = problem.keys
    for index in range(n_nodes):  # With no branch that is hard to foresee, so that the loads overlap.
        node = nodes[index]
        gap = gaps[index]
        first = keys.columns[node.column].first_level
        waiting = (gap.above > 0) & (first >= 0)
        low = keys.highs[unsigned(where(waiting, first + gap.below, 0))]
        high = keys.lows[unsigned(where(waiting, first + gap.above, 0))]
        threshold = threshold_between(low, high, problem.roundings[node.column])
        node.threshold = where(waiting, threshold, node.threshold)


@inline
def _heavier_side(work: Workspace, split: SplitInfo) -> int:
    return 1 if split.left_weight < work.summary[0].weight * (0.5 - TIE) else 0


@inline
def list_categories(
    problem: Problem, work: Workspace, split: SplitInfo, node: Record, pairs: np.ndarray
) -> None:
    """Write the node's pairs from `node.first_pair` on, and each key's side in `work.marks`.

    Only the lighter side is listed, so that categories absent from the node take the heavier. One against
    the rest lists the one, with the code for categories absent from all training rows if it is the heavier.
    """
    sides = work.category_sides
    column = problem.keys.columns[split.column]
    heavier = _heavier_side(work, split)
    sort_entries(work, sides, split.n_categories, 0, column.n_keys)
    last = sides[split.n_categories - 1]
    has_missing = key_of(last) == MISSING
    n_present = split.n_categories - 1 if has_missing else split.n_categories
    flipped = 1  # If only the missing values are on the left: "is missing" always has them on the right.
    for i in range(n_present):
        flipped &= item_of(sides[i])
    split.missing_left = has_missing and item_of(last) == flipped
    node.unlisted_branch = 1 if problem.rules.one_vs_rest else heavier
    for i in range(n_present):
        key = key_of(sides[i])
        side = item_of(sides[i]) ^ flipped
        work.marks[key] = side
        pair = pairs[node.first_pair + node.n_pairs]
        pair.category = problem.keys.lows[column.first_level + key]
        pair.branch = side
        node.n_pairs += int(side != node.unlisted_branch)
    if node.unlisted_branch != heavier:
        pair = pairs[node.first_pair + node.n_pairs]
        pair.category = column.n_keys
        pair.branch = heavier
        node.n_pairs += 1
