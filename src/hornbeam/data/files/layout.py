"""Where the table lies among a file's rows: below any title, above any totals, without the empty rows."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import polars as pl

from hornbeam.data.files.numbers import read_numbers
from hornbeam.data.files.options import DECIMAL_MARKS, ReadOptions
from hornbeam.data.files.text import clean, clean_words

TOP_ROWS = 100
"""How many rows show what a file is like."""

_TOTALS = r"(?i)^(?:(?:grand )?totals?|totale|totaal|sum|summe|gesamt|合计|总计|合計|итого) ?:?$"

Rows = Sequence[Sequence[str]]


@dataclass(frozen=True)
class Batch:
    """Some of a file's rows, with the cells as the file has them."""

    cells: pl.DataFrame
    row_numbers: pl.Series
    """As a spreadsheet would show them."""
    separator: str | None = None
    typed: bool = False
    """Whether the file declares each column's type, so that text is known to be text."""

    @classmethod
    def starting_at(
        cls, first_row: int, cells: pl.DataFrame, separator: str | None = None, typed: bool = False
    ) -> Self:
        return cls(cells, pl.int_range(first_row, first_row + cells.height, eager=True), separator, typed)

    def filter(self, kept: pl.Series) -> Self:
        return replace(self, cells=self.cells.filter(kept), row_numbers=self.row_numbers.filter(kept))


def text_frame(rows: Rows, names: list[str]) -> pl.DataFrame:
    frame = pl.DataFrame(rows, schema=dict.fromkeys(names, pl.String), orient="row")
    return frame.select(pl.all().replace("", None))


def unnamed(position: int) -> str:
    return f"column {position + 1}"


def find_header(top: Rows, options: ReadOptions) -> tuple[int, list[str]]:
    """The number of the header's row, and the names of the columns."""
    if not any(cell.strip() for row in top for cell in row):
        raise ValueError("The file is empty.")
    number = options.header_row or _first_row_of_names(top) + 1
    if number > len(top):
        raise ValueError(f"The header cannot be row {number}: the file has only {len(top)}.")
    if not options.header_row and any(cell.strip() for row in top[: number - 1] for cell in row):
        options.note(f"The header is row {number}; the rows above it are passed over.")
    names = [name or unnamed(position) for position, name in enumerate(clean_words(top[number - 1]))]
    for name, count in Counter(names).items():
        if count > 1:
            raise ValueError(f"The header, in row {number}, has {count} columns named {name!r}.")
        if name == "*" or (name.startswith("^") and name.endswith("$")):
            raise ValueError(f"Rename the column {name!r}: Polars would take that name for a pattern.")
    return number, names


def _first_row_of_names(top: Rows) -> int:
    """Titles and group names leave gaps. A header has none, but perhaps over a column of row labels."""
    filled = [{place for place, cell in enumerate(row) if cell.strip()} for row in top]
    counts = Counter(place for places in filled for place in places)
    used = {place for place, count in counts.items() if count > 1} or set(counts)
    needed = used - {min(used)} or used
    full = next((index for index, places in enumerate(filled) if needed <= places), None)
    wide = next((index for index, places in enumerate(filled) if 2 * len(places) > len(used)), None)
    if full is None or wide is None or full <= wide:
        return full if full is not None else wide or 0
    # Either `wide` is a header that lacks a name and `full` is data, or `wide` is a title.
    below = {(place, cell) for row in top[full + 1 :] for place, cell in enumerate(row) if cell.strip()}
    has_numbers = pl.Series(clean_words(top[full])).str.contains(r"^[-+\d.,]+$").any()
    return wide if has_numbers or below.intersection(enumerate(top[full])) else full


def drop_empty_rows(batch: Batch) -> Batch:
    if not all(cells.has_nulls() or cells.dtype == pl.String for cells in batch.cells):
        return batch
    everywhere = empty = pl.int_range(batch.cells.height, eager=True)
    for cells in batch.cells:
        empty = empty.filter(cells.gather(empty).cast(pl.String).str.strip_chars().fill_null("") == "")
        if empty.is_empty():
            return batch
    return batch.filter(~everywhere.is_in(empty.implode()))


def drop_totals(batch: Batch, whole_file: bool, options: ReadOptions) -> Batch:
    """Without a last row that is labelled as totals and does add up a column."""
    if batch.cells.height < 3:
        return batch
    row = batch.cells.row(-1)
    last = clean_words(["" if cell is None else str(cell) for cell in row])
    words = [
        word
        for word, cell in zip(last, row, strict=True)
        if isinstance(cell, str) and any(map(str.isalpha, word))
    ]
    if len(words) != 1 or not re.match(_TOTALS, words[0]):
        return batch
    number = batch.row_numbers[-1]
    texts = batch.cells.cast(pl.String)
    if any(_adds_up(read_numbers(cells, mark)) for cells in texts for mark in DECIMAL_MARKS):
        options.note(f"Row {number} holds totals, and is passed over.")
        return batch.filter(batch.row_numbers != number)
    recurs = (clean(texts.to_series(last.index(words[0]))) == words[0]).sum() > 1
    if not recurs and ("" in last or not whole_file):
        raise ValueError(f"Row {number}, {words[0]!r}, looks like totals and not like data. Delete it.")
    return batch


def _adds_up(values: pl.Series) -> bool:
    parts, total = values[:-1], values[-1]
    return bool(total) and (parts != 0).sum() > 1 and math.isclose(parts.sum(), total, rel_tol=1e-4)
