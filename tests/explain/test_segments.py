"""The segment table, against plain counting and SciPy's intervals and tests."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from awkward import mixed, penguins, tempting
from scipy import stats

import hornbeam as hb
from hornbeam.explain.intervals import Rates, Shares, beyond_chance


def risky(seed, n_rows=4000, high_risk=0.3):
    random = np.random.default_rng(seed)
    X = pd.DataFrame({"debt": random.normal(size=n_rows), "plan": random.choice(list("abc"), n_rows)})
    risk = np.where(X["debt"] > 1, high_risk, np.where(X["plan"] == "a", 0.08, 0.01))
    return X, np.where(random.random(n_rows) < risk, "default", "paid")


@pytest.mark.parametrize(
    "tree",
    [
        hb.DecisionTreeClassifier(max_leaf_nodes=6),
        hb.DecisionTreeClassifier(max_leaf_nodes=6, class_weight="balanced"),
        hb.DecisionTreeClassifier(max_leaf_nodes=6, monotonic_cst={"debt": 1}),
        hb.CARTClassifier(cv=3),
        hb.ID3Classifier(max_depth=2),
    ],
    ids=str,
)
def test_each_figure_is_a_plain_count(tree):
    X, y = risky(0)
    X_new, y_new = risky(1, 1000)
    table = tree.fit(X, y).segments(X_new, y_new)
    assert isinstance(table, pl.DataFrame)
    assert table["rate"].is_sorted(descending=True)
    for prefix, leaves, events in [
        ("", tree.apply(X), y == "default"),
        ("new_", tree.apply(X_new), y_new == "default"),
    ]:
        taken = np.zeros(len(leaves), bool)
        for row in table.to_dicts():
            here = leaves == row["segment"]
            taken |= here
            assert (row[prefix + "rows"], row[prefix + "events"]) == (here.sum(), events[here].sum())
            assert row[prefix + "share_of_rows"] == pytest.approx(taken.mean())
            assert row[prefix + "share_of_events"] == pytest.approx(events[taken].sum() / events.sum())
            if here.any():
                interval = stats.binomtest(events[here].sum(), here.sum()).proportion_ci(method="wilson")
                expected = events[here].mean(), *interval, events[here].mean() / events.mean()
                assert [row[prefix + name] for name in ("rate", "low", "high", "lift")] == pytest.approx(
                    expected
                )
        assert taken.all()
    assert dict(table["segment", "rule"].rows()) == {rule.node: rule.premise for rule in tree.rules()}


def test_its_columns():
    X, y = risky(0)
    tree = hb.DecisionTreeClassifier(max_depth=2).fit(X, y)
    columns = [
        "segment",
        "rule",
        "rows",
        "events",
        "rate",
        "low",
        "high",
        "lift",
        "share_of_rows",
        "share_of_events",
    ]
    assert tree.segments().columns == columns
    assert tree.segments(X).columns == [*columns, "new_rows", "new_share_of_rows", "size_shifted"]
    weighted = tree.set_params(class_weight="balanced").fit(X, y).segments().sort("segment")
    _, firsts = np.unique(tree.apply(X), return_index=True)
    np.testing.assert_allclose(weighted["weighted_rate"], tree.predict_proba(X.iloc[firsts])[:, 0])


def test_only_the_segment_that_changed_is_marked():
    tree = hb.DecisionTreeClassifier(max_leaf_nodes=3).fit(*risky(0))
    assert not tree.segments(*risky(1))["shifted", "size_shifted"].to_numpy().any()
    X, y = risky(1, high_risk=0.5)
    assert tree.segments(X, y)["shifted"].to_list() == [True, False, False]
    assert tree.segments(X.assign(debt=X["debt"] + 0.5))["size_shifted"][0]


def test_about_one_unchanged_table_in_twenty_is_marked():
    random = np.random.default_rng(0)
    sizes = np.array([30.0, 100, 300, 1000, 3000] * 2)
    rates = np.linspace(0.5, 0.02, 10)
    counts = (random.binomial(sizes.astype(int), rates, (2, 10)) for _ in range(300))
    marked = [beyond_chance(Shares(old, sizes).p_values(Shares(new, sizes))).any() for old, new in counts]
    assert 0 < np.mean(marked) < 0.07


def test_a_rates_interval_and_test_are_exact():
    old = Rates(np.array([0.0, 12.0]), np.array([40.0, 300.0]), np.ones(2))
    low, high = old.interval()
    np.testing.assert_allclose(low, [0, stats.chi2.ppf(0.025, 24) / 600])
    np.testing.assert_allclose(high, stats.chi2.ppf(0.975, [2, 26]) / [80, 600])
    new = Rates(np.array([3.0, 20.0]), np.array([10.0, 100.0]), np.ones(2))
    np.testing.assert_allclose(old.p_values(new), 2 * stats.binom.sf([2, 19], [3, 32], [0.2, 0.25]))


def test_regression_has_means():
    X, _, y = mixed(0, 400)
    tree = hb.DecisionTreeRegressor(max_depth=2, min_samples_leaf=10).fit(X, y)
    leaves = tree.apply(X)
    top = tree.segments()["segment"][0]
    table = tree.segments(X, y + 5 * (leaves == top))
    assert table["shifted"].to_list() == [True, False, False, False]
    for row in table.to_dicts():
        here = y[leaves == row["segment"]]
        interval = stats.ttest_1samp(here, 0).confidence_interval()
        assert [row["mean"], row["low"], row["high"]] == pytest.approx([here.mean(), *interval])
    medians = tree.set_params(criterion="absolute_error").fit(X, y).segments().row(0, named=True)
    here = y[tree.apply(X) == medians["segment"]]
    assert (medians["mean"], medians["median"]) == pytest.approx((here.mean(), np.median(here)))


def test_the_event_is_the_rarest_class_unless_named(tmp_path):
    X, y = penguins()
    tree = hb.DecisionTreeClassifier(max_depth=2).fit(X, y)
    assert tree.segments()["events"].sum() == (y == "Chinstrap").sum()
    assert tree.segments(event="Gentoo")["events"].sum() == (y == "Gentoo").sum()
    tree.model_.with_event("Gentoo").save(tmp_path / "a.hb")
    assert hb.Model.load(tmp_path / "a.hb").segments().equals(tree.segments(event="Gentoo"))
    with pytest.raises(ValueError, match="event is 'gentoo', but the classes are"):
        tree.segments(event="gentoo")


def test_rows_that_stop_or_spread_are_all_counted():
    X = pd.DataFrame({"c": list("aaaaaabbbb")})
    y = list("nnnnnnyyyy")
    new = pd.DataFrame({"c": ["a", "z", None]}), list("nyn")
    stopped = hb.ID3Classifier().fit(X, y).segments(*new)
    assert stopped["segment", "rule", "new_rows"].rows()[-1] == (0, "c has no branch", 2)
    assert hb.C45Classifier().fit(X, y).segments(*new)["new_rows"].to_list() == pytest.approx([0.8, 2.2])


def test_what_has_no_segments():
    X, classes, numbers = mixed(0)
    with pytest.raises(ValueError, match="single tree"):
        hb.RandomForestClassifier(2).fit(X, classes).model_.segments()
    with pytest.raises(ValueError, match="one target"):
        hb.DecisionTreeRegressor().fit(X, np.column_stack([numbers, numbers])).segments()
    with pytest.raises(ValueError, match="needs a classifier"):
        hb.DecisionTreeRegressor().fit(X, numbers).segments(event=1)


def test_it_shows_whole_and_as_text():
    table = hb.DecisionTreeClassifier().fit(*tempting()).segments()
    assert all(rule in repr(table) for rule in table["rule"])
    assert table._repr_html_().count("<tr>") == table.height + 1
    assert "<script" not in table._repr_html_()


def claims(seed, n_rows=4000):
    random = np.random.default_rng(seed)
    X = pd.DataFrame({"young": random.random(n_rows) < 0.3})
    years = random.uniform(0.1, 3, n_rows)
    return X, random.poisson(np.where(X["young"], 0.4, 0.1) * years), years


@pytest.mark.parametrize("weighted", [False, True])
def test_a_tree_of_rates_shows_events_and_exposure(weighted):
    X, counts, years = claims(0)
    weights = np.random.default_rng(0).uniform(1, 9, len(X)) if weighted else None
    tree = hb.DecisionTreeRegressor(criterion="poisson").fit(X, counts, weights, exposure=years)
    X_new, new_counts, new_years = claims(1)
    top = tree.segments(X_new, new_counts, exposure=new_years).row(0, named=True)
    for prefix, young, y, exposure in [
        ("", X["young"], counts, years),
        ("new_", X_new["young"], new_counts, new_years),
    ]:
        events, size = y[young].sum(), exposure[young].sum()
        found = [top[prefix + name] for name in ("rows", "events", "exposure", "rate")]
        assert found == pytest.approx([young.sum(), events, size, events / size])
        assert top[prefix + "low"] == pytest.approx(stats.chi2.ppf(0.025, 2 * events) / 2 / size, rel=0.01)
    assert not top["shifted"]
    assert tree.segments(X_new, new_counts, exposure=new_years / 2)["shifted"].all()
    for text in (tree.to_text(), repr(tree.rules()), tree.plot().svg, tree.to_dot()):
        assert f"{counts[X['young']].sum():,} events" in text
        assert f"exposure {years[X['young']].sum():,.0f}" in text
        assert ("weighted" in text) == weighted
    page = tree.report(X_new, new_counts, exposure=new_years).html
    assert f"<dt>deviance explained</dt><dd>{tree.score(X_new, new_counts, exposure=new_years):.1%}<" in page
    assert "R²" not in page
    with pytest.raises(ValueError, match="need their exposure"):
        tree.segments(X_new, new_counts)
