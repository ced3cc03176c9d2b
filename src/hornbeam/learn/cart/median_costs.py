"""The cost of every cut from the rows themselves, for absolute error, whose leaves are medians.

The node's rows are linked in order of their target. Taking them out one by one moves the median only a
step or so each time, which gives the cost of every cut in one pass from each end:

    targets 1 2 [4] 7 9      take out 7:  1 [2] 4 9      take out 1:  2 [4] 9
"""

import numpy as np

from hornbeam.learn.cart.problem import Problem
from hornbeam.learn.cart.sample import sample_of
from hornbeam.learn.cart.workspace import Workspace
from hornbeam.learn.sorting import entry, item_of, sort_entries
from hornbeam.runtime.jit import inline, routine, signed

_HALF = 0.5 - 1e-13  # Half the weight, but for rounding.


@routine
def order_targets(problem: Problem, work: Workspace, output: int) -> float:
    """Sort the node by one output, add its cost, and return its median. Places count from 1."""
    summary = work.summary[0]
    n = summary.n_rows
    entries = work.entries
    rows, row_weights, y = sample_of(problem, work, output)
    places = work.row_costs.places[output]
    targets = work.row_costs.targets[output]
    weights = work.row_costs.weights[output]
    for i in range(n):
        entries[i] = entry(problem.y_ranks[rows[i] * problem.n_outputs + output], i)
    sort_entries(work, entries, n, 0, len(problem.y_ranks))
    below = 0.0
    median = 0.0
    for place in range(1, n + 1):
        i = item_of(entries[place - 1])
        places[i] = place
        targets[place] = y[i]
        weights[place] = row_weights[i]
        work.residuals[i] = row_weights[i] * place  # Orders categories by mean rank.
        if below < _HALF * summary.weight:
            median = y[i]
        elif below <= (1 - _HALF) * summary.weight:
            median = (median + y[i]) / 2
        below += row_weights[i]
    others = 0.0
    for place in range(1, n + 1):
        targets[place] -= median
        summary.cost += weights[place] * abs(targets[place])
        others += weights[place] if targets[place] else 0.0
    weights[0] = summary.weight
    if problem.rules.uneven_weights and others:
        _lighten_median(weights, targets, n, 2 * others)
    summary.mean = median
    return median


@inline
def _lighten_median(weights: np.ndarray, targets: np.ndarray, n: int, enough: float) -> None:
    """A row at the median that outweighs all rows elsewhere fixes its side's median, and costs nothing.

    More weight than that changes nothing, but would swallow the others' in the sums. Place 0 has the total.
    """
    weights[0] = 0.0
    for place in range(1, n + 1):
        if not targets[place]:
            weights[place] = min(weights[place], enough)
        weights[0] += weights[place]


@routine
def cost_cuts_about_medians(problem: Problem, work: Workspace, entries: np.ndarray) -> None:
    """Fill `work.row_costs` for the cut after each of the node's rows, in this order."""
    for cut in range(work.summary[0].n_rows):
        work.row_costs.costs[cut] = 0.0
    for output in range(problem.n_outputs):
        for side in range(1, -1, -1):
            _shrink_side(work, entries, output, side)


@inline
def _shrink_side(work: Workspace, entries: np.ndarray, output: int, side: int) -> None:
    """Begin with all rows on one side, and add its cost to each cut as they leave."""
    found = work.row_costs
    n = work.summary[0].n_rows
    before = found.before
    after = found.after
    places = found.places[output]
    targets = found.targets[output]
    weights = found.weights[output]
    medians = found.right if side else found.left
    total_weight = weights[0]
    total = 0.0
    for place in range(1, n + 1):
        before[place] = place - 1
        after[place] = place + 1
        total += weights[place] * targets[place]
    middle = signed(1)  # The median's place. The two sums are of the rows before it.
    weight_below = 0.0
    sum_below = 0.0
    for step in range(n - 1):
        gone = places[item_of(entries[step if side else n - 1 - step]) - work.first_row]
        weight = weights[gone]
        moment = weight * targets[gone]
        total_weight -= weight
        total -= moment
        weight_below -= weight * (gone < middle)  # Multiplied, since a branch would often be mispredicted.
        sum_below -= moment * (gone < middle)
        after[before[gone]] = after[gone]
        before[after[gone]] = before[gone]
        middle = after[gone] if gone == middle else middle
        while before[middle] > 0 and (middle > n or weight_below >= _HALF * total_weight):
            middle = before[middle]
            weight_below -= weights[middle]
            sum_below -= weights[middle] * targets[middle]
        while after[middle] <= n and weight_below + weights[middle] < _HALF * total_weight:
            weight_below += weights[middle]
            sum_below += weights[middle] * targets[middle]
            middle = after[middle]
        cut = step if side else n - 2 - step
        median = targets[middle]
        found.costs[cut] += total - 2 * sum_below - median * (total_weight - 2 * weight_below)
        even = after[middle] <= n and weight_below + weights[middle] <= (1 - _HALF) * total_weight
        medians[cut] = (median + targets[after[middle]]) / 2 if even else median
