"""Text that is read from a library's buffers gets the codes that a dict gives, wherever its bytes lie."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hornbeam.data import texts
from hornbeam.data.column import Column, Kind
from hornbeam.data.dictionary import number_texts
from hornbeam.data.table import training_table
from hornbeam.data.text_buffers import chunk_of_list, chunks_of_arrow
from hornbeam.data.texts import encode_text, read_text

# They differ late, or by a zero byte, and end on either side of the lengths at which the layouts change.
TEXTS = st.builds(
    lambda length, end: "a" * length + end,
    st.sampled_from([0, 1, 10, 11, 12, 30, 31, 32, 63, 64, 100]),
    st.text("a\0é树", max_size=2),
)
CHUNKS = st.lists(st.lists(st.none() | TEXTS, max_size=80), min_size=1, max_size=3)


def in_pandas(chunks):
    whole = pa.chunked_array(chunks, pa.large_string())
    return pd.array(whole, pd.StringDtype("pyarrow"))


def in_python_storage(chunks):
    return pd.array([cell for chunk in chunks for cell in chunk], pd.StringDtype("python"))


def in_polars(chunks):
    return pl.concat([pl.Series(chunk, dtype=pl.String) for chunk in chunks], rechunk=False)


def in_polars_categories(chunks):
    return in_polars(chunks).cast(pl.Categorical)


every_library = pytest.mark.parametrize(
    "hold", [in_pandas, in_python_storage, in_polars, in_polars_categories]
)


def assert_read_as(series, cells):
    coded = read_text("a", series).coded
    by_code = [*coded.distinct, None]
    assert [by_code[code] or None for code in coded.codes] == [cell or None for cell in cells]
    assert len(set(coded.distinct)) == len(coded.distinct)


def assert_encoded_as(series, cells, levels):
    column = Column("a", Kind.CATEGORY, tuple(levels))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(texts, "_FEW_FOR_ARROW", 0)
        patch.setattr(texts, "_FEW_FOR_POLARS", 0)
        found = encode_text(series, column)
    assert np.array_equal(found, list(map(column.encode, cells)), equal_nan=True)


@every_library
@given(
    chunks=CHUNKS, skipped=st.integers(0, 11), levels=st.lists(TEXTS.filter(bool), min_size=1, unique=True)
)
def test_any_slice_of_any_chunks(hold, chunks, skipped, levels):
    cells = [cell for chunk in chunks for cell in chunk][skipped:]
    series = hold(chunks)[skipped:]
    assert_read_as(series, cells)
    assert_encoded_as(series, cells, levels)


@pytest.mark.parametrize(("hold", "frame"), [(in_pandas, pd.DataFrame), (in_polars, pl.DataFrame)])
@given(cells=st.lists(st.none() | TEXTS | st.text("az\0é\uffff😀", max_size=9), min_size=1))
def test_training_sorts_the_levels_as_python_does(hold, frame, cells):
    table = training_table(frame({"a": hold([cells])}))
    (column,) = table.schema.columns
    assert column == Column("a", Kind.CATEGORY, tuple(sorted(set(filter(None, cells)))))
    assert np.array_equal(table.column(0), list(map(column.encode, cells)), equal_nan=True)


@every_library
@pytest.mark.parametrize(("n_distinct", "length"), [(3000, 5), (40, 2000)])
def test_more_text_than_the_first_dictionary_holds(hold, n_distinct, length):
    cells = [str(number).rjust(length) for number in np.random.default_rng(0).integers(0, n_distinct, 4000)]
    assert_read_as(hold([cells]), cells)
    assert_encoded_as(hold([cells]), cells, sorted(set(cells))[::2])


def test_arrow_text_with_narrow_offsets():
    chunks = pa.chunked_array([["a", None, "b", "a"]], pa.string())
    dictionary, numbers = number_texts(lambda: chunks_of_arrow(chunks), 4)
    assert dictionary.texts() == ["a", "b"]
    assert numbers.tolist() == [0, -1, 1, 0]


def test_the_bytes_under_a_null_are_not_a_category():
    buffers = [bytes([0b101]), np.array([0, 1, 2, 3]).tobytes(), b"aba" + bytes(40)]
    array = pa.Array.from_buffers(pa.large_string(), 3, list(map(pa.py_buffer, buffers)))
    assert read_text("a", in_pandas([array])).distinct == ["a"]
    assert_encoded_as(in_pandas([array]), ["a", None, "a"], ["a", "b"])


@pytest.mark.parametrize("offsets", [[0, 5, 2], [0, 1, 500], [-1, 1, 2]])
def test_a_cell_outside_its_buffer_is_refused(offsets):
    chunk = chunk_of_list(["abc", "def" * 20])._replace(offsets=np.array(offsets))
    with pytest.raises(ValueError, match="outside its Arrow buffer"):
        number_texts(lambda: [chunk], 2)
