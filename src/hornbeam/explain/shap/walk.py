"""Trees' SHAP values, in one walk for sixteen rows at a time.

Of the rows that meet a column's tests on the way to a leaf, a column lets through `cover`, its share of the
training weight, while it is unknown, and `share` of this row (1 or 0, unless the row spreads) once known.
If each column is known with chance t, it lets through `passed(t) = cover + t * (share - cover)`, and the
leaf is reached with the product of these, `reach(t)`. The column's Shapley value from that leaf is

    value * (share - cover) * the integral over 0 < t < 1 of reach(t) / passed(t).

The integrand is a polynomial of a degree below the number of columns on the way, so half as many
Gauss-Legendre points give it exactly. Its terms are all positive: nothing cancels, however deep the tree.
"""

import functools
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from hornbeam.model.tree import NODE, SPREAD, STOP, Tree, slot_of
from hornbeam.runtime.jit import Record, inline, kernel
from hornbeam.runtime.lanes import quad
from hornbeam.runtime.reference import by_reference
from hornbeam.runtime.simd import load, store

LANES = 16
_NODES_A_GROVE = 2048
_LEAST_COVER = 1e-150  # For a branch that no training row took, so that `passed` can be divided by.

_LEVEL = np.dtype(
    [
        ("column", np.int64),  # That of the test which leads to this level.
        ("earlier", np.int64),  # The last level above with the same column, or else 0.
        ("cover", np.float64),
    ]
)


class _Walk(NamedTuple):
    nodes: np.ndarray
    pairs: np.ndarray
    values: np.ndarray
    first_slots: np.ndarray
    order: np.ndarray
    parents: np.ndarray
    depths: np.ndarray
    places: np.ndarray  # Each column's place among the cells and sums.
    points: np.ndarray
    point_weights: np.ndarray
    # The way from the root to the current node. Level 0 lets everything through.
    levels: np.ndarray
    slots: np.ndarray  # (levels, lanes): where the test that leads to a level sends each row.
    shares: np.ndarray  # (levels, lanes)
    reach: np.ndarray  # (levels, points * lanes), times the points' weights.
    inverse: np.ndarray  # (levels, points * lanes): 1 / passed.
    replaced: np.ndarray  # (levels,): whether a later level has the same column.
    scoring: np.ndarray  # The slots in which the current leaf's value is not zero.


class Term(NamedTuple):
    tree: Tree
    values: np.ndarray
    """What each node adds to the scores, from `first_slot` on."""
    first_slot: int


