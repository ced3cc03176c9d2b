"""LightGBM's models, against LightGBM itself."""

import io
import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from foreign import assert_close, assert_same_leaves, classes, hard_rows, table, with_new_categories
from hypothesis import given, settings
from hypothesis import strategies as st

import hornbeam as hb

lightgbm = pytest.importorskip("lightgbm")
SMALL = {"verbose": -1, "n_jobs": 1, "min_child_samples": 5, "min_data_per_group": 5, "num_leaves": 12}


def train(X, y, n_rounds=4, categorical_feature="auto", **parameters):
    return lightgbm.train(
        SMALL | parameters, lightgbm.Dataset(X, y, categorical_feature=categorical_feature), n_rounds
    )


@settings(max_examples=25)
@given(
    seed=st.integers(0, 10**6),
    gaps=st.booleans(),
    categories=st.booleans(),
    missing=st.sampled_from([{}, {"zero_as_missing": True}, {"use_missing": False}]),
    boosting=st.sampled_from(["gbdt", "dart", "goss"]),
    as_json=st.booleans(),
)
def test_every_row_takes_the_same_leaves(seed, gaps, categories, missing, boosting, as_json):
    X, y = table(seed, gaps=gaps, categories=categories)
    booster = train(X, y, boosting=boosting, drop_rate=0.5, skip_drop=0, **missing)
    model = hb.convert(io.BytesIO(json.dumps(booster.dump_model()).encode()) if as_json else booster)
    rows = hard_rows(model, X, extremes=[-np.inf, np.inf])
    for some in [rows, with_new_categories(rows)] if categories else [rows]:
        assert_same_leaves(model, some, booster.predict(some, pred_leaf=True))
        assert_close(model.predict(some), booster.predict(some))
        assert_close(
            [model.predict_one(row) for row in some[::9].to_dict("records")], booster.predict(some[::9])
        )
    theirs = booster.predict(rows[::5], pred_contrib=True)
    assert_close(model.shap_values(rows[::5]), theirs[:, :-1], 1e-9)
    assert_close(model.expected_value_, theirs[0, -1])
    gains = booster.feature_importance("gain")
    assert_close(model.feature_importances_, gains / gains.sum(), 1e-4)


@pytest.mark.parametrize(
    "objective",
    ["regression_l1", "huber", "fair", "quantile", "mape", "poisson", "gamma", "tweedie", "cross_entropy"],
)
def test_regression_objectives(objective):
    X, y = table(0)
    source = lightgbm.LGBMRegressor(objective=objective, n_estimators=3, **SMALL).fit(X, 1 / (1 + np.exp(y)))
    assert_close(hb.convert(source).predict(X), source.predict(X))


@pytest.mark.parametrize(
    ("n_classes", "parameters"),
    [
        (2, {}),
        (2, {"sigmoid": 0.3}),
        (2, {"objective": "cross_entropy"}),
        (2, {"boosting_type": "rf", "subsample": 0.6, "subsample_freq": 1}),
        (3, {}),
        (3, {"objective": "multiclassova", "sigmoid": 2.0}),
        (3, {"boosting_type": "rf", "subsample": 0.6, "subsample_freq": 1}),
    ],
    ids=str,
)
def test_classifiers_keep_their_labels(n_classes, parameters):
    X, y = table(1, categories=True)
    labels = np.array(["no", "yes", "maybe"])[classes(y, n_classes)]
    source = lightgbm.LGBMClassifier(n_estimators=3, **SMALL, **parameters).fit(X, labels)
    model = hb.convert(source)
    assert model.predict(X).tolist() == source.predict(X).tolist()
    assert_close(model.predict_proba(X), source.predict_proba(X))
    assert_close(model.shap_values(X).sum(axis=1) + model.expected_value_, model.decision_function(X))


def test_ranking_and_a_custom_objective_give_scores():
    X, y = table(2)
    ranker = lightgbm.LGBMRanker(n_estimators=3, **SMALL).fit(X, classes(y, 4), group=[100] * 3)
    custom = train(X, y, objective=lambda scores, rows: (scores - y, np.ones(len(y))))
    for source in (ranker, custom):
        assert_close(hb.convert(source).predict(X), source.predict(X))


def test_it_stops_at_the_best_iteration():
    X, y = table(3)
    stopping = {
        "valid_sets": lightgbm.Dataset(*table(4)),
        "callbacks": [lightgbm.early_stopping(3, verbose=False)],
    }
    booster = lightgbm.train(SMALL, lightgbm.Dataset(X, y), 50, keep_training_booster=True, **stopping)
    assert len(hb.convert(booster).ensemble.trees) == booster.best_iteration < booster.num_trees()


