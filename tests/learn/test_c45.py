"""What is C4.5's own: agreement with J48, fractional rows, raising, and columns of many categories."""

import numpy as np
import pandas as pd
import pytest
from shared_data import DATA, load, needs_data, reference

import hornbeam as hb

J48_SETS = sorted(path.stem for path in (DATA / "reference" / "j48").glob("*.json")) or ["none"]
J48_OPTIONS = {"pruned": {}, "unpruned": {"pruning": None}, "pruned_no_raising": {"subtree_raising": False}}


def merge_close_values(values):
    """J48 never cuts between values that are within 0.00001 of each other."""
    levels = np.unique(values)
    apart = np.append(True, levels[:-1] + 1e-5 < levels[1:])
    return levels[apart][np.cumsum(apart) - 1][np.searchsorted(levels, values)]


def noisy_table(n_rows, seed=0):
    random = np.random.default_rng(seed)
    X = pd.DataFrame({"a": random.normal(size=n_rows), "b": random.choice(list("pqr"), n_rows)})
    X["c"] = random.normal(size=n_rows)
    return X, X.a + (X.b == "p") + X.c / 2 + random.normal(size=n_rows) * 0.7 > 0.3


@needs_data
@pytest.mark.parametrize("name", J48_SETS)
def test_grows_the_trees_of_j48(name):
    (X, y), j48 = load(name), reference(f"j48/{name}.json")
    for key, options in J48_OPTIONS.items():
        model = hb.C45Classifier(**options).fit(X, y)
        np.testing.assert_allclose(model.predict_proba(X), j48[key]["proba"], atol=5.1e-5)
        assert (model.get_n_leaves(), model.tree_.node_count) == (j48[key]["leaves"], j48[key]["size"])
        waiting = [j48[key]["tree"]]
        for node in model.nodes():
            theirs = waiting.pop()
            waiting += reversed(theirs.get("children", []))
            assert node.column == theirs.get("feature")
            assert node.threshold == pytest.approx(theirs.get("threshold"), abs=1e-5)
            assert list(node.counts.values()) == pytest.approx(theirs["class_weights"], abs=1e-6)


@needs_data
@pytest.mark.parametrize("name", J48_SETS)
def test_predicts_held_out_rows_as_j48_does(name):
    (X, y), folds = load(name), np.array(reference("folds.json")[name])
    expected = np.array(sorted(set(y)))[reference(f"j48/{name}.json")["cv"]["predicted"]]
    if name == "segment":  # Or 3 of its 2,310 rows differ.
        X = X.apply(merge_close_values)
    for fold in range(5):
        model = hb.C45Classifier().fit(X[folds != fold], y[folds != fold])
        assert model.predict(X[folds == fold]).tolist() == expected[folds == fold].tolist()


def test_a_row_that_lacks_the_value_is_shared_among_the_branches():
    X, y = pd.DataFrame({"c": ["a"] * 6 + ["b"] * 2 + [None]}), [0] * 6 + [1] * 3
    model = hb.C45Classifier(pruning=None).fit(X, y)
    assert [node.counts for node in model.nodes()[1:]] == [{0: 6, 1: 0.75}, {0: 0, 1: 2.25}]
    missing_and_unseen = model.predict_proba(pd.DataFrame({"c": [None, "z"]}))
    np.testing.assert_allclose(missing_and_unseen, [[2 / 3, 1 / 3]] * 2)


def test_a_category_without_rows_at_a_node_predicts_as_the_node():
    X = pd.DataFrame({"first": list("ppppp" + "q" * 9), "second": list("aabbb" + "aaabbbccc")})
    model = hb.C45Classifier(pruning=None).fit(X, [0, 0, 1, 1, 1] + [2] * 9)
    assert model.to_text().splitlines()[3] == "|   second = c: 1 (0 rows) [leaf 4]"
    np.testing.assert_allclose(model.predict_proba([["p", "c"]]), [[0.4, 0.6, 0]])


