"""A loss that the user gives as a function."""

from typing import NoReturn

import numpy as np
from numpy.typing import ArrayLike

from hornbeam.learn.boosting.losses.base import SMALLEST_HESSIAN, Loss
from hornbeam.learn.settings import LossFunction
from hornbeam.model.ensemble import Link
from hornbeam.runtime.arrays import read_only
from hornbeam.runtime.errors import InputError
from hornbeam.runtime.row_passes import row_pass

_LARGEST_DERIVATIVE = 1e140  # Sums of squares stay finite.
_ANY_OUT_OF_RANGE, _ANY_HESSIAN = range(2)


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
        self._has_moved = False
        self._scores, self._gradients, self._hessians = np.zeros((3, n_scores, len(y)))

    def best_constant(self) -> np.ndarray:
        return self.best_constant_beside(np.zeros_like(self._scores))

    def move_to(self, scores: np.ndarray) -> float:
        gradients, hessians = self._call(scores)
        new = scores, gradients, hessians
        kept = self._scores, self._gradients, self._hessians
        findings = np.zeros(2, bool)
        change = _take_in(len(self.weights), *new, self.weights, *kept, findings)
        if findings[_ANY_OUT_OF_RANGE] or not findings[_ANY_HESSIAN]:
            _refuse(gradients, hessians)
        if self._has_moved:
            self._loss += change / self._total_weight
        self._has_moved = True
        return self._loss

    def derive(self, score: int, weights: np.ndarray, gradients: np.ndarray, hessians: np.ndarray) -> None:
        _weigh(len(weights), self._gradients[score], self._hessians[score], weights, gradients, hessians)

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
    return np.ascontiguousarray(np.atleast_2d(values.T))


@row_pass
def _weigh(
    rows: range,
    plain_gradients: np.ndarray,
    plain_hessians: np.ndarray,
    weights: np.ndarray,
    gradients: np.ndarray,
    hessians: np.ndarray,
) -> None:
    for row in rows:
        gradients[row] = plain_gradients[row] * weights[row]
        hessians[row] = plain_hessians[row] * weights[row]


@row_pass
def _take_in(
    rows: range,
    scores: np.ndarray,
    gradients: np.ndarray,
    hessians: np.ndarray,
    weights: np.ndarray,
    kept_scores: np.ndarray,
    kept_gradients: np.ndarray,
    kept_hessians: np.ndarray,
    findings: np.ndarray,
) -> float:
    """Keep the new arrays, and note what is found in them. Returns the change in the loss since those kept."""
    change = 0.0
    are_in_range = True
    any_hessian = False
    for score in range(len(scores)):
        for row in rows:
            gradient = gradients[score, row]
            hessian = hessians[score, row]
            are_in_range &= (
                (abs(gradient) <= _LARGEST_DERIVATIVE) & (hessian >= 0) & (hessian <= _LARGEST_DERIVATIVE)
            )
            any_hessian |= hessian > 0
            move = scores[score, row] - kept_scores[score, row]
            change += weights[row] * move * (kept_gradients[score, row] + gradient)
            kept_scores[score, row] = scores[score, row]
            kept_gradients[score, row] = gradient
            kept_hessians[score, row] = max(hessian, SMALLEST_HESSIAN)
    if not are_in_range:
        findings[_ANY_OUT_OF_RANGE] = True
    if any_hessian and not findings[_ANY_HESSIAN]:  # Each write would take the flag from the other cores.
        findings[_ANY_HESSIAN] = True
    return change / 2


def _refuse(gradients: np.ndarray, hessians: np.ndarray) -> NoReturn:
    for name, values, least in ("gradient", gradients, -_LARGEST_DERIVATIVE), ("hessian", hessians, 0.0):
        if len(wrong := np.argwhere(~((values >= least) & (values <= _LARGEST_DERIVATIVE)))):
            score, row = wrong[0]
            raise InputError(
                "The {name} from the {loss} function is {value} in {row}. It must be {wanted}. "
                "If it grew from round to round, lower {learning_rate}.",
                name=name,
                value=values[score, row],
                row=row,
                wanted=f"below {_LARGEST_DERIVATIVE:g} in size, and not NaN"
                + ("" if least else " or negative"),
            )
    raise InputError("The hessian from the {loss} function is 0 in every row. If it has none, return ones.")
