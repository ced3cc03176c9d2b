"""The score that `fit` and `compare` print is the one that the user will meet."""

import datetime as dt
import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from commands import refusal, run
from sklearn import metrics

import hornbeam as hb
from hornbeam.cli.identifiers import is_repeating_id

pytestmark = pytest.mark.usefixtures("in_a_folder_of_its_own")


def fitted(table, flags="", name="t.csv"):
    (table.write_parquet if name.endswith("parquet") else table.write_csv)(name)
    found = json.loads(run(f"fit {name} --target y --json -o t.hb {flags}").stdout)
    return found | {score["held_out"]: score for score in found["scores"]}


def visits(name="patient_id", label=int):
    """Each patient's label is a coin flip, which nothing but that patient's other visits can predict."""
    random = np.random.default_rng(0)
    patient = np.repeat(np.arange(60), 10)
    return pl.DataFrame(
        {
            name: [label(41 + number) for number in patient.tolist()],
            "height": random.normal(size=60)[patient],
            "pulse": random.normal(size=600),
            "y": random.choice(["ill", "well"], 60)[patient],
        }
    )


@pytest.mark.parametrize(
    ("name", "label", "flags"),
    [
        ("patient_id", int, ""),
        ("kunde", int, ""),
        ("Subject", int, "--model forest"),
        ("patient_id", int, "--ignore patient_id"),
        ("who", "P{}".format, "--ignore height"),
    ],
)
def test_new_patients_are_scored_beside_new_rows(name, label, flags):
    found = fitted(visits(name, label), flags)
    assert found["groups"]["column"] == name
    assert found["rows"]["accuracy"] > 0.9
    assert found["groups"]["accuracy"] < 0.68
    columns = hb.Model.load("t.hb").schema.columns
    assert all(column.kind == "category" for column in columns if column.name == name)
    assert run("predict t.hb t.csv").stdout.count("\n") == 601


def test_a_repeating_whole_number_that_acts_as_a_quantity_stays_one():
    age = np.repeat(np.arange(20, 80), 10)
    for y in (age > 50, np.sin(age / 4), np.random.default_rng(0).normal(size=600)):
        assert "groups" not in fitted(pl.DataFrame({"age": age, "y": y}))
        assert hb.Model.load("t.hb").schema.columns[0].kind == "integer"


def test_a_named_group_gives_the_only_score_and_prunes_by_it():
    by_rows = fitted(visits(), "--ignore patient_id")
    found = fitted(visits(), "--group patient_id")
    assert [score["held_out"] for score in found["scores"]] == ["groups"]
    assert found["left_out"] == ["patient_id"]
    assert found["leaves"] < by_rows["leaves"] / 3


def random_walk():
    days = [dt.date(2020, 1, 1) + dt.timedelta(day) for day in range(800)]
    walk = np.random.default_rng(1).normal(size=800).cumsum()
    return pl.DataFrame({"day": days, "y": walk}).sample(fraction=1, shuffle=True, seed=0)


def test_the_latest_rows_are_scored_where_a_date_matters():
    table = random_walk()
    found = fitted(table)
    later = table.sort("day").tail(160)
    earlier = table.filter(pl.col("day") < later["day"].min())
    tree = hb.CARTRegressor().fit(earlier[["day"]], earlier["y"])
    assert found["time"]["column"] == "day"
    assert found["time"]["r2"] == pytest.approx(tree.score(later[["day"]], later["y"]))
    assert found["time"]["r2"] < 0.1 < 0.9 < found["rows"]["r2"]
    assert [score["held_out"] for score in fitted(table, "--time day")["scores"]] == ["time"]
    assert "Score on the latest day (160 rows from 2021-10-02 on" in run("fit t.csv --target y").stdout


def test_a_date_that_does_not_matter_gets_no_score():
    table = random_walk()
    assert "time" not in fitted(table.with_columns(x=pl.col("y").shuffle(1)).with_columns(y=pl.col("x") > 0))


@pytest.mark.parametrize(
    ("name", "numbers", "file"),
    [
        ("S.No", np.arange(1, 401), "t.csv"),
        ("anything", np.arange(1001, 1401), "t.csv"),
        ("anything", np.delete(np.arange(500), np.arange(0, 500, 5)) * 1.0, "t.csv"),
        ("__index_level_0__", np.arange(400) * 7, "t.parquet"),
    ],
)
def test_a_row_counter_is_left_out_whatever_its_name(name, numbers, file):
    noise = np.random.default_rng(0).normal(size=400)
    table = pl.DataFrame({name: numbers, "noise": noise, "y": ["a"] * 200 + ["b"] * 200})
    for rows in (table, table.sample(fraction=1, shuffle=True, seed=0)):
        found = fitted(rows, name=file)
        assert found["left_out"] == [name]
        assert found["rows"]["accuracy"] < 0.6


@pytest.mark.parametrize("x", [range(1, 11), range(18, 66), range(1900, 2020), range(0, 3000, 10)])
def test_a_quantity_in_order_is_no_row_counter(x):
    table = pl.DataFrame({"x": list(x), "z": np.arange(len(x)) % 3, "y": np.sqrt(list(x))})
    assert fitted(table)["left_out"] == []


def test_copied_rows_are_held_out_together():
    random = np.random.default_rng(0)
    table = pl.DataFrame(
        {"a": random.normal(size=300), "b": random.normal(size=300), "y": random.integers(2, size=300)}
    )
    for model in ("tree", "forest"):
        assert fitted(pl.concat([table] * 3), f"--model {model}")["rows"]["accuracy"] < 0.6
    assert "out-of-bag" not in run("fit t.csv --target y --model forest").output


