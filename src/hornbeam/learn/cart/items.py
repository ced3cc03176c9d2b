"""The items that a scan moves from one side of a cut to the other: rows, and groups of rows."""

import numpy as np

from hornbeam.data.keys import MISSING
from hornbeam.learn.cart.problem import Problem
from hornbeam.learn.cart.sample import sample_of
from hornbeam.learn.cart.workspace import COUNT, Workspace
from hornbeam.learn.sorting import entry
from hornbeam.runtime.jit import inline, routine, signed, unsigned
from hornbeam.runtime.lanes import Lanes, maximum, quad
from hornbeam.runtime.simd import load, store

_ONE_LANE = np.array([0.0, 0, 0, 1, 0, 0, 0])  # From place 3 - k on, a quad with a 1 in lane k.


@inline
def row_stats(weight: float, residual: float) -> Lanes:
    return quad(1.0, weight, residual, maximum(residual, 0.0))


@inline
def row_entry(problem: Problem, work: Workspace, key: int, i: int, n_listed: int) -> int:
    """Make an item of the node's row `i`, after `n_listed` others."""
    item = work.first_row + n_listed
    work.item_rows[unsigned(n_listed)] = i
    store(work.item_stats, 4 * item, row_stats(sample_of(problem, work, 0).weights[i], work.residuals[i]))
    return entry(key, item)


@inline
def row_slot(problem: Problem, work: Workspace, i: int, output: int) -> tuple[int, float]:
    """A row adds its weight to its class's slot, or its residual to the output's."""
    if problem.n_classes:
        label = signed(sample_of(problem, work, output).y[i])
        return signed(work.slot_of[unsigned(label)]), sample_of(problem, work, 0).weights[i]
    return output, work.residuals[unsigned(output * work.summary[0].n_rows + i)]


@inline
def clear_group(work: Workspace, group: int) -> None:
    size = work.summary[0].padded_slots
    store(work.item_stats, 4 * group, quad(0.0, 0.0, 0.0, 0.0))
    for slot in range(0, size, 4):
        store(work.group_sums, group * size + slot, quad(0.0, 0.0, 0.0, 0.0))


@routine
def group_rows(problem: Problem, work: Workspace, low: int, n_groups: int) -> int:
    """Make a group of each of `work.keys` from `low` on, one more of MISSING, and entries of those with rows."""
    stats = work.item_stats
    keys = work.keys
    residuals = work.residuals
    weights = sample_of(problem, work, 0).weights
    size = work.summary[0].padded_slots
    for group in range(n_groups + 1):
        clear_group(work, group)
    for i in range(len(weights)):
        at = 4 * min(signed(keys[i]) - low, n_groups)
        store(stats, at, load(stats, at) + row_stats(weights[i], residuals[i]))
    if size:
        for output in range(problem.n_outputs):
            for i in range(len(weights)):
                slot, amount = row_slot(problem, work, i, output)
                work.group_sums[unsigned(min(signed(keys[i]) - low, n_groups) * size + slot)] += amount
    n = 0
    for group in range(n_groups + 1):
        work.entries[unsigned(n)] = entry(low + group if group < n_groups else MISSING, group)
        n += int(stats[4 * group + COUNT] > 0)
    return n


@inline
def clear_left(work: Workspace) -> None:
    for slot in range(0, work.summary[0].padded_slots, 4):
        store(work.left, slot, quad(0.0, 0.0, 0.0, 0.0))


@inline
def move_left(problem: Problem, work: Workspace, item: int, sign: float) -> None:
    """Add an item's sums to `work.left`; with a sign of -1, take them out."""
    left = work.left
    size = work.summary[0].padded_slots
    if item < work.first_row:
        for slot in range(0, size, 4):
            store(left, slot, load(left, slot) + load(work.group_sums, item * size + slot) * sign)
        return
    i = signed(work.item_rows[unsigned(item - work.first_row)])
    for output in range(problem.n_outputs):
        slot, amount = row_slot(problem, work, i, output)
        # A whole quad is written, or reading it back would stall.
        store(left, slot & ~3, load(left, slot & ~3) + load(_ONE_LANE, 3 - (slot & 3)) * (amount * sign))
