"""The rows of one fit, in the forms that members take."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hornbeam.data.table import Table
from hornbeam.data.targets import Targets
from hornbeam.learn.auto.descent import Descent, start_descent
from hornbeam.learn.auto.features import Categories, Feature, bin_numbers, coarsen, code_categories
from hornbeam.learn.auto.statistics import N_PARTS, TrainingRows, describe_categories
from hornbeam.learn.boosting.losses.base import Loss
from hornbeam.learn.boosting.losses.classification import log_loss
from hornbeam.learn.boosting.losses.regression import SquaredError

_ROWS_A_BIN = 60
_FEWEST_BINS = 32
_MOST_STATISTICS = 8  # Of each column of categories, for so many classes.


def make_loss(y: np.ndarray, weights: np.ndarray, n_classes: int) -> Loss:
    return log_loss(y, weights, n_classes) if n_classes else SquaredError(y, weights)


@dataclass(frozen=True)
class Rows:
    """The training rows come first, and any after them are held out."""

    numbers: list[Feature]
    categories: list[Categories]
    y: np.ndarray
    n_classes: int
    weights: np.ndarray
    """Of the training rows alone, as are the groups. Their mean is about 1."""
    groups: np.ndarray | None

    @classmethod
    def of(cls, table: Table, targets: Targets, groups: np.ndarray | None, n_threads: int) -> "Rows":
        n_classes = sum(map(len, targets.outputs.classes))
        weights = targets.weights / targets.weights.mean()
        y = targets.y[:, 0].copy()
        numbers = bin_numbers(table, targets, n_threads)
        return cls(numbers, code_categories(table), y, n_classes, weights, groups)

    def fold(self, trained: np.ndarray, held_out: np.ndarray) -> "Rows":
        rows = np.append(trained, held_out)
        return replace(
            self,
            numbers=[feature.take(rows) for feature in self.numbers],
            categories=[column.take(rows) for column in self.categories],
            y=self.y[rows],
            weights=self.weights[trained],
            groups=None if self.groups is None else self.groups[trained],
        )

    @property
    def n_trained(self) -> int:
        return len(self.weights)

    @cached_property
    def base(self) -> np.ndarray:
        """(scores, 1): the best constant. A class that no training row has is given half a row."""
        y = self.y[: self.n_trained]
        absent = np.setdiff1d(np.arange(self.n_classes), y) if self.n_classes else np.empty(0)
        weights = np.append(self.weights, np.full(len(absent), self.weights.min() / 2))
        return make_loss(np.append(y, absent), weights, self.n_classes).best_constant()[:, None]

    def descent(self, head_start: np.ndarray | float = 0.0) -> Descent:
        """From the best constant plus these scores."""
        scores = np.broadcast_to(self.base + head_start, (len(self.base), len(self.y)))
        return start_descent(self.y, self.weights, self.n_classes > 0, np.ascontiguousarray(scores))

    def features(self, seed: int) -> list[Feature]:
        """Each seed gives other edges to the bins, and other parts to the statistics."""
        random = np.random.default_rng(seed)
        max_bins = max(self.n_trained // _ROWS_A_BIN, _FEWEST_BINS)
        features = [coarsen(feature, max_bins, random) for feature in self.numbers]
        if self.categories:
            units = np.arange(self.n_trained) if self.groups is None else self.groups
            parts = random.integers(N_PARTS, size=units.max() + 1)[units]
            trained = TrainingRows(self.weights, self._residuals, parts, self.groups)
            features += [own for column in self.categories for own in describe_categories(column, trained)]
        return features

    @cached_property
    def _residuals(self) -> np.ndarray:
        y = self.y[None, : self.n_trained]
        if self.n_classes > 2:
            commonest = np.argsort(-np.bincount(y[0].astype(np.intp), self.weights), kind="stable")
            y = y == commonest[:_MOST_STATISTICS, None]
        return y - np.average(y, axis=1, weights=self.weights, keepdims=True)
