"""No rendering names a category that cannot reach the node."""

import re

import numpy as np
import pandas as pd
import pytest

import hornbeam as hb

NAMES = [f"cat{letter}" for letter in "ABCDEFG"]


@pytest.mark.parametrize("split", ["subset", "one_vs_rest"])
@pytest.mark.parametrize("seed", range(8))
def test_a_condition_names_only_what_can_come_so_far_and_is_true_of_it(seed, split):
    random = np.random.default_rng(seed)
    X = pd.DataFrame({"c": random.choice(NAMES, 80), "x": random.integers(3, size=80)})
    model = hb.DecisionTreeRegressor(categorical_split=split).fit(X, random.normal(size=80))
    grid = pd.DataFrame([{"c": name, "x": x} for name in NAMES for x in range(3)])
    visits = model.decision_path(grid).toarray().astype(bool)
    tested = [node for node in model.nodes() if node.condition and node.condition.startswith("c ")]
    assert len(tested) > 4
    for node in tested:
        named = set(re.findall(r"cat\w", node.condition))
        reaching = set(grid.c[visits[:, node.parent]])
        passing = reaching - named if re.match("c (!=|not in)", node.condition) else named
        assert named <= reaching
        assert passing == set(grid.c[visits[:, node.id]])
        assert node.condition in model.to_text()
