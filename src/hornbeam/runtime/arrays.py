"""Arrays on their way into and out of kernels."""

import ctypes
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


def aligned(size: int, dtype: type = np.float64, make: Callable[..., np.ndarray] = np.empty) -> np.ndarray:
    """An array that starts on a cache line, so that no vector straddles two."""
    spacious = make(size + 64, dtype)
    start = -ctypes.addressof(ctypes.c_char.from_buffer(spacious.data)) % 64 // spacious.itemsize
    return spacious[start : start + size]


def copy_records(records: np.ndarray) -> np.ndarray:
    """NumPy copies packed records field by field, ten times slower than their bytes."""
    return np.frombuffer(np.frombuffer(records, np.uint8).copy(), records.dtype)


def with_room(array: np.ndarray, needed: int) -> np.ndarray:
    """The array, or a longer one that begins with it."""
    if needed <= len(array):
        return array
    larger = np.zeros((2 * needed, *array.shape[1:]), array.dtype)
    larger[: len(array)].view(np.uint8)[:] = array.view(np.uint8)
    return larger


def read_only(array: np.ndarray) -> np.ndarray:
    """A view for users, who could otherwise change what they are shown of a fit."""
    view = array.view()
    view.flags.writeable = False
    return view
