"""A heap of the nodes that wait to be split, the greatest `gain` first and then the earliest `node`.

The array's last record is spare room for swapping.
"""

import numpy as np

from hornbeam.runtime.jit import inline, routine


@inline
def _outranks(buds: np.ndarray, a: int, b: int) -> bool:
    return buds[a].gain > buds[b].gain or (buds[a].gain == buds[b].gain and buds[a].node < buds[b].node)


@inline
def _swap(buds: np.ndarray, a: int, b: int) -> None:
    buds[-1] = buds[a]
    buds[a] = buds[b]
    buds[b] = buds[-1]


@routine
def sift_up(buds: np.ndarray, place: int) -> None:
    while place > 0 and _outranks(buds, place, (place - 1) >> 1):
        _swap(buds, place, (place - 1) >> 1)
        place = (place - 1) >> 1


@routine
def move_best_last(buds: np.ndarray, last: int) -> None:
    """Take the top of the heap, by way of the place just past its new end."""
    _swap(buds, 0, last)
    place = 0
    while 2 * place + 1 < last:
        child = 2 * place + 1
        child += child + 1 < last and _outranks(buds, child + 1, child)
        if not _outranks(buds, child, place):
            break
        _swap(buds, place, child)
        place = child
