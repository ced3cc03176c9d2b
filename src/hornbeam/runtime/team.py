"""Threads that share tasks of a few microseconds, from inside one kernel.

Waking a thread takes longer than such a task, so helpers watch a board in memory, yielding the core as they
wait. The leader takes any task that no helper has claimed: a helper that the system has put aside costs nothing.
"""

import sys
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from hornbeam.runtime.jit import inline
from hornbeam.runtime.threads import helping

_LINE = 16  # Integers between two counters, so that no cache line, or pair of lines, holds both.
_SIGNAL, _DONE, _CLAIMS = 0, _LINE, 2 * _LINE
DISMISSED = -1
_SPINS = 2000

_yield_core = types.ExternalFunction(
    "SwitchToThread" if sys.platform == "win32" else "sched_yield", types.int32()
)


def new_board(most_tasks: int) -> np.ndarray:
    return np.zeros(_CLAIMS + _LINE * most_tasks, np.int64)


def helpers(board: np.ndarray, size: int, serve: Callable[[int], object]) -> AbstractContextManager[None]:
    """Run `serve(member)` for members 1 to size - 1, until the block ends."""
    return helping(serve, size, lambda: board.put(_SIGNAL, DISMISSED))


def _atomic(operation: str) -> Any:
    """An intrinsic that reads `board[at]`, and combines `value` into it, in one ordered step."""

    @intrinsic
    def step(_: Any, board: Any, at: Any, value: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            address = builder.gep(
                context.make_array(board)(context, builder, arguments[0]).data, [arguments[1]]
            )
            if operation == "load":
                return builder.load_atomic(address, "acquire", 8)
            return builder.atomic_rmw(operation, address, arguments[2], "acq_rel")

        return types.int64(board, types.int64, types.int64), generate

    return step


_read, _add, _raise_to = map(_atomic, ("load", "add", "max"))


@inline
def post(board: np.ndarray, n_tasks: int) -> int:
    """Open a new round of tasks. Its signal holds the round's number and size."""
    board[_DONE] = 0
    signal = ((board[_SIGNAL] >> 32) + 1) << 32 | n_tasks
    _raise_to(board, _SIGNAL, signal)
    return signal


@inline
def tasks_in(signal: int) -> int:
    return signal & 0xFFFFFFFF


@inline
def claim(board: np.ndarray, signal: int, task: int) -> bool:
    at = _CLAIMS + _LINE * task
    return _read(board, at, 0) < signal and _raise_to(board, at, signal) < signal


@inline
def report(board: np.ndarray, n_done: int) -> None:
    _add(board, _DONE, n_done)


@inline
def await_tasks(board: np.ndarray, signal: int) -> None:
    spins = 0
    while _read(board, _DONE, 0) < tasks_in(signal):
        spins += 1
        if spins > _SPINS:
            _yield_core()


@inline
def await_signal(board: np.ndarray, last: int) -> int:
    spins = 0
    while _read(board, _SIGNAL, 0) == last:
        spins += 1
        if spins > _SPINS:
            _yield_core()
    return _read(board, _SIGNAL, 0)
