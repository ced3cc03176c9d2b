"""CSV and TSV, a block at a time.

Polars parses a block whose rows are regular. It refuses much that people type, such as 5" or a space before a
quote, and cannot say in which row, so the csv module parses the other blocks.
"""

import csv
import io
import itertools
from collections import Counter
from collections.abc import Collection, Iterator
from typing import Any, TextIO

import numpy as np
import polars as pl

from hornbeam.data.files.layout import TOP_ROWS, Batch, find_header, text_frame, unnamed
from hornbeam.data.files.options import ReadOptions

BLOCK_CHARACTERS = 1 << 23
_SEPARATORS = "\t;,|"  # Of equals the earlier wins: commas inside cells are commoner than tabs or semicolons.


def read_delimited(stream: TextIO, options: ReadOptions, numbers: Collection[str]) -> Iterator[Batch]:
    lines = list(itertools.islice(stream, TOP_ROWS + (options.header_row or 0)))
    if lines and lines[0].count("\0") > len(lines[0]) // 3:
        raise ValueError("The file is not UTF-8 text. If it is text, name its encoding with --encoding.")
    separator = options.separator or _find_separator(lines)
    header_row, names = find_header(list(_split(lines, separator)), options)
    rest = iter(lines)
    list(itertools.islice(_split(rest, separator), header_row))
    first_row, block = header_row + 1, "".join(rest) + _next_block(stream)
    # Where commas part the cells, a column of plain numbers can be read in only one way.
    plain = not options.missing and (options.decimal == "." or (separator == "," and not options.decimal))
    floats = dict.fromkeys(set(numbers).intersection(names) if plain else (), pl.Float64)
    texts: dict[str, Any] = dict.fromkeys(names, pl.String)
    while True:
        cells = _parse_regular(block, texts | floats, separator)
        if cells is None and floats:
            cells, floats = _parse_regular(block, texts, separator), {}
        if cells is None:
            cells = text_frame(list(_parse_loose(block, stream, names, separator, first_row)), names)
        yield Batch.starting_at(first_row, cells, separator)
        first_row += cells.height
        if not (block := _next_block(stream)):
            return


def _next_block(stream: TextIO) -> str:
    return stream.read(BLOCK_CHARACTERS) + stream.readline()


def _split(lines: Iterator[str] | list[str], separator: str, strict: bool = False) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _find_separator(lines: list[str]) -> str:
    """The one that cuts the most rows into the same number of cells."""

    def agreeing_rows(separator: str) -> int:
        widths = Counter(len(row) for row in _split(lines, separator) if "".join(row).strip())
        return max(
            (count for width, count in widths.items() if width > 1 and 3 * count > widths[1]), default=0
        )

    best = max(_SEPARATORS, key=agreeing_rows)
    return best if agreeing_rows(best) else ","


def _parse_regular(block: str, types: dict[str, Any], separator: str) -> pl.DataFrame | None:
    """The cells, or None unless quotes enclose whole cells and every row has one cell of each type."""
    mark, quoted = rf"\x{ord(separator):02x}", '"' in block
    cell = rf'(?:"(?:[^"]|"")*"|[^"\n{mark}]*)'
    if quoted and not pl.Series([block]).str.contains(rf"\A{cell}(?:[\n{mark}]{cell})*\z").item():
        return None
    data = block.encode()
    try:
        cells = pl.read_csv(data, has_header=False, separator=separator, schema=types)
    except pl.exceptions.PolarsError:
        return None
    if cells.to_series(-1).has_nulls():  # Polars pads a short row in silence.
        inside = [text.str.count_matches(mark).sum() for text in cells if quoted and text.dtype == pl.String]
        if _count(data, separator) - sum(inside) != cells.height * (len(types) - 1):
            return None
    if cells.height != _count(data, "\n") + (not block.endswith("\n")) and not quoted:
        return None
    return cells.with_columns(pl.col(pl.String).replace("", None)) if quoted else cells


def _count(data: bytes, character: str) -> int:
    """Several times as fast as `bytes.count`."""
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord(character)))


def _parse_loose(
    block: str, stream: TextIO, names: list[str], separator: str, first_row: int
) -> Iterator[list[str]]:
    """The block's rows. Its last may go on in the stream, inside quotes."""
    width, unread, taken = len(names), io.StringIO(block), list[str]()
    named = max((place + 1 for place, name in enumerate(names) if name != unnamed(place)), default=0)

    def lines() -> Iterator[str]:
        for line in itertools.chain(unread, iter(stream.readline, "")):
            taken.append(line)
            yield line

    rows, number = _split(lines(), separator), first_row
    while unread.tell() < len(block):
        taken.clear()
        try:
            row = next(rows)
            if len(taken) > 1:  # A stray quote must not swallow the rows below it.
                next(_split(taken, separator, strict=True))
        except csv.Error as error:
            raise ValueError(f"Row {number} opens a quote that is not properly closed ({error}).") from None
        if "".join(row[width:]).strip() or (len(row) < named and "".join(row).strip()):
            raise ValueError(
                f"Row {number} has {len(row)} {'cell' if len(row) == 1 else 'cells'}, but the header has "
                f"{named}: {taken[0].strip()[:60]!r}."
                + (f" Put quotes around a cell that holds {separator!r}." if len(row) > width else "")
            )
        yield row[:width] + [""] * (width - len(row))
        number += 1
