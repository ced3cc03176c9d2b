"""A whole table file, with the kind of each column worked out."""

import math
import os
from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from hornbeam.data.files.convert import Converter, without_missing_numbers
from hornbeam.data.files.kinds import infer_kind
from hornbeam.data.files.layout import Batch, drop_empty_columns
from hornbeam.data.files.numbers import narrow
from hornbeam.data.files.options import ReadOptions
from hornbeam.data.files.plain import read_plain
from hornbeam.data.files.source import read_batches
from hornbeam.data.files.text import match_names
from hornbeam.data.schema import Column, Kind
from hornbeam.runtime.threads import thread_map


def read_table(
    path: str | os.PathLike[str],
    *,
    text: Sequence[str] = (),
    number: Sequence[str] = (),
    ignore: Sequence[str] = (),
    missing: Sequence[str] = (),
    lower: Sequence[str] = (),
    sheet: str | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    header_row: int | None = None,
    names: Sequence[str] = (),
    decimal: str | None = None,
    date_order: str | None = None,
) -> pl.DataFrame:
    """Read a table file as the command line does: delimited text, a workbook, Parquet, Arrow, JSON or ARFF.

    Parameters
    ----------
    path : path, or "-" for standard input
    text, number : lists of names
        Columns to read as text, or as numbers, whatever they look like.
    ignore : list of names
        Columns to leave out.
    missing : list of str
        Cells that mean no value, in any column.
    lower : list of names
        Columns of text to put in lower case, so that "Yes" and "yes" are one category.
    sheet : str
        A workbook's sheet. The default is the first that holds a table.
    encoding : str
        The default is UTF-8.
    separator : str
        The default is whichever of tab, semicolon, comma, bar and space divides the rows evenly.
    header_row : int
        The row of column names, counted from 1, or 0 if there is none. The default is the first below any
        title, unless that is plainly data.
    names : list of str
        Names for all the columns, in place of the header's or of "column 1", "column 2" and so on.
    decimal : "." or ","
    date_order : "dmy", "mdy" or "ymd"
        These two are needed only where the file could be read either way.

    Raises
    ------
    ValueError
        If a cell does not fit its column, or is ambiguous. The message names the row, column and cell.
    """
    options = ReadOptions(
        sheet=sheet,
        encoding=encoding,
        separator=separator,
        header_row=header_row,
        names=_listed(names),
        decimal=decimal,
        date_order=date_order,
        missing=_listed(missing),
        lower=_listed(lower),
    )
    batch = read_cells(path, options, keep_text=bool(text))
    return type_columns(batch, options, _listed(text), _listed(number), _listed(ignore))


def read_cells(path: str | os.PathLike[str], options: ReadOptions, keep_text: bool = True) -> Batch:
    """All rows. Unless told to `keep_text`, plain numbers may come parsed, which is quicker."""
    batch, *others = read_batches(path, options, whole=not keep_text)
    if others:
        cells = pl.concat([part.cells for part in (batch, *others)], how="vertical_relaxed")
        row_numbers = pl.concat(part.row_numbers for part in (batch, *others))
        is_clean = all(part.is_clean for part in (batch, *others))
        batch = replace(batch, cells=cells, row_numbers=row_numbers, is_clean=is_clean)
    return drop_empty_columns(batch)


def type_columns(
    batch: Batch, options: ReadOptions, text: Sequence[str], number: Sequence[str], ignore: Sequence[str]
) -> pl.DataFrame:
    names = batch.cells.columns
    told = dict.fromkeys(match_names(text, names), Kind.CATEGORY)
    told |= dict.fromkeys(match_names(number, names), Kind.NUMBER)
    lowered = match_names(options.lower, names)
    kept = batch.cells.drop(match_names(ignore, names)) if ignore else batch.cells
    if batch.typed and not (told or lowered or options.missing):
        return kept
    columns = {cells.name: cells for cells in kept.get_columns()}
    texts = [cells for name, cells in columns.items() if cells.dtype == pl.String and name not in told]
    plain: dict[str, pl.Series] = {}
    if not batch.typed:
        candidates = [cells for cells in texts if cells.name not in lowered]
        plain = read_plain(candidates, batch, options)
        columns |= plain
    parsed = columns if batch.separator else plain
    floats = [values for values in parsed.values() if values.dtype.is_float()]
    columns |= {values.name: _tidied(values) for values in floats}

    def describe(name: str) -> Column:
        if name in told or batch.typed:
            return Column(name, told.get(name, Kind.CATEGORY))
        cells = columns[name]
        if options.missing:
            cells = cells.filter(~cells.str.strip_chars().is_in(list(options.missing)))
        return Column(name, infer_kind(cells))

    wanted = {*told, *(cells.name for cells in texts if cells.name not in plain)}
    wanted |= {name for name in lowered if batch.cells[name].dtype in (pl.Categorical, pl.Enum)}
    if unread := [name for name in columns if name in wanted]:
        described = thread_map(describe, unread, pl.thread_pool_size())
        converter = Converter(described, options, is_inferred=True, proved={"."} if floats else set())
        columns |= {values.name: narrow(values) for values in converter.convert(batch)}
    return pl.DataFrame([without_missing_numbers(values, options) for values in columns.values()])


def _tidied(floats: pl.Series) -> pl.Series:
    """With null for NaN, and as integers if all are whole. The sum rules out both at little cost."""
    total = float(floats.sum())
    return floats if total % 1 > 0 else narrow(floats.fill_nan(None) if math.isnan(total) else floats)


def _listed(names: Sequence[str]) -> Sequence[str]:
    return [names] if isinstance(names, str) else list(names)
