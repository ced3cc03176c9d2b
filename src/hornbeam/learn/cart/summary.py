"""A node's weight, value and impurity, and its rows' excesses."""

import math

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from hornbeam.learn.cart.absolute import order_targets
from hornbeam.learn.cart.limits import is_poisson
from hornbeam.learn.cart.sample import sample_of
from hornbeam.learn.cart.workspace import ABSOLUTE, LANES, LOGS, Problem, Workspace
from hornbeam.model.tree import TIE
from hornbeam.runtime.jit import Record, inline, routine, signed, unsigned
from hornbeam.runtime.lanes import (
    Lanes,
    bits_of,
    lane_max,
    lane_min,
    lane_numbers,
    lane_sum,
    log,
    maximum,
    minimum,
    octet,
    where,
)
from hornbeam.runtime.random import draw_fraction
from hornbeam.runtime.simd import load_octet, store


@routine
def summarise(problem: Problem, work: Workspace, value: np.ndarray) -> bool:
    """Describe the node in `work.focus` and `value`. Returns whether its targets differ at all."""
    focus, n_outputs = work.focus[0], problem.n_outputs
    focus.cost, focus.unit, varied = 0.0, 1 / n_outputs, False
    focus.n_slots = focus.width = 0
    if problem.n_classes:
        _weigh_classes(problem, work)
        varied = describe_shares(problem, work, value) > n_outputs
        if varied and not focus.width:
            _centre_two_classes(problem, work, value)
    else:
        for output in range(n_outputs):
            varied |= _describe_output(problem, work, output, value)
        if n_outputs > 1 and problem.rules.family != ABSOLUTE:
            _set_slots(work, n_outputs)
    set_tie(problem, focus)
    return varied


@inline
def set_tie(problem: Problem, focus: Record) -> None:
    logs = problem.rules.family == LOGS
    focus.tie = TIE * (focus.cost + 0.01 * focus.weight * focus.mean if logs else focus.cost)


@inline
def _eight_rows(problem: Problem, focus: Record, output: int, at: int, filler: float) -> tuple[Lanes, Lanes]:
    """The weights and targets from the node's row `at` on. Past its end, they are zero and `filler`."""
    inside, start = lane_numbers() < focus.n_rows - at, focus.start + at
    y = load_octet(problem.y, output * len(problem.rows) + start)
    return where(inside, load_octet(problem.weights, start), 0.0), where(inside, y, filler)


@inline
def _describe_output(problem: Problem, work: Workspace, output: int, value: np.ndarray) -> bool:
    """Targets are measured from the first row's, so that a large common offset costs no digits.

    Poisson's are measured from zero, so that a side which has only zeros adds up to that.
    """
    focus, first = work.focus[0], sample_of(problem, work, output).y[0]
    origin = 0.0 if is_poisson(problem) else first
    weights = totals = octet(0.0)
    highest = lowest = octet(first - origin)
    for at in range(0, focus.n_rows, LANES):
        weight, y = _eight_rows(problem, focus, output, at, first)
        weights, totals = weights + weight, totals + weight * (y - origin)
        highest, lowest = maximum(y - origin, highest), minimum(y - origin, lowest)
    focus.weight, most, least = lane_sum(weights), lane_max(highest), lane_min(lowest)
    centre = lane_sum(totals) / focus.weight if least < most else least
    value[output] = work.means[output] = focus.mean = origin + centre
    work.reaches[output, 0] = focus.reach_up = most - centre
    work.reaches[output, 1] = focus.reach_down = centre - least
    if problem.rules.family == ABSOLUTE:
        value[output] = order_targets(problem, work, output)
    elif least < most or problem.n_outputs > 1:
        costs = octet(0.0)
        for at in range(0, focus.n_rows, LANES):
            weight, y = _eight_rows(problem, focus, output, at, first)
            deviation = y - origin - centre
            store(work.excess, output * focus.n_rows + at, weight * deviation)
            if is_poisson(problem):
                costs += weight * y * log(maximum(y / focus.mean, 1e-300))
            else:
                costs += weight * deviation * deviation
        focus.cost += max(lane_sum(costs), 0.0) if least < most else 0.0
    return least < most


