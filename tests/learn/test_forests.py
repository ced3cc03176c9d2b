import numpy as np
import pandas as pd
import pytest
from kinds import make, mixed_table, outputs
from shared_data import DATA, load, needs_data, reference
from sklearn.base import clone
from sklearn.metrics import f1_score, r2_score

import hornbeam as hb

BAGGED = [
    kind + task for kind in ("RandomForest", "ExtraTrees", "Bagging") for task in ("Classifier", "Regressor")
]
every_bagged = pytest.mark.parametrize("name", BAGGED)


@every_bagged
def test_the_prediction_is_the_mean_of_the_members(name):
    X, y = mixed_table(300)
    model = make(name).fit(X, y)
    assert outputs(model, X) == pytest.approx(
        np.mean([outputs(tree, X) for tree in model.estimators_], axis=0)
    )
    assert np.array_equal(model.apply(X), np.transpose([tree.apply(X) for tree in model.estimators_]))
    paths, starts = model.decision_path(X)
    assert (paths[:, starts[1] : starts[2]] != model.estimators_[1].decision_path(X)).nnz == 0


@pytest.mark.parametrize(
    "member", [hb.DecisionTreeClassifier(max_depth=3), hb.C45Classifier(), hb.CARTClassifier(cv=3)]
)
def test_hard_voting_counts_the_members_labels(member):
    X, y = mixed_table(300)
    model = hb.BaggingClassifier(member, voting="hard", random_state=0).fit(X, y)
    votes = np.mean([np.eye(3)[tree.predict(X)] for tree in model.estimators_], axis=0)
    assert model.predict_proba(X) == pytest.approx(votes)
    assert {type(tree) for tree in model.estimators_} == {type(member)}


@pytest.mark.parametrize("bootstrap", [False, True])
def test_each_tree_is_the_single_tree_of_its_sample(bootstrap):
    (X, y), weights = mixed_table(300), np.random.default_rng(0).random(300)
    member = hb.DecisionTreeRegressor(max_depth=4)
    model = hb.BaggingRegressor(
        member, 5, max_samples=0.5, max_features=2, bootstrap=bootstrap, random_state=0
    )
    model.fit(X, y, weights)
    for tree, rows, columns in zip(
        model.estimators_, model.estimators_samples_, model.estimators_features_, strict=True
    ):
        assert (len(rows), len(set(columns)), len(set(rows)) < 150) == (150, 2, bootstrap)
        alone = clone(member).fit(X.iloc[rows, columns], y[rows], weights[rows])
        assert tree.predict(X) == pytest.approx(alone.predict(X))


def test_bootstraps_are_uniform_whatever_the_weights():
    model = hb.RandomForestRegressor(300, random_state=0).fit(np.arange(4)[:, None], range(4), [100, 1, 1, 0])
    assert np.bincount(np.concatenate(model.estimators_samples_), minlength=4) == pytest.approx(
        [300, 300, 300, 0], abs=45
    )


def test_each_tree_can_balance_its_own_sample():
    X, y = mixed_table(300)
    model = hb.RandomForestClassifier(3, class_weight="balanced_subsample", random_state=0).fit(X, y)
    assert np.array([tree.tree_.values[0] for tree in model.estimators_]) == pytest.approx(1 / 3)


@every_bagged
def test_out_of_bag_figures_use_only_the_trees_that_left_a_row_out(name):
    X, y = mixed_table(200)
    model = make(name, n_estimators=3, bootstrap=True, oob_score=True).fit(X, y)
    classify = hasattr(model, "classes_")
    by_tree = np.array([outputs(tree, X) for tree in model.estimators_])
    for values, rows in zip(by_tree, model.estimators_samples_, strict=True):
        values[rows] = np.nan
    for count in (1, 2, 3):
        scored = ~np.isnan(by_tree[:count].reshape(count, 200, -1)[:, :, 0]).all(axis=0)
        mean = np.nanmean(by_tree[:count, scored], axis=0)
        error = np.mean(mean.argmax(axis=1) != y[scored]) if classify else np.mean((mean - y[scored]) ** 2)
        assert model.oob_errors_[count - 1] == pytest.approx(error)
    found = model.oob_decision_function_ if classify else model.oob_prediction_
    assert found[scored] == pytest.approx(mean)
    assert np.isnan(found[~scored]).all() and not scored.all()  # noqa: PT018
    assert model.oob_score_ == pytest.approx(1 - error if classify else r2_score(y[scored], mean))


def test_the_out_of_bag_score_can_be_any_metric():
    X, y = mixed_table(200)
    model = hb.RandomForestClassifier(40, oob_score=f1_score, random_state=0).fit(X, y > 0)
    assert model.oob_score_ == f1_score(y > 0, model.oob_decision_function_[:, 1] > 0.5 + 1e-9)


