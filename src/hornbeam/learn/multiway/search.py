"""Each column's best test at a node, and the choice among them.

Information is counted in bits times weight until it is reported. A set with class weights w_k and total w
holds f(w) - sum f(w_k) of it, where f(x) = x log2 x.
"""

import math

import numpy as np

from hornbeam.data.keys import MISSING
from hornbeam.learn.multiway.cells import order_cells
from hornbeam.learn.multiway.workspace import MANY_LEVELS, Problem, Workspace
from hornbeam.learn.sorting import item_of, key_of
from hornbeam.runtime.jit import Record, inline, routine, unsigned
from hornbeam.runtime.simd import prefetch

SIZE_ROUNDING = 1e-6
"""Shares that should add up to a limit may miss it by rounding."""

_AVERAGE_SLACK = 1e-3  # Release 8 lets a gain fall this far short of the average.
_AHEAD, _CACHED_CELLS = 24, 30_000
_BITS_A_NAT = 1 / math.log(2)
_LARGEST_SIDE_LIMIT = 25.0


@inline
def _f(problem: Problem, x: float) -> float:
    """x log2 x, from a table if x is a small whole number."""
    table = problem.x_log_x
    whole = int(min(max(x, 0.0), len(table) - 1))
    return table[unsigned(whole)] if whole == x or x < 0 else x * math.log2(x)


@routine
def information(problem: Problem, sums: np.ndarray) -> float:
    """The entropy of these class weights, times their total."""
    total, parts = 0.0, 0.0
    for label in range(len(sums)):
        total += sums[label]
        parts += _f(problem, sums[label])
    return max(_f(problem, total) - parts, 0.0)


@routine
def score_column(problem: Problem, work: Workspace, position: int, rows: np.ndarray, found: Record) -> None:
    """Describe the column's best test in `found`."""
    focus, rules, entries, known = work.focus[0], problem.rules, work.entries, work.known
    found.varies = found.possible = found.admitted = found.missing_left = False
    n = order_cells(problem, work, position, rows)
    if n == 0:
        return
    for label in range(focus.n_classes):
        known[label] = work.totals[label]
    n_known, weight = n, focus.weight
    while key_of(entries[n_known - 1]) == MISSING:
        n_known -= 1
    if problem.traits[position].spreads and n_known < n:
        if key_of(entries[0]) == key_of(entries[n_known - 1]):
            return
        for i in range(n_known, n):
            known[work.classes[item_of(entries[i])]] -= work.weights[item_of(entries[i])]
            weight -= work.weights[item_of(entries[i])]
        n = n_known

    found.varies = True
    if problem.keys.columns[position].categorical:
        _score_categories(problem, work, n, weight, problem.traits[position].n_levels > MANY_LEVELS, found)
    else:
        _score_cuts(problem, work, n_known, n, weight, found)
    if found.admitted:
        # The rows that spread count as one more branch.
        parts = found.split_information + _f(problem, focus.weight - weight)
        found.split_information = max(_f(problem, focus.weight) - parts, 0.0) / focus.weight
        if rules.by_ratio:
            found.score = found.gain / found.split_information if found.split_information > 1e-12 else 0.0
        else:
            found.score, focus.bar = found.gain, max(focus.bar, found.gain * focus.weight)


@inline
def _record_gain(problem: Problem, work: Workspace, gain: float, penalty: float, found: Record) -> None:
    weight = work.focus[0].weight
    found.penalty, found.gain = penalty / weight, (max(gain, 0.0) - penalty) / weight
    found.admitted = penalty == 0 or found.gain > problem.rules.tie


