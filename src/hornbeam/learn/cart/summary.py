"""A node's weight, value and impurity, and its rows' tallies."""

import math

import numpy as np

from hornbeam.learn.cart.absolute import order_targets
from hornbeam.learn.cart.workspace import ABSOLUTE, EXCESS, LOGS, WEIGHT, Problem, Workspace
from hornbeam.model.tree import TIE
from hornbeam.runtime.jit import Record, inline, routine, unsigned
from hornbeam.runtime.random import draw_fraction
from hornbeam.runtime.simd import maximum, quad, store


@routine
def summarise(problem: Problem, work: Workspace, rows: np.ndarray, value: np.ndarray) -> bool:
    """Describe the node in `work.focus` and `value`. Returns whether its targets differ at all."""
    focus, n_outputs, family = work.focus[0], problem.n_outputs, problem.rules.family
    focus.n_rows, focus.cost, focus.width, focus.unit = len(rows), 0.0, 0, 1 / n_outputs
    varied = False
    for output in range(n_outputs):
        varied |= _read_targets(problem, work, rows, output)
        if problem.n_classes:
            _weigh_classes(problem, work, output, value)
        else:
            value[output] = focus.mean = focus.mean + problem.y[rows[0] * n_outputs + output]
            if family == ABSOLUTE:
                value[output] = order_targets(problem, work, rows, output)
            elif varied or n_outputs > 1:
                _centre(problem, work, output)
    if problem.n_classes:
        varied = _describe_classes(problem, work, value)
    elif n_outputs > 1 and family != ABSOLUTE:
        _set_width(work, n_outputs)
    set_tie(problem, focus)
    return varied


@inline
def set_tie(problem: Problem, focus: Record) -> None:
    logs = problem.rules.family == LOGS
    focus.tie = TIE * (focus.cost + 0.01 * focus.weight * focus.mean if logs else focus.cost)


@inline
def _read_targets(problem: Problem, work: Workspace, rows: np.ndarray, output: int) -> bool:
    """Copy each row's weight and target to its tally. A number is measured from the first row's, so that
    a large common offset costs no digits."""
    y, weights, tallies, focus = problem.y, problem.weights, work.tallies, work.focus[0]
    stride, first = problem.n_outputs, 4 * work.first_row
    origin = 0.0 if problem.n_classes else y[rows[0] * stride + output]
    total_weight, total, greatest, negated_least = 0.0, 0.0, -np.inf, -np.inf
    for i in range(len(rows)):
        weight, target = weights[rows[i]], y[unsigned(rows[i] * stride + output)] - origin
        store(tallies, first + 4 * i, quad(1.0, weight, target, 0.0))
        total_weight += weight
        total += weight * target
        greatest, negated_least = maximum(target, greatest), maximum(-target, negated_least)
    focus.weight, focus.mean = total_weight, total / total_weight
    focus.reach_up, focus.reach_down = greatest - focus.mean, negated_least + focus.mean
    focus.centre = focus.mean
    return greatest != -negated_least


@routine
def _centre(problem: Problem, work: Workspace, output: int) -> None:
    """Turn the targets in the tallies into excesses, and add their cost."""
    focus, tallies, n_outputs = work.focus[0], work.tallies[4 * work.first_row :], problem.n_outputs
    centre, mean, cost = focus.centre, focus.mean, 0.0
    poisson = problem.rules.family == LOGS and not problem.n_classes
    for i in range(focus.n_rows):
        weight, deviation = tallies[4 * i + WEIGHT], tallies[4 * i + EXCESS] - centre
        excess = weight * deviation
        store(tallies, 4 * i, quad(1.0, weight, excess, maximum(excess, 0.0)))
        if not poisson:
            cost += excess * deviation
        elif deviation > -mean:
            cost += weight * (mean + deviation) * math.log1p(deviation / mean)
        if n_outputs > 1:
            work.slots[output * focus.n_rows + i], work.amounts[output * focus.n_rows + i] = output, excess
    work.means[output] = mean
    focus.cost += max(cost, 0.0)


