"""Quantiles of the target: by a model's calibration or, in a file of format version 1, its leaves' samples."""

from typing import Any

import numpy as np

from hornbeam.data.table import Table
from hornbeam.model.model import Model
from hornbeam.serve.predictor import Predictor

_LEAVES_AT_A_TIME = 2**22


def predict_quantiles(model: Model, table: Table, q: Any, n_jobs: int | None) -> np.ndarray:
    """(rows, quantiles), or (rows,) if `q` is one number."""
    levels = np.asarray(q, np.float64)
    if levels.ndim > 1 or not np.all((levels >= 0) & (levels <= 1)):
        raise ValueError(f"q must be a number or a list of numbers from 0 to 1, not {q!r}.")
    if len(model.outputs.names) > 1:
        raise ValueError("Quantiles need a model with one output.")
    if model.calibration:
        predicted = model.predictor.predict(table, n_jobs)
        quantiles = model.calibration.quantiles(table, predicted, levels.reshape(-1), n_jobs)
    elif model.ensemble.trees[0].samples is not None:
        quantiles = _of_samples(model.predictor, table, levels.reshape(-1), n_jobs)
    else:
        raise ValueError("Quantiles need a regression forest or bagging.")
    return quantiles if levels.ndim else quantiles[:, 0]


def _of_samples(predictor: Predictor, table: Table, q: np.ndarray, n_jobs: int | None) -> np.ndarray:
    """Each tree gives one draw from a row's distribution: the sample in the row's leaf (Meinshausen, 2006)."""
    trees = predictor.model.ensemble.trees
    samples = [tree.samples for tree in trees if tree.samples is not None]
    quantiles = np.empty((table.n_rows, len(q)))
    # These places make a quantile as likely too high as too low (Hyndman and Fan's type 8).
    below, part = np.divmod(np.clip(q * (len(trees) + 1 / 3) - 2 / 3, 0, len(trees) - 1), 1)
    above = np.ceil(below + part).astype(np.intp)
    below = below.astype(np.intp)
    for start in range(0, table.n_rows, step := _LEAVES_AT_A_TIME // len(trees) + 1):
        rows = np.arange(start, min(start + step, table.n_rows))
        leaves = predictor.leaves(table.take(rows), n_jobs).T
        draws = np.stack([own[ends] for own, ends in zip(samples, leaves, strict=True)], axis=1)
        draws.sort(axis=1)
        quantiles[rows] = draws[:, below] + part * (draws[:, above] - draws[:, below])
    return quantiles
