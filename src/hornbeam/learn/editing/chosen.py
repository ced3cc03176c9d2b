"""The split that a person asks for, by a threshold or a list of categories."""

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from hornbeam.data.schema import Column, Kind, is_missing
from hornbeam.learn.editing.recount import recount
from hornbeam.learn.editing.rows import EditRows
from hornbeam.learn.editing.surgery import stump
from hornbeam.learn.settings import MultiwaySettings
from hornbeam.model.builder import Split
from hornbeam.model.tree import SPREAD
from hornbeam.runtime.errors import InputError

_MOST_NAMED = 12


def chosen_split(here: EditRows, position: int, at: Any) -> Split:
    """For the rows at a node. `at` is a threshold, or the values of the first branch, where None is a missing one."""
    column = here.table.schema.columns[position]
    is_list = isinstance(at, Iterable) and not isinstance(at, str)
    given = list(at) if is_list else [at]
    values = [value for value in given if not is_missing(value)]
    takes_missing = len(values) < len(given)
    if takes_missing and not values:
        split = Split(position, math.inf, missing_branch=1)
    elif column.kind is Kind.CATEGORY:
        split = Split(position, branches=dict.fromkeys(_codes(column, values), 0), unlisted_branch=1)
    elif column.kind is Kind.ORDERED and is_list:
        codes = _codes(column, values)
        split = Split(position, _cut_in_order(column, codes), missing_branch=0 if 0 in codes else 1)
    elif len(values) == 1:
        split = Split(position, _threshold(column, values[0]))
    else:
        raise InputError("{column} holds no categories, so {at} must be one threshold.", column=column.name)

    missing_branches = [split.missing_branch] if takes_missing else _missing_branches(here)
    options = [replace(split, missing_branch=branch) for branch in missing_branches]
    n_slots = here.tree.values.shape[1]
    children = [recount(stump(option, n_slots), here).nodes[1:] for option in options]
    if not any(sides["weight"].all() for sides in children):
        raise InputError(
            "That split of {column} would send all of the node's {count:,} rows one way.",
            column=column.name,
            count=here.table.n_rows,
        )
    return options[min(range(len(options)), key=lambda place: _sort_key(children[place], options[place]))]


def _missing_branches(here: EditRows) -> list[int]:
    is_c45 = isinstance(here.settings, MultiwaySettings) and here.settings.variant != "id3"
    return [SPREAD] if is_c45 else [0, 1]


def _sort_key(sides: np.ndarray, split: Split) -> tuple[bool, float, float]:
    """Less is better. Missing values go where they cost least or, if there are none, to the heavier side."""
    weights = sides["weight"]
    return not weights.all(), float(weights @ sides["impurity"]), -weights[split.missing_branch]


def _codes(column: Column, values: list[Any]) -> list[int]:
    codes = []
    for value in values:
        if (code := column.find(value)) is None:
            raise InputError(
                "{column} has no category {value!r}. It has {known}{more}.",
                column=column.name,
                value=value,
                known=", ".join(map(repr, column.levels[:_MOST_NAMED])),
                more=" and more" if column.levels[_MOST_NAMED:] else "",
            )
        codes.append(int(code))
    return codes


def _cut_in_order(column: Column, codes: list[int]) -> float:
    count = len(set(codes))
    if count and max(codes) == count - 1:
        return count - 0.5
    if count and min(codes) == len(column.levels) - count:
        return min(codes) - 0.5
    raise InputError(
        "{column} is ordered, so {at} must be one level, or list all the levels up to one or from one on.",
        column=column.name,
    )


def _threshold(column: Column, value: Any) -> float:
    if column.kind is Kind.ORDERED:
        return _codes(column, [value])[0] + 0.5
    try:
        threshold = column.encode(value)
    except ValueError:
        raise InputError(
            "{at} is {value!r}, but {column} is of the kind: {kind}.",
            value=value,
            column=column.name,
            kind=column.kind.value,
        ) from None
    return 0.5 if column.kind is Kind.BOOLEAN else threshold
