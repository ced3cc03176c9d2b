import naive
import numpy as np
import pytest
import scipy.sparse
import sklearn.ensemble
from hypothesis import given, settings
from hypothesis import strategies as st
from kinds import col, make, mixed_table, outputs
from sklearn.datasets import load_wine, make_friedman1
from sklearn.metrics import log_loss, mean_pinball_loss, mean_poisson_deviance

import hornbeam as hb
from hornbeam.learn.boosting.histogram import binning, workspace
from hornbeam.learn.boosting.leaf_quantiles import leaf_quantiles

LOSSES = ["squared_error", "absolute_error", "huber", "quantile", "poisson"]
both_growers = pytest.mark.parametrize("max_bins", [255, None])
every_boosted = pytest.mark.parametrize(
    "name", [kind + task for kind in ("AdaBoost", "GradientBoosting") for task in ("Classifier", "Regressor")]
)


def test_the_textbooks_adaboost_example():
    X, y = col(range(10)), [1, 1, 1, -1, -1, -1, 1, 1, 1, -1]
    model = hb.AdaBoostClassifier(n_estimators=3).fit(X, y)
    assert [tree.nodes()[0].threshold for tree in model.estimators_] == [2.5, 8.5, 5.5]
    assert model.estimator_errors_ == pytest.approx([3 / 10, 3 / 14, 2 / 11])
    assert model.estimator_weights_ / 2 == pytest.approx([0.423649, 0.649641, 0.752039], abs=1e-6)
    assert list(model.staged_score(X, y)) == pytest.approx([0.7, 0.7, 1])
    f3 = np.repeat([0.321252, -0.526046, 0.978031, -0.321252], [3, 3, 3, 1])
    assert model.decision_function(X) * model.estimator_weights_.sum() / 4 == pytest.approx(f3, abs=1e-6)


@both_growers
def test_the_textbooks_boosting_tree_example(max_bins):
    X, y = col(range(1, 11)), [5.56, 5.70, 5.91, 6.40, 6.80, 7.05, 8.90, 8.70, 9.00, 9.05]
    model = hb.GradientBoostingRegressor(
        6, learning_rate=1, max_depth=1, min_samples_leaf=1, max_bins=max_bins
    ).fit(X, y)
    assert [tree.nodes()[0].threshold for tree in model.estimators_[:, 0]] == [6.5, 3.5, 6.5, 4.5, 6.5, 2.5]
    assert model.train_score_ * 20 == pytest.approx(
        [1.930008, 0.800675, 0.478008, 0.305559, 0.228915, 0.172178], abs=1e-6
    )
    expected = np.repeat([5.63, 5.818310, 6.551644, 6.819699, 8.950162], [2, 1, 1, 2, 4])
    assert model.predict(X) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_samme_is_scikit_learns(n_classes):
    X, y = make_friedman1(300, 5, noise=2, random_state=0)
    X, y = X.astype(np.float32), np.digitize(y, [12, 17][: n_classes - 1])
    weights = np.random.default_rng(0).uniform(1, 2, 300)
    ours, theirs = (
        m.AdaBoostClassifier(n_estimators=15, learning_rate=0.7).fit(X, y, weights)
        for m in (hb, sklearn.ensemble)
    )
    for attribute in ("estimator_errors_", "estimator_weights_", "feature_importances_"):
        assert getattr(ours, attribute) == pytest.approx(getattr(theirs, attribute))
    for method in ("predict", "decision_function"):
        assert getattr(ours, method)(X) == pytest.approx(getattr(theirs, method)(X))
        staged = [np.array(list(getattr(model, f"staged_{method}")(X))) for model in (ours, theirs)]
        assert staged[0] == pytest.approx(staged[1])


@pytest.mark.parametrize("loss", ["linear", "square", "exponential"])
def test_r2_is_as_good_as_scikit_learns(loss):
    X, y = make_friedman1(3000, 5, random_state=0)
    ours, theirs = (
        m.AdaBoostRegressor(loss=loss, random_state=0).fit(X[:1000], y[:1000]) for m in (hb, sklearn.ensemble)
    )
    assert ours.score(X[1000:], y[1000:]) == pytest.approx(theirs.score(X[1000:], y[1000:]), abs=0.025)


