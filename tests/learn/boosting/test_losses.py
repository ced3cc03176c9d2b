import io

import numpy as np
import pandas as pd
import pytest
from kinds import col, mixed_table
from scipy.special import expit, softmax
from sklearn import metrics

import hornbeam as hb
from hornbeam.data.targets import read_targets
from hornbeam.learn.boosting.losses.choice import REGRESSION_LOSSES, make_loss
from hornbeam.learn.boosting.losses.exponential import write_exp
from hornbeam.learn.settings import BoostingSettings

Regressor, Classifier = hb.GradientBoostingRegressor, hb.GradientBoostingClassifier


def amounts(n_rows, seed=0):
    X, y = mixed_table(n_rows, seed)
    return X, np.random.default_rng(seed).gamma(2, 1 + y)


def squared(y, raw_score):
    return raw_score - y, np.ones_like(y)


def loss_on_random_rows(name, n_classes):
    random = np.random.default_rng(0)
    y = random.integers(n_classes, size=40) if n_classes else random.gamma(2, 0.1, 40)
    targets = read_targets(y, random.uniform(0.5, 2, 40), 40, bool(n_classes))
    loss = make_loss(name, targets, BoostingSettings(loss=name))
    return loss, random.normal(size=(loss.n_scores, 40))


every_loss = [*((name, 0) for name in REGRESSION_LOSSES), ("log_loss", 2), ("log_loss", 3)]


@pytest.mark.parametrize(("name", "n_classes"), [case for case in every_loss if case[0] != "huber"])
def test_derivatives_are_those_of_the_mean_loss(name, n_classes):
    loss, scores = loss_on_random_rows(name, n_classes)
    gradients, hessians = np.empty((2, 40))
    here = loss.move_to(scores)
    loss.derive(0, loss.weights, gradients, hessians)
    nudge = np.zeros_like(scores)
    nudge[0, 7] = 1e-3
    up, down = loss.move_to(scores + nudge), loss.move_to(scores - nudge)
    assert gradients[7] / loss.scale == pytest.approx(40 * (up - down) / 2e-3, rel=1e-5)
    if name not in ("quantile", "absolute_error"):
        factor = 1.5 if n_classes == 3 else 1
        assert hessians[7] / loss.scale == pytest.approx(
            factor * 40 * (up - 2 * here + down) / 1e-6, rel=1e-4
        )


@pytest.mark.parametrize(("name", "n_classes"), [case for case in every_loss if case[0] != "huber"])
def test_no_constant_beside_an_offset_is_better_than_the_first(name, n_classes):
    loss, offset = loss_on_random_rows(name, n_classes)
    offset += 5
    best = offset + loss.best_constant_beside(offset)[:, None]
    for nudge in np.vstack([np.eye(loss.n_scores), -np.eye(loss.n_scores)]) * 1e-2:
        assert loss.move_to(best) <= loss.move_to(best + nudge[:, None])


@pytest.mark.parametrize(("loss", "power"), [("gamma", 2), ("tweedie", 1.5), ("tweedie", 1.2)])
@pytest.mark.parametrize("max_bins", [255, None])
def test_the_curve_of_a_deviance_is_half_scikit_learns(loss, power, max_bins):
    X, y = amounts(500)
    y = y if loss == "gamma" else y * (y > 2)
    model = Regressor(8, loss=loss, max_bins=max_bins, **{"tweedie_power": power} if power < 2 else {})
    model.fit(X, y)
    expected = [metrics.mean_tweedie_deviance(y, p, power=power) / 2 for p in model.staged_predict(X)]
    assert model.train_score_ == pytest.approx(expected)
    assert np.all(np.diff(model.train_score_) < 0)


@pytest.mark.parametrize("loss", ["poisson", "gamma", "tweedie"])
@pytest.mark.parametrize("unit", [1e-30, 1e30])
def test_the_unit_of_y_does_not_matter(loss, unit):
    X, y = amounts(400)
    plain, scaled = (Regressor(5, loss=loss).fit(X, target).predict(X) for target in (y, y * unit))
    assert scaled / unit == pytest.approx(plain)


@pytest.mark.parametrize(
    ("loss", "y", "message"),
    [("gamma", [0, 1], "positive y"), ("tweedie", [-1, 1], "negative"), ("tweedie", [0, 0], "sum of y")],
)
def test_a_target_that_a_loss_does_not_allow_is_refused(loss, y, message):
    with pytest.raises(ValueError, match=message):
        Regressor(loss=loss).fit(col([0, 1]), y)


