"""The kinds of member: how each is tried on folds, and how it is then fitted on all the rows."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hornbeam.learn.auto.additive import Additive
from hornbeam.learn.auto.booster import Booster, Design
from hornbeam.learn.auto.effort import Effort
from hornbeam.learn.auto.lookup_trees import lookup_trees
from hornbeam.learn.auto.raw_trees import RawTests
from hornbeam.learn.auto.rows import Rows
from hornbeam.learn.auto.shapes import Shape
from hornbeam.model.tree import Tree
from hornbeam.runtime.threads import stop_if_cancelled

_LONGER_ON_ALL_ROWS = 1.3  # More rows, smaller steps and a blend all put off overfitting.
_SLOWING_A_RUN = 2.0
_CELLS_A_CALL = 2**22  # Rows times rounds: a moment's work, after which Ctrl-C is heard.


class Run(NamedTuple):
    """Boosted trees that are to be fitted on all the rows."""

    shape: Shape
    rate: float
    n_rounds: int
    weight: float


def plan_runs(shape: Shape, n_rounds: int, weight: float, share: float, effort: Effort) -> list[Run]:
    """Spend a member's `share` of the trees on going as far as its trial did, in smaller steps or several times."""
    needed = n_rounds * _LONGER_ON_ALL_ROWS
    slowing = min(max(share * effort.n_trees / needed, 1), effort.most_slowing)
    n_runs = max(int(slowing / _SLOWING_A_RUN), 1)
    slowing /= n_runs
    return [
        Run(shape, shape.rate * effort.haste / slowing, math.ceil(needed * slowing), weight / n_runs)
    ] * n_runs


def boosted_trees(
    rows: Rows, run: Run, head_start: np.ndarray | float, seed: int, advance: Callable[[], None]
) -> list[Tree]:
    design = Design(rows, seed)
    booster = Booster(
        design, rows.descent(run.shape.head_start * head_start), run.shape, run.rate, seed, True
    )
    if not design.features:
        return []
    tests = RawTests(design.features)
    trees: list[Tree] = []
    stride = max(min(_CELLS_A_CALL // (rows.n_trained * len(rows.base)), 100), 1)
    for start in range(0, run.n_rounds, stride):
        stop_if_cancelled()
        for tree in tests.trees(booster.add_rounds(min(stride, run.n_rounds - start)), run.weight):
            trees.append(tree)
            advance()
    return trees


def additive_trees(additive: Additive, weight: float) -> list[Tree]:
    """All but its constant."""
    rows = additive.rows
    hessian = 1.0
    if rows.n_classes:
        shares = np.bincount(rows.y[: rows.n_trained].astype(np.intp), rows.weights) / rows.weights.sum()
        hessian = float(np.mean(shares * (1 - shares)))
    return [
        tree
        for term, effects in zip(additive.terms, additive.effects, strict=True)
        for tree in lookup_trees(term, weight * effects, rows.weights, hessian)
    ]
