"""What a programmer meets: constructors, help, types, fitted views, and other tools' ways of saving."""

import doctest
import pickle
import pydoc
import re
from pathlib import Path

import dask
import dask.array as da
import dask.dataframe as dd
import mypy.api
import numpy as np
import pandas as pd
import pytest
import skops.io
from kinds import every_kind, make, mixed_table, outputs

import hornbeam as hb

X, Y = mixed_table(120)


@every_kind
def test_an_unknown_keyword_names_the_class_and_the_nearest_parameter(name):
    message = f"{name} has no parameter 'random_stat'. The nearest is 'random_state'"
    with pytest.raises(TypeError, match=message):
        getattr(hb, name)(random_stat=1)
    with pytest.raises(ValueError, match=message):
        make(name).set_params(random_stat=1)


def test_only_the_tree_and_the_count_go_by_position():
    assert hb.BaggingClassifier(None, 7).n_estimators == hb.RandomForestRegressor(7).n_estimators == 7
    with pytest.raises(TypeError, match="RandomForestRegressor takes only n_estimators by position"):
        hb.RandomForestRegressor(7, "poisson")
    with pytest.raises(TypeError, match="both by position and by name"):
        hb.RandomForestRegressor(7, n_estimators=8)


@every_kind
def test_help_has_attributes_and_an_example_that_runs(name, monkeypatch):
    monkeypatch.chdir(Path(__file__).parents[2])
    text, names = getattr(hb, name).__doc__, {"hb": hb}
    assert re.search(r"(?s)\nParameters\n.*\nAttributes\n.*\nmodel_\n.*\nExamples\n", text)
    for example in doctest.DocTestParser().get_examples(text):
        exec(example.source, names)
    assert type(names["model"]).__name__ == name


def test_help_speaks_of_no_other_model():
    assert not re.findall(
        "AdaBoost|ID3|C4.5|[Bb]agging|[Ff]orest", pydoc.render_doc(hb.GradientBoostingClassifier)
    )


def test_a_type_checker_knows_names_parameters_and_results(tmp_path):
    (tmp_path / "user.py").write_text("""import hornbeam as hb
forest = hb.RandomForestClassifier(200, max_features="sqrt", class_weight={"a": 2}, monotonic_cst=[1, 0])
hb.BaggingRegressor(hb.CARTRegressor(cv=5), 20).fit([[1]], [1]).predict_interval([[1]], coverage=0.5)[:, 0]
hb.load("a", hb.CARTClassifier).prune(leaves=3).plot(max_depth=2).save("a.svg")
hb.RandomForestClasifier
hb.CARTClassifier(criterion="ginni")
hb.CARTClassifier(max_dept=2)
a: int = forest.predict_proba([[1]])
b: int = forest.shap_values([[1]])
c: int = hb.load("a")
""")
    options = ["--cache-dir", str(tmp_path), "--ignore-missing-imports", "--follow-imports", "silent"]
    printed, _, _ = mypy.api.run([*options, str(tmp_path / "user.py")])
    assert sorted(set(map(int, re.findall(r"user.py:(\d+): error", printed)))) == [5, 6, 7, 8, 9, 10]


@every_kind
def test_fitted_arrays_are_read_only_or_copies(name):
    model = make(name)
    asked = ["bootstrap", "oob_score", "oob_importance"]
    model.set_params(**{key: True for key in asked if hasattr(model, key)}).fit(X, Y)
    holders = [model, *filter(None, [getattr(model, "tree_", None)])]
    for holder in holders:
        public = [key for key in dir(holder) if not key.startswith("_")]
        for key in [key for key in public if hasattr(holder, key)]:
            array = getattr(holder, key)
            if isinstance(array, np.ndarray) and array.flags.writeable:
                assert not np.shares_memory(array, getattr(holder, key)), key


def test_fitted_attributes_follow_the_fit_alone(tmp_path):
    bagging = make("BaggingRegressor", max_features=2, estimator=hb.DecisionTreeRegressor(max_depth=2)).fit(
        X, Y
    )
    before = bagging.estimators_features_
    bagging.set_params(max_features=1, estimator__max_depth=5).save(tmp_path / "model")
    for model in (bagging, hb.load(tmp_path / "model")):
        assert np.array_equal(model.estimators_features_, before)
        assert (model.max_features, model.estimator_.max_depth, model[0].max_depth) == (1, 2, 2)
    with pytest.raises(TypeError):
        del bagging.estimators_[1:]
    assert make("CARTClassifier", max_features=2).fit(X, Y).set_params(max_features=1).max_features_ == 2


@every_kind
def test_skops_gives_back_the_same_predictions(name):
    model = make(name).fit(X, Y)
    data = skops.io.dumps(model)
    loaded = skops.io.loads(data, trusted=skops.io.get_untrusted_types(data=data))
    assert np.array_equal(outputs(loaded, X), outputs(model, X))
    assert pickle.loads(pickle.dumps(loaded)).to_json() == model.to_json()


@pytest.mark.parametrize("given", [lambda estimator: estimator, lambda estimator: estimator.model_])
def test_dask_tells_apart_models_of_equal_parameters(given):
    numbers = X[["size", "count"]]
    models = [given(hb.DecisionTreeRegressor().fit(numbers, y)) for y in (Y, -Y)]
    frame, array = dd.from_pandas(numbers, npartitions=2), da.from_array(numbers.to_numpy(), (60, 2))
    lazy = [frame.map_partitions(predicted, model, meta=(None, float)) for model in models]
    lazy += [array.map_blocks(model.predict, drop_axis=1, meta=np.empty(0)) for model in models]
    expected = [model.predict(numbers) for model in models]
    assert not np.array_equal(*expected)
    assert np.array_equal(dask.compute(*lazy, scheduler="sync"), expected * 2)
    (computed,) = dask.compute(models[1], scheduler="sync")
    assert np.array_equal(computed.predict(X), models[1].predict(X))


def predicted(part, model):
    return pd.Series(model.predict(part), part.index)


@pytest.mark.parametrize(
    ("estimator", "words"),
    [
        (hb.RandomForestClassifier(10**9), "n_estimators.* from 1 to 1000000"),
        (hb.AdaBoostRegressor(n_estimators=10**9), "n_estimators.* from 1 to 1000000"),
        (hb.GradientBoostingRegressor(10**9), "n_estimators=1000000000 is above the limit"),
        (hb.BaggingRegressor(max_samples=1e300), "max_samples=1e.300 asks for too many"),
        (hb.ExtraTreesRegressor(max_samples=10**30, bootstrap=True), "max_samples=10+ asks for too many"),
        (hb.AdaBoostClassifier(learning_rate=1e308), "learning_rate=1e.308 would overflow"),
    ],
)
def test_absurd_sizes_are_refused(estimator, words):
    with pytest.raises(ValueError, match=words):
        estimator.fit(X, Y)


@pytest.mark.parametrize(
    ("name", "parameter"),
    [
        ("GradientBoostingRegressor", "ccp_alpha"),
        ("GradientBoostingRegressor", "min_samples_split"),
        ("GradientBoostingClassifier", "criterion"),
        ("RandomForestRegressor", "reg_alpha"),
        ("CARTClassifier", "n_estimators"),
    ],
)
def test_another_models_parameter_is_not_taken_for_a_misspelling(name, parameter):
    with pytest.raises(TypeError, match=rf"no parameter '{parameter}'\. help\({name}\) lists"):
        getattr(hb, name)(**{parameter: 1})
