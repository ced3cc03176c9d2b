"""Packed keys give back each column's ranks."""

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st

from hornbeam.data import packing
from hornbeam.data.binning import rank_column
from hornbeam.data.keys import MISSING, gather
from hornbeam.data.table import training_table
from hornbeam.runtime.jit import kernel


@kernel
def _gather(keys, position, rows, found):
    gather(keys, position, rows, found)


def read_keys(keys, position, rows):
    found = np.empty(len(rows), np.uint32)
    _gather(keys, position, rows.astype(np.uint32), found)
    return found


@settings(max_examples=20)
@given(seed=st.integers(0, 2**32 - 1), n_rows=st.sampled_from([1, 50, 2100, 9000]), keep=st.booleans())
def test_keys_are_ranks_whatever_their_neighbours(seed, n_rows, keep):
    random = np.random.default_rng(seed)
    levels = random.choice([1, 2, 255, 256, 10**9], 24)
    X = random.integers(levels, size=(n_rows, 24)) * random.choice([1, -1e-300], 24)
    X[random.random(X.shape) < random.choice([0, 0.3, 1], 24)] = np.nan
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(packing, "_CELLS_WITH_LEVELS", 0)
        keys = packing.key_table(training_table(X), np.arange(n_rows), None, 2, keep)
    rows = random.integers(n_rows, size=40)
    for position, column in enumerate(X.T):
        distinct = np.unique(column[~np.isnan(column)])
        expected = np.where(np.isnan(column), MISSING, np.searchsorted(distinct, column))
        assert np.array_equal(read_keys(keys, position, rows), expected[rows])
        first = keys.columns["first_level"][position]
        assert (first >= 0) == (keep or len(distinct) <= n_rows // 8)
        assert first < 0 or np.array_equal(keys.lows[first : first + len(distinct)], distinct)


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int32, np.int64, ">f8", np.float16, np.float32])
@pytest.mark.parametrize("max_bins", [None, 16])
def test_keys_are_the_same_for_any_type_and_layout(dtype, max_bins, monkeypatch):
    monkeypatch.setattr("hornbeam.data.column_blocks.CELLS_A_BLOCK", 5000)
    X = (np.random.default_rng(0).random((2100, 11)) * 200 * (np.arange(11) % 3)).astype(dtype)

    def key(X):
        return packing.key_table(training_table(X), np.arange(len(X)), max_bins, 2)

    def greatest_levels(keys):
        return keys.highs[keys.columns["first_level"] + keys.columns["n_keys"] - 1].tolist()

    expected = key(X.astype(np.float64))
    for same in (
        X,
        np.asfortranarray(X),
        X.repeat(2, axis=1)[:, ::2],
        np.asfortranarray(X.repeat(2, axis=0))[::2],
    ):
        same.flags.writeable = False
        keys = key(same)
        assert np.array_equal(keys.words, expected.words)
        assert greatest_levels(keys) == greatest_levels(expected)


def test_keys_of_no_rows_still_describe_the_columns():
    block = packing.Block.of_bins(np.empty((1, 0), np.uint8), [rank_column(np.arange(3.0))])
    keys = packing.pack_keys([block], np.zeros(1, bool))
    assert keys.n_rows == 0
    assert keys.columns["n_keys"].tolist() == [3]


def test_codes_of_one_two_and_four_bytes_share_words():
    rows = np.arange(70_000)
    X = np.column_stack([rows % 3, rows, rows % 300, rows[::-1], rows, rows % 2])
    keys = packing.key_table(training_table(X), rows, None, 1)
    for position, column in enumerate(X.T):
        assert np.array_equal(read_keys(keys, position, rows[::97]), column[::97])


@pytest.mark.parametrize("step", [1, -1])
def test_a_sparse_column_is_read_in_either_direction(step):
    X = np.random.default_rng(0).choice([0, 0, 0, -1, 2, np.nan], (200, 3))
    keys = packing.key_table(training_table(scipy.sparse.csr_array(X)), np.arange(200), None, 1)
    rows = np.arange(0, 200, 3)[::step]
    expected = np.where(np.isnan(X), MISSING, np.searchsorted([-1, 0, 2], X))
    assert np.array_equal(read_keys(keys, 1, rows), expected[rows, 1])
