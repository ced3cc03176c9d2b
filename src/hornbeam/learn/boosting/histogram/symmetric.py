"""Growing a symmetric tree: level by level, with one test for all the nodes of a level.

Each test is chosen on all the rows, so it is far less noisy than one chosen in a small node. A node that the
test would leave with too small a child sits that level out. All columns must be ordered.
"""

from hornbeam.learn.boosting.histogram.grower import open_root
from hornbeam.learn.boosting.histogram.open_nodes import open_pending, take_histogram
from hornbeam.learn.boosting.histogram.phases import fill_and_search, place_rows
from hornbeam.learn.boosting.histogram.search import SplitInfo, gain_of, leaves_enough_rows
from hornbeam.learn.boosting.histogram.splitting import split
from hornbeam.learn.boosting.histogram.sums import minus, read_sums
from hornbeam.learn.boosting.histogram.workspace import Workspace
from hornbeam.runtime.jit import Record, inline, routine
from hornbeam.runtime.random import draw, draw_below


@routine
def grow_symmetric(work: Workspace, seed: int) -> None:
    """`columns_per_node` must be 0, so that no node searches for itself. `heap` is a plain list of open nodes."""
    growth = work.growth[0]
    open_root(work, seed)
    work.heap[0] = work.pending[0]
    work.heap[0].histogram = take_histogram(work)  # The root's own, given up as it found no split.
    n_open = 1
    for level in range(work.limits.max_depth):
        column, best = _search_level(work, n_open, draw(seed, level))
        if not best.gain:
            break
        for index in range(n_open):
            node = work.heap[index]
            node.gain = _gain_at(work, node, column, best.cut, best.missing_left)
            if node.gain <= 0 or not growth.n_free or growth.n_nodes == len(work.nodes):
                continue
            node.column = column
            node.cut = best.cut
            node.missing_left = best.missing_left
            split(work, node)
            place_rows(work)
            open_pending(work)
            if level + 1 < work.limits.max_depth:
                fill_and_search(work)
            work.heap[index] = work.pending[0]
            work.heap[n_open] = work.pending[1]
            n_open += 1


@routine
def _search_level(work: Workspace, n_open: int, seed: int) -> tuple[int, SplitInfo]:
    """The column and the cut that gain most over all open nodes, of a few evenly spaced cuts of each column."""
    best_column = 0
    best = SplitInfo(0.0, 0, False, False)
    for column in range(len(work.tree_columns)):
        if not work.tree_columns[column]:
            continue
        own = work.bins.columns[column]
        n_cuts = own.n_bins - 1
        stride = (n_cuts - 1) // (work.limits.cuts_per_column or n_cuts) + 1
        first = own.has_missing + draw_below(seed, column, stride)
        for cut in range(first, own.has_missing + n_cuts, stride):
            for attempt in range(1 + own.has_missing):
                gain = 0.0
                for index in range(n_open):
                    gain += max(_gain_at(work, work.heap[index], column, cut, attempt == 1), 0.0)
                if gain > best.gain:
                    best_column = column
                    best = SplitInfo(gain, cut, attempt == 1, False)
    return best_column, best


@inline
def _gain_at(work: Workspace, node: Record, column: int, cut: int, missing_left: bool) -> float:
    own = work.bins.columns[column]
    histogram = work.histograms[node.histogram]
    left = read_sums(histogram, own.first_bin + cut)
    if own.has_missing and not missing_left:
        left = minus(left, read_sums(histogram, own.first_bin))
    return gain_of(work, node, left, 0, True) if leaves_enough_rows(work, node, left) else 0.0
