"""Every split of a grown tree is the best that a brute-force search finds."""

import naive
import numpy as np
import polars as pl
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st

import hornbeam as hb

CRITERIA = ["gini", "entropy", "squared_error", "poisson", "absolute_error"]
seeds = st.integers(0, 2**32 - 1)


def tree_for(criterion, **parameters):
    kind = hb.DecisionTreeClassifier if criterion in ("gini", "entropy") else hb.DecisionTreeRegressor
    return kind(criterion=criterion, **parameters)


def random_problem(random, criterion, n_rows, levels, n_outputs=1, n_classes=None):
    X = np.column_stack([random.integers(count, size=n_rows) for count in levels]).astype(float)
    signal = np.sin(X / levels * 5) @ random.normal(size=(len(levels), n_outputs)) * random.choice([0, 1, 3])
    y = signal + random.normal(size=signal.shape)
    X[random.random(X.shape) < random.choice([0, 0, 0.1, 0.5], len(levels))] = np.nan
    if criterion in ("gini", "entropy"):
        cuts = np.quantile(y, np.sort(random.random((n_classes or random.choice([2, 2, 3, 7])) - 1)))
        y = np.digitize(y, cuts)
    elif criterion == "poisson":
        y = random.poisson(np.exp(y / 3)) + np.eye(n_rows, 1)
    elif random.random() < 0.3:
        y = np.round(y**3)
    w = [np.ones(n_rows), random.integers(1, 4, n_rows) * 1.0, random.lognormal(0, 2, n_rows)][
        random.integers(3)
    ]
    return X, y[:, 0] if n_outputs == 1 else y, w


def assert_exact(model, X, y, w, categorical=(), form=lambda X: X):
    model.fit(form(X), y, sample_weight=w)
    criterion, nodes = model.criterion, model.nodes()
    reaches = model.decision_path(form(X)).toarray().astype(bool).T

    def allowed(left, y, w_here):
        return (
            min(left.sum(), (~left).sum()) >= model.min_samples_leaf
            and min(w_here[left].sum(), w_here[~left].sum())
            >= model.min_weight_fraction_leaf * w.sum() - 1e-9
            and (criterion != "poisson" or np.all([y[left].sum(axis=0) > 0, y[~left].sum(axis=0) > 0]))
        )

    for node, rows in zip(nodes, reaches, strict=True):
        here = y[rows], w[rows]
        cost = naive.cost(criterion, *here)
        assert node.n_rows == rows.sum()
        assert node.impurity == pytest.approx(cost / w[rows].sum(), rel=1e-8, abs=1e-12)
        if node.depth == model.max_depth or np.all(here[0] == here[0][0]):
            assert not node.children
            continue
        candidates = [
            (naive.gain(criterion, *here, left), column, left)
            for column in range(X.shape[1])
            for left in naive.partitions(
                X[rows, column], column in categorical, model.categorical_split != "subset"
            )
            if allowed(left, *here)
        ]
        assert bool(node.children) == bool(candidates)
        if node.children:
            taken, best = reaches[node.children[0]][rows], max(gain for gain, _, _ in candidates)
            assert allowed(taken, *here)
            assert naive.gain(criterion, *here, taken) == pytest.approx(best, abs=1e-9 * cost + 1e-12)
            if np.all(w == np.round(w)) and criterion != "poisson":  # Then near ties are true ties.
                _, column, left = next(found for found in candidates if found[0] >= best - 1e-11 * cost)
                assert node.column == f"x{column}"
                assert column in categorical or np.isnan(X[rows, column]).any() or np.array_equal(left, taken)


@pytest.mark.parametrize("criterion", CRITERIA)
@settings(max_examples=30)
@given(seed=seeds, n_outputs=st.sampled_from([1, 1, 2]), leaf=st.sampled_from([1, 1, 3]))
def test_small_numeric_trees(criterion, seed, n_outputs, leaf):
    random = np.random.default_rng(seed)
    problem = random_problem(random, criterion, random.integers(2, 30), [2, 6, 1000], n_outputs)
    share = random.choice([0, 0, 0.1])
    assert_exact(tree_for(criterion, min_samples_leaf=leaf, min_weight_fraction_leaf=share), *problem)


