"""Every export of every kind of model gives what `predict` gives, on the rows most likely to differ."""

import datetime as dt
import functools
import math
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from commands import run
from databases import DATABASES
from export_targets import RUNNERS, run_sql
from scipy import sparse

import hornbeam as hb
from hornbeam.data.schema import Kind
from hornbeam.parameters.catalogue import ESTIMATORS

WORDS = [
    "p<q&r",
    "dir\\new",
    '5" pipe',
    "O'Neil",
    "降水,mm",
    "</script>",
    "line\nbreak",
    "a",
    "A",
    "a ",
    "\\'); --",
]
NEW_WORDS = ["never seen", "o'neil", "a  ", "á", ""]
START = dt.datetime(2024, 2, 28, 23, 59, 59, 999_600)


def random_table(seed, n_rows=160):
    """Every kind of column, with awkward names and missing values, and a signal to which each adds."""
    rng = np.random.default_rng(seed)

    def steps(count):
        return rng.integers(count, size=n_rows).tolist()

    columns = {
        'O\'Neil "x" `y`': rng.normal(size=n_rows) * 10.0 ** rng.integers(-12, 12),
        "dir\\new": rng.choice([-math.inf, -1e300, 0.1, 0.2, 0.3, 1, math.nextafter(1, 2), math.inf], n_rows),
        "line\nbreak": rng.choice(WORDS, n_rows),
        "降水,mm": rng.choice(WORDS[-4:], n_rows),
        "select": [1_800_000_000 + step for step in steps(6)],
        "prediction": [step == 1 for step in steps(2)],
        "code": [10 * step for step in steps(4)],
        "present": [5.0] * n_rows,
        "day": [dt.date(1969, 12, 29) + dt.timedelta(step) for step in steps(6)],
        "moment": [START + dt.timedelta(microseconds=300 * step) for step in steps(5)],
        "instant": [(START + dt.timedelta(hours=step)).replace(tzinfo=dt.UTC) for step in steps(5)],
        "clock": [dt.time(5 * step, 30, 0, 250 * step) for step in steps(5)],
    }
    table = pl.DataFrame(columns).with_columns(pl.col("instant").dt.convert_time_zone("America/New_York"))
    table = pl.DataFrame(
        column.scatter(np.flatnonzero(rng.random(n_rows) < rng.choice([0, 0.15])), None) for column in table
    )
    codes = [column.rank("dense").fill_null(0).to_numpy() for column in table]
    return table, sum(rng.normal(size=n_rows + 1)[code] for code in codes)


