"""The columns that go into a model and come out of it: their cells, types and names."""

from collections.abc import Sequence
from enum import Enum, auto
from typing import Any

import numpy as np

from hornbeam.data.schema import Level, as_level
from hornbeam.data.table import Table
from hornbeam.model.model import Model


class Held(Enum):
    """The type that holds a column's categories, or a model's labels, exactly."""

    TEXT = auto()
    BOOLEAN = auto()
    INTEGER = auto()
    DOUBLE = auto()


def held_as(values: Sequence[Level], what: str, target: str) -> Held:
    types = set(map(type, values))
    if types == {str}:
        return Held.TEXT
    if str in types:
        raise ValueError(f"{target} cannot hold {what}: they mix text and numbers. Make them all text.")
    if types == {bool}:
        return Held.BOOLEAN
    if types == {int} and all(-(2**63) <= int(value) < 2**63 for value in values):
        return Held.INTEGER
    if not fit_doubles(values):
        raise ValueError(f"{target} cannot hold {what}: they are too large. Make them text.")
    return Held.DOUBLE


def fit_doubles(values: Sequence[Any]) -> bool:
    """Whether these numbers, and the integers next to them, stay apart as doubles."""
    return all(isinstance(value, float) or abs(value) < 2**53 for value in values)


def plain_labels(classes: np.ndarray) -> list[Level]:
    """Labels as text, numbers or booleans. A date becomes ISO text."""
    return list(map(as_level, classes))


def values_of(table: Table, position: int, rows: np.ndarray) -> np.ndarray:
    """Some cells of one column, of a table in any form."""
    column = table.dense_columns([position])[:, 0] if table.is_sparse else table.column(position)
    return column[rows].astype(np.float64)


def output_suffixes(model: Model) -> list[str]:
    """What follows `prediction` and `probability` in the names of each output's columns."""
    names = model.outputs.names
    return [f"_{name or index}" for index, name in enumerate(names)] if len(names) > 1 else [""]
