"""A node's weight, value and cost, and its rows' residuals."""

import numpy as np

from hornbeam.learn.cart.gains import class_impurity, cost_of_rows, largest_term, needs_logs, two_class_unit
from hornbeam.learn.cart.mean_costs import cost_about_means
from hornbeam.learn.cart.median_costs import order_targets
from hornbeam.learn.cart.problem import Problem
from hornbeam.learn.cart.sample import sample_of
from hornbeam.learn.cart.workspace import LANES, Summary, Workspace
from hornbeam.model.tree import TIE
from hornbeam.runtime.bits import trailing_zeros
from hornbeam.runtime.jit import inline, routine, signed, unsigned
from hornbeam.runtime.lanes import (
    Lanes,
    bits_of,
    lane_max,
    lane_min,
    lane_numbers,
    lane_sum,
    maximum,
    minimum,
    octet,
    where,
)
from hornbeam.runtime.simd import load_octet, store

_FAINT = 1e-7  # Beside terms of size 1, a sum this small has lost half its digits.


@routine
def summarise(problem: Problem, work: Workspace, value: np.ndarray) -> bool:
    """Describe the node in `work.summary` and `value`. Returns whether its targets differ at all."""
    summary = work.summary[0]
    criterion = problem.rules.criterion
    begin_summary(problem, work)
    varied = False
    if summary.n_rows == 1 and problem.n_outputs == 1 and criterion.gain_from_sums:
        _describe_one_row(problem, work, value)
    elif problem.n_classes:
        _weigh_classes(problem, work)
        varied = describe_classes(problem, work, value) > problem.n_outputs
        if varied and not summary.n_slots:
            _centre_two_classes(problem, work, value)
    else:
        for output in range(problem.n_outputs):
            varied |= _describe_output(problem, work, output, value)
        if problem.n_outputs > 1 and not criterion.uses_median:
            _set_slots(work, problem.n_outputs)
    if len(problem.repeats):
        varied |= _add_repeats(problem, work)
    if not criterion.gain_from_sums or (problem.rules.uneven_weights and _sums_lose_the_cost(problem, work)):
        summary.by_rows = True
        if not criterion.uses_median:
            summary.cost = cost_about_means(problem, work) if varied else 0.0
            summary.unit = criterion.unit / problem.n_outputs
    set_tie(problem, summary)
    return varied


@inline
def begin_summary(problem: Problem, work: Workspace) -> None:
    summary = work.summary[0]
    summary.cost = 0.0
    summary.unit = 1 / problem.n_outputs
    summary.by_rows = False
    summary.keeps = summary.inherits = False
    summary.n_repeats = summary.n_batches = 0
    summary.n_slots = 0
    summary.padded_slots = 0


@inline
def set_tie(problem: Problem, summary: Summary) -> None:
    """A deviance from sums is a difference of large terms, so it is rounded more coarsely than its size."""
    coarse = needs_logs(problem) and not summary.by_rows
    summary.tie = TIE * (summary.cost + 0.01 * summary.weight * summary.mean if coarse else summary.cost)


@inline
def _describe_one_row(problem: Problem, work: Workspace, value: np.ndarray) -> None:
    """Up to half of a full tree's nodes are such leaves, and they need no arithmetic."""
    _, weights, y = sample_of(problem, work, 0)
    work.summary[0].weight = weights[0]
    work.summary[0].mean = y[0]
    for slot in range(len(value)):
        value[slot] = where(slot == y[0], 1.0, 0.0) if problem.n_classes else y[0]


@inline
def _add_repeats(problem: Problem, work: Workspace) -> bool:
    """Count in the rows that were merged away. Returns whether any of their targets differ."""
    summary = work.summary[0]
    count = 0
    cost = 0.0
    for row in sample_of(problem, work, 0).rows:
        count += problem.repeats[row].count
        cost += problem.repeats[row].cost
    summary.n_repeats = count
    summary.cost += cost
    return cost > 0


@inline
def _sums_lose_the_cost(problem: Problem, work: Workspace) -> bool:
    """Whether the rows that differ from the rest are so light that the rounding of sums would hide them."""
    summary = work.summary[0]
    largest = summary.weight
    if not problem.n_classes:
        largest = 0.0
        for output in range(problem.n_outputs):
            greatest = work.means[output] + work.reaches[output, 0]
            spread = work.reaches[output, 0] + work.reaches[output, 1]
            largest += largest_term(problem, summary.weight, greatest, spread)
    return summary.cost < _FAINT * largest


@inline
def _eight_rows(
    problem: Problem, summary: Summary, output: int, at: int, filler: float
) -> tuple[Lanes, Lanes]:
    """The weights and targets from the node's row `at` on. Past its end, they are zero and `filler`."""
    inside = lane_numbers() < summary.n_rows - at
    start = summary.start + at
    y = load_octet(problem.y, output * len(problem.rows) + start)
    return where(inside, load_octet(problem.weights, start), 0.0), where(inside, y, filler)