@pytest.mark.parametrize("criterion", CRITERIA)
@settings(max_examples=12)
@given(seed=seeds, n_outputs=st.sampled_from([1, 1, 1, 2]), leaf=st.sampled_from([1, 1, 20]))
def test_nodes_large_enough_for_buckets(criterion, seed, n_outputs, leaf):
    random = np.random.default_rng(seed)
    problem = random_problem(random, criterion, random.integers(100, 400), [10**6, 3, 150], n_outputs)
    assert_exact(tree_for(criterion, max_depth=2, min_samples_leaf=leaf), *problem)


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("split", ["subset", "one_vs_rest"])
@settings(max_examples=15)
@given(seed=seeds, n_outputs=st.sampled_from([1, 1, 2]))
def test_categories(criterion, split, seed, n_outputs):
    random = np.random.default_rng(seed)
    X, y, w = random_problem(random, criterion, random.integers(2, 60), [5, 4, 2], n_outputs)
    y = y + 1 if criterion == "poisson" else y  # A side of zeros is not allowed, which is a limit on leaves.
    model = tree_for(criterion, categorical_features=[0, 2], categorical_split=split, max_depth=4)
    assert_exact(model, X, y, w, categorical=(0, 2))


@pytest.mark.parametrize("criterion", CRITERIA)
@settings(max_examples=10)
@given(seed=seeds, n_outputs=st.sampled_from([1, 1, 2]), form=st.sampled_from(["csr", "csc"]))
def test_sparse_tables(criterion, seed, n_outputs, form):
    random = np.random.default_rng(seed)
    X, y, w = random_problem(random, criterion, 60, [3, 9, 1000], n_outputs)
    X = np.where(random.random(X.shape) < [0.2, 0.5, 0.9], X - [0, 4, 300], 0)
    assert_exact(tree_for(criterion), X, y, w, form=lambda X: scipy.sparse.coo_array(X).asformat(form))


@pytest.mark.parametrize("criterion", CRITERIA)
@settings(max_examples=6)
@given(seed=seeds, n_rows=st.sampled_from([7, 8, 16, 33, 90]), leaf=st.sampled_from([1, 1, 4]))
def test_several_batches_of_mixed_columns(criterion, seed, n_rows, leaf):
    random = np.random.default_rng(seed)
    levels = random.choice([1, 2, 3, 12, 10**6], 19)
    X, y, w = random_problem(random, criterion, n_rows, levels)
    X[:, 17] = X[:, 2]  # A tie across batches.
    levels[17] = levels[2]
    y = y + 1 if criterion == "poisson" else y
    categorical = np.flatnonzero(levels <= 3)[::2].tolist() if leaf == 1 else []
    model = tree_for(criterion, max_depth=2, min_samples_leaf=leaf, categorical_features=categorical)
    assert_exact(model, X, y, w, categorical)


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
@settings(max_examples=8)
@given(seed=seeds, leaf=st.sampled_from([1, 1, 5]))
def test_many_classes(criterion, seed, leaf):
    random = np.random.default_rng(seed)
    problem = random_problem(random, criterion, random.integers(40, 200), [10**6, 4, 60], n_classes=30)
    assert_exact(tree_for(criterion, max_depth=3, min_samples_leaf=leaf), *problem)


@pytest.mark.parametrize("n_outputs", [1, 3])
@pytest.mark.parametrize("criterion", ["squared_error", "poisson"])
@pytest.mark.parametrize("seed", range(3))
def test_bounds_hide_no_split_among_skewed_targets(criterion, n_outputs, seed):
    random = np.random.default_rng(seed)
    X, y = random.random((1200, 2)), random.lognormal(0, 1.5, (1200, n_outputs)).squeeze()
    X[random.random(X.shape) < 0.1] = np.nan
    assert_exact(tree_for(criterion, max_depth=1), X, y, random.lognormal(size=1200))


