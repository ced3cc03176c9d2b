"""From settings and a table to small trees, with more or less looking ahead."""

from dataclasses import dataclass, field

import numpy as np

from hornbeam.data.table import Table
from hornbeam.data.targets import Outputs, Targets
from hornbeam.learn.cart.learner import CartLearner
from hornbeam.learn.pruning.errors import read_costs
from hornbeam.learn.settings import SmallTreeSettings
from hornbeam.learn.small.objective import Objective
from hornbeam.learn.small.search import QUICK, THOROUGH, Effort, Found, Search
from hornbeam.model.tree import Tree

LOOKAHEADS = ("none", "root", "all")
"""The nodes whose tests are chosen by looking ahead."""

_ROUNDING = 1e-8
_TIE_BREAK = 1e-6
_BESIDE_MISTAKES = 0.1


class SmallTreeLearner:
    """A `Learner` of the tree with the least training loss that the search finds."""

    def __init__(self, table: Table, targets: Targets, settings: SmallTreeSettings) -> None:
        self.table = table
        self.targets = targets
        self._cart = CartLearner(table, targets, settings, many=True)
        self._objective = choose_objective(settings, targets.outputs)

    def grow(
        self, weights: np.ndarray, seed: int, n_jobs: int | None, columns: np.ndarray | None = None
    ) -> Tree:
        trees = self.search(weights, seed, columns, QUICK)
        least = min(found.loss for found in trees)
        return self.finish(next(found for found in trees if found.loss <= least + _ROUNDING * abs(least)))

    def search(
        self, weights: np.ndarray, seed: int, columns: np.ndarray | None, effort: Effort
    ) -> list[Found]:
        """A tree for each of `LOOKAHEADS`."""
        columns = np.arange(len(self.table.schema.columns)) if columns is None else columns
        problem, n_rows = self._cart.pose(self.targets.y.ravel(), weights, columns)
        return Search(problem, n_rows, self._objective, effort, seed).trees()

    def finish(self, found: Found) -> Tree:
        return self._cart.finish(found.branch)

    def by_lookahead(self) -> list["LimitedLookahead"]:
        """A learner for each of `LOOKAHEADS`. They share their searches, and must get the same seed and columns."""
        searched: dict[bytes, list[Found]] = {}
        return [
            LimitedLookahead(self.table, self.targets, self, at, searched) for at in range(len(LOOKAHEADS))
        ]


@dataclass
class LimitedLookahead:
    table: Table
    targets: Targets
    learner: SmallTreeLearner
    place: int
    searched: dict[bytes, list[Found]] = field(repr=False)
    """By the rows' weights."""

    def grow(
        self, weights: np.ndarray, seed: int, n_jobs: int | None, columns: np.ndarray | None = None
    ) -> Tree:
        if (key := weights.tobytes()) not in self.searched:
            is_fold = not np.array_equal(weights, self.targets.weights)  # Its trees are only measured.
            self.searched[key] = self.learner.search(weights, seed, columns, QUICK if is_fold else THOROUGH)
        return self.learner.finish(self.searched[key][self.place])


def choose_objective(settings: SmallTreeSettings, outputs: Outputs) -> Objective:
    """Costs or mistakes if the settings ask for them, and else the criterion.

    A classifier that is to be validated minds both. By impurity alone, a few leaves go to making some classes
    pure, and the other classes are never predicted.
    """
    costs = read_costs(settings.cost_matrix, outputs)
    equal_costs = np.empty((0, 0))
    if costs is not None:
        return Objective(1.0, _TIE_BREAK, costs / (costs.max() or 1))
    if len(outputs.classes) == 1 and settings.cv_metric == "error":
        return Objective(1.0, _TIE_BREAK, equal_costs)
    if len(outputs.classes) == 1 and settings.pruning:
        return Objective(1.0, _BESIDE_MISTAKES, equal_costs)
    return Objective(0.0, 1.0, equal_costs)
