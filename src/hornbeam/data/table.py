"""X, in any of its forms, as a table of numbers under a schema."""

import difflib
import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hornbeam.data.cells import NUMPY_KINDS, may_round, refuse_merged
from hornbeam.data.frames import Frame, as_frame, refuse_repeats
from hornbeam.data.schema import Column, Kind, Schema
from hornbeam.runtime.errors import InputError
from hornbeam.runtime.threads import count_threads, thread_map

MAX_ROWS = 1_000_000_000
MAX_COLUMNS = 10_000_000
_ROWS_WORTH_THREADS = 20_000


@dataclass
class Table:
    schema: Schema
    n_rows: int
    values: Any
    """A NumPy matrix, a SciPy sparse matrix, or a dict of arrays by column position. Never written to."""

    @property
    def is_sparse(self) -> bool:
        return not isinstance(self.values, np.ndarray | dict)

    def column(self, position: int) -> np.ndarray:
        return self.values[position] if isinstance(self.values, dict) else self.values[:, position]

    def as_matrix(self, columns: Sequence[int]) -> "Table":
        """A dense copy in which only these columns are filled. The others take no memory."""
        matrix = np.zeros((self.n_rows, len(self.schema.columns)), order="F")
        if self.is_sparse:
            matrix[:, columns] = self.values[:, columns].toarray()
        else:
            for position in columns:
                matrix[:, position] = self.column(position)
        return Table(self.schema, self.n_rows, matrix)

    def take(self, rows: np.ndarray) -> "Table":
        if isinstance(self.values, dict):
            return Table(self.schema, len(rows), {place: cells[rows] for place, cells in self.values.items()})
        return Table(self.schema, len(rows), self.values[rows])


def training_table(X: Any, categorical_features: Any = "from_dtype", n_jobs: int | None = None) -> Table:
    """Read X and work out its schema."""
    source, names = _open(X)
    n_rows, n_columns = source.shape
    _check_size(n_rows, n_columns)
    refuse_repeats(names or [])
    unread = Schema.alike(Kind.NUMBER, n_columns, names)
    categorical = _positions(categorical_features, unread)
    if not categorical and (matrix := _number_matrix(source)) is not None:
        if may_round(matrix if isinstance(matrix, np.ndarray) else matrix.data):
            by_column = matrix.T if isinstance(matrix, np.ndarray) else (row.data for row in matrix.T.tocsr())
            for name, values in zip(unread.names, by_column, strict=True):
                refuse_merged(name, values, values)
        return Table(Schema.alike(NUMPY_KINDS[matrix.dtype.kind], n_columns, names), n_rows, matrix)
    frame = _by_columns(source, unread)

    def read(position: int) -> tuple[Column, np.ndarray]:
        cells = frame.cells(position, position in categorical)
        column = cells.describe(frame.names[position], position in categorical)
        return column, cells.encode(column)

    columns, values = zip(*thread_map(read, range(n_columns), _threads(n_rows, n_jobs)), strict=True)
    return Table(Schema.of(columns, unread.named), n_rows, dict(enumerate(values)))


def scoring_table(X: Any, schema: Schema, needed: Sequence[int], n_jobs: int | None, owner: str) -> Table:
    """Read X under a fitted schema. Every column must be there, but only the `needed` ones are converted."""
    source, names = _open(X)
    n_rows, n_columns = source.shape
    places: Sequence[int] = range(n_columns)
    if names is not None and names != schema.given_names:
        refuse_repeats(names)
    if names is not None and schema.named and names != schema.names:
        places = find_columns(schema.names, names, "The table")
    elif n_columns != len(schema.columns):
        raise ValueError(
            f"X has {n_columns} features, but {owner} is expecting {len(schema.columns)} features as input."
        )
    elif schema.all_numbers and (matrix := _number_matrix(source)) is not None:
        return Table(schema, n_rows, matrix)
    frame, columns = _by_columns(source, schema), schema.columns
    values = thread_map(lambda at: frame.encode(places[at], columns[at]), needed, _threads(n_rows, n_jobs))
    return Table(schema, n_rows, dict(zip(needed, values, strict=True)))


def encode_row(row: Any, schema: Schema) -> np.ndarray:
    """One row, given as a dict by column name or as a sequence, as numbers."""
    if isinstance(row, np.ndarray):
        if schema.all_numbers and row.dtype.kind in NUMPY_KINDS and row.shape == (len(schema.columns),):
            return row.astype(np.float64)
    elif isinstance(row, Mapping) or (schema.named and hasattr(row, "keys")):
        by_name = {str(name): value for name, value in row.items()}
        find_columns(schema.names, list(by_name), "The row")
        row = [by_name[name] for name in schema.names]
    if len(row) != len(schema.columns):
        raise ValueError(f"The row has {len(row)} values, but the model has {len(schema.columns)} columns.")
    return np.array(
        [
            value if type(value) is float and column.kind is Kind.NUMBER else column.encode(value)
            for column, value in zip(schema.columns, row, strict=True)
        ]
    )