@pytest.mark.parametrize("name", ["StoreNo", "store_nbr", "Store", "policy number", "SchoolCode", "user_num"])
def test_numbered_things_are_repeating_ids(name):
    assert is_repeating_id(pl.Series(name, [1, 2, 3] * 2), np.zeros(600))


@pytest.mark.parametrize("name", ["school", "Family", "week_no", "education-num", "item_num", "stores"])
def test_quantities_are_not_repeating_ids(name):
    assert not is_repeating_id(pl.Series(name, [1, 2, 3] * 2), np.zeros(600))


def test_columns_are_ranked_on_held_out_rows():
    random = np.random.default_rng(0)
    real = random.integers(2, size=1500)
    noise = {name: random.normal(size=1500) for name in ("a", "b")}
    found = fitted(
        pl.DataFrame({**noise, "real": real, "y": random.random(1500) < 0.3 + 0.4 * real}), "--model forest"
    )
    assert max(found["importances"], key=found["importances"].get) == "real"
    assert run("show t.hb").stdout.splitlines()[-3].startswith("real")
    assert not hasattr(hb.load("t.hb"), "oob_decision_function_")


def rare_event():
    random = np.random.default_rng(0)
    x = random.normal(size=2000)
    return pl.DataFrame(
        {"x": x, "w": random.exponential(size=2000), "y": random.random(2000) < 0.02 + 0.2 * (x > 1)}
    )


def test_compare_ranks_by_log_loss():
    rare_event().write_csv("t.csv")
    ranking = json.loads(run("compare t.csv --target y --model tree --model c45 --model cart --json").stdout)[
        "models"
    ]
    assert [about["model"] for about in ranking] == ["cart", "c45", "tree"]
    assert ranking[0]["auc"] > 0.7 > ranking[1]["auc"]


def test_weights_count_in_the_fit_and_in_the_score():
    table = rare_event()
    found = fitted(table, "--weight w --model forest --n-estimators 40")
    X, y, w = table[["x"]], table["y"], table["w"]
    forest = hb.RandomForestClassifier(40, random_state=0, oob_score=True).fit(X, y, w)
    chances = forest.oob_decision_function_
    assert np.array_equal(hb.load("t.hb").predict_proba(X), forest.predict_proba(X))
    assert found["rows"]["auc"] == pytest.approx(metrics.roc_auc_score(y, chances[:, 1], sample_weight=w))
    assert found["rows"]["log_loss"] == pytest.approx(metrics.log_loss(y, chances, sample_weight=w))
    assert found["rows"]["accuracy"] == pytest.approx(
        metrics.accuracy_score(y, chances.argmax(1), sample_weight=w)
    )


def test_an_offset_is_used_in_the_fit_the_score_and_every_later_file():
    random = np.random.default_rng(0)
    known, x = random.normal(size=400) * 10, random.integers(2, size=400)
    table = pl.DataFrame({"x": x, "known": known, "y": known + 3 * x})
    table.write_csv("later.csv")
    found = fitted(table, "--model boosting --offset known --validation later.csv")
    assert found["left_out"] == ["known"]
    assert found["rows"]["rmse"] < 0.01
    assert json.loads(run("evaluate t.hb t.csv --json").stdout)["rmse"] < 0.01
    predicted = run("predict t.hb -", stdin="x,known\n1,100\n").stdout.split()[1]
    assert float(predicted) == pytest.approx(103, abs=0.01)
    explained = run("explain t.hb - --row 3", stdin="x,known\n0,\n1,100\n").stdout
    assert float(explained.split("y = ")[1].split(".\n")[0]) == pytest.approx(103, abs=0.01)
    run("export t.hb -o report.html --data t.csv")
    assert Path("report.html").read_text() == hb.load("t.hb").report(table, table["y"], offset=known).html
    run("export t.hb -o score.sql")
    assert 'src."known"' in Path("score.sql").read_text()
    assert "no column 'known'" in refusal("predict t.hb -", stdin="x,z\n1,1\n")
    assert "--offset is nan in row 3" in refusal("predict t.hb -", stdin="x,known\n1,1\n1,\n")
    assert "takes no --offset" in refusal("fit t.csv --target y --offset known")
    assert [
        m["model"] for m in json.loads(run("compare t.csv --target y --offset known --json").stdout)["models"]
    ] == ["boosting"]


def test_smaller_trees_are_scored_beside_the_chosen_one():
    x = np.random.default_rng(0).random(1000)
    found = fitted(pl.DataFrame({"x": x, "y": np.sin(9 * x)}))
    leaves, scores = ([size[key] for size in found["sizes"]] for key in ("leaves", "r2"))
    assert leaves[0] <= 4 < leaves[-1] == found["leaves"]
    assert scores == sorted(scores)
    assert scores[-1] == found["rows"]["r2"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (
            "--weight w",
            "--weight needs a number of at least 0 in every row, but column 'w' has -1 in row 3",
        ),
        ("--group g", "--group needs a value in every row, but column 'g' has none in row 4"),
        ("--time g", "--time needs dates or numbers, but 'g' holds 2 categories"),
        ("--group y", "'y' is the target, so it cannot be the --group column too"),
    ],
)
def test_a_column_that_cannot_play_its_role_is_named(flags, message):
    assert message in refusal(f"fit - --target y {flags}", stdin="x,w,g,y\n1,1,a,p\n5,-1,b,q\n3,1,,p\n")
