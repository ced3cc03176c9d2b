"""Adding a node's rows into buckets of neighbouring keys."""

import numpy as np

from hornbeam.data.keys import MISSING
from hornbeam.learn.cart.workspace import MAX_BUCKETS, ROWS, Problem, Workspace
from hornbeam.learn.sorting import entry
from hornbeam.runtime.jit import inline, routine, signed, unsigned
from hornbeam.runtime.simd import lane_sum, load, quad, store

_UNCOUNTED = 2.0  # The rows of a bucket that has some, perhaps several.


@inline
def bucket_of(key: int, low: int, shift: int, n_buckets: int) -> int:
    """A bucket spans `1 << shift` keys, starting from `low`. One more, after the others, is for all other keys."""
    return signed(min(unsigned((signed(key) - low) >> (shift & 63)), unsigned(n_buckets)))


@routine
def fill_buckets(problem: Problem, work: Workspace, low: int, shift: int, n_buckets: int) -> int:
    """Make groups of the buckets, and entries of those that have rows. Returns how many do."""
    focus, tallies, sums, entries = work.focus[0], work.tallies, work.sums, work.entries
    width, size = focus.width, n_buckets + 1
    # Adding to the bucket that was just written has to wait for it. So rows take turns among copies.
    turns = 3 if (8 + 2 * width) * size <= focus.n_rows and 4 * size <= MAX_BUCKETS else 0
    n_groups = size * (turns + 1)
    for at in range(0, 4 * n_groups, 4):
        store(tallies, at, quad(0.0, 0.0, 0.0, 0.0))
    for at in range(0, width * n_groups, 4):
        store(sums, at, quad(0.0, 0.0, 0.0, 0.0))

    # Where leaves have no least size, rows need no counting, and a class's sums give the weight.
    only_classes = width > 0 and problem.n_outputs == 1 and problem.rules.min_leaf_rows == 1
    if focus.ungathered >= 0:
        column = problem.keys.columns[focus.ungathered]
        codes, rows = problem.keys.bytes[column.start :], problem.rows[focus.start :]
        _add_rows(problem, work, codes, rows, True, column.has_missing, 0, n_buckets, turns, only_classes)
    else:
        _add_rows(problem, work, work.keys, problem.rows, False, low, shift, n_buckets, turns, only_classes)

    for group in range(n_groups - 1, size - 1, -1):
        merge_groups(work, group - size, group)
    for bucket in range(size if only_classes else 0):
        weights = load(sums, bucket * width)
        for slot in range(4, width, 4):
            weights += load(sums, bucket * width + slot)
        weight = lane_sum(weights)
        store(tallies, 4 * bucket, quad(_UNCOUNTED * (weight > 0), weight, 0.0, 0.0))
    n = 0
    for bucket in range(size):
        last_key = low + ((bucket + 1) << shift) - 1 if bucket < n_buckets else MISSING
        entries[unsigned(n)] = entry(last_key, bucket)
        n += tallies[4 * bucket + ROWS] > 0
    return n


@inline
def _add_rows(
    problem: Problem,
    work: Workspace,
    keys: np.ndarray,
    rows: np.ndarray,
    by_row: bool,
    low: int,
    shift: int,
    n_buckets: int,
    turns: int,
    only_classes: bool,
) -> None:
    """The keys are the node's own or, if `by_row`, the codes of the whole column."""
    tallies, sums, n_rows, width = work.tallies, work.sums, work.focus[0].n_rows, work.focus[0].width
    first_row, size = work.first_row, n_buckets + 1
    for i in range(0 if only_classes else n_rows):
        at = 4 * (bucket_of(keys[rows[i]] if by_row else keys[i], low, shift, n_buckets) + (i & turns) * size)
        store(tallies, at, load(tallies, at) + load(tallies, 4 * (first_row + i)))
    for output in range(problem.n_outputs if width else 0):
        slots, amounts = work.slots[output * n_rows :], work.amounts[output * n_rows :]
        for i in range(n_rows):
            group = (
                bucket_of(keys[rows[i]] if by_row else keys[i], low, shift, n_buckets) + (i & turns) * size
            )
            sums[unsigned(group * width + slots[i])] += amounts[i]


@inline
def merge_groups(work: Workspace, into: int, other: int) -> None:
    tallies, sums, width = work.tallies, work.sums, work.focus[0].width
    store(tallies, 4 * into, load(tallies, 4 * into) + load(tallies, 4 * other))
    for slot in range(0, width, 4):
        store(sums, into * width + slot, load(sums, into * width + slot) + load(sums, other * width + slot))
