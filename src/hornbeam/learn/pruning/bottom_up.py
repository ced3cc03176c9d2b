"""Pruners that ask of each node, from the leaves up, whether it would do as well as a leaf."""

import math
from statistics import NormalDist

import numpy as np

from hornbeam.data.table import Table
from hornbeam.data.targets import Targets
from hornbeam.learn.pruning.errors import held_out_errors, training_errors
from hornbeam.model.ensemble import Model
from hornbeam.model.tree import Tree
from hornbeam.runtime.arrays import writable
from hornbeam.runtime.jit import inline, kernel

ERROR_BASED_SLACK = 0.1
"""C4.5 prefers a leaf unless the subtree is expected to save this many mistakes."""


def reduced_error(model: Model, table: Table, targets: Targets, loss: int, n_jobs: int | None) -> np.ndarray:
    """The mask of the smallest subtree with the least error on held-out rows."""
    passing, ending = held_out_errors(model, table, targets, loss, n_jobs)
    return _no_worse_as_leaves(model.ensemble.trees[0], passing[:, 0].copy(), ending[:, 0].copy(), 0.0)


def error_based(model: Model, confidence: float) -> np.ndarray:
    """The mask by C4.5's pessimistic estimate of each node's mistakes, without subtree raising."""
    (tree,) = model.ensemble.trees
    to_rows = tree.nodes["n_rows"][0] / tree.nodes["weight"][0]
    mistakes, prices = training_errors(model), np.ones(tree.node_count)
    if (
        model.costs is not None
    ):  # A mistake that is only feared costs what the decision's mistakes do on average.
        chosen = model.choose(tree.values)
        mistakes = tree.nodes["weight"] * (1 - tree.values[np.arange(len(chosen)), chosen])
        prices = (model.costs.sum(axis=0) / max(len(model.costs) - 1, 1))[chosen]
    feared = np.empty(tree.node_count)
    _fear(tree.nodes["weight"] * to_rows, mistakes * to_rows, confidence, deviate(confidence), feared)
    estimates = training_errors(model) * to_rows + feared * prices
    return _no_worse_as_leaves(tree, estimates, np.zeros(tree.node_count), ERROR_BASED_SLACK)


def deviate(confidence: float) -> float:
    return NormalDist().inv_cdf(1 - confidence)


@inline
def added_errors(n: float, errors: float, confidence: float, z: float) -> float:
    """How many more than its `errors` in `n` rows a leaf may make, at the upper confidence limit.

    The limit is exact for no errors, and Wilson's, with a continuity correction, for one or more. Between
    the two it is interpolated. `z` is `deviate(confidence)`.
    """
    if n <= 0:
        return 0.0
    counted = max(errors, 1.0)
    added = max(n - counted, 0.0)
    if counted + 0.5 < n:
        rate = (counted + 0.5) / n
        spread = z * math.sqrt(rate * (1 - rate) / n + z * z / (4 * n * n))
        added = n * (rate + z * z / (2 * n) + spread) / (1 + z * z / n) - counted
    flawless = n * (1 - confidence ** (1 / n))
    return added if errors >= 1 else flawless + errors * (added - flawless)


def _no_worse_as_leaves(tree: Tree, as_leaf: np.ndarray, ending: np.ndarray, slack: float) -> np.ndarray:
    mask = np.empty(tree.node_count, bool)
    _sweep(writable(tree.nodes), as_leaf, ending, slack, mask)
    return mask


@kernel
def _fear(n: np.ndarray, errors: np.ndarray, confidence: float, z: float, added: np.ndarray) -> None:
    for node in range(len(n)):
        added[node] = added_errors(n[node], errors[node], confidence, z)


@kernel
def _sweep(nodes: np.ndarray, errors: np.ndarray, ending: np.ndarray, slack: float, mask: np.ndarray) -> None:
    """`errors` starts as each node's as a leaf, and ends as that of its pruned subtree."""
    for index in range(len(nodes) - 1, -1, -1):
        node, as_subtree = nodes[index], ending[index]
        for child in range(node.first_child, node.first_child + node.n_children):
            as_subtree += errors[child]
        mask[index] = not node.n_children or errors[index] <= as_subtree * (1 + 1e-10) + slack
        if not mask[index]:
            errors[index] = as_subtree
