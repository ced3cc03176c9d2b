"""The best split of a column of categories.

The categories are sorted by their own steps, and a run from one end goes left. That order was chosen by the very
gradients that are then split, so the gain flatters a column of many categories. Two things correct it:

- Steps and gains are smoothed, as if each side also had a few average rows.
- The gain that noise would show is subtracted. It grows with the ways to choose the run: of 1,000 categories,
  3 must gain 12 times what one free parameter finds in noise, and 500 must gain 448 times. So a few telling
  categories are split off, while a column of ids gains next to nothing.
"""

import numpy as np

from hornbeam.learn.boosting.histogram.search import (
    SplitInfo,
    gain_and_cut,
    gain_of,
    is_plain,
    leaves_enough_rows,
    rank_of,
)
from hornbeam.learn.boosting.histogram.sums import NO_ROWS, Sums, minus, plus, read_sums
from hornbeam.learn.boosting.histogram.workspace import (
    SortSpace,
    Workspace,
    bins_of,
    count_in,
    hessian_in,
    sums_of,
)
from hornbeam.learn.sorting import entry, item_of, sort_entries
from hornbeam.runtime.jit import Record, inline, routine, unsigned

_SMOOTHING_ROWS = 15.0
_CHANCE_SHARE = 0.65  # Noise gains about 1. Less did better on held-out rows, where categories do tell.
_SORT_KEYS = 2**16  # Few enough to sort in two passes.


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
    node_step = -node.gradient / node_hessian
    n_sorted = n_before = 0
    # Each is listed, and then kept or not, to spare a branch.
    for bin in range(work.bins.columns[column].n_bins - 1):
        n_through = count_in(work, read_sums(histogram, bin))
        entries[unsigned(n_sorted)] = bin
        n_sorted += 1 if n_through - n_before >= work.limits.min_category_rows else 0
        n_before = n_through
    longest = 1e-290
    for i in range(n_sorted):
        sums = sums_in_bin(histogram, entries[i])
        hessian = hessian_in(work, sums)
        steps[i] = -(sums.gradient + node_step * hessian) / (hessian + smoothing)
        longest = max(longest, abs(steps[i]))
    keys_per_step = (_SORT_KEYS / 2 - 1) / longest
    for i in range(n_sorted):
        entries[i] = entry(int(steps[i] * keys_per_step + (_SORT_KEYS - 1) / 2), entries[i])
    sort_entries(space, entries, n_sorted, 0, _SORT_KEYS)
    return n_sorted


@inline
def bin_in_order(work: Workspace, member: int, n_sorted: int, index: int, from_top: bool) -> int:
    return item_of(work.sort_space.entries[member, n_sorted - 1 - index if from_top else index])


@inline
def search_categories(work: Workspace, node: Record, column: int, member: int) -> SplitInfo:
    """The lighter child takes a run from one end of the order, and the heavier all other categories."""
    n_sorted = order_categories(work, node, column, member)
    histogram = work.histograms[node.histogram, bins_of(work, column)]
    plain = is_plain(work, node, column)
    n_rows = count_in(work, sums_of(node))
    hessian = hessian_in(work, sums_of(node))
    smoothing = _SMOOTHING_ROWS * hessian / n_rows if n_sorted > 2 else 0.0
    best = 0
    best_from_top = False
    for end in range(2):
        from_top = end == 1
        left = NO_ROWS
        for cut in range(n_sorted):
            left = plus(left, sums_in_bin(histogram, bin_in_order(work, member, n_sorted, cut, from_top)))
            if 2 * count_in(work, left) > n_rows:
                break
            gain = gain_of(work, node, left, 0, plain)
            by_chance = _chance_gain(work, n_sorted, cut + 1)
            if gain <= by_chance or not leaves_enough_rows(work, node, left):
                continue
            rank = rank_of(gain * _trust(hessian_in(work, left), hessian, smoothing) - by_chance, cut)
            if rank > best:
                best = rank
                best_from_top = from_top
    gain, cut = gain_and_cut(best)
    return SplitInfo(gain, cut, False, best_from_top)


@inline
def _trust(left: float, whole: float, smoothing: float) -> float:
    """The share of a gain that is left if both children's hessians are raised by `smoothing`."""
    right = whole - left
    return left * right * (whole + 2 * smoothing) / ((left + smoothing) * (right + smoothing) * whole)


@inline
def _chance_gain(work: Workspace, n_categories: int, n_left: int) -> float:
    """The best of m splits of pure noise gains in proportion to log m. Here m is the ways to choose the run."""
    log_factorials = work.log_factorials
    log_ways = log_factorials[n_categories] - log_factorials[n_left] - log_factorials[n_categories - n_left]
    return _CHANCE_SHARE * work.growth[0].noise * max(log_ways - log_factorials[2], 0.0)
