"""A fit that ends as a constant says why, once, and no other fit does."""

import warnings

import numpy as np
import pytest

import hornbeam as hb

RNG = np.random.default_rng(0)
X = RNG.random((400, 2))
COINS = RNG.integers(2, size=400)
STEP = X[:, 0] > 0.5
RARE = RNG.random(400) < np.where(STEP, 0.3, 0.01)
XOR = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])


@pytest.mark.parametrize(
    ("model", "X", "y", "cause"),
    [
        (hb.CARTClassifier(), X, np.zeros(400), "same class in every row"),
        (hb.GradientBoostingRegressor(), X, np.ones(400), "same value in every row"),
        (hb.DecisionTreeRegressor(), X[:1], [1], "only one row"),
        (hb.RandomForestClassifier(), np.ones((400, 2)), COINS, "No column of X varies"),
        (hb.AdaBoostClassifier(), np.full((400, 2), np.nan), COINS, "No column of X varies"),
        (
            hb.ExtraTreesRegressor(min_samples_leaf=201),
            X,
            COINS,
            "min_samples_leaf=201, a split needs 402 rows",
        ),
        (
            hb.GradientBoostingRegressor(min_samples_leaf=20),
            X[:36],
            X[:36, 0],
            "needs 40 rows or more, and there are 36",
        ),
        (hb.CARTClassifier(), X[:14, :1].round(), [0, 1] * 7, "On only 14 rows.*pruning=None"),
        (hb.CARTRegressor(), X, COINS, "may say little about y"),
        (hb.CARTClassifier(cv_metric="error", min_samples_leaf=40), X, RARE, "cv_metric='brier'"),
        (hb.DecisionTreeClassifier(ccp_alpha=1.0), X, STEP, "under ccp_alpha=1.0. Try ccp_alpha=0"),
        (hb.C45Classifier(min_gain=2.0), X, STEP, "min_samples_leaf=2 and min_gain=2.0"),
        (hb.C45Classifier(pruning=None, min_samples_leaf=1), X, COINS, "Try variant='textbook'"),
        (hb.CARTClassifier(cost_matrix={(True, False): 1000}), X, RARE, "leave out cost_matrix"),
        (hb.BaggingRegressor(hb.CARTRegressor(ccp_alpha=9.0)), X, STEP, "ccp_alpha=9.0"),
        (hb.GradientBoostingRegressor(min_samples_leaf=1), XOR, [0, 1, 1, 0], "No split of any one column"),
    ],
)
def test_the_cause_is_named(model, X, y, cause):
    with pytest.warns(hb.ConstantModelWarning, match=cause) as caught:
        model.fit(X, y)
    assert [warning.filename for warning in caught] == [__file__]


def test_a_member_that_is_a_leaf_goes_unmentioned():
    X_with_a_constant = np.column_stack([X[:, 0], np.ones(400)])
    with warnings.catch_warnings(action="error"):
        model = hb.BaggingClassifier(max_features=1, random_state=0).fit(X_with_a_constant, STEP)
        assert min(tree.get_n_leaves() for tree in model.estimators_) == 1
