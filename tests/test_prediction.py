"""The packed walk gives what the rule for one node gives, for every layout of X."""

import naive
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st
from kinds import every_kind, make, outputs

import hornbeam as hb
from hornbeam.data.ranking import rank
from hornbeam.data.table import encode_row
from hornbeam.serve import packed
from hornbeam.serve.sweep import Sweeper


@settings(max_examples=30)
@given(
    seed=st.integers(0, 10**6),
    n_levels=st.sampled_from([3, 31, 32, 200]),
    way=st.sampled_from(["walk", "sweep", "general"]),
)
def test_rows_end_where_the_rule_sends_them(seed, n_levels, way):
    random = np.random.default_rng(seed)

    def table(n_rows, n_levels):
        X = pd.DataFrame({"a": random.choice([-np.inf, -1, 0, 0.5, 1, 2, np.inf], n_rows)})
        return X.assign(b=random.integers(n_levels, size=n_rows).astype(str)).mask(
            random.random((n_rows, 2)) < 0.1
        )

    model, X = (
        hb.DecisionTreeRegressor().fit(table(300, n_levels), random.random(300)),
        table(600, n_levels + 5),
    )
    expected = [naive.leaf_of(model.tree_, encode_row(row, model.model_.schema)) for row in X.to_numpy()]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(packed, "pack", packed.pack if way != "general" else lambda _: None)
        patch.setattr(Sweeper, "pays", lambda *_: way == "sweep")
        assert np.array_equal(model.apply(X), model.tree_.ids[expected])


@every_kind
def test_the_layout_of_x_does_not_matter(name):
    random = np.random.default_rng(0)
    X = random.integers(-3, 40, (1200, 7)) * (random.random((1200, 7)) < 0.5)
    y = (X[:, 0] + X[:, 5] + random.integers(9, size=1200)) // 30
    model = make(name).fit(X, y)
    spaced = np.zeros((2400, 7))
    spaced[::2] = X
    forms = [X.astype(np.float32), np.asfortranarray(X, float), spaced[::2], X.astype(np.int8), X.tolist()]
    for form in [*forms, pd.DataFrame(X), scipy.sparse.csr_array(X), scipy.sparse.coo_matrix(X * 1.0)]:
        assert np.array_equal(outputs(model, form), outputs(model, X))
        if not (scipy.sparse.issparse(form) and name.startswith("Gradient")):
            assert outputs(make(name).fit(form, y), X) == pytest.approx(outputs(model, X))
    assert [model.predict_one(row) for row in X[:50]] == pytest.approx(model.predict(X[:50]))
    assert len(model.predict(X[:0])) == 0


@settings(max_examples=40)
@given(st.lists(st.floats(), min_size=1, max_size=30), st.sampled_from([1, 200]), st.booleans())
def test_ranks_are_places_among_the_distinct_values(values, copies, crowded):
    values = np.tile(values, copies)
    if crowded:  # So close that the sort's truncated keys cannot order them.
        values = np.append(values, 1 + np.random.default_rng(0).permutation(5000) * 2.0**-52)
    ranks, levels = rank(values)
    assert np.array_equal(levels[ranks], values, equal_nan=True)
    assert np.array_equal(levels, np.roll(np.unique(values), int(np.isnan(values).any())), equal_nan=True)


def test_thresholds_are_the_same_when_a_large_tables_values_are_not_kept(monkeypatch):
    random = np.random.default_rng(0)
    X, y = random.normal(size=(9000, 5)), random.integers(2, size=9000)
    X[random.random(X.shape) < 0.1] = np.nan
    kept = hb.DecisionTreeClassifier().fit(X, y)
    monkeypatch.setattr("hornbeam.data.keys._CELLS_WITH_LEVELS", 0)
    assert hb.DecisionTreeClassifier().fit(X, y).nodes() == kept.nodes()
