"""The one tree structure, binary or multiway, and the rule for which child a value takes.

A *branch* is a child's place among its siblings. A *slot* is a place among a node's values: a class or an output.
"""

from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from hornbeam.runtime.jit import Record, inline, kernel, signed, unsigned

TIE = 1e-12
"""Sums this close, for their size, differ only by rounding. So no split or label hangs on the order of adding."""
SPREAD = -1
"""In place of a branch: the row goes to every child, in proportion to their weights."""
STOP = -2
"""In place of a branch: the row ends at this node."""

NODE = np.dtype(
    [
        # Branch 0 if x <= threshold, else branch 1. NaN is no threshold: see `has_threshold`.
        ("threshold", "<f8"),
        ("weight", "<f8"),
        ("impurity", "<f8"),
        ("n_rows", "<i4"),
        ("column", "<i4"),
        ("first_child", "<i4"),  # A branch leads to first_child + branch, which comes after its parent.
        ("n_children", "<i4"),  # 0 for a leaf, whose other split fields are 0 too.
        ("first_pair", "<i4"),
        ("n_pairs", "<i4"),
        ("unlisted_branch", "i1"),  # For a category that is not among the node's pairs.
        ("missing_branch", "i1"),
        ("saw_missing", "u1"),  # Whether training rows at this node lacked the value.
    ]
)
PAIR = np.dtype([("category", "<i4"), ("branch", "<i4")])
"""A node's pairs are side by side, in order of category."""

OPTIONAL_ARRAYS = {"samples": 1, "gains": 1, "exposure": 1, "totals": 2, "unshrunk": 2}
"""The arrays that only some trees have, and their dimensions: (nodes,) or (nodes, slots)."""

_SPLIT_FIELDS = [name for name in NODE.fields or () if name not in ("weight", "impurity", "n_rows")]


class RowCounts(NamedTuple):
    """The training rows at each node, with no regard to their weights."""

    rows: np.ndarray
    """(nodes,): how many. C4.5 sends fractions of a row that lacks a value down each branch."""
    totals: np.ndarray
    """(nodes, slots): how many of them are of each class, or their sum of each output."""
    drawn: bool
    """Whether these are the draws of a bootstrap sample, in which a row counts as often as it was drawn."""


