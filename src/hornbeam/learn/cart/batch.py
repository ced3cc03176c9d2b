"""Reading the keys of up to eight columns at once, a column in each lane."""

import numpy as np

from hornbeam.data.keys import MISSING, key_of_code
from hornbeam.learn.cart.sample import sample_of
from hornbeam.learn.cart.workspace import LANES, Problem, Workspace
from hornbeam.runtime.jit import inline, signed, unsigned
from hornbeam.runtime.lanes import bits_of, convert, lane_numbers, maximum, minimum, octet, where
from hornbeam.runtime.simd import load_octet, store, take, take_of_four


@inline
def gather_batch(problem: Problem, work: Workspace, n_lanes: int) -> None:
    """Describe the columns at `batch.positions`. Unless the table is sparse, read the node's keys in them."""
    batch, categorical, first = work.batch[0], 0, len(problem.keys.words)
    for lane in range(n_lanes):
        position = unsigned(batch.positions[lane])
        column = problem.keys.columns[position]
        batch.starts[lane], batch.shifts[lane], batch.masks[lane] = column.start, column.shift, column.mask
        batch.first_levels[lane], batch.directions[lane] = column.first_level, problem.directions[position]
        categorical, first = categorical | column.categorical << lane, min(first, column.start)
    batch.categorical, batch.varied = categorical, (1 << n_lanes) - 1
    if problem.keys.zero_key < 0:
        _read_keys(problem, work, n_lanes, first)


@inline
def copy_lane(work: Workspace, lane: int) -> None:
    """To `work.keys`."""
    keys, batch_keys = work.keys, work.batch_keys
    for i in range(0, work.focus[0].n_rows, LANES):
        store(keys, i, take(batch_keys, LANES * i + lane, lane_numbers() * LANES))


@inline
def _read_keys(problem: Problem, work: Workspace, n_lanes: int, first: int) -> None:
    """Fill `work.batch_keys`, and find each lane's range. No lane starts before the word `first`."""
    batch, rows, found = work.batch[0], sample_of(problem, work, 0).rows, work.batch_keys
    words, stride, in_use = problem.keys.words, problem.keys.stride, lane_numbers() < n_lanes
    places = where(in_use, load_octet(batch.starts, 0) - first, 0)
    shifts = where(in_use, load_octet(batch.shifts, 0), 0)
    masks = where(in_use, load_octet(batch.masks, 0), 0)
    nearby = not bits_of(places >= 4)
    least, most, past_present = octet(MISSING), octet(0), octet(0)
    for i in range(len(rows)):
        at = first + signed(rows[i]) * stride
        packed = take_of_four(words, at, places) if nearby else take(words, at, places)
        codes = convert(packed >> shifts, np.int32) & masks
        keys = key_of_code(codes)
        store(found, LANES * i, keys)
        least, most = minimum(least, keys), maximum(most, keys)
        past_present = maximum(past_present, codes)
    batch.varied, batch.with_missing = bits_of(least < most), bits_of((least < most) & (most == MISSING))
    store(batch.lows, 0, where(least < most, least, 0))
    store(batch.highs, 0, past_present - 1)
