"""What is saved, pickled or exported tells no more of the training rows than the trees in use must."""

import copy
import io
import pickle

import numpy as np
import pandas as pd
import pytest
from kinds import REGRESSORS, every_kind, make

import hornbeam as hb
from hornbeam.model.parts import open_parts

RANDOM = np.random.default_rng(0)
X = pd.DataFrame({"years": RANDOM.uniform(0, 20, 263), "hits": RANDOM.uniform(0, 200, 263)})
SALARIES = 30 * X["years"].to_numpy() + RANDOM.uniform(100, 400, 263)


def reloaded(estimator, **options):
    file = io.BytesIO()
    estimator.save(file, **options)
    file.seek(0)
    return hb.load(file)


def unpickled(estimator):
    return pickle.loads(pickle.dumps(estimator))


def salaries_in(estimator):
    """How many are among the floats of its pickle, or written out in an export."""
    data, text = (
        pickle.dumps(estimator),
        estimator.to_json() + estimator.to_python() + estimator.report().html,
    )
    return sum(salary.tobytes() in data or repr(float(salary)) in text for salary in SALARIES)


@pytest.mark.parametrize("copied", [reloaded, unpickled])
def test_a_saved_tree_can_be_pruned_further_but_not_grown_back(copied):
    whole = hb.CARTRegressor().fit(X, SALARIES)
    small = whole.prune(leaves=3)
    saved = copied(small)
    assert saved.pruning_table() == small.pruning_table()
    assert saved.prune(leaves=2).to_text() == whole.prune(leaves=2).to_text()
    assert saved.prune(leaves=3).to_text() == saved.prune(alpha=small.ccp_alpha_).to_text() == small.to_text()
    assert saved.prune(validation=(X, SALARIES)).get_n_leaves() == 3
    for larger in ({"alpha": 0}, {"leaves": 50}):
        with pytest.raises(ValueError, match=r"saved with only the 3 .* keep_grown=True"):
            copied(saved).prune(**larger)
    assert salaries_in(saved) == 0


@pytest.mark.parametrize("copied", [lambda tree: reloaded(tree, keep_grown=True), copy.deepcopy])
def test_the_grown_tree_is_kept_on_request_and_in_a_copy(copied):
    small = hb.CARTRegressor().fit(X, SALARIES).prune(leaves=3)
    assert copied(small).prune(alpha=0).predict(X) == pytest.approx(SALARIES)


@pytest.mark.parametrize(
    "name", [name for name in REGRESSORS if name != "AutoRegressor"]
)  # It has no such limit.
def test_large_leaves_hold_no_training_targets(name):
    model = make(name)
    large_leaves = {"min_samples_leaf": 60}
    if hasattr(model, "estimator"):
        large_leaves = {"estimator": hb.DecisionTreeRegressor(min_samples_leaf=30)}
    model.set_params(**large_leaves).fit(X, SALARIES)
    assert salaries_in(model) == salaries_in(reloaded(model)) == 0


@every_kind
def test_the_names_in_a_column_that_no_tree_uses_are_not_saved(name):
    people = X.assign(person=[f"Person {row}" for row in range(263)], account=np.arange(263) + 7_000_000)
    model = make(name, categorical_features=["account"])
    model.fit(people[["years", "person", "account"]], 2 * SALARIES.max() < SALARIES)  # One leaf.
    file = io.BytesIO()
    model.save(file)
    file.seek(0)
    with open_parts(file) as (_, schema, _):
        written = repr(schema.levels) + model.to_json() + repr(pickle.dumps(model))
    assert "Person" not in written
    assert "7000001" not in written
    assert np.array_equal(reloaded(model).predict(people), model.predict(people))
