"""Carrying out a node's best split."""

import numpy as np

from hornbeam.data.keys import MISSING, Keys, gather, midpoint
from hornbeam.learn.cart.batch import copy_lane
from hornbeam.learn.cart.dealing import deal_rows
from hornbeam.learn.cart.sample import sample_of
from hornbeam.learn.cart.workspace import Problem, Workspace
from hornbeam.learn.sorting import item_of, key_of, sort_entries
from hornbeam.model.tree import TIE
from hornbeam.runtime.jit import Record, inline, signed, unsigned
from hornbeam.runtime.lanes import where


@inline
def apply_split(problem: Problem, work: Workspace, node: Record, pairs: np.ndarray) -> int:
    """Describe the best split in `node`, and deal the rows to its children. Returns how many go left.

    The node's pairs are written from `node.first_pair` on.
    """
    focus, keys, n_rows = work.focus[0], work.keys, work.focus[0].n_rows
    if focus.lane >= 0 and problem.keys.zero_key < 0:
        copy_lane(work, focus.lane)
    else:
        gather(problem.keys, focus.column, sample_of(problem, work, 0).rows, keys)
    if problem.keys.columns[focus.column].categorical:
        list_categories(problem, work, node, pairs)
        for i in range(n_rows):
            keys[i] = keys[i] if keys[i] == MISSING else work.marks[keys[i]]
        focus.cut = 0
    n_left, (last_left, first_right, greatest) = deal_rows(problem, work)
    write_split(problem, focus, node, last_left, first_right, greatest == MISSING)
    return n_left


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
    for node in nodes:  # Without a branch, so that the loads overlap.
        first = keys.columns[node.column].first_level
        waiting = (node.first_pair > 0) & (node.n_pairs == 0) & (first >= 0)
        low = where(waiting, first + signed(where(waiting, node.threshold, 0.0)), 0)
        high = where(waiting, first + node.first_pair, 0)
        threshold = midpoint(keys.highs[unsigned(low)], keys.lows[unsigned(high)])
        node.threshold = where(waiting, threshold, node.threshold)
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
