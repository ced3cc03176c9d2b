"""Searching one ordered column by sorting its rows: for sparse tables, and for gains that no sums can bound."""

from hornbeam.data.keys import MISSING, gather
from hornbeam.learn.cart.items import clear_left, move_left, row_entry
from hornbeam.learn.cart.random_cuts import cut_among_levels
from hornbeam.learn.cart.sample import sample_of
from hornbeam.learn.cart.scan import scan
from hornbeam.learn.cart.workspace import ABSOLUTE, Problem, Workspace
from hornbeam.learn.sorting import entry, item_of, key_of, sort_entries
from hornbeam.learn.stored import list_stored
from hornbeam.runtime.jit import inline, unsigned
from hornbeam.runtime.lanes import quad
from hornbeam.runtime.random import draw_fraction
from hornbeam.runtime.simd import load, store

_STORED_A_ROW = 4  # Passing this many stored values takes as long as seeking the next row among them.


@inline
def search_sorted(problem: Problem, work: Workspace, position: int, seed: int) -> bool:
    """Offer a column's cuts. Returns whether it varies in the node."""
    focus, entries, column, table = work.focus[0], work.entries, problem.keys.columns[position], problem.keys
    if table.zero_key >= 0 and problem.rules.family != ABSOLUTE:
        n = _list_nonzero(problem, work, position)
    else:
        n = focus.n_rows
        gather(table, position, sample_of(problem, work, 0).rows, work.keys)
        for i in range(n):
            entries[i] = row_entry(problem, work, work.keys[i], i, i)
    if n < 2:
        return False
    sort_entries(work, entries, n, 0, column.n_keys)
    if key_of(entries[0]) == key_of(entries[n - 1]):
        return False
    cut, threshold = 0, 0.0
    if problem.rules.random_cuts:
        last = n - 1
        while key_of(entries[last]) == MISSING:
            last -= 1
        low, high = column.first_level + key_of(entries[0]), column.first_level + key_of(entries[last])
        threshold, level = cut_among_levels(table, low, high, draw_fraction(seed, 0))
        cut = level - column.first_level
        for i in range(last + 1):  # Two keys are left: the cut's, and one for the split "is missing".
            entries[i] = entry(cut if key_of(entries[i]) <= cut else MISSING - 1, item_of(entries[i]))
    scan(problem, work, entries, n)
    focus.threshold = threshold if focus.leading else focus.threshold
    return True


@inline
def _list_nonzero(problem: Problem, work: Workspace, position: int) -> int:
    """Make entries of a sparse column's stored cells. The zeros are one group: the node less these."""
    focus, table, entries, tallies = work.focus[0], problem.keys, work.entries, work.tallies
    rows, n_listed = sample_of(problem, work, 0).rows, 0
    if table.columns[position].n_stored < _STORED_A_ROW * len(rows):
        n_listed = list_stored(table, work, position, rows)
    else:
        gather(table, position, rows, work.keys)
        for i in range(len(rows)):
            entries[unsigned(n_listed)] = entry(work.keys[i], i)
            n_listed += work.keys[i] != table.zero_key
    if not n_listed:
        return 0
    zeros = quad(float(len(rows)), focus.weight, 0.0, 0.0)
    clear_left(work)
    for i in range(n_listed):
        entries[i] = row_entry(problem, work, key_of(entries[i]), item_of(entries[i]), i)
        zeros = zeros - load(tallies, 4 * item_of(entries[i]))
        if focus.width:
            move_left(problem, work, item_of(entries[i]), -1.0)
    store(tallies, 0, zeros)
    for slot in range(focus.width):
        work.sums[slot] = work.left[slot] + (focus.weight * work.means[slot] if problem.n_classes else 0.0)
    entries[n_listed] = entry(table.zero_key, 0)
    return n_listed + (n_listed < len(rows))
