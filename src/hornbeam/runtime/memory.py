"""Memory as the processor sees it: arrays by their addresses, and integers that threads share.

This module says what each operation means, and runs when NUMBA_DISABLE_JIT=1. `compiler.memory` has the
instructions that take its place in kernels.
"""

import ctypes
import math
import threading
import time
from dataclasses import dataclass

import numpy as np

from hornbeam.runtime.jit import Record
from hornbeam.runtime.kernels.interpreter import as_kernels_see

_one_at_a_time = threading.Lock()


@dataclass(frozen=True)
class ArrayAt:
    """A function from a record to the contiguous array whose address and shape are in these int64 fields."""

    address: str
    dtype: np.dtype
    shape: tuple[str, ...]

    def __call__(self, entry: Record) -> np.ndarray:
        shape = [getattr(entry, field) for field in self.shape]
        memory = ctypes.c_char * (math.prod(shape) * self.dtype.itemsize)
        return as_kernels_see(
            np.ndarray(shape, self.dtype, memoryview(memory.from_address(getattr(entry, self.address))))
        )


def atomic_read(array: np.ndarray, index: int) -> int:
    """`array[index]`. Later reads see all that its writer had written before it."""
    return array[index]


def atomic_add(array: np.ndarray, index: int, value: int) -> int:
    """`array[index] += value` in one step, which returns what was there before."""
    with _one_at_a_time:
        before = array[index]
        array[index] = before + value
    return before


def atomic_max(array: np.ndarray, index: int, value: int) -> int:
    """Raise `array[index]` to `value` in one step, which returns what was there before."""
    with _one_at_a_time:
        before = array[index]
        array[index] = max(before, value)
    return before


def yield_core() -> None:
    """Let another thread run, if one is waiting for this core."""
    time.sleep(0)
