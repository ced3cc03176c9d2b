"""Hard inputs beyond `fit` and `predict`: in everything that shows or exports a model, and on the command line."""

import _thread
import io
import json
import sys
import threading
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from commands import KINDS, fit, predict, refusal, run
from export_targets import RUNNERS
from kinds import every_kind, exact, make, outputs

from hornbeam.cli import hornbeam

pytestmark = pytest.mark.usefixtures("in_a_folder_of_its_own")

NOTHING_TO_SPLIT = {
    "one row": ({"a": [1.0]}, [1]),
    "one class": ({"a": [0.0, 1, 2, 3]}, [1] * 4),
    "all missing": ({"a": [np.nan] * 40}, [1, 1, 1, 0] * 10),
    "constant": ({"a": [1.0] * 40, "b": ["x"] * 40}, [1, 1, 1, 0] * 10),
}
EXTREMES = {
    "infinities": ({"a": [-np.inf, -np.inf, np.inf, np.inf] * 10}, [0, 0, 1, 1] * 10),
    "huge": ({"a": [-1.7e308, -1.7e308, 1.75e308, 1.75e308] * 10}, [0, 0, 1, 1] * 10),
    "is missing": ({"a": [5.0, 5.0, np.nan, np.nan] * 10}, [0, 0, 1, 1] * 10),
}


@every_kind
@pytest.mark.parametrize("case", NOTHING_TO_SPLIT | EXTREMES)
def test_a_degenerate_model_is_shown_explained_and_exported(name, case):
    columns, y = (NOTHING_TO_SPLIT | EXTREMES)[case]
    X = pl.DataFrame(columns)
    model = (exact if case in EXTREMES else make)(name).fit(X, y)
    assert len(model.rules().table()) == 1 + (case in EXTREMES)
    for picture in (model.plot(X, y), model.plot_importances()):
        assert not any("nan" in str(shape.attrib) for shape in ElementTree.fromstring(picture.svg).iter())
    assert model.to_dot().count("->") == 2 * (case in EXTREMES)
    assert repr(model.explain(X[0])).startswith("Prediction")
    model.report(X, y).save("report.html")
    explained = model.decision_function(X) if hasattr(model, "decision_function") else outputs(model, X)
    assert model.shap_values(X).sum(axis=1) + model.expected_value_ == pytest.approx(explained)
    if hasattr(model, "trace"):
        assert str(model.trace(X, y)).startswith(name)
    assert model.to_sql("t").startswith(("SELECT", "WITH"))
    for export in RUNNERS.values():
        assert list(export(model, X)[0][0]) == pytest.approx(model.predict(X))


@pytest.mark.parametrize(("model", "task"), KINDS)
@pytest.mark.parametrize("rows", ["1,1\n", "1,1\n2,1\n3,1\n", "5,1\n5,1\n5,1\n5,0\n" * 10], ids=range(3))
def test_the_commands_take_a_table_with_nothing_to_split(model, task, rows):
    table, few = (
        f"x,y\n{rows}",
        "--n-estimators 9" * (model not in ("cart", "small", "tree", "id3", "c45", "auto")),
    )
    printed = run(f"fit - --target y --task {task} --model {model} {few} -o m.hb", stdin=table).stdout
    assert "nan" not in printed
    assert round(float(predict(table)[1])) == 1
    assert "nan" not in run("evaluate m.hb -", stdin=table).stdout
    json.loads(run("evaluate m.hb - --json", stdin=table).stdout, parse_constant=pytest.fail)
    assert "all rows" in run("show m.hb --tree 0").stdout


def test_the_commands_take_the_deepest_tree():
    table = "x,y\n" + "".join(f"{n},{n % 2}\n" for n in range(1500))
    assert "depth 1499" in fit(table)
    assert len(run("show m.hb --full").stdout.splitlines()) == 2 + 2998
    assert predict(table)[1:] == ["0", "1"] * 750
    assert "y = 1" in run("explain m.hb - --row 1501", stdin=table).stdout
    for extension in ("svg", "dot", "html"):
        run(f"export m.hb -o tree.{extension}")
    assert Path("tree.dot").read_text().count("->") == 2998
    assert "2,999 nodes grown" in run("trace - --target y --model tree", stdin=table).stdout


@pytest.mark.parametrize(
    "cells",
    [
        "1800000000 1800000001 1800000002 1800000003",
        "1e-9 2e-9 3e-9 4e-9",
        "1 1 1.0000000000000002 1.0000000000000002",
        "-inf 0 1 inf",
        "007 007 7 7",
        "5 5 NA ?",
        "NA NA None 007",
        "2027-01-15T08:00:00Z 2027-01-15T08:00:01Z 2027-01-15T08:00:02Z 2027-01-15T08:00:03Z",
    ],
)
def test_a_file_keeps_its_rows_apart(cells):
    table = "x,y\n" + "".join(f"{cell},{label}\n" for cell, label in zip(cells.split(), "aabb", strict=True))
    fit(table)
    assert predict(table)[1:] == list("aabb")


@pytest.mark.parametrize(
    ("table", "flags", "message"),
    [
        ("x,size\n1,1.5\n\n2,\n3,inf\n", "", "The target 'size' holds inf in row 5"),
        ("x,size\n1,1.5\n2,3\n", "--task classification", "To predict a number, use --task regression."),
        ("x,size\n1,1.5\n2,-1\n", "--criterion poisson", "Some values of the target 'size' are negative"),
        (f"y,size\n{2**56},1\n{2**56 + 1},2\n", "", "Column 'y'"),
        ("x,size\n" + "".join(f"1,c{n}\n" for n in range(10_001)), "", "10,001 classes; the limit is 10,000"),
    ],
    ids=range(5),
)
def test_the_librarys_errors_name_the_target_the_flags_and_the_files_rows(table, flags, message):
    assert message in refusal(f"fit - --target size {flags}", stdin=table)


def test_a_cell_that_the_model_refuses_is_named_by_its_row_in_the_file():
    fit("x,y\n1,a\n2,b\n")
    pl.DataFrame({"x": [None, np.datetime64("2027-01-01").item()]}).write_parquet(file := io.BytesIO())
    assert "Row 2" in refusal("predict m.hb -", stdin=file.getvalue())


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "python_calamine", None)
    assert "pip install 'hornbeam[xlsx]'" in refusal("fit - --target y", stdin=b"PK\x03\x04")


@pytest.mark.usefixtures("interruptible")
def test_ctrl_c_ends_a_command_without_a_traceback_or_a_file():
    line = "fit penguins.csv --target body_mass_g --model boosting --no-score --n-estimators"
    run(line, "1")  # Compiling cannot be interrupted cleanly.
    threading.Timer(0.3, _thread.interrupt_main).start()
    result = CliRunner().invoke(hornbeam, [*line.split(), "1000000", "-o", "m.hb"])
    assert (result.exit_code, result.stderr.strip()) == (130, "Interrupted.")
    assert not Path("m.hb").exists()
