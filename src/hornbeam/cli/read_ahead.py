"""Reading a file on another thread, ahead of the work on it."""

import os
from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")


def read_ahead(items: Iterator[Item], path: str, count: int) -> Iterator[Item]:
    """The items that come from a file. A thread starts on them at once, and keeps `count` ready."""
    if not os.path.isfile(path):  # A thread that waits on a pipe could not be stopped.
        return items
    thread = ThreadPoolExecutor(1)
    coming = deque(thread.submit(next, items, None) for _ in range(count))

    def take() -> Iterator[Item]:
        try:
            while (item := coming.popleft().result()) is not None:
                coming.append(thread.submit(next, items, None))
                yield item
        finally:
            thread.shutdown(cancel_futures=True)

    return take()
