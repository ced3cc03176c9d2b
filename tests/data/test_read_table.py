"""Files as people save and type them give the values of a clean file, or an error that names the cause."""

import datetime as dt
import gzip

import polars as pl
import pytest
from shared_data import DATA, load, needs_data
from table_files import read

import hornbeam as hb
from hornbeam.data.files import columnar, delimited

CLEAN = "town,size,count\nSão Paulo,1234.5,3\nOslo,-0.25,\nOslo,7,5\n"
VALUES = {"town": ["São Paulo", "Oslo", "Oslo"], "size": [1234.5, -0.25, 7], "count": [3, None, 5]}


def column(*cells, **options):
    """The values of these cells, in a file that gives no other clue."""
    return read("k\tv\n" + "".join(f"a\t{cell}\n" for cell in cells), **options)["v"]


FORMS = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "gzip": gzip.compress(CLEAN.encode(), mtime=0),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ",").replace("1234", "1.234"),
    "thousands": CLEAN.replace("1234.5", '"1,234.5"'),
    "spaces": CLEAN.replace(",", " , "),
    "space before a quote": CLEAN.replace("1234.5", ' "1,234.5" '),
    "all quoted": '"' + CLEAN.rstrip().replace(",", '","').replace("\n", '"\n"') + '"\n',
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator in the header only": CLEAN.replace("\n", ",\n", 1),
    "title": "Towns, 2024\n\n" + CLEAN,
    "padded title": "Towns,,\n,,\n" + CLEAN,
    "group names": "Place,Measures,\n" + CLEAN,
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows": "\n" + CLEAN.replace("\nOslo", "\n  \n,,\nOslo") + "\n,,\n",
    "totals": CLEAN + "Total,1241.25,8\n",
    "loose accents and hard spaces": CLEAN.replace("ã", "a\u0303").replace(" ", "\u00a0"),
}


@pytest.mark.parametrize("content", FORMS.values(), ids=FORMS)
def test_each_form_reads_like_the_clean_file(content):
    assert read(content) == VALUES


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["NA", "None", "007", ""], ["NA", "None", "007", None]),
        (["007", "7", "12"], ["007", "7", "12"]),
        (["1", "NA", "n/a", "?", "#N/A", "#DIV/0!", "nan", " "], [1, *[None] * 7]),
        (["02134", *map(str, range(10001, 10030))], None),
        (["05", *map(str, range(30, 60))], [5, *range(30, 60)]),
        (["007", *map(str, range(90, 120))], [7, *range(90, 120)]),
        (["12.0", "1e3", "+4"], [12, 1000, 4]),
        (["inf", "-1.5"], [float("inf"), -1.5]),
        ([str(2**60), "NA", str(2**60 + 1)], None),
        ([str(2**55), "NA", str(2**55 + 1)], [2**55, None, 2**55 + 1]),
        (["(12.5)", "−3", "4-", "１２"], [-12.5, -3, -4, 12]),
        (["1,234,567", "12,34,567", "1'234", "1 234"], [1234567, 1234567, 1234, 1234]),
        (["1.234.567", "1.234"], [1234567, 1234]),
        (["$1,200.50", "-$3", "($4)", "5"], [1200.5, -3, -4, 5]),
        (["12,5 €", "3 €"], [12.5, 3]),
        (["12.3%", "7 %", "0"], [0.123, 0.07, 0]),
        (["TRUE", "false", "NA"], [True, False, None]),
        (["2", "4", "5more"] * 5, ["2", "4", "5more"] * 5),
        (["17599", "113803", "AB/7004", "373450"], None),
        (
            [
                *map(str, range(1000, 1100)),
                "LINE",
                "PC 17599",
                "STON/O2. 31",
                "A/5 21171",
                "C.A. 3",
                "W./C. 66",
            ],
            None,
        ),
        (["1:30", "36:15", "NA"], [dt.timedelta(minutes=90), dt.timedelta(hours=36.25), None]),
        (["1 days 02:00:00.5", "-PT30M"], [dt.timedelta(hours=26, seconds=0.5), dt.timedelta(minutes=-30)]),
        (["1.2.10", "1.3.11"], ["1.2.10", "1.3.11"]),
        (['5" pipe', "O'Neil", '"a ""b"""', '"x\ny"'], ['5" pipe', "O'Neil", 'a "b"', "x\ny"]),
        (["9:05", "3:04 PM", "23:59:01"], [dt.time(9, 5), dt.time(15, 4), dt.time(23, 59, 1)]),
    ],
)
def test_cells(cells, values):
    found = column(*cells)
    assert found == (values or cells)
    assert type(found[0]) is type((values or cells)[0])


