"""The short cuts for plain columns and regular rows give what the careful way gives."""

import csv
import io
import re
from unittest import mock

from hypothesis import given, settings
from hypothesis import strategies as st
from table_files import read_frame

from hornbeam.data.files import delimited, reader
from hornbeam.data.files.dialect import Dialect
from hornbeam.data.files.regular import Lines, parse_regular

USUAL = [
    ["1", "20", "-3", "0"],
    ["0.5", "12.25", "3"],
    ["1.234", "2.500"],
    ["1.0", "0.0"],
    ["true", "False"],
    ["2024-01-31", "2023-12-01"],
    ["2024-01-31 10:00:00", "2023-12-01 23:59:59.5"],
    ["red", "São Paulo", "A11", "40-49"],
]
ODD = [
    *[
        "",
        " ",
        "NA",
        "?",
        "nan",
        "#N/A",
        "007",
        "+05",
        " 4",
        "4 ",
        "1e3",
        "inf",
        "1" * 19,
        "2.5",
        '"0,5"',
        '""',
        '"7"',
    ],
    *[
        "tRue",
        "01-02-24",
        "2024-1-2",
        "2024-02-30",
        "Jan 5 2024",
        "9:30",
        "red ",
        "a\u0301",
        "$5",
        'a"b',
        '"a\nb"',
    ],
]


@st.composite
def files(draw):
    n_rows = draw(st.sampled_from([1, 3, 30, 130]))
    columns = []
    for _ in range(draw(st.integers(2, 3))):
        cells = (draw(st.sampled_from(USUAL)) * n_rows)[:n_rows]
        start = draw(st.sampled_from([0, n_rows // 4, n_rows - 1, n_rows]))
        stop = draw(st.sampled_from([min(start + 1, n_rows), n_rows]))
        cells[start:stop] = [draw(st.sampled_from(ODD))] * (stop - start)
        columns.append([f"c{len(columns)}", *cells])
    separator, end = draw(st.sampled_from(",;\t")), draw(st.sampled_from(["\n", "\r\n"]))
    text = "".join(separator.join(row) + end for row in zip(*columns, strict=True))
    return text + draw(st.sampled_from(["", end])), separator


def outcome(content, separator):
    try:
        table = read_frame(content, separator=separator, header_row=1)
    except ValueError as error:
        return str(error)
    return [column.dtype for column in table if column.count()], table.rows()


@settings(
    max_examples=100,
    deadline=None,
    derandomize=True,
)
@given(files())
def test_short_cuts_change_nothing(file):
    quick = outcome(*file)
    with mock.patch.object(delimited, "parse_regular", return_value=None):
        assert outcome(*file) == quick
        with mock.patch.object(reader, "read_plain", return_value={}):
            assert outcome(*file) == quick


QUOTED = ["a", "", '""', '"a,b"', '"a\nb"', '"a""b"', '"' + "x" * 61 + '"']


@settings(max_examples=300, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from([*QUOTED * 6, 'a"b', '"a"b', '"', "a,b"]), min_size=4, max_size=12))
def test_polars_is_given_just_the_regular_rows(cells):
    text = "".join(f"{one},{other}\n" for one, other in zip(cells[::2], cells[1::2], strict=False))
    cell = r'(?:"(?:[^"]|"")*"|[^",\n]*)'
    found = parse_regular(Lines.of(text.encode()), Dialect(","), ["a", "b"], {})
    if re.fullmatch(rf"(?:{cell},{cell}\n)*", text):
        assert found.cells.rows() == [
            tuple(cell or None for cell in row) for row in csv.reader(io.StringIO(text))
        ]
    else:
        assert found is None


def test_a_late_odd_word_in_a_long_column_is_cleaned():
    assert read_frame("c,n\n" + "red,1\nblue,2\n" * 1500 + "red ,3\n")["c"].n_unique() == 2