class Grove:
    """Trees that need equally many points, end to end, so that one call walks them all. Threads may share it."""

    def __init__(self, terms: Sequence[Term], n_points: int, places: np.ndarray) -> None:
        trees = [term.tree for term in terms]
        sizes, n_pairs = [tree.node_count for tree in trees], [len(tree.pairs) for tree in trees]
        offsets = np.repeat(np.cumsum(sizes) - sizes, sizes).astype(np.int32)
        nodes = np.concatenate([tree.nodes.view(np.uint8) for tree in trees]).view(NODE)
        nodes["first_child"] += offsets
        nodes["first_pair"] += np.repeat(np.cumsum(n_pairs) - n_pairs, sizes).astype(np.int32)
        self._n_levels, self._n_points = max(tree.max_depth for tree in trees) + 2, n_points
        self._fixed = (
            nodes,
            np.concatenate([tree.pairs for tree in trees]),
            np.ascontiguousarray(np.concatenate([term.values for term in terms])),
            np.repeat(np.array([term.first_slot for term in terms], np.int32), sizes),
            np.concatenate([tree.preorder for tree in trees]) + offsets,
            np.concatenate([tree.parents for tree in trees]) + offsets,
            np.concatenate([tree.depths for tree in trees]),
            places,
            *_quadrature(n_points),
        )

    def add(self, cells: np.ndarray, sums: np.ndarray) -> None:
        """`cells` is (groups, places, lanes), and `sums` is (groups, places, slots * lanes)."""
        by_lane, by_point = (self._n_levels, LANES), (self._n_levels, self._n_points * LANES)
        way = np.ones(self._n_levels, _LEVEL), np.empty(by_lane), np.ones(by_lane)
        marks = np.empty(self._n_levels, bool), np.empty(sums.shape[2] // LANES, np.int64)
        fields = (*self._fixed, *way, np.empty(by_point), np.ones(by_point), *marks)
        _add_values(_Walk(*fields), cells, sums)


def plant(terms: Iterable[Term], places: np.ndarray) -> list[Grove]:
    """A large tree has a grove to itself."""
    groves, waiting = [], defaultdict[int, list[Term]](list)
    for term in terms:
        tree, scratch = term.tree, np.zeros((2, term.tree.max_depth + 1), np.int64)
        n_points = max((_most_columns(tree.nodes, tree.preorder, tree.depths, *scratch) + 1) // 2, 1)
        waiting[n_points].append(term)
        if sum(term.tree.node_count for term in waiting[n_points]) >= _NODES_A_GROVE:
            groves.append(Grove(waiting.pop(n_points), n_points, places))
    return groves + [Grove(rest, n_points, places) for n_points, rest in waiting.items()]


@functools.cache
def _quadrature(n_points: int) -> tuple[np.ndarray, np.ndarray]:
    """Points in (0, 1), and weights, that integrate any polynomial of a degree below 2 * n_points."""
    points, weights = np.polynomial.legendre.leggauss(n_points)
    return (points + 1) / 2, weights / 2


@kernel
def _most_columns(
    nodes: np.ndarray, order: np.ndarray, depths: np.ndarray, tested: np.ndarray, counts: np.ndarray
) -> int:
    """The largest number of distinct columns on the way to a leaf."""
    most = 0
    for index in order:
        if nodes[index].n_children:
            depth, column, new = depths[index], nodes[index].column, True
            for above in range(depth):
                new &= tested[above] != column
            tested[depth], counts[depth + 1] = column, counts[depth] + new
            most = max(most, counts[depth + 1])
    return most


@kernel
def _add_values(fields: _Walk, cells: np.ndarray, sums: np.ndarray) -> None:
    walk = by_reference(fields)
    for at in range(walk.reach.shape[1]):
        walk.reach[0, at] = walk.point_weights[at // LANES]
    for group in range(len(cells)):
        for index in walk.order:
            node, depth, parent = walk.nodes[index], walk.depths[index], walk.nodes[walk.parents[index]]
            if depth and (node.n_children or _find_scoring(walk, index)):
                _descend(walk, depth, index - parent.first_child, node.weight / parent.weight)
                if not node.n_children:
                    _credit(walk, depth, index, sums[group])
            if node.n_children:
                _ask(walk, depth + 1, node, cells[group])
                if node.missing_slot == STOP or node.unlisted_slot == STOP:
                    _descend(walk, depth + 1, STOP, 0.0)  # As to one more leaf, with this node's value.
                    _credit(walk, depth + 1, index, sums[group])


@inline
def _ask(walk: _Walk, depth: int, node: Record, cells: np.ndarray) -> None:
    """Put a node's test to the rows, for all of its children."""
    level, place, earlier = walk.levels[depth], walk.places[node.column], 0
    for above in range(1, depth):
        earlier = above if walk.levels[above].column == place else earlier
    level.column, level.earlier = place, earlier
    for lane in range(LANES):
        walk.slots[depth, lane] = slot_of(node, walk.pairs, cells[place, lane])


@inline
def _descend(walk: _Walk, depth: int, slot: int, fraction: float) -> None:
    """Step to the child in `slot`, which has `fraction` of its parent's weight."""
    earlier, fraction = walk.levels[depth].earlier, fraction if fraction > 0 else 0.0
    cover = walk.levels[depth].cover = max(walk.levels[earlier].cover * fraction, _LEAST_COVER)
    slots, shares, shares_before = walk.slots[depth], walk.shares[depth], walk.shares[earlier]
    for lane in range(LANES):
        shares[lane] = shares_before[lane] * ((slots[lane] == slot) + (slots[lane] == SPREAD) * fraction)
    reach, reach_above = walk.reach[depth], walk.reach[depth - 1]
    inverse, inverse_before = walk.inverse[depth], walk.inverse[earlier]
    for point in range(len(walk.points)):
        t = walk.points[point]
        for lane in range(0, LANES, 4):
            at, passed = point * LANES + lane, load(shares, lane) * t + cover * (1 - t)
            store(reach, at, load(reach_above, at) * load(inverse_before, at) * passed)
            store(inverse, at, 1.0 / passed)


@inline
def _find_scoring(walk: _Walk, index: int) -> int:
    """A deep classification tree's leaves are zero for all classes but one."""
    count = 0
    for slot in range(walk.values.shape[1]):
        walk.scoring[count] = slot
        count += walk.values[index, slot] != 0
    return count


@inline
def _credit(walk: _Walk, depth: int, index: int, sums: np.ndarray) -> None:
    """Share a leaf's value among the columns on the way to it."""
    n_scoring, reach, first_slot = _find_scoring(walk, index), walk.reach[depth], walk.first_slots[index]
    for above in range(1, depth + 1):
        walk.replaced[above] = False
        walk.replaced[walk.levels[above].earlier] = True
    for above in range(1, depth + 1):
        if walk.replaced[above]:
            continue
        level, inverse, shares = walk.levels[above], walk.inverse[above], walk.shares[above]
        a = b = c = d = quad(0.0, 0.0, 0.0, 0.0)  # The sixteen integrals stay in four registers.
        for at in range(0, len(reach), LANES):
            a += load(reach, at) * load(inverse, at)
            b += load(reach, at + 4) * load(inverse, at + 4)
            c += load(reach, at + 8) * load(inverse, at + 8)
            d += load(reach, at + 12) * load(inverse, at + 12)
        a, b = a * (load(shares, 0) - level.cover), b * (load(shares, 4) - level.cover)
        c, d = c * (load(shares, 8) - level.cover), d * (load(shares, 12) - level.cover)
        totals = sums[level.column]
        for scored in range(n_scoring):
            value, at = walk.values[index, walk.scoring[scored]], (first_slot + walk.scoring[scored]) * LANES
            store(totals, at, load(totals, at) + a * value)
            store(totals, at + 4, load(totals, at + 4) + b * value)
            store(totals, at + 8, load(totals, at + 8) + c * value)
            store(totals, at + 12, load(totals, at + 12) + d * value)
