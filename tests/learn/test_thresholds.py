"""Short thresholds."""

import re
from decimal import ROUND_CEILING, Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone

import hornbeam as hb
from hornbeam.learn.thresholds import CLOCK, DECIMAL, INTEGER, MIDPOINT, threshold_between
from hornbeam.runtime.jit import kernel

HOUR = 3_600e6


@kernel
def between(low, high, rounding):
    return threshold_between(low, high, rounding)


@pytest.mark.parametrize(
    ("low", "high", "rounding", "expected"),
    [
        (41.3722, 41.3875, DECIMAL, 41.38),
        (43.3, 43.4, DECIMAL, 43.35),
        (0.1, 0.2, DECIMAL, 0.15),
        (float(np.float32(0.3)), float(np.float32(0.4)), DECIMAL, 0.35),
        (-3.7, 120.0, DECIMAL, 0.0),
        (0.0, 1000.0, DECIMAL, 500.0),
        (52_260.0, 52_391.0, INTEGER, 52_300.0),
        (17.0, 18.0, INTEGER, 17.0),
        (-18.0, -17.0, INTEGER, -18.0),
        (9.8 * HOUR, 13.1 * HOUR, CLOCK, 11 * HOUR),
        (9.8 * HOUR, 25 * HOUR, CLOCK, 24 * HOUR),
        (1.9, 3.0, MIDPOINT, 2.45),
    ],
)
def test_examples(low, high, rounding, expected):
    assert between(low, high, rounding) == expected


@settings(deadline=None)
@given(st.lists(st.floats(allow_nan=False), min_size=2, max_size=2, unique=True), st.integers(0, 3))
def test_any_threshold_parts_its_neighbours(ends, rounding):
    low, high = sorted(ends)
    assert low <= between(low, high, rounding) < high


def test_no_shorter_decimal_lies_well_inside_the_gap():
    random = np.random.default_rng(0)
    for _ in range(2000):
        low = random.normal() * 10.0 ** random.integers(-8, 8)
        high = low + abs(low) * 10 ** random.uniform(-4, 1)
        found = Decimal(repr(between(low, high, DECIMAL))).normalize()
        margin = 2.0**-22 * max(abs(low), abs(high))
        step = Decimal(10) ** (found.as_tuple().exponent + 1)
        shorter = (Decimal(low + margin) / step).to_integral_value(ROUND_CEILING) * step
        assert not found or shorter >= high - margin


@pytest.mark.parametrize(
    "options", [{}, {"max_bins": 32}, {"splitter": "random"}, {"pruning": "cv", "cv": 3}]
)
def test_short_thresholds_part_the_training_rows_as_midpoints_do(options):
    random = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "age": random.uniform(18, 90, 300),
            "visits": random.integers(0, 900, 300),
            "seen": pd.Timestamp("2024-01-01") + pd.to_timedelta(random.uniform(0, 9, 300), "D"),
        }
    )
    y = X["age"] / 20 + X["visits"] / 300 + X["seen"].dt.day / 3
    short = hb.CARTRegressor(**{"pruning": None, "max_depth": 5} | options).fit(X, y)
    plain = clone(short).set_params(short_thresholds=False).fit(X, y)
    if "cv" not in options:  # Held-out rows can fall inside a gap.
        np.testing.assert_array_equal(short.apply(X), plain.apply(X))
    assert re.search(r"\.\d{9}", " ".join(rule.premise for rule in plain.rules()))
    assert not re.search(r"\.\d{4}", " ".join(rule.premise for rule in short.rules()))
    limits = {name: [node.threshold for node in short.nodes() if node.column == name] for name in X}
    assert all(limit.is_integer() for limit in limits["visits"])
    assert all(limit % 1e6 == 0 for limit in limits["seen"])


@pytest.mark.parametrize(
    "tree",
    [hb.ID3Classifier(), hb.C45Classifier(), hb.C45Classifier(variant="textbook", pruning=None)],
    ids=repr,
)
def test_multiway_trees_take_short_thresholds_and_part_the_rows_as_before(tree):
    random = np.random.default_rng(0)
    X = random.normal(size=(300, 3)) * 20
    y = X.sum(axis=1) + random.normal(size=300) * 15 > 0
    X[::7, 0] = np.nan
    published = clone(tree).fit(X, y).model_
    short = clone(tree).set_params(short_thresholds=True).fit(X, y)
    np.testing.assert_array_equal(short.predict_proba(X), published.predict_proba(X))
    np.testing.assert_array_equal(short.apply(X), published.apply(X)[:, 0])
    thresholds = [node.threshold for node in short.nodes() if node.children]
    assert len(thresholds) > 10
    assert all(threshold == round(threshold, 5) for threshold in thresholds)
    assert short.candidates(0, X, y)[0]["split"].split()[2] == f"{thresholds[0]:g}"
