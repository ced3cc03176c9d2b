"""Each format gives the table that it holds, or is refused by name."""

import bz2
import datetime as dt
import decimal
import gzip
import io
import lzma
import pickle
import zipfile

import polars as pl
import pytest
from table_files import read, read_frame

VALUES = {"x": [1.5, None, 3], "n": [1, 2, 3], "sky": ["sunny", "light rain", None]}
TABLE = pl.DataFrame(VALUES, strict=False)
CSV = TABLE.write_csv()
ARFF = """% The weather.
@relation weather

@attribute x numeric
@attribute n integer
@attribute sky {sunny, 'light rain'}

@data
1.5,1,sunny
?,2,'light rain'
3,3,?
"""


def written(write, *arguments, **options):
    write(*arguments, file := io.BytesIO(), **options)
    return file.getvalue()


FORMS = {
    "spaces": 'x n sky\n1.5 1 sunny\nNA 2 "light rain"\n3 3 ""\n',
    "aligned": '   x  n  sky\n 1.5  1\tsunny \n   ?  2  "light rain"\n\n 3.0  3  ""\n',
    "NumPy's header": '# Made today\n# x n sky\n1.5 1 sunny\nnan 2 "light rain"\n3 3 ""\n',
    "single quotes": "x,n,sky\n1.5,'1','sunny'\n?,'2','light rain'\n3,'3',''\n",
    "wide commas": CSV.replace(",", "，"),
    "Markdown": "| x | n | sky |\n|---|---|---|\n| 1.5 | 1 | sunny |\n| | 2 | light rain |\n| 3 | 3 | |\n",
    "DOS end of file": CSV + "\x1a",
    "bzip2": bz2.compress(CSV.encode()),
    "xz": lzma.compress(CSV.encode()),
    "ARFF": ARFF,
    "ARFF from Windows": "\ufeff" + ARFF.replace("\n", "\r\n"),
    "ARFF with a long comment": "% A line, or two.\n" * 200 + ARFF,
    "ARFF in capitals and tabs": ARFF.replace("@attribute ", "@ATTRIBUTE\t").replace(" numeric", "\tREAL"),
    "ARFF typed loosely": ARFF.replace("sky {sunny, ", "'sky'{ 'sunny' ,\n ").replace(
        "integer", "integer [1,3] % n"
    ),
    "ARFF with loose rows": ARFF.replace("1.5,1,sunny", "1.5\t1 sunny, % It's fine\n%\n"),
    "sparse ARFF": ARFF.split("@data")[0]
    + "@data\n{0 1.5, 1 1}\n{0 ?,1 2,2 'light rain'}\n{0 3, 1 3, 2 ?}\n",
    "gzipped ARFF": gzip.compress(ARFF.encode(), mtime=0),
    "JSON lines": TABLE.write_ndjson(),
    "JSON lines from Windows": "\ufeff" + TABLE.write_ndjson().replace("\n", "\r\n\r\n"),
    "JSON lines from Python": TABLE.write_ndjson().replace("null", "NaN"),
    "JSON lines of mixed types": TABLE.write_ndjson()
    .replace('"n":2', '"n":"2"')
    .replace('"x":null', '"x":"NA"'),
    "JSON lines from an old Mac": TABLE.write_ndjson().replace("\n", "\r"),
    "JSON list": TABLE.write_json().replace("},", "},\n  "),
    "Parquet": written(TABLE.write_parquet),
    "gzipped Parquet": gzip.compress(written(TABLE.write_parquet), mtime=0),
    "Arrow": written(TABLE.write_ipc),
    "compressed Arrow": written(TABLE.write_ipc, compression="zstd"),
    "Arrow stream": written(TABLE.write_ipc_stream),
}


@pytest.mark.parametrize("content", FORMS.values(), ids=FORMS)
def test_each_format_gives_the_same_table(content):
    assert read(content) == VALUES
    assert read(content, text="sky") == VALUES  # By blocks, as scoring reads.


@pytest.mark.parametrize("form", ["ARFF", "JSON lines", "Parquet", "Arrow"])
def test_names_replace_those_of_any_format(form):
    assert read(FORMS[form], names=["a", "b", "c"]) == dict(zip("abc", VALUES.values(), strict=True))


@pytest.mark.parametrize(
    ("content", "row"),
    [
        (
            '18.0   8   307.0  1\t"chevrolet chevelle"\n15.0   8   350.0  1\t"buick"\n',
            (18, 8, 307, 1, "chevrolet chevelle"),
        ),
        ("15.2\t14.8\t1\n14.8\t\t14.5\t1\n14.2\t14.1\t2\n", (15.2, 14.8, 1)),
        ("1,5 2,5 7,25\n3,5 4,5 1,5\n", (1.5, 2.5, 7.25)),
        ("a, b, c\n1, 2, 3\n4, 5, 6\n", (1, 2, 3)),
        ("+,S10,\t\ttact\n+,AMPC,\t\ttgct\n", ("+", "S10", "tact")),
        ('"x"\n"1" 5.1\n"2" 4.9\n', (1, 5.1)),
        ("Ann Lee\t5\nBo Lee\t7\n", ("Ann Lee", 5)),
        ("y,pixels\n0,70 80 82 1\n1,15 15 14 2\n", (0, "70 80 82 1")),
        ("色泽\u3000好瓜\n青绿\u3000是\n青绿\u3000否\n", ("青绿", "是")),
        ("name\nAnn Lee\nBo Lee\n", ("Ann Lee",)),
        ("when\n2024-01-31 10:00\n2024-01-31 11:00\n", (dt.datetime(2024, 1, 31, 10),)),
        ("9:05\n10:30\n", (dt.time(9, 5),)),
    ],
)
def test_spaces_divide_cells_only_where_nothing_else_does_better(content, row):
    assert read_frame(content).row(0) == row


