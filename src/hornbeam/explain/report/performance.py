"""How well a model predicts some rows: its metrics, and a confusion matrix or its residuals."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hornbeam.explain import metrics
from hornbeam.export.picture.charts import Axis, Plot
from hornbeam.export.picture.palette import COLOURS, tint
from hornbeam.export.picture.picture import Picture
from hornbeam.export.wording import amount, number, percent
from hornbeam.model.model import Model

_MOST_CLASSES = 30
_MOST_DOTS = 1500


class Confusion(NamedTuple):
    labels: list[str]
    rows: list[list[tuple[int, str]]]
    """For each true class and predicted class, the count and its colour."""


class Performance(NamedTuple):
    metrics: dict[str, str]
    confusion: Confusion | None = None
    residuals: Picture | None = None


def assess(
    model: Model, values: np.ndarray, y: np.ndarray, exposure: np.ndarray | None
) -> Iterator[Performance]:
    """For each output. `y` holds numbers or class slots, with -1 for a class that the model lacks."""
    if model.quantile_levels:
        yield _of_quantiles(y[:, 0], values, model.quantile_levels)
        return
    outputs = model.outputs
    for output, (truth, part) in enumerate(zip(y.T, outputs.split(values), strict=True)):
        if model.predicts_counts and truth.min() >= 0:
            yield _of_counts(truth, part[:, 0], np.ones(len(truth)) if exposure is None else exposure)
        elif not outputs.classes:
            yield _of_numbers(truth, part[:, 0])
        else:
            labels = list(map(str, outputs.classes[output].tolist()))
            places = np.where(truth < 0, len(labels), truth - outputs.first_slots[output]).astype(np.intp)
            yield _of_classes(labels, places, model.choose(part), part)


def _of_quantiles(truth: np.ndarray, predicted: np.ndarray, levels: tuple[float, ...]) -> Performance:
    shown = {"pinball loss": amount(metrics.quantile_metrics(truth, predicted, levels)["pinball_loss"])}
    for level, quantile in zip(levels, predicted.T, strict=True):
        shown[f"at or below the {percent(level)} quantile"] = percent(np.mean(truth <= quantile))
    return Performance(shown)


def _of_counts(counts: np.ndarray, rates: np.ndarray, exposure: np.ndarray) -> Performance:
    found = metrics.poisson_metrics(counts, rates, exposure)
    explained = found["deviance_explained"]
    shown = {} if explained is None else {"deviance explained": f"{explained:.1%}"}
    shown["mean deviance"] = amount(found["mean_deviance"])
    shown["events"] = amount(counts.sum())
    shown["events predicted"] = amount(rates @ exposure)
    return Performance(shown)


def _of_numbers(truth: np.ndarray, predicted: np.ndarray) -> Performance:
    found = metrics.regression_metrics(truth, predicted)
    shown = {} if found["r2"] is None else {"R²": f"{found['r2']:.3f}"}
    errors = {
        "RMSE": found["rmse"],
        "mean absolute error": found["mae"],
        "RMSE of guessing the mean": truth.std(),
    }
    shown |= {name: number(error, 4, True) for name, error in errors.items()}
    return Performance(shown, residuals=_residuals(truth, predicted))


def _of_classes(
    labels: list[str], truth: np.ndarray, predicted: np.ndarray, chances: np.ndarray
) -> Performance:
    """Classes are their places in `labels`, and an unknown one comes after the last."""
    found = metrics.class_metrics(truth, predicted, chances[:, 1] if truth.max() < len(labels) == 2 else None)
    shown = {} if found.get("roc_auc") is None else {"ROC AUC": f"{found['roc_auc']:.3f}"}
    shares = np.bincount(truth) / len(truth)
    if truth.max() < len(labels):
        shown["log loss"] = f"{metrics.log_loss(chances[np.arange(len(truth)), truth]):.3f}"
        shown["log loss of a constant guess"] = f"{metrics.log_loss(shares[truth]):.3f}"
    shown |= {
        "accuracy": percent(found["accuracy"]),
        "share of the commonest class": percent(shares.max()),
        "balanced accuracy": percent(found["balanced_accuracy"]),
        "macro F1": f"{found['macro_f1']:.3f}",
    }
    return Performance(shown, _confusion(labels, truth, predicted))


def _confusion(labels: list[str], truth: np.ndarray, predicted: np.ndarray) -> Confusion:
    """Rare classes beyond the limit, and unknown ones, are counted as one."""
    *sizes, n_unknown = np.bincount(truth, minlength=len(labels) + 1)
    shown = np.sort(np.argsort(np.negative(sizes), kind="stable")[:_MOST_CLASSES])
    places = np.full(len(labels) + 1, len(shown))
    places[shown] = np.arange(len(shown))
    names = [labels[place] for place in shown]
    if n_unknown or len(shown) < len(labels):
        names.append("(other)")
    counts = metrics.confusion_matrix(places[truth], places[predicted], len(names))
    depths = 0.55 * np.sqrt(counts / np.maximum(counts.sum(axis=1, keepdims=True), 1))
    rows = [
        [(count, tint(COLOURS[0 if i == j else 5], depths[i, j])) for j, count in enumerate(row)]
        for i, row in enumerate(counts.tolist())
    ]
    return Confusion(names, rows)


def _residuals(truth: np.ndarray, predicted: np.ndarray) -> Picture:
    chosen = np.random.default_rng(0).permutation(len(truth))[:_MOST_DOTS]
    x = predicted[chosen]
    y = (truth - predicted)[chosen]
    title = "true − predicted" + (f", for {len(x):,} of the rows" if len(x) < len(truth) else "")
    plot = Plot(Axis("predicted", x, 440), Axis(title, np.append(y, 0.0), 230))
    plot.level(0)
    plot.dots(x, y, opacity=0.4)
    return Picture(plot.finish(), "residuals against predictions")