def test_a_constant_model():
    X, _ = table(0)
    booster = train(X, np.full(len(X), 2.5))
    for model in map(hb.convert, [booster, booster.dump_model()]):
        assert (model.predict(X[:1]).tolist(), model.expected_value_) == ([2.5], 2.5)


def test_categories_that_are_codes_in_an_array():
    X, y = table(5, categories=True)
    X = X.assign(colour=X["colour"].cat.codes * 7, code=X["code"].astype(float)).to_numpy()
    booster = train(X, y, categorical_feature=[1, 6])
    rows = np.vstack([X, X + [0, 1, 0, 0, 0, 0, 0], X - [0, 0, 0, 0, 0, 0, 20]])
    assert not hb.convert(booster).schema.named
    assert_close(hb.convert(booster).predict(rows), booster.predict(rows))


@pytest.mark.parametrize("zero_as_missing", [False, True])
def test_sparse_matrices(zero_as_missing):
    X, y = table(6)
    X = scipy.sparse.csr_matrix(X.to_numpy())
    X.data[::7] = 0
    booster = train(X, y, zero_as_missing=zero_as_missing)
    model = hb.convert(booster)
    for rows in (X, X.tocsc(), X.toarray()):
        assert_close(model.predict(rows), booster.predict(X))
        assert_close(model.shap_values(rows), booster.predict(X.toarray(), pred_contrib=True)[:, :-1], 1e-9)


@pytest.mark.parametrize("zero_as_missing", [False, True])
def test_ordered_and_unused_category_columns_are_found(zero_as_missing):
    X, y = table(7, categories=True)
    X = X.assign(colour=X["colour"].cat.as_ordered(), same=pd.Categorical(["one"] * len(X)))
    booster = train(X, y, zero_as_missing=zero_as_missing)
    rows = with_new_categories(X)
    assert_close(hb.convert(booster).predict(rows), booster.predict(rows))


def test_category_columns_that_cannot_be_told_apart_need_the_table():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(3, size=(200, 2)), columns=["count", "size"])
    y = X.sum(axis=1)
    X["size"] = pd.Categorical.from_codes(X["size"], ["S", "M", "L"], ordered=True)
    booster = train(X, y)
    with pytest.raises(ValueError, match=r"did not record which .* like=X"):
        hb.convert(booster)
    assert_close(hb.convert(booster, like=X[:0]).predict(X), booster.predict(X))
    with pytest.raises(ValueError, match="the column 'count' where like has 'size'"):
        hb.convert(booster, like=X[["size", "count"]])


def test_names_with_spaces_match_although_lightgbm_changed_them():
    X, y = table(8)
    X = X.rename(columns={"normal": "body mass g"})
    booster = train(X, y)
    model = hb.convert(booster)
    expected = booster.predict(X)
    module = {}
    exec(model.to_python(), module)
    for rows in (X, X[X.columns[::-1]], pl.from_pandas(X), X.to_dict("records")):
        assert_close(model.predict(rows), expected)
    for predict in (
        model.predict_one,
        module["predict"],
        lambda row: model.explain(pd.DataFrame([row])).prediction,
    ):
        assert_close(predict(X.iloc[0].to_dict()), expected[0])
    assert 'src."body mass g"' in hb.convert(booster, like=X).to_sql("t")


def test_text_files_as_people_save_them(tmp_path):
    X, y = table(9, categories=True)
    booster = train(X, y)
    text = booster.model_to_string()
    for content in (text.encode(), text.replace("\n", " \r\n").encode("utf-8-sig")):
        (tmp_path / "model").write_bytes(content)
        assert_close(hb.convert(tmp_path / "model").predict(X), booster.predict(X))


@pytest.mark.parametrize(
    ("parameters", "reason"),
    [
        ({"linear_tree": True}, "linear_tree"),
        ({"reg_sqrt": True}, "reg_sqrt"),
        ({"objective": "cross_entropy_lambda"}, "the objective 'cross_entropy_lambda'"),
    ],
)
def test_what_cannot_be_expressed_is_refused_by_name(parameters, reason):
    X, y = table(0)
    booster = train(X, 1 / (1 + np.exp(y)), **parameters)
    for source in (booster, booster.dump_model()):
        with pytest.raises(ValueError, match=reason):
            hb.convert(source)


def test_empty_text_as_a_category_is_refused():
    X = pd.DataFrame({"a": pd.Categorical(["", "b", "c"] * 50)})
    with pytest.raises(ValueError, match="column 'a' has the category ''"):
        hb.convert(train(X, (X["a"] == "") * 1.0))
