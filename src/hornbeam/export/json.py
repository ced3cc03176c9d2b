"""The whole model as JSON. docs/model.schema.json describes each field."""

import json
import math
from collections.abc import Iterator
from typing import Any

from hornbeam.data.schema import Column, Kind, Level
from hornbeam.export.columns import plain_labels
from hornbeam.export.walk import splits_upward
from hornbeam.model.conditions import Condition
from hornbeam.model.ensemble import Combination
from hornbeam.model.model import Model
from hornbeam.model.tree import SPREAD, STOP

FORMAT_VERSION = 1
_EXITS = {STOP: "stop", SPREAD: "spread"}

_encode = json.JSONEncoder(allow_nan=False, check_circular=False).encode


def to_json(model: Model) -> str:
    """Strict JSON in ASCII, a node to a line. Nodes refer to each other by id, so it never nests deeply."""
    ensemble = model.ensemble
    outputs = model.outputs
    classes = [list(map(_value, plain_labels(labels))) for labels in outputs.classes]
    header = {
        "format": "hornbeam",
        "version": FORMAT_VERSION,
        "named": model.schema.named,
        "columns": list(map(_column, model.schema.columns)),
        "outputs": [
            {"name": name, "classes": classes[place] if classes else None}
            for place, name in enumerate(outputs.names)
        ],
        "costs": None if model.costs is None else model.costs.tolist(),
        "link": "median" if ensemble.combination is Combination.MEDIAN else ensemble.link.value,
        "votes": ensemble.votes,
        "base": ensemble.base.tolist(),
    }
    if model.fitted_with_offset:
        header["fitted_with_offset"] = True
    trees = (
        f'{{"weight": {weight!r}, "first_score": {ensemble.scores_of(index).start}, "nodes": [\n'
        + ",\n".join(map(_encode, _nodes(model, index)))
        + "\n]}"
        for index, weight in enumerate(ensemble.weights.tolist())
    )
    fields = "".join(f'"{key}": {_encode(value)},\n' for key, value in header.items())
    return "{\n" + fields + '"trees": [\n' + ",\n".join(trees) + "\n]\n}\n"


def _column(column: Column) -> dict[str, Any]:
    described: dict[str, Any] = {"name": column.name, "kind": column.kind.name.lower()}
    if column.has_levels:
        described |= {"kind": "category", "categories": list(map(_value, column.levels))}
    optional = {
        "ordered": column.kind is Kind.ORDERED,
        "missing_range": list(map(_value, column.missing_range or ())),
        "missing_values": column.missing_values,
        "ignores_case": column.ignores_case,
    }
    return described | {key: value for key, value in optional.items() if value}


def _nodes(model: Model, index: int) -> Iterator[dict[str, Any]]:
    tree = model.ensemble.trees[index]
    ids = tree.ids.tolist()
    order = tree.preorder
    branches = {
        ids[node]: [
            {"to": _EXITS.get(target) or ids[target], **_test(condition)}
            for condition, target in sorted(found, key=lambda branch: branch.target)
        ]
        for node, found in splits_upward(model.schema, tree)
    }
    fields = tree.nodes[["n_rows", "weight", "impurity", "column", "saw_missing"]][order].tolist()
    for place, (value, (rows, weight, impurity, column, saw_missing)) in enumerate(
        zip(tree.values[order].tolist(), fields, strict=True)
    ):
        node = {"id": place, "rows": rows, "weight": weight, "impurity": _value(impurity), "value": value}
        if place in branches:
            node |= {"column": column, "saw_missing": bool(saw_missing), "branches": branches.pop(place)}
        yield node


def _test(condition: Condition) -> dict[str, Any]:
    if condition.codes is not None:
        return {"not_in" if condition.negated else "in": condition.codes, "missing": condition.missing}
    side = "up_to" if condition.above is None else "above"
    return {side: _value(condition.threshold), "missing": condition.missing}


def _value(value: Level | None) -> Any:
    """JSON has no infinity, and as text it could be taken for a category."""
    if isinstance(value, float) and math.isinf(value):
        return {"infinity": 1 if value > 0 else -1}
    return value
