"""The walk through packed trees of any size.

One row's walk is a chain of loads, each waiting on the last, with a branch that cannot be predicted. So
hundreds of walkers take their steps in turn, by arithmetic and not by branching, and a leaf steps to itself.
"""

import numpy as np

from hornbeam.runtime.jit import inline, kernel, routine, signed, unsigned
from hornbeam.serve.blocks import Block
from hornbeam.serve.packed import COLUMN, LEAF, LOOKUP, MISSING_RIGHT, Packed, Results, deliver, number_in

_WALKERS = 512
_LONGEST_LATER_STRIDE = 6
_CACHED_NODES = 2**15


def walk(packed: Packed, block: Block, results: Results) -> None:
    _walk(packed, block, np.empty((4, _WALKERS), np.uint32), results)


@kernel
def _walk(packed: Packed, block: Block, walkers: np.ndarray, results: Results) -> None:
    """Some rows go through all the trees that the cache can hold, and then the next rows do."""
    n_trees, roots, stop = len(packed.roots), packed.roots, 0
    rows_together = min(block.n_rows, _WALKERS, 2**31 // (block.row_step + 1))
    trees_together = _WALKERS // rows_together
    while stop < n_trees:
        start, stop = stop, min(stop + trees_together, n_trees)
        while stop < n_trees and roots[min(stop + 1, n_trees - 1)] - roots[start] < _CACHED_NODES:
            stop += 1
        for first_row in range(0, block.n_rows, rows_together):
            rows = range(first_row, min(first_row + rows_together, block.n_rows))
            for first_tree in range(start, stop, trees_together):
                trees = range(first_tree, min(first_tree + trees_together, stop))
                _walk_together(packed, block, walkers, trees, rows, results)


@inline
def _walk_together(
    packed: Packed, block: Block, walkers: np.ndarray, trees: range, rows: range, results: Results
) -> None:
    """A walker for each row and tree: many rows through one tree, or a few through many."""
    at, offsets, names, ends = walkers[0], walkers[1], walkers[2], walkers[3]
    n_rows, row_step, n = len(rows), unsigned(block.row_step), unsigned(0)
    for tree in trees:
        root = packed.roots[tree]
        for row in range(unsigned(n_rows)):
            at[n + row], offsets[n + row], names[n + row] = root, row * row_step, n + row
        n += unsigned(n_rows)
    cells = block.cells[rows.start * block.row_step :]
    _descend(packed, block, cells, walkers, signed(n), packed.strides[trees.start])
    for tree in trees:
        deliver(packed, tree, ends[(tree - trees.start) * n_rows :][:n_rows], rows.start, results)


@routine
def _descend(
    packed: Packed, block: Block, cells: np.ndarray, walkers: np.ndarray, n: int, stride: int
) -> None:
    at, offsets, names, ends = walkers[0], walkers[1], walkers[2], walkers[3]
    while n:
        for _ in range(stride):
            if len(packed.bits) > 1:
                _advance(packed, cells, block.places, at, offsets, n, True, True)
            elif block.may_lack_values:
                _advance(packed, cells, block.places, at, offsets, n, True, False)
            else:
                _advance(packed, cells, block.places, at, offsets, n, False, False)
        n_left = unsigned(0)
        for i in range(n):
            node, name = at[i], names[i]
            ends[name] = at[n_left] = node
            offsets[n_left], names[n_left] = offsets[i], name
            n_left += unsigned((packed.steps[node].test & LEAF) == 0)
        n, stride = signed(n_left), min(stride // 4 + 2, _LONGEST_LATER_STRIDE)


@inline
def _advance(
    packed: Packed,
    cells: np.ndarray,
    places: np.ndarray,
    at: np.ndarray,
    offsets: np.ndarray,
    n: int,
    missing: bool,
    lookups: bool,
) -> None:
    """Take every walker a step down. The flags are constants, so what they leave out costs nothing."""
    for i in range(n):
        step = packed.steps[at[i]]
        value = cells[offsets[i] + places[step.test & COLUMN]]
        right = value > step.threshold
        if missing:
            right |= (value != value) & (step.test >= MISSING_RIGHT)
        if lookups:
            looked_up = ((step.test & LOOKUP) > 0) & (value == value)
            bit = (number_in(packed, at[i]) * 32 + signed(value)) * looked_up
            right |= packed.bits[unsigned(bit >> 5)] >> (bit & 31) & 1 > 0
        at[i] = step.left + right
