"""The members of the automatic model, against slow and obvious versions."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge

from hornbeam.data.table import training_table
from hornbeam.data.targets import read_targets
from hornbeam.learn.auto import lookup_trees
from hornbeam.learn.auto.blend import choose_weights
from hornbeam.learn.auto.booster import Booster, Design
from hornbeam.learn.auto.features import Categories
from hornbeam.learn.auto.members import additive_trees
from hornbeam.learn.auto.raw_trees import RawTests
from hornbeam.learn.auto.rows import Rows, make_loss
from hornbeam.learn.auto.selection import make_additive
from hornbeam.learn.auto.shapes import DEEP, SYMMETRIC
from hornbeam.learn.auto.statistics import TrainingRows, describe_categories
from hornbeam.model.ensemble import Ensemble
from hornbeam.model.model import Model

N_ROWS = 1500
TRAINED = np.arange(1000)
HELD_OUT = np.arange(1000, N_ROWS)


class Problem:
    """Gaps in every kind of column, and categories that only held-out rows have."""

    def __init__(self, n_classes):
        random = np.random.default_rng(0)
        codes = {
            name: random.integers(n, size=N_ROWS) for name, n in [("two", 2), ("some", 30), ("many", 400)]
        }
        X = pd.DataFrame(codes).astype(str).assign(x=random.normal(size=N_ROWS), k=codes["some"] % 3)
        y = X.x + codes["two"] + codes["some"] % 2 + codes["many"] % 2 + random.normal(size=N_ROWS)
        self.table = training_table(X.mask(random.random(X.shape) < 0.1))
        y = pd.qcut(y, n_classes, labels=False) if n_classes else y
        self.targets = read_targets(y, random.uniform(0.5, 2, N_ROWS), N_ROWS, n_classes > 0)
        self.rows = Rows.of(self.table, self.targets, None, 1).fold(TRAINED, HELD_OUT)

    def scores(self, trees, base):
        link = make_loss(self.rows.y, np.ones(N_ROWS), self.rows.n_classes).link
        ensemble = Ensemble(tuple(trees), np.ones(len(trees)), base, link, steps=True)
        model = Model.checked(self.table.schema, self.targets.outputs, ensemble)
        return model.predictor.scores(self.table.take(HELD_OUT)).T


def centred(scores):
    return scores - scores.mean(axis=0) if len(scores) > 1 else scores


@pytest.mark.parametrize("shape", [SYMMETRIC, DEEP])
@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_trees_on_the_raw_columns_score_new_rows_as_the_booster_did(shape, n_classes):
    problem = Problem(n_classes)
    design = Design(problem.rows, 0)
    booster = Booster(design, problem.rows.descent(), shape, 0.3, 0, True)
    trees = RawTests(design.features).trees(booster.add_rounds(20), 1.0)
    scores = problem.scores(trees, problem.rows.base[:, 0])
    assert centred(scores) == pytest.approx(centred(booster.held_out_scores()))
    assert {tree.nodes["n_rows"][0] for tree in trees} == {len(TRAINED)}


def test_a_leaf_takes_newtons_step_from_all_its_rows():
    problem = Problem(0)
    rows = replace(problem.rows, categories=[])
    design = Design(rows, 0)
    rounds = Booster(design, rows.descent(), DEEP, 0.5, 0, True).add_rounds(1)
    (tree,) = RawTests(design.features).trees(rounds, 1.0)
    model = Model.of_tree(problem.table.schema, problem.targets.outputs, tree)
    leaves = model.predictor.leaves(problem.table.take(TRAINED))[:, 0]
    sums = np.bincount(leaves, rows.weights * (rows.y[TRAINED] - rows.base[0]))
    steps = 0.5 * sums / (np.bincount(leaves, rows.weights) + DEEP.l2[1])
    assert tree.n_leaves > 10
    assert tree.values[leaves, 0] == pytest.approx(steps[leaves])


def test_a_symmetric_tree_has_few_tests_and_starts_from_the_best():
    rows = Problem(0).rows
    design = Design(rows, 0)
    shape = replace(SYMMETRIC, cuts=0, feature_share=1.0, row_share=1.0)
    nodes = Booster(design, rows.descent(), shape, 0.1, 0, False).add_rounds(1).nodes[0]
    splits = nodes[nodes["n_children"] > 0]
    assert len(splits) > 20
    assert len(np.unique(splits[["column", "threshold"]])) <= 6
    assert design.features[nodes["column"][0]].position == 3


@pytest.mark.parametrize(("n_classes", "pairs"), [(0, False), (0, True), (2, True), (3, False)])
def test_lookup_trees_score_new_rows_as_the_additive_model_does(n_classes, pairs, monkeypatch):
    monkeypatch.setattr(lookup_trees, "_ROUNDING", 1e-9)
    monkeypatch.setattr(lookup_trees, "_PAIR_ROUNDING", 1e-9)
    problem = Problem(n_classes)
    additive = make_additive(problem.rows, pairs, (3.0,))
    additive.add_rounds(1)
    assert len(additive.terms) == 5 + pairs
    trees = additive_trees(additive, 1.0)
    scores = problem.scores(trees, problem.rows.base[:, 0] + additive.constant)
    assert scores == pytest.approx(additive.held_out_scores(), abs=1e-6)
    assert {tree.nodes["n_rows"][0] for tree in trees} == {len(TRAINED)}


def test_the_effects_of_categories_are_ridge_regressions():
    rows = Problem(0).rows
    column = Categories(0, rows.categories[1].codes % 10, 10)
    additive = make_additive(replace(rows, numbers=[], categories=[column]), False, (30.0,))
    additive.add_rounds(1)
    indicators = np.eye(10)[column.codes]
    ridge = Ridge(30.0).fit(indicators[TRAINED], rows.y[TRAINED], rows.weights)
    assert additive.held_out_scores()[0] == pytest.approx(ridge.predict(indicators[HELD_OUT]), abs=0.02)


def test_a_rare_categorys_statistic_does_not_give_away_its_rows():
    random = np.random.default_rng(0)
    noise = random.normal(size=(1, 3000))
    rows = TrainingRows(np.ones(3000), noise, random.integers(5, size=3000), None)
    means, _ = describe_categories(Categories(0, random.integers(800, size=3000), 800), rows)
    assert abs(np.corrcoef(means.codes, noise[0])[0, 1]) < 0.08


def test_the_blend_drops_noise_and_sharpens_timid_scores():
    random = np.random.default_rng(0)
    truth, noise = 2 * random.normal(size=(2, 1, 20_000))
    y = (truth[0] > random.logistic(size=20_000)).astype(float)
    loss = make_loss(y, np.ones(len(y)), 2)
    weights = choose_weights(loss, np.zeros((1, len(y))), np.array([truth / 1.3, noise]), len(y))
    assert weights.tolist() == [pytest.approx(1.3, abs=0.05), 0]
