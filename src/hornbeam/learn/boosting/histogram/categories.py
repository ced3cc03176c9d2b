"""The best split of a column of categories."""

import numpy as np

from hornbeam.learn.boosting.histogram.search import SplitInfo, gain_and_cut, gain_of, rank_of
from hornbeam.learn.boosting.histogram.sums import NO_ROWS, Sums, minus, plus, read_sums
from hornbeam.learn.boosting.histogram.workspace import (
    SortSpace,
    Workspace,
    bins_of,
    count_in,
    hessian_in,
    sums_of,
)
from hornbeam.learn.category_penalty import subset_penalty
from hornbeam.learn.sorting import entry, item_of, sort_entries
from hornbeam.runtime.jit import Record, inline, routine

_SMOOTHING_ROWS = 10.0
_SORT_KEYS = 2**30


@inline
def sums_in_bin(histogram: np.ndarray, bin: int) -> Sums:
    return minus(read_sums(histogram, bin), read_sums(histogram, bin - 1) if bin else NO_ROWS)


@routine
def order_categories(work: Workspace, node: Record, column: int, member: int) -> int:
    """Sort the bins that have enough rows by their smoothed step, for `bin_in_order`. Returns how many."""
    lent = work.sort_space
    space = SortSpace(lent.entries[member], lent.spare_entries[member], lent.digits[member])
    entries = space.entries
    steps = space.spare_entries.view(np.float64)  # Less the node's own, and in the gradients' unit.
    histogram = work.histograms[node.histogram, bins_of(work, column)]
    node_hessian = hessian_in(work, sums_of(node))
    smoothing = _SMOOTHING_ROWS * node_hessian / count_in(work, sums_of(node))
    n_sorted = 0
    longest = 1e-300
    for bin in range(work.bins.columns[column].n_bins - 1):
        sums = sums_in_bin(histogram, bin)
        if count_in(work, sums) >= work.limits.min_category_rows:
            hessian = hessian_in(work, sums)
            entries[n_sorted] = bin
            steps[n_sorted] = (node.gradient * hessian / node_hessian - sums.gradient) / (hessian + smoothing)
            longest = max(longest, abs(steps[n_sorted]))
            n_sorted += 1
    for i in range(n_sorted):
        entries[i] = entry(int((steps[i] / longest + 1) * (_SORT_KEYS / 2)), entries[i])
    sort_entries(space, entries, n_sorted, 0, _SORT_KEYS)
    return n_sorted


@inline
def bin_in_order(work: Workspace, member: int, n_sorted: int, index: int, from_top: bool) -> int:
    return item_of(work.sort_space.entries[member, n_sorted - 1 - index if from_top else index])


@inline
def search_categories(work: Workspace, node: Record, column: int, member: int) -> SplitInfo:
    """The lighter child takes a run from one end of the order, and the heavier all other categories.

    Even noise gives some gain for each category that may choose its side. That much is taken off, so that a
    column does not win by its number of categories alone.
    """
    n_sorted = order_categories(work, node, column, member)
    histogram = work.histograms[node.histogram, bins_of(work, column)]
    penalty = subset_penalty(n_sorted, work.growth[0].noise)
    best = 0
    best_from_top = False
    for end in range(2):
        from_top = end == 1
        left = NO_ROWS
        for cut in range(n_sorted):
            left = plus(left, sums_in_bin(histogram, bin_in_order(work, member, n_sorted, cut, from_top)))
            if 2 * count_in(work, left) > count_in(work, sums_of(node)):
                break
            rank = rank_of(gain_of(work, node, left, 0, False) - penalty, cut)
            if rank > best:
                best = rank
                best_from_top = from_top
    gain, cut = gain_and_cut(best)
    return SplitInfo(gain, cut, False, best_from_top)
