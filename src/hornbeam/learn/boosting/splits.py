"""Turning a bud's best cut into a node's test and two new buds."""

import numpy as np

from hornbeam.learn.boosting.search import cell_of, order_categories, step_of
from hornbeam.learn.boosting.state import State, count_in
from hornbeam.learn.heap import move_best_last
from hornbeam.learn.sorting import item_of
from hornbeam.runtime.arrays import with_room
from hornbeam.runtime.jit import Record, inline


def with_room_for_a_split(state: State) -> State:
    return state._replace(pairs=with_room(state.pairs, state.job["n_pairs"][0] + len(state.goes_right)))


@inline
def split_best(state: State) -> None:
    job = state.job[0]
    job.n_waiting -= 1
    move_best_last(state.heap, job.n_waiting)
    split(state, state.heap[job.n_waiting])


@inline
def split(state: State, bud: Record) -> None:
    """Describe a bud's split in its node and in `goes_right`, and make its children the pending buds."""
    job, node, column = state.job[0], state.nodes[bud.node], state.bins.columns[bud.column]
    node.column, node.first_child, node.n_children, node.impurity = column.position, job.n_nodes, 2, bud.gain
    node.saw_missing = column.has_missing and state.histograms[bud.histogram, 2 * column.first_bin + 1] != 0
    job.splitting, job.column, job.n_nodes = bud.node, bud.column, job.n_nodes + 2
    residual, packed = (
        _list_categories(state, bud, node) if column.categorical else _set_threshold(state, bud, node)
    )

    right_is_smaller = 2 * count_in(state, packed) > count_in(state, bud.packed)
    sums = (residual, packed), (bud.residual - residual, bud.packed - packed)
    between = (step_of(state, bud, *sums[0]) + step_of(state, bud, *sums[1])) / 2
    for slot in range(2):
        state.pending[slot ^ right_is_smaller] = bud
        child, rises = state.pending[slot ^ right_is_smaller], state.directions[bud.column] * (2 * slot - 1)
        child.node, child.depth = node.first_child + slot, bud.depth + 1
        child.residual, child.packed = sums[slot]
        child.floor = between if rises > 0 else bud.floor
        child.ceiling = between if rises < 0 else bud.ceiling


@inline
def _set_threshold(state: State, bud: Record, node: Record) -> tuple[int, int]:
    """Send the bins up to the cut left. Returns the left child's cell."""
    column, goes_right = state.bins.columns[bud.column], state.goes_right
    cells = state.histograms[bud.histogram, 2 * column.first_bin :]
    last, missing_left = bud.cut >> 1, bud.cut & 1
    residual, packed = cells[2 * last], cells[2 * last + 1]
    only_missing_right = packed == bud.packed
    last = column.n_bins - 1 if only_missing_right else last
    if node.saw_missing and not missing_left:
        residual, packed = residual - cells[0], packed - cells[1]
    heavier = 2 * count_in(state, packed) < count_in(state, bud.packed)
    node.threshold = state.bins.meanings[column.first_bin + last]
    node.missing_slot = 1 - missing_left if node.saw_missing else heavier
    for bin in range(column.n_bins):
        goes_right[bin] = bin > last
    goes_right[0] = node.missing_slot if column.has_missing else 0
    return residual, packed


@inline
def _list_categories(state: State, bud: Record, node: Record) -> tuple[int, int]:
    """Send the chosen run of categories left, and write their pairs. Returns the left child's cell."""
    job, column, goes_right = state.job[0], state.bins.columns[bud.column], state.goes_right
    cells = state.histograms[bud.histogram, 2 * column.first_bin :]
    n, residual, packed = order_categories(state, bud, bud.column, 0), 0, 0
    for bin in range(column.n_bins):
        goes_right[bin] = 1
    for i in range((bud.cut >> 1) + 1):
        bin = item_of(state.scratch.entries[0, n - 1 - i if bud.cut & 1 else i])
        own = cell_of(cells, bin)
        goes_right[bin], residual, packed = 0, residual + own[0], packed + own[1]
    node.threshold, node.unlisted_slot, node.first_pair = np.nan, 1, job.n_pairs
    node.missing_slot = goes_right[0] if column.has_missing else 1
    for bin in range(column.has_missing, column.n_bins - 1):
        state.pairs[job.n_pairs].category = state.bins.meanings[column.first_bin + bin]
        state.pairs[job.n_pairs].slot = 0
        job.n_pairs += 1 - goes_right[bin]
    node.n_pairs = job.n_pairs - node.first_pair
    if not node.n_pairs:  # The run is the missing values alone: "is missing" has them on the right.
        node.threshold, node.missing_slot, node.unlisted_slot, node.first_pair = np.inf, 1, 0, 0
        for bin in range(column.n_bins):
            goes_right[bin] ^= 1
        return bud.residual - residual, bud.packed - packed
    return residual, packed
