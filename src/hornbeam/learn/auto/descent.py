"""The predictions of one boosted model as it grows, and the steps that improve them.

Classes are tracked as odds and not as scores. A leaf's step then multiplies its rows' odds by one factor, and no
row needs an exponential. Each leaf moves all scores, so several classes take no more trees than two.
"""

from typing import NamedTuple

import numpy as np

from hornbeam.learn.boosting.losses.classification import class_derivatives
from hornbeam.runtime.jit import inline, routine, unsigned

_LEAST_PROBABILITY = 1e-100
_LONGEST_STEP = 4.0  # Of a class's score, before the learning rate.
_COPIES = 4  # Of each leaf's sums, so that neighbouring rows do not wait for each other.


class Descent(NamedTuple):
    """The training rows come first. Any after them follow the steps, but have no say in them."""

    y: np.ndarray
    weights: np.ndarray  # Of the training rows.
    classifies: bool
    predictions: np.ndarray  # (scores, rows): a number, the odds of the second class, or each class's odds.
    gradients: np.ndarray  # (scores, training rows)
    hessians: np.ndarray
    totals: np.ndarray  # By row: of the classes' odds.
    leaf_sums: np.ndarray
    factors: np.ndarray  # By node: what its step multiplies the odds by.


def start_descent(y: np.ndarray, weights: np.ndarray, classifies: bool, scores: np.ndarray) -> Descent:
    gradients, hessians = np.empty((2, len(scores), len(weights)))
    predictions = np.exp(scores) if classifies else scores.copy()
    room = np.empty(len(y)), np.empty(2 * _COPIES * 256), np.empty(256)
    return Descent(y, weights, classifies, predictions, gradients, hessians, *room)


def held_out_scores(descent: Descent) -> np.ndarray:
    predictions = descent.predictions[:, len(descent.weights) :]
    if not descent.classifies:
        return predictions.copy()
    return np.log(predictions.clip(_LEAST_PROBABILITY, 1 / _LEAST_PROBABILITY))


@routine
def derive(descent: Descent) -> None:
    """Write the derivatives of the squared error or the log loss."""
    y = descent.y
    weights = descent.weights
    if len(descent.predictions) > 1:
        _normalise(descent.predictions, descent.totals)
    for score in range(len(descent.predictions)):
        predictions = descent.predictions[score]
        gradients = descent.gradients[score]
        hessians = descent.hessians[score]
        if not descent.classifies:
            for row in range(len(weights)):
                gradients[row] = weights[row] * (predictions[row] - y[row])
                hessians[row] = weights[row]
            continue
        are_odds = len(descent.predictions) == 1  # Of the second class. Several have been made probabilities.
        own_class = 1 if are_odds else score
        for row in range(len(weights)):
            probability = 1 - 1 / (1 + predictions[row]) if are_odds else predictions[row]
            gradient, hessian = class_derivatives(probability, y[row] == own_class)
            gradients[row] = weights[row] * gradient
            hessians[row] = weights[row] * hessian


@inline
def _normalise(odds: np.ndarray, totals: np.ndarray) -> None:
    for row in range(len(totals)):
        totals[row] = 0.0
    for score in range(len(odds)):
        for row in range(len(totals)):
            totals[row] += odds[score, row]
    for row in range(len(totals)):
        totals[row] = 1 / totals[row]
    for score in range(len(odds)):
        for row in range(len(totals)):
            odds[score, row] = max(odds[score, row] * totals[row], _LEAST_PROBABILITY)


@routine
def take_steps(descent: Descent, leaves: np.ndarray, rate: float, l2: float, steps: np.ndarray) -> None:
    """Move each row by its leaf's Newton step, from all training rows. `steps` gets these, as (nodes, scores)."""
    sums = descent.leaf_sums
    for score in range(len(descent.predictions)):
        _sum_by_leaf(
            descent.gradients[score], descent.hessians[score], leaves, sums[: 2 * _COPIES * len(steps)]
        )
        for node in range(len(steps)):
            gradient = 0.0
            hessian = l2
            for copy in range(_COPIES * node, _COPIES * (node + 1)):
                gradient += sums[2 * copy]
                hessian += sums[2 * copy + 1]
            step = -gradient / hessian
            steps[node, score] = rate * (
                min(max(step, -_LONGEST_STEP), _LONGEST_STEP) if descent.classifies else step
            )
        _move_rows(descent, score, leaves, steps)


@inline
def _move_rows(descent: Descent, score: int, leaves: np.ndarray, steps: np.ndarray) -> None:
    predictions = descent.predictions[score]
    if not descent.classifies:
        for row in range(len(leaves)):
            predictions[row] += steps[leaves[row], score]
        return
    factors = descent.factors
    for node in range(len(steps)):
        factors[node] = np.exp(steps[node, score]) if steps[node, score] else 1.0
    for row in range(len(leaves)):
        predictions[row] *= factors[leaves[row]]


@inline
def _sum_by_leaf(gradients: np.ndarray, hessians: np.ndarray, leaves: np.ndarray, sums: np.ndarray) -> None:
    for at in range(len(sums)):
        sums[at] = 0.0
    for row in range(len(gradients)):
        at = unsigned(2 * (_COPIES * leaves[row] + (row & _COPIES - 1)))
        sums[at] += gradients[row]
        sums[at + unsigned(1)] += hessians[row]
