"""The cross-validated error of every subtree, from one tree a fold."""

from collections.abc import Sequence

import numpy as np

from hornbeam.data.targets import Targets
from hornbeam.learn.learner import Learner
from hornbeam.learn.pruning.cost_complexity import Subtrees
from hornbeam.learn.pruning.errors import held_out_errors
from hornbeam.model.ensemble import Model
from hornbeam.runtime.threads import count_threads, thread_map

Fold = tuple[np.ndarray, np.ndarray]
"""The rows to grow on, and the rows to test on."""

_CELLS_WORTH_THREADS = 5_000


def deal_folds(targets: Targets, n_folds: int, seed: int) -> list[Fold]:
    """Deal the rows out in order of their target, so that each fold gets its share of even a tiny class."""
    rows = np.random.default_rng(seed).permutation(targets.rows)
    rows = rows[np.argsort(targets.y[rows, 0], kind="stable")]
    hands = np.arange(len(rows)) % n_folds
    return [(rows[hands != fold], np.sort(rows[hands == fold])) for fold in range(min(n_folds, len(rows)))]


def fold_weights(targets: Targets, rows: np.ndarray) -> np.ndarray:
    return targets.weights * np.bincount(rows, minlength=len(targets.weights))


def cross_validate(
    learner: Learner,
    targets: Targets,
    costs: np.ndarray | None,
    folds: Sequence[Fold],
    loss: int,
    seed: int,
    n_jobs: int | None,
    columns: np.ndarray | None,
) -> tuple[Subtrees, np.ndarray, np.ndarray]:
    """The subtrees of the tree on all rows, each with its mean held-out loss and that mean's standard error.

    A subtree stands for an interval of alpha. The folds' trees are pruned at the interval's geometric middle.
    """
    table = learner.table
    folds = [(train, test) for train, test in folds if targets.weights[train].any() and len(test)]

    unit = max(1.0, float(np.abs(targets.y).max()) * 1e-50) ** 2  # So that the square of a loss stays finite.

    def grow(weights: np.ndarray) -> Subtrees:
        return Subtrees(
            Model.of_tree(table.schema, targets.outputs, learner.grow(weights, seed, 1, columns), costs)
        )

    def run(fold: Fold | None) -> tuple[Subtrees | np.ndarray, np.ndarray]:
        if fold is None:
            whole = grow(targets.weights)
            return whole, whole.alphas
        subtrees = grow(fold_weights(targets, fold[0]))
        passing, ending = held_out_errors(
            subtrees.model, table.take(fold[1]), targets.take(fold[1]), loss, 1, unit
        )
        sums = [subtrees.totals(passing[:, power], ending[:, power]) for power in range(2)]
        return np.array(sums), subtrees.alphas

    large = table.n_rows * len(table.schema.columns) >= _CELLS_WORTH_THREADS
    (whole, alphas), *tested = thread_map(run, [None, *folds], count_threads(n_jobs) if large else 1)
    assert isinstance(whole, Subtrees)
    middles = np.append(np.sqrt(alphas[:-1]) * np.sqrt(alphas[1:]), np.inf)
    sums = np.zeros((2, len(alphas)))
    for fold_sums, fold_alphas in tested:
        sums += np.take(fold_sums, np.searchsorted(fold_alphas, middles, "right") - 1, axis=1)  # type: ignore[arg-type]
    weights = targets.weights[np.concatenate([test for _, test in folds] or [targets.rows])]
    if not weights.any():
        raise ValueError("cv holds out no row that has any weight.")
    mean, mean_square = sums / weights.sum()
    n_effective = weights.sum() ** 2 / np.square(weights).sum()
    return whole, mean, unit * np.sqrt(np.maximum(mean_square - (mean / unit) ** 2, 0) / n_effective)


def choose_subtree(errors: np.ndarray, standard_errors: np.ndarray, one_standard_error: bool) -> int:
    """The smallest subtree whose error is the least, or within a standard error of it."""
    best = np.flatnonzero(errors <= errors.min() + 1e-12 * errors.max())[-1]
    if not one_standard_error:
        return int(best)
    return int(np.flatnonzero(errors <= errors[best] + standard_errors[best])[-1])
