"""The walk through packed trees of any size.

One row's walk is a chain of loads, each waiting on the last, with a branch that cannot be predicted. So
hundreds of walkers take their steps in turn, by arithmetic and not by branching, and a leaf steps to itself.
Each turn first fetches what every walker needs, and then does the arithmetic for many at once, on vectors.
"""

from typing import NamedTuple

import numpy as np

from hornbeam.runtime.arrays import aligned
from hornbeam.runtime.bits import count_ones
from hornbeam.runtime.jit import inline, kernel, routine, signed, unsigned, unsigned32
from hornbeam.runtime.lanes import bits_of, lanes
from hornbeam.runtime.simd import load_octet, store, stretch, take_of_eight
from hornbeam.serve.blocks import Block
from hornbeam.serve.direct import next_node
from hornbeam.serve.packed import (
    REFER_ALL,
    REFER_CATEGORY,
    RIGHT,
    Packed,
    column_of,
    distance_of,
    is_lookup,
    mark_of,
    rule_of,
    test_of,
)
from hornbeam.serve.results import Results, deliver

WALKERS = 512
_LONGEST_LATER_STRIDE = 6
_CACHED_NODES = 2**16
_SET_BITS_FIRST = (
    np.argsort(np.arange(256)[:, None] >> np.arange(8) & 1 == 0, kind="stable").astype(np.int32).ravel()
)
"""For each byte, the places of its eight bits, those that are set first."""


class Walkers(NamedTuple):
    """A walker for each of some rows and trees: many rows through one tree, or a few through many."""

    at: np.ndarray
    offsets: np.ndarray  # Of its row among the cells.
    numbers: np.ndarray  # Its place in `ends`.
    ends: np.ndarray  # By tree and then row, with a spare place at WALKERS.
    # What this turn has fetched. With a node's halves apart, a vector holds twice as many.
    marks: np.ndarray
    tests: np.ndarray
    values: np.ndarray
    bits: np.ndarray  # Its place in the tables, and then the word there.
    referred: np.ndarray
    set_bits_first: np.ndarray


class Start(NamedTuple):
    """Which trees and rows the walkers have."""

    first_tree: int
    first_row: int
    n_rows: int


def make_walkers(dtype: np.dtype) -> Walkers:
    """For cells of this type."""
    room = aligned(9 * (WALKERS + 16), np.uint64, np.zeros).reshape(9, -1)
    at, offsets, numbers, ends, marks, tests, bits, referred = room[1:].view(np.uint32)
    return Walkers(
        at, offsets, numbers, ends, marks, tests, room[0].view(dtype), bits, referred, _SET_BITS_FIRST
    )


def cost_of_walking(depths: np.ndarray) -> float:
    """In cycles, for one row through trees of these mean depths."""
    return float(6 * depths.sum() + 12 * len(depths))


