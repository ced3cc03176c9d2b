"""How a split's chart groups its rows into bars."""

from typing import NamedTuple

import numpy as np

from hornbeam.data.schema import Column, Kind
from hornbeam.export.picture.charts import bulk_of
from hornbeam.export.picture.outline import Box
from hornbeam.export.wording import value_text

_MOST_BARS = 20
_MOST_CATEGORIES = 8
_LEAST_ROWS_FOR_A_RATE = 30


class Bins(NamedTuple):
    of_rows: np.ndarray
    names: list[str]
    cuts: list[int]
    """The bins that start another branch."""


def range_to_show(values: np.ndarray, threshold: float) -> tuple[float, float]:
    """The bulk of the values, widened to leave room on both sides of the cut."""
    low, high = bulk_of(values)
    left = values[values <= threshold]
    right = values[values > threshold]
    if len(left) and len(right):
        room = (max(high, right.min()) - min(low, left.max())) / 5
        low = min(low, left[left >= left.max() - room].min())
        high = max(high, right[right <= right.min() + room].max())
    return float(low), float(high)


def runs_with_enough_rows(totals: np.ndarray, cuts: list[int]) -> np.ndarray:
    """Numbers the bins so that neighbours with too few rows for a rate share a number, but never across a cut."""
    runs = []
    n_runs = 0
    for side in np.split(totals, cuts):
        gathered = 0.0
        for rows, rest in zip(side.tolist(), side[::-1].cumsum()[::-1].tolist(), strict=True):
            if min(gathered, rest) >= _LEAST_ROWS_FOR_A_RATE:
                n_runs += 1
                gathered = 0.0
            gathered += rows
            runs.append(n_runs)
        n_runs += 1
    return np.array(runs)


def by_range(column: Column, values: np.ndarray, threshold: float) -> Bins:
    """Bins of one width, laid so that the cut falls between two of them."""
    low = float(values.min())
    high = float(values.max())
    has_cut = low <= threshold < high
    cut = threshold if has_cut else low
    step = (high / _MOST_BARS - low / _MOST_BARS) or 1.0
    distinct = np.unique(values)
    if len(distinct) > 1 and (unit := np.diff(distinct).min()) > step / 8:
        # Values on a coarse scale: each bin takes equally many of its steps, or the bars would form a comb.
        step = np.ceil(step / unit) * unit
        cut = low + (np.floor((cut - low) / unit + 1e-6) + 0.5) * unit
    places = np.ceil(values / step - cut / step).astype(np.int64)  # 0 is the last bin left of the cut.
    first = int(places.min())
    middles = np.clip(cut + (np.arange(first, places.max() + 1) - 0.5) * step, low, high)
    names = [f"about {value_text(column, middle)}" for middle in middles.tolist()]
    return Bins(places - first, names, [1 - first] if has_cut else [])


def by_category(column: Column, codes: np.ndarray, box: Box) -> Bins:
    """A bin for each of a branch's commonest categories, and one for its others."""
    counts = np.bincount(codes, minlength=len(column.levels) + 1)
    every_code = np.arange(len(counts))
    levels = [*map(str, column.levels), "(any other)"]
    most = max(_MOST_CATEGORIES // len(box.children), 2)
    if np.count_nonzero(counts) <= _MOST_CATEGORIES + 4:
        most = len(counts)
    bin_of = np.full(len(counts), -1)
    names: list[str] = []
    starts = []
    for child in [*box.children, None]:  # Last, the categories that no branch takes.
        taken = (bin_of < 0) & (counts > 0)
        if child and (condition := child.condition):
            if condition.codes is not None:
                taken &= np.isin(every_code, condition.codes) != condition.negated
            elif condition.up_to is not None:
                taken &= every_code <= condition.up_to
        if not len(members := np.flatnonzero(taken)):
            continue
        starts.append(len(names))
        by_size = members[np.argsort(-counts[members], kind="stable")]
        named = by_size if len(members) <= most else by_size[: most - 1]
        if column.kind is Kind.ORDERED:
            named = np.sort(named)
        bin_of[members] = len(names) + len(named)
        bin_of[named] = len(names) + np.arange(len(named))
        names += [levels[code] for code in named]
        if len(named) < len(members):
            names.append(f"({len(members) - len(named):,} others)")
    return Bins(bin_of[codes], names, starts[1:])
