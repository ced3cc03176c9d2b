"""Categories with a declared order."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from kinds import every_kind, exact, outputs

import hornbeam as hb
from hornbeam.data.schema import Kind
from hornbeam.data.table import training_table

SIZES = ["tiny", "small", "medium", "large", "huge", "vast"]
SEEN = ["tiny", "small", "medium", "huge"] * 10
HIGH = [0, 0, 1, 1] * 10
ORDER = {"size": SIZES}


def ordered(values):
    return pd.DataFrame({"size": pd.Categorical(values, SIZES, ordered=True)})


@every_kind
def test_a_level_that_training_lacks_falls_where_the_order_puts_it(name, tmp_path):
    exact(name, ordered_features=ORDER).fit(pl.DataFrame({"size": SEEN}), HIGH).save(tmp_path / "model")
    model = hb.load(tmp_path / "model")
    tolerance = 0.2 if "Auto" in name else 0.01  # It follows a slope too.
    assert model.predict(pl.DataFrame({"size": SIZES})) == pytest.approx([0, 0, 1, 1, 1, 1], abs=tolerance)
    assert model.predict_one({"size": "large"}) == pytest.approx(1, abs=tolerance)
    by_type = exact(name).fit(ordered(SEEN), HIGH)
    assert np.array_equal(outputs(by_type, ordered(SIZES)), outputs(model, ordered(SIZES)))


@pytest.mark.parametrize(
    "X",
    [
        ordered(SEEN),
        ordered(SEEN[:2]),
        pa.table(ordered(SEEN)),
        pa.concat_tables([pa.table(ordered(SEEN))] * 2),
    ],
)
def test_an_ordered_type_declares_the_order(X):
    column = training_table(X).schema.columns[0]
    assert (column.kind, list(column.levels)) == (Kind.ORDERED, SIZES)
    assert training_table(X, ["size"]).schema.columns[0].kind is Kind.CATEGORY
    assert training_table(X, ordered_features={0: SIZES[::-1]}).column(0)[:2].tolist() == [5, 4]


def test_a_polars_enum_declares_none():
    X = pl.DataFrame({"size": pl.Series(SEEN, dtype=pl.Enum(SIZES))})
    assert training_table(X).schema.columns[0].kind is Kind.CATEGORY


@pytest.mark.parametrize("order", [[10, 2, 5], [0, 1, "2+"], ["none", 1, 2.5]])
def test_levels_need_not_be_text_or_sorted(order, tmp_path):
    rows = [[level] for level in order]
    hb.DecisionTreeClassifier(ordered_features={0: order}).fit(rows, [0, 1, 1]).save(tmp_path / "model")
    model = hb.load(tmp_path / "model")
    assert model.nodes()[1].condition == f"x0 <= {order[0]}"
    assert model.predict(rows).tolist() == [0, 1, 1]


@pytest.mark.parametrize("copies", [1, 600])
@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame])
def test_a_value_outside_the_order_counts_as_missing(make, copies):
    model = hb.DecisionTreeClassifier().fit(ordered([*SEEN, None]), [*HIGH, 2])
    assert model.predict(make({"size": ["odd", None, "tiny"] * copies})).tolist() == [2, 2, 0] * copies
    assert "size is odd, which is not in its order" in str(model.explain({"size": "odd"}))


def test_every_rendering_shows_labels():
    X, y = ordered(SEEN), [0, 1, 1, 2] * 10
    model = hb.DecisionTreeClassifier().fit(X, y)
    assert [rule.premise for rule in model.rules()][1].startswith("tiny < size <= large")
    shown = [model.to_text(), model.explain(X.iloc[1]), model.trace(X, y), model.to_dot()]
    shown += [model.plot(X, y).svg, model.report(X, y).html]
    for text in map(str, shown):
        assert "large" in text
        assert "size <= 0.5" not in text


def test_a_monotonic_constraint_follows_the_order():
    model = hb.DecisionTreeRegressor(monotonic_cst={"size": 1}).fit(ordered(SIZES), [0, 3, 1, 4, 2, 5])
    predicted = model.predict(ordered(SIZES))
    assert np.all(np.diff(predicted) >= 0)
    assert predicted[0] < predicted[-1]


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"ordered_features": {"size": SIZES[1:]}}, "'size' holds 'tiny' in row 0, which ordered_features"),
        ({"ordered_features": {"size": [*SIZES, "tiny"]}}, "'tiny' twice"),
        ({"ordered_features": {"size": set(SIZES)}}, "needs a list"),
        ({"ordered_features": {"size": [None, *SIZES]}}, "none missing"),
        ({"ordered_features": {"Size": SIZES}}, "no column 'Size'"),
        ({"ordered_features": {1: SIZES}}, "ordered_features lists 1"),
        ({"ordered_features": ORDER, "categorical_features": ["size"]}, "in both"),
    ],
)
def test_a_bad_order_is_refused(parameters, message):
    with pytest.raises(ValueError, match=message):
        hb.DecisionTreeClassifier(**parameters).fit(pd.DataFrame({"size": SEEN}), HIGH)
