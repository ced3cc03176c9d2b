"""What every single tree does, however it was grown."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import scipy.sparse

from hornbeam.data.table import Table
from hornbeam.data.targets import Targets
from hornbeam.estimators.pictures import OneTreePictures
from hornbeam.estimators.pruning import Prunable
from hornbeam.explain.worksheet import Worksheet
from hornbeam.export.text import to_text
from hornbeam.learn.learner import Learner
from hornbeam.learn.pruning.fitting import CROSS_VALIDATED, grow_and_prune
from hornbeam.model.nodes import Node, describe_nodes
from hornbeam.model.tree import Tree, list_paths


class SingleTree(OneTreePictures, Prunable):
    pruning: str | None
    ccp_alpha: float

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None) -> Self:
        """Grow the tree, and prune it if asked to.

        Parameters
        ----------
        X : array, list of rows, sparse matrix, or pandas, Polars or Arrow table
            Numbers, booleans, text, categories, dates and missing values go in as they are.
        y : column, or table of columns for several outputs
        sample_weight : column of numbers, optional
            Weights are relative, and zero is the same as leaving the row out.
        groups : column, optional
            For a `cv` splitter that needs them.
        """
        table, targets = self._read_training(X, y, sample_weight)
        learner = self._learner(table, targets, many=self.pruning in CROSS_VALIDATED)
        model, attributes = grow_and_prune(learner, self, targets.weights, self._seed(), self.n_jobs, groups)
        self._set_fitted(model, **attributes)
        return self

    def _learner(self, table: Table, targets: Targets, many: bool) -> Learner:
        """This estimator's way of growing, ready for one tree or for `many`."""
        raise NotImplementedError

    def _grow_member(
        self, learner: Learner, weights: np.ndarray, seed: int, n_jobs: int | None, columns: np.ndarray | None
    ) -> Tree:
        """One of an ensemble's trees, pruned if asked to."""
        if self.pruning is None and not self.ccp_alpha:
            return learner.grow(weights, seed, n_jobs, columns)
        return grow_and_prune(learner, self, weights, seed, n_jobs, columns=columns)[0].ensemble.trees[0]

    @property
    def tree_(self) -> Tree:
        return self._model.ensemble.trees[0]

    def get_depth(self) -> int:
        """The most splits from the root to a leaf."""
        return self.tree_.max_depth

    def get_n_leaves(self) -> int:
        """The number of leaves."""
        return self.tree_.n_leaves

    def apply(self, X: Any) -> np.ndarray:
        """The id of the node that each row ends in: its place in `nodes()`."""
        return self.tree_.ids.astype(np.intp).take(self._predictor().leaves(self._read(X), self.n_jobs)[:, 0])

    def decision_path(self, X: Any) -> scipy.sparse.csr_matrix:
        """A (rows, nodes) matrix with a 1 for each node that a row passes."""
        return path_matrix([self.tree_], self._predictor().leaves(self._read(X), self.n_jobs))

    def nodes(self) -> list[Node]:
        """The nodes in preorder: condition, counts, impurity, prediction and children."""
        return list(describe_nodes(self._model))

    def to_text(self, max_depth: int | None = None) -> str:
        """The tree as indented text, down to `max_depth` if given."""
        return to_text(self._model, max_depth)

    def trace(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        max_nodes: int = 30,
        max_candidates: int = 10,
        decimals: int = 6,
    ) -> Worksheet:
        """The worked solution: each node's candidates and their scores, why each leaf stopped, and the pruning.

        It prints as text and shows as HTML. The tree is grown again from what `fit` would take, so the estimator
        need not be fitted, and is not changed.

        Parameters
        ----------
        max_nodes : int
            The most nodes to show, nearest the root first, and the most pruning steps.
        max_candidates : int
            The most columns to show at a node. A binary tree lists all of a node's tests if they are no more
            than three times as many.
        decimals : int
        """
        from hornbeam.explain.trace.tree import trace_tree  # It imports every learner.
        from hornbeam.explain.trace.view import View

        view = View(max_nodes, max_candidates, decimals)
        table, targets = self._read_training(X, y, sample_weight)
        return trace_tree(
            self._learner(table, targets, many=True),
            lambda learner: grow_and_prune(learner, self, targets.weights, self._seed(), self.n_jobs, groups),
            self,
            vars(self).get("model_"),
            view,
        )


def path_matrix(trees: Sequence[Tree], ends: np.ndarray) -> scipy.sparse.csr_matrix:
    starts, ids = list_paths(trees, ends)
    shape = len(ends), sum(tree.node_count for tree in trees)
    return scipy.sparse.csr_matrix((np.ones(len(ids), np.intp), ids, starts), shape)
