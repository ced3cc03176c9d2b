"""X, in any of its forms, as a table of numbers under a schema."""

import os
import sys
from collections.abc import Iterable, Mapping, Sequence, Sized
from dataclasses import dataclass
from typing import Any

import numpy as np

from hornbeam.data.cells import NUMPY_KINDS, may_round, refuse_merged
from hornbeam.data.declared import categorical_positions, ordered_columns, place_in_order
from hornbeam.data.frames import Frame, as_frame, find_columns, refuse_repeats
from hornbeam.data.schema import Column, Kind, Schema
from hornbeam.data.series import encode_series
from hornbeam.data.texts import Texts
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
            matrix[:, columns] = self.dense_columns(columns)
        else:
            for position in columns:
                matrix[:, position] = self.column(position)
        return Table(self.schema, self.n_rows, matrix)

    def dense_columns(self, columns: Sequence[int]) -> np.ndarray:
        """(rows, columns): a copy of these alone."""
        if not self.is_sparse:
            return np.array(list(map(self.column, columns)), np.float64).reshape(len(columns), self.n_rows).T
        chosen = self.values[:, columns]
        if self.schema.conventions.unstored_value == 0:
            return chosen.toarray()
        cells = chosen.tocoo()
        stored = np.zeros(chosen.shape, bool)
        stored[cells.row, cells.col] = True
        return np.where(stored, chosen.toarray(), np.nan)

    def take(self, rows: np.ndarray) -> "Table":
        if isinstance(self.values, dict):
            return Table(self.schema, len(rows), {place: cells[rows] for place, cells in self.values.items()})
        return Table(self.schema, len(rows), self.values[rows])


def training_table(
    X: Any,
    categorical_features: Any = "from_dtype",
    n_jobs: int | None = None,
    ordered_features: Mapping[Any, Iterable[Any]] | None = None,
    max_rows: int = MAX_ROWS,
) -> Table:
    """Read X and work out its schema."""
    source, names = _open(X)
    n_rows, n_columns = source.shape
    _check_size(n_rows, n_columns, max_rows)
    refuse_repeats(names or [])
    unread = Schema.alike(Kind.NUMBER, n_columns, names)
    categorical = categorical_positions(categorical_features, unread)
    ordered = ordered_columns(ordered_features or {}, unread)
    if both := categorical & ordered.keys():
        raise InputError(
            "{column} is in both {categorical_features} and {ordered_features}.",
            column=unread.names[min(both)],
        )
    if not (categorical or ordered) and (matrix := _number_matrix(source)) is not None:
        if may_round(matrix if isinstance(matrix, np.ndarray) else matrix.data):
            by_column = matrix.T if isinstance(matrix, np.ndarray) else (row.data for row in matrix.T.tocsr())
            for name, values in zip(unread.names, by_column, strict=True):
                refuse_merged(name, values, values)
        return Table(Schema.alike(NUMPY_KINDS[matrix.dtype.kind], n_columns, names), n_rows, matrix)
    frame = _by_columns(source, unread)

    def read(position: int) -> tuple[Column, np.ndarray]:
        cells = frame.cells(position, position in categorical or position in ordered)
        if position in ordered:
            return ordered[position], place_in_order(cells, ordered[position])
        if isinstance(cells, Texts):
            return cells.describe_and_encode(frame.names[position])
        column = cells.describe(frame.names[position], position in categorical)
        return column, cells.encode(column)

    columns, values = zip(*thread_map(read, range(n_columns), _threads(n_rows, n_jobs)), strict=True)
    return Table(Schema.of(columns, unread.named), n_rows, dict(enumerate(values)))


def scoring_table(X: Any, schema: Schema, needed: Sequence[int], n_jobs: int | None, owner: str) -> Table:
    """Read X under a fitted schema. Every column must be there, but only the `needed` ones are looked at."""
    source, names = _open(X, schema)
    n_rows, n_columns = source.shape
    places = _places_by_name(names, schema)
    if places is None and n_columns != len(schema.columns):
        raise ValueError(
            f"X has {n_columns} features, but {owner} is expecting {len(schema.columns)} features as input."
        )
    if schema.missing_numbers:  # Each column has its own, and a cell that is not stored may be one.
        source = source.toarray() if is_sparse(source) else source
    elif places is None and schema.all_numbers and (matrix := _number_matrix(source)) is not None:
        return Table(schema, n_rows, _mark_missing(matrix, schema))
    frame = _by_columns(source, schema)

    def encode(position: int) -> np.ndarray:
        column = schema.columns[position]
        numbers = encode_series(frame.series(places[position] if places else position), column)
        if column.missing_numbers and not column.has_levels:
            return np.where(np.isin(numbers, column.missing_numbers), np.nan, numbers)
        return schema.conventions.mark_missing(numbers) if column.missing_range else numbers

    n_threads = _threads(n_rows, n_jobs)
    values = thread_map(encode, needed, n_threads) if n_threads > 1 else map(encode, needed)
    return Table(schema, n_rows, dict(zip(needed, values, strict=True)))


