"""Growing one tree from histograms, best-first."""

import contextlib
from collections.abc import Iterator

import numpy as np

from hornbeam.learn.boosting.bins import Bins
from hornbeam.learn.boosting.rows import measure
from hornbeam.learn.boosting.search import CUT_MASK, cell_of, cut_of, gain_of, order_categories, step_of
from hornbeam.learn.boosting.sparse import unpack_column
from hornbeam.learn.boosting.state import Limits, State, allocate, count_in, curvature_in
from hornbeam.learn.boosting.tasks import (
    BEGIN,
    GATHER,
    LABEL,
    PARTITION,
    SEARCH,
    help_until_dismissed,
    run_phase,
)
from hornbeam.learn.heap import move_best_last, sift_up
from hornbeam.learn.sorting import item_of
from hornbeam.model.tree import Tree
from hornbeam.runtime.arrays import copy_records, with_room
from hornbeam.runtime.jit import Record, inline, kernel_of_one_signature, routine
from hornbeam.runtime.random import draw, draw_below
from hornbeam.runtime.reference import by_reference
from hornbeam.runtime.team import helpers


class HistogramGrower:
    """Grows trees on whatever `residuals` and `curvatures` hold, and leaves each row's leaf in `ends`."""

    def __init__(self, bins: Bins, limits: Limits, directions: np.ndarray, team_size: int) -> None:
        self._state = allocate(bins, limits, directions, team_size)
        self.residuals = self._state.residuals
        self.curvatures = self._state.curvatures
        self.ends = self._state.ends

    @contextlib.contextmanager
    def team(self) -> Iterator[None]:
        """Let the helpers join in every tree that is grown within this block."""
        state = self._state
        with helpers(state.board, len(state.spans), lambda member: _work(state, member, 0)):
            yield

    def grow(self, seed: int) -> Tree:
        """A tree of Newton steps, whose nodes weigh their rows and whose impurities add up its gains."""
        while not _work(self._state, 0, seed):  # Helpers never touch the pairs, so they need not know.
            self._state = with_room_for_a_split(self._state)
        return copy_tree(self._state)


def with_room_for_a_split(state: State) -> State:
    return state._replace(pairs=with_room(state.pairs, state.job["n_pairs"][0] + len(state.goes_right)))


@kernel_of_one_signature
def _work(fields: State, member: int, seed: int) -> bool:
    """Member 0 grows a tree, or returns False to go on when its pairs have more room. The others help."""
    state = by_reference(fields)
    if member:
        help_until_dismissed(state, member)
        return True
    job, pending, root = state.job[0], state.pending, state.pending[0]
    if not job.n_waiting:
        begin_tree(state, seed, *measure(state.residuals, state.curvatures))
        run_phase(state, BEGIN)
        for spans in state.spans:
            root.residual, root.packed = root.residual + spans[1, 0], root.packed + spans[1, 1]
        _search_pending(state, 1)
    while job.n_waiting and job.n_nodes < len(state.nodes):
        if job.n_pairs + len(state.goes_right) > len(state.pairs):
            return False
        if state.heap[0].histogram < 0:  # It was dropped to save memory.
            state.heap[0].histogram, job.n_filling = take_histogram(state), 1
            pending[0] = state.heap[0]
            run_phase(state, GATHER)
            run_phase(state, SEARCH)
        split_best(state)
        if len(state.bins.stored.zero_bins):
            unpack_column(state, job.column, job.splitting)
        run_phase(state, PARTITION)
        _search_pending(state, 2)
    run_phase(state, LABEL)
    finish_tree(state)
    return True


@routine
def _search_pending(state: State, n_pending: int) -> None:
    any_open = open_pending(state, n_pending)
    if any_open:
        run_phase(state, SEARCH)
    queue_pending(state, any_open)


