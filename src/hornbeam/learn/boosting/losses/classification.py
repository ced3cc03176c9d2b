"""Log loss. y holds the classes' numbers."""

import numpy as np

from hornbeam.learn.boosting.losses.base import (
    LARGEST_EXPONENT,
    SMALLEST_HESSIAN,
    ExponentialLoss,
    weighted_sum,
)
from hornbeam.model.ensemble import Link
from hornbeam.runtime.jit import kernel

_CACHED_ROWS = 2**13


class Logistic(ExponentialLoss):
    """For two classes, of one score: the log-odds of the second."""

    link = Link.LOGISTIC

    def best_constant(self) -> np.ndarray:
        return np.diff(_log_priors(self.y, self.weights, 2))

    def move_to(self, scores: np.ndarray) -> float:
        _write_log_odds_against(self.y, scores[0], self._scratch)
        self._odds_against = np.exp(self._scratch, out=self._scratch)
        total = 0.0
        for start in range(0, len(self.y), _CACHED_ROWS):
            rows = slice(start, start + _CACHED_ROWS)
            total += weighted_sum(np.log(self._odds_against[rows] + 1), self.weights[rows])
        return total / self._total_weight

    def derive(self, score: int, weights: np.ndarray, gradients: np.ndarray, hessians: np.ndarray) -> None:
        _derive_logistic(self.y, self._odds_against, weights, gradients, hessians)


class Softmax(ExponentialLoss):
    """For any number of classes, with a score for each.

    K scores have only K - 1 degrees of freedom, so each one's own Newton step is too long by K / (K - 1)
    (Friedman, 2001). The hessians are raised by that factor.
    """

    link = Link.SOFTMAX
    _share_of_safe_step = (
        0.5  # All scores move at once, so the gap between two can change by both their steps.
    )

    def __init__(self, y: np.ndarray, weights: np.ndarray, n_classes: int) -> None:
        super().__init__(y, weights)
        self.n_scores = n_classes

    def _take_rows(self, y: np.ndarray, weights: np.ndarray, scratch: np.ndarray) -> None:
        super()._take_rows(y, weights, scratch)
        self._true_class = y.astype(np.intp) * len(y) + np.arange(len(y))  # Among the flattened scores.

    def best_constant(self) -> np.ndarray:
        logs = _log_priors(self.y, self.weights, self.n_scores)
        return logs - logs.mean()

    def move_to(self, scores: np.ndarray) -> float:
        """The scores are not copied: a class's own must stay as it is until its derivatives are taken."""
        top = scores.max(axis=0)
        sums = np.zeros(len(self.y))
        for of_class in scores:
            sums += np.exp(np.subtract(of_class, top, out=self._scratch), out=self._scratch)
        self._scores = scores
        self._log_sums = top + np.log(sums)
        return self._mean(self._log_sums - scores.take(self._true_class))

    def derive(self, score: int, weights: np.ndarray, gradients: np.ndarray, hessians: np.ndarray) -> None:
        np.exp(np.subtract(self._scores[score], self._log_sums, out=gradients), out=gradients)
        factor = self.n_scores / max(self.n_scores - 1, 1)
        _derive_softmax(self.y, score, factor, weights, gradients, hessians)


def _log_priors(y: np.ndarray, weights: np.ndarray, n_classes: int) -> np.ndarray:
    priors = np.bincount(y.astype(np.intp), weights, n_classes) / weights.sum()
    return np.log(np.maximum(priors, SMALLEST_HESSIAN))


@kernel
def _write_log_odds_against(y: np.ndarray, scores: np.ndarray, log_odds: np.ndarray) -> None:
    for row in range(len(y)):
        log_odds[row] = min((1 - 2 * y[row]) * scores[row], LARGEST_EXPONENT)


@kernel
def _derive_logistic(
    y: np.ndarray, odds_against: np.ndarray, weights: np.ndarray, gradients: np.ndarray, hessians: np.ndarray
) -> None:
    for row in range(len(y)):
        right = 1 / (1 + odds_against[row])
        wrong = odds_against[row] * right
        gradients[row] = weights[row] * wrong * (1 - 2 * y[row])
        hessians[row] = weights[row] * max(right * wrong, SMALLEST_HESSIAN)


@kernel
def _derive_softmax(
    y: np.ndarray, score: int, factor: float, weights: np.ndarray, gradients: np.ndarray, hessians: np.ndarray
) -> None:
    """`gradients` starts as the class's probabilities."""
    for row in range(len(y)):
        probability = gradients[row]
        gradients[row] = weights[row] * (probability - (1.0 if y[row] == score else 0.0))
        hessians[row] = weights[row] * max(factor * probability * (1 - probability), SMALLEST_HESSIAN)
