"""Taking the training rows down a tree, depth first and in place.

A divided node's rows lie as [spreading, first child's, second child's, ...]. The rows that spread take the
first child's fraction of their shares and go down with it. Then they move past its rows, to lie beside the
second child's, and so on. At the end they get their shares back. So no row is ever copied.
"""

from typing import NamedTuple

import numpy as np

from hornbeam.data.keys import MISSING
from hornbeam.learn.multiway.cells import gather_keys
from hornbeam.learn.multiway.workspace import MANY_LEVELS, Problem, Workspace
from hornbeam.learn.sorting import entry, key_of, sort_entries
from hornbeam.runtime.arrays import with_room
from hornbeam.runtime.jit import Record, inline, routine, signed, unsigned
from hornbeam.runtime.random import draw_below

TWIG = np.dtype(
    [
        ("size", np.float64),
        ("fraction", np.float64),  # Of each row that spreads from its parent.
        ("errors", np.float64),  # Of its subtree: counted for collapsing, estimated for pruning.
        ("n_known", np.int32),  # The rows that come to it whole.
        ("category", np.int32),  # The key that leads to it; 0 or 1 below a cut.
        ("first_child", np.int32),
        ("n_children", np.int32),
        ("column", np.int32),
        ("cut", np.int32),
        ("next_key", np.int32),
        ("model", np.int32),  # In pruning, the twig whose test it takes over; -1 if none.
        ("origin", np.int32),  # In pruning, the twig that first had that test.
        ("missing_left", np.bool_),
        ("saw_missing", np.bool_),
    ],
    align=True,
)

VISIT = np.dtype(
    [
        ("twig", np.int64),
        ("start", np.int64),  # Its stretch of the workspace's rows.
        ("stop", np.int64),
        ("stage", np.int64),  # 0 on arrival; the rest is up to the walker.
        ("trial", np.int64),  # Passed down to the children.
        ("n_spreading", np.int64),
        ("slot", np.int64),  # The next child.
        ("at", np.int64),  # Where the rows that spread lie now...
        ("fraction", np.float64),  # ...and how much of their shares they have.
    ]
)

_PROGRESS = np.dtype([(name, np.int64) for name in ("n_twigs", "n_visits", "n_needed")])


class Sapling(NamedTuple):
    twigs: np.ndarray
    sums: np.ndarray  # (twigs, classes): weights.
    root: int = 0


class Walk(NamedTuple):
    """A sapling with room to grow, and the path to the twig at hand. It can stop and go on at any twig."""

    progress: np.ndarray
    twigs: np.ndarray
    sums: np.ndarray
    visits: np.ndarray

    def sapling(self) -> Sapling:
        n_twigs = self.progress["n_twigs"][0]
        return Sapling(self.twigs[:n_twigs], self.sums[:n_twigs], int(self.visits["twig"][0]))


def begin_walk(earlier: Sapling, n_rows: int) -> Walk:
    """A walk from a new root, which comes after the earlier twigs."""
    root = len(earlier.twigs)
    walk = enlarged(
        Walk(np.array([(root + 1, 1, 0)], _PROGRESS), earlier.twigs, earlier.sums, np.zeros(64, VISIT))
    )
    walk.visits[["twig", "stop"]][0] = root, n_rows
    return walk


def enlarged(walk: Walk) -> Walk:
    n_twigs, n_visits, n_needed = walk.progress.item()
    n_twigs += n_needed + 256
    twigs, sums, visits = (
        with_room(*pair) for pair in zip(walk[1:], (n_twigs, n_twigs, n_visits + 2), strict=True)
    )
    return Walk(walk.progress, twigs, sums, visits)


@inline
def can_step(work: Workspace, walk: Walk) -> bool:
    """Whether the walk is unfinished, and has room for as many children as the twig at hand may get."""
    progress = walk.progress[0]
    if progress.n_visits == 0:
        return False
    visit = walk.visits[progress.n_visits - 1]
    progress.n_needed = min(len(work.counts), visit.stop - visit.start) + 2
    return progress.n_twigs + progress.n_needed <= len(walk.twigs) and progress.n_visits < len(walk.visits)


@inline
def add_twig(walk: Walk, category: int, n_known: int) -> Record:
    twig = walk.twigs[walk.progress[0].n_twigs]
    twig.category, twig.n_known, twig.fraction, twig.n_children, twig.model = category, n_known, 1.0, 0, -1
    walk.progress[0].n_twigs += 1
    return twig


@inline
def begin_visit(walk: Walk, twig: int, start: int, stop: int, trial: int) -> None:
    visit = walk.visits[walk.progress[0].n_visits]
    visit.twig, visit.start, visit.stop, visit.stage, visit.trial = twig, start, stop, 0, trial
    walk.progress[0].n_visits += 1


