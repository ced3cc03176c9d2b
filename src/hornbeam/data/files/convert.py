"""A file's cells as values of known kinds.

1,234 and 01/02/2024 can each be read under two conventions. A column is read under every one that fits all
its cells. If the readings differ, the file's other columns decide; if they cannot, the person must.
"""

from collections.abc import Callable, Sequence, Set
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from hornbeam.data.files.dates import read_dates, read_durations, read_times
from hornbeam.data.files.header import TOP_ROWS
from hornbeam.data.files.kinds import read_booleans
from hornbeam.data.files.layout import Batch
from hornbeam.data.files.numbers import read_numbers
from hornbeam.data.files.options import DECIMAL_MARKS, ReadOptions
from hornbeam.data.files.text import clean_words, match_names, maybe_unclean, means_missing
from hornbeam.data.schema import Column, Kind, numbers_among
from hornbeam.runtime.errors import InputError, Row, Setting
from hornbeam.runtime.threads import thread_map

Readings = dict[str, pl.Series]
"""A column's values under each convention."""


@dataclass(frozen=True)
class Notation:
    noun: str
    read: Callable[[pl.Series, str], pl.Series]
    option: str = ""
    """The one that chooses among its conventions."""


def _read_flags(cells: pl.Series, _: str) -> pl.Series:
    """A column that was fitted as booleans may come as 0 and 1."""
    return read_booleans(cells.str.strip_chars().replace({"0": "false", "1": "true"}))


_NUMBERS = Notation("a number", read_numbers, "decimal")
_DATES = Notation("a date", read_dates, "date_order")
_NOTATIONS = {
    Kind.NUMBER: _NUMBERS,
    Kind.INTEGER: _NUMBERS,
    Kind.BOOLEAN: Notation("true or false", _read_flags),
    Kind.DATE: _DATES,
    Kind.DATETIME: _DATES,
    Kind.INSTANT: _DATES,
    Kind.TIME: Notation("a time of day", lambda cells, _: read_times(cells)),
    Kind.DURATION: Notation("a duration", lambda cells, _: read_durations(cells)),
}


class Converter:
    """Converts one file's batches, and holds each column to the convention that it began with."""

    def __init__(
        self,
        columns: Sequence[Column],
        options: ReadOptions,
        is_inferred: bool = False,
        proved: Set[str] = frozenset(),
    ) -> None:
        """The columns are named as in the file. Their kinds come from a model, unless `is_inferred`.

        `proved` has the conventions that the file's other columns have shown.
        """
        self._readers = [_ColumnReader(column, options, is_inferred) for column in columns]
        self._proved = proved
        self._options = options

    def convert(self, batch: Batch) -> pl.DataFrame:
        lowered = match_names(self._options.lower, batch.cells.columns) if self._options.lower else []
        found = thread_map(
            lambda reader: reader.readings(batch, lowered), self._readers, pl.thread_pool_size()
        )
        shown = {reader.conventions[0] for reader in self._readers if len(reader.conventions) == 1}
        shown |= self._proved
        pairs = zip(self._readers, found, strict=True)
        columns = [reader.choose(readings, shown, batch) for reader, readings in pairs]
        return pl.DataFrame([without_missing_numbers(values, self._options) for values in columns])


def without_missing_numbers(values: pl.Series, options: ReadOptions) -> pl.Series:
    """So that `--missing -999` finds -999.0 too, and the number itself in a file that has types."""
    if options.missing and values.dtype.is_numeric() and (markers := numbers_among(options.missing)):
        return values.set(values.cast(pl.Float64).is_in(markers), None)
    return values


