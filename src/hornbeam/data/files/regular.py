"""Delimited rows parsed by Polars, once it is certain that they are regular.

Polars pads a short row and misreads a stray quote in silence, so `scan` checks the bytes first. To copy a long
file takes a third as long as to parse it, so it looks at them where they lie.
"""

import codecs
import mmap
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from hornbeam.data.files.dialect import SPACES, Dialect
from hornbeam.data.files.scan import scan

Types = Mapping[str, type[pl.DataType]]

_OLD_MAC_LINE_END = re.compile(rb"\r(?!\n)")
_WIDE_SPACE = "\u3000".encode()


@dataclass(frozen=True)
class Lines:
    """Lines of UTF-8: `data[start:end]`, which follow `n_skipped` others."""

    data: bytes | mmap.mmap
    start: int
    end: int
    n_skipped: int = 0
    path: Path | None = None
    """The file that `data` maps, if any."""

    @classmethod
    def of(cls, data: bytes) -> Self:
        return cls(data, 0, len(data) - (1 if data.endswith(b"\n") else 0))

    @classmethod
    def below(cls, n_skipped: int, source: Path | bytes) -> Self:
        """Those of a file, after its first lines and without the empty ones at its end."""
        if isinstance(source, Path):
            with source.open("rb") as file:
                data: bytes | mmap.mmap = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        else:
            data = source
        start = len(codecs.BOM_UTF8) if data[:3] == codecs.BOM_UTF8 else 0
        for _ in range(n_skipped):
            start = data.find(b"\n", start) + 1 or len(data)
        if _OLD_MAC_LINE_END.search(data, 0, start):  # Python counted more lines, so leave the file to it.
            start = len(data)
        end = len(data)
        while end > start and data[end - 1] in b"\r\n":
            end -= 1
        return cls(data, start, end, n_skipped, source if isinstance(source, Path) else None)

    def __contains__(self, part: bytes) -> bool:
        # The search for one byte is many times as fast.
        return all(self.data.find(some, self.start, self.end) >= 0 for some in (part[:1], part))

    def __bytes__(self) -> bytes:
        return self.data[self.start : self.end]

    @property
    def codes(self) -> np.ndarray:
        return np.frombuffer(self.data, np.uint8)[self.start : self.end]


class Parsed(NamedTuple):
    cells: pl.DataFrame
    is_clean: bool = False


def parse_regular(
    lines: Lines, dialect: Dialect, names: Sequence[str], types: Types, gap: str = ""
) -> Parsed | None:
    """The cells, or None unless quotes enclose whole cells and every row has one cell for each name.

    Columns are text, unless they are in `types`. In those, the word `gap` stands for no value. Integers stay text
    if any may have leading zeros.
    """
    separator = dialect.separator
    quote = dialect.quote
    quoted = quote.encode() in lines
    if not separator.isascii() or lines.start >= lines.end:
        return None
    if dialect.escapes_quotes and b'\\"' in lines:
        lines = Lines.of(bytes(lines).replace(b'\\"', b'""') + b"\n")
    if separator == SPACES and _has_spare_spaces(lines):
        if quoted:
            return None
        rows = bytes(lines).replace(_WIDE_SPACE, b" ").split(b"\n")
        lines = Lines.of(b"".join(b" ".join(row.split()) + b"\n" for row in rows))
    found = scan(lines.codes, separator, quote)
    n_rows = found.n_rows
    if found.has_stray_quote or found.n_returns not in (0, n_rows - 1):  # On Windows, one ends each row.
        return None
    # Polars refuses a long row, but would pad a short one.
    if found.n_separators != n_rows * (len(names) - 1):
        return None
    if found.has_padded_digits:
        types = {name: dtype for name, dtype in types.items() if dtype is not pl.Int64}
    try:
        cells = pl.read_csv(
            lines.path or lines.data,  # type: ignore[arg-type]
            glob=False,
            skip_lines=lines.n_skipped,
            has_header=False,
            separator=separator,
            quote_char=quote if quoted else None,
            schema={name: types.get(name, pl.String) for name in names},
            null_values=dict.fromkeys(types, gap) if gap and types else None,
        )
    except pl.exceptions.PolarsError:
        return None
    cells = cells.head(n_rows) if cells.height > n_rows else cells
    if cells.height < n_rows:
        return None
    if found.has_empty_text:
        cells = cells.with_columns(pl.col(pl.String).replace("", None))
    return Parsed(cells, found.is_clean)


def _has_spare_spaces(lines: Lines) -> bool:
    spare = (b"\t", b"  ", b" \n", b" \r", b"\n ", _WIDE_SPACE)
    return ord(" ") in (*lines.codes[:1], *lines.codes[-1:]) or any(spaces in lines for spaces in spare)
