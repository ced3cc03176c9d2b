"""Growing a draft, with its subtrees shared among threads."""

from dataclasses import dataclass

import numpy as np

from hornbeam.learn.multiway.ordering import begin_search, weigh_rows
from hornbeam.learn.multiway.partition import (
    DRAFT_NODE,
    Draft,
    Walk,
    begin_walk,
    can_step,
    divide,
    enlarged,
    visit_next_child,
)
from hornbeam.learn.multiway.search import SIZE_ROUNDING, choose, score_column
from hornbeam.learn.multiway.workspace import Problem, Workspace, allocate
from hornbeam.runtime.jit import Record, inline, kernel
from hornbeam.runtime.reference import by_reference
from hornbeam.runtime.threads import count_threads, run_tasks, stop_if_cancelled

EFFORT = 10_000_000
"""The values that a kernel reads before it pauses for Ctrl-C: some tens of milliseconds."""

_VALUES_WORTH_A_TASK = 40_000
_TASKS = 32
_DIVIDED = -1  # A visit's other stages count the columns that have been searched.


@dataclass
class _Subtree:
    """A part of the tree that has its own rows and nodes."""

    path: tuple[int, ...]  # The node that it replaces in each subtree above it.
    depth: int
    walk: Walk
    work: Workspace | None


