"""Counting, hashing, bitmaps and sorting all give each value's place among the distinct values."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hornbeam.data.bitmap_ranking import rank_by_bitmaps
from hornbeam.data.ranking import rank, rank_columns

EDGES = [0, 2**30, -(2**30), 2**31, -(2**31), 2**32, 2**53 - 9]


def check(values, ranks, levels):
    values = values.astype(np.float64)
    assert np.array_equal(levels[ranks], values, equal_nan=True)
    assert np.array_equal(levels, np.roll(np.unique(values), int(np.isnan(values).any())), equal_nan=True)


@settings(max_examples=40)
@given(st.lists(st.floats(), min_size=1, max_size=30), st.sampled_from([1, 200]), st.booleans())
def test_any_floats(values, copies, crowded):
    values = np.tile(values, copies)
    if crowded:  # So close that the sort's truncated keys cannot order them.
        values = np.append(values, 1 + np.random.default_rng(0).permutation(5000) * 2.0**-52)
    check(values, *rank(values))


@given(
    st.lists(st.integers(-4, 4), min_size=1, max_size=20),
    st.sampled_from(EDGES),
    st.sampled_from([np.int64, np.float32, np.float64]),
)
def test_whole_numbers_near_the_limits_of_counting(steps, middle, dtype):
    values = (np.array(steps) + middle).astype(dtype)
    check(values, *rank(values))


@pytest.mark.parametrize("last", [np.nan, -np.nan, np.inf, -np.inf, -0.0, 1, 0.5, -1, 7, 1e9, 1e300])
@pytest.mark.parametrize("others", [[0, 2, 3], [0.1, 0.2], [np.nan]])
def test_a_value_that_only_the_last_row_has(others, last):
    values = np.append(np.tile(others, 2100), last)
    check(values, *rank(values))


@pytest.mark.parametrize("n_rows", [1, 300, 5000])
def test_neighbours_that_take_different_ways(n_rows):
    random = np.random.default_rng(0)
    columns = [
        random.integers(n_values, size=n_rows) / scale for n_values in (3, 900, 10**9) for scale in (1, 7)
    ]
    columns.append(1 + random.integers(n_rows, size=n_rows) * 2.0**-43)  # A few are left to be mended.
    values = random.permutation(np.array(columns * 2))
    values[::2][random.random(values[::2].shape) < 0.1] = np.nan
    before = values.copy()
    ranks, levels, starts, counts = rank_columns(values)
    for column, own, start, count in zip(before, ranks, starts, counts, strict=True):
        check(column, own, levels[start : start + count])
    assert np.array_equal(values, before, equal_nan=True)


@settings(max_examples=40)
@given(st.lists(st.floats(width=32), min_size=1, max_size=30))
def test_bitmaps_of_any_32_bit_floats(values):
    crowd = np.random.default_rng(0).uniform(-1.02, -1, 2500).astype(np.float32)
    values = np.concatenate([values, crowd, values])
    levels = values.copy()
    ranks = np.empty(len(values), np.uint32)
    check(values, ranks, levels[: rank_by_bitmaps(levels, ranks)])


@pytest.mark.parametrize("values", [np.append(np.ones(999), 0.1), np.arange(1000.0)], ids=["precise", "thin"])
def test_bitmaps_leave_alone_what_does_not_suit_them(values):
    given = values.copy()
    assert rank_by_bitmaps(given, np.empty(len(values), np.uint32)) == 0
    assert np.array_equal(given, values)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_long_column(dtype):
    values = np.random.default_rng(0).normal(size=300_000).astype(dtype)
    values[::1000] = np.nan
    check(values, *rank(values))
