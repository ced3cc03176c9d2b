"""Generated tables of awkward shapes, for the wide sweep."""

import importlib
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import tables
from scipy import sparse

ROWS = 20_000


@dataclass
class Shape:
    """Hornbeam gets X. So do the peers, unless there are `codes`, which stand for its categories."""

    X: Any
    y: np.ndarray
    classify: bool = True
    codes: np.ndarray | None = None
    weights: np.ndarray | None = None
    criterion: str | None = None
    loss: str | None = None
    trees: int = 10


def _random():
    return np.random.default_rng(1)


def _signal(X):
    """A noisy score with steps, a slope and an interaction, from the first five columns."""
    a, b, c, d, e = X[:, :5].T
    return a + b * c + np.sin(2 * d) + (e > 0.5) + 0.5 * _random().normal(size=len(X))


def _classes(score, n_classes=2):
    return np.searchsorted(np.quantile(score, np.arange(1, n_classes) / n_classes), score)


def numbers(n_rows, n_columns=20, n_classes=2, **others):
    """Normal columns. With `n_classes=None` the target is a positive number."""
    X = np.random.default_rng(0).standard_normal((n_rows, n_columns), np.float32)
    score = _signal(X)
    y = _classes(score, n_classes) if n_classes else score - score.min() + 0.1
    return Shape(X, y, bool(n_classes), **others)


def _changed(change, n_rows, n_columns=20):
    shape = numbers(n_rows, n_columns)
    return replace(shape, X=change(shape.X))


def _missing(X):
    return np.where(_random().random(X.shape) < 0.9, np.float32("nan"), X)


def _sparse(n_rows):
    X = sparse.random(n_rows, 1_000, 0.01, "csr", np.float32, _random())
    return Shape(X, _classes(X @ _random().normal(size=1_000)))


def _rows(choose, n_rows):
    shape = numbers(n_rows)
    rows = choose(shape)
    return Shape(shape.X[rows], shape.y[rows])


def _duplicates(n_rows):
    """Each row comes about a hundred times, and a tenth of the labels disagree."""
    shape = _rows(lambda _: _random().integers(n_rows // 100, size=n_rows), n_rows)
    return replace(shape, y=shape.y ^ (_random().random(n_rows) < 0.1))


def _outputs(n_rows):
    X = numbers(n_rows).X
    return Shape(X, np.column_stack([_signal(X[:, start:]) for start in range(0, 12, 3)]), classify=False)


def _with_text(n_rows, n_numbers, sizes, form):
    """Number columns and a text column for each of the `sizes`, whose categories move the target."""
    random, X = _random(), numbers(n_rows, n_numbers).X
    frame, score = pd.DataFrame(X).add_prefix("number"), _signal(X)
    for place, size in enumerate(sizes):
        codes = random.permutation(n_rows) % size
        frame[f"text{place}"] = np.char.add("level ", codes.astype(str))
        score += 0.5 * random.normal(size=size)[codes]
    y = _classes(score)
    return Shape(form(frame), y, codes=tables.Table("", frame, y, True).codes)


def _mixed(form):
    return lambda n: _with_text(n, 6, [2, 3, 5, 12, 40, 300], form)


def _polars(frame):
    return importlib.import_module("polars").from_pandas(frame)  # Late, so that its threads can be set.


# Each is a function of the usual number of rows.
SHAPES = {
    "plain": numbers,
    "regression": lambda n: numbers(n // 2, n_classes=None),
    "150-rows": lambda n: numbers(150, 5, 3, trees=50),
    "5-columns": lambda n: numbers(3 * n, 5),
    "5000-columns": lambda n: numbers(n // 20, 5_000, trees=4),
    "sparse": lambda n: _sparse(n // 2),
    "100-classes": lambda n: numbers(n // 2, n_classes=100, trees=4),
    "missing": lambda n: _changed(_missing, n),
    "50000-categories": lambda n: _with_text(
        5 * n, 5, [5 * n // 2], lambda X: X.astype({"text0": "category"})
    ),
    "sorted": lambda n: _rows(lambda shape: np.lexsort([shape.X[:, 0], shape.y]), n),
    "duplicates": lambda n: _duplicates(3 * n),
    "weights": lambda n: numbers(n, weights=_random().lognormal(size=n)),
    "outputs": lambda n: _outputs(n // 2),
    "float64": lambda n: _changed(lambda X: X + 1e-9 * _random().random(X.shape), n),
    "fortran": lambda n: _changed(np.asfortranarray, n),
    "text-numpy": _mixed(lambda frame: frame.to_numpy(object)),
    "text-pandas": _mixed(lambda frame: frame),
    "text-polars": _mixed(_polars),
    "entropy": lambda n: numbers(n, criterion="entropy"),
    "entropy-100-classes": lambda n: numbers(n // 4, n_classes=100, criterion="entropy", trees=4),
    "absolute-error": lambda n: numbers(n // 4, 20, None, criterion="absolute_error", loss="absolute_error"),
    "poisson": lambda n: numbers(n // 2, 20, None, criterion="poisson", loss="poisson"),
    "huber": lambda n: numbers(n // 2, 20, None, loss="huber"),
    "quantile": lambda n: numbers(n, 20, None, loss="quantile"),
}
ONLY_BY_NAME = {"5000000-rows": lambda n: numbers(250 * n, 5, trees=2)}
