"""Gradient boosting."""

import itertools
from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from hornbeam.data.schema import Schema
from hornbeam.data.table import Table, scoring_table
from hornbeam.data.targets import Outputs, Targets, class_factors, read_targets
from hornbeam.estimators.base import Regressor
from hornbeam.estimators.binary_trees import DecisionTreeRegressor
from hornbeam.estimators.boosted import Boosted, BoostedClassifier
from hornbeam.learn.boosting import gradient, losses
from hornbeam.learn.boosting.validation import TableValidation, Validation, choose_held_out
from hornbeam.learn.cart.learner import check_counts, count_features, read_directions
from hornbeam.learn.forest.sampling import tree_seeds
from hornbeam.model.ensemble import Ensemble, Link, Model
from hornbeam.model.tree import Tree
from hornbeam.parameters import boosting
from hornbeam.parameters.declare import documented
from hornbeam.runtime.progress import Progress


class GradientBoosting(Boosted):
    early_stopping: bool
    validation_fraction: float
    n_iter_no_change: int
    tol: float
    max_features: Any
    monotonic_cst: Any
    loss: str
    seed_: int
    loss_: tuple[Any, ...]

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
    ) -> Self:
        """Add trees in rounds, each stepping down the loss. X, y and the weights are as for a single tree.

        Sets `train_score_`, the mean loss after each round, and `validation_score_`, the same on `X_val` and
        `y_val` or on the rows held out for early stopping.
        """
        table, targets = self._read_training(X, y, sample_weight)
        gradient.check_size(table)
        trees = list(self._kept_trees(table, targets))
        n_kept = self._count_kept_rounds(trees)
        seed = self.seed_ if trees else self._seed()
        held_out = self._read_held_out(table, targets, X_val, y_val, sample_weight_val, seed)
        loss = self._make_loss(targets, fitting=True)
        base = self.model_.ensemble.base if trees else loss.best_constant()

        def scores_so_far(rows: Table) -> np.ndarray:
            if not trees:
                return np.repeat(base[:, None], rows.n_rows, axis=1)
            return self._predictor().scores(rows, self.n_jobs).T.copy()

        directions = read_directions(self.monotonic_cst, table.schema, targets)
        booster = gradient.Booster(table, loss, scores_so_far(table), directions, self)
        validation = None
        if held_out:
            rows, held_loss = held_out[0], self._make_loss(held_out[1], fitting=False)
            held_curve = self._kept_curve("validation_score_", n_kept)
            validation = TableValidation(rows, held_loss, scores_so_far(rows), held_curve, self.tol)
        with booster.running():
            return self._boost(
                booster, validation, table.schema, targets.outputs, loss.link, base, trees, seed
            )

    def _boost(
        self,
        booster: gradient.Rounds,
        validation: Validation | None,
        schema: Schema,
        outputs: Outputs,
        link: Link,
        base: np.ndarray,
        trees: list[Tree],
        seed: int,
    ) -> Self:
        """Add rounds to the trees that were kept, and set the fitted attributes."""

        def model_of(trees: list[Tree], base: np.ndarray) -> Model:
            return Model(schema, outputs, Ensemble(tuple(trees), np.ones(len(trees)), base, link))

        n_kept = len(trees) // len(base)
        curve = self._kept_curve("train_score_", n_kept)
        with Progress(self.n_estimators - n_kept, "round", bool(self.verbose)) as progress:
            for round_seed in tree_seeds(seed, self.n_estimators)[n_kept:].tolist():
                trees += (added := booster.add_round(round_seed))
                curve.append(booster.mean_loss)
                progress.advance()
                if validation:
                    validation.add_round(model_of(added, np.zeros(len(base))))
                    if self.early_stopping and validation.rounds_since_best >= self.n_iter_no_change:
                        break
        n_rounds = validation.best_round if validation and self.early_stopping else len(curve)
        self._set_fitted(
            model_of(trees[: n_rounds * len(base)], base),
            seed_=seed,
            loss_=self._loss_settings(),
            train_score_=np.array(curve),
            validation_score_=np.array(validation.curve if validation else []),
        )
        return self

    @property
    def n_trees_per_iteration_(self) -> int:
        return len(self._model.ensemble.base)

    @property
    def max_features_(self) -> int:
        return count_features(self.max_features, self.n_features_in_)

    @property
    def n_estimators_(self) -> int:
        """The rounds kept, which early stopping may make fewer than `n_estimators`."""
        return len(self._model.ensemble.trees) // self.n_trees_per_iteration_

    @property
    def estimators_(self) -> np.ndarray:
        """(rounds, scores): regression trees, each of which predicts what it adds to its score."""
        return np.array(super().estimators_, object).reshape(-1, self.n_trees_per_iteration_)

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each column's share of the gain of all splits."""
        trees = self._model.ensemble.trees
        gains = np.sum([tree.impurity_decreases(self.n_features_in_) for tree in trees], axis=0)
        return gains / (gains.sum() or 1)

    def _member(self) -> DecisionTreeRegressor:
        return DecisionTreeRegressor(n_jobs=self.n_jobs)

    def _loss_settings(self) -> tuple[Any, ...]:
        return (self.loss,)

    def _make_loss(self, targets: Targets, fitting: bool) -> losses.Loss:
        raise NotImplementedError

    def _count_kept_rounds(self, trees: list[Tree]) -> int:
        if not trees:
            return 0
        if self.n_estimators < self.n_estimators_:
            raise ValueError(
                f"n_estimators={self.n_estimators} is below the warm start's {self.n_estimators_} rounds."
            )
        if self._loss_settings() != self.loss_:
            raise ValueError(f"A warm start needs the loss of the first fit, {self.loss_}.")
        return self.n_estimators_

    def _kept_curve(self, name: str, n_rounds: int) -> list[float]:
        """The losses of a warm start's rounds: NaN where none was measured."""
        return [*getattr(self, name, ()), *[np.nan] * n_rounds][:n_rounds]

    def _read_held_out(
        self, table: Table, targets: Targets, X: Any, y: Any, weights: Any, seed: int
    ) -> tuple[Table, Targets] | None:
        """The user's validation rows or, for early stopping, a share of the others, whose weight becomes zero."""
        if (X is None) != (y is None):
            raise ValueError("Give both X_val and y_val, or neither.")
        if X is not None:
            rows = scoring_table(X, table.schema, range(len(table.schema.columns)), self.n_jobs, "X")
            read = read_targets(y, weights, rows.n_rows, bool(targets.outputs.classes))
            if (class_weight := self._data_parameters()[1]) is not None:
                read.weights = read.weights * class_factors(class_weight, read, read.weights)
            read = read.under(targets.outputs)
            if targets.outputs.classes and read.y.min() < 0:
                raise ValueError(f"y_val holds a label that y does not, in row {read.y.argmin()}.")
            return rows, read
        if not self.early_stopping:
            return None
        held = choose_held_out(targets, self.validation_fraction, seed)
        held_out = table.take(held), targets.take(held)
        targets.weights[held] = 0
        return held_out

    def _staged_scores(self, X: Any) -> Iterator[np.ndarray]:
        step, sums = self.n_trees_per_iteration_, self._predictor().running_sums(self._read(X), self.n_jobs)
        return (self._model.ensemble.base + added for added in itertools.islice(sums, step - 1, None, step))


