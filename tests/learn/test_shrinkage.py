"""The default tree ranks risk, and its probabilities can be believed."""

import io

import numpy as np
import pytest

import hornbeam as hb


def rare_event(seed, n_rows=5000):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 5))
    return X, (rng.random(n_rows) < np.where(X[:, 0] > 1, 0.3, 0.02)).astype(int)


def graded(seed, n_rows=600):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 3))
    return X, (X[:, 0] - X[:, 1] + rng.normal(size=n_rows) > 0).astype(int)


def log_loss(model, X, y):
    return -np.log(np.maximum(model.predict_proba(X)[np.arange(len(y)), y], 1e-15)).mean()


def test_a_rare_event_gets_its_split():
    tree = hb.CARTClassifier().fit(*rare_event(0))
    assert tree.get_n_leaves() <= 3
    assert tree.predict_proba([[2, 0, 0, 0, 0], [0] * 5])[:, 1] == pytest.approx([0.3, 0.02], abs=0.04)
    with pytest.warns(hb.ConstantModelWarning):
        hb.CARTClassifier(cv_metric="error", shrinkage=0).fit(*rare_event(0))


@pytest.mark.parametrize("kind", [hb.DecisionTreeClassifier, hb.C45Classifier, hb.DecisionTreeRegressor])
def test_values_follow_the_formula(kind):
    X, y = graded(0)
    (plain,) = kind(max_depth=5, random_state=0).fit(X, y).model_.ensemble.trees
    (shrunk,) = kind(max_depth=5, random_state=0, shrinkage=20).fit(X, y).model_.ensemble.trees

    def value(node):
        if node == 0:
            return plain.values[0]
        parent = plain.parents[node]
        step = plain.values[node] - plain.values[parent]
        return value(parent) + step / (1 + 20 / plain.nodes["n_rows"][parent])

    assert shrunk.values == pytest.approx(np.array([value(node) for node in range(plain.node_count)]))
    assert np.array_equal(shrunk.unshrunk, plain.values)
    assert shrunk.counts.totals == pytest.approx(plain.counts.totals)


@pytest.mark.parametrize("pruning", [None, "cv", "reduced-error", "error-based"])
def test_the_chosen_strength_lowers_the_log_loss(pruning):
    plain, shrunk = (
        hb.DecisionTreeClassifier(pruning=pruning, shrinkage=shrinkage, random_state=0).fit(*graded(0))
        for shrinkage in (0, "cv")
    )
    assert shrunk.shrinkage_ > plain.shrinkage_ == 0
    assert shrunk.predict_proba(graded(1)[0]).min() > 0
    assert log_loss(shrunk, *graded(1, 5000)) < log_loss(plain, *graded(1, 5000))


def test_a_rule_without_noise_is_barely_shrunk():
    X, _ = graded(0)
    X = X.round()
    y = (X[:, 0] > 0) & (X[:, 1] > 0)
    assert hb.CARTClassifier().fit(X, y).predict_proba(X).max(axis=1).min() > 0.99


def test_only_cross_validated_probabilities_and_rates_are_shrunk_by_default():
    X, y = graded(0)
    assert hb.CARTClassifier(pruning=None).fit(X, y).shrinkage_ == 0
    assert hb.CARTRegressor().fit(X, y).shrinkage_ == 0
    rates = hb.CARTRegressor(criterion="poisson").fit(X, y)
    assert rates.shrinkage_ > 0
    assert rates.predict(X).min() > 0


def test_constraints_survive_shrinkage():
    X, y = graded(0, 2000)
    tree = hb.DecisionTreeClassifier(monotonic_cst=[1, -1, 0], shrinkage=30).fit(X, y)
    for row in X[:30]:
        line = np.tile(row, (200, 1))
        line[:, 0] = np.linspace(-3, 3, 200)
        assert np.diff(tree.predict_proba(line)[:, 1]).min() >= -1e-12


def test_each_output_keeps_probabilities_that_add_up():
    X, y = graded(0)
    tree = hb.CARTClassifier().fit(X, np.column_stack([y, np.digitize(X[:, 2], [-1, 1])]))
    for chances in tree.predict_proba(X):
        assert chances.sum(axis=1) == pytest.approx(1)
        assert chances.min() > 0


def test_a_saved_tree_is_pruned_as_the_fitted_one_is():
    X, y = graded(0)
    tree = hb.CARTClassifier().fit(X, y)
    file = io.BytesIO()
    tree.save(file)
    loaded = hb.load(io.BytesIO(file.getvalue()))
    assert loaded.pruning_table() == tree.pruning_table()
    assert np.array_equal(loaded.prune(leaves=3).predict_proba(X), tree.prune(leaves=3).predict_proba(X))
    assert tree.pruning_table()[-1]["training_error"] == pytest.approx(2 * y.var())


def test_the_trace_counts_rows_and_states_the_shrinkage():
    X, y = graded(0, 100)
    tree = hb.CARTClassifier().fit(X, y)
    text = " ".join(str(tree.trace(X, y)).split())
    assert f"n / (n + {tree.shrinkage_:g})" in text
    assert "Brier" in text
    assert "not the fitted tree" not in text


@pytest.mark.parametrize("seed", range(3))
def test_the_chosen_strength_is_the_best_when_each_fold_is_refitted(seed):
    X, y = graded(seed)
    folds = [(np.flatnonzero(np.arange(600) % 3 != k), np.arange(k, 600, 3)) for k in range(3)]
    fitted = hb.CARTClassifier(cv=folds).fit(X, y).model_
    alphas = fitted.subtrees.alphas
    chosen = alphas.searchsorted(fitted.history.ccp_alpha)
    middle = np.sqrt(alphas[chosen] * alphas[chosen + 1])

    def held_out_loss(strength):
        tree = hb.CARTClassifier(pruning=None, ccp_alpha=middle, shrinkage=strength)
        return sum(log_loss(tree.fit(X[train], y[train]), X[test], y[test]) for train, test in folds)

    assert fitted.history.shrinkage == min(2.0 ** np.arange(-2, 9), key=held_out_loss)
