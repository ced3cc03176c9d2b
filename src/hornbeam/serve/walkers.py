"""The steps of many rows through packed trees.

One row's walk is a chain of loads, each waiting on the last, with a branch that cannot be predicted. So hundreds of
walkers take their steps in turn, eight to a vector and without branching, and a leaf steps to itself.

A turn is a few short passes over the walkers, since a processor overlaps the loads of a short loop best. All fetch
their nodes, and then all step as if these were plain thresholds. Where a model needs it, further passes put right
the walkers at categories, and those that must be referred to the tree.
"""

from typing import NamedTuple

import numpy as np

from hornbeam.runtime.arrays import aligned
from hornbeam.runtime.bits import count_ones, trailing_zeros
from hornbeam.runtime.jit import inline, unsigned
from hornbeam.runtime.lanes import Lanes, bits_of, convert, octet, where
from hornbeam.runtime.simd import load_octet, store, take, take_of_eight
from hornbeam.serve.blocks import Block
from hornbeam.serve.direct import next_node
from hornbeam.serve.packed import (
    REFER_CATEGORY,
    Packed,
    column_of,
    distance_of,
    is_lookup,
    is_referred,
    sends_missing_right,
)

WALKERS = 256
_SET_BITS_FIRST = (
    np.argsort(np.arange(256)[:, None] >> np.arange(8) & 1 == 0, kind="stable").astype(np.int32).ravel()
)
"""For each byte, the places of its eight bits, those that are set first."""


class Walkers(NamedTuple):
    """A walker for each of some rows and trees: many rows through one tree, or a few through many."""

    at: np.ndarray  # Its node.
    offsets: np.ndarray  # Of its row among the cells.
    numbers: np.ndarray  # Its place in `ends`.
    ends: np.ndarray  # By tree and then row, with a spare place at WALKERS.
    # Of this turn.
    parents: np.ndarray  # The node that it steps from.
    tests: np.ndarray
    marks: np.ndarray
    places: np.ndarray  # Of its value among the cells.
    value_bits: np.ndarray  # Rounded to a float32.
    words: np.ndarray  # The place of its category in the tables,
    shifts: np.ndarray  # and in that word.
    # The same memory as `marks` and `value_bits`, as floats.
    thresholds: np.ndarray
    values: np.ndarray
    set_bits_first: np.ndarray


class Party(NamedTuple):
    """The walkers that set out together: the same number of rows for each of some trees."""

    first_tree: int
    n_trees: int
    n_rows: int
    follows: bool  # As in `Results`.


def make_walkers() -> Walkers:
    room = aligned(11 * (WALKERS + 16), np.uint32, np.zeros).reshape(11, -1)
    integers = dict(zip(Walkers._fields, room, strict=False))
    return Walkers(
        **integers,
        thresholds=integers["marks"].view(np.float32),
        values=integers["value_bits"].view(np.float32),
        set_bits_first=_SET_BITS_FIRST,
    )


@inline
def descend(packed: Packed, block: Block, walkers: Walkers, party: Party, stride: int) -> None:
    """Fill in `walkers.ends`. After `stride` steps, and then every few, the walkers that have arrived drop out."""
    n_walkers = party.n_trees * party.n_rows
    later_stride = stride // 6 + 2
    while n_walkers:
        # Walkers of no tree fill up the last vector.
        store(walkers.at, n_walkers, octet(len(packed.nodes) - 1))
        store(walkers.offsets, n_walkers, octet(0))
        store(walkers.numbers, n_walkers, octet(WALKERS))
        for _ in range(stride):
            _fetch_nodes(packed, block, walkers, n_walkers)
            _step(packed, block, walkers, n_walkers)
            if len(packed.tables) > 1:
                _look_up_categories(packed, walkers, n_walkers)
            if packed.refers or block.cells.itemsize > 4:
                _refer_doubts(packed, block, walkers, party, n_walkers)
        n_walkers = _drop_arrived(packed, walkers, n_walkers)
        stride = later_stride


@inline
def _fetch_nodes(packed: Packed, block: Block, walkers: Walkers, n_walkers: int) -> None:
    for first in range(0, n_walkers, 8):
        nodes = take(packed.nodes, 0, load_octet(walkers.at, first))
        tests = convert(nodes, np.int32)
        store(walkers.tests, first, tests)
        store(walkers.marks, first, nodes >> 32)
        places = column_of(packed, tests) * block.column_step
        store(walkers.places, first, load_octet(walkers.offsets, first) + places)
    if block.column_step:
        return
    for first in range(0, n_walkers, 8):
        places = take(block.places, 0, column_of(packed, load_octet(walkers.tests, first)))
        store(walkers.places, first, load_octet(walkers.offsets, first) + places)


