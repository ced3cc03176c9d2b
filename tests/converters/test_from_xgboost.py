"""XGBoost's models, against XGBoost itself, which adds in float32."""

import json

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from foreign import assert_close, assert_same_leaves, classes, hard_rows, table, with_new_categories
from hypothesis import given, settings
from hypothesis import strategies as st

import hornbeam as hb

xgboost = pytest.importorskip("xgboost")
pytestmark = pytest.mark.filterwarnings("ignore:.*WARNING")
FLOAT32 = 2e-5
SMALL = {"n_estimators": 3, "max_depth": 4, "n_jobs": 1, "enable_categorical": True}


def matrix(X, y=None):
    return xgboost.DMatrix(X, y, enable_categorical=True, nthread=1)


def train(X, y, n_rounds=4, **parameters):
    return xgboost.train({"max_depth": 4, "nthread": 1} | parameters, matrix(X, y), n_rounds)


@settings(max_examples=25)
@given(
    seed=st.integers(0, 10**6),
    gaps=st.booleans(),
    categories=st.booleans(),
    parameters=st.sampled_from(
        [
            {},
            {"max_cat_to_onehot": 20},
            {"tree_method": "approx"},
            {"tree_method": "exact", "gamma": 8},  # Its pruning leaves deleted nodes behind.
            {"booster": "dart", "rate_drop": 0.5},
            {"num_parallel_tree": 2, "subsample": 0.7},
            {"grow_policy": "lossguide", "max_depth": 0, "max_leaves": 9},
        ]
    ),
    form=st.sampled_from(["json", "ubj"]),
)
def test_every_row_takes_the_same_leaves(seed, gaps, categories, parameters, form):
    X, y = table(seed, gaps=gaps, categories=categories and "gamma" not in parameters)
    booster = train(X, y, **parameters)
    model = hb.convert(booster.save_raw(form))
    rows = hard_rows(model, X)
    assert_same_leaves(model, rows, booster.predict(matrix(rows), pred_leaf=True))
    assert_close(model.predict(rows), booster.predict(matrix(rows)), FLOAT32)
    theirs = booster.predict(matrix(rows[::5]), pred_contribs=True)
    assert_close(model.shap_values(rows[::5]), theirs[:, :-1], FLOAT32)
    assert_close(model.expected_value_, theirs[0, -1], FLOAT32)
    theirs = booster.predict(matrix(rows[::50]), pred_interactions=True)
    assert_close(model.shap_interaction_values(rows[::50]), theirs[:, :-1, :-1], FLOAT32)


@pytest.mark.parametrize(
    "parameters",
    [
        *(
            {"objective": objective}
            for objective in [
                "reg:squaredlogerror",
                "reg:pseudohubererror",
                "reg:absoluteerror",
                "reg:logistic",
                "reg:gamma",
                "reg:tweedie",
                "count:poisson",
                "binary:logistic",
                "binary:logitraw",
                "survival:cox",
            ]
        ),
        {"objective": "reg:quantileerror", "quantile_alpha": 0.8},
        {"objective": "reg:quantileerror", "quantile_alpha": [0.45, 0.5, 0.55]},
        {"objective": "reg:logistic", "base_score": 0.2},
    ],
    ids=str,
)
def test_regression_objectives(parameters):
    X, y = table(0)
    source = xgboost.XGBRegressor(**SMALL, **parameters).fit(X, 1 / (1 + np.exp(y)))
    assert_close(hb.convert(source).predict(X), source.predict(X), FLOAT32)


def test_ranking_and_survival_times():
    X, y = table(1)
    ranker = xgboost.XGBRanker(**SMALL).fit(X, classes(y, 4), group=[100] * 3)
    assert_close(hb.convert(ranker).predict(X), ranker.predict(X), FLOAT32)
    times = xgboost.DMatrix(X, label_lower_bound=np.exp(y), label_upper_bound=np.exp(y) + 1)
    booster = xgboost.train({"objective": "survival:aft", "nthread": 1}, times, 3)
    assert_close(hb.convert(booster).predict(X), booster.predict(times), FLOAT32)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    "make",
    [
        lambda: xgboost.XGBClassifier(**SMALL),
        lambda: xgboost.XGBClassifier(**SMALL, num_parallel_tree=2, subsample=0.7),
        lambda: xgboost.XGBClassifier(**SMALL, multi_strategy="multi_output_tree"),
        lambda: xgboost.XGBRFClassifier(**SMALL),
    ],
)
def test_classifiers(make, n_classes):
    X, y = table(2)
    source = make().fit(X, classes(np.minimum(y, 1), n_classes + 1).clip(1) - 1)
    model = hb.convert(source)
    assert model.predict(X).tolist() == source.predict(X).tolist()
    assert_close(model.predict_proba(X), source.predict_proba(X), FLOAT32)
    assert_close(model.decision_function(X), source.predict(X, output_margin=True), FLOAT32)
    if source.multi_strategy is None:
        theirs = source.get_booster().predict(matrix(X), pred_contribs=True)[..., :-1]
        assert_close(model.shap_values(X), np.moveaxis(theirs, -1, 1), FLOAT32)


