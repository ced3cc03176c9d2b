"""SHAP values against their definition."""

import functools
import itertools
import math

import numpy as np
import pytest
import scipy.sparse
from awkward import chain, mixed, penguins, strange

import hornbeam as hb
from hornbeam.model.tree import SPREAD, STOP, branch_of
from hornbeam.serve.predictor import weighted_median


def expectation(tree, values, cells, known, index=0):
    """A tree's mean value for a row of which only some columns are known."""
    node, children = tree.nodes.view(np.recarray)[index], tree.children(index)
    if not children:
        return values[index]
    branch = (
        branch_of(node, tree.pairs.view(np.recarray), cells[node.column]) if node.column in known else SPREAD
    )
    if branch == STOP:
        return values[index]
    if branch != SPREAD:
        return expectation(tree, values, cells, known, children[branch])
    shares = tree.nodes["weight"][children] / node.weight
    return shares @ [expectation(tree, values, cells, known, child) for child in children]


def worth(model, cells, known):
    ensemble = model.ensemble
    means = [
        expectation(tree, model.as_votes(tree.values) if ensemble.votes else tree.values, cells, known)
        for tree in ensemble.trees
    ]
    if ensemble.combination == "median":
        return weighted_median(np.transpose(means), ensemble.weights)
    scores = ensemble.base.copy()
    for index, mean in enumerate(means):
        scores[ensemble.scores_of(index)] += ensemble.weights[index] * mean
    return scores


def brute_force(model, row):
    cells, n = model.predictor.row_encoder.encode(row), len(model.schema.columns)
    sets = [frozenset(known) for size in range(n + 1) for known in itertools.combinations(range(n), size)]
    worths = {known: worth(model, cells, known) for known in sets}
    return [
        sum(
            (worths[known | {j}] - worths[known]) / (n * math.comb(n - 1, len(known)))
            for known in sets
            if j not in known
        )
        for j in range(n)
    ]


def brute_force_interactions(model, row):
    cells = model.predictor.row_encoder.encode(row)
    n = len(cells)
    worths = functools.cache(lambda known: worth(model, cells, known))
    found = np.zeros((n, n, len(model.ensemble.base)))
    for i, j in itertools.combinations(range(n), 2):
        for size in range(n - 1):
            for known in map(frozenset, itertools.combinations(set(range(n)) - {i, j}, size)):
                together = worths(known | {i, j}) - worths(known | {i}) - worths(known | {j}) + worths(known)
                found[[i, j], [j, i]] += together / (2 * (n - 1) * math.comb(n - 2, size))
    found[range(n), range(n)] = brute_force(model, row) - found.sum(axis=1)
    return found


def fitted(estimator, seed, n_classes=3, weighted=False):
    X, classes, numbers = mixed(seed, n_classes=n_classes)
    weights = np.random.default_rng(seed).random(len(X)) + 0.1 if weighted else None
    return estimator.fit(X, classes if hasattr(estimator, "predict_proba") else numbers, weights)


MODELS = {
    "tree": lambda: hb.DecisionTreeClassifier(max_depth=5),
    "one against the rest": lambda: hb.DecisionTreeRegressor(max_depth=5, categorical_split="one_vs_rest"),
    "medians": lambda: hb.DecisionTreeRegressor(max_depth=3, criterion="absolute_error"),
    "id3": lambda: hb.ID3Classifier(max_depth=3),
    "c45": lambda: hb.C45Classifier(pruning=None, max_depth=3),
    "forest": lambda: hb.RandomForestClassifier(3, max_depth=3, random_state=0),
    "votes": lambda: hb.ExtraTreesClassifier(3, max_depth=3, voting="hard", random_state=0),
    "boosting": lambda: hb.GradientBoostingRegressor(n_estimators=3, min_samples_leaf=10),
    "boosted classes": lambda: hb.GradientBoostingClassifier(n_estimators=2),
    "median of trees": lambda: hb.AdaBoostRegressor(n_estimators=5, random_state=0),
}


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("seed", [0, 1])
def test_values_equal_brute_force(name, seed):
    estimator, rows = fitted(MODELS[name](), seed, n_classes=2 + seed, weighted=bool(seed)), strange(seed, 18)
    expected = np.array([brute_force(estimator.model_, row) for row in rows.to_dict("records")])
    found = estimator.shap_values(rows)
    np.testing.assert_allclose(found.reshape(expected.shape), expected, atol=1e-13)
    assert np.abs(found).max() > 0.01


