"""All that can be done with a converted model, and what a wrong or damaged source gets."""

import functools
import io
import json
import pickle
import re
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from databases import DATABASES
from export_targets import RUNNERS, SCHEMA, run_sql
from foreign import assert_close, classes, hard_rows, table
from sklearn import ensemble, tree

import hornbeam as hb
from hornbeam.cli import hornbeam

lightgbm = pytest.importorskip("lightgbm")
xgboost = pytest.importorskip("xgboost")
LIGHT = {"n_estimators": 3, "num_leaves": 8, "verbose": -1, "n_jobs": 1, "min_data_per_group": 5}
EXTREME = {"n_estimators": 3, "max_depth": 3, "n_jobs": 1, "enable_categorical": True}
SOURCES = {
    "LightGBM": lambda: (lightgbm.LGBMClassifier(**LIGHT), 2, True),
    "zero is missing": lambda: (lightgbm.LGBMRegressor(**LIGHT, zero_as_missing=True), None, True),
    "one against all": lambda: (lightgbm.LGBMClassifier(**LIGHT, objective="multiclassova"), 3, False),
    "XGBoost": lambda: (xgboost.XGBClassifier(**EXTREME), 3, True),
    "a probability": lambda: (
        xgboost.XGBRegressor(**EXTREME, objective="reg:logistic", missing=0.1),
        None,
        False,
    ),
    "vector leaves": lambda: (xgboost.XGBClassifier(**EXTREME, multi_strategy="multi_output_tree"), 3, False),
    "tree": lambda: (tree.DecisionTreeClassifier(max_depth=3, random_state=0), 3, False),
    "forest": lambda: (ensemble.RandomForestRegressor(3, max_depth=3, random_state=0), None, False),
    "histograms": lambda: (ensemble.HistGradientBoostingRegressor(max_iter=3, loss="gamma"), None, True),
}


@functools.cache
def case(name):
    source, n_classes, categories = SOURCES[name]()
    X, y = table(0, categories=categories)
    y = classes(y, n_classes) if n_classes else 1 / (1 + np.exp(y))
    return source.fit(X, y), X, y


def outputs(model, X):
    return model.predict_proba(X) if model.outputs.classes else model.predict(X)


def as_polars(X):
    plain = {name: object if name == "colour" else float for name in X}
    return pl.from_pandas(X.astype(plain))


@pytest.mark.parametrize("target", [*RUNNERS, "duckdb", "sqlite"])
@pytest.mark.parametrize("name", SOURCES)
def test_every_export_predicts_the_same(name, target):
    source, X, _ = case(name)
    model = hb.convert(source)
    rows = as_polars(hard_rows(model, X, extremes=[0.1])[::2])
    if target in RUNNERS:
        (predictions,), probabilities = RUNNERS[target](model, rows)
    else:
        with DATABASES[target]() as database:
            (predictions,), probabilities = run_sql(database, model, rows)
    assert_close(np.array(predictions), model.predict(rows), 1e-9)
    if model.outputs.classes:
        assert_close(probabilities, model.predict_proba(rows), 1e-9)


@pytest.mark.parametrize("name", SOURCES)
def test_it_is_saved_shown_and_explained(name):
    source, X, y = case(name)
    model = hb.convert(source)
    file = io.BytesIO()
    model.save(file)
    for copy in (hb.load(io.BytesIO(file.getvalue())), pickle.loads(pickle.dumps(model))):
        assert np.array_equal(outputs(copy, X), outputs(model, X))
        assert copy.schema.conventions == model.schema.conventions
    pytest.importorskip("jsonschema").validate(json.loads(model.to_json()), json.loads(SCHEMA.read_text()))
    root_column = model.schema.names[model.ensemble.trees[0].nodes["column"][0]]
    shown = [
        model.to_text(),
        model.to_dot(),
        repr(model.rules()),
        repr(model.explain(X.iloc[0], top=9)),
        model.plot(X, y, row=X.iloc[0]).svg,
        model.plot_importances().svg,
        model.report(X, y).html,
    ]
    assert all(rule.get("rows") != 0 for rule in model.rules().table())
    for text in shown:
        assert root_column in text
        assert not re.search(r"\b0 (training )?rows|\bnan\b", text)