@pytest.mark.parametrize("strategy", ["one_output_per_tree", "multi_output_tree"])
@pytest.mark.parametrize("objective", ["reg:squarederror", "binary:logistic"])
def test_several_outputs(strategy, objective):
    X, y = table(3)
    booster = train(X, np.c_[y > 0, y > 1, X["tenths"] > 0], multi_strategy=strategy, objective=objective)
    assert_close(hb.convert(booster).predict(X), booster.predict(matrix(X)), FLOAT32)


def test_an_estimator_stops_at_its_best_iteration_and_a_booster_does_not(tmp_path):
    X, y = table(4)
    source = xgboost.XGBClassifier(**SMALL | {"n_estimators": 50}, early_stopping_rounds=3)
    source.fit(X, classes(y, 3), eval_set=[(X[::-1], classes(y, 3))], verbose=False)
    booster = source.get_booster()
    assert source.best_iteration + 1 < booster.num_boosted_rounds()
    source.save_model(tmp_path / "estimator.json")
    booster.save_model(tmp_path / "booster.json")
    for given_as in (source, tmp_path / "estimator.json"):
        assert_close(hb.convert(given_as).predict_proba(X), source.predict_proba(X), FLOAT32)
    for given_as in (booster, tmp_path / "booster.json"):
        assert_close(hb.convert(given_as).predict_proba(X), booster.predict(matrix(X)), FLOAT32)


@pytest.mark.parametrize("missing", [0, 0.1, -999])
def test_a_number_that_stands_for_missing(missing):
    X, y = table(5)
    source = xgboost.XGBRegressor(**SMALL, missing=missing).fit(X := X.fillna(missing), y)
    model = hb.convert(source)
    rows = hard_rows(model, X, extremes=[missing, float(np.float32(missing))])
    assert_close(model.predict(rows), source.predict(rows), FLOAT32)


def test_a_cell_that_a_sparse_matrix_does_not_store_is_missing():
    X, y = table(6)
    X = scipy.sparse.csr_matrix(X.to_numpy())
    X.data[::7] = 0
    booster = train(X, y)
    model = hb.convert(booster)
    assert_close(model.predict(X), booster.predict(matrix(X)), FLOAT32)
    assert_close(model.predict(X.toarray()), booster.predict(matrix(X.toarray())), FLOAT32)
    assert_close(model.shap_values(X), booster.predict(matrix(X), pred_contribs=True)[:, :-1], FLOAT32)
    assert_close([model.explain(X[row]).prediction for row in range(9)], model.predict(X[:9]))


def test_codes_that_were_never_seen():
    X, y = table(7, categories=True)
    X = X.assign(colour=X["colour"].cat.codes.replace(-1, np.nan), code=X["code"].astype(float)).to_numpy()
    types = {"feature_types": list("qcqqqqc"), "enable_categorical": True}
    booster = xgboost.train({"nthread": 1}, xgboost.DMatrix(X, y, **types), 4)
    rows = np.vstack([X, X + [0, 4, 0, 0, 0, 0, 0], X - [0, 0, 0, 0, 0, 0, 15]])
    assert_close(hb.convert(booster).predict(rows), booster.predict(xgboost.DMatrix(rows, **types)), FLOAT32)


def test_a_file_from_before_categories_had_names():
    X, y = table(8, categories=True)
    booster = train(X, y)
    document = json.loads(booster.save_raw("json"))
    del document["learner"]["gradient_booster"]["model"]["cats"]
    with pytest.warns(UserWarning, match="only the codes"):
        hb.convert(document)
    assert_close(hb.convert(document, like=X).predict(X), booster.predict(matrix(X)), FLOAT32)
    rows = with_new_categories(X)
    assert_close(hb.convert(document, like=X).predict(rows), hb.convert(booster).predict(rows))


def test_categories_beyond_ascii_are_whole_or_refused():
    X = pd.DataFrame({"a": pd.Categorical(["éa", "降水", "z"] * 50)})
    booster = train(X, X["a"].cat.codes)
    assert_close(hb.convert(booster, like=X).predict(X), booster.predict(matrix(X)), FLOAT32)
    document = json.loads(booster.save_raw("json")) | {"version": [3, 2, 0]}
    with pytest.raises(ValueError, match="cut short the categories that are not ASCII"):
        hb.convert(document)


@pytest.mark.parametrize(
    ("parameters", "reason"),
    [
        ({"booster": "gblinear"}, "'gblinear', which has no trees"),
        ({"objective": "binary:hinge"}, "'binary:hinge'"),
    ],
)
def test_what_cannot_be_expressed_is_refused_by_name(parameters, reason):
    X, y = table(0)
    with pytest.raises(ValueError, match=reason):
        hb.convert(train(X, y > 0, **parameters))


@pytest.mark.parametrize("form", ["text", "json"])
def test_a_dump_is_not_a_model_file(form, tmp_path):
    train(*table(0)).dump_model(tmp_path / "dump", dump_format=form)
    with pytest.raises(ValueError, match=r"is a dump of XGBoost's trees.*save_model"):
        hb.convert(tmp_path / "dump")
