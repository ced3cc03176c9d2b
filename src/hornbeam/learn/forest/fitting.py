"""Fitting a forest: trees grown on random samples, and averaged."""

import numbers
import zlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from hornbeam.data.schema import Schema
from hornbeam.data.table import Table
from hornbeam.data.targets import Outputs, Targets, class_factors
from hornbeam.learn.copies import find_copies
from hornbeam.learn.counting import holds_means, is_unweighted, with_totals
from hornbeam.learn.forest.intervals import calibrate_forest, has_quantiles
from hornbeam.learn.forest.out_of_bag import out_of_bag_score, permutation_importances, score_out_of_bag
from hornbeam.learn.forest.sampling import COLUMN_DRAWS, Sampler, row_sampler, tree_seeds
from hornbeam.learn.learner import Learner
from hornbeam.learn.pruning.errors import read_costs
from hornbeam.learn.settings import ForestSettings, Size
from hornbeam.learn.tree import find_groups, grow_member, make_learner
from hornbeam.model.ensemble import Ensemble
from hornbeam.model.history import RowSampling
from hornbeam.model.model import Model
from hornbeam.model.tree import Tree
from hornbeam.runtime.errors import InputError
from hornbeam.runtime.progress import Progress
from hornbeam.runtime.threads import count_threads, thread_map

MAX_DRAWS_A_ROW = 1000
_DRAWS_ALWAYS_ALLOWED = 10_000_000
_CELLS_WORTH_THREADS = 3_000


def fit_forest(
    table: Table, targets: Targets, settings: ForestSettings, seed: int, earlier: Model | None = None
) -> Model:
    """Rows are drawn uniformly, and their weights apply inside each tree. The trees of `earlier` are kept."""
    grower = ForestGrower(table, targets, settings)
    seeds = tree_seeds(seed, settings.n_estimators)
    kept: tuple[Tree, ...] = ()
    if earlier:
        _check_warm_start(earlier, grower.sampling, settings)
        kept = tuple(replace(tree, samples=None) for tree in earlier.ensemble.trees)
        seeds[: len(kept)] = earlier.history.seeds
    is_large = table.n_rows * len(table.schema.columns) >= _CELLS_WORTH_THREADS
    n_threads = count_threads(settings.n_jobs) if is_large else 1
    grower.prepare()

    def grow(seed: int) -> Tree:
        tree = grower.grow(seed)
        progress.advance()
        return tree

    tasks: list[Callable[[], Any]] = [partial(grow, seed) for seed in seeds[len(kept) :].tolist()]
    # Calibration will ask for the copies, and one thread can find them while the others grow trees.
    tasks.insert(0, lambda: grower.copies if has_quantiles(targets.outputs) else None)
    with Progress(settings.n_estimators - len(kept), "tree", bool(settings.verbose)) as progress:
        trees = (*kept, *thread_map(lambda task: task(), tasks, n_threads)[1:])
    model = average(table.schema, targets.outputs, trees, settings)
    if earlier and earlier.history.sampling != grower.sampling:
        # The first trees' rows can no longer be drawn again.
        return grower.measured(model, seeds, n_threads, len(kept)).with_history(sampling=None)
    return grower.measured(model, seeds, n_threads)


def average(schema: Schema, outputs: Outputs, trees: Sequence[Tree], settings: ForestSettings) -> Model:
    ensemble = Ensemble.average(tuple(trees), votes=settings.voting == "hard")
    costs = read_costs(settings.tree.cost_matrix, outputs)
    return Model(schema, outputs, ensemble, costs, objective=settings.tree.objective)


