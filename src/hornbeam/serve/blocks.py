"""A table's rows in the one layout that prediction kernels read."""

import functools
import itertools
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np

from hornbeam.data.table import Table
from hornbeam.runtime.jit import kernel, unsigned
from hornbeam.runtime.threads import count_threads, thread_map

MOST_ROWS = 2**16
_MOST_CELLS = 2**31 - 1  # That a block may span, so that their places are 32-bit integers.
_CELLS_COPIED = 2**18
_CELLS_REREAD = 2**20  # In place. Every tree reads them, so they should stay in the last cache.
_SPARSE_CELLS = 2**19  # The zeros are read at random, so they must stay in the cache.
_STEPS_WORTH_THREADS = 30_000
_STEPS_A_BLOCK = 2**21  # Rows times trees: some tens of milliseconds, so that Ctrl-C is prompt.


class Block(NamedTuple):
    """The value of a row in a column is `cells[row * row_step + places[column]]`."""

    cells: np.ndarray
    n_rows: int
    row_step: int
    places: np.ndarray
    column_step: int  # If not 0, `places[column]` is `column * column_step`.


Work = Callable[[Block, slice], None]
Room = TypeVar("Room")


def for_each_block(table: Table, used: np.ndarray, n_trees: int, n_jobs: int | None, work: Work) -> None:
    """Call `work` with blocks, and the rows that each holds, on threads. Only `used` columns are read."""
    if not table.n_rows:
        return
    n_threads = count_threads(n_jobs) if table.n_rows * n_trees >= _STEPS_WORTH_THREADS else 1
    values = table.values
    n_rows = max(min(_STEPS_A_BLOCK // n_trees, MOST_ROWS), 64)
    width = len(used) + 1
    if table.is_sparse:
        n_rows = min(n_rows, max(_SPARSE_CELLS // width, 16), table.n_rows)
        places = _places(used, values.shape[1], n_rows | 1)
        unstored = table.schema.conventions.unstored_value
        run = functools.partial(_run_sparse, values.tocsr(), unstored, places, width * (n_rows | 1), [])
    elif _can_read_in_place(values):
        n_rows = min(n_rows, _MOST_CELLS // values.shape[1])
        if n_trees > 1:
            n_rows = min(n_rows, max(_CELLS_REREAD // width, 1024))
        run = functools.partial(_run_in_place, values)
    else:
        n_rows = min(n_rows, max(_CELLS_COPIED // width, 2048), _MOST_CELLS // width)
        run = functools.partial(_run_copied, table, used)
    if table.n_rows <= n_rows and n_threads == 1:
        return run(slice(0, table.n_rows), work)
    n_blocks = min(-(-table.n_rows // (n_rows * n_threads)) * n_threads, table.n_rows)
    bounds = itertools.pairwise(table.n_rows * block // n_blocks for block in range(n_blocks + 1))
    thread_map(lambda rows: run(rows, work), list(itertools.starmap(slice, bounds)), n_threads)


def idle_or_new(idle: list[Room], make: Callable[[], Room]) -> Room:
    """A workspace that no other thread has. The caller puts it back for the next block."""
    try:
        return idle.pop()
    except IndexError:
        return make()


def _can_read_in_place(values: Any) -> bool:
    if not (isinstance(values, np.ndarray) and values.dtype in (np.float32, np.float64)):
        return False
    flags = values.flags
    return flags.aligned and (flags.c_contiguous or (flags.f_contiguous and values.size <= _MOST_CELLS))


def _run_in_place(matrix: np.ndarray, rows: slice, work: Work) -> None:
    row_step, column_step = (matrix.shape[1], 1) if matrix.flags.c_contiguous else (1, matrix.shape[0])
    cells = matrix.ravel("K")[rows.start * row_step :]
    places = np.arange(0, matrix.shape[1] * column_step, column_step, dtype=np.int32)
    work(Block(cells, rows.stop - rows.start, row_step, places, column_step), rows)


def _run_copied(table: Table, used: np.ndarray, rows: slice, work: Work) -> None:
    n_rows = rows.stop - rows.start
    n_columns = len(table.schema.columns)
    if isinstance(table.values, dict):
        columns = [table.values[position][rows] for position in used.tolist()]
        copied = np.empty((len(used) + 1, n_rows), _holder(*{column.dtype for column in columns}))
        for place, column in enumerate(columns):
            copied[place] = column
    else:
        copied = np.empty((len(used) + 1, n_rows), _holder(table.values.dtype))
        copied[:-1] = table.values[rows].T[used]
    copied[-1] = 0
    column_step = n_rows if len(used) == n_columns else 0
    work(Block(copied.ravel(), n_rows, 1, _places(used, n_columns, n_rows), column_step), rows)


def _run_sparse(
    matrix: Any,
    unstored: float,
    places: np.ndarray,
    n_cells: int,
    idle: list[np.ndarray],
    rows: slice,
    work: Work,
) -> None:
    """The stored cells are written among blank ones and then wiped, so that the cost does not grow with the width."""
    cells = idle_or_new(idle, lambda: _blank(n_cells, unstored, _holder(matrix.dtype)))
    starts = matrix.indptr[rows.start : rows.stop + 1].astype(np.int64)
    stored = slice(starts[0], starts[-1])
    columns = np.ascontiguousarray(matrix.indices[stored], np.int32)
    numbers = np.ascontiguousarray(matrix.data[stored], cells.dtype)
    written = np.empty(len(numbers), np.uint32)
    _scatter(starts, columns, numbers, places, unstored, cells, written)
    work(Block(cells, len(starts) - 1, 1, places, 0), rows)
    if rows.stop < matrix.shape[0]:
        _wipe(cells, written, unstored)
        idle.append(cells)


def _blank(n_cells: int, value: float, dtype: type) -> np.ndarray:
    """Zeros cost nothing until they are read."""
    return np.zeros(n_cells, dtype) if value == 0 else np.full(n_cells, value, dtype)


@kernel
def _scatter(
    starts: np.ndarray,
    columns: np.ndarray,
    numbers: np.ndarray,
    places: np.ndarray,
    unstored: float,
    cells: np.ndarray,
    written: np.ndarray,
) -> None:
    """A cell that is stored twice is the sum of the two."""
    last = unsigned(len(places) - 1)
    for row in range(unsigned(len(starts) - 1)):
        for at in range(unsigned(starts[row] - starts[0]), unsigned(starts[row + unsigned(1)] - starts[0])):
            written[at] = unsigned(places[min(unsigned(columns[at]), last)]) + row
    if unstored != 0:
        _wipe(cells, written, 0.0)
    for at in range(len(written)):
        cells[written[at]] += numbers[at]


@kernel
def _wipe(cells: np.ndarray, written: np.ndarray, blank: float) -> None:
    for at in range(len(written)):
        cells[written[at]] = blank


def _places(used: np.ndarray, n_columns: int, column_step: int) -> np.ndarray:
    """For cells that are held column by column, and then one that stands for all the unused."""
    places = np.full(n_columns, len(used) * column_step, np.int32)
    places[used] = np.arange(0, len(used) * column_step, column_step, dtype=np.int32)
    return places


def _holder(*dtypes: np.dtype) -> type:
    """The narrower float that holds these types exactly."""
    return np.float32 if all(np.can_cast(dtype, np.float32) for dtype in dtypes) else np.float64
