"""Keeping the rows in order by node, so that each node's are one span of `rows`."""

import numpy as np

from hornbeam.learn.boosting.dividing import divide, divide_in_lanes
from hornbeam.learn.boosting.histogram.bins import Bins, is_merged
from hornbeam.learn.boosting.histogram.sums import (
    NO_ROWS,
    Sums,
    plus,
    round_row,
    round_rows,
    scales_of,
    write_sums,
)
from hornbeam.learn.boosting.histogram.workspace import Workspace, span_of
from hornbeam.runtime.jit import Record, inline, routine, signed, unsigned
from hornbeam.runtime.lanes import Lanes, convert
from hornbeam.runtime.row_passes import block_start
from hornbeam.runtime.simd import add_pair, take

_Place = tuple[np.ndarray, int, int]
"""Where a column's bins are: its group's words, its shift and its mask."""


@inline
def begin_shard(work: Workspace, shard: int) -> None:
    """Put a shard's rows in the root, and round their gradients and hessians."""
    in_table = _table_rows(work, shard)
    merged = is_merged(work.bins)
    start = work.bins.copies.shard_starts[shard] if merged else in_table.start
    stop = work.bins.copies.shard_starts[shard + 1] if merged else in_table.stop
    work.spans[shard, 0, 0] = start
    work.spans[shard, 0, 1] = stop
    rows = work.rows[start:stop]
    for i in range(len(rows)):
        rows[i] = start + i
    row_sums = work.row_sums[2 * start : 2 * stop]
    if merged:
        for at in range(len(row_sums)):
            row_sums[at] = 0
        total = _add_copies(work, in_table)
    else:
        gradients = work.gradients[in_table]
        total = round_rows(
            work.growth[0], work.limits.count_bits, gradients, work.hessians[in_table], row_sums
        )
    write_sums(work.shard_sums, shard, total)


@inline
def _table_rows(work: Workspace, shard: int) -> slice:
    n_rows = len(work.gradients)
    return slice(block_start(n_rows, len(work.spans), shard), block_start(n_rows, len(work.spans), shard + 1))


@inline
def _add_copies(work: Workspace, in_table: slice) -> Sums:
    """Add some of the table's rows to the sums of the merged rows, and return their total."""
    scales = scales_of(work.growth[0])
    count_bits = work.limits.count_bits
    gradients = work.gradients[in_table]
    hessians = work.hessians[in_table]
    merged_rows = work.bins.copies.merged_rows[in_table]
    row_sums = work.row_sums
    total = NO_ROWS
    for i in range(len(merged_rows)):
        sums = round_row(scales, count_bits, gradients[i], hessians[i])
        add_pair(row_sums, 2 * signed(merged_rows[i]), sums)
        total = plus(total, sums)
    return total


@inline
def partition_shard(work: Workspace, shard: int) -> None:
    node = work.growth[0].split_node
    column = work.growth[0].split_column
    spans = work.spans[shard]
    spare_rows = work.spare_rows[spans[node, 0] :]
    partition(
        work.bins, column, work.goes_right, work.rows, spare_rows, spans, node, work.growth[0].n_nodes - 2
    )


@inline
def partition(
    bins: Bins,
    column: int,
    goes_right: np.ndarray,
    all_rows: np.ndarray,
    right_rows: np.ndarray,
    spans: np.ndarray,
    parent: int,
    left: int,
) -> None:
    """Divide the span `parent` into the spans `left` and `left + 1`."""
    own = bins.columns[column]
    start = spans[parent, 0]
    stop = spans[parent, 1]
    middle = start + _divide_by_bin(all_rows[start:stop], right_rows, bins.words[own.group], own, goes_right)
    spans[left, 0] = start
    spans[left, 1] = spans[left + 1, 0] = middle
    spans[left + 1, 1] = stop


@inline
def _divide_by_bin(
    rows: np.ndarray, right_rows: np.ndarray, words: np.ndarray, column: Record, goes_right: np.ndarray
) -> int:
    """Where the bins that go left are a range, or few enough for a bit each, eight rows are tested at once."""
    place = words, column.shift, column.mask
    if not column.categorical:
        n_left = column.n_bins
        for bin in range(column.n_bins):
            n_left -= goes_right[bin]
        first_left = signed(goes_right[0])  # 1 if the missing values go right.
        return divide_in_lanes(rows, right_rows, _is_outside, (place, first_left, n_left))
    if column.n_bins <= 32:
        rights = 0
        for bin in range(column.n_bins):
            rights |= signed(goes_right[bin]) << bin
        return divide_in_lanes(rows, right_rows, _is_among, (place, rights))
    return divide(rows, right_rows, _is_marked, (place, goes_right))


@inline
def _bin_of(row: Lanes, place: _Place) -> Lanes:
    words, shift, mask = place
    return convert(take(words, 0, row) >> shift, np.int32) & mask


@inline
def _is_outside(row: Lanes, test: tuple[_Place, int, int]) -> Lanes:
    """A bin before the first wraps round to the greatest."""
    place, first, n_bins = test
    mask = place[2]
    return _bin_of(row, place) - first & mask >= n_bins


@inline
def _is_among(row: Lanes, test: tuple[_Place, int]) -> Lanes:
    place, chosen = test
    return chosen >> _bin_of(row, place) & 1 != 0


@inline
def _is_marked(row: int, test: tuple[_Place, np.ndarray]) -> int:
    place, marks = test
    return signed(marks[unsigned(_bin_of(row, place))])


@routine
def unpack_column(work: Workspace, column: int, node: int) -> None:
    """Write a sparse column's bins into the words of a node's rows, to partition them as if it were dense."""
    sparse = work.bins.sparse
    words = work.bins.words[0]
    zero_bin = sparse.zero_bins[column]
    for shard in range(len(work.spans)):
        rows = work.rows[span_of(work, shard, node)]
        for i in range(len(rows)):
            words[rows[i]] = zero_bin
    first_bin = work.bins.columns[column].first_bin
    for at in range(sparse.column_starts[column], sparse.column_starts[column + 1]):
        words[sparse.column_rows[at]] = sparse.column_bins[at] - first_bin


@routine
def label_shard(work: Workspace, shard: int) -> None:
    """Note each row's leaf."""
    merged = is_merged(work.bins)
    leaves = work.spare_rows if merged else work.leaves
    for node in range(work.growth[0].n_nodes):
        if not work.nodes[node].n_children:
            rows = work.rows[span_of(work, shard, node)]
            for i in range(len(rows)):
                leaves[rows[i]] = node
    if merged:
        merged_rows = work.bins.copies.merged_rows[_table_rows(work, shard)]
        table_leaves = work.leaves[_table_rows(work, shard)]
        for i in range(len(merged_rows)):
            table_leaves[i] = leaves[merged_rows[i]]
