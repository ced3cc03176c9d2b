"""How good predictions are. This does without scikit-learn, which is slow to import."""

from typing import Any

import numpy as np

from hornbeam.learn.ranking_metrics import roc_auc
from hornbeam.learn.scoring import deviance_explained, pinball_losses, poisson_deviances, r_squared
from hornbeam.model.model import Model

Metrics = dict[str, Any]

_TITLES = {
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy",
    "macro_f1": "macro F1",
    "roc_auc": "ROC AUC",
    "log_loss": "log loss",
    "r2": "R2",
    "rmse": "RMSE",
    "mae": "MAE",
    "deviance_explained": "deviance explained",
    "mean_deviance": "mean deviance",
    "pinball_loss": "pinball loss",
    "coverage": "share within the outer quantiles",
}
_IN_UNITS = ("rmse", "mae", "pinball_loss")  # Those of the target.


def number_metrics(
    model: Model,
    truth: np.ndarray,
    values: np.ndarray,
    exposure: np.ndarray | None,
    weights: np.ndarray | None = None,
) -> Metrics:
    """Each kind of regression by its own loss. A rate is not a count, so it has no squared error."""
    if model.quantile_levels:
        return quantile_metrics(truth, values, model.quantile_levels, weights)
    deviance = poisson_metrics(truth, values[:, 0], exposure, weights) if model.predicts_counts else {}
    return deviance | (regression_metrics(truth, values[:, 0], weights) if exposure is None else {})


def regression_metrics(
    truth: np.ndarray, predicted: np.ndarray, weights: np.ndarray | None = None
) -> Metrics:
    errors = predicted - truth
    return {
        "r2": r_squared(truth, predicted, weights) if _varies(truth, weights) else None,
        "rmse": float(np.average(errors**2, weights=weights)) ** 0.5,
        "mae": float(np.average(np.abs(errors), weights=weights)),
    }


def quantile_metrics(
    truth: np.ndarray, predicted: np.ndarray, levels: tuple[float, ...], weights: np.ndarray | None = None
) -> Metrics:
    """Of (rows, levels) predictions. The loss is the mean over the levels."""
    within = (predicted[:, 0] <= truth) & (truth <= predicted[:, -1])
    return {
        "pinball_loss": float(pinball_losses(truth, predicted, levels, weights).mean()),
        "coverage": float(np.average(within, weights=weights)),
    }


def poisson_metrics(
    counts: np.ndarray,
    rates: np.ndarray,
    exposure: np.ndarray | None = None,
    weights: np.ndarray | None = None,
) -> Metrics:
    """The deviance of predicted rates, and the share of a constant rate's deviance that they remove."""
    exposure = np.ones(len(counts)) if exposure is None else exposure
    varies = _varies(counts / exposure, weights)
    return {
        "deviance_explained": deviance_explained(counts, rates, exposure, weights) if varies else None,
        "mean_deviance": float(np.average(poisson_deviances(counts, rates * exposure), weights=weights)),
    }


def _varies(truth: np.ndarray, weights: np.ndarray | None) -> bool:
    """By more than rounding. Otherwise a constant is perfect, and there is nothing to explain."""
    counted = truth if weights is None else truth[weights > 0]
    return bool(np.ptp(counted) > 4 * np.spacing(np.abs(counted).max()))


def class_metrics(
    truth: np.ndarray,
    predicted: np.ndarray,
    chances_of_second: np.ndarray | None = None,
    weights: np.ndarray | None = None,
) -> Metrics:
    """From classes given as their places in one list of labels. The chances are for a list of two."""
    size = max(truth.max(), predicted.max()) + 1
    scores = class_scores(truth, predicted, size, weights)
    occurring = (scores["rows"] > 0) | (np.bincount(predicted, weights, size) > 0)
    return {
        "accuracy": float(np.average(truth == predicted, weights=weights)),
        "balanced_accuracy": float(scores["recall"][scores["rows"] > 0].mean()),
        "macro_f1": float(scores["f1"][occurring].mean()),
    } | ({} if chances_of_second is None else {"roc_auc": _roc_auc(truth == 1, chances_of_second, weights)})


def class_scores(
    truth: np.ndarray, predicted: np.ndarray, n_classes: int, weights: np.ndarray | None = None
) -> dict[str, np.ndarray]:
    """Each class's scores. One with nothing to count is 0."""
    right = truth == predicted
    rows = np.bincount(truth, weights, n_classes)
    calls = np.bincount(predicted, weights, n_classes)
    hits = np.bincount(truth[right], None if weights is None else weights[right], n_classes)
    return {
        "rows": rows,
        "precision": hits / np.where(calls > 0, calls, 1),
        "recall": hits / np.where(rows > 0, rows, 1),
        "f1": 2 * hits / np.where(rows + calls > 0, rows + calls, 1),
    }


def confusion_matrix(truth: np.ndarray, predicted: np.ndarray, n_classes: int) -> np.ndarray:
    return np.bincount(truth * n_classes + predicted, minlength=n_classes**2).reshape(n_classes, n_classes)


def log_loss(chances_of_truth: np.ndarray, weights: np.ndarray | None = None) -> float:
    logs = np.log(np.maximum(chances_of_truth, np.finfo(float).eps))
    return 0.0 - float(np.average(logs, weights=weights))  # Never -0.0.


def mean_roc_auc(
    truth: np.ndarray, probabilities: np.ndarray, weights: np.ndarray | None = None
) -> float | None:
    """Of two classes the AUC, and of more the mean of each class's against the rest."""
    classes = [1] if probabilities.shape[1] == 2 else range(probabilities.shape[1])
    areas = [_roc_auc(truth == label, probabilities[:, label], weights) for label in classes]
    measured = [area for area in areas if area is not None]
    return float(np.mean(measured)) if measured else None


def _roc_auc(positive: np.ndarray, scores: np.ndarray, weights: np.ndarray | None) -> float | None:
    area = roc_auc(positive, scores, weights)
    return None if np.isnan(area) else area


def in_words(metrics: Metrics) -> list[tuple[str, str]]:
    """The title and rounded value of each metric that has one."""
    shown = {name: value for name, value in metrics.items() if name in _TITLES and value is not None}
    return [
        (_TITLES[name], format(value, ".6g" if name in _IN_UNITS else ".4f")) for name, value in shown.items()
    ]
