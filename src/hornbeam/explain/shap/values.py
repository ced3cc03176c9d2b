"""SHAP values of a whole model. An unknown column sends a row down all branches, by training weight."""

from functools import cached_property

import numpy as np

from hornbeam.data.table import Table
from hornbeam.explain.shap.crossing import shares_of_scores
from hornbeam.explain.shap.median import MedianGame
from hornbeam.explain.shap.walk import LANES, Grove, Term, plant
from hornbeam.export.walk import addends
from hornbeam.model.ensemble import Combination, Link
from hornbeam.model.model import Model
from hornbeam.model.nodes import path_to
from hornbeam.model.tree import Tree
from hornbeam.runtime.threads import count_threads, stop_if_cancelled, thread_map
from hornbeam.serve.predictor import Predictor

_STEPS_A_CALL = 2**22  # Rows times nodes: some tens of milliseconds, so that Ctrl-C is prompt.
_MOST_ROWS_A_CALL = 1024


def make_explainer(model: Model) -> "SumGame | MedianGame":
    """Its `values` of a row add up to the row's scores less its `expected`."""
    if model.ensemble.link is Link.SORTED:
        return SortedGame(model)
    return MedianGame(model) if model.ensemble.combination is Combination.MEDIAN else SumGame(model)


class SumGame:
    """The SHAP values of a weighted sum of trees are the weighted sum of theirs."""

    def __init__(self, model: Model) -> None:
        self._model, ensemble = model, model.ensemble
        # Two probabilities add up to 1, so the values of the first are those of the second, negated.
        self._mirrored = len(model.outputs.classes) == 1 and ensemble.trees[0].values.shape[1] == 2
        self.expected = ensemble.base.copy()
        for index, tree in enumerate(ensemble.trees):
            self.expected[ensemble.scores_of(index)] += _leaf_mean(tree, addends(self._model, index))

    def values(self, table: Table, n_jobs: int | None = None) -> np.ndarray:
        """(rows, columns, scores)."""
        ensemble, used = self._model.ensemble, self._model.used_columns
        found = np.zeros((table.n_rows, len(table.schema.columns), len(ensemble.base)))
        n_threads, largest = count_threads(n_jobs), max(tree.node_count for tree in ensemble.trees)
        most = min(_STEPS_A_CALL // largest, _MOST_ROWS_A_CALL, table.n_rows // n_threads)
        step, groves = (most // LANES + 1) * LANES, self._groves

        def fill(start: int) -> None:
            rows = np.arange(start, min(start + step, table.n_rows))
            cells = _in_lanes(table.take(rows), used)
            sums = np.zeros((len(cells), len(used), len(ensemble.base) * LANES))
            for grove in groves:
                grove.add(cells, sums)
                stop_if_cancelled()
            by_row = sums.reshape(len(cells), len(used), -1, LANES).transpose(0, 3, 1, 2)
            found[start : start + step, used] = by_row.reshape(-1, *by_row.shape[2:])[: len(rows)]

        thread_map(fill, range(0, table.n_rows if used else 0, step), n_threads)
        if self._mirrored:
            found[:, :, 0] -= found[:, :, 1]
        for index, tree in enumerate(ensemble.trees):
            if ensemble.votes and tree.spreads:
                self._settle_votes(index, table, found)
        return found

    @cached_property
    def _groves(self) -> list[Grove]:
        ensemble, skipped = self._model.ensemble, int(self._mirrored)
        places = np.zeros(len(self._model.schema.columns), np.int64)
        places[self._model.used_columns] = np.arange(len(self._model.used_columns))
        terms = (
            Term(tree, addends(self._model, index)[:, skipped:], ensemble.scores_of(index).start + skipped)
            for index, tree in enumerate(ensemble.trees)
        )
        return plant(terms, places)

    def _settle_votes(self, index: int, table: Table, found: np.ndarray) -> None:
        """A row that spreads casts one vote, not a blend of its leaves' votes. The difference counts once all
        the columns that the row was asked for are known, so their Shapley values of it are equal shares."""
        tree, weight = self._model.ensemble.trees[index], self._model.ensemble.weights[index]
        predictor = Predictor(self._model.member(index))
        rows, ends, shares = predictor.arrivals(table)
        rest = weight * self._model.as_votes(predictor.values(table))
        np.subtract.at(rest, rows, shares[:, None] * addends(self._model, index)[ends])
        asked = np.zeros(found.shape[:2], bool)
        for end in np.unique(ends).tolist():
            asked[np.ix_(rows[ends == end], tree.nodes["column"][path_to(tree, end)[:-1]])] = True
        found += (asked / np.maximum(asked.sum(axis=1, keepdims=True), 1))[:, :, None] * rest[:, None, :]


class SortedGame(SumGame):
    """For several quantiles: the values add up to the predictions, which are the scores in rising order."""

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self._unsorted = self.expected
        self.expected = np.sort(self.expected)

    def values(self, table: Table, n_jobs: int | None = None) -> np.ndarray:
        found = super().values(table, n_jobs)
        return found @ shares_of_scores(self._unsorted, self._unsorted + found.sum(axis=1))


def _leaf_mean(tree: Tree, values: np.ndarray) -> np.ndarray:
    return (tree.nodes["weight"] * tree.is_leaf) @ values / tree.nodes["weight"][0]


def _in_lanes(table: Table, used: list[int]) -> np.ndarray:
    """(groups, used columns, lanes). The last group is padded."""
    cells = np.zeros((-(-table.n_rows // LANES) * LANES, len(used)))
    cells[: table.n_rows] = table.as_matrix(used).values[:, used]
    return np.ascontiguousarray(cells.reshape(-1, LANES, len(used)).transpose(0, 2, 1))
