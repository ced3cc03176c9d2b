"""Log loss. y holds the classes' numbers."""

import math

import numpy as np

from hornbeam.learn.boosting.losses.base import SMALLEST_HESSIAN, ExponentialLoss
from hornbeam.learn.boosting.losses.exponential import exp
from hornbeam.learn.boosting.losses.summing import sum_of
from hornbeam.model.ensemble import Link
from hornbeam.runtime.jit import inline, signed, unsigned
from hornbeam.runtime.lanes import Lanes, lane_sum, log, quad, split_exponent
from hornbeam.runtime.row_passes import row_pass
from hornbeam.runtime.simd import load

_LOG_2 = math.log(2)


class Logistic(ExponentialLoss):
    """For two classes, of one score: the log-odds of the second."""

    link = Link.LOGISTIC

    def _take_rows(self, y: np.ndarray, weights: np.ndarray, scratch: np.ndarray) -> None:
        super()._take_rows(y, weights, scratch)
        self._odds_against = scratch
        self._is_weighted = bool(np.any((weights != 0) & (weights != 1)))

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
        self._top = np.empty(len(y))

    def best_constant(self) -> np.ndarray:
        logs = _log_priors(self.y, self.weights, self.n_scores)
        return logs - logs.mean()

    def move_to(self, scores: np.ndarray) -> float:
        """The scores are not copied: a class's own must stay as it is until its derivatives are taken."""
        self._scores = scores
        self._sums = self._scratch
        total = _measure_softmax(len(self.y), self.y, scores, self.weights, self._top, self._sums)
        return total / self._total_weight

    def derive(self, score: int, weights: np.ndarray, gradients: np.ndarray, hessians: np.ndarray) -> None:
        factor = self.n_scores / max(self.n_scores - 1, 1)
        odds = self._scores[score], self._top, self._sums
        _derive_softmax(len(self.y), self.y, score, *odds, factor, weights, gradients, hessians)


def log_loss(y: np.ndarray, weights: np.ndarray, n_classes: int) -> Logistic | Softmax:
    return Logistic(y, weights) if n_classes == 2 else Softmax(y, weights, n_classes)


def _log_priors(y: np.ndarray, weights: np.ndarray, n_classes: int) -> np.ndarray:
    priors = np.bincount(y.astype(np.intp), weights, n_classes) / weights.sum()
    return np.log(np.maximum(priors, SMALLEST_HESSIAN))


@inline
def class_derivatives(probability: float, is_true_class: bool) -> tuple[float, float]:
    """The gradient and the hessian of a row's log loss, by the score of a class that has this probability."""
    return probability - (1.0 if is_true_class else 0.0), max(
        probability * (1 - probability), SMALLEST_HESSIAN
    )


@inline
def _log_of_one_plus(value: Lanes) -> Lanes:
    return log(value + 1.0)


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
    if is_weighted:
        return sum_of(_log_of_one_plus, odds_against, weights, rows)
    # The log of a product is three times as quick as a sum of logs. Keeping its exponent apart stops overflow.
    stop = signed(rows.stop) - signed(rows.stop - rows.start) % 4
    mantissas = quad(1.0, 1.0, 1.0, 1.0)
    exponents = quad(0.0, 0.0, 0.0, 0.0)
    for row in range(signed(rows.start), stop, 4):
        mantissas, more = split_exponent(mantissas * (load(odds_against, row) * load(weights, row) + 1.0))
        exponents += more
    rest = sum_of(_log_of_one_plus, odds_against, weights, range(unsigned(stop), rows.stop))
    return lane_sum(log(mantissas) + exponents * _LOG_2) + rest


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
    rows: range, y: np.ndarray, scores: np.ndarray, weights: np.ndarray, top: np.ndarray, sums: np.ndarray
) -> float:
    """`sums` get each row's sum of odds. Those are against its `top` score, so that none overflows."""
    for row in rows:
        top[row] = -np.inf
        sums[row] = 0.0
    for score in range(len(scores)):
        for row in rows:
            top[row] = max(top[row], scores[score, row])
    for score in range(len(scores)):
        for row in rows:
            sums[row] += exp(scores[score, row] - top[row])
    total = sum_of(log, sums, weights, rows)
    for row in rows:
        total += weights[row] * (top[row] - scores[unsigned(signed(y[row])), row])
    return total


@row_pass
def _derive_softmax(
    rows: range,
    y: np.ndarray,
    score: int,
    scores: np.ndarray,
    top: np.ndarray,
    sums: np.ndarray,
    factor: float,
    weights: np.ndarray,
    gradients: np.ndarray,
    hessians: np.ndarray,
) -> None:
    for row in rows:
        gradients[row] = exp(scores[row] - top[row]) / sums[row]
    for row in rows:
        gradient, hessian = class_derivatives(gradients[row], y[row] == score)
        gradients[row] = weights[row] * gradient
        hessians[row] = weights[row] * factor * hessian
