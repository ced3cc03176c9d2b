"""A table's rows in the one layout that prediction kernels read."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hornbeam.data.table import Table
from hornbeam.runtime.threads import count_threads, thread_map

_CELLS_A_BLOCK = 2**18
_CELLS_A_STEP = 40  # Checking this many cells for NaN costs what one walk saves by not having to.
_STEPS_WORTH_THREADS = 30_000
_STEPS_A_BLOCK = 2**21  # Rows times trees: some tens of milliseconds, so that Ctrl-C is prompt.


class Block(NamedTuple):
    """The value of a row in a column is `cells[row * row_step + places[column]]`."""

    cells: np.ndarray
    n_rows: int
    row_step: int
    places: np.ndarray
    may_lack_values: bool = True


def one_row(values: np.ndarray, places: np.ndarray) -> Block:
    values.setflags(write=False)
    return Block(values, 1, 0, places)


def for_each_block(
    table: Table, used: list[int], n_trees: int, n_jobs: int | None, work: Callable[[Block, slice], None]
) -> None:
    """Call `work` with blocks, and the rows that each holds, on threads. Only `used` columns are read."""
    n_threads = count_threads(n_jobs) if table.n_rows * n_trees >= _STEPS_WORTH_THREADS else 1
    values = table.values.tocsr() if table.is_sparse else table.values
    in_place = (
        isinstance(values, np.ndarray)
        and values.dtype in (np.float32, np.float64)
        and (values.flags.c_contiguous or values.flags.f_contiguous)
        and values.flags.aligned
    )
    n_rows = max(min(_STEPS_A_BLOCK // n_trees, 2**16), 64)
    if not in_place:
        n_rows = min(n_rows, max(_CELLS_A_BLOCK // (len(used) + 1), 64 if table.is_sparse else 2048))
    n_blocks = -(-table.n_rows // (n_rows * n_threads)) * n_threads
    bounds = [table.n_rows * block // n_blocks for block in range(n_blocks + 1)] if n_blocks else []

    def run(index: int) -> None:
        rows = slice(bounds[index], bounds[index + 1])
        if rows.start < rows.stop:
            block = _view(values, rows) if in_place else _copy(table, values, used, rows)
            if _CELLS_A_STEP * n_trees > (len(block.places) if in_place else len(used)):
                cells = values[rows] if in_place else block.cells
                block = block._replace(may_lack_values=bool(np.isnan(cells.min())))
            work(block, rows)

    thread_map(run, range(n_blocks), n_threads)


def _view(matrix: np.ndarray, rows: slice) -> Block:
    row_step, column_step = (matrix.shape[1], 1) if matrix.flags.c_contiguous else (1, matrix.shape[0])
    cells = matrix.ravel("K")[rows.start * row_step :]
    cells.setflags(write=False)
    return Block(
        cells, rows.stop - rows.start, row_step, np.arange(matrix.shape[1], dtype=np.uint64) * column_step
    )


def _copy(table: Table, values: np.ndarray, used: list[int], rows: slice) -> Block:
    n_rows, places = rows.stop - rows.start, np.zeros(len(table.schema.columns), np.uint64)
    if not used:
        copied = np.zeros((n_rows, 1))
    elif isinstance(values, dict):
        narrow = all(np.can_cast(values[column].dtype, np.float32) for column in used)
        copied = np.array([values[column][rows] for column in used], np.float32 if narrow else np.float64).T
    else:
        chosen = values[rows] if 2 * len(used) > len(places) else values[rows][:, used]
        used = used if chosen.shape[1] == len(used) else list(range(len(places)))
        dtype = np.float32 if np.can_cast(chosen.dtype, np.float32) else np.float64
        copied = chosen.astype(dtype).toarray() if table.is_sparse else chosen.astype(dtype)  # type: ignore[attr-defined]
    block = _view(copied, slice(0, n_rows))
    places[used] = block.places[: len(used)]
    return block._replace(places=places)
