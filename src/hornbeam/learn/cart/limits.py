"""Which cuts are allowed: leaf sizes and monotonic constraints. The sums are of a cut's left side."""

from hornbeam.learn.cart.workspace import LOGS, Problem
from hornbeam.model.tree import TIE
from hornbeam.runtime.jit import Record, inline
from hornbeam.runtime.lanes import Lanes, maximum, minimum


@inline
def makes_leaves(problem: Problem, focus: Record, n_rows: Lanes, weight: Lanes, excess: Lanes) -> Lanes:
    rules = problem.rules
    allowed = minimum(weight, focus.weight - weight) >= rules.min_leaf_weight - TIE * focus.weight
    if rules.min_leaf_rows > 1:
        allowed &= minimum(n_rows, focus.n_rows - n_rows) >= rules.min_leaf_rows
    if is_poisson(problem) and not focus.width:
        allowed &= both_positive(focus.weight * focus.mean, weight * focus.mean + excess)
    return allowed


@inline
def is_poisson(problem: Problem) -> bool:
    return problem.rules.family == LOGS and not problem.n_classes


@inline
def both_positive(total: float, left: Lanes) -> Lanes:
    """A Poisson leaf must predict more than zero."""
    return minimum(left, total - left) > TIE * total


@inline
def child_offsets(focus: Record, weight: Lanes, excess: Lanes) -> tuple[Lanes, Lanes]:
    """How far each child's mean lies above the node's."""
    return excess / weight, excess / (weight - focus.weight)


@inline
def keeps_direction(focus: Record, direction: Lanes, left: Lanes, right: Lanes) -> Lanes:
    """Whether children at these offsets are in the column's order, and within the node's floor and ceiling."""
    slack = TIE * (focus.reach_up + focus.reach_down)
    least, most = minimum(left, right) + focus.mean + slack, maximum(left, right) + focus.mean - slack
    in_order = ((right - left) * direction >= -slack) & (least >= focus.floor) & (most <= focus.ceiling)
    return in_order | (direction == 0.0)
