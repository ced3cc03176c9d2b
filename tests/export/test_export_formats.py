"""What each export looks like, what it refuses, and the command that writes it."""

import datetime as dt
import json
import sqlite3
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from databases import DATABASES
from export_targets import SCHEMA, run_onnx
from sklearn.exceptions import NotFittedError
from test_exports import CASES

import hornbeam as hb
from hornbeam.cli import hornbeam
from hornbeam.export.sql.dialects import SQLite

Y4 = ["no", "no", "yes", "yes"]


def stump(values=(1, 2, 3, 4), name="x", y=Y4):
    return hb.DecisionTreeClassifier().fit(pl.DataFrame({name: values}), y)


def mixed():
    return hb.DecisionTreeClassifier(categorical_features=[0]).fit([[1], [2], ["a"], ["b"]], Y4)


def test_sql_gives_kept_columns_then_prediction_then_probabilities():
    with DATABASES["sqlite"]() as database:
        database.load("t", pl.DataFrame({"id": [7, 8], "x": [2, 3]}))
        assert list(database.run(stump().to_sql(["main", "t"], "sqlite", keep=["id", "x"])).items()) == [
            ("id", [7, 8]),
            ("x", [2, 3]),
            ("prediction", ["no", "yes"]),
            ("probability_no", [1, 0]),
            ("probability_yes", [0, 1]),
        ]
        assert database.run(stump().to_sql("t", "sqlite", probabilities=False)) == {
            "prediction": ["no", "yes"]
        }
        with pytest.raises(sqlite3.OperationalError, match="no such column"):
            database.run(stump(name="absent").to_sql("t", "sqlite"))


@pytest.mark.parametrize("dialect", ["duckdb", "sqlite"])
def test_sql_reads_nanoseconds(dialect):
    moments = [f"2024-01-01 00:00:00.000000{nanoseconds:03}" for nanoseconds in (0, 250, 500, 750)]
    query = stump(np.array(moments, "M8[ns]")).to_sql("t", dialect)
    with DATABASES[dialect]() as database:
        database.connection.execute("CREATE TABLE t (x TIMESTAMP_NS)")
        database.connection.executemany("INSERT INTO t VALUES (?)", [[moment] for moment in moments])
        assert database.run(query)["prediction"] == Y4


def test_sqlite_reads_every_threshold_exactly():
    rng = np.random.default_rng(0)
    numbers = np.append(rng.integers(2**63 - 2**52, size=5000).view(float), -rng.random(5000).round(6))
    with DATABASES["sqlite"]() as database:
        for number in numbers.tolist():
            assert database.run(f"SELECT {SQLite().exact_double(number)} AS x") == {"x": [number]}


@pytest.mark.parametrize(
    ("export", "reason"),
    [
        (lambda: stump().to_sql("t", "oracle"), "no SQL dialect 'oracle'. Choose from duckdb"),
        (lambda: stump().to_sql(""), "is empty"),
        (lambda: stump().to_sql("t", keep="prediction"), "two columns named 'prediction'"),
        (lambda: stump(name="x" * 64).to_sql("t", "postgresql"), "longer than 63 bytes"),
        (lambda: stump(["a\0", "a\0", "b", "b"]).to_sql("t"), "has a NUL"),
        (lambda: stump(name="").to_onnx(), "empty name"),
        (lambda: mixed().to_sql("t"), "column 'x0': they mix text and numbers"),
        (lambda: mixed().to_onnx(), "column 'x0': they mix text and numbers"),
        (lambda: stump(name="a\\").to_sql("t", "bigquery"), "cannot be quoted safely"),
        (
            lambda: hb.ID3Classifier().fit(pl.DataFrame({"a": range(4), "A": range(4)}), Y4).to_sql("t"),
            "differs only in case",
        ),
    ],
)
def test_refusals_say_why(export, reason):
    with pytest.raises(ValueError, match=reason):
        export()


def test_an_unfitted_model_says_so():
    with pytest.raises(NotFittedError):
        hb.CARTClassifier().to_json()


