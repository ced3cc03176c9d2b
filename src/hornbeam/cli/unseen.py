"""Counting the categories in a file that the model never saw, to tell the person of them."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import polars as pl

from hornbeam.cli.options import note
from hornbeam.data.schema import Kind, Schema
from hornbeam.data.table import Table
from hornbeam.export.wording import counted


class UnseenCategories:
    def __init__(self, schema: Schema, used: Sequence[int]) -> None:
        self._columns = {place: schema.columns[place] for place in used if schema.has_levels[place]}
        self._n_rows = 0
        self._counts = Counter[str]()
        self._examples: dict[str, object] = {}

    def count(self, table: Table, X: pl.DataFrame) -> None:
        anywhere = np.zeros(table.n_rows, bool)
        for place, column in self._columns.items():
            if column.kind is Kind.ORDERED:
                new = np.isnan(table.column(place)) & X[column.name].is_not_null().to_numpy()
            else:
                new = table.column(place) == column.unseen_code
            if new.any():
                anywhere |= new
                self._counts[column.name] += int(new.sum())
                self._examples.setdefault(column.name, X[column.name][int(new.argmax())])
        self._n_rows += int(anywhere.sum())

    def report(self) -> None:
        if self._n_rows:
            where = (
                f"{n:,} in {name!r}, such as {self._examples[name]!r}"
                for name, n in self._counts.most_common(5)
            )
            note(
                f"{counted(self._n_rows, 'row')} had a category that the model never saw: {'; '.join(where)}."
            )
