"""Reading the keys of up to eight columns at once, a column in each lane.

With the packed row of `data.keys`, one load and two vector steps give all its keys:

    word     size | colour | age      size | colour | age      size | colour | age      (copied to each lane)
    shift    to age                   to colour                to size
    mask     age                      colour                   size
"""

import numpy as np

from hornbeam.data.keys import MISSING, gather, key_of_code
from hornbeam.learn.cart.problem import Problem
from hornbeam.learn.cart.sample import sample_of
from hornbeam.learn.cart.workspace import LANES, Workspace
from hornbeam.runtime.jit import inline, signed, unsigned
from hornbeam.runtime.lanes import (
    Lanes,
    bits_of,
    convert,
    lane_max,
    lane_min,
    lane_numbers,
    maximum,
    minimum,
    octet,
    where,
)
from hornbeam.runtime.simd import load_octet, prefetch, store, take, take_of_eight

_ROWS_AHEAD = 32
_WORDS_A_LINE = 8
_CACHED_WORDS = 2**17


@inline
def gather_batch(problem: Problem, work: Workspace) -> None:
    """Describe the columns at `batch.positions`. Unless the table is sparse, read the node's keys in them."""
    batch = work.batch[0]
    categorical = 0
    for lane in range(batch.n_lanes):
        position = unsigned(batch.positions[lane])
        column = problem.keys.columns[position]
        batch.starts[lane] = column.start
        batch.shifts[lane] = column.shift
        batch.masks[lane] = column.mask
        batch.first_levels[lane] = column.first_level
        batch.directions[lane] = problem.directions[position]
        categorical |= column.categorical << lane
    batch.categorical = categorical
    batch.varied = (1 << batch.n_lanes) - 1
    if problem.keys.zero_key < 0:
        least, most, greatest_code = read_keys(problem, work)
        batch.varied = bits_of(least < most)
        batch.with_missing = bits_of((least < most) & (most == MISSING))
        store(batch.lows, 0, where(least < most, least, 0))
        store(batch.highs, 0, greatest_code - 1)


@inline
def read_lane(problem: Problem, work: Workspace, lane: int) -> None:
    """To `work.keys`, whether or not the batch's keys were read."""
    if work.batch[0].inherited:
        gather(problem.keys, work.batch[0].positions[lane], sample_of(problem, work, 0).rows, work.keys)
    else:
        copy_lane(work, lane)


@inline
def copy_lane(work: Workspace, lane: int) -> None:
    """To `work.keys`."""
    keys = work.keys
    batch_keys = work.batch_keys
    for i in range(0, work.summary[0].n_rows, LANES):
        store(keys, i, take(batch_keys, LANES * i + lane, lane_numbers() * LANES))


@inline
def read_keys(problem: Problem, work: Workspace) -> tuple[Lanes, Lanes, Lanes]:
    """Fill `work.batch_keys`. Returns each lane's least and greatest key, and its greatest code."""
    batch = work.batch[0]
    rows = sample_of(problem, work, 0).rows
    batch_keys = work.batch_keys
    words = problem.keys.words
    stride = problem.keys.stride
    n_lanes = batch.n_lanes
    outgrows_cache = len(words) > _CACHED_WORDS and len(rows) > _ROWS_AHEAD
    in_use = lane_numbers() < n_lanes
    first = signed(lane_min(where(in_use, load_octet(batch.starts, 0), len(words))))
    places = where(in_use, load_octet(batch.starts, 0) - first, 0)
    shifts = where(in_use, load_octet(batch.shifts, 0), 0)
    masks = where(in_use, load_octet(batch.masks, 0), 0)
    last = first + signed(lane_max(places))
    nearby = last - first < 4
    # Four words are one vector of halves. A code that crosses the middle of its word is put together from two.
    halves = words.view(np.int32)
    half_places = convert(places, np.int32) * 2 + (shifts >> 5)
    down = shifts & 31
    up = (32 - down) & 31
    upper_masks = masks >> 1 >> (31 - down) << up
    lower_masks = masks ^ upper_masks
    crossing = bits_of(upper_masks > 0)
    least = octet(MISSING)
    most = octet(0)
    greatest_code = octet(0)
    for i in range(len(rows)):
        at = first + signed(rows[i]) * stride
        if outgrows_cache:
            ahead = signed(rows[unsigned(min(i + _ROWS_AHEAD, len(rows) - 1))]) * stride
            if last - first < _WORDS_A_LINE:
                prefetch(words, first + ahead)
                prefetch(words, last + ahead)
            else:
                for lane in range(LANES):
                    if lane < n_lanes:
                        prefetch(words, batch.starts[lane] + ahead)
        if nearby:
            codes = take_of_eight(halves, 2 * at, half_places) >> down & lower_masks
            if crossing:
                codes |= take_of_eight(halves, 2 * at, half_places | 1) << up & upper_masks
        else:
            codes = convert(take(words, at, places) >> shifts, np.int32) & masks
        keys = key_of_code(codes)
        store(batch_keys, LANES * i, keys)
        least = minimum(least, keys)
        most = maximum(most, keys)
        greatest_code = maximum(greatest_code, codes)
    return least, most, greatest_code
