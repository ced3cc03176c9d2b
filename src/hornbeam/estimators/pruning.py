"""The pruning parameters and methods that all single trees share."""

import copy
import numbers
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils import Bunch

from hornbeam.data.table import Table
from hornbeam.data.targets import Targets, read_targets
from hornbeam.estimators.base import Estimator
from hornbeam.export.listing import Listing
from hornbeam.learn.learner import Learner
from hornbeam.learn.pruning import bottom_up
from hornbeam.learn.pruning.cost_complexity import Subtrees
from hornbeam.learn.pruning.cross_validation import (
    Fold,
    choose_subtree,
    cross_validate,
    deal_folds,
    fold_weights,
)
from hornbeam.learn.pruning.errors import LOSSES, MISTAKES, read_costs, training_errors
from hornbeam.model.ensemble import Model
from hornbeam.model.tree import Tree
from hornbeam.serve.predictor import Predictor

_HELD_OUT_FOLDS = 3


class Prunable(Estimator):
    pruning: str | None
    cv: Any
    ccp_alpha: float
    ccp_alpha_: float

    def _learner(self, table: Table, targets: Targets, many: bool) -> Learner:
        """This estimator's way of growing, ready for one tree or for `many`."""
        raise NotImplementedError

    def _grow_and_prune(
        self,
        learner: Learner,
        weights: np.ndarray,
        seed: int,
        n_jobs: int | None,
        groups: Any = None,
        columns: np.ndarray | None = None,
    ) -> tuple[Model, dict[str, Any]]:
        """The model under these row weights, and the attributes that its pruning gives."""
        table, targets = learner.table, replace(learner.targets, weights=weights)
        costs = read_costs(getattr(self, "cost_matrix", None), targets.outputs)
        if self.pruning in ("cv", "cv-1se"):
            subtrees, errors, spreads = cross_validate(
                learner, targets, costs, self._folds(targets, groups, seed), self._loss, seed, n_jobs, columns
            )
            best = subtrees.alphas[choose_subtree(errors, spreads, self.pruning == "cv-1se")]
            alpha = float(max(best, self.ccp_alpha))
            model = replace(subtrees.model.pruned(subtrees.mask(alpha)), grown=subtrees.tree)
            return model, {"ccp_alpha_": alpha, "cv_errors_": errors, "cv_standard_errors_": spreads}

        held_out = None
        if self.pruning == "reduced-error" and len(targets.rows) >= _HELD_OUT_FOLDS:
            train, held_out = deal_folds(targets, _HELD_OUT_FOLDS, seed)[-1]
            weights = fold_weights(targets, train)
        model = Model.of_tree(
            table.schema, targets.outputs, learner.grow(weights, seed, n_jobs, columns), costs
        )
        if held_out is not None:
            model = model.pruned(
                bottom_up.reduced_error(
                    model, table.take(held_out), targets.take(held_out), self._loss, n_jobs
                )
            )
        if self.pruning == "error-based":
            model = self._prune_by_estimate(model)
        return model.pruned(Subtrees(model).mask(self.ccp_alpha)) if self.ccp_alpha else model, {}

    def _grow_member(
        self, learner: Learner, weights: np.ndarray, seed: int, n_jobs: int | None, columns: np.ndarray | None
    ) -> Tree:
        """The same, for an ensemble, which needs only the tree."""
        if self.pruning is None and not self.ccp_alpha:
            return learner.grow(weights, seed, n_jobs, columns)
        return self._grow_and_prune(learner, weights, seed, n_jobs, columns=columns)[0].ensemble.trees[0]

    def _prune_by_estimate(self, model: Model) -> Model:
        if not model.outputs.classes:
            raise ValueError('pruning="error-based" counts mistakes, so it needs a classifier. Use "cv".')
        return model.pruned(bottom_up.error_based(model, self.confidence))

    def _folds(self, targets: Targets, groups: Any, seed: int) -> list[Fold]:
        if isinstance(self.cv, numbers.Integral):
            return deal_folds(targets, int(self.cv), seed)
        y = targets.y.astype(np.intp) if targets.outputs.classes else targets.y
        splits = self.cv
        if hasattr(splits, "split"):
            grouped = {} if groups is None else {"groups": groups}
            splits = splits.split(np.empty((len(y), 1)), y[:, 0] if y.shape[1] == 1 else y, **grouped)
        rows = np.arange(len(y))
        if not (folds := [(rows[train], rows[test]) for train, test in splits]):
            raise ValueError("cv gave no folds. A generator can be used only once: make it a list.")
        return folds

    @property
    def _loss(self) -> int:
        return LOSSES.get(getattr(self, "criterion", ""), MISTAKES)

    @property
    def _subtrees(self) -> Subtrees:
        """Those of the tree as it was grown, if cross-validation chose among them."""
        model = self._model
        return Subtrees(
            Model.of_tree(model.schema, model.outputs, model.grown or model.ensemble.trees[0], model.costs)
        )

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
        """A pruned copy, without refitting. Give one of:

        Parameters
        ----------
        alpha : float
            Keep the smallest subtree that minimises cost + alpha * leaves.
        leaves : int
            Keep the largest subtree in `pruning_table()` that has at most this many leaves.
        validation : (X, y) or (X, y, sample_weight)
            Keep the smallest subtree with the least error on these held-out rows.
        """
        if [alpha, leaves, validation].count(None) != 2:
            raise ValueError("Give prune exactly one of alpha, leaves and validation.")
        subtrees, pruned = self._subtrees, copy.copy(self)
        if validation is not None:
            X, y, *weights = validation
            model = subtrees.model
            table = Predictor.of(subtrees.model).read(X, self.n_jobs, type(self).__name__)
            targets = read_targets(
                y, weights[0] if weights else None, table.n_rows, bool(model.outputs.classes)
            )
            mask = bottom_up.reduced_error(
                model, table, targets.under(model.outputs), self._loss, self.n_jobs
            )
            pruned._set_fitted(model.pruned(mask))
            return pruned
        if leaves is not None:
            if not isinstance(leaves, numbers.Integral) or leaves < 1:
                raise ValueError(f"leaves must be an integer of at least 1, not {leaves!r}.")
            alpha = subtrees.alphas[np.argmax(subtrees.leaves <= leaves)]
        if not isinstance(alpha, numbers.Real) or not alpha >= 0:
            raise ValueError(f"alpha must be a number of at least 0, not {alpha!r}.")
        pruned.model_ = replace(subtrees.model.pruned(subtrees.mask(alpha)), grown=self._model.grown)
        pruned.ccp_alpha_ = float(alpha)
        return pruned
