"""Threads that share tasks of a few microseconds, from inside kernels.

Waking a thread takes longer than such a task, so helpers watch a board in memory, yielding the core as they
wait. The leader posts a routine there, and its tasks are divided into a *part* for each member. A member does its
own part, whose data its cache still holds, and then any that no other has claimed. So a helper that the system has
put aside costs nothing.
"""

import contextlib
import threading
from collections.abc import Iterator
from typing import Any

import numpy as np

from hornbeam.runtime.calls import Task, make_call, prepare_call
from hornbeam.runtime.jit import inline, kernel, routine
from hornbeam.runtime.memory import atomic_add, atomic_max, atomic_read, yield_core
from hornbeam.runtime.threads import helping

# Places on a board. No cache line, or pair of lines, holds two that different threads write.
_LINE = 16
_SIZE = 0
_SIGNAL, _CODE, _ARGUMENTS, _N_TASKS = range(_LINE, _LINE + 4)
_DONE = 2 * _LINE
_CLAIMS = 3 * _LINE

_DISMISSED = -1
_SPINS = 2000


def new_board(size: int) -> np.ndarray:
    """For a team of so many, the leader included."""
    board = np.zeros(_CLAIMS + _LINE * size, np.int64)
    board[_SIZE] = size
    return board


ALONE = new_board(1)
"""Nothing is ever written on it, so any number of threads may use it."""


class _Led(threading.local):
    board = ALONE


_led = _Led()


def current_board() -> np.ndarray:
    """That of the team which this thread leads."""
    return _led.board


def team_size(board: np.ndarray) -> int:
    return int(board[_SIZE])


@contextlib.contextmanager
def leading(board: np.ndarray) -> Iterator[None]:
    """Within the block, this thread leads a new board's team."""
    size = team_size(board)
    earlier = _led.board
    try:
        _led.board = board
        with helping(lambda member: _help(board, member), size, lambda: board.put(_SIGNAL, _DISMISSED)):
            yield
    finally:
        _led.board = earlier


@inline
def share(board: np.ndarray, function: Task, arguments: tuple[Any, ...], n_tasks: int) -> None:
    """Have the team call `function(*arguments, task)` for each of `range(n_tasks)`."""
    code, stored = prepare_call(function, arguments)
    _lead(board, code, stored, n_tasks)


@routine
def _lead(board: np.ndarray, code: int, arguments: int, n_tasks: int) -> None:
    if board[_SIZE] == 1 or n_tasks == 1:
        for task in range(n_tasks):
            make_call(code, arguments, task)
        return
    board[_CODE] = code
    board[_ARGUMENTS] = arguments
    board[_N_TASKS] = n_tasks
    signal = atomic_add(board, _SIGNAL, 1) + 1
    _do_parts(board, signal, 0)
    spins = 0
    while atomic_read(board, _DONE) < signal * board[_SIZE]:
        spins += 1
        if spins > _SPINS:
            yield_core()


@kernel
def _help(board: np.ndarray, member: int) -> None:
    signal = 0
    while True:
        spins = 0
        while atomic_read(board, _SIGNAL) == signal:
            spins += 1
            if spins > _SPINS:
                yield_core()
        signal = atomic_read(board, _SIGNAL)
        if signal == _DISMISSED:
            return
        _do_parts(board, signal, member)


@routine
def _do_parts(board: np.ndarray, signal: int, member: int) -> None:
    """A part is claimed by raising its mark to the signal. Until it is reported done, the board stays as it is."""
    size = board[_SIZE]
    for turn in range(size):
        part = (member + turn) % size
        if turn and atomic_read(board, _DONE) >= signal * size:
            return
        mark = _CLAIMS + _LINE * part
        if atomic_read(board, mark) < signal and atomic_max(board, mark, signal) < signal:
            n_tasks = board[_N_TASKS]
            for task in range(n_tasks * part // size, n_tasks * (part + 1) // size):
                make_call(board[_CODE], board[_ARGUMENTS], task)
            atomic_add(board, _DONE, 1)
