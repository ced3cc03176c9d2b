"""Losses for a positive mean, which is exp(score). Each is half its distribution's deviance."""

import numpy as np

from hornbeam.learn.boosting.losses.base import SMALLEST_HESSIAN, ExponentialLoss
from hornbeam.learn.boosting.losses.exponential import exp, write_exp
from hornbeam.learn.boosting.losses.summing import itself, sum_of, weighted_sum
from hornbeam.model.ensemble import Link
from hornbeam.runtime.errors import InputError
from hornbeam.runtime.row_passes import row_pass


class Deviance(ExponentialLoss):
    """Of a distribution whose variance grows as its mean to some `power`."""

    link = Link.EXP
    power: float
    title: str
    _observed: np.ndarray
    _expected: np.ndarray
    """y and the mean, each times the mean to the 1 - power. `move_to` keeps them up to date."""

    def __init__(self, y: np.ndarray, weights: np.ndarray) -> None:
        super().__init__(y, weights)
        self._mean_y = max(self._mean(y), 1e-300)
        self._typical_hessian = self._mean_y ** (2 - self.power)
        self.scale = 1 / min(self._typical_hessian, 1)  # So that y's unit does not decide what is negligible.

    def check_targets(self, fitting: bool) -> None:
        if self.y[self.weights > 0].min() < 0:
            raise InputError(
                "Some values of {y} are negative, which {title} regression does not allow.", title=self.title
            )
        if fitting and not self._mean(self.y) > 0:
            raise InputError(
                "The sum of {y} is not positive, which {title} regression needs.", title=self.title
            )

    def best_constant(self) -> np.ndarray:
        return np.log([self._mean_y])

    def best_constant_beside(self, offset: np.ndarray) -> np.ndarray:
        middle = self._mean(offset[0])
        observed = self._mean(self.y * _exp(1 - self.power, offset[0] - middle))
        expected = self._mean(_exp(2 - self.power, offset[0] - middle))
        return np.log([observed / expected]) - middle

    def derive(self, score: int, weights: np.ndarray, gradients: np.ndarray, hessians: np.ndarray) -> None:
        least = SMALLEST_HESSIAN * self._typical_hessian
        terms = self._observed, self._expected, self.power
        _derive(len(self.y), *terms, least, self.scale, weights, gradients, hessians)


class Poisson(Deviance):
    power = 1.0
    title = "Poisson"

    def _take_rows(self, y: np.ndarray, weights: np.ndarray, scratch: np.ndarray) -> None:
        super()._take_rows(y, weights, scratch)
        self._constant = self._mean(y * np.log(np.where(y > 0, y, 1)) - y)
        self._weighted_y = y * (weights / self._total_weight)
        self._observed = y
        self._expected = scratch

    def move_to(self, scores: np.ndarray) -> float:
        _exp(1, scores[0], self._expected)
        return (
            self._mean(self._expected)
            - weighted_sum(len(self.y), scores[0], self._weighted_y)
            + self._constant
        )


class Tweedie(Deviance):
    """For a power between 1 and 2: amounts that are often exactly zero."""

    title = "Tweedie"

    def __init__(self, y: np.ndarray, weights: np.ndarray, power: float) -> None:
        self.power = float(power)
        super().__init__(y, weights)

    def _take_rows(self, y: np.ndarray, weights: np.ndarray, scratch: np.ndarray) -> None:
        super()._take_rows(y, weights, scratch)
        self._observed = scratch
        self._expected = np.empty(len(y))
        self._constant = self._mean(np.abs(y) ** (2 - self.power)) / ((1 - self.power) * (2 - self.power))

    def move_to(self, scores: np.ndarray) -> float:
        observed = _observe(len(self.y), self.y, scores[0], self.power, self.weights, self._observed)
        expected = self._mean(_exp(2 - self.power, scores[0], self._expected))
        return observed / self._total_weight / (self.power - 1) + expected / (2 - self.power) + self._constant


class Gamma(Deviance):
    power = 2.0
    title = "gamma"

    def _take_rows(self, y: np.ndarray, weights: np.ndarray, scratch: np.ndarray) -> None:
        super()._take_rows(y, weights, scratch)
        self._constant = -1 - self._mean(np.log(np.where(y > 0, y, 1)))
        self._observed = scratch
        self._expected = np.ones(len(y))

    def check_targets(self, fitting: bool) -> None:
        if (least := self.y[self.weights > 0].min()) <= 0:
            raise InputError(
                "Gamma regression needs a positive {y}, but its least value is {least:g}. {loss=} allows zeros.",
                least=least,
                loss="tweedie",
            )

    def move_to(self, scores: np.ndarray) -> float:
        observed = _observe(len(self.y), self.y, scores[0], self.power, self.weights, self._observed)
        return observed / self._total_weight + self._mean(scores[0]) + self._constant


def _exp(factor: float, exponents: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
    out = np.empty(len(exponents)) if out is None else out
    write_exp(len(out), exponents, float(factor), out)
    return out


@row_pass
def _observe(
    rows: range, y: np.ndarray, scores: np.ndarray, power: float, weights: np.ndarray, observed: np.ndarray
) -> float:
    """Write `observed`, and return its weighted sum."""
    for row in rows:
        observed[row] = y[row] * exp((1 - power) * scores[row])
    return sum_of(itself, observed, weights, rows)


@row_pass
def _derive(
    rows: range,
    observed: np.ndarray,
    expected: np.ndarray,
    power: float,
    least_hessian: float,
    scale: float,
    weights: np.ndarray,
    gradients: np.ndarray,
    hessians: np.ndarray,
) -> None:
    for row in rows:
        weight = weights[row] * scale
        gradients[row] = (expected[row] - observed[row]) * weight
        hessians[row] = max((power - 1) * observed[row] + (2 - power) * expected[row], least_hessian) * weight