@inline
def _score_categories(
    problem: Problem, work: Workspace, n: int, weight: float, many: bool, found: Record
) -> None:
    rules, entries, width = problem.rules, work.entries, work.focus[0].n_classes
    branch, before = work.left, information(problem, work.known[:width])
    for label in range(width):
        branch[label] = 0.0
    # A category's free class shares fit noise: by Akaike's measure a nat each, but at most all that it holds.
    charge_each = (width - 1) * _BITS_A_NAT / problem.rows_per_weight
    after, parts, charge, n_large, stop = 0.0, 0.0, 0.0, 0, 0
    while stop < n:
        start, branch_weight, size = stop, 0.0, 0.0
        while stop < n and key_of(entries[stop]) == key_of(entries[start]):
            cell = item_of(entries[stop])
            branch[work.classes[cell]] += work.weights[cell]
            branch_weight, size, stop = branch_weight + work.weights[cell], size + work.sizes[cell], stop + 1
        held = part = _f(problem, branch_weight)
        for i in range(start, stop):  # Only the classes that it has, each once.
            label = work.classes[item_of(entries[i])]
            held, branch[label] = held - _f(problem, branch[label]), 0.0
        after, parts = after + max(held, 0.0), parts + part
        charge += min(charge_each, before * branch_weight / weight)
        n_large += size >= rules.min_leaf_size - SIZE_ROUNDING and branch_weight >= rules.min_leaf_weight
    if n_large >= 2:
        found.possible, found.split_information = True, parts
        _record_gain(problem, work, before - after, rules.category_penalty * charge if many else 0.0, found)


@inline
def _score_cuts(
    problem: Problem, work: Workspace, n_known: int, n: int, weight: float, found: Record
) -> None:
    """Missing values that do not spread go right, or alone, and then are tried on the left."""
    rules, entries, least_size = problem.rules, work.entries, problem.rules.min_leaf_size
    if rules.release_8:
        tenth_of_a_class = 0.1 * weight * problem.rows_per_weight / problem.n_seen_classes
        least_size = max(least_size, min(tenth_of_a_class, _LARGEST_SIDE_LIMIT))
    best, margin = -np.inf, rules.tie * work.focus[0].weight
    for missing_left in range(1 + (n_known < n and not rules.release_8)):
        if missing_left:
            for i in range(n):
                work.spare_entries[i] = entries[(i + n_known) % n]
            entries = work.spare_entries
        first, last = _allowed_cuts(work, entries, n, least_size - SIZE_ROUNDING, rules.min_leaf_weight)
        first = max(first, (n - n_known) * missing_left)
        n_cuts = 0
        for i in range(unsigned(first), unsigned(max(last, first))):
            n_cuts += key_of(entries[i]) != key_of(entries[i + unsigned(1)])
        if n_cuts == 0:
            continue
        # Release 8 charges the bits that it takes to say which cut was chosen.
        penalty = _f(problem, float(n_cuts)) / n_cuts / problem.rows_per_weight if rules.release_8 else 0.0
        found.possible = True
        # A gain that cannot pay its penalty, or beat ID3's best so far, need not be found.
        bar = max(best - margin, -np.inf if rules.thorough else penalty or work.focus[0].bar)
        place, gain, left_weight = _best_cut(problem, work, entries, first, last, weight, bar)
        if place >= 0 and (gain > best + margin or key_of(entries[place]) < found.cut):
            best, found.missing_left = gain, missing_left
            found.cut, found.next_key = key_of(entries[place]), key_of(entries[place + 1])
            found.split_information = _f(problem, left_weight) + _f(problem, weight - left_weight)
            _record_gain(problem, work, gain, penalty, found)
            found.admitted &= found.gain > rules.tie or not rules.release_8


@inline
def _allowed_cuts(
    work: Workspace, entries: np.ndarray, n: int, least_size: float, least_weight: float
) -> tuple[int, int]:
    """The range of entries after which a cut leaves enough rows and weight on both sides."""
    first, size, weight = -1, 0.0, 0.0
    while first < n - 1 and (size < least_size or weight < least_weight):
        first += 1
        size += work.sizes[item_of(entries[first])]
        weight += work.weights[item_of(entries[first])]
    last, size, weight = n, 0.0, 0.0
    while last > 0 and (size < least_size or weight < least_weight):
        last -= 1
        size += work.sizes[item_of(entries[last])]
        weight += work.weights[item_of(entries[last])]
    return first, last