def find_columns(wanted: Sequence[str], names: Sequence[str], holder: str) -> list[int]:
    """Where each wanted name is among `names`."""
    places = {name: place for place, name in enumerate(names)}
    if absent := [name for name in wanted if name not in places]:
        listed = ", ".join(map(repr, absent[:5])) + (f" and {len(absent) - 5} more" if absent[5:] else "")
        nearest = difflib.get_close_matches(absent[0], sorted(places.keys() - set(wanted)), n=1)
        hint = f" The nearest name is {nearest[0]!r}." if nearest else ""
        raise ValueError(f"{holder} has no column {listed}.{hint}")
    return [places[name] for name in wanted]


def is_sparse(data: Any) -> bool:
    sparse = sys.modules.get("scipy.sparse")  # Whoever has a sparse matrix has imported this.
    return sparse is not None and sparse.issparse(data)


def as_array(data: Any, name: str) -> np.ndarray:
    """Like `np.asarray`, but numbers beside text stay numbers, and masked values are missing."""
    if isinstance(data, np.ma.MaskedArray):
        return np.array(data.tolist(), object)
    if not isinstance(data, list | tuple):
        return np.asarray(data)
    try:
        array = np.asarray(data)
    except ValueError:
        raise ValueError(f"The rows of {name} differ in length.") from None
    rounded = array.dtype.kind == "f" and np.any(np.abs(array) > 2.0**53)
    return np.array(data, object) if array.dtype.kind in "US" or rounded else array


def _open(X: Any) -> tuple[Any, list[str] | None]:
    """A frame or a matrix, and its column names if it has any."""
    if isinstance(X, str | os.PathLike):
        raise ValueError("X must be a table, not a file's name. Read the file with hornbeam.read_table.")
    if not (isinstance(X, np.ndarray) or is_sparse(X)) and (frame := as_frame(X)) is not None:
        return frame, frame.names
    matrix: Any = X if is_sparse(X) else as_array(X, "X")
    if matrix.shape == (0,):
        raise InputError("{X} has no rows.")
    if matrix.ndim != 2:
        raise ValueError(
            f"X must be a table of rows and columns, but has the shape {matrix.shape}. Reshape your data "
            "with X.reshape(-1, 1) if it is one column, or X.reshape(1, -1) if it is one row."
        )
    if is_sparse(matrix) and matrix.format != "csc":
        matrix = matrix.tocsr()
    return matrix, None


def _check_size(n_rows: int, n_columns: int) -> None:
    for count, limit, ours, theirs in [
        (n_columns, MAX_COLUMNS, "columns", "feature"),
        (n_rows, MAX_ROWS, "rows", "sample"),
    ]:
        if not count:
            raise InputError(
                "{X} has no {ours}: 0 {theirs}(s) (shape={shape}) while a minimum of 1 is required.",
                ours=ours,
                theirs=theirs,
                shape=(n_rows, n_columns),
            )
        if count > limit:
            raise InputError(
                "{X} has {count:,} {ours}; the limit is {limit:,}.", count=count, ours=ours, limit=limit
            )


def _number_matrix(source: Any) -> Any:
    if isinstance(source, Frame):
        return source.matrix()
    return source if source.dtype.kind in NUMPY_KINDS else None


def _by_columns(source: Any, schema: Schema) -> Frame:
    if isinstance(source, Frame):
        return source
    if is_sparse(source):
        raise ValueError("A sparse matrix can hold only real numbers, not categories or dates.")
    return Frame(schema.names, source.shape, source.T.__getitem__)


def _positions(chosen: Any, schema: Schema) -> set[int]:
    """The columns that `categorical_features` lists by name or position, or marks with True."""
    if chosen is None or isinstance(chosen, str):
        return set()
    chosen, names = list(chosen), schema.names
    if chosen and all(isinstance(item, bool | np.bool_) for item in chosen):
        if len(chosen) != len(names):
            raise InputError(
                "{categorical_features} marks {count} columns, but {X} has {n_columns}.",
                count=len(chosen),
                n_columns=len(names),
            )
        return set(np.flatnonzero(chosen).tolist())
    positions = [item for item in chosen if not isinstance(item, str)]
    for position in positions:
        if not isinstance(position, int | np.integer) or not 0 <= position < len(names):
            raise InputError(
                "{categorical_features} lists {position!r}, but {X} has {count} columns.",
                position=position,
                count=len(names),
            )
    named = [item for item in chosen if isinstance(item, str)]
    return {*positions, *find_columns(named, names, "categorical_features: X")}


def _threads(n_rows: int, n_jobs: int | None) -> int:
    return count_threads(n_jobs) if n_rows >= _ROWS_WORTH_THREADS else 1
