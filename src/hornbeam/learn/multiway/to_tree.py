"""From a draft, whose tests are in keys, to a tree, whose tests are in values."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hornbeam.data.keys import MISSING, midpoint, seek
from hornbeam.learn.multiway.partition import Draft
from hornbeam.learn.multiway.search import information
from hornbeam.learn.multiway.workspace import MANY_LEVELS, Problem
from hornbeam.learn.thresholds import MIDPOINT, threshold_between
from hornbeam.learn.ties import with_exact_ties
from hornbeam.model.tree import NODE, PAIR, SPREAD, STOP, Tree
from hornbeam.runtime.arrays import copy_records
from hornbeam.runtime.jit import Record, inline, kernel
from hornbeam.runtime.reference import by_reference

_EMPTY = -1  # In place of its rows, marks an empty leaf until its turn comes.
_MOST_SPREAD_OVER = 256
"""At a wider node a row stops, and so takes the mean of the children, without a walk through each."""

KeysOf = Callable[[int], np.ndarray]
"""From a column to the distinct keys that the tree's rows have in it, in order and without MISSING."""


class _Layout(NamedTuple):
    nodes: np.ndarray
    pairs: np.ndarray
    sources: np.ndarray  # By node: its place in the draft. An empty leaf has its parent's.
    listed: np.ndarray  # The categories that get a branch even where they have no rows, column after column.
    first_listed: np.ndarray


def move_cuts(problem: Problem, columns: np.ndarray, tests: np.ndarray, keys_of: KeysOf) -> None:
    """Move each cut up to the last training value that is not beyond its midpoint, as C4.5 does and ID3 does not.

    `tests` are the draft's nodes or candidates, and `columns` gives each one's column, or -1 to leave it alone.
    """
    if not problem.rules.by_ratio:
        return
    for position in np.unique(columns[columns >= 0]).tolist():
        if not problem.keys.columns["categorical"][position]:
            _move_cuts(problem, position, keys_of(position), np.flatnonzero(columns == position), tests)


@kernel
def _move_cuts(
    problem: Problem, position: int, keys: np.ndarray, places: np.ndarray, tests: np.ndarray
) -> None:
    levels = problem.keys.lows[problem.keys.columns[position].first_level :]
    for place in places:
        test = tests[place]
        if test.next_key == MISSING:
            continue
        low = levels[test.cut]
        high = levels[test.next_key]
        # The midpoint of 0.6 and 0.8 must not fall short of 0.7 by rounding.
        limit = midpoint(low, high) + (4e-16 * max(abs(low), abs(high)) if high - low < np.inf else 0.0)
        beyond = seek(levels, test.cut + 1, test.next_key, np.nextafter(limit, np.inf))
        test.cut = keys[seek(keys, 0, len(keys), beyond) - 1]


@kernel
def threshold_of(problem: Problem, position: int, cut: int, next_key: int) -> float:
    """A cut as a value. Infinity stands for the test "is missing"."""
    levels = problem.keys.lows[problem.keys.columns[position].first_level :]
    if next_key == MISSING:
        return np.inf
    rounding = problem.column_info[position].rounding
    if problem.rules.by_ratio and rounding == MIDPOINT:
        return levels[cut]
    # Raising brings other rows to a node, so C4.5's gap ends at the next value of any row.
    above = cut + 1 if problem.rules.by_ratio else next_key
    return threshold_between(levels[cut], levels[above], rounding)


def to_tree(problem: Problem, draft: Draft, keys_of: KeysOf) -> tuple[Tree, np.ndarray]:
    """The tree, and each node's place in the draft.

    In release 8, a category that has no rows at a node gets an empty leaf, which predicts as the node does.
    Thousands of those would swamp the tree, so in a column of many categories it spreads, as an unseen one.
    """
    drafted = draft.nodes
    n_levels = problem.column_info["n_levels"]
    n_listed = np.where((n_levels <= MANY_LEVELS) & problem.rules.release_8, n_levels, 0)
    listed = np.concatenate([np.empty(0, np.int64), *map(keys_of, np.flatnonzero(n_listed).tolist())])
    most = len(drafted) + int(n_listed[drafted["column"][drafted["n_children"] > 0]].sum())
    layout = _Layout(
        np.zeros(most, NODE),
        np.empty(most, PAIR),
        np.full(most, draft.root),
        listed,
        np.append(0, np.cumsum(n_listed)),
    )
    n_nodes, n_pairs = _lay_out(problem, draft, layout)
    values = draft.sums[layout.sources[:n_nodes]]
    values /= np.maximum(values.sum(axis=1, keepdims=True), np.finfo(float).smallest_subnormal)
    tree = Tree(copy_records(layout.nodes[:n_nodes]), with_exact_ties(values), layout.pairs[:n_pairs].copy())
    return tree, layout.sources[:n_nodes]


