"""Adding up the rows of each leaf."""

import numpy as np

from hornbeam.runtime.jit import kernel, routine
from hornbeam.runtime.row_passes import block_rows, count_blocks
from hornbeam.runtime.team import current_board, share

_ROWS_A_SUM = 16  # At least, so that a large tree's sums by block take less room than its rows.


def leaf_sums(values: np.ndarray, leaves: np.ndarray, n_nodes: int) -> np.ndarray:
    """`np.bincount(leaves, values, n_nodes)`, shared by the team in blocks that do not depend on its size."""
    n_blocks = min(count_blocks(len(values)), len(values) // (_ROWS_A_SUM * n_nodes) + 1)
    by_block = np.zeros((n_blocks, n_nodes))
    _add_up(current_board(), values, leaves, by_block)
    return by_block.sum(axis=0)


@kernel
def _add_up(board: np.ndarray, values: np.ndarray, leaves: np.ndarray, by_block: np.ndarray) -> None:
    share(board, _add_up_block, (values, leaves, by_block), len(by_block))


@routine
def _add_up_block(values: np.ndarray, leaves: np.ndarray, by_block: np.ndarray, block: int) -> None:
    sums = by_block[block]
    for row in block_rows(len(values), len(by_block), block):
        sums[leaves[row]] += values[row]
