"""Absolute error, which no sums can express: the cost of a side is measured from its own median.

The node's rows are linked in order of their target. Taking them out one by one moves the median only a
step or so each time, which gives the cost of every cut in one pass from each end.
"""

import numpy as np

from hornbeam.learn.cart.sample import sample_of
from hornbeam.learn.cart.workspace import Problem, Workspace
from hornbeam.learn.sorting import entry, item_of, sort_entries
from hornbeam.runtime.jit import routine, signed

_HALF = 0.5 - 1e-13  # Half the weight, but for rounding.


@routine
def order_targets(problem: Problem, work: Workspace, output: int) -> float:
    """Sort the node by one output, add its cost, and return its median. Places count from 1."""
    focus, n, entries = work.focus[0], work.focus[0].n_rows, work.entries
    rows, row_weights, y = sample_of(problem, work, output)
    places = work.medians.places[output]
    targets = work.medians.targets[output]
    weights = work.medians.weights[output]
    for i in range(n):
        entries[i] = entry(problem.y_ranks[rows[i] * problem.n_outputs + output], i)
    sort_entries(work, entries, n, 0, len(problem.y_ranks))
    below, median = 0.0, 0.0
    for place in range(1, n + 1):
        i = item_of(entries[place - 1])
        target, weight = y[i], row_weights[i]
        places[i], targets[place], weights[place] = place, target, weight
        work.excess[i] = weight * place  # Orders categories by mean rank.
        if below < _HALF * focus.weight:
            median = target
        elif below <= (1 - _HALF) * focus.weight:
            median = (median + target) / 2
        below += weight
    for place in range(1, n + 1):
        targets[place] -= median
        focus.cost += weights[place] * abs(targets[place])
    focus.mean = median
    return median


@routine
def cost_cuts(problem: Problem, work: Workspace, entries: np.ndarray) -> None:
    """For the cut after each of the node's rows, in this order, the children's cost and medians."""
    medians, n = work.medians, work.focus[0].n_rows
    before, after, costs = medians.before, medians.after, medians.costs
    for cut in range(n):
        costs[cut] = 0.0
    for turn in range(2 * problem.n_outputs):
        output, keep_left = turn >> 1, turn & 1
        places, targets, weights = medians.places[output], medians.targets[output], medians.weights[output]
        side_medians = medians.left if keep_left else medians.right
        total_weight, total = work.focus[0].weight, 0.0
        for place in range(1, n + 1):
            before[place], after[place] = place - 1, place + 1
            total += weights[place] * targets[place]
        middle, weight_below, sum_below = signed(1), 0.0, 0.0
        for step in range(n - 1):
            gone = places[item_of(entries[n - 1 - step if keep_left else step]) - work.first_row]
            weight, moment = weights[gone], weights[gone] * targets[gone]
            total_weight, total = total_weight - weight, total - moment
            weight_below -= weight * (gone < middle)
            sum_below -= moment * (gone < middle)
            after[before[gone]], before[after[gone]] = after[gone], before[gone]
            middle = after[gone] if gone == middle else middle
            while before[middle] > 0 and (middle > n or weight_below >= _HALF * total_weight):
                middle = before[middle]
                weight_below -= weights[middle]
                sum_below -= weights[middle] * targets[middle]
            while after[middle] <= n and weight_below + weights[middle] < _HALF * total_weight:
                weight_below += weights[middle]
                sum_below += weights[middle] * targets[middle]
                middle = after[middle]
            cut, median = n - 2 - step if keep_left else step, targets[middle]
            costs[cut] += total - 2 * sum_below - median * (total_weight - 2 * weight_below)
            even = after[middle] <= n and weight_below + weights[middle] <= (1 - _HALF) * total_weight
            side_medians[cut] = (median + targets[after[middle]]) / 2 if even else median
