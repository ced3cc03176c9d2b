"""The one figure that `score` gives: accuracy, R squared, or its like for another loss."""

from typing import Any

import numpy as np

from hornbeam.data.targets import Outputs, read_targets
from hornbeam.runtime.errors import InputError


def score_predictions(outputs: Outputs, predicted: np.ndarray, y: Any, sample_weight: Any) -> float:
    truth = read_targets(y, sample_weight, len(predicted), bool(outputs.classes))
    if not outputs.classes:
        return r_squared(truth.y, predicted, truth.weights)
    slots = truth.under(outputs).y.astype(np.intp)
    labels = np.concatenate(outputs.classes, dtype=object)[slots]
    is_right = (labels == predicted.reshape(labels.shape)) & (slots >= 0)
    return float(np.average(is_right.all(axis=1), weights=truth.weights))


def score_quantiles(levels: tuple[float, ...], predicted: np.ndarray, y: Any, sample_weight: Any) -> float:
    """Like R squared, with the pinball loss in place of squares, and averaged over the quantiles."""
    truth = read_targets(y, sample_weight, len(predicted), False)
    y = truth.y[:, 0]
    constants = np.quantile(y, levels, weights=truth.weights, method="inverted_cdf")
    missed = pinball_losses(y, predicted, levels, truth.weights)
    return _share_explained(missed, pinball_losses(y, constants, levels, truth.weights))


def score_rates(rates: np.ndarray, y: Any, sample_weight: Any, exposure: np.ndarray) -> float:
    """Like R squared, with the Poisson deviance of the counts `y` in place of squares."""
    truth = read_targets(y, sample_weight, len(rates), False)
    if truth.y.shape[1] != 1 or truth.y.min() < 0:
        raise InputError("With {exposure}, {y} must be one column of counts, none of them negative.")
    return deviance_explained(truth.y[:, 0], rates, exposure, truth.weights)


def deviance_explained(
    counts: np.ndarray, rates: np.ndarray, exposure: np.ndarray, weights: np.ndarray | None = None
) -> float:
    constant = np.average(counts, weights=weights) / np.average(exposure, weights=weights)
    missed, by_a_constant = (
        np.average(poisson_deviances(counts, own * exposure), weights=weights) for own in (rates, constant)
    )
    return _share_explained(np.array([missed]), np.array([by_a_constant]))


def poisson_deviances(counts: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """Each row's."""
    surprise = np.log(np.where(counts > 0, counts, 1)) - np.log(np.maximum(expected, np.finfo(float).tiny))
    return 2 * (counts * surprise - counts + expected)


def pinball_losses(
    y: np.ndarray, predicted: np.ndarray, levels: tuple[float, ...], weights: np.ndarray | None = None
) -> np.ndarray:
    """The mean loss at each level, of (rows, levels) predictions."""
    errors = y[:, None] - predicted
    return np.average(errors * (np.array(levels) - (errors < 0)), 0, weights)


def r_squared(y: np.ndarray, predicted: np.ndarray, weights: np.ndarray | None = None) -> float:
    """The mean over the outputs. As in scikit-learn, a constant one scores 1 if it is met and 0 if not."""
    if len(y) < 2:
        return float("nan")
    y = y.reshape(len(y), -1)
    predicted = predicted.reshape(len(y), -1)
    if y.shape != predicted.shape:
        raise ValueError(f"y has {y.shape[1]} outputs, but the model has {predicted.shape[1]}.")
    missed = np.average(np.square(y - predicted), 0, weights)
    variance = np.average(np.square(y - np.average(y, 0, weights)), 0, weights)
    return _share_explained(missed, variance)


def _share_explained(missed: np.ndarray, by_a_constant: np.ndarray) -> float:
    unexplained = np.divide(missed, by_a_constant, out=np.sign(missed), where=by_a_constant > 0)
    return float(np.mean(1 - unexplained))
