"""The phases of growing a tree, and how the team shares each.

Rows are divided among the members by shard, and searches by run of columns. The histogram in between can be filled
either way. For a large node each member fills one from its own shard, and these are then added up. For a small
one that would cost more than the rows do, so each member fills its own columns from all the shards.
"""

from hornbeam.learn.boosting.histogram.bins import is_sparse
from hornbeam.learn.boosting.histogram.column_search import NO_GAINS, inherit_columns, search_columns
from hornbeam.learn.boosting.histogram.fill import add_shards, fill_group, fill_shard, fill_sparse_group
from hornbeam.learn.boosting.histogram.partition import begin_shard, partition_shard
from hornbeam.learn.boosting.histogram.sums import Totals, add_up
from hornbeam.learn.boosting.histogram.workspace import Workspace
from hornbeam.runtime.jit import inline, routine
from hornbeam.runtime.row_passes import block_start
from hornbeam.runtime.simd import prefetch
from hornbeam.runtime.team import share


@inline
def add_up_rows(work: Workspace) -> Totals:
    by_block = work.block_totals
    share(work.board, _add_up_block, (work,), len(by_block))
    absolute = squared = hessian = 0.0
    for block in range(len(by_block)):
        absolute += by_block[block, 0]
        squared += by_block[block, 1]
        hessian += by_block[block, 2]
    return Totals(absolute, squared, hessian)


@routine
def _add_up_block(work: Workspace, block: int) -> None:
    totals = work.block_totals
    start = block_start(len(work.gradients), len(totals), block)
    stop = block_start(len(work.gradients), len(totals), block + 1)
    totals[block, 0], totals[block, 1], totals[block, 2] = add_up(
        work.gradients[start:stop], work.hessians[start:stop]
    )


@inline
def _fetch_orders(work: Workspace) -> None:
    """Ask at once for all that the leader has just written, or a helper would wait for each in turn."""
    prefetch(work.growth, 0)
    prefetch(work.pending, 0)
    prefetch(work.pending, 1)
    prefetch(work.node_columns, 0)
    for bin in range(0, min(len(work.goes_right), 256), 64):
        prefetch(work.goes_right, bin)


@inline
def place_rows(work: Workspace) -> None:
    """Put the rows of the pending nodes in their spans."""
    share(work.board, _place_shard, (work,), len(work.spans))


@routine
def _place_shard(work: Workspace, shard: int) -> None:
    _fetch_orders(work)
    if work.pending[0].node:
        partition_shard(work, shard)
    else:
        begin_shard(work, shard)
    if work.growth[0].by_shard:
        fill_shard(work, shard)


@inline
def fill_and_search(work: Workspace) -> None:
    """Give the pending nodes their histograms, and find each column's best split."""
    share(work.board, _fill_and_search_run, (work,), len(work.spans))


@routine
def _fill_and_search_run(work: Workspace, run: int) -> None:
    """A group at a time, so that its histograms are still in cache when they are searched."""
    _fetch_orders(work)
    best_gains = NO_GAINS
    for group in range(len(work.bins.groups)):
        own = work.bins.groups[group]
        first = max(own.first_column, work.run_starts[run])
        stop = min(own.first_column + own.n_columns, work.run_starts[run + 1])
        if first >= stop:
            continue
        fields = inherit_columns(work, first, stop, run)
        if fields:
            _fill_columns(work, group, first, stop, fields, run)
        best_gains = search_columns(work, first, stop, run, best_gains)


@inline
def _fill_columns(work: Workspace, group: int, first: int, stop: int, fields: int, member: int) -> None:
    if work.growth[0].by_shard:
        add_shards(work, first, stop)
    elif is_sparse(work.bins):
        fill_sparse_group(work, group)
    else:
        fill_group(work, group, fields, member)
