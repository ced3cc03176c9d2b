"""Delimited text, a block at a time.

Polars parses a block whose rows are regular. It refuses much that people type, such as 5" or a space before a
quote, and cannot say in which row, so the csv module parses the other blocks.
"""

import csv
import datetime
import io
import itertools
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TextIO

import polars as pl

from hornbeam.data.files.dialect import SPACES, find_dialect
from hornbeam.data.files.header import find_header
from hornbeam.data.files.layout import Batch, drop_empty_rows, text_frame
from hornbeam.data.files.options import ReadOptions
from hornbeam.data.files.plain import Form, guess_form
from hornbeam.data.files.regular import Lines, Parsed, Types, parse_regular
from hornbeam.data.files.text import MISSING_SPELLINGS

BLOCK_CHARACTERS = 1 << 23
_END_OF_FILE = "\x1a"  # As DOS marked it, in old collections of data.
_LONGEST_CELL = 2**31 - 1
_LONGEST_INTEGER = 10**18  # With more digits it is a code.


class DelimitedFile:
    def __init__(self, top_lines: list[str], stream: TextIO, options: ReadOptions) -> None:
        """The stream holds what follows the top lines."""
        csv.field_size_limit(_LONGEST_CELL)
        dialect = find_dialect(top_lines, options)
        top = list(dialect.split(top_lines))
        is_quoted = bool(top) and top_lines[0].count('"') >= 2 * len(top[0]) > 0
        # Between commas and without quotes, a cell too many in each row is more likely a decimal comma.
        header = find_header(top, options, may_have_row_names=is_quoted or dialect.separator != ",")
        if header.has_row_names:
            dialect = replace(dialect, escapes_quotes=True)
        unread = iter(top_lines)
        list(itertools.islice(dialect.split(unread), header.n_rows))
        data_lines = list(unread)
        self._start = "".join(data_lines)
        self._n_header_lines = len(top_lines) - len(data_lines)
        self._top = top[header.n_rows :]
        self._stream = stream
        self._options = options
        self._dialect = dialect
        self._header = header
        self._quotes_text = is_quoted and '"' in self._start

    def read_batches(self, numbers: Collection[str] = ()) -> Iterator[Batch]:
        """The columns named in `numbers` may come as floats and not as text, which is quicker."""
        decimal = self._options.decimal
        names = self._header.names
        # Where commas part the cells, a column of plain numbers can be read in only one way.
        has_points = decimal == "." or (self._dialect.separator == "," and not decimal)
        wanted = set(numbers).intersection(names) if has_points and not self._options.missing else ()
        floats: Types = dict.fromkeys(wanted, pl.Float64)
        first_row = self._header.n_rows + 1
        block = self._start + self._next_block()
        while True:
            lines = Lines.of(block.encode())
            parsed = parse_regular(lines, self._dialect, names, floats)
            if parsed is None and floats:
                floats = {}
                parsed = parse_regular(lines, self._dialect, names, floats)
            if parsed is None:
                parsed = Parsed(text_frame(list(self._parse_loose(block, first_row)), names))
            yield self._batch(first_row, parsed, lines)
            first_row += parsed.cells.height
            if not (block := self._next_block()):
                return

    def read_whole(self, source: Path | bytes) -> Iterator[Batch]:
        """`source` is the same file, in UTF-8. If it is regular it takes one pass, and plain values are parsed."""
        lines = Lines.below(self._n_header_lines, source)
        types, gap = self._plain_types(lines)
        parsed = parse_regular(lines, self._dialect, self._header.names, types, gap)
        if parsed is not None and not any(map(_is_misparsed, parsed.cells.get_columns())):
            batch = self._batch(self._header.n_rows + 1, parsed, lines)
            # A row in which every cell is the word for a gap would have been dropped as empty.
            if not gap or batch.cells.height == parsed.cells.height:
                yield batch
                return
        yield from self.read_batches()

    def _batch(self, first_row: int, parsed: Parsed, lines: Lines) -> Batch:
        batch = Batch.starting_at(first_row, parsed.cells)
        batch = replace(
            batch,
            separator=self._dialect.separator,
            has_header=self._header.in_file,
            is_clean=parsed.is_clean,
        )
        batch = drop_empty_rows(batch)
        # R quotes all text, and writes a missing value as NA without quotes.
        if self._quotes_text and b"NA" in lines and b'"NA"' not in lines:
            return replace(batch, cells=batch.cells.with_columns(pl.col(pl.String).replace("NA", None)))
        return batch

    def _next_block(self) -> str:
        return self._stream.read(BLOCK_CHARACTERS) + self._stream.readline()

    def _plain_types(self, lines: Lines) -> tuple[Types, str]:
        """The columns that begin with plain numbers, booleans or dates, and their likely word for a gap."""
        names = self._header.names
        rows = [row for row in self._top if len(row) == len(names)]
        if self._options.missing or not rows:
            return {}, ""
        parsed: dict[Form | None, type[pl.DataType]] = {
            Form.INTEGERS: pl.Int64,
            Form.BOOLEANS: pl.Boolean,
            Form.DATES: pl.Date,
        }
        if self._options.decimal != ",":
            parsed[Form.FRACTIONS] = pl.Float64
        types: dict[str, type[pl.DataType]] = {}
        gaps: set[str] = set()
        for name, cells in zip(names, zip(*rows, strict=True), strict=True):
            if (form := guess_form(cells)) in parsed:
                types[name] = parsed[form]
                gaps |= MISSING_SPELLINGS.intersection(cells)
        return types, max(gaps, default="") or ("NA" if b"N" in lines else "")

    def _parse_loose(self, block: str, first_row: int) -> Iterator[list[str]]:
        """The block's rows. Its last may go on in the stream, inside quotes."""
        n_cells = len(self._header.names)
        unread = io.StringIO(block)
        taken: list[str] = []

        def lines() -> Iterator[str]:
            for line in itertools.chain(unread, iter(self._stream.readline, "")):
                taken.append(line)
                yield line.rstrip(_END_OF_FILE)

        rows = self._dialect.split(lines())
        for number in itertools.count(first_row):
            if unread.tell() >= len(block):
                return
            taken.clear()
            try:
                row = next(rows)
                if len(taken) > 1:  # A stray quote must not swallow the rows below it.
                    next(self._dialect.split(taken, strict=True))
            except csv.Error as error:
                raise ValueError(
                    f"Row {number} opens a quote that is not properly closed ({error})."
                ) from None
            if "".join(row[n_cells:]).strip() or (len(row) < self._header.width and "".join(row).strip()):
                raise self._wrong_length(number, len(row), taken[0])
            yield row[:n_cells] + [""] * (n_cells - len(row))

    def _wrong_length(self, number: int, n_cells: int, line: str) -> ValueError:
        others = "the header has" if self._header.in_file else "most rows have"
        message = (
            f"Row {number} has {n_cells} {'cell' if n_cells == 1 else 'cells'}, "
            f"but {others} {self._header.width}: {line.strip()[:60]!r}."
        )
        if n_cells > self._header.width or self._dialect.separator == SPACES:
            message += f" Put quotes around a cell that holds {self._dialect.separator!r}."
        return ValueError(message)


def _is_misparsed(values: pl.Series) -> bool:
    """Whether a long code was taken for an integer, or 01-02-24 for a date in the year 1."""
    dtype = values.dtype
    extreme = values.max() if dtype.is_integer() else values.min() if dtype.is_temporal() else None
    if isinstance(extreme, int):
        return extreme >= _LONGEST_INTEGER
    return isinstance(extreme, datetime.date) and extreme.year < 1000
