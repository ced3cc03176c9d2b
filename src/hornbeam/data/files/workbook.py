"""One sheet of a workbook, as the text that a CSV of it would hold, with nothing rounded."""

import re
from typing import Any, BinaryIO

from hornbeam.data.files.layout import TOP_ROWS, Batch, find_header, text_frame
from hornbeam.data.files.options import ReadOptions
from hornbeam.runtime.extras import import_extra

_LIKE_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")


def read_workbook(file: BinaryIO, options: ReadOptions) -> Batch:
    calamine = import_extra("python_calamine", "xlsx", "Reading a workbook")
    try:
        book = calamine.load_workbook(file)
        shown = [s.name for s in book.sheets_metadata if s.visible == calamine.SheetVisibleEnum.Visible]
        if options.sheet is not None and options.sheet not in book.sheet_names:
            raise ValueError(f"There is no sheet {options.sheet!r}. The sheets are {book.sheet_names}.")
        wanted = [options.sheet] if options.sheet else shown or book.sheet_names
        sheets = (book.get_sheet_by_name(name, load_merged_cells=True) for name in wanted)
        first = next(sheets)
        # A cover or a sheet of notes has one column, or one row.
        sheet = first if _is_table(first) else next(filter(_is_table, sheets), first)
        values = sheet.to_python(skip_empty_area=False)
    except calamine.CalamineError as error:
        raise ValueError(f"The file is not a workbook that can be read: {error}") from None
    if options.sheet is None and len(shown) > 1:
        options.note(f"Reading the sheet {sheet.name!r} of {shown}; --sheet chooses another.")
    rows = [[_as_text(value, options.decimal or ".") for value in row] for row in values]
    for (top, left), (bottom, right) in sheet.merged_cell_ranges or ():
        if rows and left == right < len(
            rows[0]
        ):  # A label merged down its column stands for each of those rows.
            for row in rows[top + 1 : bottom + 1]:
                row[left] = rows[top][left]
    header_row, names = find_header(rows[: TOP_ROWS + (options.header_row or 0)], options)
    return Batch.starting_at(header_row + 1, text_frame(rows[header_row:], names))


def _is_table(sheet: Any) -> bool:
    return sheet.width > 1 and sheet.height > 1


def _as_text(value: Any, decimal: str) -> str:
    if not isinstance(value, float):
        return str(value).lower() if isinstance(value, bool) else str(value)
    text = repr(value).removesuffix(".0")
    # With a fourth decimal, a true 1.234 is never taken for 1234, whatever the cells of text suggest.
    return (text + "0" if _LIKE_THOUSANDS.fullmatch(text) else text).replace(".", decimal)
