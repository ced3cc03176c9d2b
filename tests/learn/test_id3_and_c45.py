"""What ID3 and C4.5 must both do, on the textbook's table and on inputs that trip tree libraries up."""

import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn.utils.estimator_checks import check_estimator

import hornbeam as hb
from hornbeam.learn.multiway import grow, raising
from hornbeam.learn.tree import make_learner

LOANS = pd.read_csv(Path(__file__).parents[2] / "examples" / "textbook" / "table_5_1_loan.csv")
Y4 = [0, 0, 1, 1]
KINDS = {
    "id3": hb.ID3Classifier,
    "c45": hb.C45Classifier,
    "textbook": lambda **options: hb.C45Classifier(variant="textbook", **options),
}


@pytest.fixture(params=KINDS)
def make(request):
    return KINDS[request.param]


def column(values):
    return pd.DataFrame({"x": values})


def gapped_table(n_rows, seed=0):
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.normal(size=(n_rows, 4)).round(2), columns=list("abcd"))
    X["e"] = random.integers(0, 7, n_rows).astype(str)
    y = np.digitize(X.a + X.b * (X.e < "3") + random.normal(size=n_rows) / 2, [-0.5, 0.5])
    return X.mask(random.random(X.shape) < 0.1), y


def assert_same_tree(a, b):
    assert a.nodes.tobytes() == b.nodes.tobytes()
    assert a.values.tobytes() == b.values.tobytes()


@pytest.mark.parametrize("kind", ["id3", "c45"])
def test_passes_the_checks_of_scikit_learn(kind):
    check_estimator(KINDS[kind]())


def test_grows_the_textbooks_tree(make):
    model = make().fit(LOANS.iloc[:, :-1], LOANS["类别"])
    assert model.to_text().splitlines() == [
        "有自己的房子 = 否",
        "|   有工作 = 否: 否 (100% of 6 rows) [leaf 2]",
        "|   有工作 = 是: 是 (100% of 3 rows) [leaf 3]",
        "有自己的房子 = 是: 是 (100% of 6 rows) [leaf 4]",
    ]
    assert [node.impurity for node in model.nodes()] == pytest.approx([0.970951, 0.918296, 0, 0, 0], abs=1e-6)
    assert [row["alpha"] for row in model.pruning_table()] == pytest.approx([0, 0.970951 / 2], abs=1e-6)
    assert [model.prune(alpha=alpha).get_n_leaves() for alpha in (0.48, 0.49)] == [3, 1]


@pytest.mark.parametrize(("min_gain", "n_leaves"), [(0.419, 3), (0.421, 1)])
def test_id3_stops_below_min_gain(min_gain, n_leaves):
    assert (
        hb.ID3Classifier(min_gain=min_gain).fit(LOANS.iloc[:, :-1], LOANS["类别"]).get_n_leaves() == n_leaves
    )


def test_id3_goes_past_a_split_without_gain():
    X = [["a", "p"], ["a", "q"], ["b", "p"], ["b", "q"]]
    assert hb.ID3Classifier().fit(X, [0, 1, 1, 0]).predict(X).tolist() == [0, 1, 1, 0]


def test_id3_stops_at_a_value_that_the_node_never_saw():
    model = hb.ID3Classifier().fit(column(list("aaab")), [0, 0, 0, 1])
    assert model.predict_proba(column(["z", None])).tolist() == [[0.75, 0.25]] * 2
    assert model.apply(column(["z", None])).tolist() == [0, 0]


def test_id3_gives_missing_categories_a_branch_however_many_there_are():
    X, y = column([*map(str, range(300)), None]), [0, 1] * 150 + [2]
    assert hb.ID3Classifier().fit(X, y).predict(X).tolist() == y


@pytest.mark.parametrize(
    "values",
    [
        1_800_000_000 + np.arange(4),
        pd.date_range("2027-01-01", periods=4, freq="s"),
        [1e-9, 2e-9, 3e-9, 4e-9],
        [1.0, 1.0, np.nextafter(1, 2), np.nextafter(1, 2)],
        [-np.inf, 0, 1, np.inf],
        [-np.inf, -np.inf, np.inf, np.inf],
        [-1.7e308, -1.7e308, 1.7e308, 1.7e308],
        ["007", "007", "7", "7"],
        pd.array([True, True, None, None], "boolean"),
    ],
)
def test_tells_awkward_values_apart(make, values):
    assert make().fit(column(values), Y4).predict(column(values)).tolist() == Y4


@pytest.mark.parametrize("value", [5.0, "yes"])
def test_a_column_of_one_value_can_be_asked_if_it_is_missing(make, value):
    X = column([value, value, np.nan, np.nan])
    model = make().fit(X, Y4)
    assert model.predict(X).tolist() == Y4
    assert [node.condition for node in model.nodes()] == [None, "x is not missing", "x is missing"]


@pytest.mark.parametrize(
    ("values", "y"),
    [([1], [0]), ([1, 2, 3, 4], [0] * 4), ([np.nan] * 4, Y4), ([7] * 4, Y4), ([None] * 4, Y4)],
)
def test_nothing_to_learn_gives_one_leaf(make, values, y):
    model = make().fit(column(values), y)
    assert (model.get_n_leaves(), model.predict(column(values))[0]) == (1, 0)


