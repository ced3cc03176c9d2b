"""Arrow's rarer types, and tables that come as an Arrow C stream."""

import datetime as dt
import importlib.util
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from hornbeam.data.schema import Kind
from hornbeam.data.table import scoring_table, training_table
from hornbeam.data.targets import read_targets

HOURS = [dt.datetime(2027, 1, 1, hour, tzinfo=dt.UTC) for hour in (1, 2)]
DECIMALS = [Decimal("0.10"), Decimal("2.50")]
QUERY = "SELECT * FROM (VALUES (1.5, 'a', DATE '2027-01-01', 7), (NULL, 'b', NULL, 8)) t(x, c, d, n)"


class Stream:
    def __init__(self, source):
        self.__arrow_c_stream__ = source.__arrow_c_stream__


def assert_same(found, expected):
    assert found.schema.levels == expected.schema.levels
    assert [column.kind.scale for column in found.schema.columns] == [
        column.kind.scale for column in expected.schema.columns
    ]
    for position in range(len(expected.schema.columns)):
        np.testing.assert_array_equal(found.column(position), expected.column(position))


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        (DECIMALS, pa.decimal256(50, 2)),
        (DECIMALS, pa.decimal128(10, 2)),
        (HOURS, pa.timestamp("s", "+05:30")),
        (HOURS, pa.timestamp("ns", "-00:45")),
        ([dt.date(2027, 1, 1), dt.date(2027, 1, 2)], pa.date64()),
        ([dt.time(1), dt.time(2)], pa.time32("s")),
        (["a", "b"], pa.string_view()),
        ([b"a", b"b"], pa.binary(1)),
        ([0.5, 1.5], pa.float16()),
        (["a", "b"], pa.run_end_encoded(pa.int32(), pa.string())),
    ],
    ids=str,
)
def test_a_column_is_read_as_its_python_values(values, kind):
    table = pa.table({"a": pa.array([*values, None], kind)})
    expected = training_table(pd.DataFrame({"a": pd.Series([*values, None], dtype=object)}))
    for X in (table, Stream(table), table.to_pandas(types_mapper=pd.ArrowDtype)):
        assert_same(training_table(X), expected)
        assert_same(scoring_table(X, expected.schema, [0], 1, "the model"), expected)


@pytest.mark.parametrize(
    "values", [pa.array(DECIMALS, pa.decimal256(50, 2)), pa.array(HOURS, pa.timestamp("s", "+05:30"))]
)
def test_a_dictionary_of_any_type_holds_categories(values):
    chunks = [pa.DictionaryArray.from_arrays([0, None], values[start:]) for start in (0, 1)]
    table = training_table(pa.table({"a": pa.chunked_array(chunks)}))
    assert table.schema.columns[0].kind is Kind.CATEGORY
    np.testing.assert_array_equal(table.column(0), [0, np.nan, 1, np.nan])


def test_a_nested_column_is_refused_by_name():
    with pytest.raises(ValueError, match="Column 'a' holds a value of type list"):
        training_table(pa.table({"a": pa.array([DECIMALS], pa.list_(pa.decimal256(50, 2)))}))


@pytest.mark.parametrize("has_pyarrow", [True, False])
def test_a_duckdb_relation_is_a_table(has_pyarrow, monkeypatch):
    expected = training_table(pa.table(duckdb.sql(QUERY)))
    if not has_pyarrow:
        monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    found = training_table(duckdb.sql(QUERY))
    assert found.schema.names == ["x", "c", "d", "n"]
    assert_same(found, expected)
    targets = read_targets(duckdb.sql(QUERY).select("c"), None, 2, True)
    assert (targets.outputs.names, targets.outputs.classes[0].tolist()) == (("c",), ["a", "b"])
    assert scoring_table(duckdb.sql(QUERY).limit(0), found.schema, range(4), 1, "the model").n_rows == 0


def test_a_duckdb_interval_is_a_duration():
    table = training_table(
        duckdb.sql("SELECT * FROM (VALUES (INTERVAL 2 DAY), (INTERVAL 0 DAY), (NULL)) t(a)")
    )
    assert table.schema.columns[0].kind is Kind.DURATION
    np.testing.assert_array_equal(table.column(0), [2 * 86_400e6, 0, np.nan])


def test_a_stream_of_one_bare_column_is_a_target():
    assert read_targets(Stream(pa.chunked_array([[1.5, 2.5]])), None, 2, False).y.tolist() == [[1.5], [2.5]]