@inline
def begin_tree(state: State, seed: int, size: float, square: float, total: float) -> None:
    """Choose units, powers of two, in which no sum overflows, and make an empty root the pending bud."""
    job, root = state.job[0], state.pending[0]
    job.residual_unit = _power_of_two_below(max(size, 1e-250)) * 2.0**-60
    job.curvature_unit = _power_of_two_below(total) * 2.0 ** (state.limits.count_bits - 61)
    job.noise, job.seed, job.n_nodes, job.n_pairs, job.n_free = square / total, seed, 1, 0, len(state.free)
    for place in range(len(state.free)):
        state.free[place] = len(state.free) - 1 - place
    root.node = root.depth = root.residual = root.packed = 0
    root.floor, root.ceiling = -np.inf, np.inf


@inline
def finish_tree(state: State) -> None:
    nodes, state.job[0].n_waiting = state.nodes, 0
    for index in range(state.job[0].n_nodes - 1, -1, -1):  # So far a node's impurity is its own gain.
        node = nodes[index]
        for child in range(node.first_child, node.first_child + node.n_children):
            node.impurity += nodes[child].impurity * nodes[child].weight
        node.impurity /= node.weight


def copy_tree(state: State) -> Tree:
    job = state.job[0]
    nodes, steps = copy_records(state.nodes[: job["n_nodes"]]), state.steps[: job["n_nodes"], None].copy()
    return Tree(nodes, steps, state.pairs[: job["n_pairs"]].copy())


@inline
def _power_of_two_below(number: float) -> float:
    return np.int64(np.float64(number).view(np.int64) >> 52 << 52).view(np.float64)


@inline
def take_histogram(state: State) -> int:
    state.job[0].n_free -= 1
    return state.free[state.job[0].n_free]


@inline
def clear_split(node: Record) -> None:
    node.threshold = node.impurity = node.column = node.first_child = node.n_children = 0
    node.first_pair = node.n_pairs = node.unlisted_slot = node.missing_slot = node.saw_missing = 0


@inline
def open_pending(state: State, n_pending: int) -> bool:
    """Make leaves of the pending buds, and draw their columns. Returns whether any is to be searched."""
    job, limits, columns, any_open = state.job[0], state.limits, state.bins.columns, False
    for turn in range(n_pending):
        bud = state.pending[turn]
        node, n_rows = state.nodes[bud.node], count_in(state, bud.packed)
        node.n_rows = node.weight = n_rows
        clear_split(node)
        state.steps[bud.node] = step_of(state, bud, bud.residual, bud.packed)
        is_open = (
            n_rows >= 2 * limits.min_leaf_rows
            and bud.depth < limits.max_depth
            and job.n_nodes < len(state.nodes)
        )
        any_open |= is_open
        wanted, seed = limits.max_features * is_open, draw(job.seed, bud.node)
        for place in range(len(columns)):
            left = len(columns) - place
            state.drawn[turn, place] = wanted >= left or (
                wanted > 0 and draw_below(seed, place, left) < wanted
            )
            wanted -= state.drawn[turn, place]
    state.pending[0].histogram, job.n_filling = take_histogram(state), n_pending
    return any_open


@inline
def queue_pending(state: State, any_open: bool) -> None:
    """Add the pending buds that can be split to the heap."""
    job, columns = state.job[0], state.bins.columns
    for turn in range(job.n_filling):
        bud, best = state.pending[turn], 0
        for place in range(len(columns) * any_open):
            found = state.found[place, turn]
            tied = (
                found | CUT_MASK == best | CUT_MASK
                and best > 0
                and columns[place].position < columns[bud.column].position
            )
            if found > best | CUT_MASK or tied:
                best, bud.column = found, place
        bud.gain, bud.cut = gain_of(best), cut_of(best)
        unsplit = (bud.residual * job.residual_unit) ** 2 / curvature_in(state, bud.packed)
        splittable = bud.gain > 1e-12 * unsplit  # Otherwise the gain is only rounding.
        if not splittable or job.n_free < 2:  # Two must stay free for the next split.
            state.free[job.n_free], bud.histogram = bud.histogram, -1
            job.n_free += 1
        if splittable:
            state.heap[job.n_waiting] = bud
            sift_up(state.heap, job.n_waiting)
            job.n_waiting += 1


