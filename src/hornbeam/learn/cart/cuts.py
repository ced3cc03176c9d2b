"""Trying cuts in all lanes of a batch together."""

import numpy as np

from hornbeam.learn.cart.bounds import mark_promising
from hornbeam.learn.cart.buckets import bucket_tally, fill_buckets, last_key, move_bucket_left, start_left
from hornbeam.learn.cart.criteria import has_many_logs, narrow_gain, square_gain, wide_batch_gain
from hornbeam.learn.cart.limits import child_offsets, is_poisson, keeps_direction, makes_leaves
from hornbeam.learn.cart.random_cuts import draw_cuts
from hornbeam.learn.cart.sample import sample_of
from hornbeam.learn.cart.scan import keep
from hornbeam.learn.cart.workspace import ABSOLUTE, LANES, LOGS, Problem, Workspace, most_buckets
from hornbeam.runtime.jit import Record, inline, signed, unsigned
from hornbeam.runtime.lanes import (
    Lanes,
    bits_of,
    lane_max,
    lane_min,
    lane_numbers,
    lanes_in,
    maximum,
    minimum,
    octet,
    where,
)
from hornbeam.runtime.simd import load_octet, store

_GAIN, _CUT, _WEIGHT, _EXCESS, _TRIED = range(0, 5 * LANES, LANES)
"""Where each octet lies in a cut's part of `work.tried`, and the size of that part."""
_PLACE_BITS = 12

# Buckets pay only if there are more cuts than this, and more pairs of a row and a cut; or for categories.
_FEW_CUTS, _FEW_PAIRS = 3, 1024
_FEW_ROWS = 32
_LOGS_A_ROW = 8


@inline
def try_batch(problem: Problem, work: Workspace, seed: int) -> int:
    """Try all that sums can tell, and raise the bar to just below the best cut found.

    Returns the lanes that may hold a cut above the bar.
    """
    focus, batch, rules = work.focus[0], work.batch[0], problem.rules
    batch.tried = batch.filled = batch.coarse = batch.n_tried = 0
    if problem.keys.zero_key >= 0 or rules.family == ABSOLUTE or (focus.width and is_poisson(problem)):
        return batch.varied
    ordered, last = batch.varied & ~batch.categorical, load_octet(batch.highs, 0)
    span = 1 + signed(lane_max(where(lanes_in(ordered), last - load_octet(batch.lows, 0), 0)))
    n_cuts = 2 if rules.random_cuts else min(span, focus.n_rows)
    many_categorised = ordered != batch.varied and focus.n_rows > _FEW_ROWS
    if not (ordered or many_categorised) or _sorting_is_quicker(problem, focus, n_cuts):
        return batch.varied
    batch.tried, best = ordered, octet(-np.inf)
    if rules.random_cuts:
        draw_cuts(problem, work, seed)
    by_buckets = (
        focus.width > 0 or many_categorised or (n_cuts > _FEW_CUTS and n_cuts * focus.n_rows > _FEW_PAIRS)
    )
    if by_buckets:
        last = fill_buckets(problem, work, span)
    for missing_left in range(1 + (batch.with_missing & batch.tried != 0)):
        # Cuts stop before the last key, but for "is missing", which has the missing values on the right.
        ends = where(lanes_in(0 if missing_left else batch.with_missing), last + 1, last)
        ends = where(lanes_in(batch.tried & batch.with_missing if missing_left else batch.tried), ends, 0)
        if not by_buckets:
            best = _try_keys(problem, work, best, ends, missing_left, n_cuts)
        elif rules.plain and not focus.width:  # Compiled apart, the commonest case has a far shorter loop.
            best = _try_edges(problem, work, best, ends, missing_left, True)
        else:
            best = _try_edges(problem, work, best, ends, missing_left, False)
    store(batch.gains, 0, best)
    _raise_bar(focus, best)
    promising = mark_promising(problem, work) if batch.coarse else 0
    return batch.varied & ~batch.tried | bits_of(best > focus.bar) | promising


@inline
def _sorting_is_quicker(problem: Problem, focus: Record, n_cuts: int) -> bool:
    n_logs = min(n_cuts, most_buckets(focus.n_rows)) * focus.n_slots
    return (
        has_many_logs(problem, focus)
        and n_logs > _LOGS_A_ROW * focus.n_rows
        and not problem.rules.random_cuts
    )


@inline
def _raise_bar(focus: Record, gains: Lanes) -> None:
    """Leave room for ties, and for the rounding of sums that are added up again in another order."""
    focus.bar = maximum(lane_max(gains) * (1 - 1e-9) - 2 * focus.tie, focus.bar)


