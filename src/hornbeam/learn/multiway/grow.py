"""Growing a sapling, with its branches shared among threads."""

from dataclasses import dataclass

import numpy as np

from hornbeam.learn.multiway.cells import focus_on, weigh_rows
from hornbeam.learn.multiway.search import SIZE_ROUNDING, choose, score_column
from hornbeam.learn.multiway.walk import (
    TWIG,
    Sapling,
    Walk,
    begin_walk,
    can_step,
    divide,
    enlarged,
    visit_next_child,
)
from hornbeam.learn.multiway.workspace import Problem, Workspace, allocate
from hornbeam.runtime.jit import Record, inline, kernel, kernel_of_one_signature
from hornbeam.runtime.reference import by_reference
from hornbeam.runtime.threads import count_threads, run_tasks, stop_if_cancelled

EFFORT = 10_000_000
"""The cells that a kernel reads before it pauses for Ctrl-C: some tens of milliseconds."""

_CELLS_WORTH_A_TASK = 40_000
_TASKS = 32
_DIVIDED = -1  # A visit's other stages count the columns that have been searched.


@dataclass
class _Branch:
    """A part of the tree that has its own rows and twigs."""

    path: tuple[int, ...]  # The twig that it replaces in each branch above it.
    depth: int
    walk: Walk
    work: Workspace | None


