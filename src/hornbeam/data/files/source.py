"""Any table file, or standard input, as batches of rows."""

import bz2
import contextlib
import gzip
import io
import itertools
import lzma
import os
import signal
import sys
import zlib
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, TextIO

from hornbeam.data.files.columnar import read_arrow, read_parquet
from hornbeam.data.files.delimited import DelimitedFile
from hornbeam.data.files.formats import Format, format_of_bytes, format_of_text, is_comment
from hornbeam.data.files.header import TOP_ROWS, choose_names
from hornbeam.data.files.json_records import read_json
from hornbeam.data.files.layout import Batch, drop_totals
from hornbeam.data.files.options import ReadOptions
from hornbeam.data.files.weka import read_arff
from hornbeam.data.files.workbook import read_workbook
from hornbeam.runtime.errors import InputError

_OPENERS: dict[Format, Any] = {Format.GZIP: gzip.open, Format.BZIP2: bz2.open, Format.XZ: lzma.open}
_TOP_CHARACTERS = 1 << 16  # Long lines show as much in fewer rows.
_FEWEST_TOP_ROWS = 12


def read_batches(
    path: str | os.PathLike[str], options: ReadOptions, numbers: Collection[str] = (), whole: bool = False
) -> Iterator[Batch]:
    """At least one batch, even of no rows. The path "-" is standard input. The content tells the format.

    For speed, the columns named in `numbers` may come parsed and not as text. So may any column of plain numbers,
    if the caller can hold the `whole` file at once.
    """
    if not os.path.isfile(path) and sys.platform != "win32":
        signal.siginterrupt(signal.SIGINT, True)  # Importing Polars makes a wait on a pipe deaf to Ctrl-C.
    with contextlib.ExitStack() as stack:
        file: Any = sys.stdin.buffer if path == "-" else stack.enter_context(open(path, "rb"))
        if not hasattr(file, "peek"):
            file = io.BufferedReader(file)
        try:
            if (packing := format_of_bytes(file.peek())) in _OPENERS:
                file = stack.enter_context(_OPENERS[packing](file))
            yield from _read(file, options, numbers, whole)
        except UnicodeError:
            raise InputError(
                "The file is not {name} text. Name its encoding with {encoding=}, such as cp1252, gbk or utf-16.",
                name=options.encoding or "UTF-8",
            ) from None
        except (EOFError, zlib.error, gzip.BadGzipFile, lzma.LZMAError) as error:
            raise ValueError(f"The file is damaged or cut short: {error}") from None


def _read(file: Any, options: ReadOptions, numbers: Collection[str], whole: bool) -> Iterator[Batch]:
    found = format_of_bytes(file.peek(8))
    if options.sheet is not None and found is not Format.WORKBOOK:
        raise InputError("{sheet=} is for workbooks, and this file is not one.")
    if found is Format.WORKBOOK:
        yield drop_totals(read_workbook(file.read(), options), True, options)
    elif found is Format.PARQUET:
        yield from _renamed(read_parquet(_seekable(file), whole), options)
    elif found is Format.ARROW:
        yield from _renamed(read_arrow(_seekable(file)), options)
    elif found is Format.TEXT:
        yield from _read_text(file, options, numbers, whole)
    else:
        raise ValueError("The file is compressed twice. Unpack it.")


def _read_text(file: Any, options: ReadOptions, numbers: Collection[str], whole: bool) -> Iterator[Batch]:
    source: Path | bytes | None = None
    if whole and options.encoding:
        with _decode(file, options.encoding) as text:
            source = text.read().encode()
    elif whole:  # Polars takes UTF-8, so most files need never be decoded here.
        source = _seekable(file)
    text = _decode(io.BytesIO(source), None) if isinstance(source, bytes) else _decode(file, options.encoding)
    with text:
        lines = _top_lines(text, options)
        found = format_of_text(lines) if options.separator is None else Format.TEXT
        if found is Format.ARFF:
            yield from read_arff(itertools.chain(lines, text), options)
        elif found is Format.JSON:
            yield from _renamed([read_json(_content(source, lines, text))], options)
        else:
            table = DelimitedFile(lines, text, options)
            batches = table.read_whole(source) if source else table.read_batches(numbers)
            for index, batch in enumerate(batches):
                yield drop_totals(batch, index == 0, options)


def _seekable(file: Any) -> Path | bytes:
    """Its path, if it is a plain file on disk, or else its content."""
    is_on_disk = type(file) is io.BufferedReader and file.seekable()
    name = getattr(file, "name", "") if is_on_disk else ""
    return Path(name) if isinstance(name, str) and os.path.isfile(name) else file.read()


def _content(source: Path | bytes | None, lines: list[str], rest: TextIO) -> bytes:
    if isinstance(source, Path):
        return source.read_bytes()
    return source or ("".join(lines) + rest.read()).encode()


def _decode(file: Any, encoding: str | None) -> io.TextIOWrapper:
    try:
        return io.TextIOWrapper(file, encoding or "utf-8")
    except LookupError:
        raise InputError("{encoding=} is not a known text encoding.", encoding=encoding) from None


def _top_lines(text: TextIO, options: ReadOptions) -> list[str]:
    """Enough to show what the file is like, after any comments that it opens with."""
    lines: list[str] = []
    n_rows = -(options.header_row or 0)
    n_characters = 0
    for line in text:
        lines.append(line if lines else line.removeprefix("\ufeff"))
        if n_rows > 0 or not is_comment(lines[-1]):
            n_rows += 1
            n_characters += len(line)
        if n_rows >= (TOP_ROWS if n_characters < _TOP_CHARACTERS else _FEWEST_TOP_ROWS):
            break
    if lines and lines[0].count("\0") > len(lines[0]) // 3:
        raise UnicodeError
    return lines


def _renamed(batches: Iterable[Batch], options: ReadOptions) -> Iterator[Batch]:
    for batch in batches:
        if options.names:
            names = batch.cells.columns
            new_names = dict(zip(names, choose_names(names, options), strict=True))
            batch = replace(batch, cells=batch.cells.rename(new_names))
        yield batch