def test_permutation_importance_sees_through_a_numeric_id():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"id": np.arange(1500), "flag": random.integers(2, size=1500)})
    y = X.flag ^ (random.random(1500) < 0.2)
    model = hb.RandomForestClassifier(30, oob_importance=True, random_state=0).fit(X, y)
    assert model.feature_importances_.argmax() == 0
    assert model.oob_importances_ == pytest.approx([0, 0.18], abs=0.04)


@every_bagged
def test_a_warm_start_equals_one_fit_and_refuses_other_data(name):
    X, y = mixed_table(200)
    model = make(name, n_estimators=2, warm_start=True).fit(X, y)
    assert np.array_equal(
        outputs(model.set_params(n_estimators=6).fit(X, y), X), outputs(make(name).fit(X, y), X)
    )
    others = [(X.rename(columns={"size": "width"}), y), (X.assign(colour=1.5), y), (X, np.c_[y, y])]
    for other in others + [(X, y + 1)] * hasattr(model, "classes_"):
        with pytest.raises(ValueError, match="warm start"):
            model.set_params(n_estimators=8).fit(*other)
    with pytest.raises(ValueError, match="n_estimators=3"):
        model.set_params(n_estimators=3).fit(X, y)


def test_a_forest_obeys_monotonic_constraints():
    X, y = mixed_table(500)
    model = hb.RandomForestRegressor(10, monotonic_cst={"count": 1}, random_state=0).fit(X, y)
    assert np.all(np.diff([model.predict(X.assign(count=count)) for count in range(6)], axis=0) >= -1e-12)


@pytest.mark.parametrize("limit", [{"max_depth": 1}, {"ccp_alpha": 1.0}, {"max_leaf_nodes": 2}])
def test_quantiles_follow_a_skewed_target_even_in_large_leaves(limit, tmp_path):
    random = np.random.default_rng(0)
    X = random.random((3000, 1))
    hb.RandomForestRegressor(600, random_state=0, **limit).fit(
        X, random.exponential(size=3000) + 10 * (X[:, 0] > 0.5)
    ).save(tmp_path / "model")
    model, q = hb.load(tmp_path / "model"), np.array([0.1, 0.5, 0.8])
    assert model.predict_quantiles([[0.2], [0.8]], q) == pytest.approx(
        -np.log1p(-q) + np.c_[[0, 10]], abs=0.2
    )
    assert model.predict_interval([[0.2]], 0.6)[0, 1] == pytest.approx(
        model.predict_quantiles([[0.2]], 0.8)[0]
    )
    with pytest.raises(ValueError, match="coverage"):
        model.predict_interval(X, 90)


@needs_data
@pytest.mark.parametrize("name", ["abalone", "ames", "california", "diamonds"])
def test_a_ninety_percent_interval_covers_about_ninety_percent(name):
    X, y = load(name)
    held = np.random.default_rng(0).random(len(y)) < 0.3
    low, high = hb.RandomForestRegressor(random_state=0).fit(X[~held], y[~held]).predict_interval(X[held]).T
    assert 0.87 <= np.mean((low <= y[held]) & (y[held] <= high)) <= 0.93


@needs_data
def test_forests_are_as_accurate_as_rangers():
    results, folds = pd.read_csv(DATA / "reference/cv_results.csv"), reference("folds.json")
    gaps, ratios = [], []
    for row in results[results.model == "ranger500"].itertuples():
        (X, y), fold = load(row.dataset), np.array(folds[row.dataset])
        if len(y) < 50:
            continue
        model = (hb.RandomForestClassifier if row.metric == "accuracy" else hb.RandomForestRegressor)(
            300, random_state=0
        )
        predicted = np.concatenate(
            [model.fit(X[fold != k], y[fold != k]).predict(X[fold == k]) for k in range(5)]
        )
        truth = y.to_numpy()[np.argsort(fold, kind="stable")]
        if row.metric == "accuracy":
            gaps.append(np.mean(predicted == truth) - row.pooled)
        else:
            ratios.append(np.sqrt(np.mean((predicted - truth) ** 2)) / row.pooled)
    assert np.mean(gaps) > -0.005
    assert np.mean(np.log(ratios)) <= 0


def test_an_id_that_is_drawn_alone_does_not_end_a_branch():
    X = pd.DataFrame({"id": np.arange(400).astype(str), "x": np.arange(400) % 20})
    model = hb.RandomForestClassifier(10, max_features=1, random_state=0).fit(X, X.x // 2 % 2)
    assert np.array_equal(model.predict_proba(X.assign(id="new"))[:, 1], X.x // 2 % 2)