@inline
def _best_cut(
    problem: Problem, work: Workspace, entries: np.ndarray, first: int, last: int, weight: float, bar: float
) -> tuple[int, float, float]:
    """The first cut with the greatest gain above the bar: its place or -1, gain, and weight on the left.

    Logarithms are slow, and most cuts do not need them. A gain in nats is at most Pearson's chi-square,
    which for class weights l_k on the left, l and r on the two sides, and class shares p_k in the node is

        (sum l_k^2 / p_k - l^2) (l + r) / (l r).

    For the cuts that pass, only the classes that have moved since the last one need new logarithms.
    """
    width, classes, weights = work.focus[0].n_classes, work.classes, work.weights
    left, known, rarities, terms = work.left, work.known, work.rarities, work.terms
    for label in range(width):
        left[label], rarities[label] = 0.0, weight / max(known[label], 1e-100 * weight)
    margin, scale = problem.rules.tie * work.focus[0].weight, _BITS_A_NAT * weight
    best_place, best_gain, best_weight, before = -1, 0.0, 0.0, -1.0
    squares, left_weight, parts, updated = 0.0, 0.0, 0.0, -width
    for i in range(last):
        if i + _AHEAD < last and last > _CACHED_CELLS:
            prefetch(classes, item_of(entries[i + _AHEAD]))
            prefetch(weights, item_of(entries[i + _AHEAD]))
        cell = unsigned(item_of(entries[i]))
        label, moved = classes[cell], weights[cell]
        squares += (2 * left[label] + moved) * moved * rarities[label]
        left[label] += moved
        left_weight += moved
        excess = squares - left_weight * left_weight * (1 - 1e-9)  # Rounding must not hide a cut.
        hopeless = excess * scale < bar * left_weight * (weight - left_weight)
        if hopeless | (i < first) | (key_of(entries[i]) == key_of(entries[unsigned(i + 1)])):
            continue
        if before < 0:
            before = information(problem, known[:width])
        if i - updated < width:
            for passed in range(unsigned(updated + 1), unsigned(i + 1)):
                label = classes[unsigned(item_of(entries[passed]))]
                term = _f(problem, left[label]) + _f(problem, known[label] - left[label])
                parts, terms[label] = parts + (term - terms[label]), term
        else:
            parts = 0.0
            for other in range(width):
                terms[other] = _f(problem, left[other]) + _f(problem, known[other] - left[other])
                parts += terms[other]
        updated = i
        gain = before + parts - _f(problem, left_weight) - _f(problem, weight - left_weight)
        if gain > bar:
            best_place, best_gain, best_weight, bar = i, gain, left_weight, gain + margin
    return best_place, best_gain, best_weight


@inline
def choose(problem: Problem, work: Workspace) -> int:
    """The place of the winner among the candidates, or -1 if the node is better left a leaf."""
    focus, rules, candidates = work.focus[0], problem.rules, work.candidates
    total, count = 0.0, 0
    for place in range(len(candidates)):
        if candidates[place].admitted and problem.traits[problem.columns[place]].averaged:
            total, count = total + candidates[place].gain, count + 1
    focus.average_gain = total / count if count else np.nan
    winner, bar = -1, rules.tie if rules.release_8 else -np.inf
    for place in range(len(candidates)):
        found = candidates[place]
        # A ratio flatters a test that hardly divides the rows. So release 8 wants an average gain as well.
        enough = not rules.release_8 or found.gain >= focus.average_gain - _AVERAGE_SLACK
        found.eligible = found.admitted and enough
        if found.eligible and found.score > bar:
            winner, bar = place, found.score + rules.tie
    return winner if winner >= 0 and candidates[winner].score >= rules.min_score - rules.tie else -1
