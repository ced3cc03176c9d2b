"""Finding the best cut of entries in order, and keeping the best cut of all."""

import numpy as np

from hornbeam.data.keys import MISSING
from hornbeam.learn.cart.constraints import child_offsets, gives_rates, keeps_direction, makes_leaves
from hornbeam.learn.cart.gains import has_many_logs, single_gain, slot_gain, x_log_x
from hornbeam.learn.cart.items import clear_left, move_left, row_slot
from hornbeam.learn.cart.mean_costs import cost_cuts_about_means
from hornbeam.learn.cart.median_costs import cost_cuts_about_medians
from hornbeam.learn.cart.problem import Problem
from hornbeam.learn.cart.workspace import COUNT, RESIDUAL, WEIGHT, Workspace
from hornbeam.learn.monotonic import clip
from hornbeam.learn.sorting import item_of, key_of, missing_first
from hornbeam.runtime.jit import inline, routine, signed
from hornbeam.runtime.lanes import lanes, quad


@routine
def scan(problem: Problem, work: Workspace, entries: np.ndarray, n: int) -> None:
    """Offer every cut between two keys, with the missing values on the right and then on the left.

    They come last, so the cut just before them is the split "is missing".
    """
    for missing_left in range(2):
        _scan_once(problem, work, entries, n, missing_left)
        if missing_left or key_of(entries[n - 1]) != MISSING:
            return
        n_present = n - 1
        while key_of(entries[n_present - 1]) == MISSING:
            n_present -= 1
        entries = missing_first(entries, n_present, n, work.spare_entries)


@inline
def _scan_once(problem: Problem, work: Workspace, entries: np.ndarray, n: int, missing_left: int) -> None:
    summary = work.summary[0]
    search = work.search[0]
    stats = work.item_stats
    by_rows = summary.by_rows
    has_slots = summary.n_slots > 0
    many_logs = has_many_logs(problem, summary)
    if problem.rules.criterion.uses_median:
        cost_cuts_about_medians(problem, work, entries)
    elif by_rows:
        cost_cuts_about_means(problem, work, entries)
    clear_left(work)
    n_rows = weight = residual = 0.0
    following = entries[0]
    for i in range(n - 1):
        current = following
        following = entries[i + 1]
        item = item_of(current)
        between_keys = key_of(current) != key_of(following)
        n_rows += stats[4 * item + COUNT]
        weight += stats[4 * item + WEIGHT]
        residual += stats[4 * item + RESIDUAL]
        if by_rows:
            gain = summary.cost - work.row_costs.costs[i]
            scale = 1.0
        elif has_slots:
            move_left(problem, work, item, 1.0)
            worth_it = between_keys
            if many_logs:
                rough_gain = _follow_entropy(problem, work, item, weight, i == 0)
                worth_it &= rough_gain > search.to_beat - 1e-9 * summary.weight
            gain, scale = slot_gain(problem, work, weight) if worth_it else (-np.inf, 1.0)
        else:
            gain, scale = single_gain(problem, summary, weight, residual, search.to_beat)
        if between_keys & (gain > search.to_beat * scale):
            offer(problem, work, gain / scale, key_of(current), missing_left, n_rows, weight, residual, i)


@inline
def _follow_entropy(problem: Problem, work: Workspace, item: int, weight: float, anew: bool) -> float:
    """The gain but for rounding, once an item has moved left.

    With f(x) = x log x, a side costs f(its weight) less f of each class's. A row changes only its own class.
    """
    summary = work.summary[0]
    search = work.search[0]
    terms = work.by_slot
    first = 0
    stop = summary.n_slots
    if anew:
        search.entropy_terms = 0.0
    elif item >= work.first_row:
        first = row_slot(problem, work, signed(work.item_rows[item - work.first_row]), 0)[0]
        stop = first + 1
    parts = (0.0, 0.0, 0.0, 0.0)
    for slot in range(first, stop):
        left = work.left[slot]
        right = summary.weight * work.means[slot] - left
        parts = lanes(x_log_x(quad(left, right, weight, summary.weight - weight)))
        search.entropy_terms += parts[0] + parts[1] - (0.0 if anew else terms[slot])
        terms[slot] = parts[0] + parts[1]
    return summary.cost + search.entropy_terms - parts[2] - parts[3]


@routine
def offer(
    problem: Problem,
    work: Workspace,
    gain: float,
    cut: int,
    missing_left: int,
    n_rows: float,
    weight: float,
    residual: float,
    place: int,
) -> None:
    """Make a cut that gains enough the best one, if the rules allow it. The sums are of its left side."""
    summary = work.summary[0]
    search = work.search[0]
    best = work.best[0]
    if cut == MISSING:  # "Is missing", the wrong way round.
        return
    if search.leading and gain <= best.gain + summary.tie and cut >= best.cut:  # It ties with a lower cut.
        return
    allowed = makes_leaves(problem, summary, n_rows, weight)
    left, right = child_offsets(summary, weight, residual)
    if summary.by_rows:
        left = work.row_costs.left[place]
        right = work.row_costs.right[place]
    elif problem.rules.criterion.predicts_rates:
        for output in range(problem.n_outputs):
            own = work.left[output] if summary.n_slots else residual
            allowed &= gives_rates(problem, summary.weight, work.means[output], weight, own)
    if allowed and keeps_direction(summary, float(search.direction), left, right):
        keep(work, gain, cut, missing_left, weight, (left + right) / 2)


@inline
def keep(work: Workspace, gain: float, cut: int, missing_left: int, weight: float, offset: float) -> None:
    """Make a cut the best. Its children's values lie, on average, `offset` above the node's."""
    summary = work.summary[0]
    best = work.best[0]
    work.search[0].leading = True
    work.search[0].to_beat = gain - summary.tie
    best.gain = gain
    best.cut = cut
    best.missing_left = missing_left
    best.left_weight = weight
    if not summary.by_rows:  # One child lies on each side of the mean, whatever rounding says.
        offset = clip(offset, -summary.reach_down / 2, summary.reach_up / 2)
    best.middle = summary.mean + offset
