"""A batch of a file's rows, and what in it is not data: empty rows and columns, and a row of totals."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from hornbeam.data.files.header import unnamed
from hornbeam.data.files.numbers import read_numbers
from hornbeam.data.files.options import DECIMAL_MARKS, ReadOptions
from hornbeam.data.files.text import clean, clean_words

BATCH_CELLS = 1 << 22

_TOTALS = r"(?i)^(?:(?:grand )?totals?|totale|totaal|sum|summe|gesamt|合计|总计|合計|итого) ?:?$"


@dataclass(frozen=True)
class Batch:
    """Some of a file's rows, with the cells as the file has them."""

    cells: pl.DataFrame
    row_numbers: pl.Series
    """As a spreadsheet would show them."""
    separator: str | None = None
    typed: bool = False
    """Whether the file declares each column's type, so that text is known to be text."""
    has_header: bool = True
    is_clean: bool = False
    """Whether it is known that `clean` would change no cell."""
    first_row: int | None = None
    """Where it began before any empty rows were dropped. None in a format whose rows are not consecutive."""

    @classmethod
    def starting_at(cls, first_row: int, cells: pl.DataFrame, typed: bool = False) -> Self:
        row_numbers = pl.Series(np.arange(first_row, first_row + cells.height))
        return cls(cells, row_numbers, typed=typed, first_row=first_row)

    def filter(self, kept: pl.Series) -> Self:
        return replace(self, cells=self.cells.filter(kept), row_numbers=self.row_numbers.filter(kept))


def text_frame(rows: Sequence[Sequence[str]], names: list[str]) -> pl.DataFrame:
    """With null for each empty cell."""
    cells = [[cell or None for cell in row] for row in rows]
    return pl.DataFrame(cells, schema=dict.fromkeys(names, pl.String), orient="row")


def drop_empty_columns(batch: Batch) -> Batch:
    """Without those that have neither a name nor a value."""
    if batch.typed:
        return batch
    nameless = (batch.cells[name] for place, name in enumerate(batch.cells.columns) if name == unnamed(place))
    empty = [cells.name for cells in nameless if cells.dtype == pl.String and _is_blank(cells)]
    return replace(batch, cells=batch.cells.drop(empty)) if empty else batch


def _is_blank(cells: pl.Series) -> bool:
    first = [cell or "" for cell in cells.head(10).to_list()]
    return not any(clean_words(first)) and not clean(cells).count()


def drop_empty_rows(batch: Batch) -> Batch:
    columns = batch.cells.get_columns()
    full = [cells for cells in columns if not cells.has_nulls()]
    if any(cells.dtype != pl.String for cells in full) or any(str(cells.min()) >= "!" for cells in full):
        return batch
    empty = pl.Series(np.ones(batch.cells.height, bool))
    for cells in columns:
        empty &= ~cells.str.contains(r"\S").fill_null(False) if cells.dtype == pl.String else cells.is_null()
        if not empty.any():
            return batch
    return batch.filter(~empty)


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
    parts = values[:-1]
    total = values[-1]
    return bool(total) and (parts != 0).sum() > 1 and math.isclose(parts.sum(), total, rel_tol=1e-4)