@pytest.mark.parametrize(
    "day",
    [
        *["2024-01-31", "2024/1/31", "31/01/2024", "1/31/2024", "1/31/24", "31.01.2024", "31 Jan 2024"],
        *["31-Jan-24", "January 31, 2024", "31st January 2024", "2024年1月31日"],
    ],
)
def test_dates(day):
    assert column(day, "NA") == [dt.date(2024, 1, 31), None]
    assert column(f"{day} 3:04:05 PM", day) == [dt.datetime(2024, 1, 31, 15, 4, 5), dt.datetime(2024, 1, 31)]


def test_times_with_zones_become_utc():
    moment = dt.datetime(2024, 1, 31, 2, 0, 0, 500000, dt.UTC)
    assert column("2024-01-31T03:00:00.5+01:00", "2024-01-31T02:00:00.500Z") == [moment, moment]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1", "about 40", "3"], "Row 3, column 'v': 'about 40' is not a number"),
        ([*map(str, range(30)), "About 40"], "Row 32, column 'v': 'About 40' is not a number"),
        ([*map(str, range(30)), "O5"], "Row 32, column 'v': 'O5' is not a number"),
        (["1.5", "2.5", "3,5"], "Row 4, column 'v': '3,5' is not a number"),
        (["1", "-", "3"], "Row 3, column 'v': '-' is not a number.*missing="),
        (["$1", "$2", "€3"], "Row 4, column 'v': '€3'"),
        (["12", "13", "14%"], "Row 4, column 'v': '14%'"),
        ([f"{n} kg" for n in range(20)], "Row 2, column 'v': '0 kg' is not a number"),
        (["2024-01-31", "2024-02-31", "2024-03-01"], "Row 3, column 'v': '2024-02-31' is not a date"),
        (["2024-01-31 1:00", "2024-01-31 1:00Z", "2024-03-01"], "Row 3.*is not a date"),
        (["5", "1,234"], r"Row 3, column 'v': '1,234' could be 1234.0 \(decimal='\.'\) or 1.234"),
        (["01/02/2024"], r"could be 2024-02-01 \(date_order='dmy'\) or 2024-01-02"),
    ],
)
def test_a_doubtful_cell_is_named(cells, message):
    with pytest.raises(ValueError, match=message):
        column(*cells)


def test_options_settle_doubts():
    assert column("1,234", decimal=",") == [1.234]
    assert column("1.234", decimal=",") == [1234]
    assert column("01/02/03", date_order="ymd") == [dt.date(2001, 2, 3)]
    assert column("1", "-", missing="-") == [1, None]
    assert column("x", "NA", missing=["NA"]) == ["x", None]
    assert column("1", "about 40", text="V") == ["1", "about 40"]
    assert column("01", "02", number=["v"]) == [1, 2]


def test_other_columns_settle_doubts():
    assert read("a;b\n1.234;0,5\n")["a"] == [1234]
    assert read("a\tb\n1.234\t0,5\n")["a"] == [1234]
    assert read("a;b\n1.234;0.5\n")["a"] == [1.234]
    assert read('a,b\n"1,234",1.234\n') == {"a": [1234], "b": [1.234]}
    assert read("a,b\n01/02/2024,01/31/2024\n")["a"] == [dt.date(2024, 1, 2)]
    with pytest.raises(ValueError, match="could be"):
        read("a;b\n1.234;5\n")


def test_a_header_may_lack_a_name():
    assert read(",a\n0,x\n1,y\n") == {"column 1": [0, 1], "a": ["x", "y"]}
    assert read("a,,c\n1,2,3\n4,5,6\n") == {"a": [1, 4], "column 2": [2, 5], "c": [3, 6]}
    assert read("Title\na\n1\n", header_row=2) == {"a": [1]}


