"""Predictions from a model, for tables and for single rows."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from hornbeam.data.rows import RowEncoder
from hornbeam.data.table import Table
from hornbeam.model.ensemble import Combination, Ensemble, Link
from hornbeam.model.model import Model
from hornbeam.model.tree import TIE
from hornbeam.serve.blocks import Block, Work, for_each_block
from hornbeam.serve.direct import ARRIVAL, spread_arrivals, spread_values
from hornbeam.serve.results import Results
from hornbeam.serve.router import Router

_NO_ENDS = np.empty((0, 0), np.intp)
_NO_SUMS = np.empty((0, 0))
_ENDS_AT_A_TIME = 2**21


class Predictor:
    """A model made ready to score. Any number of threads may share one."""

    def __init__(self, model: Model) -> None:
        self.model = model
        ensemble = model.ensemble
        self._weights = ensemble.weights.copy() if ensemble.divisor == 1 else np.ones(len(ensemble.trees))
        self._spreads = any(tree.spreads for tree in ensemble.trees)
        self._votes = ensemble.votes
        self._divisor = float(ensemble.divisor)
        self._base_of_one = ensemble.base[None]
        # Then the kernels add the trees up themselves.
        self._adds_leaves = not (
            ensemble.combination is Combination.MEDIAN
            or self._spreads
            or (self._votes and len(model.outputs.names) > 1)
        )
        # Then a row's prediction is that of the one node it ends in, and need not be worked out for each row.
        self._by_node = len(ensemble.trees) == 1 and ensemble.is_average and not self._spreads
        holds_classes = [ensemble.trees[0].values.shape[1]] == list(map(len, model.outputs.classes))
        # Then a row's class is certain once the lead is more than the trees left.
        self._by_majority = holds_classes and ensemble.is_mean and model.costs is None
        self._router = Router(model, self._weights, holds_classes and not (self._by_node or self._spreads))

    def leaves(self, table: Table, n_jobs: int | None = None) -> np.ndarray:
        """(rows, trees): the node that each row ends in. A row that spreads follows its largest share."""
        ends = np.empty((len(self._weights), table.n_rows), np.intp)

        def find(block: Block, rows: slice) -> None:
            self._router.route(block, Results(ends, rows.start, _NO_SUMS, self._weights))

        self._for_each_block(table, n_jobs, find)
        return ends.T

    def arrivals(self, table: Table, n_jobs: int | None = None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For a one-tree model: rows, the nodes that they end in, and their shares. A row may spread to many."""
        if not self._spreads:
            return np.arange(table.n_rows), self.leaves(table, n_jobs).ravel(), np.ones(table.n_rows)
        parts = {-1: np.empty(0, ARRIVAL)}

        def find(block: Block, rows: slice) -> None:
            parts[rows.start] = spread_arrivals(self._router.trees[0], block, self._ends(block)[0])
            parts[rows.start]["row"] += rows.start

        self._for_each_block(table, n_jobs, find)
        found = _in_order(parts)
        return found["row"].copy(), found["node"].copy(), found["share"].copy()

    def values(self, table: Table, n_jobs: int | None = None) -> np.ndarray:
        """(rows, slots): class probabilities, or predicted numbers."""
        ensemble = self.model.ensemble
        if self._by_node:
            return ensemble.trees[0].values.take(self.leaves(table, n_jobs)[:, 0], axis=0)
        if ensemble.link is Link.IDENTITY:
            return self.scores(table, n_jobs)
        return self._from_scores(ensemble.link.apply, table, n_jobs)

    def scores(self, table: Table, n_jobs: int | None = None) -> np.ndarray:
        """(rows, scores): the ensemble's sums, before its link."""
        base = self.model.ensemble.base
        sums = np.empty((table.n_rows, len(base)))

        def work(block: Block, rows: slice) -> None:
            sums[rows] = base
            self._add_up(block, sums[rows])

        self._for_each_block(table, n_jobs, work)
        return sums

    def running_sums(self, table: Table, n_jobs: int | None = None) -> Iterator[np.ndarray]:
        """The weighted sum of the first 1, 2, ... trees, without the base. Each overwrites the last."""
        ensemble = self.model.ensemble
        sums = np.zeros((len(ensemble.base), table.n_rows)).T
        for index, values in enumerate(self._members_values(table, n_jobs)):
            sums[:, ensemble.scores_of(index)] += ensemble.weights[index] * values
            yield sums

    def predict(self, table: Table, n_jobs: int | None = None) -> np.ndarray:
        model = self.model

        def decide(scores: np.ndarray) -> np.ndarray:
            return model.decide(model.ensemble.link.apply(scores))

        if not self._by_node:
            return self._from_scores(decide, table, n_jobs, stops_early=self._by_majority)
        if self._router.walk or table.n_rows > model.ensemble.trees[0].node_count:
            return self._node_predictions.take(self.leaves(table, n_jobs)[:, 0], axis=0)
        return model.decide(self.values(table, n_jobs))

    def values_of_one(self, row: Any) -> list[float]:
        """`values` for a row given as a dict or a sequence."""
        if not self._router.walk:
            self._router.expect(1)
        sums = self._base_of_one.copy()
        self._add_up(Block(self.row_encoder.encode(row), 1, 0, self._row_places, 1), sums)
        return self.model.ensemble.link.apply_to_one(sums)

    def predict_one(self, row: Any) -> Any:
        values = self.values_of_one(row)
        model = self.model
        if len(model.outputs.names) > 1 or model.costs is not None:
            return model.decide(np.array([values])).tolist()[0]
        if not self.labels:
            return values[0]
        least = max(values) * (1 - TIE)  # As `first_of_best`.
        return self.labels[0][[value >= least for value in values].index(True)]

    @cached_property
    def labels(self) -> list[list[Any]]:
        """Each output's classes, as Python's own values."""
        return [classes.tolist() for classes in self.model.outputs.classes]

    @cached_property
    def row_encoder(self) -> RowEncoder:
        return RowEncoder(self.model.schema, self.model.used_columns)

    @cached_property
    def _node_predictions(self) -> np.ndarray:
        return self.model.decide(self.model.ensemble.trees[0].values)

    @cached_property
    def _used(self) -> np.ndarray:
        return np.array(self.model.used_columns, np.intp)

    @cached_property
    def _row_places(self) -> np.ndarray:
        return np.arange(len(self.model.schema.columns), dtype=np.int32)

    def _members_values(self, table: Table, n_jobs: int | None) -> Iterator[np.ndarray]:
        """What each tree says about each row. Several trees are walked at a time."""
        model = self.model
        trees = self.model.ensemble.trees
        said = model.as_votes if model.ensemble.votes else np.asarray
        if self._spreads:
            yield from (said(Predictor(model.member(at)).values(table, n_jobs)) for at in range(len(trees)))
            return
        for start in range(0, len(trees), step := _ENDS_AT_A_TIME // (table.n_rows + 1) + 1):
            some = trees[start : start + step]
            part = self if step >= len(trees) else Predictor(replace(model, ensemble=Ensemble.average(some)))
            for tree, ends in zip(some, part.leaves(table, n_jobs).T, strict=True):
                yield said(tree.values).take(ends, axis=0)

    def _for_each_block(self, table: Table, n_jobs: int | None, work: Work) -> None:
        self._router.expect(table.n_rows)
        for_each_block(table, self._used, len(self._weights), n_jobs, work)

    def _from_scores(
        self,
        finish: Callable[[np.ndarray], np.ndarray],
        table: Table,
        n_jobs: int | None,
        stops_early: bool = False,
    ) -> np.ndarray:
        """`finish(scores)`, which each thread works out for its own rows."""
        parts = {}

        def work(block: Block, rows: slice) -> None:
            sums = self._base_of_one.repeat(block.n_rows, axis=0)
            self._add_up(block, sums, stops_early)
            parts[rows.start] = finish(sums)

        self._for_each_block(table, n_jobs, work)
        return _in_order(parts) if parts else finish(self._base_of_one[:0])

    def _add_up(self, block: Block, sums: np.ndarray, stops_early: bool = False) -> None:
        """Add the trees to `sums`, which hold the base. To stop early leaves true only which is greatest."""
        if self._adds_leaves:
            self._router.route(block, Results(_NO_ENDS, 0, sums, self._weights, self._votes, stops_early))
        elif self.model.ensemble.combination is Combination.MEDIAN:
            trees = self.model.ensemble.trees
            values = [tree.values[ends, 0] for tree, ends in zip(trees, self._ends(block), strict=True)]
            sums[:, 0] = weighted_median(np.transpose(values), self.model.ensemble.weights)
        else:
            for index, ends in enumerate(self._ends(block)):
                mean = spread_values(self._router.trees[index], block, ends)
                said = self.model.as_votes(mean) if self._votes else mean
                sums[:, self.model.ensemble.scores_of(index)] += self._weights[index] * said
        if self._divisor > 1:
            sums /= self._divisor

    def _ends(self, block: Block) -> np.ndarray:
        """(trees, rows): the node that each row ends in, or first spreads from."""
        ends = np.empty((len(self._weights), block.n_rows), np.intp)
        self._router.route(block, Results(ends, 0, _NO_SUMS, self._weights, follows=False))
        return ends


def _in_order(parts: dict[int, np.ndarray]) -> np.ndarray:
    """One array, from its parts by first row."""
    ordered = [parts[start] for start in sorted(parts)]
    return np.concatenate(ordered) if len(ordered) > 1 else ordered[0]


def weighted_median(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each row, the least value that has half the weight at or below it."""
    order = np.argsort(values, axis=1, kind="stable")
    reached = np.cumsum(weights[order], axis=1)
    middle = np.argmax(reached >= 0.5 * reached[:, -1:], axis=1)
    rows = np.arange(len(values))
    return values[rows, order[rows, middle]]
