"""The commands, as a person at a shell meets them."""

import functools
import gzip
import io
import json
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from commands import KINDS, PENGUINS, fit, lines_of, predict, refusal, run
from sklearn import metrics

import hornbeam as hb
from hornbeam.cli import held_out, hornbeam
from hornbeam.data.files import delimited
from hornbeam.parameters.catalogue import MODELS

pytestmark = pytest.mark.usefixtures("in_a_folder_of_its_own")


def test_fit_tells_what_it_understood():
    lines = lines_of(run("fit penguins.csv --target species -o m.hb").stdout)
    assert {"sex 2 categories 11", "body_mass_g number 2", "species 3 categories 0 target"} <= set(lines)
    assert "Task: classification of 'species', 3 classes, from 344 rows." in lines
    assert any(line.startswith("Score (5-fold cross-validation): accuracy 0.9") for line in lines)
    assert "flipper_length_mm > 206" in lines
    assert set(lines_of(run("show m.hb").stdout)) <= set(lines)


@pytest.mark.parametrize(("model", "task"), KINDS)
def test_every_kind_predicts_as_it_does_in_python(model, task):
    target = "species" if task == "classification" else "body_mass_g"
    printed = run(f"fit penguins.csv --target {target} --model {model} -o m.hb").stdout
    assert f"Task: {task}" in printed
    assert ("out-of-bag" in printed) == bool(getattr(hb.load("m.hb"), "bootstrap", False))
    table = hb.read_table(PENGUINS)
    labelled = table.drop_nulls(target)
    expected = getattr(hb, MODELS[model][task])(random_state=0).fit(labelled.drop(target), labelled[target])
    scored = pl.read_csv(io.StringIO(run("predict m.hb penguins.csv").stdout))
    assert scored["prediction"].to_list() == expected.predict(table).tolist()
    assert MODELS[model][task] in run("show m.hb").stdout


@pytest.mark.parametrize(("limit", "how"), [(1000, "5-fold"), (100, "80 held-out rows")])
def test_the_score_of_noise_is_chance(monkeypatch, limit, how):
    monkeypatch.setattr(held_out, "_MOST_ROWS_TO_CROSS_VALIDATE", limit)
    table = pl.DataFrame({"x": np.random.default_rng(0).random(400), "y": ["a", "b"] * 200}).write_csv()
    printed = run("fit - --target y --model tree", stdin=table).stdout
    assert how in printed
    assert 0.35 < float(printed.split("accuracy ")[1][:6]) < 0.65
    assert "Cut at depth" in printed


def test_ids_and_rows_without_a_target_are_left_out():
    rows = "".join(f"{n},name {n},{n},{'ab'[n > 20] if n else ''}\n" for n in range(41))
    table = "CustomerId,name,day,y\n" + rows
    assert "from 40 rows. Left out: 1 row with no target." in fit(table)
    assert hb.load("m.hb").feature_names_in_.tolist() == ["day"]
    fit(table, "--use name --use customerid --ignore day")
    assert hb.load("m.hb").feature_names_in_.tolist() == ["CustomerId", "name"]


@pytest.mark.parametrize("slip", ["Male", "male.", "ｍａｌｅ"])
def test_categories_that_look_alike_are_pointed_out(slip):
    first, second = sorted([slip, "male"])
    assert f"{first} and {second} are different" in fit(f"sex,y\nmale,a\n{slip},a\nfemale,b\n")


def test_spaces_stand_for_underscores_in_a_header():
    fit("bill_length,y\n1,a\n2,b\n")
    assert predict("Bill Length\n2\n") == ["prediction", "b"]