def test_a_last_row_that_only_says_total_is_data():
    assert read("firm,n\nShell,1\nBP,2\nTotal,7\n")["firm"] == ["Shell", "BP", "Total"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("a,b,a\n1,2,3\n", "2 columns named 'a'"),
        (CLEAN + "Rome,1,2,3\n", "Row 5 has 4 cells, but the header has 3"),
        ("a,*\n1,2\n", "Rename the column"),
        (CLEAN + "Rome,1\n", "Row 5 has 2 cells"),
        ('a,b\n1,x\n2,"y\n3,z\n', "Row 3 opens a quote"),
        ('a,b\n1,"x\n2,y\n3,"z\n4,w\n', "Row 2 opens a quote"),
        (CLEAN + "Total,99,\n", "Row 5, 'Total', looks like totals"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], "cut short"),
        (b"PAR1\x15 and no more", "Parquet file cannot be read"),
        (b"PK\x03\x04 and no more", "workbook"),
    ],
)
def test_a_broken_file_is_refused(content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


@pytest.mark.parametrize("encoding", ["gbk", "utf-16"])
def test_other_encodings_are_named_not_guessed(encoding):
    content = '"降水,mm",天气\n1,晴\n'.encode(encoding)
    with pytest.raises(ValueError, match="encoding="):
        read(content)
    assert read(content, encoding=encoding) == {"降水,mm": [1], "天气": ["晴"]}


@pytest.mark.parametrize("size", [1, 37, 500])
def test_blocks_may_end_anywhere(monkeypatch, size):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", size)
    texts = ["a", 'two\n"lines",\nor three', "", "b,c"] * 60
    content = pl.DataFrame({"text": texts, "n": range(240)}).write_csv()
    assert read(content) == {"text": [text or None for text in texts], "n": list(range(240))}
    with pytest.raises(ValueError, match="Row 243, column 'n'"):
        read(content + "\na,oops\n")


def test_parquet_keeps_its_types(tmp_path, monkeypatch):
    monkeypatch.setattr(columnar, "BATCH_CELLS", 1)
    table = pl.DataFrame({"code": ["1", "2"] * 6000, "x": [1.0, 2.0] * 6000})
    table.write_parquet(path := tmp_path / "table[1].parquet")
    assert hb.read_table(path).equals(table)
    assert hb.read_table(path, text="code").equals(table)
    assert hb.read_table(path).schema == table.schema


def test_workbook(tmp_path):
    pytest.importorskip("python_calamine")
    with pytest.importorskip("xlsxwriter").Workbook(path := tmp_path / "book.xlsx") as book:
        book.add_worksheet("Notes").write("A1", "Read me")
        sheet, day = book.add_worksheet("Data"), book.add_format({"num_format": "d/m/yy"})
        sheet.write("B1", "Title")
        sheet.write_row("B3", ["group", "code", "exact", "typed", "day"])
        sheet.merge_range("B4:B5", "north")
        sheet.write_row("C4", ["007", 1.234, "12,5"])
        sheet.write_row("C5", [7, 2, "1.400"])
        sheet.write_column("F4", [dt.date(2024, 2, 1), dt.date(2024, 2, 2)], day)
        book.add_worksheet("Other").write_column("A1", ["x", 1.23456789012345e-7])
    assert hb.read_table(path).to_dict(as_series=False) == {
        "group": ["north", "north"],
        "code": ["007", "7"],
        "exact": [1.234, 2],
        "typed": [12.5, 1400],
        "day": [dt.date(2024, 2, 1), dt.date(2024, 2, 2)],
    }
    assert hb.read_table(path, sheet="Other")["x"].to_list() == [1.23456789012345e-7]
    with pytest.raises(ValueError, match=r"no sheet 'data2'.*'Data'"):
        hb.read_table(path, sheet="data2")


@needs_data
@pytest.mark.parametrize("name", ["ames", "car", "credit_g", "hypothyroid", "labor", "titanic"])
def test_real_tables_get_their_documented_kinds(name):
    X, _ = load(name)
    table = hb.read_table(DATA / "small" / f"{name}.csv")
    assert table.height == len(X)
    assert [table[c].dtype.is_numeric() for c in X] == [X[c].dtype.kind in "if" for c in X]


def test_lower_joins_spellings_in_the_columns_that_it_names():
    table = read("Id,Owns Home\nA,Yes \nB,YES\nC,N/A\nD,\n", lower="owns_home", missing="N/A")
    assert table == {"Id": ["A", "B", "C", "D"], "Owns Home": ["yes", "yes", None, None]}
    with pytest.raises(ValueError, match="'town'"):
        read("a,b\nx,y\n", lower="town")


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical])
def test_lower_reaches_parquet(tmp_path, dtype):
    pl.DataFrame({"a": ["No", "no"]}, {"a": dtype}).write_parquet(tmp_path / "t")
    assert hb.read_table(tmp_path / "t", lower="a")["a"].to_list() == ["no", "no"]


def test_a_missing_number_is_found_however_it_is_written(tmp_path):
    (tmp_path / "a.csv").write_text("whole,fraction,flag\n-999,-999.0,true\n0,1.5,false\n2,2.5,true\n")
    expected = {"whole": [None, None, 2], "fraction": [None, 1.5, 2.5], "flag": [True, False, True]}
    hb.read_table(tmp_path / "a.csv").write_parquet(tmp_path / "a.parquet")
    for name in ("a.csv", "a.parquet"):
        assert hb.read_table(tmp_path / name, missing=["-999", "0"]).to_dict(as_series=False) == expected


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("encoding", [None, "cp1252"])
def test_reading_leaves_no_file_open(tmp_path, encoding):
    (tmp_path / "a.csv").write_text("a,b\n1,x\n2,y\n")
    assert hb.read_table(tmp_path / "a.csv", encoding=encoding).shape == (2, 2)
