"""Pictures, charts and DOT."""

import json
import re
import shutil
import struct
import subprocess
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from awkward import TEXTS, chain, mixed, penguins, tempting
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

import hornbeam as hb
from hornbeam.cli import hornbeam
from hornbeam.export.picture.fonts import text_width, wrap
from hornbeam.model.conditions import printable

needs_dot = pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not installed")


def texts(picture):
    return [element.text for element in ElementTree.fromstring(picture.svg).findall(".//{*}text")]


def groups(picture, kind):
    """The text of each node or answer, a level at a time."""
    found = ElementTree.fromstring(picture.svg).findall(f".//{{*}}g[@class='{kind}']")
    return ["\n".join(text.text or "" for text in group.findall(".//{*}text")) for group in found]


def test_questions_are_in_nodes_and_answers_on_edges():
    picture = hb.DecisionTreeClassifier(max_depth=2).fit(*penguins()).plot()
    assert groups(picture, "node")[:4] == [
        "flipper_length_mm\n344 rows\nnode 0",
        "bill_length_mm\n215 rows\nnode 1",
        "island\n129 rows\nnode 4",
        "Adelie\n96.1% of 152 rows\nleaf 2",
    ]
    assert groups(picture, "answer")[-2:] == ["Biscoe", "Dream, Torgersen"]
    assert sum("or missing" in answer for answer in groups(picture, "answer")) == 2
    assert texts(picture)[:4] == ["species", "Adelie", "Chinstrap", "Gentoo"]


def test_a_regression_leaf_has_its_mean_and_spread_and_dates_are_dates():
    X = pd.DataFrame({"day": pd.date_range("2024-02-27", periods=4).date})
    picture = hb.DecisionTreeRegressor(max_depth=1).fit(X, [1, 3, 20, 30]).plot(X, [1, 3, 20, 30])
    assert groups(picture, "answer") == ["≤ 2024-02-28", "> 2024-02-28"]
    assert groups(picture, "node") == [
        "day\nmean 13.5\n4 rows\n1\n30\n2024-02-27\n2024-03-01\nnode 0",
        "2\n± 1\n2 rows\nleaf 1",
        "25\n± 5\n2 rows\nleaf 2",
    ]


def test_thresholds_are_rounded_only_on_request():
    tree = hb.DecisionTreeClassifier().fit([[1.000001], [1.000002]], [0, 1])
    assert groups(tree.plot(), "answer") == ["≤ 1.0000015", "> 1.0000015"]
    assert groups(tree.plot(digits=3), "answer") == ["≤ 1", "> 1"]


def test_a_title_may_be_a_number():
    assert texts(hb.DecisionTreeClassifier().fit([[1]], [0]).plot(title=2024))[0] == "2024"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "values", [[-np.inf, 0, 1, np.inf], [-1.7e308, 0, 1, 1.7e308], [0, 5e-324, 1e-323, 2e-323]]
)
def test_extreme_values_give_finite_shapes(values):
    X, y = np.array(values)[:, None], [0, 1, 2, 3]
    tree = hb.DecisionTreeClassifier().fit(X, y)
    assert not re.search(r'="[^"]*\b(nan|inf)\b', tree.plot(X, y).svg + tree.report(X, y).html)


def test_counts_stay_true_under_class_weights():
    picture = hb.DecisionTreeClassifier(class_weight={"a": 9}).fit([[0]] * 4, list("abbb")).plot()
    assert groups(picture, "node") == ["25% a\n4 rows\nweighted 75%\npredicts a\nleaf 0"]


def test_a_huge_tree_is_cut_and_says_what_is_hidden():
    tree = hb.DecisionTreeClassifier().fit(*chain())
    assert "Cut at depth 12 of 1,499. Dashed boxes hide 1,488 of the 1,500 leaves." in " ".join(
        texts(tree.plot())
    )
    assert len(groups(tree.plot(max_depth=2000), "node")) == 2999
    assert len(groups(tree.plot(row=[40]), "node")) == 2 * 41 + 1
    assert tree.to_dot().count("->") == 2998


