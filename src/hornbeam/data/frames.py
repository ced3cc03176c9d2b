"""pandas, Polars and Arrow tables.

Each library is called directly, since a layer between costs more for each column than a small table's whole
prediction. None is imported first: whoever has one of its tables has done that.
"""

import sys
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hornbeam.data.cells import (
    NUMPY_KINDS,
    Cells,
    Coded,
    Numbers,
    encode_array,
    from_array,
    from_objects,
    may_round,
    refuse_many_categories,
)
from hornbeam.data.schema import Column, Kind

# Python looks up this many cells of text in the time that a call to the library takes to start.
_FEW_FOR_ARROW, _FEW_FOR_POLARS = 250, 500


@dataclass
class Frame:
    """A table's columns, by position."""

    names: list[str]
    shape: tuple[int, int]
    series: Callable[[int], Any]
    """A column as a NumPy array, a pandas array, a Polars series or `Coded`."""
    matrix: Callable[[], np.ndarray | None] = lambda: None
    """The whole table, if it is one block of numbers: far quicker than a wide table's columns."""

    def cells(self, position: int, categorical: bool = False) -> Cells:
        return _read(self.names[position], self.series(position), categorical)

    def encode(self, position: int, column: Column) -> np.ndarray:
        """What `cells(position).encode(column)` gives, by the shortest way."""
        series = self.series(position)
        if isinstance(series, np.ndarray):
            return encode_array(series, column)
        if column.is_text and _is_text(series):
            return _look_up(series, column)
        return _read(column.name, series, True).encode(column)


def as_frame(data: Any) -> Frame | None:
    """A table as a `Frame`, or None if `data` is something else."""
    if _is(data, "pandas", "DataFrame"):
        labels = data.columns.tolist()
        names = list(map(str, labels))
        return Frame(names, data.shape, lambda place: _unwrap(data[labels[place]]), lambda: _block(data))
    if _is(data, "polars", "DataFrame"):
        return Frame(data.columns, data.shape, data.to_series)
    if _is(data, "pyarrow", "Table") or _is(data, "pyarrow", "RecordBatch"):
        return Frame(data.column_names, data.shape, lambda place: _from_arrow(data.column(place)))
    if not hasattr(type(data), "columns"):
        return None
    if any(hasattr(type(data), run) for run in ("collect", "compute", "df")):
        raise TypeError("X is a lazy table: collect it first.")
    # As an array it would lose its names, and its columns would be matched by position.
    library = type(data).__module__.partition(".")[0]
    raise TypeError(f"X is a table from {library}. Convert it to a pandas, Polars or Arrow table.")


def as_columns(data: Any) -> list[tuple[str | None, Cells]] | None:
    """The names and cells of a series or a table, or None if `data` is neither."""
    if _is(data, "pyarrow", "ChunkedArray"):
        data = _from_arrow(data)
    if (polars := _is(data, "polars", "Series")) or _is(data, "pandas", "Series"):
        name = str(data.name) if data.name else None
        return [(name, _read(name or "y", data if polars else _unwrap(data), False))]
    if (frame := as_frame(data)) is None:
        return None
    refuse_repeats(frame.names)
    return [(name, frame.cells(place)) for place, name in enumerate(frame.names)]


def refuse_repeats(names: list[str]) -> None:
    if len(set(names)) < len(names):
        name, count = Counter(names).most_common(1)[0]
        raise ValueError(f"The table has {count} columns named {name!r}.")


def _is(data: Any, module: str, name: str) -> bool:
    return isinstance(data, getattr(sys.modules.get(module), name, ()))


def _block(frame: Any) -> np.ndarray | None:
    dtypes = frame.dtypes.tolist()
    plain = dtypes and isinstance(dtypes[0], np.dtype) and dtypes[0].kind in NUMPY_KINDS
    return frame.to_numpy() if plain and len(set(dtypes)) == 1 else None


def _unwrap(series: Any) -> Any:
    dtype = series.dtype
    if isinstance(dtype, np.dtype) or hasattr(dtype, "fill_value"):  # The second is sparse.
        return series.to_numpy()
    return _from_arrow(series.array.__arrow_array__()) if _is(dtype, "pandas", "ArrowDtype") else series.array


def _from_arrow(array: Any) -> Any:
    import polars as pl

    series = pl.Series(array)
    if not _is(array.type, "pyarrow", "DictionaryType") or _is_text(series):
        return series
    # Polars has categories only of text.
    return Coded(
        series.rank("dense").cast(pl.Int64).fill_null(0).to_numpy() - 1,
        series.drop_nulls().unique().sort().to_list(),
    )


