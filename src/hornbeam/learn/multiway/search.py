"""Each column's best test at a node, and the choice among them.

Information is counted in bits times weight until it is reported. A set with class weights w_k and total w
holds f(w) - sum f(w_k) of it, where f(x) = x log2 x.
"""

import math

import numpy as np

from hornbeam.data.keys import MISSING
from hornbeam.learn.category_penalty import branch_penalty
from hornbeam.learn.multiway.ordering import order_items
from hornbeam.learn.multiway.workspace import MANY_LEVELS, Problem, Workspace
from hornbeam.learn.sorting import item_of, key_of, missing_first
from hornbeam.runtime.jit import Record, inline, routine, unsigned
from hornbeam.runtime.simd import prefetch

SIZE_ROUNDING = 1e-6
"""Shares that should add up to a limit may miss it by rounding."""

_AVERAGE_SLACK = 1e-3  # Release 8 lets a gain fall this far short of the average.
_AHEAD = 24
_CACHED_ITEMS = 30_000
_BITS_A_NAT = 1 / math.log(2)
_LARGEST_SIDE_LIMIT = 25.0


@inline
def _x_log_x(problem: Problem, x: float) -> float:
    """x log2 x, from a table if x is a small whole number."""
    table = problem.x_log_x
    whole = int(min(max(x, 0.0), len(table) - 1))
    return table[unsigned(whole)] if whole == x or x < 0 else x * math.log2(x)


@routine
def information(problem: Problem, sums: np.ndarray) -> float:
    """The entropy of these class weights, times their total."""
    total = 0.0
    parts = 0.0
    for label in range(len(sums)):
        total += sums[label]
        parts += _x_log_x(problem, sums[label])
    return max(_x_log_x(problem, total) - parts, 0.0)


@routine
def score_column(problem: Problem, work: Workspace, position: int, rows: np.ndarray, found: Record) -> None:
    """Describe the column's best test in `found`."""
    current = work.current[0]
    rules = problem.rules
    entries = work.entries
    known = work.known
    found.varies = found.possible = found.admitted = found.missing_left = False
    n = order_items(problem, work, position, rows)
    if n == 0:
        return
    for label in range(current.n_classes):
        known[label] = work.totals[label]
    n_known = n
    weight = current.weight
    while key_of(entries[n_known - 1]) == MISSING:
        n_known -= 1
    if problem.column_info[position].spreads and n_known < n:
        if key_of(entries[0]) == key_of(entries[n_known - 1]):
            return
        for i in range(n_known, n):
            known[work.classes[item_of(entries[i])]] -= work.weights[item_of(entries[i])]
            weight -= work.weights[item_of(entries[i])]
        n = n_known

    found.varies = True
    if problem.keys.columns[position].categorical:
        many = problem.column_info[position].n_levels > MANY_LEVELS
        _score_categories(problem, work, n, weight, many, found)
    else:
        _score_cuts(problem, work, n_known, n, weight, found)
    if found.admitted:
        # The rows that spread count as one more branch.
        parts = found.split_information + _x_log_x(problem, current.weight - weight)
        found.split_information = max(_x_log_x(problem, current.weight) - parts, 0.0) / current.weight
        if rules.by_ratio:
            found.score = found.gain / found.split_information if found.split_information > 1e-12 else 0.0
        else:
            found.score = found.gain
            current.to_beat = max(current.to_beat, found.gain * current.weight)


@inline
def _record_gain(problem: Problem, work: Workspace, gain: float, penalty: float, found: Record) -> None:
    weight = work.current[0].weight
    found.penalty = penalty / weight
    found.gain = (max(gain, 0.0) - penalty) / weight
    found.admitted = penalty == 0 or found.gain > problem.rules.tie


