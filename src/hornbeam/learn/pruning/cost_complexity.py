"""Minimal cost-complexity pruning: the smallest subtree that minimises cost + alpha * leaves.

Each node has an alpha from which on it is no longer split. With those known, the pruning path, the
subtree for any alpha and its cross-validated error are all comparisons.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from hornbeam.data.ranking import rank
from hornbeam.learn.pruning.errors import ROUNDING, savings, training_errors
from hornbeam.model.history import SubtreeFigures
from hornbeam.model.model import Model
from hornbeam.model.tree import TIE
from hornbeam.runtime.jit import inline, kernel, signed, unsigned

_LINK = np.dtype([("alpha", "f8"), ("saving", "f8"), ("leaves", "i8"), ("left", "i4"), ("right", "i4")])


class Staircase(NamedTuple):
    """Some sums over a tree's leaves, as they change with the alpha that it is pruned at."""

    alphas: np.ndarray  # Where they change, in order.
    levels: np.ndarray  # (sums, alphas + 1)

    def at(self, alphas: np.ndarray) -> np.ndarray:
        return self.levels.take(self.alphas.searchsorted(alphas * (1 + ROUNDING), "right"), axis=1)


class Subtrees:
    """The nested subtrees of a one-tree model, from the largest to the root alone."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.tree = tree = model.ensemble.trees[0]
        weights = tree.nodes["weight"]
        costs = weights * tree.nodes["impurity"] if model.costs is None else training_errors(model)
        self.costs = costs / weights[0]
        """Each node's cost as a leaf, for a root of weight 1: its impurity, or by the cost matrix."""
        self.raw_alphas = np.zeros(tree.node_count)
        """The `node_alphas`, before those that differ only by rounding are made one."""
        links = np.zeros(tree.node_count, _LINK)
        splits = (~tree.is_leaf).nonzero()[0]
        _weigh_links(tree.nodes, tree.parents, splits, self.costs, links, self.raw_alphas)

    @cached_property
    def _ranked(self) -> tuple[np.ndarray, np.ndarray]:
        """The subtrees' alphas, and which of them is each node's. Alphas that differ by rounding are one."""
        places, distinct = rank(self.raw_alphas)
        apart = np.append(True, np.diff(distinct) > ROUNDING * distinct[1:])
        return distinct[apart], (np.cumsum(apart) - 1).take(places)

    @property
    def alphas(self) -> np.ndarray:
        """Where each subtree's interval begins. The first is 0."""
        return self._ranked[0]

    @cached_property
    def node_alphas(self) -> np.ndarray:
        """The least alpha at which each node is not split. Never more than its parent's; 0 for a leaf."""
        return self.alphas[self._ranked[1]]

    def staircase(self, at_root: np.ndarray, saved: np.ndarray) -> Staircase:
        """Two sums that are `at_root` for the root alone, less (2, nodes) `saved` for each split that stands.

        Most splits save nothing on a fold's few held-out rows, and only the others are sorted.
        """
        splits = np.logical_or(saved[0], saved[1]).nonzero()[0]
        splits = splits[self.raw_alphas[splits].argsort()]
        levels = np.empty((2, len(splits) + 1))
        _descend(at_root, np.ascontiguousarray(saved.T[splits]), levels)
        return Staircase(self.raw_alphas[splits], levels)

    def totals(self, as_leaf: np.ndarray) -> np.ndarray:
        """For each subtree, the sum of some quantity over its leaves."""
        saved = np.bincount(self._ranked[1], savings(self.tree, as_leaf), len(self.alphas))
        return np.maximum(np.append(as_leaf[0], -saved[:0:-1]).cumsum()[::-1], 0)

    @cached_property
    def leaves(self) -> np.ndarray:
        return self.totals(np.ones(self.tree.node_count)).astype(np.int64)

    def figures(self) -> SubtreeFigures:
        errors = self.totals(training_errors(self.model)) / self.tree.nodes["weight"][0]
        return SubtreeFigures(self.alphas, self.leaves, errors)

    def mask(self, alpha: float) -> np.ndarray:
        return self.node_alphas <= alpha * (1 + ROUNDING)

    def pruned(self, alpha: float) -> Model:
        return self.model.pruned(self.mask(alpha))

    def steps(self) -> tuple[np.ndarray, np.ndarray]:
        """The weakest links one at a time, and the leaves that each removes. Ties go in preorder."""
        tree = self.tree
        alphas = self.node_alphas
        heads = ~tree.is_leaf & (alphas < np.append(np.inf, alphas[tree.parents[1:]]))
        owners = np.arange(tree.node_count)
        _pass_down(tree.parents, heads, owners)
        removed = np.bincount(owners, np.maximum(tree.nodes["n_children"] - 1, 0), tree.node_count)
        nodes = np.flatnonzero(heads)
        nodes = nodes[np.lexsort((tree.ids[nodes], alphas[nodes]))]
        return nodes, removed[nodes].astype(np.int64)

    def path(self) -> tuple[np.ndarray, np.ndarray]:
        """As scikit-learn gives it: the alpha and total cost of the whole tree, and after each step."""
        nodes, removed = self.steps()
        alphas = np.append(0.0, self.node_alphas[nodes])
        return alphas, self.costs[self.tree.is_leaf].sum() + np.cumsum(alphas * np.append(0, removed))


