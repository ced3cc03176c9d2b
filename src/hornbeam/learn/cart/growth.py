"""Growing one branch of a tree on one thread, depth-first or best-first."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hornbeam.learn.cart.branch import Branch
from hornbeam.learn.cart.builder import Builder
from hornbeam.learn.cart.open_nodes import OpenNode, descend, note_split, write_leaf
from hornbeam.learn.cart.problem import CommonProblem, Problem
from hornbeam.learn.cart.row_search import search_rows
from hornbeam.learn.cart.sample import sample_of
from hornbeam.learn.cart.search import Source, find_split
from hornbeam.learn.cart.split import apply_split, clear_split, place_thresholds
from hornbeam.learn.cart.subtraction import may_inherit, plan_buckets
from hornbeam.learn.cart.summary import summarise
from hornbeam.learn.cart.workspace import NO_SPLIT, SplitInfo, Workspace, allocate
from hornbeam.learn.heap import move_best_last, sift_up
from hornbeam.learn.sparse_cells import note_places
from hornbeam.runtime.jit import Record, inline, kernel
from hornbeam.runtime.memory import atomic_read
from hornbeam.runtime.reference import by_reference, specialise
from hornbeam.runtime.threads import stop_if_cancelled

# Effort is in cells: rows times the columns searched.
_EFFORT_TO_PAUSE = 20_000_000  # Some tens of milliseconds.
_EFFORT_TO_LOOK = 20_000  # Whether another thread is idle.
_NONE_IDLE = np.zeros(1, np.int64)

# How far one call of the kernel goes.
_WHOLE = 0  # Through all open nodes.
_ONE_NODE = 1
_SEARCH = 2  # It finds one node's best split, and moves no rows.
_APPLY = 3  # It gives one node the split that is in the workspace.


class Proposal(NamedTuple):
    """A node's best split among some of the columns."""

    split: np.ndarray  # One `SplitInfo`.
    category_sides: np.ndarray
    tie: float

    def beats(self, earlier: "Proposal") -> bool:
        """As a later column must."""
        return bool(self.split["gain"] > earlier.split["gain"] + self.tie)


