"""Edited trees, against the learners' own trees and against counting by hand."""

import datetime as dt
import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from awkward import mixed, penguins, strange
from kinds import outputs

import hornbeam as hb
from hornbeam.learn.editing.rows import read_edit_rows
from hornbeam.learn.editing.surgery import without_idle_splits

X, CLASSES, NUMBERS = mixed(0, 400)
EVENTS = CLASSES == 2
COUNTS = np.random.default_rng(0).poisson(np.exp(NUMBERS / 2))
WEIGHTS = np.random.default_rng(1).integers(0, 4, len(X)) / 2

TREES = {
    "cart": (hb.CARTClassifier(), EVENTS),
    "entropy": (hb.DecisionTreeClassifier(criterion="entropy", max_depth=4), CLASSES),
    "balanced": (hb.CARTClassifier(class_weight="balanced"), EVENTS),
    "costs": (hb.CARTClassifier(cost_matrix={(True, False): 5}), EVENTS),
    "monotonic": (hb.DecisionTreeClassifier(max_depth=5, monotonic_cst={"count": 1, "size": 1}), EVENTS),
    "means": (hb.CARTRegressor(), NUMBERS),
    "medians": (hb.DecisionTreeRegressor(criterion="absolute_error", max_depth=4), NUMBERS),
    "bounded": (hb.DecisionTreeRegressor(max_depth=5, monotonic_cst={"count": -1}), NUMBERS),
    "poisson": (hb.CARTRegressor(criterion="poisson"), COUNTS),
    "outputs": (hb.DecisionTreeRegressor(max_depth=3), np.column_stack([NUMBERS, COUNTS])),
    "labels": (hb.DecisionTreeClassifier(max_depth=3), np.column_stack([CLASSES, EVENTS])),
    "id3": (hb.ID3Classifier(max_depth=3), CLASSES),
    "c45": (hb.C45Classifier(subtree_raising=False), CLASSES),
}
every_tree = pytest.mark.parametrize("kind", TREES)


def fitted(kind, weights=None):
    estimator, y = TREES[kind]
    return type(estimator)(**estimator.get_params()).fit(X, y, weights), y


def tree_of(model):
    return model.model_.ensemble.trees[0]


def reloaded(model):
    file = io.BytesIO()
    model.save(file)
    return hb.load(io.BytesIO(file.getvalue()))


def assert_alike(a, b):
    a, b = tree_of(a), tree_of(b)
    assert a.node_count == b.node_count
    for field in ("column", "threshold", "n_rows", "weight", "impurity", "saw_missing", "missing_branch"):
        np.testing.assert_allclose(
            a.nodes[field][a.preorder], b.nodes[field][b.preorder], atol=1e-9, err_msg=field
        )
    np.testing.assert_allclose(a.values[a.preorder], b.values[b.preorder], atol=1e-9)
    np.testing.assert_allclose(a.counts.totals[a.preorder], b.counts.totals[b.preorder], atol=1e-9)


@every_tree
@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
def test_a_refit_on_the_training_rows_changes_nothing(kind, weights):
    model, y = fitted(kind, weights)
    assert model.get_n_leaves() > 2
    assert_alike(model.refit(X, y, weights), model)


@every_tree
def test_growing_the_root_again_is_the_fit(kind):
    model, y = fitted(kind)
    assert_alike(model.collapse(0).grow(0, X, y), model)


@every_tree
def test_the_first_candidate_is_the_learners_choice(kind):
    model, y = fitted(kind)
    best = model.candidates(0, X, y)[0]["column"]
    assert best == X.columns[tree_of(model).nodes["column"][0]]
    assert_alike(
        model.split(0, X, y, best), model.collapse([child.id for child in model.nodes() if child.depth == 1])
    )


@every_tree
def test_an_edited_tree_is_an_ordinary_model(kind):
    model, y = fitted(kind)
    before = model.predict(X)
    edited = (
        reloaded(model).split(1, X, y, "count", 2).split(0, X, y, "shape", ["flat"]).grow(2, X, y, "size")
    )
    assert np.array_equal(model.predict(X), before)
    new = strange(0)
    for candidate in (
        edited,
        edited.round_thresholds(X, y, 3),
        model.refit(new, y[: len(new)]),
        model.refit(X[:3], y[:3]),
    ):
        module = {}
        exec(candidate.to_python(), module)
        predicted = candidate.predict(new)
        assert np.array_equal(reloaded(candidate).predict(new), predicted)
        np.testing.assert_allclose([module["predict"](row) for row in new.to_dict("records")], predicted)
        assert candidate.prune(leaves=2).get_n_leaves() <= 2
        assert "cv_error" not in candidate.pruning_table()[0]
        assert candidate.model_.grown is None
        assert candidate.plot().svg
        if np.ndim(y) == 1:
            total = candidate.shap_values(new).sum(axis=1) + candidate.expected_value_
            np.testing.assert_allclose(total, outputs(candidate, new), atol=1e-9)
            assert candidate.segments()["rows"].sum() == pytest.approx(candidate.nodes()[0].n_rows)


