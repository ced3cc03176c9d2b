"""One row that a person asks about."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from hornbeam.data.cells import Numbers
from hornbeam.data.frames import Frame, as_frame
from hornbeam.data.schema import Kind, Schema
from hornbeam.data.table import Table, encode_row, is_sparse
from hornbeam.data.targets import read_targets
from hornbeam.export.picture.tree import Highlight
from hornbeam.model.conditions import category_text
from hornbeam.model.model import Model
from hornbeam.model.nodes import path_to


@dataclass(frozen=True)
class Row:
    table: Table
    given: list[Any]
    """The values as they came, by column. Only these can name a category that the model never saw."""

    @classmethod
    def read(cls, row: Any, schema: Schema) -> "Row":
        """From a dict, a sequence, a pandas Series, or a table or matrix of one row."""
        row = row.toarray() if is_sparse(row) else row
        if len(getattr(row, "shape", ())) == 2:
            if len(row) != 1:
                raise ValueError(f"Give one row, not a table of {len(row):,}.")
            row = _first_row(frame, schema.named) if (frame := as_frame(row)) else np.asarray(row)[0]
        if isinstance(row, str) or not hasattr(row, "__len__"):
            raise ValueError(f"A row is a dict or a sequence of its values, such as X.iloc[0], not {row!r}.")
        table = Table(schema, 1, encode_row(row, schema)[None])
        if isinstance(row, Mapping) or (schema.named and hasattr(row, "keys")):
            by_name = {str(name): value for name, value in row.items()}
            return cls(table, [by_name[name] for name in schema.names])
        return cls(table, list(row))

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

    def text(self, place: int) -> str:
        column, value = self.table.schema.columns[place], float(self.table.values[0, place])
        if self.is_missing(place):
            return "(missing)"
        if column.kind is Kind.CATEGORY:
            return category_text(self.given[place]) + " (never seen)" * bool(self.is_unseen(place))
        if column.kind in (Kind.NUMBER, Kind.INTEGER) or not np.isfinite(value):
            return repr(value).removesuffix(".0")
        return str(column.decode(value))


def _first_row(frame: Frame, named: bool) -> dict[str, Any] | list[Any]:
    values = []
    for place in range(len(frame.names)):
        cells = frame.cells(place, True)
        coded = cells.coded() if isinstance(cells, Numbers) else cells
        values.append(coded.distinct[coded.codes[0]] if coded.codes[0] >= 0 else None)
    return dict(zip(frame.names, values, strict=True)) if named else values


def read_shown(model: Model, X: Any, y: Any) -> tuple[Table | None, np.ndarray | None]:
    """Optional rows, and their (rows, outputs) numbers or class slots. An unknown class is -1."""
    if X is None:
        if y is not None:
            raise ValueError("y was given without X.")
        return None, None
    table = model.read(X)
    if not table.n_rows:
        raise ValueError("X has no rows.")
    if y is None:
        return table, None
    return table, read_targets(y, None, table.n_rows, bool(model.outputs.classes)).under(model.outputs).y
