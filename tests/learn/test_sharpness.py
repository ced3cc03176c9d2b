"""AdaBoost's probabilities are as sure as its record."""

import numpy as np
import pytest

import hornbeam as hb


def noisy(seed, n_rows):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 4))
    return X, np.digitize(X[:, 0] + X[:, 1] + rng.normal(size=n_rows), [-1, 1])


@pytest.mark.parametrize("depth", [1, 2])
def test_a_class_that_is_always_right_is_nearly_certain(depth):
    X = np.random.default_rng(0).random((600, 2))
    y = (X[:, 0] * 3).astype(int)
    model = hb.AdaBoostClassifier(hb.DecisionTreeClassifier(max_depth=depth)).fit(X, y)
    assert 0.97 < model.predict_proba(X).max(axis=1).mean() < 1


@pytest.mark.parametrize("depth", [1, 3, 8, None])
def test_confidence_matches_accuracy_on_new_rows(depth):
    model = hb.AdaBoostClassifier(hb.DecisionTreeClassifier(max_depth=depth), random_state=0).fit(
        *noisy(0, 2000)
    )
    X, y = noisy(1, 5000)
    assert model.predict_proba(X).max(axis=1).mean() == pytest.approx(model.score(X, y), abs=0.06)


def test_each_stage_is_as_sure_as_it_is_right():
    X, y = noisy(0, 2000)
    model = hb.AdaBoostClassifier().fit(X, y)
    stages = list(model.staged_predict_proba(X))
    assert stages[-1] == pytest.approx(model.predict_proba(X))
    for chances in stages:
        assert chances.max(axis=1).mean() == pytest.approx(np.mean(chances.argmax(axis=1) == y), abs=0.1)
