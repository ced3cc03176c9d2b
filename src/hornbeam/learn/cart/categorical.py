"""The best subset of a column's categories. A missing value is one more category.

With two classes or one number to predict, the best subset is a run of the categories in order of their
mean (Breiman et al., 1984). Otherwise every subset of a few categories is tried, and many are put in order
along the first principal component of their means (Coppersmith, Hong and Hosking, 1999).
"""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from hornbeam.data.keys import MISSING
from hornbeam.learn.cart.criteria import narrow_gain, wide_gain
from hornbeam.learn.cart.items import clear_left, group_rows, move_left, row_entry
from hornbeam.learn.cart.scan import offer, scan
from hornbeam.learn.cart.workspace import ABSOLUTE, EXCESS, ROWS, SQUARES, WEIGHT, Problem, Workspace
from hornbeam.learn.sorting import entry, item_of, key_of, sort_entries
from hornbeam.runtime.jit import inline, routine
from hornbeam.runtime.lanes import Lanes, lane_sum, lanes, quad
from hornbeam.runtime.random import draw, draw_below
from hornbeam.runtime.simd import load, store

MAX_ENUMERATED = 10
_MAX_ENUMERATED_ROWS = 2**14  # For absolute error, where each subset takes a pass over the rows.
_POWER_STEPS = 3
_SCORE_KEYS = 2**30


@inline
def search_groups(problem: Problem, work: Workspace, n: int, seed: int) -> bool:
    """Offer subsets of the `n` categories that the entries list as groups, whose keys are in `work.key_of`.

    If one leads, leave each key's side in `work.chosen`. Returns whether there is more than one category.
    """
    focus, entries, rules = work.focus[0], work.entries, problem.rules
    if n == 1:
        return False
    # Each category that is free to choose its side fits about one row's worth of noise. So an id gains nothing.
    free = 0 if rules.random_cuts or rules.one_vs_rest else n - 2
    penalty = rules.category_penalty * focus.cost * free / max(focus.n_rows - 2, 1)
    if penalty:
        focus.bar = max(focus.bar, focus.tie) + penalty
    if rules.family == SQUARES and not (focus.width or rules.l2) and _gain_if_all_apart(work, n) <= focus.bar:
        return True
    _sort_by_key(work, n)
    if rules.family == ABSOLUTE:
        enumerable = n <= 4 or (n <= MAX_ENUMERATED and focus.n_rows << (n - 1) <= _MAX_ENUMERATED_ROWS)
    else:
        enumerable = focus.width > 0 and n <= MAX_ENUMERATED
    if rules.random_cuts:
        _draw_subset(problem, work, n, seed)
    elif rules.one_vs_rest or enumerable:
        _try_subsets(problem, work, n)
    else:
        _order(problem, work, n)
        if rules.family == ABSOLUTE:
            _scan_rows(problem, work, n)
        else:
            scan(problem, work, entries, n)
    if focus.leading:
        focus.gain, focus.n_chosen = focus.gain - penalty, n
        for i in range(n):
            work.chosen[i] = entry(work.key_of[item_of(entries[i])], key_of(entries[i]) > focus.cut)
    return True


@inline
def _gain_if_all_apart(work: Workspace, n: int) -> float:
    """No split in two gains more than a leaf for each category would."""
    gain = 0.0
    for i in range(n):
        tally = lanes(load(work.tallies, 4 * item_of(work.entries[i])))
        gain += tally[EXCESS] * tally[EXCESS] / tally[WEIGHT]
    return gain


@inline
def _sort_by_key(work: Workspace, n: int) -> None:
    """So that no tie hangs on the order in which the rows came."""
    entries, in_order = work.entries, True
    for i in range(n):
        entries[i] = entry(work.key_of[item_of(entries[i])], item_of(entries[i]))
        in_order &= entries[i] >= entries[max(i - 1, 0)]
    if not in_order:
        sort_entries(work, entries, n, 0, len(work.group_of))


@inline
def group_categories(problem: Problem, work: Workspace, low: int, high: int) -> int:
    """Make a group and an entry of each category in the node."""
    keys, group_of, group_keys, n_rows = work.keys, work.group_of, work.key_of, work.focus[0].n_rows
    n_groups = high - low + 1
    if n_groups <= n_rows and problem.rules.family != ABSOLUTE:
        for group in range(n_groups):
            group_keys[group] = low + group
        group_keys[n_groups] = MISSING
    else:  # Most of the keys in the range are absent: number those that are not.
        n_groups = 0
        for i in range(n_rows):
            key = min(keys[i], high + 1)
            is_new = group_of[key] < 0
            group_keys[n_groups] = keys[i]
            keys[i] = group_of[key] = n_groups if is_new else group_of[key]
            n_groups += is_new
        for group in range(n_groups):
            group_of[min(group_keys[group], high + 1)] = -1
        low = 0
    return group_rows(problem, work, low, n_groups)


@inline
def _order(problem: Problem, work: Workspace, n: int) -> None:
    """Sort the entries by their groups' scores, and key them 0, 1, 2, ..."""
    entries, scores, tallies = work.entries, work.scores, work.tallies
    if work.focus[0].width:
        _project(problem, work, n)
    least, most = np.inf, -np.inf
    for i in range(n):
        group = item_of(entries[i])
        scores[i] = (scores[i] if work.focus[0].width else tallies[4 * group + EXCESS]) / tallies[
            4 * group + WEIGHT
        ]
        least, most = min(least, scores[i]), max(most, scores[i])
    for i in range(n):
        share = (scores[i] - least) / (most - least) if most > least else 0.0
        work.marks[i] = item_of(entries[i])
        entries[i] = entry(int(share * _SCORE_KEYS + 0.5), i)  # Rounded, so that ties stay ties.
    sort_entries(work, entries, n, 0, _SCORE_KEYS)
    for i in range(n):
        entries[i] = entry(i, work.marks[item_of(entries[i])])