@pytest.mark.parametrize(
    "member", [hb.C45Classifier(max_depth=2), hb.ID3Classifier(max_depth=1), hb.CARTClassifier(cv=3)]
)
def test_adaboost_lowers_the_training_error_of_any_tree(member):
    X, y = mixed_table(300)
    first, *_, last = hb.AdaBoostClassifier(member, 20, random_state=0).fit(X, y).staged_score(X, y)
    assert last > first + 0.03


@pytest.mark.parametrize(
    ("X", "y", "rate"),
    [
        (col(range(4)), [0, 0, 1, 1], 1),
        ([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0], 1),
        (*load_wine(return_X_y=True), 50),
    ],
)
def test_adaboost_at_its_extremes_gives_finite_probabilities_or_a_clear_error(X, y, rate):
    model = hb.AdaBoostClassifier(learning_rate=rate)
    if y is not None and list(y) == [0, 1, 1, 0]:
        with pytest.raises(ValueError, match="no better than chance"):
            model.fit(X, y)
    else:
        assert model.fit(X, y).predict_proba(X).sum(axis=1) == pytest.approx(1)


@both_growers
@settings(max_examples=25)
@given(seed=st.integers(0, 10**6), l2=st.sampled_from([0, 5.0]), leaf=st.sampled_from([1, 6]))
def test_every_split_of_a_boosted_tree_is_the_best(max_bins, seed, l2, leaf):
    random = np.random.default_rng(seed)
    X = random.integers([2, 9, 40] * 3, size=(80, 9)).astype(float)
    X[random.random(X.shape) < random.choice([0, 0.85], 9)] = 0  # Such columns are soon spent.
    X[random.random(X.shape) < random.choice([0, 0.2], 9)] = np.nan
    y, w = random.normal(size=80) + np.nan_to_num(X[:, 1]), random.uniform(0.2, 2, 80)
    w /= w.mean()
    model = hb.GradientBoostingRegressor(
        1, max_leaf_nodes=7, min_samples_leaf=leaf, l2_regularization=l2, max_bins=max_bins
    )
    tree, residuals = model.fit(X, y, w).estimators_[0, 0], w * (y - np.average(y, weights=w))
    reaches = tree.decision_path(X).toarray().T.astype(bool)

    def saved(rows):
        return residuals[rows].sum() ** 2 / (w[rows].sum() + l2)

    made, waiting = {}, {}
    for node, rows in zip(tree.nodes(), map(np.flatnonzero, reaches), strict=True):
        sides = [
            left for x in X[rows].T for left in naive.partitions(x) if leaf <= left.sum() <= len(rows) - leaf
        ]
        best = max((saved(rows[left]) + saved(rows[~left]) - saved(rows) for left in sides), default=0)
        assert (node.n_rows, node.weight) == pytest.approx((len(rows), w[rows].sum()))
        if node.children:
            assert sum(saved(reaches[child]) for child in node.children) - saved(rows) == pytest.approx(best)
            made[node.children] = best
        else:
            assert node.prediction == pytest.approx(0.1 * residuals[rows].sum() / (w[rows].sum() + l2))
            waiting[node.id] = best
    # Best-first: some split over two leaves came last, and then gained more than any other leaf could.
    assert any(
        all(gain >= waiting[leaf] - 1e-9 for leaf in waiting.keys() - children)
        for children, gain in made.items()
        if waiting.keys() >= set(children)
    )


@both_growers
@pytest.mark.parametrize("task", ["squared_error", "poisson", "gamma", 2, 3])
def test_scores_are_scikit_learns_on_few_valued_columns(task, max_bins):
    X, y = make_friedman1(1000, 5, noise=1, random_state=0)
    X, settings = X.round(1), {"max_leaf_nodes": 6, "min_samples_leaf": 50, "l2_regularization": 1.0}
    name, settings = (
        ("Regressor", settings | {"loss": task}) if isinstance(task, str) else ("Classifier", settings)
    )
    y = np.abs(y) + 1 if isinstance(task, str) else np.digitize(y, [13, 17][: task - 1])
    weights = np.random.default_rng(0).uniform(0.5, 1.5, 1000)
    weights /= weights.mean()
    ours = getattr(hb, f"GradientBoosting{name}")(3, max_bins=max_bins, **settings).fit(X, y, weights)
    if task == 3:  # Our hessians are 3 / 2 of theirs.
        settings |= {"learning_rate": 0.1 / 1.5, "l2_regularization": 1 / 1.5}
    theirs = getattr(sklearn.ensemble, f"HistGradientBoosting{name}")(max_iter=3, **settings).fit(
        X, y, weights
    )
    assert outputs(ours, X) == pytest.approx(outputs(theirs, X), rel=1e-5)


