"""Each constraint holds in every tree, and binds: a fit without it breaks it."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from hypothesis import example, given, settings
from hypothesis import strategies as st

import hornbeam as hb
from hornbeam.model.nodes import path_to

Regressor, Classifier = hb.GradientBoostingRegressor, hb.GradientBoostingClassifier
seeds = st.integers(0, 10**6)
both_growers = pytest.mark.parametrize("max_bins", [255, None])


def table(seed, n_rows=400):
    """Six columns that all matter, one of them of categories, with gaps. The weights' mean is 1."""
    random = np.random.default_rng(seed)
    values = random.integers([300, 2, 9, 40, 5, 6], size=(n_rows, 6)).astype(float)
    scaled = (values - values.mean(axis=0)) / values.std(axis=0)
    y = scaled.sum(axis=1) + scaled[:, 0] * scaled[:, 3] + random.normal(size=n_rows)
    values[random.random(values.shape) < 0.05] = np.nan
    weights = random.uniform(0.1, 2, n_rows)
    return pd.DataFrame(values, columns=list("abcdef")).astype({"f": "category"}), y, weights / weights.mean()


def sums_by_node(model, X, y, weights):
    """For each tree of a model of squared error or two classes: it, and its nodes' gradients and hessians."""
    classifies = hasattr(model, "classes_")
    stages = [p[:, 1] for p in model.staged_predict_proba(X)] if classifies else list(model.staged_predict(X))
    before = [np.full(len(y), np.average(y, weights=weights)), *stages]
    for tree, predicted in zip(model.estimators_[:, 0], before, strict=False):
        reaches = tree.decision_path(X).T
        hessians = predicted * (1 - predicted) if classifies else 1
        yield tree, reaches @ (weights * (predicted - y)), reaches @ (weights * hessians)


def paths(model):
    """The columns tested on the way to each leaf."""
    for tree in model.model_.ensemble.trees:
        for leaf in np.flatnonzero(tree.is_leaf):
            yield set(tree.nodes["column"][path_to(tree, leaf)[:-1]].tolist())


@both_growers
@settings(max_examples=10)
@given(seed=seeds, least=st.floats(3, 15))
def test_every_leaf_has_the_least_sum_of_hessians(max_bins, seed, least):
    X, y, weights = table(seed)

    def lightest(least):
        model = Classifier(4, min_child_weight=least, min_samples_leaf=1, max_bins=max_bins).fit(
            X, y > 0, weights
        )
        return min(hessians.min() for _, _, hessians in sums_by_node(model, X, y > 0, weights))

    assert lightest(0) < least <= lightest(least) + 1e-9


def test_the_hessians_of_rare_counts_are_their_expected_events():
    X, y, _ = table(0, 4000)
    counts = np.random.default_rng(0).poisson(0.02 * np.exp(y / 4))
    leaves = Regressor(1, loss="poisson", min_child_weight=10).fit(X, counts).apply(X)
    assert 10 <= np.unique(leaves, return_counts=True)[1].min() * counts.mean() < 15


@both_growers
@settings(max_examples=10)
@given(seed=seeds, least=st.floats(30, 150), l2=st.sampled_from([0, 5]))
def test_every_split_gains_the_least_gain(max_bins, seed, least, l2):
    X, y, weights = table(seed)

    def smallest(least):
        model = Regressor(
            3, min_split_gain=least, l2_regularization=l2, min_samples_leaf=5, max_bins=max_bins
        )
        gains = []
        for tree, gradients, hessians in sums_by_node(model.fit(X, y, weights), X, y, weights):
            saved = gradients**2 / (hessians + l2)
            gains += [
                saved[list(node.children)].sum() - saved[node.id] for node in tree.nodes() if node.children
            ]
        return min(gains)

    assert smallest(0) < least < smallest(least)


@settings(max_examples=10)
@given(seed=seeds, l1=st.floats(1, 60), l2=st.sampled_from([0, 5]))
def test_l1_moves_each_leafs_gradient_toward_zero(seed, l1, l2):
    X, y, weights = table(seed)
    model = Regressor(3, l1_regularization=l1, l2_regularization=l2).fit(X, y, weights)
    for tree, gradients, hessians in sums_by_node(model, X, y, weights):
        steps = -0.1 * np.sign(gradients) * np.maximum(np.abs(gradients) - l1, 0) / (hessians + l2)
        leaves = [node for node in tree.nodes() if not node.children]
        assert [leaf.prediction for leaf in leaves] == pytest.approx([steps[leaf.id] for leaf in leaves])
        assert len(leaves) > 1


@both_growers
@settings(max_examples=10)
@given(seed=seeds, count=st.integers(1, 4))
def test_a_tree_uses_only_the_columns_drawn_for_it(max_bins, seed, count):
    X, y, _ = table(seed)
    model = Regressor(12, max_features_per_tree=count, max_features=0.7, max_bins=max_bins, random_state=seed)
    used = [
        frozenset(tree.nodes["column"][~tree.is_leaf].tolist())
        for tree in model.fit(X, y).model_.ensemble.trees
    ]
    assert max(map(len, used)) == count
    assert len(set(used)) > 1


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
def test_a_tree_on_drawn_columns_is_the_tree_of_those_columns_alone(form):
    random = np.random.default_rng(0)
    X = random.integers([2, 3, 200, 5, 2, 17] * 4, size=(5000, 24)).astype(float)
    y = (X / X.std(axis=0)).sum(axis=1)
    model = Regressor(1, max_features_per_tree=5, random_state=0, n_jobs=2).fit(form(X), y)
    alone = X[:, model.model_.used_columns]
    assert np.array_equal(model.predict(X), Regressor(1).fit(alone, y).predict(alone))


