"""Fitting and predicting on a local cluster of two worker processes."""

import itertools
import json
import os
import signal
import uuid

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import psutil
import pytest
from clusters import FEATURES, assert_identical, assert_same_model, mixed_table, partitioned
from commands import refusal, run
from distributed import Client
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import hornbeam as hb
import hornbeam.dask as hd
from hornbeam.cli.cluster import local_cluster
from hornbeam.dask import boosting as cluster_boosting
from hornbeam.dask import shards, spreading, support
from hornbeam.dask import trees as cluster_trees
from hornbeam.dask.copies import Shared
from hornbeam.dask.held_out import HoldOut, detect_copies, fetch
from hornbeam.dask.partitions import Partitions
from hornbeam.dask.target_summary import summarise_targets
from hornbeam.data.binning import sample_places
from hornbeam.data.table import training_table
from hornbeam.learn.boosting.histogram import workspace

TABLE = mixed_table(6000)


@pytest.fixture(scope="module", autouse=True)
def client():
    with local_cluster(2, threads_per_worker=2) as cluster, Client(cluster) as client:
        yield client


def on_cluster(estimator, target, frame=TABLE, weighted=False, ends=(0.1, 0.1, 0.45, 0.8), **options):
    rows = partitioned(frame, ends)
    return hd.fit(
        clone(estimator), rows[FEATURES], rows[target], rows["weight"] if weighted else None, **options
    )


def locally(estimator, target, frame=TABLE, weighted=False):
    return clone(estimator).fit(frame[FEATURES], frame[target], frame["weight"] if weighted else None)


def check_equals_local(estimator, target, frame=TABLE, weighted=False, **options):
    found = on_cluster(estimator.set_params(random_state=0), target, frame, weighted, **options)
    expected = locally(found, target, frame, weighted)
    assert_same_model(found, expected)
    return found, expected


def name_of(value):
    return "".join(repr(value).split())


@pytest.mark.parametrize(
    ("estimator", "target", "weighted"),
    [
        (hb.DecisionTreeClassifier(), "two", False),
        (hb.DecisionTreeClassifier(criterion="entropy", max_bins=16, min_samples_leaf=5), "four", True),
        (hb.DecisionTreeClassifier(max_leaf_nodes=40, class_weight="balanced"), "four", True),
        (hb.DecisionTreeClassifier(max_depth=6, class_weight={0: 0, 10: 2, 20: 1, 30: 1}), "four", False),
        (hb.DecisionTreeClassifier(categorical_split="one_vs_rest", max_depth=7), "four", False),
        (hb.DecisionTreeClassifier(max_features=1, max_depth=9, category_penalty=1), "two", False),
        (hb.DecisionTreeClassifier(monotonic_cst={"a": 1, "b": -1}, max_depth=7), "two", True),
        (hb.CARTClassifier(pruning="error-based", cost_matrix={("yes", "no"): 3}), "two", False),
        (hb.CARTClassifier(), "four", True),
        (hb.CARTRegressor(pruning="cv-1se", cv=3), "number", False),
        (hb.DecisionTreeRegressor(), "number", False),
        (hb.DecisionTreeRegressor(max_bins=1000, min_weight_fraction_leaf=0.01), "number", True),
        (hb.DecisionTreeRegressor(min_impurity_decrease=0.002, monotonic_cst={"gaps": 1}), "number", False),
        (hb.DecisionTreeRegressor(criterion="poisson", max_leaf_nodes=60), "count", True),
        (hb.CARTRegressor(pruning=None, ccp_alpha=0.01, categorical_features=["few"]), "number", False),
    ],
    ids=name_of,
)
def test_a_tree_equals_the_local_binned_one(estimator, target, weighted):
    found, _ = check_equals_local(estimator, target, weighted=weighted)
    assert found.get_n_leaves() > 5
    assert found.max_bins == (estimator.max_bins or 255)


