"""Trees combined into one prediction, and the whole fitted model around them."""

from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import Any

import numpy as np

from hornbeam.data.schema import Schema
from hornbeam.data.targets import Outputs
from hornbeam.model.tree import TIE, Tree
from hornbeam.runtime.arrays import writable
from hornbeam.runtime.jit import inline, kernel


class Link(StrEnum):
    """How an ensemble's scores become probabilities or predicted numbers."""

    IDENTITY = "identity"
    EXP = "exp"
    LOGISTIC = "logistic"  # One score: the log-odds of the second of two classes.
    SOFTMAX = "softmax"
    MEDIAN = "median"  # No sum: the least of the trees' values that has half their weight at or below it.

    def apply(self, scores: np.ndarray) -> np.ndarray:
        """From (rows, scores) to (rows, slots)."""
        if self is Link.EXP:
            return np.exp(scores)
        if self is Link.LOGISTIC:
            with np.errstate(over="ignore"):
                return 1 / (1 + np.exp(np.concatenate([scores, -scores], axis=1)))
        if self is Link.SOFTMAX:
            odds = np.exp(scores - scores.max(axis=1, keepdims=True))
            return odds / odds.sum(axis=1, keepdims=True)
        return scores


@dataclass(frozen=True, eq=False)
class Ensemble:
    """link(base + the weighted sum of the trees' values). A single tree is an ensemble of one."""

    trees: tuple[Tree, ...]
    weights: np.ndarray
    base: np.ndarray
    """One number for each score."""
    link: Link = Link.IDENTITY
    votes: bool = False
    """Whether a tree gives 1 to its most probable class, the first of equals, in place of its probabilities."""

    @classmethod
    def average(cls, trees: tuple[Tree, ...], votes: bool = False) -> "Ensemble":
        return cls(
            trees, np.full(len(trees), 1 / len(trees)), np.zeros(trees[0].values.shape[1]), votes=votes
        )

    @cached_property
    def _is_mean(self) -> bool:
        plain = self.link is Link.IDENTITY and not self.base.any()
        return plain and bool(np.all(self.weights == 1 / len(self.trees)))

    @property
    def is_average(self) -> bool:
        """Whether it is the mean of the trees' own values."""
        return self._is_mean and not self.votes

    @property
    def divisor(self) -> int:
        """The number of trees, if they are averaged. Dividing their sum once keeps a mean of ones at 1."""
        return len(self.trees) if self._is_mean else 1

    def scores_of(self, index: int) -> slice:
        """The scores that a tree adds to: all of them or, if it has one value a node, each in its turn."""
        width = self.trees[index].values.shape[1]
        first = index * width % len(self.base)
        return slice(first, first + width)


@dataclass(frozen=True, eq=False)
class Model:
    """All that prediction, explanation and export need. It knows nothing of how it was fitted."""

    schema: Schema
    outputs: Outputs
    ensemble: Ensemble
    costs: np.ndarray | None = None
    """The cost of each (true class, predicted class), if mistakes are not all alike."""
    grown: Tree | None = None
    """The tree before cross-validation pruned it, so that another of its subtrees can still be chosen."""

    @classmethod
    def of_tree(
        cls, schema: Schema, outputs: Outputs, tree: Tree, costs: np.ndarray | None = None
    ) -> "Model":
        return cls(schema, outputs, Ensemble.average((tree,)), costs)

    def member(self, index: int) -> "Model":
        """One tree as a model of its own. A gradient-boosted tree predicts its step."""
        tree = self.ensemble.trees[index]
        stepping = self.ensemble.link is not Link.IDENTITY and not self.ensemble.votes
        return Model.of_tree(
            self.schema, Outputs(self.outputs.names) if stepping else self.outputs, tree, self.costs
        )

    def pruned(self, mask: np.ndarray) -> "Model":
        """A one-tree model with the marked nodes made leaves."""
        return Model.of_tree(self.schema, self.outputs, self.ensemble.trees[0].collapse(mask), self.costs)

    @cached_property
    def derived(self) -> dict[str, Any]:
        """What the layers above work out from this model and keep. It is not saved or pickled."""
        return {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, (self.schema, self.outputs, self.ensemble, self.costs, self.grown)

    @cached_property
    def used_columns(self) -> list[int]:
        used = np.zeros(len(self.schema.columns), bool)
        for tree in self.ensemble.trees:
            tree.mark_columns(used)
            if used.all():
                break
        return np.flatnonzero(used).tolist()

    def as_votes(self, values: np.ndarray) -> np.ndarray:
        """(rows, slots) probabilities as a 1 for each output's most probable class, and 0 for the others."""
        parts = self.outputs.split(values)
        return np.hstack([np.arange(part.shape[1]) == first_of_best(part)[:, None] for part in parts]) * 1.0

    def choose(self, probabilities: np.ndarray) -> np.ndarray:
        """The class to predict from one output's probabilities: the cheapest, and of equals the first."""
        return first_of_best(probabilities if self.costs is None else -(probabilities @ self.costs))

    def chosen_slots(self, values: np.ndarray) -> np.ndarray:
        """(rows, outputs): the slot of the class that each output predicts."""
        parts = zip(self.outputs.split(values), self.outputs.first_slots, strict=False)
        return np.column_stack([self.choose(probabilities) + first for probabilities, first in parts])

    def decide(self, values: np.ndarray) -> np.ndarray:
        """Predictions from (rows, slots) values: labels or numbers, with a column for each of several outputs."""
        if not self.outputs.classes:
            return values[:, 0] if values.shape[1] == 1 else values
        if len(self.outputs.classes) == 1:
            return self.outputs.classes[0].take(self.choose(values))
        parts = zip(self.outputs.classes, self.outputs.split(values), strict=True)
        labels = [classes.take(self.choose(probabilities)) for classes, probabilities in parts]
        alike = len({column.dtype.kind for column in labels}) == 1
        return np.stack(labels, axis=1, dtype=None if alike else object)


def first_of_best(merits: np.ndarray) -> np.ndarray:
    """Along the last axis, the place of the first that is the greatest but for rounding."""
    chosen = np.empty(merits.shape[:-1], np.intp)
    _first_of_best(writable(np.ascontiguousarray(merits)).reshape(-1, merits.shape[-1]), chosen.reshape(-1))
    return chosen


@inline
def best_slot(merits: np.ndarray) -> int:
    """`first_of_best` for one row, in kernels."""
    best = merits[0]
    for slot in range(len(merits)):
        best = merits[slot] if merits[slot] > best else best
    first, bar = len(merits), best * (1 - TIE if best > 0 else 1 + TIE)
    for slot in range(len(merits)):
        first = min(first, slot if merits[slot] >= bar else len(merits))
    return first if first < len(merits) else 0


@kernel
def _first_of_best(merits: np.ndarray, chosen: np.ndarray) -> None:
    for row in range(len(merits)):
        chosen[row] = best_slot(merits[row])
