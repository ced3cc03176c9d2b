"""Two things about a workbook's sheets that calamine cannot tell: how far they reach, and what an ods file merges.

Calamine holds a sheet as a full rectangle, so one stray cell in a far corner would take gigabytes.
"""

import functools
import posixpath
import re
import zipfile
from xml.etree import ElementTree

import polars as pl

Span = tuple[tuple[int, int], tuple[int, int]]
"""The row and column of its first cell, and of its last, counted from 0."""

_CELLS_ALWAYS_READ = 2_000_000
_MOST_BLANKS_TO_A_VALUE = 200
_START_BYTES = 4096
_CELL_BYTES = 10  # No cell takes fewer.
_XLSX_VALUE = r"""<(?:\w+:)?c\s[^>]*\br="[A-Z]+\d+"(?:[^>]*[^>/])?>\s*<(?:\w+:)?(?:v|is|f)\b"""
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


def refuse_stray_cell(sheet: str, last_row: int, last_column: int, n_filled: int) -> None:
    if (last_row + 1) * (last_column + 1) > max(_CELLS_ALWAYS_READ, _MOST_BLANKS_TO_A_VALUE * n_filled):
        raise ValueError(
            f"The sheet {sheet!r} reaches to cell {_letters(last_column)}{last_row + 1}, but is nearly all empty. "
            "Delete the stray cells far from its table: a space is enough to count."
        )


def refuse_stray_xlsx_cell(archive: zipfile.ZipFile, sheet: str) -> None:
    part = archive.getinfo(_xlsx_part(archive, sheet))
    declared = re.search(rb'dimension ref="[A-Z]+\d+:([A-Z]+)(\d+)"', archive.open(part).read(_START_BYTES))
    if (
        declared
        and (_column_number(declared[1].decode()) + 1) * int(declared[2]) < part.file_size // _CELL_BYTES
    ):
        return
    # The declared range also holds the cells that are only formatted, which cost nothing.
    text = pl.Series([archive.read(part).decode(errors="replace")])
    cells = text.str.extract_all(_XLSX_VALUE).explode().drop_nulls()
    if len(cells):
        places = cells.str.extract_groups(r'\br="([A-Z]+)(\d+)"').struct.unnest()
        last_row = places.to_series(1).cast(pl.Int64).to_numpy().max() - 1
        last_column = max(map(_column_number, places.to_series(0).unique()))
        refuse_stray_cell(sheet, int(last_row), last_column, len(cells))


def ods_merged_cells(archive: zipfile.ZipFile) -> dict[str, list[Span]]:
    """By sheet. Calamine loads all sheets of an ods file at once, so a stray cell in any is refused."""
    merged: dict[str, list[Span]] = {}
    row = n_filled = last_row = last_column = 0
    spans: list[Span] = []
    for _, element in ElementTree.iterparse(archive.open("content.xml")):
        if element.tag == f"{_TABLE}table-row":
            column = 0
            for cell in element:
                n_columns = _times(cell, "columns-repeated")
                if len(cell) or any(key.endswith("value-type") for key in cell.attrib):
                    n_filled += 1
                    last_row = row + _times(element, "rows-repeated") - 1
                    last_column = max(last_column, column + n_columns - 1)
                    end = row + _times(cell, "rows-spanned") - 1, column + _times(cell, "columns-spanned") - 1
                    if end != (row, column):
                        spans.append(((row, column), end))
                column += n_columns
            row += _times(element, "rows-repeated")
            element.clear()
        elif element.tag == f"{_TABLE}table":
            name = element.get(f"{_TABLE}name", "")
            refuse_stray_cell(name, last_row, last_column, n_filled)
            merged[name] = spans
            row = n_filled = last_row = last_column = 0
            spans = []
    return merged


def _times(element: ElementTree.Element, what: str) -> int:
    return int(element.get(f"{_TABLE}number-{what}", 1))


def _xlsx_part(archive: zipfile.ZipFile, sheet: str) -> str:
    """Where the archive keeps that sheet."""
    book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {link.get("Id"): link.attrib["Target"] for link in links}
    entries = {entry.get("name"): entry.attrib for entry in book.iterfind(".//{*}sheet")}
    target = next(targets[value] for key, value in entries[sheet].items() if key.endswith("}id"))
    return posixpath.normpath(posixpath.join("/xl", target)).lstrip("/")


def _column_number(letters: str) -> int:
    return functools.reduce(lambda number, letter: 26 * number + ord(letter) - ord("A") + 1, letters, 0) - 1


def _letters(column: int) -> str:
    return (_letters(column // 26 - 1) if column >= 26 else "") + chr(ord("A") + column % 26)
