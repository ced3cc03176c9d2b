"""Boosted trees with exact splits, from the CART grower."""

import contextlib
import copy
from types import SimpleNamespace
from typing import Any

import numpy as np

from hornbeam.data.table import Table
from hornbeam.data.targets import Outputs, Targets
from hornbeam.learn.boosting.search import MIN_CURVATURE
from hornbeam.learn.cart.learner import CartLearner
from hornbeam.model.model import Model
from hornbeam.model.tree import Tree
from hornbeam.serve.predictor import Predictor

_FIXED = {
    "keep_samples": False,
    "criterion": "squared_error",
    "splitter": "best",
    "categorical_split": "subset",
    "category_penalty": 1.0,
    "min_samples_split": 2,
    "min_weight_fraction_leaf": 0.0,
    "min_impurity_decrease": 0.0,
}
_LONGEST_STEP = 1e6  # Times the typical residual.


class ExactGrower:
    """Like `HistogramGrower`. Least squares on residual / curvature, weighted by curvature, is Newton's step."""

    def __init__(self, table: Table, weights: np.ndarray, settings: Any) -> None:
        self._settings = SimpleNamespace(**vars(settings) | _FIXED)
        targets = Targets(Outputs((None,)), np.zeros((table.n_rows, 1)), weights)
        self._learner = CartLearner(table, targets, self._settings, many=True)
        self.residuals, self.curvatures = np.zeros(table.n_rows), np.zeros(table.n_rows)
        self.ends = np.zeros(table.n_rows, np.uint32)

    def team(self) -> contextlib.AbstractContextManager[None]:
        return contextlib.nullcontext()

    def twin(self) -> "ExactGrower":
        """Another grower on the same keys, for another thread."""
        twin = copy.copy(self)
        twin.residuals = self.residuals.copy()
        twin.curvatures = self.curvatures.copy()
        twin.ends = self.ends.copy()
        return twin

    def grow(self, seed: int) -> Tree:
        table, outputs = self._learner.table, self._learner.targets.outputs
        sizes = np.abs(self.residuals)
        weights = np.maximum(self.curvatures, sizes / (_LONGEST_STEP * max(sizes.mean(), 1)))
        steps = np.divide(self.residuals, weights, out=np.zeros(len(weights)), where=weights > 0)
        tree = self._learner.grow_toward(steps, weights, seed, MIN_CURVATURE)
        nodes = tree.nodes
        tree.values[:, 0] *= nodes["weight"] / (nodes["weight"] + self._settings.l2_regularization)
        nodes["impurity"] *= nodes["weight"] / nodes["n_rows"]
        nodes["weight"] = nodes["n_rows"]
        nodes["threshold"][tree.is_leaf] = 0
        self.ends[:] = Predictor(Model.of_tree(table.schema, outputs, tree)).leaves(table, 1)[:, 0]
        return tree
