"""Keeping some rows' scores up to date as trees are added.

A `Predictor` prepares its trees for many rows to come, which for one new tree takes longer than scoring the rows.
So each tree divides the rows node by node, as it did its training rows.
"""

from dataclasses import replace

import numpy as np

from hornbeam.data.table import Table
from hornbeam.model.model import Model
from hornbeam.model.tree import Tree
from hornbeam.runtime.jit import Record, inline, kernel, signed, unsigned


class HeldOutScores:
    """`scores` are (scores, rows), and begin as those under the model `start`."""

    def __init__(self, table: Table, scores: np.ndarray, start: Model) -> None:
        self.scores = scores
        self._table = table
        self._start = start
        n_columns = len(table.schema.columns)
        # A column takes no memory until a tree first tests it, and it is copied in.
        self._columns = np.zeros((0 if table.is_sparse else n_columns, table.n_rows))
        self._is_copied = np.zeros(n_columns, bool)
        self._rows = np.empty((2, table.n_rows), np.uint32)
        self._is_listed = np.zeros(table.schema.n_levels.max() + 2, np.uint8)

    def add_round(self, trees: list[Tree]) -> None:
        if self._table.is_sparse:
            ones = np.ones(len(trees))
            added = replace(self._start.ensemble, trees=tuple(trees), weights=ones, base=0 * ones)
            self.scores += replace(self._start, ensemble=added).predictor.scores(self._table, 1).T
            return
        for tree, scores in zip(trees, self.scores, strict=True):
            if not self._is_copied.all():
                self._copy_columns(tree.nodes["column"])
            spans = np.empty((tree.node_count, 2), np.int64)
            _add_tree(
                tree.nodes, tree.pairs, tree.values, self._columns, self._rows, spans, self._is_listed, scores
            )

    def _copy_columns(self, tested: np.ndarray) -> None:
        for position in set(tested[~self._is_copied[tested]].tolist()):
            self._columns[position] = self._table.column(position)
            self._is_copied[position] = True


@kernel
def _add_tree(
    nodes: np.ndarray,
    pairs: np.ndarray,
    steps: np.ndarray,
    columns: np.ndarray,
    row_lists: np.ndarray,
    spans: np.ndarray,
    is_listed: np.ndarray,
    scores: np.ndarray,
) -> None:
    for row in range(len(scores)):
        row_lists[0, row] = row
    spans[0, 0] = 0
    spans[0, 1] = len(scores)
    for index in range(len(nodes)):
        node = nodes[index]
        rows = row_lists[0, spans[index, 0] : spans[index, 1]]
        if not node.n_children:
            step = steps[index, 0]
            for i in range(len(rows)):
                scores[rows[i]] += step
            continue
        for at in range(node.first_pair, node.first_pair + node.n_pairs):
            is_listed[pairs[at].category] = 1
        n_left = _divide(node, columns[node.column], is_listed, rows, row_lists[1])
        for at in range(node.first_pair, node.first_pair + node.n_pairs):
            is_listed[pairs[at].category] = 0
        left = node.first_child
        spans[left, 0] = spans[index, 0]
        spans[left, 1] = spans[left + 1, 0] = spans[index, 0] + n_left
        spans[left + 1, 1] = spans[index, 1]


@inline
def _divide(
    node: Record, values: np.ndarray, is_listed: np.ndarray, rows: np.ndarray, right_rows: np.ndarray
) -> int:
    """As `histogram.partition` does, by value. A listed category takes the side that the unlisted do not."""
    threshold = node.threshold
    missing_side = unsigned(node.missing_branch)
    unlisted_side = unsigned(node.unlisted_branch)
    n_right = unsigned(0)
    for i in range(unsigned(len(rows))):
        row = rows[i]
        rows[i - n_right] = row
        right_rows[n_right] = row
        value = values[row]
        if threshold == threshold:
            side = unsigned(value > threshold)
        else:
            side = unlisted_side ^ unsigned(is_listed[unsigned(signed(value if value > 0 else 0.0))])
        n_right += side if value == value else missing_side
    n_left = unsigned(len(rows)) - n_right
    for i in range(n_right):
        rows[n_left + i] = right_rows[i]
    return signed(n_left)