class _ColumnReader:
    def __init__(self, column: Column, options: ReadOptions, is_inferred: bool) -> None:
        self._column = column
        self._options = options
        self._is_inferred = is_inferred
        self._notation = _NOTATIONS.get(_written_kind(column))
        self.conventions = [""]
        """Those that the cells so far have left possible."""
        if self._notation is _NUMBERS:
            self.conventions = [options.decimal] if options.decimal else list(DECIMAL_MARKS)
        elif self._notation is _DATES:
            self.conventions = [options.date_order] if options.date_order else ["dmy", "mdy"]

    def readings(self, batch: Batch, lowered: Sequence[str]) -> Readings:
        """Those that leave no cell unread. If there are none, `choose` will say why."""
        cells = self._cells(batch)
        if self._notation is None:
            cells = cells.cast(pl.String)
            if cells.name in lowered:
                cells = cells.str.to_lowercase()
            elif batch.is_clean and not self._column.levels:
                return {"": cells}
            return {"": self._read_categories(cells)}
        if cells.dtype != pl.String:
            if batch.separator and len(self.conventions) > 1 and (cells != cells.floor()).any():
                self.conventions = ["."]  # The reader found decimal points.
            return {"": cells}
        read = self._notation.read
        top = cells.head(TOP_ROWS)
        may_be_whole = self._notation is _NUMBERS and _integers(top) is not None
        if may_be_whole and (whole := _integers(cells)) is not None:
            return {"": whole}
        possible = [way for way in self.conventions if _unread(top, read(top, way)).is_empty()]
        readings = {way: read(cells, way) for way in possible}
        readings = {way: values for way, values in readings.items() if _unread(cells, values).is_empty()}
        self.conventions = list(readings) or self.conventions
        return readings

    def choose(self, readings: Readings, shown: set[str], batch: Batch) -> pl.Series:
        """`shown` has the conventions that other columns have proved."""
        if not readings:
            raise self._unreadable(batch)
        values, *others = readings.values()
        if others and not values.equals(others[0]):
            proved = shown.intersection(readings)
            way = next(iter(proved)) if proved else self._customary(batch)
            if way is None or len(proved) > 1:
                raise self._ambiguous(batch, readings)
            values = readings[way]
            self.conventions = [way]
        has_nans = values.dtype.is_float() and np.isnan(values.to_numpy()).any()
        return (values.fill_nan(None) if has_nans else values).alias(self._column.name)

    def _cells(self, batch: Batch) -> pl.Series:
        cells = without_missing_numbers(batch.cells[self._column.name], self._options)
        if cells.dtype.is_float():
            return cells
        if is_opaque(cells) or (cells.dtype == pl.Duration and self._notation is None):
            raise ValueError(
                f"Column {cells.name!r} cannot be read as {self._column.kind}: it holds {cells.dtype}."
            )
        if cells.dtype in (pl.Categorical, pl.Enum, pl.Null):
            cells = cells.cast(pl.String)
        if self._options.missing and cells.dtype == pl.String:
            return cells.set(cells.str.strip_chars().is_in(list(self._options.missing)), None)
        return cells

    def _read_categories(self, cells: pl.Series) -> pl.Series:
        """Cleaned, and then spelt as the model has them, which may have been fitted on text that was not."""
        suspects = cells if self._column.levels else cells.filter(maybe_unclean(cells))
        strange = [cell for cell in suspects.unique().to_list() if cell not in self._known]
        cleaned = zip(strange, clean_words(strange), strict=True)
        changes = {
            cell: new for cell, word in cleaned if (new := self._by_word.get(word, word or None)) != cell
        }
        if self._column.levels and not self._column.is_text:  # Numbers beside text.
            return pl.Series([changes.get(cell, cell) for cell in cells], dtype=pl.Object)
        return cells.replace(changes) if changes else cells

    @cached_property
    def _known(self) -> frozenset[object]:
        return frozenset([*self._column.levels, None])

    @cached_property
    def _by_word(self) -> dict[str, object]:
        levels = self._column.levels
        return dict(zip(clean_words(list(map(str, levels))), levels, strict=True))

    def _customary(self, batch: Batch) -> str | None:
        """Commas between cells go with a decimal point, and points within dates with the day first."""
        cells = self._cells(batch)
        if self._notation is _DATES:
            return "dmy" if cells.str.contains(r"^\s*\d+\.\d+\.").all() else None
        plain = batch.separator != ";" and not cells.str.contains(",", literal=True).any()
        return "." if plain or batch.separator == "," else None

    def _unreadable(self, batch: Batch) -> ValueError:
        assert self._notation is not None
        cells = self._cells(batch)
        read = self._notation.read
        rows = min((_unread(cells, read(cells, way)) for way in self.conventions), key=len)
        rows = rows if len(rows) else pl.Series([0])
        more = f" (nor {'is 1 more cell' if len(rows) == 2 else f'are {len(rows) - 1:,} more cells'})"
        advice = " If the column is categories, use {text=} for it, or {ignore=} to leave it out."
        return InputError(
            "{row}, {column}: {cell!r} is not {noun}{more}. Correct it, or use {missing=} if it means no value."
            + (advice if self._is_inferred else ""),
            **self._place(batch, rows[0]),
            noun=self._notation.noun,
            more=more if len(rows) > 1 else "",
        )

    def _ambiguous(self, batch: Batch, readings: Readings) -> ValueError:
        assert self._notation is not None
        (one_way, one), (other_way, other) = readings.items()
        row = one.ne_missing(other).arg_true()[0]
        return InputError(
            "{row}, {column}: {cell!r} could be {one} ({one_way}) or {other} ({other_way}). Say which.",
            **self._place(batch, row),
            one=one[row],
            one_way=Setting(self._notation.option, one_way),
            other=other[row],
            other_way=Setting(self._notation.option, other_way),
        )

    def _place(self, batch: Batch, row: int) -> dict[str, object]:
        name = self._column.name
        return {
            "row": Row(batch.row_numbers[row], in_file=True),
            "column": name,
            "cell": batch.cells[name][row][:60],
        }


def is_opaque(cells: pl.Series) -> bool:
    """Whether a Parquet column holds lists, records or bytes, which no model can use."""
    return cells.dtype.is_nested() or cells.dtype == pl.Binary


def _written_kind(column: Column) -> Kind:
    """Categories that are numbers, booleans or dates are written like any others."""
    if column.level_kind:
        return column.level_kind
    if not column.levels or column.has_text:
        return column.kind
    return Kind.BOOLEAN if isinstance(column.levels[0], bool) else Kind.NUMBER


def _integers(cells: pl.Series) -> pl.Series | None:
    values = cells.cast(pl.Int64, strict=False)
    return values if values.null_count() == cells.null_count() else None


def _unread(cells: pl.Series, values: pl.Series) -> pl.Series:
    """The rows whose cells gave no value, and did not mean to."""
    if values.null_count() == cells.null_count():
        return pl.Series(dtype=pl.UInt32)
    rows = (values.is_null() & cells.is_not_null()).arg_true()
    return rows.filter(~means_missing(cells.gather(rows)))