@inline
def _score_categories(
    problem: Problem, work: Workspace, n: int, weight: float, many: bool, found: Record
) -> None:
    rules = problem.rules
    entries = work.entries
    width = work.current[0].n_classes
    branch = work.left
    before = information(problem, work.known[:width])
    for label in range(width):
        branch[label] = 0.0
    after = 0.0
    parts = 0.0
    penalty = 0.0
    n_large = 0
    stop = 0
    while stop < n:
        start = stop
        branch_weight = 0.0
        size = 0.0
        while stop < n and key_of(entries[stop]) == key_of(entries[start]):
            item = item_of(entries[stop])
            branch[work.classes[item]] += work.weights[item]
            branch_weight = branch_weight + work.weights[item]
            size = size + work.sizes[item]
            stop = stop + 1
        held = part = _x_log_x(problem, branch_weight)
        for i in range(start, stop):  # Only the classes that it has, each once.
            label = work.classes[item_of(entries[i])]
            held = held - _x_log_x(problem, branch[label])
            branch[label] = 0.0
        after = after + max(held, 0.0)
        parts = parts + part
        penalty += branch_penalty(width, problem.rows_per_weight, before * branch_weight / weight)
        n_large += size >= rules.min_leaf_size - SIZE_ROUNDING and branch_weight >= rules.min_leaf_weight
    if n_large >= 2:
        found.possible = True
        found.split_information = parts
        _record_gain(problem, work, before - after, rules.category_penalty * penalty if many else 0.0, found)


@inline
def _score_cuts(
    problem: Problem, work: Workspace, n_known: int, n: int, weight: float, found: Record
) -> None:
    """Missing values that do not spread go right, or alone, and then are tried on the left."""
    rules = problem.rules
    entries = work.entries
    least_size = rules.min_leaf_size
    if rules.release_8:
        tenth_of_a_class = 0.1 * weight * problem.rows_per_weight / problem.n_seen_classes
        least_size = max(least_size, min(tenth_of_a_class, _LARGEST_SIDE_LIMIT))
    best = -np.inf
    margin = rules.tie * work.current[0].weight
    n_sides = 2 if n_known < n and not rules.release_8 else 1
    for missing_left in range(n_sides):
        if missing_left:
            entries = missing_first(entries, n_known, n, work.spare_entries)
        first, last = _allowed_cuts(work, entries, n, least_size - SIZE_ROUNDING, rules.min_leaf_weight)
        if missing_left:
            first = max(first, n - n_known)
        n_cuts = 0
        for i in range(unsigned(first), unsigned(max(last, first))):
            n_cuts += key_of(entries[i]) != key_of(entries[i + unsigned(1)])
        if n_cuts == 0:
            continue
        penalty = 0.0
        if rules.release_8:  # It charges the bits that it takes to say which cut was chosen.
            penalty = _x_log_x(problem, float(n_cuts)) / n_cuts / problem.rows_per_weight
        found.possible = True
        # A gain that cannot pay its penalty, or beat ID3's best so far, need not be found.
        to_beat = max(best - margin, -np.inf if rules.exhaustive else penalty or work.current[0].to_beat)
        place, gain, left_weight = _best_cut(problem, work, entries, first, last, weight, to_beat)
        if place >= 0 and (gain > best + margin or key_of(entries[place]) < found.cut):
            best = gain
            found.missing_left = missing_left
            found.cut = key_of(entries[place])
            found.next_key = key_of(entries[place + 1])
            found.split_information = _x_log_x(problem, left_weight) + _x_log_x(problem, weight - left_weight)
            _record_gain(problem, work, gain, penalty, found)
            found.admitted &= found.gain > rules.tie or not rules.release_8


@inline
def _allowed_cuts(
    work: Workspace, entries: np.ndarray, n: int, least_size: float, least_weight: float
) -> tuple[int, int]:
    """The range of entries after which a cut leaves enough rows and weight on both sides."""
    first = -1
    size = 0.0
    weight = 0.0
    while first < n - 1 and (size < least_size or weight < least_weight):
        first += 1
        size += work.sizes[item_of(entries[first])]
        weight += work.weights[item_of(entries[first])]
    last = n
    size = 0.0
    weight = 0.0
    while last > 0 and (size < least_size or weight < least_weight):
        last -= 1
        size += work.sizes[item_of(entries[last])]
        weight += work.weights[item_of(entries[last])]
    return first, last


