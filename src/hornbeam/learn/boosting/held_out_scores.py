"""Keeping some rows' scores up to date as trees are added.

A `Predictor` prepares its trees for many rows to come, which for one new tree takes longer than scoring the rows.
So each tree divides the rows node by node, as it did its training rows.
"""

from dataclasses import replace

import numpy as np

from hornbeam.data.table import Table
from hornbeam.learn.boosting.dividing import divide
from hornbeam.model.model import Model
from hornbeam.model.tree import Tree
from hornbeam.runtime.jit import inline, kernel, routine, signed, unsigned
from hornbeam.runtime.row_passes import block_start
from hornbeam.runtime.team import current_board, share, team_size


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
        self._n_categories = table.schema.n_levels.max() + 2

    def add_round(self, trees: list[Tree]) -> None:
        if self._table.is_sparse:
            ones = np.ones(len(trees))
            added = replace(self._start.ensemble, trees=tuple(trees), weights=ones, base=0 * ones)
            self.scores += replace(self._start, ensemble=added).predictor.scores(self._table, 1).T
            return
        board = current_board()
        is_listed = np.zeros((team_size(board), self._n_categories), np.uint8)
        for tree, scores in zip(trees, self.scores, strict=True):
            if not self._is_copied.all():
                self._copy_columns(tree.nodes["column"])
            spans = np.empty((len(is_listed), tree.node_count, 2), np.int64)
            room = self._rows, spans, is_listed
            _add_tree(board, (tree.nodes, tree.pairs, tree.values, self._columns, scores, *room), len(spans))

    def _copy_columns(self, tested: np.ndarray) -> None:
        for position in set(tested[~self._is_copied[tested]].tolist()):
            self._columns[position] = self._table.column(position)
            self._is_copied[position] = True


@kernel
def _add_tree(board: np.ndarray, arrays: tuple[np.ndarray, ...], n_shards: int) -> None:
    share(board, _add_to_shard, arrays, n_shards)


@routine
def _add_to_shard(
    nodes: np.ndarray,
    pairs: np.ndarray,
    steps: np.ndarray,
    columns: np.ndarray,
    scores: np.ndarray,
    row_lists: np.ndarray,
    spans_by_shard: np.ndarray,
    is_listed_by_shard: np.ndarray,
    shard: int,
) -> None:
    spans = spans_by_shard[shard]
    is_listed = is_listed_by_shard[shard]
    spans[0, 0] = block_start(len(scores), len(spans_by_shard), shard)
    spans[0, 1] = block_start(len(scores), len(spans_by_shard), shard + 1)
    right_rows = row_lists[1, spans[0, 0] :]
    for row in range(unsigned(spans[0, 0]), unsigned(spans[0, 1])):
        row_lists[0, row] = row
    for index in range(len(nodes)):
        node = nodes[index]
        rows = row_lists[0, spans[index, 0] : spans[index, 1]]
        if not node.n_children:
            step = steps[index, 0]
            for i in range(len(rows)):
                scores[rows[i]] += step
            continue
        values = columns[node.column]
        missing_side = signed(node.missing_branch)
        if np.isnan(node.threshold):
            for at in range(node.first_pair, node.first_pair + node.n_pairs):
                is_listed[pairs[at].category] = 1
            test = values, is_listed, signed(node.unlisted_branch), missing_side
            n_left = divide(rows, right_rows, _side_by_category, test)
            for at in range(node.first_pair, node.first_pair + node.n_pairs):
                is_listed[pairs[at].category] = 0
        elif missing_side:
            n_left = divide(rows, right_rows, _is_not_within, (values, node.threshold))
        else:
            n_left = divide(rows, right_rows, _is_above, (values, node.threshold))
        left = node.first_child
        spans[left, 0] = spans[index, 0]
        spans[left, 1] = spans[left + 1, 0] = spans[index, 0] + n_left
        spans[left + 1, 1] = spans[index, 1]


@inline
def _is_above(row: int, test: tuple[np.ndarray, float]) -> int:
    """A missing value is not."""
    values, threshold = test
    return signed(values[row] > threshold)


@inline
def _is_not_within(row: int, test: tuple[np.ndarray, float]) -> int:
    """A missing value is not within it."""
    values, threshold = test
    return 1 - signed(values[row] <= threshold)


@inline
def _side_by_category(row: int, test: tuple[np.ndarray, np.ndarray, int, int]) -> int:
    """A listed category takes the side that the unlisted do not."""
    values, is_listed, unlisted_side, missing_side = test
    value = values[row]
    side = unlisted_side ^ signed(is_listed[unsigned(signed(value if value > 0 else 0.0))])
    return side if value == value else missing_side
