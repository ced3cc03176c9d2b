"""One sheet of a workbook, as the text that a CSV of it would hold, with nothing rounded."""

import datetime
import io
import re
import zipfile
from typing import Any
from xml.etree.ElementTree import ParseError

import polars as pl

from hornbeam.data.files.header import TOP_ROWS, filled_width, find_header
from hornbeam.data.files.layout import Batch, text_frame
from hornbeam.data.files.options import ReadOptions
from hornbeam.data.files.sheets import Span, ods_merged_cells, refuse_stray_cell, refuse_stray_xlsx_cell
from hornbeam.runtime.extras import import_extra

_LIKE_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")


def read_workbook(content: bytes, options: ReadOptions) -> Batch:
    calamine = import_extra("python_calamine", "xlsx", "Reading a workbook")
    try:
        sheet, merged = _open_sheet(calamine, content, options)
    except (calamine.CalamineError, zipfile.BadZipFile, ParseError, KeyError) as error:
        raise ValueError(f"The file is not a workbook that can be read: {error}") from None
    rows = _filled_rows(sheet, options.decimal or ".")
    width = filled_width(rows.values())
    for (top, left), (bottom, right) in merged:
        # A label merged down its column stands for each of those rows.
        if left == right < width and top in rows:
            for index in range(top + 1, min(bottom, sheet.end[0]) + 1):
                if index in rows:
                    rows[index][left] = rows[top][left]
    n_top_rows = min(TOP_ROWS + (options.header_row or min(rows, default=0)), max(rows, default=-1) + 1)
    blank = [""] * width
    header = find_header([rows.get(index, blank)[:width] for index in range(n_top_rows)], options)
    data = {index + 1: row[:width] for index, row in rows.items() if index >= header.n_rows}
    row_numbers = pl.Series(list(data), dtype=pl.Int64)
    cells = text_frame(list(data.values()), header.names)
    return Batch(cells, row_numbers, has_header=header.in_file, first_row=header.n_rows + 1)


def _open_sheet(calamine: Any, content: bytes, options: ReadOptions) -> tuple[Any, list[Span]]:
    """The sheet, and its merged cells."""
    archive = zipfile.ZipFile(io.BytesIO(content)) if content.startswith(b"PK") else None
    parts = archive.namelist() if archive else []
    if archive and "content.xml" not in parts and not any(part.startswith("xl/") for part in parts):
        raise ValueError(f"The file is a ZIP archive of {parts[:3]}, not a workbook. Unpack the table in it.")
    ods_merged = ods_merged_cells(archive) if archive and "content.xml" in parts else None
    book = calamine.load_workbook(io.BytesIO(content))
    shown = [s.name for s in book.sheets_metadata if s.visible == calamine.SheetVisibleEnum.Visible]
    if options.sheet is not None and options.sheet not in book.sheet_names:
        raise ValueError(f"There is no sheet {options.sheet!r}. The sheets are {book.sheet_names}.")
    if not book.sheet_names:
        raise ValueError("The file is a document with no sheets, not a workbook.")

    def load(name: str) -> Any:
        if archive and "xl/workbook.xml" in parts:
            refuse_stray_xlsx_cell(archive, name)
        sheet = book.get_sheet_by_name(name, load_merged_cells=ods_merged is None)
        if archive is None and sheet.end:  # An xls file takes a few bytes for each cell that it holds.
            refuse_stray_cell(name, sheet.end[0], sheet.end[1], n_filled=len(content) // 6)
        return sheet

    sheets = map(load, [options.sheet] if options.sheet else shown or book.sheet_names)
    first = next(sheets)
    # A cover or a sheet of notes has one column, or one row.
    sheet = first if _is_table(first) else next(filter(_is_table, sheets), first)
    if options.sheet is None and len(shown) > 1:
        options.note(f"Reading the sheet {sheet.name!r} of {shown}; --sheet chooses another.")
    return sheet, sheet.merged_cell_ranges if ods_merged is None else ods_merged.get(sheet.name, [])


def _is_table(sheet: Any) -> bool:
    return sheet.width > 1 and sheet.height > 1


def _filled_rows(sheet: Any, decimal: str) -> dict[int, list[str]]:
    """By their place in the sheet, counted from 0."""
    rows = {}
    for index, values in enumerate(sheet.to_python(skip_empty_area=False)):
        if values.count("") < len(values):
            row = [value if type(value) is str else _as_text(value, decimal) for value in values]
            if any(map(str.strip, row)):
                rows[index] = row
    return rows


def _as_text(value: object, decimal: str) -> str:
    if isinstance(value, datetime.timedelta):
        seconds = value.total_seconds()
        return f"{'-' if seconds < 0 else ''}PT{abs(seconds):f}S"
    if not isinstance(value, float):
        return str(value).lower() if isinstance(value, bool) else str(value)
    text = repr(value).removesuffix(".0")
    # With a fourth decimal, a true 1.234 is never taken for 1234, whatever the cells of text suggest.
    return (text + "0" if _LIKE_THOUSANDS.fullmatch(text) else text).replace(".", decimal)