@pytest.mark.parametrize(
    ("estimator", "target", "weighted", "copies"),
    [
        (hb.CARTClassifier(), "two", False, 1),
        (hb.CARTClassifier(), "two", False, 3),
        (hb.CARTRegressor(), "number", True, 1),
        (hb.CARTRegressor(criterion="poisson"), "count", False, 1),
    ],
    ids=name_of,
)
def test_one_fold_prunes_a_large_table_about_as_all_would(estimator, target, weighted, copies, monkeypatch):
    monkeypatch.setattr(cluster_trees, "_MOST_ROWS_FETCHED", 2000)
    frame = pd.concat([TABLE[:5000]] * copies, ignore_index=True)
    found = on_cluster(estimator.set_params(random_state=0), target, frame, weighted)
    expected = locally(found, target, frame, weighted)
    assert found.model_.history.cv_rows == pytest.approx(len(frame) / 10, rel=0.15)
    assert found.tree_.n_node_samples[0] == expected.tree_.n_node_samples[0]
    assert expected.get_n_leaves() / 4 < found.get_n_leaves() < expected.get_n_leaves() * 4
    assert bool(found.shrinkage_) == bool(expected.shrinkage_)
    new = TABLE[5000:][FEATURES], TABLE[5000:][target]
    assert found.score(*new) > expected.score(*new) - 0.03


@pytest.mark.parametrize(
    ("estimator", "target", "weighted"),
    [
        (hb.GradientBoostingClassifier(6), "two", False),
        (hb.GradientBoostingClassifier(3, class_weight="balanced", max_features=0.5), "four", True),
        (hb.GradientBoostingRegressor(6, monotonic_cst={"a": -1}, l2_regularization=2), "number", True),
        (hb.GradientBoostingRegressor(4, loss="poisson", max_bins=600, max_depth=4), "count", False),
        (hb.GradientBoostingRegressor(3, loss="absolute_error"), "a", False),
        (hb.GradientBoostingRegressor(2, loss="quantile", quantile=0.8), "number", True),
    ],
    ids=name_of,
)
def test_boosting_equals_the_local_one(estimator, target, weighted):
    found, expected = check_equals_local(estimator, target, weighted=weighted)
    assert_allclose(found.train_score_, expected.train_score_)


@pytest.mark.parametrize(
    ("estimator", "target"),
    [
        (
            hb.RandomForestClassifier(5, bootstrap=False, max_depth=8, class_weight="balanced_subsample"),
            "four",
        ),
        (hb.RandomForestRegressor(2, bootstrap=False, max_features=3, ccp_alpha=0.001), "number"),
    ],
    ids=name_of,
)
def test_a_binned_forest_on_all_rows_equals_the_local_one(estimator, target):
    check_equals_local(estimator, target, spread_trees=False)


@pytest.mark.parametrize(
    "estimator", [hb.DecisionTreeClassifier(max_depth=5), hb.GradientBoostingClassifier(2)], ids=name_of
)
@pytest.mark.parametrize("order", [["four"], ["colour", "shop"], ["weight"]], ids=name_of)
def test_partitions_may_lack_classes_categories_values_and_weight(estimator, order):
    frame = TABLE.sort_values(order, kind="stable", ignore_index=True)
    check_equals_local(estimator, "four", frame, weighted=True, ends=(0, 0.05, 0.3, 0.9, 1))


@pytest.mark.filterwarnings("ignore:Sending large graph")
def test_the_bins_of_a_long_table_are_the_local_ones():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300_000, 4))
    X[:, 1] = np.where(rng.random(len(X)) < 1e-4, 9, X[:, 1].round())  # A rare value.
    X[:, 2] *= np.arange(len(X)) < 160  # Many rare values, which the sample hides.
    y, weights = X @ [1, 1, 50, 0] + rng.normal(size=len(X)), rng.integers(3, size=len(X))
    chunked = da.from_array(X, ((270_000, 30_000), 3)), da.from_array(y, 70_000), da.from_array(weights)
    for estimator in (
        hb.DecisionTreeRegressor(max_depth=6, max_bins=32),
        hb.GradientBoostingRegressor(2, max_bins=32),
    ):
        assert_same_model(hd.fit(clone(estimator), *chunked), clone(estimator).fit(X, y, weights))