@both_growers
@pytest.mark.parametrize("loss", [*LOSSES, "log_loss"])
def test_the_loss_curve_is_the_loss_of_the_staged_predictions(loss, max_bins):
    (X, y), (X_val, y_val) = mixed_table(600), mixed_table(300, 1)
    kind = hb.GradientBoostingClassifier if loss == "log_loss" else hb.GradientBoostingRegressor
    model = kind(8, loss=loss, max_bins=max_bins, subsample=0.7, max_features=2, random_state=0)
    model.fit(X, y, X_val=X_val, y_val=y_val)

    def huber(y, predicted):
        sizes = np.abs(y - predicted)
        knee = np.quantile(sizes, 0.9, method="averaged_inverted_cdf")
        return np.where(sizes <= knee, sizes**2 / 2, knee * (sizes - knee / 2)).mean()

    measure = {
        "squared_error": lambda y, predicted: np.mean((y - predicted) ** 2) / 2,
        "absolute_error": lambda y, predicted: np.mean(np.abs(y - predicted)),
        "huber": huber,
        "quantile": lambda y, predicted: mean_pinball_loss(y, predicted, alpha=0.9),
        "poisson": lambda y, predicted: mean_poisson_deviance(y, predicted) / 2,
        "log_loss": log_loss,
    }[loss]
    staged = model.staged_predict_proba if loss == "log_loss" else model.staged_predict
    assert model.train_score_ == pytest.approx([measure(y, predicted) for predicted in staged(X)])
    assert model.validation_score_ == pytest.approx(
        [measure(y_val, predicted) for predicted in staged(X_val)]
    )
    assert model.train_score_[-1] < model.train_score_[0]


@every_boosted
def test_the_last_stage_is_the_prediction(name):
    X, y = mixed_table(300)
    model = make(name).fit(X, y)
    stages = list(model.staged_predict(X))
    assert len(stages) == 6
    assert stages[-1] == pytest.approx(model.predict(X))
    assert stages[2] == pytest.approx(make(name, n_estimators=3).fit(X, y).predict(X))


@pytest.mark.parametrize("level", [0.1, 0.75])
def test_quantile_loss_finds_the_quantile(level):
    random = np.random.default_rng(0)
    X = random.random((8000, 1))
    y = X[:, 0] * 5 + random.exponential(size=8000)
    model = hb.GradientBoostingRegressor(loss="quantile", quantile=level, max_leaf_nodes=4).fit(
        X[:4000], y[:4000]
    )
    assert np.mean(y[4000:] <= model.predict(X[4000:])) == pytest.approx(level, abs=0.025)


@settings(max_examples=50)
@given(st.lists(st.tuples(st.integers(0, 6), st.integers(1, 3), st.integers(0, 1)), min_size=1, max_size=25))
def test_leaf_medians_are_the_obvious_ones(rows):
    values, weights, leaves = np.array(rows, float).T.copy()
    found = leaf_quantiles(values, weights, 0.5, leaves.astype(np.uint32), 2)
    for leaf in set(leaves):
        assert found[int(leaf)] == naive.median(values[leaves == leaf], weights[leaves == leaf])


@both_growers
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("rate", [1, 5])
def test_a_rare_class_converges_at_a_high_learning_rate(rate, n_classes, max_bins):
    X, y = col(np.repeat([0, 1], [20_000, 40])), np.zeros(20_040, int)
    y[:2], y[-20:], y[2 : 2 + 5000 * (n_classes - 2)] = 1, 1, 2
    model = hb.GradientBoostingClassifier(60, learning_rate=rate, max_bins=max_bins).fit(X, y)
    assert np.all(np.diff(model.train_score_) <= 1e-12)
    assert model.predict_proba([[0], [1]])[:, 1] == pytest.approx([1e-4, 0.5], rel=0.02)


