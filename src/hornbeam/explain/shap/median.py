"""SHAP values of a weighted median of trees, which is no sum: every set of known columns must be tried."""

import math

import numpy as np

from hornbeam.data.table import Table
from hornbeam.model.model import Model
from hornbeam.model.tree import SPREAD, STOP, slot_of
from hornbeam.runtime.jit import kernel
from hornbeam.runtime.threads import count_threads, thread_map
from hornbeam.serve.predictor import weighted_median

MOST_COLUMNS = 16


class MedianGame:
    """With some columns known, the prediction is the median of what each tree then expects."""

    def __init__(self, model: Model) -> None:
        self._model = model
        nothing_known = np.zeros(len(model.schema.columns), np.int64)
        self.expected = self._worth(np.zeros(len(nothing_known)), nothing_known, 1)

    def values(self, table: Table, n_jobs: int | None = None) -> np.ndarray:
        """(rows, columns, 1)."""
        used, n_used = self._model.used_columns, len(self._model.used_columns)
        if n_used > MOST_COLUMNS:
            raise ValueError(
                "This model predicts the median of its trees, not their sum, so exact SHAP values must try "
                f"every set of its {n_used} columns. The limit is {MOST_COLUMNS} columns. Use `explain`, "
                "which shows the deciding tree, or fit GradientBoostingRegressor."
            )
        # A set of columns is a number with a bit for each.
        bits, sets = np.zeros(len(table.schema.columns), np.int64), np.arange(2**n_used)
        bits[used] = 2 ** np.arange(n_used)
        chances = np.array([1 / (n_used * math.comb(n_used - 1, size)) for size in range(n_used)])
        lacking = [sets[sets & bit == 0] for bit in bits[used]]
        found = np.zeros((table.n_rows, len(bits), 1))

        def fill(row: int) -> None:
            cells = table.take(np.array([row])).as_matrix(used).values[0].copy()
            worth = self._worth(cells, bits, len(sets))
            for column, others in zip(used, lacking, strict=True):
                found[row, column] = chances[np.bitwise_count(others)] @ (
                    worth[others | bits[column]] - worth[others]
                )

        thread_map(fill, range(table.n_rows), count_threads(n_jobs))
        return found

    def _worth(self, cells: np.ndarray, bits: np.ndarray, n_sets: int) -> np.ndarray:
        """The prediction for one row under each set of known columns."""
        ensemble = self._model.ensemble
        expected = np.empty((len(ensemble.trees), n_sets))
        for tree, means in zip(ensemble.trees, expected, strict=True):
            nodes, scratch = tree.nodes, np.empty(tree.node_count)
            _expect(nodes, tree.pairs, tree.values, cells, bits, scratch, means)
        return weighted_median(expected.T, ensemble.weights)


@kernel
def _expect(
    nodes: np.ndarray,
    pairs: np.ndarray,
    values: np.ndarray,
    cells: np.ndarray,
    bits: np.ndarray,
    below: np.ndarray,
    means: np.ndarray,
) -> None:
    """A tree's mean prediction for one row under each set of known columns."""
    tested = 0
    for node in nodes:
        tested |= bits[node.column] if node.n_children else 0
    for known in range(len(means)):
        if known & ~tested:
            means[known] = means[known & tested]
            continue
        for index in range(len(nodes) - 1, -1, -1):
            node, slot = nodes[index], STOP
            if node.n_children:
                slot = slot_of(node, pairs, cells[node.column]) if known & bits[node.column] else SPREAD
            if slot == SPREAD:
                below[index] = 0.0
                for child in range(node.first_child, node.first_child + node.n_children):
                    below[index] += below[child] * nodes[child].weight / node.weight
            else:
                below[index] = values[index, 0] if slot == STOP else below[node.first_child + slot]
        means[known] = below[0]
