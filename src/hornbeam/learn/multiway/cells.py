"""A node's rows as cells in order of one column's keys: counted if the keys are few, and else sorted."""

import numpy as np

from hornbeam.data.keys import MISSING, gather
from hornbeam.learn.multiway.workspace import Problem, Workspace
from hornbeam.learn.sorting import entry, item_of, key_of, sort_entries
from hornbeam.learn.stored import list_stored, note_places
from hornbeam.runtime.jit import Record, inline, routine, signed, unsigned

_STORED_A_ROW = 16  # Passing this many stored values takes as long as seeking one row among them.


@routine
def gather_keys(problem: Problem, work: Workspace, position: int, rows: np.ndarray) -> None:
    """`gather` into the workspace's keys, for rows in any order."""
    found = work.keys
    if problem.keys.zero_key < 0:
        gather(problem.keys, position, rows, found)
    elif _few_stored(problem, position, rows):
        note_places(work, rows)
        for i in range(len(rows)):
            found[i] = problem.keys.zero_key
        for stored in work.entries[: list_stored(problem.keys, work, position, rows)]:
            found[item_of(stored)] = key_of(stored)
    else:
        for i in range(len(rows)):
            gather(problem.keys, position, rows[i : i + 1], found[i:])


@inline
def _few_stored(problem: Problem, position: int, rows: np.ndarray) -> bool:
    return problem.keys.zero_key >= 0 and problem.keys.columns[position].n_stored < _STORED_A_ROW * len(rows)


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
def focus_on(problem: Problem, work: Workspace, rows: np.ndarray, sums: np.ndarray) -> None:
    """Renumber the classes of the rows just weighed: deep in a tree only a few are left."""
    focus, classes, numbers = work.focus[0], work.classes, work.numbers
    focus.n_classes, focus.weight, focus.bar, focus.has_census = 0, 0.0, -np.inf, False
    for label in range(len(sums)):
        numbers[label] = max(focus.n_classes - (sums[label] == 0), 0)
        if sums[label] > 0:
            work.totals[focus.n_classes] = sums[label]
            focus.n_classes += 1
            focus.weight += sums[label]
    if 1 < focus.n_classes < len(sums):
        for i in range(len(rows)):
            classes[i] = numbers[classes[i]]
    if problem.keys.zero_key >= 0:
        note_places(work, rows)


@inline
def order_cells(problem: Problem, work: Workspace, position: int, rows: np.ndarray) -> int:
    """Write the entries, with MISSING last. Returns their number, or 0 if all have the same key."""
    column, entries, n_rows = problem.keys.columns[position], work.entries, len(rows)
    if _few_stored(problem, position, rows):
        n = _add_the_rest(
            problem, work, list_stored(problem.keys, work, position, rows), n_rows, problem.keys.zero_key
        )
        sort_entries(work, entries, n, 0, column.n_keys - 1)
    else:
        gather_keys(problem, work, position, rows)
        n = _order_gathered(problem, work, column, n_rows)
    return n if n and key_of(entries[0]) != key_of(entries[n - 1]) else 0


@inline
def _order_gathered(problem: Problem, work: Workspace, column: Record, n_rows: int) -> int:
    """Counting needs a cell for each key and class, so it is chosen if the node's keys span a short range."""
    keys, entries, width = work.keys, work.entries, work.focus[0].n_classes
    low, high, n_known = 0, column.n_keys - 1, n_rows
    if 8 * high * width > n_rows:
        least, past_known, n_missing = np.uint32(MISSING), np.uint32(0), np.uint32(0)
        for i in range(n_rows):
            least, past_known = min(least, keys[i]), max(past_known, np.uint32((keys[i] + 1) & MISSING))
            n_missing = np.uint32(n_missing + (keys[i] == MISSING))
        low, high, n_known = signed(least), signed(past_known) - 1, n_rows - signed(n_missing)
    if n_known == 0:
        return 0
    if (high - low + 2) * width <= min(3 * n_known + 16, len(work.weights) - work.first_counted):
        return _count(problem, work, n_rows, low, high - low + 1)
    if 2 * n_known > n_rows:
        n = n_rows
        for i in range(n_rows):
            entries[i] = entry(keys[i], i)
    else:
        n = 0
        for i in range(n_rows):
            entries[unsigned(n)] = entry(keys[i], i)
            n += keys[i] != MISSING
        n = _add_the_rest(problem, work, n, n_rows, MISSING)
    sort_entries(work, entries, n, low, high)
    return n


@routine
def _add_the_rest(problem: Problem, work: Workspace, n: int, n_rows: int, key: int) -> int:
    """The rows that are not among the `n` entries share a key, so they are a cell a class: the node less these."""
    focus, first, census, entries = work.focus[0], work.first_counted, work.census, work.entries
    if n == 0:
        return 0
    if not focus.has_census:
        _take_census(work, n_rows)
    weights, sizes = work.weights[first:], work.sizes[first:]
    for label in range(focus.n_classes):
        sizes[label], weights[label] = census[label].size, work.totals[label]
        census[label].n_others = census[label].n_rows
    for i in range(n):
        cell = unsigned(item_of(entries[i]))
        label = work.classes[cell]
        census[label].n_others -= 1
        weights[label] -= work.weights[cell]
        if problem.weighted:
            sizes[label] -= work.sizes[cell]
    for label in range(focus.n_classes):
        entries[n], work.classes[first + label] = entry(key, first + label), label
        weights[label] = max(weights[label], 0.0)
        n += census[label].n_others > 0
    return n


@inline
def _take_census(work: Workspace, n_rows: int) -> None:
    focus, census, classes, sizes = work.focus[0], work.census, work.classes, work.sizes
    focus.has_census = True
    for label in range(focus.n_classes):
        census[label].size = census[label].n_rows = 0
    for i in range(n_rows):
        census[classes[i]].size += sizes[i]
        census[classes[i]].n_rows += 1


@inline
def _count(problem: Problem, work: Workspace, n_rows: int, low: int, span: int) -> int:
    """Add the rows up by key and class, and write an entry for each cell that has any."""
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
