"""Trees combined into one prediction."""

from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property
from typing import Any

import numpy as np

from hornbeam.model.tree import TIE, Tree
from hornbeam.runtime.jit import inline, kernel

_LARGEST_EXPONENT = 700  # Whose power does not overflow.


class Link(StrEnum):
    """How an ensemble's scores become probabilities or predicted numbers."""

    IDENTITY = "identity"
    EXP = "exp"
    LOGISTIC = "logistic"  # One score: the log-odds of the second of two classes.
    SIGMOID = "sigmoid"  # Each score is the log-odds of its own slot.
    SOFTMAX = "softmax"
    SORTED = "sorted"  # A row's scores in rising order, so that its quantiles cannot cross.

    def apply(self, scores: np.ndarray) -> np.ndarray:
        """From (rows, scores) to (rows, slots)."""
        if self is Link.EXP:
            return np.exp(scores)
        if self in (Link.LOGISTIC, Link.SIGMOID):
            against = np.concatenate([scores, -scores], axis=1) if self is Link.LOGISTIC else -scores
            with np.errstate(over="ignore"):
                odds = np.exp(against, out=against)  # In place, since new pages cost as much as the sums.
            odds += 1
            return np.reciprocal(odds, out=odds)
        if self is Link.SOFTMAX:
            odds = np.exp(scores - scores.max(axis=1, keepdims=True))
            return odds / odds.sum(axis=1, keepdims=True)
        if self is Link.SORTED:
            return np.sort(scores, axis=1)
        return scores

    def apply_to_one(self, scores: np.ndarray) -> list[float]:
        """The same bits for (1, scores), with the fewest calls of NumPy, which for one row are all the cost."""
        numbers = scores.tolist()[0]
        if self is Link.IDENTITY:
            return numbers
        if self is Link.LOGISTIC and abs(numbers[0]) < _LARGEST_EXPONENT:
            first, second = np.exp((numbers[0], -numbers[0])).tolist()
            return [1 / (1 + first), 1 / (1 + second)]
        if self is Link.SOFTMAX:
            odds = np.exp(scores[0] - max(numbers))
            return (odds / np.add.reduce(odds)).tolist()
        return self.apply(scores).tolist()[0]


class Combination(StrEnum):
    """How the trees' values become an ensemble's scores."""

    SUM = "sum"  # The base plus their weighted sum.
    VOTES = "votes"  # The same, but a tree gives 1 to its most probable class, the first of equals.
    MEDIAN = "median"  # The least of them that has half the trees' weight at or below it.


