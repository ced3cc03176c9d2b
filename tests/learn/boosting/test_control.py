import inspect

import numpy as np
import pytest
import scipy.sparse
from kinds import col, mixed_table, outputs
from sklearn import metrics

import hornbeam as hb
from hornbeam.learn.ranking_metrics import average_precision, roc_auc
from hornbeam.parameters import other_libraries

Regressor, Classifier = hb.GradientBoostingRegressor, hb.GradientBoostingClassifier
(X, y), (X_val, y_val) = mixed_table(600), mixed_table(300, 1)
WEIGHTS = np.random.default_rng(0).uniform(0.2, 3, 300)


@pytest.mark.parametrize("seed", range(5))
def test_ranking_metrics_are_scikit_learns_with_ties_and_weights(seed):
    positive, scores, weights = np.random.default_rng(seed).integers([2, 6, 3], size=(60, 3)).T
    for ours, theirs in (
        (roc_auc, metrics.roc_auc_score),
        (average_precision, metrics.average_precision_score),
    ):
        assert ours(positive, scores, weights) == pytest.approx(
            theirs(positive, scores, sample_weight=weights)
        )


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("name", ["auc", "average_precision", "accuracy", "log_loss"])
def test_a_classifiers_metric_is_measured_and_watched(name, n_classes):
    truth = y_val % n_classes
    model = Classifier(200, eval_metric=name, early_stopping=True, n_iter_no_change=5)
    model.fit(X, y % n_classes, X_val=X_val, y_val=truth, sample_weight_val=WEIGHTS)
    probabilities, one_hot = model.predict_proba(X_val), np.eye(n_classes)[truth]
    first = 1 if n_classes == 2 else 0
    ranked = one_hot[:, first:], probabilities[:, first:]
    expected = {
        "auc": metrics.roc_auc_score(*ranked, sample_weight=WEIGHTS),
        "average_precision": metrics.average_precision_score(*ranked, sample_weight=WEIGHTS),
        "accuracy": model.score(X_val, truth, WEIGHTS),
        "log_loss": metrics.log_loss(truth, probabilities, sample_weight=WEIGHTS),
    }[name]
    curve = model.validation_score_
    assert curve[model.n_estimators_ - 1] == pytest.approx(expected)
    assert expected == pytest.approx(curve.min() if name == "log_loss" else curve.max())
    assert len(curve) == model.n_estimators_ + 5


@pytest.mark.parametrize("loss", ["squared_error", "poisson"])
@pytest.mark.parametrize(
    ("name", "measure"),
    [
        ("mae", metrics.mean_absolute_error),
        ("rmse", metrics.root_mean_squared_error),
        ("squared_error", lambda *rows, **weights: metrics.mean_squared_error(*rows, **weights) / 2),
        ("poisson", lambda *rows, **weights: metrics.mean_poisson_deviance(*rows, **weights) / 2),
        ("gamma", lambda *rows, **weights: metrics.mean_gamma_deviance(*rows, **weights) / 2),
        (metrics.median_absolute_error, metrics.median_absolute_error),
    ],
)
def test_a_regressors_metric_is_of_its_predictions(name, measure, loss):
    model = Regressor(5, loss=loss, eval_metric=name)
    model.fit(X, y + 1, X_val=X_val, y_val=y_val + 1, sample_weight_val=WEIGHTS)
    expected = [measure(y_val + 1, p, sample_weight=WEIGHTS) for p in model.staged_predict(X_val)]
    assert model.validation_score_ == pytest.approx(expected)


@pytest.mark.parametrize(
    "function",
    [
        metrics.roc_auc_score,
        lambda y, p: 1 - metrics.roc_auc_score(y, p),
        lambda y, p: ("auc", metrics.roc_auc_score(y, p), True),
    ],
)
def test_a_metric_function_is_watched_in_the_right_direction(function):
    own, named = (
        Classifier(200, eval_metric=metric, early_stopping=True).fit(X, y > 0, X_val=X_val, y_val=y_val > 0)
        for metric in (function, "auc")
    )
    assert own.n_estimators_ == named.n_estimators_ > 1


@pytest.mark.parametrize(
    ("metric", "labels", "message"),
    [
        (lambda y, p: np.nan, y_val, "eval_metric is NaN"),
        (lambda y, p: p, y_val, "must return a number"),
        ("auc", 0 * y_val, "two classes"),
    ],
)
def test_a_metric_that_cannot_be_measured_is_named(metric, labels, message):
    with pytest.raises(ValueError, match=message):
        Classifier(eval_metric=metric).fit(X, y, X_val=X_val, y_val=labels)


def test_the_progress_bar_shows_the_metric(capsys):
    Classifier(3, eval_metric="auc", verbose=1).fit(X, y, X_val=X_val, y_val=y_val)
    assert "validation auc 0." in capsys.readouterr().err


