"""A cell that `predict` would refuse never gets a score from a database."""

import datetime as dt

import polars as pl
import pytest
from commands import run
from databases import DATABASES
from export_targets import run_sql

import hornbeam as hb

DAYS = [dt.date(2024, 1, 1), dt.date(2024, 6, 1)]
STRAY_NUMBERS = ["1,200", "$80", "n/a", "80 kg", " ", "1.2.3"]
STRAY_DATES = ["31/05/2024", "01/02/24", "n/a", "45000", "2024-02-31", "2024-06-01 soon"]
CASES = {
    # The values of the labels "low" and "high", text that is read as the second, and stray text.
    "numbers": ([1.0, 100.0], ["100", "+1e2", " 100.0 "], STRAY_NUMBERS),
    "codes": ([0, 100], ["100"], STRAY_NUMBERS),
    "booleans": ([False, True], ["1"], ["maybe"]),
    "dates": (DAYS, ["2024-06-01", "2024-06-01 00:00:00"], STRAY_DATES),
    "dates as categories": (DAYS, ["2024-06-01"], STRAY_DATES),
    "times": ([dt.time(9), dt.time(15)], ["15:00:00", "15:00"], ["3:00 PM", "n/a", "15:99", " "]),
}


@pytest.fixture(scope="module")
def database(request):
    with DATABASES[request.param]() as database:
        yield database


def stump(name):
    low, high = CASES[name][0]
    categorical = ["x"] if name in ("codes", "dates as categories") else None
    tree = hb.DecisionTreeClassifier(categorical_features=categorical)
    return tree.fit(pl.DataFrame({"x": [low, high, None]}), ["low", "high", "missing"])


@pytest.mark.parametrize("database", ["sqlite", "mysql"], indirect=True)
@pytest.mark.parametrize("name", CASES)
def test_stray_text_gets_null(database, name):
    _, readable, stray = CASES[name]
    rows = pl.DataFrame({"x": [None, "", *readable, *stray]})
    (labels,), probabilities = run_sql(database, stump(name), rows)
    assert labels == ["missing"] * 2 + ["high"] * len(readable) + [None] * len(stray)
    assert set(probabilities[-len(stray) :].ravel()) == {None}


@pytest.mark.parametrize("database", ["duckdb", "postgresql"], indirect=True)
@pytest.mark.parametrize("cell", STRAY_NUMBERS)
def test_stray_text_fails_the_query(database, cell):
    with pytest.raises(Exception, match=r"Could not convert|invalid input syntax"):
        run_sql(database, stump("numbers"), pl.DataFrame({"x": ["100", cell]}))


@pytest.mark.parametrize("database", ["sqlite", "mysql"], indirect=True)
def test_text_that_the_fit_was_told_is_missing_is_not_stray(database, tmp_path):
    table = "x,y\n" + "1,low\n100,high\nunknown,missing\n" * 3
    run(f"fit - --target y --model tree --no-score --missing unknown -o {tmp_path}/m.hb", stdin=table)
    (labels,), _ = run_sql(database, hb.load(tmp_path / "m.hb"), pl.DataFrame({"x": ["100", "unknown"]}))
    assert labels == ["high", "missing"]


def test_spark_gives_null_where_its_cast_does():
    sqlglot = pytest.importorskip("sqlglot")
    tree = stump("numbers")
    (query,) = sqlglot.transpile(tree.to_sql("t", "spark", keep="x"), read="spark", write="duckdb")
    with DATABASES["duckdb"]() as database:
        database.load("t", pl.DataFrame({"x": ["100", "", "1,200"]}))
        found = database.run(query)
    assert dict(zip(found["x"], found["prediction"], strict=True)) == {
        "100": "high",
        "": "missing",
        "1,200": None,
    }