def zipped(name):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr(name, CSV)
    return file.getvalue()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("+1 1:0.7 2:1 4:-0.3 \n-1 1:0.5 3:1\n", "LIBSVM.*load_svmlight_file"),
        ("2 qid:1 1:3 2:0 # one\n0 qid:1 1:1 2:5 # two\n", "LIBSVM"),
        ("1\n1,3 5:1 7:1\n", "LIBSVM"),
        ("<!DOCTYPE html>\n<html>\n<p>Not found, sorry</p>\n", "HTML"),
        ('<?xml version="1.0"?>\n<rows/>\n', "XML"),
        ("- x: 1\n  y: 2\n", "YAML"),
        ("age\tlenses\ndiscrete\tdiscrete\n\tclass\nyoung\tsoft\n", "Orange"),
        ('// Rows\n{"a":1,"b":2}\n', "Line 1 is not valid JSON"),
        (b"%PDF-1.7\n", "PDF"),
        (b"SQLite format 3\0", "SQLite"),
        (pickle.dumps([1]), "pickle"),
        (zipped("table.csv"), "ZIP archive.*table.csv"),
        ("1::1193::5\n1::661::3\n", "not a table.*separator="),
        ("sunny hot no\nrain very cold yes\nsunny mild yes\nrain very hot no\n", "not a table"),
        ("a~b\n1~2\n", "not a table"),
        (
            "Call me early\nSome years ago I went to sea for a while\nIt was cold and wet out there\n",
            "not a table",
        ),
        ('{"a":{"0":1,"1":2},"b":{"0":3,"1":4}}', "neither an object on each line"),
        ('{\n "data": [[1, 2]]\n}\n', "neither an object on each line"),
        ("[[1, 2], [3, 4]]", "neither an object on each line"),
        ('{"a":1}\n{"a":\n', "Line 2 is not valid JSON"),
        (ARFF + "4,4,snow\n", "Row 12 of the ARFF file has a category"),
        (ARFF + "four,4,sunny\n", "Row 12 of the ARFF file has text"),
        (ARFF + "4,4\n", "Row 12 of the ARFF file is not one value for each of the 3"),
        (ARFF.replace("integer", "relational"), "Row 5 of the ARFF file declares no"),
        (ARFF.split("@data")[0], "no @data"),
        (b"ARROW1\0\0 and no more", "Arrow file cannot be read"),
        (bz2.compress(CSV.encode())[:-9], "cut short"),
    ],
)
def test_what_is_not_read_is_refused_by_name(content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


def test_arff_keeps_its_declared_types():
    table = read(
        r"""@relation 'a b'
        @attribute grade {1,2}
        @attribute 'it\'s' string
        @attribute whole integer
        @attribute iso date
        @attribute day date "dd/MM/yyyy"
        @attribute month DATE yyyy-MM
        @data
        2,'5%, or \'so\'',1.5,2024-01-31T10:20:30,01/02/2024,2024-03
        1,"?",2,?,?,?
        """
    )
    assert table == {
        "grade": ["2", "1"],
        "it's": ["5%, or 'so'", "?"],
        "whole": [1.5, 2],
        "iso": [dt.datetime(2024, 1, 31, 10, 20, 30), None],
        "day": [dt.date(2024, 2, 1), None],
        "month": [dt.date(2024, 3, 1), None],
    }
    with pytest.raises(ValueError, match="Row 4, column 'd': 'soon' is not a date"):
        read("@relation r\n@attribute d date\n@data\nsoon\n")


def test_nested_json_becomes_columns():
    lines = '{"a":{"x":1,"b":{"x":"2024-01-31"}},"tags":["u"]}\n' * 200 + '{"late":true}\n'
    table = read_frame(lines)
    assert table.row(0, named=True) == {"a.x": 1, "a.b.x": dt.date(2024, 1, 31), "tags": ["u"], "late": None}
    assert table.row(-1) == (None, None, None, True)


@pytest.mark.parametrize("form", ["parquet", "feather"])
@pytest.mark.parametrize("kind", ["zone", "decimal"])
def test_types_that_polars_lacks(form, kind, capfd):
    pa = pytest.importorskip("pyarrow")
    module = pytest.importorskip(f"pyarrow.{form}")
    moment = dt.datetime(2024, 1, 31, 10, tzinfo=dt.UTC)
    value, dtype = (
        (moment, pa.timestamp("us", "+05:30"))
        if kind == "zone"
        else (decimal.Decimal("1.5"), pa.decimal256(50, 2))
    )
    write = module.write_table if form == "parquet" else module.write_feather
    assert read(written(write, pa.table({"a": pa.array([value, None], dtype)}))) == {"a": [value, None]}
    assert not capfd.readouterr().err


@pytest.mark.parametrize("text", [(), "n"])
def test_long_lines(text):
    note = "word " * 40_000 + "end"
    assert read(f'n,note\n1, "{note}"\n2,short\n', text=text)["note"] == [note, "short"]
    names = [f"gene_{n}" for n in range(20_000)]
    table = read_frame(",".join(["n", *names]) + "\n" + ("1" + ",0.25" * 20_000 + "\n") * 3, text=text)
    assert table.shape == (3, 20_001)
    assert table["gene_19999"].to_list() == [0.25] * 3