def categories_in(X: Any, schema: Schema) -> dict[int, Column]:
    """By position, each column of a fitted schema that has levels, as X alone would describe it."""
    positions = np.flatnonzero(schema.has_levels).tolist()
    if not positions:
        return {}
    source, names = _open(X, schema)
    frame = _by_columns(source, schema)
    places = _places_by_name(names, schema) or range(len(schema.kinds))
    columns = {}
    for position in positions:
        is_unordered = bool(schema.categorical[position])
        cells = frame.cells(places[position], is_unordered).coded
        columns[position] = cells.describe(schema.names[position], is_unordered)
    return columns


def _places_by_name(names: list[str] | None, schema: Schema) -> list[int] | None:
    """Where a table has each of the schema's columns, or None if they are matched by position."""
    if names is not None and schema.conventions.underscores_for_spaces:
        names = list(map(schema.conventions.spell, names))
    if names is None or names == schema.given_names:
        return None
    refuse_repeats(names)
    return find_columns(schema.names, names, "The table") if schema.named else None


def _mark_missing(matrix: Any, schema: Schema) -> Any:
    if not is_sparse(matrix):
        return schema.conventions.mark_missing(matrix)
    if schema.conventions.missing_range is None:
        return matrix
    marked = schema.conventions.mark_missing(matrix.data)
    return type(matrix)((marked, matrix.indices, matrix.indptr), matrix.shape)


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
        return _with_nested_cells(data, name)
    rounded = array.dtype.kind == "f" and np.any(np.abs(array) > 2.0**53)
    return np.array(data, object) if array.dtype.kind in "USc" or rounded else array


def _with_nested_cells(rows: Sequence[Any], name: str) -> np.ndarray:
    """A list in a cell stays there, so that the error can name its column."""
    lengths = {len(row) if isinstance(row, Sized) and not isinstance(row, str) else None for row in rows}
    if len(lengths) > 1:
        raise ValueError(f"The rows of {name} differ in length.")
    return np.stack([np.fromiter(row, object, len(row)) for row in rows])


def _open(X: Any, schema: Schema | None = None) -> tuple[Any, list[str] | None]:
    """A frame or a matrix, and its column names if it has any."""
    if isinstance(X, str | os.PathLike):
        raise ValueError("X must be a table, not a file's name. Read the file with hornbeam.read_table.")
    is_matrix = isinstance(X, np.ndarray) or is_sparse(X)
    if not is_matrix and (frame := as_frame(X, schema)) is not None:
        return frame, frame.names
    matrix: Any = X if is_sparse(X) else as_array(X, "X")
    if matrix.shape == (0,):
        raise InputError("{X} has no rows.")
    if matrix.ndim != 2:
        raise ValueError(
            f"X must be a table of rows and columns, but has the shape {matrix.shape}. Reshape your data "
            "with X.reshape(-1, 1) if it is one column, or X.reshape(1, -1) if it is one row."
        )
    return matrix, None


def _check_size(n_rows: int, n_columns: int, max_rows: int) -> None:
    for count, limit, ours, theirs in [
        (n_columns, MAX_COLUMNS, "columns", "feature"),
        (n_rows, max_rows, "rows", "sample"),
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
                "{X} has {count:,} {ours}; the limit is {limit:,}.{remedy}",
                count=count,
                ours=ours,
                limit=limit,
                remedy=" A cluster can take more." if ours == "rows" and count <= MAX_ROWS else "",
            )


def _number_matrix(source: Any) -> Any:
    if isinstance(source, Frame):
        return source.matrix()
    if source.dtype.kind not in NUMPY_KINDS:
        return None
    return source.tocsr() if is_sparse(source) and source.format != "csc" else source


def _by_columns(source: Any, schema: Schema) -> Frame:
    if isinstance(source, Frame):
        return source
    if is_sparse(source):
        raise ValueError("A sparse matrix can hold only real numbers, not categories or dates.")
    return Frame(schema.names, source.shape, source.T.__getitem__)


def _threads(n_rows: int, n_jobs: int | None) -> int:
    return count_threads(n_jobs) if n_rows >= _ROWS_WORTH_THREADS else 1
