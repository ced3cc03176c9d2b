"""Coding columns by bin."""

from typing import NamedTuple

import numpy as np

from hornbeam.data.bin_edges import Levels, choose_bins, upper_edges, with_extremes
from hornbeam.data.ranking import rank, rank_columns
from hornbeam.runtime.jit import kernel, routine, signed, unsigned

_SAMPLED_ROWS = 2**16
_GLANCE = 256
_WORTH_A_GLANCE = 4096
_ABREAST = 64
_GRID_INTERVALS = 4096


class Codes(NamedTuple):
    codes: np.ndarray
    has_missing: int  # If so, missing values have the code 0, and the others start from 1.
    lows: np.ndarray  # The least and greatest value that each other code stands for.
    highs: np.ndarray


def rank_column(column: np.ndarray) -> Codes:
    """A bin for each value."""
    return _of_ranks(*rank(column))


def _of_ranks(codes: np.ndarray, levels: np.ndarray) -> Codes:
    has_missing = int(np.isnan(levels[0]))
    return Codes(codes, has_missing, lows := levels[has_missing:], lows)


def bin_columns(values: np.ndarray, rows: np.ndarray, max_bins: int) -> list[Codes]:
    """Bin each row of a matrix of floats. The bins come from the places `rows`, or from a sample of them."""
    if len(rows) < max(values.shape[1], _WORTH_A_GLANCE):
        return _bin_by_sorting(values, rows, max_bins)
    # Few values are quicker to rank than to sort, and their ranks are their bins.
    glance = np.sort(values[:, :: len(rows) // _GLANCE])
    seem_few = np.count_nonzero(glance[:, 1:] > glance[:, :-1], axis=1) < min(max_bins, _GLANCE // 2)
    found = {}
    if len(few := np.flatnonzero(seem_few)):
        ranked = rank_columns(values if len(few) == len(values) else values[few])
        for place, codes, start, count in zip(
            few.tolist(), ranked.ranks, ranked.starts, ranked.counts, strict=True
        ):
            own = _of_ranks(codes, ranked.levels[start : start + count])
            if 0 < len(own.lows) <= max_bins:
                found[place] = own._replace(lows=own.lows.copy(), highs=own.lows.copy())
    if others := [place for place in range(len(values)) if place not in found]:
        found.update(
            zip(others, _bin_by_sorting(values[others] if found else values, rows, max_bins), strict=True)
        )
    return [found[place] for place in range(len(values))]


def _bin_by_sorting(values: np.ndarray, rows: np.ndarray, max_bins: int) -> list[Codes]:
    places = sample_places(len(rows), max_bins)

    def code(column: np.ndarray, ordered: np.ndarray, has_missing: int) -> Codes:
        levels = _count_ordered(ordered)
        sampled = places is not None and is_enough(levels, max_bins)
        if sampled:
            levels = with_extremes(levels, *extremes_of(column, rows))
        elif places is not None:
            levels = _count_ordered(_sorted_at(column, rows))
        lows, highs = choose_bins(levels, max_bins, sampled)
        return Codes(find_bins(column, lows, highs, has_missing), has_missing, lows, highs)

    ordered = _sorted_at(values, rows if places is None else rows[places])
    return list(map(code, values, ordered, np.isnan(values.min(axis=1)).astype(int).tolist()))


def sample_places(n_rows: int, max_bins: int) -> np.ndarray | None:
    """Which of so many rows the bins come from, unless all. Steps of the golden ratio fall in with no period."""
    n_sampled = max(_SAMPLED_ROWS, 64 * max_bins)
    return (np.arange(n_sampled) * 2654435769 % 2**32) * n_rows >> 32 if n_rows > n_sampled else None


def is_enough(sample: Levels, max_bins: int) -> bool:
    """With fewer values in the sample, each of the column's may get its own bin, however rare."""
    return len(sample.values) > max_bins


def extremes_of(column: np.ndarray, rows: np.ndarray) -> tuple[float, float]:
    """The least and the greatest value in these rows, or NaN if all are missing."""
    values = column if len(rows) == len(column) else column[rows]
    return float(np.fmin.reduce(values)), float(np.fmax.reduce(values))


def count_levels(values: np.ndarray) -> Levels:
    """Overwrites `values`."""
    values.sort()
    return Levels(*map(np.array, _count_ordered(values)))


def find_bins(values: np.ndarray, lows: np.ndarray, highs: np.ndarray, has_missing: int) -> np.ndarray:
    """The codes of some floats."""
    codes = np.empty(len(values), np.uint32)
    grid = np.zeros(min(len(values), _GRID_INTERVALS) + 2, np.uint32)
    _find_bins(values, upper_edges(lows, highs), has_missing, grid, codes)
    return codes


def _sorted_at(values: np.ndarray, places: np.ndarray) -> np.ndarray:
    chosen = values.copy() if len(places) == values.shape[-1] else values.take(places, axis=-1)
    chosen.sort()
    return chosen


def _count_ordered(ordered: np.ndarray) -> Levels:
    counts = np.empty(len(ordered), np.intp)
    n_levels = _count_runs(ordered, counts)
    return Levels(ordered[:n_levels], counts[:n_levels])


@kernel
def _count_runs(ordered: np.ndarray, counts: np.ndarray) -> int:
    """Move the distinct values to the front, and return how many there are. NaN, which sorts last, is none."""
    n_levels = run = 0
    previous = np.nan
    for i in range(len(ordered)):
        value = ordered[i]
        if np.isnan(value):
            break
        is_new = signed(value != previous)  # As a number, to spare a branch.
        n_levels += is_new
        run = run * (1 - is_new) + 1
        ordered[unsigned(n_levels - 1)] = value
        counts[unsigned(n_levels - 1)] = run
        previous = value
    return n_levels


@kernel
def _find_bins(
    values: np.ndarray, edges: np.ndarray, has_missing: int, grid: np.ndarray, codes: np.ndarray
) -> None:
    """A value's bin is the count of edges below it.

    An even grid over the edges counts those in earlier intervals, which leaves a step or two of binary search.
    Several values go abreast, so that their loads overlap.

        edges       0   1  2        6   8
        intervals   [0, 4)     [4, 8)   [8, ...
        grid        0          3        4         7 starts from 3, and one step finds 6 below it: bin 4
    """
    last = len(edges) - 1
    last_interval = len(grid) - 2.0
    origin = edges[0]
    scale = last_interval / (edges[last - 1] - origin)
    for bin in range(last):
        grid[_interval_of(edges[bin], origin, scale, last_interval) + 1] += 1
    first_step = n_below = 0
    for interval in range(len(grid)):
        while grid[interval] >= max(2 * first_step, 1):
            first_step = max(2 * first_step, 1)
        n_below += grid[interval]
        grid[interval] = n_below
    for start in range(0, len(values), _ABREAST):
        rows = range(unsigned(start), unsigned(min(start + _ABREAST, len(values))))
        for row in rows:
            codes[row] = grid[unsigned(_interval_of(values[row], origin, scale, last_interval))]
        step = first_step
        while step:
            for row in rows:
                codes[row] += step * (edges[unsigned(min(codes[row] + step - 1, last))] < values[row])
            step >>= 1
        for row in rows:
            codes[row] += has_missing & (values[row] == values[row])


@routine
def _interval_of(value: float, origin: float, scale: float, last_interval: float) -> int:
    """Never falls as the value rises, whatever the scale. NaN is in the first."""
    place = (value - origin) * scale if scale > 0 else 0.0
    return signed(min(place, last_interval) if place > 0 else 0.0)