@pytest.mark.parametrize("name", MODELS)
def test_interactions_equal_brute_force(name):
    estimator = fitted(MODELS[name](), 1, weighted=True)
    rows = strange(1, 41)
    expected = np.array(
        [brute_force_interactions(estimator.model_, row) for row in rows[::8].to_dict("records")]
    )
    found = estimator.shap_interaction_values(rows)[::8]
    np.testing.assert_allclose(found.reshape(expected.shape), expected, atol=1e-13)
    assert np.abs(found[:, *np.triu_indices(rows.shape[1], 1)]).max() > 1e-3


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize(
    ("estimator", "method"),
    [
        (hb.CARTClassifier(cv=3), "predict_proba"),
        (hb.C45Classifier(), "predict_proba"),
        (hb.ID3Classifier(), "predict_proba"),
        (hb.RandomForestRegressor(5), "predict"),
        (hb.BaggingClassifier(hb.C45Classifier(), 5), "predict_proba"),
        (hb.BaggingClassifier(hb.C45Classifier(), 5, voting="hard"), "predict_proba"),
        (hb.AdaBoostClassifier(n_estimators=5), "decision_function"),
        (hb.AdaBoostClassifier(hb.C45Classifier(max_depth=2), n_estimators=5), "decision_function"),
        (hb.AdaBoostRegressor(n_estimators=9), "predict"),
        (hb.GradientBoostingClassifier(n_estimators=5), "decision_function"),
        (hb.GradientBoostingRegressor(n_estimators=5, loss="quantile"), "predict"),
    ],
    ids=str,
)
def test_values_add_up_to_the_prediction(estimator, method, n_classes):
    rows, estimator = strange(2), fitted(estimator.set_params(random_state=0), 2, n_classes)
    found, predicted = estimator.shap_values(rows), getattr(estimator, method)(rows)
    assert found.shape == (*rows.shape, *predicted.shape[1:])
    np.testing.assert_allclose(found.sum(axis=1) + estimator.expected_value_, predicted, atol=1e-12)
    interactions = estimator.shap_interaction_values(rows)
    for axis in (1, 2):
        np.testing.assert_allclose(interactions.sum(axis=axis), found, atol=1e-12)


def test_poisson_values_add_up_to_the_logarithm():
    X, _, y = mixed(0)
    model = hb.GradientBoostingRegressor(n_estimators=5, loss="poisson").fit(X, np.exp(y))
    np.testing.assert_allclose(
        np.exp(model.shap_values(X).sum(axis=1) + model.expected_value_), model.predict(X)
    )


def test_several_outputs():
    X, classes, numbers = mixed(0)
    model = hb.RandomForestRegressor(3).fit(X, np.column_stack([classes, numbers]))
    np.testing.assert_allclose(
        model.shap_values(X).sum(axis=1) + model.expected_value_, model.predict(X), atol=1e-12
    )
    model = hb.DecisionTreeClassifier().fit(X, np.column_stack([classes, numbers > 2]))
    for found, start, predicted in zip(
        model.shap_values(X), model.expected_value_, model.predict_proba(X), strict=True
    ):
        np.testing.assert_allclose(found.sum(axis=1) + start, predicted, atol=1e-12)


@pytest.mark.parametrize("depth", [100, 300])
def test_a_deep_path_of_distinct_columns_loses_no_digits(depth):
    X = np.vstack([np.eye(depth), np.zeros((depth, depth))])
    model = hb.DecisionTreeRegressor().fit(X, np.append(1 + np.arange(depth) / depth / 100, np.zeros(depth)))
    assert model.get_depth() == depth
    rows = np.vstack([X[depth - 20 : depth + 1], np.ones(depth)])
    found = model.shap_values(rows)
    np.testing.assert_allclose(
        found.sum(axis=1) + model.expected_value_, model.predict(rows), rtol=0, atol=1e-11
    )


def test_the_deepest_and_the_smallest_tree():
    X, y = chain()
    found = hb.DecisionTreeRegressor().fit(X, y).shap_values(X[::99])
    np.testing.assert_allclose(found[:, 0], y[::99] - 0.5)
    stump = hb.DecisionTreeRegressor().fit([[1, 2], [3, 4]], [7, 7])
    assert (stump.shap_values([[0, 0]]).tolist(), stump.expected_value_) == ([[0, 0]], 7)


def test_any_form_of_table_and_any_threads_give_the_same_bits():
    X = np.random.default_rng(0).poisson(0.5, (70, 6)).astype(float)
    model = hb.RandomForestRegressor(4, random_state=0, n_jobs=1).fit(X, X[:, 0] * X[:, 1])
    found = model.shap_values(X)
    for form in (scipy.sparse.csr_matrix(X), X.astype(np.float32), X.tolist()):
        np.testing.assert_array_equal(model.set_params(n_jobs=3).shap_values(form), found)
    assert model.shap_values(X[:0]).shape == (0, 6)
    assert model.shap_interaction_values(X[:0]).shape == (0, 6, 6)


def test_a_median_of_trees_on_many_columns_is_refused_with_the_reason():
    random = np.random.default_rng(0)
    X = random.random((200, 30))
    model = hb.AdaBoostRegressor(n_estimators=20, random_state=0).fit(X, random.random(200))
    with pytest.raises(ValueError, match=r"median of its trees.*limit is 16 columns"):
        model.shap_values(X)
    assert "It comes from tree" in repr(model.explain(X[0]))


def test_the_shap_package_agrees():
    shap = pytest.importorskip("shap")
    X, y = penguins()
    numbers = X.select_dtypes("number").dropna().astype(np.float32)
    forest = hb.RandomForestClassifier(5, random_state=0).fit(numbers, y[numbers.index])
    theirs = shap.TreeExplainer(forest.to_sklearn(numbers))
    np.testing.assert_allclose(forest.shap_values(numbers), theirs.shap_values(numbers), atol=1e-9)
    np.testing.assert_allclose(
        forest.shap_interaction_values(numbers), theirs.shap_interaction_values(numbers), atol=1e-9
    )
