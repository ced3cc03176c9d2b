"""The report, and pictures as a real browser lays them out."""

import calendar
import itertools
import os
import re
import shutil
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from awkward import TEXTS, chain, mixed, penguins, tempting
from sklearn import inspection, metrics

import hornbeam as hb
from hornbeam.explain.report.dependence import partial_dependence

QUIET = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
QUIET += "--disable-component-update --disable-sync --window-size=1200,900"


@pytest.fixture(scope="module")
def visit(tmp_path_factory):
    """Opens a page's text in Chromium, and returns the driver."""
    webdriver = pytest.importorskip("selenium.webdriver")
    if not (shutil.which("chromium") and shutil.which("chromedriver")):
        pytest.skip("Chromium and its driver are not installed")
    options, folder, count = webdriver.ChromeOptions(), tmp_path_factory.mktemp("pages"), itertools.count()
    options.binary_location = shutil.which("chromium")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    for flag in QUIET.split() + ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0):
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:

        def open_page(text):
            (path := folder / f"{next(count)}.html").write_text(text, "utf-8")
            driver.get(path.as_uri())
            assert driver.get_log("browser") == []
            assert driver.execute_script("return performance.getEntriesByType('resource')") == []
            return driver

        yield open_page


def select(driver, selector):
    return driver.find_elements("css selector", selector)


def n_visible(driver):
    return driver.execute_script(
        "return [...document.querySelectorAll('.box')].filter(b => b.offsetParent).length"
    )


def test_the_tree_folds_and_zooms(visit):
    X, y = penguins()
    tree = hb.DecisionTreeClassifier(max_depth=3).fit(X, y)
    driver, n_nodes = visit(tree.report(X, y).html), len(tree.nodes())
    assert n_visible(driver) == n_nodes
    root = select(driver, "button.box")[0]
    root.click()
    assert n_visible(driver) == 1
    select(driver, "#collapse")[0].click()
    assert n_visible(driver) == 3
    select(driver, "#expand")[0].click()
    assert n_visible(driver) == n_nodes
    width = "return arguments[0].getBoundingClientRect().width"
    before = driver.execute_script(width, root)
    select(driver, "#zoom-in")[0].click()
    assert driver.execute_script(width, root) == pytest.approx(1.25 * before, rel=0.03)
    counts = [int(cell.text) for cell in select(driver, ".confusion td[style]")]
    assert counts == metrics.confusion_matrix(y, tree.predict(X)).ravel().tolist()
    assert len(select(driver, ".rules tbody tr")) == tree.get_n_leaves()


def test_text_stays_text(visit):
    X, y = tempting()
    report = hb.ID3Classifier().fit(X, y).report(X, y, title="</title><u>mine")
    driver = visit(report.html)
    assert driver.title == "</title><u>mine"
    assert (len(select(driver, "script")), select(driver, "u, i, #tree b")) == (1, [])
    assert set(TEXTS) <= {answer.get_property("textContent") for answer in select(driver, ".answer")}
    assert len(select(visit(report._repr_html_()), "body *")) == 1


def test_the_deepest_and_the_smallest_tree(visit):
    X, y = chain()
    driver = visit(hb.DecisionTreeClassifier().fit(X, y).report(X, y).html)
    select(driver, "#expand")[0].click()
    assert n_visible(driver) == 81
    assert "500 of 1,500 rules" in select(driver, "#rules p")[0].text
    for leaf in (
        hb.CARTClassifier(),
        hb.DecisionTreeRegressor(),
        hb.GradientBoostingRegressor(n_estimators=1),
    ):
        assert n_visible(visit(leaf.fit([[1]], [2]).report([[1]], [2]).html)) == 1


def long_names():
    X, y, _ = mixed(0, 300)
    colours = X["colour"].map(lambda colour: f"{colour} WWWMMM_" * 4, na_action="ignore")
    shapes = X["shape"].map(
        {"round": "非常长的中文类别名称，需要换行才能放得下", "flat": "Ширина", "long": "m" * 40}
    )
    columns = {
        "A Rather Long Question About The Size Of It": X["size"],
        "是否有自己的房子或者汽车或者其他财产": shapes,
    }
    return pd.DataFrame(columns | {"colour": colours}), np.array(
        ["approved_without_any_conditions", "拒绝 NO", "W"]
    )[y]


