"""The same sheet as xlsx, xls and ods."""

import datetime as dt
import io

import pytest
from table_files import read

pytest.importorskip("python_calamine")


def number_format(value, plain):
    if isinstance(value, dt.timedelta):
        return "[h]:mm"
    return "d/m/yy" if isinstance(value, dt.date) else plain


def xlsx(cells, merged):
    with pytest.importorskip("xlsxwriter").Workbook(file := io.BytesIO()) as book:
        sheet = book.add_worksheet("Data")
        for top, bottom, column in merged:
            sheet.merge_range(top, column, bottom, column, "")
        for (row, column), value in cells.items():
            shown = number_format(value, "")
            sheet.write(row, column, value, book.add_format({"num_format": shown}))
    return file.getvalue()


def xls(cells, merged):
    xlwt = pytest.importorskip("xlwt")
    book = xlwt.Workbook()
    sheet = book.add_sheet("Data", cell_overwrite_ok=True)
    for top, bottom, column in merged:
        sheet.merge(top, bottom, column, column)
    for (row, column), value in cells.items():
        shown = number_format(value, "General")
        number = value / dt.timedelta(days=1) if isinstance(value, dt.timedelta) else value
        sheet.write(row, column, number, xlwt.easyxf(num_format_str=shown))
    book.save(file := io.BytesIO())
    return file.getvalue()


def ods(cells, merged):
    book = pytest.importorskip("odf.opendocument").OpenDocumentSpreadsheet()
    table = pytest.importorskip("odf.table")
    sheet = table.Table(name="Data")
    spans = {(top, column): bottom - top + 1 for top, bottom, column in merged}
    n_rows = 0
    for row in sorted({row for row, _ in cells}):
        if row > n_rows:
            sheet.addElement(gap := table.TableRow(numberrowsrepeated=row - n_rows))
            gap.addElement(table.TableCell())
        sheet.addElement(line := table.TableRow())
        for column in range(max(column for _, column in cells) + 1):
            attributes = ods_value(cells.get((row, column)))
            line.addElement(table.TableCell(numberrowsspanned=spans.get((row, column), 1), **attributes))
        n_rows = row + 1
    book.spreadsheet.addElement(sheet)
    book.write(file := io.BytesIO())
    return file.getvalue()


def ods_value(value):
    match value:
        case None:
            return {}
        case str():
            return {"valuetype": "string", "stringvalue": value}
        case dt.date():
            return {"valuetype": "date", "datevalue": value.isoformat()}
        case dt.timedelta():
            hours, minutes = divmod(value // dt.timedelta(minutes=1), 60)
            return {"valuetype": "time", "timevalue": f"PT{hours:02}H{minutes:02}M00S"}
    return {"valuetype": "float", "value": value}


def placed(*rows):
    return {(r, c): value for r, row in enumerate(rows) for c, value in enumerate(row) if value is not None}


@pytest.mark.parametrize("save", [xlsx, xls, ods])
def test_a_sheet_keeps_its_values(save):
    days = [dt.date(2024, 2, 1), dt.date(2024, 2, 2)]
    spent = [dt.timedelta(hours=1, minutes=30), dt.timedelta(hours=36, minutes=15)]
    cells = placed(
        ["Title"],
        [],
        ["group", "x", "day", "spent"],
        ["north", 1.5, days[0], spent[0]],
        [None, 2, days[1], spent[1]],
    )
    assert read(save(cells, [(3, 4, 0)])) == {
        "group": ["north"] * 2,
        "x": [1.5, 2],
        "day": days,
        "spent": spent,
    }


@pytest.mark.parametrize("save", [xlsx, xls, ods])
def test_a_sheet_may_lack_a_header(save):
    assert read(save(placed([5.1, "a"], [4.9, "b"]), [])) == {"column 1": [5.1, 4.9], "column 2": ["a", "b"]}


@pytest.mark.parametrize(
    ("save", "far", "name"),
    [(xlsx, (1_048_575, 25), "Z1048576"), (ods, (1_048_575, 25), "Z1048576"), (xls, (65_535, 40), "AO65536")],
)
def test_a_stray_space(save, far, name):
    cells = placed(["a", "b"], [1, 2])
    assert read(save(cells | {(3000, 25): " "}, [])) == {"a": [1], "b": [2]}
    with pytest.raises(ValueError, match=f"'Data' reaches to cell {name}"):
        read(save(cells | {far: " "}, []))


def test_far_cells_that_are_only_formatted_do_not_count():
    assert read(xlsx(placed(["a", "b"], [1, 2]) | {(1_048_575, 25): ""}, [])) == {"a": [1], "b": [2]}
