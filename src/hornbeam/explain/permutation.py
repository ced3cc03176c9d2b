"""How much worse a model does on rows that it never saw, when one column's values are shuffled among them."""

import numpy as np
from numpy.typing import ArrayLike

from hornbeam.data.table import Table
from hornbeam.learn.permutation import rises_when_shuffled
from hornbeam.model.model import Model


def shuffling_losses(
    model: Model, table: Table, truth: np.ndarray, weights: np.ndarray, offset: ArrayLike | None = None
) -> np.ndarray:
    """For each column, the rise in the weighted sum of squared errors.

    `truth` has the form of the model's values: numbers, or a 1 for each row's class, which makes this Brier's score.
    """

    def loss(rows: Table) -> float:
        return float(np.square(model.predict_values(rows, offset) - truth).sum(axis=1) @ weights)

    return rises_when_shuffled(loss, table, model.used_columns, seed=0)
