"""A call of a routine as two integers, so that a thread in another kernel can make it.

This module says what each operation means, and runs when NUMBA_DISABLE_JIT=1. `compiler.calls` has the
instructions that take its place in kernels.
"""

import threading
from collections.abc import Callable
from typing import Any

Task = Callable[..., None]
"""A routine whose last argument is the number of a task."""

_prepared: dict[int, tuple[Task, tuple[Any, ...]]] = {}


def prepare_call(function: Task, arguments: tuple[Any, ...]) -> tuple[int, int]:
    """The addresses of the code and of the arguments, valid until this thread prepares another or returns."""
    thread = threading.get_native_id()
    _prepared[thread] = function, arguments
    return thread, thread


def make_call(code: int, arguments: int, task: int) -> None:
    """`function(*arguments, task)`, as prepared."""
    _prepared[code][0](*_prepared[arguments][1], task)
