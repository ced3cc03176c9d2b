"""The best test above two subtrees that stay as they are (as in TAO: Carreira-Perpinan and Tavallali, 2018).

Each row is sent down both subtrees, and so prefers one by the difference of its two losses. One pass over a
column then finds the cut that grants the most of these preferences:

    keys          0    1    2    3    4
    preference   +2   +1   -1   +3   -4      for the left; the running sum is greatest, 5, after key 3
"""

import math
from typing import NamedTuple

import numpy as np

from hornbeam.data.keys import MISSING, gather
from hornbeam.learn.cart.branch import Branch
from hornbeam.learn.cart.problem import Problem
from hornbeam.learn.criteria import row_loss
from hornbeam.learn.pruning.estimates import cheapest_class
from hornbeam.learn.small.completion import Completer
from hornbeam.learn.small.given_split import Test
from hornbeam.learn.small.objective import Objective
from hornbeam.model.tree import branch_of
from hornbeam.runtime.jit import inline, kernel, signed, unsigned


class _Grown(NamedTuple):
    nodes: np.ndarray
    values: np.ndarray
    pairs: np.ndarray


class _Routing(NamedTuple):
    # By row.
    rows: np.ndarray
    weights: np.ndarray
    y: np.ndarray
    keys: np.ndarray  # In one column.
    ends: np.ndarray  # (2, rows): the node that it has reached in each subtree.
    preferences: np.ndarray
    # Others.
    class_losses: np.ndarray  # By node and class.
    by_key: np.ndarray


def rerouted_test(completer: Completer, tree: Branch, columns: np.ndarray) -> Test | None:
    """For the root of a completion, on one of these ordered columns. None if its own test is as good."""
    problem = completer.problem
    grown = _Grown(tree.nodes, tree.values, tree.pairs)
    given = completer.rows
    routing = _Routing(
        given.rows,
        given.weights,
        given.y,
        keys=np.empty(len(given), np.uint32),
        ends=np.empty((2, len(given)), np.int32),
        preferences=np.empty(len(given)),
        class_losses=np.empty((len(tree.nodes), problem.n_classes)),
        by_key=np.empty(problem.keys.columns["n_keys"][columns].max(initial=0) + 1),
    )
    column, cut, missing_left = _reroute(problem, grown, completer.objective, routing, columns)
    return Test(column, cut, missing_left) if column >= 0 else None


@kernel
def _reroute(
    problem: Problem, grown: _Grown, objective: Objective, routing: _Routing, columns: np.ndarray
) -> tuple[int, int, bool]:
    best = -1, 0, False
    if not grown.nodes[0].n_children:
        return best
    _send_down(problem, grown, routing)
    if problem.n_classes:
        _fill_class_losses(grown, objective, routing.class_losses)
    gather(problem.keys, grown.nodes[0].column, routing.rows, routing.keys)
    most = 0.0
    tie = 0.0
    for i in range(len(routing.rows)):
        left = _loss(problem, grown, routing, i, routing.ends[0, i])
        right = _loss(problem, grown, routing, i, routing.ends[1, i])
        preference = routing.weights[i] * (right - left)
        routing.preferences[i] = preference
        most += preference * (1 - _side(problem, grown, 0, routing.keys[i]))
        tie += 1e-9 * abs(preference)
    by_key = routing.by_key
    for position in columns:
        n_keys = problem.keys.columns[position].n_keys
        gather(problem.keys, position, routing.rows, routing.keys)
        for key in range(n_keys + 1):
            by_key[key] = 0.0
        for i in range(len(routing.rows)):  # The missing values come last.
            by_key[unsigned(min(signed(routing.keys[i]), n_keys))] += routing.preferences[i]
        granted = by_key[n_keys] if by_key[n_keys] > tie else 0.0
        has_present_left = False
        for key in range(n_keys - 1):
            granted += by_key[key]
            has_present_left |= abs(by_key[key]) > tie
            if granted > most + tie and has_present_left:
                most = granted
                best = position, key, by_key[n_keys] > tie
    return best


@inline
def _send_down(problem: Problem, grown: _Grown, routing: _Routing) -> None:
    for side in range(2):
        for i in range(len(routing.rows)):
            routing.ends[side, i] = grown.nodes[0].first_child + side
    for index in range(1, len(grown.nodes)):  # Children come after their parents.
        node = grown.nodes[index]
        if not node.n_children:
            continue
        gather(problem.keys, node.column, routing.rows, routing.keys)
        for side in range(2):
            for i in range(len(routing.rows)):
                if routing.ends[side, i] == index:
                    routing.ends[side, i] = node.first_child + _side(problem, grown, index, routing.keys[i])


@inline
def _side(problem: Problem, grown: _Grown, index: int, key: int) -> int:
    node = grown.nodes[index]
    first_level = problem.keys.columns[node.column].first_level
    return branch_of(node, grown.pairs, np.nan if key == MISSING else problem.keys.lows[first_level + key])


@inline
def _fill_class_losses(grown: _Grown, objective: Objective, losses: np.ndarray) -> None:
    """These must stay finite where a leaf lacks a class.

    So the Brier score stands in for any impurity, and the log loss gives each class about one row more.
    """
    costs = objective.costs
    for index in range(len(losses)):
        proportions = grown.values[index, : losses.shape[1]]
        predicted = cheapest_class(proportions, costs)[0]
        one_row = 1 / (grown.nodes[index].n_rows + 1)
        squares = 0.0
        for proportion in proportions:
            squares += proportion * proportion
        for label in range(len(proportions)):
            cost = costs[label, predicted] if len(costs) else 1.0 * (label != predicted)
            brier = squares - 2 * proportions[label]
            log_loss = -math.log(proportions[label] + one_row)
            losses[index, label] = (
                objective.mistakes * cost + objective.impurity * brier + objective.entropy * log_loss
            )


@inline
def _loss(problem: Problem, grown: _Grown, routing: _Routing, i: int, end: int) -> float:
    loss = 0.0
    for output in range(problem.n_outputs):
        y = routing.y[output, i]
        if problem.n_classes:
            loss += routing.class_losses[end, unsigned(y)]
        else:
            loss += row_loss(problem.rules.criterion.loss, y, grown.values[end, output])
    return loss
