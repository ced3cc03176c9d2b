"""What boosting needs from a loss."""

import copy
from abc import ABC, abstractmethod
from typing import Self

import numpy as np

from hornbeam.learn.boosting.losses.summing import weighted_sum
from hornbeam.model.ensemble import Link
from hornbeam.runtime.jit import kernel

SMALLEST_HESSIAN = 1e-16  # A row with none would not be counted.
_NEWTON_TRIES = 30
_SETTLED = 1e-9


class Loss(ABC):
    """A loss on one set of rows. Scores are (scores, rows), and the weights' mean is about 1.

    Each round calls `move_to` once, and then `derive` and `leaf_steps` for each score, perhaps on several
    threads at once. A subclass keeps whatever `move_to` works out that the other two can use. Its loops
    over rows are each a `row_pass`, so that all threads share them.
    """

    link = Link.IDENTITY
    n_scores = 1
    scale = 1.0
    """What `derive` multiplies the true derivatives by."""

    def __init__(self, y: np.ndarray, weights: np.ndarray) -> None:
        self._total_weight = weights.sum()
        self._take_rows(y, weights, np.empty(len(y)))

    @abstractmethod
    def best_constant(self) -> np.ndarray:
        """The scores to start from."""

    @abstractmethod
    def move_to(self, scores: np.ndarray) -> float:
        """Take the scores at which the next derivatives are wanted. Returns the mean loss there."""

    @abstractmethod
    def derive(self, score: int, weights: np.ndarray, gradients: np.ndarray, hessians: np.ndarray) -> None:
        """Write each row's derivatives by one score, times its weight in this round."""

    def leaf_steps(
        self, score: int, newton_steps: np.ndarray, leaves: np.ndarray, weights: np.ndarray, rate: float
    ) -> np.ndarray:
        """A new array of what each node adds to the score, given its Newton step and each row's leaf."""
        return rate * newton_steps

    def check_targets(self, fitting: bool) -> None:  # noqa: B027
        """Raise if the loss has no meaning for y. Rows that are only scored may be held to less."""

    def best_constant_beside(self, offset: np.ndarray) -> np.ndarray:
        """The same as `best_constant`, for scores that are added to an offset.

        This is Newton's method, with the step halved whenever it fails to shrink the gradient.
        """
        constant = np.zeros(self.n_scores)
        with np.errstate(all="ignore"):
            gradient, hessian = self._sum_derivatives(offset)
            step = -gradient / hessian
            for _ in range(_NEWTON_TRIES):
                if not _SETTLED * np.abs(constant).max() < np.abs(step).max() < np.inf:
                    break
                new_gradient, hessian = self._sum_derivatives(offset + (constant + step)[:, None])
                if np.linalg.norm(new_gradient) < np.linalg.norm(gradient):
                    constant += step
                    gradient = new_gradient
                    step = -gradient / hessian
                else:
                    step /= 2
        return constant

    def _sum_derivatives(self, scores: np.ndarray) -> np.ndarray:
        """(2, scores): the sums of the gradients and of the hessians."""
        self.move_to(scores)
        derivatives = np.empty((2, len(self.y)))
        sums = np.empty((2, self.n_scores))
        for score in range(self.n_scores):
            self.derive(score, self.weights, *derivatives)
            sums[:, score] = derivatives.sum(axis=1)
        return sums

    def on_rows(self, y: np.ndarray, weights: np.ndarray, total_weight: float, scratch: np.ndarray) -> Self:
        """The same loss on some rows of a set that weighs `total_weight`. The means of its parts add up."""
        part = copy.copy(self)
        part._total_weight = total_weight
        part._take_rows(y, weights, scratch)
        return part

    def _take_rows(self, y: np.ndarray, weights: np.ndarray, scratch: np.ndarray) -> None:
        self.y = y
        self.weights = weights
        self._scratch = scratch  # A float for each row.

    def _mean(self, values: np.ndarray) -> float:
        return weighted_sum(len(values), values, self.weights) / self._total_weight


class ExponentialLoss(Loss):
    """A loss whose hessian grows at most by the factor e^s over a step s, so that a safe step is known.

    Where Newton's step is r, a step s changes the loss by at most hessian * (e^s - 1 - s - r s). That is
    below zero up to s = log(1 + 1.8 r), so no learning rate or rare class can make the loss rise. A leaf that
    holds only rows of a class with probability 0.001 has r = 1000, and steps by 7.5.
    """

    _share_of_safe_step = 1.0

    def leaf_steps(
        self, score: int, newton_steps: np.ndarray, leaves: np.ndarray, weights: np.ndarray, rate: float
    ) -> np.ndarray:
        steps = newton_steps.copy()
        _bound_steps(steps, rate, self._share_of_safe_step)
        return steps


@kernel
def _bound_steps(steps: np.ndarray, rate: float, share_of_safe_step: float) -> None:
    for node in range(len(steps)):
        size = abs(steps[node])
        steps[node] = np.copysign(min(rate * size, share_of_safe_step * np.log1p(1.8 * size)), steps[node])
