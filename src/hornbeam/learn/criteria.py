"""The criteria by which binary trees are grown and pruned.

A criterion is a loss. A leaf's value is the mean or the median of its targets, whichever makes that loss
least; its *cost* is the weighted sum of its rows' losses; and a split's *gain* is the cost that it removes.
Pruning measures the same loss on held-out rows. Each class counts as a target that is 0 or 1, which makes
Gini a squared error and entropy a Poisson deviance.

A new criterion needs a number among the losses, a branch in `row_loss` and a line in `CRITERIA`. The mean must
be what makes its loss least, as for any deviance: `cart.mean_costs` relies on that, and would give another loss,
such as Huber's, wrong costs. Medians serve the absolute error alone.

Its columns are then sorted and each cut is costed row by row. It is several times quicker if it also has a gain
from sums, as below, in `cart.gains`.
"""

import math
from typing import NamedTuple

from hornbeam.runtime.jit import inline, routine
from hornbeam.runtime.lanes import Lanes, log, maximum

SQUARED, DEVIANCE, ABSOLUTE = range(3)
"""The losses."""

TINY = 1e-300


class Criterion(NamedTuple):
    loss: int
    uses_median: bool = False
    """Whether a leaf's value is the median, rather than the mean."""
    gain_from_sums: bool = False
    """Whether a cut's gain follows from its left side's sums. It must be convex in them, to bound a bucket."""
    predicts_rates: bool = False
    """Whether targets must not be negative, and predictions must be above zero."""
    unit: float = 1.0
    """The impurity that is reported for one unit of the loss."""


_ENTROPY = Criterion(DEVIANCE, gain_from_sums=True, unit=1 / math.log(2))
CRITERIA = {
    "gini": Criterion(SQUARED, gain_from_sums=True),
    "entropy": _ENTROPY,
    "log_loss": _ENTROPY,
    "squared_error": Criterion(SQUARED, gain_from_sums=True),
    "poisson": Criterion(DEVIANCE, gain_from_sums=True, predicts_rates=True),
    "absolute_error": Criterion(ABSOLUTE, uses_median=True),
}


@inline
def row_loss(loss: int, target: float, prediction: float) -> float:
    if loss == SQUARED:
        return (target - prediction) * (target - prediction)
    if loss == DEVIANCE:
        return _half_deviance(target, max(prediction, TINY))
    if loss == ABSOLUTE:
        return abs(target - prediction)
    return math.nan


@routine
def _half_deviance(target: float, rate: float) -> float:
    error = target - rate
    if target == 0:
        return rate
    if abs(error) < rate / 2:  # The two terms nearly cancel, so the logarithm needs all its digits.
        return target * math.log1p(error / rate) - error
    return target * (math.log(target) - math.log(rate)) - error


# Gains from sums. A node of weight `total` sends `weight` to the left, where the weighted residuals, each a
# target less the node's mean, add up to `residual`. On the right they add up to minus that. A gain that comes
# as a numerator and a denominator can be compared without dividing.


@inline
def balance(total: float, weight: Lanes) -> Lanes:
    """left * right / total, kept above zero where one side's weight is lost in the rounding of the other's."""
    return maximum(weight * (total - weight) * (1 / total), total * 1e-16)


@inline
def squared_gain(total: float, weight: Lanes, residual: Lanes) -> tuple[Lanes, Lanes]:
    return residual * residual, balance(total, weight)


@routine
def deviance_gain(total: float, weight: Lanes, residual: Lanes, mean: Lanes) -> Lanes:
    return _side_gain(weight * mean, residual) + _side_gain((total - weight) * mean, 0.0 - residual)


@inline
def _side_gain(expected: Lanes, residual: Lanes) -> Lanes:
    observed = maximum(expected + residual, TINY)
    return observed * log(observed / maximum(expected, observed * 1e-16))


@inline
def shrunk_gain(
    left_sum: Lanes, left_weight: Lanes, total: float, weight: float, l2: float
) -> tuple[Lanes, Lanes]:
    """Squared error, where a leaf's value is its sum s over w + l2, and so saves s^2 / (w + l2).

    The node's sum is `total`, and its weight `weight`.
    """
    left = left_weight + l2
    right = weight - left_weight + l2
    right_sum = total - left_sum
    unsplit = total * total / (weight + l2)
    return left_sum * left_sum * right + right_sum * right_sum * left - left * right * unsplit, left * right
