"""Drawing a threshold between a node's extremes, as extra trees do. A *level* is a place in `Keys.lows`."""

import numpy as np

from hornbeam.data.keys import Keys
from hornbeam.learn.cart.problem import Problem
from hornbeam.learn.cart.sample import sample_of
from hornbeam.learn.cart.workspace import LANES, Workspace
from hornbeam.runtime.jit import inline
from hornbeam.runtime.lanes import Lanes, bits_of, convert, lanes_in, maximum, minimum, octet, where
from hornbeam.runtime.random import draw, draw_fraction
from hornbeam.runtime.simd import load_octet, store, take

_COLUMN_DRAWS = 2**32  # Where, among a node's random numbers, each column's own begin.
_FEW_ROWS = 24  # Up to so many rows' own values are quicker to load than the levels are to search...
_FEW_ROWS_SIDE_BY_SIDE = 512  # ...or so many, if `Keys.values` has them.


@inline
def column_seed(seed: int, position: int) -> int:
    return draw(seed, _COLUMN_DRAWS + position)


@inline
def draw_cuts(problem: Problem, work: Workspace, seed: int) -> None:
    """Fill a batch's `thresholds` and `drawn`."""
    batch = work.batch[0]
    keys = problem.keys
    for lane in range(LANES):  # Also those not in use, whose fractions must be finite.
        batch.thresholds[lane] = draw_fraction(column_seed(seed, batch.positions[lane]), 0)
    fractions = load_octet(batch.thresholds, 0)
    in_use = lanes_in(batch.tried)
    first = where(in_use, load_octet(batch.first_levels, 0), 0)
    low = first + where(in_use, load_octet(batch.lows, 0), 0)
    high = first + where(in_use, load_octet(batch.highs, 0), 0)
    if work.summary[0].n_rows <= (_FEW_ROWS_SIDE_BY_SIDE if len(keys.values) else _FEW_ROWS):
        thresholds, level = _cut_among_rows(problem, work, first, low, high, fractions)
    else:
        thresholds, level = cut_among_levels(keys, low, high, fractions)
    store(batch.thresholds, 0, thresholds)
    store(batch.drawn, 0, level - first)
    store(batch.drawn, LANES, high - first)


@inline
def cut_among_levels(keys: Keys, low: Lanes, high: Lanes, fraction: Lanes) -> tuple[Lanes, Lanes]:
    """The threshold this fraction of the way between two levels, and the last level at or below it."""
    threshold = _threshold(keys, low, high, take(keys.highs, 0, low), take(keys.lows, 0, high), fraction)
    level = low
    span = high - low
    while bits_of(span > 1):
        half = span >> 1
        level = where(take(keys.lows, 0, level + half) <= threshold, level + half, level)
        span = span - half
    return threshold, level


@inline
def _cut_among_rows(
    problem: Problem, work: Workspace, first: Lanes, low: Lanes, high: Lanes, fractions: Lanes
) -> tuple[Lanes, Lanes]:
    """The same from the rows' own values, whose loads overlap where those of a search would take turns."""
    keys = problem.keys
    rows = sample_of(problem, work, 0).rows
    values = work.tried  # Free until cuts are tried.
    positions = where(lanes_in(work.batch[0].tried), load_octet(work.batch[0].positions, 0), 0)
    least = octet(np.inf)
    most = octet(-np.inf)
    for i in range(len(rows)):
        if len(keys.values):
            own = take(keys.values, rows[i] * len(keys.columns), positions)
        else:
            own = take(keys.lows, 0, minimum(first + load_octet(work.batch_keys, LANES * i), high))
        store(values, LANES * i, own)
        least = minimum(own, least)
        most = maximum(own, most)
    if keys.binned:
        least = take(keys.highs, 0, low)
    thresholds = _threshold(keys, low, high, least, most, fractions)
    level = low
    for i in range(len(rows)):
        own_level = minimum(first + load_octet(work.batch_keys, LANES * i), high)
        level = maximum(level, where(load_octet(values, LANES * i) <= thresholds, own_level, low))
    return thresholds, level


@inline
def _threshold(keys: Keys, low: Lanes, high: Lanes, least: Lanes, most: Lanes, fraction: Lanes) -> Lanes:
    threshold = least * (1 - fraction) + most * fraction
    sound = ((least <= threshold) & (threshold < most)) | (low == high)
    if bits_of(sound) == bits_of(low == low):  # In all lanes.
        return threshold
    # An extreme is infinite, or the two are neighbouring floats.
    return where(sound, threshold, take(keys.highs, 0, low + convert(fraction * (high - low), np.int64)))
