"""A classifier that is given a number to predict says so."""

import warnings

import numpy as np
import pytest

import hornbeam as hb

RANDOM = np.random.default_rng(0)
PRICES = 1000 * RANDOM.lognormal(5, 0.4, 1000).round()
LONG_TAIL = np.concatenate([np.arange(30), RANDOM.integers(0, 5, 200)])


def warnings_of(y):
    with warnings.catch_warnings(record=True, action="always") as caught:
        model = hb.DecisionTreeClassifier(max_depth=2).fit(X := np.arange(len(y))[:, None], y)
        model.score(X, y)
    return [(str(warning.message), warning.filename) for warning in caught]


@pytest.mark.parametrize("y", [PRICES, PRICES.astype(int), PRICES[:100].astype(str), np.arange(21)])
def test_prices_and_ids_get_one_warning_at_the_callers_line(y):
    ((message, filename),) = warnings_of(y)
    assert f"y has {len(set(y))} classes in {len(y):,} rows" in message
    assert "use a regressor" in message
    assert filename == __file__


@pytest.mark.parametrize(
    "y",
    [np.arange(20), LONG_TAIL, LONG_TAIL.astype(str), np.repeat(100 * np.arange(50), 3), np.arange(22) // 2],
)
def test_plain_classes_get_none(y):
    assert warnings_of(y) == []
