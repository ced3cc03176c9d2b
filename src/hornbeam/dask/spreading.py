"""Spreading the trees of a forest whose table fits one worker. Each is grown just as it would be locally."""

import functools
import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import dask
import numpy as np
import scipy.sparse
from dask.dataframe.dispatch import concat
from distributed import Client, Future, as_completed

from hornbeam.dask.partitions import Partitions
from hornbeam.dask.shares import list_workers
from hornbeam.data.table import Table, is_sparse
from hornbeam.data.targets import Targets
from hornbeam.learn.forest.sampling import tree_seeds
from hornbeam.model.tree import Tree
from hornbeam.runtime.progress import Progress

# At its peak a worker holds the partitions, the table, its keys and their values, and each thread's scratch.
_BYTES_A_CELL, _BYTES_A_ROW_AND_THREAD = 36, 120
_USABLE_MEMORY = 0.6  # Where Dask begins to spill.
_TASKS_A_THREAD = 4


def fits_one_worker(partitions: Partitions) -> bool:
    n_rows = sum(partitions.map_targets(_count_rows))
    return all(
        n_rows * (partitions.n_columns * _BYTES_A_CELL + worker["nthreads"] * _BYTES_A_ROW_AND_THREAD)
        <= _USABLE_MEMORY * (worker["memory_limit"] or np.inf)
        for worker in list_workers(partitions.client).values()
    )


def gather_partitions(estimator: Any, partitions: Partitions) -> Future:
    parts = dask.delayed(_join, pure=False)(*partitions.whole)
    return partitions.client.compute(dask.delayed(_read, pure=False)(_unfitted(estimator), parts))


def send_table(estimator: Any, client: Client, X: Any, y: Any, sample_weight: Any) -> Future:
    """For a table in this process. Every worker gets it now, since none could compute it again."""
    list_workers(client)
    return client.scatter(_read(_unfitted(estimator), (X, y, sample_weight)), broadcast=True, hash=False)


def spread_trees(estimator: Any, client: Client, table: Future) -> None:
    seeds = tree_seeds(estimator._seed(), estimator.n_estimators)
    threads = [address for address, worker in list_workers(client).items() for _ in range(worker["nthreads"])]
    batches = np.array_split(seeds, min(len(seeds), _TASKS_A_THREAD * len(threads)))
    schema, outputs, sampling = client.submit(_describe, table, pure=False).result()
    grown = [
        client.submit(_grow, table, batch, workers=[address], allow_other_workers=True, pure=False)
        for batch, address in zip(batches, itertools.cycle(threads))
    ]
    found = {}
    with Progress(len(seeds), "tree", bool(estimator.verbose)) as progress:
        for future, own in as_completed(grown, with_results=True):
            found[future.key] = own
            for _ in own:
                progress.advance()
    model = estimator._assemble(
        schema, outputs, tuple(tree for future in grown for tree in found[future.key])
    )
    out_of_bag = {}
    if estimator.oob_score or estimator.oob_importance:  # The trees are still on the workers.
        out_of_bag = client.submit(_out_of_bag, table, seeds, *grown, pure=False).result()
    estimator._set_fitted(model, seeds_=seeds, sampling_=sampling, **out_of_bag)


@dataclass
class _Training:
    """What goes to each worker, once. The worker keys it for the first tree, and keeps the keys."""

    estimator: Any
    table: Table
    targets: Targets

    @functools.cached_property
    def sampling(self) -> dict[str, Any]:
        return self.estimator._sampling(self.targets)

    @functools.cached_property
    def grow(self) -> Callable[[int], Tree]:
        return self.estimator._grower(self.table, self.targets, self.sampling, 0)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Training, (self.estimator, self.table, self.targets)


def _unfitted(estimator: Any) -> Any:
    return type(estimator)(**estimator.get_params(deep=False) | {"n_jobs": 1})


def _count_rows(_: None, y: Any, weights: Any = None) -> int:
    return len(y)


def _join(*parts: tuple[Any, ...]) -> tuple[Any, ...]:
    def join(pieces: tuple[Any, ...]) -> Any:
        filled = [piece for piece in pieces if piece.shape[0]] or [pieces[0]]  # Empty ones may be mistyped.
        if is_sparse(filled[0]):
            return scipy.sparse.vstack(filled)
        return np.concatenate(filled) if isinstance(filled[0], np.ndarray) else concat(filled)

    return tuple(map(join, zip(*parts, strict=True)))


def _read(estimator: Any, data: tuple[Any, ...]) -> _Training:
    return _Training(estimator, *estimator._read_training(*(*data, None)[:3]))


def _describe(training: _Training) -> tuple[Any, ...]:
    return training.table.schema, training.targets.outputs, training.sampling


def _grow(training: _Training, seeds: np.ndarray) -> list[Tree]:
    return list(map(training.grow, seeds.tolist()))


def _out_of_bag(training: _Training, seeds: np.ndarray, *batches: list[Tree]) -> dict[str, Any]:
    estimator, table, targets = training.estimator, training.table, training.targets
    model = estimator._assemble(table.schema, targets.outputs, tuple(itertools.chain(*batches)))
    return estimator._out_of_bag(model, table, targets, training.sampling, seeds.tolist(), 1)