@inline
def _step(packed: Packed, block: Block, walkers: Walkers, n_walkers: int) -> None:
    for first in range(0, n_walkers, 8):
        values = convert(take(block.cells, 0, load_octet(walkers.places, first)), np.float32)
        tests = load_octet(walkers.tests, first)
        parents = load_octet(walkers.at, first)
        is_above = values > load_octet(walkers.thresholds, first)
        goes_right = is_above | ((values != values) & sends_missing_right(tests))
        store(walkers.at, first, parents + distance_of(packed, tests) + convert(goes_right, np.int32))
        store(walkers.parents, first, parents)
        store(walkers.values, first, values)


@inline
def _look_up_categories(packed: Packed, walkers: Walkers, n_walkers: int) -> None:
    """Those with a category go back to the first child, and all add what the tables say. The others read a 0."""
    for first in range(0, n_walkers, 8):
        marks = load_octet(walkers.marks, first)
        values = load_octet(walkers.values, first)
        looks_up = is_lookup(load_octet(walkers.tests, first)) & (values == values)
        codes = convert(where(looks_up, values, 0.0), np.int32)
        bits = codes << (marks & 1) * 4
        store(walkers.words, first, where(looks_up, (marks >> 1) + (bits >> 5), 0))
        store(walkers.shifts, first, bits & 31)
        children = where(looks_up, _first_children(packed, walkers, first), load_octet(walkers.at, first))
        store(walkers.at, first, children)
    for first in range(0, n_walkers, 8):
        words = take(packed.tables, 0, load_octet(walkers.words, first))
        is_wide = (load_octet(walkers.marks, first) & 1) != 0
        branches = (words >> load_octet(walkers.shifts, first)) & where(is_wide, octet(REFER_CATEGORY), 1)
        store(walkers.at, first, load_octet(walkers.at, first) + branches)


@inline
def _first_children(packed: Packed, walkers: Walkers, first: int) -> Lanes:
    return load_octet(walkers.parents, first) + distance_of(packed, load_octet(walkers.tests, first))


@inline
def _refer_doubts(packed: Packed, block: Block, walkers: Walkers, party: Party, n_walkers: int) -> None:
    """Take again, by asking the tree, each step that the packed node may have got wrong."""
    for first in range(0, n_walkers, 8):
        values = load_octet(walkers.values, first)
        apart = load_octet(walkers.value_bits, first) - load_octet(walkers.marks, first)
        doubts = bits_of((apart >= -1) & (apart <= 1))
        if doubts:  # Beside the threshold, but no matter unless it was rounded.
            doubts &= bits_of(take(block.cells, 0, load_octet(walkers.places, first)) != values)
            doubts &= bits_of(values == values)
        if packed.refers:
            by_rule = is_referred(load_octet(walkers.tests, first), values != values)
            branches = load_octet(walkers.at, first) - _first_children(packed, walkers, first)
            doubts |= bits_of(by_rule | (branches == REFER_CATEGORY))
        while doubts:
            _refer(packed, block, walkers, party, first + trailing_zeros(doubts))
            doubts &= doubts - 1


@inline
def _refer(packed: Packed, block: Block, walkers: Walkers, party: Party, walker: int) -> None:
    """A walker that ends at a split is put aside."""
    number = walkers.numbers[walker]
    tree = party.first_tree + number // party.n_rows
    root = packed.roots[tree]
    parent = walkers.parents[walker]
    child = root + next_node(packed.trees[tree], parent - root, block, walkers.offsets[walker], party.follows)
    if child == parent:
        walkers.ends[number] = parent
        walkers.numbers[walker] = WALKERS
        child = len(packed.nodes) - 1
    walkers.at[walker] = child


@inline
def _drop_arrived(packed: Packed, walkers: Walkers, n_walkers: int) -> int:
    """Note where each walker is, and move those at a split to the front. Returns how many these are."""
    at = walkers.at
    for first in range(0, n_walkers, 8):
        store(walkers.tests, first, take(packed.nodes, 0, load_octet(at, first)))
    for walker in range(unsigned(n_walkers)):
        walkers.ends[walkers.numbers[walker]] = at[walker]
    n_left = 0
    for first in range(0, n_walkers, 8):
        kept = bits_of(load_octet(walkers.tests, first) != 0)
        order = load_octet(walkers.set_bits_first, 8 * kept)
        store(at, n_left, take_of_eight(at, first, order))
        store(walkers.offsets, n_left, take_of_eight(walkers.offsets, first, order))
        store(walkers.numbers, n_left, take_of_eight(walkers.numbers, first, order))
        n_left += count_ones(kept)
    return n_left
