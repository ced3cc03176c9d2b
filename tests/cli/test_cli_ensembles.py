"""Forests, bagging and boosting on the command line."""

import io
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from commands import KINDS, PENGUINS, lines_of, refusal, run

import hornbeam as hb

pytestmark = pytest.mark.usefixtures("in_a_folder_of_its_own")


def fit(flags, target="body_mass_g"):
    printed = run(f"fit penguins.csv --target {target} -o m.hb {flags}").stdout
    return lines_of(printed), hb.load("m.hb")


@pytest.mark.parametrize("model", ["forest", "extra-trees", "bagging"])
def test_intervals_and_quantiles_are_those_of_python(model):
    (_, fitted), table = fit(f"--model {model} --n-estimators 20 --no-score"), hb.read_table(PENGUINS)
    scored = pl.read_csv(
        io.StringIO(run("predict m.hb penguins.csv --interval 0.9 --quantiles 0.1,0.5").stdout)
    )
    assert scored.columns == ["prediction", "lower", "upper", "quantile_0.1", "quantile_0.5"]
    assert np.array_equal(scored[:, 1:3], fitted.predict_interval(table, 0.9))
    assert np.array_equal(scored[:, 3:], fitted.predict_quantiles(table, [0.1, 0.5]))
    assert "between 0 and 1" in refusal("predict m.hb penguins.csv --interval 90")
    assert "not '50'" in refusal("predict m.hb penguins.csv --quantiles 0.1,50")


@pytest.mark.parametrize(
    ("model", "target"), [("tree", "body_mass_g"), ("boosting", "body_mass_g"), ("forest", "sex")]
)
def test_other_models_have_no_quantiles(model, target):
    _, fitted = fit(f"--model {model} --no-score", target)
    assert f"This one is {type(fitted).__name__}" in refusal("predict m.hb penguins.csv --interval 0.9")


def test_out_of_bag_errors_and_importances_are_printed():
    lines, forest = fit("--model forest --oob-importance --n-estimators 30")
    assert {f"{n} {forest.oob_errors_[n - 1]:.4f}" for n in (1, 2, 5, 10, 20, 30)} <= set(lines)
    assert f"species {forest.oob_importances_[0]:.3f} {forest.feature_importances_[0]:.3f}" in lines
    assert set(lines_of(run("show m.hb").stdout)) <= set(lines)


def test_early_stopping_goes_by_the_validation_file():
    table = hb.read_table(PENGUINS)
    table[::2].write_csv("penguins.csv")
    table[1::2].rename(str.upper).write_csv("later.csv", separator=";", decimal_comma=True)
    lines, model = fit("--model boosting --validation later.csv --early-stopping --n-estimators 500")
    later, kept = table[1::2].drop_nulls("body_mass_g"), model.n_estimators_
    errors = model.predict(later) - later["body_mass_g"].to_numpy()
    assert f"{kept} {model.train_score_[kept - 1]:.4f} {np.mean(errors**2) / 2:.4f}" in lines
    assert f"Early stopping kept {kept} of the {kept + 10} rounds grown." in lines


@pytest.mark.parametrize(
    ("flags", "kind", "name", "value"),
    [
        ("--model adaboost --max-depth 2", hb.DecisionTreeClassifier, "max_depth", 2),
        ("--model adaboost --criterion entropy", hb.DecisionTreeClassifier, "max_depth", 1),
        ("--model adaboost --estimator id3 --max-depth 2", hb.ID3Classifier, "max_depth", 2),
        ("--model bagging --estimator c45 --confidence 0.1", hb.C45Classifier, "confidence", 0.1),
    ],
)
def test_flags_choose_the_tree_inside(flags, kind, name, value):
    member = fit(f"{flags} --n-estimators 3", "sex")[1].estimators_[1]
    assert (type(member), getattr(member, name)) == (kind, value)
    assert member.to_text() in run("show m.hb --tree 1 --full").stdout
    assert repr(member.rules()) in run("show m.hb --tree 1 --rules").stdout
    assert "from 0 to 2" in refusal("show m.hb --tree 3")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--model forest --estimator c45", "These have it: bagging, adaboost."),
        ("--model bagging --estimator id3 --splitter best", "--estimator id3 has no --splitter"),
        ("--model extra-trees --oob-importance", "set --bootstrap true, or --max-samples."),
        ("--model forest --validation new.csv", "--validation is for --model boosting"),
        ("--model boosting --validation new.csv", "new.csv: Row 2 has the class 'Emu'"),
        ("--model boosting --validation new.csv -o new.csv", "is an input"),
    ],
)
def test_a_mistake_gets_a_message(flags, message):
    Path("new.csv").write_text(PENGUINS.read_text().replace("Adelie", "Emu", 1))
    assert message in refusal(f"fit penguins.csv --target species {flags}")


@pytest.mark.parametrize(("model", "task"), [kind for kind in KINDS if kind[0] in ("adaboost", "boosting")])
def test_the_other_commands_take_a_boosted_model(model, task):
    _, fitted = fit(
        f"--model {model} --n-estimators 4 --no-score", "sex" if task == "classification" else "body_mass_g"
    )
    row = hb.read_table(PENGUINS).row(0, named=True)
    assert (
        run("explain m.hb penguins.csv --row 2").stdout.split("\n")[0]
        == repr(fitted.explain(row)).split("\n")[0]
    )
    run("export m.hb -o m.py")
    assert Path("m.py").read_text(encoding="utf-8") == fitted.to_python()
    assert "rows" in run("evaluate m.hb penguins.csv").stdout


def test_several_quantiles_are_scored_by_their_own_loss():
    lines, fitted = fit("--model boosting --n-estimators 9 --loss quantile --quantile 0.1,0.5,0.9")
    assert fitted.quantile == [0.1, 0.5, 0.9]
    assert any("pinball loss" in line for line in lines)
    table = hb.read_table(PENGUINS).drop_nulls("body_mass_g")
    low, _, high = fitted.predict(table).T
    within = np.mean((low <= table["body_mass_g"].to_numpy()) & (table["body_mass_g"].to_numpy() <= high))
    assert f"outer quantiles {within:.4f}" in run("evaluate m.hb penguins.csv").stdout
    assert "prediction_body_mass_g_q0.9" in run("predict m.hb penguins.csv").stdout


def test_a_metric_is_named_and_interactions_are_sets_of_columns():
    lines, fitted = fit(
        "--model boosting --no-score --early-stopping --eval-metric auc "
        "--interaction-cst island,species --interaction-cst body_mass_g",
        "sex",
    )
    assert fitted.interaction_cst == [["island", "species"], ["body_mass_g"]]
    assert any("validation auc" in line for line in lines)
