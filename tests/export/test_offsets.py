"""A model that was fitted with an offset takes the new rows' own wherever it predicts, or else 0, with a warning."""

import functools
import json
import pickle
import warnings

import numpy as np
import polars as pl
import pytest
from commands import refusal, run
from databases import DATABASES
from export_targets import AWKWARD_TABLE, run_sql
from numpy.testing import assert_allclose, assert_equal
from sklearn.inspection import partial_dependence

import hornbeam as hb

pytestmark = pytest.mark.filterwarnings("error:This model was fitted with an offset")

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
        lambda model, y, **offset: model.predict(X, **offset),
        lambda model, y, **offset: model.predict(X, n_rounds=1, **offset),
        lambda model, y, **offset: model.predict_proba(X, **offset),
        lambda model, y, **offset: model.predict_log_proba(X, **offset),
        lambda model, y, **offset: model.decision_function(X, **offset),
        lambda model, y, **offset: model.predict_one([1], **offset),
        lambda model, y, **offset: model.predict_proba_one([1], **offset),
        lambda model, y, **offset: list(model.staged_predict_proba(X, **offset)),
        lambda model, y, **offset: model.score(X, y, **offset),
        lambda model, y, **offset: repr(model.explain([1], **offset)),
        lambda model, y, **offset: model.plot_gains(X, y, **offset).svg,
        lambda model, y, **offset: model.plot_calibration(X, y, **offset).svg,
        lambda model, y, **offset: model.report(X, y, **offset).html,
        lambda model, y, **offset: model.to_sql("t", **offset),
        lambda model, y, **offset: model.to_onnx(**offset).SerializeToString(),
        lambda model, y, **offset: model.to_python(**offset),
        lambda model, y, **offset: pickle.loads(pickle.dumps(model)).predict(X, **offset),
    ],
)
def test_an_omitted_offset_is_zero_with_one_warning(ask):
    estimator, y, *_ = fitted("two classes")
    with pytest.warns(UserWarning, match="offset=0") as caught:
        found = ask(estimator, y)
    assert [warning.filename for warning in caught] == [__file__]
    assert_equal(found, ask(estimator, y, offset=0))


def test_scikit_learns_tools_work_at_offset_zero():
    estimator, *_ = fitted("poisson")
    with pytest.warns(UserWarning, match="offset=0"):
        found = partial_dependence(estimator, X.to_pandas(), ["x"])
    assert_allclose(found["average"][0], estimator.predict(X.head(3), offset=0))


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


def test_sql_refuses_an_offset_that_names_no_column():
    with pytest.raises(ValueError, match="offset must name a column or be 0, not True"):
        fitted("poisson")[0].to_sql("t", offset=True)


@pytest.mark.parametrize("name", CASES)
def test_dask_takes_the_offset_as_predict_does(name):
    da = pytest.importorskip("dask.array")
    dd = pytest.importorskip("dask.dataframe")
    estimator, _, offset, values = fitted(name)
    predict = hb.dask.predict_proba if name.endswith("classes") else hb.dask.predict
    frame = dd.from_pandas(X.hstack(pl.DataFrame(offset)).to_pandas(), npartitions=3)
    array = da.from_array(X.to_numpy(), chunks=25)
    for rows, own in [(frame[["x"]], frame.drop(columns="x")), (array, da.from_array(offset.squeeze(), 7))]:
        assert_allclose(predict(estimator, rows, offset=own).compute(scheduler="sync"), values)
        with pytest.warns(UserWarning, match="offset=0") as caught:
            found = hb.dask.predict(estimator, rows).compute(scheduler="sync")
        assert len(caught) == 1
        assert_allclose(found, estimator.predict(X, offset=0))
    with pytest.raises(TypeError, match="offset must be a Dask"):
        predict(estimator, array, offset=offset)
    with pytest.raises(TypeError, match="both be Dask arrays"):
        predict(estimator, array, offset=frame["x"])


@pytest.mark.parametrize("name", CASES)
def test_onnx_takes_the_offset_as_an_input(name):
    onnxruntime = pytest.importorskip("onnxruntime")
    estimator, _, offset, values = fitted(name)
    session = onnxruntime.InferenceSession(estimator.to_onnx(offset=True).SerializeToString())
    assert_allclose(session.run(None, {"x": X.to_numpy(), "offset": offset})[-1], values, rtol=1e-9)
    session = onnxruntime.InferenceSession(estimator.to_onnx(offset=0).SerializeToString())
    assert_allclose(session.run(None, {"x": X.to_numpy()})[0], estimator.predict(X, offset=0), rtol=1e-9)


@pytest.mark.parametrize("name", CASES)
def test_the_python_export_takes_the_offset_and_json_says_that_the_fit_had_one(name):
    estimator, _, offset, _ = fitted(name)
    module = {}
    exec(estimator.to_python(offset=0), module)
    found = list(map(module["predict"], X.to_dicts(), offset.tolist()))
    assert_allclose(found, estimator.predict(X, offset=offset), rtol=1e-9)
    assert module["predict"]({"x": 1}) == pytest.approx(estimator.predict_one([1], offset=0))
    assert json.loads(estimator.to_json())["fitted_with_offset"]


@pytest.mark.parametrize("export", ["to_python", "to_onnx"])
@pytest.mark.parametrize("offset", ["known", 2.5, np.ones(60)])
def test_an_export_refuses_offsets_that_it_would_ignore(export, offset):
    with pytest.raises(ValueError, match="takes each row's own when it predicts"):
        getattr(fitted("squared_error")[0], export)(offset=offset)


def test_the_commands_ask_for_the_offset_of_a_model_fitted_in_python(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    estimator, y, offset, values = fitted("squared_error")
    estimator.save("m.hb")
    X.with_columns(known=offset[:, 0], y=y).write_csv("t.csv")
    for command in ("predict m.hb t.csv", "explain m.hb t.csv --row 2", "export m.hb -o m.sql"):
        assert "name its column in --offset" in refusal(command)
    assert_allclose(np.array(run("predict m.hb t.csv --offset known").stdout.split()[1:], float), values)
    run("export m.hb -o m.onnx")
    assert (tmp_path / "m.onnx").read_bytes() == estimator.to_onnx(offset=True).SerializeToString()
    with warnings.catch_warnings(action="always"):
        assert "taken as 0 where none is given.\n" in run("export m.hb -o m.py").stderr
    measured = json.loads(run("evaluate m.hb t.csv --target y --offset known --json").stdout)
    assert measured["r2"] == pytest.approx(estimator.score(X, y, offset=offset))
