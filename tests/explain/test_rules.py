"""Rules and explanations, read back from their printed text."""

import json
import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
from awkward import TEXTS, chain, mixed, penguins, strange, tempting

import hornbeam as hb

CATEGORY = re.compile(r'"(?:[^"\\]|\\.)*"|[^,\s][^,]*')
SIGNS = {"<": float.__lt__, "<=": float.__le__, ">": float.__gt__, ">=": float.__ge__}


def holds(condition, row, training):
    """What a careful reader makes of one printed condition."""
    name = next(
        n for n in training if re.match(rf"(\S+ <=? )?{re.escape(n)} ", condition.replace("\\nl", "\nl"))
    )
    low, _, test = condition.partition(name.replace("\n", "\\n") + " ")
    value = row[name]
    if pd.isna(value):
        return test == "is missing" or test.endswith(" or missing")
    test, seen = test.removesuffix(" or missing"), value in set(training[name])
    if test.startswith("is "):
        return test == "is not missing"
    if not isinstance(value, str):
        (sign, limit), (start, start_sign) = test.split(), low.split() or ("-inf", "<=")
        return SIGNS[start_sign](float(start), float(value)) and SIGNS[sign](float(value), float(limit))
    if not seen and test.endswith(" unseen"):
        return test.endswith(" or unseen")
    sign, listed = re.fullmatch(r"(=|!=|in|not in) \{?(.*?)\}?(?: or unseen| and not unseen)?", test).groups()
    names = [json.loads(part) if part[0] == '"' else part for part in CATEGORY.findall(listed)]
    return (value in names) == (sign in ("=", "in"))


def apply_text(text, row, training):
    """The conclusions of the rules that the row meets or, failing those, of the first fallback."""
    met = {"Rule": [], "Fallback": []}
    for paragraph in text.split("\n\n"):
        if (kind := paragraph.split()[0]) in met:
            *lines, conclusion = paragraph.splitlines()[1:]
            if all(line == "  always" or holds(line[7:], row, training) for line in lines):
                met[kind].append(conclusion.partition(" = ")[2])
    return met["Rule"] or met["Fallback"][:1]


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize(
    "tree",
    [
        hb.DecisionTreeClassifier(),
        hb.DecisionTreeClassifier(categorical_split="one_vs_rest"),
        hb.DecisionTreeClassifier(max_depth=4, cost_matrix={(0, 1): 5}),
        hb.ID3Classifier(),
        hb.C45Classifier(),
    ],
    ids=str,
)
def test_the_printed_rules_are_the_model(tree, seed):
    X, y, _ = mixed(seed, 60)
    tree.fit(X, y)
    cuts = [node.threshold for node in tree.nodes() if node.column == "size" and np.isfinite(node.threshold)]
    edges = [near for cut in cuts for near in (cut, np.nextafter(cut, -9), np.nextafter(cut, 9))]
    rows = pd.concat([X[:10], strange(seed, 20), X[: len(edges)].assign(size=edges[: len(X)])])
    text, n_met = repr(tree.rules(complete=True)), 0
    for row, predicted in zip(rows.to_dict("records"), tree.predict(rows), strict=True):
        found = apply_text(text, row, X)
        n_met += bool(found)
        spreads = "blend" in text and "shared among" in repr(tree.explain(row))
        assert found == ([] if spreads else [str(predicted)])
    assert n_met > 5
    assert len(tree.rules()) == tree.get_n_leaves()


def test_conditions_are_merged_and_whole_for_integers():
    X = pd.DataFrame({"age": [20, 30, 31, 45, 46, 60, 35, 40]})
    band = hb.DecisionTreeClassifier().fit(X, X["age"].between(31, 45)).rules()
    assert [rule.premise for rule in band] == ["age <= 30", "30 < age <= 45", "age > 45"]


def test_support_confidence_and_lift():
    tree = hb.DecisionTreeClassifier().fit([[0]] * 4 + [[1]] * 6, list("aaab" + "bbbbba"))
    assert tree.rules().table()[0] == pytest.approx(
        {
            "node": 1,
            "rule": "x0 <= 0",
            "prediction": "a",
            "rows": 4,
            "support": 0.4,
            "confidence": 0.75,
            "rate": 0.75,
            "lift": 1.875,
        }
    )
    assert repr(tree.rules()).split("\n\n")[1] == (
        "Rule for leaf 2: 6 rows, support 60%, rate of a 16.7%, lift 0.417\n  if   x0 > 0\n  then y = b"
    )
    assert "rate of b 83.3%, lift 1.39" in repr(tree.rules(event="b"))
    means = hb.DecisionTreeRegressor().fit([[0], [1]], [1, 3]).rules()
    assert [(rule.confidence, rule.lift) for rule in means] == [(None, 0.5), (None, 1.5)]
    assert pl.DataFrame(means.table()).columns == ["node", "rule", "prediction", "rows", "support", "lift"]


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([5, 5, np.nan, np.nan], ["x is not missing", "x is missing"]),
        ([0.001, 0.001, 0.002, 0.003], ["x <= 0.0015", "x > 0.0015"]),
        ([-3, -2, -1, 0], ["x <= -2", "x > -2"]),
        ([False, False, True, True], ["x = False", "x = True"]),
        (pd.date_range("2024-02-27", periods=4).date, ["x <= 2024-02-28", "x > 2024-02-28"]),
        ([-np.inf, -np.inf, 1, np.inf], ["x <= -inf", "x > -inf"]),
    ],
)
def test_each_kind_of_column(values, expected):
    tree = hb.DecisionTreeClassifier().fit(pd.DataFrame({"x": values}), [0, 0, 1, 1])
    assert [rule.premise for rule in tree.rules()] == expected