def test_the_counts_are_those_of_the_rows():
    model, y = fitted("balanced")
    edited = model.split(1, X, y, "size", 0.25).round_thresholds(X, y, 1, exclude="size")
    table = edited.segments()
    reached = edited.apply(X)
    assert table["rows"].to_list() == [np.sum(reached == leaf) for leaf in table["segment"]]
    assert table["events"].to_list() == [y[reached == leaf].sum() for leaf in table["segment"]]


def test_candidates_gain_what_the_best_threshold_does():
    model, y = fitted("means")
    inside = model.decision_path(X)[:, 1].toarray().ravel() > 0
    counts, y_here = X["count"].to_numpy()[inside], y[inside]
    left = [counts <= cut for cut in np.unique(counts)[:-1]]
    after = [side.mean() * y_here[side].var() + (~side).mean() * y_here[~side].var() for side in left]
    found = model.candidates(1, X, y)
    (row,) = (row for row in found if row["column"] == "count")
    side = left[np.argmin(after)]
    assert row["gain"] == pytest.approx(y_here.var() - min(after))
    assert (row["rows"], row["other_rows"], row["mean"]) == (
        side.sum(),
        (~side).sum(),
        pytest.approx(y_here[side].mean()),
    )
    assert np.all(np.diff([row["gain"] - row["penalty"] for row in found]) <= 0)


def test_an_id_is_not_the_best_candidate():
    with_id = X.assign(name=[f"n{row}" for row in range(len(X))])
    assert hb.CARTClassifier().fit(with_id, EVENTS).candidates(0, with_id, EVENTS)[-1]["column"] == "name"


def test_splits_on_each_kind_of_column():
    table = pd.DataFrame(
        {
            "day": [dt.date(2025, 1, 1 + row % 20) for row in range(40)],
            "grade": pd.Categorical(list("LMH" * 14)[:40], list("LMH"), ordered=True),
            "flag": np.arange(40) % 4 == 0,
            "code": pd.Categorical(np.arange(40) % 5),
            "gap": np.where(np.arange(40) < 5, np.nan, np.arange(40)),
            "kind": ["a", "b", None, "c"] * 10,
        }
    )
    y = np.arange(40) % 2
    model = reloaded(hb.DecisionTreeClassifier(max_depth=1).fit(table, y).collapse(0))
    for column, at, passes in [
        ("day", dt.date(2025, 1, 7), table["day"] <= dt.date(2025, 1, 7)),
        ("day", "2025-01-07", table["day"] <= dt.date(2025, 1, 7)),
        ("grade", "M", table["grade"] <= "M"),
        ("grade", ["L"], table["grade"] == "L"),
        ("grade", ["H", "M"], table["grade"] == "L"),
        ("flag", True, ~table["flag"]),
        ("code", [1, 3], table["code"].isin([1, 3])),
        ("gap", [None], table["gap"].notna()),
        ("gap", [20, None], ~(table["gap"] > 20)),
        ("kind", "b", table["kind"] == "b"),
        ("kind", ["b", None], ~table["kind"].isin(["a", "c"])),
        (5, ["a"], ~table["kind"].isin(["b", "c"])),  # The rows that lack a kind have the class of "a".
    ]:
        edited = reloaded(model.split(0, table, y, column, at))
        assert np.array_equal(edited.apply(table) == 1, passes), (column, at)


def test_a_loaded_model_takes_back_the_order_of_an_unused_column():
    table = pd.DataFrame({"x": np.arange(30), "size": ["S", "M", "L"] * 10})
    y = table["x"] > 9
    model = reloaded(hb.DecisionTreeClassifier(ordered_features={"size": ["S", "M", "L"]}).fit(table, y))
    assert np.array_equal(model.split(0, table, y, "size", "M").apply(table) == 1, table["size"] != "L")


