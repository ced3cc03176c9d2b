"""Cells that hold the very same object are looked up once, with the result of looking up each."""

import numpy as np
import pandas as pd
import pytest

from hornbeam.data.cells import encode_array, from_array
from hornbeam.data.column import Column, Kind
from hornbeam.data.objects import shared_objects
from hornbeam.data.targets import read_targets

COLUMN = Column("a", Kind.CATEGORY, ("no", "yes"))


@pytest.mark.parametrize("n_objects", [1, 7, 500])
def test_each_cell_gets_the_place_of_its_own_object(n_objects):
    objects = np.array([f"text {number}" for number in range(n_objects)], object)
    cells = np.random.default_rng(0).choice(objects, (2000, 3))[::-1, 1]
    distinct, places = shared_objects(cells)
    assert len(distinct) == len(set(cells))
    assert all(distinct[place] is cell for place, cell in zip(places, cells, strict=True))


def test_it_gives_up_where_cells_do_not_share_objects():
    assert shared_objects(np.array([f"text {number % 2}" for number in range(1000)], object)) is None


def test_shared_objects_are_encoded_as_each_would_be():
    cells = np.array(["yes", None, "no", "", np.nan, "new", pd.NA, "yes!"[:3]] * 100, object)
    expected = [1, np.nan, 0, np.nan, np.nan, 2, np.nan, 1] * 100
    assert np.array_equal(encode_array(cells, COLUMN), expected, equal_nan=True)


def test_a_wrong_cell_among_shared_objects_is_named_by_its_row():
    cells = np.array(["yes"] * 1000, object)
    cells[700] = 5
    with pytest.raises(ValueError, match=r"700.* holds 5"):
        encode_array(cells, COLUMN)


def test_shared_text_is_described_as_separate_text_is():
    cells = np.array(["yes", None, "no", "", np.nan, pd.NA, "yes!"[:3]] * 100, object)
    coded = from_array("a", cells)
    assert coded.describe("a", False) == COLUMN
    assert np.array_equal(coded.encode(COLUMN), list(map(COLUMN.encode, cells)), equal_nan=True)


@pytest.mark.parametrize("large", [2**60, 2**70])
def test_large_whole_numbers_as_objects_keep_their_rows_as_classes(large):
    y = np.array([large, 1, 1, large, 1], object)
    targets = read_targets(y, None, len(y), classify=True)
    assert targets.outputs.classes[0].tolist() == [1, large]
    assert targets.y[:, 0].tolist() == [1, 0, 0, 1, 0]
