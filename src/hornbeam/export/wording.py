"""Numbers, counts and predictions as a person reads them, the same in text, pictures and pages."""

import numbers
from typing import Any, NamedTuple

import numpy as np

from hornbeam.data.schema import Column, Kind
from hornbeam.model.conditions import printable
from hornbeam.model.ensemble import Link, Model

_SCALES = {Link.LOGISTIC: "log-odds of", Link.SOFTMAX: "score of", Link.EXP: "logarithm of"}


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def check_count(name: str, value: Any, least: int) -> None:
    if not isinstance(value, numbers.Integral) or value < least:
        raise ValueError(f"{name} must be an integer of at least {least}, not {value!r}.")


def percent(share: float) -> str:
    """Only all is 100%, and only none is 0%."""
    if 0 < share < 0.001:
        return f"{np.format_float_positional(100 * share, 1, fractional=False)}%"
    return "100%" if share > 1 - 1e-12 else f"{min(100 * share, 99.9):.1f}".removesuffix(".0") + "%"


def number(value: float, digits: int = 6, commas: bool = False) -> str:
    """Rounded to significant digits, but never short of its units."""
    whole = 10 ** (digits - 1) <= abs(value) < 1e15
    return format(value + 0.0, ("," if commas else "") + (".0f" if whole else f".{digits}g"))


def value_text(column: Column, value: float) -> str:
    """A rounded value of a column, for an axis."""
    if column.kind.scale is Kind.NUMBER and column.kind is not Kind.BOOLEAN:
        return number(value, 4)
    if column.kind in (Kind.DATETIME, Kind.INSTANT):
        return f"{column.decode(value):%Y-%m-%d %H:%M}".removesuffix(" 00:00")
    return str(column.decode(value)).partition(".")[0]


def target_name(model: Model) -> str:
    names = model.outputs.names
    return ", ".join(name or (f"y{i}" if len(names) > 1 else "y") for i, name in enumerate(names))


def slot_names(model: Model) -> list[str]:
    """A name for each class of each output, or for each output of a regression."""
    names = [name or f"y{i}" for i, name in enumerate(model.outputs.names)]
    if not model.outputs.classes:
        return names if len(names) > 1 else [target_name(model)]
    return [
        f"{name} = {label}" if len(names) > 1 else str(label)
        for name, labels in zip(names, model.outputs.classes, strict=True)
        for label in labels.tolist()
    ]


def score_name(model: Model, slot: int) -> str:
    """What the trees add up to for a class or an output, such as `log-odds of yes`."""
    scale = _SCALES.get(model.ensemble.link, "probability of" if model.outputs.classes else "predicted")
    return f"{scale} {slot_names(model)[slot]}"


def step_name(model: Model, tree: int) -> str:
    """What the values of a gradient-boosted tree are."""
    slot = 1 if model.ensemble.link is Link.LOGISTIC else model.ensemble.scores_of(tree).start
    return f"change in {score_name(model, slot)}"


def prediction_text(model: Model, prediction: Any) -> str:
    """A label or a number, or a list of them for several outputs."""
    parts = prediction if isinstance(prediction, list) else [prediction]
    return ", ".join(printable(part) if model.outputs.classes else number(part) for part in parts)


class Outcome(NamedTuple):
    """What a node of a one-tree model predicts."""

    prediction: str
    evidence: str
    """Such as `96.7% of 151 rows`."""

    @classmethod
    def of(cls, model: Model, index: int) -> "Outcome":
        (tree,) = model.ensemble.trees
        values, evidence = tree.values[index : index + 1], counted(tree.nodes["n_rows"][index], "row")
        if len(model.outputs.classes) == 1 and tree.nodes["weight"][index]:
            evidence = f"{percent(values[0, model.choose(values[0])])} of {evidence}"
        return cls(prediction_text(model, model.decide(values).tolist()[0]), evidence)

    def __str__(self) -> str:
        return f"{self.prediction} ({self.evidence})"
