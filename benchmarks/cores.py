"""An estimate of how much faster a fit runs on more cores than this machine has.

The fit is told that it has 16 cores, but its tasks are run one at a time and timed. They are then dealt to 16
imaginary cores, each task once it has been made. What runs outside any task is the serial share.
The estimate leaves out what cores share: memory bandwidth, and Python's lock between kernels.
"""

import heapq
import itertools
import time
from collections import deque
from unittest import mock

import pandas as pd
import shapes
from wide import matching

import hornbeam as hb
from hornbeam.runtime import threads

CORES = 16
ROWS = 1_000_000
CASES = {
    "tree": (hb.DecisionTreeClassifier, {}),
    "regression-tree": (hb.DecisionTreeRegressor, {}),
    "cart": (hb.CARTClassifier, {}),
    "forest": (hb.RandomForestClassifier, {}),
    "extra": (hb.ExtraTreesClassifier, {}),
}


def _finish_time(first_tasks, n_cores):
    """A task is its seconds, and the tasks that it makes, each with how far into it. They are taken as they come."""
    order = itertools.count()
    events = [(0.0, next(order), task) for _, task in first_tasks]  # A task is made; or, with None, one ends.
    waiting, n_running, now = deque(), 0, 0.0
    while events:
        now, _, made = heapq.heappop(events)
        if made:
            waiting.append(made)
        else:
            n_running -= 1
        if waiting and n_running < n_cores:
            seconds, further = waiting.popleft()
            n_running += 1
            for after, task in [*further, (seconds, None)]:
                heapq.heappush(events, (now + after, next(order), task))
    return now


class Timeline:
    """Stands in for `run_tasks`, and adds up the seconds that tasks take on one core, on 16, and on any number."""

    def __init__(self):
        self.in_tasks = self.on_cores = self.longest_chains = 0.0

    def run_tasks(self, work, tasks, n_threads):
        first_tasks = []
        waiting = deque((task, 0.0, first_tasks) for task in tasks)
        while waiting:
            task, after, siblings = waiting.popleft()
            further, start = [], time.process_time()
            waiting.extend((child, time.process_time() - start, further) for child in work(task))
            siblings.append((after, (time.process_time() - start, further)))
        if n_threads > 1:
            self.in_tasks += _finish_time(first_tasks, 1)
            self.on_cores += _finish_time(first_tasks, n_threads)
            self.longest_chains += _finish_time(first_tasks, float("inf"))


def _cpu_seconds(model, X, y):
    start = time.process_time()
    model.fit(X, y)
    return time.process_time() - start


def run(operations=None, scale=1.0):
    print(
        f"\ncores: a DataFrame of {int(ROWS * scale):,} rows and 24 columns; shares are of the time on one core"
    )
    for name in matching(CASES, operations or ["*"]):
        kind, settings = CASES[name]
        shape = shapes.numbers(int(ROWS * scale), 24, 2 if "Classifier" in kind.__name__ else None)
        X, y = pd.DataFrame(shape.X), shape.y
        kind(**settings).fit(X[:20_000], y[:20_000])  # Loads the code.
        alone = _cpu_seconds(kind(**settings, n_jobs=1), X, y)
        timeline = Timeline()
        with (
            mock.patch("os.cpu_count", return_value=CORES),
            mock.patch.object(threads, "run_tasks", timeline.run_tasks),
        ):
            serial = _cpu_seconds(kind(**settings, n_jobs=CORES), X, y) - timeline.in_tasks
        print(
            f"{name:16} | {alone:6.2f} s | serial {serial / alone:5.1%} | longest chains "
            f"{timeline.longest_chains / alone:5.1%} | {CORES} cores {alone / (serial + timeline.on_cores):4.1f}x",
            flush=True,
        )
