"""Conversion to scikit-learn's own trees and forests."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn.tree

import hornbeam as hb
from hornbeam.parameters.catalogue import ESTIMATORS

Y4 = [0, 0, 1, 1]
pytestmark = pytest.mark.filterwarnings("error:scikit-learn rounds")


def decimals(seed, n_rows=300):
    """Values of one decimal place, so that many lie on the thresholds."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.integers(-20, 20, (n_rows, 4)) / 10, columns=list("abcd"))
    return X.mask(rng.random(X.shape) < 0.1), X.a + X.b * X.c + rng.normal(size=n_rows)


def column(values):
    return np.array(values)[:, None]


def fitted(name, **parameters):
    X, y = decimals(0)
    estimator = getattr(hb, name)(random_state=0, **parameters)
    if "n_estimators" in estimator.get_params():
        estimator.set_params(n_estimators=6)
    labels = np.array(["low", "middle", "high"])[np.digitize(y, [-1, 1])]
    return estimator.fit(X, labels if name.endswith("Classifier") else y)


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        *((name, {}) for name in ESTIMATORS),
        ("RandomForestClassifier", {"voting": "hard", "max_depth": 3}),
        ("RandomForestClassifier", {"min_samples_leaf": 2}),
    ],
)
def test_a_converted_model_predicts_the_same(name, parameters):
    estimator, (X, _) = fitted(name, **parameters), decimals(1, 3000)
    is_boosted = "Boost" in name or "Auto" in name
    if is_boosted or name in ("ID3Classifier", "C45Classifier"):
        with pytest.raises(ValueError, match="boosted" if is_boosted else "missing value to one child"):
            estimator.to_sklearn(X)
        return
    converted = pickle.loads(pickle.dumps(estimator.to_sklearn(X)))
    assert type(converted).__module__.startswith("sklearn.")
    assert np.array_equal(converted.apply(X), estimator.apply(X))
    assert converted.feature_importances_ == pytest.approx(estimator.feature_importances_)
    if name.endswith("Classifier"):
        assert converted.predict(X).tolist() == estimator.predict(X).tolist()
        np.testing.assert_allclose(converted.predict_proba(X), estimator.predict_proba(X), rtol=1e-9)
    else:
        np.testing.assert_allclose(converted.predict(X), estimator.predict(X), rtol=1e-9, atol=1e-15)


@pytest.mark.parametrize(
    "name", ["DecisionTreeClassifier", "RandomForestClassifier", "DecisionTreeRegressor"]
)
def test_several_outputs(name):
    X, y = decimals(2)
    estimator = getattr(hb, name)(max_depth=3, random_state=0).fit(X, np.c_[y > 0, np.digitize(y, [-1, 1])])
    np.testing.assert_allclose(estimator.to_sklearn(X).predict(X), estimator.predict(X), rtol=1e-9)


def test_float32_rows_take_the_same_side_of_a_threshold():
    for low, high in np.sort(np.random.default_rng(0).normal(size=(200, 2)).astype(np.float32)):
        tree = hb.DecisionTreeClassifier().fit(column([low, high]), [0, 1])
        near = np.float32(tree.nodes()[0].threshold)
        X = column([np.nextafter(near, low), near, np.nextafter(near, high)])
        assert tree.to_sklearn(X).predict(X).tolist() == tree.predict(X).tolist()


@pytest.mark.parametrize("y", [np.arange(1500) % 2, np.zeros(1500, int)], ids=["deep", "one leaf"])
def test_whole_numbers_convert_without_a_warning(y):
    X = column(range(1500))
    assert hb.DecisionTreeClassifier().fit(X, y).to_sklearn().predict(X).tolist() == y.tolist()


def test_rounding_to_float32_is_never_silent():
    X = column(1_800_000_000 + np.arange(4))
    tree = hb.DecisionTreeClassifier().fit(X, Y4)
    with pytest.raises(ValueError, match=r"threshold 1800000001\.5 of column 'x0'"):
        tree.to_sklearn()
    with pytest.raises(ValueError, match=r"makes 2 of these rows .* the first is row 2"):
        tree.to_sklearn(X)
    with pytest.warns(UserWarning, match="rounds X to float32"):
        hb.DecisionTreeClassifier().fit(column([0.1, 0.2]), [0, 1]).to_sklearn()


@pytest.mark.parametrize(
    ("values", "parameters", "reason"),
    [
        (list("aabb"), {}, "column 'x' is a category"),
        (pd.date_range("2024-01-01", periods=4), {}, "column 'x' is a datetime"),
        (range(4), {"cost_matrix": {(0, 1): 5}}, "no cost matrix"),
    ],
)
def test_refuses_what_scikit_learn_lacks(values, parameters, reason):
    with pytest.raises(ValueError, match=reason):
        hb.DecisionTreeClassifier(**parameters).fit(pd.DataFrame({"x": values}), Y4).to_sklearn()


def test_plot_tree_accepts_it():
    figure = pytest.importorskip("matplotlib.figure").Figure()
    pytest.importorskip("matplotlib.backends.backend_agg").FigureCanvasAgg(figure)
    X = column(range(4))
    converted = hb.DecisionTreeClassifier(criterion="entropy").fit(X, Y4).to_sklearn()
    root, *_ = sklearn.tree.plot_tree(converted, ax=figure.subplots())
    assert root.get_text() == "x[0] <= 1.5\nentropy = 1.0\nsamples = 4\nvalue = [2, 2]"


@pytest.mark.parametrize("name", ["DecisionTreeRegressor", "RandomForestClassifier"])
def test_shap_accepts_it(name):
    shap, estimator, X = pytest.importorskip("shap"), fitted(name, max_depth=4), decimals(0)[0]
    explainer = shap.TreeExplainer(estimator.to_sklearn(X))
    expected = getattr(estimator, "predict_proba", estimator.predict)(X)
    assert explainer.shap_values(X).sum(axis=1) + explainer.expected_value == pytest.approx(expected)


def test_dtreeviz_accepts_it():
    dtreeviz, (X, y) = pytest.importorskip("dtreeviz"), decimals(0)
    X, y = X.fillna(0), (y > 0).astype(int)
    tree = hb.DecisionTreeClassifier(max_depth=2).fit(X, y)
    view = dtreeviz.model(tree.to_sklearn(X), X, y, feature_names=list(X), class_names=["no", "yes"])
    leaves = [node.n_rows for node in tree.nodes() if not node.children]
    assert [leaf.nsamples() for leaf in view.shadow_tree.leaves] == leaves
