"""A boosted tree's bookkeeping, wherever its rows are.

A *bud* is a leaf that may yet be split. It is *pending* while its histogram is made and searched, and then
waits in a heap, by gain.
"""

import numpy as np

from hornbeam.learn.boosting.search import CUT_MASK, cut_of, gain_of, step_of
from hornbeam.learn.boosting.state import State, count_in, curvature_in
from hornbeam.learn.heap import sift_up
from hornbeam.model.tree import Tree
from hornbeam.runtime.arrays import copy_records
from hornbeam.runtime.jit import Record, inline
from hornbeam.runtime.random import draw, draw_below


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
    job, limits, any_open = state.job[0], state.limits, False
    for turn in range(n_pending):
        bud = state.pending[turn]
        node, n_rows = state.nodes[bud.node], count_in(state, bud.packed)
        node.n_rows = node.weight = n_rows
        clear_split(node)
        state.steps[bud.node] = step_of(state, bud, bud.residual, bud.packed)
        has_room = bud.depth < limits.max_depth and job.n_nodes < len(state.nodes)
        is_open = has_room and n_rows >= 2 * limits.min_leaf_rows
        any_open |= is_open
        _draw_columns(draw(job.seed, bud.node), limits.max_features * is_open, state.drawn[turn])
    state.pending[0].histogram, job.n_filling = take_histogram(state), n_pending
    return any_open


@inline
def _draw_columns(seed: int, wanted: int, drawn: np.ndarray) -> None:
    """Each is drawn with the chance of those still wanted among those left."""
    for place in range(len(drawn)):
        left = len(drawn) - place
        drawn[place] = wanted >= left or (wanted > 0 and draw_below(seed, place, left) < wanted)
        wanted -= drawn[place]


@inline
def queue_pending(state: State, any_open: bool) -> None:
    """Add the pending buds that can be split to the heap."""
    job, columns = state.job[0], state.bins.columns
    for turn in range(job.n_filling):
        bud, best = state.pending[turn], 0
        for place in range(len(columns) * any_open):
            found = state.found[place, turn]
            tied = best > 0 and found | CUT_MASK == best | CUT_MASK
            if found > best | CUT_MASK or (tied and columns[place].position < columns[bud.column].position):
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
