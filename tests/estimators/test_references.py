"""Trees equal to scikit-learn's, rpart's and the textbook's."""

import naive
import numpy as np
import pytest
import sklearn.tree
from shared_data import DATA, load, needs_data, reference
from sklearn.datasets import make_friedman1

import hornbeam as hb

SETTINGS = [
    {},
    {"max_leaf_nodes": 12},
    {"min_samples_split": 0.2},
    {"min_samples_leaf": 0.06},
    {"min_weight_fraction_leaf": 0.08},
    {"min_impurity_decrease": 0.01},
    {"max_depth": 3},
    {"ccp_alpha": 0.01},
    {"monotonic_cst": [1, 0, 0, -1, 1]},
]


@pytest.mark.parametrize("setting", SETTINGS, ids=lambda setting: "".join(setting) or "plain")
@pytest.mark.parametrize("criterion", ["gini", "entropy", "squared_error", "poisson", "absolute_error"])
def test_grows_scikit_learns_tree(criterion, setting):
    X, y = make_friedman1(600, 5, noise=3, random_state=1)
    X, y, w = X.astype(np.float32), np.abs(y), np.random.default_rng(0).uniform(0.5, 2, 600)
    classify = criterion in ("gini", "entropy")
    y = y > 14 if classify else y
    name = "DecisionTreeClassifier" if classify else "DecisionTreeRegressor"
    parameters = {
        "criterion": criterion,
        "random_state": 0,
        "min_samples_leaf": 25,
    } | setting  # Large leaves rule out ties.
    ours, theirs = (getattr(module, name)(**parameters).fit(X, y, w) for module in (hb, sklearn.tree))
    predict = "predict_proba" if classify else "predict"
    assert ours.get_n_leaves() == theirs.get_n_leaves()
    assert ours.get_depth() == theirs.get_depth()
    assert getattr(ours, predict)(X) == pytest.approx(getattr(theirs, predict)(X))
    # Where a constraint moves a node's value, ours is the loss of that value and theirs is not.
    same_impurity = "monotonic_cst" not in setting
    if same_impurity:
        assert ours.feature_importances_ == pytest.approx(theirs.feature_importances_)
    if "max_leaf_nodes" not in setting:
        assert np.array_equal(ours.apply(X), theirs.apply(X))
        assert (ours.decision_path(X) != theirs.decision_path(X)).nnz == 0
    if same_impurity and "max_leaf_nodes" not in setting:
        assert [node.impurity for node in ours.nodes()] == pytest.approx(theirs.tree_.impurity)


def test_several_outputs_and_class_weights_are_scikit_learns():
    X, y = make_friedman1(500, 5, random_state=0)
    X, y = X.astype(np.float32), np.column_stack([np.digitize(y, [10, 15]), X[:, 0] > 0.3])
    parameters = {
        "min_samples_leaf": 30,
        "max_depth": 3,
        "class_weight": [{0: 1, 1: 2, 2: 3.5}, {0: 2.2, 1: 1}],
    }
    ours, theirs = (module.DecisionTreeClassifier(**parameters).fit(X, y) for module in (hb, sklearn.tree))
    assert np.array_equal(ours.predict(X), theirs.predict(X))
    for mine, expected in zip(ours.predict_proba(X), theirs.predict_proba(X), strict=True):
        assert mine == pytest.approx(expected)


@needs_data
@pytest.mark.parametrize("name", sorted(path.stem for path in DATA.glob("reference/rpart/*.json")))
def test_grows_rparts_tree_apart_from_ties(name):
    """Each of rpart's splits is made at its node, or another of the same gain."""
    about = reference(f"rpart/{name}.json")
    X, y = (part.iloc[about["rows"]] for part in load(name))
    classify = about["method"] == "class"
    kind, criterion = (
        (hb.DecisionTreeClassifier, "gini") if classify else (hb.DecisionTreeRegressor, "squared_error")
    )
    y = y.factorize()[0] if classify else y.to_numpy(float)
    leaf_ids = np.array(about["full"]["leaf_id"])
    depths = np.log2(leaf_ids).astype(int)

    def under(node):
        below = depths - int(np.log2(node))
        return (below >= 0) & (leaf_ids >> np.maximum(below, 0) == node)

    for node in about["full"]["nodes"]:
        if node["leaf"]:
            continue
        rows = under(node["id"])
        stump = kind(max_depth=1, min_samples_split=20, min_samples_leaf=7).fit(X[rows], y[rows])
        ours, theirs = stump.apply(X[rows]) == 1, under(2 * node["id"])[rows]
        gains = [naive.gain(criterion, y[rows], np.ones(rows.sum()), left) for left in (ours, theirs)]
        assert gains[0] == pytest.approx(gains[1], rel=1e-9), node


def test_the_nine_point_example():
    y = [0.3, 0.5, 0.7, 0.8, 0.95, 1.3, 1.5, 1.6, 1.9]
    root, left, right = hb.DecisionTreeRegressor(max_depth=1).fit(np.arange(1, 10)[:, None], y).nodes()
    assert root.threshold == 5.5
    assert (left.prediction, right.prediction) == pytest.approx((0.65, 1.575))
    assert left.weight * left.impurity + right.weight * right.impurity == pytest.approx(0.4475)


def test_the_textbooks_least_squares_tree():
    y = [4.50, 4.75, 4.91, 5.34, 5.80, 7.05, 7.90, 8.23, 8.70, 9.00]
    splits = [
        node for node in hb.DecisionTreeRegressor().fit(np.arange(1, 11)[:, None], y).nodes() if node.children
    ]
    assert [node.threshold for node in splits] == [5.5, 3.5, 1.5, 2.5, 4.5, 7.5, 6.5, 8.5, 9.5]
    errors = [27.63236, 1.0582, 0.0854, 0.0128, 0.1058, 2.30052, 0.36125, 0.301267, 0.045]
    assert [node.weight * node.impurity for node in splits] == pytest.approx(errors, abs=1e-6)
