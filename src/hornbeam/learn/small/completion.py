"""Completing a node's split greedily, to see what it is worth."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hornbeam.learn.cart.branch import Branch
from hornbeam.learn.cart.growth import Grower
from hornbeam.learn.cart.open_nodes import OpenNode
from hornbeam.learn.cart.problem import Problem
from hornbeam.learn.small.given_split import Test, split_root
from hornbeam.learn.small.objective import Objective, Prunings, prune_best, rounded


@dataclass(frozen=True)
class NodeRows:
    """A copy of a node's stretch of the sample, which each completion overwrites."""

    node: OpenNode
    rows: np.ndarray
    weights: np.ndarray
    y: np.ndarray
    """(outputs, rows)"""
    fraction: float = 1.0
    """Of the node's rows, if these are a sample of them."""

    @classmethod
    def of(cls, problem: Problem, node: OpenNode) -> "NodeRows":
        stretch = slice(node.start, node.stop)
        y = problem.y.reshape(problem.n_outputs, -1)[:, stretch]
        return cls(node, problem.rows[stretch].copy(), problem.weights[stretch].copy(), y.copy())

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, places: np.ndarray) -> "NodeRows":
        y = self.y.take(places, axis=1)
        return NodeRows(self.node, self.rows[places], self.weights[places], y, len(places) / len(self))


class Completion(NamedTuple):
    loss: float
    n_needed: int
    """The fewest leaves that reach that loss."""
    n_left: int
    """The leaves that the left child gets. 0 if the node is best left a leaf."""

    @property
    def rank(self) -> tuple[float, int]:
        """Less is better. Of two trees that fit equally well, the smaller does better on new rows."""
        return self.loss, self.n_needed


class Completer:
    """Grows trees of `n_grown` leaves on some rows, in the grower's memory, and judges them at `n_leaves`."""

    def __init__(
        self,
        problem: Problem,
        grower: Grower,
        objective: Objective,
        rows: NodeRows,
        n_leaves: int,
        n_grown: int,
    ) -> None:
        rules = problem.rules._replace(max_leaves=n_grown)
        if rows.fraction < 1:
            min_leaf_rows = math.ceil(rules.min_leaf_rows * rows.fraction)
            rules = rules._replace(
                min_leaf_rows=min_leaf_rows,
                min_split_rows=2 * min_leaf_rows,
                min_leaf_weight=rules.min_leaf_weight * rows.fraction,
            )
        self.problem = problem._replace(rules=rules)
        self.grower = grower
        self.objective = objective
        self.rows = rows
        self.n_leaves = n_leaves
        self._prunings = Prunings.empty(2 * n_grown, n_leaves)
        self._root = rows.node._replace(node=0, start=0, stop=len(rows))
        self._stretches = (
            problem.rows[: len(rows)],
            problem.weights[: len(rows)],
            problem.y.reshape(problem.n_outputs, -1)[:, : len(rows)],
        )

    def begin(self, test: Test | None = None) -> None:
        """Put the rows back, as those of an open root, and give it the test if there is one."""
        rows, weights, y = self._stretches
        rows[:] = self.rows.rows
        weights[:] = self.rows.weights
        y[:] = self.rows.y
        self.grower.builder.begin(self._root)
        if test is not None:
            split_root(self.problem, self.grower.work, self.grower.builder, test)

    def complete(self, test: Test | None = None) -> Completion:
        """Grow the tree whose root has this test, or else the greedy one."""
        self.begin(test)
        self.grower.go_on(self.problem)
        loss, n_needed, n_left = prune_best(self.grower.builder, self.objective, self._prunings)
        return Completion(rounded(loss), n_needed, n_left)

    def branch(self) -> Branch:
        """The latest tree, as it was grown."""
        return self.grower.result()[0]

    def split(self, test: Test) -> tuple[Branch, float, list[NodeRows]]:
        """The root with two blank children, its gain, and their rows."""
        self.begin(test)
        self.grower.go_on(self.problem, whole=False)
        branch, children = self.grower.result()
        gain = float(self.grower.builder.gains[0])
        return branch, gain, [NodeRows.of(self.problem, child) for child in sorted(children)]