def hard_rows(estimator, table, seed=0, most=60):
    """Training rows, and rows moved onto each threshold and beside it, to nulls, infinities and new categories."""
    rng, model, parts = np.random.default_rng(seed), estimator.model_, [table]
    splits = np.concatenate([tree.nodes[~tree.is_leaf] for tree in model.ensemble.trees])
    for position, column in enumerate(model.schema.columns):
        thresholds = np.unique(splits["threshold"][splits["column"] == position])
        values = [None, *_hard_values(column, rng.permutation(thresholds)[:most].tolist())]
        values *= max(12 // len(values), 1)
        cells = pl.Series(column.name, values, table.schema[column.name])
        parts.append(table[rng.integers(table.height, size=len(values))].with_columns(cells))
    return pl.concat([*parts, table.clear(1)])


def _hard_values(column, thresholds):
    if column.has_levels:
        return (
            NEW_WORDS if isinstance(column.levels[0], str) else [*column.levels, type(column.levels[0])(-7)]
        )
    if column.kind is Kind.NUMBER:
        beside = [math.nextafter(value, way) for value in thresholds for way in (-math.inf, math.inf)]
        return [math.nan, -math.inf, math.inf, *thresholds, *beside]
    finite = [value for value in thresholds if math.isfinite(value)]
    return [column.decode(math.floor(value) + step) for value in finite for step in (0, 1)]


def fit(name, X, y, **parameters):
    estimator = getattr(hb, name)(random_state=0)
    small = {"n_estimators": 4, "cv": 3} | ({"min_samples_leaf": 5} if "Boosting" in name else {})
    estimator.set_params(
        **{key: small[key] for key in small.keys() & estimator.get_params().keys()} | parameters
    )
    return estimator.fit(X, y)


def on_random_table(name, seed, labels=("O'Neil", 'a"\\b', "降水"), outputs=1, **parameters):
    table, signal = random_table(seed)
    targets = []
    for values in [signal, signal[::-1]][:outputs]:
        places = values.argsort().argsort() * len(labels) // len(values)
        targets.append(np.array(labels)[places] if name.endswith("Classifier") else np.exp(values / 4))
    y = np.column_stack(targets) if outputs > 1 else targets[0]
    estimator = fit(name, table, y, categorical_features=["code"], **parameters)
    return estimator, hard_rows(estimator, table, seed)


def on_columns(name, columns, y, most=60, **parameters):
    table = pl.DataFrame(columns)
    estimator = fit(name, table, y, **parameters)
    return estimator, hard_rows(estimator, table, most=most)


def deep(name, **parameters):
    estimator, rows = on_columns(name, {"x": np.arange(1500.0)}, np.arange(1500) % 2, most=10, **parameters)
    assert estimator.get_depth() == 1499
    return estimator, pl.concat([rows[:1500:50], rows[1495:]])


def bushy():
    """Complete, so that no order of branches keeps it from nesting."""
    estimator, rows = on_columns("DecisionTreeRegressor", {"x": np.arange(2.0**11)}, np.arange(2**11))
    assert estimator.get_depth() == 11
    return estimator, rows


def tied_votes(member):
    """Each tree's probabilities are equal but for their last bits, which favour the second class."""
    columns, tree = {"x": [1.0, 1.0, 2.0, 2.0]}, getattr(hb, member)()
    estimator, rows = on_columns(
        "BaggingClassifier", columns, Y4, estimator=tree, bootstrap=False, voting="hard"
    )
    for tree in estimator.model_.ensemble.trees:
        tree.values[:] = 0.5, math.nextafter(0.5, 1)
    assert not estimator.predict(rows).any()
    return estimator, rows


def on_matrix(**parameters):
    X = np.random.default_rng(0).integers(5, size=(80, 3)).astype(float)
    estimator = fit("RandomForestClassifier", X, X.sum(axis=1) % 3, **parameters)
    return estimator, hard_rows(estimator, pl.DataFrame(X, ["x0", "x1", "x2"]))


def ordered(name, order, **parameters):
    """Training lacks two of the levels, and `gaps` has missing values."""
    rng = np.random.default_rng(0)
    places = rng.choice([0, 1, 4, 5], (2, 80))
    full, gaps = ([order[place] for place in column] for column in places)
    columns = {"full": full, "gaps": [None] * 15 + gaps[15:]}
    y = (places.sum(axis=0) + rng.integers(3, size=80)) // 4
    estimator, rows = on_columns(
        name, columns, y, ordered_features=dict.fromkeys(columns, order), **parameters
    )
    return estimator, pl.concat([rows, pl.DataFrame({"full": order, "gaps": order[::-1]})])


def case(build, *values, **parameters):
    return functools.cache(lambda: build(*values, **parameters))


Y4, COSTS = [0, 0, 1, 1], {(0, 1): 3, (2, 0): 0.25}
CASES = {name: case(on_random_table, name, seed) for seed, name in enumerate(ESTIMATORS)} | {
    "tied forest": case(on_random_table, "RandomForestClassifier", 20, range(4), n_estimators=6, max_depth=4),
    "hard votes": case(on_random_table, "RandomForestClassifier", 21, (False, True), voting="hard"),
    "costs": case(on_random_table, "DecisionTreeClassifier", 22, range(3), cost_matrix=COSTS, max_depth=3),
    "C4.5 with costs": case(on_random_table, "C45Classifier", 23, range(3), cost_matrix=COSTS, pruning=None),
    "bagged C4.5": case(
        on_random_table, "BaggingClassifier", 24, estimator=hb.C45Classifier(), n_estimators=2
    ),
    "boosted C4.5": case(on_random_table, "AdaBoostClassifier", 40, estimator=hb.C45Classifier(max_depth=3)),
    "voting C4.5": case(
        on_random_table, "BaggingClassifier", 41, estimator=hb.C45Classifier(), voting="hard"
    ),
    "votes tied but for rounding": case(tied_votes, "DecisionTreeClassifier"),
    "spread votes tied but for rounding": case(tied_votes, "C45Classifier"),
    "boosted ID3": case(on_random_table, "AdaBoostClassifier", 25, estimator=hb.ID3Classifier(max_depth=2)),
    "two outputs": case(on_random_table, "DecisionTreeClassifier", 26, outputs=2, max_depth=4),
    "two voted outputs": case(
        on_random_table, "ExtraTreesClassifier", 27, outputs=2, voting="hard", max_depth=3
    ),
    "two numbers": case(on_random_table, "RandomForestRegressor", 28, outputs=2, max_depth=3),
    "logistic": case(on_random_table, "GradientBoostingClassifier", 29, (-1, 1)),
    "poisson": case(on_random_table, "GradientBoostingRegressor", 30, loss="poisson"),
    "two boosted amounts": case(on_random_table, "GradientBoostingRegressor", 42, outputs=2, loss="tweedie"),
    "crossing quantiles": case(
        on_random_table, "GradientBoostingRegressor", 43, loss="quantile", quantile=[0.48, 0.5, 0.52]
    ),
    "own loss": case(on_random_table, "GradientBoostingRegressor", 44, loss=lambda y, raw: (raw - y, y / y)),
    "one against the rest": case(
        on_random_table, "DecisionTreeRegressor", 31, categorical_split="one_vs_rest"
    ),
    "ordered text": case(ordered, "RandomForestClassifier", WORDS[:6]),
    "ordered numbers": case(ordered, "GradientBoostingRegressor", [30, 10, 20, 5, 0, 7]),
    "ordered and spreading": case(ordered, "C45Classifier", WORDS[:6], pruning=None),
    "ordered and stopping": case(ordered, "ID3Classifier", WORDS[:6]),
    "matrix": case(on_matrix),
    "matrix with categories": case(on_matrix, categorical_features=[1]),
    "one leaf": case(on_columns, "DecisionTreeRegressor", {"x": [1.0, 2.0]}, [19.99, 19.99]),
    "one class": case(on_columns, "RandomForestClassifier", {"x": ["a", "b"]}, ["only", "only"]),
    "one leaf of C4.5": case(on_columns, "C45Classifier", {"x": [1.0] * 4}, Y4),
    "is missing": case(on_columns, "DecisionTreeClassifier", {"x": [5.0, 5.0, None, None]}, Y4),
    "category is missing": case(on_columns, "DecisionTreeClassifier", {"x": ["a", "a", None, ""]}, Y4),
    "digits as text": case(on_columns, "DecisionTreeClassifier", {"x": ["007", "007", "7", "7"]}, Y4),
    "boolean categories": case(
        on_columns, "ID3Classifier", {"x": [False, False, True, True]}, Y4, categorical_features=["x"]
    ),
    "extreme numbers": case(
        on_columns,
        "DecisionTreeRegressor",
        {"x": [-math.inf, -1.7e308, -1e-9, 0, 5e-324, 1e-310, 1e-9, 2e-9, 2.0**63, 1.7e308, math.inf]},
        np.arange(11) * 1e-9,
    ),
    "1,200 branches": case(
        on_columns, "ID3Classifier", {"x": [f"v{n}" for n in range(1200)]}, np.arange(1200) % 3 == 0
    ),
    "1,500 trees": case(
        on_columns, "GradientBoostingRegressor", {"x": np.arange(12.0)}, np.arange(12) % 3, n_estimators=1500
    ),
    "1,500 deep": case(deep, "DecisionTreeClassifier"),
    "1,500 deep and spreading": case(
        deep, "C45Classifier", variant="textbook", pruning=None, min_samples_leaf=1
    ),
    "bushy": case(bushy),
}


@pytest.fixture(scope="module", params=[*RUNNERS, *DATABASES])
def target(request):
    if request.param in RUNNERS:
        yield SimpleNamespace(name=request.param, run=RUNNERS[request.param])
        return
    with DATABASES[request.param]() as database:
        yield SimpleNamespace(name=request.param, run=functools.partial(run_sql, database))


def assert_agrees(run, estimator, rows):
    predictions, probabilities = run(estimator, rows)
    expected = estimator.predict(rows).reshape(rows.height, -1).T
    if not hasattr(estimator, "classes_"):
        np.testing.assert_allclose(np.array(predictions), expected, rtol=1e-9)
        return
    assert list(map(list, predictions)) == expected.tolist()
    chances = estimator.predict_proba(rows)
    chances = np.hstack(chances) if isinstance(chances, list) else chances
    np.testing.assert_allclose(probabilities, chances, rtol=1e-9, atol=1e-200)


def untidy_model(folder):
    """A model from `hornbeam fit --lower --missing`, its rows as they were typed, and as the fit read them."""
    rng = np.random.default_rng(0)
    words = ["yes", "Yes ", "NO", " no", "ÄPFEL", "äpfel", "Да [*?]", "да [*?]", "a.b", "n/a", " -999", " "]
    typed = pl.DataFrame(
        {
            "Owns home": rng.choice(words, 300),
            "kept": rng.choice(["a", "A", "n/a", "N/A", "{0}"], 300),
            "amount": rng.choice([-999.0, 1.5, 2.5, 3.5], 300),
            "count": rng.choice([-999, 1, 2, 3], 300),
            "store_id": rng.choice([-999, *range(100, 112)], 300),
            "y": rng.normal(size=300),
        }
    )
    typed.write_parquet(folder / "typed.parquet")
    options = "--lower owns_home --missing n/a --missing -999 --missing {0}"
    run(f"fit {folder}/typed.parquet --target y --model tree --no-score {options} -o {folder}/m.hb")
    read = hb.read_table(folder / "typed.parquet", lower="Owns home", missing=["n/a", "-999", "{0}"])
    return hb.load(folder / "m.hb"), typed.drop("y"), read.drop("y")


def test_a_model_reads_rows_as_the_command_line_read_its_file(tmp_path):
    estimator, typed, read = untidy_model(tmp_path)
    assert all(column.has_nulls() for column in read)
    assert estimator.model_.schema.columns[-1].levels == tuple(range(100, 112))
    expected = estimator.predict(read).tolist()
    for rows in (typed, typed.to_pandas(), typed.to_dicts(), typed.to_numpy()):
        assert estimator.predict(rows).tolist() == expected
    assert list(map(estimator.predict_one, typed.to_dicts())) == expected


def test_a_missing_number_is_found_in_a_matrix(tmp_path):
    run(
        f"fit - --target y --model tree --missing 0 -o {tmp_path}/m.hb", stdin="x,y\n" + "0,a\n1,b\n2,b\n" * 5
    )
    estimator, X = hb.load(tmp_path / "m.hb"), np.array([[0.0], [1.0]])
    assert estimator.predict(X).tolist() == estimator.predict(sparse.csr_array(X)).tolist() == ["a", "b"]


def test_an_export_reads_rows_as_the_command_line_read_its_file(target, tmp_path):
    estimator, typed, _ = untidy_model(tmp_path)
    new = typed.with_columns(pl.Series("Owns home", ["aXb", "YES", None, "", "Да x", "nO  "] * 50))
    assert_agrees(target.run, estimator, pl.concat([typed, new]))


@pytest.mark.parametrize("name", CASES)
def test_export_gives_what_predict_gives(target, name):
    estimator, rows = CASES[name]()
    if target.name == "mysql":
        rows = rows.filter(~pl.any_horizontal(False, pl.col(pl.Float64).is_infinite().fill_null(False)))
    assert_agrees(target.run, estimator, rows)


def test_durations(target):
    spans = [dt.timedelta(hours=hours, microseconds=1) for hours in (-30, -1, 0, 49)]
    estimator, rows = on_columns("DecisionTreeRegressor", {"wait": spans}, [1, 2, 3, 4])
    if target.name == "sqlite":
        with pytest.raises(ValueError, match="'wait' is a duration"):
            target.run(estimator, rows)
    else:
        assert_agrees(target.run, estimator, rows)


@pytest.mark.parametrize("name", ["day", "moment", "instant"])
def test_categories_that_are_times(target, name):
    table, signal = random_table(0)
    estimator = fit("DecisionTreeRegressor", table.select(name), signal, categorical_features=[name])
    rows = table.select(name)
    if name == "instant":
        rows = rows.with_columns(pl.col(name).dt.convert_time_zone("Asia/Kolkata"))
    if target.name in ("onnx", "json"):  # These take a category as the text of its level.
        levels = estimator.model_.schema.columns[0].levels
        rows = pl.DataFrame({name: [*levels, None]})
    assert len(np.unique(estimator.predict(rows))) >= 5
    assert_agrees(target.run, estimator, rows)


def test_categories_too_large_for_doubles(target):
    table = pl.DataFrame({"id": [2**60, 2**60 + 1024, 5, 7]})
    estimator = fit("ID3Classifier", table, [0, 1, 2, 3], categorical_features=["id"])
    if target.name == "onnx":
        with pytest.raises(ValueError, match="cannot tell the categories of column 'id' apart"):
            target.run(estimator, table)
    else:
        assert_agrees(target.run, estimator, pl.concat([table, table + 1]))
