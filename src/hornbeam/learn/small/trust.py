"""How far to trust looking ahead. On a small or noisy table, it mostly finds noise that greedy growth misses."""

import functools
from collections.abc import Callable, Sequence

import numpy as np

from hornbeam.data.table import Table
from hornbeam.data.targets import Targets
from hornbeam.learn.pruning.cross_validation import CrossValidation, cross_validate
from hornbeam.learn.pruning.folds import Fold
from hornbeam.learn.shrinkage import MILD
from hornbeam.model.model import Model
from hornbeam.model.tree import TIE

_NEAR_TIE = 1.005


def trusted_lookahead(
    growers: Sequence[Callable[[np.ndarray], Model]],
    table: Table,
    targets: Targets,
    folds: list[Fold],
    metric: str,
    n_jobs: int | None,
) -> int:
    """The last of the growers that beats the first, the greedy one, on held-out rows. Each has its best size.

    A regression must win by a standard error, since a few extreme targets sway its loss. Probabilities are
    judged by their log loss, since the Brier score favours a few pure leaves over many classes that are told
    apart roughly. Where that is a near tie, fewer mistakes decide.
    """

    @functools.cache
    def validate(place: int, metric: str) -> CrossValidation:
        shrinkage = MILD if targets.outputs.classes else 0.0
        return cross_validate(
            growers[place],
            table,
            targets,
            folds,
            metric=metric,
            shrinkage=shrinkage,
            keep_folds=False,
            n_jobs=n_jobs,
        )

    def is_below(place: int, metric: str, ratio: float = 1 - TIE) -> bool:
        return bool(validate(place, metric).errors.min() < ratio * validate(0, metric).errors.min())

    def beats_greedy(place: int) -> bool:
        if not targets.outputs.classes:
            found = validate(place, metric)
            best = found.errors.argmin()
            at_most = (found.errors[best] + found.standard_errors[best]) * (1 + TIE)
            return bool(at_most < validate(0, metric).errors.min())
        if metric != "brier":
            return is_below(place, metric)
        return is_below(place, "log_loss") or (
            is_below(place, "log_loss", _NEAR_TIE) and is_below(place, "error")
        )

    return next(filter(beats_greedy, range(len(growers) - 1, 0, -1)), 0)