def _loss_arguments(targets: Targets) -> tuple[np.ndarray, np.ndarray]:
    """y, and weights whose mean is 1, so that l2_regularization means the same at any scale."""
    mean = targets.weights.sum() / np.count_nonzero(targets.weights)
    return targets.y.ravel(), targets.weights if mean == 1 else targets.weights / mean


@documented
class GradientBoostingClassifier(boosting.GradientClassifier, GradientBoosting, BoostedClassifier):
    """Gradient-boosted trees for classes, grown best-first from histograms."""

    def apply(self, X: Any) -> np.ndarray:
        """(rows, rounds, scores): the id of the node that each row ends in."""
        return super().apply(X).reshape(-1, self.n_estimators_, self.n_trees_per_iteration_)

    def _make_loss(self, targets: Targets, fitting: bool) -> losses.Loss:
        n_classes = len(targets.outputs.classes[0])
        if n_classes == 2:
            return losses.Logistic(*_loss_arguments(targets))
        return losses.Softmax(*_loss_arguments(targets), n_classes)


@documented
class GradientBoostingRegressor(boosting.GradientRegressor, GradientBoosting, Regressor):
    """Gradient-boosted trees for numbers, grown best-first from histograms."""

    def _loss_settings(self) -> tuple[Any, ...]:
        levels = {"quantile": (self.quantile or self.alpha,), "huber": (self.alpha,)}
        return self.loss, *levels.get(self.loss, ())

    def _make_loss(self, targets: Targets, fitting: bool) -> losses.Loss:
        if self.loss == "poisson" and (fitting or targets.y.any()):
            check_counts(targets)
        name, *level = self._loss_settings()
        return _REGRESSION_LOSSES[name](*_loss_arguments(targets), *level)


_REGRESSION_LOSSES: dict[str, type[losses.Loss]] = {
    "squared_error": losses.Loss,
    "absolute_error": losses.Absolute,
    "huber": losses.Huber,
    "quantile": losses.Quantile,
    "poisson": losses.Poisson,
}
