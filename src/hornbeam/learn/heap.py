"""A heap of the nodes that wait to be split, the greatest `gain` first and then the earliest `node`.

The array's last record is spare room for swapping.
"""

import numpy as np

from hornbeam.runtime.jit import inline, routine


@inline
def _outranks(heap: np.ndarray, a: int, b: int) -> bool:
    return heap[a].gain > heap[b].gain or (heap[a].gain == heap[b].gain and heap[a].node < heap[b].node)


@inline
def _swap(heap: np.ndarray, a: int, b: int) -> None:
    heap[-1] = heap[a]
    heap[a] = heap[b]
    heap[b] = heap[-1]


@routine
def sift_up(heap: np.ndarray, place: int) -> None:
    while place > 0 and _outranks(heap, place, (place - 1) >> 1):
        _swap(heap, place, (place - 1) >> 1)
        place = (place - 1) >> 1


@routine
def move_best_last(heap: np.ndarray, last: int) -> None:
    """Take the top of the heap, by way of the place just past its new end."""
    _swap(heap, 0, last)
    place = 0
    while 2 * place + 1 < last:
        child = 2 * place + 1
        if child + 1 < last and _outranks(heap, child + 1, child):
            child += 1
        if not _outranks(heap, child, place):
            break
        _swap(heap, place, child)
        place = child
