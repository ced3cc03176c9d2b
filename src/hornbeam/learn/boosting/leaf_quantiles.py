"""Weighted quantiles by leaf, in linear time."""

import numpy as np

from hornbeam.runtime.jit import inline, kernel, routine, signed, unsigned
from hornbeam.runtime.lanes import lane_sum, quad, where
from hornbeam.runtime.random import draw_below
from hornbeam.runtime.simd import load

SLACK = 1e-13  # Of the total weight: sums this close differ only by rounding.


def leaf_quantiles(
    values: np.ndarray, weights: np.ndarray, level: float, leaves: np.ndarray | None = None, n_nodes: int = 1
) -> np.ndarray:
    """The quantile of the values in each leaf, or of all. Where two values would do, the point between them."""
    if leaves is None:
        leaves = np.zeros(len(values), np.uint32)
    starts = np.zeros(n_nodes + 2, np.intp)
    grouped = np.empty((2, len(values)))
    quantiles = np.zeros(n_nodes)
    _select_by_leaf(values, weights, leaves, level, starts, grouped, quantiles)
    return quantiles


@kernel
def _select_by_leaf(
    values: np.ndarray,
    weights: np.ndarray,
    leaves: np.ndarray,
    level: float,
    starts: np.ndarray,
    grouped: np.ndarray,
    quantiles: np.ndarray,
) -> None:
    """A counting sort groups the values and their weights by leaf."""
    for row in range(len(values)):
        if weights[row] > 0:
            starts[leaves[row] + 2] += 1
    for leaf in range(2, len(starts)):
        starts[leaf] += starts[leaf - 1]
    for row in range(len(values)):
        if weights[row] > 0:
            at = unsigned(starts[leaves[row] + 1])
            grouped[0, at] = values[row]
            grouped[1, at] = weights[row]
            starts[leaves[row] + 1] += 1
    for leaf in range(len(quantiles)):
        own = slice(starts[leaf], starts[leaf + 1])
        if own.start < own.stop:
            quantiles[leaf] = _select(grouped[0, own], grouped[1, own], level)


@routine
def _select(values: np.ndarray, weights: np.ndarray, level: float) -> float:
    """Quickselect. Each pass weighs the values around a pivot, and keeps only the side that holds the answer."""
    n = len(values)
    total = _weigh_around(values, weights, n, np.inf)[1]
    wanted = level * total
    slack = SLACK * total
    next_above = np.inf
    while True:
        pivot = _choose_pivot(values, n, wanted / total)
        below, through = _weigh_around(values, weights, n, pivot)
        go_down = below > 0 and below >= wanted - slack
        n_kept = unsigned(0)
        for i in range(n):  # Each is written, and then kept or not, to spare a branch.
            value = values[i]
            values[n_kept] = value
            weights[n_kept] = weights[i]
            n_kept += unsigned(value < pivot if go_down else value > pivot)
        n = signed(n_kept)
        total = below if go_down else total - through
        if go_down:
            next_above = pivot
        elif n and through < wanted - slack:
            wanted -= through
        else:
            for i in range(n):
                next_above = min(next_above, values[i])
            return (pivot + next_above) / 2 if through <= wanted + slack and next_above < np.inf else pivot


@inline
def _choose_pivot(values: np.ndarray, n: int, share: float) -> float:
    """Of three values at random, the least, the middle or the greatest: whichever is likely nearest the answer."""
    a = values[draw_below(0, n, n)]
    b = values[draw_below(1, n, n)]
    c = values[draw_below(2, n, n)]
    if share < 0.25:
        return min(a, b, c)
    return max(a, b, c) if share > 0.75 else max(min(a, b), min(max(a, b), c))


@routine
def _weigh_around(values: np.ndarray, weights: np.ndarray, n: int, pivot: float) -> tuple[float, float]:
    """Among the first n values, the weight below the pivot, and that below or at it."""
    below_quad = through_quad = quad(0.0, 0.0, 0.0, 0.0)
    for i in range(0, n - 3, 4):
        below_quad += where(load(values, i) < pivot, load(weights, i), 0.0)
        through_quad += where(load(values, i) <= pivot, load(weights, i), 0.0)
    below = lane_sum(below_quad)
    through = lane_sum(through_quad)
    for i in range(n & ~3, n):
        below += weights[i] if values[i] < pivot else 0.0
        through += weights[i] if values[i] <= pivot else 0.0
    return below, through