@pytest.mark.parametrize(("criterion", "n_classes"), [("gini", 2), ("entropy", 4), ("squared_error", None)])
def test_columns_that_are_mostly_their_least_or_greatest_value(criterion, n_classes):
    random = np.random.default_rng(1)
    X, y, _ = random_problem(random, criterion, 500, [10**6, 10**6, 400], n_classes=n_classes)
    X = X.clip([7e5, 0, 100], [1e6, 2e5, 250])
    assert_exact(tree_for(criterion, max_depth=6), X, y, np.ones(500))


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("splitter", ["best", "random"])
def test_the_order_of_the_rows_does_not_change_the_splits(criterion, splitter):
    random = np.random.default_rng(0)
    X, y, _ = random_problem(random, criterion, 400, [30, 1000, 4, 200], n_classes=3)
    parameters = {"categorical_features": [0, 3], "min_samples_leaf": 2, "random_state": 0}
    first, second = (
        tree_for(criterion, splitter=splitter, **parameters).fit(X[order], y[order]).apply(X)
        for order in (np.arange(400), random.permutation(400))
    )
    assert np.array_equal(first, second)


@pytest.mark.parametrize("n_classes", [2, 5, 40])
@pytest.mark.parametrize("criterion", ["gini", "entropy"])
def test_bounds_hide_no_split_in_a_large_noisy_node(criterion, n_classes):
    random = np.random.default_rng(n_classes)
    X, y = random.random((3000, 2)), random.integers(n_classes, size=3000)
    assert_exact(tree_for(criterion, max_depth=1), X, y, np.ones(3000))


@pytest.mark.parametrize("n_classes", [2, 3, 6])
def test_many_categories_are_sorted_into_their_classes(n_classes):
    codes = np.random.default_rng(0).integers(600, size=(5000, 1))
    y = codes[:, 0] * 7 % 600 % n_classes
    model = hb.DecisionTreeClassifier(categorical_features=[0]).fit(codes, y)
    assert model.get_n_leaves() == n_classes
    assert model.score(codes, y) == 1


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("leaves", [None, 9])
@settings(max_examples=8)
@given(seed=seeds, splitter=st.sampled_from(["best", "random"]))
def test_monotonic_constraints_hold_everywhere(criterion, leaves, seed, splitter):
    random = np.random.default_rng(seed)
    X, y, w = random_problem(random, criterion, 200, [20, 20, 5], n_classes=2)
    model = tree_for(
        criterion, monotonic_cst=[1, -1, 0], max_leaf_nodes=leaves, splitter=splitter, random_state=0
    )
    model.fit(X, y, sample_weight=w)
    grid = np.stack(np.meshgrid(np.arange(20), np.arange(20), [0, 2, 4, np.nan], indexing="ij"), -1).reshape(
        -1, 3
    )
    surface = model.predict_proba(grid)[:, -1] if hasattr(model, "classes_") else model.predict(grid)
    assert min(node.n_rows for node in model.nodes()) > 0
    assert np.all(np.diff(surface.reshape(20, 20, 4), axis=0) >= 0)
    assert np.all(np.diff(surface.reshape(20, 20, 4), axis=1) <= 0)


@pytest.mark.parametrize("criterion", ["gini", "entropy", "squared_error", "absolute_error"])
@pytest.mark.parametrize("split", ["subset", "one_vs_rest"])
@settings(max_examples=10)
@given(seed=seeds, bins=st.sampled_from([None, 4]), splitter=st.sampled_from(["best", "random"]))
def test_training_rows_end_where_they_were_counted(criterion, split, seed, bins, splitter):
    random = np.random.default_rng(seed)
    X, y, w = random_problem(random, criterion, 300, [40, 1000, 3, 14])
    X[:2, 1] = -np.inf, np.inf
    parameters = {"categorical_features": [0, 2], "categorical_split": split, "max_features": 2}
    model = tree_for(criterion, splitter=splitter, max_bins=bins, random_state=seed, **parameters).fit(
        X, y, w
    )
    assert [node.n_rows for node in model.nodes()] == model.decision_path(X).sum(axis=0).tolist()[0]
    for leaf in set(ends := model.apply(X)):
        alike = len(np.unique(np.nan_to_num(X[ends == leaf], nan=-1), axis=0)) == 1
        assert bins or alike or len(set(y[ends == leaf])) == 1


