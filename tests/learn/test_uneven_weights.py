"""Rows so light that a sum with the others loses them still count."""

import decimal
from decimal import Decimal

import naive
import numpy as np
import pytest
import scipy.sparse
from kinds import col, every_kind, make

import hornbeam as hb
from hornbeam.data.table import training_table
from hornbeam.data.targets import read_targets
from hornbeam.learn.cart.learner import CartLearner
from hornbeam.learn.settings import CartSettings

CLASS_CRITERIA = ["gini", "entropy"]
CRITERIA = [*CLASS_CRITERIA, "squared_error", "poisson", "absolute_error"]


def tree_for(criterion, **parameters):
    kind = hb.DecisionTreeClassifier if criterion in CLASS_CRITERIA else hb.DecisionTreeRegressor
    return kind(criterion=criterion, **parameters)


def exact_cost(criterion, y, w):
    """Summed over the outputs, in as many digits as the context has."""
    if y.ndim == 2:
        return sum(exact_cost(criterion, column, w) for column in y.T)
    rows = [(Decimal(float(target)), Decimal(weight)) for target, weight in zip(y, w, strict=True)]
    total = sum(weight for _, weight in rows)
    if criterion in CLASS_CRITERIA:
        parts = [sum(weight for target, weight in rows if target == label) for label in set(y.tolist())]
        return sum(
            part * (1 - part / total if criterion == "gini" else (total / part).ln()) for part in parts
        )
    if criterion == "absolute_error":
        return min(sum(weight * abs(target - median) for target, weight in rows) for median, _ in rows)
    mean = sum(weight * target for target, weight in rows) / total
    if criterion == "poisson":
        return sum(weight * target * (target / mean).ln() for target, weight in rows)
    return sum(weight * (target - mean) ** 2 for target, weight in rows)


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("seed", range(12))
def test_every_split_is_the_best(criterion, seed):
    random = np.random.default_rng(seed)
    X = random.integers([9, 3, 4], size=(10, 3)).astype(float)
    X[random.random(X.shape) < 0.1] = np.nan
    y = random.integers(1, random.choice([3, 4]), size=(10, 2) if seed % 4 == 3 else 10)
    w = 10.0 ** (random.uniform(-1, 1, 10) * random.choice([9, 24]))
    categorical = [] if seed % 3 == 2 else [1]
    form = scipy.sparse.csr_array if seed % 3 == 2 else np.asarray
    model = tree_for(criterion, categorical_features=categorical or None).fit(form(X), y, w)
    reaches = model.decision_path(form(X)).toarray().astype(bool).T

    def cost_of_sides(rows, left):
        return sum(exact_cost(criterion, y[rows][side], w[rows][side]) for side in (left, ~left))

    for node, rows in zip(model.nodes(), reaches, strict=True):
        sides = [left for at in range(3) for left in naive.partitions(X[rows, at], at in categorical)]
        assert bool(node.children) == (bool(sides) and len(np.unique(y[rows], axis=0)) > 1)
        if node.children:
            with decimal.localcontext(prec=70):
                least = min(cost_of_sides(rows, left) for left in sides)
                taken = cost_of_sides(rows, reaches[node.children[0]][rows])
                assert taken - least <= exact_cost(criterion, y[rows], w[rows]) * Decimal("1e-7")


def test_several_outputs_leave_no_node_empty():
    y = [[1, 0], [1, 1], [1, 2], [2, 1], [2, 2], [1, 1]]
    model = hb.DecisionTreeClassifier().fit(col(range(6)), y, [1e10, 10, 0.1, 1e9, 1e-7, 1e-6])
    assert min(node.n_rows for node in model.nodes()) == 1
    assert model.predict(col(range(6))).tolist() == y


@pytest.mark.parametrize("criterion", ["gini", "squared_error"])
def test_a_monotonic_tree_stays_within_its_targets(criterion):
    model = tree_for(criterion, monotonic_cst=[1])
    model.fit(col(range(6)), [0, 0, 1, 1, 0, 0], [1, 1e3, 1e8, 1e3, 1e2, 1e-10])
    predicted = model.model_.ensemble.trees[0].values[:, -1]
    assert np.all((predicted >= 0) & (predicted <= 1))
    assert model.predict(col([0, 2])) == pytest.approx([0, 1], abs=1e-5)


@pytest.mark.parametrize("criterion", CRITERIA)
def test_weights_as_light_as_adaboosts_leave_no_node_empty(criterion):
    """The learner is given them tree by tree, so it has not prepared for them."""
    for seed in range(40):
        random = np.random.default_rng(seed)
        n_rows = random.choice([6, 40, 300])
        X = random.integers([1000, 2, 6, 14], size=(n_rows, 4)).astype(float)
        X[random.random(X.shape) < 0.2] = np.nan
        monotonic = seed % 4 == 0
        y = random.integers(2 if monotonic else 4, size=(n_rows, 2 if seed % 4 == 1 else 1))
        y[:2] = [[0], [1]]
        settings = CartSettings(
            criterion=criterion,
            monotonic_cst=[1, 0, 0, 0] if monotonic else None,
            splitter=random.choice(["best", "random"]),
            categorical_split=random.choice(["subset", "one_vs_rest"]),
        )
        targets = read_targets(y, None, n_rows, criterion in CLASS_CRITERIA)
        learner = CartLearner(training_table(X, [1, 2, 3], 1), targets, settings, many=True)
        tree = learner.grow(10.0 ** -random.uniform(0, random.choice([20, 100]), n_rows), seed, 1)
        assert tree.nodes["n_rows"].min() > 0
        assert np.isfinite(tree.nodes["impurity"]).all()
        assert np.all((tree.values >= -1e-9) & (tree.values <= targets.y.max() + 1e-9))


@every_kind
def test_weights_too_far_apart_are_refused(name):
    with pytest.raises(ValueError, match=r"sample_weight.* 1e-50 to 1e\+50.* 1e\+50 times"):
        make(name).fit(col(range(4)), [0, 1, 0, 1], [1e-50, 1, 0, 1e50])


@pytest.mark.parametrize("class_weight", ["balanced", [{0: 1e-30}, {0: 1e-30}], [{0: 1e300}, {0: 1e300}]])
def test_class_weights_count_toward_the_limit(class_weight):
    y = [[0, 0], [1, 1], [1, 1], [1, 1]]
    with pytest.raises(ValueError, match="class_weight and sample_weight"):
        hb.DecisionTreeClassifier(class_weight=class_weight).fit(col(range(4)), y, [1e-45, 1e-45, 1, 1])


@pytest.mark.parametrize(
    ("criterion", "impurity"),
    [("squared_error", 1), ("absolute_error", 1), ("poisson", 6 * np.log(6 / 5) - 1)],
)
def test_a_leaf_that_a_constraint_moves_reports_the_loss_of_what_it_predicts(criterion, impurity):
    X = [[0, 0], [0, 1], [1, 0], [1, 1]]
    model = tree_for(criterion, monotonic_cst=[1, 0]).fit(X, [1e-9, 6, 9, 5])
    assert model.predict([[0, 1]]) == pytest.approx(5)
    assert model.nodes()[model.apply([[0, 1]])[0]].impurity == pytest.approx(impurity)
