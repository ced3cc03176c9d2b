"""Trees grown on random samples and averaged: the part that forests and bagging share."""

import numbers
import zlib
from collections.abc import Callable
from typing import Any, Self

import numpy as np
import scipy.sparse

from hornbeam.data.schema import Schema
from hornbeam.data.table import Table
from hornbeam.data.targets import Outputs, Targets
from hornbeam.estimators.base import Regressor, SeveralOutputs, r_squared
from hornbeam.estimators.many_trees import ManyTrees
from hornbeam.estimators.single_tree import path_matrix
from hornbeam.learn.forest.out_of_bag import permutation_importances, score_out_of_bag
from hornbeam.learn.forest.sampling import ROW_DRAWS, Urn, tree_seeds
from hornbeam.learn.pruning.errors import read_costs
from hornbeam.model.ensemble import Ensemble, Model
from hornbeam.model.tree import Tree
from hornbeam.runtime.progress import Progress
from hornbeam.runtime.threads import count_threads, thread_map
from hornbeam.serve.quantiles import predict_quantiles

_CELLS_WORTH_THREADS = 3_000


class Bagged(SeveralOutputs, ManyTrees):
    bootstrap: bool
    max_samples: float | None
    oob_score: Any
    oob_importance: bool
    verbose: int
    seeds_: np.ndarray
    sampling_: dict[str, Any]

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the trees. X, y and the weights are as for a single tree.

        Rows are drawn uniformly, and their weights apply inside each tree.
        """
        table, targets = self._read_training(X, y, sample_weight)
        kept, sampling = self._kept_trees(table, targets), self._sampling(targets)
        grow_tree = self._grower(table, targets, sampling, len(kept))
        seeds = tree_seeds(self._seed(), self.n_estimators)
        if kept:
            seeds[: len(kept)] = self.seeds_
        n_cells = table.n_rows * len(table.schema.columns)
        n_threads = count_threads(self.n_jobs) if n_cells >= _CELLS_WORTH_THREADS else 1

        def grow(seed: int) -> Tree:
            tree = grow_tree(seed)
            progress.advance()
            return tree

        with Progress(self.n_estimators - len(kept), "tree", bool(self.verbose)) as progress:
            trees = (*kept, *thread_map(grow, seeds[len(kept) :].tolist(), n_threads))
        model = self._assemble(table.schema, targets.outputs, trees)
        out_of_bag = self._out_of_bag(model, table, targets, sampling, seeds.tolist(), n_threads)
        if kept and sampling != self.sampling_:
            sampling = {}  # The trees' rows can no longer be drawn again.
        self._set_fitted(model, seeds_=seeds, sampling_=sampling, **out_of_bag)
        return self

    def _grower(
        self, table: Table, targets: Targets, sampling: dict[str, Any], n_kept: int
    ) -> Callable[[int], Tree]:
        """From a seed to its tree. Threads may call it at once."""
        member = self._member()
        rows = _row_urn(sampling)
        columns = self._column_urn(len(table.schema.columns))
        self._check_sampling(rows, sampling, n_kept)
        learner = member._learner(table, targets, many=True)

        def grow(seed: int) -> Tree:
            weights = self._weigh(targets, rows.counts(seed))
            chosen = None if columns.takes_all else np.flatnonzero(columns.counts(seed))
            return member._grow_member(learner, weights, seed, 1, chosen)

        return grow

    def _assemble(self, schema: Schema, outputs: Outputs, trees: tuple[Tree, ...]) -> Model:
        ensemble = Ensemble.average(trees, votes=getattr(self, "voting", None) == "hard")
        return Model(
            schema, outputs, ensemble, read_costs(getattr(self._member(), "cost_matrix", None), outputs)
        )

    def _count_draws(self, n_rows: int) -> int:
        share = 1.0 if self.max_samples is None else self.max_samples
        return int(share) if isinstance(share, numbers.Integral) else max(int(share * n_rows), 1)

    def decision_path(self, X: Any) -> tuple[scipy.sparse.csr_matrix, np.ndarray]:
        """The trees' path matrices side by side, and the column at which each begins."""
        trees, leaves = self._model.ensemble.trees, self._predictor().leaves(self._read(X), self.n_jobs)
        return path_matrix(trees, leaves), np.cumsum([0] + [tree.node_count for tree in trees])

    @property
    def estimators_samples_(self) -> list[np.ndarray]:
        """The rows drawn for each tree."""
        if not (self._model and self.sampling_):
            raise AttributeError(
                "The trees' rows are not known after a warm start on different data, or a binned fit on a cluster."
            )
        return list(map(_row_urn(self.sampling_).drawn, self.seeds_.tolist()))

    def _column_urn(self, n_columns: int) -> Urn:
        return Urn(np.arange(n_columns, dtype=np.uint32), n_columns, n_columns, False, 0)

    def _weigh(self, targets: Targets, counts: np.ndarray) -> np.ndarray:
        counts *= targets.weights
        return counts

    def _sampling(self, targets: Targets) -> dict[str, Any]:
        """All that it takes, with a tree's seed, to draw its rows again."""
        return {
            "n_rows": len(targets.weights),
            "weightless": np.flatnonzero(targets.weights == 0).tobytes(),
            "n_draws": self._count_draws(len(targets.rows)),
            "replace": bool(self.bootstrap),
            "checksum": zlib.crc32(targets.y.tobytes()),
        }

    def _check_sampling(self, rows: Urn, sampling: dict[str, Any], n_kept: int) -> None:
        if self.n_estimators < n_kept:
            raise ValueError(
                f"n_estimators={self.n_estimators} is below the {n_kept} trees of the warm start."
            )
        if not rows.replace and rows.n_draws > len(rows.items):
            raise ValueError(
                f"max_samples asks for {rows.n_draws} of {len(rows.items)} rows, without replacement."
            )
        if self.oob_score or self.oob_importance:
            if rows.takes_all:
                raise ValueError("Out-of-bag figures need rows left out: set bootstrap=True, or max_samples.")
            if n_kept and sampling != self.sampling_:
                raise ValueError(
                    "Out-of-bag figures after a warm start need the rows and sampling of the first fit."
                )

    def _out_of_bag(
        self,
        model: Model,
        table: Table,
        targets: Targets,
        sampling: dict[str, Any],
        seeds: list[int],
        n_threads: int,
    ) -> dict[str, Any]:
        rows = _row_urn(sampling)

        def left_out(index: int) -> np.ndarray:
            return np.flatnonzero(rows.counts(seeds[index]) == 0)

        found: dict[str, Any] = {}
        if self.oob_importance:
            found["oob_importances_"] = permutation_importances(
                model, table, targets, left_out, seeds, n_threads
            )
        if not self.oob_score:
            return found
        values, found["oob_errors_"] = score_out_of_bag(model, table, targets, left_out, n_threads)
        scored = ~np.isnan(values[:, 0]) & (targets.weights > 0)
        found["oob_score_"] = self._score_values(model, values[scored], targets.y[scored])
        if not model.outputs.classes:
            return found | {"oob_prediction_": model.decide(values)}
        parts = model.outputs.split(values)
        return found | {"oob_decision_function_": parts[0] if len(parts) == 1 else parts}

    def _score_values(self, model: Model, values: np.ndarray, y: np.ndarray) -> float:
        if not len(y):
            return float("nan")
        if not model.outputs.classes:
            metric = self.oob_score if callable(self.oob_score) else r_squared
            return float(metric(model.decide(y), model.decide(values)))
        if callable(self.oob_score):
            truth = np.concatenate(model.outputs.classes)[y.astype(np.intp)]
            return float(self.oob_score(truth[:, 0] if y.shape[1] == 1 else truth, model.decide(values)))
        return float((model.chosen_slots(values) == y).all(axis=1).mean())