@inline
def _try_keys(
    problem: Problem, work: Workspace, best: Lanes, ends: Lanes, missing_left: int, n_cuts: int
) -> Lanes:
    """In a narrow node, add up the rows at or below each cut: a drawn one, each key in the range, or each row's."""
    batch, keys, excesses, total = work.batch[0], work.batch_keys, work.excess, work.focus[0].weight
    weights, drawn = sample_of(problem, work, 0).weights, problem.rules.random_cuts
    by_row, wrap = n_cuts == len(weights) and not drawn, octet(missing_left)
    for turn in range(n_cuts if by_row or batch.with_missing else n_cuts - 1):  # The last is "is missing".
        if drawn:
            cut = load_octet(batch.drawn, LANES * turn)
        else:
            cut = load_octet(keys, LANES * turn) if by_row else load_octet(batch.lows, 0) + turn
        n_rows, weight, excess = octet(0), octet(0.0), octet(0.0)
        for i in range(len(weights)):
            left = load_octet(keys, LANES * i) + wrap <= cut + wrap  # MISSING + 1 is the least of all.
            n_rows = where(left, n_rows + 1, n_rows)
            weight = where(left, weight + weights[i], weight)
            excess = where(left, excess + excesses[i], excess)
        gain = _gain(problem, work, total, n_rows * 1.0, weight, excess, cut < ends, problem.rules.plain)
        best = _note(work.tried, batch.n_tried, best, gain, cut * 2.0 + missing_left, weight, excess)
        batch.n_tried += 1
    return best


@inline
def _try_edges(
    problem: Problem, work: Workspace, best: Lanes, ends: Lanes, missing_left: int, plain: bool
) -> Lanes:
    """Try the cut after each bucket."""
    cells, tried, total, n_tried = work.cells, work.tried, work.focus[0].weight, work.batch[0].n_tried
    n_rows, weight, excess = start_left(work, missing_left)
    n_edges, cut = signed(lane_max(ends)), octet(float(missing_left))
    for bucket in range(n_edges):
        own = bucket_tally(cells, bucket)
        n_rows, weight, excess = n_rows + own[0], weight + own[1], excess + own[2]
        if not plain:
            move_bucket_left(work, bucket)
        gain = _gain(problem, work, total, n_rows, weight, excess, (own[0] > 0.0) & (ends > bucket), plain)
        best, cut = _note(tried, n_tried + bucket, best, gain, cut, weight, excess), cut + 2.0
    work.batch[0].n_tried += n_edges
    return best


@inline
def _gain(
    problem: Problem,
    work: Workspace,
    total: float,
    n_rows: Lanes,
    weight: Lanes,
    excess: Lanes,
    wanted: Lanes,
    plain: bool,
) -> Lanes:
    """The gain of a cut in each lane; minus infinity where it is not wanted or not allowed."""
    if plain:
        gain, scale = square_gain(total, weight, excess)
        return where(wanted, gain / scale, -np.inf)
    focus = work.focus[0]
    wanted &= makes_leaves(problem, focus, n_rows, weight, excess)
    if problem.rules.monotonic:
        directions = load_octet(work.batch[0].directions, 0)
        wanted &= keeps_direction(focus, directions, *child_offsets(focus, weight, excess))
    if focus.width:
        gain, scale = wide_batch_gain(problem, work, weight, wanted)
    else:
        gain, scale = narrow_gain(problem, focus, weight, where(wanted, excess, 0.0))
    gains = where(wanted, gain / scale, -np.inf)
    if problem.rules.family == LOGS:  # A higher bar saves logarithms.
        _raise_bar(focus, gains)
    return gains


@inline
def _note(
    tried: np.ndarray, place: int, best: Lanes, gain: Lanes, cut: Lanes, weight: Lanes, excess: Lanes
) -> Lanes:
    store(tried, _TRIED * place + _GAIN, gain)
    store(tried, _TRIED * place + _CUT, cut)
    store(tried, _TRIED * place + _WEIGHT, weight)
    store(tried, _TRIED * place + _EXCESS, excess)
    return maximum(gain, best)


@inline
def settle_lane(problem: Problem, work: Workspace, lane: int) -> None:
    """Keep the best cut that was tried in a lane, if it passes the bar. Of equal gains, that is the lowest."""
    focus, batch, tried = work.focus[0], work.batch[0], work.tried
    if batch.gains[lane] <= focus.bar:
        return
    least, lowest = batch.gains[lane] - focus.tie, octet(np.inf)
    for place in range(batch.n_tried):  # A cut and its place make one number that sorts by cut.
        both = load_octet(tried, _TRIED * place + _CUT) * (1 << _PLACE_BITS) + place
        lowest = minimum(where(load_octet(tried, _TRIED * place + _GAIN) >= least, both, np.inf), lowest)
    found = signed(lane_min(where(lane_numbers() == lane, lowest, np.inf)))
    cut, missing_left = found >> (_PLACE_BITS + 1), (found >> _PLACE_BITS) & 1
    if batch.coarse >> lane & 1:  # The bucket's rows will tell the key.
        work.promising[cut] |= 1 << lane
        return
    at = _TRIED * (found & ((1 << _PLACE_BITS) - 1)) + lane
    gain = tried[unsigned(at + _GAIN)]
    weight = tried[unsigned(at + _WEIGHT)]
    excess = tried[unsigned(at + _EXCESS)]
    left, right = child_offsets(focus, weight, excess)
    key = last_key(problem, work, lane, cut) if batch.filled else cut
    keep(focus, gain, key, missing_left, weight, (left + right) / 2)
    focus.threshold = batch.thresholds[lane]
