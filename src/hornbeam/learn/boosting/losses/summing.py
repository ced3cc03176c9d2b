"""Weighted sums, four rows at a time. Not `np.dot`, whose sum depends on BLAS's threads."""

from collections.abc import Callable

import numpy as np

from hornbeam.runtime.jit import inline, signed
from hornbeam.runtime.lanes import Lanes, lane_sum, maximum, quad
from hornbeam.runtime.row_passes import row_pass
from hornbeam.runtime.simd import load


@inline
def sum_of(term: Callable[[Lanes], Lanes], values: np.ndarray, weights: np.ndarray, rows: range) -> float:
    """The sum of weights * term(values) over some rows."""
    start = signed(rows.start)
    stop = signed(rows.stop)
    sums = quad(0.0, 0.0, 0.0, 0.0)
    for row in range(start, stop - 3, 4):
        sums += term(load(values, row)) * load(weights, row)
    total = lane_sum(sums)
    for row in range(stop - (stop - start) % 4, stop):
        total += term(values[row]) * weights[row]
    return total


@inline
def itself(value: Lanes) -> Lanes:
    return value


@inline
def square(value: Lanes) -> Lanes:
    return value * value


@inline
def absolute(value: Lanes) -> Lanes:
    return maximum(value, 0.0 - value)


@row_pass
def weighted_sum(rows: range, values: np.ndarray, weights: np.ndarray) -> float:
    return sum_of(itself, values, weights, rows)
