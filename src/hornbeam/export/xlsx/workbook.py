"""Laying out the workbook's sheets."""

import io
from collections.abc import Iterable
from typing import Any

import polars as pl
import xlsxwriter

from hornbeam.data.schema import Column, Kind
from hornbeam.export.columns import plain_labels
from hornbeam.export.listing import display_width
from hornbeam.export.wording import event_name, target_name
from hornbeam.export.xlsx.conditions import ROW, Lists, cell_values, holds_text
from hornbeam.export.xlsx.scoring import ScoreSheet
from hornbeam.model.figures import ranking_slot
from hornbeam.model.model import Model
from hornbeam.model.parts import File, open_to_write

MAX_ROWS = 1_048_576
_MOST_ROWS_TO_SCORE = 200
_FORMULA_CHARACTERS = 1_000_000  # A large tree gets fewer rows, so that the file opens quickly.
_RULE_WIDTH = 70
_WIDEST_COLUMN = 32
_LINE_HEIGHT = 15
_MOST_IN_A_MENU = 200
_NUMBER_FORMATS = {
    Kind.DATE: "yyyy-mm-dd",
    Kind.DATETIME: "yyyy-mm-dd hh:mm:ss",
    Kind.INSTANT: 'yyyy-mm-dd hh:mm:ss "UTC"',
    Kind.TIME: "hh:mm:ss",
    Kind.DURATION: "[h]:mm:ss",
}
_FORMATS_BY_SIZE = {1000: "#,##0", 10: "0.00", 0.01: "0.0000", 0: "0.00E+00"}
_NOTES = [
    "Segments: a row for each leaf of the tree, by falling rate. Low and high bound a 95% interval. Lift is "
    "the rate over that of all rows. The shares add up from the top. Columns that begin with new are of the "
    "rows that the tree was checked on, and shifted marks a change that is more than chance.",
    "Score: type or paste values into the yellow cells, and the formulas beside them give the segment and the "
    "prediction. An empty cell is a missing value. Categories are compared exactly, so Yes is not yes, and any "
    "other text is a new category. To score more rows, copy a whole row down.",
    "Leaves and Lists: what those formulas look up.",
]


def write_workbook(target: File, model: Model, segments: pl.DataFrame) -> None:
    """For a one-tree model with one output, and its segment table."""
    lists = Lists()
    score = ScoreSheet(model, lists)
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"in_memory": True, "nan_inf_to_errors": True}) as book:
        _write_segments(_Sheet(book, "Segments"), segments, bool(model.outputs.classes))
        _write_score(_Sheet(book, "Score"), score, lists)
        _write_notes(_Sheet(book, "About"), model)
        _write_leaves(_Sheet(book, "Leaves"), model, score)
        sheet = _Sheet(book, "Lists")
        for (title, values), place in lists.columns.items():
            sheet.write_column(place, title, values)
    with open_to_write(target) as output:
        output.write(file.getvalue())


class _Sheet:
    """A sheet of columns under titles. Whatever text it is given stays text."""

    def __init__(self, book: Any, name: str) -> None:
        self.book = book
        self.cells = book.add_worksheet(name)
        self.cells.freeze_panes(1, 1)
        self.cells.set_landscape()
        self.cells.fit_to_pages(1, 0)
        self._title = book.add_format({"bold": True, "bottom": 1, "bg_color": "#E7ECE9", "align": "center"})

    def write_column(
        self, place: int, title: str, values: Iterable[Any] = (), width: int = 9, **style: Any
    ) -> Any:
        """Returns the format of its cells."""
        form = self.book.add_format({"valign": "vcenter", **style})
        self.cells.set_column(place, place, max(width, min(display_width(title) + 3, _WIDEST_COLUMN)))
        self.write(0, place, title, self._title)
        for row, value in enumerate(values, 1):
            self.write(row, place, value, form)
        return form

    def write(self, row: int, place: int, value: Any, form: Any) -> None:
        if row >= MAX_ROWS:
            raise ValueError(f"This tree's leaves or categories need more than a sheet's {MAX_ROWS:,} rows.")
        if not isinstance(value, str):
            self.cells.write(row, place, value, form)
        elif value.startswith("<r>"):  # Whole, XlsxWriter could take it for its own markup.
            self.cells.write_rich_string(row, place, value[:1], form, value[1:], form)
        else:
            self.cells.write_string(row, place, value, form)