def test_many_branches_are_gathered():
    X = pd.DataFrame({"id": [f"c{n:03}" for n in range(300)]})
    tree = hb.ID3Classifier().fit(X, np.arange(300) % 2)
    assert groups(tree.plot(X), "node")[-1] == "289 branches\n50.2%\n289 rows\n289 leaves hidden"
    assert "c250" in groups(tree.plot(row={"id": "c250"}), "answer")
    assert len(groups(tree.plot(max_branches=300), "node")) == 301


def test_the_highlighted_path_is_the_decision_path():
    X, y = penguins()
    tree = hb.DecisionTreeClassifier().fit(X, y)
    nodes = ElementTree.fromstring(tree.plot(row=X.iloc[300]).svg).findall(".//{*}g[@class='node']")
    lit = [node.find(".//{*}text").text for node in nodes if "opacity" not in node.attrib]
    path = [tree.nodes()[index] for index in tree.decision_path(X.iloc[[300]]).indices]
    assert lit == [node.column or node.prediction for node in path]


def test_each_histogram_holds_the_rows_that_reach_its_split():
    X, y, _ = mixed(0)
    X = X.dropna()
    picture = hb.DecisionTreeClassifier(max_depth=3).fit(X, y[X.index]).plot(X)
    nodes = ElementTree.fromstring(picture.svg).findall(".//{*}g[@class='node']")
    splits = [node for node in nodes if node.find(".//{*}line") is not None]
    assert len(splits) >= 5
    for node in splits:
        bars = [re.search(r": (\d+) rows?$", tip.text) for tip in node.findall(".//{*}title")]
        assert f"{sum(int(bar[1]) for bar in bars if bar)} rows" == node.findall(".//{*}text")[1].text


@pytest.mark.parametrize("kind", ["RandomForest", "AdaBoost", "GradientBoosting"])
@pytest.mark.parametrize("task", ["Classifier", "Regressor"])
def test_any_member_of_an_ensemble(kind, task):
    X, classes, numbers = mixed(0)
    y = classes if task == "Classifier" else numbers
    model = getattr(hb, kind + task)(n_estimators=3, random_state=0).fit(X, y)
    member, picture = np.ravel(model.estimators_)[1], model.plot(X, y, tree=1)
    assert groups(picture, "answer") == groups(member.plot(), "answer")
    assert texts(picture)[0].startswith("Tree 1 of ")
    assert len(model.rules(tree=1)) == member.get_n_leaves()
    with pytest.raises(ValueError, match="tree must be an integer from 0 to"):
        model.plot(tree=99)


def test_charts():
    X, y = penguins()
    tree = hb.CARTClassifier(random_state=0).fit(X, y)
    assert f"this tree: {tree.get_n_leaves()} leaves" in texts(tree.plot_pruning())
    assert texts(tree.plot_importances())[1:3] == [
        "flipper_length_mm",
        f"{tree.feature_importances_.max():.1%}",
    ]
    forest = hb.RandomForestClassifier(20, oob_score=True, oob_importance=True, random_state=0).fit(X, y)
    assert texts(forest.plot_importances(out_of_bag=True))[1] == X.columns[forest.oob_importances_.argmax()]
    boosted = hb.GradientBoostingClassifier(n_estimators=9).fit(X, y, X_val=X[::3], y_val=y[::3])
    for model, losses in [(forest, forest.oob_errors_), (boosted, boosted.train_score_)]:
        points = ElementTree.fromstring(model.plot_loss().svg).find(".//{*}polyline").get("points")
        heights = [-float(point.split(",")[1]) for point in points.split()]
        assert np.corrcoef(heights, losses)[0, 1] > 0.9999
    with pytest.raises(ValueError, match="oob_score=True"):
        hb.RandomForestClassifier(2).fit(X, y).plot_loss()
    with pytest.raises(ValueError, match="not fitted yet"):
        hb.RandomForestClassifier(oob_score=True).plot_loss()


