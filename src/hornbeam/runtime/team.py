"""Threads that share tasks of a few microseconds, from inside one kernel.

Waking a thread takes longer than such a task, so helpers watch a board in memory, yielding the core as they
wait. The leader takes any task that no helper has claimed: a helper that the system has put aside costs nothing.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager

import numpy as np

from hornbeam.runtime.jit import inline
from hornbeam.runtime.memory import atomic_add, atomic_max, atomic_read, yield_core
from hornbeam.runtime.threads import helping

_LINE = 16  # Integers between two counters, so that no cache line, or pair of lines, holds both.
_SIGNAL = 0
_DONE = _LINE
_CLAIMS = 2 * _LINE
DISMISSED = -1
_SPINS = 2000


def new_board(most_tasks: int) -> np.ndarray:
    return np.zeros(_CLAIMS + _LINE * most_tasks, np.int64)


def helpers(board: np.ndarray, size: int, serve: Callable[[int], object]) -> AbstractContextManager[None]:
    """Run `serve(member)` for members 1 to size - 1, until the block ends."""
    return helping(serve, size, lambda: board.put(_SIGNAL, DISMISSED))


@inline
def post(board: np.ndarray, n_tasks: int) -> int:
    """Open a new round of tasks. Its signal holds the round's number and size."""
    board[_DONE] = 0
    signal = ((board[_SIGNAL] >> 32) + 1) << 32 | n_tasks
    atomic_max(board, _SIGNAL, signal)
    return signal


@inline
def tasks_in(signal: int) -> int:
    return signal & 0xFFFFFFFF


@inline
def claim(board: np.ndarray, signal: int, task: int) -> bool:
    at = _CLAIMS + _LINE * task
    return atomic_read(board, at) < signal and atomic_max(board, at, signal) < signal


@inline
def report(board: np.ndarray, n_done: int) -> None:
    atomic_add(board, _DONE, n_done)


@inline
def await_tasks(board: np.ndarray, signal: int) -> None:
    spins = 0
    while atomic_read(board, _DONE) < tasks_in(signal):
        spins += 1
        if spins > _SPINS:
            yield_core()


@inline
def await_signal(board: np.ndarray, last: int) -> int:
    spins = 0
    while atomic_read(board, _SIGNAL) == last:
        spins += 1
        if spins > _SPINS:
            yield_core()
    return atomic_read(board, _SIGNAL)
