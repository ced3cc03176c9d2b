"""The losses that gradient boosting lowers. Scores are (scores, rows) here, and weights are about 1."""

import copy
from typing import Self

import numpy as np

from hornbeam.learn.boosting.selection import leaf_quantiles
from hornbeam.model.ensemble import Link
from hornbeam.runtime.jit import kernel
from hornbeam.runtime.lanes import lane_sum, quad
from hornbeam.runtime.simd import load

_CACHED_ROWS = 2**13
_FLATTEST = 1e-16
_LARGEST_EXPONENT = 700.0


class Loss:
    """Half the squared error, and the form of every loss. One is made for each set of rows."""

    link = Link.IDENTITY

    def __init__(self, y: np.ndarray, weights: np.ndarray) -> None:
        self._total = weights.sum()
        self._take_rows(y, weights, np.empty(len(y)))

    def part(self, y: np.ndarray, weights: np.ndarray, total: float, scratch: np.ndarray) -> Self:
        """The same loss on some rows of a set that weighs `total`. The means of its parts add up."""
        part = copy.copy(self)
        part._total = total
        part._take_rows(y, weights, scratch)
        return part

    def _take_rows(self, y: np.ndarray, weights: np.ndarray, scratch: np.ndarray) -> None:
        self.y, self.weights, self._errors = y, weights, scratch

    def best_constant(self) -> np.ndarray:
        """The scores to start from."""
        return np.array([self.y[0] + self._mean(self.y - self.y[0])])

    def move_to(self, scores: np.ndarray) -> float:
        """Take the scores at which the next derivatives are wanted. Returns the mean loss there."""
        np.subtract(self.y, scores[0], out=self._errors)
        return self._mean(np.square(self._errors)) / 2

    def derive(self, score: int, weights: np.ndarray, residuals: np.ndarray, curvatures: np.ndarray) -> None:
        np.multiply(self._errors, weights, out=residuals)
        curvatures[:] = weights

    def steps(self, newton: np.ndarray, ends: np.ndarray, weights: np.ndarray, rate: float) -> np.ndarray:
        """What each leaf adds to the score, given its Newton step and each row's leaf."""
        return rate * newton

    def _mean(self, values: np.ndarray) -> float:
        return _weighted_sum(values, self.weights) / self._total


class Quantile(Loss):
    """The pinball loss. It has no curvature, so trees are fitted to its slope and the leaves set afterwards."""

    def __init__(self, y: np.ndarray, weights: np.ndarray, level: float) -> None:
        super().__init__(y, weights)
        self.level = level

    def best_constant(self) -> np.ndarray:
        return leaf_quantiles(self.y, self.weights, self.level)

    def move_to(self, scores: np.ndarray) -> float:
        np.subtract(self.y, scores[0], out=self._errors)
        return self._mean(self._errors * self._slopes())

    def derive(self, score: int, weights: np.ndarray, residuals: np.ndarray, curvatures: np.ndarray) -> None:
        np.multiply(self._slopes(), weights, out=residuals)
        curvatures[:] = weights

    def steps(self, newton: np.ndarray, ends: np.ndarray, weights: np.ndarray, rate: float) -> np.ndarray:
        return rate * leaf_quantiles(self._errors, weights, self.level, ends, len(newton))

    def _slopes(self) -> np.ndarray:
        return (np.sign(self._errors) + (2 * self.level - 1) * (self._errors != 0)) / 2


class Absolute(Quantile):
    def __init__(self, y: np.ndarray, weights: np.ndarray) -> None:
        super().__init__(y, weights, 0.5)

    def _slopes(self) -> np.ndarray:
        return np.sign(self._errors)


class Huber(Absolute):
    """Squared for errors up to their `alpha` quantile, and absolute beyond (Friedman, 2001)."""

    def __init__(self, y: np.ndarray, weights: np.ndarray, alpha: float) -> None:
        super().__init__(y, weights)
        self._alpha, self._knee = alpha, 0.0

    def move_to(self, scores: np.ndarray) -> float:
        sizes = np.abs(np.subtract(self.y, scores[0], out=self._errors))
        # With a knee of 0 nothing would move.
        self._knee = leaf_quantiles(sizes, self.weights, self._alpha)[0] or self._mean(sizes)
        capped = np.minimum(sizes, self._knee)
        return self._mean(capped * (sizes - capped / 2))

    def steps(self, newton: np.ndarray, ends: np.ndarray, weights: np.ndarray, rate: float) -> np.ndarray:
        medians = super().steps(newton, ends, weights, 1.0)
        clipped = np.clip(self._errors - medians[ends], -self._knee, self._knee)
        pulls = np.bincount(ends, weights * clipped, len(newton))
        return rate * (medians + pulls / np.maximum(np.bincount(ends, weights, len(newton)), 1e-300))

    def _slopes(self) -> np.ndarray:
        return np.clip(self._errors, -self._knee, self._knee)


class _Exponential(Loss):
    """A loss whose curvature grows at most by the factor e^s over a step s."""

    _boldness = 1.0

    def steps(self, newton: np.ndarray, ends: np.ndarray, weights: np.ndarray, rate: float) -> np.ndarray:
        steps = newton.copy()
        _bound_steps(steps, rate, self._boldness)
        return steps


