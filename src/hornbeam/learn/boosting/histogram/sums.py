"""Gradients and hessians as integers.

Each tree rounds them to units of its own, in which their total takes up to 50 bits. Their sums are then exact,
so a histogram is the same in any order, on any number of threads, and when found by subtraction.

The count of rows rides in the low bits of the hessians, so that one vector addition adds a row to a bin. With
4 bits for the count:

    a row whose hessian is 5 units     0101 0001
    a row whose hessian is 2 units   + 0010 0001
    7 units in 2 rows                = 0111 0010

An array of sums is flat: two integers for each.
"""

from typing import NamedTuple

import numpy as np

from hornbeam.runtime.jit import Record, inline, signed, unsigned
from hornbeam.runtime.lanes import lane_sum, maximum, quad
from hornbeam.runtime.simd import load

_BITS = 49  # Of the largest power of two in a total.

# The floats near this one are one apart, and so are their bits. So adding it converts between floats and
# integers of up to 51 bits, several at a time, for which AVX2 has no instruction.
_BRIDGE = 1.5 * 2**52
_BRIDGE_BITS = int(np.float64(_BRIDGE).view(np.int64))


class Sums(NamedTuple):
    gradient: int
    packed: int  # The hessians, above the count of rows.


NO_ROWS = Sums(0, 0)


class Totals(NamedTuple):
    """Over all rows, before rounding."""

    absolute_gradient: float
    squared_gradient: float
    hessian: float


@inline
def plus(a: Sums, b: Sums) -> Sums:
    return Sums(a.gradient + b.gradient, a.packed + b.packed)


@inline
def minus(a: Sums, b: Sums) -> Sums:
    return Sums(a.gradient - b.gradient, a.packed - b.packed)


@inline
def read_sums(array: np.ndarray, index: int) -> Sums:
    return Sums(array[unsigned(2 * index)], array[unsigned(2 * index + 1)])


@inline
def write_sums(array: np.ndarray, index: int, sums: Sums) -> None:
    array[unsigned(2 * index)] = sums.gradient
    array[unsigned(2 * index + 1)] = sums.packed


@inline
def as_float(integer: int) -> float:
    return np.int64(integer + _BRIDGE_BITS).view(np.float64) - _BRIDGE


@inline
def _nearest_integer(number: float) -> int:
    return signed(np.float64(number + _BRIDGE).view(np.int64)) - _BRIDGE_BITS


@inline
def add_up(gradients: np.ndarray, hessians: np.ndarray) -> Totals:
    absolute_quad = squared_quad = hessian_quad = quad(0.0, 0.0, 0.0, 0.0)
    for row in range(0, len(gradients) - 3, 4):
        four = load(gradients, row)
        absolute_quad += maximum(four, 0.0 - four)
        squared_quad += four * four
        hessian_quad += load(hessians, row)
    absolute = lane_sum(absolute_quad)
    squared = lane_sum(squared_quad)
    hessian = lane_sum(hessian_quad)
    for row in range(len(gradients) & ~3, len(gradients)):
        absolute += abs(gradients[row])
        squared += gradients[row] * gradients[row]
        hessian += hessians[row]
    return Totals(absolute, squared, hessian)


@inline
def choose_units(growth: Record, totals: Totals, count_bits: int) -> None:
    """The finest powers of two in which no sum overflows."""
    growth.gradient_unit = _power_of_two_below(max(totals.absolute_gradient, 1e-250)) / (1 << _BITS)
    growth.hessian_unit = _power_of_two_below(max(totals.hessian, 1e-250)) / (
        1 << min(61 - count_bits, _BITS)
    )


@inline
def _power_of_two_below(number: float) -> float:
    return np.int64(np.float64(number).view(np.int64) >> 52 << 52).view(np.float64)


@inline
def round_rows(
    growth: Record, count_bits: int, gradients: np.ndarray, hessians: np.ndarray, row_sums: np.ndarray
) -> Sums:
    """Write each row's own sums, and return their total."""
    scales = scales_of(growth)
    total = NO_ROWS
    for row in range(len(gradients)):
        sums = round_row(scales, count_bits, gradients[row], hessians[row])
        write_sums(row_sums, row, sums)
        total = plus(total, sums)
    return total


@inline
def scales_of(growth: Record) -> tuple[float, float]:
    return 1 / growth.gradient_unit, 1 / growth.hessian_unit


@inline
def round_row(scales: tuple[float, float], count_bits: int, gradient: float, hessian: float) -> Sums:
    """A row with no hessian is not counted."""
    count = 1 if hessian > 0 else 0
    packed = _nearest_integer(np.ceil(hessian * scales[1])) << count_bits | count
    return Sums(_nearest_integer(gradient * scales[0]), packed)
