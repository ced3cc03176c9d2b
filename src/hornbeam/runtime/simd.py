"""Moving `lanes` between flat arrays and registers.

This module says what each operation means, and runs when NUMBA_DISABLE_JIT=1. `compiler.simd` has the
instructions that take its place in kernels.
"""

import numpy as np

from hornbeam.runtime.lanes import Lanes, Vector


def _places(start: int, count: int) -> np.ndarray:
    """Unlike a slice, these raise an error past an array's end."""
    return np.arange(start, start + count)


def load(array: np.ndarray, start: int) -> Lanes:
    """`array[start:start + 4]` as a quad."""
    return Vector(np.asarray(array)[_places(start, 4)])


def load_octet(array: np.ndarray, start: int) -> Lanes:
    """`array[start:start + 8]` as an octet."""
    return Vector(np.asarray(array)[_places(start, 8)])


def load_window(array: np.ndarray, start: int) -> Lanes:
    """`array[start:start + 64]`, of bytes."""
    return Vector(np.asarray(array)[_places(start, 64)])


def store(array: np.ndarray, start: int, value: Lanes) -> None:
    """Write the lanes from `array[start]` on, as the array's type."""
    np.asarray(array)[_places(start, len(value.items))] = value.items


def load_transposed(array: np.ndarray, start: int) -> tuple[Lanes, ...]:
    """Eight quads from `array[start]` on, as four octets: their first lanes, their second lanes, and so on."""
    return tuple(map(Vector, np.asarray(array)[_places(start, 32)].reshape(8, 4).T))


def store_transposed(array: np.ndarray, start: int, octets: tuple[Lanes, ...]) -> None:
    """The reverse of `load_transposed`."""
    np.asarray(array)[_places(start, 32)] = np.column_stack([octet.items for octet in octets]).ravel()


def take(array: np.ndarray, start: int, places: Lanes) -> Lanes:
    """`array[start + place]` for each lane of `places`, or for one plain place."""
    if isinstance(places, Vector):
        return Vector(np.asarray(array)[int(start) + places.items.astype(np.int64)])
    return array[start + places]


def take_of_eight(array: np.ndarray, start: int, places: Lanes) -> Lanes:
    """`take` for an octet of places below 8: one load and a shuffle, where the processor has one."""
    return Vector(load_octet(array, start).items[places.items])


def count_below(array: np.ndarray, start: int, limit: int) -> int:
    """How many of the eight integers `array[start:start + 8]` are less than `limit`."""
    return int(np.sum(load_octet(array, start).items < limit))


def add_pair(array: np.ndarray, start: int, pair: tuple[int, int]) -> None:
    """`array[start:start + 2] += pair`, for two integers, in one step."""
    array[start] += pair[0]
    array[start + 1] += pair[1]


def prefetch(array: np.ndarray, index: int) -> None:
    """Start loading the cache line of `array[index]`, which need not exist."""


def stretch(array: np.ndarray, start: int, size: int) -> np.ndarray:
    """`array[start:start + size]` of a flat array, without the clipping that makes a slice slow."""
    return array[start : start + size]