def test_small_memory_budgets_change_nothing(monkeypatch):
    monkeypatch.setattr(shards, "_BYTES_A_WORKER", 30_000)
    monkeypatch.setattr(workspace, "_HISTOGRAM_BYTES", 1)
    check_equals_local(hb.DecisionTreeClassifier(), "four")
    check_equals_local(hb.GradientBoostingClassifier(2), "two")


@pytest.mark.parametrize(
    "estimator",
    [
        hb.DecisionTreeRegressor(),
        hb.RandomForestRegressor(3, max_samples=1),
        hb.GradientBoostingRegressor(2),
        hb.GradientBoostingClassifier(2),
    ],
    ids=name_of,
)
@pytest.mark.parametrize("n_rows", [1, 400])
def test_constant_tables_give_leaves(estimator, n_rows):
    X, y = da.ones((n_rows, 2), chunks=100), da.full(n_rows, 19.0, chunks=100)
    found = hd.fit(estimator, X, y, spread_trees=False)
    assert found.predict(np.ones((1, 2))).tolist() == [19]


@pytest.mark.parametrize("spread_trees", [False, True])
@pytest.mark.parametrize("bootstrap", [False, True])
def test_intervals_are_calibrated(bootstrap, spread_trees):
    forest = hb.RandomForestRegressor(8, bootstrap=bootstrap, max_features=0.5, max_depth=8, random_state=0)
    found = on_cluster(forest, "number", spread_trees=spread_trees)
    new = mixed_table(4000, 1)
    assert new["number"].between(*found.predict_interval(new).T).mean() == pytest.approx(0.9, abs=0.03)


def test_a_bootstrap_forest_scores_like_the_local_one_however_the_rows_are_cut():
    forest = hb.RandomForestRegressor(12, max_features=0.5, min_samples_leaf=3, max_bins=64, random_state=0)
    found, expected = on_cluster(forest, "number", spread_trees=False), locally(forest, "number")
    assert_identical(found, on_cluster(forest, "number", ends=(0.3,), spread_trees=False))
    roots = np.array([tree.nodes[0] for tree in found.model_.ensemble.trees])
    assert_allclose([roots["weight"].mean(), roots["n_rows"].mean()], [6000, 6000 * (1 - 1 / np.e)], 0.02)
    new = mixed_table(4000, 1)
    assert found.score(new, new["number"]) == pytest.approx(expected.score(new, new["number"]), abs=0.02)
    ours, theirs = (
        new["number"].between(*model.predict_interval(new).T).mean() for model in (found, expected)
    )
    assert ours == pytest.approx(theirs, abs=0.03)


def test_editing_asks_for_the_weights_of_the_fit():
    tree = hb.DecisionTreeClassifier(max_depth=2, class_weight="balanced")
    assert on_cluster(tree, "two").round_thresholds(TABLE[FEATURES], TABLE["two"]).get_n_leaves() == 4
    with pytest.raises(ValueError, match="fitted with weights"):
        on_cluster(tree, "two", weighted=True).round_thresholds(TABLE[FEATURES], TABLE["two"])


def test_early_stopping_and_subsampling():
    boosting = hb.GradientBoostingClassifier(
        200, learning_rate=0.5, subsample=0.5, early_stopping=True, n_iter_no_change=3, random_state=0
    )
    found, expected = on_cluster(boosting, "two"), locally(boosting, "two")
    assert found.n_estimators_ == found.validation_score_.argmin() + 1 == len(found.train_score_) - 3
    assert found.validation_score_.min() == pytest.approx(expected.validation_score_.min(), abs=0.06)
    assert found.validation_score_[-1] > found.train_score_[-1]
    assert found.model_.ensemble.trees[0].nodes["n_rows"][0] == pytest.approx(6000 * 0.9 * 0.5, rel=0.05)


def copied(frame, times):
    return pd.concat([frame] * times).sample(frac=1, random_state=0)


def test_copied_rows_do_not_fool_early_stopping():
    coin_flips = TABLE[:1500].assign(two=TABLE["two"][1500:3000].to_numpy())
    boosting = hb.GradientBoostingClassifier(30, learning_rate=0.3, early_stopping=True, random_state=0)
    found = on_cluster(boosting, "two", copied(coin_flips, 3))
    assert found.validation_score_.min() > 0.65  # A guess scores ln 2.
    assert found.n_estimators_ < 5


