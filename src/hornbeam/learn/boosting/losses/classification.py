"""Log loss. y holds the classes' numbers."""

import math

import numpy as np

from hornbeam.learn.boosting.losses.base import SMALLEST_HESSIAN, ExponentialLoss
from hornbeam.learn.boosting.losses.exponential import exp
from hornbeam.model.ensemble import Link
from hornbeam.runtime.jit import inline, signed, unsigned
from hornbeam.runtime.lanes import lane_sum, log, maximum, octet, split_exponent
from hornbeam.runtime.row_passes import row_pass
from hornbeam.runtime.simd import load_octet

_LOG_2 = math.log(2)


class Logistic(ExponentialLoss):
    """For two classes, of one score: the log-odds of the second."""

    link = Link.LOGISTIC

    def _take_rows(self, y: np.ndarray, weights: np.ndarray, scratch: np.ndarray) -> None:
        super()._take_rows(y, weights, scratch)
        self._odds_against = scratch
        self._is_weighted = _is_weighted(weights)

    def best_constant(self) -> np.ndarray:
        return np.diff(_log_priors(self.y, self.weights, 2))

    def move_to(self, scores: np.ndarray) -> float:
        total = _measure_logistic(
            len(self.y), self.y, scores[0], self.weights, self._is_weighted, self._odds_against
        )
        return total / self._total_weight

    def derive(self, score: int, weights: np.ndarray, gradients: np.ndarray, hessians: np.ndarray) -> None:
        _derive_logistic(len(self.y), self.y, self._odds_against, weights, gradients, hessians)


class Softmax(ExponentialLoss):
    """For any number of classes, with a score for each.

    K scores have only K - 1 degrees of freedom, so each one's own Newton step is too long by K / (K - 1)
    (Friedman, 2001). The hessians are raised by that factor.
    """

    link = Link.SOFTMAX
    # All scores move at once, so the gap between two can change by both their steps.
    _share_of_safe_step = 0.5

    def __init__(self, y: np.ndarray, weights: np.ndarray, n_classes: int) -> None:
        super().__init__(y, weights)
        self.n_scores = n_classes

    def _take_rows(self, y: np.ndarray, weights: np.ndarray, scratch: np.ndarray) -> None:
        super()._take_rows(y, weights, scratch)
        self._odds: np.ndarray = np.empty((0, 0))
        self._is_weighted = _is_weighted(weights)

    def best_constant(self) -> np.ndarray:
        logs = _log_priors(self.y, self.weights, self.n_scores)
        return logs - logs.mean()

    def move_to(self, scores: np.ndarray) -> float:
        if self._odds.shape != scores.shape:
            self._odds = np.empty(scores.shape)
        total = _measure_softmax(
            len(self.y), self.y, scores, self.weights, self._is_weighted, self._odds, self._scratch
        )
        return total / self._total_weight

    def derive(self, score: int, weights: np.ndarray, gradients: np.ndarray, hessians: np.ndarray) -> None:
        factor = self.n_scores / max(self.n_scores - 1, 1)
        odds = self._odds[score], self._scratch
        _derive_softmax(len(self.y), self.y, score, *odds, factor, weights, gradients, hessians)


def log_loss(y: np.ndarray, weights: np.ndarray, n_classes: int) -> Logistic | Softmax:
    return Logistic(y, weights) if n_classes == 2 else Softmax(y, weights, n_classes)


def _is_weighted(weights: np.ndarray) -> bool:
    return bool(np.any((weights != 0) & (weights != 1)))


def _log_priors(y: np.ndarray, weights: np.ndarray, n_classes: int) -> np.ndarray:
    priors = np.bincount(y.astype(np.intp), weights, n_classes) / weights.sum()
    return np.log(np.maximum(priors, SMALLEST_HESSIAN))


@inline
def class_derivatives(probability: float, is_true_class: bool) -> tuple[float, float]:
    """The gradient and the hessian of a row's log loss, by the score of a class that has this probability."""
    gradient = probability - (1.0 if is_true_class else 0.0)
    return gradient, max(probability * (1 - probability), SMALLEST_HESSIAN)


@inline
def _sum_of_logs(
    values: np.ndarray, plus: float, weights: np.ndarray, is_weighted: bool, rows: range
) -> float:
    """The sum of weights * log(values + plus), of numbers no less than 1.

    Where weights are 0 or 1, the log of a product is far quicker. Keeping its exponent apart stops overflow.
    """
    stop = signed(rows.stop) - signed(rows.stop - rows.start) % 8
    mantissas = octet(1.0)
    logs = octet(0.0)
    for row in range(signed(rows.start), stop, 8):
        eight = load_octet(values, row) + plus
        if is_weighted:
            logs += load_octet(weights, row) * log(eight)
        else:
            mantissas, exponents = split_exponent(mantissas * maximum(eight * load_octet(weights, row), 1.0))
            logs += exponents * _LOG_2
    total = lane_sum(logs + log(mantissas))
    for row in range(stop, signed(rows.stop)):
        total += weights[row] * log(values[row] + plus)
    return total


@row_pass
def _measure_logistic(
    rows: range,
    y: np.ndarray,
    scores: np.ndarray,
    weights: np.ndarray,
    is_weighted: bool,
    odds_against: np.ndarray,
) -> float:
    for row in rows:
        odds_against[row] = exp((1 - 2 * y[row]) * scores[row])
    return _sum_of_logs(odds_against, 1.0, weights, is_weighted, rows)


@row_pass
def _derive_logistic(
    rows: range,
    y: np.ndarray,
    odds_against: np.ndarray,
    weights: np.ndarray,
    gradients: np.ndarray,
    hessians: np.ndarray,
) -> None:
    """From the odds against the true class, which keep their digits however sure the model is."""
    for row in rows:
        right = 1 / (1 + odds_against[row])
        wrong = odds_against[row] * right
        gradients[row] = weights[row] * wrong * (1 - 2 * y[row])
        hessians[row] = weights[row] * max(right * wrong, SMALLEST_HESSIAN)


@row_pass
def _measure_softmax(
    rows: range,
    y: np.ndarray,
    scores: np.ndarray,
    weights: np.ndarray,
    is_weighted: bool,
    odds: np.ndarray,
    sums: np.ndarray,
) -> float:
    """Write each class's odds against the row's top score, so that none overflows, and each row's sum of them."""
    top = sums
    for row in rows:
        top[row] = -np.inf
    for score in range(len(scores)):
        for row in rows:
            top[row] = maximum(top[row], scores[score, row])
    for score in range(len(scores)):
        for row in rows:
            odds[score, row] = exp(scores[score, row] - top[row])
    total = 0.0
    for row in rows:
        total += weights[row] * (top[row] - scores[unsigned(signed(y[row])), row])
        sums[row] = 0.0
    for score in range(len(scores)):
        for row in rows:
            sums[row] += odds[score, row]
    return total + _sum_of_logs(sums, 0.0, weights, is_weighted, rows)


@row_pass
def _derive_softmax(
    rows: range,
    y: np.ndarray,
    score: int,
    odds: np.ndarray,
    sums: np.ndarray,
    factor: float,
    weights: np.ndarray,
    gradients: np.ndarray,
    hessians: np.ndarray,
) -> None:
    for row in rows:
        gradient, hessian = class_derivatives(odds[row] / sums[row], y[row] == score)
        gradients[row] = weights[row] * gradient
        hessians[row] = weights[row] * factor * hessian
