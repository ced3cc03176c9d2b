"""Whatever the estimator, parameters, table and weights, a fit is finite, has no empty node and can be saved."""

import io
import warnings

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from kinds import every_kind, make, outputs
from sklearn.utils import get_tags

import hornbeam as hb

N_DRAWS = 25
CHOICES = {
    "splitter": ["best", "random"],
    "max_depth": [1, 3],
    "min_samples_leaf": [1, 2, 5],
    "min_weight_fraction_leaf": [1e-12, 0.1],
    "max_features": [1, 0.5],
    "max_leaf_nodes": [2, 5],
    "max_bins": [2, 16],
    "categorical_split": ["subset", "one_vs_rest"],
    "category_penalty": [0.0, 1.0],
    "ccp_alpha": [1e-3],
    "pruning": [None, "cv"],
    "class_weight": ["balanced"],
    "variant": ["release-8", "textbook"],
    "bootstrap": [False, True],
    "subsample": [0.7],
    "l2_regularization": [0.0, 1.0],
}


def draw_column(random, n_rows, numbers_only):
    kind = random.integers(6 if numbers_only else 8)
    column = [
        random.normal(size=n_rows),
        random.integers(3, size=n_rows).astype(float),
        np.zeros(n_rows),
        random.choice([-1e300, -1e-300, 0, 5e-324, 1, 1e300], n_rows),
        1 + random.integers(3, size=n_rows) * np.finfo(float).eps,
        random.choice([-np.inf, 0, 1, np.inf], n_rows),
        random.choice(list("abc"), n_rows).astype(object),
        random.integers(random.choice([1, 14, 1000]), size=n_rows).astype(str).astype(object),
    ][kind]
    column[random.random(n_rows) < random.choice([0, 0, 0.2, 0.9])] = np.nan
    return column


def draw_table(random, n_rows):
    """The first column holds numbers."""
    sparse = random.random() < 0.2
    columns = [draw_column(random, n_rows, sparse or at == 0) for at in range(random.choice([1, 3, 10]))]
    if sparse:
        return scipy.sparse.csr_array(np.column_stack(columns))
    return pd.DataFrame({f"x{at}": column for at, column in enumerate(columns)})


def draw_weights(random, n_rows):
    if random.random() < 0.15:
        return None
    exponents = random.uniform(-1, 1, n_rows) if random.random() < 0.5 else random.choice([-1, 0, 1], n_rows)
    weights = 10.0 ** (exponents * random.choice([1, 6, 9, 12]))
    weights[1:][random.random(n_rows - 1) < random.choice([0, 0.3])] = 0
    return weights * random.choice([1e-100, 1, 1e100])


def draw_fit(name, seed):
    random = np.random.default_rng([seed, *name.encode()])
    model = make(name)
    own = model.get_params()
    parameters = {key: values[random.integers(len(values))] for key, values in CHOICES.items()}
    parameters = {key: value for key, value in parameters.items() if key in own and random.random() < 0.3}
    n_rows = int(random.choice([1, 2, 6, 12, 40, 150]))
    X = draw_table(random, n_rows)
    n_outputs = 2 if get_tags(model).target_tags.multi_output and random.random() < 0.25 else 1
    n_values = random.choice([1, 2, 2, 3, 12])
    y = random.integers(n_values, size=(n_rows, n_outputs))
    if name.endswith("Regressor"):
        y[0] += 1
        y = y * random.choice([1e-30, 1.0, 1.0, 1e30])
    if "criterion" in own:
        of_numbers = ["squared_error", "absolute_error", "poisson"]
        parameters["criterion"] = str(random.choice(of_numbers if y.dtype == float else ["gini", "entropy"]))
    may_constrain = "monotonic_cst" in own and n_outputs == 1 and (y.dtype == float or n_values <= 2)
    if may_constrain and random.random() < 0.4:
        parameters["monotonic_cst"] = [int(random.choice([-1, 1]))] + [0] * (X.shape[1] - 1)
    return model.set_params(**parameters), X, y if n_outputs > 1 else y[:, 0], draw_weights(random, n_rows)


def check_fit(name, seed):
    model, X, y, weights = draw_fit(name, seed)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # Such as that the model is a constant.
        try:
            model.fit(X, y, weights)
        except ValueError as error:
            if "no better than chance" in str(error):
                return False
            raise
    predicted = np.hstack(outputs(model, X)) if y.ndim == 2 else outputs(model, X)
    assert np.isfinite(predicted).all()
    if name.endswith("Classifier"):
        assert predicted.min() >= 0
        assert predicted.sum(axis=1) == pytest.approx(y.ndim)
    for tree in model.model_.ensemble.trees:
        assert np.isfinite(tree.nodes["impurity"]).all()
        # C4.5 keeps its empty leaves, and a lookup of categories has one for those that it never saw.
        assert name.startswith(("C45", "Auto")) or tree.nodes["n_rows"].min() > 0
    file = io.BytesIO()
    model.save(file)
    file.seek(0)
    loaded = hb.load(file)
    assert np.array_equal(np.hstack(outputs(loaded, X)) if y.ndim == 2 else outputs(loaded, X), predicted)
    return True


@every_kind
def test_any_fit_is_finite_and_can_be_saved(name):
    assert sum(check_fit(name, seed) for seed in range(N_DRAWS)) > N_DRAWS / 2