class ForestGrower:
    """Grows the tree of any seed on one table, so that it does not matter who grows which."""

    def __init__(self, table: Table, targets: Targets, settings: ForestSettings) -> None:
        self.table = table
        self.targets = targets
        self.settings = settings
        # Drawn one by one, some copy of a row would be in nearly every tree, and the row never out of bag.
        together = self.copies if settings.oob_score or settings.oob_importance else None
        self.sampling = RowSampling(
            n_rows=table.n_rows,
            weightless=np.flatnonzero(targets.weights == 0).tobytes(),
            n_draws=count_draws(settings, len(targets.rows)),
            replace=bool(settings.bootstrap),
            checksum=zlib.crc32(targets.y.tobytes()),
            copies=b"" if together is None else together.astype("<u4").tobytes(),
        )
        weighs_draws_only = is_unweighted(targets.weights) and not settings.balance_each_tree
        self._values_tell_counts = (
            weighs_draws_only and targets.exposure is None and holds_means(settings.tree)
        )
        self._rows = row_sampler(self.sampling)
        self._columns = column_sampler(settings, len(table.schema.columns))
        if (settings.oob_score or settings.oob_importance) and self._rows.takes_all:
            raise InputError(
                "Out-of-bag figures need rows left out: set {bootstrap=}, or {max_samples}.", bootstrap=True
            )

    def __reduce__(self) -> tuple[object, ...]:
        return ForestGrower, (self.table, self.targets, self.settings)  # Without the keys.

    def prepare(self) -> None:
        """Key the table now, and not in whichever thread comes first."""
        _ = self._learner, self._groups

    @cached_property
    def _learner(self) -> Learner:
        return make_learner(self.table, self.targets, self.settings.tree, many=True)

    @cached_property
    def _groups(self) -> np.ndarray | None:
        return find_groups(self.table, self.targets, self.settings.tree)

    @cached_property
    def copies(self) -> np.ndarray | None:
        return find_copies(self.table, self.targets)

    def _with_copies(self, marked: np.ndarray) -> np.ndarray:
        """A mask of rows, with their copies marked too."""
        return marked if self.copies is None else np.bincount(self.copies, marked)[self.copies] > 0

    def left_out(self, seed: int) -> np.ndarray:
        """A mask of the rows that this seed's tree never sees, not even as a copy."""
        return ~self._with_copies(self._rows.counts(seed) > 0)

    def grow(self, seed: int, without: np.ndarray | None = None) -> Tree:
        """Threads may call this at once. The rows in `without` are kept from the tree, and so are their copies."""
        weights = self._rows.counts(seed)
        if without is not None:
            allowed = ~self._with_copies(np.bincount(without, minlength=len(weights)) > 0)
            weights = weights * allowed if weights[allowed].any() else allowed * 1.0
        weights *= self.targets.weights
        if self.settings.balance_each_tree:
            weights *= class_factors("balanced", self.targets, weights)
        columns = None if self._columns.takes_all else np.flatnonzero(self._columns.counts(seed))
        tree = grow_member(self._learner, self.settings.tree, weights, seed, 1, columns, self._groups)
        if tree.totals is not None:
            return tree
        if self._values_tell_counts:
            return replace(tree, drawn=True) if self.settings.bootstrap else tree
        return with_totals(tree, self.table, self.targets.under_weights(weights), self.settings.tree, 1)

    def measured(self, model: Model, seeds: np.ndarray, n_threads: int, n_foreign: int = 0) -> Model:
        """The forest with its history and its calibration. So many of its first trees are from other rows."""
        model = model.with_history(seeds=seeds, sampling=self.sampling)
        model = self._with_out_of_bag(model, seeds.tolist(), n_threads)
        if not has_quantiles(model.outputs):
            return model
        return replace(model, calibration=calibrate_forest(self, model, seeds.tolist(), n_threads, n_foreign))

    def _with_out_of_bag(self, model: Model, seeds: list[int], n_threads: int) -> Model:
        """Those figures that were asked for."""

        def left_out(index: int) -> np.ndarray:
            return np.flatnonzero(self.left_out(seeds[index]))

        if self.settings.oob_importance:
            importances = permutation_importances(model, self.table, self.targets, left_out, seeds, n_threads)
            model = model.with_history(oob_importances=importances)
        if self.settings.oob_score:
            values, errors = score_out_of_bag(model, self.table, self.targets, left_out, n_threads)
            metric = self.settings.oob_score if callable(self.settings.oob_score) else None
            score = out_of_bag_score(model, values, self.targets, metric)
            model = model.with_history(oob_values=values, oob_errors=errors, oob_score=score)
        return model


def count_draws(settings: ForestSettings, n_rows: int) -> int:
    """How many rows each tree draws."""
    wanted = 1.0 if settings.max_samples is None else settings.max_samples
    most = max(MAX_DRAWS_A_ROW * n_rows, _DRAWS_ALWAYS_ALLOWED) if settings.bootstrap else n_rows
    if (wanted if isinstance(wanted, numbers.Integral) else wanted * n_rows) >= most + 1:
        limit = "; the limit is {most:,}." if settings.bootstrap else ", without replacement."
        raise InputError(
            "{max_samples=} asks for too many draws from {n_rows:,} rows" + limit,
            max_samples=wanted,
            n_rows=n_rows,
            most=most,
        )
    return _count(wanted, n_rows)


def column_sampler(settings: ForestSettings, n_columns: int) -> Sampler:
    n_draws = _count(settings.columns_per_tree, n_columns)
    if n_draws > n_columns:
        raise InputError(
            "{max_features} is {n}, but {X} has {n_columns} columns.", n=n_draws, n_columns=n_columns
        )
    columns = np.arange(n_columns, dtype=np.uint32)
    return Sampler(columns, n_columns, n_draws, bool(settings.bootstrap_features), COLUMN_DRAWS)


def _count(size: Size, total: int) -> int:
    return int(size) if isinstance(size, numbers.Integral) else max(int(size * total), 1)


def _check_warm_start(earlier: Model, sampling: RowSampling, settings: ForestSettings) -> None:
    if settings.n_estimators < (n_kept := len(earlier.ensemble.trees)):
        raise InputError(
            "{n_estimators=} is below the {n_kept} trees of the warm start.",
            n_estimators=settings.n_estimators,
            n_kept=n_kept,
        )
    if (settings.oob_score or settings.oob_importance) and sampling != earlier.history.sampling:
        raise ValueError("Out-of-bag figures after a warm start need the rows and sampling of the first fit.")
