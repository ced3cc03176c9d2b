"""The decorators that all compiled code uses.

Python allocates and kernels loop: compiled code runs without Numba's memory manager, so it counts no
references and cannot create an array. It also runs without the GIL and checks no bounds, unless
NUMBA_BOUNDSCHECK=1. With NUMBA_DISABLE_JIT=1 it runs as plain Python, for a debugger to step through.
"""

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np

from hornbeam.runtime.kernels import interpreter, registry
from hornbeam.runtime.kernels.loader import EntryPoint, load_entry_point
from hornbeam.runtime.kernels.switches import INTERPRETED

Function = TypeVar("Function", bound=Callable[..., Any])

Record = Any
"""One element of a structured array. Compiled code reads and writes its fields as attributes."""

signed: Any = interpreter.Signed if INTERPRETED else np.int64
unsigned: Any = interpreter.Unsigned if INTERPRETED else np.uint64
"""Casts for compiled code. An unsigned index skips the test for counting from the end."""

unsigned32: Any = interpreter.low_half if INTERPRETED else np.uint32
"""Numba widens every result to 64 bits. Casting it back lets a vector instruction work on twice as many."""


def kernel(function: Function) -> Function:
    """Let Python call a function as machine code, which is compiled on first use and kept on disk.

    It takes arrays, records, numbers, None and tuples, named or not. It returns the last three.
    """
    entry_points: list[EntryPoint] = []  # One for each combination of argument types met so far.

    @functools.wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        if not keywords:
            for entry_point in entry_points:
                result = entry_point(arguments)
                if result is not NotImplemented:
                    return result
        if keywords or len(arguments) != function.__code__.co_argcount:
            bound = inspect.signature(function).bind(*arguments, **keywords)
            bound.apply_defaults()
            return call(*bound.args)
        entry_point = load_entry_point(function, arguments)
        entry_points.append(entry_point)
        return entry_point(arguments)

    callee = interpreter.interpret(function) if INTERPRETED else call
    registry.add(function, called_as=callee)
    return cast(Function, callee)


def routine(function: Function) -> Function:
    """Let kernels call a function."""
    registry.add(function, called_as=function)
    return function


def inline(function: Function) -> Function:
    """Let kernels call a function that belongs inside their loops."""
    registry.add(function, called_as=function, force_inline=True)
    return function
