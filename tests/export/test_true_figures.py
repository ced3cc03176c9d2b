"""Every way of showing a tree gives plain counts, one number for a leaf, and one wording for a split."""

import re

import numpy as np
import pandas as pd
import pytest
from awkward import mixed

import hornbeam as hb


def without_tags(markup):
    return " ".join(
        re.sub(r"<style>.*?</style>|<title>.*?</title>|<[^<>]*>", " ", markup, flags=re.S).split()
    )


def renderings(tree, row):
    return {
        "text": tree.to_text(),
        "rules": repr(tree.rules()),
        "explanation": repr(tree.explain(row)),
        "picture": without_tags(tree.plot().svg),
        "dot": tree.to_dot(),
        "report": without_tags(tree.report().html),
    }


def frauds():
    """20 frauds in the 100 rows of one leaf, and 10 in the 900 of the other."""
    X = pd.DataFrame({"abroad": np.repeat([1, 0], [100, 900])})
    return X, np.repeat(["fraud", "ok", "fraud", "ok"], [20, 80, 10, 890])


@pytest.mark.parametrize("kind", [hb.DecisionTreeClassifier, hb.ID3Classifier, hb.C45Classifier])
def test_a_weighted_figure_is_named_and_stands_beside_the_share_of_rows(kind):
    tree = kind(class_weight="balanced").fit(*frauds())
    for name, text in renderings(tree, [1]).items():
        assert "20%" in text, name
        assert "weighted 89%" in text, name
        assert "89% of" not in text, name
    assert "fraud (20% of 100 rows are fraud; weighted 89%) [leaf 2]" in tree.to_text()
    rule = tree.rules()[1]
    assert (rule.support, rule.confidence, rule.rate, rule.lift) == pytest.approx((0.1, 0.2, 0.2, 20 / 3))
    leaf = tree.nodes()[2]
    assert leaf.row_counts == {"fraud": 20, "ok": 80}
    assert leaf.counts["fraud"] / leaf.weight == pytest.approx(leaf.probabilities["fraud"])
    assert leaf.probabilities == pytest.approx(tree.predict_proba_one([1]))


def test_a_weighted_mean_is_named():
    tree = hb.DecisionTreeRegressor(max_depth=1).fit([[0], [0], [1]], [1, 3, 9], sample_weight=[3, 1, 1])
    assert "1.5 (weighted; 2 rows with mean 2)" in tree.to_text()
    assert "mean 2, lift 0.462\n  if   x0 <= 0\n  then y = 1.5 (weighted)" in repr(tree.rules())
    assert "weighted 1.5 mean 2" in without_tags(tree.plot().svg)


def test_a_forests_tree_counts_sampled_rows():
    forest = hb.RandomForestClassifier(2, random_state=0).fit(*frauds())
    assert sum(map(int, re.findall(r"of (\d+) sampled rows", forest.model_.to_text()))) == 1000


def test_the_default_branch_is_described_truly():
    X = pd.DataFrame({"x": [0.0, 0, 0, 1]})
    tree = hb.DecisionTreeClassifier(class_weight={"b": 9}).fit(X, list("aaab"))
    assert "more training weight" in tree.explain([np.nan]).notes[0]
    assert "more training weight" in tree.rules().note


def test_a_leaf_has_one_number():
    X, y, _ = mixed(0)
    tree = hb.DecisionTreeClassifier(max_leaf_nodes=6).fit(X, y)
    leaves = tree.apply(X)
    for name, text in renderings(tree, X.iloc[0]).items():
        expected = leaves[:1] if name == "explanation" else leaves
        assert set(map(int, re.findall(r"leaf (\d+)", text))) == set(expected), name


def test_missing_values_are_mentioned_once_unless_there_were_some():
    X, y, _ = mixed(0)
    X = X.dropna()
    tree = hb.DecisionTreeClassifier(max_leaf_nodes=8).fit(X, y[X.index])
    mentions = {name: text.count("missing") for name, text in renderings(tree, X.iloc[0]).items()}
    assert mentions == {"text": 0, "rules": 1, "explanation": 0, "picture": 0, "dot": 0, "report": 1}
    assert repr(tree.rules(complete=True)).count("or missing") > 2


@pytest.mark.parametrize("kind", [hb.DecisionTreeClassifier, hb.C45Classifier, hb.CARTClassifier])
@pytest.mark.parametrize("values", [[3, 8], [0.1 + 0.2, 0.9], [41.3722 / 7, 41.3875 / 7]])
def test_a_split_reads_the_same_and_parts_the_training_rows(kind, values):
    tree = kind().fit(pd.DataFrame({"v": values * 20}), [0, 1] * 20)
    found = {
        re.search(r"(<=?|≤) (-?\d[\d.]*)", text.replace("&lt;", "<"))[0].replace("≤", "<=")
        for text in renderings(tree, values[:1]).values()
    }
    (test,) = found
    assert values[0] <= float(test.split()[1]) < values[1]


def test_a_rate_that_is_kept_above_zero_is_named():
    X = np.repeat([0, 1], 100)[:, None]
    tree = hb.CARTRegressor(criterion="poisson", pruning=None).fit(X, X[:, 0], exposure=np.full(200, 2.0))
    assert "(shrunk; 100 rows, 0 events in exposure 200) [leaf 1]" in tree.to_text()
    assert tree.segments()["rate"].to_list() == [0.5, 0]


def test_a_constrained_probability_is_named():
    random = np.random.default_rng(0)
    X = random.random((500, 2))
    y = random.random(500) < X[:, 0]
    tree = hb.DecisionTreeClassifier(max_depth=4, monotonic_cst=[1, 0]).fit(X, y)
    assert "; constrained " in tree.to_text()
    for rule in tree.rules(event=True):
        assert rule.rate == pytest.approx(y[tree.apply(X) == rule.node].mean())
