"""Choosing a node's split among its columns."""

from collections.abc import Callable
from typing import TypeVar

from hornbeam.learn.cart.problem import Problem
from hornbeam.learn.cart.sample import across
from hornbeam.learn.cart.workspace import LANES, SplitInfo, Workspace
from hornbeam.learn.criteria import TINY
from hornbeam.runtime.jit import inline, unsigned
from hornbeam.runtime.random import draw_below

Source = TypeVar("Source")


@inline
def find_split(
    problem: Problem,
    work: Workspace,
    seed: int,
    search_batch: Callable[[Problem, Workspace, int, Source], None],
    source: Source,
) -> SplitInfo:
    """The best split of the summarised node. Its column is -1 if there is none.

    `search_batch(problem, work, n_lanes, source)` offers the cuts of the columns at `batch.positions`, and notes
    which are `varied` and `categorical`. One machine does so from the rows, and a cluster from histograms.

    As in scikit-learn, constant columns count toward `max_features`, but drawing goes on until one varies.
    A categorical column that cannot pay its penalty is as good as constant.
    """
    summary = work.summary[0]
    batch = work.batch[0]
    best = begin_search(problem, work)
    rules = problem.rules
    n_drawn = 0
    any_varied = False
    while n_drawn < len(problem.columns) and (n_drawn < rules.max_features or not any_varied):
        if not summary.inherits:
            _draw_batch(problem, work, seed, n_drawn)
        elif summary.n_batches < work.family[0].n_batches:
            work.batch[0] = work.kept_batches[summary.n_batches]
            summary.n_batches += 1
        else:
            break
        n_drawn = batch.n_drawn
        if not batch.n_lanes:
            continue
        search_batch(problem, work, batch.n_lanes, source)
        penalised = batch.categorical if rules.category_penalty else 0
        any_varied |= best.column >= 0 or batch.varied & ~penalised != 0
        if best.column >= 0 and best.gain >= summary.cost - summary.tie and not rules.l2:
            break  # Nothing can beat pure children.
    undo_draws(problem, work, n_drawn)
    return best


@inline
def begin_search(problem: Problem, work: Workspace) -> SplitInfo:
    """No split yet, with a gain just below the least that is allowed."""
    summary = work.summary[0]
    best = work.best[0]
    best.column = -1
    least = max(problem.rules.min_gain / summary.unit, problem.rules.min_gain_share * summary.cost)
    best.gain = least - 2 * summary.tie - TINY
    return best


@inline
def begin_column(problem: Problem, work: Workspace, position: int, to_beat: float) -> None:
    """Before a column offers its cuts. They must beat this gain, and the best split so far."""
    search = work.search[0]
    search.leading = False
    search.to_beat = max(to_beat, work.best[0].gain + work.summary[0].tie)
    search.direction = problem.directions[position]


@inline
def _draw_batch(problem: Problem, work: Workspace, seed: int, n_drawn: int) -> None:
    """Fill the lanes with the next columns that are not known to be constant. Past `max_features`, draw one."""
    batch = work.batch[0]
    positions = batch.positions
    constant = work.constant
    start, stop = _stretch_of(problem, work)
    n_lanes = 0
    n_wanted = max(problem.rules.max_features, n_drawn + 1)
    while n_drawn < n_wanted and n_lanes < LANES:
        position = draw_column(problem, work, seed, n_drawn)
        positions[unsigned(n_lanes)] = position
        may_vary = (start < constant[unsigned(position), 0]) | (stop > constant[unsigned(position), 1])
        n_lanes += int(may_vary)
        n_drawn += 1
    batch.n_lanes = n_lanes
    batch.n_drawn = n_drawn
    batch.inherited = False


@inline
def note_constant(problem: Problem, work: Workspace, position: int) -> None:
    """A column that is constant in a node is so in all nodes within its stretch.

    What a thread has noted decides the batches, and so the rounding. Monotonic bounds would take that up.
    """
    if not problem.rules.monotonic:
        work.constant[position, 0], work.constant[position, 1] = _stretch_of(problem, work)


@inline
def _stretch_of(problem: Problem, work: Workspace) -> tuple[int, int]:
    """Where the node starts and stops in its half."""
    summary = work.summary[0]
    start = min(summary.start, across(problem, summary.start))
    return start, start + summary.n_rows


@inline
def draw_column(problem: Problem, work: Workspace, seed: int, n_drawn: int) -> int:
    """The position of the next column that a node searches: one step of a Fisher-Yates shuffle."""
    shuffled = work.shuffled
    n_columns = len(problem.columns)
    if problem.rules.max_features < n_columns:
        other = n_drawn + draw_below(seed, n_drawn, n_columns - n_drawn)
        work.swaps[n_drawn] = other
        shuffled[n_drawn], shuffled[other] = shuffled[other], shuffled[n_drawn]
    return problem.columns[shuffled[n_drawn]]


@inline
def undo_draws(problem: Problem, work: Workspace, n_drawn: int) -> None:
    """So that the next node's draws depend on its seed alone."""
    if problem.rules.max_features < len(problem.columns):
        for place in range(n_drawn):
            work.shuffled[place] = place
            work.shuffled[work.swaps[place]] = work.swaps[place]
