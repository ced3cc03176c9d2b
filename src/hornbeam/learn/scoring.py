"""The one figure that `score` gives: accuracy, or R squared."""

from typing import Any

import numpy as np

from hornbeam.data.targets import Outputs, read_targets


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
