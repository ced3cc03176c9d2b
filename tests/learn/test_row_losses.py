"""Each row's loss, against the sums by node that pruning uses."""

import numpy as np
import pytest

import hornbeam as hb
from hornbeam.data.targets import read_targets
from hornbeam.learn.criteria import ABSOLUTE, DEVIANCE, SQUARED
from hornbeam.learn.pruning.errors import BRIER, LOG_LOSS, MISTAKES, held_out_errors
from hornbeam.learn.row_losses import row_losses


@pytest.mark.parametrize(
    ("loss", "n_outputs", "parameters"),
    [
        *((loss, n, {}) for loss in (SQUARED, DEVIANCE, ABSOLUTE, MISTAKES, BRIER, LOG_LOSS) for n in (1, 2)),
        (MISTAKES, 1, {"cost_matrix": {(1, 2): 5, (3, 1): 0.5}}),
    ],
)
def test_they_add_up_to_the_losses_of_the_leaves(loss, n_outputs, parameters):
    random = np.random.default_rng(0)
    X = random.random((200, 3))
    y = random.integers(1, 4, (200, n_outputs)).squeeze()
    classify = loss in (MISTAKES, BRIER, LOG_LOSS)
    kind = hb.CARTClassifier if classify else hb.CARTRegressor
    model = kind(max_depth=3, pruning=None, **parameters).fit(X[:100], y[:100]).model_
    (tree,) = model.ensemble.trees
    targets = read_targets(y[100:], None, 100, classify).under(model.outputs)
    arrivals = model.predictor.arrivals(model.read(X[100:]))

    losses = row_losses(loss, model, tree.values[arrivals[1]], targets.y, model.costs)
    by_leaf = held_out_errors(model, targets, arrivals, loss).as_leaf[0] * tree.is_leaf
    assert np.bincount(arrivals[1], losses, tree.node_count) == pytest.approx(by_leaf)
