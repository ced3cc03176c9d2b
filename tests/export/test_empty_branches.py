"""Splits that no row reaches, as `refit` leaves them."""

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
