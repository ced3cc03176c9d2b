"""How far to trust looking ahead. On a small or noisy table, it mostly finds noise that greedy growth misses."""

import functools
from collections.abc import Callable, Sequence

import numpy as np

from hornbeam.data.table import Table
from hornbeam.data.targets import Targets
from hornbeam.learn.pruning.cross_validation import cross_validate
from hornbeam.learn.pruning.folds import Fold
from hornbeam.learn.shrinkage import MILD
from hornbeam.model.model import Model
from hornbeam.model.tree import TIE

_NEAR_TIE = 1.015


def trusted_lookahead(
    growers: Sequence[Callable[[np.ndarray], Model]],
    table: Table,
    targets: Targets,
    folds: list[Fold],
    metric: str,
    n_jobs: int | None,
) -> int:
    """The last of the growers that beats the first, the greedy one, on held-out rows. Each has its best size.

    Probabilities are judged by their log loss, since the Brier score favours a few pure leaves over many
    classes that are told apart roughly. Where that is a near tie, fewer mistakes decide.
    """

    @functools.cache
    def loss(place: int, metric: str) -> float:
        shrinkage = MILD if targets.outputs.classes else 0.0
        found = cross_validate(
            growers[place],
            table,
            targets,
            folds,
            metric=metric,
            shrinkage=shrinkage,
            keep_folds=False,
            n_jobs=n_jobs,
        )
        return float(found.errors.min())

    def is_below(place: int, metric: str, ratio: float = 1 - TIE) -> bool:
        return loss(place, metric) < ratio * loss(0, metric)

    def beats_greedy(place: int) -> bool:
        if not targets.outputs.classes or metric != "brier":
            return is_below(place, metric)
        return is_below(place, "log_loss") or (
            is_below(place, "log_loss", _NEAR_TIE) and is_below(place, "error")
        )

    return next(filter(beats_greedy, range(len(growers) - 1, 0, -1)), 0)
