"""How much a loss rises when one column's values are shuffled among the rows (Breiman, 2001)."""

from collections.abc import Callable

import numpy as np

from hornbeam.data.table import Table
from hornbeam.runtime.threads import stop_if_cancelled


def rises_when_shuffled(
    loss: Callable[[Table], float], table: Table, used_columns: list[int], seed: int
) -> np.ndarray:
    """By column. Those that are not used get 0."""
    rows = table.as_matrix(used_columns)
    order = np.random.default_rng(seed).permutation(table.n_rows)
    before = loss(rows)
    rises = np.zeros(len(table.schema.columns))
    for position in used_columns:
        stop_if_cancelled()
        column = rows.values[:, position].copy()
        rows.values[:, position] = column[order]
        rises[position] = loss(rows) - before
        rows.values[:, position] = column
    return rises
