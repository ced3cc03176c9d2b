"""An additive model's terms, as binary trees that look up each row's cell.

A number's tree halves its bins down to one. Categories whose effects are nearly equal share a leaf. A pair's tree
first finds the category of one column, and below that the leaf of the other. A term with too many leaves for one
tree is spread over several, each of which gives 0 to the cells of the others.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hornbeam.learn.auto.additive import Term
from hornbeam.learn.auto.features import Feature
from hornbeam.model.tree import NODE, PAIR, Tree
from hornbeam.runtime.jit import kernel

_LEAVES_A_TREE = 127  # Besides those for other categories, which are at most as many again.
# Effects are rounded to this share of their spread. A pair's are many, and each is small.
_ROUNDING = 1 / 16
_PAIR_ROUNDING = 1 / 4


class _Leaves(NamedTuple):
    """In order from the left."""

    outer: np.ndarray  # The category of a pair's first column, or else 0.
    values: np.ndarray
    weights: np.ndarray
    n_rows: np.ndarray


def lookup_trees(term: Term, effects: np.ndarray, weights: np.ndarray, hessian: float) -> list[Tree]:
    """`weights` are the training rows', and `hessian` is that of a usual row, by which gains are measured."""
    amounts = np.array(
        [np.bincount(term.cells[: len(weights)], own, len(effects)) for own in (weights, None)]
    )
    first = term.columns[0]
    if isinstance(first, Feature):
        return [_number_tree(first, effects, amounts, hessian)]
    return list(_category_trees(term, effects, amounts, weights, hessian))


def _number_tree(feature: Feature, effects: np.ndarray, amounts: np.ndarray, hessian: float) -> Tree:
    """Neighbouring bins of one effect share a leaf. With no missing values to learn from, they take the median's."""
    n_cells = len(feature.edges) + feature.has_missing
    starts = np.flatnonzero(np.append(True, np.diff(effects[:n_cells], axis=0).any(axis=1)))
    leaves = _Leaves(
        np.zeros(len(starts), np.intp), effects[starts], *np.add.reduceat(amounts, starts, axis=1)
    )
    tree, _, middles, _ = _halve(leaves, hessian)
    splits = np.flatnonzero(middles)
    reached = leaves.weights.cumsum()
    missing_leaf = len(starts) - 1 if feature.has_missing else reached.searchsorted(reached[-1] / 2)
    tree.nodes["column"][splits] = feature.position
    tree.nodes["threshold"][splits] = feature.edges[starts[middles[splits]] - 1]
    tree.nodes["missing_branch"][splits] = middles[splits] <= missing_leaf
    tree.nodes["saw_missing"][splits] = feature.has_missing and tree.nodes["missing_branch"][splits]
    return tree


def _category_trees(
    term: Term, effects: np.ndarray, amounts: np.ndarray, weights: np.ndarray, hessian: float
) -> Iterator[Tree]:
    is_pair = len(term.columns) == 2
    spread = np.sqrt(np.average(np.square(effects).mean(axis=1), weights=amounts[0]))
    rounded = np.rint(effects / ((_PAIR_ROUNDING if is_pair else _ROUNDING) * spread or 1))
    cells = np.flatnonzero(rounded.any(axis=1))
    outer = term.keys[0, cells] * is_pair
    order = np.lexsort([*rounded[cells].T, outer])
    cells = cells[order]
    outer = outer[order]
    is_new = np.diff(np.column_stack([outer, rounded[cells]]), axis=0, prepend=np.nan).any(axis=1)
    starts = np.append(np.flatnonzero(is_new), len(cells))
    outer_codes = term.columns[0].codes[: len(weights)] * is_pair
    totals = np.array([np.bincount(outer_codes, own) for own in (weights, None)])
    for first in range(0, len(starts) - 1, _LEAVES_A_TREE):
        bounds = starts[first : first + _LEAVES_A_TREE + 1]
        own = cells[bounds[0] : bounds[-1]]
        runs = bounds[:-1] - bounds[0]
        sums = np.add.reduceat(amounts[:, own], runs, axis=1)
        values = np.add.reduceat(effects[own] * amounts[0, own, None], runs) / sums[0, :, None]
        leaves = _Leaves(outer[bounds[:-1]], values, *sums)
        yield _category_tree(term, leaves, totals, np.diff(bounds), term.keys[-1, own], hessian)


