"""Growing one branch of a tree on one thread, depth-first or best-first."""

from typing import NamedTuple

import numpy as np

from hornbeam.learn.cart.sample import across
from hornbeam.learn.cart.search import find_split
from hornbeam.learn.cart.split import apply_split, settle_thresholds
from hornbeam.learn.cart.summary import sample_target, summarise
from hornbeam.learn.cart.workspace import Problem, Workspace, allocate
from hornbeam.learn.heap import move_best_last, sift_up
from hornbeam.model.tree import NODE, PAIR, Tree
from hornbeam.runtime.arrays import copy_records, with_room
from hornbeam.runtime.jit import Record, inline, kernel_of_one_signature
from hornbeam.runtime.random import draw
from hornbeam.runtime.reference import by_reference
from hornbeam.runtime.threads import stop_if_cancelled


class Bud(NamedTuple):
    """A node that waits to be searched or, in best-first growth, to be split."""

    node: int = 0
    start: int = 0  # Its stretch of the sample.
    stop: int = 0
    depth: int = 0
    seed: int = 0
    floor: float = -np.inf
    ceiling: float = np.inf
    gain: float = np.inf  # Infinite until it is searched.
    n_left: int = 0
    between: float = 0.0


BUD = np.dtype(list(Bud.__annotations__.items()))
_PROGRESS = np.dtype([(name, np.int64) for name in ("n_nodes", "n_pairs", "n_buds")])
_ROWS_BETWEEN_PAUSES = 20_000_000  # Times the columns searched: some tens of milliseconds.


class _Growth(NamedTuple):
    progress: np.ndarray
    nodes: np.ndarray
    values: np.ndarray
    samples: np.ndarray
    pairs: np.ndarray
    buds: np.ndarray


