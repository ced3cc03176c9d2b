"""Finding the best cut of a column exactly, although its buckets are coarse.

As a bucket's rows move left, the point (weight, excess) stays in a hexagon: the excess rises or falls by no
more than the bucket holds, and no faster than the node's extreme targets allow. Gain is convex, so no cut
inside the bucket beats the hexagon's best corner. Only the buckets whose corners pass the bar are opened,
and their rows sorted. A wide node has a hexagon for each slot.
"""

from typing import Any, NamedTuple

from hornbeam.data.keys import MISSING
from hornbeam.learn.cart.buckets import (
    add_bucket,
    bucket_tally,
    has_rows,
    move_bucket_left,
    plane_at,
    start_left,
)
from hornbeam.learn.cart.criteria import (
    balance,
    batch_excess,
    log_gain,
    narrow_gain,
    square_gain,
    square_scale,
)
from hornbeam.learn.cart.items import clear_group, row_entry
from hornbeam.learn.cart.workspace import EXCESS, LANES, LOGS, RISE, WEIGHT, Problem, Workspace
from hornbeam.learn.sorting import entry, sort_entries
from hornbeam.runtime.jit import Record, inline, routine, signed, unsigned
from hornbeam.runtime.lanes import Lanes, bits_of, lanes_in, maximum, minimum, octet, where
from hornbeam.runtime.simd import load_octet

_EDGES, _CORNERS = 2, 6


class _Narrow(NamedTuple):
    """What the bound needs of a narrow node, where no store can make the compiler read it again."""

    weight: float
    bar: float
    per_rise: float  # The least weight that a unit of rise takes, and one of fall.
    per_fall: float
    n_corners: int


@routine
def mark_promising(problem: Problem, work: Workspace) -> int:
    """Fill `work.promising` for the coarse lanes. Returns the lanes that have a promising bucket."""
    batch, found = work.batch[0], 0
    work.promising[batch.n_buckets] = 0
    for missing_left in range(1 + (batch.with_missing & batch.coarse != 0)):
        if problem.rules.plain and not work.focus[0].width:
            found |= _mark(problem, work, missing_left, True)
        else:
            found |= _mark(problem, work, missing_left, False)
    return found


@inline
def _mark(problem: Problem, work: Workspace, missing_left: int, plain: bool) -> int:
    focus, cells, promising, found = work.focus[0], work.cells, work.promising, 0
    node = _Narrow(
        focus.weight, focus.bar, 1 / focus.reach_up, -1 / focus.reach_down, _count_corners(problem)
    )
    coarse, least = lanes_in(work.batch[0].coarse), problem.rules.min_leaf_rows
    n_rows, weight, excess = start_left(work, missing_left)
    for bucket in range(work.batch[0].n_buckets):
        own_rows, own_weight, own_excess, _ = own = bucket_tally(cells, bucket)
        wanted = coarse & (own_rows > 1.0)
        if not plain and least > 1:
            wanted &= minimum(n_rows + own_rows, focus.n_rows - n_rows) > least
        if not plain and focus.width:
            wanted &= _wide_may_beat(problem, work, weight, own_weight, bucket, wanted)
            move_bucket_left(work, bucket)
        else:
            wanted &= _narrow_may_beat(problem, focus, node, weight, excess, own, wanted, plain)
        promising[bucket] = bits_of(wanted) | promising[bucket] * missing_left
        found |= promising[bucket]
        n_rows, weight, excess = n_rows + own_rows, weight + own_weight, excess + own_excess
    return found


@inline
def _narrow_may_beat(
    problem: Problem,
    focus: Record,
    node: _Narrow,
    weight: Lanes,
    excess: Lanes,
    own: Any,
    wanted: Lanes,
    plain: bool,
) -> Lanes:
    """Given the sums to a bucket's left, and its own tally. Its edges have been tried already."""
    rise, fall, passed = own[RISE], own[EXCESS] - own[RISE], lanes_in(0)
    rising, falling = rise * node.per_rise, fall * node.per_fall
    for corner in range(_EDGES, _CORNERS):
        if corner < node.n_corners:
            moved, change = _corner(corner, own[WEIGHT], rise, fall, rising, falling)
            if plain:
                gain, scale = square_gain(node.weight, weight + moved, excess + change)
            else:
                gain, scale = narrow_gain(problem, focus, weight + moved, where(wanted, excess + change, 0.0))
            passed |= gain > scale * node.bar
    return passed


@inline
def _count_corners(problem: Problem) -> int:
    """A class's targets are all extreme, which leaves four."""
    return 4 if problem.n_classes else _CORNERS