@inline
def _excess(problem: Problem, work: Workspace, group: int, slot: int) -> Lanes:
    weight = work.tallies[4 * group + WEIGHT] if problem.n_classes else 0.0
    return load(work.sums, group * work.focus[0].width + slot) - load(work.means, slot) * weight


@inline
def _project(problem: Problem, work: Workspace, n: int) -> None:
    """Score each group by its excess along the principal axis, found by power iteration."""
    width, axis, following = work.focus[0].width, work.by_slot, work.left
    for slot in range(width):
        axis[slot] = (draw(0, slot) & 1023) - 511.5  # Any start will do that is not square to the answer.
    for _ in range(_POWER_STEPS + 1):
        clear_left(work)
        for i in range(n):
            group, products = item_of(work.entries[i]), quad(0.0, 0.0, 0.0, 0.0)
            for slot in range(0, width, 4):
                products += _excess(problem, work, group, slot) * load(axis, slot)
            work.scores[i] = lane_sum(products)
            pull = work.scores[i] / work.tallies[4 * group + WEIGHT]
            for slot in range(0, width, 4):
                store(following, slot, load(following, slot) + _excess(problem, work, group, slot) * pull)
        largest = 1e-300
        for slot in range(width):
            largest = max(largest, abs(following[slot]))
        for slot in range(width):
            axis[slot] = following[slot] / largest


@inline
def _try_subsets(problem: Problem, work: Workspace, n: int) -> None:
    """Walk through subsets by moving one category at a time, and key the entries 0 or 1 by the best."""
    focus, entries, rules = work.focus[0], work.entries, problem.rules
    has_missing = key_of(entries[n - 1]) == MISSING
    n_singles = 4 * (n - 1) + 1 if has_missing else 2 * n
    n_steps = n_singles if rules.one_vs_rest else (1 << (n - 1)) - 1
    best_step = -1
    for replay in range(2):  # Keeping each best subset would be quadratic: the walk is repeated instead.
        for i in range(n):
            entries[i] = entry(1, item_of(entries[i]))
        clear_left(work)
        left = quad(0.0, 0.0, 0.0, 0.0)
        for step in range(best_step + 1 if replay else n_steps):
            i, counts = _move(problem, step, n, has_missing)
            if i >= 0:
                group, sign = item_of(entries[i]), 2.0 * key_of(entries[i]) - 1.0
                entries[i] ^= entry(1, 0)
                left += load(work.tallies, 4 * group) * sign
                move_left(problem, work, group, sign)
            if replay or not counts:
                continue
            before = focus.gain
            _offer_subset(problem, work, n, left)
            best_step = step if focus.gain != before else best_step


@inline
def _draw_subset(problem: Problem, work: Workspace, n: int, seed: int) -> None:
    """One category goes left for certain and another right. The rest toss a coin."""
    entries, left = work.entries, quad(0.0, 0.0, 0.0, 0.0)
    first = draw_below(seed, 0, n - (key_of(entries[n - 1]) == MISSING))
    second = draw_below(seed, 1, n - 1)
    second += second >= first
    clear_left(work)
    for i in range(n):
        tossed = draw(seed, 2 + i) & (not problem.rules.one_vs_rest)
        group, goes_left = item_of(entries[i]), (tossed | (i == first)) & (i != second)
        entries[i] = entry(1 - goes_left, group)
        left = left + load(work.tallies, 4 * group) * float(goes_left)
        move_left(problem, work, group, float(goes_left))
    _offer_subset(problem, work, n, left)


@routine
def _offer_subset(problem: Problem, work: Workspace, n: int, left: Lanes) -> None:
    """Offer the entries keyed 0, whose tally is `left`, against those keyed 1."""
    focus, tally = work.focus[0], lanes(left)
    if problem.rules.family == ABSOLUTE:
        _scan_rows(problem, work, n)
        return
    if focus.width:
        gain, scale = wide_gain(problem, work, tally[WEIGHT])
    else:
        gain, scale = narrow_gain(problem, focus, tally[WEIGHT], tally[EXCESS])
    if gain > focus.bar * scale:
        offer(problem, work, gain / scale, 0, 0, tally[ROWS], tally[WEIGHT], tally[EXCESS], 0)


@inline
def _move(problem: Problem, step: int, n: int, has_missing: bool) -> tuple[int, bool]:
    """Which entry changes sides at this step, if any, and whether the result is a candidate."""
    if problem.rules.one_vs_rest:
        if not has_missing:
            return step >> 1, step & 1 == 0
        # The category alone, then with the missing values, then both back. Last, missing values alone.
        return n - 1 if step & 1 else step >> 2, step & 3 < 2
    return trailing_zeros(step + 1), True  # The Gray code.


@routine
def _scan_rows(problem: Problem, work: Workspace, n: int) -> None:
    """Scan the rows themselves, each keyed as its group's entry is, since absolute error needs them."""
    entries, n_rows = work.medians.entries, work.focus[0].n_rows
    for i in range(n):
        work.marks[item_of(work.entries[i])] = key_of(work.entries[i])
    for i in range(n_rows):
        entries[i] = row_entry(problem, work, work.marks[work.keys[i]], i, i)
    sort_entries(work, entries, n_rows, 0, n)
    scan(problem, work, entries, n_rows)
