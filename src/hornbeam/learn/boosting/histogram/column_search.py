"""Searching a run of columns for the pending nodes, and sparing those that cannot win.

A column is *spent* in a node if too few of the node's rows lie beyond its first bin to make a leaf, as is soon true
of pixels and one-hot columns. It is then spent in all the nodes below, whose histograms leave it out.
"""

from hornbeam.learn.boosting.histogram.categories import search_categories
from hornbeam.learn.boosting.histogram.search import SplitInfo, most_saving, saving_to_beat
from hornbeam.learn.boosting.histogram.sums import read_sums
from hornbeam.learn.boosting.histogram.thresholds import search_ordered
from hornbeam.learn.boosting.histogram.workspace import Workspace, bins_of_run, count_in, sums_of
from hornbeam.runtime.jit import Record, inline, routine

NO_GAINS = (0.0, 0.0)

# With so few, it is quicker to bound a column's gain than to search it.
_FEW_BINS = 6
_FEW_CATEGORIES = 24


@inline
def inherit_columns(work: Workspace, first: int, stop: int, member: int) -> int:
    """Note which of a group's columns the first pending node's histogram needs. Returns a bit for each one's field."""
    own = work.kept_columns[member, work.pending[0].histogram]
    parents = work.tree_columns
    if work.growth[0].n_pending == 2:
        parents = work.kept_columns[member, work.pending[1].histogram]
    fields = 0
    for column in range(first, stop):
        own[column] = parents[column]
        fields |= parents[column] << work.bins.columns[column].field
    return fields


@inline
def search_columns(
    work: Workspace, first: int, stop: int, member: int, best_gains: tuple[float, float]
) -> tuple[float, float]:
    """Find each one's best split for the pending nodes, once the first of these has its histogram.

    It takes each node's best gain so far, and returns the new ones. A split that gains less may be left out.
    """
    smaller = _search_node(work, 0, first, stop, member, best_gains[0])
    if work.growth[0].n_pending == 1:
        return smaller, 0.0
    _subtract_sibling(work, first, stop, member)
    return smaller, _search_node(work, 1, first, stop, member, best_gains[1])


@inline
def _subtract_sibling(work: Workspace, first: int, stop: int, member: int) -> None:
    """The larger pending node holds its parent's histogram. Less the smaller one's, that is its own."""
    is_kept = work.kept_columns[member, work.pending[1].histogram]
    while first < stop:
        end = first
        while end < stop and is_kept[end]:
            end += 1
        if end > first:
            part = bins_of_run(work, first, end)
            smaller = work.histograms[work.pending[0].histogram, part]
            larger = work.histograms[work.pending[1].histogram, part]
            for at in range(len(larger)):
                larger[at] -= smaller[at]
        first = end + 1


@routine
def _search_node(work: Workspace, turn: int, first: int, stop: int, member: int, best_gain: float) -> float:
    node = work.pending[turn]
    is_kept = work.kept_columns[member, node.histogram]
    to_beat = saving_to_beat(work, node, best_gain)
    for column in range(first, stop):
        if not work.node_columns[turn, column]:
            continue
        found = SplitInfo(0.0, 0, False, False)
        if is_kept[column] and _is_spent(work, node, column):
            is_kept[column] = False
        if is_kept[column]:
            found = _search_column(work, node, column, member, to_beat)
        if found.gain > best_gain:
            best_gain = found.gain
            to_beat = saving_to_beat(work, node, best_gain)
        stored = work.best_splits[column, turn]
        stored.gain, stored.cut, stored.missing_left, stored.from_top = found
    return best_gain


@inline
def _is_spent(work: Workspace, node: Record, column: int) -> bool:
    in_first_bin = read_sums(work.histograms[node.histogram], work.bins.columns[column].first_bin)
    return count_in(work, sums_of(node)) - count_in(work, in_first_bin) < work.limits.min_leaf_rows


@inline
def _search_column(work: Workspace, node: Record, column: int, member: int, to_beat: float) -> SplitInfo:
    own = work.bins.columns[column]
    has_few_bins = own.n_bins <= (_FEW_CATEGORIES if own.categorical else _FEW_BINS)
    if has_few_bins and most_saving(work, node, column) < to_beat:
        return SplitInfo(0.0, 0, False, False)
    if own.categorical:
        return search_categories(work, node, column, member)
    return search_ordered(work, node, column, to_beat)
