"""One row, given as a dict or a sequence, as numbers."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from hornbeam.data.cells import NUMPY_KINDS
from hornbeam.data.column import Kind
from hornbeam.data.frames import values_by_name
from hornbeam.data.schema import Schema


class RowEncoder:
    """As in a table, every column must be there, but only the `needed` ones are looked at."""

    def __init__(self, schema: Schema, needed: Sequence[int]) -> None:
        self._schema = schema
        self._blank = np.full(len(schema.columns), np.nan)
        columns = [(position, schema.columns[position]) for position in needed]
        self._numbers = [(at, column) for at, column in columns if column.kind.scale is Kind.NUMBER]
        self._others = [(at, column) for at, column in columns if column.kind.scale is not Kind.NUMBER]

    def values(self, row: Any) -> Sequence[Any]:
        """The row's own values, in the order of the columns."""
        schema = self._schema
        if type(row) is dict or isinstance(row, Mapping) or (schema.named and hasattr(row, "keys")):
            return values_by_name(row, schema.names, schema.conventions.spell)
        if isinstance(row, str | bytes) or not hasattr(row, "__len__"):
            raise ValueError(f"A row is a dict or a sequence of its values, such as X.iloc[0], not {row!r}.")
        if len(row) != len(self._blank):
            raise ValueError(f"The row has {len(row)} values, but the model has {len(self._blank)} columns.")
        return list(row)

    def encode(self, row: Any) -> np.ndarray:
        is_numbers = type(row) is np.ndarray and row.dtype.kind in NUMPY_KINDS
        if is_numbers and not self._others and row.shape == self._blank.shape:
            return self._schema.conventions.mark_missing(row.astype(np.float64))
        values = self.values(row)
        encoded = self._blank.copy()
        for position, column in self._numbers:
            value = values[position]
            is_plain = type(value) is float or (type(value) is int and value.bit_length() < 64)
            encoded[position] = value if is_plain and not column.missing_range else column.encode(value)
        for position, column in self._others:
            encoded[position] = column.encode(values[position])
        return encoded
