"""Every estimator, set up so that it can fit a table of four rows exactly."""

import numpy as np
import pytest

import hornbeam as hb
from hornbeam.parameters.catalogue import ESTIMATORS

_UNRESTRAINED = {
    "n_estimators": 4,
    "learning_rate": 1.0,
    "bootstrap": False,
    "min_samples_leaf": 1,
    "pruning": None,
    "category_penalty": 0.0,
    "variant": "textbook",
    "effort": "quick",
    "random_state": 0,
}
_SMALL = {"n_estimators": 6, "effort": "quick", "random_state": 0}
CLASSIFIERS = [name for name in ESTIMATORS if name.endswith("Classifier")]
REGRESSORS = [name for name in ESTIMATORS if name.endswith("Regressor")]
every_kind = pytest.mark.parametrize("name", ESTIMATORS)
every_classifier = pytest.mark.parametrize("name", CLASSIFIERS)
every_regressor = pytest.mark.parametrize("name", REGRESSORS)


def make(name, **parameters):
    """The estimator at its defaults, but with few trees."""
    model = getattr(hb, name)()
    small = {key: value for key, value in _SMALL.items() if hasattr(model, key)}
    return model.set_params(**small | parameters)


def exact(name, **parameters):
    model = getattr(hb, name)()
    return model.set_params(
        **{key: value for key, value in _UNRESTRAINED.items() if hasattr(model, key)} | parameters
    )


def outputs(model, X):
    return model.predict_proba(X) if hasattr(model, "classes_") else model.predict(X)


def col(values):
    return np.asarray(values).reshape(-1, 1)


def mixed_table(n_rows, seed=0):
    """Numbers, categories and missing values, with a target of 0, 1 and 2."""
    import pandas as pd

    random = np.random.default_rng(seed)
    size, count, colour = (
        random.normal(size=n_rows),
        random.integers(6, size=n_rows),
        random.integers(5, size=n_rows),
    )
    y = np.digitize(size + count / 3 + colour % 2 + random.normal(size=n_rows) / 2, [0.7, 1.8])
    size[random.random(n_rows) < 0.1] = np.nan
    colours = np.array(["red", "green", "blue", "grey", None], object)[colour]
    return pd.DataFrame({"size": size, "count": count, "colour": colours}), y
