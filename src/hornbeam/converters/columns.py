"""A source's columns, and the codes by which its trees know categories."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hornbeam.converters.errors import Unsupported, expect
from hornbeam.data.cells import Coded
from hornbeam.data.conventions import Conventions
from hornbeam.data.frames import as_frame
from hornbeam.data.schema import Column, Kind, Schema
from hornbeam.data.table import MAX_COLUMNS


@dataclass(frozen=True)
class Example:
    """What the table that a model was fitted on says of its columns."""

    names: list[str]
    categories: dict[int, list[Any]]
    """By position, for pandas' category columns: the values in the order of their codes."""

    @classmethod
    def of(cls, table: Any) -> "Example | None":
        if table is None:
            return None
        if (frame := as_frame(table)) is None:
            raise TypeError(f"like must be a pandas, Polars or Arrow table, not a {type(table).__name__}.")
        dtypes = enumerate(table.dtypes if hasattr(table, "iloc") else [])
        return cls(
            frame.names,
            {position: dtype.categories.tolist() for position, dtype in dtypes if dtype.name == "category"},
        )

    def check(self, n_columns: int, names: Sequence[str] | None) -> None:
        """LightGBM records a space in a name as an underscore."""
        if len(self.names) != n_columns:
            raise Unsupported(f"it has {n_columns} columns, but like has {len(self.names)}")
        for given, recorded in zip(self.names, names or self.names, strict=True):
            if recorded not in (given, given.replace(" ", "_")):
                raise Unsupported(f"it has the column {recorded!r} where like has {given!r}")


class Columns:
    """The schema, and for each column of categories our code for each of the source's."""

    def __init__(
        self,
        n_columns: int,
        names: Sequence[str] | None,
        categories: Mapping[int, Mapping[int, Any]],
        example: Example | None,
        kinds: Mapping[int, Kind] | None = None,
        conventions: Conventions | None = None,
    ) -> None:
        """`categories` has each column's values by their codes. A column without a kind holds numbers."""
        expect(0 < n_columns <= MAX_COLUMNS, f"it has {n_columns:,} columns")
        expect(names is None or len(names) == n_columns, "its columns and their names differ in number")
        expect(all(isinstance(name, str) for name in names or ()), "a column's name is not text")
        if example:
            example.check(n_columns, names)
            names = example.names
        if names and len(set(names)) < len(names):
            raise Unsupported("two of its columns have the same name")
        columns = [
            Column(names[position] if names else f"x{position}", (kinds or {}).get(position, Kind.NUMBER))
            for position in range(n_columns)
        ]
        self.codes: dict[int, dict[int, int]] = {}
        self.blanks: dict[int, dict[int, Any]] = {}
        """The categories that are missing values to us, such as empty text."""
        for position, values in categories.items():
            cells = Coded(np.arange(len(values)), list(values.values()))
            columns[position] = cells.describe(columns[position].name, True)
            ours = dict(zip(values, cells.encode(columns[position]).tolist(), strict=True))
            self.codes[position] = {code: int(own) for code, own in ours.items() if own == own}
            self.blanks[position] = {code: values[code] for code, own in ours.items() if own != own}
            expect(len(self.codes[position]) == len(columns[position].levels), "a category is listed twice")
        self.schema = replace(Schema.of(columns, bool(names)), conventions=conventions or Conventions())


def set_bits(words: np.ndarray) -> list[int]:
    """The codes in a set that is held as the bits of 32-bit words."""
    bits = np.unpackbits(np.ascontiguousarray(words, "<u4").view(np.uint8), bitorder="little")
    return bits.nonzero()[0].tolist()
