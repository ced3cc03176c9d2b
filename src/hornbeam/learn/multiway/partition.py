"""Taking the training rows down a tree, depth first and in place.

No row is ever copied, although one that lacks the tested value goes down every branch. Say that `?` does, `a a a`
go to the first child and `b` to the second, so that the branches' probabilities are 3/4 and 1/4:

    [? a a a] b     The first child's rows are a stretch of the node's, with ? at 3/4 of its fraction.
    a a a [? b]     Then ? moves past them, to lie beside the second child's, at 1/4.
    a a a b ?       At the end it gets its whole fraction back.
"""

from typing import NamedTuple

import numpy as np

from hornbeam.data.keys import MISSING
from hornbeam.learn.multiway.ordering import gather_keys
from hornbeam.learn.multiway.workspace import MANY_LEVELS, Problem, Workspace
from hornbeam.learn.sorting import entry, key_of, sort_entries
from hornbeam.runtime.arrays import with_room
from hornbeam.runtime.jit import Record, inline, routine, signed, unsigned
from hornbeam.runtime.random import draw_below

DRAFT_NODE = np.dtype(
    [
        ("size", np.float64),
        ("probability", np.float64),  # That a row which spreads from its parent comes here.
        ("errors", np.float64),  # Of its subtree: counted for collapsing, estimated for pruning.
        ("n_known", np.int32),  # The rows that come to it whole.
        ("category", np.int32),  # The key that leads to it; 0 or 1 below a cut.
        ("first_child", np.int32),
        ("n_children", np.int32),
        ("column", np.int32),
        ("cut", np.int32),
        ("next_key", np.int32),
        ("template", np.int32),  # In pruning, the node whose test it takes over; -1 if none.
        ("origin", np.int32),  # In pruning, the node that first had that test.
        ("missing_left", np.bool_),
        ("saw_missing", np.bool_),
    ],
    align=True,
)

VISIT = np.dtype(
    [
        ("node", np.int64),
        ("start", np.int64),  # Its stretch of the workspace's rows.
        ("stop", np.int64),
        ("stage", np.int64),  # 0 on arrival; the rest is up to the walker.
        ("trial", np.int64),  # Whether it is part of a trial of subtree raising.
        ("trial_root", np.int64),  # Of the trial that it began.
        ("n_spreading", np.int64),
        ("next_child", np.int64),
        ("at", np.int64),  # Where the rows that spread lie now...
        ("probability", np.float64),  # ...and by how much their fractions are scaled.
    ]
)

_PROGRESS = np.dtype([(name, np.int64) for name in ("n_nodes", "n_visits", "n_needed")])


class Draft(NamedTuple):
    nodes: np.ndarray
    sums: np.ndarray  # (nodes, classes): weights.
    root: int = 0


class Walk(NamedTuple):
    """A draft with room to grow, and the path to the node at hand. It can stop and go on at any node."""

    progress: np.ndarray
    nodes: np.ndarray
    sums: np.ndarray
    visits: np.ndarray

    def draft(self) -> Draft:
        n_nodes = self.progress["n_nodes"][0]
        return Draft(self.nodes[:n_nodes], self.sums[:n_nodes], int(self.visits["node"][0]))


def begin_walk(earlier: Draft, n_rows: int) -> Walk:
    """A walk from a new root, which comes after the earlier nodes."""
    root = len(earlier.nodes)
    progress = np.array([(root + 1, 1, 0)], _PROGRESS)
    walk = enlarged(Walk(progress, earlier.nodes, earlier.sums, np.zeros(64, VISIT)))
    walk.visits[["node", "stop"]][0] = root, n_rows
    return walk


def enlarged(walk: Walk) -> Walk:
    n_nodes, n_visits, n_needed = walk.progress.item()
    n_nodes += n_needed + 256
    nodes = with_room(walk.nodes, n_nodes)
    sums = with_room(walk.sums, n_nodes)
    return Walk(walk.progress, nodes, sums, with_room(walk.visits, n_visits + 2))


@inline
def can_step(work: Workspace, walk: Walk) -> bool:
    """Whether the walk is unfinished, and has room for as many children as the node at hand may get."""
    progress = walk.progress[0]
    if progress.n_visits == 0:
        return False
    visit = walk.visits[progress.n_visits - 1]
    progress.n_needed = min(len(work.counts), visit.stop - visit.start) + 2
    return progress.n_nodes + progress.n_needed <= len(walk.nodes) and progress.n_visits < len(walk.visits)


@inline
def add_node(walk: Walk, category: int, n_known: int) -> Record:
    node = walk.nodes[walk.progress[0].n_nodes]
    node.category = category
    node.n_known = n_known
    node.probability = 1.0
    node.n_children = 0
    node.template = -1
    walk.progress[0].n_nodes += 1
    return node


