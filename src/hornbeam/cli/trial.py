"""Scoring a kind of model on rows that it was not fitted on."""

import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from hornbeam.cli.errors import reworded
from hornbeam.cli.training import Training
from hornbeam.explain.metrics import Metrics, class_metrics, regression_metrics
from hornbeam.learn.pruning.folds import Fold, deal_folds

FOLDS = 5
_MOST_ROWS_TO_CROSS_VALIDATE = 10_000
_MOST_ROWS_TO_REFIT = 200_000


@dataclass(frozen=True)
class Trial:
    """Rows to fit on and rows to score, the same for whichever estimator is tried."""

    training: Training
    folds: list[Fold]
    description: str

    @classmethod
    def cross_validation(cls, training: Training, n_folds: int = FOLDS) -> "Trial":
        folds = _deal(training, n_folds)
        return cls(training, folds, f"{len(folds)}-fold cross-validation")

    @classmethod
    def affordable(cls, training: Training) -> "Trial":
        """Cross-validation for a small table. For a large one a single fit, on a bounded number of rows."""
        if len(training.y) <= _MOST_ROWS_TO_CROSS_VALIDATE:
            return cls.cross_validation(training)
        train, test = _deal(training, FOLDS)[0]
        if len(train) > _MOST_ROWS_TO_REFIT:  # They are in order of their target, so this keeps its shares.
            train = np.sort(train[np.linspace(0, len(train) - 1, _MOST_ROWS_TO_REFIT).astype(int)])
        description = f"{len(test):,} held-out rows, after a separate fit on {len(train):,} others"
        return cls(training, [(train, test)], description)

    def score(self, estimator: Any, **fit_options: Any) -> Metrics:
        """The metrics of all folds' predictions together. The estimator itself is not fitted."""
        X, y = self.training.X, self.training.y
        parts = []
        for train, test in self.folds:
            rows = np.sort(train)
            with reworded(self.training.row_numbers[rows], y.name):
                parts.append(
                    _copy_for(estimator, y[rows]).fit(X[rows], y[rows], **fit_options).predict(X[test])
                )
        predicted = np.concatenate(parts)
        truth = y[np.concatenate([test for _, test in self.folds])]
        if self.training.task == "regression":
            return regression_metrics(truth.cast(pl.Float64).to_numpy(), predicted)
        places = {label: place for place, label in enumerate(y.unique().sort().to_list())}
        return class_metrics(
            *(np.array([places[v] for v in side]) for side in (truth.to_list(), predicted.tolist()))
        )


def _deal(training: Training, n_folds: int) -> list[Fold]:
    if len(training.y) < 2:
        raise ValueError("One row is too few to score a model on.")
    return deal_folds(training.targets(), min(n_folds, len(training.y)), seed=0)


def _copy_for(estimator: Any, y: pl.Series) -> Any:
    """A fold may lack a rare class, and then its weight and costs must go too."""
    estimator = copy.deepcopy(estimator)
    if isinstance(weights := getattr(estimator, "class_weight", None), dict):
        estimator.class_weight = {label: weights.get(label, 1) for label in y.unique()}
    if costs := getattr(estimator, "cost_matrix", None):
        present = set(y.unique())
        estimator.cost_matrix = {pair: cost for pair, cost in costs.items() if present.issuperset(pair)}
    if getattr(estimator, "estimator", None) is not None:
        estimator.estimator = _copy_for(estimator.estimator, y)
    return estimator