@settings(max_examples=15)
@given(seed=seeds, sets=st.lists(st.sets(st.integers(0, 5), min_size=1, max_size=3), min_size=1, max_size=3))
@example(seed=0, sets=[{0, 1}, {1, 3}])
def test_the_columns_on_a_path_lie_in_one_set(seed, sets):
    X, y, _ = table(seed)
    by_name = [["abcdef"[column] for column in columns] for columns in sets]
    model = Regressor(15, interaction_cst=by_name, min_samples_leaf=5, learning_rate=0.5).fit(X, y)
    allowed = [*sets, set(range(6)).difference(*sets)]
    assert all(any(path <= columns for columns in allowed) for path in paths(model))
    assert len(model.model_.used_columns) == 6
    assert max(map(len, paths(model))) > 1
    assert np.array_equal(model.predict(X), model.set_params(interaction_cst=sets).fit(X, y).predict(X))


@pytest.mark.parametrize(("name", "most"), [("no_interactions", 1), ("pairwise", 2)])
def test_named_interactions_limit_the_columns_on_a_path(name, most):
    X, y, _ = table(0)
    assert max(map(len, paths(Regressor(10, interaction_cst=name).fit(X, y)))) == most


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"interaction_cst": [["a", "z"]]}, "'z'"),
        ({"interaction_cst": [[6]]}, "from 0 to 5"),
        ({"interaction_cst": ["a", "b"]}, "lists of columns"),
        ({"interaction_cst": "pairwise", "max_bins": None}, "interaction_cst needs binned splits"),
        ({"l1_regularization": 1, "max_bins": None}, "l1_regularization needs binned splits"),
    ],
)
def test_a_constraint_that_cannot_be_held_is_named(parameters, message):
    with pytest.raises(ValueError, match=message):
        Regressor(**parameters).fit(*table(0))


@both_growers
@pytest.mark.parametrize(
    "loss", ["squared_error", "quantile", "huber", "poisson", "gamma", "tweedie", "log_loss"]
)
@pytest.mark.filterwarnings("ignore:The model predicts the same")
@settings(max_examples=6)
@given(seed=seeds, spread=st.sampled_from([5, 24]), subsample=st.sampled_from([1.0, 0.1]))
def test_widely_spread_weights_give_a_sound_model(loss, max_bins, seed, spread, subsample):
    X, y, _ = table(seed, 60)
    weights = 10.0 ** np.random.default_rng(seed).uniform(-spread, spread, 60)
    kind, y = (
        (Classifier, np.digitize(y, [-1, 1][: 1 + seed % 2]))
        if loss == "log_loss"
        else (Regressor, np.exp(y))
    )
    model = kind(5, loss=loss, max_bins=max_bins, min_samples_leaf=1, subsample=subsample, random_state=seed)
    fitted = model.fit(X, y, weights).model_
    hb.Model.checked(fitted.schema, fitted.outputs, fitted.ensemble)
    assert np.isfinite([*model.train_score_, *model.shap_values(X).ravel()]).all()


@pytest.mark.parametrize("loss", ["squared_error", "gamma", "tweedie"])
def test_the_constraints_mean_what_lightgbms_do_once_divided_by_the_mean_weight(loss):
    random = np.random.default_rng(0)
    X = random.integers(8, size=(3000, 3)).astype(float)
    y = random.gamma(9, (1 + X.sum(axis=1)) / 200)
    weights = random.uniform(1, 9, 3000)
    theirs = {"reg_alpha": 9, "reg_lambda": 50, "min_child_weight": 700, "min_split_gain": 2}
    names = ["l1_regularization", "l2_regularization", "min_child_weight", "min_split_gain"]
    ours = dict(zip(names, np.array(list(theirs.values())) / weights.mean(), strict=True))
    objective = loss.replace("squared_error", "regression")
    peer = lightgbm.LGBMRegressor(n_estimators=5, objective=objective, verbose=-1, n_jobs=1, **theirs)
    expected = peer.fit(X, y, weights).predict(X)
    assert len(np.unique(expected)) > 20
    assert Regressor(5, loss=loss, **ours).fit(X, y, weights).predict(X) == pytest.approx(expected, rel=1e-5)


@both_growers
@pytest.mark.filterwarnings("ignore")
def test_a_target_of_one_class_is_certain(max_bins):
    X, _, weights = table(0)
    model = Classifier(3, max_bins=max_bins, early_stopping=True).fit(X, ["only"] * len(X), weights)
    assert np.array_equal(model.predict_proba(X), np.ones((len(X), 1)))


def test_sets_of_columns_come_back_from_a_file(tmp_path):
    X, y, _ = table(0)
    model = Regressor(3, interaction_cst=({0, 1}, range(2, 4))).fit(X, y)
    model.save(tmp_path / "model")
    assert np.array_equal(hb.load(tmp_path / "model").fit(X, y).predict(X), model.predict(X))
