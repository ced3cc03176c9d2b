"""A regression forest's calibration, from the trees that did not see each row."""

import functools
import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from hornbeam.data.table import Table
from hornbeam.data.targets import Outputs, Targets
from hornbeam.learn.calibration import calibrate, choose_rows, find_bounds, values_by_tree
from hornbeam.learn.forest.sampling import tree_seeds
from hornbeam.learn.pruning.folds import deal_folds
from hornbeam.model.calibration import Calibration
from hornbeam.model.model import Model
from hornbeam.runtime.threads import thread_map

if TYPE_CHECKING:
    from hornbeam.learn.forest.fitting import ForestGrower

_ENOUGH_TREES = 12  # For a row, on average. What more would change is allowed for.
_MOST_TREES_TRIED = 400
_FEWEST_TREES = 2.5
_DRAWS_OF_NOISE = 4
_DRAWS_A_THREAD = 3
_FOLDS = 4
_ROWS_WORTH_A_FOLD = 4000  # No further fold's trees are grown once so many rows are held out.
TREES_A_FOLD = 8


def has_quantiles(outputs: Outputs) -> bool:
    return len(outputs.names) == 1 and not outputs.classes


def calibrate_forest(
    grower: "ForestGrower", model: Model, seeds: Sequence[int], n_threads: int, first: int = 0
) -> Calibration:
    """Out of bag if possible. The trees before the `first` may have seen any of the rows."""
    rows = choose_rows(grower.targets, grower.copies, seeds[0])
    unseen = list_unseen(_left_out(grower, seeds[first:], rows, n_threads), len(rows))
    if unseen is None:
        rows, values, unseen = _on_folds(grower, model, rows, seeds[0], n_threads)
        table = grower.table.take(rows)
    else:
        table = grower.table.take(rows)
        values = values_by_tree(model, model.ensemble.trees[first:][: len(unseen)], table, unseen, n_threads)
    bounds = find_bounds(grower.targets)
    return calibrate_by_trees(
        model, table, grower.targets.take(rows), values, unseen, bounds, seeds[0], n_threads
    )


def _left_out(
    grower: "ForestGrower", seeds: Sequence[int], rows: np.ndarray, n_threads: int
) -> Iterator[np.ndarray]:
    """Which of the rows each seed's tree never sees. Each takes a draw of the whole table, so they come in batches."""
    batch = _DRAWS_A_THREAD * n_threads
    for start in range(0, len(seeds), batch):
        yield from thread_map(
            lambda seed: grower.left_out(seed)[rows], seeds[start : start + batch], n_threads
        )


def list_unseen(by_tree: Iterable[np.ndarray], n_rows: int) -> np.ndarray | None:
    """(trees, rows): which rows were left out by as many of the first trees as it takes. None if too few were."""
    unseen = []
    trees_a_row = 0.0
    for left_out in itertools.islice(by_tree, _MOST_TREES_TRIED):
        unseen.append(left_out)
        trees_a_row += np.count_nonzero(left_out) / n_rows
        if trees_a_row >= _ENOUGH_TREES:
            break
    return np.array(unseen) if trees_a_row > min(_FEWEST_TREES, 0.3 * len(unseen)) else None


def calibrate_by_trees(
    model: Model,
    table: Table,
    targets: Targets,
    values: np.ndarray,
    unseen: np.ndarray,
    bounds: np.ndarray,
    seed: int,
    n_threads: int,
) -> Calibration:
    """From the `values_by_tree` of the `unseen` rows."""
    if not (is_scored := unseen.any(axis=0)).all():
        rows = np.flatnonzero(is_scored)
        table = table.take(rows)
        targets = targets.take(rows)
        values = values.take(rows, axis=1)
        unseen = unseen.take(rows, axis=1)
    counts = unseen.sum(axis=0)
    means = values.sum(axis=0) / counts
    # In units of one tree's variance: how much more these means vary than the forest's, and how much a tree
    # varies about the mean that it is part of.
    excess = max(np.mean(1 / counts) - 1 / len(model.ensemble.trees), 0)
    about_mean = np.where(counts > 1, 1 - 1 / counts, np.nan)
    factors = np.sqrt(excess / about_mean)
    by_row = values.T[unseen.T]  # Each row's values in turn.
    draws = np.arange(min(_DRAWS_OF_NOISE, len(values)))[:, None]
    some = by_row.take(np.cumsum(counts) - counts + draws, mode="clip")
    noise = np.where(draws < counts, (some - means) * factors, np.nan)
    return calibrate(model, table, targets, means, bounds, seed, n_threads, noise)


def _on_folds(
    grower: "ForestGrower", model: Model, rows: np.ndarray, seed: int, n_threads: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Where every tree saw nearly every row: a few more trees for each fold of the rows, grown without it.

    Returns the rows that were held out, their (trees, rows) values, and which of those count.
    """
    if len(rows) == 1:
        return rows, grower.targets.y[rows], np.ones((1, 1), bool)
    counted = grower.targets.rows
    n_distinct = len(counted if grower.copies is None else np.unique(grower.copies[counted]))
    n_folds = math.ceil(_FOLDS * len(rows) / n_distinct)  # So that none is more than a quarter of the table.
    folds = [rows[test] for _, test in deal_folds(grower.targets.take(rows), n_folds, seed)]
    folds = folds[: math.ceil(_ROWS_WORTH_A_FOLD / len(folds[0]))]
    n_trees = min(TREES_A_FOLD, len(model.ensemble.trees))
    seeds = tree_seeds(seed, len(folds) * n_trees).reshape(len(folds), n_trees).tolist()
    by_fold = []
    for held, own_seeds in zip(folds, seeds, strict=True):
        trees = thread_map(functools.partial(grower.grow, without=held), own_seeds, n_threads)
        unseen = np.ones((n_trees, len(held)), bool)
        by_fold.append(values_by_tree(model, trees, grower.table.take(held), unseen, n_threads))
    values = np.hstack(by_fold)
    return np.concatenate(folds), values, np.ones(values.shape, bool)
