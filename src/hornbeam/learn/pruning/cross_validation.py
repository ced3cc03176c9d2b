"""The cross-validated error of every subtree, from one tree a fold."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from hornbeam.data.table import Table
from hornbeam.data.targets import Targets
from hornbeam.learn.pruning.cost_complexity import Staircase, Subtrees, pruned_ends
from hornbeam.learn.pruning.errors import held_out_errors, loss_of
from hornbeam.learn.pruning.folds import Fold
from hornbeam.learn.shrinkage import Trial, Unshrunk
from hornbeam.model.model import Model
from hornbeam.runtime.threads import Job, count_threads, run_jobs
from hornbeam.serve.predictor import Predictor

_CELLS_WORTH_A_THREAD = 2_500


class FoldTree(NamedTuple):
    """What is kept of a fold's tree, and of the rows that were held out of it."""

    unpruned: Trial
    raw_alphas: np.ndarray

    def pruned(self, alpha: float) -> Trial:
        tree, targets, (rows, ends, shares) = self.unpruned
        return Trial(tree, targets, (rows, pruned_ends(tree.parents, self.raw_alphas, alpha)[ends], shares))


@dataclass(frozen=True)
class CrossValidation:
    """A subtree stands for an interval of alpha. The folds' trees are pruned at the interval's geometric middle."""

    subtrees: Subtrees
    """Of the tree on all rows."""
    middles: np.ndarray
    errors: np.ndarray
    """Each subtree's mean held-out loss."""
    standard_errors: np.ndarray
    folds: list[FoldTree]
    """If they were kept."""

    def middle_for(self, alpha: float) -> float:
        """Where to prune the folds' trees, to stand for the subtree of this alpha."""
        return self.middles[self.subtrees.alphas.searchsorted(alpha, "right") - 1]


def choose_size(errors: np.ndarray, standard_errors: np.ndarray, pruning: str) -> int:
    """The smallest subtree whose error is the least, or within a standard error of it."""
    best = np.flatnonzero(errors <= errors.min() + 1e-12 * errors.max())[-1]
    allowance = standard_errors[best] if pruning == "cv-1se" else 0.0
    return np.flatnonzero(errors <= errors[best] + allowance)[-1]


def fold_weights(targets: Targets, rows: np.ndarray) -> np.ndarray:
    """Each row's weight, times how often it is among these."""
    return targets.weights * np.bincount(rows, minlength=len(targets.weights))


def fold_threads(table: Table, n_jobs: int | None) -> int:
    most = table.n_rows * len(table.schema.columns) // _CELLS_WORTH_A_THREAD
    return min(count_threads(n_jobs), most) if most > 1 else 1


def cross_validate(
    grow: Callable[[np.ndarray], Model],
    table: Table,
    targets: Targets,
    make_folds: Callable[[], Sequence[Fold]],
    *,
    metric: str,
    shrinkage: float,
    one_row: float | None,
    keep_folds: bool,
    n_jobs: int | None,
) -> CrossValidation:
    """The folds' trees are scored under this `shrinkage`. The folds are made while the whole tree grows."""
    unit = max(1.0, float(np.abs(targets.y).max()) * 1e-50) ** 2  # So that the square of a loss stays finite.
    whole: list[tuple[Subtrees, np.ndarray]] = []
    tested: list[np.ndarray] = []
    losses: dict[int, Staircase] = {}
    kept: dict[int, FoldTree] = {}

    def deal() -> list[Job]:
        folds = make_folds()
        return [partial(score, folds, number) for number in range(len(folds))]

    def grow_whole() -> list[Job]:
        subtrees = Subtrees(grow(targets.weights))
        roots = np.sqrt(subtrees.alphas)
        whole.append((subtrees, np.append(roots[:-1] * roots[1:], np.inf)))
        return []

    def score(folds: Sequence[Fold], number: int) -> list[Job]:
        train, test = folds[number]
        tested.append(test)
        model = grow(fold_weights(targets, train))
        held = targets.take(test)
        arrivals = Predictor(model).arrivals(table.take(test), 1)
        subtrees = Subtrees(model)
        tree = Unshrunk.of(subtrees.tree, one_row)
        values = tree.shrunk(shrinkage)
        as_leaf, saved = held_out_errors(model, held, arrivals, loss_of(model, metric), unit, values)
        losses[number] = subtrees.staircase(as_leaf[:, 0], saved)
        if keep_folds:
            kept[number] = FoldTree(Trial(tree, held, arrivals), subtrees.raw_alphas)
        return []

    run_jobs([deal, grow_whole], fold_threads(table, n_jobs))
    ((subtrees, middles),) = whole
    # A row that several folds hold out is still only one row's worth of evidence.
    weights = fold_weights(targets, np.concatenate(tested))
    n_effective = weights.sum() ** 2 / np.square(weights).sum()
    mean, mean_square = sum(losses[number].at(middles) for number in sorted(losses)) / weights.sum()
    spreads = unit * np.sqrt(np.maximum(mean_square - (mean / unit) ** 2, 0) / n_effective)
    return CrossValidation(subtrees, middles, mean, spreads, [kept[number] for number in sorted(kept)])
