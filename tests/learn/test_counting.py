"""Whatever a tree was fitted by, its counts are those of its rows."""

import io

import numpy as np
import pytest

import hornbeam as hb

RNG = np.random.default_rng(0)
X = RNG.normal(size=(300, 3))
LABELS = (X[:, 0] + RNG.normal(size=300) > 1).astype(int)
NUMBERS = np.exp(X[:, 0]) + RNG.random(300)
WEIGHTS = RNG.integers(0, 4, 300) * 0.7


def reloaded(estimator):
    file = io.BytesIO()
    estimator.save(file)
    return hb.Model.load(io.BytesIO(file.getvalue()))


def check(model, index, y, times):
    """`times` is how often each row should count."""
    tree = model.ensemble.trees[index]
    leaves = model.predictor.leaves(model.read(X))[:, index]
    amounts = np.eye(2)[y] if model.outputs.classes else y[:, None]
    for leaf in np.flatnonzero(tree.is_leaf):
        here = times * (leaves == leaf)
        assert tree.counts.rows[leaf] == pytest.approx(here.sum())
        assert tree.counts.totals[leaf] == pytest.approx(here @ amounts)
    assert tree.counts.totals[0] == pytest.approx(times @ amounts)


@pytest.mark.parametrize("weights", [None, WEIGHTS])
@pytest.mark.parametrize(
    "estimator",
    [
        hb.DecisionTreeClassifier(),
        hb.DecisionTreeClassifier(max_depth=3, class_weight="balanced"),
        hb.DecisionTreeClassifier(monotonic_cst=[1, 0, 0]),
        hb.CARTClassifier(),
        hb.C45Classifier(),
        hb.AdaBoostClassifier(n_estimators=3),
        hb.CARTRegressor(),
        hb.DecisionTreeRegressor(max_depth=3, criterion="absolute_error"),
    ],
    ids=repr,
)
def test_counts_ignore_weights(estimator, weights):
    y = LABELS if hasattr(estimator, "predict_proba") else NUMBERS
    model = reloaded(estimator.fit(X, y, weights))
    check(model, -1, y, np.ones(300) if weights is None else 1.0 * (weights > 0))


@pytest.mark.parametrize("max_depth", [2, None])
@pytest.mark.parametrize("class_weight", [None, "balanced", "balanced_subsample"])
def test_a_bootstrapped_tree_counts_its_rows_or_says_that_it_counts_draws(class_weight, max_depth):
    forest = hb.RandomForestClassifier(2, max_depth=max_depth, class_weight=class_weight, random_state=0)
    model = reloaded(forest.fit(X, LABELS))
    draws = np.bincount(forest.estimators_samples_[1], minlength=300)
    drawn = model.ensemble.trees[1].counts.drawn
    assert drawn == (class_weight is None and max_depth == 2)
    check(model, 1, LABELS, draws if drawn else np.minimum(draws, 1))


@pytest.mark.parametrize("kind", [hb.C45Classifier, hb.ID3Classifier])
@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_rows_with_missing_values_are_all_counted(kind, class_weight):
    holed = np.where(np.random.default_rng(1).random(X.shape) < 0.2, np.nan, X)
    (tree,) = kind(max_depth=3, class_weight=class_weight).fit(holed, LABELS).model_.ensemble.trees
    assert tree.counts.totals[tree.is_leaf].sum(axis=0) == pytest.approx(np.bincount(LABELS))
    assert tree.counts.rows == pytest.approx(tree.counts.totals.sum(axis=1))


@pytest.mark.parametrize(("criterion", "weights"), [("squared_error", WEIGHTS), ("absolute_error", None)])
def test_a_tree_without_its_totals_does_not_guess(criterion, weights):
    fitted = hb.DecisionTreeRegressor(max_depth=3, criterion=criterion).fit(X, NUMBERS, weights)
    (tree,) = fitted.model_.ensemble.trees
    assert type(tree)(tree.nodes, tree.values, tree.pairs).counts is None
