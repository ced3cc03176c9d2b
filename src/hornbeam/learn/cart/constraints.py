"""Which cuts are allowed: leaf sizes, positive rates and monotonic constraints. Sums are of a cut's left side."""

import math

from hornbeam.learn.cart.problem import Problem
from hornbeam.learn.cart.workspace import Summary
from hornbeam.learn.monotonic import in_order
from hornbeam.model.tree import TIE
from hornbeam.runtime.jit import inline
from hornbeam.runtime.lanes import Lanes, maximum, minimum

_TELLING_EVENTS = 3.0  # Where this many are expected, there are none by chance one time in twenty.


@inline
def makes_leaves(problem: Problem, summary: Summary, n_rows: Lanes, weight: Lanes) -> Lanes:
    rules = problem.rules
    allowed = minimum(weight, summary.weight - weight) >= rules.min_leaf_weight - TIE * summary.weight
    if rules.min_leaf_rows > 1:
        allowed &= minimum(n_rows, summary.n_rows - n_rows) >= rules.min_leaf_rows
    return allowed


@inline
def gives_rates(problem: Problem, total: float, mean: float, weight: Lanes, residual: Lanes) -> Lanes:
    """Whether both sides have a rate: each has events, or `may_lack_events`. The node weighs `total`."""
    events = total * mean
    left_events = weight * mean + residual
    left = (left_events > TIE * events) | may_lack_events(problem, weight * mean)
    right = (events - left_events > TIE * events) | may_lack_events(problem, (total - weight) * mean)
    return left & right


@inline
def may_lack_events(problem: Problem, expected: Lanes) -> Lanes:
    """Whether having no events says something, in a side where the node's own rate would give `expected`."""
    event_size = problem.rules.event_size
    return expected >= (_TELLING_EVENTS * event_size if event_size else math.inf)


@inline
def rate_without_events(parent_rate: float, weight: float, event_size: float) -> float:
    """The rate that is left of the parent's, held as firmly as one event, when this weight has had none."""
    return parent_rate / (1 + weight * parent_rate / event_size)


@inline
def child_offsets(summary: Summary, weight: Lanes, residual: Lanes) -> tuple[Lanes, Lanes]:
    """How far each child's mean lies above the node's. Finite, even where rounding has lost a side's weight."""
    least = summary.weight * 1e-16
    return residual / maximum(weight, least), (0.0 - residual) / maximum(summary.weight - weight, least)


@inline
def keeps_direction(summary: Summary, direction: Lanes, left: Lanes, right: Lanes) -> Lanes:
    """Whether children at these offsets are in the column's order, and within the node's bounds."""
    slack = TIE * (summary.reach_up + summary.reach_down)
    least = minimum(left, right) + summary.mean + slack
    most = maximum(left, right) + summary.mean - slack
    within_bounds = (least >= summary.lower) & (most <= summary.upper)
    return (in_order(direction, left, right, slack) & within_bounds) | (direction == 0.0)
