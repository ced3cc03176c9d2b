"""AdaBoost's worked solution shows the textbook's figures, and agrees with `fit`."""

import html
from pathlib import Path

import awkward
import numpy as np
import pandas as pd
import pytest
from commands import lines_of, refusal, run
from kinds import col, mixed_table

import hornbeam as hb

EXAMPLE = Path(__file__).parents[2] / "examples" / "textbook" / "example_8_1_adaboost.csv"


def column(section, name):
    return [float(row[name]) for row in section.tables[0]]


def test_example_8_1():
    table = pd.read_csv(EXAMPLE)
    _, *rounds, closing = hb.AdaBoostClassifier(n_estimators=3).trace(table[["x"]], table["y"]).sections
    assert [row["first test"] for row in closing.tables[0]] == ["x <= 2.5", "x <= 8.5", "x <= 5.5"]
    assert column(closing, "error") == pytest.approx([3 / 10, 3 / 14, 2 / 11])
    assert column(closing, "alpha") == pytest.approx([0.423649, 0.649641, 0.752039], abs=1e-6)
    assert column(closing, "coefficient") == pytest.approx(np.log([7 / 3, 11 / 3, 9 / 2]))
    assert column(closing, "mistakes so far") == [3, 3, 0]
    by_run = [
        [1 / 14, 1 / 14, 1 / 6, 1 / 14],
        [1 / 22, 1 / 6, 7 / 66, 1 / 22],
        [1 / 8, 11 / 108, 7 / 108, 1 / 8],
    ]
    for section, weights in zip(rounds, by_run, strict=True):
        assert column(section, "next weight") == pytest.approx(np.repeat(weights, [3, 3, 3, 1]))
    final = np.repeat([0.321252, -0.526046, 0.978031, -0.321252], [3, 3, 3, 1])
    assert column(rounds[-1], "f(x)") == pytest.approx(final, abs=1e-6)


def test_the_command_numbers_rows_as_the_file_does():
    lines = lines_of(run("trace --target y --model adaboost --n-estimators 3", str(EXAMPLE)).stdout)
    assert "Error 0.181818, coefficient 1.504077, alpha 0.752039." in lines
    assert "11 0.045455 -1 1 0.125000 -0.321252" in lines
    assert "does not apply" in refusal("trace --target y --max-rounds 2", str(EXAMPLE))


@pytest.mark.parametrize(
    "model",
    [hb.AdaBoostClassifier(), hb.AdaBoostClassifier(hb.C45Classifier(max_depth=2)), hb.AdaBoostRegressor()],
)
def test_a_large_table_is_readable_and_agrees_with_fit(model):
    X, y = mixed_table(2000)
    working = model.set_params(n_estimators=8, random_state=0).trace(X, y, max_rounds=2, max_rows=5)
    closing, n_trees = working.sections[-1], len(model.fit(X, y).estimators_)
    assert column(closing, "coefficient") == model.estimator_weights_[:n_trees].tolist()
    assert [len(section.tables[0]) for section in working.sections[1:]] == [5, 5, n_trees]
    if hasattr(model, "classes_"):
        assert column(closing, "mistakes so far") == [(found != y).sum() for found in model.staged_predict(X)]


@pytest.mark.parametrize(
    ("values", "ending"), [([0, 1, 2, 3], "last tree is perfect"), ([5, 5, 5, 5], "no better than chance")]
)
def test_an_early_end_is_explained(values, ending):
    assert ending in str(hb.AdaBoostClassifier().trace(col(values), [0, 0, 1, 1]))


def test_text_stays_text():
    page = hb.AdaBoostClassifier(n_estimators=2).trace(*awkward.tempting(), max_rows=40).to_html()
    assert html.escape("</script>") in page
    assert not any(tag in page for tag in ("</script>", "<b>", "<i>"))
