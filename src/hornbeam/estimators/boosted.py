"""Predictions round by round: the part that AdaBoost and gradient boosting share."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.exceptions import DataConversionWarning

from hornbeam.data.table import Table
from hornbeam.data.targets import Targets
from hornbeam.estimators.base import Classifier
from hornbeam.estimators.many_trees import ManyTrees


class Boosted(ManyTrees):
    verbose: int
    learning_rate: float

    def _staged_scores(self, X: Any) -> Iterator[np.ndarray]:
        """The scores that the model would give if it had stopped after each round."""
        raise NotImplementedError

    def _staged_values(self, X: Any) -> Iterator[np.ndarray]:
        return map(self._model.ensemble.link.apply, self._staged_scores(X))

    def staged_predict(self, X: Any) -> Iterator[np.ndarray]:
        """`predict` after each round."""
        return map(self._model.decide, self._staged_values(X))

    def staged_score(self, X: Any, y: Any, sample_weight: Any = None) -> Iterator[float]:
        """`score` after each round."""
        return (self._score_predictions(predicted, y, sample_weight) for predicted in self.staged_predict(X))

    def _read_training(self, X: Any, y: Any, sample_weight: Any) -> tuple[Table, Targets]:
        table, targets = super()._read_training(X, y, sample_weight)
        if (n_outputs := len(targets.outputs.names)) > 1:
            raise ValueError(f"y has {n_outputs} columns, but {type(self).__name__} predicts one.")
        if len(np.shape(y) if hasattr(y, "shape") else ()) == 2:
            message = "A column-vector y was passed when a 1d array was expected. It is read as one column."
            warnings.warn(message, DataConversionWarning, stacklevel=3)
        return table, targets


class BoostedClassifier(Boosted, Classifier):
    def _decision(self, scores: np.ndarray) -> np.ndarray:
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def decision_function(self, X: Any) -> np.ndarray:
        """A score for each row and class. With two classes, one score: above zero for the second."""
        return self._decision(self._predictor().scores(self._read(X), self.n_jobs))

    def staged_decision_function(self, X: Any) -> Iterator[np.ndarray]:
        """`decision_function` after each round."""
        return map(self._decision, self._staged_scores(X))

    def staged_predict_proba(self, X: Any) -> Iterator[np.ndarray]:
        """`predict_proba` after each round."""
        return self._staged_values(X)