@inline
def _describe_output(problem: Problem, work: Workspace, output: int, value: np.ndarray) -> bool:
    """Targets are measured from the first row's, so that a large common offset costs no digits.

    Rates are measured from zero, so that a side which has only zeros adds up to that.
    """
    summary = work.summary[0]
    first = sample_of(problem, work, output).y[0]
    origin = 0.0 if problem.rules.criterion.predicts_rates else first
    weights = totals = octet(0.0)
    highest = lowest = octet(first - origin)
    for at in range(0, summary.n_rows, LANES):
        weight, y = _eight_rows(problem, summary, output, at, first)
        weights += weight
        totals += weight * (y - origin)
        highest = maximum(y - origin, highest)
        lowest = minimum(y - origin, lowest)
    summary.weight = lane_sum(weights)
    most = lane_max(highest)
    least = lane_min(lowest)
    centre = lane_sum(totals) / summary.weight if least < most else least
    value[output] = work.means[output] = summary.mean = origin + centre
    summary.origin = origin
    summary.centre = centre
    work.reaches[output, 0] = summary.reach_up = most - centre
    work.reaches[output, 1] = summary.reach_down = centre - least
    if problem.rules.criterion.uses_median:
        value[output] = order_targets(problem, work, output)
    elif least < most or problem.n_outputs > 1 or len(problem.repeats):
        costs = octet(0.0)
        for at in range(0, summary.n_rows, LANES):
            weight, y = _eight_rows(problem, summary, output, at, first)
            deviation = y - origin - centre
            store(work.residuals, output * summary.n_rows + at, weight * deviation)
            costs += cost_of_rows(problem, weight, y, summary.mean, deviation)
        summary.cost += maximum(lane_sum(costs), 0.0) if least < most else 0.0
    return least < most


@inline
def _weigh_classes(problem: Problem, work: Workspace) -> None:
    """Fill `work.proportions` with each class's part of the node's weight."""
    summary = work.summary[0]
    if problem.n_classes == 2 and problem.n_outputs == 1:
        weights = seconds = octet(0.0)
        for at in range(0, summary.n_rows, LANES):
            weight, label = _eight_rows(problem, summary, 0, at, 0.0)
            weights += weight
            seconds += weight * label
        summary.weight = lane_sum(weights)
        second = lane_sum(seconds) / summary.weight
        first = 1 - second
        store(work.proportions, 0, where(lane_numbers() < 2, where(lane_numbers() == 1, second, first), 0.0))
        if first > _FAINT or not problem.rules.uneven_weights:
            return
    if problem.n_classes <= LANES and problem.n_outputs == 1:
        _, row_weights, labels = sample_of(problem, work, 0)
        weights = octet(0.0)
        for i in range(len(labels)):
            weights += where(lane_numbers() * 1.0 == labels[i], row_weights[i], 0.0)
        summary.weight = lane_sum(weights)
        store(work.proportions, 0, weights / summary.weight)
        return
    # Adding to the sum that was just written has to wait for it. So many rows take turns among copies.
    sums = work.class_weights
    size = (problem.n_classes + LANES - 1) & -LANES
    last_copy = 3 if summary.n_rows > 4 * problem.n_classes else 0
    for at in range(0, size * (last_copy + 1), LANES):
        store(sums, at, octet(0.0))
    for output in range(problem.n_outputs):
        _, row_weights, labels = sample_of(problem, work, output)
        for i in range(len(labels)):
            sums[unsigned((i & last_copy) * size + signed(labels[i]))] += row_weights[i]
    for at in range(size * last_copy - LANES, -1, -LANES):
        store(sums, at, load_octet(sums, at) + load_octet(sums, at + size))
    weights = octet(0.0)
    for at in range(0, size, LANES):
        weights += load_octet(sums, at)
    summary.weight = lane_sum(weights) / problem.n_outputs
    # Each output's sum is rounded in its own way, and may exceed their mean.
    for at in range(0, size, LANES):
        store(work.proportions, at, minimum(load_octet(sums, at) / summary.weight, 1.0))


@inline
def describe_classes(problem: Problem, work: Workspace, value: np.ndarray) -> int:
    """Describe a node from `work.proportions`. Returns how many classes are present.

    Only these get slots: deep in a tree they are few, and often two.
    """
    summary = work.summary[0]
    proportions = work.proportions
    n_present = 0
    impurity = 0.0
    largest = 0.0
    for at in range(0, len(value), LANES):
        present = bits_of(load_octet(proportions, at) > 0.0)
        while present:
            label = unsigned(at + trailing_zeros(present))
            present &= present - 1
            proportion = proportions[label]
            work.means[n_present] = proportion
            work.slot_of[label] = n_present
            n_present += 1
            largest = maximum(proportion, largest)
            impurity += class_impurity(problem, proportion)
    for label in range(len(value)):  # So that rounding does not decide between classes of equal weight.
        value[label] = where(proportions[label] > largest * (1 - TIE), largest, proportions[label])

    summary.mean = 1.0
    if n_present > 2 or problem.n_outputs > 1:
        _set_slots(work, n_present)
    elif n_present == 2:
        summary.mean = summary.reach_down = work.means[1]
        summary.reach_up = work.means[0]
        summary.unit = two_class_unit(problem)
    summary.cost = impurity * summary.weight / (summary.unit * problem.n_outputs)
    summary.unit *= problem.rules.criterion.unit
    return n_present


@inline
def _centre_two_classes(problem: Problem, work: Workspace, proportions: np.ndarray) -> None:
    """The target is 0 for the first of the two classes that are present, and 1 for the other."""
    summary = work.summary[0]
    first = 0
    while not proportions[first]:
        first += 1
    summary.origin = first
    summary.centre = summary.mean
    for at in range(0, summary.n_rows, LANES):
        weight, label = _eight_rows(problem, summary, 0, at, 0.0)
        store(work.residuals, at, weight * where(label > first, summary.reach_up, -summary.reach_down))


@inline
def _set_slots(work: Workspace, n_slots: int) -> None:
    summary = work.summary[0]
    summary.n_slots = n_slots
    summary.padded_slots = (n_slots + 3) & ~3
    for slot in range(n_slots, summary.padded_slots):
        work.means[slot] = 0.0
