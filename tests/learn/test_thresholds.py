"""Short thresholds."""

from decimal import ROUND_CEILING, Decimal

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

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
