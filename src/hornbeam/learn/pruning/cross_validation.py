"""The cross-validated error of every subtree, from one tree a fold."""

import numbers
from collections.abc import Callable
from typing import Any

import numpy as np

from hornbeam.data.table import Table
from hornbeam.data.targets import Targets
from hornbeam.learn.pruning.cost_complexity import Staircase, Subtrees
from hornbeam.learn.pruning.errors import held_out_errors
from hornbeam.model.ensemble import Model
from hornbeam.runtime.threads import count_threads, thread_map

_CELLS_WORTH_THREADS = 5_000


Fold = tuple[np.ndarray, np.ndarray]
"""The rows to grow on, and the rows to test on."""


def read_folds(cv: Any, targets: Targets, groups: Any, seed: int) -> list[Fold]:
    """From a count, a scikit-learn splitter or a list. Folds that have no weight on one side are left out."""
    if groups is not None and not hasattr(cv, "split"):
        raise ValueError("groups needs a splitter that keeps them together, such as cv=GroupKFold(10).")
    if np.count_nonzero(targets.weights) == 1:  # Nothing can be held out, and there is nothing to prune.
        return [(targets.rows, targets.rows)]
    if isinstance(cv, numbers.Integral):
        return deal_folds(targets, int(cv), seed)
    y = targets.y.astype(np.intp) if targets.outputs.classes else targets.y
    if hasattr(cv, "split"):
        grouped = {} if groups is None else {"groups": groups}
        cv = cv.split(np.empty((len(y), 1)), y[:, 0] if y.shape[1] == 1 else y, **grouped)
    rows, splits = np.arange(len(y)), list(cv)
    if not splits:
        raise ValueError("cv gave no folds. A generator can be used only once: make it a list.")
    try:
        folds = [(rows[train], rows[test]) for train, test in splits]
    except (IndexError, TypeError, ValueError) as error:
        raise ValueError(
            f"cv must give pairs of (train, test) row numbers below {len(y):,}: {error}"
        ) from None
    if not (folds := [fold for fold in folds if all(targets.weights[side].any() for side in fold)]):
        raise ValueError("cv has no fold with rows of any weight both to grow on and to hold out.")
    return folds


def deal_folds(targets: Targets, n_folds: int, seed: int) -> list[Fold]:
    """Deal the rows out in order of their target, so that each fold gets its share of even a tiny class."""
    rows = np.random.default_rng(seed).permutation(targets.rows)
    rows = rows[np.argsort(targets.y[rows, 0], kind="stable")]
    hands = np.full(len(targets.y), -1, np.int32)
    hands[rows] = np.arange(len(rows)) % n_folds
    return [
        (np.flatnonzero((hands != fold) & (hands >= 0)), np.flatnonzero(hands == fold))
        for fold in range(min(n_folds, len(rows)))
    ]


def fold_weights(targets: Targets, rows: np.ndarray) -> np.ndarray:
    """Each row's weight, times how often it is among these."""
    return targets.weights * np.bincount(rows, minlength=len(targets.weights))


def cross_validate(
    grow: Callable[[np.ndarray], Model],
    table: Table,
    targets: Targets,
    folds: list[Fold],
    loss: int,
    n_jobs: int | None,
) -> tuple[Subtrees, np.ndarray, np.ndarray]:
    """The subtrees of the tree on all rows, each with its mean held-out loss and that mean's standard error.

    A subtree stands for an interval of alpha. The folds' trees are pruned at the interval's geometric middle.
    """
    unit = max(1.0, float(np.abs(targets.y).max()) * 1e-50) ** 2  # So that the square of a loss stays finite.

    def grow_whole() -> tuple[Subtrees, np.ndarray]:
        subtrees = Subtrees(grow(targets.weights))
        roots = np.sqrt(subtrees.alphas)
        return subtrees, np.append(roots[:-1] * roots[1:], np.inf)

    def score(train: np.ndarray, test: np.ndarray) -> Staircase:
        model = grow(fold_weights(targets, train))
        as_leaf, saved = held_out_errors(model, table.take(test), targets.take(test), loss, 1, unit)
        return Subtrees(model).staircase(as_leaf[:, 0], saved)

    def run(fold: Fold | None) -> Any:
        return score(*fold) if fold else grow_whole()

    large = table.n_rows * len(table.schema.columns) >= _CELLS_WORTH_THREADS
    (subtrees, middles), *losses = thread_map(run, [None, *folds], count_threads(n_jobs) if large else 1)
    # A row that several folds hold out is still only one row's worth of evidence.
    weights = fold_weights(targets, np.concatenate([test for _, test in folds]))
    n_effective = weights.sum() ** 2 / np.square(weights).sum()
    mean, mean_square = sum(fold.at(middles) for fold in losses) / weights.sum()
    return subtrees, mean, unit * np.sqrt(np.maximum(mean_square - (mean / unit) ** 2, 0) / n_effective)
