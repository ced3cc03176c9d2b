"""A node's cost and its cuts' gains, from sums alone, for the criteria that allow it.

This is the only part of the search that tells one loss from another. The formulas are in `learn.criteria`, and
a node with slots adds them up over its slots. Most gains come as a numerator and a denominator.

A gain in deviance needs logarithms. Chi-squared needs none and is never less, so it stands in wherever it
falls short of the gain to beat.
"""

import math

from hornbeam.learn.cart.problem import Problem
from hornbeam.learn.cart.workspace import LANES, Summary, Workspace
from hornbeam.learn.criteria import DEVIANCE, TINY, balance, deviance_gain, shrunk_gain, squared_gain
from hornbeam.runtime.jit import inline
from hornbeam.runtime.lanes import Lanes, bits_of, lane_sum, log, maximum, octet, quad
from hornbeam.runtime.simd import load, load_octet

Fraction = tuple[Lanes, Lanes]

_MANY_CLASSES = 8


@inline
def needs_logs(problem: Problem) -> bool:
    return problem.rules.criterion.loss == DEVIANCE


@inline
def has_many_logs(problem: Problem, summary: Summary) -> bool:
    """Whether entropy is quicker to follow row by row than to work out anew at each cut."""
    return needs_logs(problem) and problem.n_outputs == 1 and summary.n_slots > _MANY_CLASSES


@inline
def x_log_x(weights: Lanes) -> Lanes:
    return weights * log(maximum(weights, TINY))


# A node's cost.


@inline
def cost_of_rows(problem: Problem, weight: Lanes, y: Lanes, mean: float, deviation: Lanes) -> Lanes:
    """Each row's part of a regression node's cost, without any terms that add up to zero over the node."""
    if needs_logs(problem):
        return weight * y * log(maximum(y / mean, TINY))
    return weight * deviation * deviation


@inline
def class_impurity(problem: Problem, proportion: float) -> float:
    """One class's part of a node's impurity."""
    return -proportion * (math.log(proportion) if needs_logs(problem) else proportion - 1)


@inline
def two_class_unit(problem: Problem) -> float:
    """The impurity that a unit of `single_gain` removes: the squared error of one class is half of Gini."""
    return 1.0 if needs_logs(problem) else 2.0


@inline
def largest_term(problem: Problem, weight: float, greatest: float, spread: float) -> float:
    """How large the terms of a gain can be, given the targets' greatest and their range. Rounding goes by that."""
    return weight * (greatest if needs_logs(problem) else spread * spread)


# One cut, or one in each lane, of a node without slots.


@inline
def single_gain(
    problem: Problem, summary: Summary, weight: Lanes, residual: Lanes, to_beat: float
) -> Fraction:
    """The gain of a left side with this weight and residual."""
    mean = summary.mean
    if problem.rules.l2:
        left_sum = residual + weight * mean
        return shrunk_gain(left_sum, weight, summary.weight * mean, summary.weight, problem.rules.l2)
    if not needs_logs(problem):
        return squared_gain(summary.weight, weight, residual)
    scale = balance(summary.weight, weight) * (mean * (1 - mean) if problem.n_classes else mean)
    if not bits_of(residual * residual > scale * to_beat):
        return residual * residual, scale
    gain = deviance_gain(summary.weight, weight, residual, mean)
    if problem.n_classes:
        gain += deviance_gain(summary.weight, weight, 0.0 - residual, 1 - mean)
    return gain, weight * 0.0 + 1.0


# One cut of a node with slots, four slots at a time.


@inline
def slot_gain(problem: Problem, work: Workspace, weight: float) -> Fraction:
    """The gain of a left side with this weight, and the sums in `work.left`."""
    summary = work.summary[0]
    logs = needs_logs(problem)
    gains = quad(0.0, 0.0, 0.0, 0.0)
    for slot in range(0, summary.padded_slots, 4):
        residual = _slot_residuals(problem, work, weight, slot)
        gains += residual * residual / maximum(load(work.means, slot), TINY) if logs else residual * residual
    squares = lane_sum(gains)
    scale = balance(summary.weight, weight)
    if not logs or squares <= work.search[0].to_beat * scale:
        return squares, scale
    gains = quad(0.0, 0.0, 0.0, 0.0)
    for slot in range(0, summary.padded_slots, 4):
        residual = _slot_residuals(problem, work, weight, slot)
        gains += deviance_gain(summary.weight, weight, residual, load(work.means, slot))
    return lane_sum(gains), 1.0


@inline
def _slot_residuals(problem: Problem, work: Workspace, weight: float, slot: int) -> Lanes:
    """Rows add their weight to their class's slot, but their residual to an output's."""
    return load(work.left, slot) - load(work.means, slot) * (weight if problem.n_classes else 0.0)


# A cut in each lane of a node with slots, one slot at a time.


@inline
def batch_slot_gain(problem: Problem, work: Workspace, weight: Lanes, wanted: Lanes) -> Fraction:
    """`slot_gain` in the `wanted` lanes."""
    summary = work.summary[0]
    squares = octet(0.0)
    for slot in range(summary.n_slots):
        residual = batch_residual(problem, work, weight, slot)
        squares += residual * residual * square_scale(problem, work, slot)
    scale = balance(summary.weight, weight)
    if not needs_logs(problem) or not bits_of(wanted & (squares > scale * work.search[0].to_beat)):
        return squares, scale
    gains = octet(0.0)
    for slot in range(summary.n_slots):
        residual = batch_residual(problem, work, weight, slot)
        gains += deviance_gain(summary.weight, weight, residual, work.means[slot])
    return gains, octet(1.0)


@inline
def batch_residual(problem: Problem, work: Workspace, weight: Lanes, slot: int) -> Lanes:
    return load_octet(work.left, LANES * slot) - weight * (work.means[slot] if problem.n_classes else 0.0)


@inline
def square_scale(problem: Problem, work: Workspace, slot: int) -> float:
    """What turns a slot's squared residual into its gain or, for deviance, into chi-squared."""
    return 1 / work.means[slot] if needs_logs(problem) else 1.0


@inline
def gain_in_slot(problem: Problem, work: Workspace, weight: Lanes, residual: Lanes, slot: int) -> Lanes:
    """One slot's part of the gain."""
    total = work.summary[0].weight
    if needs_logs(problem):
        return deviance_gain(total, weight, residual, work.means[slot])
    return residual * residual / balance(total, weight)