def test_copied_rows_do_not_narrow_intervals():
    forest = hb.RandomForestRegressor(12, max_features=0.5, random_state=0)
    found = on_cluster(forest, "number", copied(TABLE[:4000], 3), spread_trees=False)
    new = mixed_table(4000, 1)
    assert new["number"].between(*found.predict_interval(new).T).mean() == pytest.approx(0.9, abs=0.035)


@pytest.mark.parametrize(
    ("n_levels", "target", "times", "expected"),
    [
        (10**9, "class", 1, Shared.NOTHING),
        (10**9, "class", 2, Shared.CELLS),
        (4, "class", 1, Shared.NOTHING),
        (12, "class", 1, Shared.NOTHING),
        (12, "certain", 1, Shared.NOTHING),
        (30, "certain", 1, Shared.NOTHING),
        (12, "number", 1, Shared.NOTHING),
        (12, "number", 2, Shared.CELLS_AND_TARGET),
    ],
)
def test_a_sample_tells_copies_from_repeats_by_chance(client, n_levels, target, times, expected):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers(n_levels, size=(60_000, 3)), columns=["a", "b", "c"])
    noise = rng.normal(size=len(frame))
    frame["y"] = {"class": noise > 0, "certain": frame["a"] % 2, "number": noise}[target]
    rows = partitioned(copied(frame, times))
    partitions = Partitions(client, rows[["a", "b", "c"]], rows["y"], None)
    summary = summarise_targets(partitions, target != "number", None)
    schema = training_table(frame[["a", "b", "c"]]).schema
    copies = detect_copies(partitions, summary, schema, 0)
    assert (copies.shared, copies.exist) == (expected, times > 1)


@pytest.mark.parametrize(("n_levels", "times"), [(3, 5), (6, 3), (12, 2)])
def test_a_repeated_table_of_few_values_is_held_out_with_its_copies(client, n_levels, times):
    """Each distinct row is held out a multiple of `times`."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers(n_levels, size=(20_000, 3)), columns=["a", "b", "c"])
    frame["y"] = rng.random(len(frame)) < 0.5
    frame["weight"] = 1.0 * (rng.random(len(frame)) < 0.9)
    rows = partitioned(copied(frame, times))
    partitions = Partitions(client, rows[["a", "b", "c"]], rows["y"], rows["weight"])
    summary = summarise_targets(partitions, True, None)
    schema = training_table(frame[["a", "b", "c"]]).schema
    copies = detect_copies(partitions, summary, schema, 0)
    assert (copies.shared, copies.repetition.times) == (Shared.NOTHING, times)
    held = fetch(HoldOut(0.2, 0, copies), partitions, summary, schema)
    _, counts = np.unique(np.hstack([held.table.values, held.targets.y]), axis=0, return_counts=True)
    assert not (counts % times).any()
    assert counts.sum() == pytest.approx(0.2 * times * frame["weight"].sum(), rel=0.05)


def test_hessians_of_very_many_rows_are_rounded_without_bias(monkeypatch):
    """The count's bits leave a hessian what they would among a billion rows."""
    read_limits = cluster_boosting.read_limits
    boosting = hb.GradientBoostingClassifier(8, max_leaf_nodes=4, learning_rate=0.5)
    expected = locally(boosting, "two").train_score_
    monkeypatch.setattr(
        cluster_boosting, "read_limits", lambda *given: read_limits(*given)._replace(count_bits=47)
    )
    assert_allclose(on_cluster(boosting, "two").train_score_, expected, 3e-3)


@pytest.mark.parametrize(
    ("estimator", "target"),
    [
        (hb.RandomForestClassifier(9, oob_score=True, class_weight="balanced_subsample"), "two"),
        (hb.ExtraTreesRegressor(3, max_depth=5), ["number", "count"]),
        (hb.BaggingClassifier(hb.DecisionTreeClassifier(max_depth=3), 3, max_features=0.5), "four"),
    ],
    ids=name_of,
)
def test_spread_trees_equal_the_local_ones_bit_for_bit(estimator, target):
    found, expected = check_equals_local(estimator, target, weighted=True)
    assert_identical(found, expected)
    assert getattr(found, "max_bins", None) is None
    assert getattr(found, "oob_score_", None) == getattr(expected, "oob_score_", None)
    assert_array_equal(found.estimators_samples_, expected.estimators_samples_)
    assert_identical(hd.fit(clone(estimator), TABLE[FEATURES], TABLE[target], TABLE["weight"]), expected)