def grow(problem: Problem, rows: np.ndarray, n_jobs: int | None, in_subtrees: bool) -> Draft:
    """Which subtrees there are does not depend on the threads, so neither does the tree."""
    least_rows = max(len(rows) // _TASKS, _VALUES_WORTH_A_TASK // len(problem.columns), 64)
    if not in_subtrees or len(rows) < 2 * least_rows:
        least_rows = len(rows)
        n_jobs = 1
    subtrees = [_begin_subtree(problem, (), 0, rows, 1.0)]

    def advance(subtree: _Subtree) -> list[_Subtree]:
        work = subtree.work
        assert work is not None
        while subtree.walk.progress["n_visits"][0]:
            stop_if_cancelled()
            subtree.walk = walk = enlarged(subtree.walk)
            if _grow(problem, work, walk, subtree.depth, least_rows, EFFORT):
                n_above = int(walk.progress["n_visits"][0])
                node, start, stop, *_ = walk.visits[n_above].tolist()
                own = work.rows[start:stop]
                detached = _begin_subtree(
                    problem, (*subtree.path, node), subtree.depth + n_above, own, work.fractions[own]
                )
                subtrees.append(detached)
                return [detached, subtree]
        subtree.work = None
        return []

    run_tasks(advance, subtrees[:1], count_threads(n_jobs))
    return _join(sorted(subtrees, key=lambda subtree: subtree.path))


def search_root(problem: Problem, rows: np.ndarray, fractions: np.ndarray) -> tuple[np.ndarray, float, int]:
    """Every column's candidate for these rows, their average gain, and the winner's place or -1."""
    work = allocate(problem, rows, fractions)
    problem = problem._replace(rules=problem.rules._replace(exhaustive=True))
    winner = _search_root(problem, work, np.empty(problem.n_classes))
    return work.candidates, float(work.current["average_gain"][0]), winner


def _begin_subtree(
    problem: Problem, path: tuple[int, ...], depth: int, rows: np.ndarray, fractions: np.ndarray | float
) -> _Subtree:
    nothing = Draft(np.empty(0, DRAFT_NODE), np.empty((0, problem.n_classes)))
    return _Subtree(path, depth, begin_walk(nothing, len(rows)), allocate(problem, rows, fractions))


def _join(subtrees: list[_Subtree]) -> Draft:
    """Put the subtrees end to end, and copy each one's root over the node that it grew from."""
    parts = [subtree.walk.draft() for subtree in subtrees]
    if len(parts) == 1:
        return parts[0]
    nodes = np.concatenate([part.nodes.view(np.uint8) for part in parts]).view(DRAFT_NODE)
    sums = np.concatenate([part.sums for part in parts])
    starts = {}
    start = 0
    for subtree, part in zip(subtrees, parts, strict=True):
        starts[subtree.path] = start
        nodes["first_child"][start : start + len(part.nodes)] += start
        if subtree.path:
            stub = starts[subtree.path[:-1]] + subtree.path[-1]
            nodes["category"][start] = nodes["category"][stub]
            nodes[stub] = nodes[start]
            sums[stub] = sums[start]
        start += len(part.nodes)
    return Draft(nodes, sums)


@kernel
def _grow(
    problem_fields: Problem,
    work_fields: Workspace,
    walk_fields: Walk,
    depth: int,
    least_rows: int,
    effort: int,
) -> bool:
    """Grow for a while. Returns True if it left the visit just past the last for another task to make."""
    problem = by_reference(problem_fields)
    work = by_reference(work_fields)
    walk = by_reference(walk_fields)
    rules = problem.rules
    progress = walk.progress[0]
    while effort > 0 and can_step(work, walk):
        visit = walk.visits[progress.n_visits - 1]
        node = walk.nodes[visit.node]
        rows = work.rows[visit.start : visit.stop]
        if visit.stage == _DIVIDED:
            if not visit_next_child(problem, work, walk, visit):
                progress.n_visits -= 1
            elif _is_worth_a_task(walk, visit, least_rows):
                progress.n_visits -= 1
                return True
            continue

        if visit.stage == 0:
            effort -= len(rows)
            node.size = weigh_rows(problem, work, rows, walk.sums[visit.node])
            begin_search(problem, work, rows, walk.sums[visit.node])
            small = node.size < 2 * rules.min_leaf_size - SIZE_ROUNDING
            if small or work.current[0].n_classes < 2 or depth + progress.n_visits > rules.max_depth:
                progress.n_visits -= 1
                continue
        while visit.stage < len(problem.columns) and effort > 0:
            effort -= _search_unless_constant(problem, work, walk, visit.stage, rows)
            visit.stage += 1
        if visit.stage == len(problem.columns):
            visit.stage = _DIVIDED
            if not (_take_winner(problem, work, node) and divide(problem, work, walk, visit)):
                progress.n_visits -= 1
    return False


@inline
def _is_worth_a_task(walk: Walk, parent: Record, least_rows: int) -> bool:
    """Whether the child just entered is large, but has at most half the rows, so that few are copied often."""
    child = walk.visits[walk.progress[0].n_visits - 1]
    n_known = parent.stop - parent.start - parent.n_spreading
    return least_rows <= child.stop - child.start and 2 * walk.nodes[child.node].n_known <= n_known


@inline
def _search_unless_constant(
    problem: Problem, work: Workspace, walk: Walk, place: int, rows: np.ndarray
) -> int:
    """Returns the effort spent."""
    depth = walk.progress[0].n_visits - 1
    constant = work.constant[place]
    found = work.candidates[place]
    if constant.depth <= depth and walk.visits[constant.depth].node == constant.node:
        found.admitted = False
        return 1
    position = problem.columns[place]
    score_column(problem, work, position, rows, found)
    if not found.varies:
        constant.depth = depth
        constant.node = walk.visits[depth].node
    return min(len(rows), problem.keys.columns[position].n_stored) + work.current[0].n_classes + 16


@inline
def _take_winner(problem: Problem, work: Workspace, node: Record) -> bool:
    place = choose(problem, work)
    if place >= 0:
        found = work.candidates[place]
        node.column = problem.columns[place]
        node.cut = found.cut
        node.next_key = found.next_key
        node.missing_left = found.missing_left
    return place >= 0


@kernel
def _search_root(problem_fields: Problem, work_fields: Workspace, sums: np.ndarray) -> int:
    problem = by_reference(problem_fields)
    work = by_reference(work_fields)
    weigh_rows(problem, work, work.rows, sums)
    begin_search(problem, work, work.rows, sums)
    if work.current[0].n_classes > 1:
        for place in range(len(problem.columns)):
            score_column(problem, work, problem.columns[place], work.rows, work.candidates[place])
    return choose(problem, work)