@both_growers
@pytest.mark.parametrize("loss", LOSSES)
def test_monotonic_constraints_hold_for_every_loss(loss, max_bins):
    X, y = mixed_table(800)
    model = hb.GradientBoostingRegressor(
        20, loss=loss, max_bins=max_bins, monotonic_cst={"count": 1}, l2_regularization=9
    )
    y = y + np.random.default_rng(0).random(800)
    rises = np.diff([model.fit(X, y).predict(X.assign(count=count)) for count in range(6)], axis=0)
    assert rises.min() >= -1e-12
    assert rises.mean() > 0.02


@pytest.mark.parametrize("own_rows", [False, True])
def test_early_stopping_keeps_the_trees_up_to_the_least_held_out_loss(own_rows):
    (X, y), (X_val, y_val) = mixed_table(1500), mixed_table(500, 1)
    model = hb.GradientBoostingClassifier(500, early_stopping=True, n_iter_no_change=7, random_state=0)
    model.fit(X, y, **{"X_val": X_val, "y_val": y_val} if own_rows else {})
    assert model.n_estimators_ == model.validation_score_.argmin() + 1 == len(model.validation_score_) - 7
    assert model.estimators_.shape == (model.n_estimators_, 3)
    assert model.estimators_[0, 0].nodes()[0].n_rows == pytest.approx(1500 if own_rows else 1350, abs=3)


@pytest.mark.parametrize("name", ["GradientBoostingClassifier", "GradientBoostingRegressor"])
def test_a_warm_start_equals_one_fit_and_refuses_other_columns(name, tmp_path):
    X, y = mixed_table(400)
    make(name, n_estimators=2, subsample=0.8, warm_start=True).fit(X, y).save(tmp_path / "model")
    model, whole = (
        hb.load(tmp_path / "model").set_params(n_estimators=6).fit(X, y),
        make(name, subsample=0.8).fit(X, y),
    )
    assert outputs(model, X) == pytest.approx(outputs(whole, X))
    assert model.train_score_ == pytest.approx(whole.train_score_)
    with pytest.raises(ValueError, match="warm start"):
        model.fit(X[["size"]], y)


def test_thousands_of_informative_categories_are_learned():
    random = np.random.default_rng(0)
    codes, effects = random.integers(3000, size=(100_000, 1)), random.normal(size=3000)
    model = hb.GradientBoostingRegressor(40, categorical_features=[0]).fit(
        codes, effects[codes[:, 0]] + random.normal(size=100_000)
    )
    assert model.score(codes, effects[codes[:, 0]]) > 0.9


def test_trees_are_the_same_when_histograms_do_not_all_fit_in_memory(monkeypatch):
    X, y = mixed_table(3000)
    roomy = hb.GradientBoostingRegressor(3, max_leaf_nodes=None, max_bins=1000).fit(X, y)
    monkeypatch.setattr(workspace, "_HISTOGRAM_BYTES", 0)
    assert np.array_equal(
        hb.GradientBoostingRegressor(3, max_leaf_nodes=None, max_bins=1000).fit(X, y).predict(X),
        roomy.predict(X),
    )
    assert roomy.estimators_[0, 0].get_n_leaves() > 60


def test_stumps_searched_on_several_threads_are_the_same():
    random = np.random.default_rng(0)
    X = np.tile(random.integers(9, size=(40_000, 4)), 2)  # Each column has a twin that ties with it.
    y = X[:, :4].sum(axis=1) + random.integers(9, size=40_000) > 20
    one, three = (hb.AdaBoostClassifier(n_estimators=12, n_jobs=n_jobs).fit(X, y) for n_jobs in (1, 3))
    assert [tree.nodes() for tree in one.estimators_] == [tree.nodes() for tree in three.estimators_]


def test_a_learning_rate_that_diverges_is_named():
    with pytest.raises(ValueError, match="learning_rate=50"):
        hb.GradientBoostingRegressor(500, learning_rate=50).fit(*mixed_table(200))


