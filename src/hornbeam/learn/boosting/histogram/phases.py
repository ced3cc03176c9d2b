"""The phases of growing a tree, and how the team shares each."""

from hornbeam.learn.boosting.histogram.bins import is_sparse
from hornbeam.learn.boosting.histogram.categories import search_categories
from hornbeam.learn.boosting.histogram.fill import (
    fill_group,
    fill_sparse_group,
    gather_shard,
    subtract_sibling,
)
from hornbeam.learn.boosting.histogram.partition import begin_shard, label_shard, partition_shard
from hornbeam.learn.boosting.histogram.search import search_ordered
from hornbeam.learn.boosting.histogram.workspace import Workspace
from hornbeam.runtime.jit import inline, routine
from hornbeam.runtime.team import DISMISSED, await_signal, await_tasks, claim, post, report, tasks_in

BEGIN, PARTITION, GATHER, LABEL, SEARCH = range(5)
"""SEARCH has a task for each group of columns, and the others one for each shard of rows."""


@inline
def run_phase(work: Workspace, phase: int) -> None:
    work.growth[0].phase = phase
    signal = post(work.board, len(work.bins.groups) if phase == SEARCH else len(work.spans))
    _take_tasks(work, signal, 0)
    await_tasks(work.board, signal)


@inline
def help_until_dismissed(work: Workspace, member: int) -> None:
    signal = await_signal(work.board, 0)
    while signal != DISMISSED:
        _take_tasks(work, signal, member)
        signal = await_signal(work.board, signal)


@routine
def _take_tasks(work: Workspace, signal: int, member: int) -> None:
    """Each member starts on the tasks whose data its cache still holds, and then helps the others."""
    n_tasks = tasks_in(signal)
    team_size = len(work.spans)
    n_done = 0
    for turn in range(n_tasks):
        task = (n_tasks * member // team_size + turn) % n_tasks
        if team_size > 1 and not claim(work.board, signal, task):
            continue
        phase = work.growth[0].phase
        if phase == BEGIN:
            begin_shard(work, task)
        elif phase == LABEL:
            label_shard(work, task)
        elif phase != SEARCH:
            if phase == PARTITION:
                partition_shard(work, task)
            gather_shard(work, task)
        elif work.tree_fields[task]:
            if is_sparse(work.bins):
                fill_sparse_group(work, task, work.pending[0])
            else:
                fill_group(work, task, work.pending[0], member)
            search_group(work, task, member)
        n_done += 1
    if n_done:
        report(work.board, n_done)


@inline
def search_group(work: Workspace, group: int, member: int) -> None:
    """Find each column's best split for the pending nodes, once the first has its histogram."""
    n_pending = work.growth[0].n_pending
    first = work.bins.groups[group].first_column
    for column in range(first, first + work.bins.groups[group].n_columns):
        if n_pending == 2 and work.tree_columns[column]:
            subtract_sibling(work, column)
        for turn in range(n_pending):
            if not work.node_columns[turn, column]:
                continue
            if work.bins.columns[column].categorical:
                found = search_categories(work, work.pending[turn], column, member)
            else:
                found = search_ordered(work, work.pending[turn], column)
            stored = work.best_splits[column, turn]
            stored.gain, stored.cut, stored.missing_left, stored.from_top = found