def test_a_number_that_counts_as_missing_is_named_where_it_leaves_its_range():
    X = np.repeat([-1.0, 0, 1, 2], 30)[:, None]
    source = lightgbm.LGBMRegressor(**LIGHT, zero_as_missing=True).fit(X, np.repeat([0, 5, 0, 5], 30))
    text = hb.convert(source).to_text()
    assert "x0 <= 1.5 and not 0" in text
    assert "x0 > 1.5 or missing or 0" in text


def test_a_forest_goes_back_to_scikit_learn():
    source, X, _ = case("forest")
    rows = hard_rows(hb.convert(source), X)
    assert_close(hb.convert(source).to_sklearn(rows).predict(rows), source.predict(rows))


@pytest.mark.usefixtures("in_a_folder_of_its_own")
@pytest.mark.parametrize("name", ["LightGBM", "XGBoost"])
def test_the_command_line(name):
    source, X, y = case(name)
    (source.booster_ if name == "LightGBM" else source).save_model("model.ubj")
    X.assign(y=y).to_csv("rows.csv", index=False)
    for command in [
        "convert model.ubj -o model.hb",
        "show model.hb",
        "show model.hb --tree 1 --rules",
        "explain model.hb rows.csv --row 2",
        "evaluate model.hb rows.csv --target y",
        "export model.hb -o report.html --data rows.csv --target y",
        *(f"export model.hb -o model.{extension}" for extension in ("sql", "svg", "dot", "py", "onnx")),
        "predict model.hb rows.csv -o scored.csv",
    ]:
        result = CliRunner().invoke(hornbeam, command.split(), catch_exceptions=False)
        assert result.exit_code == 0, result.output
    assert pl.read_csv("scored.csv")[:, -1].to_list() == source.predict(X).tolist()


def files():
    light = case("LightGBM")[0].booster_
    extreme = case("XGBoost")[0].get_booster()
    texts = [light.model_to_string(), json.dumps(light.dump_model())]
    return [*map(str.encode, texts), *(bytes(extreme.save_raw(form)) for form in ("json", "ubj"))]


def test_a_file_needs_none_of_the_libraries(tmp_path):
    for number, content in enumerate(files()):
        (tmp_path / str(number)).write_bytes(content)
    script = (
        "import sys; sys.modules.update(lightgbm=None, xgboost=None, sklearn=None, pandas=None);"
        "import hornbeam as hb; print([len(hb.convert(str(n)).ensemble.trees) for n in range(4)])"
    )
    assert (
        subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True) == "[3, 3, 9, 9]\n"
    )


def test_a_file_that_is_cut_short_is_refused():
    for content in files():
        for length in np.linspace(0, len(content) - 3, 60).astype(int):
            with pytest.raises(ValueError, match="Cannot convert"):
                hb.convert(content[:length])


def test_a_changed_file_is_refused_or_gives_a_sound_model():
    rng = np.random.default_rng(0)
    refusals = []
    for content in files():
        for _ in range(150):
            changed = bytearray(content)
            changed[rng.integers(len(content) // 2)] = rng.choice(list(b"-0199e \xff"))
            try:
                model = hb.convert(changed)
            except ValueError as error:
                refusals.append(str(error))
            else:
                assert np.isfinite(outputs(model, [[None] * len(model.schema.columns)])).all()
    assert len(refusals) > 100
    assert all(refusal.startswith("Cannot convert") for refusal in refusals)


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        (pickle.dumps(tree.DecisionTreeClassifier()), "it is a pickle"),
        (b"binf\0\0", "old binary format"),
        (b"a,b\n1,2\n", "not a model file"),
        (b'{"a": 1}', "JSON, but not a model"),
        (tree.DecisionTreeClassifier(), "not fitted"),
        (lightgbm.LGBMClassifier(), "not fitted"),
        (xgboost.XGBClassifier(), "not fitted"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_sources_are_told_what_they_are(source, reason):
    with pytest.raises(ValueError, match=reason):
        hb.convert(source)
