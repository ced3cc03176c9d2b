"""Plain threads around GIL-free kernels.

Threads live for one call. So there is no pool to hang in a forked child or to share between callers,
and nothing is left running after an error or Ctrl-C.
"""

import contextlib
import contextvars
import functools
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from typing import Any, TypeVar

Task = TypeVar("Task")
Result = TypeVar("Result")
Job = Callable[[], Iterable["Job"]]
"""It does some work, and returns or yields the jobs that can then begin."""

_LONGEST_START = 1.0  # Seconds. A thread that has not begun by then was interrupted before it could.
_MOST_THREADS_PER_CORE = 4  # More would gain nothing, and each has a workspace.
_failures: contextvars.ContextVar[Sequence[BaseException]] = contextvars.ContextVar("failures", default=())


def count_threads(n_jobs: int | None) -> int:
    """Resolve `n_jobs`: None is every core that we may use, and -2 is all but one."""
    if n_jobs is not None and n_jobs > 0:
        return min(n_jobs, _MOST_THREADS_PER_CORE * (os.cpu_count() or 1))
    share = os.environ.get("OMP_NUM_THREADS", "")  # How joblib tells a worker process its share.
    cores = min(_usable_cores(), int(share)) if share.isdigit() else _usable_cores()
    return max(1, cores + 1 + (n_jobs or -1))


@functools.cache
def _usable_cores() -> int:
    import joblib  # Slow to import, and small jobs never ask.

    return joblib.cpu_count()


def stop_if_cancelled() -> None:
    """Long tasks call this between kernels, to end early once another thread of their job has failed."""
    if failures := _failures.get():
        raise failures[0]


@contextlib.contextmanager
def helping(serve: Callable[[int], object], team_size: int, dismiss: Callable[[], object]) -> Iterator[None]:
    """Run `serve(1)`, `serve(2)`, ... beside the block. However that ends, call `dismiss` and wait for them."""
    helpers = [
        threading.Thread(target=serve, args=(member,), name="hornbeam") for member in range(1, team_size)
    ]
    try:
        for helper in helpers:
            helper.start()
        yield
    finally:
        try:
            dismiss()
            _wait_for(helpers)
        except KeyboardInterrupt:
            dismiss()
            _wait_for(helpers)
            raise


def _wait_for(helpers: list[threading.Thread]) -> None:
    """Ctrl-C inside `start` or `join` leaves a thread that runs but cannot be joined, so this polls too."""
    give_up = time.monotonic() + _LONGEST_START
    for helper in helpers:
        while helper in threading.enumerate() and (helper.ident or time.monotonic() < give_up):
            if helper.is_alive():
                helper.join()
            else:
                time.sleep(0.001)


def run_tasks(
    work: Callable[[Task], Iterable[Task]], tasks: Iterable[Task], n_threads: int, idle: Any = None
) -> None:
    """Call `work` on each task, and on each further task as it yields one. The caller's thread joins in.

    `idle[0]`, which a kernel can watch, is kept above 0 while some thread has nothing to do.
    """
    waiting = deque(tasks)
    if n_threads == 1:
        while waiting:
            waiting.extend(work(waiting.popleft()))
        return
    idle = [0] if idle is None else idle
    idle[0] = n_threads - len(waiting)
    changed = threading.Condition()
    failures: list[BaseException] = []

    def stop(failure: BaseException) -> None:
        with changed:
            failures.append(failure)
            changed.notify_all()

    def serve(_member: int) -> None:
        _failures.set(failures)
        try:
            while True:
                with changed:
                    while idle[0] < n_threads and not waiting and not failures:
                        changed.wait()
                    if failures or not waiting:
                        return
                    task = waiting.popleft()
                for further in work(task):
                    with changed:
                        waiting.append(further)
                        idle[0] -= 1
                        changed.notify()
                with changed:
                    idle[0] += 1
                    changed.notify_all()
        except BaseException as failure:
            stop(failure)

    with helping(serve, n_threads, lambda: stop(CancelledError())):
        contextvars.copy_context().run(serve, 0)
        if failures:
            raise failures[0]


def run_jobs(jobs: Iterable[Job], n_threads: int, idle: Any = None) -> None:
    run_tasks(lambda job: job(), jobs, n_threads, idle)


def thread_map(function: Callable[[Task], Result], items: Sequence[Task], n_threads: int) -> list[Result]:
    """`[function(item) for item in items]`, on threads."""
    results: list[Any] = [None] * len(items)

    def work(index: int) -> tuple[()]:
        results[index] = function(items[index])
        return ()

    run_tasks(work, range(len(items)), max(1, min(n_threads, len(items))))
    return results
