"""Boosted trees with exact splits, from the CART grower."""

import contextlib
import copy
from typing import Self

import numpy as np

from hornbeam.data.table import Table
from hornbeam.data.targets import Outputs, Targets
from hornbeam.learn.boosting.draft import Draft
from hornbeam.learn.boosting.histogram.workspace import Limits
from hornbeam.learn.cart.learner import CartLearner
from hornbeam.learn.forest.sampling import COLUMN_DRAWS, Sampler
from hornbeam.learn.settings import BoostingSettings, CartSettings
from hornbeam.model.model import Model
from hornbeam.model.tree import Tree
from hornbeam.runtime.arrays import copy_records
from hornbeam.runtime.errors import InputError, Parameter

_LONGEST_STEP = 1e6  # Times the typical gradient.
_ONE_NUMBER = Outputs((None,))


class ExactGrower:
    """A `Grower`. Least squares on each row's own Newton step, weighted by its hessian, gives Newton's tree."""

    def __init__(self, table: Table, weights: np.ndarray, settings: BoostingSettings, limits: Limits) -> None:
        if limits.l1 or settings.interaction_cst is not None:
            raise InputError(
                "{name} needs binned splits, not {max_bins=}. Up to 65,534 bins are allowed.",
                name=Parameter("l1_regularization" if limits.l1 else "interaction_cst"),
                max_bins=None,
            )
        cart = CartSettings(
            criterion="squared_error",
            max_depth=settings.max_depth,
            max_leaf_nodes=settings.max_leaf_nodes,
            min_samples_leaf=limits.min_leaf_rows
            if settings.min_samples_leaf == "auto"
            else settings.min_samples_leaf,
            max_features=settings.max_features,
            monotonic_cst=settings.monotonic_cst,
            l2_regularization=limits.l2,
            category_penalty=1.0,
            n_jobs=settings.n_jobs,
        )
        no_targets = Targets(_ONE_NUMBER, np.zeros((table.n_rows, 1)), weights)
        self._learner = CartLearner(table, no_targets, cart, many=True)
        self._limits = limits
        columns = np.arange(len(table.schema.columns), dtype=np.uint32)
        self._columns = Sampler(columns, len(columns), limits.columns_per_tree, False, COLUMN_DRAWS)
        self._allocate(table.n_rows)

    def _allocate(self, n_rows: int) -> None:
        self.gradients = np.zeros(n_rows)
        self.hessians = np.zeros(n_rows)
        self.leaves = np.zeros(n_rows, np.uint32)

    def team(self) -> contextlib.AbstractContextManager[None]:
        return contextlib.nullcontext()

    def twin(self) -> Self:
        """Another grower on the same keys, for another thread."""
        twin = copy.copy(self)
        twin._allocate(len(self.leaves))
        return twin

    def grow(self, seed: int) -> Draft:
        limits = self._limits
        sizes = np.abs(self.gradients)
        weights = np.maximum(self.hessians, sizes / (_LONGEST_STEP * max(sizes.mean(), 1)))
        row_steps = np.divide(-self.gradients, weights, out=np.zeros(len(weights)), where=weights > 0)
        columns = None if self._columns.takes_all else self._columns.drawn(seed)
        tree = self._learner.grow_toward(row_steps, weights, seed, limits.min_leaf_hessian, columns)
        if limits.min_gain:
            tree = tree.collapse(self._steps_and_gains(tree)[1] <= limits.min_gain)
        table = self._learner.table
        self.leaves[:] = Model.of_tree(table.schema, _ONE_NUMBER, tree).predictor.leaves(table, 1)[:, 0]
        nodes = copy_records(tree.nodes)
        nodes["impurity"] = 0
        return Draft(nodes, tree.pairs, *self._steps_and_gains(tree))

    def _steps_and_gains(self, tree: Tree) -> tuple[np.ndarray, np.ndarray]:
        hessians = tree.nodes["weight"]
        steps = tree.values[:, 0] * (hessians / (hessians + self._limits.l2))
        savings = steps * steps * (hessians + self._limits.l2)
        gains = np.bincount(tree.parents[1:], savings[1:], tree.node_count) - savings
        return steps, np.where(tree.is_leaf, 0, np.maximum(gains, 0))
