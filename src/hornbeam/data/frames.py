"""pandas, Polars and Arrow tables, through narwhals."""

from collections import Counter
from typing import Any

import narwhals as nw
import numpy as np

from hornbeam.data.cells import NUMPY_KINDS, Cells, Coded, Numbers, from_array, from_objects, may_round
from hornbeam.data.schema import Kind


class Frame:
    """A table's columns, by position."""

    def __init__(self, frame: nw.DataFrame[Any]) -> None:
        self._frame = frame
        self._labels = frame.columns
        self.names = [str(label) for label in self._labels]
        self.shape = frame.shape
        _refuse_repeats(self.names)

    def cells(self, position: int, categorical: bool = False) -> Cells:
        return _read(self.names[position], self._frame.get_column(self._labels[position]), categorical)

    def matrix(self) -> np.ndarray | None:
        """The whole table, if it is one block of numbers: far quicker than a wide table's columns."""
        if not self._frame.implementation.is_pandas():
            return None
        native = self._frame.to_native()
        dtype, *others = set(native.dtypes.tolist())
        plain = not others and isinstance(dtype, np.dtype) and dtype.kind in NUMPY_KINDS
        return native.to_numpy() if plain else None


def as_frame(data: Any) -> Frame | None:
    """A table as a `Frame`, or None if `data` is something else."""
    try:
        frame = nw.from_native(data, pass_through=True)
    except nw.exceptions.DuplicateError:
        _refuse_repeats([str(name) for name in getattr(data, "column_names", data.columns)])
        raise
    if isinstance(frame, nw.LazyFrame):
        raise TypeError("X is a lazy table: collect it first.")
    return Frame(frame) if isinstance(frame, nw.DataFrame) else None


def as_columns(data: Any) -> list[tuple[str | None, Cells]] | None:
    """The names and cells of a series or a table, or None if `data` is neither."""
    series = nw.from_native(data, allow_series=True, pass_through=True)
    if isinstance(series, nw.Series):
        name = str(series.name) if series.name else None
        return [(name, _read(name or "y", series, False))]
    frame = as_frame(data)
    return [(name, frame.cells(place)) for place, name in enumerate(frame.names)] if frame else None


def _refuse_repeats(names: list[str]) -> None:
    if len(set(names)) < len(names):
        name, count = Counter(names).most_common(1)[0]
        raise ValueError(f"The table has {count} columns named {name!r}.") from None


def _read(name: str, series: nw.Series[Any], categorical: bool) -> Cells:
    if series.implementation.is_pandas():
        native = series.to_native()
        # pandas' own types need no translation, and only a full pass tells what an object column holds.
        if isinstance(native.dtype, np.dtype) or hasattr(native.dtype, "fill_value"):
            return from_array(name, native.to_numpy(), categorical)
        if native.dtype.name.startswith("period"):
            return from_array(name, native.dt.to_timestamp().to_numpy())
    dtype = series.dtype
    if dtype in (nw.String, nw.Categorical, nw.Enum):
        return _factorize(series)
    if dtype.is_integer() or dtype.is_boolean():
        return _whole_numbers(name, series)
    if dtype.is_float():
        return from_array(name, series.to_numpy())
    if dtype == nw.Date:
        return from_array(name, series.cast(nw.Datetime("ms")).to_numpy().astype("M8[D]"))
    if isinstance(dtype, nw.Datetime) and dtype.time_zone:
        cells = from_array(name, series.dt.convert_time_zone("UTC").dt.replace_time_zone(None).to_numpy())
        assert isinstance(cells, Numbers)
        return Numbers(Kind.INSTANT, cells.values, cells.source)
    if dtype in (nw.Datetime, nw.Duration):
        return from_array(name, series.to_numpy(), categorical)
    return from_objects(name, series.to_list(), categorical)


def _whole_numbers(name: str, series: nw.Series[Any]) -> Cells:
    if series.dtype in (nw.Int128, nw.UInt128):
        return from_objects(name, series.to_list())
    if not series.null_count():
        return from_array(name, series.to_numpy())
    present = series.drop_nulls().to_numpy()
    values = np.full(len(series), np.nan)
    values[~series.is_null().to_numpy()] = present
    kind = Kind.BOOLEAN if series.dtype.is_boolean() else Kind.INTEGER
    return Numbers(kind, values, present if kind is Kind.INTEGER and may_round(present) else None)


def _factorize(series: nw.Series[Any]) -> Coded:
    """Each library's own way: narwhals has none, and this is most of the cost of reading a table."""
    native = series.to_native()
    if series.implementation.is_pandas():
        codes, distinct = native.array.factorize()
        return Coded(codes, distinct.tolist())
    if series.implementation.is_polars():
        polars = series.__native_namespace__()
        if series.dtype == nw.String:
            native = native.cast(polars.Categorical(polars.Categories.random()))
        codes = native.to_physical().cast(polars.Int64).fill_null(-1).to_numpy()
        if series.dtype == nw.String:
            return Coded(codes, native.dtype.categories.to_series().to_list())
        distinct = native.unique().drop_nulls()  # Its list of categories may be shared with other columns.
        listed = np.full(codes.max(initial=-1) + 1, None)
        listed[distinct.to_physical().to_numpy()] = distinct.to_list()
        return Coded(codes, listed.tolist())
    encoded = series.to_arrow().dictionary_encode()
    return Coded(encoded.indices.cast("int64").fill_null(-1).to_numpy(), encoded.dictionary.to_pylist())
