"""Small fits that between them reach every kernel."""

import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import scipy.sparse

from hornbeam.cli.recipe import Recipe
from hornbeam.data.files.reader import read_table
from hornbeam.estimators.saving import load
from hornbeam.parameters.declare import declarations

_FEW_ROWS = 120
_MANY_ROWS = 12_000  # Enough to be ranked by hashing, and to be grown in branches.
_ROWS_OF_A_LONG_COLUMN = 2**17
_MANY_COLUMNS = 800  # With those rows, enough for a tree to drop the values and look up its thresholds.


def reach_kernels(model: str, task: str) -> None:
    """Fit, score, save and load one kind of model on each form of table, and with each named setting."""
    tables = list(_tables(task))
    for X, y in tables:
        _use(_small(model, task), X, y)
    for setting in _settings(_small(model, task)):
        with contextlib.suppress(ValueError):  # Not every setting suits every task.
            _use(_small(model, task).set_params(**setting), *tables[0])
    if model == "cart":
        X, y = tables[1]
        _small(model, task).fit(X.repeat(2, axis=0), y.repeat(2))  # Copied rows.
        _small(model, task).fit(*tables[0], groups=np.arange(_FEW_ROWS) % 7)
    if model == "boosting":
        X, y = tables[-3]  # Many rows of plain numbers.
        _small(model, task).fit(X[:, 1:2], y, np.arange(_MANY_ROWS) % 3)  # Weighted rows that can be merged.
        _small(model, task).set_params(max_bins=300).fit(X, y)  # Bins of two bytes.
    if model == "tree":
        with tempfile.TemporaryDirectory() as folder:
            pl.DataFrame({"x": [1, 2], "y": [3, 4]}).write_csv(path := Path(folder, "table.csv"))
            read_table(path)
        column = np.arange(_MANY_ROWS, dtype=float)[:, None]
        _small(model, task).set_params(max_depth=1).fit(column.repeat(_MANY_COLUMNS, 1), column[:, 0] > 9)
        _small(model, task).fit(column % 5, column[:, 0] % 5 > 2)  # Identical rows are merged.
        singles = np.linspace(1, 2, _ROWS_OF_A_LONG_COLUMN, dtype=np.float32)  # Ranked by bitmaps.
        _small(model, task).set_params(max_depth=1).fit(singles[:, None], singles > 1.5)
        words = np.array([["no"], ["yes"]] * _FEW_ROWS, object)  # Cells that share their objects.
        _small(model, task).fit(words, np.arange(len(words)) % 2).predict(words)


def _small(model: str, task: str) -> Any:
    estimator = Recipe(model).build(task)
    sizes = {"n_estimators": 3, "cv": 2, "effort": "quick"}
    sizes["n_jobs"] = 2  # Two threads reach kernels that one does not.
    return estimator.set_params(**{name: size for name, size in sizes.items() if hasattr(estimator, name)})


def _settings(estimator: Any) -> Iterator[dict[str, Any]]:
    """Each word that a parameter accepts, such as each criterion, and the numbers that choose other code."""
    group: type = type(estimator)
    for name, declared in declarations(group).items():
        for allowed in declared.allowed:
            needed = {"early_stopping": True} if name == "eval_metric" else {}
            words = allowed.words.split('"')[1::2]
            yield from ({name: word} | needed for word in words if word != declared.default)
    others = [
        ("max_bins", 16),
        ("max_bins", None),
        ("max_leaf_nodes", 4),
        ("ccp_alpha", 0.01),
        ("oob_score", True),
        ("oob_importance", True),
        ("early_stopping", True),
        ("subsample", 0.5),
        ("max_features", 0.5),
        ("max_depth", 3),
        ("monotonic_cst", {"column_0": 1}),
        ("subtree_raising", False),
        ("loss", lambda y, raw_score: (np.cos(raw_score), np.ones_like(raw_score))),
        ("estimator", Recipe("c45").build("classification")),
    ]
    yield from ({name: value} for name, value in others if hasattr(estimator, name))


def _tables(task: str) -> Iterator[tuple[Any, np.ndarray]]:
    random = np.random.default_rng(0)
    for n_rows, n_classes in [(_FEW_ROWS, 3), (_MANY_ROWS, 2)]:
        numbers = random.normal(size=(n_rows, 6))
        numbers[:, 1] = numbers[:, 1].round()
        numbers[:, 2] = numbers[:, 2].round(1)
        levels = random.integers(0, 20, n_rows)
        signal = np.exp(numbers[:, 0] / 2 + levels % 2 + random.normal(size=n_rows) / 10)
        y = signal.argsort().argsort() * n_classes // n_rows if task == "classification" else signal
        gapped = np.where(random.random(numbers.shape) < 0.05, np.nan, numbers)
        yield pl.DataFrame(gapped).with_columns(level=pl.Series(levels).cast(pl.String), count=levels), y
        yield numbers, y
        yield gapped.astype(np.float32), y
        yield scipy.sparse.csr_matrix(numbers), y


def _use(estimator: Any, X: Any, y: np.ndarray) -> None:
    estimator.fit(X, y)
    with tempfile.TemporaryDirectory() as folder:
        estimator.save(path := Path(folder, "model.hb"))
        loaded: Any = load(path)
    for method in ("predict", "apply", "decision_path", "predict_interval"):
        if hasattr(loaded, method):
            getattr(loaded, method)(X[:_FEW_ROWS])
    loaded.predict(X)  # Many rows take other ways through the trees.
    if hasattr(loaded, "get_n_leaves"):
        loaded.to_text(2)
        loaded.pruning_table()
    if X.shape[0] == _FEW_ROWS and hasattr(loaded, "trace"):
        loaded.trace(X, y, max_nodes=2)
    if X.shape[0] == _FEW_ROWS and hasattr(loaded, "candidates"):
        loaded.candidates(0, X, y)
        loaded.refit(X, y)
    loaded.plot_importances()
    loaded.shap_values(X[:2])
    loaded.plot(X[:_FEW_ROWS], y[:_FEW_ROWS], max_depth=1)
    if isinstance(X, np.ndarray):
        loaded.predict_one(X[0])