@inline
def _best_cut(
    problem: Problem,
    work: Workspace,
    entries: np.ndarray,
    first: int,
    last: int,
    weight: float,
    to_beat: float,
) -> tuple[int, float, float]:
    """The first cut with the greatest gain above `to_beat`: its place or -1, gain, and weight on the left.

    Logarithms are slow, and most cuts do not need them. A gain in nats is at most Pearson's chi-square,
    which for class weights l_k on the left, l and r on the two sides, and class proportions p_k in the node is

        (sum l_k^2 / p_k - l^2) (l + r) / (l r).

    For the cuts that pass, only the classes that have moved since the last one need new logarithms.
    """
    width = work.current[0].n_classes
    classes = work.classes
    weights = work.weights
    left = work.left
    known = work.known
    inverse_priors = work.inverse_priors
    terms = work.terms
    for label in range(width):
        left[label] = 0.0
        inverse_priors[label] = weight / max(known[label], 1e-100 * weight)
    margin = problem.rules.tie * work.current[0].weight
    scale = _BITS_A_NAT * weight
    best_place = -1
    best_gain = 0.0
    best_weight = 0.0
    before = -1.0
    squares = 0.0
    left_weight = 0.0
    parts = 0.0
    updated = -width
    for i in range(last):
        if i + _AHEAD < last and last > _CACHED_ITEMS:
            prefetch(classes, item_of(entries[i + _AHEAD]))
            prefetch(weights, item_of(entries[i + _AHEAD]))
        item = unsigned(item_of(entries[i]))
        label = classes[item]
        moved = weights[item]
        squares += (2 * left[label] + moved) * moved * inverse_priors[label]
        left[label] += moved
        left_weight += moved
        chi_square = squares - left_weight * left_weight * (1 - 1e-9)  # Rounding must not hide a cut.
        hopeless = chi_square * scale < to_beat * left_weight * (weight - left_weight)
        if hopeless | (i < first) | (key_of(entries[i]) == key_of(entries[unsigned(i + 1)])):
            continue
        if before < 0:
            before = information(problem, known[:width])
        if i - updated < width:
            for passed in range(unsigned(updated + 1), unsigned(i + 1)):
                label = classes[unsigned(item_of(entries[passed]))]
                term = _x_log_x(problem, left[label]) + _x_log_x(problem, known[label] - left[label])
                parts = parts + (term - terms[label])
                terms[label] = term
        else:
            parts = 0.0
            for other in range(width):
                terms[other] = _x_log_x(problem, left[other]) + _x_log_x(problem, known[other] - left[other])
                parts += terms[other]
        updated = i
        gain = before + parts - _x_log_x(problem, left_weight) - _x_log_x(problem, weight - left_weight)
        if gain > to_beat:
            best_place = i
            best_gain = gain
            best_weight = left_weight
            to_beat = gain + margin
    return best_place, best_gain, best_weight


@inline
def choose(problem: Problem, work: Workspace) -> int:
    """The place of the winner among the candidates, or -1 if the node is better left a leaf."""
    current = work.current[0]
    rules = problem.rules
    candidates = work.candidates
    total = 0.0
    count = 0
    for place in range(len(candidates)):
        if candidates[place].admitted and problem.column_info[problem.columns[place]].averaged:
            total = total + candidates[place].gain
            count = count + 1
    current.average_gain = total / count if count else np.nan
    winner = -1
    to_beat = rules.tie if rules.release_8 else -np.inf
    for place in range(len(candidates)):
        found = candidates[place]
        # A ratio flatters a test that hardly divides the rows. So release 8 wants an average gain as well.
        enough = not rules.release_8 or found.gain >= current.average_gain - _AVERAGE_SLACK
        found.eligible = found.admitted and enough
        if found.eligible and found.score > to_beat:
            winner = place
            to_beat = found.score + rules.tie
    return winner if winner >= 0 and candidates[winner].score >= rules.min_score - rules.tie else -1
