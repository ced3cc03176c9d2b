"""A binary tree under the names of scikit-learn's `tree_`."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hornbeam.data.targets import Outputs
from hornbeam.model.tree import Tree

_NO_CHILD, _NO_TEST = -1, -2


@dataclass(frozen=True, eq=False)
class TreeArrays(Tree):
    """These arrays are in preorder, so the ids that `apply` gives index them."""

    outputs: Outputs

    def __reduce__(self) -> tuple[object, ...]:
        return TreeArrays, (self.nodes, self.values, self.pairs, self.outputs)

    @cached_property
    def children_left(self) -> np.ndarray:
        return self._of_splits(self.ids[self.nodes["first_child"]], _NO_CHILD)

    @cached_property
    def children_right(self) -> np.ndarray:
        return self._of_splits(self.ids.take(self.nodes["first_child"] + 1, mode="clip"), _NO_CHILD)

    @cached_property
    def feature(self) -> np.ndarray:
        return self._of_splits(self.nodes["column"], _NO_TEST)

    @cached_property
    def threshold(self) -> np.ndarray:
        """NaN at a split of categories."""
        return self._of_splits(self.nodes["threshold"], _NO_TEST)

    @cached_property
    def missing_go_to_left(self) -> np.ndarray:
        return self._of_splits(self.nodes["missing_slot"] == 0, False)

    @cached_property
    def impurity(self) -> np.ndarray:
        return self.nodes["impurity"][self.preorder]

    @cached_property
    def n_node_samples(self) -> np.ndarray:
        return self.nodes["n_rows"][self.preorder]

    @cached_property
    def weighted_n_node_samples(self) -> np.ndarray:
        return self.nodes["weight"][self.preorder]

    @cached_property
    def value(self) -> np.ndarray:
        """(nodes, outputs, classes), padded with zeros where an output has fewer classes."""
        parts = self.outputs.split(self.values[self.preorder])
        widest = max(part.shape[1] for part in parts)
        return np.stack([np.pad(part, [(0, 0), (0, widest - part.shape[1])]) for part in parts], axis=1)

    def _of_splits(self, field: np.ndarray, at_leaves: int) -> np.ndarray:
        return np.where(self.is_leaf, at_leaves, field)[self.preorder]
