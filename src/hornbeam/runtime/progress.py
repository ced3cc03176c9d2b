"""A progress bar for long fits, where a person is there to see it."""

import multiprocessing
import shutil
import sys
import threading
import time
from typing import Any, Self

_QUIET_SECONDS = 1.5


class Progress:
    """Counts finished steps from any thread. Unless `always`, it shows only once a fit has proved long."""

    def __init__(self, total: int, unit: str, always: bool = False) -> None:
        watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
        # The workers of a grid search would draw over each other.
        alone = threading.current_thread() is threading.main_thread() and not multiprocessing.parent_process()
        wait = 0.0 if always else _QUIET_SECONDS if watched and alone else float("inf")
        self._show_at = time.monotonic() + wait
        self._total, self._unit, self._done = total, unit, 0
        self._bar: Any = None
        self._lock = threading.Lock()

    def advance(self) -> None:
        with self._lock:
            self._done += 1
            if self._bar is not None:
                self._bar.update()
            elif time.monotonic() >= self._show_at:
                from tqdm import tqdm

                # An echoed ^C must not wrap the line.
                width = min(shutil.get_terminal_size().columns - 4, 100)
                # The monitor is a lasting thread.
                unmonitored = type("Bar", (tqdm,), {"monitor_interval": 0})
                self._bar = unmonitored(
                    total=self._total, initial=self._done, unit=self._unit, leave=False, ncols=width
                )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()
