"""SQL for engines that cannot be run here: their documented rules, and sqlglot's reading of it, run on DuckDB."""

import functools

import numpy as np
import polars as pl
import pytest
from databases import DATABASES
from export_targets import AWKWARD_TABLE, run_sql
from test_exports import CASES, assert_agrees, fit, hard_rows, random_table, untidy_model

import hornbeam as hb
from hornbeam.export.sql import warehouses
from hornbeam.export.sql.engines import WAREHOUSES, find_dialect

sqlglot = pytest.importorskip("sqlglot")


def assert_means_the_same(dialect, estimator, rows):
    written = sqlglot.parse_one(
        estimator.to_sql("t", dialect, keep="row_key"), find_dialect(dialect).spelling
    )
    source = next(found for found in written.find_all(sqlglot.exp.Table) if found.name.lower() == "t")
    source.set("this", sqlglot.exp.to_identifier(AWKWARD_TABLE, quoted=True))
    for result in written.selects:
        result.set("alias", sqlglot.exp.to_identifier(result.alias.lower(), quoted=True))
    with DATABASES["duckdb"]() as database:
        database.connection.execute("SET TimeZone = 'UTC'")
        database.types = database.types | {pl.String: "VARCHAR"}
        assert_agrees(functools.partial(run_sql, database, query=written.sql("duckdb")), estimator, rows)


@functools.cache
def on_plain_names(name, *times, **parameters):
    table, signal = random_table(0)
    table = table.select("select", "prediction", "code", *times, x="dir\\new", **{"a b": "line\nbreak"})
    y = np.digitize(signal, [-1, 1]) if name.endswith("Classifier") else signal
    estimator = fit(name, table, y, categorical_features=["code"], **parameters)
    return estimator, hard_rows(estimator, table)


def stump(name="age", labels=("no", "yes"), values=(1, 2)):
    return hb.DecisionTreeClassifier().fit(pl.DataFrame({name: values}), labels)


def result_names(query, dialect):
    return [result.alias for result in sqlglot.parse_one(query, dialect).selects]


@pytest.mark.parametrize("compact", [False, True])
@pytest.mark.parametrize("dialect", WAREHOUSES)
def test_a_query_means_what_predict_does(dialect, compact, monkeypatch):
    if compact:
        monkeypatch.setattr(WAREHOUSES[dialect], "compact_above", 0)
    assert_means_the_same(dialect, *on_plain_names("GradientBoostingClassifier", "day", n_estimators=2))


@pytest.mark.parametrize("dialect", WAREHOUSES)
def test_a_query_reads_rows_as_the_command_line_read_its_file(dialect, tmp_path):
    assert_means_the_same(dialect, *untidy_model(tmp_path)[:2])


@pytest.mark.parametrize(
    ("dialect", "column"),
    [
        ("snowflake", "moment"),
        ("snowflake", "instant"),
        ("bigquery", "moment"),
        ("bigquery", "instant"),
        ("spark", "instant"),
    ],
)
def test_times(dialect, column):
    table, signal = random_table(0)
    estimator = fit("DecisionTreeRegressor", table[[column]], signal)
    assert_means_the_same(dialect, estimator, hard_rows(estimator, table[[column]]))


@pytest.mark.parametrize("compact", [False, True])
@pytest.mark.parametrize(
    "name",
    [
        "DecisionTreeClassifier",
        "C45Classifier",
        "ID3Classifier",
        "RandomForestClassifier",
        "AdaBoostRegressor",
    ],
)
def test_long_expressions_are_worked_out_in_parts(name, compact, monkeypatch):
    monkeypatch.setattr(warehouses.Trino, "longest_expression", 100)
    monkeypatch.setattr(warehouses.Trino, "compact_above", 0 if compact else 10**9)
    estimator, rows = on_plain_names(name, **{"pruning": None, "max_depth": 3} if "C45" in name else {})
    assert "LEAST(part_0, part_0)" in estimator.to_sql("t", "trino")
    assert_means_the_same("trino", estimator, rows)


