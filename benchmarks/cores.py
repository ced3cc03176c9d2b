"""An estimate of how much faster a fit runs on more cores than this machine has.

The fit is told that it has 16 cores, but its tasks are run one at a time and timed. They are then dealt to 16
imaginary cores, each task once it has been made. What runs outside any task is the serial share.
The estimate leaves out what cores share: memory bandwidth, and Python's lock between kernels.
"""

import heapq
import time
from collections import Counter, defaultdict, deque
from dataclasses import dataclass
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


@dataclass(eq=False)
class Team:
    """The threads of one call of `run_tasks`."""

    size: int


@dataclass(eq=False)
class Step:
    """Some of a task: up to where it makes another, or waits for some."""

    team: Team
    after: list
    goes_on: bool  # Whether it has the core of the step before it.
    seconds: float = 0.0


class Timeline:
    """Stands in for `run_tasks`, and notes how long each step takes and which it must wait for."""

    def __init__(self):
        self.steps = []
        self.main = Team(1)
        self.begin(self.main, [])

    def begin(self, team, after, goes_on=False):
        self.steps.append(Step(team, after, goes_on))
        self._start = time.process_time()

    def end(self):
        self.steps[-1].seconds = time.process_time() - self._start
        return self.steps[-1]

    def run_tasks(self, work, tasks, n_threads, _idle=None):
        caller = self.end()
        team = caller.team if n_threads == 1 else Team(n_threads)
        waiting = deque((task, caller) for task in tasks)
        ends = [caller]
        while waiting:
            task, maker = waiting.popleft()
            self.begin(team, [ends[-1] if n_threads == 1 else maker])
            for further in work(task):
                waiting.append((further, made := self.end()))
                self.begin(team, [made], goes_on=True)
            ends.append(self.end())
        self.begin(caller.team, ends, goes_on=True)

    def seconds_on(self, n_cores):
        """Steps are taken as they come, while there is a core and their team has a thread."""
        followers = defaultdict(list)
        for step in self.steps:
            for earlier in step.after:
                followers[earlier].append(step)
        n_awaited = {step: len(step.after) for step in self.steps}
        ready, running, busy, now = self.steps[:1], [], Counter(), 0.0
        while ready or running:
            for step in sorted(ready, key=lambda step: not step.goes_on):
                if len(running) < n_cores and busy[step.team] < step.team.size:
                    ready.remove(step)
                    busy[step.team] += 1
                    heapq.heappush(running, (now + step.seconds, id(step), step))
            now, _, ended = heapq.heappop(running)
            busy[ended.team] -= 1
            for step in followers[ended]:
                n_awaited[step] -= 1
                if not n_awaited[step]:
                    ready.append(step)
        return now

    def longest_chain(self):
        ends = {}
        for step in self.steps:
            ends[step] = step.seconds + max((ends[earlier] for earlier in step.after), default=0.0)
        return ends[self.steps[-1]]

    def serial_seconds(self):
        return sum(step.seconds for step in self.steps if step.team is self.main)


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
            kind(**settings, n_jobs=CORES).fit(X, y)
            timeline.end()
        print(
            f"{name:16} | {alone:6.2f} s | serial {timeline.serial_seconds() / alone:5.1%} | longest chain "
            f"{timeline.longest_chain() / alone:5.1%} | {CORES} cores {alone / timeline.seconds_on(CORES):4.1f}x",
            flush=True,
        )