@pytest.mark.parametrize(
    "estimator", [hb.DecisionTreeClassifier(categorical_split="one_vs_rest"), hb.C45Classifier()]
)
def test_new_categories_keep_their_way_and_can_be_split_on(estimator):
    model = estimator.fit(X, CLASSES)
    new = strange(1, 300)
    y = CLASSES[:300]
    wider = read_edit_rows(model.model_, model.fit_plan(), new, y, None, None, None, all_columns=True).model
    assert "teal" in wider.schema.levels[2]
    assert np.array_equal(wider.predict_proba(strange(2, 300)), model.predict_proba(strange(2, 300)))
    edited = model.split(0, new, y, "colour", ["teal", None])
    assert np.array_equal(edited.apply(new) == 1, (new["colour"] == "teal") | new["colour"].isna())


def test_arrays_and_sparse_matrices():
    matrix = np.random.default_rng(0).normal(size=(200, 4)).clip(0)
    y = matrix[:, 1] + matrix[:, 2]
    model = hb.DecisionTreeRegressor(max_depth=3).fit(matrix, y)
    assert_alike(model.grow(1, scipy.sparse.csr_matrix(matrix), y, [1]), model.grow(1, matrix, y, ["x1"]))


def test_growing_leaves_out_columns_and_keeps_within_the_limits():
    model = hb.DecisionTreeRegressor(max_leaf_nodes=9, max_depth=4, min_samples_leaf=0.04).fit(X, NUMBERS)
    grown = model.grow(1, X, NUMBERS, exclude=["count", "colour"])
    tree = tree_of(grown)
    below = tree.preorder[1 : tree.ids[2]]
    assert set(tree.nodes["column"][below[~tree.is_leaf[below]]]) <= {0, 3}
    assert grown.get_n_leaves() == 9
    assert grown.get_depth() <= 4
    assert tree.nodes["n_rows"].min() >= 16


def test_a_split_against_the_direction_keeps_the_constraint():
    model, y = fitted("bounded")
    edited = model.split(0, X, y, "count", 0).grow(2, X, y)
    by_count = [edited.predict(X.assign(count=count)) for count in range(7)]
    assert np.all(np.diff(by_count, axis=0) <= 1e-12)


def test_a_tree_of_rates():
    random = np.random.default_rng(0)
    years = random.uniform(0.1, 2, len(X))
    claims = random.poisson(years * np.where(X["shape"] == "flat", 0, 1 + X["count"]))
    model = hb.CARTRegressor(criterion="poisson").fit(X, claims, WEIGHTS, exposure=years)
    rows = {"X": X, "y": claims, "sample_weight": WEIGHTS, "exposure": years}
    assert_alike(model.refit(**rows), model)
    assert_alike(model.grow(0, **rows), model)
    assert model.candidates(0, **rows)[0]["rate"] == 0
    assert len(model.stability(**rows, n_resamples=2).leaves) == 2
    edited = reloaded(model.split(model.segments()["segment"][-1], **rows, column="size", at=0))
    table = edited.segments()
    reached = np.where(WEIGHTS > 0, edited.apply(X), -1)
    np.testing.assert_allclose(table["exposure"], [years[reached == leaf].sum() for leaf in table["segment"]])
    assert table["events"].to_list() == [claims[reached == leaf].sum() for leaf in table["segment"]]
    assert edited.predict(X).min() > 0
    with pytest.raises(ValueError, match="need their exposure"):
        model.refit(X, claims)
    with pytest.raises(ValueError, match="need their exposure"):
        model.prune(validation=(X, claims))
    in_days = model.prune(validation=(X, claims * 365), exposure=years * 365)
    assert_alike(in_days, model.prune(validation=(X, claims), exposure=years))


def test_a_small_tree_is_searched_again():
    model = hb.SmallTreeClassifier(max_leaf_nodes=6).fit(X, EVENTS)
    assert_alike(model.collapse(0).grow(0, X, EVENTS), model)
    assert_alike(model.refit(X, EVENTS), model)
    best = model.candidates(0, X, EVENTS)[0]["column"]
    assert best not in model.grow(0, X, EVENTS, exclude=best).to_text()
    assert model.split(0, X, EVENTS, best).grow(1, X, EVENTS).get_n_leaves() <= 6
    assert model.stability(X, EVENTS, n_resamples=2, leaves=4).leaves.max() <= 4


@pytest.mark.parametrize("name", ["CARTClassifier", "C45Classifier", "DecisionTreeRegressor"])
def test_a_file_of_version_one_is_edited(name):
    saved = Path(__file__).parents[1] / "saved"
    model = hb.load(saved / f"{name}.model")
    rows = hb.read_table(saved / "rows.csv")
    y = model.predict(rows)
    assert model.refit(rows, y).nodes()[0].n_rows == len(rows)
    assert model.split(0, rows, y, model.candidates(0, rows, y)[0]["column"]).get_depth() == 1