@pytest.mark.parametrize(
    ("flags", "name", "value"),
    [
        ("--max-depth 2", "max_depth", 2),
        ("--max-features 1", "max_features", 1),
        ("--max-features 1.0", "max_features", 1.0),
        ("--pruning None", "pruning", None),
        ("--class-weight balanced", "class_weight", "balanced"),
        ("--class-weight 0=1,1=2.5", "class_weight", {0: 1, 1: 2.5}),
        ("--cost-matrix 0:1=5 --cost-matrix 1:0=2", "cost_matrix", {(0, 1): 5, (1, 0): 2}),
        ("--monotonic-cst X=-1", "monotonic_cst", {"x": -1}),
        ("--categorical-features a,b", "categorical_features", ["a,b"]),
    ],
)
def test_flags_set_parameters(flags, name, value):
    fit('x,"a,b",y\n1,5,0\n2,6,0\n3,5,1\n4,6,1\n', flags)
    assert repr(getattr(hb.load("m.hb"), name)) == repr(value)


def test_a_class_of_one_row_can_have_a_cost():
    table = "x,y\n" + "1,a\n2,b\n" * 5 + "3,c:d\n"
    assert "accuracy 0.9091" in run("fit - --target y --model tree --cost-matrix c:d:a=9", stdin=table).stdout


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--target specis", "The nearest name is 'species'"),
        ("--target sex --ignore iland", "The nearest name is 'island'"),
        ("--target sex --max-depth 0", "--max-depth must be an integer of at least 1 or none, not '0'"),
        ("--target body_mass_g --cost-matrix a:b=1", "--model cart has no --cost-matrix"),
        ("--target sex --class-weight mail=2", "'mail' does not fit the classes ['female', 'male']"),
        ("--target sex --task regression", "Row 2, column 'sex': 'male' is not a number"),
        ("--target sex -o nowhere/m.hb", "there is no folder nowhere"),
        ("--target sex -o ./penguins.csv", "is an input"),
        ("--target sex --encoding klingon", "not a known text encoding"),
    ],
)
def test_a_mistake_gets_a_message(flags, message):
    assert message in refusal(f"fit penguins.csv {flags}")


def test_parquet_columns_that_no_model_can_use():
    pl.DataFrame({"x": [1, 2], "tags": [["a"], []], "y": ["a", "b"]}).write_parquet("t.parquet")
    assert "tags left out holds lists, records or bytes" in lines_of(run("fit t.parquet --target y").stdout)
    assert "must hold numbers or classes" in refusal("fit t.parquet --target tags")
    assert "cannot be read as category" in refusal("fit t.parquet --target y --text tags")


def test_scoring_uses_the_types_of_the_model():
    fit("code,x,y\n007,1,a\n7,1,b\nA1,1,c\n")
    assert predict("X;CODE \n1,5;7\n2;007\n", "--keep code") == ["CODE,prediction", "7,b", "007,a"]
    assert predict("code,x\n") == ["prediction"]
    assert "no column 'code'" in refusal("predict m.hb -", stdin="x\n1\n")
    assert "Row 2, column 'x': 'many'" in refusal("predict m.hb -", stdin="code,x\n7,many\n")


@pytest.mark.parametrize(
    ("values", "cells"),
    [([10, 20], "10.0\n20"), ([" a", "e\u0301"], "a\né"), ([False, True], "FALSE\n1"), ([1, "a"], "1\na")],
)
def test_a_model_from_python_scores_a_file(values, cells):
    model = hb.DecisionTreeClassifier(categorical_features=[0]).fit([[value] for value in values], [5, 6])
    model.save("m.hb")
    assert predict(f"any name\n{cells}\n") == ["prediction", "5", "6"]


def test_several_outputs():
    table = pl.DataFrame({"x": [1, 2], "p": [1.5, 2.5], "q": [3.0, 5.0]})
    hb.DecisionTreeRegressor().fit(table[["x"]], table[["p", "q"]]).save("m.hb")
    assert predict("x\n2\n") == ["prediction_p,prediction_q", "2.5,5.0"]
    assert json.loads(run("evaluate m.hb - --target q --json", stdin="x,q\n2,6\n").stdout)["rmse"] == 1


def test_a_stream_counts_new_categories_and_keeps_its_decimal_mark(monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 20)
    fit("c,x,y\nu,1,a\nv,1,b\nv,2000,c\n")
    Path("new.csv").write_text("c;x\nw;1,5\n" + "v;1\n" * 110 + "v;1.900\n" * 20 + "w;1\n")
    result = run("predict m.hb new.csv")
    assert result.stdout.split()[2:-1] == ["b"] * 110 + ["c"] * 20
    assert result.stderr == "2 rows had a category that the model never saw: 2 in 'c', such as 'w'.\n"


