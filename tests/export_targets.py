"""Running each export on a table. A target gives a list of predictions and a matrix of probabilities an output."""

import bisect
import datetime as dt
import json
import math
from pathlib import Path

import numpy as np
import polars as pl
import pytest

SCHEMA = Path(__file__).parents[1] / "docs" / "model.schema.json"
AWKWARD_TABLE = 'new "rows"; -- `it\'s`'


def run_sql(database, estimator, table, query=None):
    database.load(AWKWARD_TABLE, table.with_columns(row_key=np.arange(table.height)))
    result = database.run(query or estimator.to_sql(AWKWARD_TABLE, database.dialect, keep="row_key"))
    order = np.argsort(result["row_key"]).tolist()
    result = {name: [column[row] for row in order] for name, column in result.items()}
    predictions = [column for name, column in result.items() if name.startswith("prediction")]
    probabilities = [column for name, column in result.items() if name.startswith("probability")]
    return predictions, np.array(probabilities).T


def run_onnx(estimator, table):
    onnx, onnxruntime = pytest.importorskip("onnx"), pytest.importorskip("onnxruntime")
    graph, options = estimator.to_onnx(), onnxruntime.SessionOptions()
    onnx.checker.check_model(graph, full_check=True)
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(graph.SerializeToString(), options)
    feed = {column.name: _tensor(column)[:, None] for column in table}
    if not getattr(estimator, "model_", estimator).schema.named:
        feed = {"X": np.hstack(list(feed.values()))}
    predictions, *probabilities = session.run(None, feed)
    return predictions.reshape(table.height, -1).T.tolist(), np.hstack(probabilities or [[]])


def _tensor(column):
    if column.dtype == pl.String:
        return column.fill_null("").to_numpy()
    return np.array([_number(value) for value in column], float)


def _number(value):
    """As docs/exports.md tells a user to count time."""
    if isinstance(value, dt.time):
        value = dt.datetime.combine(dt.date(1970, 1, 1), value)
    if isinstance(value, dt.date):
        moment = dt.datetime.fromisoformat(value.isoformat())
        value = moment - dt.datetime(1970, 1, 1, tzinfo=moment.tzinfo and dt.UTC)
    if isinstance(value, dt.timedelta):
        return float(value // dt.timedelta(microseconds=1))
    return math.nan if value is None else float(value)


def run_python(estimator, table):
    module = {}
    exec(estimator.to_python(), module)
    rows = table.to_dicts()
    predictions = list(zip(*(_listed(module["predict"](row)) for row in rows), strict=True))
    chances = [_listed(module["predict_proba"](row)) for row in rows if module["CLASSES"]]
    return predictions, np.array([[p for output in row for p in output.values()] for row in chances])


def _listed(value):
    return value if isinstance(value, list) else [value]


def run_json(estimator, table):
    """A reader written from the description in docs/file-format.md and the JSON Schema."""
    model = json.loads(
        estimator.to_json(),
        parse_constant=pytest.fail,
        object_hook=lambda found: found["infinity"] * math.inf if "infinity" in found else found,
    )
    values = np.array([_json_values(model, _json_row(model, row)) for row in table.to_dicts()])
    if not model["outputs"][0]["classes"]:
        return values.T.tolist(), np.array([])
    predictions = []
    for output, part in zip(model["outputs"], _json_parts(model, values), strict=True):
        merit = -part @ np.array(model["costs"]) if model["costs"] else part
        predictions.append([output["classes"][_first_of_best(row)] for row in merit])
    return predictions, values


def _first_of_best(merits):
    return np.argmax(merits >= merits.max() - 1e-12 * abs(merits.max()))


def _json_parts(model, values):
    return np.split(values, np.cumsum([len(output["classes"]) for output in model["outputs"]])[:-1], axis=-1)


def _json_row(model, row):
    def read(column, value):
        word = value.strip(" ") if isinstance(value, str) else value
        if word in column.get("missing_values", ()):
            return None
        if column.get("ignores_case") and word:
            word = word.lower()
        value = word if column.get("ignores_case") else value
        if value is None or value != value or value == "":
            return None
        if column["kind"] != "category":
            low, high = column.get("missing_range", (1, 0))
            return None if low <= _number(value) <= high else _number(value)
        return column["categories"].index(value) if value in column["categories"] else -1

    return [read(column, row[column["name"]]) for column in model["columns"]]


def _json_values(model, row):
    trees, scores = model["trees"], np.array(model["base"])
    values = [_json_tree(tree["nodes"], row) for tree in trees]
    if model["link"] == "median":
        order = np.argsort(np.ravel(values), kind="stable")
        reached = np.cumsum([trees[index]["weight"] for index in order])
        return values[order[bisect.bisect_left(reached, reached[-1] / 2)]]
    for tree, value in zip(trees, values, strict=True):
        if model["votes"]:
            value = np.concatenate(
                [np.eye(len(part))[_first_of_best(part)] for part in _json_parts(model, value)]
            )
        scores[tree["first_score"] :][: len(value)] += tree["weight"] * value
    if model["link"] == "sorted":
        return np.sort(scores)
    if model["link"] == "sigmoid":
        return 1 / (1 + np.exp(-scores))
    if model["link"] in ("identity", "exp"):
        return np.exp(scores) if model["link"] == "exp" else scores
    scores = np.append(0, scores) if model["link"] == "logistic" else scores
    return np.exp(scores - np.logaddexp.reduce(scores))


def _json_tree(nodes, row):
    total, waiting = 0, [(nodes[0], 1.0)]
    while waiting:
        node, share = waiting.pop()
        branches = node.get("branches", [])
        (to,) = [branch["to"] for branch in branches if _passes(branch, row[node["column"]])] or ["stop"]
        if to == "stop":
            total = total + share * np.array(node["value"])
        elif to == "spread":
            children = [nodes[branch["to"]] for branch in branches if isinstance(branch["to"], int)]
            waiting += [
                (child, share * child["weight"] / node["weight"]) for child in children if child["weight"]
            ]
        else:
            waiting.append((nodes[to], share))
    return total


def _passes(branch, value):
    if value is None:
        return branch["missing"]
    if "up_to" in branch or "above" in branch:
        return value <= branch["up_to"] if "up_to" in branch else value > branch["above"]
    return value in branch["in"] if "in" in branch else value not in branch["not_in"]


RUNNERS = {"onnx": run_onnx, "python": run_python, "json": run_json}
