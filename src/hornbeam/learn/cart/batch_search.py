"""Trying cuts in all lanes of a batch together.

A tiny node adds up the rows on the left of each cut anew, which is quadratic but has no branches. A larger one
adds its rows into buckets and tries the cut after each. Every cut tried is noted in `work.tried`, so that a
lane's best need be picked out only if the lane can win.
"""

import numpy as np

from hornbeam.learn.cart.bucket_bounds import mark_promising
from hornbeam.learn.cart.buckets import fill_buckets, last_key, move_bucket_left, start_left, stats_of_bucket
from hornbeam.learn.cart.constraints import child_offsets, gives_rates, keeps_direction, makes_leaves
from hornbeam.learn.cart.gains import batch_slot_gain, has_many_logs, needs_logs, single_gain
from hornbeam.learn.cart.problem import Problem
from hornbeam.learn.cart.random_cuts import draw_cuts
from hornbeam.learn.cart.sample import sample_of
from hornbeam.learn.cart.scan import keep
from hornbeam.learn.cart.subtraction import inherit_buckets
from hornbeam.learn.cart.workspace import LANES, Summary, Workspace, most_buckets
from hornbeam.learn.criteria import squared_gain
from hornbeam.runtime.jit import inline, signed, unsigned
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

_GAIN, _CUT, _WEIGHT, _RESIDUAL, _NOTE = range(0, 5 * LANES, LANES)
"""Where each octet lies in a cut's note, and the note's size. A cut is noted as twice its key or bucket, plus 1
if the missing values go left."""
_PLACE_BITS = 15  # Room for two cuts in each bucket.

# Buckets pay only if there are more cuts than this, and more pairs of a row and a cut; or for categories.
_FEW_CUTS = 3
_FEW_PAIRS = 100
_FEW_ROWS = 16
_LOGS_A_ROW = 8


@inline
def try_batch(problem: Problem, work: Workspace, seed: int) -> int:
    """Try all that sums can tell, and raise the gain to beat to just below the best found.

    Returns the lanes that may hold a cut which beats it.
    """
    summary = work.summary[0]
    batch = work.batch[0]
    rules = problem.rules
    batch.promising = batch.n_tried = 0
    n_cuts = 0
    if batch.inherited:
        inherit_buckets(problem, work)
    else:
        n_cuts = _prepare(problem, work, seed)
    if not batch.tried:
        return batch.varied
    by_buckets = batch.filled != 0
    last = load_octet(batch.lasts, 0) if by_buckets else load_octet(batch.highs, 0)
    best = octet(-np.inf)
    for missing_left in range(2 if batch.with_missing & batch.tried else 1):
        # Cuts stop before the last key, but for "is missing", which has the missing values on the right.
        ends = where(lanes_in(0 if missing_left else batch.with_missing), last + 1, last)
        ends = where(lanes_in(batch.tried & batch.with_missing if missing_left else batch.tried), ends, 0)
        if not by_buckets:
            best = _try_keys(problem, work, best, ends, missing_left, n_cuts)
        elif rules.plain and not summary.n_slots:  # As a constant, so that it is compiled apart.
            best = _try_edges(problem, work, best, ends, missing_left, True)
        else:
            best = _try_edges(problem, work, best, ends, missing_left, False)
    store(batch.gains, 0, best)
    _raise_to_beat(work, best)
    batch.promising = mark_promising(problem, work) if batch.coarse else 0
    return batch.varied & ~batch.tried | bits_of(best > work.search[0].to_beat) | batch.promising