def grow(problem: Problem, rows: np.ndarray, n_jobs: int | None, in_branches: bool) -> Sapling:
    """Which branches there are does not depend on the threads, so neither does the tree."""
    least_rows = max(len(rows) // _TASKS, _CELLS_WORTH_A_TASK // len(problem.columns), 64)
    if not in_branches or len(rows) < 2 * least_rows:
        least_rows, n_jobs = len(rows), 1
    branches = [_sprout(problem, (), 0, rows, 1.0)]

    def advance(branch: _Branch) -> list[_Branch]:
        work = branch.work
        assert work is not None
        while branch.walk.progress["n_visits"][0]:
            stop_if_cancelled()
            branch.walk = walk = enlarged(branch.walk)
            if _grow(problem, work, walk, branch.depth, least_rows, EFFORT):
                n_above = int(walk.progress["n_visits"][0])
                twig, start, stop, *_ = walk.visits[n_above].tolist()
                own = work.rows[start:stop]
                offshoot = _sprout(
                    problem, (*branch.path, twig), branch.depth + n_above, own, work.shares[own]
                )
                branches.append(offshoot)
                return [offshoot, branch]
        branch.work = None
        return []

    run_tasks(advance, branches[:1], count_threads(n_jobs))
    return _join(sorted(branches, key=lambda branch: branch.path))


def search_root(problem: Problem, rows: np.ndarray, shares: np.ndarray) -> tuple[np.ndarray, float, int]:
    """Every column's candidate for these rows, their average gain, and the winner's place or -1."""
    work = allocate(problem, rows, shares)
    problem = problem._replace(rules=problem.rules._replace(thorough=True))
    winner = _search_root(problem, work, np.empty(problem.n_classes))
    return work.candidates, float(work.focus["average_gain"][0]), winner


def _sprout(
    problem: Problem, path: tuple[int, ...], depth: int, rows: np.ndarray, shares: np.ndarray | float
) -> _Branch:
    nothing = Sapling(np.empty(0, TWIG), np.empty((0, problem.n_classes)))
    return _Branch(path, depth, begin_walk(nothing, len(rows)), allocate(problem, rows, shares))


def _join(branches: list[_Branch]) -> Sapling:
    """Put the branches end to end, and copy each one's root over the twig that it grew from."""
    parts = [branch.walk.sapling() for branch in branches]
    if len(parts) == 1:
        return parts[0]
    twigs = np.concatenate([part.twigs.view(np.uint8) for part in parts]).view(TWIG)
    sums, starts, start = np.concatenate([part.sums for part in parts]), {}, 0
    for branch, part in zip(branches, parts, strict=True):
        starts[branch.path] = start
        twigs["first_child"][start : start + len(part.twigs)] += start
        if branch.path:
            stub = starts[branch.path[:-1]] + branch.path[-1]
            twigs["category"][start] = twigs["category"][stub]
            twigs[stub], sums[stub] = twigs[start], sums[start]
        start += len(part.twigs)
    return Sapling(twigs, sums)


@kernel_of_one_signature
def _grow(
    problem_fields: Problem,
    work_fields: Workspace,
    walk_fields: Walk,
    depth: int,
    least_rows: int,
    effort: int,
) -> bool:
    """Grow for a while. Returns True if it left the visit just past the last for another task to make."""
    problem, work, walk = by_reference(problem_fields), by_reference(work_fields), by_reference(walk_fields)
    rules, progress = problem.rules, walk.progress[0]
    while effort > 0 and can_step(work, walk):
        visit = walk.visits[progress.n_visits - 1]
        twig, rows = walk.twigs[visit.twig], work.rows[visit.start : visit.stop]
        if visit.stage == _DIVIDED:
            if not visit_next_child(problem, work, walk, visit):
                progress.n_visits -= 1
            elif _is_worth_a_task(walk, visit, least_rows):
                progress.n_visits -= 1
                return True
            continue

        if visit.stage == 0:
            effort -= len(rows)
            twig.size = weigh_rows(problem, work, rows, walk.sums[visit.twig])
            focus_on(problem, work, rows, walk.sums[visit.twig])
            small = twig.size < 2 * rules.min_leaf_size - SIZE_ROUNDING
            if small or work.focus[0].n_classes < 2 or depth + progress.n_visits > rules.max_depth:
                progress.n_visits -= 1
                continue
        while visit.stage < len(problem.columns) and effort > 0:
            effort -= _search_unless_constant(problem, work, walk, visit.stage, rows)
            visit.stage += 1
        if visit.stage == len(problem.columns):
            visit.stage = _DIVIDED
            if not (_take_winner(problem, work, twig) and divide(problem, work, walk, visit)):
                progress.n_visits -= 1
    return False


@inline
def _is_worth_a_task(walk: Walk, parent: Record, least_rows: int) -> bool:
    """Whether the child just entered is large, but has at most half the rows, so that few are copied often."""
    child = walk.visits[walk.progress[0].n_visits - 1]
    n_known = parent.stop - parent.start - parent.n_spreading
    return least_rows <= child.stop - child.start and 2 * walk.twigs[child.twig].n_known <= n_known


@inline
def _search_unless_constant(
    problem: Problem, work: Workspace, walk: Walk, place: int, rows: np.ndarray
) -> int:
    """Returns the effort spent."""
    depth, constant, found = walk.progress[0].n_visits - 1, work.constant[place], work.candidates[place]
    if constant.depth <= depth and walk.visits[constant.depth].twig == constant.twig:
        found.admitted = False
        return 1
    score_column(problem, work, problem.columns[place], rows, found)
    if not found.varies:
        constant.depth, constant.twig = depth, walk.visits[depth].twig
    return (
        min(len(rows), problem.keys.columns[problem.columns[place]].n_stored) + work.focus[0].n_classes + 16
    )


@inline
def _take_winner(problem: Problem, work: Workspace, twig: Record) -> bool:
    place = choose(problem, work)
    if place >= 0:
        found, twig.column = work.candidates[place], problem.columns[place]
        twig.cut, twig.next_key, twig.missing_left = found.cut, found.next_key, found.missing_left
    return place >= 0


@kernel
def _search_root(problem_fields: Problem, work_fields: Workspace, sums: np.ndarray) -> int:
    problem, work = by_reference(problem_fields), by_reference(work_fields)
    weigh_rows(problem, work, work.rows, sums)
    focus_on(problem, work, work.rows, sums)
    for place in range(len(problem.columns) if work.focus[0].n_classes > 1 else 0):
        score_column(problem, work, problem.columns[place], work.rows, work.candidates[place])
    return choose(problem, work)
