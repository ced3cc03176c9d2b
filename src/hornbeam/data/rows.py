"""One row, given as a dict or a sequence, as numbers."""

import math
import operator
import struct
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from hornbeam.data.cells import NUMPY_KINDS
from hornbeam.data.column import Column, Kind
from hornbeam.data.frames import values_by_name
from hornbeam.data.schema import Schema

_PLAIN = frozenset([float, int, bool, np.float64, np.float32, np.int64])


class RowEncoder:
    """As in a table, every column must be there, but only the `needed` ones are looked at."""

    def __init__(self, schema: Schema, needed: Sequence[int]) -> None:
        self._schema = schema
        numbers = [position for position in needed if _takes_numbers_as_they_are(schema.columns[position])]
        others = sorted(set(needed).difference(numbers))
        self._number_columns = [schema.columns[position] for position in numbers]
        self._others = [(position, schema.columns[position]) for position in others]
        self._get_all = _getter(schema.names)
        self._get_numbers = _getter(numbers)
        # The numbers, the others and a NaN are written side by side, and then put in the columns' order.
        self._pack = struct.Struct(f"{len(needed) + 1}d").pack
        self._places = np.full(len(schema.columns), len(needed))
        self._places[numbers + others] = np.arange(len(needed))

    def values(self, row: Any) -> Sequence[Any]:
        """The row's own values, in the order of the columns."""
        schema = self._schema
        if type(row) is dict:
            try:
                return self._get_all(row)
            except KeyError:
                pass
        if isinstance(row, Mapping) or (schema.named and hasattr(row, "keys")):
            return values_by_name(row, schema.names, schema.conventions.spell)
        if isinstance(row, str | bytes) or not hasattr(row, "__len__"):
            raise ValueError(f"A row is a dict or a sequence of its values, such as X.iloc[0], not {row!r}.")
        if len(row) != len(self._places):
            raise ValueError(f"The row has {len(row)} values, but the model has {len(self._places)} columns.")
        return list(row)

    def encode(self, row: Any) -> np.ndarray:
        is_numbers = type(row) is np.ndarray and row.dtype.kind in NUMPY_KINDS
        if is_numbers and not self._others and row.shape == self._places.shape:
            return self._schema.conventions.mark_missing(row.astype(np.float64))
        values = self.values(row)
        numbers = self._get_numbers(values)
        others = [column.encode(values[position]) for position, column in self._others]
        if not _PLAIN.issuperset(map(type, numbers)):
            numbers = [
                number if type(number) is float else column.encode(number)
                for column, number in zip(self._number_columns, numbers, strict=True)
            ]
        try:
            packed = self._pack(*numbers, *others, math.nan)
        except (struct.error, OverflowError):  # An integer is too large, and its column will say so.
            packed = self._pack(*map(Column.encode, self._number_columns, numbers), *others, math.nan)
        encoded = np.frombuffer(packed)[self._places]
        if self._schema.conventions.missing_range:
            is_number = self._places < len(numbers)
            encoded[is_number] = self._schema.conventions.mark_missing(encoded[is_number])
        return encoded


def _takes_numbers_as_they_are(column: Column) -> bool:
    return column.kind.scale is Kind.NUMBER and not column.missing_numbers


def _getter(keys: Sequence[Any]) -> Callable[[Any], Sequence[Any]]:
    """`itemgetter`, which for fewer than two keys would give no sequence."""
    return operator.itemgetter(*keys) if len(keys) > 1 else lambda items: [items[key] for key in keys]
