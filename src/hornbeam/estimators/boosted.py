"""Predictions round by round: the part that AdaBoost and gradient boosting share."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from hornbeam.data.alignment import refuse_misaligned
from hornbeam.estimators.base import Classifier, asks
from hornbeam.estimators.ensemble import TreeEnsemble
from hornbeam.model.model import Model
from hornbeam.runtime.arrays import Floats
from hornbeam.serve.staged import staged_scores, staged_values


class Boosted(TreeEnsemble):
    _takes_several_outputs = False

    def _staged_scores(self, X: Any) -> Iterator[Floats]:
        return staged_scores(self.model_, self.model_.read(X, self.n_jobs), self.n_jobs)

    def _staged_values(self, X: Any) -> Iterator[Floats]:
        return staged_values(self.model_, self.model_.read(X, self.n_jobs), self.n_jobs)

    def staged_predict(self, X: Any) -> Iterator[np.ndarray]:
        """`predict` after each round."""
        return map(self.model_.decide, self._staged_values(X))

    def staged_score(self, X: Any, y: Any, sample_weight: Any = None) -> Iterator[float]:
        """`score` after each round."""
        refuse_misaligned(X, y=y, sample_weight=sample_weight)
        return (self._score_predictions(predicted, y, sample_weight) for predicted in self.staged_predict(X))


class BoostedClassifier(Boosted, Classifier):
    decision_function = asks(Model.decision_function)

    def staged_decision_function(self, X: Any) -> Iterator[Floats]:
        """`decision_function` after each round."""
        return map(self.model_.as_shown, self._staged_scores(X))

    def staged_predict_proba(self, X: Any) -> Iterator[Floats]:
        """`predict_proba` after each round."""
        return self._staged_values(X)
