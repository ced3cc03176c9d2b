"""Weighted quantiles by leaf, in linear time."""

from typing import NamedTuple

import numpy as np

from hornbeam.runtime.jit import inline, kernel, routine, signed, unsigned
from hornbeam.runtime.lanes import lane_sum, quad, where
from hornbeam.runtime.random import draw_below
from hornbeam.runtime.reference import by_reference
from hornbeam.runtime.row_passes import block_rows
from hornbeam.runtime.simd import load
from hornbeam.runtime.team import current_board, share, team_size

SLACK = 1e-13  # Of the total weight: sums this close differ only by rounding.


class _Selection(NamedTuple):
    values: np.ndarray
    weights: np.ndarray
    leaves: np.ndarray
    level: float
    # By shard of the rows, and leaf: how many rows it has, and then where its next one goes.
    places: np.ndarray
    starts: np.ndarray  # Of each leaf's rows, once they are grouped.
    grouped: np.ndarray  # The values and the weights.
    quantiles: np.ndarray


def leaf_quantiles(
    values: np.ndarray, weights: np.ndarray, level: float, leaves: np.ndarray | None = None, n_nodes: int = 1
) -> np.ndarray:
    """The quantile of the values in each leaf, or of all. Where two values would do, the point between them."""
    if leaves is None:
        leaves = np.zeros(len(values), np.uint32)
    board = current_board()
    # Padded, so that shards share no cache line.
    places = np.zeros((team_size(board), n_nodes + 16), np.intp)
    room = np.empty(n_nodes + 1, np.intp), np.empty((2, len(values))), np.zeros(n_nodes)
    selection = _Selection(values, weights, leaves, float(level), places, *room)
    _select_by_leaf(board, selection)
    return selection.quantiles


@kernel
def _select_by_leaf(board: np.ndarray, selection: _Selection) -> None:
    """A counting sort groups the values and their weights by leaf."""
    work = by_reference(selection)
    places = work.places
    share(board, _count_shard, (work,), len(places))
    n_before = 0
    for leaf in range(len(work.quantiles)):
        work.starts[leaf] = n_before
        for shard in range(len(places)):
            count = places[shard, leaf]
            places[shard, leaf] = n_before
            n_before += count
    work.starts[-1] = n_before
    share(board, _group_shard, (work,), len(places))
    share(board, _select_in_part, (work,), len(places))


@routine
def _count_shard(work: _Selection, shard: int) -> None:
    counts = work.places[shard]
    for row in block_rows(len(work.values), len(work.places), shard):
        if work.weights[row] > 0:
            counts[work.leaves[row]] += 1


@routine
def _group_shard(work: _Selection, shard: int) -> None:
    places = work.places[shard]
    grouped = work.grouped
    for row in block_rows(len(work.values), len(work.places), shard):
        if work.weights[row] > 0:
            at = unsigned(places[work.leaves[row]])
            places[work.leaves[row]] += 1
            grouped[0, at] = work.values[row]
            grouped[1, at] = work.weights[row]


@routine
def _select_in_part(work: _Selection, part: int) -> None:
    """For the leaves whose middles lie in one of some equal parts of the grouped rows."""
    starts = work.starts
    for leaf in range(len(work.quantiles)):
        own = slice(starts[leaf], starts[leaf + 1])
        if own.start < own.stop and (own.start + own.stop) * len(work.places) // (2 * starts[-1]) == part:
            work.quantiles[leaf] = _select(work.grouped[0, own], work.grouped[1, own], work.level)


@routine
def _select(values: np.ndarray, weights: np.ndarray, level: float) -> float:
    """Quickselect. Each pass weighs the values around a pivot, and keeps only the side that holds the answer."""
    n = len(values)
    total = _weigh_around(values, weights, n, np.inf)[1]
    wanted = level * total
    slack = SLACK * total
    next_above = np.inf
    while True:
        pivot = _choose_pivot(values, n, wanted / total)
        below, through = _weigh_around(values, weights, n, pivot)
        go_down = below > 0 and below >= wanted - slack
        n_kept = unsigned(0)
        for i in range(n):  # Each is written, and then kept or not, to spare a branch.
            value = values[i]
            values[n_kept] = value
            weights[n_kept] = weights[i]
            n_kept += unsigned(value < pivot if go_down else value > pivot)
        n = signed(n_kept)
        total = below if go_down else total - through
        if go_down:
            next_above = pivot
        elif n and through < wanted - slack:
            wanted -= through
        else:
            for i in range(n):
                next_above = min(next_above, values[i])
            return (pivot + next_above) / 2 if through <= wanted + slack and next_above < np.inf else pivot


@inline
def _choose_pivot(values: np.ndarray, n: int, fraction: float) -> float:
    """Of three values at random, the least, the middle or the greatest: whichever is likely nearest the answer."""
    a = values[draw_below(0, n, n)]
    b = values[draw_below(1, n, n)]
    c = values[draw_below(2, n, n)]
    if fraction < 0.25:
        return min(a, b, c)
    return max(a, b, c) if fraction > 0.75 else max(min(a, b), min(max(a, b), c))


@routine
def _weigh_around(values: np.ndarray, weights: np.ndarray, n: int, pivot: float) -> tuple[float, float]:
    """Among the first n values, the weight below the pivot, and that below or at it."""
    below_quad = through_quad = quad(0.0, 0.0, 0.0, 0.0)
    for i in range(0, n - 3, 4):
        below_quad += where(load(values, i) < pivot, load(weights, i), 0.0)
        through_quad += where(load(values, i) <= pivot, load(weights, i), 0.0)
    below = lane_sum(below_quad)
    through = lane_sum(through_quad)
    for i in range(n & ~3, n):
        below += weights[i] if values[i] < pivot else 0.0
        through += weights[i] if values[i] <= pivot else 0.0
    return below, through
