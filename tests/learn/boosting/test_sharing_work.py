import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import log_loss

import hornbeam as hb
from hornbeam.learn.boosting import growers
from hornbeam.learn.boosting.dividing import divide
from hornbeam.learn.boosting.histogram import merging, workspace
from hornbeam.learn.boosting.leaf_sums import leaf_sums
from hornbeam.runtime.jit import inline, kernel, signed


@inline
def side_in(row, test):
    return signed(test[0][row])


@kernel
def divide_by(rows, spare, sides):
    return divide(rows, spare, side_in, (sides,))


@settings(deadline=None)
@given(st.lists(st.booleans(), max_size=70))
def test_dividing_keeps_each_sides_order(goes_right):
    sides = np.array(goes_right, bool)
    rows = np.random.default_rng(0).permutation(len(sides)).astype(np.uint32)
    expected = rows[np.argsort(sides[rows], kind="stable")]
    assert divide_by(rows, np.empty_like(rows), sides) == np.count_nonzero(~sides)
    assert np.array_equal(rows, expected)


@pytest.mark.parametrize("n_nodes", [1, 7, 3000])
def test_leaf_sums_are_numpys(n_nodes):
    random = np.random.default_rng(0)
    leaves = random.integers(n_nodes, size=5000).astype(np.uint32)
    values = random.random(5000)
    assert leaf_sums(values, leaves, n_nodes) == pytest.approx(np.bincount(leaves, values, n_nodes))


def few_valued(n_rows, scales, seed=0):
    random = np.random.default_rng(seed)
    X = random.integers(scales, size=(n_rows, len(scales))).astype(float)
    y = np.sin(X).sum(axis=1) + random.normal(size=n_rows)
    X[::9, 1] = np.nan
    return X, y


def fitted(task, scales, **parameters):
    """All that a fit with validation rows leaves, as bytes."""
    (X, y), (X_val, y_val) = few_valued(3001, scales), few_valued(1500, scales, 1)
    kind = hb.GradientBoostingRegressor
    if task in (2, 3):
        kind = hb.GradientBoostingClassifier
        y, y_val = (np.floor(own).astype(int) % task for own in (y, y_val))
    elif task == "outputs":
        y, y_val = (np.column_stack([own, own**2, -own]) for own in (y, y_val))
    else:
        parameters["loss"] = task
        y, y_val = np.exp(y / 3), np.exp(y_val / 3)
    model = kind(3, categorical_features=[2], max_bins=400, subsample=0.9, random_state=0, **parameters)
    model.fit(X, y, np.arange(len(y)) % 4, X_val=X_val, y_val=y_val)
    trees = model.model_.ensemble.trees
    arrays = [array for tree in trees for array in (tree.nodes, tree.values, tree.pairs)]
    return [array.tobytes() for array in [model.train_score_, model.validation_score_, *arrays]]


@pytest.fixture
def always_a_team(monkeypatch):
    monkeypatch.setattr(growers, "_CELLS_WORTH_THREADS", 0)
    monkeypatch.setattr(growers, "_size_of_team", lambda n_threads, *_: n_threads)
    monkeypatch.setattr(growers, "_ROWS_LOST_PER_MEMBER", 0)


@pytest.mark.usefixtures("always_a_team")
@pytest.mark.parametrize("task", [2, 3, "outputs", "squared_error", "tweedie", "huber"])
@pytest.mark.parametrize("rows_per_bin", [0, 10**6], ids=["by shard", "by column"])
def test_any_team_gives_the_same_model(task, rows_per_bin, monkeypatch):
    monkeypatch.setattr(workspace, "_TABLE_ROWS_PER_BIN", rows_per_bin)
    scales = [300, 2, 9, 3, 40, 40, 2, 50, 60, 70, 80, 90, 100]
    alone, *teams = (fitted(task, scales, n_jobs=size, max_features_per_tree=0.8) for size in (1, 2, 4))
    assert all(found == alone for found in teams)


@pytest.mark.usefixtures("always_a_team")
@pytest.mark.parametrize("task", [2, "absolute_error"])
@pytest.mark.parametrize("n_jobs", [1, 3])
def test_merging_copies_changes_nothing(task, n_jobs, monkeypatch):
    merged = []
    monkeypatch.setattr(
        growers, "merge_copies", lambda *given: merged.append(merging.merge_copies(*given)) or merged[-1]
    )
    with_merging = fitted(task, [4, 2, 9, 3], n_jobs=n_jobs)
    monkeypatch.setattr(merging, "_MOST_KEPT", 0)
    assert fitted(task, [4, 2, 9, 3], n_jobs=n_jobs) == with_merging
    assert merged[0].words.shape[1] <= n_jobs * 4 * 3 * 9 * 3 < merged[1].words.shape[1] == 3001


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("weights", [None, np.arange(1003) % 2, np.arange(1003) % 3])
def test_the_curve_of_a_classifier_is_the_log_loss(weights, n_classes):
    X, y = few_valued(1003, [30, 5, 9])
    y = np.floor(y).astype(int) % n_classes
    model = hb.GradientBoostingClassifier(3).fit(X, y, weights)
    expected = [log_loss(y, p, sample_weight=weights) for p in model.staged_predict_proba(X)]
    assert model.train_score_ == pytest.approx(expected, rel=1e-12)


@pytest.mark.usefixtures("always_a_team")
def test_a_team_fits_a_table_of_constant_columns():
    with pytest.warns(UserWarning, match="the same for every row"):
        model = hb.GradientBoostingRegressor(2, n_jobs=3).fit(np.ones((3001, 2)), np.arange(3001))
    assert model.predict(np.ones((1, 2))) == pytest.approx(1500)


@pytest.mark.parametrize("n_values", [5, 30, 31, 32, 300])
@pytest.mark.parametrize("categorical", [[], [0, 1]])
def test_training_rows_are_divided_as_the_tests_say(n_values, categorical):
    """Ranges of bins, sets of up to 32 and larger sets are each tested in a way of their own."""
    X, y = few_valued(4003, [n_values, n_values, 3])
    model = hb.GradientBoostingRegressor(2, max_bins=400, categorical_features=categorical).fit(X, y)
    assert model.train_score_[-1] == pytest.approx(np.mean((model.predict(X) - y) ** 2) / 2, rel=1e-12)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("limits", [{}, {"l1_regularization": 3.0}, {"l2_regularization": 30.0}])
def test_the_order_of_searching_changes_no_split(seed, limits):
    """Columns of one width are searched in the table's order, each against the best gain of those before it."""
    X, y = few_valued(500, [5, 6, 5, 6, 5, 6], seed)
    found = [
        hb.GradientBoostingRegressor(3, categorical_features=categorical, **limits).fit(table, y).train_score_
        for table, categorical in [(X, [0, 1, 2]), (X[:, ::-1], [3, 4, 5])]
    ]
    assert found[0] == pytest.approx(found[1], rel=1e-9)


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_filling_several_groups_at_a_time_changes_nothing(n_jobs, monkeypatch):
    X, y = few_valued(9001, [40] * 43)
    model = hb.GradientBoostingRegressor(2, max_features_per_tree=0.7, random_state=0, n_jobs=n_jobs)
    expected = model.fit(X, y).predict(X)
    monkeypatch.setattr(workspace, "_CACHED_SUMS", 0)
    assert np.array_equal(model.fit(X, y).predict(X), expected)
