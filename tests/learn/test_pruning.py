import functools
import itertools

import naive
import numpy as np
import pandas as pd
import pytest
import sklearn.tree
from hypothesis import given, settings
from hypothesis import strategies as st
from shared_data import DATA, load, needs_data, reference
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer, load_diabetes
from sklearn.model_selection import GroupKFold, KFold, RepeatedStratifiedKFold, ShuffleSplit, TimeSeriesSplit

import hornbeam as hb

SMALL_TREES = [
    lambda: hb.DecisionTreeClassifier(max_depth=4),
    lambda: hb.DecisionTreeClassifier(max_depth=4, criterion="entropy"),
    lambda: hb.DecisionTreeRegressor(max_depth=4),
]


def small_problem(seed, n_rows=24):
    """Few values, so that links tie."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame({"a": random.integers(5, size=n_rows), "b": random.choice(list("pqr"), n_rows)})
    return X.assign(c=random.choice([0, 1, np.nan], n_rows)), random.integers(3, size=n_rows)


def leaf_sizes(model):
    return sorted(node.n_rows for node in model.nodes() if not node.children)


@pytest.mark.parametrize("make", SMALL_TREES)
@settings(max_examples=20)
@given(seed=st.integers(0, 10**6))
def test_each_alpha_gives_the_unique_smallest_minimiser(make, seed):
    model = make().fit(*small_problem(seed))
    nodes = model.tree_.nodes
    costs = nodes["weight"] * nodes["impurity"] / nodes["weight"][0]
    every = [(costs[list(leaves)].sum(), leaves) for leaves in naive.subtrees(model.tree_)]
    table = model.pruning_table()
    ends = [row["alpha"] for row in table[1:]] + [100.0]
    for row, end in zip(table, ends, strict=True):
        for alpha in (row["alpha"], (row["alpha"] + end) / 2, end - (end - row["alpha"]) / 100):
            least = min(cost + alpha * len(leaves) for cost, leaves in every)
            best = [leaves for cost, leaves in every if cost + alpha * len(leaves) <= least + 1e-12]
            (smallest,) = [leaves for leaves in best if len(leaves) == min(map(len, best))]
            assert len(smallest) == row["leaves"]
            assert leaf_sizes(model.prune(alpha=alpha)) == sorted(nodes["n_rows"][list(smallest)])


@pytest.mark.parametrize("make", SMALL_TREES)
@settings(max_examples=10)
@given(seed=st.integers(0, 10**6))
def test_the_subtrees_are_nested(make, seed):
    X, y = small_problem(seed, 60)
    model = make().fit(X, y)
    table = model.pruning_table()
    assert table[-1]["leaves"] == 1
    for larger, smaller in itertools.pairwise(table):
        assert larger["leaves"] > smaller["leaves"]
        assert model.prune(leaves=larger["leaves"] - 1).get_n_leaves() == smaller["leaves"]
        twice = model.prune(alpha=larger["alpha"]).prune(alpha=smaller["alpha"])
        assert twice.to_text() == model.prune(alpha=smaller["alpha"]).to_text()


@pytest.mark.parametrize("make", SMALL_TREES)
@settings(max_examples=15)
@given(seed=st.integers(0, 10**6))
def test_reduced_error_pruning_keeps_the_smallest_best_subtree(make, seed):
    model, (X, y) = make().fit(*small_problem(seed)), small_problem(seed + 1)
    loss = np.not_equal if hasattr(model, "classes_") else lambda a, b: np.square(a - b)
    passes = model.decision_path(X).toarray().T.astype(bool)
    by_id = [loss(y[rows], node.prediction).sum() for node, rows in zip(model.nodes(), passes, strict=True)]
    errors = np.array(by_id)[model.tree_.ids]
    least, n_leaves = min(
        (round(errors[list(leaves)].sum(), 9), len(leaves)) for leaves in naive.subtrees(model.tree_)
    )
    pruned = model.prune(validation=(X, y))
    assert loss(pruned.predict(X), y).sum() == pytest.approx(least)
    assert pruned.get_n_leaves() == n_leaves


@pytest.mark.parametrize(
    ("name", "data"),
    [("DecisionTreeClassifier", load_breast_cancer), ("DecisionTreeRegressor", load_diabetes)],
)
def test_the_path_is_scikit_learns(name, data):
    X, y = data(return_X_y=True)
    X, w = X.astype(np.float32), np.random.default_rng(0).uniform(1, 2, len(y))
    ours, theirs = (
        getattr(module, name)(min_samples_leaf=12, random_state=0).cost_complexity_pruning_path(X, y, w)
        for module in (hb, sklearn.tree)
    )
    assert ours.ccp_alphas == pytest.approx(theirs.ccp_alphas)
    assert ours.impurities == pytest.approx(theirs.impurities)


def test_a_path_with_no_gain_has_alphas_that_fit_accepts():
    X, y = np.repeat([0, 1], [5, 10])[:, None], [1, 1, 0, 0, 0] * 3
    alphas = hb.DecisionTreeClassifier().cost_complexity_pruning_path(X, y).ccp_alphas
    assert alphas.tolist() == [0, 0]
    assert hb.DecisionTreeClassifier(ccp_alpha=alphas[-1]).fit(X, y).predict([[0]]) == [0]


@pytest.mark.parametrize("shrinkage", [0, 5])
@pytest.mark.parametrize("metric", ["brier", "error", None])
def test_cross_validated_errors_equal_refitting_at_every_alpha(metric, shrinkage):
    kind = functools.partial(hb.CARTClassifier, cv_metric=metric) if metric else hb.CARTRegressor
    kind = functools.partial(kind, shrinkage=shrinkage)
    X, y = small_problem(3, 90)
    y = (y + X.a.to_numpy() * 2) // 4
    folds = list(KFold(4).split(X))
    model = kind(cv=folds).fit(X, y)
    table = pd.DataFrame(model.pruning_table())
    middles = np.append(np.sqrt(table.alpha[:-1].to_numpy() * table.alpha[1:].to_numpy()), np.inf)
    grown = [kind(pruning=None).fit(X.iloc[train], y[train]) for train, _ in folds]
    for alpha, row in zip(middles, table.itertuples(), strict=True):
        pairs = [(t.prune(alpha=alpha), X.iloc[f[1]]) for t, f in zip(grown, folds, strict=True)]
        predicted = np.concatenate([tree.predict(rows) for tree, rows in pairs])
        losses = predicted != y if metric else (predicted - y) ** 2
        if metric == "brier":
            chances = np.concatenate([tree.predict_proba(rows) for tree, rows in pairs])
            losses = np.square(chances - (y[:, None] == model.classes_)).sum(axis=1)
        assert (row.cv_error, row.cv_standard_error) == pytest.approx((losses.mean(), losses.std() / 90**0.5))
    best = table[table.cv_error == table.cv_error.min()].iloc[-1]
    assert model.get_n_leaves() == best.leaves == table[table.chosen].leaves.item()
    within = table[table.cv_error <= best.cv_error + best.cv_standard_error]
    assert kind(cv=folds, pruning="cv-1se").fit(X, y).get_n_leaves() == within.leaves.min()


@pytest.mark.parametrize(
    "cv",
    [
        3,
        1000,
        RepeatedStratifiedKFold(n_splits=2, n_repeats=2),
        ShuffleSplit(3),
        TimeSeriesSplit(3),
        GroupKFold(2),
    ],
)
def test_any_splitter_finds_a_plain_step(cv, tmp_path):
    X = np.tile(np.arange(10), 10)[:, None]
    groups = np.arange(100) // 10 if isinstance(cv, GroupKFold) else None
    model = hb.CARTClassifier(cv=cv).fit(X, X[:, 0] > 4, groups=groups)
    assert model.get_n_leaves() == 2
    model.save(tmp_path / "model")
    assert repr(hb.load(tmp_path / "model").cv) == repr(cv)


def test_a_class_of_one_row_is_no_obstacle():
    X = np.arange(41)[:, None]
    model = hb.CARTClassifier().fit(X, ["a"] * 20 + ["b"] * 20 + ["rare"])
    assert model.classes_.tolist() == ["a", "b", "rare"]
    assert model.predict([[0], [30]]).tolist() == ["a", "b"]


def test_a_larger_subtree_can_be_chosen_after_cross_validation_and_saving(tmp_path):
    X, y = load_breast_cancer(return_X_y=True)
    model = hb.CARTClassifier(pruning="cv-1se").fit(X, y)
    model.save(tmp_path / "model", keep_grown=True)
    loaded = hb.load(tmp_path / "model")
    assert loaded.pruning_table() == model.pruning_table()
    assert loaded.prune(alpha=0).get_n_leaves() == model.pruning_table()[0]["leaves"] > model.get_n_leaves()
    assert clone(model).fit(X, y).to_text() == model.to_text()


def test_a_cost_matrix_changes_decisions_and_pruning_but_not_probabilities():
    X, y = np.repeat([0, 1], 50)[:, None], np.array(["ok"] * 85 + ["fraud"] * 15)
    assert set(hb.CARTClassifier().fit(X, y).predict(X)) == {"ok"}
    costly = hb.CARTClassifier(cost_matrix={("fraud", "ok"): 10}, shrinkage=0).fit(X, y)
    assert costly.predict([[0], [1]]).tolist() == ["ok", "fraud"]
    assert costly.predict_one([1]) == "fraud"
    assert costly.predict_proba([[1]])[0] == pytest.approx([0.3, 0.7])
    assert costly.nodes()[2].counts == {"fraud": 15, "ok": 35}
    assert [row["training_error"] for row in costly.pruning_table()] == pytest.approx([0.35, 0.85])
    with pytest.raises(ValueError, match="Fraud"):
        hb.CARTClassifier(cost_matrix={("Fraud", "ok"): 10}).fit(X, y)


@pytest.mark.parametrize("pruning", ["cv", "cv-1se", "reduced-error", "error-based"])
def test_each_pruner_removes_noise(pruning):
    random = np.random.default_rng(0)
    X = random.random((900, 3))
    y = (X[:, 0] > 0.5) ^ (random.random(900) < 0.05)
    model = hb.DecisionTreeClassifier(pruning=pruning, random_state=0).fit(X, y)
    assert model.get_n_leaves() <= 8 < hb.DecisionTreeClassifier().fit(X, y).get_n_leaves()
    assert model.nodes()[0].threshold == pytest.approx(0.5, abs=0.01)


@pytest.mark.parametrize("arguments", [{}, {"alpha": 0.1, "leaves": 2}, {"alpha": -1}, {"leaves": 0}])
def test_prune_refuses_unclear_requests(arguments):
    with pytest.raises(ValueError, match=r"alpha|leaves"):
        hb.CARTClassifier().fit([[0], [1]], [0, 1]).prune(**arguments)


@needs_data
def test_cart_beats_the_classic_single_trees():
    results, folds = pd.read_csv(DATA / "reference/cv_results.csv"), reference("folds.json")
    accuracies, leaves, ratios = [], [], []
    for row in results[results.model == "rpart_cp0_cvmin"].itertuples():
        (X, y), fold = load(row.dataset), np.array(folds[row.dataset])
        if len(y) < 50:
            continue
        kind = hb.CARTClassifier if row.metric == "accuracy" else hb.CARTRegressor
        models = [kind().fit(X[fold != k], y[fold != k]) for k in range(5)]
        predicted = np.concatenate([model.predict(X[fold == k]) for k, model in enumerate(models)])
        truth = y.to_numpy()[np.argsort(fold, kind="stable")]
        if row.metric == "accuracy":
            accuracies.append(np.mean(predicted == truth))
            leaves += [model.get_n_leaves() for model in models]
        else:
            ratios.append(np.sqrt(np.mean((predicted - truth) ** 2)) / row.pooled)
    assert np.mean(accuracies) > 0.8645  # J48
    assert np.mean(leaves) < 21.5  # C5.0
    assert np.mean(np.log(ratios)) < 0


def test_cross_validation_does_not_depend_on_the_targets_scale():
    X, y = load_diabetes(return_X_y=True)
    plain, huge = (hb.CARTRegressor(pruning="cv-1se").fit(X, y * scale) for scale in (1, 2.0**440))
    assert huge.cv_standard_errors_ / 2.0**880 == pytest.approx(plain.cv_standard_errors_)
    assert huge.get_n_leaves() == plain.get_n_leaves()


def test_repeating_the_folds_does_not_shrink_the_standard_error():
    X, y = load_breast_cancer(return_X_y=True)
    folds = list(KFold(3).split(X))
    once, often = (hb.CARTClassifier(cv=folds * times).fit(X, y) for times in (1, 4))
    assert often.cv_standard_errors_ == pytest.approx(once.cv_standard_errors_)


@pytest.mark.parametrize(
    ("cv", "groups", "words"),
    [
        ([(np.arange(12), np.arange(12, 24))], np.arange(24) // 6, "cannot change a list of folds"),
        (5, np.arange(23), "each of the 24 rows"),
        (5, ["a"] * 24, "only one group"),
        (5, ["a", "b"] * 11 + [None, "a"], "no label in row 22"),
        ([(np.arange(24), np.arange(0))], None, "no fold with rows"),
        ([(np.arange(0), np.arange(24))], None, "no fold with rows"),
        ([(np.arange(12), np.arange(12, 25))], None, "row numbers below 24"),
        ([0, 1] * 12, None, "pairs of"),
    ],
)
def test_folds_that_cannot_do_their_job_are_refused(cv, groups, words):
    with pytest.raises(ValueError, match=words):
        hb.CARTClassifier(cv=cv).fit(*small_problem(0), groups=groups)


@pytest.mark.parametrize("pruning", ["cv", "reduced-error"])
def test_pruning_holds_out_whole_groups(pruning):
    """Each patient has a coin flip for a label, which only that patient's other visits could predict."""
    random = np.random.default_rng(0)
    patient = np.repeat(np.arange(90), 10)
    X = random.normal(size=(90, 2))[patient] + random.normal(size=(900, 2)) / 1000
    y = random.integers(2, size=90)[patient]
    tree = hb.CARTClassifier(pruning=pruning)
    by_rows = tree.fit(X, y).get_n_leaves()
    assert tree.fit(X, y, groups=[f"p{number}" for number in patient]).get_n_leaves() < by_rows / 2
    with pytest.raises(ValueError, match="each of the 900 rows"):
        tree.fit(X, y, groups=patient[:5])


