"""Predictions from a model, for tables and for single rows."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from hornbeam.data.table import Table, encode_row, scoring_table
from hornbeam.model.ensemble import Link, Model
from hornbeam.serve import general, packed
from hornbeam.serve.blocks import Block, for_each_block, one_row
from hornbeam.serve.sweep import ROWS_A_SWEEP, Sweeper
from hornbeam.serve.walk import walk

_NO_LEAVES, _NO_SUMS = np.empty((0, 0), np.intp), np.empty((0, 0))


class Predictor:
    """A model made ready to score. Any number of threads may share one."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self._packed = packed.pack(model)
        self._sweeper = None
        if self._packed and Sweeper.pays(self._packed, model.used_columns):
            self._sweeper = Sweeper(
                self._packed, model.used_columns, [len(column.levels) for column in model.schema.columns]
            )
        self._row_places = np.arange(len(model.schema.columns), dtype=np.uint64)
        # Then a row's prediction is that of the one node it ends in, and need not be worked out for each row.
        ensemble = model.ensemble
        self._by_node = len(ensemble.trees) == 1 and ensemble.is_average and not ensemble.trees[0].spreads

    @classmethod
    def of(cls, model: Model) -> "Predictor":
        """The model's predictor, made on first use."""
        if "predictor" not in model.derived:
            model.derived["predictor"] = cls(model)
        return model.derived["predictor"]

    def read(self, X: Any, n_jobs: int | None = None, owner: str = "the model") -> Table:
        return scoring_table(X, self.model.schema, self.model.used_columns, n_jobs, owner)

    def leaves(self, table: Table, n_jobs: int | None = None) -> np.ndarray:
        """(rows, trees): the node that each row ends in."""
        trees = self.model.ensemble.trees
        leaves = np.empty((table.n_rows, len(trees)), np.intp)

        def fill(block: Block, rows: slice) -> None:
            leaves[rows] = self._find_leaves(block)

        for_each_block(table, self.model.used_columns, len(trees), n_jobs, fill)
        return leaves

    def arrivals(self, table: Table, n_jobs: int | None = None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For a one-tree model: rows, the nodes that they end in, and their shares. A row may spread to many."""
        (tree,) = self.model.ensemble.trees
        if not tree.spreads:
            return np.arange(table.n_rows), self.leaves(table, n_jobs).ravel(), np.ones(table.n_rows)
        parts = {-1: np.empty(0, general.ARRIVAL)}

        def find(block: Block, rows: slice) -> None:
            parts[rows.start] = general.find_arrivals(tree, block)
            parts[rows.start]["row"] += rows.start

        for_each_block(table, self.model.used_columns, 1, n_jobs, find)
        found = np.concatenate([parts[start] for start in sorted(parts)])
        return found["row"].copy(), found["node"].copy(), found["share"].copy()

    def values(self, table: Table, n_jobs: int | None = None) -> np.ndarray:
        """(rows, slots): class probabilities, or predicted numbers."""
        ensemble = self.model.ensemble
        if self._by_node:
            return ensemble.trees[0].values.take(self.leaves(table, n_jobs)[:, 0], axis=0)
        return ensemble.link.apply(self.scores(table, n_jobs))

    def scores(self, table: Table, n_jobs: int | None = None) -> np.ndarray:
        """(rows, scores): the ensemble's sums, before its link."""
        ensemble = self.model.ensemble
        sums = np.tile(ensemble.base, (table.n_rows, 1))
        for_each_block(
            table,
            self.model.used_columns,
            len(ensemble.trees),
            n_jobs,
            lambda block, rows: self._add_values(block, sums[rows]),
        )
        return sums

    def running_sums(self, table: Table, n_jobs: int | None = None) -> Iterator[np.ndarray]:
        """The weighted sum of the first 1, 2, ... trees, without the base. Each overwrites the last."""
        ensemble = self.model.ensemble
        sums = np.zeros((table.n_rows, len(ensemble.base)))
        for index, weight in enumerate(ensemble.weights):
            values = Predictor(self.model.member(index)).values(table, n_jobs)
            sums[:, ensemble.scores_of(index)] += weight * (
                self.model.as_votes(values) if ensemble.votes else values
            )
            yield sums

    def predict(self, table: Table, n_jobs: int | None = None) -> np.ndarray:
        if self._by_node:
            return self._node_predictions.take(self.leaves(table, n_jobs)[:, 0], axis=0)
        return self.model.decide(self.values(table, n_jobs))

    def predict_one(self, row: Any) -> Any:
        sums = self.model.ensemble.base[None].copy()
        self._add_values(one_row(encode_row(row, self.model.schema), self._row_places), sums)
        return self.model.decide(self.model.ensemble.link.apply(sums)).tolist()[0]

    @cached_property
    def _node_predictions(self) -> np.ndarray:
        return self.model.decide(self.model.ensemble.trees[0].values)

    def _add_values(self, block: Block, sums: np.ndarray) -> None:
        ensemble = self.model.ensemble
        if ensemble.link is Link.MEDIAN:
            ends = zip(ensemble.trees, self._find_leaves(block).T, strict=True)
            sums[:, 0] = weighted_median(
                np.transpose([tree.values[end, 0] for tree, end in ends]), ensemble.weights
            )
        elif self._packed:
            self._run_packed(self._packed, block, packed.Results(_NO_LEAVES, sums))
            sums /= ensemble.divisor
        else:
            for index, tree in enumerate(ensemble.trees):
                values = general.find_values(tree, block)
                values = self.model.as_votes(values) if ensemble.votes else values
                sums[:, ensemble.scores_of(index)] += ensemble.weights[index] * values

    def _find_leaves(self, block: Block) -> np.ndarray:
        trees = self.model.ensemble.trees
        if not self._packed:
            return np.transpose([general.find_ends(tree, block) for tree in trees])
        leaves = np.empty((block.n_rows, len(trees)), np.intp)
        self._run_packed(self._packed, block, packed.Results(leaves, _NO_SUMS))
        return leaves

    def _run_packed(self, trees: packed.Packed, block: Block, results: packed.Results) -> None:
        if self._sweeper and block.n_rows >= ROWS_A_SWEEP // 2:
            self._sweeper.sweep(block, results)
        else:
            walk(trees, block, results)


def weighted_median(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each row, the least value that has half the weight at or below it."""
    order = np.argsort(values, axis=1, kind="stable")
    reached = np.cumsum(weights[order], axis=1)
    middle = np.argmax(reached >= 0.5 * reached[:, -1:], axis=1)
    rows = np.arange(len(values))
    return values[rows, order[rows, middle]]
