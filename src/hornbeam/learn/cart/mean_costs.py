"""The cost of every cut from the rows themselves, for any criterion whose leaves are means.

A side grows a row at a time, and its cost rises by what the row and the side each lose by taking their joint
mean (Welford's method). Nothing is found by subtracting from a total, so a row counts however light it is.
"""

import math

import numpy as np

from hornbeam.learn.cart.constraints import may_lack_events
from hornbeam.learn.cart.problem import Problem
from hornbeam.learn.cart.sample import sample_of
from hornbeam.learn.cart.workspace import Workspace
from hornbeam.learn.criteria import row_loss
from hornbeam.learn.sorting import item_of
from hornbeam.runtime.jit import inline, routine


@inline
def cost_about_means(problem: Problem, work: Workspace) -> float:
    """The node's own cost."""
    for i in range(work.summary[0].n_rows):
        work.entries[i] = work.first_row + i
    return cost_cuts_about_means(problem, work, work.entries)


@routine
def cost_cuts_about_means(problem: Problem, work: Workspace, entries: np.ndarray) -> float:
    """Fill `work.row_costs` for the cut after each of the node's rows, in this order. Returns the node's cost."""
    summary = work.summary[0]
    found = work.row_costs
    criterion = problem.rules.criterion
    weights = sample_of(problem, work, 0).weights
    n = summary.n_rows
    for cut in range(n):
        found.costs[cut] = 0.0
    whole = 0.0
    for slot in range(problem.n_classes or problem.n_outputs):
        if problem.n_classes and not work.proportions[slot]:
            continue
        for side in range(2):
            offsets = found.right if side else found.left
            weight = mean = cost = 0.0
            for step in range(n):
                i = item_of(entries[n - 1 - step if side else step]) - work.first_row
                target = _target(problem, work, i, slot)
                joint = _joint_mean(mean, weight, target, weights[i])
                if step:
                    cost += weight * row_loss(criterion.loss, mean, joint)
                    cost += weights[i] * row_loss(criterion.loss, target, joint)
                mean = joint
                weight += weights[i]
                cut = n - 2 - step if side else step
                if cut >= 0:
                    no_rate = criterion.predicts_rates and not mean
                    no_rate &= not may_lack_events(problem, weight * summary.mean)
                    found.costs[cut] += math.inf if no_rate else cost
                    offsets[cut] = mean - summary.mean
            whole += cost / 2
    return whole


@inline
def _target(problem: Problem, work: Workspace, i: int, slot: int) -> float:
    """Row `i`'s value of an output, or 1 if it has a class and else 0."""
    if not problem.n_classes:
        return sample_of(problem, work, slot).y[i]
    for output in range(problem.n_outputs):
        if sample_of(problem, work, output).y[i] == slot:
            return 1.0
    return 0.0


@inline
def _joint_mean(first: float, first_weight: float, second: float, second_weight: float) -> float:
    """Measured from the heavier, which it is near."""
    total = first_weight + second_weight
    if first_weight > second_weight:
        return first + (second - first) * (second_weight / total)
    return second + (first - second) * (first_weight / total)
