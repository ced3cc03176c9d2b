"""Finding the best cut of a column exactly, although its buckets are coarse.

The cuts at the buckets' edges have been tried. A cut inside a bucket needs its rows sorted, so a bound first
rules out most buckets.

Take a node of 100 rows of weight 1, half with target 1 and half with 0: each residual is +0.5 or -0.5. To the
left of some bucket lie weight 40 and residual 6, and the bucket holds three ones and a zero. Whatever their
order, as they move left the point (weight, residual) stays within this figure:

    7.5 |             B                  A, D: the bucket's edges
    7.0 |         /        D             B: the three ones have come first
    6.0 |  A           /                 C: the zero has come first
    5.5 |      C
        +--40--41--42--43--44

The gain, residual^2 * 100 / (weight * (100 - weight)), is convex, so it is greatest at a corner: 2.29 at B. If
some edge in any column has gained more than that, the bucket's rows are never looked at.

Where targets are numbers, the residual rises and falls no faster than the node's extreme targets allow, and
rows nearer the mean move the point sideways. That makes two more corners. A node with slots has such a figure
for each slot, and adds up their best corners.
"""

import math
from typing import NamedTuple

from hornbeam.data.keys import MISSING
from hornbeam.learn.cart.batch import read_lane
from hornbeam.learn.cart.buckets import (
    Stats,
    add_bucket,
    coarse_bucket,
    has_rows,
    move_bucket_left,
    slot_sum,
    start_left,
    stats_of_bucket,
)
from hornbeam.learn.cart.gains import batch_residual, gain_in_slot, single_gain, square_scale
from hornbeam.learn.cart.items import clear_group, row_entry
from hornbeam.learn.cart.problem import Problem
from hornbeam.learn.cart.workspace import LANES, POSITIVE, RESIDUAL, WEIGHT, Workspace
from hornbeam.learn.criteria import TINY, balance, squared_gain
from hornbeam.learn.sorting import entry, sort_entries
from hornbeam.runtime.jit import inline, routine, signed, unsigned
from hornbeam.runtime.lanes import Lanes, bits_of, lanes_in, maximum, minimum, octet, where
from hornbeam.runtime.simd import load_octet, store

_EDGES = 2
_CLASS_CORNERS = 4
_CORNERS = 6


class _Node(NamedTuple):
    """What the bound needs of a node without slots, where no store can make the compiler read it again."""

    weight: float
    to_beat: float
    weight_to_rise: float  # The least weight that raises the residual by 1...
    weight_to_fall: float  # ...and, negated, that lowers it by 1.
    n_corners: int


@routine
def mark_promising(problem: Problem, work: Workspace) -> int:
    """Fill `work.promising` for the coarse lanes. Returns the lanes that have a promising bucket."""
    batch = work.batch[0]
    found = 0
    for bucket in range(batch.n_coarse - 1, batch.n_buckets + 1):
        work.promising[bucket] = 0
    for missing_left in range(2 if batch.with_missing & batch.coarse else 1):
        if problem.rules.plain and not work.summary[0].n_slots:  # As a constant, to be compiled apart.
            found |= _mark(problem, work, missing_left, True)
        else:
            found |= _mark(problem, work, missing_left, False)
    return found


@inline
def _mark(problem: Problem, work: Workspace, missing_left: int, plain: bool) -> int:
    summary = work.summary[0]
    bucket_stats = work.bucket_stats
    promising = work.promising
    to_beat = work.search[0].to_beat
    node = _Node(summary.weight, to_beat, 1 / summary.reach_up, -1 / summary.reach_down, _n_corners(problem))
    coarse = lanes_in(work.batch[0].coarse)
    min_leaf_rows = problem.rules.min_leaf_rows
    n_rows, weight, residual = start_left(work, missing_left)
    found = 0
    last = work.batch[0].n_coarse - 1
    for bucket in range(last):
        own = stats_of_bucket(bucket_stats, bucket)
        own_rows, own_weight, own_residual, _ = own
        wanted = coarse & (own_rows > (1.0 if bucket else math.inf))  # The first has one key, like the last.
        if not plain and min_leaf_rows > 1:
            wanted &= minimum(n_rows + own_rows, summary.n_rows - n_rows) > min_leaf_rows
        if not plain and summary.n_slots:
            wanted &= _slots_may_beat(problem, work, weight, own_weight, bucket, wanted)
            move_bucket_left(work, bucket)
        else:
            wanted &= _may_beat(problem, work, node, weight, residual, own, wanted, plain)
        promising[bucket] = bits_of(wanted) | where(missing_left > 0, promising[bucket], 0)
        found |= promising[bucket]
        n_rows += own_rows
        weight += own_weight
        residual += own_residual
    return found


@inline
def _may_beat(
    problem: Problem,
    work: Workspace,
    node: _Node,
    weight: Lanes,
    residual: Lanes,
    own: Stats,
    wanted: Lanes,
    plain: bool,
) -> Lanes:
    """Given the sums to a bucket's left, and its own stats."""
    rise = own[POSITIVE]
    fall = own[RESIDUAL] - own[POSITIVE]
    rising = rise * node.weight_to_rise
    falling = fall * node.weight_to_fall
    passed = lanes_in(0)
    for corner in range(_EDGES, _CORNERS):  # Of a fixed length, so that it is unrolled.
        if corner < node.n_corners:
            moved, change = _corner(corner, own[WEIGHT], rise, fall, rising, falling)
            if plain:
                gain, scale = squared_gain(node.weight, weight + moved, residual + change)
            else:
                reached = where(wanted, residual + change, 0.0)
                gain, scale = single_gain(problem, work.summary[0], weight + moved, reached, node.to_beat)
            passed |= gain > scale * node.to_beat
    return passed


