"""scikit-learn's models, against scikit-learn itself."""

import numpy as np
import pytest
from foreign import assert_close, assert_same_leaves, classes, hard_rows, table, with_new_categories
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import ensemble, linear_model, pipeline, tree

import hornbeam as hb
from hornbeam.converters.rounding import last_at_most, last_below

FEW = {"n_estimators": 4}
MODELS = {
    "tree": tree.DecisionTreeClassifier(),
    "best first": tree.DecisionTreeRegressor(max_leaf_nodes=20),
    "pruned": tree.DecisionTreeClassifier(criterion="entropy", ccp_alpha=0.02, class_weight="balanced"),
    "extra tree": tree.ExtraTreeRegressor(max_depth=6),
    "forest": ensemble.RandomForestClassifier(**FEW, min_samples_leaf=2),
    "regression forest": ensemble.RandomForestRegressor(**FEW, max_depth=5),
    "extra trees": ensemble.ExtraTreesClassifier(**FEW, max_depth=5),
    "bagging": ensemble.BaggingClassifier(**FEW, max_features=0.6, max_samples=0.3),
    "AdaBoost": ensemble.AdaBoostClassifier(**FEW),
    "AdaBoost.R2": ensemble.AdaBoostRegressor(**FEW),
    "boosting": ensemble.GradientBoostingClassifier(**FEW, subsample=0.8),
    "from zero": ensemble.GradientBoostingRegressor(**FEW, init="zero"),
    "quantile": ensemble.GradientBoostingRegressor(**FEW, loss="quantile"),
    "histograms": ensemble.HistGradientBoostingClassifier(max_iter=4, min_samples_leaf=5),
    "poisson": ensemble.HistGradientBoostingRegressor(max_iter=4, loss="poisson"),
}


def fitted(name, X, y, n_classes=3, **parameters):
    source = MODELS[name].__sklearn_clone__().set_params(random_state=0, **parameters)
    labels = np.array(["no", "yes", "maybe"])[classes(y, n_classes)]
    return source.fit(X, labels if hasattr(source, "predict_proba") else np.exp(y / 4))


def takes_gaps(name):
    return MODELS[name].__sklearn_tags__().input_tags.allow_nan


def assert_predicts_alike(model, source, rows):
    if not hasattr(source, "classes_"):
        return assert_close(model.predict(rows), source.predict(rows))
    probabilities = source.predict_proba(rows)
    assert_close(model.predict_proba(rows), probabilities)
    clear = np.ptp(np.sort(probabilities)[:, -2:], axis=1) > 1e-9
    assert model.predict(rows)[clear].tolist() == source.predict(rows)[clear].tolist()


@pytest.mark.parametrize("name", MODELS)
@settings(max_examples=4)
@given(seed=st.integers(0, 10**6), gaps=st.booleans(), n_classes=st.integers(2, 3))
def test_every_row_takes_the_same_leaves(name, seed, gaps, n_classes):
    X, y = table(seed, 150, gaps=gaps and takes_gaps(name))
    source = fitted(name, X, y, n_classes)
    model = hb.convert(source)
    rows = hard_rows(model, X, gaps=takes_gaps(name))
    assert_predicts_alike(model, source, rows)
    if hasattr(source, "apply"):
        assert_same_leaves(model, rows, source.apply(rows))
    if hasattr(source, "feature_importances_"):
        assert_close(model.feature_importances_, source.feature_importances_, 1e-9)


@pytest.mark.parametrize("name", ["tree", "extra tree", "forest", "extra trees", "histograms", "poisson"])
def test_categories(name):
    if "categorical_features" not in MODELS[name].get_params():
        with pytest.raises(ValueError, match="could not convert string"):  # Before scikit-learn 1.10.
            fitted(name, *table(0, categories=True))
        return
    X, y = table(0, categories=True)
    source = fitted(name, X, y, 2, categorical_features=["colour", "code"])
    model = hb.convert(source)
    assert model.schema.categorical[model.used_columns].any()
    for rows in (hard_rows(model, X), with_new_categories(X)):
        assert_predicts_alike(model, source, rows)


@pytest.mark.parametrize(
    "name", ["tree", "forest", "regression forest", "boosting", "quantile", "histograms"]
)
def test_shap_values_are_those_of_the_shap_package(name):
    X, y = table(1, gaps=False)
    X = X.astype(np.float32)
    source = fitted(name, X, y, 2)
    theirs = pytest.importorskip("shap").TreeExplainer(source).shap_values(X)
    assert_close(hb.convert(source).shap_values(X), theirs, 1e-7)


def test_the_exponential_loss():
    X, y = table(2, gaps=False)
    source = fitted("boosting", X, y, 2, loss="exponential")
    assert_predicts_alike(hb.convert(source), source, X)


@pytest.mark.parametrize("kind", [tree.DecisionTreeClassifier, ensemble.RandomForestRegressor])
def test_several_outputs(kind):
    X, y = table(3)
    source = kind(max_depth=4, random_state=0).fit(X.to_numpy(), np.c_[classes(y, 2), classes(-y, 3)])
    assert_close(hb.convert(source).predict(X), source.predict(X.to_numpy()))


@given(st.floats(allow_nan=False))
def test_a_threshold_parts_the_doubles_as_rounding_them_would(threshold):
    with np.errstate(over="ignore"):
        for find, passes in [(last_at_most, np.less_equal), (last_below, np.less)]:
            limit = find(np.array([threshold]))
            rounded = np.append(limit, np.nextafter(limit, np.inf)).astype(np.float32).astype(float)
            assert passes(rounded[0], threshold) or (find is last_below and threshold == -np.inf)
            assert not passes(rounded[1], threshold) or limit == np.inf


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        (ensemble.GradientBoostingRegressor(**FEW, init=linear_model.Ridge()), r"a Ridge \(init\)"),
        (ensemble.BaggingRegressor(linear_model.Ridge(), 2), "not trees but Ridges"),
        (ensemble.IsolationForest(**FEW), "IsolationForest: it is not a tree"),
        (ensemble.RandomTreesEmbedding(**FEW), "RandomTreesEmbedding: it is not a tree"),
        (pipeline.make_pipeline(tree.DecisionTreeRegressor()), "Convert its last step"),
    ],
)
def test_what_cannot_be_expressed_is_refused_by_name(source, reason):
    with pytest.raises(ValueError, match=reason):
        hb.convert(source.fit(*table(0, gaps=False)))
