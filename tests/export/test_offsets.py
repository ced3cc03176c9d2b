"""A model that was fitted with an offset takes the new rows' own wherever it predicts, and never does without."""

import functools
import json
import pickle

import numpy as np
import polars as pl
import pytest
from commands import refusal, run
from databases import DATABASES
from export_targets import AWKWARD_TABLE, run_sql
from numpy.testing import assert_allclose

import hornbeam as hb

X = pl.DataFrame({"x": np.arange(60.0) % 3})
CASES = ["squared_error", "poisson", "two classes", "three classes"]


@functools.cache
def fitted(name):
    """The estimator, y, the offsets as (rows, scores), and the probabilities or numbers that it predicts."""
    offset = np.random.default_rng(0).normal(size=(60, 3 if name == "three classes" else 1))
    y = X["x"].to_numpy() % (2 if name == "two classes" else 3)
    if name.endswith("classes"):
        estimator = hb.GradientBoostingClassifier(3).fit(X, y, offset=offset)
        return estimator, y, offset, estimator.predict_proba(X, offset=offset)
    estimator = hb.GradientBoostingRegressor(3, loss=name).fit(X, y, offset=offset)
    return estimator, y, offset, estimator.predict(X, offset=offset)


@pytest.mark.parametrize(
    "ask",
    [
        lambda model, y: model.predict(X),
        lambda model, y: model.predict(X, n_rounds=1),
        lambda model, y: model.predict_proba(X),
        lambda model, y: model.predict_log_proba(X),
        lambda model, y: model.decision_function(X),
        lambda model, y: model.predict_one([1]),
        lambda model, y: model.predict_proba_one([1]),
        lambda model, y: model.staged_predict(X),
        lambda model, y: model.score(X, y),
        lambda model, y: model.explain([1]),
        lambda model, y: model.plot_gains(X, y),
        lambda model, y: model.plot_calibration(X, y),
        lambda model, y: model.report(X, y),
        lambda model, y: model.to_sql("t"),
        lambda model, y: pickle.loads(pickle.dumps(model)).predict(X),
    ],
)
def test_nothing_is_predicted_without_the_offset(ask):
    estimator, y, *_ = fitted("two classes")
    with pytest.raises(ValueError, match="fitted with an offset"):
        ask(estimator, y)


def test_an_offset_of_zero_gives_the_trees_part():
    estimator = hb.GradientBoostingRegressor().fit(X, X["x"] + 5, offset=np.full(60, 5))
    assert estimator.predict(X, offset=5) == pytest.approx(X["x"] + 5, abs=1e-3)
    assert estimator.predict(X, offset=0) == pytest.approx(X["x"], abs=1e-3)
    assert estimator.score(X, X["x"] + 5, offset=5) == pytest.approx(1)
    assert "and 2 for this row, before any offset. The row's offset makes it 7." in repr(
        estimator.explain([2], offset=5)
    )
    with pytest.raises(ValueError, match="squared_error, with an offset"):
        estimator.set_params(warm_start=True, n_estimators=101).fit(X, X["x"] + 5)


@pytest.mark.parametrize("name", CASES)
def test_every_method_agrees_with_predict(name):
    estimator, y, offset, values = fitted(name)
    predicted = estimator.predict(X, offset=offset)
    assert_allclose(list(estimator.staged_predict(X, offset=offset))[-1], predicted)
    assert list(estimator.staged_score(X, y, offset=offset))[-1] == pytest.approx(
        estimator.score(X, y, offset=offset)
    )
    assert estimator.predict_one(X.row(7), offset=offset[7]) == predicted[7]
    assert estimator.explain(X.row(7), offset=offset[7]).prediction == predicted[7]
    if name.endswith("classes"):
        assert_allclose(list(estimator.predict_proba_one(X.row(7), offset=offset[7]).values()), values[7])
        assert_allclose(estimator.predict_log_proba(X, offset=offset), np.log(values))


@pytest.mark.parametrize("dialect", DATABASES)
def test_sql_reads_the_offset_from_columns(dialect):
    with DATABASES[dialect]() as database:
        for name in CASES:
            estimator, _, offset, values = fitted(name)
            columns = pl.DataFrame(offset)
            rows = X.hstack(columns).extend(X.head(1).hstack(columns.clear(1)))
            query = estimator.to_sql(AWKWARD_TABLE, dialect, keep="row_key", offset=columns.columns)
            (predicted,), probabilities = run_sql(database, estimator, rows, query)
            found = probabilities if name.endswith("classes") else predicted
            assert_allclose(np.array(found[:-1], float), values, rtol=1e-9)
            assert predicted[-1] is None


@pytest.mark.parametrize("name", CASES)
def test_onnx_takes_the_offset_as_an_input(name):
    onnxruntime = pytest.importorskip("onnxruntime")
    estimator, _, offset, values = fitted(name)
    session = onnxruntime.InferenceSession(estimator.to_onnx().SerializeToString())
    assert_allclose(session.run(None, {"x": X.to_numpy(), "offset": offset})[-1], values, rtol=1e-9)


@pytest.mark.parametrize("name", CASES)
def test_the_python_export_takes_the_offset_and_json_says_that_it_is_needed(name):
    estimator, _, offset, _ = fitted(name)
    module = {}
    exec(estimator.to_python(), module)
    found = list(map(module["predict"], X.to_dicts(), offset.tolist()))
    assert_allclose(found, estimator.predict(X, offset=offset), rtol=1e-9)
    with pytest.raises(ValueError, match="fitted with an offset"):
        module["predict"]({"x": 1})
    assert json.loads(estimator.to_json())["needs_offset"]


def test_the_commands_ask_for_the_offset_of_a_model_fitted_in_python(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    estimator, y, offset, values = fitted("squared_error")
    estimator.save("m.hb")
    X.with_columns(known=offset[:, 0], y=y).write_csv("t.csv")
    for command in ("predict m.hb t.csv", "explain m.hb t.csv --row 2", "export m.hb -o m.sql"):
        assert "name its column in --offset" in refusal(command)
    assert_allclose(np.array(run("predict m.hb t.csv --offset known").stdout.split()[1:], float), values)
    measured = json.loads(run("evaluate m.hb t.csv --target y --offset known --json").stdout)
    assert measured["r2"] == pytest.approx(estimator.score(X, y, offset=offset))
