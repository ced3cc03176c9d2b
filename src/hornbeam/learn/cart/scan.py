"""Finding the best cut of entries in order. Leaf sizes, constraints, ties and the missing side live here."""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from hornbeam.data.keys import MISSING
from hornbeam.learn.cart.absolute import cost_cuts
from hornbeam.learn.cart.criteria import narrow_gain, wide_gain
from hornbeam.learn.cart.workspace import ABSOLUTE, EXCESS, FEW_ROWS, LOGS, ROWS, WEIGHT, Problem, Workspace
from hornbeam.learn.sorting import item_of, key_of
from hornbeam.model.tree import TIE
from hornbeam.runtime.jit import inline, routine, signed, unsigned
from hornbeam.runtime.simd import add_unless_above, lanes, lanes_above, load, load_octet, quad, store

_NONE_OR_ALL = np.repeat([0.0, 1.0], 4)
_ONE_LANE = np.array([0.0, 0, 0, 1, 0, 0, 0])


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


@inline
def scan_few(problem: Problem, work: Workspace, high: int) -> None:
    """The same for a few rows of a node that is not wide, with none missing, without sorting them.

    Each row's key is a cut, and eight cuts at a time add up all rows at or below them.
    """
    focus, keys, tried, n = work.focus[0], work.keys, work.tried, work.focus[0].n_rows
    tallies, passed = work.tallies[4 * work.first_row :], 0
    for start in range(0, n, 8):
        cuts = load_octet(keys, start)
        weights = excesses = cuts * 0.0
        for i in range(n):
            key = float(keys[i])
            weights = add_unless_above(weights, tallies[4 * i + WEIGHT], key, cuts)
            excesses = add_unless_above(excesses, tallies[4 * i + EXCESS], key, cuts)
        gains, scales = narrow_gain(problem, focus, weights, excesses)
        passed |= (lanes_above(gains, scales * focus.bar) & lanes_above(float(high), cuts)) << start
        store(tried, start, gains / scales)
        store(tried, FEW_ROWS + start, weights)
        store(tried, 2 * FEW_ROWS + start, excesses)

    passed &= (1 << n) - 1
    while passed:  # The greatest gain first, so that the others seldom need an offer.
        best, waiting = trailing_zeros(passed), passed & (passed - 1)
        while waiting:
            i, waiting = trailing_zeros(waiting), waiting & (waiting - 1)
            best = i if tried[i] > tried[best] else best
        cut, n_left = signed(keys[best]), 0.0
        for i in range(n if problem.rules.min_leaf_rows > 1 else 0):
            n_left += keys[i] <= cut
        offer(
            problem, work, tried[best], cut, 0, n_left, tried[FEW_ROWS + best], tried[2 * FEW_ROWS + best], 0
        )
        still = 0
        for start in range(0, n, 8):
            cuts = load_octet(keys, start)
            other_cuts = lanes_above(cuts, float(cut)) | lanes_above(float(cut), cuts)
            still |= (lanes_above(load_octet(tried, start), focus.bar) & other_cuts) << start
        passed &= still


@inline
def scan_one(problem: Problem, work: Workspace, cut: int) -> None:
    """Offer a single cut of a node that is not wide, with no value missing."""
    focus, keys, first = work.focus[0], work.keys, 4 * work.first_row
    left = quad(0.0, 0.0, 0.0, 0.0)
    for i in range(focus.n_rows):
        left += load(work.tallies, first + 4 * i) * load(_NONE_OR_ALL, 4 * (keys[i] <= cut))  # No branch.
    tally = lanes(left)
    gain, scale = narrow_gain(problem, focus, tally[WEIGHT], tally[EXCESS])
    if gain > focus.bar * scale:
        offer(problem, work, gain / scale, cut, 0, tally[ROWS], tally[WEIGHT], tally[EXCESS], 0)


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
    focus, rules = work.focus[0], problem.rules
    if cut == MISSING or (focus.leading and gain <= focus.gain + focus.tie and cut >= focus.cut):
        return  # The first is "is missing" the wrong way round; the second ties with a lower cut.
    if rules.min_leaf_rows > 1 and min(n_rows, focus.n_rows - n_rows) < rules.min_leaf_rows:
        return
    if min(weight, focus.weight - weight) < rules.min_leaf_weight - TIE * focus.weight:
        return
    if rules.family == LOGS and not problem.n_classes:
        # A Poisson leaf must predict more than zero.
        for output in range(problem.n_outputs):
            total = focus.weight * work.means[output]
            left = weight * work.means[output] + (work.left[output] if focus.width else excess)
            if min(left, total - left) <= TIE * total:
                return
    if focus.direction:
        left, right = excess / weight, -excess / (focus.weight - weight)
        if rules.family == ABSOLUTE:
            left, right = work.medians.left[place], work.medians.right[place]
        slack = TIE * (focus.reach_up + focus.reach_down)
        least, most = focus.mean + min(left, right) + slack, focus.mean + max(left, right) - slack
        if not (
            (right - left) * focus.direction >= -slack and focus.floor <= least and most <= focus.ceiling
        ):
            return
        focus.between = min(max(focus.mean + (left + right) / 2, focus.floor), focus.ceiling)
    focus.leading, focus.gain, focus.bar = 1, gain, gain - focus.tie
    focus.cut, focus.missing_left, focus.left_weight = cut, missing_left, weight


@inline
def clear_left(work: Workspace) -> None:
    for slot in range(0, work.focus[0].width, 4):
        store(work.left, slot, quad(0.0, 0.0, 0.0, 0.0))


@inline
def move_left(problem: Problem, work: Workspace, item: int, sign: float) -> None:
    """Add an item's sums to `work.left`; with a sign of -1, take them out."""
    left, width = work.left, work.focus[0].width
    if item < work.first_row:
        for slot in range(0, width, 4):
            store(left, slot, load(left, slot) + load(work.sums, item * width + slot) * sign)
    else:
        for output in range(problem.n_outputs):
            at = unsigned(output * work.focus[0].n_rows + item - work.first_row)
            slot = signed(work.slots[at])  # A whole quad is written, or reading it back would stall.
            store(
                left,
                slot & ~3,
                load(left, slot & ~3) + load(_ONE_LANE, 3 - (slot & 3)) * (work.amounts[at] * sign),
            )