def test_a_very_deep_tree_is_grown_pruned_printed_and_saved(tmp_path):
    X, y = column(np.arange(3000)), np.arange(3000) // 2 % 2
    for model in (hb.ID3Classifier(), hb.C45Classifier(variant="textbook", confidence=0.5)):
        model.fit(X, y).save(tmp_path / "deep.hb")
        assert (model.get_depth(), len(model.to_text().splitlines())) == (1499, 2998)
        assert hb.load(tmp_path / "deep.hb").score(X, y) == 1


def test_weights_are_relative_and_zero_drops_a_row(make):
    X, y = gapped_table(400)
    weights = np.random.default_rng(0).integers(0, 4, len(y))
    expected = make().fit(X[weights > 0], y[weights > 0], weights[weights > 0]).predict_proba(X)
    for scale in (1, 0.1, 1e5, 1e-200):
        np.testing.assert_allclose(make().fit(X, y, weights * scale).predict_proba(X), expected, atol=1e-9)


def test_weights_of_very_different_sizes_give_probabilities(make):
    X, y = gapped_table(400)
    weights = 10.0 ** np.random.default_rng(0).uniform(-49, 0, len(y))
    np.testing.assert_allclose(make().fit(X, y, weights).predict_proba(X).sum(axis=1), 1)


def test_balanced_class_weights_count_the_row_weights(make):
    model = make(class_weight="balanced").fit(column([0, 0]), [0, 1], [9, 1])
    np.testing.assert_allclose(model.predict_proba(column([0])), [[0.5, 0.5]])


def test_limits_hold(make):
    X, y = gapped_table(1000)
    assert make(max_depth=2).fit(X, y).get_depth() == 2
    for limit in ({"min_samples_leaf": 40}, {"min_samples_leaf": 0.04}, {"min_weight_fraction_leaf": 0.04}):
        nodes = make(pruning=None, **limit).fit(X, y).nodes()
        seconds = [sorted(nodes[i].weight for i in node.children)[-2] for node in nodes if node.children]
        assert 40 - 1e-6 <= min(seconds) < 60


@pytest.mark.parametrize("pruning", [None, "cv", "cv-1se", "reduced-error", "error-based"])
def test_each_pruning_gives_a_model_that_survives_saving(make, pruning, tmp_path):
    X, y = gapped_table(1500)
    model = make(pruning=pruning, cv=3).fit(X[:700], y[:700])
    model.save(tmp_path / "model.hb")
    loaded = hb.load(tmp_path / "model.hb")
    assert loaded.get_params() == model.get_params()
    np.testing.assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))
    assert model.score(X[700:], y[700:]) > 0.55
    assert not pruning or model.get_n_leaves() < make(pruning=None).fit(X[:700], y[:700]).get_n_leaves()


def test_a_sparse_table_gives_the_same_tree(make):
    X, y = gapped_table(500)
    dense = X.iloc[:, :4].to_numpy().clip(0)
    assert_same_tree(make().fit(scipy.sparse.csr_matrix(dense), y).tree_, make().fit(dense, y).tree_)


def test_threads_and_pauses_change_nothing(make, monkeypatch):
    X, y = gapped_table(40_000)
    alone = make(n_jobs=1).fit(X, y)
    plan = alone.fit_plan()
    in_one_piece = make_learner(*plan.read(X, y), plan.settings, many=True).grow(np.ones(len(y)), 0, 1)
    np.testing.assert_allclose(in_one_piece.values, alone.tree_.values, atol=1e-9)
    for module in (grow, raising):
        monkeypatch.setattr(module, "EFFORT", 50_000)
    assert_same_tree(make(n_jobs=3).fit(X, y).tree_, alone.tree_)


def test_threads_share_one_learner_and_keep_to_their_columns(make):
    model = make()
    plan = model.fit_plan()
    learner = make_learner(*plan.read(*gapped_table(2000)), plan.settings, many=True)

    def grow_one(seed):
        return learner.grow(np.random.default_rng(seed).poisson(1, 2000) * 1.0, seed, 1, np.array([1, 4]))

    with ThreadPoolExecutor(8) as pool:
        for seed, tree in enumerate(pool.map(grow_one, range(8))):
            assert_same_tree(tree, grow_one(seed))
            assert set(tree.nodes["column"][~tree.is_leaf]) == {1, 4}


@pytest.mark.skipif(not hasattr(signal, "pthread_kill"), reason="it needs POSIX signals")
def test_ctrl_c_ends_a_fit_and_its_threads():
    model, n_threads = hb.ID3Classifier(n_jobs=2).fit(column(range(4)), Y4), threading.active_count()
    X, y = column(np.arange(60_000)), np.arange(60_000) % 2  # Each split peels off one row.
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job starts out ignoring it.
    timer = threading.Timer(0.2, signal.pthread_kill, [threading.get_ident(), signal.SIGINT])
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, y)
    timer.join()
    assert threading.active_count() == n_threads


def test_several_outputs_are_refused_by_name(make):
    with pytest.raises(ValueError, match=r"y has 2 columns, but .* predicts one"):
        make().fit(column(range(4)), np.column_stack([Y4, Y4]))