class BaggedRegressor(Bagged, Regressor):
    def predict_quantiles(self, X: Any, q: Any) -> np.ndarray:
        """Quantiles of the target for each row: (rows, len(q)), or (rows,) if `q` is one number."""
        levels = np.asarray(q, np.float64)
        if levels.ndim > 1 or not np.all((levels >= 0) & (levels <= 1)):
            raise ValueError(f"q must be a number or a list of numbers from 0 to 1, not {q!r}.")
        if self.n_outputs_ > 1:
            raise ValueError("Quantiles need a model with one output.")
        quantiles = predict_quantiles(self._predictor(), self._read(X), levels.reshape(-1), self.n_jobs)
        return quantiles if levels.ndim else quantiles[:, 0]

    def predict_interval(self, X: Any, coverage: float = 0.9) -> np.ndarray:
        """(rows, 2): the central interval that is estimated to hold a row's target with this probability."""
        if not 0 < coverage < 1:
            raise ValueError(f"coverage must lie between 0 and 1, not {coverage!r}.")
        return self.predict_quantiles(X, [(1 - coverage) / 2, (1 + coverage) / 2])


def _row_urn(sampling: dict[str, Any]) -> Urn:
    rows = np.delete(
        np.arange(sampling["n_rows"], dtype=np.uint32), np.frombuffer(sampling["weightless"], np.intp)
    )
    return Urn(rows, sampling["n_rows"], sampling["n_draws"], sampling["replace"], ROW_DRAWS)
