"""Finding the best cut of entries in order, and keeping the best cut of all."""

import numpy as np

from hornbeam.data.keys import MISSING
from hornbeam.learn.cart.absolute import cost_cuts
from hornbeam.learn.cart.criteria import narrow_gain, wide_gain
from hornbeam.learn.cart.items import clear_left, move_left
from hornbeam.learn.cart.limits import both_positive, child_offsets, is_poisson, keeps_direction, makes_leaves
from hornbeam.learn.cart.workspace import ABSOLUTE, EXCESS, ROWS, WEIGHT, Problem, Workspace
from hornbeam.learn.sorting import item_of, key_of
from hornbeam.runtime.jit import Record, inline, routine


@routine
def scan(problem: Problem, work: Workspace, entries: np.ndarray, n: int) -> None:
    """Offer every cut between two keys, with the missing values on the right and then on the left.

    They come last, so the cut just before them is the split "is missing".
    """
    focus, tallies = work.focus[0], work.tallies
    absolute, wide = problem.rules.family == ABSOLUTE, focus.width > 0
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
                gain, scale = wide_gain(problem, work, weight) if between_keys else (0.0, 1.0)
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
