"""Adding a node's rows into buckets, in all lanes of a batch: a histogram of each column, made for this node.

`fill_buckets` gives each row a bucket in each lane, and then adds up the buckets. The functions from
`stats_of_bucket` on read the result. The flat arrays are laid out as:

    work.batch_keys, work.buckets   [row][lane]
    work.bucket_stats               [bucket][lane][stat]
    work.bucket_sums                [bucket][slot][lane]

The bucket after the last, number `batch.n_buckets`, holds the missing values.
"""

import numpy as np

from hornbeam.data.keys import MISSING
from hornbeam.learn.cart.items import clear_group, row_slot, row_stats
from hornbeam.learn.cart.problem import Problem
from hornbeam.learn.cart.sample import sample_of
from hornbeam.learn.cart.workspace import LANES, Workspace, most_buckets
from hornbeam.learn.sorting import entry
from hornbeam.runtime.jit import inline, signed, unsigned
from hornbeam.runtime.lanes import (
    Lanes,
    bits_of,
    convert,
    lane_max,
    lanes_in,
    maximum,
    minimum,
    octet,
    sqrt,
    where,
)
from hornbeam.runtime.simd import load, load_octet, load_transposed, store, store_transposed

Stats = tuple[Lanes, Lanes, Lanes, Lanes]

BUCKET = 4 * LANES  # The size of a bucket in `work.bucket_stats`: four stats for each lane.
_UNCOUNTED = 2.0  # The rows of a bucket that has some, perhaps several.
_MOST_RANKED = 64
_ENOUGH_BUCKETS = 64  # Until a node is large.
_ROWS_A_BUCKET = 4  # Twice as many in a node with slots, whose buckets cost more.
_ROWS_A_LARGE_BUCKET = 32  # In a large node the best gain stands out, so looser bounds will do.


