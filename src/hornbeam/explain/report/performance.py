"""Where predictions miss: a confusion matrix for classes, and residuals for numbers."""

from typing import NamedTuple

import numpy as np

from hornbeam.export.picture.charts import Axis, Plane
from hornbeam.export.picture.palette import COLOURS, tint
from hornbeam.export.picture.picture import Picture

_MOST_CLASSES = 30
_MOST_DOTS = 1500


class Confusion(NamedTuple):
    labels: list[str]
    rows: list[list[tuple[int, str]]]
    """For each true class and predicted class, the count and its colour."""


def confusion(labels: list[str], truth: np.ndarray, predicted: np.ndarray) -> Confusion:
    """From places in `labels`. Rare classes beyond the limit, and unknown ones (-1), are counted as one."""
    sizes = np.bincount(truth[truth >= 0], minlength=len(labels))
    shown = np.sort(np.argsort(-sizes, kind="stable")[:_MOST_CLASSES])
    places = np.full(len(labels) + 1, len(shown))
    places[shown] = np.arange(len(shown))
    names = [labels[place] for place in shown] + ["(other)"] * bool(
        len(shown) < len(labels) or truth.min() < 0
    )
    counts = np.zeros((len(names), len(names)), int)
    np.add.at(counts, (places[truth], places[predicted]), 1)
    depths = 0.55 * np.sqrt(counts / np.maximum(counts.sum(axis=1, keepdims=True), 1))
    rows = [
        [(count, tint(COLOURS[0 if i == j else 5], depths[i, j])) for j, count in enumerate(row)]
        for i, row in enumerate(counts.tolist())
    ]
    return Confusion(names, rows)


def residuals(truth: np.ndarray, predicted: np.ndarray) -> Picture:
    chosen = np.random.default_rng(0).permutation(len(truth))[:_MOST_DOTS]
    x, y = predicted[chosen], (truth - predicted)[chosen]
    title = "true less predicted" + (f", for {len(x):,} of the rows" if len(x) < len(truth) else "")
    plane = Plane(Axis("predicted", x, 440), Axis(title, np.append(y, 0.0), 230))
    plane.level(0)
    plane.dots(x, y, opacity=0.4)
    return Picture(plane.finish(), "residuals against predictions")
