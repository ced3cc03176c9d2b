"""The best subset of a column's categories. A missing value is one more category.

They are put in order and cut like numbers (`category_order`). Where no order is sure to hold the best subset,
and they are few, every subset is tried.
"""

from hornbeam.data.keys import MISSING
from hornbeam.learn.cart.category_order import group_residuals, order_groups
from hornbeam.learn.cart.gains import needs_logs, single_gain, slot_gain
from hornbeam.learn.cart.items import clear_left, group_rows, move_left, row_entry
from hornbeam.learn.cart.problem import Problem
from hornbeam.learn.cart.scan import offer, scan
from hornbeam.learn.cart.workspace import COUNT, RESIDUAL, WEIGHT, Summary, Workspace, count_rows
from hornbeam.learn.category_penalty import subset_penalty
from hornbeam.learn.sorting import entry, item_of, key_of, sort_entries
from hornbeam.runtime.bits import trailing_zeros
from hornbeam.runtime.jit import inline, routine
from hornbeam.runtime.lanes import Lanes, lane_sum, lanes, quad
from hornbeam.runtime.random import draw, draw_below
from hornbeam.runtime.simd import load

MAX_ENUMERATED = 10
_MAX_ENUMERATED_ROWS = 2**14  # Where each subset takes a pass over the rows.


@inline
def search_groups(problem: Problem, work: Workspace, n: int, seed: int) -> None:
    """Offer subsets of the `n` categories that the entries list as groups, whose keys are in `work.key_of`.

    If one leads, leave each key's side in `work.category_sides`.
    """
    summary = work.summary[0]
    rules = problem.rules
    if n == 1:
        return
    penalty = charge_penalty(problem, work, n)
    plain_squares = not (needs_logs(problem) or summary.by_rows or rules.l2)
    if plain_squares and _gain_if_all_apart(problem, work, n) <= work.search[0].to_beat:
        return
    _sort_by_key(work, n)
    if rules.random_cuts:
        _draw_subset(problem, work, n, seed)
    elif rules.one_vs_rest or _worth_enumerating(summary, n):
        _try_subsets(problem, work, n)
    else:
        order_groups(problem, work, n)
        if summary.by_rows:
            _scan_rows(problem, work, n)
        else:
            scan(problem, work, work.entries, n)
    keep_sides(work, n, penalty)


@inline
def charge_penalty(problem: Problem, work: Workspace, n: int) -> float:
    """Raise the gain to beat by the penalty of a subset of `n` categories, and return that."""
    summary = work.summary[0]
    search = work.search[0]
    rules = problem.rules
    if rules.random_cuts or rules.one_vs_rest:
        return 0.0
    penalty = subset_penalty(n, rules.category_penalty * summary.cost / max(count_rows(summary) - 2, 1))
    if penalty:
        search.to_beat = max(search.to_beat, summary.tie) + penalty
    return penalty


@inline
def keep_sides(work: Workspace, n: int, penalty: float) -> None:
    """If the column leads, note the side that the best cut gives each of its entries."""
    best = work.best[0]
    entries = work.entries
    if work.search[0].leading:
        best.gain -= penalty
        best.n_categories = n
        for i in range(n):
            work.category_sides[i] = entry(work.key_of[item_of(entries[i])], key_of(entries[i]) > best.cut)


@inline
def _worth_enumerating(summary: Summary, n: int) -> bool:
    if summary.by_rows:
        return n <= 4 or (n <= MAX_ENUMERATED and summary.n_rows << (n - 1) <= _MAX_ENUMERATED_ROWS)
    return summary.n_slots > 0 and n <= MAX_ENUMERATED


@inline
def _gain_if_all_apart(problem: Problem, work: Workspace, n: int) -> float:
    """No split in two gains more than a leaf for each category would."""
    n_slots = work.summary[0].padded_slots
    gain = 0.0
    for i in range(n):
        group = item_of(work.entries[i])
        stats = lanes(load(work.item_stats, 4 * group))
        squares = 0.0 if n_slots else stats[RESIDUAL] * stats[RESIDUAL]
        for slot in range(0, n_slots, 4):
            residuals = group_residuals(problem, work, group, slot)
            squares += lane_sum(residuals * residuals)
        gain += squares / stats[WEIGHT]
    return gain


@inline
def _sort_by_key(work: Workspace, n: int) -> None:
    """So that no tie hangs on the order in which the rows came."""
    entries = work.entries
    in_order = True
    for i in range(n):
        entries[i] = entry(work.key_of[item_of(entries[i])], item_of(entries[i]))
        in_order &= entries[i] >= entries[max(i - 1, 0)]
    if not in_order:
        sort_entries(work, entries, n, 0, len(work.group_of))


@inline
def group_categories(problem: Problem, work: Workspace, low: int, high: int) -> int:
    """Make a group and an entry of each category in the node. Returns how many there are."""
    n_groups = high - low + 1
    if n_groups <= work.summary[0].n_rows and not work.summary[0].by_rows:
        for group in range(n_groups):
            work.key_of[group] = low + group
        work.key_of[n_groups] = MISSING
    else:
        n_groups = _number_groups(work, high)
        low = 0
    return group_rows(problem, work, low, n_groups)


