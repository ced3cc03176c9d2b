"""Arrow's columns as Polars series, and the tables of any library that speaks the Arrow C stream."""

import datetime as dt
import importlib.util
from typing import Any

import numpy as np

from hornbeam.data.cells import Coded

_DAYS_A_MONTH = 30  # As DuckDB and PostgreSQL count them when they compare intervals.


def read_stream(source: Any) -> Any:
    """A table or, if the stream holds one bare column, that column. pyarrow is optional, but knows more types."""
    if importlib.util.find_spec("pyarrow") is None:
        return _read_stream_by_polars(source)
    import pyarrow as pa

    stream = pa.chunked_array(source)
    if not pa.types.is_struct(stream.type):
        return stream
    return pa.Table.from_arrays(stream.flatten(), [field.name for field in stream.type])


def _read_stream_by_polars(source: Any) -> Any:
    import polars as pl

    try:
        stream = pl.Series(source)
    except (pl.exceptions.PanicException, pl.exceptions.PolarsError) as error:
        raise ValueError(f"Polars cannot read this table ({error}). Install pyarrow, which can.") from None
    return stream.struct.unnest() if isinstance(stream.dtype, pl.Struct) else stream


def from_arrow(array: Any) -> Any:
    """A Polars series or, for the types that Polars lacks or would change, `Coded` or an array of objects."""
    import polars as pl
    import pyarrow as pa

    kind = array.type
    types = pa.types
    if types.is_dictionary(kind) and (kind.ordered or not _is_text(kind.value_type)):
        return _from_dictionary(array)
    if types.is_timestamp(kind) and kind.tz:  # Polars knows no zone such as +05:30.
        return pl.Series(array.cast(pa.timestamp(kind.unit, "UTC")))
    if types.is_date64(kind):
        return pl.Series(array.cast(pa.date32(), safe=False))
    if types.is_interval(kind):
        return _as_objects([span and _as_duration(*span) for span in array.to_pylist()])
    if types.is_primitive(kind) or types.is_dictionary(kind) or _is_text(kind):
        return pl.Series(array)
    return _as_objects(array.to_pylist())


def _is_text(kind: Any) -> bool:
    import pyarrow as pa

    return kind in (pa.string(), pa.large_string(), pa.string_view())


def _from_dictionary(array: Any) -> Coded:
    import pyarrow as pa

    whole = array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
    codes = whole.indices.cast(pa.int64()).fill_null(-1).to_numpy()
    return Coded(codes, whole.dictionary.to_pylist(), whole.type.ordered)


def _as_duration(months: int, days: int, nanoseconds: int) -> dt.timedelta:
    return dt.timedelta(days=months * _DAYS_A_MONTH + days, microseconds=nanoseconds // 1000)


def _as_objects(values: list[Any]) -> np.ndarray:
    return np.fromiter(values, object, len(values))
