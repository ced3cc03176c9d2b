"""How good predictions are. This does without scikit-learn, which is slow to import."""

from typing import Any

import numpy as np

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
}


def regression_metrics(truth: np.ndarray, predicted: np.ndarray) -> Metrics:
    errors, variance = predicted - truth, truth.var()
    squared = float(np.mean(errors**2))
    return {
        "r2": float(1 - squared / variance) if np.ptp(truth) else None,
        "rmse": squared**0.5,
        "mae": float(np.abs(errors).mean()),
    }


def class_metrics(
    truth: np.ndarray, predicted: np.ndarray, chances_of_second: np.ndarray | None = None
) -> Metrics:
    """From classes given as their places in one list of labels. The chances are for a list of two."""
    size = max(truth.max(), predicted.max()) + 1
    scores = class_scores(truth, predicted, size)
    occurring = (scores["rows"] > 0) | (np.bincount(predicted, minlength=size) > 0)
    return {
        "accuracy": float(np.mean(truth == predicted)),
        "balanced_accuracy": float(scores["recall"][scores["rows"] > 0].mean()),
        "macro_f1": float(scores["f1"][occurring].mean()),
    } | ({} if chances_of_second is None else {"roc_auc": _roc_auc(truth == 1, chances_of_second)})


def class_scores(truth: np.ndarray, predicted: np.ndarray, n_classes: int) -> dict[str, np.ndarray]:
    """Each class's scores. One with nothing to count is 0."""
    rows, calls, hits = (
        np.bincount(c, minlength=n_classes) for c in (truth, predicted, truth[truth == predicted])
    )
    return {
        "rows": rows,
        "precision": hits / np.maximum(calls, 1),
        "recall": hits / np.maximum(rows, 1),
        "f1": 2 * hits / np.maximum(rows + calls, 1),
    }


def confusion_matrix(truth: np.ndarray, predicted: np.ndarray, n_classes: int) -> np.ndarray:
    return np.bincount(truth * n_classes + predicted, minlength=n_classes**2).reshape(n_classes, n_classes)


def log_loss(chances_of_truth: np.ndarray) -> float:
    return float(-np.log(np.maximum(chances_of_truth, np.finfo(float).eps)).mean()) + 0.0


def _roc_auc(positive: np.ndarray, scores: np.ndarray) -> float | None:
    """The chance that a positive row outscores a negative one, with a tie as a half."""
    if positive.all() or not positive.any():
        return None
    _, places = np.unique(scores, return_inverse=True)
    positives, negatives = np.bincount(places, positive), np.bincount(places, ~positive)
    return float(positives @ (np.cumsum(negatives) - negatives / 2) / (positives.sum() * negatives.sum()))


def in_words(metrics: Metrics) -> list[tuple[str, str]]:
    """The title and rounded value of each metric that has one."""
    shown = {name: value for name, value in metrics.items() if name in _TITLES and value is not None}
    return [
        (_TITLES[name], f"{v:.6g}" if name in ("rmse", "mae") else f"{v:.4f}") for name, v in shown.items()
    ]
