"""Growing one tree from histograms, best-first."""

import contextlib
from collections.abc import Iterator

import numpy as np

from hornbeam.learn.boosting.bins import Bins
from hornbeam.learn.boosting.buds import (
    begin_tree,
    copy_tree,
    finish_tree,
    open_pending,
    queue_pending,
    take_histogram,
)
from hornbeam.learn.boosting.rows import measure
from hornbeam.learn.boosting.sparse import unpack_column
from hornbeam.learn.boosting.splits import split_best, with_room_for_a_split
from hornbeam.learn.boosting.state import Limits, State, allocate
from hornbeam.learn.boosting.tasks import (
    BEGIN,
    GATHER,
    LABEL,
    PARTITION,
    SEARCH,
    help_until_dismissed,
    run_phase,
)
from hornbeam.model.tree import Tree
from hornbeam.runtime.jit import kernel_of_one_signature, routine
from hornbeam.runtime.reference import by_reference
from hornbeam.runtime.team import helpers


class HistogramGrower:
    """Grows trees on whatever `residuals` and `curvatures` hold, and leaves each row's leaf in `ends`."""

    def __init__(self, bins: Bins, limits: Limits, directions: np.ndarray, team_size: int) -> None:
        self._state = allocate(bins, limits, directions, team_size)
        self.residuals = self._state.residuals
        self.curvatures = self._state.curvatures
        self.ends = self._state.ends

    @contextlib.contextmanager
    def team(self) -> Iterator[None]:
        """Let the helpers join in every tree that is grown within this block."""
        state = self._state
        with helpers(state.board, len(state.spans), lambda member: _work(state, member, 0)):
            yield

    def grow(self, seed: int) -> Tree:
        """A tree of Newton steps, whose nodes weigh their rows and whose impurities add up its gains."""
        while not _work(self._state, 0, seed):  # Helpers never touch the pairs, so they need not know.
            self._state = with_room_for_a_split(self._state)
        return copy_tree(self._state)


@kernel_of_one_signature
def _work(fields: State, member: int, seed: int) -> bool:
    """Member 0 grows a tree, or returns False to go on when its pairs have more room. The others help."""
    state = by_reference(fields)
    if member:
        help_until_dismissed(state, member)
        return True
    job, pending, root = state.job[0], state.pending, state.pending[0]
    if not job.n_waiting:
        begin_tree(state, seed, *measure(state.residuals, state.curvatures))
        run_phase(state, BEGIN)
        for spans in state.spans:
            root.residual, root.packed = root.residual + spans[1, 0], root.packed + spans[1, 1]
        _search_pending(state, 1)
    while job.n_waiting and job.n_nodes < len(state.nodes):
        if job.n_pairs + len(state.goes_right) > len(state.pairs):
            return False
        if state.heap[0].histogram < 0:  # It was dropped to save memory.
            state.heap[0].histogram, job.n_filling = take_histogram(state), 1
            pending[0] = state.heap[0]
            run_phase(state, GATHER)
            run_phase(state, SEARCH)
        split_best(state)
        if len(state.bins.stored.zero_bins):
            unpack_column(state, job.column, job.splitting)
        run_phase(state, PARTITION)
        _search_pending(state, 2)
    run_phase(state, LABEL)
    finish_tree(state)
    return True


@routine
def _search_pending(state: State, n_pending: int) -> None:
    any_open = open_pending(state, n_pending)
    if any_open:
        run_phase(state, SEARCH)
    queue_pending(state, any_open)