@inline
def _number_groups(work: Workspace, high: int) -> int:
    """Where most keys of the range are absent: number the others, and put each row's number in `work.keys`."""
    keys = work.keys
    group_of = work.group_of
    group_keys = work.key_of
    n_groups = 0
    for i in range(work.summary[0].n_rows):
        key = min(keys[i], high + 1)
        is_new = group_of[key] < 0
        group_keys[n_groups] = keys[i]
        keys[i] = group_of[key] = n_groups if is_new else group_of[key]
        n_groups += int(is_new)
    for group in range(n_groups):
        group_of[min(group_keys[group], high + 1)] = -1
    return n_groups


@inline
def _try_subsets(problem: Problem, work: Workspace, n: int) -> None:
    """Walk through subsets by moving one category at a time, and key the entries by their side in the best."""
    best = work.best[0]
    entries = work.entries
    has_missing = key_of(entries[n - 1]) == MISSING
    n_singles = 4 * (n - 1) + 1 if has_missing else 2 * n
    n_steps = n_singles if problem.rules.one_vs_rest else (1 << (n - 1)) - 1
    best_step = -1
    for replay in range(2):  # Keeping each best subset would be quadratic: the walk is repeated instead.
        for i in range(n):
            entries[i] = entry(1, item_of(entries[i]))
        clear_left(work)
        left = quad(0.0, 0.0, 0.0, 0.0)
        for step in range(best_step + 1 if replay else n_steps):
            i, is_candidate = _move(problem, step, n, has_missing)
            group = item_of(entries[i])
            sign = 2.0 * key_of(entries[i]) - 1.0
            entries[i] ^= entry(1, 0)
            left += load(work.item_stats, 4 * group) * sign
            move_left(problem, work, group, sign)
            if is_candidate and not replay:
                before = best.gain
                _offer_subset(problem, work, n, left)
                if work.search[0].leading and (best_step < 0 or best.gain != before):
                    best_step = step


@inline
def _move(problem: Problem, step: int, n: int, has_missing: bool) -> tuple[int, bool]:
    """Which entry changes sides at this step, and whether the result is a candidate."""
    if not problem.rules.one_vs_rest:
        return trailing_zeros(step + 1), True  # The Gray code.
    if not has_missing:
        return step >> 1, step & 1 == 0
    # The category alone; with the missing values, if that leaves any other; both back. Last, those alone.
    return n - 1 if step & 1 else step >> 2, step & 3 == 0 or (step & 3 == 1 and n > 2)


@inline
def _draw_subset(problem: Problem, work: Workspace, n: int, seed: int) -> None:
    """One category goes left for certain and another right. The rest toss a coin."""
    entries = work.entries
    n_present = n - 1 if key_of(entries[n - 1]) == MISSING else n
    first = draw_below(seed, 0, n_present)
    second = draw_below(seed, 1, n - 1)
    second += int(second >= first)
    for i in range(n):
        tossed = 0 if problem.rules.one_vs_rest else draw(seed, 2 + i) & 1
        goes_left = (tossed | (i == first)) & (i != second)
        entries[i] = entry(1 - goes_left, item_of(entries[i]))
    offer_sides(problem, work, n)


@inline
def offer_sides(problem: Problem, work: Workspace, n: int) -> None:
    """Offer the groups whose entries are keyed 0 against those keyed 1. Both sides must have some."""
    clear_left(work)
    left = quad(0.0, 0.0, 0.0, 0.0)
    for i in range(n):
        group = item_of(work.entries[i])
        taken = float(1 - key_of(work.entries[i]))
        left += load(work.item_stats, 4 * group) * taken
        move_left(problem, work, group, taken)
    _offer_subset(problem, work, n, left)


@routine
def _offer_subset(problem: Problem, work: Workspace, n: int, left: Lanes) -> None:
    """Offer the entries keyed 0, whose stats are `left`, against those keyed 1."""
    summary = work.summary[0]
    to_beat = work.search[0].to_beat
    stats = lanes(left)
    if summary.by_rows:
        _scan_rows(problem, work, n)
        return
    if summary.n_slots:
        gain, scale = slot_gain(problem, work, stats[WEIGHT])
    else:
        gain, scale = single_gain(problem, summary, stats[WEIGHT], stats[RESIDUAL], to_beat)
    if gain > to_beat * scale:
        offer(problem, work, gain / scale, 0, 0, stats[COUNT], stats[WEIGHT], stats[RESIDUAL], 0)


@routine
def _scan_rows(problem: Problem, work: Workspace, n: int) -> None:
    """Scan the rows themselves, each keyed as its group's entry is."""
    entries = work.row_costs.entries
    n_rows = work.summary[0].n_rows
    for i in range(n):
        work.marks[item_of(work.entries[i])] = key_of(work.entries[i])
    for i in range(n_rows):
        entries[i] = row_entry(problem, work, work.marks[work.keys[i]], i, i)
    sort_entries(work, entries, n_rows, 0, n)
    scan(problem, work, entries, n_rows)
