"""One column of any source, read into arrays."""

import contextlib
import itertools
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from hornbeam.data.schema import Column, Kind, Level, as_level, is_missing, measure, to_microseconds
from hornbeam.runtime.errors import InputError

NUMPY_KINDS = {"f": Kind.NUMBER, "i": Kind.INTEGER, "u": Kind.INTEGER, "b": Kind.BOOLEAN}
MAX_CATEGORIES = 10_000_000  # Below 2**24, so that float32 holds every code.
_EXACT_INTEGERS = 2**53


@dataclass
class Numbers:
    """Ordered values, NaN where missing."""

    kind: Kind
    values: np.ndarray
    source: np.ndarray | None = None
    """The values that are not missing, as they came, if float64 may be too coarse for them."""

    def describe(self, name: str, categorical: bool) -> Column:
        if self.source is not None:
            refuse_merged(name, self.source, self.values)
        if not categorical:
            return Column(name, self.kind)
        if len(self.values) > MAX_CATEGORIES:
            refuse_many_categories(name, len(np.unique(self.values)) - 1)  # One may be NaN.
        return self.coded().describe(name, True)

    def encode(self, column: Column) -> np.ndarray:
        same_scale = self.kind.scale is column.kind.scale
        return self.values if same_scale else self.coded().encode(column)

    def coded(self) -> "Coded":
        distinct, codes = np.unique(self.values, return_inverse=True)
        decode = Column("", self.kind).decode
        return Coded(codes, [decode(value) if value == value else None for value in distinct.tolist()])


@dataclass
class Coded:
    """Any values, as places in a list. The place -1 is missing."""

    codes: np.ndarray
    distinct: list[Any]

    def describe(self, name: str, categorical: bool) -> Column:
        seen = np.zeros(len(self.distinct) + 1, bool)
        seen[self.codes] = True
        present = list(itertools.compress(self.distinct, seen.tolist()))
        all_text = set(map(type, present)) == {str}
        if all_text:
            levels: set[Level] = set(present) - {""}
        else:
            levels = {as_level(value) for value in present if not is_missing(value)}
        refuse_many_categories(name, len(levels))
        ordered = sorted(levels, key=None if all_text else lambda level: (isinstance(level, str), level))
        return Column(name, Kind.CATEGORY, tuple(ordered))

    def encode(self, column: Column) -> np.ndarray:
        if column.is_text:
            with contextlib.suppress(ValueError):  # Below, the error gets its row.
                return column.encode_all([*self.distinct, None]).take(self.codes)
        numbers = np.full(len(self.distinct) + 1, np.nan, np.float32 if column.levels else np.float64)
        for place, value in enumerate(self.distinct):
            try:
                numbers[place] = column.encode(value)
            except ValueError as error:
                if len(rows := np.flatnonzero(self.codes == place)):
                    raise InputError("{row}: {error}", row=rows[0], error=error) from None
        return numbers.take(self.codes)


Cells = Numbers | Coded


def may_round(values: np.ndarray) -> bool:
    """Whether float64 could make two of these numbers equal."""
    if values.dtype.kind == "f" or values.dtype.itemsize < 8 or not values.size:
        return values.dtype.itemsize > 8
    return max(int(values.max()), -int(values.min())) > _EXACT_INTEGERS


def refuse_many_categories(name: str, count: int) -> None:
    if count > MAX_CATEGORIES:
        raise ValueError(f"Column {name!r} has more than {MAX_CATEGORIES:,} categories.")


def refuse_merged(name: str, source: np.ndarray, numbers: np.ndarray) -> None:
    numbers = numbers.astype(np.float64)
    if len(np.unique(numbers[~np.isnan(numbers)])) < len(np.unique(source[source == source])):
        raise ValueError(
            f"Column {name!r} has values too close together, for their size, for a 64-bit float to tell "
            "apart. Subtract the smallest from them, round them, or make them text."
        )


def encode_array(values: np.ndarray, column: Column) -> np.ndarray:
    """A one-dimensional NumPy array as a fitted column's numbers."""
    if values.dtype.kind in NUMPY_KINDS and column.kind.scale is Kind.NUMBER:
        return values
    if values.dtype.kind in "OU" and column.is_text:
        with contextlib.suppress(TypeError, ValueError):  # The long way says which cell is wrong.
            return column.encode_all(values.tolist())
    return from_array(column.name, values, True).encode(column)


def from_array(name: str, values: np.ndarray, categorical: bool = False) -> Cells:
    """Read a one-dimensional NumPy array."""
    letter = values.dtype.kind
    if letter in NUMPY_KINDS:
        return Numbers(NUMPY_KINDS[letter], values, values if may_round(values) else None)
    if letter in "mM":
        unit = np.datetime_data(values.dtype)[0]
        kind = Kind.DURATION if letter == "m" else Kind.DATE if unit in "YMWD" else Kind.DATETIME
        numbers = to_microseconds(values)
        coarse = np.any(np.abs(numbers) > _EXACT_INTEGERS) or (
            unit == "ns" and np.any(values.view(np.int64) % 1000)
        )
        return Numbers(kind, numbers, values if coarse else None)
    if letter == "c":
        raise ValueError(f"Complex data not supported: column {name!r}.")
    return from_objects(name, values.tolist(), categorical)


def from_objects(name: str, values: list[Any], categorical: bool = False) -> Cells:
    """Read Python values. Unless they are declared categorical, they must all be of one kind."""
    types = set(map(type, values))
    if types <= {float, np.float64, type(None)}:
        return Numbers(Kind.NUMBER, np.array(values, np.float64))
    for odd in types:
        if not issubclass(odd, Hashable) or issubclass(odd, complex):
            raise TypeError(
                f"Column {name!r} holds a {odd.__name__}, but each cell of this argument must be "
                "a string, a number, a boolean, a date or a time."
            )
    places = {value: place for place, value in enumerate(dict.fromkeys(values))}
    coded = Coded(np.fromiter(map(places.__getitem__, values), np.intp, len(values)), list(places))
    if categorical or types <= {str, type(None)}:
        return coded
    present = [value for value in places if not is_missing(value)]
    kinds = {measure(value)[0]: value for value in reversed(present)}
    if len({kind.scale for kind in kinds}) > 1:
        found = ", ".join(f"{value!r} in row {values.index(value)}" for value in kinds.values())
        raise InputError(
            "{column} mixes kinds of value: {found}. Correct it, or list it in {categorical_features}.",
            column=name,
            found=found,
        )
    kind = next(iter(kinds), Kind.NUMBER)
    if kind is Kind.CATEGORY:
        return coded
    kind = kind if len(kinds) == 1 else kind.scale
    numbers = coded.encode(Column(name, kind))
    coarse = np.any(np.abs(numbers) > _EXACT_INTEGERS)
    return Numbers(kind, numbers, np.array(present, object) if coarse else None)