@given(st.text(max_size=80), st.integers(30, 200))
def test_wrapping_keeps_every_character_within_the_width(text, width):
    lines = wrap(text, width, 13)
    assert all(text_width(line.rstrip(), 13) <= width for line in lines)
    assert "".join("".join(lines).split()) == "".join(printable(re.sub(r"\r?\n", "", text)).split())


def test_text_stays_text():
    X, y = tempting()
    picture = hb.ID3Classifier().fit(X, y).plot(X, y, title="<u>\x00")
    tags = {element.tag.partition("}")[2] for element in ElementTree.fromstring(picture.svg).iter()}
    assert tags == {"svg", "g", "rect", "line", "path", "text", "title"}
    assert set(TEXTS) <= set(groups(picture, "answer"))


@needs_dot
def test_graphviz_draws_the_same_words():
    tree = hb.ID3Classifier().fit(*tempting())
    drawn = subprocess.run(["dot", "-Tjson"], input=tree.to_dot().encode(), capture_output=True, check=True)
    graph = json.loads(drawn.stdout)
    labels = [
        "\n".join(op["text"] for op in edge["_ldraw_"] if "text" in op).strip() for edge in graph["edges"]
    ]
    assert set(TEXTS) <= set(labels)
    assert sorted(int(node["name"]) for node in graph["objects"]) == [node.id for node in tree.nodes()]


def test_files(tmp_path):
    pytest.importorskip("vl_convert")
    picture = hb.DecisionTreeClassifier(max_depth=2).fit(*penguins()).plot()
    for name in ("a.svg", "a.PNG", "a.pdf"):
        picture.save(tmp_path / name)
    assert (tmp_path / "a.svg").read_text("utf-8") == picture._repr_svg_()
    size = struct.unpack(">II", (tmp_path / "a.PNG").read_bytes()[16:24])
    assert size == pytest.approx((2 * picture.width, 2 * picture.height), abs=2)
    assert (tmp_path / "a.pdf").read_bytes().startswith(b"%PDF")
    with pytest.raises(ValueError, match=r"\.svg, \.png or \.pdf"):
        picture.save(tmp_path / "a.jpg")


def test_a_script_that_no_font_has_is_reported(tmp_path):
    pytest.importorskip("vl_convert")
    picture = hb.DecisionTreeClassifier().fit([[0]], ["\U00030f01"]).plot()
    with pytest.warns(UserWarning, match="No installed font"):
        picture.save(tmp_path / "a.png")


def test_the_command_line(tmp_path, monkeypatch):
    pytest.importorskip("vl_convert")
    monkeypatch.chdir(tmp_path)
    X, y = penguins()
    tree = hb.DecisionTreeClassifier(max_depth=2).fit(X, y)
    tree.save("m.hb")
    X.assign(species=y).to_csv("all.csv", index=False)
    X.assign(island="Atlantis").to_csv("new.csv", index=False)

    def run(line):
        return CliRunner().invoke(hornbeam, line.split(), catch_exceptions=False).output

    assert run("show m.hb --rules") == f"{tree.rules()}\n"
    assert run("explain m.hb all.csv --row 5") == f"{tree.explain(X.iloc[3])}\n"
    assert "island is Atlantis, which was never seen" in run("explain m.hb new.csv --row 202")
    assert "the data are in rows 2 to 345" in run("explain m.hb all.csv --row 346")
    for flags, expected in [
        ("a.svg --max-depth 1", tree.plot(max_depth=1).svg),
        ("b.svg --data all.csv", tree.plot(X, y).svg),
        ("a.dot", tree.to_dot()),
        ("a.html", tree.report().html),
        ("b.html --data all.csv", tree.report(X, y).html),
    ]:
        assert run(f"export m.hb -o {flags}") == ""
        assert (tmp_path / flags.split()[0]).read_text("utf-8") == expected
    run("export m.hb -o a.png")
    assert (tmp_path / "a.png").read_bytes()[1:4] == b"PNG"
    assert "--max-depth applies only to" in run("export m.hb -o a.json --max-depth 1")