def test_rounding():
    table, y = penguins()
    model = hb.CARTClassifier().fit(table, y).split(1, table, y, "year", 2007)
    with pytest.warns(UserWarning, match="took out splits .* 'year'"):
        rounded = model.round_thresholds(table, y)
    thresholds = [value for value in tree_of(rounded).nodes["threshold"].tolist() if np.isfinite(value)]
    assert thresholds == [float(f"{value:.2g}") for value in thresholds]
    assert rounded.segments()["rows"].min() > 0
    assert "year <= 2007" in model.round_thresholds(table, y, 3, exclude="year").to_text()


@pytest.mark.parametrize("estimator", [hb.DecisionTreeClassifier(random_state=0), hb.ID3Classifier()])
def test_taking_out_idle_splits_moves_no_row(estimator):
    """A few of the rows leave long runs of splits idle, and whole branches empty."""
    few = X[:40]
    counted = estimator.fit(X, CLASSES).refit(few, CLASSES[:40]).model_
    (tree,) = counted.ensemble.trees
    kept = without_idle_splits(tree)
    shorter = hb.Model.checked(counted.schema, counted.outputs, counted.with_tree(kept).ensemble)
    assert kept.node_count < tree.node_count / 2
    assert np.array_equal(shorter.predict_proba(few), counted.predict_proba(few))
    for split in np.flatnonzero(~kept.is_leaf):
        assert np.count_nonzero(kept.nodes["weight"][kept.children(split)]) != 1


def test_the_event_and_the_shrinkage_stay():
    model, y = fitted("cart")
    model.model_ = model.model_.with_event(False)
    edited = model.split(1, X, y, "count").prune(validation=(X, y))
    assert edited.shrinkage_ == model.shrinkage_ > 0
    assert edited.segments()["events"].sum() == np.sum(~y)
    assert not hasattr(edited, "cv_errors_")


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda model, y: model.collapse(999), "node must be a node's number, from 0 to"),
        (lambda model, y: model.candidates(-1, X, y), "not -1"),
        (lambda model, y: model.split(0, X, y, "colr"), "nearest name is 'colour'"),
        (lambda model, y: model.split(0, X, y, "colour", ["teal"]), "no category 'teal'. It has 'blue'"),
        (lambda model, y: model.split(0, X, y, "count", 99), "all of the node's 400 rows one way"),
        (lambda model, y: model.split(0, X, y, "count", "few"), "at is 'few'"),
        (lambda model, y: model.split(0, X, y, "count", [1, 2]), "one threshold"),
        (lambda model, y: model.split(0, X.assign(count=1), y, "count"), "No split of column 'count'"),
        (lambda model, y: model.grow(0, X, y, X.columns), "leaves no column"),
        (lambda model, y: model.round_thresholds(X, y, 0), "digits must be"),
        (lambda model, y: model.refit(X, np.where(np.arange(400) == 7, 5, y)), "y is 5 in row 7"),
        (lambda model, y: model.fit(X, y, WEIGHTS).split(0, X, y, "size"), "Give sample_weight"),
    ],
)
def test_refusals(edit, message):
    with pytest.raises(ValueError, match=message):
        edit(*fitted("entropy"))


def test_stability_tells_a_firm_split_from_a_chance_one():
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(500, 4)), columns=["firm", "a", "b", "c"])
    table["kind"] = random.choice(["p", "q"], 500)
    y = 5 * (table["firm"] > 0.5) + 2 * (table["kind"] == "p") + random.normal(size=500)
    model = hb.DecisionTreeRegressor(max_depth=3, random_state=0).fit(table, y)
    found = model.stability(table, y, n_resamples=20)
    root, second, third, *_ = found.splits
    assert (root["chosen"], second["chosen"]) == (1, 1)
    assert 0.4 < float(root["low"]) <= float(root["high"]) < 0.6
    assert third["chosen"] < 0.8
    assert third["instead"]
    assert found.columns[0] == {"column": "firm", "used": 1, "at_root": 1, "in_tree": True}
    assert repr(found) == repr(model.set_params(n_jobs=1).stability(table, y, n_resamples=20))
    assert set(model.stability(table, y, n_resamples=3, leaves=4).leaves) == {4}
    assert model.stability(table, y, n_resamples=3, exclude="firm").splits[0]["instead"] == "kind"


@every_tree
def test_stability_of_every_kind(kind):
    model, y = fitted(kind)
    found = reloaded(model).stability(X, y, n_resamples=3, groups=np.arange(len(X)) // 4)
    assert len(found.leaves) == 3
    assert sum(row["at_root"] for row in found.columns) == pytest.approx(1)
    assert "Upper splits" in found._repr_html_()
