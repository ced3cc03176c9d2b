"""Fitting and scoring files with no header, and those of R and Weka."""

import datetime as dt
import json

import polars as pl
import pytest
from commands import lines_of, predict, refusal, run

import hornbeam as hb
from hornbeam.data.files import delimited

pytestmark = pytest.mark.usefixtures("in_a_folder_of_its_own")

FLOWERS = "5.1,3.5,setosa\n4.9,3.0,setosa\n7.0,3.2,virginica\n6.4,3.2,virginica\n"
LENSES = "young\tno\tsoft\nyoung\tyes\thard\nold\tno\tsoft\nold\tyes\thard\n"


def fit(table, flags):
    return run(f"fit - --model tree --no-score -o m.hb {flags}", stdin=table)


def accuracy(table, flags=""):
    found = json.loads(run(f"evaluate m.hb - --json {flags}", stdin=table).stdout)
    return found["rows"], found["accuracy"]


def test_a_file_with_no_header_is_fitted_and_scored():
    result = fit(FLOWERS, "--target last")
    assert "no header, so its columns are 'column 1' to 'column 3'" in result.stderr
    assert "Task: classification of 'column 3', 2 classes, from 4 rows." in result.stdout
    assert predict(FLOWERS)[1:] == ["setosa", "setosa", "virginica", "virginica"]
    assert predict("7,3\n")[1:] == ["virginica"]
    assert accuracy(FLOWERS) == accuracy(FLOWERS.replace("\n", ",\n"), "--target last") == (4, 1)
    assert "no column 'column 1'" in refusal("predict m.hb -", stdin="a,b\n7,3\n")


def test_a_few_rows_of_words_are_scored_whole():
    fit(LENSES, "--target last")
    assert predict("old\tyes\nyoung\tno\n")[1:] == ["hard", "soft"]


def test_a_first_column_of_classes_may_be_absent_in_scoring():
    fit("a,1.5,7\nb,2.5,7\na,1.2,7\n", "--target column_1")
    assert predict("2.6,7\n")[1:] == predict("a,2.6,7\n")[1:] == ["b"]


def test_names():
    fit(FLOWERS, "--names length,width,kind --target kind")
    assert list(hb.load("m.hb").feature_names_in_) == ["length", "width"]
    assert (
        predict("7,3\n", "--names length,width")
        == predict("width,length\n3,7\n")
        == ["prediction", "virginica"]
    )
    assert "name its columns with --names" in refusal("predict m.hb -", stdin="7.5,3\n")


def test_a_header_of_years():
    table = "2019,2020,y\n1,2,a\n3,1,b\n"
    assert "Use --header-row 1 if it is names, or --no-header if" in refusal("fit - --target y", stdin=table)
    assert "from 3 rows" in fit(table, "--no-header --target last").stdout
    fit(table, "--header-row 1 --target y")
    assert predict(table)[1:] == ["a", "b"]


def test_a_column_named_last_is_that_column():
    assert "classification of 'Last'" in fit("Last,x\na,1\nb,2\n", "--target last").stdout


@pytest.mark.parametrize(
    ("table", "is_id"),
    [
        ('"x" "y"\n"3" 1.5 "a"\n"8" 2.5 "b"\n"5" 0.5 "a"\n', True),
        ("1,1.5,a\n2,2.5,b\n3,0.5,a\n", True),
        (",x,y\n3.0,1.5,a\n8.0,2.5,b\n5.0,0.5,a\n", True),
        ("31,1.5,a\n45,2.5,b\n27,0.5,a\n", False),
    ],
)
def test_row_names_are_left_out_but_measurements_are_not(table, is_id):
    assert (
        "column 1 left out an id; --use keeps it" in lines_of(fit(table, "--target last").stdout)
    ) == is_id


def test_arff_is_fitted_and_scored():
    header = "@relation r\n@attribute grade {1,2}\n@attribute y {0,1}\n@data\n"
    assert "grade = 2" in fit(header + "1,0\n2,1\n", "--target last").stdout
    assert predict(header + "2,?\n")[1:] == predict("grade\n2\n")[1:] == ["1"]


def test_durations_are_fitted_and_scored():
    fit("spent,y\n1:30,a\n36:15,b\n", "--target y")
    assert predict("spent\n2:00\n40:00:00\n")[1:] == ["a", "b"]


def test_dates_that_are_categories_are_scored_in_any_spelling():
    days = pl.DataFrame({"day": [dt.date(2024, 1, 30), dt.date(2024, 1, 31)]})
    hb.DecisionTreeClassifier(categorical_features=["day"]).fit(days, ["a", "b"]).save("m.hb")
    assert (
        predict("day\n31/01/2024\n30/01/2024\n")[1:]
        == predict("day\n2024-01-31\n2024-01-30\n")[1:]
        == ["b", "a"]
    )


def test_a_cell_is_refused_in_the_command_line_s_terms():
    message = refusal("fit - --target y", stdin="x,y\n1,a\n2,b\nabout 40,a\n")
    assert "Row 4, column 'x': 'about 40' is not a number. Correct it, or use --missing if" in message


@pytest.mark.parametrize("block", [1, 1000])
@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        (",\n1,2\n3,4\n", [None, "p", "q"]),
        ("1,2\n,\n\n3,4\n , \n1,2\n", ["p", None, None, "q", None, "p"]),
        ("1,2\n3,4\n,\n,\n\n", ["p", "q"]),
        ("1,2\n" + ",\n" * 200 + "3,4\n,\n", ["p", *[None] * 200, "q"]),
    ],
)
def test_predictions_stay_in_line_with_the_rows_of_the_file(rows, expected, block, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", block)
    run("fit - --target y --model tree --no-score -o m.hb", stdin="a,b,y\n1,2,p\n3,4,q\n1,4,p\n")
    lines = run("predict m.hb -", stdin=f"a,b\n{rows}").stdout.splitlines()
    assert lines == ["prediction", *(label or '""' for label in expected)]
    run("predict m.hb - --keep a --proba -o scored.parquet", stdin=f"a,b\n{rows}")
    scored = pl.read_parquet("scored.parquet")
    assert scored["prediction"].to_list() == expected
    assert scored["a"].to_list() == [{"p": "1", "q": "3"}.get(label) for label in expected]


def test_predictions_stay_in_line_with_the_rows_of_a_sheet():
    with pytest.importorskip("xlsxwriter").Workbook("new.xlsx") as book:
        book.add_worksheet().write_column(0, 0, ["a", 1, None, None, 3, 1])
    run("fit - --target y --model tree --no-score -o m.hb", stdin="a,y\n1,p\n3,q\n1,p\n")
    assert run("predict m.hb new.xlsx").stdout.split() == ["prediction", "p", '""', '""', "q", "p"]


def test_csv_is_not_written_under_another_formats_name():
    run("fit - --target y --model tree --no-score -o m.hb", stdin="a,y\n1,p\n3,q\n1,p\n")
    assert "cannot be written" in refusal("predict m.hb - -o scored.jsonl", stdin="a\n1\n")
