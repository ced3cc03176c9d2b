"""The graph's inputs, and the one matrix of doubles that its trees read."""

from collections.abc import Iterable

import numpy as np

from hornbeam.data.schema import Column
from hornbeam.export.columns import Held, fit_doubles, held_as
from hornbeam.export.onnx.graph import Graph, Value, integers
from hornbeam.model.conditions import Condition
from hornbeam.model.model import Model

# A category's number in the matrix. None is 0 or NaN, which runtimes treat unevenly in a test of membership.
_MISSING = 1
_UNSEEN = 2
_NOTHING = 3
_FIRST_LEVEL = 4


def members(condition: Condition) -> list[int]:
    """The numbers that pass a test of categories or, if it is negated, that fail it."""
    missing = [_MISSING] if condition.missing != condition.negated else []
    return missing + [code + _FIRST_LEVEL for code in condition.codes or ()] or [_NOTHING]


def read_inputs(graph: Graph, model: Model) -> tuple[str, list[int]]:
    """The matrix, and the position in the schema of each of its columns."""
    columns = model.schema.columns
    used = model.used_columns or [0]  # Even a lone leaf must know how many rows there are.
    if model.schema.named or any(map(_is_text, columns)):
        if "" in model.schema.names:
            raise ValueError("ONNX cannot have an input with an empty name. Name that column.")
        raw = [graph.input(c.name, object if _is_text(c) else np.float64, ["n", 1]) for c in columns]
        inputs = [raw[position] for position in used]
    else:
        matrix = graph.input("X", np.float64, ["n", len(columns)])
        if not model.schema.has_levels.any():
            return _mark_missing(graph, columns[0], matrix), list(range(len(columns)))
        inputs = [graph("Gather", matrix, integers(position), axis=1) for position in used]
    numbers = [_encode(graph, columns[position], value) for position, value in zip(used, inputs, strict=True)]
    return graph("Concat", *numbers, axis=1), used


def _is_text(column: Column) -> bool:
    return column.has_levels and (not column.levels or column.has_text)


def _mark_missing(graph: Graph, column: Column, numbers: str) -> str:
    for marker in column.missing_numbers:
        numbers = graph("Where", graph("Equal", numbers, np.array(marker)), np.array(np.nan), numbers)
    if not column.missing_range:
        return numbers
    low, high = map(np.array, column.missing_range)
    within = graph("And", graph("GreaterOrEqual", numbers, low), graph("LessOrEqual", numbers, high))
    return graph("Where", within, np.array(np.nan), numbers)


def _encode(graph: Graph, column: Column, value: str) -> str:
    if not column.has_levels:
        return _mark_missing(graph, column, value)
    what = f"the categories of column {column.name!r}"
    if held_as(column.levels or [""], what, "ONNX") is Held.TEXT:
        keys = np.array(["", *column.levels], object)
    elif fit_doubles(column.levels):
        keys = np.array([np.nan, *column.levels], np.float64)
        value = _mark_missing(graph, column, value)
    else:
        raise ValueError(f"An ONNX input of doubles cannot tell {what} apart. Make them text.")
    numbers = np.append(_MISSING, np.arange(len(column.levels)) + _FIRST_LEVEL).astype(np.int64)
    coded = graph(
        "LabelEncoder", value, keys_tensor=keys, values_tensor=numbers, default_tensor=integers(_UNSEEN)
    )
    if column.ignores_case:
        coded = graph(
            "Where", graph("Equal", coded, integers(_UNSEEN)), _in_any_case(graph, column, value), coded
        )
    markers = [*column.missing_texts, ""] if column.ignores_case else column.missing_texts
    if column.has_text and markers:
        coded = graph("Where", _matches(graph, value, markers), integers(_MISSING), coded)
    return graph.cast(coded, np.float64)


def _in_any_case(graph: Graph, column: Column, text: str) -> str:
    """Each cell's number. ONNX's own change of case needs a locale, so each bit is found by a pattern instead."""
    numbered = dict(enumerate(map(str, column.levels), _FIRST_LEVEL))
    number: Value = integers(0)
    for bit in (1 << place for place in range(max(numbered).bit_length())):
        if words := [word for own, word in numbered.items() if own & bit]:
            has_bit = _matches(graph, text, words, flags="(?i)")
            number = graph("Add", number, graph("Where", has_bit, integers(bit), integers(0)))
    return graph("Max", number, integers(_UNSEEN))


def _matches(graph: Graph, text: str, words: Iterable[str], flags: str = "") -> str:
    """Whether each cell is one of the words, with any spaces around it."""
    escaped = ("".join(rf"\x{{{ord(character):x}}}" for character in word) for word in words)
    return graph("RegexFullMatch", text, pattern=f"{flags} *(?:{'|'.join(escaped)}) *")
