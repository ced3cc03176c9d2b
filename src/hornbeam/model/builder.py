"""Making a tree node by node, for converters, editing and search."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hornbeam.model.tree import NODE, PAIR, Tree


@dataclass
class Split:
    """A node's test, and the branch that each value takes."""

    column: int
    threshold: float = np.nan
    """Branch 0 if x <= threshold, else branch 1."""
    branches: Mapping[int, int] = field(default_factory=dict)
    """Without a threshold: the branch of each listed category, by its code."""
    unlisted_branch: int = 0
    missing_branch: int = 0
    saw_missing: bool = False

    @classmethod
    def at(cls, tree: Tree, node: int) -> "Split":
        """The test of a tree's node."""
        fields = ["column", "threshold", "unlisted_branch", "missing_branch", "saw_missing"]
        column, threshold, unlisted_branch, missing_branch, saw_missing = tree.nodes[fields].item(node)
        branches = dict(tree.pairs_of(node).tolist())
        return cls(column, threshold, branches, unlisted_branch, missing_branch, bool(saw_missing))


class TreeBuilder:
    """Add the nodes in any order, join each split to its children, and `build` from the root.

    `Model.checked` finds whatever is wrong with the result.
    """

    def __init__(self) -> None:
        self._summaries: list[tuple[float, float, int]] = []
        self._values: list[ArrayLike] = []
        self._optional: list[dict[str, ArrayLike]] = []
        self._splits: dict[int, tuple[Split, Sequence[int]]] = {}

    def add_node(
        self, value: ArrayLike, weight: float, n_rows: int, impurity: float = 0.0, **optional: ArrayLike
    ) -> int:
        """A leaf, until it is split. `optional` has its entries in the tree's optional arrays, such as `gains`."""
        self._summaries.append((weight, impurity, n_rows))
        self._values.append(value)
        self._optional.append(optional)
        return len(self._values) - 1

    def split(self, node: int, split: Split, children: Sequence[int]) -> None:
        self._splits[node] = split, children

    def build(self, root: int = 0) -> Tree:
        """The tree below a node, laid out breadth-first so that siblings lie side by side."""
        order = [root]
        records = []
        pairs: list[tuple[int, int]] = []
        for node in order:
            if len(order) > len(self._values):
                raise ValueError("A node is the child of more than one split.")
            split, children = self._splits.get(node, (_NO_SPLIT, ()))
            first_child = len(order) if children else 0
            first_pair = len(pairs) if split.branches else 0
            test = split.column, first_child, len(children), first_pair, len(split.branches)
            others = split.unlisted_branch, split.missing_branch, split.saw_missing
            records.append((split.threshold, *self._summaries[node], *test, *others))
            order += children
            pairs += sorted(split.branches.items())
        values = np.array([self._values[node] for node in order], np.float64).reshape(len(order), -1)
        optional: dict[str, Any] = {
            name: np.array([self._optional[node][name] for node in order], np.float64)
            for name in self._optional[root]
        }
        return Tree(np.array(records, NODE), values, np.array(pairs, PAIR), **optional)


_NO_SPLIT = Split(0, threshold=0.0)
