import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hornbeam.data.distinct import may_repeat_often, number_all, number_rows

WORDS = st.sampled_from([0, 1, -1, 2**32, 2**63 - 1, -(2**63)])


@given(st.lists(st.tuples(WORDS, WORDS), min_size=1, max_size=60))
def test_rows_are_numbered_as_a_dict_would(rows):
    numbers = {row: number for number, row in enumerate(dict.fromkeys(rows))}
    columns = np.array(rows, np.int64).T
    found = number_all(columns)
    assert found.numbers.tolist() == [numbers[row] for row in rows]
    assert found.firsts.tolist() == [rows.index(row) for row in numbers]
    assert number_rows(columns, len(numbers)) is not None
    assert number_rows(columns, len(numbers) - 1) is None


@pytest.mark.parametrize("n_columns", [1, 2, 3])
def test_numbers_last_while_the_hash_table_grows(n_columns):
    values = np.random.default_rng(0).integers(5000, size=12_000)
    columns = np.array([values % 7, values // 7 % 3, values << 40][-n_columns:])
    assert np.array_equal(number_all(columns).numbers, pd.factorize(values)[0])


def test_a_glance_finds_repeats_wherever_they_stand():
    distinct = np.arange(30_000)[None]
    assert not may_repeat_often(distinct)
    assert may_repeat_often(np.tile(distinct, 2))
    assert may_repeat_often(distinct // 2)