@pytest.mark.parametrize(
    "name", ["is missing", "category is missing", "extreme numbers", "one leaf", "bushy"]
)
def test_compact_queries_at_the_edges(name, monkeypatch):
    monkeypatch.setattr(warehouses.BigQuery, "compact_above", 0)
    assert_means_the_same("bigquery", *CASES[name]())


def test_snowflake_finds_an_ordinary_table():
    table = pl.DataFrame({"age": [1, 1, 2, 2], "Debt ratio": [1, 2, 1, 2]})
    tree = hb.DecisionTreeClassifier().fit(table, ["no", "no", "no", "yes"])
    query = tree.to_sql(["sales", "Orders"], "snowflake", keep="id")
    assert all(name in query for name in ['src."AGE"', 'src."Debt ratio"', '"SALES"."ORDERS"'])
    assert result_names(query, "snowflake") == ["ID", "PREDICTION", "PROBABILITY_NO", "PROBABILITY_YES"]
    assert all(name in tree.to_sql("Orders", "snowflake-quoted") for name in ['src."age"', '"Orders"'])


def test_snowflake_cuts_up_a_long_list(monkeypatch):
    monkeypatch.setattr(warehouses.QuotedSnowflake, "_LONGEST_LIST", 2)
    estimator, rows = on_plain_names("DecisionTreeClassifier")
    lists = sqlglot.parse_one(estimator.to_sql("t", "snowflake"), "snowflake").find_all(sqlglot.exp.In)
    assert max(len(found.expressions) for found in lists) == 2
    assert_means_the_same("snowflake", estimator, rows)


def test_bigquery_gets_names_that_it_allows():
    query = stump(labels=["1.5", "<=50K (降水)"]).to_sql("project.data.t", "bigquery")
    assert result_names(query, "bigquery") == ["prediction", "probability_1_5", "probability_<=50K _降水_"]


def test_spark_takes_no_text_for_a_variable():
    assert "${" not in stump(values=["${a}", "${b}"], labels=["${c}", "d"]).to_sql(
        "t", "spark", probabilities=False
    )


@pytest.mark.parametrize(
    ("dialect", "tree", "reason"),
    [
        ("bigquery", lambda: stump("width (cm)"), r"must not hold '\('"),
        ("bigquery", lambda: stump("_table_id"), "must not begin with _table_"),
        ("bigquery", lambda: stump("x" * 301), "longer than 300 characters"),
        ("bigquery", lambda: stump(labels=["1.5", "1,5"]), "two columns named 'probability_1_5'"),
        ("bigquery", lambda: stump(labels=["a", "A"]), "two columns named 'probability_a'"),
        ("snowflake", lambda: stump(labels=["a", "A"]), "two columns named 'PROBABILITY_A'"),
        ("snowflake", lambda: stump("x" * 256), "longer than 255 characters"),
        ("athena", lambda: stump("é" * 128), "longer than 255 bytes"),
        (
            "athena",
            lambda: stump(values=np.array([0, 1], "M8[us]")),
            "is a datetime, which cannot be read exactly",
        ),
        ("spark", lambda: stump("${a}"), "start of a variable"),
    ],
)
def test_what_an_engine_would_refuse_is_refused(dialect, tree, reason):
    with pytest.raises(ValueError, match=reason):
        tree().to_sql("t", dialect)


def test_a_query_fits_its_engine_or_is_refused():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 8))
    y = np.digitize(X[:, 0] + X[:, 1] * X[:, 2] + rng.normal(size=2000), [-1.5, -0.5, 0.5, 1.5])
    X = pl.DataFrame(X, [f"measurement_{place}" for place in range(8)])
    settings = {"n_estimators": 100, "max_leaf_nodes": 31, "early_stopping": False}
    five = hb.GradientBoostingClassifier(**settings).fit(X, y)
    two = hb.GradientBoostingClassifier(**settings).fit(X, y > 2)
    assert len(five.to_sql("t", "bigquery")) < 10**6 < len(five.to_sql("t", "duckdb"))
    assert len(two.to_sql("t", "athena")) < 262_144
    with pytest.raises(ValueError, match=r"Athena allows 262,144\. It has 15,\d\d\d leaves, and about [45],"):
        five.to_sql("t", "athena")