@dataclass(frozen=True, eq=False)
class Tree:
    """Flat arrays that are never changed. The root is node 0."""

    nodes: np.ndarray
    values: np.ndarray
    """(nodes, slots): class probabilities, predicted numbers, or boosting's steps."""
    pairs: np.ndarray
    _: KW_ONLY
    samples: np.ndarray | None = None
    """In a regression forest from a file of version 1, one training target for each leaf. They give its quantiles."""
    gains: np.ndarray | None = None
    """The loss that each split removes, where that is not a fall in impurity."""
    exposure: np.ndarray | None = None
    """In a tree of rates, the exposure of the training rows that reach each node."""
    totals: np.ndarray | None = None
    """Each node's plain count of each class, or plain sum of each output, if `counts` cannot work it out."""
    unshrunk: np.ndarray | None = None
    """If values were drawn toward their ancestors': the values before that."""
    drawn: bool = False
    """Whether a row's weight is just the number of times that it was drawn."""

    def __post_init__(self) -> None:
        """Kernels read the arrays by their addresses."""
        vars(self).update(
            nodes=np.ascontiguousarray(self.nodes, NODE),
            values=np.ascontiguousarray(self.values, np.float64),
            pairs=np.ascontiguousarray(self.pairs, PAIR),
        )
        if self.samples is not None:
            vars(self)["samples"] = np.ascontiguousarray(self.samples, np.float64)

    def __getstate__(self) -> dict[str, Any]:
        """Without what is cached."""
        return {name: getattr(self, name) for name in ("nodes", "values", "pairs", "drawn", *OPTIONAL_ARRAYS)}

    @property
    def optional_arrays(self) -> dict[str, np.ndarray]:
        """Those that this tree has, by name."""
        return {name: array for name in OPTIONAL_ARRAYS if (array := getattr(self, name)) is not None}

    @property
    def observed(self) -> np.ndarray:
        """The values as each node's own rows gave them, before any shrinkage."""
        return self.values if self.unshrunk is None else self.unshrunk

    @cached_property
    def counts(self) -> RowCounts | None:
        """The rows at each node, and their classes or sums. None if the tree has only weighted figures."""
        rows = self.nodes["n_rows"].astype(np.float64)
        weights = self.nodes["weight"].copy()
        if self.totals is not None:
            return RowCounts(self.totals.sum(axis=1) if self.spreads else rows, self.totals, False)
        if self.has_pure_leaves:  # Then weights make no difference to a leaf's value.
            return RowCounts(rows, self.add_up(self.observed * (rows * self.is_leaf)[:, None]), False)
        if not self.drawn and np.abs(weights - rows).max() > (0.5 + 1e-6 if self.spreads else 0):
            return None
        totals = self.observed * weights[:, None]
        from_leaves = self.add_up(totals * self.is_leaf[:, None])
        if np.abs(from_leaves - totals).max() > 1e-9 * np.abs(totals).max():  # Clipped values, or medians.
            return None
        return RowCounts(weights, totals, self.drawn)

    @property
    def has_pure_leaves(self) -> bool:
        """Whether each leaf holds whole rows that all have its value."""
        return not (self.spreads or self.gains is not None or self.nodes["impurity"][self.is_leaf].any())

    def add_up(self, amounts: np.ndarray) -> np.ndarray:
        """From (nodes, slots) amounts to each node's own plus all those below it."""
        sums = np.array(amounts, np.float64, order="C")
        _add_up(self.parents, sums)
        return sums

    def count_below(self, marks: np.ndarray) -> np.ndarray:
        """For each node, how many nodes of its subtree are marked."""
        return self.add_up(marks[:, None])[:, 0].astype(np.intp)

    @property
    def node_count(self) -> int:
        return len(self.nodes)

    @property
    def is_leaf(self) -> np.ndarray:
        return self.nodes["n_children"] == 0

    @property
    def splits_categories(self) -> np.ndarray:
        """For each node, whether it is a split that has no threshold."""
        return np.isnan(self.nodes["threshold"])

    @property
    def n_leaves(self) -> int:
        return int(np.count_nonzero(self.is_leaf))

    @property
    def max_depth(self) -> int:
        return int(self.depths.max())

    @cached_property
    def spreads(self) -> bool:
        """Whether a row can end in more than one node."""
        return _spreads(self.nodes)

    @cached_property
    def _lineage(self) -> np.ndarray:
        lineage = np.zeros((3, len(self.nodes)), np.int32)
        _trace_lineage(self.nodes, *lineage)
        lineage.flags.writeable = False
        return lineage

    @cached_property
    def parents(self) -> np.ndarray:
        """The root is its own parent."""
        parents = np.zeros(len(self.nodes), np.int32)
        _find_parents(self.nodes, parents)
        parents.flags.writeable = False
        return parents

    @property
    def depths(self) -> np.ndarray:
        return self._lineage[0]

    @property
    def ids(self) -> np.ndarray:
        """Each node's place in preorder, which is how users know it."""
        return self._lineage[1]

    @property
    def sizes(self) -> np.ndarray:
        """The number of nodes in each node's subtree."""
        return self._lineage[2]

    @property
    def preorder(self) -> np.ndarray:
        """The nodes, each before its children's subtrees."""
        return np.argsort(self.ids)

    @cached_property
    def fields(self) -> dict[str, np.ndarray]:
        """The nodes' fields by name. Python reads one node several times as fast from these as from its record."""
        return {name: self.nodes[name] for name in NODE.fields or ()}

    def children(self, node: int) -> range:
        first = self.fields["first_child"].item(node)
        return range(first, first + self.fields["n_children"].item(node))

    def pairs_of(self, node: int) -> np.ndarray:
        first = self.fields["first_pair"].item(node)
        return self.pairs[first : first + self.fields["n_pairs"].item(node)]

    def mark_columns(self, used: np.ndarray) -> None:
        """Set the flag of each column that the tree tests."""
        _mark_columns(self.nodes, used)

    def impurity_decreases(self, n_columns: int) -> np.ndarray:
        """The weighted impurity that each column's splits remove, as a share of the root's weight."""
        if self.gains is not None:
            return np.bincount(self.nodes["column"], self.gains, n_columns) / self.nodes["weight"][0]
        decreases = np.zeros(n_columns)
        _add_decreases(self.nodes, decreases)
        return decreases

    def collapse(self, mask: np.ndarray) -> "Tree":
        """The tree with the marked nodes made leaves."""
        kept = np.ones(len(self.nodes), bool)
        _mark_kept(self.parents, mask, kept)
        nodes = self.nodes.take(np.flatnonzero(kept))
        nodes[_SPLIT_FIELDS][mask[kept]] = 0
        nodes["first_child"] = (np.cumsum(kept) - 1)[nodes["first_child"]]
        counts = nodes["n_pairs"]
        starts = np.cumsum(counts) - counts
        pairs = self.pairs[np.repeat(nodes["first_pair"] - starts, counts) + np.arange(counts.sum())]
        nodes["first_pair"] = np.where(counts, starts, 0)
        optional = {name: array[kept] for name, array in self.optional_arrays.items()}
        is_leaf = nodes["n_children"] == 0
        if self.gains is not None:
            optional["gains"][is_leaf] = 0
        is_weighted = not self.drawn and (nodes["weight"] != nodes["n_rows"]).any()
        if is_weighted and self.has_pure_leaves and self.counts:  # The new leaves could not tell them.
            optional["totals"] = self.counts.totals[kept]
        return Tree(nodes, self.values[kept], pairs, drawn=self.drawn, **optional)