def test_a_function_for_squared_error_gives_the_built_in_model():
    (X, y), (X_val, y_val) = amounts(500), amounts(200, 1)
    weights = np.random.default_rng(0).random(500)
    own, built_in = (
        Regressor(300, loss=loss, early_stopping=True).fit(
            X, y + 1e6, weights, X_val=X_val, y_val=y_val + 1e6
        )
        for loss in (squared, "squared_error")
    )
    assert own.n_estimators_ == built_in.n_estimators_ < 300
    assert own.predict(X) - 1e6 == pytest.approx(built_in.predict(X) - 1e6, abs=1e-6)
    assert np.diff(own.train_score_) == pytest.approx(np.diff(built_in.train_score_))


def test_a_function_for_poisson_starts_from_the_mean_however_large():
    def poisson(y, raw_score):
        return np.exp(raw_score) - y, np.exp(raw_score)

    X, y = amounts(400)
    own, built_in = (Regressor(5, loss=loss).fit(X, 1000 * y).predict(X) for loss in (poisson, "poisson"))
    assert np.exp(own) == pytest.approx(built_in)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_function_for_log_loss_gives_the_built_in_model(n_classes):
    def log_loss(y, raw_score):
        if n_classes == 2:
            p = expit(raw_score)
            return p - y, p * (1 - p)
        p = softmax(raw_score, axis=1)
        return p - np.eye(3)[y.astype(int)], 1.5 * p * (1 - p)

    X, y = mixed_table(500)
    labels = np.array(["a", "b", "c"])[y % n_classes]
    own, built_in = (Classifier(5, loss=loss).fit(X, labels) for loss in (log_loss, "log_loss"))
    assert own.predict_proba(X) == pytest.approx(built_in.predict_proba(X), abs=1e-4)


def test_a_model_with_a_function_loads_without_it_and_says_what_it_was():
    X, y = amounts(200)
    model, file = Regressor(3, loss=squared).fit(X, y), io.BytesIO()
    model.save(file)
    loaded = hb.load(io.BytesIO(file.getvalue()))
    assert np.array_equal(loaded.predict(X), model.predict(X))
    assert loaded.loss == loaded.model_.objective.name == "custom: squared"
    with pytest.raises(ValueError, match="custom: squared"):
        loaded.fit(X, y)
    assert loaded.set_params(loss=squared, warm_start=True, n_estimators=5).fit(X, y).n_estimators_ == 5


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (
            lambda y, s: (np.where(np.arange(len(y)) == 3, np.nan, s - y), y * 0 + 1),
            "gradient .* nan in row 3",
        ),
        (lambda y, s: (s - y, y * 0 - 1), "hessian .* -1.0 in row 0"),
        (lambda y, s: (s - y, y * np.inf), "hessian .* inf"),
        (lambda y, s: (s - y, y * 0), "0 in every row"),
        (lambda y, s: (s[1:], y), r"gradient .* shape \(49,\)"),
        (lambda y, s: (s - y, 1.0), r"hessian .* shape \(\)"),
        (lambda y, s: s - y, "two arrays"),
        (lambda y, s: (["a"] * 50, y), "must hold numbers"),
    ],
)
def test_bad_derivatives_are_named(function, message):
    with pytest.raises(ValueError, match=message):
        Regressor(loss=function).fit(*amounts(50))


def test_several_quantiles_are_the_single_ones_in_order():
    X, y = amounts(600)
    levels = [0.1, 0.45, 0.5, 0.9]
    model = Regressor(30, loss="quantile", quantile=levels).fit(X, y)
    singles = np.column_stack(
        [Regressor(30, loss="quantile", quantile=q).fit(X, y).predict(X) for q in levels]
    )
    assert np.any(np.diff(singles) < 0)
    assert np.array_equal(model.predict(X), np.sort(singles))
    assert model.predict_one(X.iloc[0].to_dict()) == pytest.approx(model.predict(X)[0])
    explained = [
        metrics.d2_pinball_score(y, p, alpha=q) for q, p in zip(levels, model.predict(X).T, strict=True)
    ]
    assert model.score(X, y) == pytest.approx(np.mean(explained))
    assert list(model.staged_score(X, y))[-1] == pytest.approx(model.score(X, y))


@pytest.mark.parametrize("levels", [[0.9, 0.1], [0.5, 0.5], [], [0, 0.5], ["a"]])
def test_quantiles_must_rise(levels):
    with pytest.raises(ValueError, match="rising list"):
        Regressor(loss="quantile", quantile=levels).fit(*amounts(50))