@pytest.mark.parametrize(
    ("parameters", "words"),
    [
        ({"confidence": 0.1}, "confidence=0.1 has no effect without pruning='error-based'"),
        ({"cv": 3, "pruning": None}, "cv=3 has no effect without pruning='cv'"),
    ],
)
def test_a_parameter_that_the_pruning_ignores_is_named(parameters, words):
    with pytest.warns(UserWarning, match=words):
        hb.CARTClassifier(**parameters).fit(*load_breast_cancer(return_X_y=True))


def test_validation_rows_need_their_targets():
    X, y = small_problem(0)
    with pytest.raises(ValueError, match=r"validation must be \(X, y\)"):
        hb.CARTClassifier().fit(X, y).prune(validation=X)


@pytest.mark.parametrize("costs", [None, {(0, 1): 4, (2, 0): 0.5}])
@pytest.mark.parametrize("seed", range(10))
def test_raising_that_raises_nothing_is_plain_error_based_pruning(costs, seed):
    """Below a root with only leaves, there is no branch to raise."""
    X, y = small_problem(seed, 14)
    raising, plain = (
        hb.C45Classifier(max_depth=1, cost_matrix=costs, subtree_raising=raises).fit(X, y)
        for raises in (True, False)
    )
    assert raising.to_text() == plain.to_text()


def test_two_equal_outputs_are_pruned_by_estimate_as_one():
    X, y = small_problem(1, 200)
    y = (y + X.a.to_numpy()) // 3
    one, two = (hb.DecisionTreeClassifier(pruning="error-based").fit(X, Y) for Y in (y, np.c_[y, y]))
    assert 1 < one.get_n_leaves() < hb.DecisionTreeClassifier().fit(X, y).get_n_leaves()
    assert leaf_sizes(one) == leaf_sizes(two)