def nodes_of(picture):
    return ElementTree.fromstring(picture.svg).findall(".//{*}g[@class='node']")


def test_every_node_shows_the_events_rate_and_is_darker_for_a_higher_one():
    X = np.repeat([0, 1, 2, 3], 100)[:, None]
    y = np.where(np.arange(400) % 100 < np.repeat([1, 4, 12, 41], 100), "yes", "no")
    picture = hb.DecisionTreeClassifier().fit(X, y).plot()
    rates = [float(re.search(r"([\d.]+)% yes", words)[1]) for words in groups(picture, "node")]
    lightness = [sum(bytes.fromhex(node.find(".//{*}rect").get("fill")[1:])) for node in nodes_of(picture)]
    assert {1, 4, 12, 41, 14.5} <= set(rates)
    assert np.all(np.diff(np.array(lightness)[np.argsort(rates)]) < 0)
    assert "Every leaf predicts no." in picture.svg


def test_an_outlier_does_not_squash_a_histogram():
    X = np.append(np.linspace(0, 10, 500), 1e6)[:, None]
    root = nodes_of(hb.DecisionTreeClassifier().fit(X, X[:, 0] > 4).plot(X))[0]
    assert sum("about" in tip.text for tip in root.findall(".//{*}title")) >= 20
    assert "≥ 10" in [text.text for text in root.findall(".//{*}text")]


def test_category_bars_have_names_and_rates():
    X = pd.DataFrame({"job": np.repeat(["management", "blue-collar", "self-employed", "retired"], 10)})
    y = np.arange(40) % 10 < np.repeat([1, 2, 3, 8], 10)
    root = groups(hb.DecisionTreeClassifier(max_depth=1).fit(X, y).plot(X, y), "node")[0]
    for line in ("management\n10%", "blue-collar\n20%", "self-employed\n30%", "retired\n80%"):
        assert line in root


def test_a_regression_split_shows_the_target_against_its_column():
    X = np.arange(50.0)[:, None]
    root = nodes_of(hb.DecisionTreeRegressor(max_depth=1).fit(X, 2 * X[:, 0]).plot(X, 2 * X[:, 0]))[0]
    dots = np.array([[dot.get("cx"), dot.get("cy")] for dot in root.findall(".//{*}circle")], float)
    assert len(dots) == 50
    assert np.corrcoef(dots.T)[0, 1] < -0.999  # Heights count downward.


def test_gains_and_calibration_follow_the_segments():
    X, _, numbers = mixed(0, 600)
    y = numbers + np.random.default_rng(0).normal(size=600) > np.quantile(numbers, 0.8)
    tree = hb.DecisionTreeClassifier(max_leaf_nodes=5).fit(X, y)
    segments = tree.segments()
    _, curve = ElementTree.fromstring(tree.plot_gains().svg).findall(".//{*}polyline")
    points = np.array([point.split(",") for point in curve.get("points").split()], float)
    shares = (points[1:] - points[0]) / (points[-1] - points[0])
    np.testing.assert_allclose(shares, segments["share_of_rows", "share_of_events"], atol=1e-3)
    dots = ElementTree.fromstring(tree.plot_calibration(X, y).svg).findall(".//{*}circle")
    for axis, sign in (("cx", 1), ("cy", -1)):
        assert sign * np.corrcoef([float(dot.get(axis)) for dot in dots], segments["rate"])[0, 1] > 0.9999
    with pytest.raises(ValueError, match="name one as the event"):
        hb.DecisionTreeClassifier().fit(*penguins()).plot_gains()


def test_a_notebook_shows_a_fitted_tree_and_its_rules():
    tree = hb.DecisionTreeClassifier(max_depth=2)
    assert "<svg" not in tree._repr_mimebundle_()["text/html"][:9]
    tree.fit(*penguins())
    assert tree._repr_mimebundle_()["text/html"] == tree.model_._repr_svg_() == tree.plot().svg
    assert tree.rules()._repr_html_().count("<tr>") == 5
