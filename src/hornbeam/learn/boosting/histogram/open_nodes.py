"""The bookkeeping of best-first growth. It looks at no row, so a cluster's driver uses it too."""

import numpy as np

from hornbeam.learn.boosting.histogram.column_choice import choose_node_columns, choose_tree_columns
from hornbeam.learn.boosting.histogram.search import step_of
from hornbeam.learn.boosting.histogram.sums import Totals, choose_units
from hornbeam.learn.boosting.histogram.workspace import Workspace, count_in, gradient_in, hessian_in, sums_of
from hornbeam.learn.heap import sift_up
from hornbeam.model.tree import TIE
from hornbeam.runtime.jit import Record, inline, routine


@inline
def begin_tree(work: Workspace, seed: int, totals: Totals) -> None:
    """Make a root with no rows the one pending node."""
    growth = work.growth[0]
    choose_units(growth, totals, work.limits.count_bits)
    growth.noise = totals.squared_gradient / totals.hessian
    growth.seed = seed
    growth.n_nodes = growth.n_pending = 1
    growth.n_pairs = growth.n_waiting = 0
    growth.n_free = len(work.free_histograms)
    for index in range(growth.n_free):
        work.free_histograms[index] = growth.n_free - 1 - index
    choose_tree_columns(work)
    root = work.pending[0]
    root.node = root.depth = root.gradient = root.packed = 0
    root.lower = -np.inf
    root.upper = np.inf


@inline
def take_histogram(work: Workspace) -> int:
    work.growth[0].n_free -= 1
    return work.free_histograms[work.growth[0].n_free]


@inline
def make_leaf(work: Workspace, index: int) -> None:
    node = work.nodes[index]
    node.threshold = node.impurity = work.gains[index] = 0.0
    node.column = node.first_child = node.n_children = node.first_pair = node.n_pairs = 0
    node.unlisted_branch = node.missing_branch = node.saw_missing = 0


@routine
def open_pending(work: Workspace) -> bool:
    """Write the pending nodes as leaves, and choose their columns. Returns whether any is to be searched."""
    growth = work.growth[0]
    any_open = False
    for turn in range(growth.n_pending):
        node = work.pending[turn]
        n_rows = count_in(work, sums_of(node))
        make_leaf(work, node.node)
        work.nodes[node.node].n_rows = work.nodes[node.node].weight = n_rows
        work.steps[node.node] = step_of(work, node, sums_of(node))
        has_room = node.depth < work.limits.max_depth and growth.n_nodes < len(work.nodes)
        is_open = has_room and n_rows >= 2 * work.limits.min_leaf_rows
        choose_node_columns(work, node.node, is_open, work.node_columns[turn])
        any_open |= is_open
    work.pending[0].histogram = take_histogram(work)
    return any_open


@routine
def queue_pending(work: Workspace) -> None:
    """Add the pending nodes that are worth splitting to the heap."""
    growth = work.growth[0]
    for turn in range(growth.n_pending):
        node = work.pending[turn]
        gradient = gradient_in(work, sums_of(node))
        rounding = TIE * (gradient * gradient / hessian_in(work, sums_of(node)))
        _choose_split(work, node, turn, rounding)
        is_worth_splitting = node.gain > rounding and node.gain > work.limits.min_gain
        if not is_worth_splitting or growth.n_free < 2:  # Two must stay free for the next split.
            work.free_histograms[growth.n_free] = node.histogram
            growth.n_free += 1
            node.histogram = -1
        if is_worth_splitting:
            work.heap[growth.n_waiting] = node
            sift_up(work.heap, growth.n_waiting)
            growth.n_waiting += 1


@inline
def _choose_split(work: Workspace, node: Record, turn: int, rounding: float) -> None:
    """The best of the columns' splits and, of those equal but for `rounding`, that of the first column in the table."""
    columns = work.bins.columns
    node.gain = 0.0
    node.column = 0
    for column in range(len(columns)):
        if not work.node_columns[turn, column]:
            continue
        found = work.best_splits[column, turn]
        comes_first = columns[column].position < columns[node.column].position
        if found.gain > node.gain + rounding or (found.gain >= node.gain - rounding and comes_first):
            node.column = column
            node.gain = found.gain
            node.cut = found.cut
            node.missing_left = found.missing_left
            node.from_top = found.from_top
