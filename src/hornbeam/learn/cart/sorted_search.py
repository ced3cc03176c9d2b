"""Searching one ordered column by sorting its rows: for sparse tables, and for gains that no sums can bound."""

from hornbeam.data.keys import MISSING, gather
from hornbeam.learn.cart.items import clear_left, move_left, row_entry
from hornbeam.learn.cart.problem import Problem
from hornbeam.learn.cart.random_cuts import cut_among_levels
from hornbeam.learn.cart.sample import sample_of
from hornbeam.learn.cart.scan import scan
from hornbeam.learn.cart.workspace import Workspace
from hornbeam.learn.sorting import entry, item_of, key_of, sort_entries
from hornbeam.learn.sparse_cells import list_stored
from hornbeam.runtime.jit import inline, unsigned
from hornbeam.runtime.lanes import quad
from hornbeam.runtime.random import draw_fraction
from hornbeam.runtime.simd import load, store

_STORED_A_ROW = 4  # Passing this many stored values takes as long as seeking the next row among them.
_ZEROS = 0  # Their group.


@inline
def search_sorted(problem: Problem, work: Workspace, position: int, seed: int) -> bool:
    """Offer a column's cuts. Returns whether it varies in the node."""
    entries = work.entries
    if problem.keys.zero_key >= 0 and not work.summary[0].by_rows:
        n = _list_nonzero(problem, work, position)
    else:
        n = work.summary[0].n_rows
        gather(problem.keys, position, sample_of(problem, work, 0).rows, work.keys)
        for i in range(n):
            entries[i] = row_entry(problem, work, work.keys[i], i, i)
    if n < 2:
        return False
    sort_entries(work, entries, n, 0, problem.keys.columns[position].n_keys)
    if key_of(entries[0]) == key_of(entries[n - 1]):
        return False
    threshold = _leave_one_cut(problem, work, position, n, seed) if problem.rules.random_cuts else 0.0
    scan(problem, work, entries, n)
    if work.search[0].leading:
        work.best[0].threshold = threshold
    return True


@inline
def _leave_one_cut(problem: Problem, work: Workspace, position: int, n: int, seed: int) -> float:
    """Draw a threshold, and give the entries just two keys: its own, and one for the split "is missing"."""
    entries = work.entries
    first_level = problem.keys.columns[position].first_level
    last = n - 1
    while key_of(entries[last]) == MISSING:
        last -= 1
    low = first_level + key_of(entries[0])
    high = first_level + key_of(entries[last])
    threshold, level = cut_among_levels(problem.keys, low, high, draw_fraction(seed, 0))
    cut = level - first_level
    for i in range(last + 1):
        entries[i] = entry(cut if key_of(entries[i]) <= cut else MISSING - 1, item_of(entries[i]))
    return threshold


@inline
def _list_nonzero(problem: Problem, work: Workspace, position: int) -> int:
    """Make entries of a sparse column's stored cells. The zeros are one group: the node less these."""
    summary = work.summary[0]
    table = problem.keys
    entries = work.entries
    stats = work.item_stats
    rows = sample_of(problem, work, 0).rows
    n_listed = 0
    if table.columns[position].n_stored < _STORED_A_ROW * len(rows):
        n_listed = list_stored(table, work, position, rows)
    else:
        gather(table, position, rows, work.keys)
        for i in range(len(rows)):
            entries[unsigned(n_listed)] = entry(work.keys[i], i)
            n_listed += int(work.keys[i] != table.zero_key)
    if not n_listed:
        return 0
    zeros = quad(float(len(rows)), summary.weight, 0.0, 0.0)
    clear_left(work)
    for i in range(n_listed):
        entries[i] = row_entry(problem, work, key_of(entries[i]), item_of(entries[i]), i)
        zeros = zeros - load(stats, 4 * item_of(entries[i]))
        if summary.n_slots:
            move_left(problem, work, item_of(entries[i]), -1.0)
    store(stats, 4 * _ZEROS, zeros)
    for slot in range(summary.padded_slots):
        whole = summary.weight * work.means[slot] if problem.n_classes else 0.0
        work.group_sums[_ZEROS * summary.padded_slots + slot] = work.left[slot] + whole
    entries[n_listed] = entry(table.zero_key, _ZEROS)
    return n_listed + 1 if n_listed < len(rows) else n_listed
