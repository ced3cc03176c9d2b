"""Predictions round by round: the part that AdaBoost and gradient boosting share."""

from collections.abc import Callable, Iterator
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

    def _staged(self, stages: Callable[..., Iterator[Floats]], X: Any, offset: Any) -> Iterator[Floats]:
        model = self.model_
        table = model.read(X, self.n_jobs)
        return stages(model, table, self.n_jobs, model.read_offset(offset, X, table.n_rows))

    def staged_predict(self, X: Any, *, offset: Any = None) -> Iterator[np.ndarray]:
        """`predict` after each round."""
        return map(self.model_.decide, self._staged(staged_values, X, offset))

    def staged_score(
        self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None
    ) -> Iterator[float]:
        """`score` after each round."""
        refuse_misaligned(X, y=y, sample_weight=sample_weight)
        stages = self.staged_predict(X, offset=offset)
        return (self._score_predictions(predicted, y, sample_weight) for predicted in stages)


class BoostedClassifier(Boosted, Classifier):
    decision_function = asks(Model.decision_function, "offset")

    def staged_decision_function(self, X: Any, *, offset: Any = None) -> Iterator[Floats]:
        """`decision_function` after each round."""
        return map(self.model_.as_shown, self._staged(staged_scores, X, offset))

    def staged_predict_proba(self, X: Any, *, offset: Any = None) -> Iterator[Floats]:
        """`predict_proba` after each round."""
        return self._staged(staged_values, X, offset)
