"""Small inputs that tree libraries get wrong, on every estimator that they can apply to."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from kinds import (
    CLASSIFIERS,
    col,
    every_classifier,
    every_kind,
    every_regressor,
    exact,
    make,
    mixed_table,
    outputs,
)

import hornbeam as hb

X4, y4 = col([0, 1, 2, 3]), [0, 0, 1, 1]
SECONDS = pd.to_datetime("2027-01-15 08:00:00") + pd.to_timedelta(range(4), "s")

TELL_APART = {
    "large integers": col(1_800_000_000 + np.arange(4)),
    "tiny floats": col([1e-9, 2e-9, 3e-9, 4e-9]),
    "huge floats": col([1.5e308, 1.6e308, 1.7e308, 1.75e308]),
    "neighbouring floats": col([1.0, 1.0, np.nextafter(1, 2), np.nextafter(1, 2)]),
    "infinities": col([-np.inf, 0, 1, np.inf]),
    "only infinities": col([-np.inf, -np.inf, np.inf, np.inf]),
    "missing": col([5, 5, np.nan, np.nan]),
    "masked": np.ma.array(col([5, 5, 5, 5]), mask=col(y4)),
    "codes as text": pd.DataFrame({"a": ["007", "007", "7", "7"]}),
    "array of text": col(["007", "007", "7", "7"]),
    "list of rows": [["a", 1.5], ["a", 1.5], ["b", 1.5], ["b", 1.5]],
    "seconds": pd.DataFrame({"a": SECONDS, "b": 0.5}),
    "zoned seconds": pd.DataFrame({"a": SECONDS.tz_localize("Asia/Shanghai"), "b": 0.5}),
    "polars dates": pl.DataFrame({"a": [dt.date(2027, 1, day) for day in (1, 2, 3, 4)]}),
    "arrow times": pa.table({"a": [dt.time(hour) for hour in (1, 2, 3, 4)]}),
    "durations": pl.DataFrame({"a": [dt.timedelta(seconds=n) for n in range(4)]}),
    "decimals": pa.table({"a": [Decimal(text) for text in ("0.1", "0.2", "0.3", "0.4")]}),
    "periods": pd.DataFrame({"a": pd.period_range("2027-01", periods=4, freq="M")}),
    "intervals": pd.DataFrame({"a": pd.cut([1, 2, 8, 9], 2)}),
    "polars enum": pl.DataFrame({"a": pl.Series(["x", "x", "y", "y"], dtype=pl.Enum(["z", "y", "x"]))}),
    "arrow dictionary": pa.table(
        {"a": pa.chunked_array([pa.array([v, v]).dictionary_encode() for v in "xy"])}
    ),
    "Int64": pd.DataFrame({"a": pd.array([5, 5, None, None], "Int64")}),
    "Float64": pd.DataFrame({"a": pd.array([5, 5, None, None], "Float64")}),
    "boolean": pd.DataFrame({"a": pd.array([True, True, None, None], "boolean")}),
    "pd.NA and None": pd.DataFrame({"a": pd.Series([5, 5, pd.NA, None], dtype=object)}),
    "text and NaN": pd.DataFrame({"a": pd.Series(["x", "x", np.nan, None], dtype=object)}),
    "NaT": pd.DataFrame({"a": pd.to_datetime(["2027-01-01", "2027-01-01", None, None])}),
    "arrow nulls": pa.table({"a": [5, 5, None, None]}),
    "arrow-backed pandas": pa.table({"a": [5, 5, None, None], "b": ["x", "x", None, None]}).to_pandas(
        types_mapper=pd.ArrowDtype
    ),
    "polars nulls": pl.DataFrame({"a": [True, True, None, None], "b": [None] * 4}),
    "read-only": np.broadcast_to(col([0.0, 1, 2, 3]), (4, 2)),
    "big-endian": X4.astype(">f8"),
    "float16": X4.astype(np.float16),
}


@every_kind
@pytest.mark.parametrize("case", TELL_APART)
def test_rows_are_told_apart(name, case):
    X = TELL_APART[case]
    copies = (repeated(X), y4 * 10) if name == "AdaBoostRegressor" else (X, y4)  # It draws rows at random.
    assert exact(name).fit(*copies).predict(X) == pytest.approx(y4, abs=0.4 if "Auto" in name else None)


def repeated(X):
    rows = np.tile(np.arange(4), 10)
    return (
        X * 10 if isinstance(X, list) else X.take(rows) if isinstance(X, pd.DataFrame | pa.Table) else X[rows]
    )


@every_kind
@pytest.mark.parametrize(
    "X",
    [
        col(2**60 + np.arange(4)),
        [[2**60 + n, 0.5] for n in range(4)],
        pd.DataFrame({"x0": pd.array([2**60, 2**60 + 1, 2**60 + 2, None], "Int64")}),
        pd.DataFrame({"x0": pd.to_datetime(1_800_000_000 * 10**9 + np.arange(4))}),
    ],
)
def test_values_that_a_float_would_merge_are_refused(name, X):
    with pytest.raises(ValueError, match="'x0'"):
        exact(name).fit(X, y4)


def test_the_threshold_itself_goes_left():
    model = hb.DecisionTreeClassifier().fit(col([0.1, 0.2]), [0, 1])
    threshold = model.nodes()[0].threshold
    beside = [np.nextafter(threshold, 0), threshold, np.nextafter(threshold, 1)]
    assert threshold == (0.1 + 0.2) / 2
    assert model.predict(col(beside)).tolist() == [model.predict_one([x]) for x in beside] == [0, 0, 1]


@every_regressor
@pytest.mark.parametrize(("scale", "offset"), [(1e-9, 0), (1, 1e9), (1e100, 0)])
def test_targets_of_any_scale_are_fitted(name, scale, offset):
    X, y = np.tile(X4, (10, 1)), np.tile(y4, 10) * scale + offset
    expected = pytest.approx(
        np.tile(y4, 10), abs=0.1 if "Auto" in name else 1e-6
    )  # It always shrinks a little.
    assert (exact(name).fit(X, y).predict(X) - offset) / scale == expected


def test_a_large_offset_does_not_change_the_variance():
    assert hb.DecisionTreeRegressor().fit(X4, np.array(y4) + 1e9).nodes()[0].impurity == 0.25


@every_regressor
def test_a_constant_target_gives_one_leaf(name):
    model = make(name).fit(col(range(100)), [19.99] * 100)
    assert model.apply(X4).max() == 0
    assert model.predict(X4) == pytest.approx(19.99, rel=1e-15)


def test_a_very_deep_tree_needs_no_recursion(tmp_path):
    X, y = col(range(1500)), np.arange(1500) % 2
    model = hb.DecisionTreeClassifier().fit(X, y)
    model.save(tmp_path / "deep")
    assert model.get_depth() == 1499
    assert len(model.to_text().splitlines()) == len(model.nodes()) - 1 == 2998
    assert np.array_equal(hb.load(tmp_path / "deep").predict(X), y)


@every_kind
@pytest.mark.parametrize("weight", [1e-200, 0.1, 1e200])
def test_weights_are_relative(name, weight):
    X, y = mixed_table(200)
    assert np.array_equal(outputs(make(name).fit(X, y, [weight] * 200), X), outputs(make(name).fit(X, y), X))
    uneven = np.arange(200) % 3 + 1.0
    assert outputs(make(name).fit(X, y, uneven * weight), X) == pytest.approx(
        outputs(make(name).fit(X, y, uneven), X)
    )


@every_kind
def test_zero_weight_is_dropping_the_row(name):
    X, y = mixed_table(300)
    kept = np.arange(300) % 3 > 0
    dropped = outputs(make(name).fit(X[kept], y[kept]), X)
    assert outputs(make(name).fit(X, y, kept * 1.0), X) == pytest.approx(dropped)


@every_kind
@pytest.mark.parametrize(
    "weights", [[-1, 1, 1, 1], [0] * 4, [np.nan, 1, 1, 1], [np.inf, 1, 1, 1], [1, 1], list("abcd")]
)
def test_bad_weights_are_refused(name, weights):
    with pytest.raises(ValueError, match="weight"):
        make(name).fit(X4, y4, weights)


@pytest.mark.parametrize("name", [name for name in CLASSIFIERS if name != "AutoClassifier"])
def test_class_weights_count_sample_weights_and_keep_label_types(name):
    def weighted(class_weight):
        if hasattr(make(name), "estimator"):
            return exact(name, estimator=hb.DecisionTreeClassifier(class_weight=class_weight))
        return exact(name, class_weight=class_weight)

    assert weighted("balanced").fit(col([0, 0]), [0, 1], [9, 1]).predict_proba([[0]])[0] == pytest.approx(
        [0.5, 0.5]
    )
    assert weighted({"1": 1, "2": 3}).fit(col([0, 0, 0]), ["1", "1", "2"]).predict([[0]]).tolist() == ["2"]


@every_classifier
@pytest.mark.parametrize(
    "y",
    [
        pd.Series([False, False, True, True], dtype="boolean"),
        pd.Series([7, 7, 9, 9], dtype="Int64"),
        pd.Series([7, 7, 9, 9], dtype="category"),
        pl.Series(["1", "1", "2", "2"]),
        pa.array([dt.date(2027, 1, day) for day in (1, 1, 2, 2)]),
        np.array([2**60, 2**60, 2**60 + 1, 2**60 + 1]),
        np.array([1.0, 1.0, 2.0, 2.0], np.float32),
    ],
)
def test_labels_come_back_as_they_went_in(name, y, tmp_path):
    expected = (
        y.to_pylist() if isinstance(y, pa.Array) else y.to_list() if hasattr(y, "to_list") else y.tolist()
    )
    exact(name).fit(X4, y).save(tmp_path / "model")
    model = hb.load(tmp_path / "model")
    assert [(label, type(label)) for label in model.predict(X4).tolist()] == [(v, type(v)) for v in expected]
    assert model.score(X4, y) == 1


@every_kind
def test_categories_are_matched_by_value(name):
    X = pd.DataFrame({"a": pd.Categorical([10, 20, 30] * 12)})
    model = exact(name).fit(X, [0, 1, 0] * 12)
    tolerance = 0.1 if "Auto" in name else None
    assert model.predict(X[:3]) == pytest.approx([0, 1, 0], abs=tolerance)
    assert model.predict(pd.DataFrame({"a": pd.Categorical([20, 30], [30, 20, 99])})) == pytest.approx(
        [1, 0], abs=tolerance
    )
    assert model.predict(pl.DataFrame({"a": [20]})) == pytest.approx([1], abs=tolerance)
    with pytest.raises(ValueError, match=r"'a'.*'20'"):
        model.predict(pl.DataFrame({"a": ["20"]}))


@pytest.mark.parametrize("split", ["subset", "one_vs_rest"])
@pytest.mark.parametrize("heavier", [0, 1])
def test_unseen_and_missing_values_take_the_heavier_child(split, heavier):
    X, weights = pd.DataFrame({"a": list("ppqr")}), [3, 3, 2, 2] if heavier == 0 else [1, 1, 2, 2]
    model = hb.DecisionTreeClassifier(categorical_split=split).fit(X, y4, weights)
    assert model.predict(pd.DataFrame({"a": ["new", None, "p", "r"]})).tolist() == [heavier, heavier, 0, 1]
    assert hb.DecisionTreeClassifier().fit(X4, y4, weights).predict([[np.nan]]) == [heavier]


@every_classifier
def test_an_unseen_category_gets_valid_probabilities(name):
    X, y = mixed_table(200)
    probabilities = make(name).fit(X, y).predict_proba(X.assign(colour="pink"))
    assert probabilities.min() >= 0
    assert probabilities.sum(axis=1) == pytest.approx(1)


@pytest.mark.parametrize(
    "name",
    ["CARTClassifier", "C45Classifier", "RandomForestClassifier", "ExtraTreesClassifier", "BaggingClassifier"]
    + ["AdaBoostClassifier", "GradientBoostingClassifier"],
)
@pytest.mark.parametrize("n_levels", [None, 2000, 200])
def test_ids_and_many_level_noise_do_no_harm(name, n_levels):
    X, y = mixed_table(12_000)
    codes = np.random.default_rng(1).integers(n_levels, size=len(y)) if n_levels else np.arange(len(y))
    noisy, sizes = (
        X.assign(noise=codes.astype(str)),
        {"n_estimators": 30} if hasattr(make(name), "n_estimators") else {},
    )
    clean, fooled = (make(name, **sizes).fit(table[:4000], y[:4000]) for table in (X, noisy))
    assert fooled.score(noisy[4000:], y[4000:]) >= clean.score(X[4000:], y[4000:]) - 0.01
    assert fooled.feature_importances_.argmax() != 3


@every_kind
def test_columns_are_matched_by_name(name):
    X, y = mixed_table(200)
    model = make(name).fit(X, y)
    for other in (
        X[["colour", "count", "size"]].assign(extra=[[]] * 200),
        pl.from_pandas(X),
        pa.table(X),
        X.to_numpy(),
    ):
        assert np.array_equal(outputs(model, other), outputs(model, X))
    assert [model.predict_one(row) for row in X.to_dict("records")] == pytest.approx(model.predict(X))
    with pytest.raises(ValueError, match=r"no column 'count'.*'Count'"):
        model.predict(X.rename(columns={"count": "Count"}))
    with pytest.raises(ValueError, match="no column 'size'"):
        model.predict_one({"count": 1, "colour": "red"})


@every_kind
@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        (pd.DataFrame([[1, 2]] * 4, columns=["a", "a"]), y4, "2 columns named 'a'"),
        (pa.table([y4, y4], names=["a", "a"]), y4, "2 columns named 'a'"),
        (pd.DataFrame({"a": [1, 2, "about 40", 4]}), y4, "'a'.*'about 40' in row 2"),
        (X4, [0, 1, np.nan, None], "2 missing values"),
        (X4, ["a", "a", np.nan, "b"], "1 missing value|needs numbers"),
        (np.empty((0, 2)), [], "no rows"),
        (np.empty((4, 0)), y4, "no columns"),
        (X4, [0, 1], "4 rows, but y has 2"),
        ([[1, 2], [3]], [0, 1], "differ in length"),
    ],
)
def test_bad_tables_get_an_error_that_names_the_cause(name, X, y, message):
    with pytest.raises(ValueError, match=message):
        make(name).fit(X, y)


@every_classifier
def test_a_regression_target_gets_advice(name):
    for y in (np.linspace(0, 1, 20_000), np.arange(20_000), np.arange(4_000)):
        with pytest.raises(ValueError, match="regressor"):
            make(name).fit(col(range(len(y))), y)


@every_kind
@pytest.mark.parametrize(
    ("X", "y"),
    [([[1.0]], [1]), (X4, [1] * 4), (col([np.nan] * 4), [1, 1, 1, 1]), (np.ones((40, 2)), [1, 1, 1, 0] * 10)]
    + [(pd.DataFrame({"a": pd.Series([None] * 40, dtype="str")}), [1, 1, 1, 0] * 10)],
)
def test_nothing_to_split_gives_one_leaf(name, X, y, tmp_path):
    make(name).fit(X, y).save(tmp_path / "model")
    model = hb.load(tmp_path / "model")
    assert model.apply(X).max() == 0
    assert model.predict(X).round().tolist() == [1] * len(y)
    assert not model.feature_importances_.any()


@pytest.mark.parametrize(
    ("case", "conditions"),
    [
        ("missing", ["x0 is not missing", "x0 is missing"]),
        ("text and NaN", ["a is not missing", "a is missing"]),
        ("polars dates", ["a <= 2027-01-02", "a > 2027-01-02"]),
        ("seconds", ["a <= 2027-01-15 08:00:01.500000", "a > 2027-01-15 08:00:01.500000"]),
        ("zoned seconds", ["a <= 2027-01-15 00:00:01.500000+00:00", "a > 2027-01-15 00:00:01.500000+00:00"]),
        ("tiny floats", ["x0 <= 2.5e-09", "x0 > 2.5e-09"]),
        ("codes as text", ["a = 007", "a = 7"]),
    ],
)
def test_conditions_read_as_a_person_would_say_them(case, conditions):
    assert [
        node.condition for node in hb.DecisionTreeClassifier().fit(TELL_APART[case], y4).nodes()[1:]
    ] == conditions


def test_times_in_other_units_and_zones_are_the_same_times():
    zoned = TELL_APART["zoned seconds"]
    model = hb.DecisionTreeClassifier().fit(zoned, y4)
    elsewhere = zoned.assign(a=zoned.a.dt.tz_convert("America/Lima").dt.as_unit("s"))
    assert (
        model.predict(elsewhere).tolist()
        == [model.predict_one(row) for row in elsewhere.to_dict("records")]
        == y4
    )
    with pytest.raises(ValueError, match=r"'a'.*time zone"):
        model.predict(TELL_APART["seconds"])


def test_a_table_of_another_library_is_not_matched_by_position():
    class Foreign:
        columns = ("b", "a")

        def __array__(self, dtype=None, copy=None):
            return np.zeros((2, 2))

    model = hb.DecisionTreeClassifier().fit(pd.DataFrame({"a": [0, 1], "b": [1, 0]}), [0, 1])
    with pytest.raises(TypeError, match="Convert it to a pandas, Polars or Arrow table"):
        model.predict(Foreign())