@pytest.mark.parametrize("size", [1, 2**22])
@pytest.mark.parametrize(
    "odd", ["2.5", " 2.5", "2.5 ", '"2.5"', "$2.5", "25e-1", "NA", "", "nan", '"2,500.5"']
)
def test_numbers_read_by_the_quick_way_are_those_read_from_text(monkeypatch, odd, size):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", size)
    fit("x,c,y\n1.5,07,a\n2.5,7,b\n,07,c\n3000,7,d\n2.5,07,e\n", "--text c")
    table = "c,x\n" + "07,1.50\n" * 120 + f"07,{odd}\n,\n7,3000\n"
    from_text = predict(table, "--keep-all")
    assert from_text[1] == "07,1.50,a"
    assert predict(table) == [line.rsplit(",", 1)[-1] or '""' for line in from_text]
    assert predict(table, "--keep X")[1] == "1.50,a"


def test_a_decimal_comma_after_decimal_points_is_refused(monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 1)
    fit("x,z,y\n1.5,0,a\n2.5,0,b\n")
    assert "Row 122, column 'x'" in refusal("predict m.hb -", stdin="x,z\n" + "1.5,0\n" * 120 + '"1,5",0\n')


def test_a_late_error_leaves_the_earlier_output(monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 20)
    fit("x,y\n1,a\n2,b\n")
    Path("out.csv").write_text("earlier")
    Path("new.csv").write_text("x\n" + "1\n" * 200 + "oops\n")
    assert "Row 202" in refusal("predict m.hb new.csv -o out.csv")
    assert Path("out.csv").read_text() == "earlier"
    Path("link.csv").symlink_to("new.csv")
    assert "is an input" in refusal("predict m.hb new.csv -o link.csv")
    assert "is an input" in refusal("predict m.hb new.csv -o m.hb")


def test_output_formats():
    fit("x,y\n1,a\n1,b\n2,b\n")
    for name in ("out.tsv.gz", "out.parquet"):
        predict("id,x\n007,1\n", f"--keep-all --proba -o {name}")
    written = gzip.decompress(Path("out.tsv.gz").read_bytes())
    assert written == b"id\tx\tprediction\tprobability_a\tprobability_b\n007\t1\ta\t0.5\t0.5\n"
    assert pl.read_parquet("out.parquet").rows() == [("007", "1", "a", 0.5, 0.5)]


def test_text_stays_text():
    labels = ["=1+1", "@SUM(A1)", "-2+3", "+", "-", "-1", "\x1b[31mred"]
    table = "=x,y\n" + "".join(f"{n},{label}\n" for n, label in enumerate(labels))
    assert "\x1b" not in fit(table)
    header, *rows = predict(table, "--keep =x")
    assert header == "'=x,prediction"
    assert [row[2:] for row in rows[:6]] == ["'=1+1", "'@SUM(A1)", "'-2+3", "+", "-", "-1"]


def test_evaluate_agrees_with_scikit_learn():
    run("fit penguins.csv --target sex --max-depth 2 --no-score -o m.hb")
    found = json.loads(run("evaluate m.hb penguins.csv --json").stdout)
    table, model = hb.read_table(PENGUINS).drop_nulls("sex"), hb.load("m.hb")
    truth, predicted, chances = table["sex"].to_list(), model.predict(table), model.predict_proba(table)
    assert (found["rows"], found["rows_without_target"]) == (333, 11)
    assert found["confusion_matrix"] == metrics.confusion_matrix(truth, predicted).tolist()
    expected = {
        "accuracy": metrics.accuracy_score(truth, predicted),
        "balanced_accuracy": metrics.balanced_accuracy_score(truth, predicted),
        "macro_f1": metrics.f1_score(truth, predicted, average="macro"),
        "roc_auc": metrics.roc_auc_score(truth, chances[:, 1]),
        "log_loss": metrics.log_loss(truth, chances),
    }
    assert {name: found[name] for name in expected} == pytest.approx(expected)