def pruned_ends(parents: np.ndarray, raw_alphas: np.ndarray, alpha: float) -> np.ndarray:
    """For each node, the one that its rows end in once the tree is pruned: itself, or an ancestor."""
    ends = np.arange(len(parents))
    _pass_down(parents, (raw_alphas > alpha * (1 + ROUNDING)).take(parents), ends)
    return ends


@kernel
def _descend(at_root: np.ndarray, saved: np.ndarray, levels: np.ndarray) -> None:
    """From the root alone, which comes last, each earlier level has one more split, and saves so much more."""
    for which in range(len(levels)):
        level = levels[which, len(saved)] = at_root[which]
        for split in range(len(saved) - 1, -1, -1):
            level -= saved[split, which]
            levels[which, split] = max(level, 0.0)


@kernel
def _weigh_links(
    nodes: np.ndarray,
    parents: np.ndarray,
    splits: np.ndarray,
    costs: np.ndarray,
    links: np.ndarray,
    alphas: np.ndarray,
) -> None:
    """A link is a run of splits that go together, and its alpha is the cost they save for each added leaf.

    Working upward, each subtree keeps its links in a heap, greatest alpha first. A node's split starts a
    link, which takes in every link below that would outlast it. The root is never a child, so 0 is no link.
    """
    for index in splits[::-1]:
        node = nodes[index]
        link = links[index]
        saving = costs[index]
        leaves = node.n_children - 1
        heap = signed(link.left)
        for child in range(node.first_child, node.first_child + node.n_children):
            saving -= costs[child]
        saving = saving if saving >= TIE * costs[index] else 0.0
        while heap and links[heap].alpha * leaves >= saving:
            saving = saving + links[heap].saving
            leaves = leaves + links[heap].leaves
            heap = _merge(links, links[heap].left, links[heap].right)
        link.alpha = saving / leaves
        link.saving = saving
        link.leaves = leaves
        link.left = heap
        if index:  # Until its turn, a parent's `left` gathers its children's heaps.
            links[parents[index]].left = _merge(links, links[parents[index]].left, index)
    for index in splits:
        alphas[index] = min(links[index].alpha, alphas[parents[index]] if index else np.inf)


@inline
def _merge(links: np.ndarray, a: int, b: int) -> int:
    """Join two skew heaps, in amortised logarithmic time."""
    top = 0
    last = 0
    while a or b:
        if not a or (b and links[b].alpha > links[a].alpha):
            a, b = b, a
        if last:
            links[last].left = a
        else:
            top = a
        if not b:
            break
        last = a
        a = links[a].right
        links[last].right = links[last].left
    return top


@kernel
def _pass_down(parents: np.ndarray, heads: np.ndarray, owners: np.ndarray) -> None:
    for node in range(1, len(parents)):
        owners[node] = owners[unsigned(node if heads[node] else parents[node])]
