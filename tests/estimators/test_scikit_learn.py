"""Hornbeam's estimators inside scikit-learn's tools."""

import pickle

import numpy as np
import pytest
import sklearn.ensemble
import sklearn.tree
from kinds import every_kind, make, mixed_table, outputs
from sklearn.base import clone
from sklearn.ensemble import StackingClassifier, StackingRegressor, VotingClassifier, VotingRegressor
from sklearn.inspection import partial_dependence, permutation_importance
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import check_estimator

import hornbeam as hb


@every_kind
@pytest.mark.filterwarnings("ignore")
def test_estimator_checks(name):
    model = make(name, n_estimators=30) if "Boost" in name else make(name)
    failed = {
        result["check_name"]
        for result in check_estimator(model, on_fail=None)
        if result["status"] == "failed"
    }
    # Rows that are drawn at random cannot equal repeated ones. scikit-learn's own fail these two as well.
    draws_rows = name.startswith(("RandomForest", "Bagging", "AdaBoostRegressor", "Auto"))
    assert failed == {
        f"check_sample_weight_equivalence_on_{form}_data" for form in ("dense", "sparse") if draws_rows
    }


@every_kind
def test_pickle_and_clone(name):
    X, y = mixed_table(200)
    model = make(name).fit(X, y)
    expected = outputs(model, X)
    assert np.array_equal(outputs(pickle.loads(pickle.dumps(model)), X), expected)
    assert np.array_equal(outputs(clone(model).fit(X, y), X), expected)


@every_kind
def test_a_bad_parameter_is_named(name):
    with pytest.raises(ValueError, match=f"'n_jobs' parameter of {name}.*Got 0"):
        make(name, n_jobs=0).fit([[0], [1]], [0, 1])


def test_counts_and_members_can_be_given_by_position():
    assert hb.RandomForestClassifier(200).n_estimators == 200
    assert hb.BaggingClassifier(tree := hb.C45Classifier(), 7).estimator is tree


@pytest.mark.parametrize("name", ["DecisionTreeClassifier", "GradientBoostingClassifier"])
def test_a_grid_search_over_a_pipeline_on_a_raw_table(name):
    X, y = mixed_table(1500)
    pipeline = make_pipeline(FunctionTransformer(), make(name))
    search = GridSearchCV(pipeline, {f"{name.lower()}__max_depth": [1, 4]}, n_jobs=2, cv=3).fit(X, y)
    assert list(search.best_params_.values()) == [4]


def test_inspection_on_a_raw_table():
    X, y = mixed_table(1500)
    X = X.astype({"count": float})
    model = hb.DecisionTreeRegressor(max_depth=6, monotonic_cst={"count": 1}).fit(X, y)
    dependence = partial_dependence(model, X, ["count"]).average[0]
    assert np.all(np.diff(dependence) >= 0)
    assert dependence[-1] > dependence[0] + 0.5
    assert permutation_importance(model, X, y, random_state=0).importances_mean.argmax() == 0


@pytest.mark.parametrize(
    "combiner", [StackingClassifier, VotingClassifier, StackingRegressor, VotingRegressor]
)
def test_stacking_and_voting_on_a_raw_table(combiner):
    X, y = mixed_table(2000)
    task = "Classifier" if "Classifier" in combiner.__name__ else "Regressor"
    members = [
        (kind, getattr(hb, kind + task)(random_state=0))
        for kind in ("CART", "ExtraTrees", "GradientBoosting")
    ]
    combined = combiner(members).fit(X[:1000], y[:1000])
    assert combined.score(X[1000:], y[1000:]) > min(
        member.score(X[1000:], y[1000:]) for member in combined.estimators_
    )


@pytest.mark.parametrize("name", ["DecisionTreeClassifier", "DecisionTreeRegressor"])
@pytest.mark.parametrize("n_outputs", [1, 2])
def test_the_arrays_of_a_tree_are_scikit_learns(name, n_outputs):
    random = np.random.default_rng(0)
    X, weights = random.normal(size=(400, 3)).astype(np.float32), random.uniform(0.5, 2, 400)
    y = np.c_[np.digitize(X[:, 0] + random.normal(size=400), [-1, 1]), X[:, 1] > X[:, 2]][:, :n_outputs]
    ours, theirs = (getattr(home, name)(max_depth=3).fit(X, y, weights).tree_ for home in (hb, sklearn.tree))
    shape = ["children_left", "children_right", "feature", "threshold"]
    for array in [*shape, "impurity", "n_node_samples", "weighted_n_node_samples", "value"]:
        assert getattr(ours, array) == pytest.approx(getattr(theirs, array), abs=1e-6), array


def test_the_arrays_of_a_lone_leaf_and_of_missing_values():
    assert hb.DecisionTreeRegressor().fit([[0]], [1]).tree_.children_right.tolist() == [-1]
    for label in (0, 1):
        tree = hb.DecisionTreeClassifier().fit([[0], [1], [np.nan]], [0, 1, label]).tree_
        assert pickle.loads(pickle.dumps(tree)).missing_go_to_left.tolist() == [label == 0, False, False]


def test_an_ensemble_is_a_sequence_of_its_trees():
    forest = hb.RandomForestClassifier(3)
    assert forest
    forest.fit(*mixed_table(50))
    assert (len(forest), forest[-1], tuple(forest)) == (3, forest.estimators_[2], forest.estimators_)


@pytest.mark.parametrize("name", ["GradientBoostingClassifier", "GradientBoostingRegressor"])
@pytest.mark.parametrize("n_values", [2, 3])
def test_boosting_has_scikit_learns_shapes(name, n_values):
    X, y = np.random.default_rng(0).normal(size=(90, 9)), np.arange(90) % n_values
    ours, theirs = (
        getattr(home, name)(n_estimators=4, max_features="sqrt").fit(X, y) for home in (hb, sklearn.ensemble)
    )
    assert (ours.apply(X).shape, ours.max_features_) == (theirs.apply(X).shape, theirs.max_features_)
    assert np.array_equal(ours.apply(X).reshape(90, -1)[:, -1], ours.estimators_[-1, -1].apply(X))