@pytest.mark.parametrize("n_classes", [2, 4])
def test_random_cuts_of_a_sparse_table_are_those_of_the_dense_one(n_classes):
    random = np.random.default_rng(0)
    X, y = (
        random.choice([-2, 0, 1, 7, np.nan], (300, 9), p=[0.05, 0.8, 0.05, 0.05, 0.05]),
        random.integers(n_classes, size=300),
    )
    dense, sparse = (
        tree_for("gini", splitter="random", random_state=0).fit(form, y)
        for form in (X, scipy.sparse.csr_array(X))
    )
    assert dense.nodes() == sparse.nodes()


@pytest.mark.parametrize("seed", range(5))
def test_no_poisson_leaf_predicts_zero_under_uneven_weights(seed):
    random = np.random.default_rng(seed)
    X, y = random.random((3000, 8)), random.poisson(0.5, 3000)
    model = hb.DecisionTreeRegressor(criterion="poisson").fit(X, y, random.lognormal(0, 4, 3000))
    assert model.predict(X).min() > 0


@pytest.mark.parametrize("form", [np.asarray, pl.DataFrame])
@pytest.mark.parametrize("n_classes", [2, 4])
def test_random_cuts_from_the_rows_values_are_those_from_the_levels(form, n_classes, monkeypatch):
    X, y, _ = random_problem(
        np.random.default_rng(3), "gini", 1500, [10**6, 3, 40, 10**6], n_classes=n_classes
    )
    X[::7, 0], X[:2, 3] = np.nan, [-np.inf, np.inf]
    model = tree_for("gini", splitter="random", max_features=2, random_state=0)
    expected = model.fit(form(X), y).nodes()
    monkeypatch.setattr("hornbeam.data.packing._CACHED_LEVELS", 0)
    assert model.fit(form(X), y).nodes() == expected


def test_bins_limit_the_thresholds_and_hold_equal_shares():
    x = np.random.default_rng(0).uniform(1, 2, size=(1000, 1)) ** 2
    model = hb.DecisionTreeRegressor(max_bins=8).fit(x, x[:, 0])
    assert [node.n_rows for node in model.nodes() if not node.children] == [125] * 8


def test_a_common_value_takes_one_bin_and_leaves_the_rest():
    x = np.append(np.zeros(900), np.arange(1, 101))[:, None]
    assert hb.DecisionTreeRegressor(max_bins=11).fit(x, x[:, 0]).get_n_leaves() == 11


def test_random_thresholds_are_spread_over_the_range():
    X, y = np.array([[0.0], [1.0], [100.0]]), [0, 1, 2]
    cuts = [
        tree_for("gini", splitter="random", random_state=s).fit(X, y).nodes()[0].threshold for s in range(200)
    ]
    assert np.quantile(cuts, [0.25, 0.5, 0.75]) == pytest.approx([25, 50, 75], abs=10)


def test_drawn_columns_are_uniform_and_drawing_goes_on_past_constant_ones():
    X = np.column_stack([np.zeros(4), *[np.arange(4)] * 3])
    roots = [
        tree_for("gini", max_features=1, random_state=s).fit(X, [0, 0, 1, 1]).nodes()[0].column
        for s in range(300)
    ]
    assert [roots.count(f"x{column}") for column in range(4)] == pytest.approx([0, 100, 100, 100], abs=25)
    assert None not in roots
