"""A tree's rows, with their weights and targets.

Each array has two halves. A node is a stretch of one, and its children divide the same stretch of the other.
So a node's rows lie side by side, and splitting it is a single pass (see `partition`).
"""

from typing import NamedTuple

import numpy as np

from hornbeam.learn.cart.problem import Problem
from hornbeam.learn.cart.workspace import LANES, Workspace
from hornbeam.runtime.jit import inline, kernel, unsigned
from hornbeam.runtime.simd import stretch


class Sample(NamedTuple):
    rows: np.ndarray
    weights: np.ndarray
    y: np.ndarray


def list_sample(y: np.ndarray, weights: np.ndarray, n_outputs: int) -> tuple[Sample, int]:
    """The rows that have weight, as the root's stretch; and how many they are."""
    size = 2 * (len(weights) + LANES)
    sample = Sample(np.empty(size, np.uint32), np.empty(size), np.empty(size * n_outputs))
    return sample, _list_weighted(weights, y, *sample)


@kernel
def _list_weighted(
    weights: np.ndarray, y: np.ndarray, rows: np.ndarray, listed_weights: np.ndarray, listed_y: np.ndarray
) -> int:
    n_outputs = len(listed_y) // len(rows)
    count = 0
    for output in range(n_outputs):
        count = 0
        for row in range(len(weights)):  # Without a branch: a row with no weight is overwritten by the next.
            rows[unsigned(count)] = row
            listed_weights[unsigned(count)] = weights[row]
            listed_y[unsigned(output * len(rows) + count)] = y[unsigned(row * n_outputs + output)]
            count += int(weights[row] > 0)
    return count


@kernel
def are_whole(weights: np.ndarray) -> bool:
    """And light enough that any sum of them is exact."""
    n_others = 0
    for i in range(len(weights)):
        n_others += int((weights[i] != np.floor(weights[i])) | (weights[i] * len(weights) > 2.0**53))
    return not n_others


@inline
def sample_of(problem: Problem, work: Workspace, output: int) -> Sample:
    """The stretch of the node that is being searched."""
    start = work.summary[0].start
    n_rows = work.summary[0].n_rows
    y = stretch(problem.y, output * len(problem.rows) + start, n_rows)
    return Sample(stretch(problem.rows, start, n_rows), stretch(problem.weights, start, n_rows), y)


@inline
def across(problem: Problem, place: int) -> int:
    """The same place in the other half."""
    half = len(problem.rows) >> 1
    return place + half if place < half else place - half