def test_a_forest_too_large_for_one_worker_is_binned(monkeypatch):
    monkeypatch.setattr(spreading, "_USABLE_MEMORY", 1e-9)
    assert on_cluster(hb.RandomForestClassifier(1, max_depth=2), "two").max_bins == 255


@pytest.mark.parametrize(
    ("estimator", "target", "fatal_trip"),
    [
        (hb.GradientBoostingClassifier(4, subsample=0.8, max_leaf_nodes=8, random_state=0), "four", 40),
        (hb.RandomForestRegressor(6, max_depth=6, random_state=0), "number", 25),
    ],
    ids=name_of,
)
def test_a_killed_worker_changes_nothing(client, monkeypatch, estimator, target, fatal_trip):
    expected = on_cluster(estimator, target, weighted=True, spread_trees=False)
    ask, trips = shards.Shards.ask, itertools.count()
    address, process = client.run(os.getpid).popitem()

    def ask_and_kill(self, *arguments):
        if next(trips) == fatal_trip:
            assert address in self._holders.values()
            os.kill(process, signal.SIGKILL)
        return ask(self, *arguments)

    monkeypatch.setattr(shards.Shards, "ask", ask_and_kill)
    assert_identical(on_cluster(estimator, target, weighted=True, spread_trees=False), expected)
    assert next(trips) > fatal_trip
    assert process not in client.run(os.getpid).values()


def test_workers_keep_nothing_of_a_fit_that_fails_or_a_client_that_is_gone(client):
    client.run(lambda: shards._HOLDINGS.update({("Client-gone fit", "worker"): []}))
    with pytest.raises(ValueError, match="grows without limit"):
        on_cluster(hb.GradientBoostingRegressor(50, learning_rate=1e30), "number")
    assert set(client.run(lambda: len(shards._HOLDINGS)).values()) == {0}


def test_parquet_files_and_a_shuffle_keep_x_and_y_in_line(tmp_path):
    partitioned(TABLE.assign(copy=TABLE["few"])).to_parquet(tmp_path)
    rows = dd.read_parquet(tmp_path)
    for table in rows, rows.shuffle("shop"):
        tree = hd.fit(hb.DecisionTreeClassifier(), table[FEATURES], table["copy"])
        assert tree.get_n_leaves() == 6


def test_the_model_is_an_ordinary_one(tmp_path):
    found = on_cluster(hb.RandomForestClassifier(2, max_depth=9), "two", spread_trees=False)
    found.save(tmp_path / "model.hb")
    assert_array_equal(hb.load(tmp_path / "model.hb").predict_proba(TABLE), found.predict_proba(TABLE))
    assert_allclose(
        found.shap_values(TABLE[:5]).sum(axis=1) + found.expected_value_,
        found.predict_proba(TABLE[:5]),
        atol=1e-9,
    )


@pytest.mark.parametrize(
    "parameters",
    [
        {"loss": "gamma", "l1_regularization": 2, "min_split_gain": 0.5, "max_features_per_tree": 3},
        {"loss": "tweedie", "min_child_weight": 400, "interaction_cst": [[0, 1], [1, 2]]},
    ],
)
def test_boosting_amounts_under_constraints_equals_the_local_fit(parameters):
    check_equals_local(
        hb.GradientBoostingRegressor(3, **parameters), "count", TABLE.assign(count=TABLE["count"] + 1)
    )


def test_a_rare_code_that_the_sample_misses_gets_its_bin_here_too():
    x = np.random.default_rng(0).uniform(0, 100, 200_000)
    x[np.setdiff1d(np.arange(len(x)), sample_places(len(x), 255))[-40:]] = -999
    rows = dd.from_pandas(pd.DataFrame({"x": x, "y": 50.0 * (x < 0)}), 3)
    model = hd.fit(hb.GradientBoostingRegressor(1, learning_rate=1), rows[["x"]], rows["y"])
    assert model.predict(pd.DataFrame({"x": [-999, 0.1]})) == pytest.approx([50, 0], abs=1e-9)


