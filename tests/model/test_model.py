"""The public Model, and trees made by hand."""

import subprocess
import sys

import numpy as np
import pytest
from kinds import every_classifier, every_kind, make, mixed_table, outputs

import hornbeam as hb
from hornbeam.data.schema import Column, Kind, Schema
from hornbeam.data.targets import Outputs
from hornbeam.model.builder import Split, TreeBuilder
from hornbeam.model.ensemble import Ensemble

X, Y = mixed_table(150)


@every_kind
def test_a_loaded_model_answers_as_its_estimator_does(name, tmp_path):
    estimator = make(name).fit(X, Y)
    estimator.model_.save(tmp_path / "model")
    model, row = hb.Model.load(tmp_path / "model"), X.iloc[3].to_dict()
    assert type(hb.load(tmp_path / "model")).__name__ == model.name == name
    assert np.array_equal(outputs(model, X), outputs(estimator, X))
    assert np.array_equal(model.shap_values(X[:3]), estimator.shap_values(X[:3]))
    assert model.predict_one(row) == estimator.predict(X)[3]
    assert repr(model.explain(row)) == repr(estimator.explain(row))
    assert model.plot().svg == estimator.plot().svg
    assert model.report().html == estimator.report().html


@every_classifier
def test_one_rows_probabilities_come_by_class(name):
    model = make(name).fit(X, np.array(["low", "mid", "top"])[Y])
    expected = dict(zip(["low", "mid", "top"], model.predict_proba(X)[7], strict=True))
    assert model.predict_proba_one(X.iloc[7].to_dict()) == pytest.approx(expected, rel=1e-12)


def test_a_model_of_numbers_has_no_probabilities():
    with pytest.raises(ValueError, match="predicts numbers"):
        hb.CARTRegressor().fit(X, Y).model_.predict_proba(X)


def test_a_model_does_everything_without_scikit_learn(tmp_path):
    pytest.importorskip("onnx")
    make("GradientBoostingClassifier").fit(X, Y).save(tmp_path / "boosted")
    make("CARTClassifier").fit(X, Y).save(tmp_path / "tree")
    script = """
import io, sys, polars, hornbeam as hb
row = {"size": 0.5, "count": 2, "colour": "red"}
X = polars.DataFrame([row] * 3)
for name in ("boosted", "tree"):
    model = hb.Model.load(name)
    model.predict(X), model.predict_proba_one(row), model.shap_values(X), model.explain(row), model.rules()
    model.plot(X), model.report(X, [0, 1, 2]), model.to_sql("t"), model.to_json(), model.to_python(), model.to_dot()
    model.to_onnx(), model.save(io.BytesIO())
assert "sklearn" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


SCHEMA = Schema.of([Column("age", Kind.NUMBER), Column("town", Kind.CATEGORY, ("a", "b", "c"))], named=True)


def by_hand(town_column=1):
    builder = TreeBuilder()
    young, in_b, elsewhere = (builder.add_node(value, 1.0, 1) for value in (10.0, 20.0, 30.0))
    old, root = builder.add_node(25.0, 2.0, 2), builder.add_node(20.0, 3.0, 3)
    builder.split(root, Split(0, threshold=40.0, missing_branch=1), [young, old])
    builder.split(old, Split(town_column, branches={1: 0}, unlisted_branch=1), [in_b, elsewhere])
    return hb.Model.checked(SCHEMA, Outputs(("pay",)), Ensemble.average((builder.build(root),)))


def test_a_tree_made_by_hand_is_an_ordinary_model(tmp_path):
    by_hand().save(tmp_path / "model")
    model = hb.load(tmp_path / "model")
    assert repr(model) == "<Model of pay: 1 tree, 3 leaves>"
    rows = [[40, "b"], [41, "b"], [None, "c"], [41, "new"]]
    assert [model.predict_one(row) for row in rows] == [10, 20, 30, 30]


def test_a_tree_made_wrongly_is_refused():
    with pytest.raises(ValueError, match="tests are not valid"):
        by_hand(town_column=0)
    builder = TreeBuilder()
    root, leaf = builder.add_node(0.0, 1.0, 1), builder.add_node(0.0, 1.0, 1)
    builder.split(root, Split(0, 1.0), [leaf, root])
    with pytest.raises(ValueError, match="more than one split"):
        builder.build(root)
