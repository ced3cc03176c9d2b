"""Searching a batch of columns in a node's rows: which way each column takes."""

from hornbeam.learn.cart.batch import gather_batch, read_lane
from hornbeam.learn.cart.batch_search import settle_lane, try_batch
from hornbeam.learn.cart.bucket_bounds import open_buckets
from hornbeam.learn.cart.buckets import group_buckets
from hornbeam.learn.cart.categorical import group_categories, search_groups
from hornbeam.learn.cart.problem import Problem
from hornbeam.learn.cart.random_cuts import column_seed
from hornbeam.learn.cart.scan import scan
from hornbeam.learn.cart.search import begin_column, note_constant
from hornbeam.learn.cart.sorted_search import search_sorted
from hornbeam.learn.cart.subtraction import keep_batch
from hornbeam.learn.cart.workspace import Workspace
from hornbeam.runtime.bits import trailing_zeros
from hornbeam.runtime.jit import inline


@inline
def search_rows(problem: Problem, work: Workspace, n_lanes: int, seed: int) -> None:
    """Try all lanes together, and then look closer at those that may hold the best cut, in their order."""
    batch = work.batch[0]
    search = work.search[0]
    best = work.best[0]
    search.to_beat = best.gain + work.summary[0].tie
    best.lane = -1
    if not batch.inherited:
        gather_batch(problem, work)
    waiting = try_batch(problem, work, seed)
    if work.summary[0].keeps:
        keep_batch(problem, work)
    to_beat = search.to_beat
    while waiting:
        lane = trailing_zeros(waiting)
        waiting &= waiting - 1
        position = batch.positions[lane]
        begin_column(problem, work, position, to_beat)
        if batch.categorical >> lane & 1:
            if batch.filled >> lane & 1 and not batch.ranked:
                n = group_buckets(work, lane)
            else:
                read_lane(problem, work, lane)
                n = group_categories(problem, work, batch.lows[lane], batch.highs[lane])
            search_groups(problem, work, n, column_seed(seed, position))
        elif batch.tried >> lane & 1:
            settle_lane(problem, work, lane)
            if batch.promising >> lane & 1:
                scan(problem, work, work.entries, open_buckets(problem, work, lane))
        elif not search_sorted(problem, work, position, column_seed(seed, position)):
            batch.varied ^= 1 << lane
        if search.leading:
            best.column = position
            best.lane = -1 if batch.inherited else lane
    constant = ~batch.varied & ((1 << n_lanes) - 1)
    while constant:
        note_constant(problem, work, batch.positions[trailing_zeros(constant)])
        constant &= constant - 1
