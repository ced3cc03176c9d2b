"""Each way through the trees gives what the rule for one node gives, for every layout of X."""

import contextlib

import naive
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st
from kinds import every_kind, make, outputs

import hornbeam as hb
from hornbeam.data.table import training_table
from hornbeam.model.ensemble import first_of_best
from hornbeam.serve import blocks, packed, router
from hornbeam.serve.results import keep_undecided
from hornbeam.serve.sweep.sweeper import Sweeper

WAYS = ["direct", "walk", "sweep"]


@contextlib.contextmanager
def going_by(way, model):
    vars(model.model_).pop("predictor", None)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(router, "_COST_OF_PACKING", np.inf if way == "direct" else -np.inf)
        patch.setattr(router, "_COST_OF_PLANNING", -np.inf if way == "sweep" else np.inf)
        patch.setattr(Sweeper, "cost", lambda *_: -np.inf)
        yield


def leaves_by_rule(model, rows):
    return model.tree_.ids[
        [naive.leaf_of(model.tree_, model.model_.predictor.row_encoder.encode(row)) for row in rows]
    ]


def gapped_table(random, n_rows, n_levels):
    X = pd.DataFrame({"a": random.choice([-np.inf, -1, 0, 0.1, 1, 2, np.inf], n_rows)})
    X["b"] = random.integers(n_levels, size=n_rows).astype(str)
    return X.mask(random.random((n_rows, 2)) < 0.1)


