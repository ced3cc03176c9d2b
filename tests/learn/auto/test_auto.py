"""What the automatic model promises its users."""

import io

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from kinds import mixed_table, outputs
from sklearn.metrics import log_loss

import hornbeam as hb
from hornbeam.data.targets import Outputs, Targets
from hornbeam.learn.auto import screening


def smooth(n_rows, seed):
    """The noise has a variance of 1 on average, and grows with the last column."""
    random = np.random.default_rng(seed)
    X = random.uniform(-1, 1, (n_rows, 5))
    mean = 3 * X[:, 0] + 2 * np.sin(3 * X[:, 1]) + 3 * X[:, 2] * X[:, 3]
    return X, mean + np.where(X[:, 4] > 0, 1.4, 0.2) * random.normal(size=n_rows), mean


def coded(n_rows, seed):
    """Only the pair of codes tells the class."""
    random = np.random.default_rng(seed)
    a, b = random.integers(25, size=(2, n_rows))
    chance = np.random.default_rng(0).choice([0.1, 0.9], (25, 25))[a, b]
    return pd.DataFrame({"a": a, "b": b}).astype(str), random.random(n_rows) < chance


@pytest.fixture(scope="module")
def regressor():
    return hb.AutoRegressor().fit(*smooth(1500, 0)[:2])


def test_it_is_nearer_the_truth_than_plain_boosting(regressor):
    X, _, mean = smooth(5000, 1)
    plain = hb.GradientBoostingRegressor(500, early_stopping=True, random_state=0).fit(*smooth(1500, 0)[:2])
    assert np.mean((regressor.predict(X) - mean) ** 2) < 0.6 * np.mean((plain.predict(X) - mean) ** 2)


def test_its_held_out_loss_is_that_of_fresh_rows(regressor):
    X, y, _ = smooth(20_000, 1)
    assert regressor.cv_loss_ == pytest.approx(np.mean((regressor.predict(X) - y) ** 2), rel=0.12)


def test_its_intervals_hold_where_noise_is_low_and_high(regressor):
    X, y, _ = smooth(20_000, 1)
    low, high = regressor.predict_interval(X, 0.9).T
    is_inside = (low <= y) & (y <= high)
    assert is_inside.mean() == pytest.approx(0.9, abs=0.03)
    assert min(is_inside[X[:, 4] > 0].mean(), is_inside[X[:, 4] < 0].mean()) > 0.84


@pytest.mark.parametrize("n_classes", [2, 4])
def test_probabilities_are_calibrated(n_classes):
    def draw(n_rows, seed):
        X, y, _ = smooth(n_rows, seed)
        return X, np.digitize(y, {2: [2], 4: [-2, 0, 2]}[n_classes])

    model = hb.AutoClassifier().fit(*draw(1500, 0))
    X, y = draw(20_000, 1)
    probabilities = model.predict_proba(X)
    bins = (5 * probabilities).astype(int).ravel()
    excess = (probabilities - np.eye(n_classes)[y]).ravel()
    assert np.abs(np.bincount(bins, excess) / np.bincount(bins)).max() < 0.06
    assert model.cv_loss_ == pytest.approx(log_loss(y, probabilities), rel=0.15)


def test_it_finds_nothing_in_ids_and_noise():
    def draw(seed):
        random = np.random.default_rng(seed)
        codes = {"id": np.arange(600), "rare": random.integers(200, size=600)}
        return pd.DataFrame(codes).astype(str).assign(x=random.random(600)), random.random(600) < 0.5

    model = hb.AutoClassifier().fit(*draw(0))
    X, y = draw(1)
    assert model.cv_loss_ == pytest.approx(np.log(2), abs=0.015)
    assert log_loss(y, model.predict_proba(X)) == pytest.approx(np.log(2), abs=0.015)


def test_it_learns_pairs_of_categories():
    model = hb.AutoClassifier("quick").fit(*coded(6000, 1))
    assert model.score(*coded(3000, 2)) > 0.85
    unseen = pd.DataFrame({"a": ["new", None], "b": ["new", "3"]})
    assert model.predict_proba(unseen) == pytest.approx(0.5, abs=0.3)
    X = coded(5, 3)[0]
    assert model.shap_values(X).sum(axis=1) + model.expected_value_ == pytest.approx(
        model.decision_function(X)
    )


