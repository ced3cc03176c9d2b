"""A fitted tree as read-only arrays, under the names of scikit-learn's `tree_`."""

import weakref
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from hornbeam.data.targets import Outputs
from hornbeam.model.model import Model
from hornbeam.model.tree import Tree
from hornbeam.runtime.arrays import read_only

_NO_CHILD = -1
_NO_TEST = -2

_views: "weakref.WeakKeyDictionary[Model, Tree]" = weakref.WeakKeyDictionary()


def view_of(model: Model, binary: bool) -> Tree:
    """A one-tree model's tree. The view is kept as long as the model, since loops over nodes ask at each."""
    if model not in _views:
        (tree,) = model.ensemble.trees
        arrays = read_only(tree.nodes), read_only(tree.values), read_only(tree.pairs)
        _views[model] = TreeArrays(*arrays, model.outputs) if binary else Tree(*arrays)
    return _views[model]


def _by_node(field: Callable[["TreeArrays"], np.ndarray]) -> "cached_property[np.ndarray]":
    """An array in the tree's own order, shown in preorder."""
    return cached_property(lambda tree: read_only(field(tree)[tree.preorder]))


@dataclass(frozen=True, eq=False)
class TreeArrays(Tree):
    """A binary tree under the names of scikit-learn's `tree_`. The ids that `apply` gives index its arrays."""

    outputs: Outputs

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"outputs": self.outputs}

    @_by_node
    def children_left(self) -> np.ndarray:
        return self._of_splits(self.ids[self.nodes["first_child"]], _NO_CHILD)

    @_by_node
    def children_right(self) -> np.ndarray:
        return self._of_splits(self.ids.take(self.nodes["first_child"] + 1, mode="clip"), _NO_CHILD)

    @_by_node
    def feature(self) -> np.ndarray:
        return self._of_splits(self.nodes["column"], _NO_TEST)

    @_by_node
    def threshold(self) -> np.ndarray:
        """NaN at a split of categories."""
        return self._of_splits(self.nodes["threshold"], _NO_TEST)

    @_by_node
    def missing_go_to_left(self) -> np.ndarray:
        return self._of_splits(self.nodes["missing_branch"] == 0, False)

    @_by_node
    def impurity(self) -> np.ndarray:
        return self.nodes["impurity"]

    @_by_node
    def n_node_samples(self) -> np.ndarray:
        return self.nodes["n_rows"]

    @_by_node
    def weighted_n_node_samples(self) -> np.ndarray:
        return self.nodes["weight"]

    @_by_node
    def value(self) -> np.ndarray:
        """(nodes, outputs, classes), padded with zeros where an output has fewer classes."""
        parts = self.outputs.split(self.values)
        widest = max(part.shape[1] for part in parts)
        return np.stack([np.pad(part, [(0, 0), (0, widest - part.shape[1])]) for part in parts], axis=1)

    def _of_splits(self, field: np.ndarray, at_leaves: int) -> np.ndarray:
        return np.where(self.is_leaf, at_leaves, field)
