"""The search for the best tree within a number of leaves."""

import naive
import numpy as np
import pytest
import scipy.sparse
from kinds import mixed_table

import hornbeam as hb

CLASS_CRITERIA = ["gini", "entropy"]
CRITERIA = [*CLASS_CRITERIA, "squared_error", "poisson", "absolute_error"]


def small(criterion, *arguments, **parameters):
    kind = hb.SmallTreeClassifier if criterion in CLASS_CRITERIA else hb.SmallTreeRegressor
    return kind(*arguments, criterion=criterion, **parameters)


def training_cost(model, criterion, X, y, w):
    ends = model.apply(X)
    return sum(naive.cost(criterion, y[ends == leaf], w[ends == leaf]) for leaf in set(ends))


def least_cost(criterion, X, y, w, depth, n_leaves, min_rows):
    """Of all trees, with column 1 as categories."""
    least = naive.cost(criterion, y, w)
    for column in range(X.shape[1] if depth and n_leaves > 1 else 0):
        for left in naive.partitions(X[:, column], column == 1):
            if min(left.sum(), (~left).sum()) < min_rows:
                continue
            for n_left in range(max(n_leaves - 2, 1), min(n_leaves, 3)):
                sides = [(left, n_left), (~left, n_leaves - n_left)]
                costs = [
                    least_cost(criterion, X[at], y[at], w[at], depth - 1, n, min_rows) for at, n in sides
                ]
                least = min(least, sum(costs))
    return least


def chessboard(n_rows, seed=0):
    """Two columns decide together and say nothing alone. The third is a decoy that says a little."""
    random = np.random.default_rng(seed)
    X = random.random((n_rows, 4))
    y = ((X[:, 0] > 0.4) ^ (X[:, 1] > 0.5)).astype(int)
    X[:, 2] += 0.3 * y
    return X, y


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("seed", range(6))
def test_two_levels_on_a_tiny_table_are_the_best_of_all(criterion, seed):
    random = np.random.default_rng(seed)
    X = random.integers([12, 4, 5], size=(18, 3)).astype(float)
    X[random.random(X.shape) < 0.1 * (seed % 2)] = np.nan
    y = random.integers(1, 3 if criterion in CLASS_CRITERIA else 9, size=(18, 2) if seed == 5 else 18)
    w = random.integers(1, 4, 18).astype(float)
    n_leaves = 3 if seed == 2 else 4
    min_rows = 3 if seed == 4 else 1
    if min_rows > 1:  # The best subset that is large enough may not be a run in order of the mean.
        X[:, 1] %= 2
    parameters = {"max_depth": 2, "min_samples_leaf": min_rows, "categorical_features": [1]}
    model = small(criterion, n_leaves, pruning=None, **parameters).fit(X, y, w)
    assert model.get_n_leaves() <= n_leaves
    assert training_cost(model, criterion, X, y, w) == pytest.approx(
        least_cost(criterion, X, y, w, 2, n_leaves, min_rows)
    )


@pytest.mark.parametrize("n_rows", [300, 6000])
@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
def test_it_finds_what_greedy_growth_misses(n_rows, form):
    X, y = chessboard(n_rows)
    new, truth = chessboard(2000, 1)
    model = hb.SmallTreeClassifier(4).fit(form(X), y)
    assert model.lookahead_ == "all"
    assert model.score(new, truth) > 0.97
    assert hb.DecisionTreeClassifier(max_leaf_nodes=4).fit(X, y).score(new, truth) < 0.8
    assert hb.SmallTreeRegressor(4).fit(form(X), y).score(new, truth) > 0.88


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("n_leaves", [2, 7, 12])
def test_the_training_loss_is_never_above_greedy_growths_and_the_counts_are_true(criterion, n_leaves):
    X, y = mixed_table(500, n_leaves)
    y = y + 1
    w = np.random.default_rng(0).exponential(size=500)
    model = small(criterion, n_leaves, pruning=None).fit(X, y, w)
    kind = hb.DecisionTreeClassifier if criterion in CLASS_CRITERIA else hb.DecisionTreeRegressor
    greedy = kind(criterion=criterion, max_leaf_nodes=n_leaves).fit(X, y, w)
    assert model.get_n_leaves() <= n_leaves
    assert training_cost(model, criterion, X, y, w) <= training_cost(greedy, criterion, X, y, w) + 1e-9
    assert [node.n_rows for node in model.nodes()] == model.decision_path(X).sum(axis=0).tolist()[0]


