"""Quantiles of the target, from the training targets that a forest's leaves keep (Meinshausen, 2006)."""

import numpy as np

from hornbeam.data.table import Table
from hornbeam.serve.predictor import Predictor

_LEAVES_AT_A_TIME = 2**22


def predict_quantiles(predictor: Predictor, table: Table, q: np.ndarray, n_jobs: int | None) -> np.ndarray:
    """(rows, quantiles). Each tree gives one draw from a row's distribution: the sample in the row's leaf."""
    trees = predictor.model.ensemble.trees
    quantiles = np.empty((table.n_rows, len(q)))
    # These places make a quantile as likely too high as too low (Hyndman and Fan's type 8).
    below, part = np.divmod(np.clip(q * (len(trees) + 1 / 3) - 2 / 3, 0, len(trees) - 1), 1)
    below, above = below.astype(np.intp), np.ceil(below + part).astype(np.intp)
    for start in range(0, table.n_rows, step := _LEAVES_AT_A_TIME // len(trees) + 1):
        rows = np.arange(start, min(start + step, table.n_rows))
        leaves = predictor.leaves(table.take(rows), n_jobs).T
        draws = np.stack([tree.samples[ends] for tree, ends in zip(trees, leaves, strict=True)], axis=1)
        draws.sort(axis=1)
        quantiles[rows] = draws[:, below] + part * (draws[:, above] - draws[:, below])
    return quantiles
