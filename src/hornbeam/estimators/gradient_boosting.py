"""Gradient boosting."""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hornbeam.data.alignment import refuse_misaligned
from hornbeam.estimators.base import Regressor
from hornbeam.estimators.binary_trees import DecisionTreeRegressor
from hornbeam.estimators.boosted import Boosted, BoostedClassifier
from hornbeam.estimators.docstrings import documented
from hornbeam.learn.boosting.checks import check_callbacks, check_settings, check_validation_arguments
from hornbeam.learn.boosting.fitting import HeldOut, fit_boosting
from hornbeam.learn.boosting.offsets import total_offset
from hornbeam.learn.boosting.rounds import Callback
from hornbeam.learn.cart.learner import count_features
from hornbeam.learn.scoring import score_quantiles
from hornbeam.learn.settings import BoostingSettings
from hornbeam.model.model import Model
from hornbeam.parameters import boosting
from hornbeam.parameters.other_libraries import naming_our_keywords
from hornbeam.runtime.arrays import Floats, read_only


class GradientBoosting(Boosted):
    max_features: Any

    @naming_our_keywords
    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        offset: ArrayLike | None = None,
        exposure: ArrayLike | None = None,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
        offset_val: ArrayLike | None = None,
        exposure_val: ArrayLike | None = None,
        callbacks: Iterable[Callback] | None = None,
    ) -> Self:
        """Add trees in rounds, each lowering the loss. X is any table or array, with text and missing values.

        Parameters
        ----------
        offset : optional
            Added to each row's raw score, before the link. Give `predict` the new rows' own.
        exposure : optional
            For the Poisson loss: y is a count over this much exposure, and `predict` gives the rate for one unit.
        X_val, y_val, sample_weight_val, offset_val, exposure_val : optional
            Rows on which `validation_score_` is measured after each round, and which early stopping watches.
        callbacks : list of functions, optional
            `f(round, scores)` is called after each round, counted from 0, and a true result ends the fit.
            `scores` is a dict of the "train" loss and, if there are such rows, the "validation" metric.
        """
        callbacks = check_callbacks(callbacks)
        check_validation_arguments(
            X_val, y_val, sample_weight_val, offset=(offset, offset_val), exposure=(exposure, exposure_val)
        )
        refuse_misaligned(X, offset=offset, exposure=exposure)
        refuse_misaligned(X_val, offset_val=offset_val, exposure_val=exposure_val)
        table, targets, plan = self._begin(X, y, sample_weight)
        earlier, table, targets = self._warm_start(table, targets)
        held_out = None
        if X_val is not None:
            rows, held = plan.read_held_out(X_val, y_val, sample_weight_val, table, targets)
            held_out = HeldOut(
                rows, held, total_offset(offset_val, exposure_val, held, plan.settings, "_val")
            )
        model = fit_boosting(
            table,
            targets,
            plan.settings,
            plan.seed,
            offset=total_offset(offset, exposure, targets, plan.settings),
            per_exposure=exposure is not None,
            with_offset=offset is not None,
            held_out=held_out,
            earlier=earlier,
            callbacks=callbacks,
        )
        return self._finish(model, table, targets, plan)

    @naming_our_keywords
    def predict(  # type: ignore[override]
        self, X: Any, *, offset: ArrayLike | None = None, n_rounds: int | None = None
    ) -> NDArray[Any]:
        """The label or number for each row of X. A table's columns are matched by name.

        `offset` is added to each row's raw score. `n_rounds` uses only the first so many.
        """
        return self._first(n_rounds).predict(X, offset=offset, n_jobs=self.n_jobs)

    def _first(self, n_rounds: int | None) -> Model:
        return self.model_ if n_rounds is None else self.model_.first_rounds(n_rounds)

    def make_tree(self) -> DecisionTreeRegressor:
        """An unfitted tree of the kind that holds a round's steps."""
        return DecisionTreeRegressor(n_jobs=self.n_jobs)

    def _settings(self) -> BoostingSettings:
        settings = self._fill(BoostingSettings)
        check_settings(settings)
        return settings

    @property
    def n_trees_per_iteration_(self) -> int:
        """The trees in a round."""
        return len(self.model_.ensemble.base)

    @property
    def max_features_(self) -> int:
        """The number of columns drawn for each split."""
        return count_features(self._as_fitted().max_features, self.n_features_in_)

    @property
    def n_estimators_(self) -> int:
        """The rounds kept, which early stopping may make fewer than `n_estimators`."""
        return self.model_.ensemble.n_rounds

    @property
    def estimators_(self) -> np.ndarray:
        """(rounds, scores): regression trees, each of which predicts what it adds to its score."""
        return read_only(np.array(super().estimators_, object).reshape(-1, self.n_trees_per_iteration_))

    @property
    def train_score_(self) -> Floats:
        """The mean loss on the training rows after each round."""
        return self._recorded("train_loss", "a fit")

    @property
    def validation_score_(self) -> Floats:
        """`eval_metric`, or else the loss, on the validation rows after each round. Empty without any."""
        return self._recorded("validation_loss", "a fit")


