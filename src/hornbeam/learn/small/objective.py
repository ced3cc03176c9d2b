"""What the search minimises, and the best way to prune a completion by that."""

import math
from typing import NamedTuple

import numpy as np

from hornbeam.learn.cart.builder import Builder
from hornbeam.learn.pruning.estimates import cheapest_class
from hornbeam.model.tree import TIE
from hornbeam.runtime.jit import Record, inline, kernel


class Objective(NamedTuple):
    """A leaf's loss is its weight times a weighted sum of these three."""

    mistakes: float = 0.0
    """Its share of mistakes, or their mean cost."""
    impurity: float = 0.0
    """By the criterion that the tree is grown by."""
    entropy: float = 0.0
    """In nats: the log loss of its probabilities."""
    costs: np.ndarray = np.empty((0, 0))
    """Of a mistake, by true and predicted class. Empty if each costs 1."""


class Prunings(NamedTuple):
    """By node and number of leaves: the least loss of its subtree, and how many of them its left child gets."""

    losses: np.ndarray
    n_left: np.ndarray
    sizes: np.ndarray
    """By node: the most leaves that it can use."""

    @classmethod
    def empty(cls, n_nodes: int, n_leaves: int) -> "Prunings":
        shape = n_nodes, n_leaves + 1
        return cls(np.empty(shape), np.empty(shape, np.int64), np.empty(n_nodes, np.int64))


def rounded(loss: float) -> float:
    """For comparing losses and gains, so that no choice hangs on the order of adding."""
    return float(f"{loss:.9g}")


@kernel
def prune_best(builder: Builder, objective: Objective, found: Prunings) -> tuple[float, int, int]:
    """The least loss within the leaves that `found` has room for, how many it needs, and how many go left.

    Impurity is counted by the splits' gains, so that categories pay their penalty. That leaves out the root's,
    which all completions of a node share.
    """
    n_leaves = found.losses.shape[1] - 1
    tie = TIE * builder.nodes[0].weight * builder.nodes[0].impurity
    for index in range(builder.counts[0].n_nodes - 1, -1, -1):
        node = builder.nodes[index]
        losses = found.losses[index]
        losses[1] = node.weight * (_mean_loss(objective, node, builder.values[index]) - node.impurity)
        found.n_left[index, 1] = 0
        found.sizes[index] = 1
        if not node.n_children:
            continue
        left = node.first_child
        right = left + 1
        found.sizes[index] = min(found.sizes[left] + found.sizes[right], n_leaves)
        for total in range(2, found.sizes[index] + 1):
            losses[total] = losses[total - 1]
            found.n_left[index, total] = found.n_left[index, total - 1]
            for n_left in range(max(total - found.sizes[right], 1), min(total - 1, found.sizes[left]) + 1):
                loss = found.losses[left, n_left] + found.losses[right, total - n_left] - builder.gains[index]
                if loss < losses[total] - tie:
                    losses[total] = loss
                    found.n_left[index, total] = n_left
    n_needed = found.sizes[0]
    while n_needed > 1 and found.losses[0, n_needed - 1] == found.losses[0, n_needed]:
        n_needed -= 1
    return found.losses[0, n_needed], n_needed, found.n_left[0, n_needed]


@inline
def _mean_loss(objective: Objective, node: Record, values: np.ndarray) -> float:
    loss = objective.impurity * node.impurity
    if objective.mistakes:
        loss += objective.mistakes * cheapest_class(values, objective.costs)[1]
    if objective.entropy:
        for proportion in values:
            if proportion > 0:
                loss -= objective.entropy * proportion * math.log(proportion)
    return loss
