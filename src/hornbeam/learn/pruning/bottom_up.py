"""Pruners that ask of each node, from the leaves up, whether it would do as well as a leaf."""

from typing import NamedTuple

import numpy as np

from hornbeam.data.table import Table
from hornbeam.data.targets import Targets
from hornbeam.learn.pruning.errors import ROUNDING, errors_on_rows, savings
from hornbeam.learn.pruning.estimates import SLACK, Confidence, estimate_nodes
from hornbeam.model.model import Model
from hornbeam.model.tree import Tree
from hornbeam.runtime.jit import kernel


class Judgement(NamedTuple):
    """By node."""

    mask: np.ndarray
    as_leaf: np.ndarray
    as_subtree: np.ndarray  # Its errors if it is split, and what is below it is pruned.


def reduced_error(model: Model, table: Table, targets: Targets, n_jobs: int | None) -> Judgement:
    """Keeps the smallest subtree with the least error on held-out rows."""
    as_leaf, saved = errors_on_rows(model, table, targets, n_jobs)
    return _judge(model.ensemble.trees[0], as_leaf, saved, 0.0)


def error_based(model: Model, confidence: float) -> Judgement:
    """By C4.5's pessimistic estimate of each node's mistakes, without subtree raising."""
    (tree,) = model.ensemble.trees
    as_leaf = estimate_nodes(model, Confidence.of(confidence))
    return _judge(tree, as_leaf, savings(tree, as_leaf), SLACK)


def _judge(tree: Tree, as_leaf: np.ndarray, saved: np.ndarray, slack: float) -> Judgement:
    least = slack + ROUNDING * as_leaf
    _pass_savings_up(tree.parents, least, saved)
    return Judgement(saved <= least, as_leaf, np.maximum(as_leaf - saved, 0))


@kernel
def _pass_savings_up(parents: np.ndarray, least: np.ndarray, saved: np.ndarray) -> None:
    """A subtree saves what its first split does, and what those below it do that save more than the least."""
    for node in range(len(parents) - 1, 0, -1):
        if saved[node] > least[node]:
            saved[parents[node]] += saved[node]
