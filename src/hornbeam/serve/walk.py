"""The walk through packed trees of any size.

One row's walk is a chain of loads, each waiting on the last, with a branch that cannot be predicted. So
hundreds of walkers take their steps in turn, by arithmetic and not by branching, and a leaf steps to itself.
Each turn first fetches what every walker needs, and then does the arithmetic for many at once, on vectors.
"""

from typing import NamedTuple

import numpy as np

from hornbeam.runtime.jit import inline, kernel, routine, signed, unsigned
from hornbeam.serve.blocks import Block, aligned_zeros
from hornbeam.serve.direct import next_node
from hornbeam.serve.packed import (
    LOOKUP,
    REFER_ALL,
    REFER_CATEGORY,
    RIGHT,
    Packed,
    column_of,
    distance_of,
    mark_of,
    rule_of,
    threshold_of,
    word,
)
from hornbeam.serve.results import Results, deliver

_WALKERS = 512
_LONGEST_LATER_STRIDE = 6
_CACHED_NODES = 2**16


class _Walkers(NamedTuple):
    """A walker for each of some rows and trees: many rows through one tree, or a few through many."""

    at: np.ndarray
    offsets: np.ndarray  # Of its row among the cells.
    names: np.ndarray  # Its place in `ends`.
    ends: np.ndarray  # By tree and then row, with a spare place at _WALKERS.
    steps: np.ndarray  # What this turn has fetched.
    values: np.ndarray
    bits: np.ndarray  # Its place in the tables, and then the word there.
    referred: np.ndarray
    first_tree: int
    first_row: int
    n_rows: int


def walk(packed: Packed, block: Block, results: Results) -> None:
    room = aligned_zeros((8, _WALKERS + 16), np.uint64)
    _walk(packed, block, room.view(np.uint32), room[6], room[7].view(block.cells.dtype), results)


