"""From settings and a table to small trees, with more or less looking ahead."""

import math
from dataclasses import dataclass, field

import numpy as np

from hornbeam.data.table import Table
from hornbeam.data.targets import Outputs, Targets
from hornbeam.learn.cart.learner import CartLearner
from hornbeam.learn.pruning.errors import read_costs
from hornbeam.learn.settings import SmallTreeSettings
from hornbeam.learn.small.objective import Objective
from hornbeam.learn.small.search import LOOKAHEADS, QUICK, THOROUGH, Effort, Found, Search
from hornbeam.model.tree import Tree

_ROUNDING = 1e-8
_TIE_BREAK = 1e-6
_ENTROPY_WEIGHT = 0.3


class SmallTreeLearner:
    """A `Learner` of the tree with the least training loss that the search finds."""

    def __init__(self, table: Table, targets: Targets, settings: SmallTreeSettings) -> None:
        self.table = table
        self.targets = targets
        self._cart = CartLearner(table, targets, settings, many=True)
        self.objective = choose_objective(settings, targets.outputs)

    def grow(
        self, weights: np.ndarray, seed: int, n_jobs: int | None, columns: np.ndarray | None = None
    ) -> Tree:
        trees = self.search(weights, seed, columns, QUICK)
        least = min(found.loss for found in trees)
        best = [found for found in trees if found.loss <= least + _ROUNDING * abs(least)]
        return self.finish(min(best, key=lambda found: len(found.branch.nodes)))

    def search(
        self, weights: np.ndarray, seed: int, columns: np.ndarray | None, effort: Effort
    ) -> list[Found]:
        """A tree for each of `LOOKAHEADS`."""
        columns = np.arange(len(self.table.schema.columns)) if columns is None else columns
        problem, n_rows = self._cart.pose(self.targets.y.ravel(), weights, columns)
        return Search(problem, n_rows, self.objective, effort, seed).trees()

    def finish(self, found: Found) -> Tree:
        return self._cart.finish(found.branch)

    def by_lookahead(self) -> dict[str, "LimitedLookahead"]:
        """A learner for each of `LOOKAHEADS`. They share their searches, and must get the same seed and columns."""
        searched: dict[bytes, list[Found]] = {}
        return {
            name: LimitedLookahead(self.table, self.targets, self, place, searched)
            for place, name in enumerate(LOOKAHEADS)
        }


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

    A classifier that is to be validated minds both its mistakes and its probabilities. By impurity alone, a few
    leaves go to making some classes pure, and the others are never predicted. The entropy is taken as a share
    of its greatest value, or with many classes it would drown the mistakes.
    """
    if (costs := read_costs(settings.cost_matrix, outputs)) is not None:
        return Objective(mistakes=1.0, impurity=_TIE_BREAK, costs=costs / (costs.max() or 1))
    if len(outputs.classes) == 1 and settings.cv_metric == "error":
        return Objective(mistakes=1.0, impurity=_TIE_BREAK)
    if len(outputs.classes) == 1 and settings.pruning:
        return Objective(mistakes=1.0, entropy=_ENTROPY_WEIGHT / math.log(max(len(outputs.classes[0]), 2)))
    return Objective(impurity=1.0)