@inline
def split_best(state: State) -> None:
    job = state.job[0]
    job.n_waiting -= 1
    move_best_last(state.heap, job.n_waiting)
    split(state, state.heap[job.n_waiting])


@inline
def split(state: State, bud: Record) -> None:
    """Describe a bud's split in its node and in `goes_right`, and make its children the pending buds."""
    job, node, column = state.job[0], state.nodes[bud.node], state.bins.columns[bud.column]
    cells, goes_right = state.histograms[bud.histogram, 2 * column.first_bin :], state.goes_right
    node.column, node.first_child, node.n_children, node.impurity = column.position, job.n_nodes, 2, bud.gain
    node.saw_missing = column.has_missing and cells[1] != 0
    job.splitting, job.column, job.n_nodes = bud.node, bud.column, job.n_nodes + 2
    if column.categorical:
        residual, packed = _list_categories(state, bud, node)
    else:
        last, missing_left = bud.cut >> 1, bud.cut & 1
        residual, packed = cells[2 * last], cells[2 * last + 1]
        only_missing_right = packed == bud.packed
        last = column.n_bins - 1 if only_missing_right else last
        if node.saw_missing and not missing_left:
            residual, packed = residual - cells[0], packed - cells[1]
        heavier = 2 * count_in(state, packed) < count_in(state, bud.packed)
        node.threshold = state.bins.meanings[column.first_bin + last]
        node.missing_slot = 1 - missing_left if node.saw_missing else heavier
        for bin in range(column.n_bins):
            goes_right[bin] = bin > last
        goes_right[0] = node.missing_slot if column.has_missing else 0

    right_is_smaller = 2 * count_in(state, packed) > count_in(state, bud.packed)
    sums = (residual, packed), (bud.residual - residual, bud.packed - packed)
    between = (step_of(state, bud, *sums[0]) + step_of(state, bud, *sums[1])) / 2
    for slot in range(2):
        state.pending[slot ^ right_is_smaller] = bud
        child, rises = state.pending[slot ^ right_is_smaller], state.directions[bud.column] * (2 * slot - 1)
        child.node, child.depth = node.first_child + slot, bud.depth + 1
        child.residual, child.packed = sums[slot]
        child.floor = between if rises > 0 else bud.floor
        child.ceiling = between if rises < 0 else bud.ceiling


@inline
def _list_categories(state: State, bud: Record, node: Record) -> tuple[int, int]:
    """Send the chosen run of categories left, and write their pairs. Returns the left child's cell."""
    job, column, goes_right = state.job[0], state.bins.columns[bud.column], state.goes_right
    cells = state.histograms[bud.histogram, 2 * column.first_bin :]
    n, residual, packed = order_categories(state, bud, bud.column, 0), 0, 0
    for bin in range(column.n_bins):
        goes_right[bin] = 1
    for i in range((bud.cut >> 1) + 1):
        bin = item_of(state.scratch.entries[0, n - 1 - i if bud.cut & 1 else i])
        own = cell_of(cells, bin)
        goes_right[bin], residual, packed = 0, residual + own[0], packed + own[1]
    node.threshold, node.unlisted_slot, node.first_pair = np.nan, 1, job.n_pairs
    node.missing_slot = goes_right[0] if column.has_missing else 1
    for bin in range(column.has_missing, column.n_bins - 1):
        state.pairs[job.n_pairs].category = state.bins.meanings[column.first_bin + bin]
        state.pairs[job.n_pairs].slot = 0
        job.n_pairs += 1 - goes_right[bin]
    node.n_pairs = job.n_pairs - node.first_pair
    if not node.n_pairs:  # The run is the missing values alone: "is missing" has them on the right.
        node.threshold, node.missing_slot, node.unlisted_slot, node.first_pair = np.inf, 1, 0, 0
        for bin in range(column.n_bins):
            goes_right[bin] ^= 1
        return bud.residual - residual, bud.packed - packed
    return residual, packed
