"""Scoring a kind of model on rows that it was not fitted on."""

import copy
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from hornbeam.cli.held_out import HeldOut
from hornbeam.cli.training import Training
from hornbeam.data.targets import find_classes
from hornbeam.explain import metrics
from hornbeam.explain.permutation import shuffling_losses
from hornbeam.learn.pruning.choice import prune_to_leaves
from hornbeam.model.model import Model

_ROWS_TO_SHUFFLE = 2_000


@dataclass(frozen=True)
class Score:
    held_out: HeldOut
    figures: metrics.Metrics

    def __str__(self) -> str:
        figures = ", ".join(map(" ".join, metrics.in_words(self.figures)))
        return f"Score{self.held_out.purpose} ({self.held_out.description}): {figures}."

    def as_json(self) -> dict[str, Any]:
        way = self.held_out
        return {"held_out": way.kind, "column": way.column, "how": way.description, **named(self.figures)}


def named(figures: metrics.Metrics) -> metrics.Metrics:
    """For JSON."""
    return {"auc" if name == "roc_auc" else name: figure for name, figure in figures.items()}


class FoldModels:
    """An estimator's model on each fold, fitted when it is first needed. The estimator itself is not fitted."""

    def __init__(
        self,
        estimator: Any,
        training: Training,
        held_out: HeldOut,
        leaves: int | None = None,
        **fit_options: Any,
    ) -> None:
        """With `leaves`, each tree is pruned to that size."""
        self._leaves = leaves
        self._estimator = estimator
        self._training = training
        self._held_out = held_out
        self._fit_options = fit_options
        self._models: list[Model] = []

    def __iter__(self) -> Iterator[tuple[Model, np.ndarray]]:
        """Each with the rows that it never saw."""
        for index, (train, test) in enumerate(self._held_out.folds):
            if index == len(self._models):
                part = self._training.take(train)
                with warnings.catch_warnings(action="ignore"):  # They would be about a part of the table.
                    fitted = part.fit(_copy_for(self._estimator, part.y), **self._fit_options)
                model = fitted.model_
                self._models.append(prune_to_leaves(model, self._leaves) if self._leaves else model)
            yield self._models[index], test

    @cached_property
    def score(self) -> Score:
        return Score(self._held_out, self.figures())

    def figures(self, leaves: int | None = None) -> metrics.Metrics:
        """Of all folds' predictions together, after pruning each tree to so many `leaves` if given."""
        parts: list[tuple[np.ndarray, ...]] = []
        for model, test in self:
            used = model if leaves is None else prune_to_leaves(model, leaves)
            parts.append((test, *self._predict(used, test)))
        rows, values, predicted = map(np.concatenate, zip(*parts, strict=True))
        figures = measure(self._training, self._models[0], rows, values, predicted)
        if len(parts) > 1 and figures.get("roc_auc") is not None:
            figures["roc_auc"] = self._mean_auc(parts, figures["roc_auc"])
        return figures

    def _mean_auc(self, parts: list[tuple[np.ndarray, ...]], pooled: float) -> float:
        """Each fold is ranked by itself. A fold that holds more events leaves fewer for its model to learn from,
        so ranking one model's rows against another's would put even a constant below one half."""
        targets = self._training.targets
        areas = [
            metrics.mean_roc_auc(targets.y[rows, 0].astype(np.intp), values, targets.weights[rows])
            for rows, values, _ in parts
        ]
        measured = [area for area in areas if area is not None]
        return float(np.mean(measured)) if measured else pooled

    def importances(self) -> np.ndarray:
        """How much shuffling each column adds to the squared error, as a share of a constant guess's."""
        training = self._training
        rises = np.zeros(training.X.width)
        constant = 0.0
        n_left = _ROWS_TO_SHUFFLE
        for model, test in self:
            rows = np.random.default_rng(0).permutation(test)[:n_left]
            truth = training.rates.y[rows]
            if model.outputs.classes:
                truth = (truth == self._places(model)).astype(np.float64)
            weights = training.rates.weights[rows]
            rises += shuffling_losses(model, model.read(training.X[rows]), truth, weights, self._offset(rows))
            if model.quantile_levels:
                truth = truth.repeat(len(model.quantile_levels), axis=1)
            constant += np.square(truth - np.average(truth, 0, weights)).sum(axis=1) @ weights
            if not (n_left := n_left - len(rows)):
                break
        return rises / (constant or 1)

    def _predict(self, model: Model, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The values, and the number or the place of the class that is predicted."""
        values = model.predict_values(self._training.X[rows], self._offset(rows))
        if not model.outputs.classes:
            return values, values[:, 0]
        places = self._places(model)
        probabilities = np.zeros((len(rows), len(self._training.targets.outputs.classes[0])))
        probabilities[:, places] = values
        return probabilities, places[model.choose(values)]

    def _offset(self, rows: np.ndarray) -> pl.Series | None:
        return None if self._training.offset is None else self._training.offset[rows]

    def _places(self, model: Model) -> np.ndarray:
        """Of its classes among the whole table's: a fold may lack a rare one."""
        return np.asarray(find_classes(self._training.targets.outputs.classes[0], model.outputs.classes[0]))


def out_of_bag_score(model: Model, training: Training) -> Score | None:
    values = model.history.oob_values
    if values is None or not len(rows := np.flatnonzero(~np.isnan(values[:, 0]))):
        return None
    values = values[rows]
    predicted = model.choose(values) if model.outputs.classes else values[:, 0]
    return Score(
        HeldOut("rows", None, [], "out-of-bag rows"), measure(training, model, rows, values, predicted)
    )


def constant_figures(training: Training) -> metrics.Metrics:
    """Of a classifier that gives every row the classes' shares."""
    targets = training.targets
    truth = targets.y[:, 0].astype(np.intp)
    shares = np.bincount(truth, targets.weights) / targets.weights.sum()
    return {"accuracy": float(shares.max()), "log_loss": metrics.log_loss(shares[truth], targets.weights)}


def measure(
    training: Training, model: Model, rows: np.ndarray, values: np.ndarray, predicted: np.ndarray
) -> metrics.Metrics:
    truth = training.targets.y[rows, 0]
    weights = training.targets.weights[rows]
    if training.task == "regression":
        exposure = None if training.exposure is None else training.exposure.to_numpy()[rows]
        return metrics.number_metrics(model, truth, values, exposure, weights)
    truth = truth.astype(np.intp)
    return metrics.class_metrics(truth, predicted, weights=weights) | {
        "roc_auc": metrics.mean_roc_auc(truth, values, weights),
        "log_loss": metrics.log_loss(values[np.arange(len(rows)), truth], weights),
    }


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
