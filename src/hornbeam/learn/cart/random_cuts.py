"""Drawing a threshold between a node's extremes, as extra trees do."""

import numpy as np

from hornbeam.data.keys import SIGNPOST_BITS, Keys
from hornbeam.learn.cart.workspace import LANES, Problem, Workspace
from hornbeam.runtime.jit import inline
from hornbeam.runtime.lanes import Lanes, bits_of, convert, lanes_in, maximum, minimum, where
from hornbeam.runtime.random import draw, draw_fraction
from hornbeam.runtime.simd import load_octet, store, take

_COLUMN_DRAWS = 2**32  # Where, among a node's random numbers, each column's own begin.
_FEW_ROWS, _SOME_ROWS = 8, 64


@inline
def column_seed(seed: int, position: int) -> int:
    return draw(seed, _COLUMN_DRAWS + position)


@inline
def draw_cuts(problem: Problem, work: Workspace, seed: int) -> None:
    """Fill a batch's `thresholds` and `drawn`."""
    batch, keys, n_rows = work.batch[0], problem.keys, work.focus[0].n_rows
    for lane in range(LANES):
        batch.thresholds[lane] = draw_fraction(column_seed(seed, batch.positions[lane]), 0)
    in_use = lanes_in(batch.tried)
    first = where(in_use, load_octet(batch.first_levels, 0), 0)
    low = first + where(in_use, load_octet(batch.lows, 0), 0)
    high = first + where(in_use, load_octet(batch.highs, 0), 0)
    thresholds, level = draw_threshold(keys, low, high, load_octet(batch.thresholds, 0)), low
    if n_rows <= _FEW_ROWS or (n_rows <= _SOME_ROWS and bits_of(high - low > 16 * n_rows)):
        for i in range(n_rows):  # The rows' own levels load together, where a search's would take turns.
            own = minimum(first + load_octet(work.batch_keys, LANES * i), high)
            level = maximum(level, where(take(keys.lows, 0, own) <= thresholds, own, low))
    else:
        level = search_level(keys, low, high, thresholds)
    store(batch.thresholds, 0, thresholds)
    store(batch.drawn, 0, level - first)
    store(batch.drawn, LANES, high - first)


@inline
def draw_threshold(keys: Keys, low: Lanes, high: Lanes, fraction: Lanes) -> Lanes:
    """A point this fraction of the way between two levels, and below the higher one."""
    least, most = take(keys.highs, 0, low), take(keys.lows, 0, high)
    threshold = least * (1 - fraction) + most * fraction
    between = (least <= threshold) & (threshold < most)
    if bits_of(between) == bits_of(low == low):
        return threshold
    # An extreme is infinite, or there is just one level.
    return where(between, threshold, take(keys.highs, 0, low + convert(fraction * (high - low), np.int64)))


@inline
def search_level(keys: Keys, low: Lanes, high: Lanes, threshold: Lanes) -> Lanes:
    """The last level in low..high that starts at or below the threshold."""
    post = _bisect(keys.signposts, low >> SIGNPOST_BITS, (high >> SIGNPOST_BITS) + 1, threshold)
    start = post * (1 << SIGNPOST_BITS)
    return _bisect(keys.lows, maximum(start, low), minimum(start + (1 << SIGNPOST_BITS), high), threshold)


@inline
def _bisect(ordered: np.ndarray, start: Lanes, stop: Lanes, threshold: Lanes) -> Lanes:
    span = stop - start
    while bits_of(span > 1):
        half = span >> 1
        start, span = where(take(ordered, 0, start + half) <= threshold, start + half, start), span - half
    return start
