"""Describing a CART node and searching its splits, by the local learner's code, from the workers' sums."""

import math
from typing import NamedTuple

import numpy as np

from hornbeam.dask.tree_share import UNITS
from hornbeam.data.keys import MISSING
from hornbeam.learn.cart.branch import descend, write_leaf
from hornbeam.learn.cart.categorical import search_groups
from hornbeam.learn.cart.scan import scan
from hornbeam.learn.cart.search import begin_search, draw_column, undo_draws
from hornbeam.learn.cart.split import list_categories, settle_thresholds, write_split
from hornbeam.learn.cart.summary import describe_shares, set_tie
from hornbeam.learn.cart.workspace import LOGS, Problem, Workspace
from hornbeam.learn.sorting import entry
from hornbeam.runtime.jit import Record, inline, kernel, kernel_of_one_signature
from hornbeam.runtime.lanes import quad
from hornbeam.runtime.reference import by_reference
from hornbeam.runtime.simd import store

LEAF, SPLIT, UNDECIDED = range(3)
"""How a search ends. It is undecided if none of the columns varied, and there are more to draw."""


class Sapling(NamedTuple):
    """A tree so far. The first four are by node."""

    nodes: np.ndarray
    values: np.ndarray
    buds: np.ndarray
    extents: np.ndarray
    pairs: np.ndarray


def choose_units(extents: np.ndarray, poisson: bool) -> np.ndarray:
    """Powers of two in which each node's sums just fit.

    Targets are measured from one of them, so that a common offset costs no digits. Poisson's are measured from
    zero, so that a side which has only zeros adds up to exactly that.
    """
    units = np.empty(len(extents), UNITS)
    units["centre"], units["most"] = 0 if poisson else extents["sample"], extents["most"]
    weight = extents["n_rows"] * extents["heaviest"]
    reach = np.maximum(extents["most"] - units["centre"], units["centre"] - extents["least"])
    for name, bound in [("weight", 1), ("amount", reach), ("cost", reach if poisson else reach**2)]:
        units[name] = np.ldexp(1.0, np.maximum(np.frexp(weight * bound)[1] - 62, -1022))
    return units


@kernel
def draw_columns(fields: Problem, work_fields: Workspace, seeds: np.ndarray, columns: np.ndarray) -> None:
    """Fill a row of `columns` for each node's seed, in the order that it searches them."""
    problem, work = by_reference(fields), by_reference(work_fields)
    for i in range(len(seeds)):
        for n_drawn in range(columns.shape[1]):
            columns[i, n_drawn] = draw_column(problem, work, seeds[i], n_drawn)
        undo_draws(problem, work, columns.shape[1])


@kernel_of_one_signature
def search_node(
    fields: Problem,
    work_fields: Workspace,
    sapling: Sapling,
    index: int,
    units: np.ndarray,
    totals: np.ndarray,
    columns: np.ndarray,
    starts: np.ndarray,
    cells: np.ndarray,
    n_pairs: int,
    goes_right: np.ndarray,
) -> int:
    """Describe a node and its best split, with the side of each of that column's codes. Returns how it ended."""
    problem, work, unit = by_reference(fields), by_reference(work_fields), units[0]
    focus, rules, bud, node = work.focus[0], problem.rules, sapling.buds[index], sapling.nodes[index]
    extent, value = sapling.extents[index], sapling.values[index]
    _summarise(problem, work, extent, unit, totals, value)
    splittable = write_leaf(problem, focus, bud, node, value) and extent.least < extent.most
    if not splittable:
        return LEAF

    begin_search(problem, focus)
    any_varied, best = False, 0
    for i in range(len(columns)):  # As `find_split` goes through them.
        if i >= rules.max_features and any_varied:
            break
        column = problem.keys.columns[columns[i]]
        focus.leading, focus.bar, focus.direction = 0, focus.gain + focus.tie, problem.directions[columns[i]]
        n = _load_groups(problem, work, column, unit, totals, cells[starts[i] : starts[i + 1]])
        if column.categorical:
            any_varied |= search_groups(problem, work, n, 0) and not rules.category_penalty
        elif n > 1:
            scan(problem, work, work.entries, n)
            any_varied = True
        if focus.leading:
            focus.column, any_varied, best = columns[i], True, i
            if focus.gain >= focus.cost - focus.tie:
                break
    if focus.column < 0:
        return LEAF if any_varied or len(columns) == len(problem.columns) else UNDECIDED
    bud.gain, bud.between, node.first_pair = focus.gain * focus.unit, focus.between, n_pairs
    _write(problem, work, node, sapling.pairs, cells[starts[best] : starts[best + 1]], goes_right)
    settle_thresholds(problem.keys, sapling.nodes[index : index + 1])
    return SPLIT


