"""The columns that `categorical_features` and `ordered_features` declare."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from hornbeam.data.cells import Cells, ordered_column
from hornbeam.data.frames import find_columns
from hornbeam.data.schema import Column, Schema, is_missing
from hornbeam.runtime.errors import InputError, Parameter


def categorical_positions(chosen: Any, schema: Schema) -> set[int]:
    """The columns that `categorical_features` lists by name or position, or marks with True."""
    if chosen is None or isinstance(chosen, str):
        return set()
    chosen = list(chosen)
    names = schema.names
    if chosen and all(isinstance(item, bool | np.bool_) for item in chosen):
        if len(chosen) != len(names):
            raise InputError(
                "{categorical_features} marks {count} columns, but {X} has {n_columns}.",
                count=len(chosen),
                n_columns=len(names),
            )
        return set(np.flatnonzero(chosen).tolist())
    return set(_positions(chosen, names, "categorical_features"))


def ordered_columns(orders: Mapping[Any, Iterable[Any]], schema: Schema) -> dict[int, Column]:
    """The columns that `ordered_features` declares, by position."""
    if not orders:
        return {}
    columns = {}
    positions = _positions(list(orders), schema.names, "ordered_features")
    for position, order in zip(positions, orders.values(), strict=True):
        name = schema.names[position]
        is_listed = isinstance(order, Iterable) and not isinstance(order, str | set | frozenset)
        levels = list(order) if is_listed else []
        if not levels or any(map(is_missing, levels)):
            raise InputError(
                "{ordered_features} needs a list of the values of {column}, lowest first and none missing, "
                "not {order!r}.",
                column=name,
                order=order,
            )
        columns[position] = ordered_column(name, levels)
    return columns


def _positions(chosen: list[Any], names: list[str], parameter: str) -> list[int]:
    """Of columns that a parameter gives by name or by position."""
    named = [item for item in chosen if isinstance(item, str)]
    by_name = dict(zip(named, find_columns(named, names, f"{parameter}: X"), strict=True))
    for item in chosen:
        if not isinstance(item, str) and not (isinstance(item, int | np.integer) and 0 <= item < len(names)):
            raise InputError(
                "{parameter} lists {position!r}, but {X} has {count} columns.",
                parameter=Parameter(parameter),
                position=item,
                count=len(names),
            )
    return [by_name[item] if isinstance(item, str) else int(item) for item in chosen]


def place_in_order(cells: Cells, column: Column) -> np.ndarray:
    """In training, a value that the order leaves out is a mistake, not a missing value."""
    coded = cells.coded
    places = coded.encode(column)
    is_present = np.array([*(not is_missing(value) for value in coded.distinct), False])
    if len(left_out := np.flatnonzero(np.isnan(places) & is_present[coded.codes])):
        raise InputError(
            "{column} holds {value!r} in {row}, which {ordered_features} does not list.",
            column=column.name,
            value=coded.distinct[coded.codes[left_out[0]]],
            row=left_out[0],
        )
    return places