@inline
def _prepare(problem: Problem, work: Workspace, seed: int) -> int:
    """Choose the lanes to try, and fill buckets if that pays. Returns the most cuts that a lane has."""
    summary = work.summary[0]
    batch = work.batch[0]
    rules = problem.rules
    batch.tried = batch.filled = batch.coarse = 0
    several_rates = summary.n_slots and rules.criterion.predicts_rates
    if problem.keys.zero_key >= 0 or summary.by_rows or several_rates:
        return 0
    widths = load_octet(batch.highs, 0) - load_octet(batch.lows, 0)
    two_keys = bits_of(widths == 1) & ~batch.with_missing
    ordered = batch.varied & (~batch.categorical | two_keys)  # Two categories have just one cut.
    span = 1 + signed(lane_max(where(lanes_in(ordered), widths, 0)))
    n_cuts = 2 if rules.random_cuts else min(span, summary.n_rows)
    many_categorised = ordered != batch.varied and summary.n_rows > _FEW_ROWS
    if not (ordered or many_categorised) or _sorting_is_quicker(problem, summary, n_cuts):
        return 0
    batch.tried = ordered
    if rules.random_cuts:
        draw_cuts(problem, work, seed)
    many_pairs = n_cuts > _FEW_CUTS and n_cuts * summary.n_rows > _FEW_PAIRS
    if summary.n_slots > 0 or many_categorised or many_pairs:
        fill_buckets(problem, work, span)
    return n_cuts


@inline
def _sorting_is_quicker(problem: Problem, summary: Summary, n_cuts: int) -> bool:
    if not has_many_logs(problem, summary) or problem.rules.random_cuts:
        return False
    return min(n_cuts, most_buckets(summary.n_rows)) * summary.n_slots > _LOGS_A_ROW * summary.n_rows


@inline
def _raise_to_beat(work: Workspace, gains: Lanes) -> None:
    """Leave room for ties, and for the rounding of sums that are added up again in another order."""
    search = work.search[0]
    search.to_beat = maximum(lane_max(gains) * (1 - 1e-9) - 2 * work.summary[0].tie, search.to_beat)


@inline
def _try_keys(
    problem: Problem, work: Workspace, best: Lanes, ends: Lanes, missing_left: int, n_cuts: int
) -> Lanes:
    """Add up the rows at or below each cut: a drawn one, each key in the range, or each row's key."""
    batch = work.batch[0]
    keys = work.batch_keys
    residuals = work.residuals
    total = work.summary[0].weight
    weights = sample_of(problem, work, 0).weights
    drawn = problem.rules.random_cuts
    at_rows = n_cuts == len(weights) and not drawn
    wrap = octet(missing_left)  # MISSING + 1 wraps around to the least of all keys.
    for turn in range(n_cuts if at_rows or batch.with_missing else n_cuts - 1):  # The last is "is missing".
        if drawn:
            cut = load_octet(batch.drawn, LANES * turn)
        else:
            cut = load_octet(keys, LANES * turn) if at_rows else load_octet(batch.lows, 0) + turn
        n_rows = octet(0)
        weight = octet(0.0)
        residual = octet(0.0)
        for i in range(len(weights)):
            left = load_octet(keys, LANES * i) + wrap <= cut + wrap
            weight += where(left, weights[i], 0.0)
            residual += where(left, residuals[i], 0.0)
        if problem.rules.min_leaf_rows > 1:
            for i in range(len(weights)):
                n_rows += where(load_octet(keys, LANES * i) + wrap <= cut + wrap, 1, octet(0))
        gain = _gain(problem, work, total, n_rows * 1.0, weight, residual, cut < ends, problem.rules.plain)
        _note(work.tried, batch.n_tried, gain, cut * 2.0 + missing_left, weight, residual)
        best = maximum(gain, best)
        batch.n_tried += 1
    return best