@pytest.mark.parametrize("n_jobs", [1, 2])
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("form", [scipy.sparse.csr_array, scipy.sparse.csc_matrix])
def test_a_sparse_table_of_few_values_gives_the_dense_tables_model(form, n_classes, n_jobs):
    random = np.random.default_rng(0)
    X = random.integers(-9, 9, (3000, 12)) * (random.random((3000, 12)) < np.geomspace(1, 0.003, 12))
    X = X * np.geomspace(1e-3, 1e6, 12)
    y = (np.sign(X).sum(axis=1) + random.random(3000)).astype(int) % n_classes
    X[random.random(X.shape) < [0.05, 0] * 6] = np.nan
    X[:, 2] = np.abs(X[:, 2]) + 1  # No zeros.
    weights = random.integers(3, size=3000)
    dense, sparse = (
        hb.GradientBoostingClassifier(5, subsample=0.8, random_state=0, n_jobs=jobs).fit(table, y, weights)
        for table, jobs in [(X, 1), (form(X), n_jobs)]
    )
    assert np.array_equal(sparse.decision_function(X), dense.decision_function(X))


def test_each_sparse_column_has_bins_of_its_own_scale():
    random = np.random.default_rng(0)
    X = (
        scipy.sparse.random(4000, 300, 0.2, "csc", random_state=random)
        .multiply(np.geomspace(1e-9, 1e9, 300))
        .tocsr()
    )
    y = X[:, 150].toarray().ravel()
    assert hb.GradientBoostingRegressor(1, learning_rate=1).fit(X, y).score(X, y) > 0.999


def test_a_sparse_table_with_no_column_to_split_predicts_the_mean():
    X = scipy.sparse.eye_array(50, format="csr")
    assert hb.GradientBoostingRegressor(2).fit(X, np.arange(50.0)).predict(X) == pytest.approx(24.5)


def test_columns_that_share_a_field_give_the_same_model(monkeypatch):
    random = np.random.default_rng(0)
    X = random.integers([2, 2, 3, 300, 5, 2, 17, 4, 1, 9, 2, 70, 3], size=(5000, 13)).astype(float)
    y = np.sin(X).sum(axis=1) + random.normal(size=5000)
    X[::7, ::4] = np.nan
    model = hb.GradientBoostingRegressor(5, max_bins=400, categorical_features=[2, 4])
    shared = model.fit(X, y).predict(X)
    monkeypatch.setattr(binning, "_ROWS_PER_CODE", 5000)
    assert np.array_equal(model.fit(X, y).predict(X), shared)


def test_the_default_leaf_gives_way_on_a_small_table():
    X = col(range(36))
    assert hb.GradientBoostingRegressor().fit(X, 2 * X[:, 0]).score(X, 2 * X[:, 0]) > 0.99
    assert hb.GradientBoostingRegressor(min_samples_leaf=20).fit(X, 2 * X[:, 0]).predict(X) == pytest.approx(
        35
    )
    X, y = mixed_table(200)
    default, twenty = (hb.GradientBoostingRegressor(5, min_samples_leaf=n).fit(X, y) for n in ("auto", 20))
    assert np.array_equal(default.predict(X), twenty.predict(X))


def test_a_few_telling_categories_are_found_among_thousands():
    random = np.random.default_rng(0)
    codes = random.integers(2000, size=(30_000, 1))
    y = 3.0 * (codes[:, 0] < 5) + random.normal(size=30_000)
    model = hb.GradientBoostingRegressor(30, categorical_features=[0]).fit(codes, y)
    predicted = model.predict(col(range(2000)))
    assert predicted[:5].min() > 1.5
    assert predicted[5:].std() < 0.2


def test_a_column_of_ids_takes_little_of_the_gain():
    random = np.random.default_rng(0)
    X = np.column_stack([random.integers(1000, size=10_000), random.normal(size=10_000)])
    model = hb.GradientBoostingRegressor(20, categorical_features=[0]).fit(
        X, X[:, 1] + random.normal(size=10_000)
    )
    assert model.feature_importances_[0] < 0.15
