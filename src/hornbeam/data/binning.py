"""Coding one column by rank or by bin."""

from typing import NamedTuple

import numpy as np

from hornbeam.data.keys import midpoint
from hornbeam.data.ranking import rank
from hornbeam.runtime.jit import kernel, unsigned

_SAMPLED_ROWS = 2**16
_ABREAST = 64


class Codes(NamedTuple):
    codes: np.ndarray
    has_missing: int  # If so, missing values have the code 0, and the others start from 1.
    lows: np.ndarray  # The least and greatest value that each other code stands for.
    highs: np.ndarray


class Levels(NamedTuple):
    """Distinct numbers in order, and how often each occurs."""

    values: np.ndarray
    counts: np.ndarray


def code_column(column: np.ndarray, rows: np.ndarray, max_bins: int | None) -> Codes:
    """Ranks, or bins that hold about equal shares of `rows`. A long column's bins come from a sample."""
    if max_bins is None:
        codes, levels = rank(column)
        has_missing = int(levels[0] != levels[0])
        return Codes(codes, has_missing, levels[has_missing:], levels[has_missing:])
    values, places = column.astype(np.float64), sample_places(len(rows), max_bins)
    sample = None if places is None else count_levels(values[rows[places]])
    if sample is not None and is_enough(sample, max_bins):
        lows, highs = choose_bins(sample, max_bins, sampled=True)
    else:
        whole = count_levels(values.copy() if len(rows) == len(values) else values[rows])
        lows, highs = choose_bins(whole, max_bins, sampled=False)
    has_missing = int(np.isnan(values.min()))
    return Codes(find_bins(values, lows, highs, has_missing), has_missing, lows, highs)


def sample_places(n_rows: int, max_bins: int) -> np.ndarray | None:
    """Which of so many rows the bins come from, unless all. Steps of the golden ratio fall in with no period."""
    n_sampled = max(_SAMPLED_ROWS, 64 * max_bins)
    return (np.arange(n_sampled) * 2654435769 % 2**32) * n_rows >> 32 if n_rows > n_sampled else None


def is_enough(sample: Levels, max_bins: int) -> bool:
    """With fewer values in the sample, each of the column's may get its own bin, however rare."""
    return len(sample.values) > max_bins


def choose_bins(levels: Levels, max_bins: int, sampled: bool) -> tuple[np.ndarray, np.ndarray]:
    """The least and the greatest value of each bin. Those of a sample leave no gaps."""
    if not len(levels.values):
        return np.zeros(1), np.zeros(1)
    values, firsts = levels.values, _first_of_each_bin(levels.counts, max_bins)
    lows, highs = values[firsts], np.append(values[firsts[1:] - 1], values[-1])
    if sampled:
        edges = midpoints(highs[:-1], lows[1:])
        lows[1:], highs[:-1] = np.nextafter(edges, np.inf), edges
    return lows, highs


def find_bins(values: np.ndarray, lows: np.ndarray, highs: np.ndarray, has_missing: int) -> np.ndarray:
    """The codes of some floats."""
    edges = np.full(1 << (len(lows) - 1).bit_length(), np.inf)
    edges[: len(lows) - 1] = midpoints(highs[:-1], lows[1:])
    codes = np.empty(len(values), np.uint32)
    _find_bins(values, edges, has_missing, codes)
    return codes


def midpoints(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    found = np.empty(len(low))
    _write_midpoints(np.array(low), np.array(high), found)
    return found


@kernel
def _write_midpoints(low: np.ndarray, high: np.ndarray, found: np.ndarray) -> None:
    for i in range(len(found)):
        found[i] = midpoint(low[i], high[i])


def count_levels(values: np.ndarray) -> Levels:
    """Sorts `values` in place."""
    values.sort()
    values = values[: np.searchsorted(values, np.nan)]
    ends = np.append(np.flatnonzero(values[1:] != values[:-1]), len(values) - 1)[: len(values)]
    return Levels(values[ends], np.diff(ends, prepend=-1))


def _first_of_each_bin(counts: np.ndarray, max_bins: int) -> np.ndarray:
    if len(counts) <= max_bins:
        return np.arange(len(counts))
    starts = np.empty(max_bins, np.intp)
    return starts[: _share_out(counts, starts)]


@kernel
def _share_out(counts: np.ndarray, starts: np.ndarray) -> int:
    """A value with more than a bin's share of the rows takes just one bin, and leaves the others to the rest."""
    share, n_common, n_rare_rows = np.inf, -1, 0
    while True:
        before, n_common, n_rare_rows = n_common, 0, 0
        for count in counts:
            n_common += count >= share
            n_rare_rows += count * (count < share)
        share = n_rare_rows / (len(starts) - n_common)
        if n_common <= before:
            break
    n_bins, filled = 0, 0.0
    for level in range(len(counts)):
        size = min(counts[level], share)
        if n_bins < len(starts) and filled + size / 2 >= n_bins * share:
            starts[n_bins] = level
            n_bins += 1
        filled += size
    return n_bins


@kernel
def _find_bins(values: np.ndarray, edges: np.ndarray, has_missing: int, codes: np.ndarray) -> None:
    """Binary search without a branch, several values abreast so that their loads overlap."""
    for start in range(0, len(values), _ABREAST):
        rows = range(unsigned(start), unsigned(min(start + _ABREAST, len(values))))
        for row in rows:
            codes[row] = 0
        step = len(edges) >> 1
        while step:
            for row in rows:
                codes[row] += step * (edges[unsigned(codes[row] + step - 1)] < values[row])
            step >>= 1
        for row in rows:
            codes[row] += has_missing & (values[row] == values[row])
