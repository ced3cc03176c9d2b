"""Segments, edits, sizes and rates on the command line, against the same in Python."""

import io
import json
import shutil
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from commands import PENGUINS, refusal, run

import hornbeam as hb

pytestmark = pytest.mark.usefixtures("in_a_folder_of_its_own")


def table_of(line, *more):
    return pl.read_csv(io.StringIO(run(line, *more).stdout))


@pytest.fixture
def loans():
    for name in ("credit.csv", "credit-next-month.csv"):
        shutil.copy(PENGUINS.with_name(name), name)
    run("fit credit.csv --target Defaulted --missing n/a --lower Purpose --no-score -o m.hb")
    table = hb.read_table("credit.csv", missing="n/a", lower="Purpose")
    return table.drop("Defaulted", "Loan ID"), table["Defaulted"]


@pytest.fixture
def policies():
    random = np.random.default_rng(0)
    table = pl.DataFrame({"age": random.integers(18, 80, 800), "years": random.uniform(0.1, 3, 800).round(2)})
    rates = np.where(table["age"] < 30, 1.5, 0.2)
    table = table.with_columns(claims=random.poisson(rates * table["years"].to_numpy()))
    table.write_csv("policies.csv")
    return table


def test_segments_are_those_of_python(loans):
    expected = hb.load("m.hb").segments(*loans, event="no")
    found = table_of("segments m.hb credit.csv --event no -o -")
    assert found.columns == expected.columns
    assert found["new_events"].to_list() == expected["new_events"].to_list()
    assert found["rule"].to_list() == expected["rule"].to_list()
    assert "new_rate" in run("segments m.hb credit.csv").stdout
    run("segments m.hb credit.csv -o s.xlsx")
    run("export m.hb -o e.xlsx")
    for name in ("s.xlsx", "e.xlsx"):
        assert hb.read_table(name)["rule"].to_list() == hb.load("m.hb").segments()["rule"].to_list()


def test_rows_with_no_outcome_yet_are_only_counted(loans):
    result = run("segments m.hb credit-next-month.csv -o s.csv")
    assert "no column 'Defaulted'" in result.stderr
    table = pl.read_csv("s.csv")
    assert table["new_rows"].sum() == 40
    assert "new_rate" not in table


def test_a_segment_has_one_number(loans):
    found = table_of("predict m.hb credit.csv --segment --proba")
    assert found.columns[:2] == ["segment", "prediction"]
    assert found["segment"].to_list() == hb.load("m.hb").apply(loans[0]).tolist()
    run("export m.hb -o q.sql --segment")
    with open("q.sql") as query:
        assert query.read().strip() == hb.load("m.hb").to_sql("data", segment=True)


def test_a_rule_is_no_formula():
    run("fit - --target y --model tree --no-score -o m.hb", stdin="=1+1,y\n1,a\n2,b\n")
    assert all(rule.startswith("'=1+1") for rule in table_of("segments m.hb -o -")["rule"])


def test_the_event_is_remembered():
    run("fit penguins.csv --target species --event Gentoo --no-score -o m.hb")
    run("prune m.hb --leaves 3 -o m.hb")
    run("edit m.hb penguins.csv --node 1 --split sex -o m.hb")
    assert table_of("segments m.hb -o -")["events"].sum() == 124
    assert "the classes are ['Adelie'," in refusal("fit penguins.csv --target species --event Emperor")
    assert "is a number to predict" in refusal("fit penguins.csv --target body_mass_g --event 1")
    run("fit - --target y --event 0 --model tree --no-score -o m.hb", stdin="x,y\n1,0\n2,0\n3,0\n4,1\n")
    assert table_of("segments m.hb -o -")["events"].sum() == 3


def test_a_size_is_chosen_in_the_fit_or_after_it():
    about = json.loads(run("fit penguins.csv --target sex --json --keep-grown -o grown.hb").stdout)
    larger = max(size["leaves"] for size in about["sizes"])
    assert larger > about["leaves"]
    sized = json.loads(run(f"fit penguins.csv --target sex --json --leaves {larger} -o m.hb").stdout)
    (promised,) = (size for size in about["sizes"] if size["leaves"] == larger)
    assert (sized["leaves"], sized["scores"][0]["log_loss"]) == (larger, promised["log_loss"])
    run(f"prune grown.hb --leaves {larger} -o p.hb")
    assert hb.load("p.hb").to_text() == hb.load("m.hb").to_text()
    assert hb.load("p.hb").model_.grown is None
    assert "save it with --keep-grown." in refusal("prune m.hb --leaves 1000")
    assert "cv_error" in run("prune m.hb").stdout
    assert "No pruned tree has 1,000 leaves" in run("prune grown.hb --leaves 1000").stderr


