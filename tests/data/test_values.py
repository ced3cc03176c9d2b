"""One rule for what a value means, and for what is an error, in every way of asking a model."""

import datetime as dt
import enum
import json
import pickle
from decimal import Decimal
from fractions import Fraction
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import hornbeam as hb
from hornbeam.data.schema import KINDS, Column, Kind
from hornbeam.data.table import training_table
from hornbeam.model.schema_codec import schema_from_bytes


class Colour(str, enum.Enum):  # noqa: UP042
    RED = "red"
    GREEN = "green"
    BLUE = "blue"


Word = enum.Enum("Word", {"RED": "red", "GREEN": "green", "BLUE": "blue"})
Plain = enum.Enum("Plain", "ONE TWO THREE")
Counted = enum.IntEnum("Counted", "ONE TWO THREE")

WORDS = ["red", "green", "blue"]
DAYS = [dt.date(2027, 1, day) for day in (1, 2, 3)]
MIDNIGHTS = [dt.datetime(2027, 1, day) for day in (1, 2, 3)]
SHANGHAI = [moment.replace(tzinfo=ZoneInfo("Asia/Shanghai")) for moment in MIDNIGHTS]
LIMA = [moment.astimezone(ZoneInfo("America/Lima")) for moment in SHANGHAI]
SPANS = [dt.timedelta(days=days) for days in (1, 2, 3)]


def decimals(text):
    return list(map(Decimal, text.split()))


def iso(times):
    return [time.isoformat() for time in times]


EQUAL = {
    "text": [WORDS, list(Colour), list(Word), list(np.array(WORDS))],
    "whole numbers": [
        [1, 2, 3],
        [1.0, 2.0, 3.0],
        decimals("1.00 2.0 3"),
        list(Counted),
        list(np.arange(1, 4)),
    ],
    "fractions": [[0.1, 1.5, 2], decimals("0.1 1.5 2"), decimals("0.100 1.50 2.0")],
    "long decimals": [decimals("1.00000000000000000001 1.00000000000000000002 2")]
    + [decimals("1.000000000000000000010 1.0000000000000000000200 2.0")],
    "ratios": [[0.5, 1.5, 2], [Fraction(1, 2), Fraction(3, 2), Fraction(2)]],
    "huge integers": [[2**60, 2**60 + 1, 2**60 + 2]],
    "enums": [list(Plain)],
    "days": [DAYS, MIDNIGHTS, list(map(pd.Timestamp, DAYS)), list(np.array(DAYS, "M8[D]"))]
    + [list(np.array(DAYS, "M8[ns]")), [DAYS[0], *MIDNIGHTS[1:]]],
    "instants": [SHANGHAI, LIMA, list(map(pd.Timestamp, LIMA))],
    "durations": [SPANS, list(map(pd.Timedelta, SPANS)), list(np.array(SPANS, "m8[s]"))],
}


def objects(values):
    return pd.DataFrame({"c": pd.Series(values, dtype=object)})


def exported(model):
    exec(model.to_python(), module := {})
    return module["predict"]


def ways_to_ask(model):
    """Each takes one row, as a dict."""
    return [
        lambda row: model.predict([row])[0],
        lambda row: model.predict([list(row.values())])[0],
        lambda row: model.predict(pd.DataFrame({name: pd.Series([row[name]], dtype=object) for name in row}))[
            0
        ],
        model.predict_one,
        lambda row: model.explain(row).prediction,
        exported(model),
    ]


def fit(values, **parameters):
    """The last value is the commonest, so that one which is taken for unseen gets the last class."""
    return hb.DecisionTreeClassifier(**parameters).fit(objects(values + values[2:] * 3), [0, 1, 2, 2, 2, 2])


@pytest.mark.parametrize("case", EQUAL)
def test_equal_categories_match(case, tmp_path):
    for trained in EQUAL[case]:
        fit(trained, categorical_features=["c"]).save(tmp_path / "model")
        ways = ways_to_ask(hb.load(tmp_path / "model"))
        for given in EQUAL[case]:
            for ask in ways:
                assert [ask({"c": value}) for value in given] == [0, 1, 2], (trained, given)


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.parametrize(
    ("trained", "given"),
    [
        (DAYS, MIDNIGHTS),
        (MIDNIGHTS, DAYS),
        (MIDNIGHTS, iso(DAYS)),
        (SHANGHAI, LIMA),
        (SHANGHAI, iso(LIMA)),
        (decimals("0.1 1.5 2"), decimals("0.100 1.500 2.000")),
        (decimals("0.1 1.5 2"), [0.1, 1.5, 2.0]),
        ([2**60, 2**60 + 1, 2**60 + 2], [2**60, 2**60 + 1, 2**60 + 2]),
    ],
)
@pytest.mark.parametrize("copies", [1, 400])
def test_equal_categories_match_in_typed_columns(make, trained, given, copies):
    model = hb.DecisionTreeClassifier(categorical_features=["c"]).fit(make({"c": trained}), [0, 1, 2])
    assert model.predict(make({"c": given * copies})).tolist() == [0, 1, 2] * copies


