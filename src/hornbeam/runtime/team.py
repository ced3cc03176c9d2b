"""Threads that share tasks of a few microseconds, from inside kernels.

Waking a thread takes longer than such a task, so helpers watch a board in memory, yielding the core as they
wait. The leader posts a routine there, and its tasks are divided into a *part* for each member, whose data that
member's cache still holds from the last time.

Reading what another core wrote takes up to 250 ns, so members look at each other's parts only once one has been
late. Then each takes any that is unclaimed, and a helper that the system has put aside costs next to nothing.
"""

import contextlib
import threading
from collections.abc import Iterator
from typing import Any

import numpy as np

from hornbeam.runtime.arrays import aligned
from hornbeam.runtime.calls import Task, make_call, prepare_call
from hornbeam.runtime.jit import inline, kernel, routine
from hornbeam.runtime.memory import atomic_add, atomic_max, atomic_read, yield_core
from hornbeam.runtime.threads import helping

# Places on a board. No cache line, or pair of lines, holds two that different threads write.
_LINE = 16
_SIZE = 0
_SIGNAL, _CODE, _ARGUMENTS, _N_TASKS, _ANY_LATE = range(_LINE, _LINE + 5)
_PARTS = 2 * _LINE
# By part: the last signals under which it was claimed and finished, and by which member.
_CLAIMED = 0
_FINISHED = _LINE
_MEMBER = _LINE + 1
_PART = 2 * _LINE

_DISMISSED = -1
_SPINS = 30_000  # About ten microseconds, after which a thread that waits yields its core.


def new_board(size: int) -> np.ndarray:
    """For a team of so many, the leader included."""
    board = aligned(_PARTS + _PART * size, np.int64, np.zeros)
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
    any_late = False
    for part in range(board[_SIZE]):
        at = _PARTS + _PART * part
        spins = 0
        while atomic_read(board, at + _FINISHED) < signal:
            spins += 1
            if spins > _SPINS:
                _try_part(board, signal, part, 0)
                yield_core()
        any_late |= board[at + _MEMBER] != part
    if any_late != board[_ANY_LATE]:
        board[_ANY_LATE] = any_late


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


@inline
def _do_parts(board: np.ndarray, signal: int, member: int) -> None:
    size = board[_SIZE]
    for turn in range(size if board[_ANY_LATE] else 1):
        _try_part(board, signal, (member + turn) % size, member)


@routine
def _try_part(board: np.ndarray, signal: int, part: int, member: int) -> None:
    """Do it, unless another has claimed it. Until it is finished, what the leader posted stays as it is."""
    at = _PARTS + _PART * part
    if atomic_read(board, at + _CLAIMED) < signal and atomic_max(board, at + _CLAIMED, signal) < signal:
        n_tasks = board[_N_TASKS]
        for task in range(n_tasks * part // board[_SIZE], n_tasks * (part + 1) // board[_SIZE]):
            make_call(board[_CODE], board[_ARGUMENTS], task)
        board[at + _MEMBER] = member
        atomic_add(board, at + _FINISHED, 1)
