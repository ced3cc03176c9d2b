"""Gradient boosting."""

from typing import Any, Self

import numpy as np

from hornbeam.estimators.base import Regressor
from hornbeam.estimators.binary_trees import DecisionTreeRegressor
from hornbeam.estimators.boosted import Boosted, BoostedClassifier
from hornbeam.estimators.docstrings import documented
from hornbeam.learn.boosting.checks import check_settings
from hornbeam.learn.boosting.fitting import HeldOut, fit_boosting
from hornbeam.learn.cart.learner import count_features
from hornbeam.learn.settings import BoostingSettings
from hornbeam.model.model import Floats
from hornbeam.parameters import boosting
from hornbeam.runtime.arrays import read_only


class GradientBoosting(Boosted):
    max_features: Any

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
        """Add trees in rounds, each stepping down the loss. X is any table or array, with text and gaps as they are.

        Sets `train_score_`, the mean loss after each round, and `validation_score_`, the same on `X_val` and
        `y_val` or on the rows held out for early stopping.
        """
        table, targets, plan = self._begin(X, y, sample_weight)
        earlier = self._warm_start(table, targets)
        if (X_val is None) != (y_val is None):
            raise ValueError("Give both X_val and y_val, or neither.")
        held_out = None
        if X_val is not None:
            held_out = HeldOut(*plan.read_held_out(X_val, y_val, sample_weight_val, table, targets))
        model = fit_boosting(table, targets, plan.settings, plan.seed, held_out=held_out, earlier=earlier)
        return self.set_model(model)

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
        """The same on the validation rows, and empty without any."""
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
