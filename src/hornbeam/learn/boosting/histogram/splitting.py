"""Turning an open node's best split into a test and two new pending nodes."""

import numpy as np

from hornbeam.learn.boosting.histogram.categories import bin_in_order, order_categories, sums_in_bin
from hornbeam.learn.boosting.histogram.search import step_of
from hornbeam.learn.boosting.histogram.sums import NO_ROWS, Sums, minus, plus, read_sums
from hornbeam.learn.boosting.histogram.workspace import Workspace, bins_of, count_in, sums_of
from hornbeam.learn.heap import move_best_last
from hornbeam.learn.monotonic import child_bounds
from hornbeam.runtime.arrays import with_room
from hornbeam.runtime.jit import Record, inline


def with_room_for_a_split(work: Workspace) -> Workspace:
    return work._replace(pairs=with_room(work.pairs, work.growth["n_pairs"][0] + len(work.goes_right)))


@inline
def split_best(work: Workspace) -> None:
    growth = work.growth[0]
    growth.n_waiting -= 1
    move_best_last(work.heap, growth.n_waiting)
    split(work, work.heap[growth.n_waiting])


@inline
def split(work: Workspace, parent: Record) -> None:
    """Describe an open node's split in the tree and in `goes_right`, and make its children the pending nodes."""
    growth = work.growth[0]
    column = work.bins.columns[parent.column]
    test = work.nodes[parent.node]
    test.column = column.position
    test.first_child = growth.n_nodes
    test.n_children = 2
    histogram = work.histograms[parent.histogram, bins_of(work, parent.column)]
    test.saw_missing = column.has_missing and read_sums(histogram, 0).packed != 0
    work.gains[parent.node] = parent.gain
    work.split_columns[parent.node] = growth.split_column = parent.column
    growth.split_node = parent.node
    growth.n_nodes += 2
    growth.n_pending = 2

    if column.categorical:
        left = _list_categories(work, parent, histogram, test)
    else:
        left = _set_threshold(work, parent, histogram, test)
    right = minus(sums_of(parent), left)
    smaller_side = 1 if count_in(work, right) < count_in(work, left) else 0
    direction = work.directions[parent.column]
    middle = (step_of(work, parent, left) + step_of(work, parent, right)) / 2
    for side in range(2):
        turn = 0 if side == smaller_side else 1
        work.pending[turn] = parent
        child = work.pending[turn]
        child.node = test.first_child + side
        child.depth += 1
        child.gradient, child.packed = right if side else left
        child.lower, child.upper = child_bounds(parent.lower, parent.upper, middle, direction, side)
        work.parents[child.node] = parent.node


@inline
def _set_threshold(work: Workspace, node: Record, histogram: np.ndarray, test: Record) -> Sums:
    """Send the bins up to the cut left. Returns the left child's sums."""
    column = work.bins.columns[node.column]
    left = read_sums(histogram, node.cut)
    only_missing_go_right = left.packed == node.packed
    last_left = column.n_bins - 1 if only_missing_go_right else node.cut
    test.threshold = work.bins.meanings[column.first_bin + last_left]
    if not test.saw_missing:  # Any that come later take the larger child.
        test.missing_branch = 1 if 2 * count_in(work, left) < count_in(work, sums_of(node)) else 0
    elif not node.missing_left:
        test.missing_branch = 1
        left = minus(left, read_sums(histogram, 0))
    goes_right = work.goes_right
    for bin in range(column.n_bins):
        goes_right[bin] = bin > last_left
    if column.has_missing:
        goes_right[0] = test.missing_branch
    return left


@inline
def _list_categories(work: Workspace, node: Record, histogram: np.ndarray, test: Record) -> Sums:
    """Send the chosen run of categories left, and write their pairs. Returns the left child's sums."""
    growth = work.growth[0]
    column = work.bins.columns[node.column]
    goes_right = work.goes_right
    for bin in range(column.n_bins):
        goes_right[bin] = 1
    n_sorted = order_categories(work, node, node.column, 0)
    left = NO_ROWS
    for index in range(node.cut + 1):
        bin = bin_in_order(work, 0, n_sorted, index, node.from_top)
        goes_right[bin] = 0
        left = plus(left, sums_in_bin(histogram, bin))

    first_pair = growth.n_pairs
    for bin in range(column.has_missing, column.n_bins - 1):
        if not goes_right[bin]:
            work.pairs[growth.n_pairs].category = work.bins.meanings[column.first_bin + bin]
            work.pairs[growth.n_pairs].branch = 0
            growth.n_pairs += 1
    if growth.n_pairs == first_pair:
        # The run is the missing values alone. "Is missing" has them on the right.
        test.threshold = np.inf
        test.missing_branch = 1
        for bin in range(column.n_bins):
            goes_right[bin] ^= 1
        return minus(sums_of(node), left)
    test.threshold = np.nan
    test.first_pair = first_pair
    test.n_pairs = growth.n_pairs - first_pair
    test.unlisted_branch = 1
    test.missing_branch = goes_right[0] if column.has_missing else 1
    return left
