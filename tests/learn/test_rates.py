"""Poisson trees: counts over an exposure, and segments that have no events."""

import io

import numpy as np
import pandas as pd
import pytest
from kinds import make
from sklearn.metrics import d2_tweedie_score

import hornbeam as hb

TREES = ["DecisionTreeRegressor", "CARTRegressor"]
FORESTS = ["RandomForestRegressor", "ExtraTreesRegressor"]


def policies(n_rows=3000, seed=0):
    """Those that have lapsed never claim, and the young claim three times as often as the others."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame({"lapsed": random.random(n_rows) < 0.3, "young": random.random(n_rows) < 0.4})
    rates = np.where(X["lapsed"], 0, np.where(X["young"], 0.6, 0.2))
    years = random.uniform(0.1, 3, n_rows)
    return X, random.poisson(rates * years), years, rates


@pytest.mark.parametrize("name", ["CARTRegressor", *FORESTS])
@pytest.mark.parametrize("unit", [1, 1e-4])
@pytest.mark.parametrize("form", [lambda column: column, lambda column: column.astype(str)])
def test_the_rows_that_never_have_events_are_split_off_with_a_positive_rate(name, unit, form):
    X, claims, _, _ = policies()
    X = form(X[["lapsed"]])
    predicted = make(name, criterion="poisson").fit(X, claims * unit).predict(X) / unit
    lapsed = (X["lapsed"].astype(str) == "True").to_numpy()
    assert 0 < predicted[lapsed].min() <= predicted[lapsed].max() < 0.01
    assert predicted[~lapsed] == pytest.approx(claims[~lapsed].mean(), rel=0.05)


def test_a_leaf_without_events_is_positive_unshrunk_and_counts_none():
    X, claims, _, _ = policies()
    model = hb.CARTRegressor(criterion="poisson", pruning=None).fit(X[["lapsed"]], claims)
    (tree,) = model.model_.ensemble.trees
    expected_rows = X["lapsed"].mean() * np.count_nonzero(claims)
    assert tree.values[2, 0] == pytest.approx(claims.mean() / (1 + expected_rows))
    assert tree.counts.totals[:, 0].tolist() == [claims.sum(), claims.sum(), 0]


def test_a_side_too_small_to_expect_events_must_have_some():
    model = hb.CARTRegressor(criterion="poisson", pruning=None).fit(np.arange(4)[:, None], [0, 0, 1, 1])
    assert model.predict([[0]]) == pytest.approx(1 / 3)


def test_the_published_tree_keeps_events_in_every_leaf():
    X, claims, _, _ = policies()
    assert hb.DecisionTreeRegressor(criterion="poisson").fit(X[["lapsed"]], claims).get_n_leaves() == 1


@pytest.mark.parametrize("name", TREES + FORESTS)
def test_exposure_is_a_weight_on_the_rates(name):
    X, claims, years, _ = policies()
    weights = np.random.default_rng(1).integers(3, size=len(X))
    model = make(name, criterion="poisson").fit(X, claims, weights, exposure=years)
    same = make(name, criterion="poisson").fit(X, claims / years, weights * years)
    assert np.array_equal(model.predict(X), same.predict(X))


@pytest.mark.parametrize("name", ["CARTRegressor", *FORESTS])
def test_rates_are_for_one_unit_and_scored_by_deviance(name):
    X, claims, years, rates = policies()
    model = make(name, criterion="poisson").fit(X, claims, exposure=years)
    assert model.predict(X) == pytest.approx(rates, abs=0.08)
    expected = d2_tweedie_score(claims / years, model.predict(X), sample_weight=years, power=1)
    assert model.score(X, claims, exposure=years) == pytest.approx(expected)
    with pytest.raises(ValueError, match="exposure"):
        model.score(X, claims)


def test_boosting_and_out_of_bag_rows_are_scored_by_deviance_too():
    X, claims, years, _ = policies()
    boosted = hb.GradientBoostingRegressor(loss="poisson").fit(X, claims, exposure=years)
    forest = hb.RandomForestRegressor(40, criterion="poisson", oob_score=True, random_state=0)
    forest.fit(X, claims, exposure=years)
    for score, rates in [
        (boosted.score(X, claims, exposure=years), boosted.predict(X)),
        (forest.oob_score_, forest.oob_prediction_),
    ]:
        assert score == pytest.approx(d2_tweedie_score(claims / years, rates, sample_weight=years, power=1))


@pytest.mark.parametrize("name", TREES + FORESTS)
@pytest.mark.parametrize("equal", [False, True])
def test_each_node_holds_its_events_and_exposure(name, equal):
    X, claims, years, _ = policies()
    years = np.full(len(X), 12.0) if equal else years
    model = make(name, criterion="poisson", **({"bootstrap": False} if name in FORESTS else {}))
    file = io.BytesIO()
    model.fit(X, claims, exposure=years).save(file)
    file.seek(0)
    loaded = hb.Model.load(file)
    tree = loaded.ensemble.trees[0]
    ends = loaded.apply(X)[:, 0]
    for leaf in np.flatnonzero(tree.is_leaf):
        assert tree.exposure[leaf] == pytest.approx(years[ends == tree.ids[leaf]].sum())
        assert tree.counts.totals[leaf, 0] == claims[ends == tree.ids[leaf]].sum()
    assert tree.exposure[0] == pytest.approx(years.sum())


@pytest.mark.parametrize(
    ("criterion", "exposure", "message"),
    [
        ("squared_error", [1, 1, 1], "exposure needs.*poisson"),
        ("poisson", [1, 0, 1], "exposure is 0.0 in row 1"),
        ("poisson", [1, np.nan, 1], "exposure is nan in row 1"),
        ("poisson", [1, 1], "exposure has the shape"),
        ("poisson", [1, 1e-200, 1], "y over exposure.*row 1"),
    ],
)
def test_a_bad_exposure_is_named(criterion, exposure, message):
    with pytest.raises(ValueError, match=message):
        hb.CARTRegressor(criterion=criterion).fit([[0], [1], [2]], [0, 1, 2], exposure=exposure)
