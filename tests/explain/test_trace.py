"""The worked solution shows the textbook's figures, and agrees with the tree that `fit` grows."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from click.testing import CliRunner
from shared_data import load, needs_data, reference
from sklearn.base import clone

import hornbeam as hb
from hornbeam.cli import hornbeam
from hornbeam.export.listing import display_width

EXAMPLES = Path(__file__).parents[2] / "examples"
LOANS_FILE = EXAMPLES / "textbook" / "table_5_1_loan.csv"


def read(path, target):
    table = pd.read_csv(path).dropna(subset=target)
    return table.drop(columns=target), table[target]


LOANS = read(LOANS_FILE, "类别")
CURVE = read(EXAMPLES / "textbook" / "table_5_2_regression.csv", "y")
SPECIES, MASSES = (read(EXAMPLES / "penguins.csv", target) for target in ("species", "body_mass_g"))


def section(working, title):
    return next(section for section in working.sections if section.title.startswith(title))


def figures(working, title, name):
    return {row["test"]: f"{row[name]}" for row in section(working, title).tables[0]}


def words(working):
    return " ".join(str(working).split())


def test_shows_the_textbooks_gains():
    working = hb.ID3Classifier().trace(*LOANS)
    gains = {"年龄": "0.083007", "有工作": "0.323650", "有自己的房子": "0.419973", "信贷情况": "0.362990"}
    assert figures(working, "Node 0", "gain") == gains
    assert figures(working, "Node 1", "gain") == {
        "年龄": "0.251629",
        "有工作": "0.918296",
        "信贷情况": "0.473851",
    }
    assert figures(working, "Node 0", "branches (否:是)")["年龄"] == "中年 2:3, 老年 1:4, 青年 3:2"
    assert "15 rows (否: 6, 是: 9). Entropy 0.970951." in str(working)


@pytest.mark.parametrize("variant", ["release-8", "textbook"])
def test_shows_the_textbooks_gain_ratios(variant):
    working = hb.C45Classifier(variant=variant).trace(*LOANS)
    for node, name, expected in [
        (0, "split information", "1.584963 0.918296 0.970951 1.565596"),
        (0, "gain ratio", "0.052372 0.352447 0.432538 0.231854"),
        (1, "split information", "1.530493 0.918296 1.392147"),
        (1, "gain ratio", "0.164411 1.000000 0.340374"),
    ]:
        assert list(figures(working, f"Node {node}", name).values()) == expected.split()


@pytest.mark.parametrize(
    "model", [hb.CARTClassifier(), hb.DecisionTreeClassifier(categorical_split="one_vs_rest")]
)
def test_shows_each_values_gini_index(model):
    rows = section(model.trace(*LOANS), "Node 0").tables[0]
    assert {row["test"]: row["Gini index"] for row in rows} == pytest.approx(
        {"年龄 = 青年": 11 / 25, "年龄 = 中年": 12 / 25, "年龄 = 老年": 11 / 25, "有工作 = 是": 8 / 25}
        | {
            "有自己的房子 = 是": 4 / 15,
            "信贷情况 = 非常好": 4 / 11,
            "信贷情况 = 好": 64 / 135,
            "信贷情况 = 一般": 8 / 25,
        }
    )


def test_shows_each_thresholds_squared_error():
    working, y = hb.DecisionTreeRegressor().trace(*CURVE), CURVE[1].to_numpy()
    expected = {f"x <= {n}.5": y[:n].var() * n + y[n:].var() * (10 - n) for n in range(1, 10)}
    rows = section(working, "Node 0").tables[0]
    assert {row["test"]: row["squared error"] for row in rows} == pytest.approx(expected)
    for figure in [
        "6.618000",
        "27.632360",
        "5.060000",
        "8.176000",
        "3.358720",
        "0.191200",
        "0.012800",
        "0.662517",
        "0.301267",
    ]:
        assert figure in str(working)


@pytest.mark.parametrize(
    ("criterion", "name", "cost"),
    [
        ("absolute_error", "absolute error", lambda y: np.abs(y - np.median(y)).sum()),
        ("poisson", "half deviance", lambda y: (y * np.log(y / y.mean())).sum()),
    ],
)
def test_scores_by_the_trees_own_criterion(criterion, name, cost):
    rows, y = (
        section(hb.DecisionTreeRegressor(criterion=criterion).trace(*CURVE), "Node 0").tables[0],
        CURVE[1],
    )
    assert [row[name] for row in rows] == pytest.approx([cost(y[:n]) + cost(y[n:]) for n in range(1, 10)])


def test_shows_each_weakest_link_with_its_rivals():
    model = hb.DecisionTreeRegressor(max_depth=2, ccp_alpha=0.1)
    rows = section(model.trace(*CURVE), "Pruning").tables[0]
    assert [(row["step"], row["node t"], f"{row['g(t)']}", row["note"]) for row in rows] == [
        (1, 0, "0.892621", ""),
        (1, 1, "0.086700", "cut: 3 leaves left"),
        (1, 4, "0.163800", ""),
        (2, 0, "1.295582", ""),
        (2, 4, "0.163800", "would be cut: 2 leaves left"),
        (3, 0, "2.427364", "would be cut: 1 leaf left"),
    ]


@needs_data
def test_shows_j48s_gains_with_missing_values_and_a_raised_branch():
    working, root = hb.C45Classifier().trace(*load("labor")), reference("j48/labor.json")["pruned"]["tree"]
    (chosen,) = [row for row in section(working, "Node 0").tables[0] if row["note"] == "<- chosen"]
    assert (chosen["gain"], chosen["gain ratio"]) == pytest.approx((root["gain"], root["gain_ratio"]))
    assert (
        figures(working, "Pruning: error", "verdict")["longterm-disability-assistance"]
        == "largest branch raised"
    )


PRUNINGS = [None, "cv", "reduced-error", "error-based"]
MODELS = [
    *(
        kind(pruning=pruning)
        for kind in (hb.ID3Classifier, hb.C45Classifier, hb.CARTClassifier)
        for pruning in PRUNINGS
    ),
    hb.C45Classifier(subtree_raising=False, cost_matrix={("Adelie", "Chinstrap"): 4}, ccp_alpha=0.01),
    hb.C45Classifier(variant="textbook", class_weight="balanced"),
    hb.DecisionTreeClassifier(criterion="entropy", max_features=2, random_state=0),
    hb.DecisionTreeClassifier(splitter="random", max_leaf_nodes=6, random_state=0),
    hb.DecisionTreeClassifier(max_bins=8, min_weight_fraction_leaf=0.05, categorical_split="one_vs_rest"),
    hb.CARTRegressor(pruning="cv-1se", min_samples_leaf=0.03),
    hb.CARTRegressor(pruning="reduced-error", criterion="absolute_error"),
    hb.DecisionTreeRegressor(criterion="poisson", monotonic_cst={"flipper_length_mm": 1}, max_depth=4),
]


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_agrees_with_the_fitted_tree(model):
    X, y = SPECIES if "Classifier" in repr(model) else MASSES
    model = clone(model).fit(X, y)
    working = model.trace(X, y, max_nodes=60)
    assert "not the fitted tree" not in words(working)
    assert working.sections[-1].title == f"The tree: {model.get_n_leaves()} leaves"
    for node in (part for part in working.sections if part.title.startswith("Node")):
        notes = [row["note"] for table in node.tables for row in table]
        assert notes.count("<- chosen") == node.parts[-1].startswith("Split")
        assert (
            "not tried or not allowed" not in notes or "random_state=0" in repr(model) or model.monotonic_cst
        )
    for row in (row for table in (part.tables for part in working.sections) if table for row in table[0]):
        if "verdict" in row and "its largest branch" not in row:
            slack = 0.1 if model.pruning == "error-based" else 1e-9
            assert (row["verdict"] == "made a leaf") == (row["as a leaf"] <= row["as a subtree"] + slack)


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        (hb.ID3Classifier(), "all its rows have the same target"),
        (hb.ID3Classifier(max_depth=1), "it is at max_depth=1"),
        (hb.ID3Classifier(min_gain=0.5), "the best gain is below min_gain=0.5"),
        (hb.C45Classifier(min_samples_leaf=5), "too few rows for two branches of min_samples_leaf=5"),
        (hb.C45Classifier(min_samples_leaf=7), "no test leaves two branches that are large enough"),
        (hb.DecisionTreeClassifier(min_samples_split=10), "fewer rows than min_samples_split=10"),
        (hb.DecisionTreeClassifier(min_impurity_decrease=0.3), "by min_impurity_decrease=0.3"),
        (hb.DecisionTreeClassifier(max_leaf_nodes=2), "its max_leaf_nodes=2"),
        (hb.DecisionTreeClassifier(min_samples_leaf=8), "within the limits (min_samples_leaf=8)"),
    ],
)
def test_says_why_a_leaf_stopped(model, reason):
    assert reason in words(model.trace(*LOANS))


def test_says_that_a_split_was_collapsed_or_that_none_exists():
    assert "but collapsed" in words(hb.C45Classifier().trace([["a"]] * 5 + [["b"]] * 5, [0] * 8 + [1] * 2))
    for model in (hb.ID3Classifier(), hb.CARTClassifier(), hb.CARTRegressor()):
        assert "no column tells its rows apart" in words(model.trace([[1], [1]], [0, 1]))


@pytest.mark.parametrize("model", [hb.ID3Classifier(), hb.C45Classifier(), hb.DecisionTreeClassifier()])
def test_shows_a_tie(model):
    X = np.array([[0, 0], [0, 0], [1, 1], [1, 1]])
    for table in (X, scipy.sparse.csr_matrix(X)):
        first, second = section(model.trace(table, [0, 0, 1, 1]), "Node 0").tables[0]
        assert (first["note"], second["note"][:3]) == ("<- chosen", "tie")


@pytest.mark.parametrize("model", [hb.ID3Classifier(), hb.C45Classifier(), hb.DecisionTreeClassifier()])
def test_stays_short_on_a_large_table(model):
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(4000, 40))).assign(code=random.integers(0, 300, 4000).astype(str))
    lines = str(model.trace(X, X[0] + X.code.astype(int) % 2 * 3 + random.normal(size=4000) > 1)).splitlines()
    assert len(lines) < 800
    assert max(map(len, lines)) < 160


def test_takes_several_outputs_and_weights():
    X, y = CURVE
    assert "10 rows of weight 55" in str(hb.DecisionTreeRegressor().trace(X, np.c_[y, y], np.arange(1, 11)))
    assert "Leaves: 3 before" in str(
        hb.DecisionTreeClassifier(pruning="error-based").trace(X, np.c_[y > 5, y > 8])
    )


def test_aligns_chinese_text():
    lines = repr(section(hb.ID3Classifier().trace(*LOANS), "Node 0").tables[0]).splitlines()[1:]
    assert len({display_width(line[: line.rindex("0.")]) for line in lines}) == 1


@pytest.mark.parametrize("model", [hb.ID3Classifier(), hb.C45Classifier(), hb.DecisionTreeClassifier()])
def test_text_stays_text(model):
    X, y = pd.DataFrame({"<i>\x1b": ["</script>", "a\nb"] * 2}), ["<b>", "p&q"] * 2
    working = model.trace(X, y)
    assert not any(markup in working.to_html() for markup in ("<i>", "<b>", "</script>", "\x1b"))
    assert "&lt;/script&gt;" in working._repr_html_()
    assert ("\x1b" in str(working), "a\\nb" in str(working)) == (False, True)


def test_leaves_the_model_alone_and_says_if_the_tree_is_another():
    model = hb.ID3Classifier().fit(*SPECIES)
    before = model.to_text()
    assert "not the fitted tree" in words(model.trace(*LOANS))
    assert model.to_text() == before
    with pytest.raises(ValueError, match="max_nodes must be an integer of at least 1"):
        model.trace(*LOANS, max_nodes=0)


def test_the_command_prints_it_or_writes_a_page(tmp_path):
    def run(*words):
        return CliRunner().invoke(hornbeam, ["trace", str(LOANS_FILE), "--target", "类别", *words])

    assert run("--model", "id3").stdout == f"{hb.ID3Classifier().trace(*LOANS)}\n"
    assert run("--model", "c45", "--decimals", "3", "-o", str(tmp_path / "page.html")).exit_code == 0
    assert "<td>0.433</td>" in (tmp_path / "page.html").read_text("utf-8")
    assert "--model forest has no trace" in run("--model", "forest").stderr
