"""The best cut of an ordered column, found exactly, with as little sorting as possible.

Few distinct keys are counted. A few rows are sorted. Otherwise the rows go into coarse buckets, whose
edges are scanned and whose sums bound the gain of any cut inside them. Only the buckets whose bound
passes the best gain so far are opened, and their rows sorted.
"""

import numpy as np

from hornbeam.data.keys import MISSING
from hornbeam.learn.cart.buckets import bucket_of, fill_buckets, merge_groups
from hornbeam.learn.cart.criteria import narrow_may_beat, wide_may_beat
from hornbeam.learn.cart.scan import clear_left, move_left, scan
from hornbeam.learn.cart.workspace import ABSOLUTE, EXCESS, MAX_BUCKETS, ROWS, WEIGHT, Problem, Workspace
from hornbeam.learn.sorting import bit_length, entry, item_of, key_of, sort_entries
from hornbeam.runtime.jit import Record, inline, routine, signed, unsigned
from hornbeam.runtime.random import draw_fraction
from hornbeam.runtime.simd import load, quad, store

_SORTED_ROWS = 48
_ROWS_A_BUCKET = 8
_COARSE_BUCKETS = 1024


@inline
def search_numeric(problem: Problem, work: Workspace, low: int, high: int) -> bool:
    """Offer the cuts of a column whose keys lie in low..high or are MISSING. Returns whether it varies."""
    focus, entries = work.focus[0], work.entries
    n_rows, span = focus.n_rows, high - low + 1
    additive = problem.rules.family != ABSOLUTE
    bounded = additive and (problem.n_classes > 0 or not focus.width)
    if additive and span <= min(n_rows + 4, MAX_BUCKETS):
        shift = 0
    elif bounded and n_rows > _SORTED_ROWS:
        shift = bit_length((span - 1) // min(n_rows // _ROWS_A_BUCKET * 2, _COARSE_BUCKETS))
    else:
        shift = -1

    if shift < 0:
        n, keys, first_row = n_rows, work.keys, work.first_row
        for i in range(n_rows):
            entries[i] = entry(keys[i], first_row + i)
    else:
        n_buckets = ((span - 1) >> shift) + 1
        n = fill_buckets(problem, work, low, shift, n_buckets)
        if n == 1 and shift == 0:
            return False
        scan(problem, work, entries, n)
        if shift == 0 or not _mark_promising(problem, work, n, n_buckets):
            return True
        n = _open_promising(work, n, low, shift, n_buckets)
        high = low + (n_buckets << shift)
    sort_entries(work, entries, n, low, high)
    scan(problem, work, entries, n)
    return True


@inline
def _mark_promising(problem: Problem, work: Workspace, n: int, n_buckets: int) -> bool:
    """Mark the buckets that may hold a better cut than the best so far. Returns whether there are any."""
    focus, tallies, entries, marks = work.focus[0], work.tallies, work.entries, work.marks
    has_missing = int(key_of(entries[n - 1]) == MISSING)
    marks[n_buckets] = found = False
    for missing_left in range(1 + has_missing):
        weight = tallies[4 * n_buckets + WEIGHT] * missing_left
        excess = tallies[4 * n_buckets + EXCESS] * missing_left
        clear_left(work)
        move_left(problem, work, n_buckets, float(missing_left))
        for i in range(n - has_missing):
            bucket = item_of(entries[i])
            if focus.width:
                promising = wide_may_beat(problem, work, weight, bucket)
                move_left(problem, work, bucket, 1.0)
            else:
                promising = narrow_may_beat(problem, focus, weight, excess, load(tallies, 4 * bucket))
            promising &= tallies[4 * bucket + ROWS] > 1
            marks[bucket] = promising | (marks[bucket] & missing_left)
            found |= promising
            weight += tallies[4 * bucket + WEIGHT]
            excess += tallies[4 * bucket + EXCESS]
    return found


@inline
def _open_promising(work: Workspace, n: int, low: int, shift: int, n_buckets: int) -> int:
    """Replace the entries by one for each run of unmarked buckets, and one for each row of the others."""
    entries, keys, marks, first_row = work.entries, work.keys, work.marks, work.first_row
    count, run = 0, -1
    for i in range(n):
        key, bucket = key_of(entries[i]), item_of(entries[i])
        if marks[bucket]:
            run = -1
        elif run >= 0 and key != MISSING:
            merge_groups(work, run, bucket)
            entries[count - 1] = entry(key, run)
        else:
            entries[count], run = entries[i], bucket
            count += 1
    for i in range(work.focus[0].n_rows):
        entries[unsigned(count)] = entry(keys[i], first_row + i)
        count += marks[unsigned(bucket_of(keys[i], low, shift, n_buckets))]
    return count


@routine
def draw_cut(
    problem: Problem, column: Record, keys: np.ndarray, low: int, high: int, seed: int
) -> tuple[int, float]:
    """A threshold drawn between the node's extremes, after a key that cuts as it does. `keys` may be left empty."""
    lows, highs = problem.keys.lows[column.first_level :], problem.keys.highs[column.first_level :]
    least = highs[unsigned(low)]
    most = lows[unsigned(high)]
    fraction = draw_fraction(seed, 0)
    n_rows = len(keys)
    threshold = least * (1 - fraction) + most * fraction
    if not least <= threshold < most:  # An extreme is infinite, or there is just one key.
        threshold = highs[low + int(fraction * (high - low))]
    cut, span = low, high - low
    # A few rows' values load together, where a search's loads would take turns.
    if n_rows and (n_rows <= 12 or (n_rows <= 256 and span > 8 * n_rows)):
        for i in range(n_rows):
            key = min(signed(keys[i]), high)
            cut = max(cut, key * (lows[unsigned(key)] <= threshold))
    else:
        while span > 1:
            half = span >> 1
            cut, span = cut + half * (lows[unsigned(cut + half)] <= threshold), span - half
    return cut, max(threshold, highs[unsigned(cut)])


@inline
def keep_drawn_cut(focus: Record, cut: int, threshold: float) -> None:
    """After a search of keys that a drawn cut had made 0 and 1. A cut after 1 is the split "is missing"."""
    if focus.leading:
        focus.cut, focus.threshold = (MISSING - 1 if focus.cut else cut), threshold


@inline
def search_stored(problem: Problem, work: Workspace, column: Record, rows: np.ndarray, seed: int) -> bool:
    """Search a sparse column from its stored cells alone: the zeros are one group, the node less these.

    Returns whether the column varies in the node.
    """
    focus, table, entries, tallies = work.focus[0], problem.keys, work.entries, work.tallies
    n = 0
    for at in range(unsigned(column.start), unsigned(column.start + column.n_stored)):
        row = table.sparse_rows[at]
        place = min(work.places[row], len(rows) - 1)
        key = (signed(table.words[at]) - column.has_missing) & MISSING
        entries[n] = entry(key, work.first_row + place)
        n += rows[place] == row
    if n == 0:
        return False
    if n < len(rows):
        zeros = quad(float(len(rows)), focus.weight, 0.0, 0.0)
        clear_left(work)
        for i in range(n):
            zeros = zeros - load(tallies, 4 * item_of(entries[i]))
            if focus.width:
                move_left(problem, work, item_of(entries[i]), -1.0)
        store(tallies, 0, zeros)
        for slot in range(focus.width):
            work.sums[slot] = work.left[slot] + (
                focus.weight * work.means[slot] if problem.n_classes else 0.0
            )
        entries[n] = entry(table.zero_key, 0)
        n += 1
    sort_entries(work, entries, n, 0, column.n_keys)
    if key_of(entries[0]) == key_of(entries[n - 1]):
        return False
    if not problem.rules.random_cuts:
        scan(problem, work, entries, n)
        return True
    last = n - 1
    while key_of(entries[last]) == MISSING:
        last -= 1
    cut, threshold = draw_cut(problem, column, work.keys[:0], key_of(entries[0]), key_of(entries[last]), seed)
    for i in range(last + 1):
        entries[i] = entry(key_of(entries[i]) > cut, item_of(entries[i]))
    scan(problem, work, entries, n)
    keep_drawn_cut(focus, cut, threshold)
    return True
