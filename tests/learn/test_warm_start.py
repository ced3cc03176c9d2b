import io

import numpy as np
import pandas as pd
import pytest
from kinds import outputs

import hornbeam as hb

EFFECTS = {"b": 0, "d": 4, "f": 8, "a": 12, "e": -6}
GRADES = ["low", "middle", "high", "top"]


def batch(shops, grades=GRADES, seed=0):
    random = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "shop": random.choice(list(shops), 400),
            "count": random.integers(5, size=400),
            "code": random.integers(3, size=400),
            "grade": pd.Categorical(random.choice(grades, 400), grades, ordered=True),
        }
    )
    y = X["shop"].map(EFFECTS) + X["count"] + 2 * (X["code"] == 1) + X["grade"].map(GRADES.index).astype(int)
    return X, y.to_numpy(float)


def fitted(kind=hb.GradientBoostingRegressor, grades=GRADES, labels=np.asarray):
    X, y = batch("bdf", grades)
    return kind(30, warm_start=True, categorical_features=["code"], random_state=0).fit(X, labels(y))


def with_gaps(X):
    return X.assign(count=X["count"].mask(X.index < 9), code=X["code"].mask(X.index % 9 == 0))


@pytest.mark.parametrize("shops", ["df", "adef", "ae"])
@pytest.mark.parametrize("saved", [False, True])
def test_a_batch_may_lack_categories_and_bring_new_ones(shops, saved):
    model = fitted()
    if saved:
        model.save(file := io.BytesIO())
        model = hb.load(io.BytesIO(file.getvalue()))
    everything, (X, y) = with_gaps(batch("abdef", seed=2)[0]), batch(shops, seed=1)
    before = model.predict(everything)
    model.set_params(n_estimators=90).fit(with_gaps(X), y)
    assert np.array_equal(model.predict(everything, n_rounds=30), before)
    assert model.score(X, y) > 0.98


@pytest.mark.parametrize(("first", "then"), [(GRADES, GRADES[::2]), (GRADES[1::2], GRADES)])
def test_an_order_may_lose_or_gain_levels(first, then):
    model, (X, _) = fitted(grades=first), batch("bdf", first)
    before = model.predict(X)
    model.set_params(n_estimators=40).fit(*batch("bdf", then))
    assert np.array_equal(model.predict(X, n_rounds=30), before)


def test_a_column_that_is_empty_in_the_batch_keeps_its_categories():
    model, (X, y) = fitted(), batch("bdf")
    before = model.predict(X)
    model.set_params(n_estimators=32).fit(X.assign(shop=np.nan), y)
    assert np.array_equal(model.predict(X, n_rounds=30), before)


@pytest.mark.parametrize("kind", [hb.GradientBoostingClassifier, hb.RandomForestClassifier])
def test_a_batch_may_lack_a_class_but_not_bring_one(kind):
    def labels(y):
        return np.array(["few", "many", "some"])[np.digitize(y, [6, 11])]

    model, (X, y) = fitted(kind, labels=labels), batch("af")
    kept = labels(y) != "few"
    model.set_params(n_estimators=35).fit(X[kept], labels(y)[kept])
    assert outputs(model, X).shape == (400, 3)
    assert model.score(X[X["shop"] == "f"], labels(y)[X["shop"] == "f"]) > 0.9
    with pytest.raises(ValueError, match="the label 'other' is new"):
        model.set_params(n_estimators=40).fit(X, np.where(y > 12, "other", "few"))


def test_another_type_or_order_is_refused():
    model, (X, y) = fitted().set_params(n_estimators=40), batch("bdf")
    with pytest.raises(ValueError, match="'shop' has another type"):
        model.fit(X.assign(shop=1.5), y)
    with pytest.raises(ValueError, match="'grade' has another order"):
        model.fit(*batch("bdf", GRADES[::-1]))


def test_a_refit_that_adds_no_rounds_says_so():
    with pytest.warns(UserWarning, match="adds no rounds"):
        fitted().fit(*batch("bd"))
