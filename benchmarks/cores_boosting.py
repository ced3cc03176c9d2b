"""An estimate of how much faster gradient boosting fits on more cores than this machine has.

python benchmarks/cores_boosting.py [--cores 16] [--rows 1000000] [--rounds 100] [TABLE...]

The fit is divided as it would be for that many threads, but one thread does all the tasks and times each. Wherever
the threads would work side by side, only the one with the most to do counts, plus a delay for keeping in step.
That and all the time outside tasks make the longest chain, which is set beside a plain fit on one thread.
Memory bandwidth and the cost of reading another core's cache are left out.
"""

import argparse
import contextlib
import os
import time
from unittest import mock

import numpy as np
import tables
from llvmlite import ir
from numba import types

import hornbeam as hb
from hornbeam.runtime import team, threads
from hornbeam.runtime.calls import make_call
from hornbeam.runtime.compiler.operations import INT32, INT64, allocate, call_external, implements, items_of
from hornbeam.runtime.jit import routine

STEP_DELAY = 5e-6  # Seconds for each time that a team shares work. Two cores take 1 to 3 microseconds.
START_DELAY = 1e-4  # To start a thread.
IN_TASKS, ON_CHAIN, N_STEPS = 1, 2, 3  # Spare places on a team's board.

TABLES = {
    "continuous": tables.continuous,
    "regression": tables.regression,
    "survey": tables.survey,
    "classes": lambda n_rows: tables.continuous(n_rows, 20, 3),
}


def nanoseconds():
    return time.thread_time_ns()


@implements(nanoseconds, lambda: types.int64())
def _nanoseconds(context, builder, *_):
    found = allocate(builder, ir.LiteralStructType([INT64, INT64]))
    call_external(builder, "clock_gettime", INT32, INT32(time.CLOCK_THREAD_CPUTIME_ID), found)
    seconds, rest = items_of(builder, builder.load(found))
    return builder.add(builder.mul(seconds, INT64(10**9)), rest)


@routine
def lead_alone(board, code, arguments, n_tasks):
    """In place of the team's leader: do each member's part in turn."""
    size = board[0]
    longest = 0
    start = nanoseconds()
    for part in range(size):
        for task in range(n_tasks * part // size, n_tasks * (part + 1) // size):
            make_call(code, arguments, task)
        spent = nanoseconds() - start
        start += spent
        board[IN_TASKS] += spent
        longest = max(longest, spent)
    board[ON_CHAIN] += longest
    board[N_STEPS] += 1


class Tally:
    """The seconds spent in tasks, and how many of them are on the longest chain."""

    def __init__(self):
        self.in_tasks = self.on_chain = 0.0
        self.boards = []

    def run_tasks(self, work, tasks, n_threads):
        """In place of a pool of threads: each task goes to the one that would be free first."""
        busy = np.arange(n_threads) * START_DELAY
        for task in tasks:
            start = time.thread_time()
            in_tasks = self.in_tasks
            on_chain = self.on_chain
            work(task)
            spent = time.thread_time() - start
            # A task may have had threads of its own.
            busy[busy.argmin()] += spent - (self.in_tasks - in_tasks) + (self.on_chain - on_chain)
            self.in_tasks = in_tasks + spent
            self.on_chain = on_chain
        self.on_chain += busy.max()

    def new_board(self, size, make=team.new_board):
        self.boards.append(make(size))
        return self.boards[-1]

    def add_boards(self):
        for board in self.boards:
            if board[0] > 1:
                self.in_tasks += board[IN_TASKS] / 1e9
                self.on_chain += board[ON_CHAIN] / 1e9 + board[N_STEPS] * STEP_DELAY


def fit_seconds(table, rounds, n_jobs):
    """Also returns the tally."""
    kind = hb.GradientBoostingClassifier if table.classify else hb.GradientBoostingRegressor
    X, y = table.split(table.X)[0], table.split(table.y)[0]
    tally = Tally()
    with (
        mock.patch.object(os, "cpu_count", return_value=n_jobs),
        mock.patch.object(threads, "run_tasks", tally.run_tasks),
        mock.patch.object(team, "helping", return_value=contextlib.nullcontext()),
        mock.patch("hornbeam.learn.boosting.histogram.workspace.new_board", tally.new_board),
    ):
        start = time.thread_time()
        kind(rounds, n_jobs=n_jobs).fit(X, y)
        seconds = time.thread_time() - start
    tally.add_boards()
    return seconds, tally


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=list(TABLES))
    parser.add_argument("--cores", type=int, default=16)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--rounds", type=int, default=100)
    arguments = parser.parse_args()
    team._lead = lead_alone
    for name in arguments.tables:
        table = tables.Table(name, *TABLES[name](arguments.rows)).shuffled()
        fit_seconds(table, 1, arguments.cores)  # Compiles.
        alone, _ = fit_seconds(table, arguments.rounds, 1)
        divided, tally = fit_seconds(table, arguments.rounds, arguments.cores)
        serial = divided - tally.in_tasks
        chain = serial + tally.on_chain
        print(
            f"{name:11} one thread {alone:.2f} s   serial {serial:.3f} s ({serial / alone:.1%})   "
            f"longest chain {chain:.3f} s   {arguments.cores} cores: {alone / chain:.1f}x",
            flush=True,
        )


if __name__ == "__main__":
    main()
