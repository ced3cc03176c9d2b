"""A loss that the user gives as a function."""

import numpy as np
from numpy.typing import ArrayLike

from hornbeam.learn.boosting.losses.base import SMALLEST_HESSIAN, Loss, weighted_sum
from hornbeam.learn.settings import LossFunction
from hornbeam.model.ensemble import Link
from hornbeam.runtime.arrays import read_only
from hornbeam.runtime.errors import InputError

_LARGEST_DERIVATIVE = 1e140  # Sums of squares stay finite.


class Custom(Loss):
    """The function gives derivatives but no loss, so the loss is counted from 0 at the first scores.

    Each move changes it by the mean of the gradients before and after, times the move: the trapezoid rule.
    """

    def __init__(
        self, y: np.ndarray, weights: np.ndarray, function: LossFunction, link: Link, n_scores: int
    ) -> None:
        super().__init__(y, weights)
        self.link = link
        self.n_scores = n_scores
        self._function = function
        self._loss = 0.0
        self._scores: np.ndarray | None = None

    def best_constant(self) -> np.ndarray:
        return self.best_constant_beside(np.zeros((self.n_scores, len(self.y))))

    def move_to(self, scores: np.ndarray) -> float:
        gradients, self._hessians = self._call(scores)
        _check(gradients, self._hessians)
        if self._scores is None:
            self._scores = scores.copy()
        else:
            moves = np.subtract(scores, self._scores, out=self._scores)
            moves *= np.add(self._gradients, gradients, out=self._gradients)
            self._loss += sum(weighted_sum(move, self.weights) for move in moves) / (2 * self._total_weight)
            self._scores[:] = scores
        self._gradients: np.ndarray = gradients
        return self._loss

    def derive(self, score: int, weights: np.ndarray, gradients: np.ndarray, hessians: np.ndarray) -> None:
        np.multiply(self._gradients[score], weights, out=gradients)
        np.maximum(self._hessians[score], SMALLEST_HESSIAN, out=hessians)
        hessians *= weights

    def _sum_derivatives(self, scores: np.ndarray) -> np.ndarray:
        """Unchecked, since a step that is only tried may go too far."""
        return np.array([(part * self.weights).sum(axis=1) for part in self._call(scores)])

    def _call(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The function's arrays have a row for each row of X, as in LightGBM and XGBoost, and ours a column."""
        raw_score = scores[0].copy() if self.n_scores == 1 else scores.T.copy()
        returned = self._function(read_only(self.y), raw_score)
        if not isinstance(returned, tuple | list) or len(returned) != 2:
            raise InputError("The {loss} function must return two arrays: (gradient, hessian).")
        return _read(returned[0], "gradient", raw_score.shape), _read(returned[1], "hessian", raw_score.shape)


def _read(returned: ArrayLike, name: str, shape: tuple[int, ...]) -> np.ndarray:
    """A copy, since a function may use its arrays again."""
    try:
        values = np.asarray(returned, np.float64)
    except (TypeError, ValueError):
        raise InputError("The {name} from the {loss} function must hold numbers.", name=name) from None
    if values.shape != shape:
        raise InputError(
            "The {name} from the {loss} function has the shape {shape}, but raw_score has {wanted}.",
            name=name,
            shape=values.shape,
            wanted=shape,
        )
    return np.array(values.T, order="C", ndmin=2)


def _check(gradients: np.ndarray, hessians: np.ndarray) -> None:
    for name, values, least in ("gradient", gradients, -_LARGEST_DERIVATIVE), ("hessian", hessians, 0.0):
        if not (values.min() >= least and values.max() <= _LARGEST_DERIVATIVE):
            score, row = np.argwhere(~((values >= least) & (values <= _LARGEST_DERIVATIVE)))[0]
            raise InputError(
                "The {name} from the {loss} function is {value} in {row}. It must be {wanted}.",
                name=name,
                value=values[score, row],
                row=row,
                wanted="finite, not NaN" if least else "finite, and not NaN or negative",
            )
    if not hessians.any():
        raise InputError(
            "The hessian from the {loss} function is 0 in every row. If it has none, return ones."
        )