def never_computed(frame=TABLE):
    def fail(_):
        raise AssertionError("A partition was computed.")

    return dd.from_map(fail, [0, 1], meta=frame.iloc[:0])


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (hb.C45Classifier(), "C45Classifier is not supported"),
        (hb.AdaBoostRegressor(), "AdaBoostRegressor is not supported"),
        (
            hb.ExtraTreesRegressor(),
            "ExtraTreesRegressor is not supported on a cluster, unless the table fits",
        ),
        (hb.CARTClassifier(pruning="reduced-error"), "pruning='reduced-error' is not supported on a cluster"),
        (hb.CARTClassifier(cv=[([0], [1])]), "cv must be a number of folds"),
        (hb.DecisionTreeClassifier(shrinkage="cv"), "shrinkage='cv' needs pruning='cv'"),
        (hb.CARTRegressor(pruning="error-based"), "pruning='error-based' .* Use None or 'cv' or 'cv-1se'\\."),
        (
            hb.DecisionTreeRegressor(criterion="absolute_error"),
            "criterion=.* Use 'squared_error' or 'poisson'",
        ),
        (hb.DecisionTreeRegressor(splitter="random"), "splitter='random'"),
        (hb.DecisionTreeRegressor(max_bins=5000), "max_bins=5000"),
        (hb.DecisionTreeRegressor(max_depth=0), "'max_depth' parameter"),
        (hb.RandomForestRegressor(oob_score=True), "oob_score=True"),
        (hb.GradientBoostingRegressor(warm_start=True), "warm_start=True"),
        (hb.GradientBoostingRegressor(loss="huber"), "loss='huber'"),
        (hb.GradientBoostingRegressor(max_bins=None), "max_bins=None"),
        (hb.GradientBoostingRegressor(loss=divmod), "loss=<built-in function divmod>"),
        (hb.GradientBoostingClassifier(loss=divmod), "loss=<built-in function divmod>"),
        (hb.GradientBoostingRegressor(loss="quantile", quantile=[0.1, 0.9]), "Several quantiles"),
        (hb.GradientBoostingClassifier(eval_metric="auc", early_stopping=True), "eval_metric='auc'"),
    ],
    ids=lambda value: name_of(value)[:40],
)
def test_what_is_not_supported_is_refused_before_any_work(estimator, message):
    rows = never_computed()
    with pytest.raises(ValueError, match=message):
        hd.fit(estimator, rows[FEATURES], rows["count"], spread_trees=False)


def test_a_table_that_changes_between_passes_is_refused():
    def fresh(_):
        return pd.DataFrame({"x": [uuid.uuid4().hex, "same"], "y": [0, 1]})

    rows = dd.from_map(fresh, [0], meta=fresh(0)[:0])
    with pytest.raises(ValueError, match="Partition 0: Its rows changed"):
        hd.fit(hb.DecisionTreeClassifier(), rows[["x"]], rows["y"])


def test_bad_input_is_named(monkeypatch):
    tree, rows, lazy = hb.DecisionTreeRegressor(), partitioned(TABLE), never_computed()
    with pytest.raises(ValueError, match="several outputs"):
        hd.fit(tree, lazy[FEATURES], lazy[["count", "number"]])
    with pytest.raises(TypeError, match="y must be a Dask array or DataFrame, not Series"):
        hd.fit(tree, lazy[FEATURES], TABLE["count"])
    with pytest.raises(ValueError, match="X has 5 partitions, but y has 2"):
        hd.fit(tree, rows[FEATURES], lazy["count"])
    with pytest.raises(ValueError, match=r"Partition \d: X has \d+ rows, but y has"):
        hd.fit(tree, rows[FEATURES], rows["count"][rows["flag"]])
    with pytest.raises(ValueError, match=r"Partition \d: y has \d+ missing values"):
        hd.fit(tree, rows[FEATURES], rows["gaps"])
    with pytest.raises(ValueError, match="must be finite and not negative"):
        hd.fit(tree, rows[FEATURES], rows["count"], rows["a"])
    with pytest.raises(ValueError, match="Every row's weight is zero"):
        hd.fit(tree, rows[FEATURES], rows["count"], rows["same"] * 0)
    with pytest.raises(ValueError, match="negative, which Poisson"):
        hd.fit(hb.GradientBoostingRegressor(loss="poisson"), rows[FEATURES], rows["a"])
    with pytest.raises(ValueError, match="X has no rows"):
        on_cluster(tree, "count", TABLE[:0])
    mixed = da.from_array(np.array([[1.5], [2.5], ["a"], ["b"]], object), 2)
    with pytest.raises(ValueError, match="'x0' is of different kinds in different partitions"):
        hd.fit(tree, mixed, da.arange(4))
    monkeypatch.setattr(support, "MAX_LEAVES", 5999)
    with pytest.raises(ValueError, match=r"6,000 leaves.* Set max_depth"):
        on_cluster(tree, "count")
    assert tree.max_bins is None