@inline
def begin_visit(walk: Walk, node: int, start: int, stop: int, trial: int) -> None:
    visit = walk.visits[walk.progress[0].n_visits]
    visit.node = node
    visit.start = start
    visit.stop = stop
    visit.stage = 0
    visit.trial = trial
    walk.progress[0].n_visits += 1


@routine
def divide(problem: Problem, work: Workspace, walk: Walk, visit: Record) -> bool:
    """Arrange the rows by the node's test and give it children. Returns False if it divides nothing."""
    node = walk.nodes[visit.node]
    rows = work.rows[visit.start : visit.stop]
    keys = work.keys
    column = problem.keys.columns[node.column]
    gather_keys(problem, work, node.column, rows)
    n_missing = 0
    if column.has_missing:
        for i in range(len(rows)):
            n_missing += keys[i] == MISSING
    node.saw_missing = n_missing > 0
    node.first_child = walk.progress[0].n_nodes
    node.n_children = 0
    if n_missing == len(rows):
        return False
    n_spreading = 0
    if n_missing and problem.column_info[node.column].spreads:
        n_spreading = _set_aside_missing(problem, work, node.column, rows, n_missing)
    known = rows[n_spreading:]

    if column.categorical:
        _group_categories(work, walk, known)
    else:
        n_left = _partition(work, known, MISSING if node.missing_left else 0, node.cut)
        if 0 < n_left < len(known):
            add_node(walk, 0, n_left)
            add_node(walk, 1, len(known) - n_left)
    if walk.progress[0].n_nodes - node.first_child < 2:
        walk.progress[0].n_nodes = node.first_child
        return False
    node.n_children = walk.progress[0].n_nodes - node.first_child
    if n_spreading:
        children = walk.nodes[node.first_child : node.first_child + node.n_children]
        _set_probabilities(problem, work, children, known)
    visit.n_spreading = n_spreading
    visit.next_child = 0
    visit.at = visit.start
    visit.probability = 1.0
    return True


@inline
def _set_aside_missing(
    problem: Problem, work: Workspace, position: int, rows: np.ndarray, n_missing: int
) -> int:
    """Bring to the front the rows that will spread, and leave the others' keys. Returns how many will."""
    keys = work.keys
    n_known = len(rows) - n_missing
    _partition(work, rows, MISSING, MISSING)
    if n_missing * min(problem.column_info[position].n_levels, n_known) <= MANY_LEVELS * len(rows):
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
    keys = work.keys
    others = work.spare_rows
    reach = (high - low) & MISSING
    n_front = unsigned(0)
    n_others = unsigned(0)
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
    keys = work.keys
    counts = work.counts
    entries = work.entries
    grouped = work.spare_rows
    missing = len(counts) - 1
    n = 0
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
        add_node(walk, MISSING if key == missing else key, counts[key])
        n_rows = counts[key]
        counts[key] = start
        start += n_rows
    for i in range(len(rows)):
        key = unsigned(min(keys[i], missing))
        grouped[counts[key]] = rows[i]
        counts[key] += 1
    for i in range(len(rows)):
        rows[i] = grouped[i]
    for i in range(n):
        counts[key_of(entries[i])] = 0


@inline
def _set_probabilities(problem: Problem, work: Workspace, children: np.ndarray, known: np.ndarray) -> None:
    fractions = work.fractions
    total = 0.0
    for branch in range(len(children)):
        weight = 0.0
        for i in range(children[branch].n_known):
            row = known[i]
            weight += fractions[row] * problem.weights[row] if problem.weighted else fractions[row]
        children[branch].probability = weight
        total = total + weight
        known = known[children[branch].n_known :]
    for branch in range(len(children)):  # None may be 0, since it is divided out again.
        children[branch].probability = max(children[branch].probability / total, 1e-30)


@routine
def visit_next_child(problem: Problem, work: Workspace, walk: Walk, visit: Record) -> bool:
    """Go down to a divided node's next child. Returns False after the last."""
    node = walk.nodes[visit.node]
    n_spreading = visit.n_spreading
    index = node.first_child + visit.next_child
    finished = visit.next_child == node.n_children
    if visit.next_child:
        n_passed = walk.nodes[index - 1].n_known
        if n_spreading:
            rows = work.rows[visit.at : visit.at + n_spreading + n_passed]
            gather_keys(problem, work, node.column, rows)
            _partition(work, rows, 0, MISSING - 1)
        visit.at += n_passed
    probability = 1.0 if finished else walk.nodes[index].probability
    fractions = work.fractions
    spreading = work.rows[visit.at :]
    change = probability / visit.probability
    for i in range(n_spreading):
        fractions[spreading[i]] *= change
    visit.next_child = visit.next_child + 1
    visit.probability = probability
    if not finished:
        begin_visit(walk, index, visit.at, visit.at + n_spreading + walk.nodes[index].n_known, visit.trial)
    return not finished