class Poisson(_Exponential):
    """Half the Poisson deviance, of the mean exp(score)."""

    link = Link.EXP

    def __init__(self, y: np.ndarray, weights: np.ndarray) -> None:
        super().__init__(y, weights)
        self._unit = max(self._mean(y), 1e-300)  # So that the limits on curvature do not depend on y's unit.

    def _take_rows(self, y: np.ndarray, weights: np.ndarray, scratch: np.ndarray) -> None:
        super()._take_rows(y, weights, scratch)
        self._least = self._mean(y * np.log(np.where(y > 0, y, 1)) - y)

    def best_constant(self) -> np.ndarray:
        return np.log([self._unit])

    def move_to(self, scores: np.ndarray) -> float:
        self._means = np.exp(np.minimum(scores[0], _LARGEST_EXPONENT))
        return self._mean(self._means - self.y * scores[0]) + self._least

    def derive(self, score: int, weights: np.ndarray, residuals: np.ndarray, curvatures: np.ndarray) -> None:
        weights = weights / min(self._unit, 1)
        np.multiply(self.y - self._means, weights, out=residuals)
        np.multiply(np.maximum(self._means, _FLATTEST * self._unit), weights, out=curvatures)


class Logistic(_Exponential):
    """Log loss for two classes, of one score: the log-odds of the second."""

    link = Link.LOGISTIC

    def best_constant(self) -> np.ndarray:
        return np.diff(_log_shares(self.y, self.weights, 2))

    def move_to(self, scores: np.ndarray) -> float:
        odds_against = self._errors
        _margins_against(self.y, scores[0], odds_against)
        np.exp(odds_against, out=odds_against)
        parts = (slice(start, start + _CACHED_ROWS) for start in range(0, len(self.y), _CACHED_ROWS))
        total = sum(_weighted_sum(np.log(odds_against[part] + 1), self.weights[part]) for part in parts)
        return total / self._total

    def derive(self, score: int, weights: np.ndarray, residuals: np.ndarray, curvatures: np.ndarray) -> None:
        _derive_logistic(self.y, self._errors, weights, residuals, curvatures)


class Softmax(_Exponential):
    """Log loss for any number of classes, with a score for each."""

    link = Link.SOFTMAX
    _boldness = 0.5  # All scores move at once, so the gap between two can change by both their steps.

    def __init__(self, y: np.ndarray, weights: np.ndarray, n_classes: int) -> None:
        super().__init__(y, weights)
        self._n_classes = n_classes

    def _take_rows(self, y: np.ndarray, weights: np.ndarray, scratch: np.ndarray) -> None:
        super()._take_rows(y, weights, scratch)
        self._own = y.astype(np.intp) * len(y) + np.arange(len(y))

    def best_constant(self) -> np.ndarray:
        logs = _log_shares(self.y, self.weights, self._n_classes)
        return logs - logs.mean()

    def move_to(self, scores: np.ndarray) -> float:
        """The scores are not copied: a class's own must stay as it is until its derivatives are taken."""
        top, sums = scores.max(axis=0), np.zeros(len(self.y))
        for row in scores:
            sums += np.exp(np.subtract(row, top, out=self._errors), out=self._errors)
        self._scores, self._log_sums = scores, top + np.log(sums)
        return self._mean(self._log_sums - scores.take(self._own))

    def derive(self, score: int, weights: np.ndarray, residuals: np.ndarray, curvatures: np.ndarray) -> None:
        np.exp(np.subtract(self._scores[score], self._log_sums, out=residuals), out=residuals)
        _derive_softmax(self.y, score, weights, residuals, curvatures)


def _log_shares(y: np.ndarray, weights: np.ndarray, n_classes: int) -> np.ndarray:
    return np.log(np.maximum(np.bincount(y.astype(np.intp), weights, n_classes) / weights.sum(), _FLATTEST))


@kernel
def _weighted_sum(values: np.ndarray, weights: np.ndarray) -> float:
    """Not `np.dot`, whose sum depends on BLAS's threads."""
    sums, total = quad(0.0, 0.0, 0.0, 0.0), 0.0
    for row in range(0, len(values) - 3, 4):
        sums += load(values, row) * load(weights, row)
    for row in range(len(values) & ~3, len(values)):
        total += values[row] * weights[row]
    return total + lane_sum(sums)


@kernel
def _bound_steps(steps: np.ndarray, rate: float, boldness: float) -> None:
    """Where Newton's step is r, a step s changes the loss by at most curvature * (e^s - 1 - s - r s). That is
    below zero up to s = log(1 + 1.8 r), so no learning rate or rare class can make the loss rise."""
    for node in range(len(steps)):
        size = abs(steps[node])
        steps[node] = np.copysign(min(rate * size, boldness * np.log1p(1.8 * size)), steps[node])


@kernel
def _margins_against(y: np.ndarray, scores: np.ndarray, margins: np.ndarray) -> None:
    for row in range(len(y)):
        margins[row] = min((1 - 2 * y[row]) * scores[row], _LARGEST_EXPONENT)


@kernel
def _derive_logistic(
    y: np.ndarray,
    odds_against: np.ndarray,
    weights: np.ndarray,
    residuals: np.ndarray,
    curvatures: np.ndarray,
) -> None:
    for row in range(len(y)):
        right = 1 / (1 + odds_against[row])
        wrong = odds_against[row] * right
        residuals[row] = weights[row] * wrong * (2 * y[row] - 1)
        curvatures[row] = weights[row] * max(right * wrong, _FLATTEST)


@kernel
def _derive_softmax(
    y: np.ndarray, score: int, weights: np.ndarray, residuals: np.ndarray, curvatures: np.ndarray
) -> None:
    """`residuals` starts as the class's probabilities."""
    for row in range(len(y)):
        probability = residuals[row]
        residuals[row] = weights[row] * ((y[row] == score) - probability)
        curvatures[row] = weights[row] * max(probability * (1 - probability), _FLATTEST)
