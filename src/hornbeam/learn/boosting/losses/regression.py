"""Losses of the error, which is y less the score."""

from typing import Self

import numpy as np

from hornbeam.learn.boosting.leaf_quantiles import leaf_quantiles
from hornbeam.learn.boosting.leaf_sums import leaf_sums
from hornbeam.learn.boosting.losses.base import Loss
from hornbeam.learn.boosting.losses.summing import absolute, itself, square, sum_of
from hornbeam.runtime.row_passes import row_pass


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
        self._errors = self._scratch
        total = _measure_squared(len(self.y), self.y, scores[0], self.weights, self._errors)
        return total / (2 * self._total_weight)

    def derive(self, score: int, weights: np.ndarray, gradients: np.ndarray, hessians: np.ndarray) -> None:
        _derive_clipped(len(self.y), self._errors, np.inf, weights, gradients, hessians)


class Quantile(ErrorLoss):
    """The pinball loss. It has no hessian, so trees are fitted to its gradient and their leaves set afterwards."""

    def __init__(self, y: np.ndarray, weights: np.ndarray, level: float) -> None:
        super().__init__(y, weights)
        self.level = level
        self._tilt = 2 * level - 1
        self._slope = 0.5  # Half the change in the gradient where the error passes zero.

    def best_constant(self) -> np.ndarray:
        return leaf_quantiles(self.y, self.weights, self.level)

    def move_to(self, scores: np.ndarray) -> float:
        self._errors = self._scratch
        total = _measure_pinball(len(self.y), self.y, scores[0], self.weights, self._tilt, self._errors)
        return self._slope * total / self._total_weight

    def derive(self, score: int, weights: np.ndarray, gradients: np.ndarray, hessians: np.ndarray) -> None:
        _derive_pinball(len(self.y), self._errors, self._tilt, self._slope, weights, gradients, hessians)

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
        _derive_clipped(len(self.y), self._errors, float(self._knee), weights, gradients, hessians)

    def leaf_steps(
        self, score: int, newton_steps: np.ndarray, leaves: np.ndarray, weights: np.ndarray, rate: float
    ) -> np.ndarray:
        """The leaf's median error, plus the mean of the others' clipped distances from it."""
        n_nodes = len(newton_steps)
        medians = leaf_quantiles(self._errors, weights, 0.5, leaves, n_nodes)
        clipped = np.clip(self._errors - medians[leaves], -self._knee, self._knee)
        sums = leaf_sums(weights * clipped, leaves, n_nodes)
        return rate * (medians + sums / np.maximum(leaf_sums(weights, leaves, n_nodes), 1e-300))


@row_pass
def _measure_squared(
    rows: range, y: np.ndarray, scores: np.ndarray, weights: np.ndarray, errors: np.ndarray
) -> float:
    for row in rows:
        errors[row] = y[row] - scores[row]
    return sum_of(square, errors, weights, rows)


@row_pass
def _derive_clipped(
    rows: range,
    errors: np.ndarray,
    knee: float,
    weights: np.ndarray,
    gradients: np.ndarray,
    hessians: np.ndarray,
) -> None:
    """For a loss that is squared up to the knee."""
    for row in rows:
        gradients[row] = -min(max(errors[row], -knee), knee) * weights[row]
        hessians[row] = weights[row]


@row_pass
def _measure_pinball(
    rows: range, y: np.ndarray, scores: np.ndarray, weights: np.ndarray, tilt: float, errors: np.ndarray
) -> float:
    """Twice a row's loss is |error| + tilt * error."""
    for row in rows:
        errors[row] = y[row] - scores[row]
    return sum_of(absolute, errors, weights, rows) + tilt * sum_of(itself, errors, weights, rows)


@row_pass
def _derive_pinball(
    rows: range,
    errors: np.ndarray,
    tilt: float,
    slope: float,
    weights: np.ndarray,
    gradients: np.ndarray,
    hessians: np.ndarray,
) -> None:
    for row in rows:
        by_error = tilt + 1 if errors[row] > 0 else tilt - 1 if errors[row] < 0 else 0.0
        gradients[row] = -slope * by_error * weights[row]
        hessians[row] = weights[row]
