"""Pruning by validation rows, on chapter 4 of Zhou Zhihua's Machine Learning and against growth by hand."""

import numpy as np
import polars as pl
import pytest
from awkward import mixed
from manual import ROOT

import hornbeam as hb

MELONS = hb.read_table(ROOT / "examples/textbook/watermelon_2_0.csv")
COLUMNS = ["脐部", "色泽", "根蒂", "敲声", "纹理", "触感"]
VALIDATES = pl.col("编号").is_in([4, 5, 8, 9, 11, 12, 13])
X, y = MELONS.filter(~VALIDATES)[COLUMNS], MELONS.filter(~VALIDATES)["好瓜"]
HELD = {"X_val": MELONS.filter(VALIDATES)[COLUMNS], "y_val": MELONS.filter(VALIDATES)["好瓜"]}


def decisions(working):
    (section,) = (
        s for s in working.sections if s.title in ("Pruning: pre-pruning", "Pruning: reduced-error")
    )
    return section


def test_the_watermelons_score_three_and_five_of_seven():
    unpruned = hb.ID3Classifier().fit(X, y)
    assert unpruned.score(*HELD.values()) == pytest.approx(3 / 7)
    assert unpruned.prune(validation=tuple(HELD.values())).score(*HELD.values()) == pytest.approx(5 / 7)
    for pruning in ("pre-pruning", "reduced-error"):
        pruned = hb.ID3Classifier(pruning=pruning).fit(X, y, **HELD)
        assert pruned.score(*HELD.values()) == pytest.approx(5 / 7)
        assert pruned.get_n_leaves() == 3


def test_each_decision_before_growth():
    working = hb.ID3Classifier(pruning="pre-pruning").trace(X, y, **HELD)
    assert [tuple(row.values()) for row in decisions(working).tables[0]] == [
        (0, "脐部", 3, 2, "5 of 7", "split"),
        (1, "色泽", 1, 2, "5 of 7", "not split"),
        (3, "根蒂", 1, 1, "5 of 7", "not split"),
    ]
    assert [s.title for s in working.sections if s.title.startswith("Node")][-1] == "Node 3: 脐部 = 稍凹"
    assert "does not lower the validation error (1 before, 2 after)" in working.sections[2].parts[-1]


def test_each_decision_after_growth():
    section = decisions(hb.ID3Classifier(pruning="reduced-error").trace(X, y, **HELD))
    assert "gets 3 of 7 right" in section.parts[0]
    assert [(row["test"], row["tree then right"], row["verdict"]) for row in section.tables[0]] == [
        ("纹理", "4 of 7", "made a leaf"),
        ("色泽", "4 of 7", "made a leaf"),
        ("根蒂", "4 of 7", "made a leaf"),
        ("色泽", "5 of 7", "made a leaf"),
        ("脐部", "5 of 7", "kept"),
    ]


@pytest.mark.parametrize("seed", range(3))
def test_pre_pruning_gives_the_tree_that_stopping_would(seed):
    random = np.random.default_rng(seed)
    rows, held = random.normal(size=(2, 300, 1))
    truth, held_truth = (np.sin(3 * part[:, 0]) + random.normal(size=300) / 2 for part in (rows, held))

    def grow(inside, reaching):
        predicted = np.full(reaching.sum(), truth[inside].mean())
        stump = hb.DecisionTreeRegressor(max_depth=1).fit(rows[inside], truth[inside])
        if not reaching.any():
            return predicted
        errors = [
            np.sum((guess - held_truth[reaching]) ** 2)
            for guess in (stump.predict(held[reaching]), predicted)
        ]
        if errors[0] < errors[1] - 1e-9:
            for side in (1, 2):
                below = stump.apply(held) == side
                predicted[below[reaching]] = grow(inside & (stump.apply(rows) == side), reaching & below)
        return predicted

    model = hb.DecisionTreeRegressor(pruning="pre-pruning").fit(rows, truth, X_val=held, y_val=held_truth)
    assert model.get_n_leaves() > 2
    np.testing.assert_allclose(model.predict(held), grow(np.ones(300, bool), np.ones(300, bool)))


@pytest.mark.parametrize("pruning", ["pre-pruning", "reduced-error"])
@pytest.mark.parametrize("kind", [hb.C45Classifier, hb.CARTClassifier, hb.CARTRegressor])
def test_without_validation_rows_a_third_is_held_out(kind, pruning):
    table, classes, _ = mixed(0, 300)
    model = kind(pruning=pruning).fit(table, classes)
    working = model.trace(table, classes)
    assert model.nodes()[0].n_rows == 200
    assert "100 validation rows" in decisions(working).parts[0]
    assert "not the fitted tree" not in repr(working)


def test_validation_rows_need_a_pruning_that_uses_them():
    with pytest.raises(ValueError, match="Validation rows are for pruning='pre-pruning' or"):
        hb.CARTClassifier().fit(X, y, **HELD)
    with pytest.raises(ValueError, match="together"):
        hb.ID3Classifier(pruning="pre-pruning").fit(X, y, X_val=X)