@inline
def fill_buckets(problem: Problem, work: Workspace, span: int) -> None:
    """Fill `work.bucket_stats` and `work.bucket_sums`. No ordered lane spans more keys than given."""
    summary = work.summary[0]
    batch = work.batch[0]
    n_sums = summary.n_slots if problem.n_classes else 2 * summary.n_slots
    batch.n_slot_sums = n_sums
    most = most_buckets(summary.n_rows)
    if n_sums:
        most = min(len(work.bucket_sums) // (LANES * n_sums) - 1, most)
    few_rows = summary.n_rows <= min(span, _MOST_RANKED, most)
    batch.ranked = few_rows and not problem.rules.random_cuts
    store(batch.lasts, 0, _rank_rows(work) if batch.ranked else _spread_rows(problem, work, most))
    if n_sums:
        _fill_sums(problem, work)
    if counts_rows(problem, work):
        _fill_stats(problem, work)
    else:
        weigh_from_classes(problem, work)


@inline
def counts_rows(problem: Problem, work: Workspace) -> bool:
    """Where leaves have no least size, a node with classes in slots needs no stats: their sums give the weight."""
    return not (work.summary[0].n_slots and problem.n_classes and problem.rules.min_leaf_rows == 1)


@inline
def _rank_rows(work: Workspace) -> Lanes:
    """Among a few rows, a row's bucket is the number of lower keys. The least key, often a zero, counts once."""
    batch = work.batch[0]
    keys = work.batch_keys
    n_rows = work.summary[0].n_rows
    lows = load_octet(batch.lows, 0)
    start = octet(1)
    n_present = octet(0)
    for i in range(n_rows):
        start = where(load_octet(keys, LANES * i) == lows, start - 1, start)
        n_present = where(load_octet(keys, LANES * i) < MISSING, n_present + 1, n_present)
    n_buckets = signed(lane_max(where(lanes_in(batch.tried), start + n_present, 0)))
    batch.filled = batch.tried
    batch.n_buckets = n_buckets
    last = octet(0)
    for i in range(n_rows):
        own = load_octet(keys, LANES * i)
        bucket = start
        for other in range(n_rows):
            bucket = where(load_octet(keys, LANES * other) < own, bucket + 1, bucket)
        bucket = maximum(bucket, 0)
        last = where(own == load_octet(batch.highs, 0), bucket, last)
        store(work.buckets, LANES * i, where(own == MISSING, n_buckets, bucket))
    return last


@inline
def _spread_rows(problem: Problem, work: Workspace, most: int) -> Lanes:
    """Each key has a bucket of its own where they are few, and each side of a drawn cut has one.

    Otherwise buckets count the square root of the distance from the nearer end. So they are finest near the
    ends, where one row changes the gain most. Each end is alone, since many rows may share a zero or a cap. Ten
    buckets for the keys 0 to 100:

        0 | 1-3 | 4-12 | 13-28 | 29-50 | 51-71 | 72-87 | 88-96 | 97-99 | 100
    """
    batch = work.batch[0]
    n_rows = work.summary[0].n_rows
    lows = load_octet(batch.lows, 0)
    highs = load_octet(batch.highs, 0)
    cuts = load_octet(batch.drawn, 0)
    rows_a_bucket = 2 * _ROWS_A_BUCKET if batch.n_slot_sums else _ROWS_A_BUCKET
    n_coarse = (
        min(n_rows // rows_a_bucket + 6, max(n_rows // _ROWS_A_LARGE_BUCKET, _ENOUGH_BUCKETS), most) & ~1
    )
    few = highs - lows < min(2 * n_coarse if batch.n_slot_sums else n_rows + 4, most)
    drawn = batch.tried if problem.rules.random_cuts else 0
    coarse = batch.tried & ~drawn & ~bits_of(few)
    batch.coarse = coarse
    batch.filled = batch.tried | batch.varied & bits_of(few)
    batch.n_coarse = n_coarse
    last = where(lanes_in(drawn), where(highs > cuts, 1, octet(0)), where(few, highs - lows, n_coarse - 1))
    last = where(lanes_in(batch.filled), last, 0)
    batch.n_buckets = signed(lane_max(last)) + 1
    assign_buckets(work, drawn)
    return last


@inline
def assign_buckets(work: Workspace, drawn: int) -> None:
    """Fill `work.buckets` from `work.batch_keys`. The lanes in `drawn` have a drawn cut."""
    batch = work.batch[0]
    keys = work.batch_keys
    buckets = work.buckets
    lows = load_octet(batch.lows, 0)
    highs = load_octet(batch.highs, 0)
    cuts = load_octet(batch.drawn, 0)
    coarse = batch.coarse
    n_coarse = batch.n_coarse
    n_buckets = batch.n_buckets
    for i in range(work.summary[0].n_rows):
        own = load_octet(keys, LANES * i)
        bucket = own - lows
        if coarse:
            bucket = where(lanes_in(coarse), coarse_bucket(own, lows, highs, n_coarse), bucket)
        elif drawn:
            bucket = where(lanes_in(drawn), where(own > cuts, 1, octet(0)), bucket)
        store(buckets, LANES * i, where(own == MISSING, n_buckets, bucket))


@inline
def coarse_bucket(keys: Lanes, low: Lanes, high: Lanes, n_coarse: int) -> Lanes:
    scale = np.float32(0.4999 * (n_coarse - 2) * (n_coarse - 2)) / convert(high - low, np.float32)
    distance = minimum(keys - low, high - keys)
    steps = convert(sqrt(convert(distance, np.float32) * scale), np.int32) + minimum(distance, 1)
    return where(keys - low <= high - keys, steps, n_coarse - 1 - steps)


@inline
def _fill_stats(problem: Problem, work: Workspace) -> None:
    """Adding to the bucket that was just written has to wait for it. So many rows take turns among copies."""
    stats = work.bucket_stats
    size = work.batch[0].n_buckets + 1
    last_copy = 3 if 4 * size <= min(work.summary[0].n_rows // 2, most_buckets(0)) else 0
    for at in range(0, BUCKET * size * (last_copy + 1), LANES):
        store(stats, at, octet(0.0))
    add_stats(problem, work, stats, work.residuals, 1.0, last_copy)
    for at in range(BUCKET * size * last_copy - LANES, -1, -LANES):
        store(stats, at, load_octet(stats, at) + load_octet(stats, at + BUCKET * size))


@inline
def add_stats(
    problem: Problem, work: Workspace, stats: np.ndarray, residuals: np.ndarray, sign: float, last_copy: int
) -> None:
    buckets = work.buckets
    filled = work.batch[0].filled
    weights = sample_of(problem, work, 0).weights
    size = work.batch[0].n_buckets + 1
    for i in range(len(weights)):
        own = row_stats(weights[i], residuals[i]) * sign
        copy = BUCKET * size * (i & last_copy)
        for lane in range(LANES):
            if filled >> lane & 1:
                at = copy + BUCKET * signed(buckets[unsigned(LANES * i + lane)]) + 4 * lane
                store(stats, at, load(stats, at) + own)


@inline
def _fill_sums(problem: Problem, work: Workspace) -> None:
    """An output's negative and positive residuals are first added apart, and then the second to the first."""
    sums = work.bucket_sums
    n_slots = work.summary[0].n_slots
    step = LANES * work.batch[0].n_slot_sums
    size = step * (work.batch[0].n_buckets + 1)
    for at in range(0, size, LANES):
        store(sums, at, octet(0.0))
    add_slots(problem, work, sums, 1.0)
    if not problem.n_classes:
        for start in range(0, size, step):
            for at in range(start, start + LANES * n_slots, LANES):
                store(sums, at, load_octet(sums, at) + load_octet(sums, at + LANES * n_slots))


@inline
def add_slots(problem: Problem, work: Workspace, sums: np.ndarray, sign: float) -> None:
    summary = work.summary[0]
    batch = work.batch[0]
    buckets = work.buckets
    filled = batch.filled
    to_positive = batch.n_slot_sums - summary.n_slots  # Zero for classes.
    step = LANES * batch.n_slot_sums
    for output in range(problem.n_outputs):
        for i in range(summary.n_rows):
            slot, amount = row_slot(problem, work, i, output)
            offset = LANES * (slot + where(amount > 0, to_positive, 0))
            for lane in range(LANES):
                if filled >> lane & 1:
                    sums[unsigned(step * buckets[unsigned(LANES * i + lane)] + offset + lane)] += (
                        amount * sign
                    )


@inline
def weigh_from_classes(problem: Problem, work: Workspace) -> None:
    zero = octet(0.0)
    for bucket in range(work.batch[0].n_buckets + 1):
        weights = zero
        for slot in range(work.summary[0].n_slots):
            weights += slot_sum(work, bucket, slot)
        n_rows = where(weights > 0.0, _UNCOUNTED, 0.0)
        stats = n_rows, weights * (1 / problem.n_outputs), zero, zero
        store_transposed(work.bucket_stats, BUCKET * bucket, stats)


@inline
def stats_of_bucket(bucket_stats: np.ndarray, bucket: int) -> Stats:
    """Each of the four as an octet."""
    return load_transposed(bucket_stats, BUCKET * bucket)


@inline
def slot_sum(work: Workspace, bucket: int, slot: int) -> Lanes:
    return load_octet(work.bucket_sums, _first_sum(work, bucket) + LANES * slot)


@inline
def _first_sum(work: Workspace, bucket: int) -> int:
    return LANES * bucket * work.batch[0].n_slot_sums


@inline
def start_left(work: Workspace, missing_left: int) -> tuple[Lanes, Lanes, Lanes]:
    """Begin a left side with the missing values, or with nothing. Returns its rows, weight and residual."""
    missing = work.batch[0].n_buckets
    taken = float(missing_left)
    for slot in range(work.summary[0].n_slots):
        store(work.left, LANES * slot, slot_sum(work, missing, slot) * taken)
    n_rows, weight, residual, _ = stats_of_bucket(work.bucket_stats, missing)
    return n_rows * taken, weight * taken, residual * taken


@inline
def move_bucket_left(work: Workspace, bucket: int) -> None:
    left = work.left
    sums = work.bucket_sums
    start = _first_sum(work, bucket)
    for at in range(0, LANES * work.summary[0].n_slots, LANES):
        store(left, at, load_octet(left, at) + load_octet(sums, start + at))


@inline
def last_key(problem: Problem, work: Workspace, lane: int, bucket: int) -> int:
    """A key that cuts after this bucket, in a lane that is not coarse."""
    batch = work.batch[0]
    if problem.rules.random_cuts:
        return signed(batch.drawn[LANES * bucket + lane])
    if not batch.ranked:
        return batch.lows[lane] + bucket
    at = lane
    while work.buckets[at] != bucket:
        at += LANES
    return signed(work.batch_keys[at])


@inline
def add_bucket(work: Workspace, group: int, lane: int, bucket: int) -> None:
    """Add one lane's bucket to a group."""
    summary = work.summary[0]
    own = load(work.bucket_stats, BUCKET * bucket + 4 * lane)
    store(work.item_stats, 4 * group, load(work.item_stats, 4 * group) + own)
    for slot in range(summary.n_slots):
        amount = work.bucket_sums[unsigned(_first_sum(work, bucket) + LANES * slot + lane)]
        work.group_sums[unsigned(group * summary.padded_slots + slot)] += amount


@inline
def has_rows(work: Workspace, lane: int, bucket: int) -> bool:
    return work.bucket_stats[unsigned(BUCKET * bucket + 4 * lane)] > 0


@inline
def group_buckets(work: Workspace, lane: int) -> int:
    """Make a group and an entry of each category in a lane. Returns how many there are."""
    batch = work.batch[0]
    span = batch.highs[lane] - batch.lows[lane] + 1
    n = 0
    for group in range(span + 1):
        bucket = group if group < span else batch.n_buckets
        key = batch.lows[lane] + group if group < span else MISSING
        clear_group(work, group)
        add_bucket(work, group, lane, bucket)
        work.key_of[group] = key
        work.entries[unsigned(n)] = entry(key, group)
        n += int(has_rows(work, lane, bucket))
    return n
