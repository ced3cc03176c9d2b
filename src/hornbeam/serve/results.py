"""What becomes of the node that a row ends in, whichever way it was found."""

from typing import NamedTuple

import numpy as np

from hornbeam.model.directory import values_at
from hornbeam.model.ensemble import best_slot
from hornbeam.runtime.jit import inline, unsigned
from hornbeam.runtime.lanes import maximum, minimum

CLASS_MARK = 0x7FC00000
"""Added to a class, it marks a node that has only that class. Such bits are a float32 NaN."""
_SHORT_OF_ONE = 1 - 1e-4  # By far more than rounding explains, or a tie allows.


class Results(NamedTuple):
    """Where a block's rows go: one of `ends` and `sums` is empty."""

    ends: np.ndarray  # (trees, rows): the node that each row ends in.
    start: int  # The place there of the block's first row.
    sums: np.ndarray  # (the block's rows, scores), to which each tree's weighted value is added.
    weights: np.ndarray
    votes: bool = False
    stops_early: bool = False  # Whether a row may skip the trees that could not change which sum is greatest.
    follows: bool = True  # Whether a row that would spread goes on to the heaviest child, or ends there.


class Delivery(NamedTuple):
    """Room for a number of rows."""

    in_order: np.ndarray  # 0, 1, 2, ...
    # What their nodes hold. It is fetched in a loop of its own, in which the waits for memory overlap.
    values: np.ndarray
    classes: np.ndarray


def make_delivery(n_rows: int) -> Delivery:
    return Delivery(np.arange(n_rows, dtype=np.uint32), np.empty(n_rows), np.empty(n_rows, np.uint32))


@inline
def deliver(
    trees: np.ndarray,
    index: int,
    packed_nodes: np.ndarray,
    first_row: int,
    rows: np.ndarray,
    ends: np.ndarray,
    room: Delivery,
    results: Results,
) -> None:
    """Record the `ends` in one tree of the rows `first_row + rows`. `packed_nodes`, if given, mark its pure leaves."""
    if len(results.ends):
        found = results.ends[index, results.start + first_row + rows[0] :]  # No row has left early.
        for i in range(len(ends)):
            found[i] = ends[i]
        return
    sums = results.sums[first_row:]
    values = values_at(trees[index])
    weight = results.weights[index]
    n_slots = unsigned(values.shape[1])
    if n_slots == 1 and not results.votes:
        score = unsigned(index % sums.shape[1] if sums.shape[1] > 1 else 0)
        for i in range(len(ends)):
            room.values[i] = values.flat[ends[i]]
        for i in range(len(ends)):
            sums[rows[i], score] += weight * room.values[i]
        return
    if len(packed_nodes) and _add_pure(packed_nodes, rows, ends, room.classes, weight, sums):
        return
    for i in range(len(ends)):
        if len(packed_nodes) and room.classes[i] < n_slots:
            continue
        if results.votes:
            sums[rows[i], best_slot(values[ends[i]])] += weight
        else:
            for slot in range(n_slots):
                sums[rows[i], slot] += weight * values[ends[i], slot]


@inline
def _add_pure(
    packed_nodes: np.ndarray,
    rows: np.ndarray,
    ends: np.ndarray,
    classes: np.ndarray,
    weight: float,
    sums: np.ndarray,
) -> bool:
    """Add the ends that have one class, and fill in `classes`. Returns whether all have."""
    for i in range(len(ends)):
        classes[i] = (packed_nodes[ends[i]] >> unsigned(32)) - unsigned(CLASS_MARK)
    last = unsigned(sums.shape[1] - 1)
    all_pure = True
    for i in range(len(ends)):
        is_pure = classes[i] <= last
        sums[rows[i], min(classes[i], last)] += weight if is_pure else -0.0  # Which changes no sum.
        all_pure &= is_pure
    return all_pure


@inline
def keep_undecided(sums: np.ndarray, rows: np.ndarray, n_trees_left: int) -> int:
    """Move to the front the rows whose leading class could be caught, at 1 a tree. Returns how many they are."""
    n_kept = 0
    for row in rows:
        best = second = 0.0
        for slot in range(sums.shape[1]):
            second = maximum(second, minimum(best, sums[row, slot]))
            best = maximum(best, sums[row, slot])
        rows[unsigned(n_kept)] = row
        n_kept += 1 if best * _SHORT_OF_ONE <= second + n_trees_left else 0
    return n_kept