@pytest.mark.parametrize("name", ["DecisionTreeClassifier", "C45Classifier"])
def test_onnx_agrees_in_the_reference_runtime_too(name):
    reference, rng = pytest.importorskip("onnx.reference"), np.random.default_rng(0)
    table = pl.DataFrame({"a": rng.choice(list("abcde"), 60), "b": rng.choice(list("xyz"), 60)})
    tree = getattr(hb, name)(pruning=None).fit(table, rng.integers(3, size=60))
    feed = {column.name: column.to_numpy()[:, None] for column in table}
    assert reference.ReferenceEvaluator(tree.to_onnx()).run(None, feed)[1] == pytest.approx(
        tree.predict_proba(table)
    )


def test_onnx_names_its_inputs_and_outputs():
    pytest.importorskip("onnx")
    graph = stump(name="size").to_onnx().graph
    assert [value.name for value in [*graph.input, *graph.output]] == ["size", "prediction", "probabilities"]


def test_date_labels():
    days, module = [dt.date(2024, 1, day) for day in (1, 1, 2, 2)], {}
    tree = stump(y=days)
    exec(tree.to_python(), module)
    assert module["predict"]({"x": 4}) == days[3]
    assert run_onnx(tree, pl.DataFrame({"x": [4]}))[0] == [["2024-01-02"]]


def test_the_python_module_stands_alone(tmp_path):
    (tmp_path / "model.py").write_text(stump(["降水", "降水", "'''", "'''"]).to_python(), "utf-8")
    script = (
        "import model; print(model.predict({'x': 3 * chr(39)}), model.predict_proba({'x': '\\u964d\\u6c34'}))"
    )
    output = subprocess.check_output([sys.executable, "-ES", "-c", script], cwd=tmp_path, text=True)
    assert output == "yes {'no': 1.0, 'yes': 0.0}\n"


@pytest.mark.parametrize(
    ("values", "row", "reason"),
    [
        (range(4), {"y": 1}, "no column 'x'"),
        (range(4), {"x": "3"}, "holds '3', but was fitted as: integer"),
        (["007", "007", "7", "7"], {"x": 7}, "holds 7, but its categories were like '007'"),
    ],
)
def test_the_python_module_refuses_what_predict_refuses(values, row, reason):
    exec(stump(values).to_python(), module := {})
    with pytest.raises(ValueError, match=reason):
        module["predict"](row)


@pytest.mark.parametrize(
    "name", ["ID3Classifier", "C4.5 with costs", "extreme numbers", "logistic", "two outputs"]
)
def test_json_follows_its_schema(name):
    pytest.importorskip("jsonschema").validate(
        json.loads(CASES[name]()[0].to_json()), json.loads(SCHEMA.read_text())
    )


@pytest.fixture
def export(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    stump().save("model.hb")
    return lambda *arguments: CliRunner().invoke(hornbeam, ["export", "model.hb", *arguments])


def test_the_command_chooses_by_extension(export, tmp_path):
    flags = ["--dialect", "mysql", "--schema", "s", "--table", "t", "--keep", "id", "--no-proba"]
    for name, arguments, content in [
        ("a.json", [], stump().to_json().encode()),
        ("a.PY", [], stump().to_python().encode()),
        ("a.sql", [], stump().to_sql("data").encode() + b"\n"),
        (
            "b.sql",
            flags,
            stump().to_sql(["s", "t"], "mysql", keep="id", probabilities=False).encode() + b"\n",
        ),
        ("a.onnx", [], stump().to_onnx().SerializeToString()),
    ]:
        assert export("-o", name, *arguments).exit_code == 0
        assert (tmp_path / name).read_bytes() == content


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (["-o", "a.txt"], "must end in one of"),
        (["-o", "a.py", "--table", "t"], "--table applies only to: .sql"),
        (["-o", "a.sql", "--dialect", "excel"], "no SQL dialect 'excel'"),
        (["-o", "a.sql", "--dialect", "trino"], "pip install 'hornbeam[sql]'"),
    ],
)
def test_the_command_explains_and_writes_nothing(export, tmp_path, monkeypatch, arguments, reason):
    monkeypatch.setitem(sys.modules, "sqlglot", None)
    result = export(*arguments)
    assert (result.exit_code, reason in result.output) == (1, True)
    assert [path.name for path in tmp_path.iterdir()] == ["model.hb"]
