"""A table's rows in the one layout that prediction kernels read."""

import functools
import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from hornbeam.data.table import Table
from hornbeam.runtime.threads import count_threads, thread_map

_CELLS_A_BLOCK = 2**18
_SPARSE_CELLS_A_BLOCK = 2**22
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


Work = Callable[[Block, slice], None]


def one_row(values: np.ndarray, places: np.ndarray) -> Block:
    values.setflags(write=False)
    return Block(values, 1, 0, places)


def for_each_block(table: Table, used: list[int], n_trees: int, n_jobs: int | None, work: Work) -> None:
    """Call `work` with blocks, and the rows that each holds, on threads. Only `used` columns are read."""
    if not table.n_rows:
        return
    n_threads = count_threads(n_jobs) if table.n_rows * n_trees >= _STEPS_WORTH_THREADS else 1
    values, n_rows = table.values, max(min(_STEPS_A_BLOCK // n_trees, 2**16), 64)
    if table.is_sparse:
        n_rows = min(n_rows, max(_SPARSE_CELLS_A_BLOCK // (len(used) + 1), 16))
        run = functools.partial(
            _run_sparse, values.tocsr()[:, used], np.array(used, np.intp), len(table.schema.columns), []
        )
    elif (
        isinstance(values, np.ndarray)
        and values.dtype in (np.float32, np.float64)
        and values.flags.forc
        and values.flags.aligned
    ):
        run = functools.partial(_run_in_place, values, n_trees)
    else:
        n_rows = min(n_rows, max(_CELLS_A_BLOCK // (len(used) + 1), 2048))
        run = functools.partial(_run_copied, table, used, n_trees)
    n_blocks = min(-(-table.n_rows // (n_rows * n_threads)) * n_threads, table.n_rows)
    bounds = itertools.pairwise(table.n_rows * block // n_blocks for block in range(n_blocks + 1))
    thread_map(lambda rows: run(rows, work), list(itertools.starmap(slice, bounds)), n_threads)


def _run_in_place(matrix: np.ndarray, n_trees: int, rows: slice, work: Work) -> None:
    row_step, column_step = (matrix.shape[1], 1) if matrix.flags.c_contiguous else (1, matrix.shape[0])
    cells, places = matrix.ravel("K")[rows.start * row_step :], np.arange(matrix.shape[1], dtype=np.uint64)
    cells.setflags(write=False)
    work(
        Block(
            cells, rows.stop - rows.start, row_step, places * column_step, _may_lack(matrix[rows], n_trees)
        ),
        rows,
    )


def _run_copied(table: Table, used: list[int], n_trees: int, rows: slice, work: Work) -> None:
    if isinstance(table.values, dict):
        columns = [table.values[column][rows] for column in used]
        copied: np.ndarray = np.array(columns, _holder(*(column.dtype for column in columns)))
    else:
        copied = table.values[rows].T[used].astype(_holder(table.values.dtype), order="C", copy=False)
    copied = copied if used else np.zeros((1, rows.stop - rows.start))
    work(_by_column(copied, rows, used, len(table.schema.columns), _may_lack(copied.T, n_trees)), rows)


def _run_sparse(
    matrix: Any, used: np.ndarray, n_columns: int, idle: list[np.ndarray], rows: slice, work: Work
) -> None:
    """The stored cells are written among zeros and then wiped, so that the cost does not grow with the width."""
    part = matrix[rows].tocoo()
    try:
        zeros = idle.pop()
    except IndexError:
        # Blocks differ by one row at most.
        zeros = np.zeros((len(used) + 1, part.shape[0] + 1), _holder(matrix.dtype))
    np.add.at(zeros, (part.col, part.row), part.data)
    work(_by_column(zeros, rows, used, n_columns, bool(np.isnan(part.data).any())), rows)
    zeros[part.col, part.row] = 0
    idle.append(zeros)


def _by_column(columns: np.ndarray, rows: slice, used: Any, n_columns: int, may_lack_values: bool) -> Block:
    cells, places = columns.reshape(-1), np.zeros(n_columns, np.uint64)
    cells.setflags(write=False)
    places[used] = np.arange(len(used)) * columns.shape[1]
    return Block(cells, rows.stop - rows.start, 1, places, may_lack_values)


def _holder(*dtypes: np.dtype) -> type:
    """The narrower float that holds these types exactly."""
    return np.float32 if all(np.can_cast(dtype, np.float32) for dtype in dtypes) else np.float64


def _may_lack(cells: np.ndarray, n_trees: int) -> bool:
    """False only if there is no NaN, and enough trees to make it worth finding that out."""
    return cells.shape[1] > _CELLS_A_STEP * n_trees or bool(np.isnan(cells.min()))
