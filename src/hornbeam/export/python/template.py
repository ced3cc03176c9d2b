"""A decision-tree model, exported by Hornbeam. It needs only the standard library.

`predict(row)` takes a dict by column name. None, NaN and empty text are missing values.
The model comes first, then the functions that run it, and last the rule by which Hornbeam reads a value.
"""

import datetime  # noqa: F401
import math
from collections.abc import Callable, Mapping
from math import inf, isnan  # noqa: F401
from typing import Any

from hornbeam.data.column import Column, Kind

Row = Mapping[str, Any]
Offset = float | list[float]

# <model> `module.py` puts a model in place of these lines.
NAMES: list[str] = []
SPACE = " "
COLUMNS: dict[str, tuple[Any, ...]] = {}
CLASSES: list[list[Any]] = []
COSTS: list[list[float]] | None = None
TIE = 0.0
LINK = "identity"
MEDIAN = False
VOTES = False
BASE: list[float] = []
TREES: list[tuple[Callable[[Row], Any], float, int]] = []
# </model>


def predict(row: Row, offset: Offset = 0) -> Any:
    """The label or number for one row. With several outputs, a list."""
    values = _values(row, offset)
    if CLASSES:
        values = [labels[_choose(part)] for labels, part in zip(CLASSES, _by_output(values), strict=True)]
    return values[0] if len(values) == 1 else values


def predict_proba(row: Row, offset: Offset = 0) -> Any:
    """A dict of each class's probability. With several outputs, a list of them."""
    if not CLASSES:
        raise ValueError("This model predicts numbers, not classes.")
    parts = zip(CLASSES, _by_output(_values(row, offset)), strict=True)
    outputs = [dict(zip(labels, part, strict=True)) for labels, part in parts]
    return outputs[0] if len(outputs) == 1 else outputs


def _values(row: Row, offset: Offset) -> list[float]:
    x = _read_row(row)
    if MEDIAN:
        return [_median([(_follow(tree, x)[0], weight) for tree, weight, _ in TREES])]
    scores = _starting_scores(offset)
    for tree, weight, first_score in TREES:
        values = _follow(tree, x)
        for score, value in enumerate(_vote(values) if VOTES else values, first_score):
            scores[score] += weight * value
    if LINK == "exp":
        return [math.exp(score) for score in scores]
    if LINK == "identity":
        return scores
    if LINK == "sorted":
        return sorted(scores)
    if LINK == "sigmoid":
        return [_softmax([0.0, score])[1] for score in scores]
    return _softmax([0.0, *scores] if LINK == "logistic" else scores)


def _starting_scores(offset: Offset) -> list[float]:
    """An offset is one number, or a list with one for each score."""
    offsets = offset if isinstance(offset, list) else [offset] * len(BASE)
    if not all(map(math.isfinite, offsets)):
        raise ValueError(f"The offset is {offset}; it must be finite.")
    return [base + amount for base, amount in zip(BASE, offsets, strict=True)]


def _softmax(scores: list[float]) -> list[float]:
    top = max(scores)
    odds = [math.exp(score - top) for score in scores]
    whole = sum(odds)
    return [part / whole for part in odds]


def _read_row(row: Row) -> Row:
    """Every column must be there, but only those that a tree tests are looked at."""
    by_name = {str(key).replace(" ", SPACE): value for key, value in row.items()}
    for name in NAMES:
        if name not in by_name:
            raise ValueError(f"The row has no column {name!r}.")
    return {column.name: _read_value(column, by_name[column.name]) for column in _TESTED}


def _read_value(column: "Column", value: Any) -> Any:
    """A category's level, or None if it is missing. Any other value as a float, or NaN if it is missing."""
    number = column.encode(value)
    if not column.has_levels:
        return number
    if isnan(number):
        return None
    return column.decode(number) if number < len(column.levels) else _UNSEEN


def _follow(tree: Callable[[Row], Any], x: Row) -> list[float]:
    """A function gives a node's values, another function to go on with, or how the row is to be spread."""
    sums: list[float] = []
    waiting: list[tuple[Any, float]] = [(tree, 1.0)]
    while waiting:
        found, share = waiting.pop()
        while callable(found):
            found = found(x)
        if isinstance(found, dict):
            waiting += [(child, share * weight / found["of"]) for weight, child in found["spread"] if weight]
        else:
            sums = [
                sum_ + share * value for sum_, value in zip(sums or [0.0] * len(found), found, strict=True)
            ]
    return sums


def _by_output(values: list[float]) -> list[list[float]]:
    remaining = iter(values)
    return [[next(remaining) for _ in labels] for labels in CLASSES]


def _vote(values: list[float]) -> list[float]:
    winners = [(part, _most_probable(part)) for part in _by_output(values)]
    return [float(place == winner) for part, winner in winners for place in range(len(part))]


def _median(weighted: list[tuple[float, float]]) -> float:
    """The least value that has half the weight at or below it."""
    reached = 0.0
    steps = []
    for value, weight in sorted(weighted, key=lambda pair: pair[0]):
        reached += weight
        steps.append((value, reached))
    return next(value for value, below in steps if below >= 0.5 * reached)


def _most_probable(probabilities: list[float]) -> int:
    least = max(probabilities) * (1 - TIE)
    return [probability >= least for probability in probabilities].index(True)


def _choose(probabilities: list[float]) -> int:
    """The most probable class, or the cheapest. Of equals, the first."""
    if COSTS is None:
        return _most_probable(probabilities)
    expected = [
        sum(probability * cost for probability, cost in zip(probabilities, costs, strict=True))
        for costs in zip(*COSTS, strict=True)
    ]
    most = min(expected) * (1 + TIE)
    return [cost <= most for cost in expected].index(True)


# <column> `module.py` puts the text of `hornbeam.data.column` in place of this line.

_UNSEEN = object()
_TESTED = [
    Column(name, Kind(kind), levels, Kind(level_kind) if level_kind else None, *reading)
    for name, (kind, levels, level_kind, *reading) in COLUMNS.items()
]
