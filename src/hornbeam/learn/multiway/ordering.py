"""A node's rows as items in order of one column's keys: counted if the keys are few, and else sorted."""

import numpy as np

from hornbeam.data.keys import MISSING, gather
from hornbeam.learn.multiway.workspace import Problem, Workspace
from hornbeam.learn.sorting import entry, item_of, key_of, sort_entries
from hornbeam.learn.sparse_cells import list_stored, note_places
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
    """Make an item of each row, and write the weight of each class. Returns the rows' size."""
    classes = work.classes
    weights = work.weights
    sizes = work.sizes
    fractions = work.fractions
    y = problem.y
    for label in range(len(sums)):
        sums[label] = 0.0
    size = 0.0
    for i in range(len(rows)):
        label = y[rows[i]]
        fraction = fractions[rows[i]]
        weight = fraction * problem.weights[rows[i]] if problem.weighted else fraction
        classes[i] = label
        sizes[i] = fraction
        weights[i] = weight
        sums[label] += weight
        size += fraction
    return size


@inline
def begin_search(problem: Problem, work: Workspace, rows: np.ndarray, sums: np.ndarray) -> None:
    """Renumber the classes of the rows just weighed: deep in a tree only a few are left."""
    current = work.current[0]
    classes = work.classes
    numbers = work.numbers
    current.n_classes = 0
    current.weight = 0.0
    current.to_beat = -np.inf
    current.classes_counted = False
    for label in range(len(sums)):
        numbers[label] = max(current.n_classes - (sums[label] == 0), 0)
        if sums[label] > 0:
            work.totals[current.n_classes] = sums[label]
            current.n_classes += 1
            current.weight += sums[label]
    if 1 < current.n_classes < len(sums):
        for i in range(len(rows)):
            classes[i] = numbers[classes[i]]
    if problem.keys.zero_key >= 0:
        note_places(work, rows)


@inline
def order_items(problem: Problem, work: Workspace, position: int, rows: np.ndarray) -> int:
    """Write the entries, with MISSING last. Returns their number, or 0 if all have the same key."""
    column = problem.keys.columns[position]
    entries = work.entries
    n_rows = len(rows)
    if _few_stored(problem, position, rows):
        n_stored = list_stored(problem.keys, work, position, rows)
        n = _add_the_rest(problem, work, n_stored, n_rows, problem.keys.zero_key)
        sort_entries(work, entries, n, 0, column.n_keys - 1)
    else:
        gather_keys(problem, work, position, rows)
        n = _order_gathered(problem, work, column, n_rows)
    return n if n and key_of(entries[0]) != key_of(entries[n - 1]) else 0


@inline
def _order_gathered(problem: Problem, work: Workspace, column: Record, n_rows: int) -> int:
    """Counting needs an item for each key and class, so it is chosen if the node's keys span a short range."""
    keys = work.keys
    entries = work.entries
    width = work.current[0].n_classes
    low = 0
    high = column.n_keys - 1
    n_known = n_rows
    if 8 * high * width > n_rows:
        least = np.uint32(MISSING)
        past_known = np.uint32(0)
        n_missing = np.uint32(0)
        for i in range(n_rows):
            least = min(least, keys[i])
            past_known = max(past_known, np.uint32((keys[i] + 1) & MISSING))
            n_missing = np.uint32(n_missing + (keys[i] == MISSING))
        low = signed(least)
        high = signed(past_known) - 1
        n_known = n_rows - signed(n_missing)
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
    """The rows that are not among the `n` entries share a key, so each class is one item: the node less these."""
    current = work.current[0]
    first = work.first_counted
    class_counts = work.class_counts
    entries = work.entries
    if n == 0:
        return 0
    if not current.classes_counted:
        _count_classes(work, n_rows)
    weights = work.weights[first:]
    sizes = work.sizes[first:]
    for label in range(current.n_classes):
        sizes[label] = class_counts[label].size
        weights[label] = work.totals[label]
        class_counts[label].n_others = class_counts[label].n_rows
    for i in range(n):
        item = unsigned(item_of(entries[i]))
        label = work.classes[item]
        class_counts[label].n_others -= 1
        weights[label] -= work.weights[item]
        if problem.weighted:
            sizes[label] -= work.sizes[item]
    for label in range(current.n_classes):
        entries[n] = entry(key, first + label)
        work.classes[first + label] = label
        weights[label] = max(weights[label], 0.0)
        n += class_counts[label].n_others > 0
    return n


@inline
def _count_classes(work: Workspace, n_rows: int) -> None:
    current = work.current[0]
    class_counts = work.class_counts
    classes = work.classes
    sizes = work.sizes
    current.classes_counted = True
    for label in range(current.n_classes):
        class_counts[label].size = class_counts[label].n_rows = 0
    for i in range(n_rows):
        class_counts[classes[i]].size += sizes[i]
        class_counts[classes[i]].n_rows += 1


@inline
def _count(problem: Problem, work: Workspace, n_rows: int, low: int, span: int) -> int:
    """Add the rows up by key and class, and write an entry for each item that has any."""
    first = work.first_counted
    width = work.current[0].n_classes
    entries = work.entries
    classes = work.classes
    sizes = work.sizes
    _add_up(work, sizes, n_rows, low, span)
    if problem.weighted:
        _add_up(work, work.weights, n_rows, low, span)
    n = unsigned(0)
    item = first
    for step in range(span + 1):
        key = low + step if step < span else MISSING
        for label in range(width):
            entries[n] = entry(key, item)
            classes[unsigned(item)] = label
            n += unsigned(sizes[unsigned(item)] > 0)
            item += 1
    return signed(n)


@routine
def _add_up(work: Workspace, amounts: np.ndarray, n_rows: int, low: int, span: int) -> None:
    keys = work.keys
    classes = work.classes
    width = work.current[0].n_classes
    sums = amounts[work.first_counted :]
    n_items = (span + 1) * width
    # Neighbouring rows often share an item, and each addition would wait for the last. Four copies avoid that.
    last_copy = 3 if 16 * n_items <= min(n_rows, len(sums)) else 0
    for item in range(n_items * (last_copy + 1)):
        sums[item] = 0.0
    for i in range(n_rows):
        item = min(signed(keys[i]) - low, span) * width + classes[i]
        sums[unsigned(item + (i & last_copy) * n_items)] += amounts[i]
    for copy in range(1, last_copy + 1):
        for item in range(n_items):
            sums[item] += sums[unsigned(copy * n_items + item)]
