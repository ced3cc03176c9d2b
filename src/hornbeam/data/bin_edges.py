"""Choosing a column's bins from its distinct values.

Bins hold about equally many rows. By itself that would put a rare code such as -999 in one bin with the least
ordinary values, and a whole long tail in another. So up to an eighth of the bins go to halving, by value, those
that are much wider than their neighbours:

    equal rows    [-999, -999, 0.1]       [0.2, 0.3, 0.4]   [0.5, 0.6, 0.7]   [0.8, 5, 40]
    halved        [-999, -999]  [0.1]     [0.2, 0.3, 0.4]   [0.5, 0.6, 0.7]   [0.8]  [5]  [40]
"""

from typing import NamedTuple

import numpy as np

from hornbeam.data.keys import midpoint
from hornbeam.runtime.jit import Record, inline, kernel, routine

_TOO_WIDE = 2.5  # Times the usual width nearby.
_NEARBY = 5  # Bins.
_LARGEST = 4e307  # Values count as no larger, so that their differences are finite.

_BIN = np.dtype(
    [
        ("start", np.int64),  # Among the levels.
        ("stop", np.int64),
        ("usual_width", np.float64),
        ("need", np.float64),  # To be halved. 0 if it has none.
    ]
)


class Levels(NamedTuple):
    """Distinct numbers in order, and how often each occurs."""

    values: np.ndarray
    counts: np.ndarray


def choose_bins(levels: Levels, max_bins: int, sampled: bool) -> tuple[np.ndarray, np.ndarray]:
    """The least and the greatest value of each bin. Those of a sample leave no gaps."""
    if not len(levels.values):
        return np.zeros(1), np.zeros(1)
    if len(levels.values) <= max_bins:
        return levels.values.copy(), levels.values.copy()
    bins = np.empty(max_bins + (max_bins + 4) // 8, _BIN)
    bins = bins[: _divide(*levels, max_bins, bins)]
    lows = levels.values[np.sort(bins["start"])]
    highs = levels.values[np.sort(bins["stop"]) - 1]
    if sampled:
        edges = upper_edges(lows, highs)[:-1]
        lows[1:] = np.nextafter(edges, np.inf)
        highs[:-1] = edges
    return lows, highs


def with_extremes(sample: Levels, least: float, greatest: float) -> Levels:
    """A sample may miss a rare code far from the other values, but it is one of the column's extremes."""
    before = [least] if least < sample.values[0] else []
    after = [greatest] if greatest > sample.values[-1] else []
    ones = np.ones(1, np.intp)
    counts = [ones[: len(before)], sample.counts, ones[: len(after)]]
    return Levels(np.concatenate([before, sample.values, after]), np.concatenate(counts))


def upper_edges(lows: np.ndarray, highs: np.ndarray) -> np.ndarray:
    """The threshold after each bin. The last is infinite."""
    edges = np.empty(len(lows))
    _write_edges(lows, highs, edges)
    return edges


@kernel
def _write_edges(lows: np.ndarray, highs: np.ndarray, edges: np.ndarray) -> None:
    for bin in range(len(edges) - 1):
        edges[bin] = midpoint(highs[bin], lows[bin + 1])
    edges[-1] = np.inf


@kernel
def _divide(values: np.ndarray, counts: np.ndarray, max_bins: int, bins: np.ndarray) -> int:
    """Returns how many bins it made, in no order. A first try, in the spare room, counts the halvings wanted."""
    n_bins = _divide_equally(counts, max_bins, bins)
    n_halvings = _halve_wide_bins(values, counts, bins, n_bins, len(bins) - max_bins)
    if n_halvings:
        n_bins = _divide_equally(counts, max_bins - n_halvings, bins)
        n_bins += _halve_wide_bins(values, counts, bins, n_bins, max_bins - n_bins)
    return n_bins


@routine
def _divide_equally(counts: np.ndarray, max_bins: int, bins: np.ndarray) -> int:
    rows_per_bin = _rows_per_bin(counts, max_bins)
    n_bins = 0
    filled = 0.0
    for level in range(len(counts)):
        size = min(counts[level], rows_per_bin)
        if filled + size / 2 >= n_bins * rows_per_bin and n_bins < max_bins:
            bins[n_bins].start = level
            n_bins += 1
        filled += size
    for index in range(n_bins):
        bins[index].stop = bins[index + 1].start if index + 1 < n_bins else len(counts)
    return n_bins


@inline
def _rows_per_bin(counts: np.ndarray, max_bins: int) -> float:
    """A value with more rows than that takes just one bin, and leaves the others to the rest."""
    rows_per_bin = np.inf
    n_common = -1
    while True:
        n_common_before = n_common
        n_common = n_rare_rows = 0
        fewest_common = np.int64(np.ceil(min(rows_per_bin, 2.0**62)))
        for level in range(len(counts)):
            is_common = counts[level] >= fewest_common
            n_common += 1 if is_common else 0
            n_rare_rows += 0 if is_common else counts[level]
        rows_per_bin = n_rare_rows / (max_bins - n_common)
        if n_common <= n_common_before:
            return rows_per_bin


@routine
def _halve_wide_bins(values: np.ndarray, counts: np.ndarray, bins: np.ndarray, n_bins: int, most: int) -> int:
    """Halve the bin in the greatest need, up to `most` times. Returns how often. The upper halves go last."""
    for index in range(n_bins):
        bins[index].usual_width = _usual_width(values, bins, n_bins, index)
        _weigh_need(values, counts, bins[index])
    for n_halvings in range(most):
        neediest = 0
        for index in range(n_bins):
            if bins[index].need > bins[neediest].need:
                neediest = index
        lower = bins[neediest]
        if not lower.need:
            return n_halvings
        upper = bins[n_bins]
        bins[n_bins] = lower
        n_bins += 1
        middle = _value_at(values, lower.start) + _width(values, lower.start, lower.stop - 1) / 2
        cut = lower.start + 1
        while cut < lower.stop - 1 and values[cut] <= middle:
            cut += 1
        lower.stop = upper.start = cut
        _weigh_need(values, counts, lower)
        _weigh_need(values, counts, upper)
    return most


@routine
def _usual_width(values: np.ndarray, bins: np.ndarray, n_bins: int, index: int) -> float:
    """The median, among the nearest bins, of the distance from a bin's start to the next one's."""
    first = max(min(index - _NEARBY // 2, n_bins - _NEARBY), 0)
    nearby = bins[first : min(first + _NEARBY, n_bins)]
    median = np.inf
    for candidate in nearby:
        width = _width(values, candidate.start, candidate.stop)
        n_no_wider = 0
        for other in nearby:
            n_no_wider += 1 if _width(values, other.start, other.stop) <= width else 0
        if 2 * n_no_wider >= len(nearby):
            median = min(median, width)
    return median


@routine
def _weigh_need(values: np.ndarray, counts: np.ndarray, bin: Record) -> None:
    """Its rows, times how many halvings too wide it is. So a few outliers do not take all the bins."""
    times_usual = _width(values, bin.start, bin.stop - 1) / bin.usual_width
    bin.need = 0.0
    if times_usual > _TOO_WIDE:
        for level in range(bin.start, bin.stop):
            bin.need += counts[level]
        bin.need *= np.log(times_usual)


@inline
def _width(values: np.ndarray, first: int, last: int) -> float:
    return _value_at(values, last) - _value_at(values, first)


@inline
def _value_at(values: np.ndarray, level: int) -> float:
    return min(max(values[min(level, len(values) - 1)], -_LARGEST), _LARGEST)