def _is_text(series: Any) -> bool:
    if _is(series, "polars", "Series"):
        pl = sys.modules["polars"]
        return isinstance(series.dtype, pl.String | pl.Categorical | pl.Enum)
    return not isinstance(series, Coded) and _is(series.dtype, "pandas", "StringDtype")


def _read(name: str, series: Any, categorical: bool) -> Cells:
    if isinstance(series, Coded):
        return series
    if isinstance(series, np.ndarray):
        return from_array(name, series, categorical)
    return (_read_polars if _is(series, "polars", "Series") else _read_pandas)(name, series, categorical)


def _read_pandas(name: str, array: Any, categorical: bool) -> Cells:
    """The types that NumPy lacks."""
    dtype = array.dtype
    if dtype.name == "category" and len(array) >= len(dtype.categories):
        return Coded(array.codes, dtype.categories.tolist())
    if dtype.name == "category" or _is_text(array):
        codes, distinct = array.factorize()
        refuse_many_categories(name, len(distinct) - 1)  # One may be empty text.
        return Coded(codes, distinct.tolist())
    if dtype.kind in NUMPY_KINDS:
        missing = array.isna()
        return _with_gaps(name, array[~missing].to_numpy(dtype.numpy_dtype), missing)
    if dtype.kind == "M":
        return _instants(name, array.tz_convert(None).to_numpy())
    if dtype.name.startswith("period"):
        return from_array(name, array.to_timestamp().to_numpy())
    return from_objects(name, array.tolist(), categorical)


def _read_polars(name: str, series: Any, categorical: bool) -> Cells:
    pl, dtype = sys.modules["polars"], series.dtype
    if dtype.is_float():
        return Numbers(Kind.NUMBER, series.to_numpy())
    if _is_text(series) and len(series) > _FEW_FOR_POLARS:
        coded = series.cast(pl.String).cast(pl.Categorical(categories := pl.Categories.random()))
        distinct = categories.to_series()
        refuse_many_categories(name, len(distinct) - 1)
        codes = coded.to_physical().to_numpy()
        return Coded(np.fmax(codes, -1).astype(np.intp) if coded.has_nulls() else codes, distinct.to_list())
    if (dtype.is_integer() and not isinstance(dtype, pl.Int128 | pl.UInt128)) or isinstance(
        dtype, pl.Boolean
    ):
        if not series.has_nulls():
            return from_array(name, series.to_numpy())
        return _with_gaps(name, series.drop_nulls().to_numpy(), series.is_null().to_numpy())
    if isinstance(dtype, pl.Datetime) and dtype.time_zone:
        return _instants(name, series.to_numpy())
    if isinstance(dtype, pl.Date | pl.Datetime | pl.Duration):
        return from_array(name, series.to_numpy())
    return from_objects(name, series.to_list(), categorical)


def _with_gaps(name: str, present: np.ndarray, missing: np.ndarray) -> Cells:
    if len(present) == len(missing):
        return from_array(name, present)
    values = np.full(len(missing), np.nan)
    values[~missing] = present
    return Numbers(NUMPY_KINDS[present.dtype.kind], values, present if may_round(present) else None)


def _instants(name: str, utc: np.ndarray) -> Numbers:
    cells = from_array(name, utc)
    assert isinstance(cells, Numbers)
    return replace(cells, kind=Kind.INSTANT)


def _look_up(text: Any, column: Column) -> np.ndarray:
    """Each cell's place among the column's levels, found by the library that holds the text."""
    if _is(text, "polars", "Series"):
        if len(text) <= _FEW_FOR_POLARS + len(column.levels) // 4:
            return column.encode_all(text.to_list())
        pl = sys.modules["polars"]
        found = text.cast(pl.String).cast(column.listed_as(pl.Enum), strict=False)
        places, n_unseen = found.to_physical().to_numpy(), found.null_count() - text.null_count()
        return _mark_unseen(places, column, text.is_not_null().to_numpy() if n_unseen else None)
    if text.dtype.storage != "pyarrow":
        return column.encode_all(text.tolist())
    text = text.__arrow_array__()
    if len(text) <= _FEW_FOR_ARROW + len(column.levels) // 2:
        return column.encode_all(text.to_pylist())
    import pyarrow as pa
    import pyarrow.compute as pc

    found = pc.index_in(text, column.listed_as(pa.array))
    n_unseen = found.null_count - text.null_count
    return _mark_unseen(found.to_numpy(), column, text.is_valid().to_numpy() if n_unseen else None)


def _mark_unseen(places: np.ndarray, column: Column, present: np.ndarray | None) -> np.ndarray:
    """A library gives NaN for what it does not find, and one past the levels for empty text."""
    codes, unseen = places.astype(np.float32), len(column.levels)
    empty = codes == unseen
    if present is not None:
        codes[present & np.isnan(codes)] = unseen
    codes[empty] = np.nan
    return codes