@inline
def _summarise(
    problem: Problem, work: Workspace, extent: Record, unit: Record, totals: np.ndarray, value: np.ndarray
) -> None:
    focus, weight = work.focus[0], _weight_in(problem, totals)
    focus.n_rows, focus.weight, focus.unit = extent.n_rows, weight * unit.weight, 1.0
    focus.n_slots = focus.width = 0
    if problem.n_classes:
        for slot in range(problem.n_classes):
            work.shares[slot] = totals[1 + slot] / weight
        describe_shares(problem, work, value)
    else:
        amount, cost = totals[2] * unit.amount, totals[0] * unit.cost
        mean = min(max(unit.centre + amount / focus.weight, extent.least), extent.most)
        value[0] = work.means[0] = focus.mean = mean
        focus.reach_up, focus.reach_down = extent.most - mean, mean - extent.least
        # Move the cost from where it was measured to the mean.
        cost -= amount * (
            math.log(mean / unit.most) if problem.rules.family == LOGS else amount / focus.weight
        )
        focus.cost = max(cost, 0.0) if extent.least < extent.most else 0.0
    set_tie(problem, focus)


@inline
def _weight_in(problem: Problem, cell: np.ndarray) -> int:
    weight = 0
    for lane in range(1, 1 + max(problem.n_classes, 1)):
        weight += cell[lane]
    return weight


@inline
def _load_groups(
    problem: Problem, work: Workspace, column: Record, unit: Record, totals: np.ndarray, cells: np.ndarray
) -> int:
    """Make a group and an entry of each key that the node has, in order. Returns how many."""
    width, n = work.focus[0].width, 0
    # The lane whose excess counts in a node that is not wide: that of y, or of the later of two classes.
    lane, lane_unit = 2, unit.weight if problem.n_classes else unit.amount
    for slot in range(problem.n_classes):
        lane = 1 + slot if totals[1 + slot] else lane
    mean = totals[lane] / _weight_in(problem, totals)
    for place in range(len(cells)):
        code = (place + column.has_missing) % len(cells)  # Missing values come last.
        cell, key = cells[code], (code - column.has_missing) & MISSING
        if not cell[0]:
            continue
        weight = _weight_in(problem, cell)
        excess = 0.0 if width else (cell[lane] - weight * mean) * lane_unit
        store(work.tallies, 4 * n, quad(float(cell[0]), weight * unit.weight, excess, 0.0))
        for slot in range(width):
            work.sums[n * width + slot] = 0.0
        slot = 0
        for own in range(1, 1 + problem.n_classes if width else 0):
            if totals[own]:
                work.sums[n * width + slot] = cell[own] * unit.weight
                slot += 1
        work.entries[n], work.key_of[n] = entry(key, n), key
        n += 1
    return n


@inline
def _write(
    problem: Problem,
    work: Workspace,
    node: Record,
    pairs: np.ndarray,
    cells: np.ndarray,
    goes_right: np.ndarray,
) -> None:
    focus, column = work.focus[0], problem.keys.columns[work.focus[0].column]
    if column.categorical:
        list_categories(problem, work, node, pairs)
    last_left, first_right = 0, MISSING
    for key in range(column.n_keys):
        present = cells[key + column.has_missing, 0] > 0
        right = present and (work.marks[key] > 0 if column.categorical else key > focus.cut)
        goes_right[key + column.has_missing] = right
        last_left = key if present and not right else last_left
        first_right = min(first_right, key) if right else first_right
    write_split(problem, focus, node, last_left, first_right, column.has_missing > 0 and cells[0, 0] > 0)
    if column.has_missing:
        goes_right[0] = node.missing_slot


@kernel
def sprout(fields: Problem, sapling: Sapling, parents: np.ndarray, n_nodes: int) -> None:
    """Give these nodes children, from `n_nodes` on."""
    problem = by_reference(fields)
    for i in range(len(parents)):
        node = sapling.nodes[parents[i]]
        node.first_child = n_nodes + 2 * i
        for slot in range(2):
            sapling.buds[node.first_child + slot] = sapling.buds[parents[i]]
            descend(problem, sapling.buds[node.first_child + slot], node, slot)
