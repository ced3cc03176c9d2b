"""Any table file, or standard input, as batches of rows."""

import contextlib
import csv
import gzip
import io
import os
import signal
import sys
import zlib
from collections.abc import Collection, Iterator
from typing import Any, BinaryIO

import polars as pl

from hornbeam.data.files.delimited import read_delimited
from hornbeam.data.files.layout import Batch, drop_empty_rows, drop_totals
from hornbeam.data.files.options import ReadOptions
from hornbeam.data.files.workbook import read_workbook

PARQUET_CELLS = 1 << 22
_GZIP, _PARQUET, _WORKBOOKS = b"\x1f\x8b", b"PAR1\x15", (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_batches(
    path: str | os.PathLike[str], options: ReadOptions, numbers: Collection[str] = ()
) -> Iterator[Batch]:
    """At least one batch, even of no rows. The path "-" is standard input. The first bytes tell the format.

    The columns named in `numbers` may come as floats and not as text, which is quicker.
    """
    if not os.path.isfile(path) and sys.platform != "win32":
        signal.siginterrupt(signal.SIGINT, True)  # Importing Polars makes a wait on a pipe deaf to Ctrl-C.
    with contextlib.ExitStack() as stack:
        file: Any = sys.stdin.buffer if path == "-" else stack.enter_context(open(path, "rb"))
        if not hasattr(file, "peek"):
            file = io.BufferedReader(file)
        try:
            if file.peek().startswith(_GZIP):
                file = stack.enter_context(gzip.open(file))
            yield from _read(file, options, numbers)
        except UnicodeError:
            raise ValueError(
                f"The file is not {options.encoding or 'UTF-8'} text. Name its encoding with --encoding, "
                "such as cp1252, gbk or utf-16."
            ) from None
        except (EOFError, zlib.error, gzip.BadGzipFile, csv.Error) as error:
            raise ValueError(f"The file is damaged or cut short: {error}") from None


def _read(file: Any, options: ReadOptions, numbers: Collection[str]) -> Iterator[Batch]:
    start = file.peek(8)
    if options.sheet is not None and not start.startswith(_WORKBOOKS):
        raise ValueError("--sheet is for workbooks, and this file is not one.")
    if start.startswith(_PARQUET):
        yield from _read_parquet(file if type(file) is io.BufferedReader and file.seekable() else file.read())
    elif start.startswith(_WORKBOOKS):
        yield drop_totals(drop_empty_rows(read_workbook(io.BytesIO(file.read()), options)), True, options)
    else:
        with _decode(file, options.encoding) as text:
            for index, batch in enumerate(read_delimited(text, options, numbers)):
                yield drop_totals(drop_empty_rows(batch), index == 0, options)


def _decode(file: BinaryIO, encoding: str | None) -> io.TextIOWrapper:
    try:
        return io.TextIOWrapper(file, encoding or "utf-8-sig")
    except LookupError:
        raise ValueError(f"--encoding {encoding} is not a known text encoding.") from None


def _read_parquet(source: BinaryIO | bytes) -> Iterator[Batch]:
    try:
        scan = pl.scan_parquet(source)
        step = max(PARQUET_CELLS // max(len(scan.collect_schema()), 1), 10_000)
        for start in range(0, scan.select(pl.len()).collect().item() or 1, step):
            yield Batch.starting_at(start + 1, scan.slice(start, step).collect(), typed=True)
    except pl.exceptions.PolarsError as error:
        raise ValueError(f"The Parquet file cannot be read: {error}") from None