@pytest.mark.parametrize("pruning", ["cv", None])
def test_of_trees_that_fit_equally_well_it_takes_the_smallest(pruning):
    X, y = chessboard(300)
    decoy = y ^ (X[:, 3] < 0.2)
    X = np.column_stack([X[:, 0] > 0.4, X[:, 1] > 0.5, decoy])
    greedy = hb.DecisionTreeClassifier().fit(X, y)
    assert (greedy.get_n_leaves(), greedy.score(X, y)) == (8, 1)
    model = hb.SmallTreeClassifier(12, pruning=pruning).fit(X, y)
    assert (model.get_n_leaves(), model.score(X, y)) == (4, 1)


def test_noise_and_ids_are_not_trusted():
    random = np.random.default_rng(0)
    X = np.column_stack([random.random((400, 5)), np.arange(400)])
    y = (X[:, 0] > 0.5) ^ (random.random(400) < 0.25)
    model = hb.SmallTreeClassifier(16, categorical_features=[5]).fit(X, y)
    assert [node.column for node in model.nodes() if node.children] == ["x0"]


def test_a_small_gain_that_holds_row_by_row_is_trusted():
    """Looking ahead removes about 2% of the loss, which is less than that loss's own standard error."""
    X, y = chessboard(12_000)
    X[:, 2] = 0
    noise = np.random.default_rng(1).laplace(size=len(y))
    model = hb.SmallTreeRegressor(4).fit(X, 0.4 * y + 0.15 * (X[:, 3] > 0.5) + noise)
    assert model.lookahead_ == "all"
    assert {node.column for node in model.nodes() if node.children} == {"x0", "x1"}


def test_fewer_leaves_that_are_only_as_good_do_not_replace_those_asked_for():
    n_near_ties = 0
    for seed in range(6):
        random = np.random.default_rng(seed)
        X = random.random((400, 4))
        model = hb.SmallTreeRegressor(12).fit(X, X @ [4, 3, 2, 1] + random.normal(size=400))
        errors = [row["cv_error"] for row in model.pruning_table()]
        if min(errors) < errors[0] < 1.005 * min(errors):
            n_near_ties += 1
            assert model.get_n_leaves() == 12
    assert n_near_ties


@pytest.mark.filterwarnings("ignore::hornbeam.ConstantModelWarning")
def test_where_a_few_leaves_do_best_the_others_go():
    random = np.random.default_rng(0)
    X = random.random((200, 3))
    for _ in range(20):
        model = hb.SmallTreeClassifier().fit(X, random.random(200) < 0.05)
        best = min(reversed(model.pruning_table()), key=lambda row: row["cv_error"])
        assert best["chosen"] or best["leaves"] > 2


@pytest.mark.filterwarnings("error")
def test_the_default_folds_are_not_said_to_be_idle():
    X, y = chessboard(100)
    hb.SmallTreeClassifier(pruning=None).fit(X, y)
    with pytest.warns(UserWarning, match="cv=10 has no effect"):
        hb.SmallTreeClassifier(pruning=None, cv=10).fit(X, y)


def test_constraints_hold_in_a_table_large_enough_to_be_sampled():
    X, y = chessboard(5000)
    model = hb.SmallTreeRegressor(
        10, monotonic_cst=[1, 0, -1, 0], min_samples_leaf=200, max_depth=4, pruning=None
    )
    model.fit(X, y + X[:, 0])
    assert model.get_n_leaves() > 5
    assert model.get_depth() <= 4
    assert min(node.n_rows for node in model.nodes()) >= 200
    step = np.eye(4) * 0.1
    assert np.all(model.predict(X + step[0]) >= model.predict(X))
    assert np.all(model.predict(X + step[2]) <= model.predict(X))


def test_costs_decide_where_the_leaves_go():
    """One split could part the common classes 0 and 1, or single out the rare and costly class 2."""
    X = np.repeat([[0, 0], [1, 0], [0, 1]], [50, 50, 4], axis=0)
    y = np.repeat([0, 1, 2], [50, 50, 4])
    costs = {(2, 0): 100, (2, 1): 100, (0, 2): 10, (1, 2): 10}
    assert hb.SmallTreeClassifier(2, pruning=None).fit(X, y).nodes()[0].column == "x0"
    assert hb.SmallTreeClassifier(2, pruning=None, cost_matrix=costs).fit(X, y).nodes()[0].column == "x1"


def test_threads_and_folds_given_once_change_nothing():
    X, y = chessboard(3000)
    folds = [(np.flatnonzero(np.arange(3000) % 3 != k), np.arange(k, 3000, 3)) for k in range(3)]
    expected = hb.SmallTreeClassifier(cv=folds, n_jobs=1).fit(X, y).nodes()
    assert hb.SmallTreeClassifier(cv=iter(folds), n_jobs=2).fit(X, y).nodes() == expected


def test_a_wide_table_is_searched_in_groups_of_columns():
    X, y = chessboard(400)
    wide = np.column_stack([np.zeros((400, 300)), X])
    assert hb.SmallTreeClassifier(4, pruning=None).fit(wide, y).score(wide, y) > 0.98
