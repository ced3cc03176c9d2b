"""Single trees and random forests on rows that stay spread over the workers."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hornbeam.dask.blocks import encode
from hornbeam.dask.column_summary import TableSummary
from hornbeam.dask.copies import Copies
from hornbeam.dask.held_out import HoldOut, detect_copies, fetch
from hornbeam.dask.intervals import calibrate_on_cluster
from hornbeam.dask.partitions import Partitions
from hornbeam.dask.sampling import RowSampler
from hornbeam.dask.shards import Shards
from hornbeam.dask.target_summary import TargetSummary
from hornbeam.dask.tree_growth import Asking, Growth, Plan
from hornbeam.dask.tree_shard import Layout, TreeShard
from hornbeam.data.table import Table
from hornbeam.data.targets import Targets
from hornbeam.learn import tree as local
from hornbeam.learn.calibration import ENOUGH_ROWS
from hornbeam.learn.cart.learner import read_directions
from hornbeam.learn.forest.fitting import MAX_DRAWS_A_ROW, average, count_draws
from hornbeam.learn.forest.intervals import has_quantiles
from hornbeam.learn.forest.sampling import ROW_DRAWS, tree_seeds
from hornbeam.learn.settings import CartSettings, ForestSettings
from hornbeam.model.history import History
from hornbeam.model.model import Model
from hornbeam.model.tree import Tree
from hornbeam.runtime.errors import InputError
from hornbeam.runtime.progress import Progress
from hornbeam.runtime.threads import count_threads, thread_map

_TREES_AT_ONCE = 4  # Each takes six bytes a row.
_MOST_ROWS_FETCHED = 500_000  # By the driver, to prune by.
_MOST_CELLS_FETCHED = 2**25
_SMALLEST_FOLD = 0.1  # Of the rows, if it is the only one.


def fit_tree(
    settings: CartSettings,
    seed: int,
    partitions: Partitions,
    target_summary: TargetSummary,
    table_summary: TableSummary,
) -> Model:
    plan = _plan(settings, target_summary, table_summary, False)
    if settings.pruning in local.CROSS_VALIDATED:
        model = _cross_validate(plan, seed, partitions, target_summary)
    else:
        grown = _grow_one(plan, partitions, target_summary, seed)
        model = local.grow_and_prune(grown, settings, grown.targets.weights, seed, 1)
    return model.with_history(weighted=target_summary.uneven or None)


def _cross_validate(plan: Plan, seed: int, partitions: Partitions, target_summary: TargetSummary) -> Model:
    """A small table needs every fold, and is fitted on the driver. A larger one sends it a single fold."""
    settings = plan.settings
    schema = plan.table_summary.schema
    most_rows = min(_MOST_ROWS_FETCHED, max(_MOST_CELLS_FETCHED // len(schema.columns), ENOUGH_ROWS))
    n_rows = int(target_summary.counted.sum())
    if n_rows <= most_rows:
        table, targets, *_ = fetch(HoldOut(1.0, seed, Copies()), partitions, target_summary, schema)
        return local.fit_tree(table, targets, settings, seed)
    share = min(max(1 / settings.cv, _SMALLEST_FOLD), most_rows / n_rows)
    hold_out = HoldOut(share, seed, detect_copies(partitions, target_summary, schema, seed))
    table, targets, *_ = fetch(hold_out, partitions, target_summary, schema)
    whole = _grow_one(plan, partitions, target_summary, seed)
    rest = _grow_one(plan, partitions, target_summary, seed, hold_out)
    return local.prune_by_one_fold(whole, _Fold(table, targets, whole.tree, rest.tree), settings, seed)


def fit_forest(
    settings: ForestSettings,
    seed: int,
    partitions: Partitions,
    target_summary: TargetSummary,
    table_summary: TableSummary,
) -> Model:
    member = settings.tree
    assert isinstance(member, CartSettings)
    plan = _plan(member, target_summary, table_summary, settings.balance_each_tree)
    n_rows = int(target_summary.counted.sum())
    rate = count_draws(settings, n_rows) / n_rows
    if rate > MAX_DRAWS_A_ROW:
        raise InputError(
            "{max_samples} asks for {rate:.3g} times the {n_rows} rows; the limit is {most}.",
            rate=rate,
            n_rows=n_rows,
            most=MAX_DRAWS_A_ROW,
        )
    sampler = (RowSampler.with_replacement if settings.bootstrap else RowSampler.once)(rate, ROW_DRAWS)
    seeds = tree_seeds(seed, settings.n_estimators)
    drawn = settings.bootstrap and not (target_summary.weighted or settings.balance_each_tree)

    def grow(seeds: list[int], hold_out: HoldOut | None = None) -> list[Tree]:
        trees = []
        with Progress(len(seeds), "tree", bool(settings.verbose)) as progress:
            for grown in _grow(plan, partitions, target_summary, sampler, seeds, hold_out):
                trees.append(
                    replace(local.grow_member(grown, member, grown.targets.weights, 0, 1), drawn=drawn)
                )
                progress.advance()
        return trees

    model = average(table_summary.schema, plan.outputs, grow(seeds.tolist()), settings)
    calibration = None
    if has_quantiles(model.outputs):
        calibration = calibrate_on_cluster(model, sampler, seeds.tolist(), grow, partitions, target_summary)
    return replace(model, calibration=calibration, history=History(seeds=seeds))


@dataclass
class _Grown:
    """A `Learner` whose tree is ready, for the kinds of pruning that need no rows."""

    table: Table
    targets: Targets
    tree: Tree

    def grow(
        self, weights: np.ndarray, seed: int, n_jobs: int | None, columns: np.ndarray | None = None
    ) -> Tree:
        return self.tree


@dataclass
class _Fold(_Grown):
    """Its table is the held-out rows."""

    tree_without_them: Tree

    def grow(
        self, weights: np.ndarray, seed: int, n_jobs: int | None, columns: np.ndarray | None = None
    ) -> Tree:
        return self.tree if weights.any() else self.tree_without_them


def _plan(
    settings: CartSettings, target_summary: TargetSummary, table_summary: TableSummary, balanced: bool
) -> Plan:
    outputs = target_summary.reader.outputs
    n_codes = np.array([own.has_missing + len(own.lows) for own in table_summary.columns])
    layout = Layout(n_codes, sum(map(len, outputs.classes)), settings.criterion == "poisson")
    directions = read_directions(settings.monotonic_cst, table_summary.schema, target_summary.extremes)
    return Plan(settings, table_summary, outputs, layout, directions, balanced)


def _grow_one(
    plan: Plan,
    partitions: Partitions,
    target_summary: TargetSummary,
    seed: int,
    hold_out: HoldOut | None = None,
) -> _Grown:
    (grown,) = _grow(plan, partitions, target_summary, RowSampler.once(1, ROW_DRAWS), [seed], hold_out)
    return grown


def _grow(
    plan: Plan,
    partitions: Partitions,
    target_summary: TargetSummary,
    sampler: RowSampler,
    seeds: list[int],
    hold_out: HoldOut | None = None,
) -> Iterator[_Grown]:
    schema = plan.table_summary.schema
    n_threads = count_threads(plan.settings.n_jobs)
    code = functools.partial(_code, plan.table_summary, plan.layout)
    encoder = functools.partial(encode, schema, target_summary.reader, code, hold_out)
    make_shard = functools.partial(TreeShard, plan.layout, sampler)
    with Shards(partitions, target_summary, encoder, make_shard) as shards:
        for first in range(0, len(seeds), _TREES_AT_ONCE):
            own = seeds[first : first + _TREES_AT_ONCE]
            growths = [
                Growth(plan, tree, seed, shards.budget // len(own)).grow() for tree, seed in enumerate(own)
            ]
            shards.journal.clear()
            for tree in _grow_together(shards, growths, n_threads):
                yield _Grown(Table(schema, 0, {}), target_summary.extremes, tree)


def _grow_together(shards: Shards, growths: list[Asking[Tree]], n_threads: int) -> list[Tree]:
    def resume(turn: tuple[int, Any]) -> Any:
        try:
            return growths[turn[0]].send(turn[1])
        except StopIteration as ended:
            return ended.value

    latest: list[Any] = [next(growth) for growth in growths]  # A request or, in the end, the tree.
    while asking := [index for index, request in enumerate(latest) if not isinstance(request, Tree)]:
        changes = [change for index in asking for change in latest[index].changes]
        turns = list(
            zip(asking, shards.ask([latest[index].question for index in asking], changes), strict=True)
        )
        for index, following in zip(asking, thread_map(resume, turns, n_threads), strict=True):
            latest[index] = following
    return latest


def _code(table_summary: TableSummary, layout: Layout, table: Table) -> np.ndarray:
    """(rows, columns): 0 if missing, where a column has such values, and then the bins or categories in order."""
    codes = np.empty((table.n_rows, len(table_summary.columns)), np.min_scalar_type(layout.n_codes.max() - 1))
    values = np.empty(table.n_rows)
    for position, own in enumerate(table_summary.columns):
        values[:] = table.column(position)
        if table_summary.schema.categorical[position]:
            codes[:, position] = np.nan_to_num(values + own.has_missing)
        else:
            codes[:, position] = own.find_bins(values)
    return codes