class Grower:
    """Holds one thread's memory from branch to branch."""

    def __init__(self, problem: Problem, n_rows: int) -> None:
        self.n_rows = n_rows
        self.work = allocate(problem, n_rows)
        self._gains = self.work.best["gain"]
        self._lacks_values = bool(problem.keys.columns["first_level"].min() < 0)
        n_slots = problem.n_classes or problem.n_outputs
        n_nodes = min(2 * n_rows + 1, 2**20 // n_slots + 3)
        self.builder = Builder.empty(n_nodes, n_slots, len(self.work.category_sides))

    @property
    def last_gain(self) -> float:
        """The best that the latest search found, less any penalty."""
        return self._gains.item(0)

    def grow(self, problem: Problem, root: OpenNode) -> Branch:
        """The whole branch below a node."""
        self.builder.begin(root)
        self.go_on(problem)
        return self.result()[0]

    def split(self, problem: Problem, node: OpenNode, is_heir: bool = False) -> tuple[Branch, list[OpenNode]]:
        """A node alone, and its children, which are left open.

        An heir (see `subtraction`) is a child of this grower's last node, and its sibling must wait meanwhile.
        """
        self.builder.begin(node)
        self._run(problem, _ONE_NODE, is_heir=is_heir)
        return self.result()

    def propose(self, problem: Problem, node: OpenNode) -> Proposal | None:
        """Threads may do this for one node at once, each with other columns."""
        best = self.work.best
        best["column"] = -1  # At `NO_SPLIT`, and also in case the node may not be split at all.
        self.builder.begin(node)
        self._run(problem, _SEARCH)
        if best["column"][0] < 0:
            return None
        return Proposal(best[:1].copy(), self.work.category_sides.copy(), self.work.summary["tie"].item(0))

    def apply(self, problem: Problem, node: OpenNode, proposal: Proposal) -> tuple[Branch, list[OpenNode]]:
        """Like `split`, for a split that has been found already."""
        n_sides = min(len(proposal.category_sides), len(self.work.category_sides))
        self.work.best[:1] = proposal.split
        self.work.best["lane"] = -1
        self.work.category_sides[:n_sides] = proposal.category_sides[:n_sides]
        self.builder.begin(node)
        self._run(problem, _APPLY)
        return self.result()

    def go_on(self, problem: Problem, whole: bool = True) -> None:
        """Work through the builder's open nodes: all of them, or else one."""
        if whole:
            while self.work_until(problem, _NONE_IDLE):
                pass
        else:
            self._run(problem, _ONE_NODE)

    def begin(self, roots: list[OpenNode]) -> None:
        self.builder = self.builder.with_room(len(roots) + 2, 0, len(roots) + 2)
        self.builder.begin(*roots)

    def work_until(self, problem: Problem, idle: np.ndarray) -> bool:
        """Until `idle[0]` is above 0, or it is time to pause. Returns whether any nodes are still open."""
        self._run(problem, _WHOLE, idle)
        n_nodes, n_pairs, n_open = self.builder.counts.item()
        if n_open:
            stop_if_cancelled()
            self.builder = self.builder.with_room(n_nodes + 2, n_pairs, n_open + 2)
        return n_open > 0

    def give_away(self, least_rows: int) -> list[OpenNode]:
        """Some open nodes, for another thread."""
        given = self.builder.give_away(least_rows)
        if given and self.builder.counts["n_open"][0] == 1:  # Its sibling has gone, so it can be no heir.
            self.work.family["n_rows"] = 0
        return given

    def _run(self, problem: Problem, step: int, idle: np.ndarray = _NONE_IDLE, is_heir: bool = False) -> None:
        _grow(specialise(problem, CommonProblem), self.work, self.builder, step, idle, is_heir)

    def result(self) -> tuple[Branch, list[OpenNode]]:
        """What the builder holds: the branch, and the nodes that are still open."""
        n_nodes, n_pairs, n_open = self.builder.counts.item()
        n_written = 1 if n_open else n_nodes  # Open nodes are still blank.
        branch = self.builder.branch(n_nodes, n_pairs, n_written if self._lacks_values else 0)
        if not n_open:
            return branch, []
        return branch, [OpenNode(*fields) for fields in self.builder.open_nodes[:n_open].tolist()]


@kernel
def _grow(
    problem_fields: Problem,
    work_fields: Workspace,
    builder: Builder,
    step: int,
    idle: np.ndarray,
    is_heir: bool,
) -> None:
    problem = by_reference(problem_fields)
    work = by_reference(work_fields)
    counts = builder.counts[0]
    once = step != _WHOLE
    if counts.n_nodes == counts.n_open:  # What was constant in the last branch says nothing about this one.
        for position in range(len(work.constant)):
            work.constant[position, 1] = 0
        if not is_heir:
            work.family[0].n_rows = 0
    effort = 0
    while effort < _EFFORT_TO_PAUSE:
        effort += grow_open_nodes(
            problem, builder, 1 if once else _EFFORT_TO_LOOK, _examine_rows, (work, step)
        )
        if once or not counts.n_open or not _has_room(builder) or atomic_read(idle, 0) > 0:
            break
    if once or not counts.n_open:
        place_thresholds(problem, builder.nodes, builder.gaps, 1 if once else counts.n_nodes)


@inline
def grow_open_nodes(
    problem: Problem,
    builder: Builder,
    effort: int,
    examine: Callable[[Problem, Builder, Record, bool, Source], bool],
    source: Source,
) -> int:
    """Work through the open nodes until none is left, the effort is spent, or an array may overflow. Returns the
    effort that it spent.

    `examine(problem, builder, open_node, may_split, source)` writes a node and, if it may, its best split. It
    returns whether there is one. One machine does so from the rows, and a cluster from what it has fetched.
    """
    counts = builder.counts[0]
    max_leaves = problem.rules.max_leaves
    spent = 0
    while counts.n_open > 0 and spent < effort and _has_room(builder):
        open_node = _pop(problem, builder)
        node = builder.nodes[open_node.node]
        spent += (open_node.stop - open_node.start) * problem.rules.max_features
        may_split = not max_leaves or counts.n_nodes < 2 * max_leaves - 1
        if not open_node.searched:
            open_node.searched = True
            if not examine(problem, builder, open_node, may_split, source):
                continue
            counts.n_pairs += node.n_pairs
            builder.gains[open_node.node] = open_node.gain
            if max_leaves:  # It waits for its turn.
                _push(problem, builder)
                continue
        if may_split:
            _open_children(problem, builder, node)
        else:
            clear_split(node, builder.gaps[open_node.node])
    return spent


@inline
def _examine_rows(
    problem: Problem, builder: Builder, open_node: Record, may_split: bool, source: tuple[Workspace, int]
) -> bool:
    work, step = source
    return examine_node(problem, work, builder, open_node, may_split, _best_split, (open_node.seed, step))


@inline
def _best_split(problem: Problem, work: Workspace, source: tuple[int, int]) -> SplitInfo:
    seed, step = source
    if step != _APPLY:
        if problem.keys.zero_key >= 0:
            note_places(work, sample_of(problem, work, 0).rows)
        plan_buckets(problem, work)
        find_split(problem, work, seed, search_rows, seed)
    return work.best[NO_SPLIT if step == _SEARCH else 0]


@inline
def examine_node(
    problem: Problem,
    work: Workspace,
    builder: Builder,
    open_node: Record,
    may_split: bool,
    choose_split: Callable[[Problem, Workspace, Source], SplitInfo],
    source: Source,
) -> bool:
    """Write a node from its rows and, if it may be split, the chosen split. Returns whether there is one."""
    index = open_node.node
    node = builder.nodes[index]
    value = builder.values[index]
    work.summary[0].start = open_node.start
    work.summary[0].n_rows = open_node.stop - open_node.start
    clear_split(node, builder.gaps[index])
    may_split &= summarise(problem, work, value)
    may_split &= write_leaf(problem, work, open_node, node, value)
    has_split = False
    if may_split:
        split = choose_split(problem, work, source)
        has_split = split.column >= 0
        if has_split:
            node.first_pair = builder.counts[0].n_pairs
            open_node.n_left = apply_split(problem, work, split, node, builder.gaps[index], builder.pairs)
            note_split(work, split, open_node)
    return has_split


@inline
def _has_room(builder: Builder) -> bool:
    counts = builder.counts[0]
    return (
        counts.n_open + 2 <= len(builder.open_nodes)
        and counts.n_nodes + 2 <= len(builder.nodes)
        and counts.n_pairs + builder.pairs_a_node <= len(builder.pairs)
    )


@inline
def _open_children(problem: Problem, builder: Builder, node: Record) -> None:
    """The open node just taken becomes one child, and a copy of it the other, which is searched first."""
    counts = builder.counts[0]
    open_nodes = builder.open_nodes
    node.first_child = counts.n_nodes
    node.n_children = 2
    counts.n_nodes += 2
    open_nodes[counts.n_open + 1] = open_nodes[counts.n_open]
    parent = open_nodes[counts.n_open]
    n_rows = parent.stop - parent.start
    first_side = int(may_inherit(problem, n_rows - parent.n_left, n_rows))
    for side in (1 - first_side, first_side):
        descend(problem, open_nodes[counts.n_open], node, side)
        _push(problem, builder)


@inline
def _pop(problem: Problem, builder: Builder) -> Record:
    """The open nodes are a stack or, in best-first growth, a heap. The one taken lies just past their end."""
    counts = builder.counts[0]
    counts.n_open -= 1
    if problem.rules.max_leaves:
        move_best_last(builder.open_nodes, counts.n_open)
    return builder.open_nodes[counts.n_open]


@inline
def _push(problem: Problem, builder: Builder) -> None:
    """Add the record that lies just past the end."""
    counts = builder.counts[0]
    if problem.rules.max_leaves:
        sift_up(builder.open_nodes, counts.n_open)
    counts.n_open += 1
