"""Single trees and random forests on rows that stay spread over the workers."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hornbeam.dask.blocks import Lottery, encode
from hornbeam.dask.labelling import Census
from hornbeam.dask.partitions import Partitions
from hornbeam.dask.shares import Shares
from hornbeam.dask.survey import Survey
from hornbeam.dask.tree_growth import Asking, Growth, Plan
from hornbeam.dask.tree_share import Layout, TreeShare
from hornbeam.data.binning import find_bins
from hornbeam.data.table import Table
from hornbeam.data.targets import Targets
from hornbeam.learn.cart.learner import read_directions
from hornbeam.learn.forest.fitting import MAX_DRAWS_A_ROW, average, count_draws, member_settings
from hornbeam.learn.forest.sampling import ROW_DRAWS, tree_seeds
from hornbeam.learn.settings import CartSettings, ForestSettings
from hornbeam.learn.tree import grow_and_prune, grow_member
from hornbeam.model.history import History
from hornbeam.model.model import Model
from hornbeam.model.tree import Tree
from hornbeam.runtime.errors import InputError
from hornbeam.runtime.progress import Progress
from hornbeam.runtime.threads import count_threads, thread_map

_TREES_AT_ONCE = 4  # Each takes six bytes a row.


def fit_tree(
    settings: CartSettings, seed: int, partitions: Partitions, census: Census, survey: Survey
) -> Model:
    plan = _plan(settings, census, survey, False)
    (grown,) = _grow(plan, partitions, census, Lottery.once(1, ROW_DRAWS), [seed])
    return grow_and_prune(grown, settings, grown.targets.weights, seed, 1)


def fit_forest(
    settings: ForestSettings, seed: int, partitions: Partitions, census: Census, survey: Survey
) -> Model:
    member = member_settings(settings, census.labelling.outputs)
    assert isinstance(member, CartSettings)
    plan = _plan(member, census, survey, settings.balance_each_tree)
    n_rows = int(census.counted.sum())
    rate = count_draws(settings, n_rows) / n_rows
    if rate > MAX_DRAWS_A_ROW:
        raise InputError(
            "{max_samples} asks for {rate:.3g} times the {n_rows} rows; the limit is {most}.",
            rate=rate,
            n_rows=n_rows,
            most=MAX_DRAWS_A_ROW,
        )
    lottery = (Lottery.with_replacement if settings.bootstrap else Lottery.once)(rate, ROW_DRAWS)
    seeds = tree_seeds(seed, settings.n_estimators)
    trees = []
    with Progress(len(seeds), "tree", bool(settings.verbose)) as progress:
        for grown in _grow(plan, partitions, census, lottery, seeds.tolist()):
            trees.append(grow_member(grown, member, grown.targets.weights, 0, 1))
            progress.advance()
    return replace(average(survey.schema, plan.outputs, trees, settings), history=History(seeds=seeds))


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


def _plan(settings: CartSettings, census: Census, survey: Survey, balanced: bool) -> Plan:
    outputs = census.labelling.outputs
    n_codes = np.array([own.has_missing + len(own.lows) for own in survey.columns])
    layout = Layout(n_codes, sum(map(len, outputs.classes)), settings.criterion == "poisson")
    directions = read_directions(settings.monotonic_cst, survey.schema, census.extremes)
    return Plan(settings, survey, outputs, layout, directions, balanced)


def _grow(
    plan: Plan, partitions: Partitions, census: Census, lottery: Lottery, seeds: list[int]
) -> Iterator[_Grown]:
    schema, n_threads = plan.survey.schema, count_threads(plan.settings.n_jobs)
    encoder = functools.partial(
        encode, schema, census.labelling, functools.partial(_code, plan.survey, plan.layout)
    )
    with Shares(
        partitions, census.sizes, encoder, functools.partial(TreeShare, plan.layout, lottery)
    ) as shares:
        for first in range(0, len(seeds), _TREES_AT_ONCE):
            own = seeds[first : first + _TREES_AT_ONCE]
            growths = [
                Growth(plan, tree, seed, shares.budget // len(own)).grow() for tree, seed in enumerate(own)
            ]
            shares.journal.clear()
            for tree in _grow_together(shares, growths, n_threads):
                yield _Grown(Table(schema, 0, {}), census.extremes, tree)


def _grow_together(shares: Shares, growths: list[Asking[Tree]], n_threads: int) -> list[Tree]:
    def resume(turn: tuple[int, Any]) -> Any:
        try:
            return growths[turn[0]].send(turn[1])
        except StopIteration as ended:
            return ended.value

    latest: list[Any] = [next(growth) for growth in growths]  # A request or, in the end, the tree.
    while asking := [index for index, request in enumerate(latest) if not isinstance(request, Tree)]:
        changes = [change for index in asking for change in latest[index].changes]
        turns = list(
            zip(asking, shares.ask([latest[index].question for index in asking], changes), strict=True)
        )
        for index, following in zip(asking, thread_map(resume, turns, n_threads), strict=True):
            latest[index] = following
    return latest


def _code(survey: Survey, layout: Layout, table: Table) -> np.ndarray:
    """(rows, columns): 0 if missing, where a column has such values, and then the bins or categories in order."""
    codes = np.empty((table.n_rows, len(survey.columns)), np.min_scalar_type(layout.n_codes.max() - 1))
    values = np.empty(table.n_rows)
    for position, own in enumerate(survey.columns):
        values[:] = table.column(position)
        if survey.schema.categorical[position]:
            codes[:, position] = np.nan_to_num(values + own.has_missing)
        else:
            codes[:, position] = find_bins(values, own.lows, own.highs, own.has_missing)
    return codes
