"""The items that a scan moves from one side of a cut to the other: rows, and groups of rows."""

import numpy as np

from hornbeam.data.keys import MISSING
from hornbeam.learn.cart.sample import sample_of
from hornbeam.learn.cart.workspace import ROWS, Problem, Workspace
from hornbeam.learn.sorting import entry
from hornbeam.runtime.jit import inline, routine, signed, unsigned
from hornbeam.runtime.lanes import Lanes, maximum, quad
from hornbeam.runtime.simd import load, store

_ONE_LANE = np.array([0.0, 0, 0, 1, 0, 0, 0])


@inline
def row_tally(weight: float, excess: float) -> Lanes:
    return quad(1.0, weight, excess, maximum(excess, 0.0))


@inline
def row_entry(problem: Problem, work: Workspace, key: int, i: int, n_listed: int) -> int:
    """Make an item of the node's row `i`, after `n_listed` others."""
    item, work.listed[unsigned(n_listed)] = work.first_row + n_listed, i
    store(work.tallies, 4 * item, row_tally(sample_of(problem, work, 0).weights[i], work.excess[i]))
    return entry(key, item)


@inline
def row_slot(problem: Problem, work: Workspace, i: int, output: int) -> tuple[int, float]:
    """In a wide node, a row adds its weight to its class's slot, or its excess to the output's."""
    focus = work.focus[0]
    if problem.n_classes:
        label = signed(sample_of(problem, work, output).y[i])
        return signed(work.slot_of[unsigned(label)]), sample_of(problem, work, 0).weights[i]
    return output, work.excess[unsigned(output * focus.n_rows + i)]


@inline
def clear_group(work: Workspace, group: int) -> None:
    width = work.focus[0].width
    store(work.tallies, 4 * group, quad(0.0, 0.0, 0.0, 0.0))
    for slot in range(0, width, 4):
        store(work.sums, group * width + slot, quad(0.0, 0.0, 0.0, 0.0))


@routine
def group_rows(problem: Problem, work: Workspace, low: int, n_groups: int) -> int:
    """Make a group of each of `work.keys` from `low` on, one more of MISSING, and entries of those with rows."""
    focus, tallies, keys, excess = work.focus[0], work.tallies, work.keys, work.excess
    weights, width = sample_of(problem, work, 0).weights, focus.width
    for group in range(n_groups + 1):
        clear_group(work, group)
    for i in range(len(weights)):
        at = 4 * min(signed(keys[i]) - low, n_groups)
        store(tallies, at, load(tallies, at) + row_tally(weights[i], excess[i]))
    for output in range(problem.n_outputs if width else 0):
        for i in range(len(weights)):
            slot, amount = row_slot(problem, work, i, output)
            work.sums[unsigned(min(signed(keys[i]) - low, n_groups) * width + slot)] += amount
    n = 0
    for group in range(n_groups + 1):
        work.entries[unsigned(n)] = entry(low + group if group < n_groups else MISSING, group)
        n += tallies[4 * group + ROWS] > 0
    return n


@inline
def clear_left(work: Workspace) -> None:
    for slot in range(0, work.focus[0].width, 4):
        store(work.left, slot, quad(0.0, 0.0, 0.0, 0.0))


@inline
def move_left(problem: Problem, work: Workspace, item: int, sign: float) -> None:
    """Add an item's sums to `work.left`; with a sign of -1, take them out."""
    left, width = work.left, work.focus[0].width
    if item < work.first_row:
        for slot in range(0, width, 4):
            store(left, slot, load(left, slot) + load(work.sums, item * width + slot) * sign)
        return
    for output in range(problem.n_outputs):
        slot, amount = row_slot(problem, work, signed(work.listed[unsigned(item - work.first_row)]), output)
        # A whole quad is written, or reading it back would stall.
        store(left, slot & ~3, load(left, slot & ~3) + load(_ONE_LANE, 3 - (slot & 3)) * (amount * sign))
