"""Trees' SHAP values, in one walk over all the branches of each for 32 rows at a time."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hornbeam.explain.shap.branches import ROWS, Path, Walk, credit, descend, make_path, put_test, take_branch
from hornbeam.model.directory import directory, nodes_at, pairs_at, values_at
from hornbeam.model.tree import STOP, Tree
from hornbeam.runtime.jit import Record, inline, kernel, signed, unsigned
from hornbeam.runtime.reference import by_reference
from hornbeam.runtime.threads import stop_if_cancelled

_NODES_A_CALL = 2048
_ONE = unsigned(1)

_TERM = np.dtype(
    [
        ("weight", np.float64),
        ("first_score", np.int64),
        ("n_points", np.int64),
        ("first_point", np.int64),
        ("spreads", np.uint8),
    ],
    align=True,
)


class _Sum(NamedTuple):
    """Some trees of a weighted sum."""

    trees: np.ndarray
    terms: np.ndarray
    points: np.ndarray
    point_weights: np.ndarray
    places: np.ndarray  # Each column's place among the used.
    first_slot: int  # The nodes' values before this one are left out.


class TreeSum:
    """A weighted sum of trees, ready to be explained. Threads may share it."""

    def __init__(
        self,
        trees: Sequence[Tree],
        weights: np.ndarray,
        first_scores: list[int],
        places: np.ndarray,
        first_slot: int,
    ) -> None:
        self._trees = trees  # The directory has only their addresses.
        entries = directory(trees)
        terms = np.zeros(len(trees), _TERM)
        terms["weight"] = weights
        terms["first_score"] = first_scores
        terms["n_points"] = [max((_most_columns(tree) + 1) // 2, 1) for tree in trees]
        terms["spreads"] = [tree.spreads for tree in trees]
        counts, rules = np.unique(terms["n_points"], return_inverse=True)
        terms["first_point"] = (counts.cumsum() - counts)[rules]
        points, point_weights = np.hstack([*map(_quadrature, counts.tolist()), np.zeros((2, 3))])
        bounds = np.flatnonzero(np.diff(entries["n_nodes"].cumsum() // _NODES_A_CALL)) + 1
        self._parts = [
            _Sum(*part, points, point_weights, places, first_slot)
            for part in zip(np.split(entries, bounds), np.split(terms, bounds), strict=True)
        ]
        self._n_levels = max(tree.max_depth for tree in trees) + 2
        self._n_points = int(counts[-1])

    def add(self, cells: np.ndarray, n_rows: int, values: np.ndarray, pairs: np.ndarray) -> None:
        """Each array has groups of ROWS rows on its first axis: `cells` is (groups, used columns, rows)."""
        path = make_path(self._n_levels, cells.shape[1], self._n_points, self._trees[0].values.shape[1])
        for part in self._parts:
            _add_trees(part, path, cells, n_rows, values, pairs)
            stop_if_cancelled()


@functools.cache
def _quadrature(n_points: int) -> np.ndarray:
    """Points in (0, 1), and weights, that integrate any polynomial of a degree below 2 * n_points."""
    points, weights = np.polynomial.legendre.leggauss(n_points)
    return np.array([(points + 1) / 2, weights / 2])


def _most_columns(tree: Tree) -> int:
    """The largest number of distinct columns on the way to a leaf."""
    return _count_columns(tree.nodes, tree.parents, np.empty(tree.node_count, np.int64))


@kernel
def _count_columns(nodes: np.ndarray, parents: np.ndarray, counts: np.ndarray) -> int:
    most = 0
    for index in range(len(nodes)):
        if not nodes[index].n_children:
            continue
        above = parents[index]
        while above and nodes[above].column != nodes[index].column:
            above = parents[above]
        is_new = index == 0 or nodes[above].column != nodes[index].column
        counts[index] = (counts[parents[index]] if index else 0) + (1 if is_new else 0)
        most = max(most, counts[index])
    return most


@kernel
def _add_trees(
    part: _Sum, path_fields: Path, cells: np.ndarray, n_rows: int, values: np.ndarray, pairs: np.ndarray
) -> None:
    path = by_reference(path_fields)
    for group in range(len(cells)):
        for index in range(len(part.trees)):
            term = part.terms[index]
            if part.trees[index].n_nodes == 1:
                continue
            for at in range(term.n_points * ROWS):
                path.reach[0, at] = part.point_weights[term.first_point + at // ROWS] * term.weight
            walk = Walk(
                min(n_rows - group * ROWS, ROWS),
                term.n_points,
                part.points[term.first_point :],
                term.first_score,
                values[group],
                pairs[group],
            )
            # Each is compiled for its own case. Rows spread only in C4.5's trees.
            if term.spreads:
                _add_tree(part, index, path, walk, cells[group], True, pairs.shape[1] > 0)
            elif pairs.shape[1]:
                _add_tree(part, index, path, walk, cells[group], False, True)
            else:
                _add_tree(part, index, path, walk, cells[group], False, False)


@inline
def _add_tree(
    part: _Sum, index: int, path: Path, walk: Walk, cells: np.ndarray, spreads: bool, with_pairs: bool
) -> None:
    """Depth first. A row that stops at a split takes one more branch, to a leaf with the split's own value."""
    tree = part.trees[index]
    nodes = nodes_at(tree)
    depth = unsigned(0)
    _open(path, walk, depth, tree, 0, part.places, cells)
    while True:
        level = path.levels[depth]
        node = nodes[level.node]
        branch = level.next_branch
        level.next_branch += 1
        if branch < node.n_children:
            child = node.first_child + branch
            fraction = nodes[child].weight / node.weight
        elif branch == node.n_children and (node.missing_branch == STOP or node.unlisted_branch == STOP):
            child = level.node
            fraction = 0.0
            branch = STOP
        else:
            _close(path, walk, depth, spreads, with_pairs)
            if not depth:
                return
            depth -= _ONE
            continue
        if branch != STOP and nodes[child].n_children:
            depth += _ONE
            take_branch(path, walk, depth, branch, fraction)
            descend(path, walk, depth, spreads, with_pairs)
            _open(path, walk, depth, tree, child, part.places, cells)
            continue
        is_taken = False
        for score in range(part.first_slot, tree.n_slots):
            value = values_at(tree)[child, score]
            if value:
                if not is_taken:
                    take_branch(path, walk, depth + _ONE, branch, fraction)
                    is_taken = True
                credit(path, walk, depth + _ONE, score, value, spreads, with_pairs)


@inline
def _open(
    path: Path, walk: Walk, depth: int, tree: Record, index: int, places: np.ndarray, cells: np.ndarray
) -> None:
    """Begin on a split's branches."""
    node = nodes_at(tree)[index]
    path.levels[depth].node = index
    path.levels[depth].next_branch = 0
    branch = path.levels[depth + _ONE]
    branch.column = places[node.column]
    branch.earlier = path.latest[branch.column]
    path.latest[branch.column] = signed(depth) + 1
    put_test(path, depth + _ONE, node, pairs_at(tree), cells[branch.column], walk.n_rows)


@inline
def _close(path: Path, walk: Walk, depth: int, spreads: bool, with_pairs: bool) -> None:
    """Go back up from a split whose branches are done."""
    path.latest[path.levels[depth + _ONE].column] = path.levels[depth + _ONE].earlier
    for place in range(path.levels[depth].n_scored):
        score = path.scored[depth, place]
        if depth:
            credit(path, walk, depth, score, 0.0, spreads, with_pairs)
        path.places[depth, score] = 0
    path.levels[depth].n_scored = 0