@routine
def divide(problem: Problem, work: Workspace, walk: Walk, visit: Record) -> bool:
    """Arrange the rows by the twig's test and give it children. Returns False if it divides nothing."""
    twig, rows, keys = walk.twigs[visit.twig], work.rows[visit.start : visit.stop], work.keys
    column, traits = problem.keys.columns[twig.column], problem.traits[twig.column]
    gather_keys(problem, work, twig.column, rows)
    n_missing = 0
    for i in range(len(rows) if column.has_missing else 0):
        n_missing += keys[i] == MISSING
    twig.saw_missing, twig.first_child, twig.n_children = n_missing > 0, walk.progress[0].n_twigs, 0
    if n_missing == len(rows):
        return False
    n_spreading = _set_aside_missing(problem, work, twig.column, rows, n_missing) if traits.spreads else 0
    known = rows[n_spreading:]

    if column.categorical:
        _group_categories(work, walk, known)
    else:
        n_left = _partition(work, known, MISSING if twig.missing_left else 0, twig.cut)
        if 0 < n_left < len(known):
            add_twig(walk, 0, n_left)
            add_twig(walk, 1, len(known) - n_left)
    if walk.progress[0].n_twigs - twig.first_child < 2:
        walk.progress[0].n_twigs = twig.first_child
        return False
    twig.n_children = walk.progress[0].n_twigs - twig.first_child
    if n_spreading:
        _set_fractions(
            problem, work, walk.twigs[twig.first_child : twig.first_child + twig.n_children], known
        )
    visit.n_spreading, visit.slot, visit.at, visit.fraction = n_spreading, 0, visit.start, 1.0
    return True


@inline
def _set_aside_missing(
    problem: Problem, work: Workspace, position: int, rows: np.ndarray, n_missing: int
) -> int:
    """Bring to the front the rows that will spread, and leave the others' keys. Returns how many will."""
    keys, n_known = work.keys, len(rows) - n_missing
    if n_missing == 0:
        return 0
    _partition(work, rows, MISSING, MISSING)
    if n_missing * min(problem.traits[position].n_levels, n_known) <= MANY_LEVELS * len(rows):
        gather_keys(problem, work, position, rows[n_missing:])
        return n_missing
    # Sending each row down thousands of branches would take that many times as long: deal them out.
    gather_keys(problem, work, position, rows)
    for i in range(n_missing):
        keys[i] = keys[n_missing + draw_below(0, i, n_known)]
    return 0


@routine
def _partition(work: Workspace, rows: np.ndarray, low: int, high: int) -> int:
    """Bring to the front the rows with keys from low to high, where 0 follows MISSING. Returns their count."""
    keys, others, reach = work.keys, work.spare_rows, (high - low) & MISSING
    n_front, n_others = unsigned(0), unsigned(0)
    for i in range(len(rows)):
        inside = unsigned((signed(keys[i]) - low) & MISSING <= reach)
        rows[n_front] = others[n_others] = rows[i]
        n_front += inside
        n_others += unsigned(1) - inside
    for i in range(n_others):
        rows[n_front + i] = others[i]
    return signed(n_front)


@inline
def _group_categories(work: Workspace, walk: Walk, rows: np.ndarray) -> None:
    """A counting sort that touches only the categories that are present."""
    keys, counts, entries, grouped = work.keys, work.counts, work.entries, work.spare_rows
    missing, n = len(counts) - 1, 0
    for i in range(len(rows)):
        key = unsigned(min(keys[i], missing))
        if counts[key] == 0:
            entries[n] = entry(key, 0)
            n += 1
        counts[key] += 1
    sort_entries(work, entries, n, 0, missing)
    start = 0
    for i in range(n):
        key = key_of(entries[i])
        add_twig(walk, MISSING if key == missing else key, counts[key])
        counts[key], start = start, start + counts[key]
    for i in range(len(rows)):
        key = unsigned(min(keys[i], missing))
        grouped[counts[key]] = rows[i]
        counts[key] += 1
    for i in range(len(rows)):
        rows[i] = grouped[i]
    for i in range(n):
        counts[key_of(entries[i])] = 0


@inline
def _set_fractions(problem: Problem, work: Workspace, children: np.ndarray, known: np.ndarray) -> None:
    shares, total = work.shares, 0.0
    for slot in range(len(children)):
        weight = 0.0
        for i in range(children[slot].n_known):
            weight += shares[known[i]] * problem.weights[known[i]] if problem.weighted else shares[known[i]]
        children[slot].fraction, total, known = weight, total + weight, known[children[slot].n_known :]
    for slot in range(len(children)):
        children[slot].fraction = max(children[slot].fraction / total, 1e-30)  # It is divided out again.


@routine
def visit_next_child(problem: Problem, work: Workspace, walk: Walk, visit: Record) -> bool:
    """Go down to a divided twig's next child. Returns False after the last."""
    twig, n_spreading = walk.twigs[visit.twig], visit.n_spreading
    index, finished = twig.first_child + visit.slot, visit.slot == twig.n_children
    if visit.slot:
        n_passed = walk.twigs[index - 1].n_known
        if n_spreading:
            rows = work.rows[visit.at : visit.at + n_spreading + n_passed]
            gather_keys(problem, work, twig.column, rows)
            _partition(work, rows, 0, MISSING - 1)
        visit.at += n_passed
    fraction = 1.0 if finished else walk.twigs[index].fraction
    shares, spreading, change = work.shares, work.rows[visit.at :], fraction / visit.fraction
    for i in range(n_spreading):
        shares[spreading[i]] *= change
    visit.slot, visit.fraction = visit.slot + 1, fraction
    if not finished:
        begin_visit(walk, index, visit.at, visit.at + n_spreading + walk.twigs[index].n_known, visit.trial)
    return not finished
