"""SHAP values of a weighted sum of trees, which are the weighted sum of the trees' own."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from hornbeam.data.table import Table
from hornbeam.explain.shap.branches import ROWS, aligned_zeros
from hornbeam.explain.shap.explainer import Explainer
from hornbeam.explain.shap.paths import TreeSum
from hornbeam.export.walk import addends
from hornbeam.model.model import Model
from hornbeam.model.nodes import path_to
from hornbeam.model.tree import Tree
from hornbeam.runtime.threads import count_threads, thread_map

_VISITS_A_CALL = 2**22  # Rows times nodes: some tens of milliseconds, so that Ctrl-C is prompt.
_SUMS_A_CALL = 2**18
_MOST_ROWS_A_CALL = 1024


class SumExplainer(Explainer):
    def __init__(self, model: Model) -> None:
        self._model = model
        ensemble = model.ensemble
        # Two probabilities add up to 1, so the values of the first are those of the second, negated.
        two_classes = len(model.outputs.classes) == 1 and ensemble.trees[0].values.shape[1] == 2
        self._mirrored = two_classes and not ensemble.steps
        self.expected = ensemble.base.copy()
        for index, tree in enumerate(ensemble.trees):
            self.expected[ensemble.scores_of(index)] += _leaf_mean(tree, addends(model, index))

    def _explain(self, table: Table, with_pairs: bool, n_jobs: int | None) -> tuple[np.ndarray, np.ndarray]:
        ensemble = self._model.ensemble
        used = self._model.used_columns
        n_columns = len(table.schema.columns)
        n_scores = len(ensemble.base)
        n_paired = len(used) if with_pairs else 0
        values = np.zeros((table.n_rows, n_columns, n_scores))
        pairs = np.zeros((table.n_rows, n_columns, n_columns if with_pairs else 0, n_scores))
        n_threads = count_threads(n_jobs)
        most_rows = min(
            _VISITS_A_CALL // max(tree.node_count for tree in ensemble.trees),
            _SUMS_A_CALL // ((len(used) + n_paired**2) * n_scores + 1),
            _MOST_ROWS_A_CALL,
            table.n_rows // n_threads,
        )
        rows_a_call = (most_rows // ROWS + 1) * ROWS
        trees = self._trees

        def fill(start: int) -> None:
            rows = np.arange(start, min(start + rows_a_call, table.n_rows))
            cells = _in_groups(table.take(rows), used)
            own_values = aligned_zeros(len(cells), len(used), n_scores * ROWS)
            own_pairs = aligned_zeros(len(cells), n_paired, n_paired, n_scores * ROWS)
            trees.add(cells, len(rows), own_values, own_pairs)
            values[start : start + rows_a_call, used] = _by_row(own_values, len(rows))
            if with_pairs:
                by_lower = _by_row(own_pairs, len(rows))
                halves = (by_lower + by_lower.swapaxes(1, 2)) / 2
                pairs[start : start + rows_a_call, np.array(used)[:, None], used] = halves

        thread_map(fill, range(0, table.n_rows if used else 0, rows_a_call), n_threads)
        if self._mirrored:
            values[..., 0] -= values[..., 1]
            pairs[..., 0] -= pairs[..., 1]
        for asked, rest in self._spread_votes(table):
            n_asked = asked.sum(axis=1, keepdims=True)
            values += (asked / np.maximum(n_asked, 1))[:, :, None] * rest[:, None, :]
            if with_pairs:
                halves = asked[:, :, None] * (asked / np.maximum(2 * (n_asked - 1), 1))[:, None, :]
                pairs += halves[..., None] * rest[:, None, None, :]
        return values, pairs

    @cached_property
    def _trees(self) -> TreeSum:
        model = self._model
        ensemble = model.ensemble
        places = np.zeros(len(model.schema.columns), np.int64)
        places[model.used_columns] = np.arange(len(model.used_columns))
        trees = [
            replace(tree, values=model.as_votes(tree.values)) if ensemble.votes else tree
            for tree in ensemble.trees
        ]
        first_scores = [ensemble.scores_of(index).start for index in range(len(trees))]
        return TreeSum(trees, ensemble.weights, first_scores, places, 1 if self._mirrored else 0)

    def _spread_votes(self, table: Table) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """A row that spreads casts one vote, not a blend of its leaves' votes. The difference counts once all the
        columns that the row was asked for are known, so they have equal parts in it. Yields both, for each tree."""
        ensemble = self._model.ensemble
        for index, tree in enumerate(ensemble.trees):
            if not (ensemble.votes and tree.spreads):
                continue
            predictor = self._model.member(index).predictor
            rows, ends, shares = predictor.arrivals(table)
            rest = ensemble.weights[index] * self._model.as_votes(predictor.values(table))
            np.subtract.at(rest, rows, shares[:, None] * addends(self._model, index)[ends])
            asked = np.zeros((table.n_rows, len(table.schema.columns)), bool)
            for end in np.unique(ends).tolist():
                asked[np.ix_(rows[ends == end], tree.nodes["column"][path_to(tree, end)[:-1]])] = True
            yield asked, rest


def _leaf_mean(tree: Tree, values: np.ndarray) -> np.ndarray:
    return (tree.nodes["weight"] * tree.is_leaf) @ values / tree.nodes["weight"][0]


def _in_groups(table: Table, used: list[int]) -> np.ndarray:
    """(groups, used columns, rows). The last group is padded."""
    cells = np.zeros((-(-table.n_rows // ROWS) * ROWS, len(used)))
    cells[: table.n_rows] = table.dense_columns(used)
    return np.ascontiguousarray(cells.reshape(-1, ROWS, len(used)).transpose(0, 2, 1))


def _by_row(sums: np.ndarray, n_rows: int) -> np.ndarray:
    """From (groups, ..., scores * ROWS) to (rows, ..., scores)."""
    apart = sums.reshape(*sums.shape[:-1], -1, ROWS)[..., :n_rows]
    moved = np.moveaxis(apart, -1, 1)
    return moved.reshape(-1, *moved.shape[2:])[:n_rows]
