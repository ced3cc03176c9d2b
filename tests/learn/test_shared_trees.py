"""A tree must not depend on how it is shared among threads, or on whether its columns' values were kept."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import hornbeam as hb
from hornbeam.data import packing
from hornbeam.learn.cart import branch, growth, parallel
from hornbeam.runtime.threads import run_jobs

N_ROWS = 6000


@pytest.fixture(scope="module")
def rows():
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(N_ROWS, 14)).round(4), columns=list("abcdefghijklmn"))
    X["copy of a"] = X["a"]  # It ties with a column that another thread searches.
    X["shop"] = random.choice(list("pqrstuvw"), N_ROWS)
    score = X["a"] + 2 * X["shop"].isin(["q", "v"]) + X["h"] * X["n"] + random.normal(size=N_ROWS)
    X.loc[random.random(N_ROWS) < 0.1, "h"] = np.nan
    return X, score.to_numpy()


def run_as_if_one_were_idle(jobs, n_threads, idle):
    idle[0] = 1
    run_jobs(jobs, n_threads)


def assert_same_trees(one, other):
    for tree, expected in zip(one.model_.ensemble.trees, other.model_.ensemble.trees, strict=True):
        for array in ("nodes", "values", "pairs"):
            assert getattr(tree, array).tobytes() == getattr(expected, array).tobytes()


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        (hb.DecisionTreeRegressor, {}),
        (hb.DecisionTreeRegressor, {"splitter": "random", "min_samples_leaf": 5}),
        (hb.DecisionTreeRegressor, {"criterion": "absolute_error", "max_depth": 3}),
        (hb.DecisionTreeRegressor, {"min_impurity_decrease": 0.3}),
        (hb.DecisionTreeClassifier, {"criterion": "entropy"}),
    ],
)
@pytest.mark.parametrize("sparse", [False, True])
def test_threads_that_divide_a_nodes_columns_find_the_split_of_one(rows, kind, settings, sparse, monkeypatch):
    X, score = rows
    X = scipy.sparse.csr_array(X.drop(columns="shop").clip(lower=0).to_numpy()) if sparse else X
    y = score if kind is hb.DecisionTreeRegressor else np.digitize(score, [0, 1])
    proposals = []
    propose = growth.Grower.propose
    monkeypatch.setattr(growth.Grower, "propose", lambda *given: proposals.append(1) or propose(*given))
    monkeypatch.setattr(parallel, "CELLS_WORTH_SHARING", 5000)
    monkeypatch.setattr(branch, "_NODES_WORTH_THREADS", 1)
    one, four = (kind(**settings, random_state=0, n_jobs=n_jobs).fit(X, y) for n_jobs in (1, 4))
    assert len(proposals) >= 3
    assert_same_trees(one, four)


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        (hb.DecisionTreeRegressor, {}),
        (hb.DecisionTreeRegressor, {"max_features": 4, "splitter": "random"}),
        (hb.DecisionTreeRegressor, {"monotonic_cst": {"a": 1}}),
        (hb.DecisionTreeClassifier, {"min_samples_leaf": 2}),
    ],
)
@pytest.mark.parametrize("drops_values", [False, True])
def test_nodes_that_are_given_away_come_back_to_their_places(rows, kind, settings, drops_values, monkeypatch):
    X, score = rows
    y = score if kind is hb.DecisionTreeRegressor else np.digitize(score, [0, 1])
    if drops_values:
        monkeypatch.setattr(packing, "_CELLS_WITH_LEVELS", 0)
    one = kind(**settings, random_state=0, n_jobs=1).fit(X, y)
    gifts = []
    give_away = growth.Grower.give_away
    monkeypatch.setattr(
        growth.Grower, "give_away", lambda *given: gifts.append(give_away(*given)) or gifts[-1]
    )
    monkeypatch.setattr(parallel, "run_jobs", run_as_if_one_were_idle)
    monkeypatch.setattr(parallel, "_CELLS_WORTH_A_JOB", 1)
    assert_same_trees(one, kind(**settings, random_state=0, n_jobs=3).fit(X, y))
    assert sum(map(len, gifts)) > 5


@pytest.mark.parametrize("form", [lambda X: X, lambda X: X.drop(columns="shop").to_numpy(np.float32)])
def test_thresholds_are_found_again_where_values_were_dropped(rows, form, monkeypatch):
    X, score = rows
    kept = hb.DecisionTreeRegressor(random_state=0).fit(form(X), score)
    monkeypatch.setattr(packing, "_CELLS_WITH_LEVELS", 0)
    assert_same_trees(hb.DecisionTreeRegressor(random_state=0).fit(form(X), score), kept)
