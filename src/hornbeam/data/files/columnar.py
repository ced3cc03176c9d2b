"""Parquet and Arrow files, which declare their own types."""

import base64
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import polars as pl

from hornbeam.data.files.layout import BATCH_CELLS, Batch
from hornbeam.runtime.extras import import_extra

_MOST_DIGITS = 38  # Of a decimal in Polars.
_FEWEST_BATCH_ROWS = 10_000
_OFFSET_ZONE = re.compile(rb"[+-]\d\d:(?!00)\d\d\0")


def read_parquet(source: Path | bytes, whole: bool) -> Iterator[Batch]:
    try:
        scan = scan_parquet(source)
        if whole:
            yield Batch.starting_at(1, scan.collect(), typed=True)
            return
        step = max(BATCH_CELLS // max(len(scan.collect_schema()), 1), _FEWEST_BATCH_ROWS)
        for start in range(0, scan.select(pl.len()).collect().item() or 1, step):
            yield Batch.starting_at(start + 1, scan.slice(start, step).collect(), typed=True)
    except pl.exceptions.PolarsError as error:
        raise ValueError(f"The Parquet file cannot be read: {error}") from None


def scan_parquet(source: Path | bytes) -> pl.LazyFrame:
    """PyArrow reads the files that hold a type which Polars lacks: a zone such as +05:30, or a very long decimal."""
    arrow_schema = base64.b64decode(pl.read_parquet_metadata(source).get("ARROW:schema", ""))
    if not _OFFSET_ZONE.search(arrow_schema) and not _has_long_decimal(source):
        return pl.scan_parquet(source, glob=False)
    parquet = import_extra(
        "pyarrow.parquet", "arrow", "A zone such as +05:30, or a decimal of 39 digits or more,"
    )
    return _to_polars(parquet.ParquetFile(_opened(source)).read()).lazy()


def _has_long_decimal(source: Path | bytes) -> bool:
    dtypes = pl.scan_parquet(source, glob=False).collect_schema().dtypes()
    return any(isinstance(dtype, pl.Decimal) and (dtype.precision or 0) > _MOST_DIGITS for dtype in dtypes)


def read_arrow(source: Path | bytes) -> Iterator[Batch]:
    """An Arrow file or stream, or Feather."""
    arrow = import_extra("pyarrow", "arrow", "Reading an Arrow or Feather file")
    feather = import_extra("pyarrow.feather", "arrow", "Reading an Arrow or Feather file")
    file = _opened(source)
    is_stream = file.read(1) == b"\xff"
    file.seek(0)
    try:
        table = _to_polars(arrow.ipc.open_stream(file).read_all() if is_stream else feather.read_table(file))
    except (arrow.ArrowException, OSError, pl.exceptions.PolarsError) as error:
        raise ValueError(f"The Arrow file cannot be read: {error}") from None
    yield Batch.starting_at(1, table, typed=True)


def _opened(source: Path | bytes) -> Any:
    import pyarrow as pa

    return pa.BufferReader(source) if isinstance(source, bytes) else pa.OSFile(str(source))


def _to_polars(table: Any) -> pl.DataFrame:
    import pyarrow as pa

    def nearest(field: Any) -> Any:
        """The field with a type that Polars has."""
        dtype = field.type
        if pa.types.is_decimal256(dtype):
            return field.with_type(pa.float64())
        if pa.types.is_timestamp(dtype) and (dtype.tz or "").startswith(("+", "-")):
            return field.with_type(pa.timestamp(dtype.unit, "UTC"))
        if pa.types.is_dictionary(dtype) and not pa.types.is_string(dtype.value_type):
            return nearest(field.with_type(dtype.value_type))
        if pa.types.is_struct(dtype):
            return field.with_type(pa.struct(map(nearest, dtype)))
        if pa.types.is_list(dtype) or pa.types.is_large_list(dtype):
            return field.with_type(pa.large_list(nearest(dtype.value_field)))
        return field

    schema = pa.schema(map(nearest, table.schema))
    return pl.DataFrame(table if schema.equals(table.schema) else table.cast(schema))
