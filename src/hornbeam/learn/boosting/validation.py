"""Following a metric on held-out rows, round by round."""

import math
from typing import NamedTuple, Protocol

import numpy as np

from hornbeam.data.table import Table
from hornbeam.data.targets import Targets
from hornbeam.learn.boosting.held_out_scores import HeldOutScores
from hornbeam.learn.boosting.metrics import Measurement, Metric
from hornbeam.learn.copies import find_copies
from hornbeam.learn.pruning.folds import hold_out
from hornbeam.model.tree import Tree
from hornbeam.runtime.errors import InputError


def choose_held_out(table: Table, targets: Targets, share: float, seed: int) -> np.ndarray:
    """The rows to stop early by. Copies of a row are on the same side."""
    rows = hold_out(targets, share, seed, find_copies(table, targets))
    if not len(rows):
        raise InputError(
            "{validation_fraction=} of {n_rows} rows leaves none to test on.",
            validation_fraction=share,
            n_rows=len(targets.rows),
        )
    return rows


class Validation(Protocol):
    """Held-out rows, wherever they are."""

    def measure_after(self, trees: list[Tree]) -> Measurement:
        """Take in a round's trees, or none to measure the rows as they stand."""


class TableValidation(NamedTuple):
    rows: HeldOutScores
    metric: Metric

    def measure_after(self, trees: list[Tree]) -> Measurement:
        if trees:
            self.rows.add_round(trees)
        return self.metric(self.rows.scores)


class BestRound:
    """Which round has been best. A later one must beat it by `tolerance`, as a share of its figure."""

    def __init__(self, tolerance: float) -> None:
        self.n_rounds = 0
        self._tolerance = tolerance
        self._least = math.inf

    def consider(self, n_rounds: int, measured: Measurement) -> None:
        if math.isnan(measured.value):
            raise InputError("The {eval_metric} is NaN after {count} rounds.", count=n_rounds)
        loss = -measured.value if measured.higher_is_better else measured.value
        if self._least == math.inf or loss < self._least - self._tolerance * abs(self._least):
            self.n_rounds = n_rounds
            self._least = loss
