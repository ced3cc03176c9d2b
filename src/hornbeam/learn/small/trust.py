"""How far to trust looking ahead. On a small or noisy table, it mostly finds noise that greedy growth misses."""

from collections.abc import Callable, Sequence

import numpy as np

from hornbeam.data.table import Table
from hornbeam.data.targets import Targets
from hornbeam.learn.pruning.cross_validation import cross_validate
from hornbeam.learn.pruning.folds import Fold
from hornbeam.learn.shrinkage import MILD
from hornbeam.model.model import Model


def trusted_lookahead(
    growers: Sequence[Callable[[np.ndarray], Model]],
    table: Table,
    targets: Targets,
    folds: list[Fold],
    metric: str,
    n_jobs: int | None,
) -> int:
    """The last of the growers whose held-out loss, at its best size, is below that of the first: the greedy one.

    Probabilities are judged by their log loss, since the Brier score favours a few pure leaves over many
    classes that are told apart roughly.
    """

    def loss(place: int) -> float:
        found = cross_validate(
            growers[place],
            table,
            targets,
            folds,
            metric="log_loss" if metric == "brier" else metric,
            shrinkage=MILD if targets.outputs.classes else 0.0,
            keep_folds=False,
            n_jobs=n_jobs,
        )
        return float(found.errors.min())

    greedy = loss(0) * (1 - 1e-9)
    return next((place for place in range(len(growers) - 1, 0, -1) if loss(place) < greedy), 0)