@pytest.mark.parametrize("loss", [*REGRESSION_LOSSES, squared])
def test_several_outputs_are_the_single_ones_side_by_side(loss):
    X, y = amounts(400)
    Y = pd.DataFrame({"large": 100 * y, "small": y[::-1] / 100})
    singles = np.column_stack([Regressor(4, loss=loss).fit(X, Y[name]).predict(X) for name in Y])
    assert Regressor(4, loss=loss).fit(X, Y).predict(X) == pytest.approx(singles)


@pytest.mark.parametrize("loss", ["squared_error", "absolute_error", "huber", squared])
def test_an_offset_might_as_well_be_taken_from_y(loss):
    X, y = amounts(400)
    offset = np.random.default_rng(1).normal(50, 9, 400)
    model = Regressor(20, loss=loss, early_stopping=True, random_state=0)
    model.fit(
        X[:300],
        (y + offset)[:300],
        offset=offset[:300],
        X_val=X[300:],
        y_val=(y + offset)[300:],
        offset_val=offset[300:],
    )
    predicted, curve = model.predict(X, offset=offset), model.validation_score_
    model.fit(X[:300], (y + offset - offset)[:300], X_val=X[300:], y_val=y[300:])
    assert predicted == pytest.approx(model.predict(X) + offset)
    assert curve == pytest.approx(model.validation_score_)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_classifier_goes_on_from_anothers_scores_as_its_offset(n_classes):
    X, y = mixed_table(500)
    y = y % n_classes
    offset = Classifier(10).fit(X, y).decision_function(X)
    model = Classifier(10).fit(X, y, offset=offset)
    assert model.train_score_[-1] == pytest.approx(metrics.log_loss(y, model.predict_proba(X, offset=offset)))
    assert model.train_score_[-1] == pytest.approx(Classifier(20).fit(X, y).train_score_[-1], rel=0.03)
    assert model.decision_function(X, offset=offset) == pytest.approx(
        model.decision_function(X, offset=0) + offset
    )


def test_with_an_exposure_the_prediction_is_a_rate():
    random = np.random.default_rng(0)
    x = random.integers(2, size=20_000)
    exposure = random.uniform(0.1, 1 + 9 * x)
    y = random.poisson(np.where(x, 0.05, 0.3) * exposure)
    model = Regressor(loss="poisson").fit(col(x), y, exposure=exposure)
    rates = [y[x == side].sum() / exposure[x == side].sum() for side in (0, 1)]
    assert model.predict(col([0, 1])) == pytest.approx(rates, rel=1e-3)
    with pytest.raises(ValueError, match="need their exposure"):
        model.report(col(x), y)
    with pytest.raises(ValueError, match="poisson with an exposure"):
        model.set_params(warm_start=True, n_estimators=101).fit(col(x), y)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"offset": [1, 2]}, r"offset has the shape \(2,\)"),
        ({"offset": [1, np.nan, 3]}, "offset is nan in row 1"),
        ({"exposure": [1, 1, 0]}, "exposure is 0.0 in row 2"),
        ({"offset": [1, 2, 3], "X_val": col([1]), "y_val": [1]}, "give offset_val"),
        ({"exposure_val": [1]}, "exposure_val needs"),
    ],
)
def test_a_bad_offset_or_exposure_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        Regressor(loss="poisson").fit(col(range(3)), [1, 2, 3], **options)


def test_an_exposure_needs_the_poisson_loss():
    with pytest.raises(ValueError, match="exposure needs loss='poisson'"):
        Regressor().fit(col(range(3)), [1, 2, 3], exposure=[1, 1, 1])


@pytest.mark.parametrize(
    ("parameters", "n_outputs"),
    [({"loss": "quantile", "quantile": [0.4, 0.45, 0.5, 0.9]}, 1), ({}, 2), ({"loss": squared}, 1)],
)
def test_shap_values_add_up_to_the_prediction(parameters, n_outputs):
    X, y = amounts(500)
    model = Regressor(30, **parameters).fit(X, np.column_stack([y, y**2])[:, :n_outputs])
    assert model.shap_values(X).sum(axis=1) + model.expected_value_ == pytest.approx(model.predict(X))


def test_our_exp_is_numpys():
    exponents = np.append(
        np.random.default_rng(0).normal(size=999) * np.geomspace(1e-9, 200, 999), [0, -700, 700]
    )
    found = np.empty(len(exponents))
    write_exp(len(found), exponents, 1.0, found)
    assert found == pytest.approx(np.exp(exponents), rel=1e-15, abs=0)
    write_exp(2, np.array([-np.inf, 1e300]), 1.0, found)
    assert found[:2] == pytest.approx(np.exp([-700, 700]), rel=1e-15, abs=0)
