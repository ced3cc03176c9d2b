"""Weighted quantiles by leaf, in linear time."""

import numpy as np

from hornbeam.runtime.jit import kernel, routine, signed, unsigned
from hornbeam.runtime.random import draw_below

SLACK = 1e-13  # Of the total weight: sums this close differ only by rounding.


def leaf_quantiles(
    values: np.ndarray, weights: np.ndarray, level: float, leaves: np.ndarray | None = None, n_nodes: int = 1
) -> np.ndarray:
    """The quantile of the values in each leaf, or of all. Where two values would do, the point between them."""
    leaves = np.zeros(len(values), np.uint32) if leaves is None else leaves
    starts, grouped, found = np.zeros(n_nodes + 2, np.intp), np.empty((2, len(values))), np.zeros(n_nodes)
    _select_by_leaf(values, weights, leaves, level, starts, grouped, found)
    return found


@kernel
def _select_by_leaf(
    values: np.ndarray,
    weights: np.ndarray,
    leaves: np.ndarray,
    level: float,
    starts: np.ndarray,
    grouped: np.ndarray,
    found: np.ndarray,
) -> None:
    for row in range(len(values)):
        starts[leaves[row] + 2] += weights[row] > 0
    for leaf in range(2, len(starts)):
        starts[leaf] += starts[leaf - 1]
    for row in range(len(values)):
        if weights[row] > 0:
            at = unsigned(starts[leaves[row] + 1])
            grouped[0, at], grouped[1, at] = values[row], weights[row]
            starts[leaves[row] + 1] += 1
    for leaf in range(len(found)):
        start, stop = starts[leaf], starts[leaf + 1]
        if start < stop:
            found[leaf] = _select(grouped[0, start:stop], grouped[1, start:stop], level)


@routine
def _select(values: np.ndarray, weights: np.ndarray, level: float) -> float:
    """Quickselect. Each pass weighs the values around a pivot, and keeps only the side that holds the answer."""
    total, n, next_above = 0.0, len(values), np.inf
    for i in range(n):
        total += weights[i]
    wanted, slack = level * total, SLACK * total
    while True:
        pivot, below, through = values[draw_below(0, n, n)], 0.0, 0.0
        for i in range(n):
            below += weights[i] * (values[i] < pivot)
            through += weights[i] * (values[i] <= pivot)
        go_down, n_kept = below > 0 and below >= wanted - slack, unsigned(0)
        for i in range(n):
            value, weight = values[i], weights[i]
            values[n_kept], weights[n_kept] = value, weight
            n_kept += unsigned(value < pivot if go_down else value > pivot)
        n = signed(n_kept)
        if go_down:
            next_above = pivot
        elif n and through < wanted - slack:
            wanted -= through
        else:
            for i in range(n):
                next_above = min(next_above, values[i])
            return (pivot + next_above) / 2 if through <= wanted + slack and next_above < np.inf else pivot