@pytest.mark.parametrize(
    ("trained", "given"),
    [
        (list(Colour), list(Colour)),
        (list(Word), list(Word)),
        (decimals("0.10 1.50 2.00"), decimals("0.1 1.5 2")),
        (MIDNIGHTS, DAYS),
        (DAYS, list(np.array(DAYS, "M8[ns]"))),
        (SHANGHAI, LIMA),
        (list(map(pd.Timedelta, SPANS)), list(map(pd.Timedelta, SPANS))),
    ],
)
def test_the_levels_of_a_version_1_file_match(trained, given):
    column = Column("c", Kind.CATEGORY, tuple(map(str, trained)))
    assert list(map(column.encode, given)) == [0, 1, 2]


@pytest.mark.parametrize(
    ("levels", "kind"), [(SHANGHAI, Kind.INSTANT), (MIDNIGHTS, Kind.DATETIME), (DAYS, None), (WORDS, None)]
)
def test_times_are_recognised_in_a_version_1_schema(levels, kind):
    described = [bytes([KINDS.index(Kind.CATEGORY)]).hex(), ["c"], [[0, list(map(str, levels))]], [], []]
    assert schema_from_bytes(json.dumps(described).encode()).columns[0].level_kind is kind


def test_equal_values_are_one_category_in_training():
    for spellings in EQUAL.values():
        X = objects([value for values in spellings for value in values])
        assert len(training_table(X, ["c"]).schema.columns[0].levels) == 3


def test_text_is_not_matched_by_what_it_looks_like():
    column = Column("c", Kind.CATEGORY, ("1.50", "2027-01-01"))
    assert column.encode("1.5") == column.encode("2027-01-01T00:00") == column.unseen_code


@pytest.mark.parametrize("times", [DAYS, MIDNIGHTS, SHANGHAI, [dt.time(hour) for hour in (1, 2, 3)]])
def test_a_column_of_times_takes_iso_text(times):
    model = fit(times)
    for ask in ways_to_ask(model):
        assert [ask({"c": text}) for text in iso(times)] == [0, 1, 2]
    assert model.predict(pl.DataFrame({"c": iso(times)})).tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    ("trained", "categorical", "bad"),
    [
        *[
            (WORDS, True, bad)
            for bad in (["red"], {"a": 1}, {"red"}, ([],), np.array([1, 2]), 7, 1j, 10**5000)
        ],
        *[([1, 2, 3], False, bad) for bad in ([1], "2", 10**400, -(10**400), DAYS[0], 1j)],
        ([1, 2, 3], True, "2"),
        *[(DAYS, False, bad) for bad in ("1/2/2027", "2027-01-01T00:00Z", 5)],
        *[(SHANGHAI, categorical, MIDNIGHTS[0]) for categorical in (False, True)],
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_bad_value_is_an_error_only_in_a_column_that_is_used(trained, categorical, bad):
    X = objects(trained * 2).assign(unused=trained[0], other=0.5)
    model = hb.DecisionTreeClassifier(categorical_features=["c"] if categorical else None).fit(
        X, [0, 1, 2] * 2
    )
    for ask in ways_to_ask(model):
        assert ask({"c": trained[1], "unused": bad, "other": 0.5}) == 1
        with pytest.raises(ValueError, match="Column 'c'") as caught:
            ask({"c": bad, "unused": trained[0], "other": 0.5})
        with pytest.raises(ValueError, match=r"no column 'other'|2 features"):
            ask({"c": trained[1], "unused": trained[0]})
    assert "'c'" in str(caught.value)


@pytest.mark.parametrize("bad", [[1], {"a": 1}, 10**400], ids=["list", "dict", "huge"])
def test_fit_names_the_column_of_a_bad_value(bad):
    with pytest.raises(ValueError, match="Column 'c'") as caught:
        hb.DecisionTreeClassifier().fit(objects([1, bad]), [0, 1])
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


def test_a_list_of_dicts_is_a_table():
    rows = [{"a": 1, "b": "x"}, {"b": "y", "a": None}, {"a": 3.5, "b": "x"}]
    model = hb.DecisionTreeClassifier().fit(rows, [0, 1, 2])
    assert model.feature_names_in_.tolist() == ["a", "b"]
    assert model.predict([rows[0] | {"extra": []}, *rows[1:]]).tolist() == [0, 1, 2]
    assert np.array_equal(model.shap_values(rows), model.shap_values(pd.DataFrame(rows)))
    with pytest.raises(ValueError, match=r"Row 1: .*no column 'b'"):
        model.predict([rows[0], {"a": 1}])
    with pytest.raises(ValueError, match="Row 1 of X is not a dict"):
        model.predict([rows[0], [1, "x"]])


@pytest.mark.parametrize(
    ("labels", "keys"),
    [
        (list(Colour), WORDS),
        (WORDS, list(Word)),
        (MIDNIGHTS, DAYS),
        (SHANGHAI, LIMA),
        (list(Plain), list(Plain)),
    ]
    + [([1, 2, 3], decimals("1.0 2.0 3.0"))],
)
def test_labels_match_as_categories_do(labels, keys, tmp_path):
    X = [[0]] * 3
    weighted = hb.DecisionTreeClassifier(class_weight={keys[1]: 5}).fit(X, labels)
    costs = {(keys[1], keys[0]): 9, (keys[1], keys[2]): 9}
    costly = hb.DecisionTreeClassifier(cost_matrix=costs).fit(X, labels)
    assert weighted.predict(X)[0] == costly.predict(X)[0] == labels[1]
    weighted.save(tmp_path / "model")
    assert hb.load(tmp_path / "model").score(X, [keys[1], keys[1], keys[0]]) == pytest.approx(2 / 3)
