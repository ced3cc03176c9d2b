"""A whole table file, with the kind of each column worked out."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from hornbeam.data.files.convert import Converter
from hornbeam.data.files.kinds import infer_kind
from hornbeam.data.files.layout import Batch, unnamed
from hornbeam.data.files.numbers import narrow
from hornbeam.data.files.options import ReadOptions
from hornbeam.data.files.source import read_batches
from hornbeam.data.files.text import clean, match_names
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
    decimal: str | None = None,
    date_order: str | None = None,
) -> pl.DataFrame:
    """Read a CSV, TSV, Parquet or xlsx file, gzipped or not, as the command line does.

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
        The default is whichever of tab, semicolon, comma and bar divides the rows evenly.
    header_row : int
        The row of column names, counted from 1. The default is the first below any title.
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
        decimal=decimal,
        date_order=date_order,
        missing=_listed(missing),
        lower=_listed(lower),
    )
    try:
        return type_columns(read_cells(path, options), options, *map(_listed, [text, number, ignore]))
    except ValueError as error:
        if flags := re.findall(r" --([a-z-]*[a-z])", str(error).replace("(", " ")):
            keywords = ", ".join(f"{flag.replace('-', '_')}=..." for flag in dict.fromkeys(flags))
            error.add_note(f"In Python these flags are keywords of read_table: {keywords}")
        raise


def read_cells(path: str | os.PathLike[str], options: ReadOptions) -> Batch:
    """All rows, without the columns that have neither a name nor a value."""
    batches = list(read_batches(path, options))
    cells = pl.concat(batch.cells for batch in batches)
    kept = [
        column
        for place, column in enumerate(cells)
        if batches[0].typed or column.name != unnamed(place) or clean(column).count()
    ]
    row_numbers = pl.concat(batch.row_numbers for batch in batches)
    return replace(batches[0], cells=pl.DataFrame(kept), row_numbers=row_numbers)


def type_columns(
    batch: Batch, options: ReadOptions, text: Sequence[str], number: Sequence[str], ignore: Sequence[str]
) -> pl.DataFrame:
    names = batch.cells.columns
    cells = batch.cells.drop(match_names(ignore, names))
    told = dict.fromkeys(match_names(text, names), Kind.CATEGORY)
    told |= dict.fromkeys(match_names(number, names), Kind.NUMBER)

    def describe(column: pl.Series) -> Column:
        if column.name in told or batch.typed:
            return Column(column.name, told.get(column.name, Kind.CATEGORY))
        if options.missing:
            column = column.filter(~column.str.strip_chars().is_in(list(options.missing)))
        return Column(column.name, infer_kind(column))

    reread = options.missing or options.lower or not batch.typed
    worded = (pl.String, pl.Categorical, pl.Enum) if options.lower else (pl.String,)
    untyped = [c for c in cells if c.name in told or (c.dtype in worded and reread)]
    columns = thread_map(describe, untyped, pl.thread_pool_size())
    converter = Converter(
        columns, options, " If the column is categories, use --text; to leave it out, --ignore."
    )
    return cells.with_columns(map(narrow, converter.convert(batch)))


def _listed(names: Sequence[str]) -> Sequence[str]:
    return [names] if isinstance(names, str) else names
