"""How much worse a model does on rows that it never saw, when one column's values are shuffled among them."""

import numpy as np
from numpy.typing import ArrayLike

from hornbeam.data.table import Table
from hornbeam.model.model import Model


def shuffling_losses(
    model: Model, table: Table, truth: np.ndarray, weights: np.ndarray, offset: ArrayLike | None = None
) -> np.ndarray:
    """For each column, the rise in the weighted sum of squared errors.

    `truth` has the form of the model's values: numbers, or a 1 for each row's class, which makes this Brier's score.
    """
    rows = table.as_matrix(model.used_columns)
    order = np.random.default_rng(0).permutation(table.n_rows)

    def loss() -> float:
        return float(np.square(model.predict_values(rows, offset) - truth).sum(axis=1) @ weights)

    before = loss()
    rises = np.zeros(len(table.schema.columns))
    for position in model.used_columns:
        column = rows.values[:, position].copy()
        rows.values[:, position] = column[order]
        rises[position] = loss() - before
        rows.values[:, position] = column
    return rises