@inline
def _try_edges(
    problem: Problem, work: Workspace, best: Lanes, ends: Lanes, missing_left: int, plain: bool
) -> Lanes:
    """Try the cut after each bucket."""
    bucket_stats = work.bucket_stats
    tried = work.tried
    total = work.summary[0].weight
    n_tried = work.batch[0].n_tried
    n_rows, weight, residual = start_left(work, missing_left)
    n_edges = signed(lane_max(ends))
    cut = octet(float(missing_left))
    for bucket in range(n_edges):
        own_rows, own_weight, own_residual, _ = stats_of_bucket(bucket_stats, bucket)
        n_rows += own_rows
        weight += own_weight
        residual += own_residual
        if not plain:
            move_bucket_left(work, bucket)
        wanted = (own_rows > 0.0) & (ends > bucket)
        gain = _gain(problem, work, total, n_rows, weight, residual, wanted, plain)
        _note(tried, n_tried + bucket, gain, cut, weight, residual)
        best = maximum(gain, best)
        cut += 2.0
    work.batch[0].n_tried += n_edges
    return best


@inline
def _gain(
    problem: Problem,
    work: Workspace,
    total: float,
    n_rows: Lanes,
    weight: Lanes,
    residual: Lanes,
    wanted: Lanes,
    plain: bool,
) -> Lanes:
    """The gain of a cut in each lane; minus infinity where it is not wanted or not allowed."""
    if plain:
        gain, scale = squared_gain(total, weight, residual)
        return where(wanted, gain / scale, -np.inf)
    summary = work.summary[0]
    if not problem.rules.plain:
        wanted &= makes_leaves(problem, summary, n_rows, weight)
    if problem.rules.criterion.predicts_rates:
        wanted &= gives_rates(problem, total, summary.mean, weight, residual)
    if problem.rules.monotonic:
        left, right = child_offsets(summary, weight, residual)
        wanted &= keeps_direction(summary, load_octet(work.batch[0].directions, 0), left, right)
    if summary.n_slots:
        gain, scale = batch_slot_gain(problem, work, weight, wanted)
    else:
        gain, scale = single_gain(
            problem, summary, weight, where(wanted, residual, 0.0), work.search[0].to_beat
        )
    gains = where(wanted, gain / scale, -np.inf)
    if needs_logs(problem):  # More to beat saves logarithms.
        _raise_to_beat(work, gains)
    return gains


@inline
def _note(tried: np.ndarray, place: int, gain: Lanes, cut: Lanes, weight: Lanes, residual: Lanes) -> None:
    store(tried, _NOTE * place + _GAIN, gain)
    store(tried, _NOTE * place + _CUT, cut)
    store(tried, _NOTE * place + _WEIGHT, weight)
    store(tried, _NOTE * place + _RESIDUAL, residual)


@inline
def settle_lane(problem: Problem, work: Workspace, lane: int) -> None:
    """Keep the best cut that was tried in a lane, if it is good enough. Of equal gains, that is the lowest."""
    summary = work.summary[0]
    batch = work.batch[0]
    tried = work.tried
    if not batch.gains[lane] > work.search[0].to_beat:
        return
    least = batch.gains[lane] - summary.tie
    lowest = octet(np.inf)
    for place in range(batch.n_tried):  # A cut and its place make one number that sorts by cut.
        both = load_octet(tried, _NOTE * place + _CUT) * (1 << _PLACE_BITS) + place
        lowest = minimum(where(load_octet(tried, _NOTE * place + _GAIN) >= least, both, np.inf), lowest)
    found = signed(lane_min(where(lane_numbers() == lane, lowest, np.inf)))
    cut = found >> (_PLACE_BITS + 1)
    if batch.coarse >> lane & 1 and cut:  # The bucket's rows will tell the key.
        work.promising[cut] |= 1 << lane
        batch.promising |= 1 << lane
        return
    missing_left = (found >> _PLACE_BITS) & 1
    note = _NOTE * (found & ((1 << _PLACE_BITS) - 1)) + lane
    weight = tried[unsigned(note + _WEIGHT)]
    left, right = child_offsets(summary, weight, tried[unsigned(note + _RESIDUAL)])
    key = last_key(problem, work, lane, cut) if batch.filled else cut
    keep(work, tried[unsigned(note + _GAIN)], key, missing_left, weight, (left + right) / 2)
    work.best[0].threshold = batch.thresholds[lane]