@inline
def has_threshold(node: Record) -> bool:
    """Whether a split compares its column with a number. Any other looks up a category."""
    return node.threshold == node.threshold


@inline
def branch_of(node: Record, pairs: np.ndarray, value: float) -> int:
    """Where a value goes from a node that is not a leaf: a branch, SPREAD or STOP."""
    if value != value:
        return node.missing_branch
    if has_threshold(node):
        return 1 if value > node.threshold else 0
    low = signed(node.first_pair)
    high = node.first_pair + node.n_pairs
    while low < high:
        middle = (low + high) >> 1
        if pairs[middle].category == value:
            return pairs[middle].branch
        if pairs[middle].category < value:
            low = middle + 1
        else:
            high = middle
    return node.unlisted_branch


@inline
def part_nodes(nodes: np.ndarray, parts: np.ndarray) -> tuple[int, int]:
    """List the leaves in parts[0] and the splits in parts[1], and count them. Loops over these need not branch."""
    n_leaves = unsigned(0)
    for index in range(unsigned(len(nodes))):
        parts[0, n_leaves] = parts[1, index - n_leaves] = index
        n_leaves += unsigned(nodes[index].n_children == 0)
    return signed(n_leaves), len(nodes) - signed(n_leaves)


@kernel
def _find_parents(nodes: np.ndarray, parents: np.ndarray) -> None:
    """Each split marks its first child, and the siblings that follow copy the mark. So no step need branch."""
    for index in range(len(nodes)):
        parents[unsigned(nodes[index].first_child * (nodes[index].n_children > 0))] = index + 1
    parents[0] = 0
    mark = 0
    for index in range(1, len(nodes)):
        mark = parents[index] if parents[index] else mark
        parents[index] = mark - 1


@kernel
def _trace_lineage(nodes: np.ndarray, depths: np.ndarray, ids: np.ndarray, sizes: np.ndarray) -> None:
    for index in range(len(nodes) - 1, -1, -1):
        node = nodes[index]
        sizes[index] = 1
        for child in range(node.first_child, node.first_child + node.n_children):
            sizes[index] += sizes[child]
    for index in range(len(nodes)):
        node = nodes[index]
        next_id = ids[index] + 1
        for child in range(node.first_child, node.first_child + node.n_children):
            depths[child] = depths[index] + 1
            ids[child] = next_id
            next_id += sizes[child]


@kernel
def _add_up(parents: np.ndarray, sums: np.ndarray) -> None:
    for node in range(len(parents) - 1, 0, -1):
        for slot in range(sums.shape[1]):
            sums[parents[node], slot] += sums[node, slot]


@kernel
def _mark_columns(nodes: np.ndarray, used: np.ndarray) -> None:
    for node in nodes:
        used[node.column] |= node.n_children > 0


@kernel
def _spreads(nodes: np.ndarray) -> bool:
    for node in nodes:  # noqa: SIM110
        if node.missing_branch == SPREAD or node.unlisted_branch == SPREAD:
            return True
    return False


@kernel
def _add_decreases(nodes: np.ndarray, decreases: np.ndarray) -> None:
    for node in nodes:
        if node.n_children:
            after = 0.0
            for child in range(node.first_child, node.first_child + node.n_children):
                after += nodes[child].weight * nodes[child].impurity
            decreases[node.column] += max(node.weight * node.impurity - after, 0.0)
    for column in range(len(decreases)):
        decreases[column] /= nodes[0].weight


@kernel
def _mark_kept(parents: np.ndarray, collapsed: np.ndarray, kept: np.ndarray) -> None:
    for node in range(1, len(parents)):
        kept[node] = kept[parents[node]] and not collapsed[parents[node]]
