"""Delimited rows parsed by Polars, once it is certain that they are regular.

Polars pads a short row and misreads a stray quote in silence, so the bytes are checked here. To copy a long file
takes a third as long as to parse it, so the checks look at it where it lies.
"""

import codecs
import mmap
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from hornbeam.data.files.dialect import SPACES, Dialect

Types = Mapping[str, type[pl.DataType]]

_CHUNK = 1 << 17  # Bytes that stay in the cache between passes.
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
        if _OLD_MAC_LINE_END.search(data, 0, start):  # Lines were counted otherwise, so give none.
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

    def chunks(self, overlap: int = 0) -> Iterator[np.ndarray]:
        codes = self.codes
        return (codes[at : at + _CHUNK + overlap] for at in range(0, len(codes), _CHUNK))

    def bits(self, character: str) -> np.ndarray:
        """A bit for each byte, set where it is that character, in words of 64."""
        packed = np.zeros((self.end - self.start) // 64 + 1, "<u8")
        for index, chunk in enumerate(self.chunks()):
            some = np.packbits(chunk == ord(character), bitorder="little")
            packed.view(np.uint8)[index * _CHUNK // 8 :][: len(some)] = some
        return packed

    def count(self, character: str) -> int:
        return sum(int(np.count_nonzero(chunk == ord(character))) for chunk in self.chunks())


class _Counts(NamedTuple):
    n_rows: int
    n_quoted_separators: int = 0
    has_empty_text: bool = False


def parse_regular(
    lines: Lines, dialect: Dialect, names: Sequence[str], types: Types, gap: str = ""
) -> pl.DataFrame | None:
    """The cells, or None unless quotes enclose whole cells and every row has one cell for each name.

    Columns are text, unless they are in `types`. In those, the word `gap` stands for no value.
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
    counts = _count_quoted(lines, dialect) if quoted else _Counts(lines.count("\n") + 1)
    if counts is None:
        return None
    n_rows = counts.n_rows
    if (
        b"\r" in lines and lines.count("\r") != n_rows - 1
    ):  # It is not just the end of each row, as on Windows.
        return None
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
    n_separators = n_rows * (len(names) - 1) + counts.n_quoted_separators
    if cells.to_series(-1).has_nulls() and lines.count(separator) != n_separators:  # A short row was padded.
        return None
    return cells.with_columns(pl.col(pl.String).replace("", None)) if counts.has_empty_text else cells


def has_padded_digits(lines: Lines, separator: str) -> bool:
    """Whether a cell may be like 007, which would lose its zeros as an integer. 09:30 and 01/02 are not."""
    mark = separator.encode()[0]
    ends = np.frombuffer(b"\n" + bytes(lines.codes[:3]) + b"\n" + bytes(lines.codes[-3:]) + b"\n", np.uint8)
    for chunk in [ends, *lines.chunks(overlap=3)]:
        before, first, second, third = (chunk[shift : max(len(chunk) - 3, 0) + shift] for shift in range(4))
        found = before <= ord(",")  # Line ends, spaces, quotes and signs too.
        if mark > ord(","):
            found |= before == mark
        found &= first == ord("0")
        found &= second >= ord("0")
        if found.any() and not np.isin(third[found & (second <= ord("9"))], list(b":/.-")).all():
            return True
    return False


def _has_spare_spaces(lines: Lines) -> bool:
    spare = (b"\t", b"  ", b" \n", b" \r", b"\n ", _WIDE_SPACE)
    return ord(" ") in (*lines.codes[:1], *lines.codes[-1:]) or any(spaces in lines for spaces in spare)


def _count_quoted(lines: Lines, dialect: Dialect) -> _Counts | None:
    """None unless each opening quote begins a cell and each closing one ends it. A doubled quote does both.

    bytes    1,"a,b",2
    quotes   001000100
    inside   001111000    Each bit is the exclusive or of the quotes up to it.
    """
    quotes = lines.bits(dialect.quote)
    inside = quotes.copy()
    spare = np.empty_like(quotes)  # New memory costs more than these operations do.
    for shift in (1, 2, 4, 8, 16, 32):
        inside ^= np.left_shift(inside, shift, out=spare)
    is_open = np.bitwise_xor.accumulate(np.bitwise_count(quotes) & 1).view(bool)  # At the end of each word.
    np.invert(inside[1:], out=inside[1:], where=is_open[:-1])

    def n_inside(bits: np.ndarray) -> int:
        return int(np.bitwise_count(np.bitwise_and(bits, inside, out=spare)).sum())

    edges = lines.bits(dialect.separator)
    n_quoted_separators = n_inside(edges)
    line_ends = lines.bits("\n")
    n_rows = int(np.bitwise_count(line_ends).sum()) - n_inside(line_ends) + 1
    edges |= line_ends
    edges |= quotes
    if b"\r" in lines:
        edges |= lines.bits("\r")
    # A bare byte is one of an unquoted cell. None may touch a quote.
    bare = np.invert(np.bitwise_or(edges, inside, out=edges), out=edges)
    bare[-1] &= (1 << (lines.end - lines.start) % 64) - 1
    if is_open[-1] or _precedes(bare, quotes, spare) or _precedes(quotes, bare, spare):
        return None
    opening = np.bitwise_and(quotes, inside, out=inside)
    return _Counts(n_rows, n_quoted_separators, has_empty_text=_precedes(opening, quotes, spare))


def _precedes(first: np.ndarray, second: np.ndarray, spare: np.ndarray) -> bool:
    """Whether any bit of `first` is just before one of `second`."""
    within_words = np.bitwise_and(np.left_shift(first, 1, out=spare), second, out=spare).any()
    return bool(within_words or ((first[:-1] >= 1 << 63) & (second[1:].astype(np.uint8) & 1)).any())
