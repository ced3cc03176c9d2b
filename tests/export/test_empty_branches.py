"""Splits that no row reaches and classes that no row has, as `refit` leaves them."""

import numpy as np

import hornbeam as hb


def test_an_unreached_split_keeps_both_its_answers():
    x = np.arange(8.0)[:, None]
    tree = hb.DecisionTreeRegressor().fit(x, x[:, 0]).refit(x[:4], x[:4, 0])
    dot = tree.to_dot()
    assert "missing" not in dot
    assert dot.count(" -> ") == 14
    assert "≤ 6.5" in dot
    assert "> 6.5" in dot


def test_the_event_stays_when_no_row_has_it():
    x = np.arange(8.0)[:, None]
    y = np.array(["stays"] * 6 + ["leaves"] * 2)
    tree = hb.DecisionTreeClassifier().fit(x, y).refit(x, ["stays"] * 8)
    assert tree.segments()["events"].to_list() == [0, 0]
    assert [rule.rate for rule in tree.rules()] == [0, 0]
