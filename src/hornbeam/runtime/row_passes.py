"""Passes over all rows, which the calling thread's team shares.

    @row_pass
    def double(rows, values):
        for row in rows:
            values[row] *= 2

    double(len(values), values)

The rows are divided into *blocks* by their number alone, so a sum is the same whatever the team's size.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from hornbeam.runtime.jit import inline, kernel, unsigned
from hornbeam.runtime.team import current_board, share

_MOST_BLOCKS = 512
_FEWEST_BLOCK_ROWS = 512


def count_blocks(n_rows: int) -> int:
    """A power of two, which most teams divide."""
    return min(1 << (n_rows // _FEWEST_BLOCK_ROWS | 1).bit_length() - 1, _MOST_BLOCKS)


@inline
def block_start(n_rows: int, n_blocks: int, block: int) -> int:
    return n_rows * block // n_blocks


@inline
def block_rows(n_rows: int, n_blocks: int, block: int) -> range:
    """Unsigned, so that they index arrays with no test for counting from the end."""
    start = block_start(n_rows, n_blocks, block)
    return range(unsigned(start), unsigned(block_start(n_rows, n_blocks, block + 1)))


def row_pass(function: Callable[..., float | None]) -> Callable[..., float]:
    """Python calls it with the number of rows in place of a range. Any floats that it returns are added up."""
    inline(function)

    @inline
    def do_block(n_rows: int, arguments: tuple[Any, ...], sums: np.ndarray, block: int) -> None:
        sums[block] = _or_zero(function(block_rows(n_rows, len(sums), block), *arguments))

    @kernel
    def over_rows(board: np.ndarray, n_rows: int, arguments: tuple[Any, ...], sums: np.ndarray) -> float:
        share(board, do_block, (n_rows, arguments, sums), len(sums))
        total = 0.0
        for block in range(len(sums)):
            total += sums[block]
        return total

    @functools.wraps(function)
    def call(n_rows: int, *arguments: Any) -> float:
        return over_rows(current_board(), n_rows, arguments, np.empty(count_blocks(n_rows)))

    return call


@inline
def _or_zero(result: float | None) -> float:
    if result is None:
        return 0.0
    return result
