"""The shap package's plots, on a table with text, dates and missing values, as `read_table` returns it."""

import datetime as dt
import functools
import io
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import hornbeam as hb

pytest.importorskip("matplotlib").use("agg")
pyplot = pytest.importorskip("matplotlib.pyplot")
shap = pytest.importorskip("shap")


@functools.cache
def fitted():
    penguins = hb.read_table(Path(__file__).parents[2] / "examples" / "penguins.csv")[::3]
    X = penguins.drop("species").with_columns(seen=pl.date("year", 11, 1))
    return hb.RandomForestClassifier(10, random_state=0).fit(X, penguins["species"]), X


def legacy(plot, *arguments):
    return lambda found: plot(*arguments, found.values, found.data, found.feature_names, show=False)


PLOTS = {
    "beeswarm": lambda found: shap.plots.beeswarm(found, show=False),
    "bar": lambda found: shap.plots.bar(found, show=False),
    "violin": lambda found: shap.plots.violin(found, show=False),
    "heatmap": lambda found: shap.plots.heatmap(found, show=False),
    "waterfall": lambda found: shap.plots.waterfall(found[1], show=False),
    "force": lambda found: shap.plots.force(found[1], matplotlib=True, show=False),
    "scatter": lambda found: shap.plots.scatter(found[:, "body_mass_g"], color=found, show=False),
    "scatter by text": lambda found: shap.plots.scatter(
        found[:, "body_mass_g"], color=found[:, "sex"], show=False
    ),
    "scatter of text": lambda found: shap.plots.scatter(
        found[:, "sex"], color=found[:, "island"], show=False
    ),
    "scatter of dates": lambda found: shap.plots.scatter(found[:, "seen"], show=False),
    "summary_plot": lambda found: shap.summary_plot(found, show=False),
    "dependence_plot": legacy(shap.dependence_plot, "body_mass_g"),
}


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("name", PLOTS)
def test_each_plot_accepts_an_explanation(name):
    model, X = fitted()
    pyplot.close("all")
    PLOTS[name](model.shap_explanation(X)[:, :, "Gentoo"])
    drawn = io.StringIO()
    pyplot.savefig(drawn, format="svg")
    pyplot.close("all")
    assert any(column in drawn.getvalue() for column in ("body_mass_g", "sex", "seen"))


def test_it_holds_the_values_and_the_cells_as_they_were_given():
    model, X = fitted()
    rows = X[:2].with_columns(island=pl.Series(["Atlantis", None]), seen=dt.date(2020, 2, 29))
    for given in (rows, rows[rows.columns[::-1]].to_pandas(), rows.to_dicts()):
        found = model.shap_explanation(given)
        assert found.display_data[:, 0].tolist() == ["Atlantis", "(missing)"]
        assert found.display_data[0, -1] == "2020-02-29"
        assert found.data[0, 1] == rows["bill_length_mm"][0]
        np.testing.assert_allclose(
            found.values.sum(axis=1) + found.base_values, model.predict_proba(rows), atol=1e-12
        )


def test_one_score_and_several_outputs():
    X = np.random.default_rng(0).random((50, 3))
    found = hb.GradientBoostingRegressor(n_estimators=2).fit(X, X[:, 0]).shap_explanation(X)
    assert (found.shape, found.base_values.shape) == ((50, 3), (50,))
    outputs = hb.DecisionTreeClassifier().fit(X, (X[:, :2] * [2, 3]).astype(int)).shap_explanation(X)
    assert [found.shape for found in outputs] == [(50, 3, 2), (50, 3, 3)]
