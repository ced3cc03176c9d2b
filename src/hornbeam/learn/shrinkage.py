"""Drawing each node's value toward its ancestors' (hierarchical shrinkage: Agarwal and others, 2022).

A split of n rows moves the value only n / (n + strength) of the way that its rows suggest. So a node's value
is a weighted mean of those on its path, and does not depend on what is pruned below it. Both sides of a split
are moved by the same factor, which keeps monotonic constraints and the tree's mean.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hornbeam.data.targets import Targets
from hornbeam.learn.counting import Arrivals, sum_arrivals
from hornbeam.learn.criteria import TINY
from hornbeam.model.tree import TIE, Tree
from hornbeam.runtime.jit import inline, kernel
from hornbeam.runtime.threads import thread_map

MILD = 8.0
"""The strength under which a tree's size is chosen. At its best strength, any split of a few rows would be
harmless, so trees would grow three times as large for a small gain."""

_STRENGTHS = 2.0 ** np.arange(-2, 14)
_MAX_REPEATS = 1e9  # Far enough above it, every float is a whole number.


def weight_of_one_row(weights: np.ndarray) -> float | None:
    """The least weight, if all are whole multiples of it: they then stand for repeated rows, at any scale."""
    least = float(weights[weights > 0].min())
    repeats = weights / least
    whole = repeats.max() <= _MAX_REPEATS and np.abs(repeats - np.rint(repeats)).max() < 1e-6
    return least if whole else None


def shrink(tree: Tree, strength: float, one_row: float | None) -> Tree:
    if not strength:
        return tree
    values = np.empty_like(tree.observed)
    _shrink(tree.parents, _sizes(tree, one_row), tree.observed, float(strength), values)
    if strength < _STRENGTHS[0]:  # So weak that rounding could carry a probability below 0.
        np.clip(values, tree.observed.min(), tree.observed.max(), out=values)
    return replace(tree, values=values, unshrunk=tree.observed)


def _sizes(tree: Tree, one_row: float | None) -> np.ndarray:
    """Each node's rows, with their repeats if the weights stand for those."""
    return tree.nodes["weight"] / one_row if one_row else tree.nodes["n_rows"].astype(np.float64)


class Trial(NamedTuple):
    """A tree and rows that it was not grown on."""

    tree: Tree
    targets: Targets
    arrivals: Arrivals


def choose_strength(trials: Sequence[Trial], one_row: float | None, n_threads: int = 1) -> float:
    """The one with the least held-out log loss, or Poisson deviance. Of equals, the nearest to a mild one."""
    n_rows = max(_sizes(trial.tree, one_row)[0] for trial in trials)
    strengths = _STRENGTHS[max(n_rows, MILD) >= _STRENGTHS]

    def losses_of(trial: Trial) -> np.ndarray:
        tree, targets, (rows, ends, shares) = trial
        losses = np.zeros(len(strengths))
        weights = targets.weights[rows] * shares
        _add_losses(
            tree.parents,
            _sizes(tree, one_row),
            tree.observed,
            np.bincount(ends, weights, tree.node_count),
            sum_arrivals(tree, targets, (rows, ends, weights)),
            strengths,
            np.empty_like(tree.observed),
            losses,
        )
        return losses

    losses = np.sum(thread_map(losses_of, trials, n_threads), axis=0)
    best = strengths[losses <= losses.min() + TIE * np.abs(losses).max()]
    return float(best[np.abs(np.log(best / MILD)).argmin()])


@inline
def _fill_shrunk(
    parents: np.ndarray, sizes: np.ndarray, observed: np.ndarray, strength: float, values: np.ndarray
) -> None:
    for slot in range(observed.shape[1]):
        values[0, slot] = observed[0, slot]
    for node in range(1, len(parents)):
        parent = parents[node]
        trust = sizes[parent] / (sizes[parent] + strength)
        for slot in range(observed.shape[1]):
            step = observed[node, slot] - observed[parent, slot]
            values[node, slot] = values[parent, slot] + trust * step


@kernel
def _shrink(
    parents: np.ndarray, sizes: np.ndarray, observed: np.ndarray, strength: float, values: np.ndarray
) -> None:
    _fill_shrunk(parents, sizes, observed, strength, values)


@kernel
def _add_losses(
    parents: np.ndarray,
    sizes: np.ndarray,
    observed: np.ndarray,
    held_weights: np.ndarray,
    held_totals: np.ndarray,
    strengths: np.ndarray,
    values: np.ndarray,
    losses: np.ndarray,
) -> None:
    """Each loss is short of a constant. For classes, the first term is one too, as probabilities add up to 1."""
    for at in range(len(strengths)):
        _fill_shrunk(parents, sizes, observed, strengths[at], values)
        loss = 0.0
        for node in range(len(parents)):
            if held_weights[node]:
                for slot in range(values.shape[1]):
                    loss += held_weights[node] * values[node, slot]
                    if held_totals[node, slot]:
                        loss -= held_totals[node, slot] * np.log(max(values[node, slot], TINY))
        losses[at] = loss
