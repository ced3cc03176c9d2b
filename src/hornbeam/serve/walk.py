"""The walk through packed trees of any size: which rows go through which trees, and when.

All of a block's rows go through as many trees as the cache holds, and then through the next trees. If only their
classes are wanted, the rows whose vote is certain leave on the way.
"""

from typing import NamedTuple

import numpy as np

from hornbeam.runtime.jit import inline, kernel, signed
from hornbeam.runtime.lanes import lane_numbers
from hornbeam.runtime.simd import load_octet, store, stretch, take
from hornbeam.serve.blocks import MOST_ROWS, Block, idle_or_new
from hornbeam.serve.packed import Packed
from hornbeam.serve.results import Delivery, Results, deliver, keep_undecided, make_delivery
from hornbeam.serve.walkers import WALKERS, Party, Walkers, descend, make_walkers

_CACHED_NODES = 2**16
_CACHED_ROW_BYTES = 2**17
_FEWEST_ROWS_TOGETHER = 32
_NO_NODES = np.empty((0, 0), np.uint32)


class Starts(NamedTuple):
    """Where a block's rows begin."""

    depths: np.ndarray  # By tree: the levels below there, for the mean row.
    nodes: np.ndarray = _NO_NODES  # (trees, rows). Empty for the roots.


class _Room(NamedTuple):
    walkers: Walkers
    rows: np.ndarray  # Those of the block that have more trees to go through.
    delivery: Delivery


class Walk:
    """Any number of threads may share one."""

    def __init__(self, packed: Packed) -> None:
        self.packed = packed
        self.roots = Starts(packed.depths)
        self._idle: list[_Room] = []

    def run(self, block: Block, starts: Starts, results: Results) -> None:
        room = idle_or_new(self._idle, _make_room)
        _walk(self.packed, block, starts, room, results)
        self._idle.append(room)


def _make_room() -> _Room:
    return _Room(make_walkers(), np.empty(MOST_ROWS + 8, np.uint32), make_delivery(WALKERS))


def cost_of_walking(depths: np.ndarray) -> float:
    """In cycles, for one row through trees of these mean depths."""
    return float(4 * depths.sum() + 15 * len(depths))


@kernel
def _walk(packed: Packed, block: Block, starts: Starts, room: _Room, results: Results) -> None:
    n_trees = len(packed.trees)
    n_rows = block.n_rows
    for place in range(n_rows + 8):  # The last row fills up the last vector.
        room.rows[place] = min(place, n_rows - 1)
    # No vote is certain before half the trees have spoken, and a count takes as long as a tree for every few classes.
    between_counts = 1 + n_trees // 16 + results.sums.shape[1] // 8
    next_count = min(n_trees // 2 + between_counts, n_trees) if results.stops_early else n_trees
    # Rows so wide that they would not stay in the cache go a few at a time, through several trees at once.
    cached_rows = _CACHED_ROW_BYTES // (block.row_step * block.cells.itemsize + 1)
    most_together = min(max(cached_rows, _FEWEST_ROWS_TOGETHER, WALKERS // n_trees), WALKERS)
    stop = 0
    while stop < n_trees and n_rows:
        rows_together = min(n_rows, most_together)
        trees_together = WALKERS // rows_together
        first = stop
        stop = min(first + trees_together, next_count)
        while stop < next_count and packed.roots[stop + 1] - packed.roots[first] < _CACHED_NODES:
            stop += 1
        for done in range(0, n_rows, rows_together):
            rows = room.rows[done:]
            for tree in range(first, stop, trees_together):
                party = Party(
                    tree, min(trees_together, stop - tree), min(rows_together, n_rows - done), results.follows
                )
                _set_out(packed, block, starts, room.walkers, party, rows)
                descend(packed, block, room.walkers, party, max(signed(starts.depths[tree] + 0.25), 1))
                _hand_over(packed, room, party, rows, results)
        if stop == next_count < n_trees:
            n_rows = keep_undecided(results.sums, room.rows[:n_rows], n_trees - stop)
            next_count = min(next_count + between_counts, n_trees)


@inline
def _set_out(
    packed: Packed, block: Block, starts: Starts, walkers: Walkers, party: Party, rows: np.ndarray
) -> None:
    for member in range(party.n_trees):
        tree = party.first_tree + member
        for first in range(0, party.n_rows, 8):
            eight = load_octet(rows, first)
            nodes = take(starts.nodes[tree], 0, eight) if len(starts.nodes) else eight & 0
            walker = member * party.n_rows + first
            store(walkers.at, walker, packed.roots[tree] + nodes)
            store(walkers.offsets, walker, eight * block.row_step)
            store(walkers.numbers, walker, walker + lane_numbers())


@inline
def _hand_over(packed: Packed, room: _Room, party: Party, rows: np.ndarray, results: Results) -> None:
    for member in range(party.n_trees):
        tree = party.first_tree + member
        ends = stretch(room.walkers.ends, member * party.n_rows, party.n_rows)
        root = packed.roots[tree]
        for i in range(len(ends)):
            ends[i] -= root
        deliver(packed.trees, tree, packed.nodes[root:], 0, rows, ends, room.delivery, results)
