"""The cross-validated error of every subtree, from one tree a fold."""

from collections.abc import Callable
from typing import Any

import numpy as np

from hornbeam.data.table import Table
from hornbeam.data.targets import Targets
from hornbeam.learn.pruning.cost_complexity import Staircase, Subtrees
from hornbeam.learn.pruning.errors import held_out_errors
from hornbeam.learn.pruning.folds import Fold
from hornbeam.model.model import Model
from hornbeam.runtime.threads import count_threads, thread_map

_CELLS_WORTH_THREADS = 5_000


def fold_weights(targets: Targets, rows: np.ndarray) -> np.ndarray:
    """Each row's weight, times how often it is among these."""
    return targets.weights * np.bincount(rows, minlength=len(targets.weights))


def cross_validate(
    grow: Callable[..., Model],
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
        model = grow(fold_weights(targets, train), is_kept=False)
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