def _category_tree(
    term: Term, listed: _Leaves, totals: np.ndarray, sizes: np.ndarray, categories: np.ndarray, hessian: float
) -> Tree:
    """Each `listed` leaf has so many of the `categories` of the last column. `totals` are by outer category.

    Each test lists the categories on its left. So after each outer category's leaves, and again after all, comes a
    leaf for the rest.
    """
    outers, firsts = np.unique(listed.outer, return_index=True)
    rest = totals[:, outers] - np.add.reduceat([listed.weights, listed.n_rows], firsts, axis=1)
    ends = np.append(firsts[1:], len(sizes))
    if len(term.columns) == 2:
        rest = np.column_stack([rest, totals.sum(axis=1) - totals[:, outers].sum(axis=1)])
        outers = np.append(outers, totals.shape[1])
        ends = np.append(ends, len(sizes))
    added = _Leaves(outers, np.zeros((len(outers), 1)), rest[0].clip(0) * (rest[1] > 0), rest[1])
    leaves = _Leaves(*(np.insert(old, ends, new, axis=0) for old, new in zip(listed, added, strict=True)))
    tree, lows, middles, highs = _halve(leaves, hessian)
    splits = np.flatnonzero(middles)
    is_outer = leaves.outer[lows[splits]] != leaves.outer[highs[splits] - 1]
    # Where each leaf's categories of the last column begin, and then those of the first, in one array.
    keys = np.append(categories, outers)
    inner_starts = np.append(0, np.insert(sizes, ends, 0).cumsum())
    outer_starts = len(categories) + outers.searchsorted(leaves.outer)
    low, high = (
        np.where(is_outer, outer_starts[at[splits]], inner_starts[at[splits]]) for at in (lows, middles)
    )
    counts = high - low
    first_pairs = counts.cumsum() - counts
    found = keys[np.repeat(low - first_pairs, counts) + np.arange(counts.sum())]
    pairs = np.zeros(len(found), PAIR)
    pairs["category"] = np.sort(np.repeat(splits << 32, counts) + found) & 2**32 - 1
    nodes = tree.nodes
    nodes["column"][splits] = np.where(is_outer, term.columns[0].position, term.columns[-1].position)
    nodes["threshold"][splits] = np.nan
    nodes["first_pair"][splits] = first_pairs
    nodes["n_pairs"][splits] = counts
    nodes["unlisted_branch"][splits] = nodes["missing_branch"][splits] = 1
    return Tree(nodes, tree.values, pairs, gains=tree.gains)


def _halve(leaves: _Leaves, hessian: float) -> tuple[Tree, np.ndarray, np.ndarray, np.ndarray]:
    """A tree with no tests yet, and for each node its leaves: the first, the first on the right or 0, and the end."""
    n_nodes = 2 * len(leaves.outer) - 1
    nodes = np.zeros(n_nodes, NODE)
    values = np.zeros((n_nodes, leaves.values.shape[1]))
    gains = np.zeros(n_nodes)
    lows, middles, highs = np.zeros((3, n_nodes), np.int64)
    _divide(leaves.outer.astype(np.int64), nodes, lows, middles, highs)
    at = np.flatnonzero(middles == 0)
    nodes["weight"][at] = leaves.weights[lows[at]]
    nodes["n_rows"][at] = leaves.n_rows[lows[at]]
    values[at] = leaves.values[lows[at]]
    _add_up(nodes, values, gains)
    return Tree(nodes, values, np.empty(0, PAIR), gains=hessian * gains), lows, middles, highs


@kernel
def _divide(
    outer: np.ndarray, nodes: np.ndarray, lows: np.ndarray, middles: np.ndarray, highs: np.ndarray
) -> None:
    """Halve each range of leaves, but never within an outer category while it has several."""
    highs[0] = len(outer)
    n_nodes = 1
    for node in range(len(nodes)):
        low = lows[node]
        high = highs[node]
        if high - low == 1:
            continue
        middle = (low + high) // 2
        if outer[low] != outer[high - 1]:
            step = 1 if outer[middle] == outer[low] else -1
            while outer[middle] == outer[middle - 1]:
                middle += step
        nodes[node].first_child = n_nodes
        nodes[node].n_children = 2
        lows[n_nodes] = low
        middles[node] = highs[n_nodes] = lows[n_nodes + 1] = middle
        highs[n_nodes + 1] = high
        n_nodes += 2


@kernel
def _add_up(nodes: np.ndarray, values: np.ndarray, gains: np.ndarray) -> None:
    """Give each split its children's rows and mean value, and the sum of squares between them."""
    for index in range(len(nodes) - 1, -1, -1):
        node = nodes[index]
        if node.n_children:
            left = node.first_child
            right = left + 1
            node.n_rows = nodes[left].n_rows + nodes[right].n_rows
            node.weight = nodes[left].weight + nodes[right].weight
            share = nodes[right].weight / node.weight if node.weight else 0.0
            for score in range(values.shape[1]):
                difference = values[right, score] - values[left, score]
                values[index, score] = values[left, score] + share * difference
                gains[index] += nodes[left].weight * share * difference**2
