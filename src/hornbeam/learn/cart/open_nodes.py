"""The nodes that wait to be searched or split: how each is made a leaf, and what it passes to its children."""

import math
from typing import NamedTuple

import numpy as np

from hornbeam.learn.cart.constraints import rate_without_events
from hornbeam.learn.cart.problem import Problem
from hornbeam.learn.cart.sample import across, sample_of
from hornbeam.learn.cart.workspace import SplitInfo, Workspace, count_rows, record_type
from hornbeam.learn.criteria import row_loss
from hornbeam.learn.monotonic import child_bounds, clip
from hornbeam.runtime.jit import Record, inline
from hornbeam.runtime.random import draw


class OpenNode(NamedTuple):
    node: int = 0
    start: int = 0  # Its stretch of the sample.
    stop: int = 0
    depth: int = 0
    seed: int = 0
    lower: float = -math.inf  # Monotonic constraints keep its value within these.
    upper: float = math.inf
    parent_mean: float = 0.0
    gain: float = math.inf  # The most that its split may gain, which is known once it has been searched.
    searched: int = False
    # What its split passes on.
    n_left: int = 0
    mean: float = 0.0
    middle: float = 0.0

    @property
    def n_rows(self) -> int:
        return self.stop - self.start


OPEN_NODE = record_type(OpenNode)


@inline
def write_leaf(problem: Problem, work: Workspace, open_node: Record, node: Record, value: np.ndarray) -> bool:
    """Describe the summarised node as a leaf. Returns whether its size and depth allow a split."""
    summary = work.summary[0]
    rules = problem.rules
    summary.lower = open_node.lower
    summary.upper = open_node.upper
    node.n_rows = count_rows(summary)
    node.weight = summary.weight
    node.impurity = summary.cost * summary.unit / summary.weight
    own = wanted = value[-1]
    if rules.event_size and not own:
        wanted = rate_without_events(open_node.parent_mean, summary.weight, rules.event_size)
    wanted = clip(wanted, open_node.lower, open_node.upper)
    if wanted != own:
        node.impurity = _impurity_about(problem, work, node.impurity, own, wanted)
        value[-1] = wanted
        if problem.n_classes:
            value[0] = 1 - wanted
    large = node.n_rows >= rules.min_split_rows and summary.weight >= 1.999999 * rules.min_leaf_weight
    return large and open_node.depth < rules.max_depth


@inline
def _impurity_about(problem: Problem, work: Workspace, impurity: float, own: float, wanted: float) -> float:
    """The mean loss of a node of one output or two classes, if it predicts `wanted` in place of its own value."""
    criterion = problem.rules.criterion
    if criterion.uses_median:
        _, weights, y = sample_of(problem, work, 0)
        cost = 0.0
        for i in range(len(y)):
            cost += weights[i] * row_loss(criterion.loss, y[i], wanted)
        return criterion.unit * cost / work.summary[0].weight
    extra = row_loss(criterion.loss, own, wanted)  # About a mean, losses add up as in Pythagoras' theorem.
    if problem.n_classes:
        extra += row_loss(criterion.loss, 1 - own, 1 - wanted)
    return impurity + criterion.unit * extra


@inline
def note_split(work: Workspace, split: SplitInfo, open_node: Record) -> None:
    open_node.gain = split.gain * work.summary[0].unit
    open_node.mean = work.summary[0].mean
    open_node.middle = split.middle


@inline
def descend(problem: Problem, open_node: Record, node: Record, side: int) -> None:
    """Turn an open node, whose split is `node`, into one of its children."""
    start = across(problem, open_node.start)
    divide = start + open_node.n_left
    stop = start + open_node.stop - open_node.start
    open_node.node = node.first_child + side
    open_node.start = divide if side else start
    open_node.stop = stop if side else divide
    open_node.depth += 1
    open_node.seed = draw(open_node.seed, -2 - side)
    open_node.lower, open_node.upper = child_bounds(
        open_node.lower, open_node.upper, open_node.middle, problem.directions[node.column], side
    )
    open_node.parent_mean = open_node.mean
    open_node.gain = math.inf
    open_node.searched = False