@inline
def _n_corners(problem: Problem) -> int:
    return _CLASS_CORNERS if problem.n_classes else _CORNERS


@inline
def _corner(
    corner: int, weight: Lanes, rise: Lanes, fall: Lanes, rising: Lanes, falling: Lanes
) -> tuple[Lanes, Lanes]:
    """The weight and residual that have moved left at a corner: A, D, B, C, and the two that numbers add.

    The bucket's positive residuals add up to `rise`, and weigh at least `rising`. Its negative ones add up to
    `fall`, and weigh at least `falling`.
    """
    if corner < _EDGES:
        return weight * float(corner), (rise + fall) * float(corner)
    if corner < _CLASS_CORNERS:
        return (rising, rise) if corner == 2 else (falling, fall)
    return (weight - falling, rise) if corner == 4 else (weight - rising, fall)


@inline
def _rise_and_fall(
    problem: Problem, work: Workspace, weight: Lanes, bucket: int, slot: int
) -> tuple[Lanes, Lanes]:
    own = slot_sum(work, bucket, slot)
    if problem.n_classes:
        return own * (1 - work.means[slot]), (own - weight) * work.means[slot]
    rise = slot_sum(work, bucket, work.summary[0].n_slots + slot)
    return rise, own - rise


@inline
def _slots_may_beat(
    problem: Problem, work: Workspace, weight: Lanes, own_weight: Lanes, bucket: int, wanted: Lanes
) -> Lanes:
    summary = work.summary[0]
    to_beat = work.search[0].to_beat
    bound = octet(0.0)
    for slot in range(summary.n_slots):  # A looser and cheaper bound settles most buckets.
        rise, fall = _rise_and_fall(problem, work, own_weight, bucket, slot)
        residual = batch_residual(problem, work, weight, slot)
        farthest = maximum(residual + rise, 0.0 - residual - fall)
        bound += farthest * farthest * square_scale(problem, work, slot)
    scale = minimum(balance(summary.weight, weight), balance(summary.weight, weight + own_weight))
    wanted &= bound > scale * to_beat
    if not bits_of(wanted):
        return wanted
    bound = octet(0.0)
    for slot in range(summary.n_slots):
        rise, fall = _rise_and_fall(problem, work, own_weight, bucket, slot)
        if problem.n_classes:
            rising = slot_sum(work, bucket, slot)
            falling = own_weight - rising
        else:
            rising = rise / max(work.reaches[slot, 0], TINY)
            falling = fall / -max(work.reaches[slot, 1], TINY)
        residual = batch_residual(problem, work, weight, slot)
        greatest = octet(0.0)
        for corner in range(_n_corners(problem)):
            moved, change = _corner(corner, own_weight, rise, fall, rising, falling)
            greatest = maximum(gain_in_slot(problem, work, weight + moved, residual + change, slot), greatest)
        bound += greatest
    return bound > to_beat


@routine
def open_buckets(problem: Problem, work: Workspace, lane: int) -> int:
    """Make sorted entries of a lane: one for each row of a promising bucket, and for each run of the others."""
    batch = work.batch[0]
    entries = work.entries
    item_rows = work.item_rows
    buckets = work.buckets
    promising = work.promising
    first_keys = work.marks
    first, step = _spread_lane(problem, work, lane) if batch.inherited else (lane, LANES)
    n = 0
    for i in range(work.summary[0].n_rows):
        item_rows[unsigned(n)] = i
        n += promising[unsigned(buckets[unsigned(first + step * i)])] >> lane & 1
    for bucket in range(batch.n_buckets):
        first_keys[bucket] = MISSING
    for place in range(n):
        i = signed(item_rows[place])
        key = work.batch_keys[unsigned(first + step * i)]
        bucket = unsigned(buckets[unsigned(first + step * i)])
        entries[place] = row_entry(problem, work, key, i, place)
        first_keys[bucket] = min(first_keys[bucket], key)

    # From the top down, so that a run's key can be the one just below the rows that follow it.
    key = MISSING
    group = -1
    in_run = False
    for bucket in range(batch.n_buckets, -1, -1):
        if promising[bucket] >> lane & 1:
            key = signed(first_keys[bucket]) - 1
            in_run = False
            continue
        if not in_run and has_rows(work, lane, bucket):
            group += 1
            in_run = True
            clear_group(work, group)
            entries[n] = entry(key, group)
            n += 1
        if in_run:
            add_bucket(work, group, lane, bucket)
        if key == MISSING:  # The missing values are a run of their own.
            key = signed(batch.highs[lane])
            in_run = False
    sort_entries(work, entries, n, batch.lows[lane], batch.highs[lane])
    return n


@inline
def _spread_lane(problem: Problem, work: Workspace, lane: int) -> tuple[int, int]:
    """Read just this lane's keys and buckets. Returns where the first row's are, and the step to the next row's."""
    batch = work.batch[0]
    low = octet(batch.lows[lane])
    high = octet(batch.highs[lane])
    n_coarse = batch.n_coarse
    read_lane(problem, work, lane)
    for at in range(0, work.summary[0].n_rows, LANES):
        keys = load_octet(work.keys, at)
        store(work.batch_keys, at, keys)
        store(
            work.buckets,
            at,
            where(keys == MISSING, batch.n_buckets, coarse_bucket(keys, low, high, n_coarse)),
        )
    return 0, 1
