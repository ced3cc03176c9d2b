"""What becomes of the node that a row ends in, whichever way it was found."""

from typing import NamedTuple

import numpy as np

from hornbeam.model.directory import values_at
from hornbeam.model.ensemble import best_slot
from hornbeam.runtime.jit import Record, inline, signed, unsigned

CLASS_MARK = 0x7FC00000
"""Added to a class, it marks a node that has only that class. Such bits are a float32 NaN."""


class Results(NamedTuple):
    """Where a block's rows go: one of `ends` and `sums` is empty."""

    ends: np.ndarray  # (trees, rows): the node that each row ends in.
    sums: np.ndarray  # (rows, scores), to which each tree's weighted value is added.
    start: int  # The place in them of the block's first row.
    weights: np.ndarray
    votes: bool
    follows: bool  # Whether a row that would spread goes on to the heaviest child. Otherwise it ends there.


@inline
def deliver(
    tree: Record, index: int, packed_nodes: np.ndarray, ends: np.ndarray, first_row: int, results: Results
) -> None:
    """Record where some rows ended in one tree. Its `packed_nodes`, if given, tell which leaves are pure."""
    first_row += results.start
    if len(results.ends):
        found = results.ends[index, first_row:]
        for row in range(len(ends)):
            found[row] = ends[row]
        return
    sums = results.sums[first_row:]
    values = values_at(tree)
    weight = results.weights[index]
    if tree.n_slots == 1 and not results.votes:
        score = unsigned(index % sums.shape[1] if sums.shape[1] > 1 else 0)
        for row in range(len(ends)):
            sums[row, score] += weight * values.flat[ends[row]]
        return
    for row in range(len(ends)):
        end = ends[row]
        sole = unsigned(signed(packed_nodes[end] >> unsigned(32)) - CLASS_MARK if len(packed_nodes) else -1)
        if sole < unsigned(tree.n_slots):
            sums[row, sole] += weight
        elif results.votes:
            sums[row, best_slot(values[end])] += weight
        else:
            for slot in range(tree.n_slots):
                sums[row, slot] += weight * values[end, slot]