@pytest.mark.parametrize(
    ("flags", "edit"),
    [
        (
            ["--node", "1", "--split", "debt_ratio", "--at", "26%"],
            lambda m, X, y: m.split(1, X, y, "Debt ratio", 0.26),
        ),
        (
            ["--node", "0", "--split", "Applied", "--at", "30/06/2025"],
            lambda m, X, y: m.split(0, X, y, "Applied", "2025-06-30"),
        ),
        (
            ["--node", "0", "--split", "Purpose", "--at", "Car,education"],
            lambda m, X, y: m.split(0, X, y, "Purpose", ["car", "education"]),
        ),
        (
            ["--node", "0", "--split", "Income", "--at", ""],
            lambda m, X, y: m.split(0, X, y, "Income", [None]),
        ),
        (["--node", "1", "--split", "Amount"], lambda m, X, y: m.split(1, X, y, "Amount")),
        (["--node", "0", "--grow", "--exclude", "Purpose"], lambda m, X, y: m.grow(0, X, y, "Purpose")),
        (["--node", "1", "--collapse"], lambda m, X, y: m.collapse(1)),
        (["--round-thresholds", "1"], lambda m, X, y: m.round_thresholds(X, y, 1)),
        (["--refit"], lambda m, X, y: m.refit(X, y)),
    ],
)
def test_edits_are_those_of_python(loans, flags, edit):
    run("edit m.hb credit.csv -o e.hb", *flags)
    edited = hb.load("e.hb")
    assert edited.to_text() == edit(hb.load("m.hb"), *loans).to_text()
    assert edited.model_.schema.lower == ("Purpose",)


def test_a_search_gives_the_size_that_is_asked_for():
    run("fit penguins.csv --target sex --model small --leaves 10 --no-score -o m.hb")
    assert hb.load("m.hb").get_n_leaves() == 10


def test_edit_alone_numbers_every_node(loans):
    lines = [line for line in run("edit m.hb").stdout.splitlines() if line.endswith("]")]
    assert [int(line[:-1].split()[-1]) for line in lines] == [node.id for node in hb.load("m.hb").nodes()[1:]]


def test_a_constant_ranks_no_better_and_no_worse_than_chance():
    table = "x,y\n" + "1,a\n" * 9 + "1,b\n" * 6
    assert json.loads(run("fit - --target y --json", stdin=table).stdout)["scores"][0]["auc"] == 0.5


def test_candidates_and_stability(loans):
    model = hb.load("m.hb")
    assert run("edit m.hb credit.csv --node 1").stdout.strip() == repr(model.candidates(1, *loans))
    assert run("edit m.hb credit.csv --stability --leaves 4").stdout.strip() == repr(
        model.stability(*loans, leaves=4)
    )


def test_an_edit_finds_the_weights_and_the_unused_categories():
    run("fit penguins.csv --target species --weight year --max-depth 1 --no-score -o m.hb")
    run("edit m.hb penguins.csv --node 1 --split island --at Dream -o e.hb")
    before, after = (hb.load(name).nodes() for name in ("m.hb", "e.hb"))
    assert after[0].weight == before[0].weight > 344
    assert "island = Dream" in run("show e.hb").stdout


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("edit m.hb credit.csv --grow", "Choose a node with --node"),
        ("edit m.hb --node 0 --grow", "Give DATA"),
        ("edit m.hb credit.csv --node 0 --grow --collapse", "Give --grow or --collapse, not both"),
        ("edit m.hb credit.csv --node 0 --at 3", "--at goes only with: --split."),
        ("edit m.hb credit.csv --node 99 --grow", "--node must be a node's number"),
        (
            "edit m.hb credit.csv --node 0 --split Income --at much",
            "--at much is not plainly a value of 'Income'",
        ),
        ("edit m.hb credit.csv --node 0 --split Purpose --at boat", "no category 'boat'"),
        ("edit m.hb credit.csv --refit -o credit.csv", "is an input"),
        ("edit m.hb credit-next-month.csv --refit", "'Defaulted'"),
        ("segments m.hb --event maybe", "--event is 'maybe'"),
        ("prune m.hb -o p.hb", "Give --leaves or --alpha"),
        ("fit credit.csv --target Defaulted --model forest --leaves 4", "for a single tree"),
    ],
)
def test_refusals(loans, line, message):
    assert message in refusal(line)


