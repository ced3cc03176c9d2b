"""What every way of working out SHAP values has in common."""

from abc import ABC, abstractmethod

import numpy as np

from hornbeam.data.table import Table


class Explainer(ABC):
    """A row's `values` add up to its scores less `expected`."""

    expected: np.ndarray

    def values(self, table: Table, n_jobs: int | None = None) -> np.ndarray:
        """(rows, columns, scores)."""
        return self._explain(table, False, n_jobs)[0]

    def interaction_values(self, table: Table, n_jobs: int | None) -> np.ndarray:
        """(rows, columns, columns, scores). The diagonal has what is left of each value after its interactions."""
        values, pairs = self._explain(table, True, n_jobs)
        diagonal = np.einsum("riis->ris", pairs)
        diagonal[:] = 0
        diagonal[:] = values - np.einsum("rijs->ris", pairs)
        return pairs

    @abstractmethod
    def _explain(self, table: Table, with_pairs: bool, n_jobs: int | None) -> tuple[np.ndarray, np.ndarray]:
        """The values and, `with_pairs`, half of each interaction. The diagonal of those may hold anything."""
