"""Adding a node's rows into buckets, in all lanes of a batch."""

import numpy as np

from hornbeam.data.keys import MISSING
from hornbeam.learn.cart.items import clear_group, row_slot, row_tally
from hornbeam.learn.cart.sample import sample_of
from hornbeam.learn.cart.workspace import LANES, Problem, Workspace, most_buckets
from hornbeam.learn.sorting import entry
from hornbeam.runtime.jit import inline, signed, unsigned
from hornbeam.runtime.lanes import (
    Lanes,
    bits_of,
    convert,
    lane_max,
    lanes_in,
    minimum,
    octet,
    sqrt,
    where,
)
from hornbeam.runtime.simd import load, load_octet, load_transposed, store, store_transposed

_TALLY = 4 * LANES
_UNCOUNTED = 2.0  # The rows of a bucket that has some, perhaps several.
_MOST_RANKED = 64
_ROWS_A_BUCKET = 4  # Twice as many in a wide node, whose buckets cost more.


@inline
def fill_buckets(problem: Problem, work: Workspace, span: int) -> Lanes:
    """Fill `work.cells` and `work.planes`. No ordered lane spans more keys than given.

    Returns each lane's last bucket that has rows.
    """
    focus, batch = work.focus[0], work.batch[0]
    n_planes = batch.n_planes = focus.n_slots if problem.n_classes else 2 * focus.n_slots
    most = most_buckets(focus.n_rows)
    most = min(len(work.planes) // (LANES * n_planes) - 1, most) if n_planes else most
    batch.ranked = (
        n_planes > 0 and focus.n_rows <= min(span, _MOST_RANKED, most) and not problem.rules.random_cuts
    )
    last = _rank_rows(work) if batch.ranked else _spread_rows(problem, work, most)
    if n_planes:
        _add_slots(problem, work)
    if n_planes and problem.n_classes and problem.rules.min_leaf_rows == 1:
        _weigh_planes(problem, work)
    else:
        _add_tallies(problem, work)
    return last


@inline
def _rank_rows(work: Workspace) -> Lanes:
    """Among a few rows, a row's bucket is the number of lower keys."""
    batch, keys, n_rows = work.batch[0], work.batch_keys, work.focus[0].n_rows
    batch.filled, batch.n_buckets, last = batch.tried, n_rows, octet(0)
    for i in range(n_rows):
        own, bucket = load_octet(keys, LANES * i), octet(0)
        for other in range(n_rows):
            bucket = where(load_octet(keys, LANES * other) < own, bucket + 1, bucket)
        last = where(own == load_octet(batch.highs, 0), bucket, last)
        store(work.buckets, LANES * i, where(own == MISSING, n_rows, bucket))
    return last


@inline
def _spread_rows(problem: Problem, work: Workspace, most: int) -> Lanes:
    """Each key has a bucket of its own where they are few, and each side of a drawn cut has one.

    Otherwise buckets count the square root of the distance from the nearer end. So they are finest near the
    ends, where one row changes the gain most.
    """
    batch, n_rows, keys, buckets = work.batch[0], work.focus[0].n_rows, work.batch_keys, work.buckets
    lows, highs, cuts = load_octet(batch.lows, 0), load_octet(batch.highs, 0), load_octet(batch.drawn, 0)
    few, drawn = highs - lows < min(n_rows + 4, most), batch.tried * problem.rules.random_cuts
    batch.filled = batch.tried | batch.varied & bits_of(few)
    coarse = batch.coarse = batch.tried & ~drawn & ~bits_of(few)
    n_coarse = min(n_rows // (_ROWS_A_BUCKET << (batch.n_planes > 0)) + 4, most) & ~1
    last = where(lanes_in(drawn), where(highs > cuts, 1, octet(0)), where(few, highs - lows, n_coarse - 1))
    last = where(lanes_in(batch.filled), last, 0)
    n_buckets = batch.n_buckets = signed(lane_max(last)) + 1
    scale = np.float32(0.4999 * n_coarse * n_coarse) / convert(highs - lows, np.float32)
    for i in range(n_rows):
        own = load_octet(keys, LANES * i)
        bucket = own - lows
        if coarse:
            steps = convert(sqrt(convert(minimum(bucket, highs - own), np.float32) * scale), np.int32)
            bucket = where(few, bucket, where(bucket <= highs - own, steps, n_coarse - 1 - steps))
        elif drawn:
            bucket = where(lanes_in(drawn), where(own > cuts, 1, octet(0)), bucket)
        store(buckets, LANES * i, where(own == MISSING, n_buckets, bucket))
    return last


@inline
def _add_tallies(problem: Problem, work: Workspace) -> None:
    cells, buckets, excess, filled = work.cells, work.buckets, work.excess, work.batch[0].filled
    weights, size = sample_of(problem, work, 0).weights, work.batch[0].n_buckets + 1
    # Adding to the bucket that was just written has to wait for it. So rows take turns among copies.
    turns = 3 if 4 * size <= min(len(weights) // 2, most_buckets(0)) else 0
    for at in range(0, _TALLY * size * (turns + 1), LANES):
        store(cells, at, octet(0.0))
    for i in range(len(weights)):
        tally, copy = row_tally(weights[i], excess[i]), _TALLY * size * (i & turns)
        for lane in range(LANES):
            if filled >> lane & 1:
                at = copy + _TALLY * signed(buckets[unsigned(LANES * i + lane)]) + 4 * lane
                store(cells, at, load(cells, at) + tally)
    for at in range(_TALLY * size * turns - LANES, -1, -LANES):
        store(cells, at, load_octet(cells, at) + load_octet(cells, at + _TALLY * size))


@inline
def _add_slots(problem: Problem, work: Workspace) -> None:
    focus, planes, buckets, filled = work.focus[0], work.planes, work.buckets, work.batch[0].filled
    n_slots, n_planes, size = focus.n_slots, work.batch[0].n_planes, work.batch[0].n_buckets + 1
    step = LANES * n_planes
    for at in range(0, step * size, LANES):
        store(planes, at, octet(0.0))
    for output in range(problem.n_outputs):
        for i in range(focus.n_rows):
            slot, amount = row_slot(problem, work, i, output)
            plane = LANES * (slot + (n_planes - n_slots) * (amount > 0))  # An output's rise is kept apart.
            for lane in range(LANES):
                if filled >> lane & 1:
                    planes[unsigned(step * buckets[unsigned(LANES * i + lane)] + plane + lane)] += amount
    for start in range(0, 0 if problem.n_classes else step * size, step):
        for at in range(start, start + LANES * n_slots, LANES):
            store(planes, at, load_octet(planes, at) + load_octet(planes, at + LANES * n_slots))


@inline
def _weigh_planes(problem: Problem, work: Workspace) -> None:
    """Where leaves have no least size, rows need no counting, and the classes' sums give the weight."""
    for bucket in range(work.batch[0].n_buckets + 1):
        weights = none = octet(0.0)
        for slot in range(work.focus[0].n_slots):
            weights += load_octet(work.planes, plane_at(work, bucket, slot))
        n_rows = where(weights > 0.0, _UNCOUNTED, 0.0)
        store_transposed(work.cells, _TALLY * bucket, (n_rows, weights * (1 / problem.n_outputs), none, none))


@inline
def bucket_tally(cells: np.ndarray, bucket: int) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """Each part of the lanes' tallies, as an octet."""
    return load_transposed(cells, _TALLY * bucket)


@inline
def plane_at(work: Workspace, bucket: int, slot: int) -> int:
    return LANES * (bucket * work.batch[0].n_planes + slot)


@inline
def start_left(work: Workspace, missing_left: int) -> tuple[Lanes, Lanes, Lanes]:
    """Begin a left side with the missing values, or with nothing. Returns its rows, weight and excess."""
    missing, share = work.batch[0].n_buckets, float(missing_left)
    for slot in range(work.focus[0].n_slots):
        store(work.left, LANES * slot, load_octet(work.planes, plane_at(work, missing, slot)) * share)
    own = bucket_tally(work.cells, missing)
    return own[0] * share, own[1] * share, own[2] * share


@inline
def move_bucket_left(work: Workspace, bucket: int) -> None:
    left, planes, start = work.left, work.planes, plane_at(work, bucket, 0)
    for at in range(0, LANES * work.focus[0].n_slots, LANES):
        store(left, at, load_octet(left, at) + load_octet(planes, start + at))


@inline
def last_key(problem: Problem, work: Workspace, lane: int, bucket: int) -> int:
    """A key that cuts after this bucket, in a lane that is not coarse."""
    batch, at = work.batch[0], lane
    if problem.rules.random_cuts:
        return signed(batch.drawn[LANES * bucket + lane])
    if not batch.ranked:
        return batch.lows[lane] + bucket
    while work.buckets[at] != bucket:
        at += LANES
    return signed(work.batch_keys[at])


@inline
def add_bucket(work: Workspace, group: int, lane: int, bucket: int) -> None:
    """Add one lane's bucket to a group."""
    focus, own = work.focus[0], load(work.cells, _TALLY * bucket + 4 * lane)
    store(work.tallies, 4 * group, load(work.tallies, 4 * group) + own)
    for slot in range(focus.n_slots):
        work.sums[unsigned(group * focus.width + slot)] += work.planes[
            unsigned(plane_at(work, bucket, slot) + lane)
        ]


@inline
def has_rows(work: Workspace, lane: int, bucket: int) -> bool:
    return work.cells[unsigned(_TALLY * bucket + 4 * lane)] > 0


@inline
def group_buckets(work: Workspace, lane: int) -> int:
    """Make a group and an entry of each category in a lane. Returns how many there are."""
    batch, n = work.batch[0], 0
    span = batch.highs[lane] - batch.lows[lane] + 1
    for group in range(span + 1):
        bucket, key = (group, batch.lows[lane] + group) if group < span else (batch.n_buckets, MISSING)
        clear_group(work, group)
        add_bucket(work, group, lane, bucket)
        work.key_of[group], work.entries[unsigned(n)] = key, entry(key, group)
        n += has_rows(work, lane, bucket)
    return n
