"""Spreading the trees of a forest whose table fits one worker. Each is grown just as it would be locally."""

import functools
import itertools
from dataclasses import replace
from typing import Any

import dask
import numpy as np
import scipy.sparse
from dask.dataframe.dispatch import concat
from distributed import Client, Future, as_completed

from hornbeam.dask.partitions import Partitions
from hornbeam.dask.shards import list_workers
from hornbeam.data.table import is_sparse
from hornbeam.learn.forest.fitting import ForestGrower, average
from hornbeam.learn.forest.intervals import has_quantiles
from hornbeam.learn.forest.sampling import tree_seeds
from hornbeam.learn.plan import FitPlan
from hornbeam.learn.settings import ForestSettings
from hornbeam.model.calibration import Calibration
from hornbeam.model.history import History
from hornbeam.model.model import Model
from hornbeam.model.tree import Tree
from hornbeam.runtime.progress import Progress

# At its peak a worker holds the partitions, the table, its keys and their values, and each thread's scratch.
_BYTES_A_CELL = 36
_BYTES_A_ROW_AND_THREAD = 120
_USABLE_MEMORY = 0.6  # Where Dask begins to spill.
_TASKS_A_THREAD = 4

Plan = FitPlan[ForestSettings]


def fits_one_worker(partitions: Partitions) -> bool:
    n_rows = sum(partitions.map_targets(_count_rows))
    return all(
        n_rows * (partitions.n_columns * _BYTES_A_CELL + worker["nthreads"] * _BYTES_A_ROW_AND_THREAD)
        <= _USABLE_MEMORY * (worker["memory_limit"] or np.inf)
        for worker in list_workers(partitions.client).values()
    )


def gather_partitions(plan: Plan, partitions: Partitions) -> Future:
    parts = dask.delayed(_join, pure=False)(*partitions.whole)
    read = functools.partial(_read, plan)  # As an argument, Dask would take the plan apart.
    return partitions.client.compute(dask.delayed(read, pure=False)(parts))


def send_table(plan: Plan, client: Client, X: Any, y: Any, sample_weight: Any) -> Future:
    """For a table in this process. Every worker gets it now, since none could compute it again."""
    list_workers(client)
    return client.scatter(_read(plan, (X, y, sample_weight)), broadcast=True, hash=False)


def spread_trees(plan: Plan, client: Client, table: Future) -> Model:
    """`table` is the future of a `ForestGrower`. A worker keys it for its first tree, and keeps the keys."""
    settings = plan.settings
    seeds = tree_seeds(plan.seed, settings.n_estimators)
    threads = [address for address, worker in list_workers(client).items() for _ in range(worker["nthreads"])]
    batches = np.array_split(seeds, min(len(seeds), _TASKS_A_THREAD * len(threads)))
    schema, outputs, sampling = client.submit(_describe, table, pure=False).result()
    grown = [
        client.submit(_grow, table, batch, workers=[address], allow_other_workers=True, pure=False)
        for batch, address in zip(batches, itertools.cycle(threads))
    ]
    found = {}
    with Progress(len(seeds), "tree", bool(settings.verbose)) as progress:
        for future, own in as_completed(grown, with_results=True):
            found[future.key] = own
            for _ in own:
                progress.advance()
    history = History(seeds=seeds, sampling=sampling)
    calibration = None
    if settings.oob_score or settings.oob_importance or has_quantiles(outputs):
        # The trees are still on the workers.
        history, calibration = client.submit(_measure, table, seeds, *grown, pure=False).result()
    trees = [tree for future in grown for tree in found[future.key]]
    return replace(average(schema, outputs, trees, settings), history=history, calibration=calibration)


def _count_rows(_: None, y: Any, weights: Any = None) -> int:
    return len(y)


def _join(*parts: tuple[Any, ...]) -> tuple[Any, ...]:
    def join(pieces: tuple[Any, ...]) -> Any:
        filled = [piece for piece in pieces if piece.shape[0]] or [pieces[0]]  # Empty ones may be mistyped.
        if is_sparse(filled[0]):
            return scipy.sparse.vstack(filled)
        return np.concatenate(filled) if isinstance(filled[0], np.ndarray) else concat(filled)

    return tuple(map(join, zip(*parts, strict=True)))


def _read(plan: Plan, data: tuple[Any, ...]) -> ForestGrower:
    """Dask's own threads share out the trees, so each task takes one."""
    settings = replace(plan.settings, n_jobs=1, tree=replace(plan.settings.tree, n_jobs=1))
    return ForestGrower(*replace(plan, settings=settings).read(*data), settings)


def _describe(grower: ForestGrower) -> tuple[Any, ...]:
    return grower.table.schema, grower.targets.outputs, grower.sampling


def _grow(grower: ForestGrower, seeds: np.ndarray) -> list[Tree]:
    return list(map(grower.grow, seeds.tolist()))


def _measure(
    grower: ForestGrower, seeds: np.ndarray, *batches: list[Tree]
) -> tuple[History, Calibration | None]:
    trees = list(itertools.chain(*batches))
    model = grower.measured(
        average(grower.table.schema, grower.targets.outputs, trees, grower.settings), seeds, 1
    )
    return model.history, model.calibration