@settings(max_examples=40)
@given(seed=st.integers(0, 10**6), n_levels=st.sampled_from([3, 31, 32, 200]), way=st.sampled_from(WAYS))
def test_rows_end_where_the_rule_sends_them(seed, n_levels, way):
    random = np.random.default_rng(seed)
    model = hb.DecisionTreeRegressor().fit(gapped_table(random, 300, n_levels), random.random(300))
    X = gapped_table(random, 600, n_levels + 5)
    with going_by(way, model):
        assert np.array_equal(model.apply(X), leaves_by_rule(model, X.to_numpy()))


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("kind", [hb.DecisionTreeClassifier, hb.C45Classifier])
def test_values_beside_a_threshold_are_not_rounded_across_it(kind, dtype, way):
    sizes = [0, 5e-324, 1e-50, 1e-45, 1e-40, 0.1, 1, 1 + 1e-12, 1.8e9, 1.8e9 + 1, 3.4028235e38, 1e39, 1e300]
    values = np.unique([*sizes, *np.negative(sizes), -np.inf, np.inf]).repeat(20)
    model = kind().fit(values[:, None], np.arange(len(values)) // 20)
    with np.errstate(over="ignore"):
        near = np.append(model.tree_.nodes["threshold"], [*values[::20], -0.0]).astype(dtype)
        X = np.concatenate([near, np.nextafter(near, dtype(np.inf)), np.nextafter(near, dtype(-np.inf))])[
            :, None
        ]
    assert model.get_n_leaves() > 20
    with going_by(way, model):
        assert np.array_equal(model.apply(X), leaves_by_rule(model, X))


@pytest.mark.parametrize("n_rows", [1, 40, 700])
@pytest.mark.parametrize(
    "model",
    [
        hb.C45Classifier(confidence=0.5),
        hb.ID3Classifier(),
        hb.BaggingClassifier(hb.ID3Classifier(), 5),
        hb.BaggingClassifier(hb.ID3Classifier(), 5, voting="hard"),
        hb.AdaBoostClassifier(hb.C45Classifier(), n_estimators=3),
        hb.RandomForestClassifier(5, min_samples_leaf=3),
        hb.GradientBoostingClassifier(n_estimators=9),
    ],
    ids=repr,
)
def test_every_way_gives_the_same_sums(model, n_rows):
    random = np.random.default_rng(0)
    X = gapped_table(random, 900, 40)
    model.fit(X, (X["b"].fillna("0").astype(int) + (X["a"] > 0) + (random.random(900) < 0.2)) % 3)
    X, found = gapped_table(random, n_rows, 45), []
    for way in WAYS:
        with going_by(way, model):
            found.append((model.predict_proba(X).tolist(), model.apply(X).tolist()))
    assert found[0] == found[1] == found[2]


@settings(max_examples=25)
@given(
    seed=st.integers(0, 10**6),
    n_trees=st.sampled_from([1, 5, 19]),
    n_leaves=st.sampled_from([2, 31, 256, 257, 700, None]),
    spread=st.sampled_from([1, 40]),
    n_rows=st.sampled_from([7, 512, 1030]),
)
def test_a_sweep_ranks_values_among_many_thresholds(seed, n_trees, n_leaves, spread, n_rows):
    """With a wide spread, most thresholds crowd into one bin. Of a full tree, only the top is swept."""
    random = np.random.default_rng(seed)
    X = gapped_table(random, 1500, 40).assign(
        c=np.exp(spread * random.normal(size=1500)), d=random.random(1500)
    )
    X["c"] = X["c"].mask(random.random(1500) < 0.1)
    model = hb.RandomForestRegressor(n_trees, max_leaf_nodes=n_leaves, random_state=0).fit(
        X, random.random(1500)
    )
    nodes = np.concatenate([tree.nodes for tree in model.model_.ensemble.trees])
    near = [-np.inf, np.inf, np.nan, *nodes["threshold"], *np.nextafter(nodes["threshold"], np.inf)]
    X = X[:n_rows].assign(c=random.choice(near, n_rows), d=random.choice(near, n_rows))
    found = []
    for way in ("direct", "sweep"):
        with going_by(way, model):
            found.append((model.predict(X).tolist(), model.apply(X).tolist()))
    assert model.model_.predictor._router._sweeper
    assert found[0] == found[1]


@pytest.mark.parametrize("way", ["walk", "sweep"])
@pytest.mark.parametrize("n_classes", [2, 9])
@pytest.mark.parametrize(
    "model",
    [
        hb.RandomForestClassifier(2),
        hb.RandomForestClassifier(20),
        hb.RandomForestClassifier(21, min_samples_leaf=2),
        hb.BaggingClassifier(n_estimators=12, voting="hard"),
    ],
    ids=repr,
)
def test_stopping_once_the_vote_is_certain_gives_the_most_probable_class(model, n_classes, way):
    """Half the rows have noise for a label, so there are ties and late changes of the lead."""
    random = np.random.default_rng(0)
    X = random.random((9000, 4))
    y = np.where(X[:, 1] < 0.5, X[:, 0] * n_classes, random.integers(n_classes, size=9000)).astype(int)
    model.set_params(random_state=0).fit(X[:7000], y[:7000])
    with going_by(way, model):
        expected = first_of_best(model.predict_proba(X[7000:]))
        for n_rows in (1, 37, 2000):
            assert np.array_equal(model.predict(X[7000 : 7000 + n_rows]), expected[:n_rows])


def test_a_row_leaves_only_when_its_lead_is_more_than_the_trees_left():
    sums = np.array([[5.0, 1, 2], [1, 7, 0], [4, 4, 0], [0, 2.4, 5.6], [2.5, 0, 5.5]])
    rows = np.arange(5, dtype=np.uint32)
    assert rows[: keep_undecided(sums, rows, 3)].tolist() == [0, 2, 4]


@pytest.mark.parametrize("model", [hb.RandomForestClassifier(9), hb.GradientBoostingClassifier()], ids=repr)
def test_blocks_and_threads_change_nothing(model, monkeypatch):
    random = np.random.default_rng(0)
    X = random.random((4000, 3))
    model.fit(X, random.integers(3, size=4000))
    X = random.random((4000, 3))
    whole = model.set_params(n_jobs=1).predict(X), model.predict_proba(X)
    monkeypatch.setattr(blocks, "MOST_ROWS", 300)
    assert np.array_equal(model.set_params(n_jobs=2).predict(X), whole[0])
    assert np.array_equal(model.predict_proba(X), whole[1])


def test_a_matrix_too_large_for_32_bit_places_is_read_in_blocks_that_are_not(monkeypatch):
    random = np.random.default_rng(0)
    X = random.random((900, 6))
    model = hb.DecisionTreeRegressor().fit(X, y := random.random(900)).model_
    monkeypatch.setattr(blocks, "_MOST_CELLS", 1000)
    seen = []
    for matrix in (X, np.asfortranarray(X)):
        blocks.for_each_block(model.read(matrix), np.arange(6), 1, 1, lambda block, _: seen.append(block))
        assert np.array_equal(model.predict(matrix), y)
    assert max((block.n_rows - 1) * block.row_step + block.places.max() for block in seen) < 1000


def test_nodes_that_do_not_fit_in_a_step_are_referred_to_the_tree():
    random = np.random.default_rng(0)
    X = scipy.sparse.hstack([scipy.sparse.csr_array((600, 2**22)), random.random((600, 3))], "csr")
    wide = hb.DecisionTreeRegressor().fit(X, y := random.random(600))
    text = pd.DataFrame({"a": random.integers(9000, size=9000).astype(str), "b": random.random(9000)})
    many = hb.DecisionTreeRegressor().fit(text, z := random.random(9000))
    for model, table, targets in [(wide, X, y), (many, text, z)]:
        with going_by("walk", model):
            assert np.array_equal(model.predict(table), targets)
            rules = model.model_.predictor._router.walk.packed.nodes >> packed.MISSING_RULE & 3
            assert packed.REFER_ALL in rules


def test_a_sparse_cell_that_is_stored_twice_is_the_sum():
    model = hb.DecisionTreeRegressor().fit([[0.0], [1.0], [2.0]], [0, 1, 2])
    twice = scipy.sparse.csr_array(([1.0, 1.0, 1.0], [0, 0, 0], [0, 2, 2, 3]), (3, 1))
    assert model.predict(twice).tolist() == [2, 0, 1]


@pytest.mark.parametrize("n_rows", [6, 3000])
def test_text_is_matched_alike_from_every_library(n_rows):
    model = hb.ID3Classifier().fit(pd.DataFrame({"a": list("xyz")}), [0, 1, 2])
    cells = ["z", "", None, "new", "x", "y"] * (n_rows // 6)
    tables = [
        *(
            pd.DataFrame({"a": pd.Series(cells, dtype=kind)})
            for kind in ("str", "string[python]", object, "category")
        ),
        pd.DataFrame({"a": pd.Series(cells, dtype=pd.ArrowDtype(pa.string()))}),
        *(pl.DataFrame({"a": cells}, {"a": kind}) for kind in (pl.String, pl.Categorical)),
        pa.table({"a": cells}),
        pa.table({"a": pa.array(cells).dictionary_encode()}),
    ]
    for table in tables:
        codes = model.model_.read(table).column(0)
        assert np.array_equal(codes, [2, np.nan, np.nan, 3, 0, 1] * (n_rows // 6), equal_nan=True)
        assert training_table(table).schema.columns[0].levels == ("new", "x", "y", "z")


def test_an_arrow_dictionary_of_numbers_is_categories():
    table = training_table(pa.table({"a": pa.array([30, None, 10, 30]).dictionary_encode()}))
    assert table.schema.columns[0].levels == (10, 30)
    assert np.array_equal(table.column(0), [1, np.nan, 0, 1], equal_nan=True)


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
    assert [model.predict_one(row) for row in X[:50]] == model.predict(X[:50]).tolist()
    if hasattr(model, "classes_"):
        one_by_one = [list(model.predict_proba_one(row).values()) for row in X[:50]]
        assert one_by_one == model.predict_proba(X[:50]).tolist()
    assert len(model.predict(X[:0])) == 0


def test_thresholds_are_the_same_when_a_large_tables_values_are_not_kept(monkeypatch):
    random = np.random.default_rng(0)
    X, y = random.normal(size=(9000, 5)), random.integers(2, size=9000)
    X[random.random(X.shape) < 0.1] = np.nan
    kept = hb.DecisionTreeClassifier().fit(X, y)
    monkeypatch.setattr("hornbeam.data.packing._CELLS_WITH_LEVELS", 0)
    assert hb.DecisionTreeClassifier().fit(X, y).nodes() == kept.nodes()