@kernel
def _lay_out(problem_fields: Problem, draft: Draft, layout: _Layout) -> tuple[int, int]:
    """Write the nodes breadth first. Returns how many nodes and pairs there are."""
    problem = by_reference(problem_fields)
    n_written = 0
    n_nodes = 1
    n_pairs = 0
    while n_written < n_nodes:
        node = layout.nodes[n_written]
        own = layout.sources[n_written]
        source = draft.nodes[own]
        sums = draft.sums[own]
        n_written += 1
        if node.n_rows == _EMPTY:
            node.n_rows = 0
            continue
        for label in range(len(sums)):
            node.weight += sums[label]
        node.n_rows = int(source.size + 0.5)
        node.impurity = information(problem, sums) / node.weight if node.weight else 0.0
        if not source.n_children:
            continue
        node.column = source.column
        node.first_child = n_nodes
        node.saw_missing = source.saw_missing
        node.missing_branch = node.unlisted_branch = SPREAD if problem.rules.by_ratio else STOP
        # One category against the rows that lack any is the test "is missing", as for a number.
        is_categorical = problem.keys.columns[source.column].categorical
        if is_categorical and draft.nodes[source.first_child + 1].category != MISSING:
            node.threshold = np.nan
            node.first_pair = n_pairs
            _write_categories(problem, draft.nodes, own, node, layout)
        else:
            _write_cut(problem, source, node, layout)
        n_nodes = n_nodes + node.n_children
        n_pairs = n_pairs + node.n_pairs
    return n_nodes, n_pairs


@inline
def _write_cut(problem: Problem, source: Record, node: Record, layout: _Layout) -> None:
    next_key = MISSING if problem.keys.columns[source.column].categorical else source.next_key
    node.threshold = threshold_of(problem, source.column, source.cut, next_key)
    node.n_children = 2
    node.unlisted_branch = 0
    layout.sources[node.first_child] = source.first_child
    layout.sources[node.first_child + 1] = source.first_child + 1
    if source.saw_missing and not problem.column_info[source.column].spreads:
        node.missing_branch = 0 if source.missing_left else 1


@inline
def _write_categories(problem: Problem, drafted: np.ndarray, own: int, node: Record, layout: _Layout) -> None:
    source = drafted[own]
    levels = problem.keys.lows[problem.keys.columns[source.column].first_level :]
    listed = layout.listed[layout.first_listed[source.column] : layout.first_listed[source.column + 1]]
    child = source.first_child
    stop = source.first_child + source.n_children
    if drafted[stop - 1].category == MISSING:  # Its branch comes first: `missing_branch` has only a byte.
        stop = stop - 1
        node.missing_branch = 0
        node.n_children = 1
        layout.sources[node.first_child] = stop
    for place in range(len(listed) if len(listed) else stop - child):
        key = listed[place] if len(listed) else drafted[child].category
        pair = layout.pairs[node.first_pair + place]
        pair.category = levels[key]
        pair.branch = node.n_children
        below = node.first_child + pair.branch
        if child < stop and drafted[child].category == key:
            layout.sources[below] = child
            child = child + 1
        else:
            layout.sources[below] = own
            layout.nodes[below].n_rows = _EMPTY
        node.n_children = node.n_children + 1
        node.n_pairs = node.n_pairs + 1
    if node.n_children > _MOST_SPREAD_OVER and node.missing_branch == SPREAD:
        node.missing_branch = node.unlisted_branch = STOP