def test_callbacks_see_every_round_and_can_stop_the_fit():
    seen = []
    callbacks = [lambda round, scores: round == 3, lambda round, scores: seen.append((round, scores))]
    model = Regressor().fit(X, y, X_val=X_val, y_val=y_val, callbacks=callbacks)
    assert model.n_estimators_ == 4
    curves = zip(model.train_score_, model.validation_score_, strict=True)
    assert seen == [(i, {"train": train, "validation": held}) for i, (train, held) in enumerate(curves)]


def test_an_error_in_a_callback_reaches_the_caller_and_leaves_the_old_model():
    model = Regressor(3, n_jobs=2).fit(X, y)
    with pytest.raises(ZeroDivisionError):
        model.fit(*mixed_table(9000), callbacks=[lambda round, scores: 1 / round])
    assert model.estimators_[0, 0].nodes()[0].n_rows == len(X)


@pytest.mark.parametrize("kind", [Regressor, Classifier])
def test_the_first_rounds_are_a_shorter_fit(kind):
    model, short = kind(9).fit(X, y), kind(4).fit(X, y)
    assert np.array_equal(model.predict(X, n_rounds=4), short.predict(X))
    assert np.array_equal(outputs(model.model_.first_rounds(4), X), outputs(short, X))
    for n_rounds in 0, 10, 2.5:
        with pytest.raises(ValueError, match="from 1 to 9"):
            model.predict(X, n_rounds=n_rounds)


def test_a_billion_rounds_need_early_stopping_and_then_cost_nothing():
    assert Regressor(10**9, early_stopping=True).fit(X, y).n_estimators_ < 200
    with pytest.raises(ValueError, match="early_stopping"):
        Regressor(10**9).fit(X, y)


@pytest.mark.parametrize(
    ("parameters", "missing"),
    [
        ({"quantile": 0.9}, "loss='quantile'"),
        ({"quantile": [0.1, 0.9]}, "loss='quantile'"),
        ({"tweedie_power": 1.2}, "loss='tweedie'"),
        ({"n_iter_no_change": 5}, "early_stopping=True"),
        ({"eval_metric": "mae"}, "X_val"),
    ],
)
def test_a_parameter_that_has_no_effect_says_what_is_missing(parameters, missing):
    with pytest.warns(UserWarning, match=f"no effect without {missing}"):
        Regressor(2, **parameters).fit(X, y)


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ("num_leaves", "max_leaf_nodes"),
        ("reg_lambda", "l2_regularization"),
        ("colsample_bytree", "max_features_per_tree"),
        ("scale_pos_weight", "class_weight"),
        ("early_stopping_rounds", "n_iter_no_change"),
        ("eval_set", "X_val"),
        ("base_margin", "offset"),
    ],
)
def test_another_librarys_name_is_answered_with_ours(theirs, ours):
    with pytest.raises(TypeError, match=ours):
        Classifier(**{theirs: 1})
    with pytest.raises(ValueError, match=ours):
        Classifier().set_params(**{theirs: 1})
    with pytest.raises(TypeError, match=ours):
        Classifier().fit(col([0, 1]), [0, 1], **{theirs: 1})


def test_every_name_that_we_give_for_theirs_exists():
    ours = Classifier().get_params() | Regressor().get_params()
    assert set(other_libraries.OUR_PARAMETERS.values()) <= ours.keys()
    assert ours.keys().isdisjoint([*other_libraries.OUR_PARAMETERS, *other_libraries.OUR_CALLS])
    assert "n_rounds" in inspect.signature(Regressor.predict).parameters
    with pytest.raises(TypeError, match="n_rounds"):
        Regressor(1).fit(X, y).predict(X, num_iteration=1)


@pytest.mark.parametrize("max_bins", [255, None])
@pytest.mark.parametrize("form", ["table", "float32", "sparse"])
def test_validation_rows_are_scored_as_predict_scores_them(form, max_bins):
    random = np.random.default_rng(0)
    values = random.integers([40, 3, 300, 9], size=(3000, 4)) / 3
    target = np.sin(9 * values).sum(axis=1) + random.normal(size=3000)
    values[2000::7] += 0.1  # New categories, and values between the old.
    values[random.random(values.shape) < [0.1, 0.3, 0.1, 0]] = values[2000::5, 3] = np.nan
    rows = {"table": np.asarray, "float32": np.float32, "sparse": scipy.sparse.csr_array}[form](values)
    model = Regressor(20, max_bins=max_bins, categorical_features=[0, 1] if form == "table" else None)
    seen = []
    model.set_params(eval_metric=lambda y, predicted: seen.append(predicted) or 0)
    model.fit(rows[:2000], target[:2000], X_val=rows[2000:], y_val=target[2000:])
    assert np.array(seen) == pytest.approx(np.array(list(model.staged_predict(rows[2000:]))))
