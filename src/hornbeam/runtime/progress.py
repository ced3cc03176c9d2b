"""Signs of life during a long wait, where a person is there to see them."""

import functools
import multiprocessing
import shutil
import sys
import threading
import time
from typing import Any, Self

_QUIET_SECONDS = 1.5


def _is_watched() -> bool:
    """By a person at a terminal or a notebook. The workers of a grid search would write over each other."""
    shown = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    return shown and not multiprocessing.parent_process()


@functools.cache  # Once is enough.
def announce_compiling() -> None:
    if _is_watched():
        print("hornbeam: compiling for this machine; later runs start at once.", file=sys.stderr, flush=True)


class Progress:
    """Counts finished steps from any thread. Unless `always`, it shows only once a fit has proved long."""

    def __init__(self, total: int | None, unit: str, always: bool = False) -> None:
        watched = _is_watched() and threading.current_thread() is threading.main_thread()
        wait = 0.0 if always else _QUIET_SECONDS if watched else float("inf")
        self._show_at = time.monotonic() + wait
        self._total = total
        self._unit = unit
        self.note = ""
        """Shown after the bar."""
        self._done = 0
        self._bar: Any = None
        self._lock = threading.Lock()

    def advance(self) -> None:
        with self._lock:
            self._done += 1
            if self._bar is not None:
                self._bar.set_postfix_str(self.note, refresh=False)
                self._bar.update()
            elif time.monotonic() >= self._show_at:
                from tqdm import tqdm

                # An echoed ^C must not wrap the line.
                width = min(shutil.get_terminal_size().columns - 4, 100)
                # The monitor is a lasting thread.
                unmonitored = type("Bar", (tqdm,), {"monitor_interval": 0})
                self._bar = unmonitored(
                    total=self._total,
                    initial=self._done,
                    unit=self._unit,
                    leave=False,
                    ncols=width,
                    postfix=self.note,
                )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()
