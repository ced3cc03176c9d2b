"""Inheriting buckets must change nothing in a tree. Fractional weights turn it off, and scaling them is exact."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hornbeam as hb
from hornbeam.learn.cart import growth, learner, parallel


def splits(model):
    (tree,) = model.model_.ensemble.trees
    fields = tree.nodes[["column", "threshold", "n_rows", "n_pairs", "missing_branch", "saw_missing"]]
    return list(map(str, fields[tree.preorder].tolist()))


def assert_unchanged(model, X, y, weights):
    assert splits(model.fit(X, y, weights)) == splits(model.fit(X, y, weights / 4))


def noisy_table(random, n_rows, n_classes):
    levels = random.choice([1, 2, 3, 12, 90, 700, 10**6], random.integers(1, 20))
    X = random.integers(levels, size=(n_rows, len(levels))).astype(float)
    X[:, ::3] *= random.random(X[:, ::3].shape) < 0.3
    score = (X / levels) ** 6 @ random.normal(size=len(levels)) + random.standard_t(3, n_rows)
    X[random.random(X.shape) < random.choice([0, 0, 0.01, 0.4], len(levels))] = np.nan
    categorical = np.flatnonzero((levels < 1000) & (random.random(len(levels)) < 0.3)).tolist()
    if not n_classes:
        return X, score + random.choice([0, 1e9]), categorical
    return X, np.digitize(score, np.quantile(score, np.sort(random.random(n_classes - 1)))), categorical


@pytest.mark.parametrize(
    ("criterion", "n_classes"),
    [("gini", 2), ("gini", 6), ("entropy", 2), ("entropy", 3), ("squared_error", 0)],
)
@settings(max_examples=20)
@given(seed=st.integers(0, 2**32 - 1), leaf=st.sampled_from([1, 1, 7]))
def test_heirs_split_as_nodes_that_add_up_their_own_rows(criterion, n_classes, seed, leaf):
    random = np.random.default_rng(seed)
    n_rows = random.integers(300, 6000)
    X, y, categorical = noisy_table(random, n_rows, n_classes)
    kind = hb.DecisionTreeClassifier if n_classes else hb.DecisionTreeRegressor
    model = kind(
        criterion=criterion, min_samples_leaf=leaf, min_samples_split=50, categorical_features=categorical
    )
    assert_unchanged(model, X, y, random.integers(random.integers(2), 4, n_rows) * 1.0)


def test_outliers_that_were_split_off_leave_no_rounding_behind():
    random = np.random.default_rng(0)
    X, y = random.random((2000, 3)), random.normal(size=2000)
    y[X[:, 0] > 0.99] = 1e14 * random.choice([-1, 1], (X[:, 0] > 0.99).sum())
    assert_unchanged(hb.DecisionTreeRegressor(min_samples_split=100), X, y, np.ones(2000))


def test_weights_too_heavy_to_add_up_exactly_are_not_subtracted():
    random = np.random.default_rng(0)
    X, y = random.integers(9, size=(3000, 4)), random.integers(5, size=3000)
    weights = random.random(3000) + 1
    light, heavy = (hb.DecisionTreeClassifier().fit(X, y, weights * scale) for scale in (1, 2.0**60))
    assert splits(light) == splits(heavy)


def test_categories_that_gain_nothing_take_the_same_sides_whatever_the_rounding():
    X = np.indices((2, 2, 75)).reshape(3, -1).T
    y = (X[:, 0] ^ X[:, 1]) * 0.1 + X[:, 2] % 3 * 1e-3
    model = hb.DecisionTreeRegressor(max_depth=1, categorical_features=[0])
    orders = [np.random.default_rng(seed).permutation(300) for seed in range(8)]
    assert len({model.fit(X[order, :2], y[order]).apply(X[:1, :2])[0] for order in orders}) == 1


@pytest.mark.parametrize("kind", [hb.DecisionTreeClassifier, hb.CARTClassifier])
def test_threads_that_follow_heirs_grow_the_tree_of_one(kind, monkeypatch):
    random = np.random.default_rng(0)
    X, y = random.normal(size=(8000, 12)).round(2), random.random(8000) < 0.3
    heirs = []
    split = growth.Grower.split

    def noting_heirs(*given, is_heir=False):
        heirs.append(is_heir)
        return split(*given, is_heir=is_heir)

    model = kind(**{"cv": 2} if kind is hb.CARTClassifier else {}, random_state=0)
    expected = splits(model.set_params(n_jobs=1).fit(X, y + (X[:, 0] > 2), np.full(8000, 0.25)))
    monkeypatch.setattr(growth.Grower, "split", noting_heirs)
    monkeypatch.setattr(parallel, "CELLS_WORTH_SHARING", 10_000)
    monkeypatch.setattr(learner, "_ROWS_WORTH_SHARING", 1)
    assert splits(model.set_params(n_jobs=6).fit(X, y + (X[:, 0] > 2))) == expected
    assert sum(heirs) > 5