@pytest.mark.parametrize("target", ["two", "four", "number", ["number", "count"]], ids=name_of)
def test_predictions_are_lazy_and_equal_the_local_ones(target):
    classify = target in ("two", "four")
    model = locally(
        (hb.DecisionTreeClassifier if classify else hb.DecisionTreeRegressor)(max_depth=6), target
    )
    hd.predict(model, never_computed())
    frame = TABLE.set_axis(TABLE.index * 2)
    lazy = hd.predict(model, partitioned(frame))
    found = lazy.compute()
    assert_array_equal(found, model.predict(TABLE))
    assert found.index.equals(frame.index)
    if classify:
        expected = pd.DataFrame(model.predict_proba(TABLE), frame.index, list(map(str, model.classes_)))
        pd.testing.assert_frame_equal(hd.predict_proba(model, partitioned(frame)).compute(), expected)
    with pytest.raises(ValueError, match="no column 'shop'"):
        hd.predict(model, never_computed().drop(columns="shop"))


def test_arrays_are_predicted_too():
    X = TABLE[["a", "b", "gaps"]].to_numpy()
    model, chunked = (
        hb.GradientBoostingClassifier(3).fit(X, TABLE["two"]),
        da.from_array(X, ((10, 0, 5990), 2)),
    )
    labels, probabilities = dask.compute(hd.predict(model, chunked), hd.predict_proba(model, chunked))
    assert_array_equal(labels, model.predict(X))
    assert_array_equal(probabilities, model.predict_proba(X))


def test_a_local_cluster_listens_on_loopback_alone(client):
    processes = [psutil.Process(), *map(psutil.Process, client.run(os.getpid).values())]
    sockets = [socket for process in processes for socket in process.net_connections()]
    assert {socket.laddr.ip for socket in sockets if socket.status == "LISTEN"} == {"127.0.0.1"}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """A table sorted by its target as `whole.parquet`, and as files in `rows`, one of them empty."""
    monkeypatch.chdir(tmp_path)
    table = pl.from_pandas(TABLE[[*FEATURES, "four"]].sort_values("four", kind="stable")).with_row_index("id")
    table = table.with_columns(
        pl.col("day").cast(pl.Date),
        pl.col("colour").cast(pl.Categorical),
        pl.when(pl.col("id") > 500).then("flag"),
        pl.when(pl.col("id") % 100 > 0).then(pl.col("four").cast(pl.Float64)),
    )
    table.write_parquet("whole.parquet")
    (tmp_path / "rows" / "later").mkdir(parents=True)
    for name, start, stop in [("a", 0, 400), ("b", 400, 400), ("c", 400, 3000), ("later/d", 3000, 6000)]:
        table[start:stop].write_parquet(f"rows/{name}.parquet")
    (tmp_path / "rows" / "_SUCCESS").touch()
    return tmp_path