@dataclass(frozen=True, eq=False)
class Ensemble:
    """link(the trees' values, combined). A single tree is an ensemble of one."""

    trees: tuple[Tree, ...]
    weights: np.ndarray
    base: np.ndarray
    """One number for each score."""
    link: Link = Link.IDENTITY
    combination: Combination = Combination.SUM
    steps: bool = False
    """Whether leaves hold steps that add to a score, as in gradient boosting, and not predictions."""

    def __post_init__(self) -> None:
        vars(self).update(link=Link(self.link), combination=Combination(self.combination))

    def __reduce__(self) -> tuple[Any, ...]:
        """With the enums as text, which is all that skops keeps of them."""
        return Ensemble, (
            self.trees,
            self.weights,
            self.base,
            self.link.value,
            self.combination.value,
            self.steps,
        )

    @classmethod
    def average(cls, trees: tuple[Tree, ...], votes: bool = False) -> "Ensemble":
        weights = np.full(len(trees), 1 / len(trees))
        base = np.zeros(trees[0].values.shape[1])
        return cls(trees, weights, base, combination=Combination.VOTES if votes else Combination.SUM)

    @classmethod
    def of_adaboost(cls, trees: tuple[Tree, ...], coefficients: np.ndarray, n_classes: int) -> "Ensemble":
        """A weighted median for numbers. For K classes, scores of (K * share of the votes - 1) / (K - 1)^2."""
        if not n_classes:
            return cls(trees, coefficients, np.zeros(1), combination=Combination.MEDIAN)
        unit = _vote_unit(n_classes)
        weights = coefficients / (coefficients.sum() or 1) * n_classes * unit
        base = np.full(n_classes, -unit * coefficients.any())
        return cls(trees, weights, base, Link.SOFTMAX, Combination.VOTES)

    @property
    def sharpness(self) -> float:
        """Of AdaBoost's classifier: how many times its scores have been multiplied, to give true probabilities."""
        return -self.base[0] / _vote_unit(len(self.base)) or 1.0

    def sharpened(self, times: float) -> "Ensemble":
        return replace(self, weights=self.weights * times, base=self.base * times)

    @property
    def n_rounds(self) -> int:
        """A round has one tree or, if a tree adds to only one score, a tree for each."""
        return len(self.trees) * self.trees[0].values.shape[1] // len(self.base) if self.trees else 0

    @property
    def n_leaves(self) -> int:
        return sum(tree.n_leaves for tree in self.trees)

    @property
    def votes(self) -> bool:
        return self.combination is Combination.VOTES

    @cached_property
    def is_mean(self) -> bool:
        """Whether it is the mean of the trees' values, or of their votes."""
        summed = self.combination is not Combination.MEDIAN and not self.steps
        plain = summed and self.link is Link.IDENTITY and not np.count_nonzero(self.base)
        return plain and not np.count_nonzero(self.weights != 1 / len(self.trees))

    @property
    def is_average(self) -> bool:
        """Whether it is the mean of the trees' own values."""
        return self.is_mean and not self.votes

    @property
    def is_lone_tree(self) -> bool:
        """Whether its values are those of its one tree."""
        return len(self.trees) == 1 and self.is_average

    @property
    def divisor(self) -> int:
        """The number of trees, if they are averaged. Dividing their sum once keeps a mean of ones at 1."""
        return len(self.trees) if self.is_mean else 1

    def importances(self, n_columns: int) -> np.ndarray:
        """Each column's share of the gains of all steps or, of other trees, the weighted mean of their shares."""
        gains = [tree.impurity_decreases(n_columns) for tree in self.trees]
        if self.steps:
            return _shares(np.sum(gains, axis=0))
        return _shares(np.array(sum(w * _shares(own) for w, own in zip(self.weights, gains, strict=True))))

    def scores_of(self, index: int) -> slice:
        """The scores that a tree adds to: all of them or, if it has one value a node, each in its turn."""
        width = self.trees[index].values.shape[1]
        first = index * width % len(self.base)
        return slice(first, first + width)


def _vote_unit(n_classes: int) -> float:
    return 1 / max(n_classes - 1, 1) ** 2


def _shares(amounts: np.ndarray) -> np.ndarray:
    return amounts / (amounts.sum() or 1)


def first_of_best(merits: np.ndarray) -> np.ndarray:
    """Along the last axis, the place of the first that is the greatest but for rounding."""
    chosen = np.empty(merits.shape[:-1], np.intp)
    _first_of_best(np.ascontiguousarray(merits).reshape(-1, merits.shape[-1]), chosen.reshape(-1))
    return chosen


@inline
def best_slot(merits: np.ndarray) -> int:
    """`first_of_best` for one row, in kernels."""
    best = merits[0]
    for slot in range(len(merits)):
        best = merits[slot] if merits[slot] > best else best
    bar = best * (1 - TIE if best > 0 else 1 + TIE)
    first = len(merits)
    for slot in range(len(merits)):
        first = min(first, slot if merits[slot] >= bar else len(merits))
    return first if first < len(merits) else 0


@kernel
def _first_of_best(merits: np.ndarray, chosen: np.ndarray) -> None:
    for row in range(len(merits)):
        chosen[row] = best_slot(merits[row])
