"""Calibrating a forest whose rows stay on the workers, from a sample that they send."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from hornbeam.dask.blocks import RowSampler
from hornbeam.dask.partitions import Partitions
from hornbeam.dask.target_summary import TargetReader, TargetSummary
from hornbeam.data.schema import Schema
from hornbeam.data.table import Table, scoring_table
from hornbeam.data.targets import Targets
from hornbeam.learn.calibration import ENOUGH_ROWS, find_bounds, values_by_tree
from hornbeam.learn.forest.intervals import TREES_A_FOLD, calibrate_by_trees, list_unseen
from hornbeam.learn.forest.sampling import tree_seeds
from hornbeam.model.calibration import Calibration
from hornbeam.model.model import Model
from hornbeam.model.tree import Tree

_HELD_OUT_EVERY = 11  # Rows, where every tree saw nearly all. Few tables repeat with this period.


def calibrate_on_cluster(
    model: Model,
    sampler: RowSampler,
    seeds: list[int],
    grow: Callable[[RowSampler, list[int]], Sequence[Tree]],
    partitions: Partitions,
    summary: TargetSummary,
) -> Calibration | None:
    """Out of bag if possible, or else by a few more trees. None if no row that has weight can be held out."""
    n_rows = int(summary.sizes.sum())
    positions = _sample(n_rows, seeds[0])
    row_seeds = (int(tree_seeds(seed, 1)[0]) for seed in seeds)  # Those of each tree's first draw of rows.
    unseen = list_unseen((sampler.left_out(seed, positions) for seed in row_seeds), len(positions))
    if unseen is not None:
        trees: Sequence[Tree] = model.ensemble.trees[: len(unseen)]
    elif summary.counted.sum() > _HELD_OUT_EVERY:
        positions = _sample(n_rows // _HELD_OUT_EVERY, seeds[0]) * _HELD_OUT_EVERY
        trees = grow(sampler._replace(skips_every=_HELD_OUT_EVERY), seeds[:TREES_A_FOLD])
        unseen = np.ones((len(trees), len(positions)), bool)
    else:
        return None
    table, targets = _fetch(positions, model.schema, partitions, summary)
    unseen &= targets.weights > 0
    if not unseen.any():
        return None
    values = values_by_tree(model, trees, table, 1)
    return calibrate_by_trees(model, table, targets, values, unseen, find_bounds(targets), seeds[0], 1)


def _sample(size: int, seed: int) -> np.ndarray:
    return np.sort(np.random.default_rng(seed).choice(size, min(size, ENOUGH_ROWS), replace=False))


def _fetch(
    positions: np.ndarray, schema: Schema, partitions: Partitions, summary: TargetSummary
) -> tuple[Table, Targets]:
    starts = np.cumsum(summary.sizes) - summary.sizes
    pieces = np.split(positions, np.searchsorted(positions, starts[1:]))
    wanted = {index: piece - starts[index] for index, piece in enumerate(pieces) if len(piece)}
    parts = partitions.map(functools.partial(_take, schema, summary.reader), wanted)
    matrix, y, weights = map(np.concatenate, zip(*parts, strict=True))
    return Table(schema, len(matrix), matrix), Targets(summary.reader.outputs, y, weights)


def _take(
    schema: Schema, reader: TargetReader, rows: np.ndarray, X: Any, y: Any, weights: Any = None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    columns = range(len(schema.columns))
    table = scoring_table(X, schema, columns, 1, "the first partition").take(rows)
    targets = reader.read(len(X), y, weights).take(rows)
    return table.as_matrix(columns).values, targets.y, targets.weights