def test_an_ensemble_has_no_segments():
    run("fit penguins.csv --target species --model forest --n-estimators 2 --no-score -o m.hb")
    for line in (
        "segments m.hb",
        "prune m.hb",
        "predict m.hb penguins.csv --segment",
        "export m.hb -o m.xlsx",
    ):
        assert "single tree" in refusal(line)


def test_each_of_several_rates_has_its_expected_count(policies):
    counts = policies.select("claims", calls=pl.col("claims") + 1)
    model = hb.DecisionTreeRegressor(criterion="poisson", max_depth=2).fit(policies[["age"]], counts)
    model.save("m.hb")
    predicted = table_of("predict m.hb policies.csv --exposure years")
    np.testing.assert_allclose(
        predicted["expected_count_claims", "expected_count_calls"].to_numpy(),
        model.predict(policies) * policies[["years"]].to_numpy(),
    )


@pytest.mark.parametrize("kind", ["cart", "forest --n-estimators 20 --min-samples-leaf 20", "boosting"])
def test_rates_are_scored_by_deviance(policies, kind):
    about = json.loads(
        run(f"fit policies.csv --target claims --exposure years --json -o m.hb --model {kind}").stdout
    )
    assert (about["task"], about["columns"]) == ("regression", ["age"])
    assert about["scores"][0]["deviance_explained"] > 0.3
    assert "r2" not in about["scores"][0]
    model = hb.load("m.hb")
    measured = json.loads(run("evaluate m.hb policies.csv --json").stdout)
    expected = model.score(policies, policies["claims"], exposure=policies["years"])
    assert measured["deviance_explained"] == pytest.approx(expected)
    predicted = table_of("predict m.hb policies.csv --exposure years")
    np.testing.assert_allclose(
        predicted["expected_count"], model.predict(policies) * policies["years"].to_numpy()
    )
    run("export m.hb -o report.html --data policies.csv")
    with open("report.html", encoding="utf-8") as report:
        assert "deviance explained" in report.read().lower()


def test_every_command_takes_a_tree_of_rates(policies):
    rates = "policies.csv --target claims --exposure years"
    run(f"fit {rates} --pruning pre-pruning --validation policies.csv -o m.hb")
    run("edit m.hb policies.csv --node 0 --split age --at 40 -o m.hb")
    table = table_of("segments m.hb policies.csv -o -")
    assert table["new_exposure"][0] == pytest.approx(policies.filter(pl.col("age") <= 40)["years"].sum())
    assert "half deviance" in run(f"trace {rates} --max-nodes 2").stdout
    assert "mean deviance" in run(f"compare {rates} --model cart --model tree --folds 2").stdout
    assert "takes no --exposure" in refusal(f"fit {rates} --model adaboost")
    idle = "age,years,claims\n30,1,0\n31,0,1\n"
    assert "'years' has 0 in row 3" in refusal("fit - --target claims --exposure years", stdin=idle)
    for line in ("evaluate m.hb -", "segments m.hb -"):
        assert "--exposure is 0.0 in row 3" in refusal(line, stdin=idle)
    hb.CARTRegressor(criterion="poisson").fit(
        policies[["age"]], policies["claims"], exposure=policies["years"]
    ).save("p.hb")
    assert "need their --exposure" in refusal("evaluate p.hb policies.csv")
    run("evaluate p.hb policies.csv --exposure years")


def test_a_warning_is_one_plain_note():
    noise = "x,y\n" + "".join(f"{row // 2},{'ab'[row % 2]}\n" for row in range(40))
    (line,) = (
        line for line in run("fit - --target y", stdin=noise).stderr.splitlines() if "not saved" not in line
    )
    assert line.startswith("Note: ")
    assert "=" not in line


def test_showing_and_pruning_need_no_scikit_learn(loans):
    script = (
        "import sys; from hornbeam.cli import hornbeam\n"
        "for line in 'show m.hb', 'prune m.hb --leaves 2', 'segments m.hb credit.csv':\n"
        "    hornbeam(line.split(), standalone_mode=False)\n"
        "assert 'sklearn' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)