@kernel
def _walk(
    packed: Packed, block: Block, room: np.ndarray, steps: np.ndarray, values: np.ndarray, results: Results
) -> None:
    """Some rows go through all the trees that the cache can hold, and then the next rows do."""
    n_trees, roots, stop = len(packed.trees), packed.roots, 0
    rows_together = min(block.n_rows, _WALKERS, 2**31 // (block.row_step + 1))
    trees_together = _WALKERS // rows_together
    while stop < n_trees:
        start, stop = stop, min(stop + trees_together, n_trees)
        while stop < n_trees and roots[stop + 1] - roots[start] < _CACHED_NODES:
            stop += 1
        for first_row in range(0, block.n_rows, rows_together):
            n_rows = min(rows_together, block.n_rows - first_row)
            for first_tree in range(start, stop, trees_together):
                walkers = _Walkers(
                    room[0],
                    room[1],
                    room[2],
                    room[3],
                    steps,
                    values,
                    room[4],
                    room[5],
                    first_tree,
                    first_row,
                    n_rows,
                )
                _walk_together(packed, block, walkers, min(first_tree + trees_together, stop), results)


@inline
def _walk_together(packed: Packed, block: Block, walkers: _Walkers, stop: int, results: Results) -> None:
    n_rows, row_step, n = unsigned(walkers.n_rows), unsigned(block.row_step), unsigned(0)
    for tree in range(walkers.first_tree, stop):
        root = packed.roots[tree]
        for row in range(n_rows):
            walkers.at[n + row] = root
            walkers.offsets[n + row] = row * row_step
            walkers.names[n + row] = n + row
        n += n_rows
    _descend(packed, block, walkers, signed(n), results.follows)
    for tree in range(walkers.first_tree, stop):
        root, first = packed.roots[tree], (tree - walkers.first_tree) * walkers.n_rows
        ends = walkers.ends[first : first + walkers.n_rows]
        for row in range(n_rows):
            ends[row] -= root
        deliver(packed.trees[tree], tree, packed.steps[root:], ends, walkers.first_row, results)


@routine
def _descend(packed: Packed, block: Block, walkers: _Walkers, n: int, follows: bool) -> None:
    """After most of the usual depth, and then every few steps, the walkers that have arrived drop out."""
    at, offsets, names = walkers.at, walkers.offsets, walkers.names
    cells, stride = block.cells[walkers.first_row * block.row_step :], packed.depths[walkers.first_tree]
    stride -= stride // 5
    while n:
        for _ in range(stride):
            for i in range(n):
                walkers.steps[i] = step = packed.steps[at[i]]
                walkers.values[i] = cells[offsets[i] + block.places[column_of(packed, step)]]
            if len(packed.tables) > 1:
                _fetch_bits(packed, walkers, n)
                any_referred = _advance(packed, walkers, n, True)
            else:
                any_referred = _advance(packed, walkers, n, False)
            if any_referred:
                _refer(packed, block, walkers, n, follows)
        n_left = unsigned(0)
        for i in range(n):
            node, name = at[i], names[i]
            walkers.ends[name] = at[n_left] = node
            offsets[n_left], names[n_left] = offsets[i], name
            n_left += unsigned(word(packed.steps[node]) != 0)
        n, stride = signed(n_left), min(stride // 4 + 2, _LONGEST_LATER_STRIDE)


@inline
def _bit_of(step: int, value: float) -> int:
    """Where a category's slot is in the tables. For other steps and missing values it is bit 0, which is 0."""
    looks_up, mark = (word(step & unsigned(LOOKUP)) != 0) & (value == value), mark_of(step)
    code = word(np.int32(np.float32(value) if looks_up else np.float32(0)))
    bit = word(word(mark >> word(1)) << word(5)) + word(code << word(4) if mark & word(1) else code)
    return word(bit) if looks_up else word(0)


@inline
def _fetch_bits(packed: Packed, walkers: _Walkers, n: int) -> None:
    bits, words = walkers.bits, walkers.referred
    for i in range(n):
        bits[i] = _bit_of(walkers.steps[i], walkers.values[i])
    for i in range(n):
        words[i] = packed.tables[bits[i] >> word(5)]
    for i in range(n):
        bits[i] = words[i] >> word(bits[i] & word(31))


@inline
def _advance(packed: Packed, walkers: _Walkers, n: int, lookups: bool) -> bool:
    """Take every walker a step down, or flag it as referred. Returns whether any is."""
    any_referred = word(0)
    for i in range(n):
        step, value = walkers.steps[i], walkers.values[i]
        rounded, missing, rule = np.float32(value), value != value, rule_of(step)
        slot = word((rounded > threshold_of(step)) | (missing & (rule == RIGHT)))
        apart = word(np.float32(rounded).view(np.uint32) - mark_of(step) + word(1))
        doubtful = (apart <= 2) & ((rounded < value) | (rounded > value))
        referred = doubtful | (word(rule + word(missing)) >= REFER_ALL)
        if lookups:
            found = word(walkers.bits[i] & word(REFER_CATEGORY if mark_of(step) & word(1) else 1))
            slot = found if (word(step & unsigned(LOOKUP)) != 0) & ~missing else slot
            referred |= slot == REFER_CATEGORY
        walkers.referred[i] = referred
        any_referred = word(any_referred | word(referred))
        walkers.at[i] += word(word(distance_of(packed, step) + slot) * word(~referred))
    return any_referred != 0


@routine
def _refer(packed: Packed, block: Block, walkers: _Walkers, n: int, follows: bool) -> None:
    """Ask the trees themselves. A walker that ends here is put aside."""
    for i in range(n):
        name = walkers.names[i]
        if not walkers.referred[i]:
            continue
        tree, row = walkers.first_tree + name // walkers.n_rows, walkers.first_row + name % walkers.n_rows
        root = packed.roots[tree]
        child = root + next_node(packed.trees[tree], walkers.at[i] - root, block, row, follows)
        if child == walkers.at[i]:
            walkers.ends[name], walkers.names[i], child = child, _WALKERS, len(packed.steps) - 1
        walkers.at[i] = child