@pytest.mark.usefixtures("folder")
@pytest.mark.parametrize(
    "flags",
    [
        "--model tree --max-bins 50 --max-depth 6 --class-weight 30=2 --text few --missing grey",
        "--model boosting --n-estimators 2 --task regression --ignore a",
        "--model forest --n-estimators 3 --max-depth 4",
    ],
)
def test_the_command_fits_a_folder_as_it_would_one_file(client, monkeypatch, flags):
    monkeypatch.setattr("hornbeam.cli.folder_training._CELLS_A_PIECE", 20_000)
    monkeypatch.setattr("hornbeam.cli.folder_training._SAMPLED_PIECES", 2)
    printed = run(f"fit rows --target four {flags} --scheduler {client.scheduler.address} -o a.hb").stdout
    local = run(f"fit whole.parquet --target four {flags} --no-score -o b.hb").stdout
    assert_same_model(hb.load("a.hb"), hb.load("b.hb"))
    (task,) = (line for line in local.splitlines() if line.startswith("Task"))
    assert task in printed


def test_the_commands_score_a_folder_as_they_would_one_file(client, folder):
    there = f"--scheduler {client.scheduler.address}"
    run("fit whole.parquet --target four --model tree --max-depth 4 --no-score -o m.hb")
    run(f"predict m.hb rows --keep id --proba {there} -o scored/")
    run("predict m.hb whole.parquet --keep id --proba -o scored.parquet")
    assert pl.read_parquet("scored/**/*.parquet").equals(pl.read_parquet("scored.parquet"))
    found, expected = (
        run(f"evaluate m.hb {data} --json").stdout for data in (f"rows {there}", "whole.parquet")
    )
    assert json.loads(found) == json.loads(expected)

    assert "scored exists" in refusal(f"predict m.hb rows {there} -o scored")
    assert "inside the input" in refusal(f"predict m.hb rows {there} -o rows/out")
    pl.DataFrame({"a": [1]}).write_parquet("rows/z.parquet")
    before = set(folder.iterdir())
    assert "z.parquet: The table has no column" in refusal(f"predict m.hb rows {there} -o again")
    assert set(folder.iterdir()) == before
    assert "only one has the column 'b'" in refusal(f"fit rows --target four {there}")


@pytest.mark.usefixtures("folder")
def test_the_command_starts_workers_of_its_own():
    assert (
        "DecisionTreeClassifier: 2 leaves"
        in run("fit rows --target four --model tree --max-depth 1 --workers 1").stdout
    )


@pytest.mark.usefixtures("folder")
def test_the_commands_refuse_what_a_cluster_cannot_do(client):
    assert "needs --workers or --scheduler" in refusal("fit rows --target four")
    assert "not both" in refusal(f"fit rows --target four --workers 1 --scheduler {client.scheduler.address}")
    assert "rows/_SUCCESS is neither" in refusal("fit rows/_SUCCESS --target four --workers 1")
    assert "C45Classifier is not supported" in refusal("fit rows --target four --workers 1 --model c45")
    assert "--validation is not" in refusal("fit rows --target four --workers 1 --validation whole.parquet")
    assert "name it with -o" in refusal("predict whole.parquet rows --workers 1")
    assert "--pruning pre-pruning is not supported on a cluster. Use none or cv or" in refusal(
        f"fit rows --target four --pruning pre-pruning --scheduler {client.scheduler.address}"
    )


@pytest.mark.usefixtures("folder")
def test_the_commands_default_tree_is_pruned_and_says_how(client, monkeypatch):
    command = f"fit rows --target four --scheduler {client.scheduler.address} -o a.hb"
    assert "Pruning: by 10-fold cross-validation." in run(command).stdout
    run("fit whole.parquet --target four --max-bins 255 --no-score -o b.hb")
    assert_same_model(hb.load("a.hb"), hb.load("b.hb"))
    monkeypatch.setattr(cluster_trees, "_MOST_ROWS_FETCHED", 500)
    printed = run(command).stdout
    assert f"Pruning: by the error on {hb.Model.load('a.hb').history.cv_rows} held-out rows" in printed


def test_lower_holds_though_workers_read_some_columns_at_a_time(client, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pl.DataFrame({"owns": ["No", "no", "YES", "yes"] * 5, "y": [0, 0, 1, 1] * 5}).write_parquet("t.parquet")
    there = f"--scheduler {client.scheduler.address}"
    assert "owns = yes: 1" in run(f"fit t.parquet --target y --model tree --lower Owns {there}").stdout
