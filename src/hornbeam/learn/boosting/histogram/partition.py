"""Keeping the rows in order by node, so that each node's are one span of `rows`."""

import numpy as np

from hornbeam.learn.boosting.histogram.bins import Bins
from hornbeam.learn.boosting.histogram.sums import round_rows, write_sums
from hornbeam.learn.boosting.histogram.workspace import Workspace, span_of
from hornbeam.runtime.jit import inline, routine, signed, unsigned


@inline
def begin_shard(work: Workspace, shard: int) -> None:
    """Put a shard's rows in the root, and round their gradients and hessians."""
    start = len(work.rows) * shard // len(work.spans)
    stop = len(work.rows) * (shard + 1) // len(work.spans)
    rows = work.rows[start:stop]
    for i in range(len(rows)):
        rows[i] = start + i
    work.spans[shard, 0, 0] = start
    work.spans[shard, 0, 1] = stop
    gradients = work.gradients[start:stop]
    hessians = work.hessians[start:stop]
    total = round_rows(
        work.growth[0], work.limits.count_bits, gradients, hessians, work.row_sums[2 * start :]
    )
    write_sums(work.shard_sums, shard, total)


@inline
def partition_shard(work: Workspace, shard: int) -> None:
    node = work.growth[0].split_node
    column = work.growth[0].split_column
    spans = work.spans[shard]
    spare_rows = work.spare_rows[spans[node, 0] :]
    partition(
        work.bins, column, work.goes_right, work.rows, spare_rows, spans, node, work.nodes[node].first_child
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
    """Divide the span `parent` into the spans `left` and `left + 1`, keeping the rows' order.

    A branch on a row's side would be mispredicted half the time. So each row is written to the end of both
    lists, and only the list that it belongs to grows. The left list overwrites the rows already read.
    With rows 3 and 8 going right:

        read     rows              right_rows
                 2  3  5  8  9
        2       [2] 3  5  8  9     [] 2
        3       [2] 3  5  8  9     [3]
        5       [2  5] 5  8  9     [3] 5
        8       [2  5] 8  8  9     [3  8]
        9       [2  5  9] 8  9     [3  8] 9
        joined   2  5  9  3  8
    """
    words = bins.words[bins.columns[column].group]
    shift = bins.columns[column].shift
    mask = bins.columns[column].mask
    start = spans[parent, 0]
    stop = spans[parent, 1]
    rows = all_rows[start:stop]
    n_right = unsigned(0)
    for i in range(unsigned(len(rows))):
        row = rows[i]
        rows[i - n_right] = row
        right_rows[n_right] = row
        n_right += unsigned(goes_right[unsigned(words[row] >> shift & mask)])
    n_left = unsigned(len(rows)) - n_right
    for i in range(n_right):
        rows[n_left + i] = right_rows[i]
    spans[left, 0] = start
    spans[left, 1] = spans[left + 1, 0] = start + signed(n_left)
    spans[left + 1, 1] = stop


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


@inline
def label_shard(work: Workspace, shard: int) -> None:
    """Note each row's leaf."""
    leaves = work.leaves
    for node in range(work.growth[0].n_nodes):
        if not work.nodes[node].n_children:
            rows = work.rows[span_of(work, shard, node)]
            for i in range(len(rows)):
                leaves[rows[i]] = node
