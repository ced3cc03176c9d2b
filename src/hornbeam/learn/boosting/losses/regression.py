"""Losses of the error, which is y less the score."""

from typing import Self

import numpy as np

from hornbeam.learn.boosting.leaf_quantiles import leaf_quantiles
from hornbeam.learn.boosting.losses.base import Loss
from hornbeam.runtime.jit import inline, kernel
from hornbeam.runtime.lanes import Lanes, lane_sum, maximum, quad
from hornbeam.runtime.simd import load


class ErrorLoss(Loss):
    """A loss that depends on the error alone, so that an offset might as well be taken from y."""

    def best_constant_beside(self, offset: np.ndarray) -> np.ndarray:
        return self._shifted(offset[0]).best_constant()

    def _shifted(self, offset: np.ndarray) -> Self:
        return self.on_rows(self.y - offset, self.weights, self._total_weight, self._scratch)


class SquaredError(ErrorLoss):
    """Half the squared error."""

    def best_constant(self) -> np.ndarray:
        return np.array([self.y[0] + self._mean(self.y - self.y[0])])  # Exact for a constant y.

    def move_to(self, scores: np.ndarray) -> float:
        self._scores = scores[0]  # Not copied: they stay as they are until their derivatives are taken.
        return _sum_squared_errors(self.y, self._scores, self.weights) / (2 * self._total_weight)

    def derive(self, score: int, weights: np.ndarray, gradients: np.ndarray, hessians: np.ndarray) -> None:
        _derive_squared(self.y, self._scores, weights, gradients, hessians)


class Quantile(ErrorLoss):
    """The pinball loss. It has no hessian, so trees are fitted to its gradient and their leaves set afterwards."""

    def __init__(self, y: np.ndarray, weights: np.ndarray, level: float) -> None:
        super().__init__(y, weights)
        self.level = level
        self._slope = 0.5  # Half the change in the gradient where the error passes zero.

    def best_constant(self) -> np.ndarray:
        return leaf_quantiles(self.y, self.weights, self.level)

    def move_to(self, scores: np.ndarray) -> float:
        self._errors = np.subtract(self.y, scores[0], out=self._scratch)
        return self._slope * _sum_pinball(self._errors, self.weights, self.level) / self._total_weight

    def derive(self, score: int, weights: np.ndarray, gradients: np.ndarray, hessians: np.ndarray) -> None:
        _derive_pinball(self._errors, weights, self.level, self._slope, gradients)
        hessians[:] = weights

    def leaf_steps(
        self, score: int, newton_steps: np.ndarray, leaves: np.ndarray, weights: np.ndarray, rate: float
    ) -> np.ndarray:
        return rate * leaf_quantiles(self._errors, weights, self.level, leaves, len(newton_steps))


class AbsoluteError(Quantile):
    def __init__(self, y: np.ndarray, weights: np.ndarray) -> None:
        super().__init__(y, weights, 0.5)
        self._slope = 1.0


class Huber(ErrorLoss):
    """Squared for errors up to their `alpha` quantile, and absolute beyond (Friedman, 2001)."""

    def __init__(self, y: np.ndarray, weights: np.ndarray, alpha: float) -> None:
        super().__init__(y, weights)
        self._alpha = alpha

    def best_constant(self) -> np.ndarray:
        return leaf_quantiles(self.y, self.weights, 0.5)

    def move_to(self, scores: np.ndarray) -> float:
        self._errors = np.subtract(self.y, scores[0], out=self._scratch)
        sizes = np.abs(self._errors)
        # With a knee of 0 nothing would move.
        self._knee = leaf_quantiles(sizes, self.weights, self._alpha)[0] or self._mean(sizes)
        capped = np.minimum(sizes, self._knee)
        return self._mean(capped * (sizes - capped / 2))

    def derive(self, score: int, weights: np.ndarray, gradients: np.ndarray, hessians: np.ndarray) -> None:
        np.clip(self._errors, -self._knee, self._knee, out=gradients)
        gradients *= -weights
        hessians[:] = weights

    def leaf_steps(
        self, score: int, newton_steps: np.ndarray, leaves: np.ndarray, weights: np.ndarray, rate: float
    ) -> np.ndarray:
        """The leaf's median error, plus the mean of the others' clipped distances from it."""
        n_nodes = len(newton_steps)
        medians = leaf_quantiles(self._errors, weights, 0.5, leaves, n_nodes)
        clipped = np.clip(self._errors - medians[leaves], -self._knee, self._knee)
        sums = np.bincount(leaves, weights * clipped, n_nodes)
        return rate * (medians + sums / np.maximum(np.bincount(leaves, weights, n_nodes), 1e-300))


@kernel
def _sum_squared_errors(y: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> float:
    sums = quad(0.0, 0.0, 0.0, 0.0)
    for row in range(0, len(y) - 3, 4):
        errors = load(y, row) - load(scores, row)
        sums += errors * errors * load(weights, row)
    rest = 0.0
    for row in range(len(y) & ~3, len(y)):
        rest += (y[row] - scores[row]) ** 2 * weights[row]
    return rest + lane_sum(sums)


@kernel
def _derive_squared(
    y: np.ndarray, scores: np.ndarray, weights: np.ndarray, gradients: np.ndarray, hessians: np.ndarray
) -> None:
    for row in range(len(y)):
        gradients[row] = (scores[row] - y[row]) * weights[row]
        hessians[row] = weights[row]


@inline
def _pinball(error: Lanes, level: float) -> Lanes:
    return maximum(error * (2 * level), error * (2 * level - 2))


@inline
def _pinball_slope(error: float, level: float) -> float:
    """Twice the derivative by the error."""
    tilt = 2 * level - 1
    return tilt + 1 if error > 0 else tilt - 1 if error < 0 else 0.0


@kernel
def _sum_pinball(errors: np.ndarray, weights: np.ndarray, level: float) -> float:
    """Twice the weighted sum of the losses."""
    sums = quad(0.0, 0.0, 0.0, 0.0)
    for row in range(0, len(errors) - 3, 4):
        sums += _pinball(load(errors, row), level) * load(weights, row)
    rest = 0.0
    for row in range(len(errors) & ~3, len(errors)):
        rest += _pinball(errors[row], level) * weights[row]
    return rest + lane_sum(sums)


@kernel
def _derive_pinball(
    errors: np.ndarray, weights: np.ndarray, level: float, slope: float, gradients: np.ndarray
) -> None:
    for row in range(len(errors)):
        gradients[row] = -slope * _pinball_slope(errors[row], level) * weights[row]
