"""SHAP values of a weighted median of trees, which is no sum: every set of known columns must be tried."""

import functools
import math

import numpy as np

from hornbeam.data.table import Table
from hornbeam.explain.shap.explainer import Explainer
from hornbeam.model.model import Model
from hornbeam.model.tree import SPREAD, STOP, branch_of
from hornbeam.runtime.jit import kernel
from hornbeam.runtime.threads import count_threads, thread_map
from hornbeam.serve.predictor import weighted_median

MOST_COLUMNS = 16


class MedianExplainer(Explainer):
    """With some columns known, the prediction is the median of what each tree then expects."""

    def __init__(self, model: Model) -> None:
        self._model = model
        nothing_known = np.zeros(len(model.schema.columns), np.int64)
        self.expected = self._predict(np.zeros(len(nothing_known)), nothing_known, 1)

    def _explain(self, table: Table, with_pairs: bool, n_jobs: int | None) -> tuple[np.ndarray, np.ndarray]:
        used = self._model.used_columns
        if len(used) > MOST_COLUMNS:
            raise ValueError(
                "This model predicts the median of its trees, not their sum, so exact SHAP values must try "
                f"every set of its {len(used)} columns. The limit is {MOST_COLUMNS} columns. Use `explain`, "
                "which shows the deciding tree, or fit GradientBoostingRegressor."
            )
        n_columns = len(table.schema.columns)
        bits = np.zeros(n_columns, np.int64)  # A set of columns is a number with a bit for each.
        bits[used] = 2 ** np.arange(len(used))[::-1]
        values = np.zeros((table.n_rows, n_columns, 1))
        pairs = np.zeros((table.n_rows, n_columns, n_columns if with_pairs else 0, 1))

        def fill(row: int) -> None:
            cells = table.take(np.array([row])).as_matrix(used).values[0].copy()
            by_known = self._predict(cells, bits, 2 ** len(used)).reshape([2] * len(used))
            for axis, column in enumerate(used):
                gains = np.diff(by_known, axis=axis)
                values[row, column] = _shapley_mean(gains)
                for other_axis, other in enumerate(used[:axis] if with_pairs else []):
                    half = _shapley_mean(np.diff(gains, axis=other_axis)) / 2
                    pairs[row, column, other] = pairs[row, other, column] = half

        thread_map(fill, range(table.n_rows), count_threads(n_jobs))
        return values, pairs

    def _predict(self, cells: np.ndarray, bits: np.ndarray, n_sets: int) -> np.ndarray:
        """The prediction for one row under each set of known columns."""
        ensemble = self._model.ensemble
        expected = np.empty((len(ensemble.trees), n_sets))
        for tree, means in zip(ensemble.trees, expected, strict=True):
            nodes = tree.nodes
            scratch = np.empty(tree.node_count)
            _expect(nodes, tree.pairs, tree.values, cells, bits, scratch, means)
        return weighted_median(expected.T, ensemble.weights)


def _shapley_mean(by_known: np.ndarray) -> float:
    """Over the sets of the other columns, each size being as likely as any other."""
    return float(_chances(by_known.size.bit_length() - 1) @ by_known.ravel())


@functools.cache
def _chances(n_others: int) -> np.ndarray:
    by_size = np.array([1 / ((n_others + 1) * math.comb(n_others, size)) for size in range(n_others + 1)])
    return by_size[np.bitwise_count(np.arange(2**n_others))]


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
            node = nodes[index]
            branch = STOP
            if node.n_children:
                branch = branch_of(node, pairs, cells[node.column]) if known & bits[node.column] else SPREAD
            if branch == SPREAD:
                below[index] = 0.0
                for child in range(node.first_child, node.first_child + node.n_children):
                    below[index] += below[child] * nodes[child].weight / node.weight
            else:
                below[index] = values[index, 0] if branch == STOP else below[node.first_child + branch]
        means[known] = below[0]
