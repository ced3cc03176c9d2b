"""Working through a dense table on threads, a few columns at a time."""

import itertools
import math
from collections.abc import Callable

import numpy as np

from hornbeam.data.table import Table
from hornbeam.runtime.threads import Result, thread_map

# Each step takes about as much at a time as stays in cache.
CELLS_A_BLOCK = 2**17
_CELLS_TURNED = 2**15
_BYTES_TURNED = 16  # Of each row of a matrix, at least. To read fewer takes as long; more would cost memory.


def map_blocks(work: Callable[[int, int, np.ndarray], Result], table: Table, n_threads: int) -> list[Result]:
    """`map_plain_blocks`, with the values as 64-bit floats."""

    def as_floats(start: int, stop: int, values: np.ndarray) -> Result:
        return work(start, stop, values.astype(np.float64, copy=False))

    return map_plain_blocks(as_floats, table, n_threads)


def map_plain_blocks(
    work: Callable[[int, int, np.ndarray], Result], table: Table, n_threads: int
) -> list[Result]:
    """`work(start, stop, values)` for each block of columns. It must not write to them: they may be the table's own."""
    n_columns = len(table.schema.columns)
    size = max(CELLS_A_BLOCK // table.n_rows, 1)
    n_read = max(size, _BYTES_TURNED // table.values.itemsize) if _lies_by_row(table) else size

    def run(bounds: tuple[int, int]) -> list[Result]:
        first, last = bounds
        values = _read_columns(table, first, last)
        return [
            work(start, min(start + size, last), values[start - first : start - first + size])
            for start in range(first, last, size)
        ]

    shares = share_evenly(n_columns, n_read, n_threads)
    return list(itertools.chain.from_iterable(thread_map(run, shares, n_threads)))


def share_evenly(total: int, most: int, n_threads: int) -> list[tuple[int, int]]:
    """The bounds of even parts, as many for each thread."""
    n_parts = max(min(math.ceil(total / (most * n_threads)) * n_threads, total), 1)
    return list(itertools.pairwise(total * part // n_parts for part in range(n_parts + 1)))


def _lies_by_row(table: Table) -> bool:
    return isinstance(table.values, np.ndarray) and not table.values.flags.f_contiguous


def _read_columns(table: Table, start: int, stop: int) -> np.ndarray:
    """Columns as the rows of a matrix. A table's rows are turned a few at a time, while they stay in cache."""
    if isinstance(table.values, dict):
        columns = [table.values[position] for position in range(start, stop)]
        return np.array(columns) if len(columns) > 1 else np.ascontiguousarray(columns[0])[None]
    if not _lies_by_row(table):
        return table.values.T[start:stop]
    values = np.empty((stop - start, table.n_rows), table.values.dtype)
    step = max(_CELLS_TURNED // (stop - start), 64)
    for row in range(0, table.n_rows, step):
        values[:, row : row + step] = table.values[row : row + step, start:stop].T
    return values
