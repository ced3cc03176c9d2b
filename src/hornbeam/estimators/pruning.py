"""The subtrees of a fitted single tree: listing them, and choosing another."""

import copy
import numbers
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils import Bunch

from hornbeam.data.targets import read_targets
from hornbeam.estimators.base import Estimator
from hornbeam.export.listing import Listing
from hornbeam.learn.pruning.bottom_up import reduced_error
from hornbeam.learn.pruning.cost_complexity import Subtrees
from hornbeam.learn.pruning.errors import loss_of, training_errors
from hornbeam.model.ensemble import Model
from hornbeam.serve.predictor import Predictor


class Prunable(Estimator):
    @property
    def _subtrees(self) -> Subtrees:
        """Those of the tree as it was grown, if cross-validation chose among them."""
        model = self._model
        if "subtrees" not in model.derived:
            tree = model.grown or model.ensemble.trees[0]
            model.derived["subtrees"] = Subtrees(
                Model.of_tree(model.schema, model.outputs, tree, model.costs)
            )
        return model.derived["subtrees"]

    def cost_complexity_pruning_path(self, X: Any, y: Any, sample_weight: Any = None) -> Bunch:
        """Grow a tree without pruning; return the `ccp_alphas` of its weakest links and the `impurities` left."""
        grown = clone(self).set_params(pruning=None, ccp_alpha=0.0).fit(X, y, sample_weight)
        alphas, impurities = grown._subtrees.path()
        return Bunch(ccp_alphas=alphas, impurities=impurities)

    def pruning_table(self) -> Listing:
        """The nested subtrees, largest first: `alpha`, `leaves` and `training_error`.

        After cross-validation each also has its `cv_error`, `cv_standard_error` and whether it is `chosen`.
        An error is the share of mistakes, their mean cost, or the mean of the regression criterion.
        """
        subtrees = self._subtrees
        errors = subtrees.totals(training_errors(subtrees.model)) / subtrees.tree.nodes["weight"][0]
        columns = {"alpha": subtrees.alphas, "leaves": subtrees.leaves, "training_error": errors}
        if "cv_errors_" in vars(self):
            columns["cv_error"] = vars(self)["cv_errors_"]
            columns["cv_standard_error"] = vars(self)["cv_standard_errors_"]
            columns["chosen"] = subtrees.leaves == self._model.ensemble.trees[0].n_leaves
        rows = zip(*(column.tolist() for column in columns.values()), strict=True)
        return Listing(dict(zip(columns, row, strict=True)) for row in rows)

    def prune(
        self,
        *,
        alpha: float | None = None,
        leaves: int | None = None,
        validation: tuple[Any, ...] | None = None,
    ) -> Self:
        """A pruned copy, without refitting. Give exactly one of the arguments.

        Parameters
        ----------
        alpha : float
            Keep the smallest subtree that minimises cost + alpha * leaves.
        leaves : int
            Keep the largest subtree in `pruning_table()` that has at most this many leaves.
        validation : (X, y) or (X, y, sample_weight)
            Keep the smallest subtree with the least error on these held-out rows.
        """
        if sum(given is not None for given in (alpha, leaves, validation)) != 1:
            raise ValueError("Give prune exactly one of alpha, leaves and validation.")
        subtrees, pruned = self._subtrees, copy.copy(self)
        if validation is not None:
            pruned._set_fitted(self._best_on(subtrees.model, validation))
            return pruned
        if leaves is not None:
            if not isinstance(leaves, numbers.Integral) or leaves < 1:
                raise ValueError(f"leaves must be an integer of at least 1, not {leaves!r}.")
            alpha = subtrees.alphas[np.argmax(subtrees.leaves <= leaves)]
        if not isinstance(alpha, numbers.Real) or not alpha >= 0:
            raise ValueError(f"alpha must be a number of at least 0, not {alpha!r}.")
        model = replace(subtrees.pruned(alpha), grown=self._model.grown)
        vars(pruned).update(model_=model, ccp_alpha_=float(alpha))
        return pruned

    def _best_on(self, model: Model, validation: Any) -> Model:
        if not isinstance(validation, tuple | list) or len(validation) not in (2, 3):
            raise ValueError("validation must be (X, y) or (X, y, sample_weight).")
        X, y, weights = (*validation, None)[:3]
        table = Predictor.of(model).read(X, self.n_jobs, type(self).__name__)
        targets = read_targets(y, weights, table.n_rows, bool(model.outputs.classes)).under(model.outputs)
        return model.pruned(reduced_error(model, table, targets, loss_of(self), self.n_jobs).mask)