@documented
class GradientBoostingClassifier(boosting.BoostingClassifierParameters, GradientBoosting, BoostedClassifier):
    """Gradient-boosted trees for classes, grown best-first from histograms.

    Examples
    --------
    >>> penguins = hb.read_table("examples/penguins.csv")
    >>> X, y = penguins.drop("species"), penguins["species"]
    >>> model = hb.GradientBoostingClassifier(500, early_stopping=True).fit(X, y)
    >>> model.predict_proba(X[:3])
    """

    @naming_our_keywords
    def predict_proba(  # type: ignore[override]
        self, X: Any, *, offset: ArrayLike | None = None, n_rounds: int | None = None
    ) -> Floats:
        """Each class's probability for each row, in the order of `classes_`. The options are those of `predict`."""
        return self._first(n_rounds).predict_proba(X, offset=offset, n_jobs=self.n_jobs)

    @naming_our_keywords
    def decision_function(  # type: ignore[override]
        self, X: Any, *, offset: ArrayLike | None = None, n_rounds: int | None = None
    ) -> Floats:
        """A raw score for each row and class. With two classes, one score: the log-odds of the second."""
        return self._first(n_rounds).decision_function(X, offset=offset, n_jobs=self.n_jobs)

    def predict_log_proba(self, X: Any, *, offset: ArrayLike | None = None) -> Floats:
        """The logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X, offset=offset))

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, offset: ArrayLike | None = None) -> float:
        """The share of rows that are predicted rightly."""
        refuse_misaligned(X, y=y, sample_weight=sample_weight)
        return self._score_predictions(self.predict(X, offset=offset), y, sample_weight)

    def apply(self, X: Any) -> np.ndarray:  # type: ignore[override]
        """(rows, rounds, scores): the id of the node that each row ends in."""
        return super().apply(X).reshape(-1, self.n_estimators_, self.n_trees_per_iteration_)


@documented
class GradientBoostingRegressor(boosting.BoostingRegressorParameters, GradientBoosting, Regressor):
    """Gradient-boosted trees for numbers, grown best-first from histograms.

    Examples
    --------
    >>> penguins = hb.read_table("examples/penguins.csv").drop_nulls("body_mass_g")
    >>> X, y = penguins.drop("body_mass_g"), penguins["body_mass_g"]
    >>> model = hb.GradientBoostingRegressor(loss="quantile", quantile=0.9).fit(X, y)
    >>> model.predict(X[:3])
    """

    _takes_several_outputs = True

    def score(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        exposure: Any = None,
        offset: ArrayLike | None = None,
    ) -> float:
        """R squared, or else the share of a constant's loss that the model removes.

        That is the pinball loss for several quantiles, and the deviance for counts with an `exposure`.
        """
        refuse_misaligned(X, y=y, sample_weight=sample_weight, exposure=exposure)
        return self._score_amounts(self.predict(X, offset=offset), y, sample_weight, exposure)

    def _score_predictions(self, predicted: np.ndarray, y: Any, sample_weight: Any) -> float:
        if levels := self.model_.quantile_levels:
            return score_quantiles(levels, predicted, y, sample_weight)
        return super()._score_predictions(predicted, y, sample_weight)
