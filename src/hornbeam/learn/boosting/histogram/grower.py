"""The loop that grows one tree."""

from contextlib import AbstractContextManager

import numpy as np

from hornbeam.learn.boosting.draft import Draft
from hornbeam.learn.boosting.histogram.bins import Bins, is_sparse
from hornbeam.learn.boosting.histogram.open_nodes import (
    begin_tree,
    open_pending,
    queue_pending,
    take_histogram,
)
from hornbeam.learn.boosting.histogram.partition import label_shard, unpack_column
from hornbeam.learn.boosting.histogram.phases import add_up_rows, fill_and_search, place_rows
from hornbeam.learn.boosting.histogram.splitting import split_best, with_room_for_a_split
from hornbeam.learn.boosting.histogram.sums import plus, read_sums
from hornbeam.learn.boosting.histogram.workspace import (
    Interactions,
    Limits,
    Workspace,
    allocate,
    count_in,
    sums_of,
)
from hornbeam.runtime.arrays import copy_records
from hornbeam.runtime.jit import inline, kernel
from hornbeam.runtime.reference import by_reference
from hornbeam.runtime.team import leading, share


class HistogramGrower:
    """A `growers.Grower`. Any number of them may share one `Bins`."""

    def __init__(
        self, bins: Bins, limits: Limits, interactions: Interactions, directions: np.ndarray, team_size: int
    ) -> None:
        self._work = allocate(bins, limits, interactions, directions, team_size)
        self.gradients = self._work.gradients
        self.hessians = self._work.hessians
        self.leaves = self._work.leaves

    def team(self) -> AbstractContextManager[None]:
        return leading(self._work.board)

    def grow(self, seed: int) -> Draft:
        while not _grow(self._work, seed):
            self._work = with_room_for_a_split(self._work)
        return copy_draft(self._work)


def copy_draft(work: Workspace) -> Draft:
    growth = work.growth[0]
    n_nodes = growth["n_nodes"]
    return Draft(
        nodes=copy_records(work.nodes[:n_nodes]),
        pairs=copy_records(work.pairs[: growth["n_pairs"]]),
        newton_steps=work.steps[:n_nodes].copy(),
        gains=work.gains[:n_nodes].copy(),
    )


@kernel
def _grow(workspace: Workspace, seed: int) -> bool:
    """Grow a tree, or return False to go on when its pairs have more room."""
    work = by_reference(workspace)
    if not grow_best_first(work, seed):
        return False
    share(work.board, label_shard, (work,), len(work.spans))
    return True


@inline
def grow_best_first(work: Workspace, seed: int) -> bool:
    """Returns whether the tree is finished."""
    growth = work.growth[0]
    if not growth.n_waiting:
        open_root(work, seed)
    while growth.n_waiting and growth.n_nodes < len(work.nodes):
        if growth.n_pairs + len(work.goes_right) > len(work.pairs):
            return False
        if work.heap[0].histogram < 0:
            _restore_histogram(work)
        split_best(work)
        if is_sparse(work.bins):
            unpack_column(work, growth.split_column, growth.split_node)
        _search_children(work)
    growth.n_waiting = 0
    return True


@inline
def open_root(work: Workspace, seed: int) -> None:
    begin_tree(work, seed, add_up_rows(work))
    work.growth[0].by_shard = len(work.gradients) >= work.fewest_by_shard
    place_rows(work)
    root = work.pending[0]
    for shard in range(len(work.spans)):
        root.gradient, root.packed = plus(sums_of(root), read_sums(work.shard_sums, shard))
    if open_pending(work):
        fill_and_search(work)
    queue_pending(work)


@inline
def _search_children(work: Workspace) -> None:
    any_open = open_pending(work)
    work.growth[0].by_shard = any_open and count_in(work, sums_of(work.pending[0])) >= work.fewest_by_shard
    place_rows(work)
    if any_open:
        fill_and_search(work)
    queue_pending(work)


@inline
def _restore_histogram(work: Workspace) -> None:
    """Fill the best node's again, which was dropped to save memory."""
    work.heap[0].histogram = take_histogram(work)
    work.pending[0] = work.heap[0]
    work.growth[0].n_pending = 1
    work.growth[0].by_shard = False
    fill_and_search(work)
