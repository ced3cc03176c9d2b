"""Which rows are held out together."""

import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np

from hornbeam.data.cells import Coded, from_array
from hornbeam.data.frames import as_columns
from hornbeam.data.table import as_array
from hornbeam.data.targets import Targets
from hornbeam.runtime.errors import InputError
from hornbeam.runtime.jit import kernel

Fold = tuple[np.ndarray, np.ndarray]
"""The rows to grow on, and the rows to test on."""

_LARGE_GROUP = 0.2  # Of a fold.


class _DealtFolds(Sequence[Fold]):
    """Each fold's rows are listed only when it is asked for, and so by the thread that works on it."""

    def __init__(self, fold_of_row: np.ndarray) -> None:
        self._fold_of_row = fold_of_row  # -1 for a row that has no weight.
        self._numbers = range(fold_of_row.max() + 1)

    def __len__(self) -> int:
        return len(self._numbers)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[number] for number in self._numbers[index]]
        held = self._fold_of_row == self._numbers[index]
        return ((self._fold_of_row >= 0) ^ held).nonzero()[0], held.nonzero()[0]


def read_folds(cv: Any, targets: Targets, groups: np.ndarray | None, seed: int) -> Sequence[Fold]:
    """From a count, a scikit-learn splitter or a list. Folds that have no weight on one side are left out."""
    if np.count_nonzero(targets.weights) == 1:  # Nothing can be held out, and there is nothing to prune.
        return [(targets.rows, targets.rows)]
    if isinstance(cv, numbers.Integral):
        return deal_folds(targets, int(cv), seed, groups)
    if groups is not None and not hasattr(cv, "split"):
        raise InputError(
            "{groups} cannot change a list of folds. Make {cv} a number, or a splitter of groups."
        )
    y = targets.y.astype(np.intp) if targets.outputs.classes else targets.y
    if hasattr(cv, "split"):
        grouped = {} if groups is None else {"groups": groups}
        cv = cv.split(np.empty((len(y), 1)), y[:, 0] if y.shape[1] == 1 else y, **grouped)
    rows = np.arange(len(y))
    splits = list(cv)
    if not splits:
        raise InputError("{cv} gave no folds. A generator can be used only once: make it a list.")
    try:
        folds = [(rows[train], rows[test]) for train, test in splits]
    except (IndexError, TypeError, ValueError) as error:
        raise InputError(
            "{cv} must give pairs of (train, test) row numbers below {count:,}: {error}",
            count=len(y),
            error=error,
        ) from None
    if not (folds := [fold for fold in folds if all(targets.weights[side].any() for side in fold)]):
        raise InputError("{cv} has no fold with rows of any weight both to grow on and to hold out.")
    return folds


def deal_folds(targets: Targets, n_folds: int, seed: int, groups: np.ndarray | None = None) -> Sequence[Fold]:
    """Deal the rows out in order of their target, so that each fold gets its share of even a tiny class."""
    if groups is None:
        rows = _in_target_order(targets, seed)
        folds = np.full(len(targets.y), -1, np.int32)
        folds[rows] = np.arange(len(rows)) % n_folds
    else:
        folds = _deal_groups(targets, groups, np.full(n_folds, 1 / n_folds), seed)
    return _DealtFolds(folds)


def hold_out(targets: Targets, share: float, seed: int, groups: np.ndarray | None = None) -> np.ndarray:
    """About this share of the rows, evenly over the target and in whole groups. Each class keeps a row."""
    if groups is None:
        order = _in_target_order(targets, seed)
        chosen = np.diff(np.floor(np.arange(len(order) + 1) * share + 0.5)) > 0
        chosen[np.unique(targets.y[order, 0], return_index=True)[1] if targets.outputs.classes else 0] = False
        return np.sort(order[chosen])
    sides = _deal_groups(targets, groups, np.array([1 - share, share]), seed)
    rows = targets.rows
    strata = targets.y[rows, 0] if targets.outputs.classes else np.zeros(len(rows))
    lost = ~np.isin(strata, strata[sides[rows] == 0])
    returned = rows[lost][np.unique(strata[lost], return_index=True)[1]]
    return np.flatnonzero((sides == 1) & ~np.isin(groups, groups[returned]))


def _in_target_order(targets: Targets, seed: int) -> np.ndarray:
    rows = np.random.default_rng(seed).permutation(targets.rows)
    y = targets.y[:, 0].astype(np.int16) if targets.outputs.classes else targets.y[:, 0]  # For a radix sort.
    return rows.take(y.take(rows).argsort(kind="stable"))


def _deal_groups(targets: Targets, groups: np.ndarray, shares: np.ndarray, seed: int) -> np.ndarray:
    """Each row's fold, for folds that should get these shares of the rows. Each group goes to the emptiest.

    Groups that could unbalance a fold go first, by falling size, and the others in order of their mean target.
    """
    counted = targets.weights > 0
    sizes = np.bincount(groups, counted)
    means = np.bincount(groups, counted * targets.y[:, 0]) / np.maximum(sizes, 1)
    order = np.random.default_rng(seed).permutation(np.flatnonzero(sizes))
    if len(order) < 2:
        raise InputError("{groups} has only one group, so none can be held out.")
    large = np.where(sizes > _LARGE_GROUP * shares.min() * sizes.sum(), sizes, 0)
    order = order[np.lexsort((means[order], -large[order]))]
    folds = np.full(len(sizes), -1, np.int32)
    _fill_emptiest(order, sizes, shares, np.zeros(len(shares)), folds)
    if folds.max() == 0:  # The share to hold out is less than half of any group.
        folds[order[-1]] = 1
    return np.where(counted, folds[groups], -1)


@kernel
def _fill_emptiest(
    order: np.ndarray, sizes: np.ndarray, shares: np.ndarray, filled: np.ndarray, folds: np.ndarray
) -> None:
    for group in order:
        half = sizes[group] / 2
        emptiest = 0
        for fold in range(1, len(shares)):
            if (filled[fold] + half) / shares[fold] < (filled[emptiest] + half) / shares[emptiest]:
                emptiest = fold
        folds[group] = emptiest
        filled[emptiest] += sizes[group]


def read_groups(groups: Any, n_rows: int) -> np.ndarray:
    """Any column of labels as numbers from 0, in their order."""
    columns = as_columns(groups) or [(None, from_array("groups", as_array(groups, "groups").ravel(), True))]
    cells = columns[0][1]
    values = cells.encode(cells.describe("groups", True)) if isinstance(cells, Coded) else cells.values
    if len(columns) > 1 or len(values) != n_rows:
        raise InputError("{groups} must be one column with a label for each of the {n:,} rows.", n=n_rows)
    if (missing := values != values).any():
        raise InputError("{groups} has no label in {row}.", row=int(missing.argmax()))
    exact = None if isinstance(cells, Coded) else cells.source
    return np.unique(values if exact is None else exact, return_inverse=True)[1]
