"""From a sapling, whose tests are in keys, to a tree, whose tests are in values."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hornbeam.data.keys import MISSING, midpoint, seek
from hornbeam.learn.multiway.search import information
from hornbeam.learn.multiway.walk import Sapling
from hornbeam.learn.multiway.workspace import MANY_LEVELS, Problem
from hornbeam.model.tree import NODE, PAIR, SPREAD, STOP, TIE, Tree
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
    twigs: np.ndarray  # By node. An empty leaf has its parent's.
    listed: np.ndarray  # The categories that get a branch even where they have no rows, column after column.
    first_listed: np.ndarray


def settle_cuts(problem: Problem, columns: np.ndarray, tests: np.ndarray, keys_of: KeysOf) -> None:
    """Move each cut up to the last training value that is not beyond its midpoint, as C4.5 does and ID3 does not.

    `tests` are twigs or candidates, and `columns` gives each one's column, or -1 to leave it alone.
    """
    for position in np.unique(columns[columns >= 0]).tolist() if problem.rules.by_ratio else ():
        if not problem.keys.columns["categorical"][position]:
            _settle(problem, position, keys_of(position), np.flatnonzero(columns == position), tests)


@kernel
def _settle(problem: Problem, position: int, keys: np.ndarray, places: np.ndarray, tests: np.ndarray) -> None:
    levels = problem.keys.lows[problem.keys.columns[position].first_level :]
    for place in places:
        test = tests[place]
        if test.next_key == MISSING:
            continue
        low, high = levels[test.cut], levels[test.next_key]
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
    return levels[cut] if problem.rules.by_ratio else midpoint(levels[cut], levels[next_key])


def to_tree(problem: Problem, sapling: Sapling, keys_of: KeysOf) -> tuple[Tree, np.ndarray]:
    """The tree, and each node's twig.

    In release 8, a category that has no rows at a node gets an empty leaf, which predicts as the node does.
    Thousands of those would swamp the tree, so in a column of many categories it spreads, as an unseen one.
    """
    twigs, n_levels = sapling.twigs, problem.traits["n_levels"]
    n_listed = n_levels * (n_levels <= MANY_LEVELS) * problem.rules.release_8
    listed = np.concatenate([np.empty(0, np.int64), *map(keys_of, np.flatnonzero(n_listed).tolist())])
    most = len(twigs) + int(n_listed[twigs["column"][twigs["n_children"] > 0]].sum())
    layout = _Layout(
        np.zeros(most, NODE),
        np.empty(most, PAIR),
        np.full(most, sapling.root),
        listed,
        np.append(0, np.cumsum(n_listed)),
    )
    n_nodes, n_pairs = _lay_out(problem, sapling, layout)
    values = sapling.sums[layout.twigs[:n_nodes]]
    values /= np.maximum(values.sum(axis=1, keepdims=True), np.finfo(float).smallest_subnormal)
    largest = values.max(axis=1, keepdims=True)
    values = np.where(values > largest * (1 - TIE), largest, values)  # Rounding must not break a tie.
    return Tree(copy_records(layout.nodes[:n_nodes]), values, layout.pairs[:n_pairs].copy()), layout.twigs[
        :n_nodes
    ]


@kernel
def _lay_out(problem_fields: Problem, sapling: Sapling, layout: _Layout) -> tuple[int, int]:
    """Write the nodes breadth first. Returns how many nodes and pairs there are."""
    problem = by_reference(problem_fields)
    n_written, n_nodes, n_pairs = 0, 1, 0
    while n_written < n_nodes:
        node, own = layout.nodes[n_written], layout.twigs[n_written]
        twig, sums = sapling.twigs[own], sapling.sums[own]
        n_written += 1
        if node.n_rows == _EMPTY:
            node.n_rows = 0
            continue
        for label in range(len(sums)):
            node.weight += sums[label]
        node.n_rows = int(twig.size + 0.5)
        node.impurity = information(problem, sums) / node.weight if node.weight else 0.0
        if not twig.n_children:
            continue
        node.column, node.first_child, node.saw_missing = twig.column, n_nodes, twig.saw_missing
        node.missing_slot = node.unlisted_slot = SPREAD if problem.rules.by_ratio else STOP
        # One category against the rows that lack any is the test "is missing", as for a number.
        if (
            problem.keys.columns[twig.column].categorical
            and sapling.twigs[twig.first_child + 1].category != MISSING
        ):
            node.threshold, node.first_pair = np.nan, n_pairs
            _write_categories(problem, sapling.twigs, own, node, layout)
        else:
            _write_cut(problem, twig, node, layout)
        n_nodes, n_pairs = n_nodes + node.n_children, n_pairs + node.n_pairs
    return n_nodes, n_pairs


@inline
def _write_cut(problem: Problem, twig: Record, node: Record, layout: _Layout) -> None:
    next_key = MISSING if problem.keys.columns[twig.column].categorical else twig.next_key
    node.threshold = threshold_of(problem, twig.column, twig.cut, next_key)
    node.n_children = 2
    node.unlisted_slot = 0
    layout.twigs[node.first_child] = twig.first_child
    layout.twigs[node.first_child + 1] = twig.first_child + 1
    if twig.saw_missing and not problem.traits[twig.column].spreads:
        node.missing_slot = 0 if twig.missing_left else 1


@inline
def _write_categories(problem: Problem, twigs: np.ndarray, own: int, node: Record, layout: _Layout) -> None:
    twig = twigs[own]
    levels = problem.keys.lows[problem.keys.columns[twig.column].first_level :]
    listed = layout.listed[layout.first_listed[twig.column] : layout.first_listed[twig.column + 1]]
    child, stop = twig.first_child, twig.first_child + twig.n_children
    if twigs[stop - 1].category == MISSING:  # Its branch comes first, since a missing slot has only a byte.
        stop, node.missing_slot, node.n_children = stop - 1, 0, 1
        layout.twigs[node.first_child] = stop
    for place in range(len(listed) if len(listed) else stop - child):
        key = listed[place] if len(listed) else twigs[child].category
        pair = layout.pairs[node.first_pair + place]
        pair.category, pair.slot = levels[key], node.n_children
        below = node.first_child + pair.slot
        if child < stop and twigs[child].category == key:
            layout.twigs[below], child = child, child + 1
        else:
            layout.twigs[below], layout.nodes[below].n_rows = own, _EMPTY
        node.n_children, node.n_pairs = node.n_children + 1, node.n_pairs + 1
    if node.n_children > _MOST_SPREAD_OVER and node.missing_slot == SPREAD:
        node.missing_slot = node.unlisted_slot = STOP