@pytest.mark.parametrize(
    "tree", [hb.ID3Classifier(max_depth=3), hb.DecisionTreeClassifier(max_leaf_nodes=12)], ids=str
)
@pytest.mark.parametrize("table", [long_names, tempting, penguins])
def test_no_text_overlaps_or_is_clipped(visit, tree, table):
    X, y = table()
    tree.fit(X, y)
    for picture in (tree.plot(), tree.plot(X, y, row=X.iloc[0]), tree.plot_importances()):
        driver = visit(f"<!doctype html><meta charset=utf-8>{picture.svg}")
        found = driver.execute_script("""
            const box = (e) => { const r = e.getBoundingClientRect(); return [r.left, r.top, r.right, r.bottom]; };
            return [...document.querySelectorAll("text")].filter((text) => text.textContent).map((text) =>
                [box(text), box((text.closest(".node") ?? text.closest("svg")).querySelector("rect"))]);""")
        words, frames = np.transpose(found, (1, 0, 2))
        words += [0, 3, 0, -3]  # A line's box is taller than its letters.
        assert np.all(words[:, :2] >= frames[:, :2])
        assert np.all(words[:, 2:] <= frames[:, 2:])
        reaches = np.all(words[:, None, :2] < words[None, :, 2:], axis=2)
        assert np.array_equal(reaches & reaches.T, np.eye(len(words), dtype=bool))


def origin(report):
    return re.search(r'id="origin" class="(\w+)"', report.html)[1]


@pytest.mark.parametrize(
    "model",
    [
        hb.CARTClassifier(cv=3, class_weight="balanced"),
        hb.C45Classifier(),
        hb.ID3Classifier(),
        hb.RandomForestClassifier(5, oob_score=True),
        hb.AdaBoostClassifier(n_estimators=5),
        hb.GradientBoostingClassifier(n_estimators=3),
    ],
    ids=str,
)
def test_it_says_whether_the_rows_are_the_training_rows(model):
    X, y, _ = mixed(0, 400)
    model.set_params(random_state=0).fit(X[:200], y[:200])
    assert origin(model.report(X[:200], y[:200])) == "training"
    assert origin(model.report(X[200:], y[200:])) == "other"
    assert origin(model.report(X, y)) == "overlapping"


def test_metrics():
    X, classes, numbers = mixed(0)
    model = hb.GradientBoostingRegressor(n_estimators=9).fit(X, numbers)
    page = model.report(X, numbers).html
    assert f"<dt>R²</dt><dd>{model.score(X, numbers):.3f}</dd>" in page
    assert "residuals against predictions" in page
    assert "Loss by round" in page
    model, truth = hb.DecisionTreeClassifier().fit(X, classes), np.where(np.arange(120) < 30, 7, classes)
    page = model.report(X, truth).html
    assert f"<dt>accuracy</dt><dd>{100 * model.score(X, truth):.3g}%</dd>" in page
    assert "(other)" in page
    both = np.column_stack([classes, numbers > 2])
    assert hb.DecisionTreeClassifier().fit(X, both).report(X, both).html.count('class="confusion"') == 2


def test_partial_dependence_equals_scikit_learns():
    X = np.random.default_rng(0).random((80, 3))
    model = hb.RandomForestRegressor(5, random_state=0).fit(X, X[:, 0] * X[:, 1])
    theirs = inspection.partial_dependence(model, X, [1], grid_resolution=7)
    ours = partial_dependence(model.model_, model.model_.read(X), 1, theirs["grid_values"][0])
    np.testing.assert_allclose(ours.T, theirs["average"])


def test_the_metrics_of_two_classes_equal_scikit_learns():
    X, _, numbers = mixed(0)
    y = numbers > np.quantile(numbers, 0.7)
    model = hb.DecisionTreeClassifier(max_depth=2).fit(X, y)
    shown = dict(re.findall("<dt>(.*?)</dt><dd>(.*?)%?</dd>", model.report(X, y).html))
    for name, expected in {
        "balanced accuracy": 100 * metrics.balanced_accuracy_score(y, model.predict(X)),
        "macro F1": metrics.f1_score(y, model.predict(X), average="macro"),
        "ROC AUC": metrics.roc_auc_score(y, model.predict_proba(X)[:, 1]),
    }.items():
        assert float(shown[name]) == pytest.approx(expected, rel=2e-3)


