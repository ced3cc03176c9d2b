"""Choosing a node's split among its columns."""

from numba.cpython.unsafe.numbers import trailing_zeros

from hornbeam.learn.cart.batch import copy_lane, gather_batch
from hornbeam.learn.cart.bounds import open_buckets
from hornbeam.learn.cart.buckets import group_buckets
from hornbeam.learn.cart.categorical import group_categories, search_groups
from hornbeam.learn.cart.cuts import settle_lane, try_batch
from hornbeam.learn.cart.random_cuts import column_seed
from hornbeam.learn.cart.sample import across, sample_of
from hornbeam.learn.cart.scan import scan
from hornbeam.learn.cart.sorted_column import search_sorted
from hornbeam.learn.cart.workspace import LANES, Problem, Workspace
from hornbeam.learn.stored import note_places
from hornbeam.runtime.jit import Record, inline, unsigned
from hornbeam.runtime.random import draw_below


@inline
def find_split(problem: Problem, work: Workspace, seed: int) -> bool:
    """Leave the best split of a summarised node in `work.focus`. Returns whether there is one.

    As in scikit-learn, constant columns count toward `max_features`, but drawing goes on until one varies.
    A categorical column that cannot pay its penalty is as good as constant.
    """
    focus, batch, rules = work.focus[0], work.batch[0], problem.rules
    begin_search(problem, focus)
    if problem.keys.zero_key >= 0:
        note_places(work, sample_of(problem, work, 0).rows)
    n_drawn, any_varied = 0, False
    while n_drawn < len(problem.columns) and (n_drawn < rules.max_features or not any_varied):
        n_lanes, n_drawn = _draw_batch(problem, work, seed, n_drawn)
        if not n_lanes:
            continue
        _search_batch(problem, work, n_lanes, seed)
        _note_constants(problem, work, n_lanes)
        penalised = batch.categorical if rules.category_penalty else 0
        any_varied |= focus.column >= 0 or batch.varied & ~penalised != 0
        if focus.column >= 0 and focus.gain >= focus.cost - focus.tie and not rules.l2:
            break  # Nothing can beat pure children.
    undo_draws(problem, work, n_drawn)
    return focus.column >= 0


@inline
def _draw_batch(problem: Problem, work: Workspace, seed: int, n_drawn: int) -> tuple[int, int]:
    """Fill the lanes with the next columns that are not known to be constant. Past `max_features`, draw one.

    Returns how many lanes there are, and how many columns have been drawn by now.
    """
    positions, constant, (start, stop) = work.batch[0].positions, work.constant, _stretch_of(problem, work)
    n_lanes, n_wanted = 0, max(problem.rules.max_features, n_drawn + 1)
    while n_drawn < n_wanted and n_lanes < LANES:
        position = positions[unsigned(n_lanes)] = draw_column(problem, work, seed, n_drawn)
        n_lanes += (start < constant[unsigned(position), 0]) | (stop > constant[unsigned(position), 1])
        n_drawn += 1
    return n_lanes, n_drawn


@inline
def _note_constants(problem: Problem, work: Workspace, n_lanes: int) -> None:
    """A column that is constant in a node is so in all nodes within its stretch."""
    constant = ~work.batch[0].varied & ((1 << n_lanes) - 1)
    while constant:
        position, constant = work.batch[0].positions[trailing_zeros(constant)], constant & (constant - 1)
        work.constant[position, 0], work.constant[position, 1] = _stretch_of(problem, work)


@inline
def _stretch_of(problem: Problem, work: Workspace) -> tuple[int, int]:
    """Where the node starts and stops in its half."""
    start = min(work.focus[0].start, across(problem, work.focus[0].start))
    return start, start + work.focus[0].n_rows


@inline
def _search_batch(problem: Problem, work: Workspace, n_lanes: int, seed: int) -> None:
    """Try all lanes together, and then look closer at those that may hold the best cut, in their order."""
    focus, batch = work.focus[0], work.batch[0]
    focus.bar, focus.lane = focus.gain + focus.tie, -1
    gather_batch(problem, work, n_lanes)
    waiting = try_batch(problem, work, seed)
    reached = focus.bar
    while waiting:
        lane, waiting = trailing_zeros(waiting), waiting & (waiting - 1)
        position = batch.positions[lane]
        focus.leading, focus.bar = 0, max(reached, focus.gain + focus.tie)
        focus.direction = problem.directions[position]
        if batch.categorical >> lane & 1:
            if batch.filled >> lane & 1:
                n = group_buckets(work, lane)
            else:
                copy_lane(work, lane)
                n = group_categories(problem, work, batch.lows[lane], batch.highs[lane])
            search_groups(problem, work, n, column_seed(seed, position))
        elif batch.tried >> lane & 1:
            settle_lane(problem, work, lane)
            if batch.coarse >> lane & 1:
                scan(problem, work, work.entries, open_buckets(problem, work, lane))
        elif not search_sorted(problem, work, position, column_seed(seed, position)):
            batch.varied ^= 1 << lane
        if focus.leading:
            focus.column, focus.lane = position, lane


@inline
def begin_search(problem: Problem, focus: Record) -> None:
    focus.column, focus.gain = -1, problem.rules.min_gain / focus.unit - 2 * focus.tie - 1e-300


@inline
def draw_column(problem: Problem, work: Workspace, seed: int, n_drawn: int) -> int:
    """The position of the next column that a node searches."""
    shuffled, n_columns = work.shuffled, len(problem.columns)
    if problem.rules.max_features < n_columns:
        other = work.swaps[n_drawn] = n_drawn + draw_below(seed, n_drawn, n_columns - n_drawn)
        shuffled[n_drawn], shuffled[other] = shuffled[other], shuffled[n_drawn]
    return problem.columns[shuffled[n_drawn]]


@inline
def undo_draws(problem: Problem, work: Workspace, n_drawn: int) -> None:
    """So that the next node's draws depend on its seed alone."""
    while problem.rules.max_features < len(problem.columns) and n_drawn:
        n_drawn -= 1
        work.shuffled[n_drawn], work.shuffled[work.swaps[n_drawn]] = n_drawn, work.swaps[n_drawn]
