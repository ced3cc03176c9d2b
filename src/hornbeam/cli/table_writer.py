"""Batches of rows written as CSV, TSV or Parquet, whole or not at all."""

import gzip
import io
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any, BinaryIO

import polars as pl

from hornbeam.data.atomic import replace_file
from hornbeam.data.files.convert import is_opaque
from hornbeam.data.texts import is_text
from hornbeam.model.conditions import printable

_OTHER_FORMATS = (".xlsx", ".xls", ".ods", ".json", ".jsonl", ".ndjson", ".arrow", ".feather", ".arff")
_FORMULA = r"^\s*[=@+-]"
_HARMLESS = r"^\s*(?:[=@]|[+-]+|[+-]\p{Sc}?[\d.,' ]+(?:[eE][+-]?\d+)?[%\p{Sc}]?)\s*$"


def write_table(batches: Iterable[pl.DataFrame], path: str | None) -> None:
    """To standard output, or to a file in the format that its name ends with."""
    if path is None or path == "-":
        _write_text(batches, sys.stdout.buffer, ",", terminal=sys.stdout.isatty())
        return
    name = path.lower()
    if name.endswith(_OTHER_FORMATS):
        raise ValueError(f"{path} cannot be written: name a .csv, .tsv, .csv.gz, .tsv.gz or .parquet file.")
    separator = "\t" if name.removesuffix(".gz").endswith(".tsv") else ","
    with replace_file(path) as file:
        if name.endswith(".parquet"):
            _write_parquet(batches, file)
        elif name.endswith(".gz"):
            with gzip.GzipFile("", "wb", 6, file, mtime=0) as packed:
                _write_text(batches, packed, separator)
        else:
            _write_text(batches, file, separator)


def _write_text(batches: Iterable[pl.DataFrame], file: Any, separator: str, terminal: bool = False) -> None:
    for index, batch in enumerate(batches):
        if odd := [cells.name for cells in batch if is_opaque(cells)]:
            raise ValueError(f"Column {odd[0]!r} holds lists, records or bytes. Write a .parquet file.")
        header = pl.DataFrame([batch.columns], orient="row")
        empty = '""' if batch.width == 1 else ""  # Many readers would skip a blank line.
        text = io.BytesIO()  # Python's own write tells a closed pipe from a full disk.
        for part in [batch] if index else [header, batch]:
            inert = pl.DataFrame([_inert(cells, terminal) for cells in part])
            inert.write_csv(text, include_header=False, separator=separator, null_value=empty)
        file.write(text.getbuffer())
    file.flush()


def _inert(cells: pl.Series, terminal: bool) -> pl.Series:
    """Text that neither a spreadsheet nor a terminal will take for a command."""
    if cells.dtype == pl.Duration:
        return cells.dt.to_string("iso")
    if not is_text(cells):
        return cells
    cells = cells.cast(pl.String)
    if (risky := cells.str.contains(_FORMULA)).any():
        cells = ("'" + cells).zip_with(risky & ~cells.str.contains(_HARMLESS), cells).rename(cells.name)
    if terminal:
        return pl.Series(cells.name, [cell and printable(cell) for cell in cells], pl.String)
    return cells


def _write_parquet(batches: Iterable[pl.DataFrame], file: BinaryIO) -> None:
    """By way of a file for each batch, since Polars cannot append."""
    with tempfile.TemporaryDirectory() as folder:
        parts = []
        for index, batch in enumerate(batches):
            parts.append(Path(folder, f"{index}.parquet"))
            batch.write_parquet(parts[-1], compression="lz4")
        pl.scan_parquet(parts, glob=False).sink_parquet(file)