def _write_segments(sheet: _Sheet, segments: pl.DataFrame, has_shares: bool) -> None:
    for place, cells in enumerate(segments):
        name = cells.name
        if name == "rule":
            sheet.write_column(place, name, cells, _RULE_WIDTH, text_wrap=True)
        elif name == "segment":
            sheet.write_column(place, name, cells, align="center")
        elif cells.dtype == pl.Boolean:
            sheet.write_column(place, name, ("yes" if marked else None for marked in cells), align="center")
        else:
            sheet.write_column(place, name, cells, num_format=_number_format(cells, has_shares))
        if name in ("rate", "new_rate", "mean", "new_mean"):
            bar = {"type": "data_bar", "bar_color": "#F2B880", "bar_solid": True}
            sheet.cells.conditional_format(1, place, segments.height, place, bar)
    for row, rule in enumerate(segments["rule"], 1):
        sheet.cells.set_row(row, _LINE_HEIGHT * min(max(1 + display_width(rule) // _RULE_WIDTH, 2), 20))


def _number_format(cells: pl.Series, has_shares: bool) -> str:
    if cells.dtype.is_integer():
        return "#,##0"
    if "share_of" in cells.name or (has_shares and cells.name.endswith(("rate", "low", "high"))):
        return "0.0%"
    if cells.name.endswith("lift"):
        return "0.00"
    largest = max(map(abs, cells.drop_nulls().drop_nans()), default=0)
    return next(form for least, form in _FORMATS_BY_SIZE.items() if largest >= least)


def _write_score(sheet: _Sheet, score: ScoreSheet, lists: Lists) -> None:
    formulas = [*score.results, *score.working]
    n_rows = min(max(_FORMULA_CHARACTERS // sum(len(text) for _, text in formulas), 1), _MOST_ROWS_TO_SCORE)
    to_fill: dict[str, Any] = {
        "align": "center",
        "bg_color": "#FFF9DB",
        "border": 1,
        "border_color": "#DDDDDD",
    }
    sheet.write_column(0, "row", [None] * n_rows, num_format="@", **to_fill)
    for place, column in enumerate(score.inputs, 1):
        form = _input_format(column)
        sheet.write_column(
            place, column.name, [None] * n_rows, max(len(form), 12), num_format=form, **to_fill
        )
        if holds_text(column) and len(column.levels) <= _MOST_IN_A_MENU:
            levels = lists.range_of(column.name, cell_values(column, range(len(column.levels))))
            menu = {"validate": "list", "source": f"={levels}", "show_error": False}
            sheet.cells.data_validation(1, place, n_rows, place, menu)
    first_result = 1 + len(score.inputs)
    first_working = first_result + len(score.results)
    for place, (title, formula) in enumerate(formulas, first_result):
        if place >= first_working:
            form = sheet.write_column(place, title, font_color="#888888")
        elif title == "problem":
            form = sheet.write_column(place, title, width=_WIDEST_COLUMN, font_color="#B00020")
        else:
            shown_as = "0.0%" if title.startswith("probability") else "General"
            form = sheet.write_column(place, title, num_format=shown_as, align="center")
        for row in range(1, n_rows + 1):  # Each is empty until its row is filled in.
            sheet.cells.write_formula(row, place, "=" + formula.replace(ROW, str(row + 1)), form, "")
    sheet.cells.print_area(0, 0, n_rows, first_working - 1)


def _input_format(column: Column) -> str:
    """A cell for text is marked so, or 007 would become 7 as it is typed."""
    return "@" if holds_text(column) else _NUMBER_FORMATS.get(column.level_kind or column.kind, "General")


def _write_notes(sheet: _Sheet, model: Model) -> None:
    title = f"A tree that predicts {target_name(model)}"
    notes = list(_NOTES)
    if model.outputs.classes:
        notes.insert(0, f"An event is a row with {event_name(model, ranking_slot(model))}.")
    if model.schema.lower:
        notes.append(f"Letter case does not matter in: {', '.join(model.schema.lower)}.")
    if model.schema.missing:
        notes.append(f"These also mean a missing value: {', '.join(model.schema.missing)}.")
    sheet.write_column(0, title, notes, 100, text_wrap=True)


def _write_leaves(sheet: _Sheet, model: Model, score: ScoreSheet) -> None:
    (tree,) = model.ensemble.trees
    values = tree.values[score.ends]
    columns = [tree.ids[score.ends].tolist(), plain_labels(model.decide(values))]
    if model.outputs.classes:
        columns += values.T.tolist()
    for place, (title, cells) in enumerate(zip(score.titles, columns, strict=True)):
        sheet.write_column(place, title, cells)