@inline
def _weigh_classes(problem: Problem, work: Workspace) -> None:
    """Fill `work.shares` with each class's share of the node's weight."""
    focus, n_classes, shares = work.focus[0], problem.n_classes, work.shares
    if n_classes == 2 and problem.n_outputs == 1:
        weights = seconds = octet(0.0)
        for at in range(0, focus.n_rows, LANES):
            weight, label = _eight_rows(problem, focus, 0, at, 0.0)
            weights, seconds = weights + weight, seconds + weight * label
        focus.weight = lane_sum(weights)
        second = lane_sum(seconds) / focus.weight
        store(shares, 0, where(lane_numbers() < 2, where(lane_numbers() == 1, second, 1 - second), 0.0))
        return
    # Adding to the sum that was just written has to wait for it. So many rows take turns among copies.
    sums, size, turns = work.sums, (n_classes + LANES - 1) & -LANES, 3 * (focus.n_rows > 4 * n_classes)
    for at in range(0, size * (turns + 1), LANES):
        store(sums, at, octet(0.0))
    for output in range(problem.n_outputs):
        _, row_weights, labels = sample_of(problem, work, output)
        for i in range(len(labels)):
            sums[unsigned((i & turns) * size + signed(labels[i]))] += row_weights[i]
    for at in range(size * turns - LANES, -1, -LANES):
        store(sums, at, load_octet(sums, at) + load_octet(sums, at + size))
    weights = octet(0.0)
    for at in range(0, size, LANES):
        weights += load_octet(sums, at)
    focus.weight = lane_sum(weights) / problem.n_outputs
    for at in range(0, size, LANES):
        store(shares, at, load_octet(sums, at) / focus.weight)


@inline
def describe_shares(problem: Problem, work: Workspace, value: np.ndarray) -> int:
    """Describe a node from `work.shares`. Returns how many classes are present.

    Only these get slots: deep in a tree they are few, and often two.
    """
    focus, logs, shares = work.focus[0], problem.rules.family == LOGS, work.shares
    n_present, impurity, largest = 0, 0.0, 0.0
    for at in range(0, len(value), LANES):
        present = bits_of(load_octet(shares, at) > 0.0)
        while present:
            label, present = unsigned(at + trailing_zeros(present)), present & (present - 1)
            share = work.means[n_present] = shares[label]
            work.slot_of[label], n_present, largest = n_present, n_present + 1, maximum(share, largest)
            impurity -= share * (math.log(share) if logs else share - 1)
    for label in range(len(value)):  # So that rounding does not decide between classes of equal weight.
        value[label] = where(shares[label] > largest * (1 - TIE), largest, shares[label])

    focus.mean = 1.0
    if n_present > 2 or problem.n_outputs > 1:
        _set_slots(work, n_present)
    elif n_present == 2:
        focus.mean = focus.reach_down = work.means[1]
        focus.reach_up = work.means[0]
        focus.unit = 1.0 if logs else 2.0  # The squares of one class are half of Gini.
    focus.cost = impurity * focus.weight / (focus.unit * problem.n_outputs)
    if logs:
        focus.unit /= math.log(2)
    return n_present


@inline
def _centre_two_classes(problem: Problem, work: Workspace, shares: np.ndarray) -> None:
    """The target is 0 for the first of the two classes that are present, and 1 for the other."""
    focus, first = work.focus[0], 0
    while not shares[first]:
        first += 1
    for at in range(0, focus.n_rows, LANES):
        weight, label = _eight_rows(problem, focus, 0, at, 0.0)
        store(work.excess, at, weight * where(label > first, focus.reach_up, -focus.reach_down))


@inline
def _set_slots(work: Workspace, n_slots: int) -> None:
    work.focus[0].n_slots, work.focus[0].width = n_slots, (n_slots + 3) & ~3
    for slot in range(n_slots, work.focus[0].width):
        work.means[slot] = 0.0


@inline
def sample_target(problem: Problem, work: Workspace, weight: float, seed: int) -> float:
    """For regression with one output, the target of a row drawn by weight."""
    if problem.n_classes or problem.n_outputs > 1:
        return 0.0
    weights, point, i = sample_of(problem, work, 0).weights, weight * draw_fraction(seed, -1), 0
    while i < len(weights) - 1 and point >= weights[i]:
        point, i = point - weights[i], i + 1
    return sample_of(problem, work, 0).y[i]