@kernel
def walk(packed: Packed, block: Block, walkers: Walkers, results: Results) -> None:
    """Some rows go through all the trees that the cache can hold, and then the next rows do."""
    n_trees = len(packed.trees)
    roots = packed.roots
    rows_together = min(block.n_rows, WALKERS, 2**31 // (block.row_step + 1))
    trees_together = WALKERS // rows_together
    stop = 0
    while stop < n_trees:
        first = stop
        stop = min(stop + trees_together, n_trees)
        while stop < n_trees and roots[stop + 1] - roots[first] < _CACHED_NODES:
            stop += 1
        for first_row in range(0, block.n_rows, rows_together):
            for first_tree in range(first, stop, trees_together):
                start = Start(first_tree, first_row, min(rows_together, block.n_rows - first_row))
                _walk_together(packed, block, walkers, start, min(first_tree + trees_together, stop), results)


@inline
def _walk_together(
    packed: Packed, block: Block, walkers: Walkers, start: Start, stop: int, results: Results
) -> None:
    n_rows = unsigned(start.n_rows)
    row_step = unsigned(block.row_step)
    n_walkers = unsigned(0)
    for tree in range(start.first_tree, stop):
        root = packed.roots[tree]
        for row in range(n_rows):
            walkers.at[n_walkers + row] = root
            walkers.offsets[n_walkers + row] = row * row_step
            walkers.numbers[n_walkers + row] = n_walkers + row
        n_walkers += n_rows
    depth = packed.depths[start.first_tree]
    descend(packed, block, walkers, start, signed(n_walkers), depth - depth // 5, results.follows)
    for tree in range(start.first_tree, stop):
        hand_over(packed, walkers, start, tree, results)


@inline
def hand_over(packed: Packed, walkers: Walkers, start: Start, tree: int, results: Results) -> None:
    """Deliver the ends of one tree's walkers."""
    root = packed.roots[tree]
    ends = stretch(walkers.ends, (tree - start.first_tree) * start.n_rows, start.n_rows)
    for row in range(unsigned(start.n_rows)):
        ends[row] -= root
    nodes = stretch(packed.nodes, root, packed.roots[tree + 1] - root)
    deliver(packed.trees[tree], tree, nodes, ends, start.first_row, results)


@routine
def descend(
    packed: Packed, block: Block, walkers: Walkers, start: Start, n_walkers: int, stride: int, follows: bool
) -> None:
    """After `stride` steps, and then every few, the walkers that have arrived drop out."""
    at = walkers.at
    offsets = walkers.offsets
    cells = block.cells[start.first_row * block.row_step :]
    while n_walkers:
        for _ in range(stride):
            for i in range(n_walkers):
                node = packed.nodes[at[i]]
                walkers.marks[i] = mark_of(node)
                walkers.tests[i] = test_of(node)
                walkers.values[i] = cells[offsets[i] + block.places[column_of(packed, node)]]
            if len(packed.tables) > 1:
                _fetch_bits(packed, walkers, n_walkers)
                any_referred = _advance(packed, walkers, n_walkers, True)
            else:
                any_referred = _advance(packed, walkers, n_walkers, False)
            if any_referred:
                _refer(packed, block, walkers, start, n_walkers, follows)
        n_walkers = _drop_arrived(packed, walkers, n_walkers)
        stride = min(stride // 4 + 2, _LONGEST_LATER_STRIDE)


@inline
def _drop_arrived(packed: Packed, walkers: Walkers, n_walkers: int) -> int:
    """Note where each walker is, and move those at a split to the front. Returns how many these are.

    Eight move at a time, so that the place of no store waits for a node to come from memory.
    """
    at = walkers.at
    numbers = walkers.numbers
    moving = walkers.referred
    for i in range(n_walkers):
        moving[i] = test_of(packed.nodes[at[i]])
    for i in range(n_walkers, n_walkers + 8):
        moving[i] = 0
        numbers[i] = WALKERS
    n_left = 0
    for first in range(0, n_walkers, 8):
        kept = bits_of(load_octet(moving, first) != 0)
        order = load_octet(walkers.set_bits_first, 8 * kept)
        own_numbers = lanes(load_octet(numbers, first))
        for lane in range(8):
            walkers.ends[unsigned(own_numbers[lane])] = at[unsigned(first + lane)]
        store(at, n_left, take_of_eight(at, first, order))
        store(walkers.offsets, n_left, take_of_eight(walkers.offsets, first, order))
        store(numbers, n_left, take_of_eight(numbers, first, order))
        n_left += count_ones(kept)
    return n_left


@inline
def _bit_of(mark: int, test: int, value: float) -> int:
    """Where a category's branch is in the tables. For other nodes and missing values it is bit 0, which is 0."""
    looks_up = is_lookup(test) & (value == value)
    code = unsigned32(np.int32(np.float32(value) if looks_up else np.float32(0)))
    first_bit = unsigned32(unsigned32(mark >> unsigned32(1)) << unsigned32(5))
    bit = first_bit + unsigned32(code << unsigned32(4) if mark & unsigned32(1) else code)
    return unsigned32(bit) if looks_up else unsigned32(0)


@inline
def _fetch_bits(packed: Packed, walkers: Walkers, n_walkers: int) -> None:
    bits = walkers.bits
    words = walkers.referred
    for i in range(n_walkers):
        bits[i] = _bit_of(walkers.marks[i], walkers.tests[i], walkers.values[i])
    for i in range(n_walkers):
        words[i] = packed.tables[bits[i] >> unsigned32(5)]
    for i in range(n_walkers):
        bits[i] = words[i] >> unsigned32(bits[i] & unsigned32(31))


@inline
def _advance(packed: Packed, walkers: Walkers, n_walkers: int, lookups: bool) -> bool:
    """Take every walker a step down, or flag it as referred. Returns whether any is."""
    any_referred = unsigned32(0)
    for i in range(n_walkers):
        mark = walkers.marks[i]
        test = walkers.tests[i]
        value = walkers.values[i]
        rounded = np.float32(value)
        missing = value != value
        rule = rule_of(test)
        branch = unsigned32((rounded > np.uint32(mark).view(np.float32)) | (missing & (rule == RIGHT)))
        apart = unsigned32(np.float32(rounded).view(np.uint32) - mark + unsigned32(1))
        doubtful = (apart <= 2) & ((rounded < value) | (rounded > value))
        referred = doubtful | (unsigned32(rule + unsigned32(missing)) >= REFER_ALL)
        if lookups:
            found = unsigned32(walkers.bits[i] & unsigned32(REFER_CATEGORY if mark & unsigned32(1) else 1))
            branch = found if is_lookup(test) & ~missing else branch
            referred |= branch == REFER_CATEGORY
        walkers.referred[i] = referred
        any_referred = unsigned32(any_referred | unsigned32(referred))
        walkers.at[i] += unsigned32(unsigned32(distance_of(packed, test) + branch) * unsigned32(~referred))
    return any_referred != 0


@routine
def _refer(
    packed: Packed, block: Block, walkers: Walkers, start: Start, n_walkers: int, follows: bool
) -> None:
    """Ask the trees themselves. A walker that ends here is put aside."""
    for i in range(n_walkers):
        if not walkers.referred[i]:
            continue
        number = walkers.numbers[i]
        tree = start.first_tree + number // start.n_rows
        row = start.first_row + number % start.n_rows
        root = packed.roots[tree]
        child = root + next_node(packed.trees[tree], walkers.at[i] - root, block, row, follows)
        if child == walkers.at[i]:
            walkers.ends[number] = child
            walkers.numbers[i] = WALKERS
            child = len(packed.nodes) - 1
        walkers.at[i] = child
