"""Coding columns by bin. Each bin holds about an equal share of the rows."""

from typing import NamedTuple

import numpy as np

from hornbeam.data.keys import midpoint
from hornbeam.data.ranking import rank
from hornbeam.runtime.jit import kernel, routine, signed, unsigned

_SAMPLED_ROWS = 2**16
_GLANCE, _WORTH_A_GLANCE = 256, 4096
_ABREAST = 64
_GRID_CELLS = 4096


class Codes(NamedTuple):
    codes: np.ndarray
    has_missing: int  # If so, missing values have the code 0, and the others start from 1.
    lows: np.ndarray  # The least and greatest value that each other code stands for.
    highs: np.ndarray


class Levels(NamedTuple):
    """Distinct numbers in order, and how often each occurs."""

    values: np.ndarray
    counts: np.ndarray


def rank_column(column: np.ndarray) -> Codes:
    """A bin for each value."""
    codes, levels = rank(column)
    has_missing = int(np.isnan(levels[0]))
    return Codes(codes, has_missing, lows := levels[has_missing:], lows)


def bin_columns(values: np.ndarray, rows: np.ndarray, max_bins: int) -> list[Codes]:
    """Bin each row of a matrix of floats. The bins come from the places `rows`, or from a sample of them."""
    if len(rows) < max(values.shape[1], _WORTH_A_GLANCE):
        return _bin_by_sorting(values, rows, max_bins)
    # Few values are quicker to rank than to sort, and their ranks are their bins.
    glance = np.sort(values[:, :: len(rows) // _GLANCE])
    seem_few = np.count_nonzero(glance[:, 1:] > glance[:, :-1], axis=1) < min(max_bins, _GLANCE // 2)
    ranked = {place: rank_column(values[place]) for place in np.flatnonzero(seem_few).tolist()}
    found = {
        place: own._replace(lows=own.lows.copy(), highs=own.lows.copy())
        for place, own in ranked.items()
        if 0 < len(own.lows) <= max_bins
    }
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
        if places is not None and not sampled:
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


def count_levels(values: np.ndarray) -> Levels:
    """Overwrites `values`."""
    values.sort()
    return Levels(*map(np.array, _count_ordered(values)))


def choose_bins(levels: Levels, max_bins: int, sampled: bool) -> tuple[np.ndarray, np.ndarray]:
    """The least and the greatest value of each bin. Those of a sample leave no gaps."""
    if not len(levels.values):
        return np.zeros(1), np.zeros(1)
    if len(levels.values) <= max_bins:
        return levels.values.copy(), levels.values.copy()
    lows, highs = np.empty(max_bins), np.empty(max_bins)
    n_bins = _share_out(*levels, lows, highs)
    lows, highs = lows[:n_bins], highs[:n_bins]
    if sampled:
        edges = upper_edges(lows, highs)[:-1]
        lows[1:], highs[:-1] = np.nextafter(edges, np.inf), edges
    return lows, highs


def upper_edges(lows: np.ndarray, highs: np.ndarray) -> np.ndarray:
    """The threshold after each bin. The last is infinite."""
    edges = np.empty(len(lows))
    _write_edges(lows.copy(), highs.copy(), edges)  # A cluster's may be read-only, which is another type.
    return edges


def find_bins(values: np.ndarray, lows: np.ndarray, highs: np.ndarray, has_missing: int) -> np.ndarray:
    """The codes of some floats."""
    codes = np.empty(len(values), np.uint32)
    grid = np.zeros(min(len(values), _GRID_CELLS) + 2, np.uint32)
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
    n_levels, run, previous = 0, 0, np.nan
    for i in range(len(ordered)):
        value = ordered[i]
        if np.isnan(value):
            break
        n_levels += value != previous
        run = run * (value == previous) + 1
        ordered[unsigned(n_levels - 1)], counts[unsigned(n_levels - 1)], previous = value, run, value
    return n_levels


@kernel
def _share_out(values: np.ndarray, counts: np.ndarray, lows: np.ndarray, highs: np.ndarray) -> int:
    """Returns how many bins it used."""
    share, n_bins, filled = _share_of_a_bin(counts, len(lows)), 0, 0.0
    for level in range(len(counts)):
        size = min(counts[level], share)
        if n_bins < len(lows) and filled + size / 2 >= n_bins * share:
            lows[n_bins] = values[level]
            n_bins += 1
        highs[unsigned(n_bins - 1)] = values[level]
        filled += size
    return n_bins


@routine
def _share_of_a_bin(counts: np.ndarray, max_bins: int) -> float:
    """A value with more than a bin's share of the rows takes just one bin, and leaves the others to the rest."""
    share, n_common = np.inf, -1
    while True:
        before, n_common, n_rare_rows = n_common, 0, 0
        for level in range(len(counts)):
            n_common += counts[level] >= share
            n_rare_rows += counts[level] * (counts[level] < share)
        share = n_rare_rows / (max_bins - n_common)
        if n_common <= before:
            return share


@kernel
def _write_edges(lows: np.ndarray, highs: np.ndarray, edges: np.ndarray) -> None:
    for bin in range(len(edges) - 1):
        edges[bin] = midpoint(highs[bin], lows[bin + 1])
    edges[-1] = np.inf


@kernel
def _find_bins(
    values: np.ndarray, edges: np.ndarray, has_missing: int, grid: np.ndarray, codes: np.ndarray
) -> None:
    """A bin is the count of edges below the value. An even grid over the edges counts those in earlier cells,
    which leaves a step or two of binary search. Several values go abreast, so that their loads overlap."""
    last, last_cell = len(edges) - 1, len(grid) - 2.0
    origin, scale = edges[0], last_cell / (edges[last - 1] - edges[0])
    for bin in range(last):
        grid[_cell_of(edges[bin], origin, scale, last_cell) + 1] += 1
    first_step, n_below = 0, 0
    for cell in range(len(grid)):
        while grid[cell] >= max(2 * first_step, 1):
            first_step = max(2 * first_step, 1)
        n_below += grid[cell]
        grid[cell] = n_below
    for start in range(0, len(values), _ABREAST):
        rows, step = range(unsigned(start), unsigned(min(start + _ABREAST, len(values)))), first_step
        for row in rows:
            codes[row] = grid[unsigned(_cell_of(values[row], origin, scale, last_cell))]
        while step:
            for row in rows:
                codes[row] += step * (edges[unsigned(min(codes[row] + step - 1, last))] < values[row])
            step >>= 1
        for row in rows:
            codes[row] += has_missing & (values[row] == values[row])


@routine
def _cell_of(value: float, origin: float, scale: float, last_cell: float) -> int:
    """Never falls as the value rises, whatever the scale. NaN is in the first."""
    place = (value - origin) * scale if scale > 0 else 0.0
    return signed(min(place, last_cell) if place > 0 else 0.0)