def test_text_stays_text():
    X, y = tempting()
    tree = hb.DecisionTreeClassifier().fit(X, y)
    text = repr(tree.rules())
    for row, label in zip(X.to_dict("records"), y, strict=True):
        assert apply_text(text, row, X) == [label.replace("\n", "\\n")]
    for shown in (
        tree.rules().table(),
        tree.explain(X.iloc[-1]),
        hb.BaggingClassifier().fit(X, y).explain(X.iloc[9]),
    ):
        assert set(re.findall(r"</?(\w+)", shown._repr_html_())) <= {"p", "table", "tr", "td", "th"}
    assert all(name.replace("\n", "\\n") in text for name in TEXTS)


def test_the_deepest_and_the_smallest_tree():
    deep = hb.DecisionTreeClassifier().fit(*chain())
    assert deep.rules()[1000].conditions == ("999 < x0 <= 1000",)
    assert deep.explain([1000]).reasons == [
        {"column": "x0", "value": "1000", "condition": "999 < x0 <= 1000"}
    ]
    leaf = hb.DecisionTreeClassifier().fit([[1]], ["a"])
    assert (
        repr(leaf.rules())
        == "Rule for leaf 0: 1 row, support 100%, confidence 100%, lift 1\n  always\n  then y = a"
    )
    assert hb.GradientBoostingRegressor(n_estimators=2).fit([[1]], [5]).explain([3]).reasons == []
    assert "reaches leaf 0, which predicts a (100% of 1 row)" in repr(leaf.explain([3]))


def test_a_tree_explains_a_row_in_any_form():
    X, y = penguins()
    tree = hb.DecisionTreeClassifier(max_depth=2).fit(X, y)
    row = X.iloc[200]
    assert repr(tree.explain(row)).splitlines() == [
        "Prediction: species = Gentoo, with probability 100%.",
        "",
        "The row reaches leaf 5, which predicts Gentoo (100% of 122 rows).",
        "",
        "column             value   condition",
        "flipper_length_mm  213     flipper_length_mm > 206.5",
        "island             Biscoe  island = Biscoe",
    ]
    for form in (dict(row), list(row), X.iloc[[200]], pl.from_pandas(X)[200]):
        assert repr(tree.explain(form)) == repr(tree.explain(row))
    with pytest.raises(ValueError, match="one row, not a table of 344"):
        tree.explain(X)
    with pytest.raises(ValueError, match="dict or a sequence"):
        tree.explain(3)


@pytest.mark.parametrize(
    ("tree", "value", "note"),
    [
        (hb.DecisionTreeClassifier(), None, "c is missing, so the row takes the branch that had more"),
        (hb.DecisionTreeClassifier(), "z", "c is z, which was never seen in training, so the row takes"),
        (hb.ID3Classifier(), "z", "never seen in training, so the row stops at that test"),
        (hb.C45Classifier(), None, "c is missing, so the row is shared among the branches"),
        (hb.RandomForestClassifier(5, random_state=0), "z", "c is z, which was never seen in training."),
    ],
)
def test_missing_and_unseen_values_are_named(tree, value, note):
    found = tree.fit(pd.DataFrame({"c": list("aaaaaabbb")}), list("nnnnnnyyy")).explain({"c": value})
    assert found.prediction == "n"
    assert note in found.notes[0]


@pytest.mark.parametrize("place", [0, 200])
def test_an_ensemble_lists_the_contributions_to_its_predicted_class(place):
    X, y = penguins()
    model = hb.GradientBoostingClassifier(n_estimators=20).fit(X, y == "Gentoo")
    found = model.explain(X.iloc[place], top=2)
    values = model.shap_values(X.iloc[[place]])[0] * (1 if found.prediction else -1)
    largest = np.argsort(-np.abs(values))[:2]
    assert [(line["column"], line["contribution"]) for line in found.reasons] == [
        (X.columns[j], values[j]) for j in largest
    ]
    assert f"{abs(model.decision_function(X.iloc[[place]])[0]):.4g} for this row" in repr(found)


def test_predictions_that_are_large_beside_their_range_are_told_apart():
    X, y = [[0], [1]], [100_000.1, 100_000.4]
    tree = hb.DecisionTreeRegressor().fit(X, y)
    forest = hb.RandomForestRegressor(2, bootstrap=False).fit(X, y)
    for text in (tree.to_text(), tree.rules(), tree.explain([1]), tree.to_dot().replace(",", "")):
        assert "100000.4" in str(text)
    assert "100000.25 on average, and 100000.4 for this row" in str(forest.explain([1]))


@pytest.mark.parametrize("method", ["to_text", "to_dot", "plot"])
@pytest.mark.parametrize("depth", [-1, 1.5, "2", ""])
def test_a_depth_is_a_count(method, depth):
    with pytest.raises(ValueError, match="max_depth must be an integer of at least 0"):
        getattr(hb.DecisionTreeClassifier().fit([[0], [1]], [0, 1]), method)(max_depth=depth)
