"""The three jobs of docs/jobs.md give right results, as they are written there."""

import runpy
from pathlib import Path

import duckdb
import numpy as np
import onnxruntime
import polars as pl
import pytest
from commands import run
from manual import ROOT, blocks, copy_examples, run_python, run_shell

import hornbeam as hb

PAGE = ROOT / "docs/jobs.md"
ANALYST, STUDENT, ENGINEER = blocks(PAGE, "python")


@pytest.fixture(autouse=True)
def beside_the_examples(tmp_path, monkeypatch):
    copy_examples(tmp_path, monkeypatch)


@pytest.mark.parametrize("job", [ANALYST, STUDENT, ENGINEER], ids=["analyst", "student", "engineer"])
def test_a_job_takes_at_most_eight_lines(job):
    assert len([line for line in job.splitlines() if line]) <= 8


def test_the_credit_tables_are_what_their_script_writes():
    runpy.run_path("examples/make_credit.py")
    for name in ("examples/credit.csv", "examples/credit-next-month.csv"):
        assert Path(name).read_text("utf-8") == (ROOT / name).read_text("utf-8")


def test_the_analyst_finds_the_rule_that_made_the_table_by_every_way():
    made = run_python(ANALYST, {})
    new, scored = made["new"], pl.read_csv("scored.csv")
    stretched = (pl.col("Debt ratio") > 0.4) & pl.col("Purpose").eq("small business")
    risky = pl.when(pl.col("Late payments") >= 2).then(pl.col("Owns home") == "no").otherwise(stretched)
    assert "solar panels" in set(new["Purpose"]) - set(made["loans"]["Purpose"])
    known = scored.drop_nulls("Purpose")
    assert (known["prediction"] == "yes").to_list() == known.select(risky).to_series().to_list()

    run_shell(*blocks(PAGE, "sh"))
    assert pl.read_csv("scored.csv").equals(scored.select("Loan ID", "prediction"))
    database = duckdb.connect().register("loans", new)
    for query in (made["tree"].to_sql("loans"), Path("credit.sql").read_text("utf-8")):
        assert database.sql(query).pl()["prediction"].to_list() == scored["prediction"].to_list()


def test_fit_names_the_flags_that_the_credit_table_needs():
    printed = run("fit examples/credit.csv --target Defaulted --no-score").stdout
    assert "n/a is a category; --missing makes it missing" in printed
    assert "NO and no are different categories; --lower joins them" in printed


def test_the_student_sees_three_scores_and_one_tree(capsys):
    run_python(STUDENT, {})
    printed = capsys.readouterr().out
    winners = [line.split()[-3] for line in printed.splitlines() if "<- chosen" in line]
    assert winners[::2] == ["0.419973", "0.432538", "0.213333"]  # Gain, gain ratio, and the fall in Gini.
    assert printed.count("The tree: 3 leaves") == 3


def test_the_engineers_shap_values_and_onnx_file_agree_with_predict():
    made = run_python(ENGINEER, {})
    X, model = made["X"], made["model"]
    recipe = next(block for block in blocks(ROOT / "docs/exports.md", "python") if "def onnx_inputs" in block)
    onnx_inputs = run_python(recipe.partition("\n\n\nsession")[0], {"pl": pl})["onnx_inputs"]
    assert X.columns[model.feature_importances_.argmax()] == "Income"
    assert model.shap_values(X).sum(axis=1) + model.expected_value_ == pytest.approx(model.predict(X))
    (scores,) = onnxruntime.InferenceSession("amount.onnx").run(None, onnx_inputs(X))
    assert scores == pytest.approx(model.predict(X), rel=1e-9)


def test_the_intervals_cover_what_the_manual_says():
    loans = hb.read_table("examples/credit.csv", missing="n/a", lower=["Purpose", "Owns home"])
    X, y = loans.drop("Loan ID", "Defaulted", "Amount"), loans["Amount"].to_numpy()
    shares = []
    for leaf in (1, 10):
        forest, inside = hb.RandomForestRegressor(min_samples_leaf=leaf, random_state=0), []
        for held in np.arange(len(y)) % 5 == np.arange(5)[:, None]:
            low, high = forest.fit(X.filter(~held), y[~held]).predict_interval(X.filter(held)).T
            inside += list((low <= y[held]) & (y[held] <= high))
        shares.append(np.mean(inside))
    assert shares == pytest.approx([0.9, 0.9], abs=0.025)


def test_a_name_in_place_of_a_table_or_a_column_gets_advice():
    loans = hb.read_table("examples/credit.csv")
    with pytest.raises(ValueError, match=r"pass table\['Defaulted'\], and drop it from X"):
        hb.CARTClassifier().fit(loans, "Defaulted")
    tree = hb.CARTClassifier().fit(loans.drop("Defaulted"), loans["Defaulted"])
    with pytest.raises(ValueError, match=r"Read the file with hornbeam\.read_table"):
        tree.predict(Path("examples/credit-next-month.csv"))
