"""Vector arithmetic for kernels: one instruction works on several numbers, each in its own lane.

A quad has four lanes and an octet eight, of floats, integers or truth values. Operators and the functions
here work lane by lane, and a plain number stands for copies of itself. So one formula serves one cut, or a
cut in each of several columns at once. With four columns, and a node of weight 10:

    lane                                0      1      2      3
    left = load(weights, 0)           2.0    5.0    9.0   10.0
    right = 10.0 - left               8.0    5.0    1.0    0.0
    allowed = right >= 2.0           True   True  False  False
    where(allowed, left * right, 0)  16.0   25.0    0.0    0.0      lane_max of these is 25.0
    bits_of(allowed)                    1      1      0      0      which is the integer 0b0011

No lane can take a branch of its own, so both sides are computed and `where` chooses. Integers in lanes are
signed, even if they were loaded from an unsigned array.

This module says what each operation means, and runs when NUMBA_DISABLE_JIT=1. `compiler.lanes` has the
instructions that take its place in kernels.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from hornbeam.runtime.jit import inline

Lanes = Any
"""A quad or an octet, or a plain number where a function takes either."""


def _lane_wise(operation: Callable[[Any, Any], np.ndarray]) -> Callable[[Lanes, Lanes], Lanes]:
    return lambda a, b: Vector(operation(*_alike(a, b)))


def _both_ways(operation: Callable[[Any, Any], np.ndarray]) -> tuple[Callable[..., Lanes], ...]:
    return _lane_wise(operation), _lane_wise(lambda a, b: operation(b, a))


class Vector:
    """Lanes outside compiled code."""

    __array_ufunc__ = None  # So that NumPy's numbers leave the arithmetic to us.

    def __init__(self, items: np.ndarray) -> None:
        self.items = items.astype(items.dtype.str.replace("u", "i"))

    __add__, __radd__ = _both_ways(operator.add)
    __sub__, __rsub__ = _both_ways(operator.sub)
    __mul__, __rmul__ = _both_ways(operator.mul)
    __truediv__, __rtruediv__ = _both_ways(operator.truediv)
    __and__, __rand__ = _both_ways(operator.and_)
    __or__, __ror__ = _both_ways(operator.or_)
    __xor__, __rxor__ = _both_ways(operator.xor)
    __lshift__, __rlshift__ = _both_ways(operator.lshift)
    __rshift__, __rrshift__ = _both_ways(operator.rshift)
    __lt__, __gt__ = _both_ways(operator.lt)
    __le__, __ge__ = _both_ways(operator.le)
    __eq__ = _lane_wise(operator.eq)
    __ne__ = _lane_wise(operator.ne)


def _alike(*operands: Lanes) -> list[np.ndarray]:
    """In the type of the widest vector. A plain number takes that too, unless it is a float among integers."""
    arrays = [value.items if isinstance(value, Vector) else np.asarray(value) for value in operands]
    floats = [array for array in arrays if array.dtype.kind == "f"]
    vectors = [array for array in floats or arrays if array.ndim]
    widest = max(vectors or floats or arrays, key=lambda array: array.itemsize)
    return [array.astype(widest.dtype) for array in arrays]


def _as_lanes(items: np.ndarray) -> Lanes:
    return Vector(items) if items.ndim else items[()] if items.dtype.kind == "f" else items.item()


def quad(a: float, b: float, c: float, d: float) -> Lanes:
    return Vector(np.array([a, b, c, d], np.float64))


def octet(value: float) -> Lanes:
    """Eight copies of a float, or of an integer in 32 bits."""
    copies = np.full(8, value)
    return Vector(copies.astype(np.int32) if copies.dtype.kind in "iu" else copies)


def lane_numbers() -> Lanes:
    """The octet 0, 1, ..., 7."""
    return Vector(np.arange(8, dtype=np.int32))


def lanes(value: Lanes) -> tuple[Any, ...]:
    """The lanes as a tuple."""
    return tuple(_as_lanes(np.asarray(item)) for item in value.items)


def convert(value: Lanes, item: type) -> Lanes:
    """The lanes as another NumPy type."""
    return _as_lanes(_alike(value)[0].astype(item))


def where(condition: Lanes, a: Lanes, b: Lanes) -> Lanes:
    """`a if condition else b`, without a branch."""
    return _as_lanes(np.where(*_alike(condition), *_alike(a, b)))


def maximum(a: Lanes, b: Lanes) -> Lanes:
    """`a` where `a > b`, and else `b`, as where either is NaN. One instruction, unlike `max`."""
    return where(a > b, a, b)


def minimum(a: Lanes, b: Lanes) -> Lanes:
    """`a` where `a < b`, and else `b`."""
    return where(a < b, a, b)


def _across_lanes(combine: Callable[[Lanes, Lanes], Lanes], value: Lanes) -> Any:
    """Combine the two halves of a vector, and so on down to one number."""
    while len(value.items) > 1:
        value = combine(*map(Vector, np.split(value.items, 2)))
    return lanes(value)[0]


def lane_sum(value: Lanes) -> Any:
    return _across_lanes(operator.add, value)


def lane_max(value: Lanes) -> Any:
    return _across_lanes(maximum, value)


def lane_min(value: Lanes) -> Any:
    return _across_lanes(minimum, value)


def bits_of(truths: Lanes) -> int:
    """An integer with a bit for each lane, set where it is true."""
    return sum(1 << int(lane) for lane in np.flatnonzero(*_alike(truths)))


def lanes_in(bits: int) -> Lanes:
    """The reverse of `bits_of`, for an octet."""
    return Vector(np.array([bits >> lane & 1 for lane in range(8)], bool))


def sqrt(value: Lanes) -> Lanes:
    return Vector(np.sqrt(value.items))


def split_exponent(x: Lanes) -> tuple[Lanes, Lanes]:
    """For positive x, the m between sqrt(1/2) and sqrt(2) and the e for which x = m * 2**e."""
    mantissa, exponent = np.frexp(*_alike(x))
    small = mantissa < 0.5**0.5
    return _as_lanes(np.where(small, 2 * mantissa, mantissa)), _as_lanes(
        np.where(small, -1.0, 0.0) + exponent
    )


@inline
def log(x: Lanes) -> Lanes:
    """The natural logarithm of each lane, by log m = 2 atanh((m - 1) / (m + 1)). The C library does one at a time."""
    mantissa, exponent = split_exponent(x)
    s = (mantissa - 1.0) / (mantissa + 1.0)
    s2 = s * s
    s4 = s2 * s2
    even = 2.0 + s4 * (2 / 5 + s4 * (2 / 9 + s4 * (2 / 13 + s4 * (2 / 17))))
    odd = 2 / 3 + s4 * (2 / 7 + s4 * (2 / 11 + s4 * (2 / 15 + s4 * (2 / 19))))
    return exponent * 0.6931471805599453 + s * (even + s2 * odd)
