"""Merging identical rows must change nothing in a tree."""

import numpy as np
import pandas as pd
import pytest

import hornbeam as hb
from hornbeam.data.packing import key_table
from hornbeam.data.table import training_table
from hornbeam.learn.cart import learner
from hornbeam.learn.cart.repeats import find_repeats

N_ROWS = 3000


def census(seed):
    random = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "age": np.where(random.random(N_ROWS) < 0.1, np.nan, random.integers(20, 30, N_ROWS)),
            "region": random.choice(list("NSEW"), N_ROWS),
            "owner": random.random(N_ROWS) < 0.3,
        }
    )
    score = 0.1 * X["age"].fillna(22) + (X["region"] == "N") + X["owner"] + random.normal(size=N_ROWS)
    weights = random.random(N_ROWS) * (random.random(N_ROWS) < 0.9)
    return X, score.to_numpy(), weights


def test_rows_are_merged_with_their_equals_and_no_others():
    X, score, _ = census(0)
    y = (score > 3) * 1.0
    keys = key_table(training_table(X), np.arange(N_ROWS), None, 1)
    for given, frame in [(None, X), (y, X.assign(y=y))]:
        expected = frame.groupby(list(frame), dropna=False, sort=False).ngroup()
        np.testing.assert_array_equal(pd.factorize(expected)[0], find_repeats(keys, given).places)
    assert find_repeats(keys, score) is None


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("model", "target"),
    [
        (hb.DecisionTreeRegressor(), lambda score: score + 1e6),
        (hb.DecisionTreeRegressor(min_samples_split=100, monotonic_cst={"age": 1}), lambda score: score),
        (hb.DecisionTreeRegressor(max_leaf_nodes=9, min_impurity_decrease=1e-3), lambda score: score),
        (hb.DecisionTreeRegressor(criterion="poisson"), lambda score: np.maximum(score // 2, 0)),
        (hb.DecisionTreeClassifier(criterion="entropy", max_depth=5), lambda score: score // 2),
        (hb.CARTClassifier(), lambda score: score > 3),
        (hb.CARTRegressor(), lambda score: score),
        (hb.RandomForestRegressor(3, max_features=2), lambda score: score),
        (hb.ExtraTreesRegressor(3), lambda score: score),
    ],
)
def test_the_trees_are_those_of_the_separate_rows(model, target, weighted, monkeypatch):
    X, score, weights = census(1)
    found = []

    def fit(find):
        monkeypatch.setattr(learner, "find_repeats", find)
        model.set_params(random_state=0).fit(X, target(score), weights if weighted else None)
        return model.model_.ensemble.trees

    merged = fit(lambda *given: found.append(find_repeats(*given)) or found[-1])
    assert found[0] is not None
    for tree, expected in zip(merged, fit(lambda *_: None), strict=True):
        # Nodes are numbered by branch, and where a tree is cut into branches depends on its count of rows.
        nodes, expected_nodes = tree.nodes[tree.preorder], expected.nodes[expected.preorder]
        for field in set(nodes.dtype.names) - {"first_child", "first_pair"}:
            np.testing.assert_allclose(nodes[field], expected_nodes[field], rtol=1e-7, err_msg=field)
        np.testing.assert_allclose(tree.values[tree.preorder], expected.values[expected.preorder], rtol=1e-10)
        np.testing.assert_array_equal(np.sort(tree.pairs), np.sort(expected.pairs))


def test_equal_targets_keep_their_exact_value():
    X = np.arange(N_ROWS)[:, None] % 7
    y = 0.1 * X[:, 0]
    tree = hb.DecisionTreeRegressor().fit(X, y, np.random.default_rng(0).random(N_ROWS) + 0.1)
    assert tree.get_n_leaves() == 7
    np.testing.assert_array_equal(tree.predict(X), y)


def test_rows_whose_means_are_equal_are_still_split_as_separate_rows_would_be():
    random = np.random.default_rng(0)
    X = np.tile([[0, 0], [0, 1], [1, 0], [1, 1]], (N_ROWS // 4, 1))
    y = np.repeat(random.permutation(np.arange(N_ROWS // 4) % 2), 4) * 1.0
    tree = hb.DecisionTreeRegressor().fit(X, y).model_.ensemble.trees[0]
    assert tree.n_leaves == 4
    np.testing.assert_allclose(tree.nodes["impurity"], 0.25)
