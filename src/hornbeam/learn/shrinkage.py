"""Drawing each node's value toward its ancestors' (hierarchical shrinkage: Agarwal and others, 2022).

A split of n rows moves the value only n / (n + strength) of the way that its rows suggest. So a node's value
is a weighted mean of those on its path, and does not depend on what is pruned below it. Both sides of a split
are moved by the same factor, which keeps monotonic constraints and the tree's mean.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeVar

import numpy as np

from hornbeam.data.targets import Targets
from hornbeam.learn.counting import Arrivals, is_unweighted, sum_arrivals
from hornbeam.learn.criteria import TINY
from hornbeam.model.tree import TIE, Tree
from hornbeam.runtime.jit import inline, kernel, unsigned
from hornbeam.runtime.threads import thread_map

MILD = 8.0
"""The strength under which a tree's size is chosen. At its best strength, any split of a few rows would be
harmless, so trees would grow three times as large for a small gain."""

Source = TypeVar("Source")

_STRENGTHS = 2.0 ** np.arange(-2, 14)
_MAX_REPEATS = 1e9  # Far enough above it, every float is a whole number.


def weight_of_one_row(weights: np.ndarray) -> float | None:
    """The least weight, if all are whole multiples of it: they then stand for repeated rows, at any scale."""
    if is_unweighted(weights):
        return 1.0
    least = float(weights[weights > 0].min())
    repeats = weights / least
    whole = repeats.max() <= _MAX_REPEATS and np.abs(repeats - np.rint(repeats)).max() < 1e-6
    return least if whole else None


def shrink(tree: Tree, strength: float, one_row: float | None) -> Tree:
    if not strength:
        return tree
    return replace(tree, values=Unshrunk.of(tree, one_row).shrunk(strength), unshrunk=tree.observed)


class Unshrunk(NamedTuple):
    """All that shrinkage needs of a tree, by node."""

    parents: np.ndarray
    sizes: np.ndarray  # Its rows, with their repeats if the weights stand for those.
    values: np.ndarray

    @classmethod
    def of(cls, tree: Tree, one_row: float | None) -> "Unshrunk":
        sizes = tree.nodes["weight"] / one_row if one_row else tree.nodes["n_rows"].astype(np.float64)
        return cls(tree.parents, sizes, tree.observed)

    def shrunk(self, strength: float) -> np.ndarray:
        if not strength:
            return self.values
        values = np.empty_like(self.values)
        _shrink(self, float(strength), values)
        if strength < _STRENGTHS[0]:  # So weak that rounding could carry a probability below 0.
            np.clip(values, self.values.min(), self.values.max(), out=values)
        return values


class Trial(NamedTuple):
    """A tree and rows that it was not grown on. They end in splits where the tree stands for a pruned one."""

    tree: Unshrunk
    targets: Targets
    arrivals: Arrivals


def choose_strength(trial_of: Callable[[Source], Trial], folds: Sequence[Source], n_threads: int) -> float:
    """The one with the least held-out log loss, or Poisson deviance. Of equals, the nearest to a mild one."""
    tried = thread_map(lambda fold: _try_strengths(trial_of(fold)), folds, n_threads)
    root_sizes, by_fold = zip(*tried, strict=True)
    sensible = max(*root_sizes, MILD) >= _STRENGTHS
    losses = np.sum(by_fold, axis=0)[sensible]
    best = _STRENGTHS[sensible][losses <= losses.min() + TIE * np.abs(losses).max()]
    return float(best[np.abs(np.log(best / MILD)).argmin()])


def _try_strengths(trial: Trial) -> tuple[float, np.ndarray]:
    """The size of the tree's root, and the held-out loss under each strength."""
    tree, targets, (rows, ends, shares) = trial
    weights = targets.weights[rows] * shares
    held_weights = np.bincount(ends, weights, len(tree.parents))
    held_totals = sum_arrivals(tree.values.shape, targets, (rows, ends, weights))
    reached = np.zeros(len(tree.parents), np.int32)
    losses = np.zeros(len(_STRENGTHS))
    _add_losses(tree, held_weights, held_totals, _STRENGTHS, reached, np.empty_like(tree.values), losses)
    return tree.sizes[0], losses


@inline
def _shrink_node(tree: Unshrunk, node: int, strength: float, values: np.ndarray) -> None:
    """From its parent's value. The root keeps its own."""
    parent = unsigned(tree.parents[node])
    trust = tree.sizes[parent] / (tree.sizes[parent] + strength)
    for slot in range(values.shape[1]):
        own = tree.values[node, slot]
        values[node, slot] = values[parent, slot] + trust * (own - tree.values[parent, slot]) if node else own


@kernel
def _shrink(tree: Unshrunk, strength: float, values: np.ndarray) -> None:
    for node in range(unsigned(len(values))):
        _shrink_node(tree, node, strength, values)


@kernel
def _add_losses(
    tree: Unshrunk,
    held_weights: np.ndarray,
    held_totals: np.ndarray,
    strengths: np.ndarray,
    reached: np.ndarray,
    values: np.ndarray,
    losses: np.ndarray,
) -> None:
    """Each loss is short of a constant. For classes, the first term is one too, as probabilities add up to 1."""
    n_reached = _list_reached(tree.parents, held_weights, reached)
    for at in range(len(strengths)):
        loss = 0.0
        for place in range(n_reached):
            node = unsigned(reached[place])
            _shrink_node(tree, node, strengths[at], values)
            if held_weights[node]:
                for slot in range(values.shape[1]):
                    loss += held_weights[node] * values[node, slot]
                    if held_totals[node, slot]:
                        loss -= held_totals[node, slot] * np.log(max(values[node, slot], TINY))
        losses[at] = loss


@inline
def _list_reached(parents: np.ndarray, held_weights: np.ndarray, reached: np.ndarray) -> int:
    """Mark the nodes that held-out rows end in or pass, then list them over the marks. Returns how many."""
    for node in range(len(parents) - 1, -1, -1):
        reached[node] |= held_weights[node] > 0
        reached[unsigned(parents[node])] |= reached[node]
    count = 0
    for node in range(len(parents)):
        mark = reached[node]
        reached[count] = node
        count += mark
    return count