def test_evaluate_prints_metrics():
    fit("x,y\n1,1.5\n2,3.5\n")
    lines = lines_of(run("evaluate m.hb -", stdin="x,y\n1,0.5\n2,4.5\n").stdout)
    assert lines[-3:] == ["R2 0.7500", "RMSE 1", "MAE 1"]
    fit("x,y\n1,a\n2,b\n")
    lines = lines_of(run("evaluate m.hb -", stdin="x,y\n1,a\n1,b\n2,new\n").stdout)
    assert lines[-4:] == ["true \\ predicted a b new", "a 1 0 0", "b 1 0 0", "new 0 1 0"]


def test_compare_ranks_every_kind():
    found = json.loads(run("compare penguins.csv --target body_mass_g --folds 2 --json").stdout)["models"]
    assert {result["model"] for result in found} == {model for model, task in KINDS if task == "regression"}
    errors = [result["rmse"] for result in found]
    assert errors == sorted(errors)
    assert 250 < errors[0] < 400


def test_warmup_reports_each_kind(monkeypatch):
    monkeypatch.setattr("hornbeam.cli.commands.warmup.MODELS", {"tree": {"regression": ""}})
    assert run("warmup").stderr.startswith("tree: ready")


def imported_by(*lines):
    calls = "".join(f"hornbeam({line.split()}, standalone_mode=False)\n" for line in lines)
    code = f"import sys\nfrom hornbeam.cli import hornbeam\n{calls}print(*sys.modules, file=sys.stderr)"
    return set(
        subprocess.run(
            [sys.executable, "-c", code], capture_output=True, text=True, check=True
        ).stderr.split()
    )


def test_help_and_scoring_import_only_what_they_need():
    assert not imported_by("--help", "fit --help", "--version") & {"numpy", "numba", "polars", "sklearn"}
    run("fit penguins.csv --target species --no-score -o m.hb")
    assert "sklearn" not in imported_by("predict m.hb penguins.csv", "evaluate m.hb penguins.csv")


def test_a_closed_pipe_ends_quietly():
    fit("x,y\n1,a\n2,b\n")
    Path("new.csv").write_text("x\n" + "1\n" * 200_000)
    command = [sys.executable, "-m", "hornbeam", "predict", "m.hb", "new.csv"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read() == b""


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot send Ctrl-C to one process")
def test_ctrl_c_ends_a_wait_for_standard_input():
    fit("x,y\n1,a\n2,b\n")
    command = [sys.executable, "-m", "hornbeam", "predict", "m.hb", "-"]
    heed = functools.partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # A background job ignores it.
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, preexec_fn=heed) as process:
        process.stdin.write(b"x\n" + b"1\n" * 200_000)  # More than a pipe holds, so it is reading by the end.
        process.stdin.flush()
        process.send_signal(signal.SIGINT)
        assert process.wait(timeout=60) == 130
        assert process.stderr.read().strip() == b"Interrupted."


def test_shell_completion():
    typed = {"_HORNBEAM_COMPLETE": "bash_complete", "COMP_WORDS": "hornbeam fit --max-d", "COMP_CWORD": "2"}
    assert CliRunner().invoke(hornbeam, env=typed).stdout.strip() == "plain,--max-depth"


def test_a_model_remembers_how_its_file_was_read():
    fit(
        "a,n,y\nYes,1,P\nYES,1,p\nno,1,q\nNo,1,Q\nno,1,q\nno,-9,r\nno,-20,q\n",
        "--lower a --lower y --missing -9",
    )
    assert run("predict m.hb -", stdin="n,A\n1,yeS\n-9,NO\n-10,no\n").stdout.split() == [
        "prediction",
        "p",
        "r",
        "q",
    ]
    assert json.loads(run("evaluate m.hb - --json", stdin="a,n,y\nYES,1,P\n").stdout)["accuracy"] == 1
