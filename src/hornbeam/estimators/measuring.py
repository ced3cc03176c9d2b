"""The report's metrics."""

import numpy as np
from sklearn import metrics

from hornbeam.data.table import Table
from hornbeam.explain.report.page import Scored
from hornbeam.export.wording import number, percent
from hornbeam.model.ensemble import Model
from hornbeam.serve.predictor import Predictor


def measure(model: Model, table: Table, y: np.ndarray, n_jobs: int | None) -> list[Scored]:
    """For each output. `y` holds numbers or class slots, with -1 for a class that the model lacks."""
    values = model.outputs.split(Predictor.of(model).values(table, n_jobs))
    if not model.outputs.classes:
        return [_numbers(truth, part[:, 0]) for truth, part in zip(y.T, values, strict=True)]
    truths = np.maximum(y.astype(np.intp) - model.outputs.first_slots[:-1], -1).T
    return [_classes(truth, model.choose(part), part) for truth, part in zip(truths, values, strict=True)]


def _numbers(truth: np.ndarray, predicted: np.ndarray) -> Scored:
    found = [("R²", f"{metrics.r2_score(truth, predicted):.3f}")] if np.ptp(truth) else []
    errors = {
        "RMSE": metrics.root_mean_squared_error(truth, predicted),
        "mean absolute error": metrics.mean_absolute_error(truth, predicted),
        "RMSE of guessing the mean": truth.std(),
    }
    return Scored(
        truth, predicted, found + [(name, number(error, 4, True)) for name, error in errors.items()]
    )


def _classes(truth: np.ndarray, predicted: np.ndarray, probabilities: np.ndarray) -> Scored:
    present, sizes = np.unique(truth, return_counts=True)
    found = [
        ("accuracy", percent(np.mean(truth == predicted))),
        ("share of the commonest class", percent(sizes.max() / len(truth))),
        (
            "balanced accuracy",
            percent(metrics.recall_score(truth, predicted, labels=present, average="macro")),
        ),
        ("macro F1", f"{metrics.f1_score(truth, predicted, average='macro'):.3f}"),
    ]
    if probabilities.shape[1] == 2 and present.tolist() == [0, 1]:
        found.append(("ROC AUC", f"{metrics.roc_auc_score(truth, probabilities[:, 1]):.3f}"))
    return Scored(truth, predicted, found)
