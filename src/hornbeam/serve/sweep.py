"""Prediction through small trees, by putting every question to every row.

That is several times the comparisons of a walk, but on neighbouring rows of one column, so that a vector
instruction makes many at once. Children come after their parent, so one pass over the nodes is enough.
"""

import numpy as np

from hornbeam.model.directory import nodes_at
from hornbeam.model.model import Model
from hornbeam.runtime.jit import Record, inline, kernel, signed, unsigned
from hornbeam.serve.blocks import Block, aligned_zeros
from hornbeam.serve.packed import LOOKUP, Packed, column_of, distance_of, mark_of, rule_of, threshold_of, word
from hornbeam.serve.results import Results, deliver

ROWS_A_SWEEP = 256


class Sweeper:
    def __init__(self, packed: Packed, model: Model) -> None:
        self._packed, self._used = packed, np.array(model.used_columns, np.int64)
        # Each column's place among the used, and the words in a table of its categories.
        self._columns = np.zeros((len(model.schema.columns), 2), np.int64)
        self._columns[self._used, 0] = np.arange(len(self._used))
        self._columns[:, 1] = model.schema.n_levels // 32 + 1
        # The splits, and where each tree's begin among them: telling them from leaves would be a costly branch.
        self._splits = np.flatnonzero(packed.steps.astype(np.uint32))
        self._starts = self._splits.searchsorted(packed.roots)

    @staticmethod
    def pays(packed: Packed, model: Model) -> bool:
        """Whether it beats the walk, by their costs in cycles a row, with 256-bit vectors."""
        n_passes, walking = len(packed.steps) // 2 + 2 * len(packed.tables), 3 * packed.depths.sum()
        sweeping = 0.2 * n_passes + 3 * len(model.used_columns)
        return packed.regular and sweeping < walking + 8 * len(packed.trees)

    def sweep(self, block: Block, results: Results) -> None:
        room = aligned_zeros((len(self._used) + 1, ROWS_A_SWEEP), block.cells.dtype)
        at = room[-1].view(np.uint32)[:ROWS_A_SWEEP]
        _sweep(self._packed, block, self._used, self._columns, self._splits, self._starts, room, at, results)


@kernel
def _sweep(
    packed: Packed,
    block: Block,
    used: np.ndarray,
    columns: np.ndarray,
    splits: np.ndarray,
    starts: np.ndarray,
    cells: np.ndarray,
    at: np.ndarray,
    results: Results,
) -> None:
    row_step = unsigned(block.row_step)
    for first_row in range(0, block.n_rows, ROWS_A_SWEEP):
        n_rows = min(ROWS_A_SWEEP, block.n_rows - first_row)
        for place in range(len(used)):
            source = block.cells[first_row * block.row_step + signed(block.places[used[place]]) :]
            for row in range(unsigned(n_rows)):
                cells[place, row] = source[row * row_step]
        for index in range(len(packed.trees)):
            tree, steps = packed.trees[index], packed.steps[packed.roots[index] :]
            for row in range(ROWS_A_SWEEP):
                at[row] = 0
            for split in splits[starts[index] : starts[index + 1]]:
                step = packed.steps[unsigned(split)]
                place, n_words = columns[column_of(packed, step), 0], columns[column_of(packed, step), 1]
                _ask(packed, tree, split - packed.roots[index], step, cells[unsigned(place)], n_words, at)
            deliver(tree, index, steps, at[:n_rows], first_row, results)


@inline
def _ask(
    packed: Packed, tree: Record, index: int, step: int, values: np.ndarray, n_words: int, at: np.ndarray
) -> None:
    """Move the rows that are at a node to its children."""
    node, left = word(index), word(index + distance_of(packed, step))
    right, missing_right = word(left + 1), rule_of(step)
    if step & LOOKUP:
        for part in range(n_words):
            bits = packed.tables[(mark_of(step) >> 1) + part]
            for row in range(ROWS_A_SWEEP):
                missing = values[row] != values[row]
                code = word(np.int32(np.float32(0) if missing else values[row]))
                goes_right = missing_right > 0 if missing else bits & word(1 << (code & 31)) > 0
                asked = (at[row] == node) & (word(code >> 5) == word(part))
                at[row] = _moved(at[row], asked, right if goes_right else left)
        return
    exact = nodes_at(tree)[index].threshold
    threshold = values.dtype.type(exact if isinstance(values[0], np.float64) else threshold_of(step))
    if missing_right:
        for row in range(ROWS_A_SWEEP):
            at[row] = _moved(at[row], at[row] == node, left if values[row] <= threshold else right)
    else:
        for row in range(ROWS_A_SWEEP):
            at[row] = _moved(at[row], at[row] == node, right if values[row] > threshold else left)


@inline
def _moved(at: int, asked: bool, child: int) -> int:
    """Children come after their parent. A plain choice would be compiled to a masked store, which is slow."""
    return max(at, child if asked else word(0))