class Grower:
    """Holds one thread's memory from branch to branch."""

    def __init__(self, problem: Problem, n_rows: int) -> None:
        self.n_rows = n_rows
        self._work = allocate(problem, n_rows)
        self._gain = self._work.focus["gain"]
        self._pair_room = len(self._work.chosen)
        n_slots = problem.n_classes or problem.n_outputs
        n_nodes = min(2 * n_rows + 1, 2**20 // n_slots + 3)
        self._growth = _Growth(
            np.zeros(1, _PROGRESS),
            np.empty(n_nodes, NODE),
            np.empty((n_nodes, n_slots)),
            np.empty(n_nodes),
            np.empty(4 * self._pair_room, PAIR),
            np.empty(64, BUD),
        )

    @property
    def last_gain(self) -> float:
        """The best that the latest search found, less any penalty."""
        return self._gain.item()

    def grow(self, problem: Problem, bud: Bud, whole: bool = True) -> tuple[Tree, list[Bud]]:
        """The branch below a bud. Unless `whole`, it is split only once, and its new buds are returned."""
        self._growth.progress[0] = 1, 0, 1
        self._growth.buds[0] = bud._replace(node=0) if bud.node else bud
        while True:
            _grow(problem, self._work, self._growth, not whole)
            _, nodes, values, samples, pairs, buds = self._growth
            n_nodes, n_pairs, n_buds = self._growth.progress.item()
            if not (whole and n_buds):
                tree = Tree(
                    copy_records(nodes[:n_nodes]),
                    values[:n_nodes].copy(),
                    copy_records(pairs[:n_pairs]),
                    samples=samples[:n_nodes].copy() if problem.rules.keep_samples else None,
                )
                return tree, [Bud(*fields) for fields in buds[:n_buds].tolist()] if n_buds else []
            stop_if_cancelled()
            self._growth = self._growth._replace(
                nodes=with_room(nodes, n_nodes + 2),
                values=with_room(values, n_nodes + 2),
                samples=with_room(samples, n_nodes + 2),
                pairs=with_room(pairs, n_pairs + self._pair_room),
                buds=with_room(buds, n_buds + 2),
            )


@kernel_of_one_signature
def _grow(problem_fields: Problem, work_fields: Workspace, growth: _Growth, once: bool) -> None:
    """Work through the buds until none is left, the effort is spent, or an array may overflow."""
    problem, work = by_reference(problem_fields), by_reference(work_fields)
    focus, rules, progress, buds = work.focus[0], problem.rules, growth.progress[0], growth.buds
    for position in range(len(work.constant) if progress.n_nodes == 1 else 0):
        work.constant[position, 1] = 0
    effort = 1 if once else _ROWS_BETWEEN_PAUSES
    while progress.n_buds > 0 and effort > 0 and _has_room(work, growth):
        progress.n_buds -= 1
        if rules.max_leaves:
            move_best_last(buds, progress.n_buds)
        bud = buds[progress.n_buds]
        node, is_new = growth.nodes[bud.node], bud.gain == np.inf
        focus.start, focus.n_rows = bud.start, bud.stop - bud.start
        effort -= focus.n_rows * rules.max_features
        may_split = not 0 < 2 * rules.max_leaves - 1 <= progress.n_nodes
        if is_new:
            value = growth.values[bud.node]
            may_split &= summarise(problem, work, value)
            may_split &= write_leaf(problem, focus, bud, node, value)
            may_split = may_split and find_split(problem, work, bud.seed)
        if not may_split:
            node.n_children = node.first_pair = node.n_pairs = 0  # Its turn may have come too late.
            if rules.keep_samples:
                growth.samples[bud.node] = sample_target(problem, work, node.weight, bud.seed)
            continue
        if rules.keep_samples:
            growth.samples[bud.node] = 0.0
        if is_new:
            node.first_pair = progress.n_pairs
            bud.n_left = apply_split(problem, work, node, growth.pairs)
            bud.gain, bud.between = focus.gain * focus.unit, focus.between
            progress.n_pairs += node.n_pairs
        if is_new and rules.max_leaves:  # It waits for its turn.
            _push(problem, progress, buds)
        else:
            _sprout(problem, progress, buds, node)
    if not progress.n_buds or once:
        settle_thresholds(problem.keys, growth.nodes[: 1 if once else progress.n_nodes])


@inline
def _has_room(work: Workspace, growth: _Growth) -> bool:
    progress = growth.progress[0]
    return (
        progress.n_buds + 2 <= len(growth.buds)
        and progress.n_nodes + 2 <= len(growth.nodes)
        and progress.n_pairs + len(work.chosen) <= len(growth.pairs)
    )


@inline
def _sprout(problem: Problem, progress: Record, buds: np.ndarray, node: Record) -> None:
    """The bud just taken becomes its right child, under the left one on the stack."""
    node.first_child = progress.n_nodes
    progress.n_nodes += 2
    buds[progress.n_buds + 1] = buds[progress.n_buds]
    for slot in (1, 0):
        descend(problem, buds[progress.n_buds], node, slot)
        _push(problem, progress, buds)


@inline
def _push(problem: Problem, progress: Record, buds: np.ndarray) -> None:
    """The buds are a stack or, in best-first growth, a heap."""
    if problem.rules.max_leaves:
        sift_up(buds, progress.n_buds)
    progress.n_buds += 1


@inline
def write_leaf(problem: Problem, focus: Record, bud: Record, node: Record, value: np.ndarray) -> bool:
    """Make a leaf of a summarised bud. Returns whether its size and depth allow a split."""
    rules = problem.rules
    node.n_rows, node.weight = focus.n_rows, focus.weight
    node.impurity = focus.cost * focus.unit / focus.weight
    node.threshold = node.column = node.first_child = node.n_children = node.first_pair = 0
    node.n_pairs = node.unlisted_slot = node.missing_slot = node.saw_missing = 0
    focus.floor, focus.ceiling = bud.floor, bud.ceiling
    if not bud.floor <= value[-1] <= bud.ceiling:
        value[-1] = min(max(value[-1], bud.floor), bud.ceiling)
        value[0] = 1 - value[-1] if problem.n_classes else value[0]
    large = focus.n_rows >= rules.min_split_rows and focus.weight >= 1.999999 * rules.min_leaf_weight
    return large and bud.depth < rules.max_depth


@inline
def descend(problem: Problem, bud: Record, node: Record, slot: int) -> None:
    """Turn the bud of a node that has been split into that of a child."""
    bud.node, bud.depth, bud.gain = node.first_child + slot, bud.depth + 1, np.inf
    bud.seed = draw(bud.seed, -2 - slot)
    start = across(problem, bud.start)
    middle, stop = start + bud.n_left, start + bud.stop - bud.start
    bud.start, bud.stop = (middle, stop) if slot else (start, middle)
    rises = problem.directions[node.column] * (2 * slot - 1)
    bud.floor = bud.between if rises > 0 else bud.floor
    bud.ceiling = bud.between if rises < 0 else bud.ceiling