def test_a_long_axis_of_times_is_marked_at_whole_days():
    X = pd.DataFrame({"moment": pd.date_range("2020-01-01 07:13", periods=200, freq="71h")})
    page = hb.DecisionTreeRegressor(max_depth=2).fit(X, np.arange(200.0)).report(X).html
    ticks = re.findall(r">(20\d\d-[^<]*)</text>", page.partition('id="dependence"')[2])
    assert {len(tick) for tick in ticks} == {len("2020-01-01")}


def staircase():
    """Ten leaves, each a level below the last, with a rare event and long names."""
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.random((20_000, 9)), columns=[f"months_since_payment_{n}" for n in range(9)])
    first_high = np.argmax(np.column_stack([X > 0.9, np.ones(len(X))]), axis=1)
    return X.round(2), random.random(len(X)) < np.append(np.geomspace(0.4, 0.04, 9), 0)[first_high]


@pytest.mark.parametrize("font", ["", "monospace", "'DejaVu Serif', serif"])
def test_it_opens_on_the_whole_of_ten_leaves_and_clips_no_text(visit, font):
    X, y = staircase()
    page = hb.DecisionTreeClassifier(max_leaf_nodes=10).fit(X[::2], y[::2]).report(X[1::2], y[1::2]).html
    driver = visit(page.replace("</style>", f"* {{ font-family: {font} !important }}</style>"))
    outside = driver.execute_script("""
        const within = (inner, outer) => inner.left >= outer.left - 1 && inner.right <= outer.right + 1
            && inner.top >= outer.top - 1 && inner.bottom <= outer.bottom + 1;
        const box = (element) => element.getBoundingClientRect();
        const all = (selector) => [...document.querySelectorAll(selector)];
        const screen = { left: 0, top: 0, right: innerWidth, bottom: innerHeight };
        return [
            ...all(".card").filter((card) => !within(box(card), screen) || !within(box(card), box(frame))),
            ...all(".card > *").filter((line) => !within(box(line), box(line.parentNode))),
            ...all("text").filter((text) => text.textContent && !within(box(text), box(text.closest("svg")))),
        ].map((element) => element.textContent);""")
    assert (n_visible(driver), outside) == (19, [])


def test_it_has_the_segments_gains_and_calibration(visit):
    X, y = staircase()
    tree = hb.DecisionTreeClassifier(max_leaf_nodes=4).fit(X[::2], y[::2])
    riskiest, *_ = leaves = tree.segments()["segment"].to_list()
    driver = visit(tree.report(X[1::2], y[1::2] | (tree.apply(X[1::2]) == riskiest)).html)
    lines = [line.text.split() for line in select(driver, ".rules tbody tr")]
    assert [int(line[0]) for line in lines] == leaves
    assert ["shifted" in line for line in lines] == [True, False, False, False]
    charts = [chart.get_attribute("aria-label") for chart in select(driver, "#metrics svg")]
    assert charts == ["the cumulative gains", "observed against predicted rates"]


def dependence(report):
    section = report.html.partition('id="dependence"')[2].partition("</section>")[0]
    return [ElementTree.fromstring(chart) for chart in re.findall("<svg.*?</svg>", section)]


def test_partial_dependence_has_one_scale_every_month_and_upright_steps():
    random = np.random.default_rng(0)
    months = list(calendar.month_abbr[1:])
    X = pd.DataFrame({"x": random.random(3000), "month": random.choice(months, 3000)})
    X.loc[X["month"] == "Feb", "month"] = "Mar"
    X.loc[:1, "month"] = "Feb"
    y = 10 * (X["x"] > 0.5) + X["month"].isin(months[::2])
    steps, dots = dependence(hb.DecisionTreeRegressor().fit(X, y).report(X))
    ticks = [[t.text for t in chart.findall(".//{*}text[@text-anchor='end']")] for chart in (steps, dots)]
    assert ticks[0] == ticks[1] != []
    assert set(months) <= {text.text for text in dots.findall(".//{*}text")}
    points = np.array(
        [point.split(",") for point in steps.find(".//{*}polyline").get("points").split()], float
    )
    assert (np.diff(points, axis=0) != 0).tolist() == [[True, False], [False, True], [True, False]]


def test_partial_dependence_says_what_it_leaves_out():
    X = pd.DataFrame({"shop": [f"shop {n % 200}" for n in range(1000)], "x": [*range(998), 1e9, np.nan]})
    page = hb.DecisionTreeRegressor(max_depth=3).fit(X, np.arange(1000) % 2 + X["x"].gt(500)).report(X).html
    for words in ("commonest of 200 categories", "Beyond the axis: 1 row", "If it is missing", "over 500 of"):
        assert words in page
