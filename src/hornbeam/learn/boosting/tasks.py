"""The phases of growing a tree, and how the team shares each."""

from hornbeam.learn.boosting.rows import begin_shard, fill_group, gather_shard, label_shard, partition_shard
from hornbeam.learn.boosting.search import search_categories, search_ordered
from hornbeam.learn.boosting.sparse import fill_sparse_group
from hornbeam.learn.boosting.state import State
from hornbeam.runtime.jit import inline, routine
from hornbeam.runtime.team import DISMISSED, await_signal, await_tasks, claim, post, report, tasks_in

BEGIN, PARTITION, GATHER, LABEL, SEARCH = range(5)
"""SEARCH has a task for each group of columns, and the others one for each shard of rows."""


@inline
def run_phase(state: State, phase: int) -> None:
    state.job[0].phase = phase
    signal = post(state.board, len(state.bins.groups) if phase == SEARCH else len(state.spans))
    _take_tasks(state, signal, 0)
    await_tasks(state.board, signal)


@inline
def help_until_dismissed(state: State, member: int) -> None:
    signal = await_signal(state.board, 0)
    while signal != DISMISSED:
        _take_tasks(state, signal, member)
        signal = await_signal(state.board, signal)


@routine
def _take_tasks(state: State, signal: int, member: int) -> None:
    """Each member starts on its own share, whose data its cache still holds, and then helps the others."""
    n_tasks, n_done, team_size = tasks_in(signal), 0, len(state.spans)
    for turn in range(n_tasks):
        task = (n_tasks * member // team_size + turn) % n_tasks
        if team_size > 1 and not claim(state.board, signal, task):
            continue
        phase = state.job[0].phase
        if phase == BEGIN:
            begin_shard(state, task)
        elif phase == PARTITION:
            partition_shard(state, task)
            gather_shard(state, task)
        elif phase == GATHER:
            gather_shard(state, task)
        elif phase == LABEL:
            label_shard(state, task)
        else:
            if state.bins.groups[task].n_lanes:
                fill_group(state, task, state.pending[0], member)
            else:
                fill_sparse_group(state, task, state.pending[0])
            search_group(state, task, member)
        n_done += 1
    if n_done:
        report(state.board, n_done)


@inline
def search_group(state: State, index: int, member: int) -> None:
    """The first pending bud's histogram has been filled. The second holds their parent's: subtract."""
    job, group, pending = state.job[0], state.bins.groups[index], state.pending
    for place in range(group.first_column, group.first_column + group.n_columns):
        column = state.bins.columns[place]
        if job.n_filling == 2:
            start, stop = 2 * column.first_bin, 2 * (column.first_bin + column.n_bins)
            smaller = state.histograms[pending[0].histogram, start:stop]
            larger = state.histograms[pending[1].histogram, start:stop]
            for at in range(len(larger)):
                larger[at] -= smaller[at]
        for turn in range(job.n_filling):
            if not state.drawn[turn, place]:
                state.found[place, turn] = 0
            elif column.categorical:
                state.found[place, turn] = search_categories(state, pending[turn], place, member)
            else:
                state.found[place, turn] = search_ordered(state, pending[turn], place)
