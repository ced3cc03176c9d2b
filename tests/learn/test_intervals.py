"""A 90% interval holds 90% of new targets, where they are quiet and where they are noisy."""

import io
import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import hornbeam as hb


def uneven(seed, n_rows):
    """The noise is five times as large where the second column is above a half."""
    rng = np.random.default_rng(seed)
    X = rng.random((n_rows, 3))
    return X, 10 * X[:, 0] + np.where(X[:, 1] > 0.5, 2.5, 0.5) * rng.normal(size=n_rows)


def check_coverage(model, as_given=np.asarray):
    X, y = uneven(1, 10_000)
    low, high = model.predict_interval(as_given(X)).T
    held = (low <= y) & (y <= high)
    noisy = X[:, 1] > 0.5
    assert [held[noisy].mean(), held[~noisy].mean()] == pytest.approx([0.9, 0.9], abs=0.035)
    assert np.mean(high - low) < 2 * np.quantile(np.abs(y - model.predict(as_given(X))), 0.9)


@pytest.mark.parametrize(
    "model",
    [
        hb.RandomForestRegressor(random_state=0),
        hb.RandomForestRegressor(20, bootstrap=False, random_state=0),
        hb.RandomForestRegressor(1, random_state=0),
        hb.RandomForestRegressor(30, max_samples=8.0, min_samples_leaf=5, random_state=0),
        hb.ExtraTreesRegressor(random_state=0),
        hb.BaggingRegressor(random_state=0),
        hb.BaggingRegressor(hb.CARTRegressor(cv=3), random_state=0),
    ],
    ids=repr,
)
def test_both_halves_are_covered(model):
    check_coverage(model.fit(*uneven(0, 4000)))


@pytest.mark.parametrize("kind", [hb.RandomForestRegressor, hb.ExtraTreesRegressor, hb.BaggingRegressor])
def test_copies_do_not_narrow_the_intervals(kind):
    X, y = uneven(0, 3000)
    check_coverage(kind(random_state=0).fit(np.tile(X, (3, 1)), np.tile(y, 3)))


@pytest.mark.parametrize(
    "as_given",
    [
        scipy.sparse.csr_array,
        lambda X: pd.DataFrame({"x": X[:, 0], "kind": np.where(X[:, 1] > 0.5, "b", "a")}),
    ],
)
def test_any_table_is_calibrated(as_given):
    X, y = uneven(0, 4000)
    check_coverage(hb.RandomForestRegressor(40, random_state=0).fit(as_given(X), y), as_given)


def test_rows_without_weight_are_ignored():
    X, y = uneven(0, 6000)
    y[4000:] += 100
    check_coverage(hb.BaggingRegressor(random_state=0).fit(X, y, np.arange(6000) < 4000))


def test_a_warm_start_is_calibrated_again():
    X, y = uneven(0, 4000)
    model = hb.RandomForestRegressor(10, warm_start=True, random_state=0).fit(X, y)
    model.set_params(n_estimators=30).fit(X, y)
    at_once = hb.RandomForestRegressor(30, random_state=0).fit(X, y)
    assert np.array_equal(model.predict_interval(X), at_once.predict_interval(X))
    check_coverage(model.set_params(n_estimators=60).fit(X[500:], y[500:]))


def test_the_calibration_is_saved():
    X, y = uneven(0, 500)
    model = hb.ExtraTreesRegressor(10, random_state=0).fit(X, y)
    file = io.BytesIO()
    model.save(file)
    for copy in (hb.Model.load(io.BytesIO(file.getvalue())), pickle.loads(pickle.dumps(model))):
        assert np.array_equal(copy.predict_interval(X), model.predict_interval(X))


def test_quantiles_rise_and_stay_on_a_rating_scale():
    X, y = uneven(0, 1000)
    model = hb.RandomForestRegressor(30, random_state=0).fit(X, np.clip(y // 2, 1, 4))
    quantiles = model.predict_quantiles(X, np.linspace(0, 1, 21))
    assert np.diff(quantiles).min() >= 0
    assert (quantiles.min(), quantiles.max()) == (1, 4)


@pytest.mark.parametrize("kind", [hb.RandomForestRegressor, hb.ExtraTreesRegressor])
@pytest.mark.parametrize("n_rows", [1, 2, 3, 200])
def test_a_constant_target_has_no_spread(kind, n_rows):
    X, _ = uneven(0, n_rows)
    assert kind(5, random_state=0).fit(X, np.full(n_rows, 7.0)).predict_interval(X) == pytest.approx(7)


def test_out_of_bag_figures_are_not_fooled_by_copies():
    rng = np.random.default_rng(0)
    X = np.tile(rng.random((400, 4)), (3, 1))
    forest = hb.RandomForestClassifier(oob_score=True, oob_importance=True, random_state=0)
    forest.fit(X, np.tile(rng.integers(2, size=400), 3))
    assert forest.oob_score_ == pytest.approx(0.5, abs=0.07)
    assert forest.oob_importances_.max() < 0.06


@pytest.mark.parametrize("min_samples_leaf", [1, 50])
def test_out_of_bag_importances_see_a_rare_event(min_samples_leaf):
    rng = np.random.default_rng(0)
    X = rng.random((5000, 3))
    y = rng.random(5000) < np.where(X[:, 0] > 0.8, 0.2, 0.01)
    forest = hb.RandomForestClassifier(
        50, min_samples_leaf=min_samples_leaf, oob_importance=True, random_state=0
    )
    first, *others = forest.fit(X, y).oob_importances_
    assert first > 3 * np.abs(others).max()
    assert first > 0.005