@inline
def _weigh_classes(problem: Problem, work: Workspace, output: int, value: np.ndarray) -> None:
    """Put each class's share of the weight in `value`."""
    focus, tallies, n_outputs = work.focus[0], work.tallies[4 * work.first_row :], problem.n_outputs
    if problem.n_classes == 2 and n_outputs == 1:
        value[0], value[1] = 1 - focus.mean, focus.mean
        return
    if output == 0:
        for slot in range(len(value)):
            value[slot] = 0.0
    for i in range(focus.n_rows):
        slot, weight = unsigned(tallies[4 * i + EXCESS]), tallies[4 * i + WEIGHT]
        value[slot] += weight
        if problem.n_classes > 2 or n_outputs > 1:
            work.slots[output * focus.n_rows + i], work.amounts[output * focus.n_rows + i] = slot, weight
    if output == n_outputs - 1:
        for slot in range(len(value)):
            value[slot] /= focus.weight


@inline
def _describe_classes(problem: Problem, work: Workspace, shares: np.ndarray) -> bool:
    """Describe the node, and its rows by their classes' slots. Returns whether any output has more than one."""
    focus, n_present = work.focus[0], describe_shares(problem, work, shares)
    if focus.width:
        for i in range(focus.n_rows * problem.n_outputs):
            work.slots[i] = work.marks[work.slots[i]]
    elif n_present == 2:
        if problem.n_classes > 2:
            for i in range(focus.n_rows):
                work.tallies[4 * (work.first_row + i) + EXCESS] = work.marks[work.slots[i]]
        cost = focus.cost
        _centre(problem, work, 0)
        focus.cost = cost
    return n_present > problem.n_outputs


@inline
def describe_shares(problem: Problem, work: Workspace, shares: np.ndarray) -> int:
    """Give slots, in `work.marks`, only to the classes that are present: deep in a tree these are few, and often two.

    Returns how many there are.
    """
    focus, logs = work.focus[0], problem.rules.family == LOGS
    n_present, impurity, largest = 0, 0.0, 0.0
    for slot in range(len(shares)):
        work.marks[slot], work.means[n_present] = n_present, shares[slot]
        n_present += shares[slot] > 0
    for slot in range(n_present):
        share = work.means[slot]
        impurity -= share * (math.log(share) if logs else share - 1)
        largest = max(largest, share)
    for slot in range(len(shares)):  # So that rounding does not decide between classes of equal weight.
        shares[slot] = largest if shares[slot] > largest * (1 - TIE) else shares[slot]

    if n_present > 2 or problem.n_outputs > 1:
        _set_width(work, n_present)
        focus.mean = 1.0
    elif n_present == 2:
        if problem.n_classes > 2:
            focus.mean = focus.centre = focus.reach_down = work.means[1]
            focus.reach_up = work.means[0]
        focus.unit = 1.0 if logs else 2.0  # The squares of one class are half of Gini.
    focus.cost = impurity * focus.weight / (focus.unit * problem.n_outputs)
    if logs:
        focus.unit /= math.log(2)
    return n_present


@inline
def _set_width(work: Workspace, n_slots: int) -> None:
    work.focus[0].width = (n_slots + 3) & ~3
    for slot in range(n_slots, work.focus[0].width):
        work.means[slot] = 0.0


@inline
def sample_target(problem: Problem, rows: np.ndarray, weight: float, seed: int) -> float:
    """For regression with one output, the target of a row drawn by weight."""
    if problem.n_classes or problem.n_outputs > 1:
        return 0.0
    point = weight * draw_fraction(seed, -1)
    for row in rows[:-1]:
        point -= problem.weights[row]
        if point < 0:
            return problem.y[row]
    return problem.y[rows[-1]]