@inline
def _corner(
    corner: int, weight: Lanes, rise: Lanes, fall: Lanes, rising: Lanes, falling: Lanes
) -> tuple[Lanes, Lanes]:
    """The weight and excess that have moved left at a corner. The first two are the bucket's edges.

    The whole rise takes a weight of at least `rising`, and the whole fall one of `falling`.
    """
    if corner < _EDGES:
        return weight * float(corner), (rise + fall) * float(corner)
    if corner < 4:
        return (rising, rise) if corner == 2 else (falling, fall)
    return (weight - falling, rise) if corner == 4 else (weight - rising, fall)


@inline
def _rise_and_fall(
    problem: Problem, work: Workspace, weight: Lanes, bucket: int, slot: int
) -> tuple[Lanes, Lanes]:
    own = load_octet(work.planes, plane_at(work, bucket, slot))
    if problem.n_classes:
        return own * (1 - work.means[slot]), (own - weight) * work.means[slot]
    rise = load_octet(work.planes, plane_at(work, bucket, work.focus[0].n_slots + slot))
    return rise, own - rise


@inline
def _wide_may_beat(
    problem: Problem, work: Workspace, weight: Lanes, own_weight: Lanes, bucket: int, wanted: Lanes
) -> Lanes:
    focus, bound = work.focus[0], octet(0.0)
    for slot in range(focus.n_slots):  # A looser and cheaper bound settles most buckets.
        rise, fall = _rise_and_fall(problem, work, own_weight, bucket, slot)
        excess = batch_excess(problem, work, weight, slot)
        farthest = maximum(excess + rise, 0.0 - excess - fall)
        bound += farthest * farthest * square_scale(problem, work, slot)
    scale = minimum(balance(focus.weight, weight), balance(focus.weight, weight + own_weight))
    wanted &= bound > scale * focus.bar
    if not bits_of(wanted):
        return wanted
    bound = octet(0.0)
    for slot in range(focus.n_slots):
        rise, fall = _rise_and_fall(problem, work, own_weight, bucket, slot)
        if problem.n_classes:
            rising = load_octet(work.planes, plane_at(work, bucket, slot))
            falling = own_weight - rising
        else:
            rising = rise / max(work.reaches[slot, 0], 1e-300)
            falling = fall / -max(work.reaches[slot, 1], 1e-300)
        excess, greatest = batch_excess(problem, work, weight, slot), octet(0.0)
        for corner in range(_count_corners(problem)):
            moved, change = _corner(corner, own_weight, rise, fall, rising, falling)
            if problem.rules.family == LOGS:
                gain = log_gain(focus.weight, weight + moved, excess + change, work.means[slot])
            else:
                gain = (excess + change) * (excess + change) / balance(focus.weight, weight + moved)
            greatest = maximum(gain, greatest)
        bound += greatest
    return bound > focus.bar


@routine
def open_buckets(problem: Problem, work: Workspace, lane: int) -> int:
    """Make sorted entries of a lane: one for each row of a promising bucket, and for each run of the others."""
    batch, entries, listed, buckets = work.batch[0], work.entries, work.listed, work.buckets
    promising, first_keys, n = work.promising, work.marks, 0
    for i in range(work.focus[0].n_rows):
        listed[unsigned(n)] = i
        n += promising[unsigned(buckets[unsigned(LANES * i + lane)])] >> lane & 1
    for bucket in range(batch.n_buckets):
        first_keys[bucket] = MISSING
    for place in range(n):
        i = signed(listed[place])
        key = work.batch_keys[unsigned(LANES * i + lane)]
        bucket = unsigned(buckets[unsigned(LANES * i + lane)])
        entries[place] = row_entry(problem, work, key, i, place)
        first_keys[bucket] = min(first_keys[bucket], key)

    # From the top down, so that a run's key can be the one just below the rows that follow it.
    key, group, in_run = MISSING, -1, False
    for bucket in range(batch.n_buckets, -1, -1):
        if promising[bucket] >> lane & 1:
            key, in_run = signed(first_keys[bucket]) - 1, False
            continue
        if not in_run and has_rows(work, lane, bucket):
            group, in_run = group + 1, True
            clear_group(work, group)
            entries[n] = entry(key, group)
            n += 1
        if in_run:
            add_bucket(work, group, lane, bucket)
        if key == MISSING:
            key, in_run = signed(batch.highs[lane]), False
    sort_entries(work, entries, n, batch.lows[lane], batch.highs[lane])
    return n
