"""Log loss. y holds the classes' numbers."""

import numpy as np

from hornbeam.learn.boosting.losses.base import (
    SMALLEST_HESSIAN,
    ExponentialLoss,
)
from hornbeam.learn.boosting.losses.exponential import exp, weighted_sum_of_logs
from hornbeam.model.ensemble import Link
from hornbeam.runtime.jit import kernel


class Logistic(ExponentialLoss):
    """For two classes, of one score: the log-odds of the second."""

    link = Link.LOGISTIC

    def best_constant(self) -> np.ndarray:
        return np.diff(_log_priors(self.y, self.weights, 2))

    def move_to(self, scores: np.ndarray) -> float:
        self._odds_against = self._scratch
        _write_odds_against(self.y, scores[0], self._odds_against)
        return weighted_sum_of_logs(self._odds_against, 1.0, self.weights) / self._total_weight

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
        self._scores = scores
        self._top = scores.max(axis=0)
        self._sums = self._scratch
        _sum_odds(scores, self._top, self._sums)
        log_sums = weighted_sum_of_logs(self._sums, 0.0, self.weights) / self._total_weight
        return log_sums + self._mean(self._top - scores.take(self._true_class))

    def derive(self, score: int, weights: np.ndarray, gradients: np.ndarray, hessians: np.ndarray) -> None:
        _write_probabilities(self._scores[score], self._top, self._sums, gradients)
        factor = self.n_scores / max(self.n_scores - 1, 1)
        _derive_softmax(self.y, score, factor, weights, gradients, hessians)


def _log_priors(y: np.ndarray, weights: np.ndarray, n_classes: int) -> np.ndarray:
    priors = np.bincount(y.astype(np.intp), weights, n_classes) / weights.sum()
    return np.log(np.maximum(priors, SMALLEST_HESSIAN))


@kernel
def _write_odds_against(y: np.ndarray, scores: np.ndarray, odds: np.ndarray) -> None:
    for row in range(len(y)):
        odds[row] = exp((1 - 2 * y[row]) * scores[row])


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
def _sum_odds(scores: np.ndarray, top: np.ndarray, sums: np.ndarray) -> None:
    """The odds are against each row's most probable class, so that none overflows."""
    for row in range(len(sums)):
        sums[row] = 0.0
    for of_class in scores:
        for row in range(len(sums)):
            sums[row] += exp(of_class[row] - top[row])


@kernel
def _write_probabilities(
    scores: np.ndarray, top: np.ndarray, sums: np.ndarray, probabilities: np.ndarray
) -> None:
    for row in range(len(sums)):
        probabilities[row] = exp(scores[row] - top[row]) / sums[row]


@kernel
def _derive_softmax(
    y: np.ndarray, score: int, factor: float, weights: np.ndarray, gradients: np.ndarray, hessians: np.ndarray
) -> None:
    """`gradients` starts as the class's probabilities."""
    for row in range(len(y)):
        probability = gradients[row]
        gradients[row] = weights[row] * (probability - (1.0 if y[row] == score else 0.0))
        hessians[row] = weights[row] * max(factor * probability * (1 - probability), SMALLEST_HESSIAN)