@pytest.mark.parametrize("told", ["groups", "copies"])
def test_rows_that_belong_together_are_held_out_together(told):
    random = np.random.default_rng(0)
    groups = np.arange(200).repeat(4)
    X = random.normal(size=(200, 4))[groups]
    y = random.normal(size=200)[groups]
    if told == "groups":
        X += random.normal(size=X.shape) / 1000
    model = hb.AutoRegressor().fit(X, y, groups=groups if told == "groups" else None)
    assert model.cv_loss_ > 0.9 * y.var()
    assert model.predict(random.normal(size=(500, 4))).std() < 0.3


def test_weights_count_and_zero_leaves_a_row_out():
    X, y, _ = smooth(300, 0)
    weights = np.tile([9.0, 1.0, 0.0], 100)
    y = np.tile([0.0, 10.0, 1e6], 100) + y / 10
    model = hb.AutoRegressor().fit(X, y, weights)
    assert model.predict(smooth(500, 1)[0]).mean() == pytest.approx(1, abs=0.4)
    kept = weights > 0
    without = hb.AutoRegressor().fit(X[kept], y[kept], 4 * weights[kept])
    assert np.array_equal(without.predict(X), model.predict(X))


@pytest.mark.parametrize("kind", [hb.AutoClassifier, hb.AutoRegressor])
def test_threads_and_saving_change_nothing(kind):
    X, y = mixed_table(700)
    one, three = (kind(n_jobs=n_jobs).fit(X, y) for n_jobs in (1, 3))
    file = io.BytesIO()
    three.save(file)
    file.seek(0)
    loaded = hb.load(file)
    assert np.array_equal(outputs(one, X), outputs(loaded, X))
    assert one.cv_loss_ == loaded.cv_loss_


def test_it_shows_progress(capsys):
    hb.AutoRegressor("quick", verbose=1).fit(*smooth(100, 0)[:2])
    shown = capsys.readouterr().err
    assert "check" in shown
    assert "tree" in shown


def test_thirty_rows_are_enough():
    X, y, _ = smooth(30, 0)
    assert hb.AutoRegressor().fit(X, y).score(*smooth(2000, 1)[:2]) > 0.3


def test_a_class_of_one_row_does_not_spoil_the_others():
    X, y = mixed_table(200)
    y[0] = 3
    model = hb.AutoClassifier().fit(X, y)
    assert model.cv_loss_ < 1
    assert model.score(*mixed_table(1000, 1)) > 0.6


def test_a_sparse_matrix_gives_the_model_of_a_dense_one():
    X, y, _ = smooth(200, 0)
    X[np.abs(X) < 0.5] = 0
    dense, sparse = (
        hb.AutoRegressor("quick").fit(form(X), y) for form in (np.asarray, scipy.sparse.csr_array)
    )
    assert np.array_equal(dense.predict(X), sparse.predict(X))


@pytest.mark.parametrize("effect", [np.positive, np.abs, np.sign])
def test_a_rare_column_that_tells_is_kept_when_a_sparse_matrix_is_too_wide(effect, monkeypatch):
    monkeypatch.setattr(screening, "_MOST_CELLS", 0)
    monkeypatch.setattr(screening, "_FEWEST_COLUMNS", 5)
    random = np.random.default_rng(0)
    X = random.normal(size=(2000, 60)) * (random.random((2000, 60)) < np.linspace(0.5, 0.05, 60))
    y = 10 * effect(X[:, -1]) + random.normal(size=2000) / 10
    estimator = hb.AutoClassifier if effect is np.sign else hb.AutoRegressor
    X, y = scipy.sparse.csr_array(X), y.round(-1) if effect is np.sign else y
    model = estimator("quick").fit(X, y)
    assert model.score(X, y) > (0.99 if effect is np.sign else 0.9)
    assert np.count_nonzero(model.feature_importances_) <= 5


def test_the_fullest_columns_are_kept_where_none_is_related_to_a_rare_event(monkeypatch):
    monkeypatch.setattr(screening, "_MOST_CELLS", 0)
    monkeypatch.setattr(screening, "_FEWEST_COLUMNS", 5)
    random = np.random.default_rng(0)
    X = scipy.sparse.csc_array(random.random((3000, 60)) < np.repeat([0.5, 0.02], [5, 55]))
    y = (np.arange(3000) < 10).astype(float)[:, None]
    targets = Targets(Outputs((None,)), y, np.ones(3000))
    assert screening.screen_columns(X, targets).tolist() == [0, 1, 2, 3, 4]


def test_a_cluster_refuses_it_by_name():
    pytest.importorskip("distributed")
    support = pytest.importorskip("hornbeam.dask.support")
    with pytest.raises(ValueError, match="AutoRegressor is not supported on a cluster"):
        support.check_estimator(hb.AutoRegressor())
