"""Putting a column's categories in an order along which to cut them.

With two classes or one number to predict, the best subset is a run of the categories in order of their mean
(Breiman et al., 1984). Otherwise they are put in order along the first principal component of their means
(Coppersmith, Hong and Hosking, 1999).
"""

import math

import numpy as np

from hornbeam.learn.cart.items import clear_left
from hornbeam.learn.cart.problem import Problem
from hornbeam.learn.cart.workspace import RESIDUAL, WEIGHT, Workspace
from hornbeam.learn.criteria import TINY
from hornbeam.learn.sorting import entry, item_of, sort_entries
from hornbeam.model.tree import TIE
from hornbeam.runtime.jit import inline
from hornbeam.runtime.lanes import Lanes, lane_sum, quad
from hornbeam.runtime.random import draw
from hornbeam.runtime.simd import load, store

_POWER_STEPS = 3
_SCORE_KEYS = 2**30


@inline
def order_groups(problem: Problem, work: Workspace, n: int) -> None:
    """Sort the entries by their groups' scores, and key them 0, 1, 2, ..."""
    entries = work.entries
    scores = work.scores
    summary = work.summary[0]
    has_slots = summary.n_slots > 0
    if has_slots:
        _project(problem, work, n)
    least = np.inf
    most = -np.inf
    for i in range(n):
        at = 4 * item_of(entries[i])
        residual = scores[i] if has_slots else work.item_stats[at + RESIDUAL]
        scores[i] = residual / work.item_stats[at + WEIGHT]
        least = min(least, scores[i])
        most = max(most, scores[i])
    if most - least <= TIE * math.sqrt(summary.cost / summary.weight):  # So that rounding picks no sides.
        most = np.inf
    for i in range(n):
        fraction = (scores[i] - least) / (most - least)
        fraction = fraction if fraction > 0 else 0.0  # Also where one has overflowed.
        work.marks[i] = item_of(entries[i])
        entries[i] = entry(int(fraction * _SCORE_KEYS + 0.5), i)  # Rounded, so that ties stay ties.
    sort_entries(work, entries, n, 0, _SCORE_KEYS)
    for i in range(n):
        entries[i] = entry(i, work.marks[item_of(entries[i])])


@inline
def group_residuals(problem: Problem, work: Workspace, group: int, slot: int) -> Lanes:
    """A group's, in four slots."""
    weight = work.item_stats[4 * group + WEIGHT] if problem.n_classes else 0.0
    sums = load(work.group_sums, group * work.summary[0].padded_slots + slot)
    return sums - load(work.means, slot) * weight


@inline
def _project(problem: Problem, work: Workspace, n: int) -> None:
    """Score each group by its residual along the principal axis, found by power iteration."""
    size = work.summary[0].padded_slots
    axis = work.by_slot
    next_axis = work.left
    for slot in range(size):
        axis[slot] = (draw(0, slot) & 1023) - 511.5  # Any start will do that is not square to the answer.
    for _ in range(_POWER_STEPS + 1):
        clear_left(work)
        for i in range(n):
            group = item_of(work.entries[i])
            products = quad(0.0, 0.0, 0.0, 0.0)
            for slot in range(0, size, 4):
                products += group_residuals(problem, work, group, slot) * load(axis, slot)
            work.scores[i] = lane_sum(products)
            pull = work.scores[i] / work.item_stats[4 * group + WEIGHT]
            for slot in range(0, size, 4):
                store(
                    next_axis,
                    slot,
                    load(next_axis, slot) + group_residuals(problem, work, group, slot) * pull,
                )
        largest = TINY
        for slot in range(size):
            largest = max(largest, abs(next_axis[slot]))
        for slot in range(size):
            axis[slot] = next_axis[slot] / largest
