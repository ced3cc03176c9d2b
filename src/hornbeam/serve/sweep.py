"""Prediction through small trees, by putting every question to every row.

That is several times the comparisons of a walk, but on neighbouring rows of one column, so that a vector
instruction makes many at once. Children come after their parent, so one pass over the nodes is enough.
"""

import numpy as np

from hornbeam.runtime.jit import inline, kernel, signed, unsigned
from hornbeam.serve.blocks import Block
from hornbeam.serve.packed import COLUMN, LEAF, LOOKUP, MISSING_RIGHT, Packed, Results, deliver, number_in

ROWS_A_SWEEP = 128


class Sweeper:
    def __init__(self, packed: Packed, used: list[int], n_levels: list[int]) -> None:
        self._packed, self._used = packed, np.array(used, np.int64)
        # Each one's place among the used, and words of bits.
        self._columns = np.zeros((len(n_levels), 2), np.int64)
        self._columns[self._used, 0], self._columns[:, 1] = np.arange(len(used)), np.array(n_levels) // 32 + 1

    @staticmethod
    def pays(packed: Packed, used: list[int]) -> bool:
        """Whether it beats the walk, by their costs in cycles a row, with 256-bit vectors."""
        n_passes, n_trees = len(packed.steps) // 2 + 2 * len(packed.bits), len(packed.roots)
        return 0.3 * n_passes + 3 * len(used) < 4 * packed.strides.sum() + 8 * n_trees

    def sweep(self, block: Block, results: Results) -> None:
        cells, at = np.zeros((len(self._used), ROWS_A_SWEEP)), np.empty(ROWS_A_SWEEP, np.int64)
        _sweep(self._packed, block, self._used, self._columns, cells, at, results)


@kernel
def _sweep(
    packed: Packed,
    block: Block,
    used: np.ndarray,
    columns: np.ndarray,
    cells: np.ndarray,
    at: np.ndarray,
    results: Results,
) -> None:
    n_trees, row_step = len(packed.roots), unsigned(block.row_step)
    for first_row in range(0, block.n_rows, ROWS_A_SWEEP):
        n_rows = min(ROWS_A_SWEEP, block.n_rows - first_row)
        for place in range(len(used)):
            source = block.cells[first_row * block.row_step + signed(block.places[used[place]]) :]
            for row in range(unsigned(n_rows)):
                cells[place, row] = source[row * row_step]
        for tree in range(n_trees):
            root = packed.roots[tree]
            for row in range(ROWS_A_SWEEP):
                at[row] = root
            for node in range(root, packed.roots[tree + 1] if tree + 1 < n_trees else len(packed.steps)):
                test = packed.steps[node].test
                if not test & LEAF:
                    _ask(
                        packed,
                        node,
                        cells[unsigned(columns[test & COLUMN, 0])],
                        columns[test & COLUMN, 1],
                        at,
                    )
            deliver(packed, tree, at[:n_rows], first_row, results)


@inline
def _ask(packed: Packed, node: int, values: np.ndarray, n_words: int, at: np.ndarray) -> None:
    """Move the rows that are at a node to its children."""
    step = packed.steps[node]
    left, threshold, missing_right = signed(step.left), step.threshold, step.test >= MISSING_RIGHT
    if not step.test & LOOKUP:
        for row in range(ROWS_A_SWEEP):
            right = (values[row] > threshold) | ((values[row] != values[row]) & missing_right)
            at[row] += (at[row] == node) * (left + right - node)
        return
    for word in range(n_words):
        bits = signed(packed.bits[number_in(packed, node) + word])
        for row in range(ROWS_A_SWEEP):
            missing = values[row] != values[row]
            code = signed(np.int32(0.0 if missing else values[row]))
            right = missing_right if missing else bits >> (code & 31) & 1
            at[row] += ((at[row] == node) & (code >> 5 == word)) * (left + right - node)
