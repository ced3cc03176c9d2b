"""A node's rows as cells in order of one column's keys: counted if the keys are few, and else sorted."""

import numpy as np

from hornbeam.data.keys import MISSING, gather
from hornbeam.learn.multiway.workspace import Problem, Workspace
from hornbeam.learn.sorting import entry, key_of, sort_entries
from hornbeam.runtime.jit import inline, routine, signed, unsigned


@routine
def gather_keys(problem: Problem, position: int, rows: np.ndarray, found: np.ndarray) -> None:
    """`gather` for rows in any order. A sparse column is read one ascending run of rows at a time."""
    start = 0
    while start < len(rows):
        stop = start + 1 if problem.keys.zero_key >= 0 else len(rows)
        while stop < len(rows) and rows[stop - 1] < rows[stop]:
            stop += 1
        gather(problem.keys, position, rows[start:stop], found[start:])
        start = stop


@routine
def weigh_rows(problem: Problem, work: Workspace, rows: np.ndarray, sums: np.ndarray) -> float:
    """Make a cell of each row, and write the weight of each class. Returns the rows' size."""
    classes, weights, sizes, shares, y = work.classes, work.weights, work.sizes, work.shares, problem.y
    for label in range(len(sums)):
        sums[label] = 0.0
    size = 0.0
    for i in range(len(rows)):
        label, share = y[rows[i]], shares[rows[i]]
        weight = share * problem.weights[rows[i]] if problem.weighted else share
        classes[i], sizes[i], weights[i] = label, share, weight
        sums[label] += weight
        size += share
    return size


@inline
def focus_on(work: Workspace, n_rows: int, sums: np.ndarray) -> None:
    """Renumber the classes of the rows just weighed: deep in a tree only a few are left."""
    focus, classes, numbers = work.focus[0], work.classes, work.numbers
    focus.n_classes, focus.weight = 0, 0.0
    for label in range(len(sums)):
        numbers[label] = max(focus.n_classes - (sums[label] == 0), 0)
        if sums[label] > 0:
            work.totals[focus.n_classes] = sums[label]
            focus.n_classes += 1
            focus.weight += sums[label]
    if 1 < focus.n_classes < len(sums):
        for i in range(n_rows):
            classes[i] = numbers[classes[i]]


@inline
def order_cells(problem: Problem, work: Workspace, position: int, rows: np.ndarray) -> int:
    """Write the entries, with MISSING last. Returns their number, or 0 if all have the same key."""
    keys, entries, n_rows, width = work.keys, work.entries, len(rows), work.focus[0].n_classes
    gather_keys(problem, position, rows, keys)
    low, high = 0, problem.keys.columns[position].n_keys - 1
    if 8 * high * width > n_rows:
        least, past_known = np.uint32(MISSING), np.uint32(0)
        for i in range(n_rows):
            least, past_known = min(least, keys[i]), max(past_known, np.uint32((keys[i] + 1) & MISSING))
        if least == MISSING:
            return 0
        low, high = signed(least), signed(past_known) - 1
    if (high - low + 2) * width <= min(3 * n_rows + 16, len(work.weights) - work.first_counted):
        n = _count(problem, work, n_rows, low, high - low + 1)
    else:
        n = n_rows
        for i in range(n):
            entries[i] = entry(keys[i], i)
        sort_entries(work, entries, n, low, high)
    return n if key_of(entries[0]) != key_of(entries[n - 1]) else 0


@inline
def _count(problem: Problem, work: Workspace, n_rows: int, low: int, span: int) -> int:
    first, width = work.first_counted, work.focus[0].n_classes
    entries, classes, sizes = work.entries, work.classes, work.sizes
    _add_up(work, sizes, n_rows, low, span)
    if problem.weighted:
        _add_up(work, work.weights, n_rows, low, span)
    n, cell = unsigned(0), first
    for step in range(span + 1):
        key = low + step if step < span else MISSING
        for label in range(width):
            entries[n], classes[unsigned(cell)] = entry(key, cell), label
            n += unsigned(sizes[unsigned(cell)] > 0)
            cell += 1
    return signed(n)


@routine
def _add_up(work: Workspace, amounts: np.ndarray, n_rows: int, low: int, span: int) -> None:
    keys = work.keys
    classes = work.classes
    width = work.focus[0].n_classes
    sums = amounts[work.first_counted :]
    n_cells = (span + 1) * width
    # Neighbouring rows often share a cell, and each addition would wait for the last. Four copies avoid that.
    last_copy = 3 if 16 * n_cells <= min(n_rows, len(sums)) else 0
    for cell in range(n_cells * (last_copy + 1)):
        sums[cell] = 0.0
    for i in range(n_rows):
        cell = min(signed(keys[i]) - low, span) * width + classes[i]
        sums[unsigned(cell + (i & last_copy) * n_cells)] += amounts[i]
    for copy in range(1, last_copy + 1):
        for cell in range(n_cells):
            sums[cell] += sums[unsigned(copy * n_cells + cell)]
