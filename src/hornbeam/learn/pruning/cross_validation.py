"""The cross-validated error of every subtree, from one tree a fold."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from hornbeam.data.table import Table
from hornbeam.data.targets import Targets
from hornbeam.learn.counting import Arrivals
from hornbeam.learn.pruning.cost_complexity import Staircase, Subtrees
from hornbeam.learn.pruning.errors import held_out_errors, loss_of
from hornbeam.learn.pruning.folds import Fold
from hornbeam.learn.shrinkage import Trial, shrink, weight_of_one_row
from hornbeam.model.model import Model
from hornbeam.runtime.threads import count_threads, thread_map
from hornbeam.serve.predictor import Predictor

_CELLS_WORTH_THREADS = 5_000


@dataclass(frozen=True)
class CrossValidation:
    """A subtree stands for an interval of alpha. The folds' trees are pruned at the interval's geometric middle."""

    subtrees: Subtrees
    """Of the tree on all rows."""
    errors: np.ndarray
    """Each subtree's mean held-out loss."""
    standard_errors: np.ndarray
    folds: list[tuple[Subtrees, Targets, Arrivals]]
    """Each fold's tree and held-out rows, if they were kept."""

    def trials(self, alpha: float, n_threads: int) -> list[Trial]:
        """The folds' trees, pruned to stand for the subtree of this alpha."""
        middle = _middles(self.subtrees)[np.searchsorted(self.subtrees.alphas, alpha, "right") - 1]

        def pruned(fold: tuple[Subtrees, Targets, Arrivals]) -> Trial:
            subtrees, targets, (rows, ends, shares) = fold
            tree, places = subtrees.cut(middle)
            return Trial(tree, targets, (rows, places[ends], shares))

        return thread_map(pruned, self.folds, n_threads)


def choose_size(errors: np.ndarray, standard_errors: np.ndarray, pruning: str) -> int:
    """The smallest subtree whose error is the least, or within a standard error of it."""
    best = np.flatnonzero(errors <= errors.min() + 1e-12 * errors.max())[-1]
    allowance = standard_errors[best] if pruning == "cv-1se" else 0.0
    return np.flatnonzero(errors <= errors[best] + allowance)[-1]


def fold_weights(targets: Targets, rows: np.ndarray) -> np.ndarray:
    """Each row's weight, times how often it is among these."""
    return targets.weights * np.bincount(rows, minlength=len(targets.weights))


def fold_threads(table: Table, n_jobs: int | None) -> int:
    return count_threads(n_jobs) if table.n_rows * len(table.schema.columns) >= _CELLS_WORTH_THREADS else 1


def cross_validate(
    grow: Callable[[np.ndarray], Model],
    table: Table,
    targets: Targets,
    folds: list[Fold],
    *,
    metric: str,
    shrinkage: float,
    keep_folds: bool,
    n_jobs: int | None,
) -> CrossValidation:
    """The folds' trees are scored under this `shrinkage`."""
    unit = max(1.0, float(np.abs(targets.y).max()) * 1e-50) ** 2  # So that the square of a loss stays finite.
    one_row = weight_of_one_row(targets.weights)

    def grow_whole() -> tuple[Subtrees, np.ndarray]:
        subtrees = Subtrees(grow(targets.weights))
        return subtrees, _middles(subtrees)

    def score(train: np.ndarray, test: np.ndarray) -> tuple[Staircase, Any]:
        model = grow(fold_weights(targets, train))
        held = targets.take(test)
        arrivals = Predictor(model).arrivals(table.take(test), 1)
        subtrees = Subtrees(model)
        shrunk = model.with_tree(shrink(subtrees.tree, shrinkage, one_row))
        as_leaf, saved = held_out_errors(shrunk, held, arrivals, loss_of(model, metric), unit)
        return subtrees.staircase(as_leaf[:, 0], saved), (subtrees, held, arrivals) if keep_folds else None

    def run(fold: Fold | None) -> Any:
        return score(*fold) if fold else grow_whole()

    (subtrees, middles), *scored = thread_map(run, [None, *folds], fold_threads(table, n_jobs))
    # A row that several folds hold out is still only one row's worth of evidence.
    weights = fold_weights(targets, np.concatenate([test for _, test in folds]))
    n_effective = weights.sum() ** 2 / np.square(weights).sum()
    mean, mean_square = sum(losses.at(middles) for losses, _ in scored) / weights.sum()
    spreads = unit * np.sqrt(np.maximum(mean_square - (mean / unit) ** 2, 0) / n_effective)
    return CrossValidation(subtrees, mean, spreads, [fold for _, fold in scored if fold])


def _middles(subtrees: Subtrees) -> np.ndarray:
    roots = np.sqrt(subtrees.alphas)
    return np.append(roots[:-1] * roots[1:], np.inf)
