"""Copied rows are held out together, and rows that repeat by chance are not."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import hornbeam as hb
from hornbeam.data.table import training_table
from hornbeam.data.targets import read_targets
from hornbeam.learn.copies import _Sets, find_copies
from hornbeam.learn.pruning.folds import deal_folds, hold_out


def copies(X, y, classify=True, weights=None):
    return find_copies(training_table(X), read_targets(y, weights, len(y), classify))


def noisy_step(seed, n_rows=400):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 4))
    return X, (X[:, 0] > 0) ^ (rng.random(n_rows) < 0.25)


def survey(n_columns, n_answers):
    rng = np.random.default_rng(0)
    X = rng.integers(n_answers, size=(2000, n_columns))
    return X, X[:, 0] + rng.normal(size=2000)


SOURCES = {
    "twice": np.tile(np.arange(400), 2),
    "a fifth": np.r_[:400, :100],
    "a few, often": np.r_[:400, [3, 7] * 30],
}


@pytest.mark.parametrize(
    "form", [np.asarray, np.float32, pd.DataFrame, scipy.sparse.csr_array, lambda X: X[:, :1]]
)
@pytest.mark.parametrize("sources", SOURCES.values(), ids=SOURCES)
def test_copies_are_found(sources, form):
    X, y = noisy_step(0)
    X[:, 1:][X[:, 1:] > 1] = np.nan
    X[:, 1:][X[:, 1:] < -1] = 0
    assert np.array_equal(copies(form(X[sources]), y[sources]), sources)


def test_a_copy_without_weight_is_not_there():
    X, y = noisy_step(0)
    twice = SOURCES["twice"]
    assert copies(X[twice], y[twice], weights=np.repeat([1, 0], 400)) is None


@pytest.mark.parametrize("shape", [(1, 10), (3, 3), (6, 4), (8, 3), (12, 2)])
def test_chance_repeats_are_not_copies(shape):
    X, score = survey(*shape)
    assert copies(X, score > 1) is None
    assert copies(X, X.sum(axis=1) % 2) is None
    assert copies(X, score, classify=False) is None
    assert copies(X, np.sqrt(X).sum(axis=1), classify=False) is None


def test_repeats_among_correlated_answers_are_not_copies():
    rng = np.random.default_rng(0)
    answers = rng.normal(size=(3000, 1)) + rng.normal(size=(3000, 13)) / 2 > 0
    assert copies(answers[:, 1:], answers[:, 0]) is None


def test_a_tiled_truth_table_is_learned():
    X = np.tile([[0, 0], [0, 1], [1, 0], [1, 1]], (25, 1))
    assert hb.CARTClassifier().fit(X, X[:, 0] ^ X[:, 1]).get_n_leaves() == 4


def test_copies_are_found_among_few_values():
    X, score = survey(3, 3)
    assert set(np.bincount(copies(np.tile(X, (3, 1)), np.tile(score > 1, 3)))) == {3}
    sources = np.r_[:2000, :500]
    assert np.array_equal(copies(X[sources], score[sources], classify=False), sources)


@pytest.mark.parametrize(("pruning", "most_leaves"), [("cv", 5), ("reduced-error", 25)])
@pytest.mark.parametrize("sources", SOURCES.values(), ids=SOURCES)
def test_copies_do_not_fool_pruning(sources, pruning, most_leaves):
    X, y = noisy_step(1)
    tree = hb.CARTClassifier(pruning=pruning).fit(X[sources], y[sources])
    assert tree.get_n_leaves() <= most_leaves
    assert tree.score(*noisy_step(2, 5000)) > 0.66


def test_copies_do_not_fool_early_stopping():
    X, _ = noisy_step(0)
    y = np.random.default_rng(1).integers(2, size=400)
    model = hb.GradientBoostingClassifier(early_stopping=True, random_state=0)
    assert len(model.fit(np.tile(X, (3, 1)), np.tile(y, 3)).model_.ensemble.trees) < 20


def test_groups_are_dealt_whole_to_folds_of_even_size():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(203), [150, 100, 60, *rng.integers(1, 8, 200)])
    y = rng.random(203)[groups] < 0.3
    targets = read_targets(y, None, len(y), True)
    folds = deal_folds(targets, 5, 0, groups)
    assert np.ptp([len(test) for _, test in folds]) <= 7
    assert all(set(groups[train]).isdisjoint(groups[test]) for train, test in folds)
    held = hold_out(targets, 0.2, 0, groups)
    assert len(held) == pytest.approx(0.2 * len(y), abs=7)
    assert set(groups[held]).isdisjoint(np.delete(groups, held))


def test_holding_out_groups_leaves_every_class_a_row():
    groups = np.repeat(np.arange(10), 2)
    y = np.minimum(groups, 6)
    held = hold_out(read_targets(y, None, 20, True), 0.5, 0, groups)
    assert len(held) > 0
    assert set(np.delete(y, held)) == set(y)


@pytest.mark.parametrize("options", [{}, {"bootstrap": False, "max_samples": 0.5}])
def test_the_out_of_bag_score_holds_however_many_copies_there_are(options):
    X, y = noisy_step(0, 300)
    weights = (np.arange(2400) > 0) * 1.0
    forest = hb.RandomForestClassifier(oob_score=True, random_state=0, **options)
    forest.fit(np.tile(X, (8, 1)), np.tile(y, 8), weights)
    assert not np.isnan(forest.oob_decision_function_).any()
    assert forest.oob_score_ == pytest.approx(forest.score(*noisy_step(1, 5000)), abs=0.05)
    drawn = np.bincount(forest.estimators_samples_[0], minlength=2400).reshape(8, 300)
    assert drawn[0, 0] == 0
    assert (drawn[:, 1:] == drawn[0, 1:]).all()
    assert forest[0].tree_.weighted_n_node_samples[0] == drawn.sum()


@pytest.mark.parametrize("step", [1, -7, 2**40])  # The last makes every hash want the same slot.
def test_equal_hashes_make_one_set(step):
    hashes = np.random.default_rng(0).integers(0, 90, 200) * step
    sets = _Sets.of(hashes)
    alike = hashes[:, None] == hashes
    assert sets.firsts[sets.of_row].tolist() == alike.argmax(axis=1).tolist()
    assert sets.sizes[sets.of_row].tolist() == alike.sum(axis=1).tolist()
