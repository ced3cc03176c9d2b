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
from hornbeam.learn.boosting.histogram.partition import unpack_column
from hornbeam.learn.boosting.histogram.phases import (
    BEGIN,
    GATHER,
    LABEL,
    PARTITION,
    SEARCH,
    help_until_dismissed,
    run_phase,
)
from hornbeam.learn.boosting.histogram.splitting import split_best, with_room_for_a_split
from hornbeam.learn.boosting.histogram.sums import add_up, plus, read_sums
from hornbeam.learn.boosting.histogram.workspace import Interactions, Limits, Workspace, allocate, sums_of
from hornbeam.runtime.arrays import copy_records
from hornbeam.runtime.jit import inline, kernel, routine
from hornbeam.runtime.reference import by_reference
from hornbeam.runtime.team import helpers


class HistogramGrower:
    """A `booster.Grower`. Any number of them may share one `Bins`."""

    def __init__(
        self, bins: Bins, limits: Limits, interactions: Interactions, directions: np.ndarray, team_size: int
    ) -> None:
        self._work = allocate(bins, limits, interactions, directions, team_size)
        self.gradients = self._work.gradients
        self.hessians = self._work.hessians
        self.leaves = self._work.leaves

    def team(self) -> AbstractContextManager[None]:
        work = self._work
        return helpers(work.board, len(work.spans), lambda member: _grow_or_help(work, member, 0))

    def grow(self, seed: int) -> Draft:
        while not _grow_or_help(self._work, 0, seed):
            self._work = with_room_for_a_split(self._work)  # Helpers never touch the pairs, so need not know.
        return copy_draft(self._work)


def copy_draft(work: Workspace) -> Draft:
    growth = work.growth[0]
    n_nodes = growth["n_nodes"]
    return Draft(
        nodes=copy_records(work.nodes[:n_nodes]),
        pairs=work.pairs[: growth["n_pairs"]].copy(),
        newton_steps=work.steps[:n_nodes].copy(),
        gains=work.gains[:n_nodes].copy(),
    )


@kernel
def _grow_or_help(workspace: Workspace, member: int, seed: int) -> bool:
    """Member 0 grows a tree, or returns False to go on when its pairs have more room. The others help it."""
    work = by_reference(workspace)
    if member:
        help_until_dismissed(work, member)
        return True
    if not grow_best_first(work, seed):
        return False
    run_phase(work, LABEL)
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
        run_phase(work, PARTITION)
        _search_pending(work)
    growth.n_waiting = 0
    return True


@inline
def open_root(work: Workspace, seed: int) -> None:
    begin_tree(work, seed, add_up(work.gradients, work.hessians))
    run_phase(work, BEGIN)
    root = work.pending[0]
    for shard in range(len(work.spans)):
        root.gradient, root.packed = plus(sums_of(root), read_sums(work.shard_sums, shard))
    _search_pending(work)


@routine
def _search_pending(work: Workspace) -> None:
    if open_pending(work):
        run_phase(work, SEARCH)
    queue_pending(work)


@inline
def _restore_histogram(work: Workspace) -> None:
    """Fill the best node's again, which was dropped to save memory."""
    work.heap[0].histogram = take_histogram(work)
    work.pending[0] = work.heap[0]
    work.growth[0].n_pending = 1
    run_phase(work, GATHER)
    run_phase(work, SEARCH)