@pytest.mark.parametrize(("between", "threshold"), [(0.7, 0.7), (0.65, 0.65), (0.75, 0.6)])
def test_a_threshold_is_the_last_training_value_up_to_the_midpoint(between, threshold):
    X = pd.DataFrame({"c": list("ppppqqqq"), "x": [0.6, 0.6, 0.8, 0.8, 0.6, 0.8, between, between]})
    model = hb.C45Classifier(pruning=None).fit(X, [0, 0, 1, 1, 2, 2, 2, 2])
    assert model.nodes()[1].threshold == threshold


def test_the_textbook_variant_has_no_filter_on_the_gain():
    X = pd.DataFrame({"wide": list("aaaabbbbccccdddd"), "narrow": list("ppp" + "q" * 13)})
    y = [1, 1, 1, 1, 1, 0, 0, 0, 1, 1, 0, 0, 0, 0, 0, 0]
    plain = hb.C45Classifier(variant="textbook", pruning=None)
    assert plain.fit(X, y).nodes()[0].column == "narrow"
    assert hb.C45Classifier(pruning=None).fit(X, y).nodes()[0].column == "wide"
    assert plain.set_params(min_gain=0.4).fit(X, y).get_n_leaves() == 1


@pytest.mark.parametrize("n_rows", [1000, 8000])
@pytest.mark.parametrize("n_levels", [None, 200, 2000])
def test_ids_and_noise_of_many_levels_do_no_harm(n_rows, n_levels):
    X, y = noisy_table(n_rows + 5000)
    codes = np.random.default_rng(1).integers(0, n_levels, len(y)) if n_levels else np.arange(len(y))
    noisy = X.assign(noise=codes.astype(str))
    clean, model = (hb.C45Classifier().fit(table[:n_rows], y[:n_rows]) for table in (X, noisy))
    assert model.score(noisy[n_rows:], y[n_rows:]) >= clean.score(X[n_rows:], y[n_rows:]) - 0.005
    assert model.feature_importances_[-1] < 0.01


def test_many_levels_are_used_if_they_carry_signal_even_with_many_gaps():
    random = np.random.default_rng(0)
    codes, gaps = random.integers(0, 5000, 100_000), random.random(100_000) < 0.3
    X = pd.DataFrame({"c": np.where(gaps, None, codes.astype(str)), "x": random.normal(size=len(codes))})
    model = hb.C45Classifier().fit(X, codes % 3)
    assert model.score(X[~gaps], codes[~gaps] % 3) > 0.99
    nodes = model.nodes()
    assert sum(nodes[child].weight for child in nodes[0].children) == pytest.approx(100_000)
    np.testing.assert_allclose(model.predict_proba(X[gaps][:5]).sum(axis=1), 1)


def test_raising_works_inside_bagging():
    X, y = noisy_table(600)
    X = X.mask(np.random.default_rng(0).random(X.shape) < 0.1)
    bagged = hb.BaggingClassifier(
        hb.C45Classifier(), n_estimators=6, bootstrap=False, max_samples=0.8, random_state=0
    )
    raised = 0
    for member, rows in zip(bagged.fit(X, y).estimators_, bagged.estimators_samples_, strict=True):
        part = X.iloc[np.sort(rows)], y.iloc[np.sort(rows)]
        assert member.to_text() == hb.C45Classifier().fit(*part).to_text()
        raised += member.to_text() != hb.C45Classifier(subtree_raising=False).fit(*part).to_text()
    assert raised


@pytest.mark.parametrize("raising", [True, False])
def test_costs_keep_a_split_that_saves_no_mistake(raising):
    X, y = pd.DataFrame({"c": ["a"] * 50 + ["b"] * 50}), [0] * 80 + [1] * 20
    model = hb.C45Classifier(subtree_raising=raising)
    assert model.fit(X, y).get_n_leaves() == 1
    model.set_params(cost_matrix={(1, 0): 3}).fit(X, y)
    assert model.predict([["a"], ["b"]]).tolist() == [0, 1]
    np.testing.assert_allclose(model.predict_proba([["b"]]), [[0.6, 0.4]])


def test_size_limits_count_rows_so_a_weight_is_not_a_repeat():
    assert hb.C45Classifier().fit([[0], [1]], [0, 1], [2, 2]).get_n_leaves() == 1
    assert hb.C45Classifier().fit([[0], [0], [1], [1]], [0, 0, 1, 1]).get_n_leaves() == 2
