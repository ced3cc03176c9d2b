"""Writing a model's trees as functions, and setting them into the template. Users' text goes in only by `repr`."""

import datetime as dt
import math
import re
from collections.abc import Iterator
from importlib import resources
from typing import Any

import numpy as np

from hornbeam.data.schema import as_level
from hornbeam.export.walk import splits_upward
from hornbeam.model.conditions import Condition
from hornbeam.model.ensemble import Combination
from hornbeam.model.model import Model
from hornbeam.model.tree import SPREAD, STOP, TIE


def to_python(model: Model) -> str:
    """The template, with the model and the text of `data.column` in their places."""
    template = _source(__package__, "template.py")
    reading = _source("hornbeam.data", "column.py")
    header, _, definitions = reading.partition("\n\nLevel = ")
    imports = [line for line in header.splitlines() if re.match("import |from ", line)]
    template = template.replace(
        "\nfrom hornbeam.data.column import Column, Kind\n",
        "".join(f"{line}\n" for line in imports if f"\n{line}\n" not in template),
    )
    start, middle, end = re.split(r"(?s:# <model>.*# </model>)|# <column>.*\n", template)
    return start + "\n".join(_definitions(model)) + middle + f"Level = {definitions}\n" + end


def _source(package: str, name: str) -> str:
    return re.sub(r"  # noqa.*", "", resources.files(package).joinpath(name).read_text("utf-8"))


def _definitions(model: Model) -> Iterator[str]:
    ensemble = model.ensemble
    schema = model.schema
    numbered = f'[f"x{{position}}" for position in range({len(schema.columns)})]'
    yield f"NAMES = {repr(schema.names) if schema.named else numbered}"
    yield f"SPACE = {schema.conventions.spell(' ')!r}  # How these names write one."
    yield "COLUMNS = {  # Those that a tree tests: the arguments of `Column` that follow the name."
    for column in map(schema.columns.__getitem__, model.used_columns):
        level_kind = column.level_kind.value if column.level_kind else None
        reading = (column.missing_range, column.missing_values, column.ignores_case)
        yield f"    {column.name!r}: {(column.kind.value, column.levels, level_kind, *reading)!r},"
    yield "}"
    yield f"CLASSES = {[list(map(_label, classes)) for classes in model.outputs.classes]!r}"
    yield f"COSTS = {None if model.costs is None else model.costs.tolist()}  # By true class, then predicted class."
    yield f"TIE = {TIE}  # Probabilities or costs this close, for their size, are equal."
    yield f"LINK = {ensemble.link.value!r}"
    yield f"MEDIAN = {ensemble.combination is Combination.MEDIAN}"
    yield f"VOTES = {ensemble.votes}"
    yield f"BASE = {ensemble.base.tolist()}"
    for index in range(len(ensemble.trees)):
        yield from _TreeCode(model, index).lines()
    yield "\n\nTREES = [  # Each with its weight, and the first score that it adds to."
    for index, weight in enumerate(ensemble.weights.tolist()):
        yield f"    (_tree_{index}, {weight!r}, {ensemble.scores_of(index).start}),"
    yield "]"


class _TreeCode:
    """One function for a tree or, if rows can spread, one for each split, so that each can be gone on with."""

    def __init__(self, model: Model, index: int) -> None:
        self._name = f"_tree_{index}"
        self._tree = model.ensemble.trees[index]
        self._splits = dict(splits_upward(model.schema, self._tree))
        self._values = self._tree.values.tolist()
        self._notes = [""] * len(self._values)
        if model.ensemble.is_lone_tree and len(model.outputs.classes) == 1:
            notes = np.array([f"  # {_label(label)!r}" for label in model.outputs.classes[0]], object)
            self._notes = notes[model.choose(self._tree.values)].tolist()

    def lines(self) -> Iterator[str]:
        for start in reversed(self._splits) if self._tree.spreads else [0]:
            yield f"\n\ndef {self._function(start)}(x):"
            yield from self._body(start)

    def _body(self, start: int) -> Iterator[str]:
        waiting: list[tuple[str, int, Condition | None, int]] = [("    ", start, None, start)]
        while waiting:
            indent, parent, condition, target = waiting.pop()
            if condition is not None:
                yield f"{indent}if {_test(condition)}:"
                indent += "    "
            if target in self._splits and (target == start or not self._tree.spreads):
                *tested, last = self._splits[target]
                waiting.append((indent, target, None, last.target))
                waiting += [(indent, target, *branch) for branch in reversed(tested)]
            elif target == SPREAD:
                yield f"{indent}return {self._spread(parent)}"
            else:
                end = parent if target == STOP else target
                ends_here = target == STOP or target not in self._splits
                result = f"{self._values[end]}{self._notes[end]}" if ends_here else self._function(end)
                yield f"{indent}return {result}"

    def _function(self, node: int) -> str:
        return f"{self._name}_node_{self._tree.ids[node]}" if node else self._name

    def _spread(self, node: int) -> str:
        weights = self._tree.nodes["weight"]
        children = ", ".join(
            f"({weights[child]}, {self._function(child) if child in self._splits else self._values[child]})"
            for child in self._tree.children(node)
        )
        return f"{{'spread': [{children}], 'of': {weights[node]}}}"


def _test(condition: Condition) -> str:
    value = f"x[{condition.column.name!r}]"
    if condition.codes is not None:
        listed: list[object] = [*condition.levels]
        if condition.missing != condition.negated:
            listed.append(None)
        if not listed:
            return str(condition.negated)
        return f"{value} {'not in' if condition.negated else 'in'} {{{', '.join(map(repr, listed))}}}"
    if condition.above == math.inf and condition.missing:
        return f"isnan({value})"
    test = f"{value} <= {condition.up_to}" if condition.above is None else f"{value} > {condition.above}"
    return f"{test} or isnan({value})" if condition.missing else test


def _label(label: Any) -> Any:
    """A value whose `repr` the module can run."""
    if isinstance(label, np.generic):
        in_nanoseconds = label.dtype.str.endswith("[ns]")  # Such a time would become an integer.
        label = (label.astype(f"{label.dtype.kind}8[us]") if in_nanoseconds else label).item()
    if isinstance(label, dt.datetime):
        moment = label.astimezone(dt.UTC) if label.tzinfo else label
        return dt.datetime.combine(moment.date(), moment.timetz())
    return label if type(label) in (dt.date, dt.time, dt.timedelta, bytes) else as_level(label)
