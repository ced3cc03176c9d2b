"""How far a regressor's predictions are from the truth, as measured on rows that it had not seen."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from hornbeam.data.table import Table

if TYPE_CHECKING:
    from hornbeam.model.model import Model


@dataclass(frozen=True, eq=False)
class Calibration:
    """A row's quantile is its prediction, plus its scale times that quantile of the errors."""

    levels: np.ndarray
    """Rising from 0 to 1."""
    errors: np.ndarray
    """Those quantiles of (target - prediction) / scale."""
    bounds: np.ndarray
    """The least and the greatest that a target can be. They may be infinite."""
    columns: np.ndarray
    """Those that the scale depends on, besides the prediction."""
    log_scale: "Model | None"
    """A few small trees over `scale_inputs`. None if the errors are as large everywhere."""

    def quantiles(self, table: Table, predicted: np.ndarray, q: np.ndarray, n_jobs: int | None) -> np.ndarray:
        """(rows, len(q))"""
        scales = np.ones(table.n_rows)
        if self.log_scale and table.n_rows:
            scales = np.exp(
                self.log_scale.predict(scale_inputs(table, self.columns, predicted), n_jobs=n_jobs)
            )
        errors = np.outer(scales, np.interp(q, self.levels, self.errors))
        return np.clip(predicted[:, None] + errors, self.bounds[0], self.bounds[1])


def scale_inputs(table: Table, columns: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """A matrix of these columns, with categories as their codes, and last the prediction."""
    return np.column_stack([table.dense_columns(columns.tolist()), predicted])
