"""Finding the best cut of entries in order, and keeping the best cut of all."""

import numpy as np

from hornbeam.data.keys import MISSING
from hornbeam.learn.cart.absolute import cost_cuts
from hornbeam.learn.cart.criteria import has_many_logs, narrow_gain, wide_gain, x_log_x
from hornbeam.learn.cart.items import clear_left, move_left, row_slot
from hornbeam.learn.cart.limits import both_positive, child_offsets, is_poisson, keeps_direction, makes_leaves
from hornbeam.learn.cart.workspace import ABSOLUTE, EXCESS, ROWS, WEIGHT, Problem, Workspace
from hornbeam.learn.sorting import item_of, key_of
from hornbeam.runtime.jit import Record, inline, routine, signed
from hornbeam.runtime.lanes import lanes, quad


@routine
def scan(problem: Problem, work: Workspace, entries: np.ndarray, n: int) -> None:
    """Offer every cut between two keys, with the missing values on the right and then on the left.

    They come last, so the cut just before them is the split "is missing".
    """
    focus, tallies = work.focus[0], work.tallies
    absolute, wide = problem.rules.family == ABSOLUTE, focus.width > 0
    many_logs = has_many_logs(problem, focus)
    for missing_left in range(2):
        if absolute:
            cost_cuts(problem, work, entries)
        clear_left(work)
        n_rows, weight, excess, following = 0.0, 0.0, 0.0, entries[0]
        for i in range(n - 1):
            current, following = following, entries[i + 1]
            item, between_keys = item_of(current), key_of(current) != key_of(following)
            n_rows += tallies[4 * item + ROWS]
            weight += tallies[4 * item + WEIGHT]
            excess += tallies[4 * item + EXCESS]
            if wide:
                move_left(problem, work, item, 1.0)
                worth_it = between_keys
                if many_logs:
                    worth_it &= (
                        _follow_entropy(problem, work, item, weight, i == 0) > focus.bar - 1e-9 * focus.weight
                    )
                gain, scale = wide_gain(problem, work, weight) if worth_it else (-np.inf, 1.0)
            elif absolute:
                gain, scale = focus.cost - work.medians.costs[i], 1.0
            else:
                gain, scale = narrow_gain(problem, focus, weight, excess)
            if between_keys & (gain > focus.bar * scale):
                offer(problem, work, gain / scale, key_of(current), missing_left, n_rows, weight, excess, i)

        if missing_left or key_of(entries[n - 1]) != MISSING:
            return
        n_present = n - 1
        while key_of(entries[n_present - 1]) == MISSING:
            n_present -= 1
        for i in range(n):
            work.spare_entries[i] = entries[i + n_present if i + n_present < n else i + n_present - n]
        entries = work.spare_entries


@inline
def _follow_entropy(problem: Problem, work: Workspace, item: int, weight: float, anew: bool) -> float:
    """The gain but for rounding, once an item has moved left.

    With f(x) = x log x, a side costs f(its weight) less f of each class's. A row changes only its own class.
    """
    focus, terms, first, stop = work.focus[0], work.by_slot, 0, work.focus[0].n_slots
    if anew:
        focus.terms = 0.0
    elif item >= work.first_row:
        first = row_slot(problem, work, signed(work.listed[item - work.first_row]), 0)[0]
        stop = first + 1
    parts = (0.0, 0.0, 0.0, 0.0)
    for slot in range(first, stop):
        left = work.left[slot]
        parts = lanes(
            x_log_x(quad(left, focus.weight * work.means[slot] - left, weight, focus.weight - weight))
        )
        focus.terms += parts[0] + parts[1] - (0.0 if anew else terms[slot])
        terms[slot] = parts[0] + parts[1]
    return focus.cost + focus.terms - parts[2] - parts[3]


@routine
def offer(
    problem: Problem,
    work: Workspace,
    gain: float,
    cut: int,
    missing_left: int,
    n_rows: float,
    weight: float,
    excess: float,
    place: int,
) -> None:
    """Make a cut that passed the bar the best one, if the rules allow it. The sums are of its left side."""
    focus = work.focus[0]
    if cut == MISSING or (focus.leading and gain <= focus.gain + focus.tie and cut >= focus.cut):
        return  # The first is "is missing" the wrong way round; the second ties with a lower cut.
    allowed = makes_leaves(problem, focus, n_rows, weight, excess)
    for output in range(focus.n_slots if is_poisson(problem) else 0):
        allowed &= both_positive(
            focus.weight * work.means[output], weight * work.means[output] + work.left[output]
        )
    left, right = child_offsets(focus, weight, excess)
    if problem.rules.family == ABSOLUTE:
        left, right = work.medians.left[place], work.medians.right[place]
    if allowed and keeps_direction(focus, float(focus.direction), left, right):
        keep(focus, gain, cut, missing_left, weight, (left + right) / 2)


@inline
def keep(focus: Record, gain: float, cut: int, missing_left: int, weight: float, offset: float) -> None:
    focus.leading, focus.gain, focus.bar = 1, gain, gain - focus.tie
    focus.cut, focus.missing_left, focus.left_weight = cut, missing_left, weight
    focus.between = min(max(focus.mean + offset, focus.floor), focus.ceiling)
