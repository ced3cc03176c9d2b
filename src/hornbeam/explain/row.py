"""One row that a person asks about."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hornbeam.data.frames import Frame, as_frame
from hornbeam.data.schema import Kind, is_missing
from hornbeam.data.table import Table, is_sparse
from hornbeam.export.picture.tree import Highlight
from hornbeam.model.conditions import category_text
from hornbeam.model.model import Model
from hornbeam.model.nodes import path_to


@dataclass(frozen=True)
class Row:
    table: Table
    given: Sequence[Any]
    """The values as they came, by column. Only these can name a category that the model never saw."""

    @classmethod
    def read(cls, row: Any, model: Model) -> "Row":
        """From a dict, a sequence, a pandas Series, or a table or matrix of one row."""
        schema = model.schema
        if is_sparse(row):
            row = model.read(row.reshape(-1, row.shape[-1])).dense_columns(range(row.shape[-1]))
        if len(getattr(row, "shape", ())) == 2:
            if len(row) != 1:
                raise ValueError(f"Give one row, not a table of {len(row):,}.")
            row = _first_row(frame, model) if (frame := as_frame(row)) else np.asarray(row)[0]
        encoder = model.predictor.row_encoder
        return cls(Table(schema, 1, encoder.encode(row)[None]), encoder.values(row))

    def highlight(self, model: Model) -> Highlight:
        """Every node of a one-tree model that the row passes."""
        (tree,) = model.ensemble.trees
        _, ends, _ = model.predictor.arrivals(self.table)
        nodes = frozenset(index for end in ends.tolist() for index in path_to(tree, end))
        return Highlight(nodes, {place: self.text(place) for place in model.used_columns})

    def is_missing(self, place: int) -> bool:
        return bool(np.isnan(self.table.values[0, place]))

    def is_unseen(self, place: int) -> bool:
        column = self.table.schema.columns[place]
        return column.kind is Kind.CATEGORY and self.table.values[0, place] == len(column.levels)

    def is_out_of_order(self, place: int) -> bool:
        """Whether it counts as missing because an ordered category has no such level."""
        is_ordered = self.table.schema.columns[place].kind is Kind.ORDERED
        return is_ordered and self.is_missing(place) and not is_missing(self.given[place])

    def text(self, place: int) -> str:
        column = self.table.schema.columns[place]
        value = float(self.table.values[0, place])
        if self.is_out_of_order(place):
            return f"{category_text(self.given[place])} (not in the order)"
        if self.is_missing(place):
            return "(missing)" if is_missing(self.given[place]) else f"{self.given[place]} (missing)"
        if self.is_unseen(place):
            return f"{category_text(self.given[place])} (never seen)"
        if column.has_levels:
            return category_text(column.decode(value))
        if column.kind in (Kind.NUMBER, Kind.INTEGER) or not np.isfinite(value):
            return repr(value).removesuffix(".0")
        return str(column.decode(value))


def _first_row(frame: Frame, model: Model) -> dict[str, Any] | list[Any]:
    """With None for the columns that no tree tests, which are not looked at."""
    schema = model.schema
    tested = {schema.names[place] if schema.named else place for place in model.used_columns}
    values: list[Any] = [None] * len(frame.names)
    for place, name in enumerate(frame.names):
        if (schema.conventions.spell(name) if schema.named else place) in tested:
            coded = frame.cells(place, True).coded
            values[place] = coded.distinct[coded.codes[0]] if coded.codes[0] >= 0 else None
    return dict(zip(frame.names, values, strict=True)) if schema.named else values
