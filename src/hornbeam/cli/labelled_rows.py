"""A whole file's rows and true values, for segments, edits, a report or a picture."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from hornbeam.cli.errors import reworded
from hornbeam.cli.model_rows import read_rows, target_column
from hornbeam.cli.options import note
from hornbeam.data.files.options import ReadOptions
from hornbeam.export.wording import counted
from hornbeam.model.given_rows import target_outputs
from hornbeam.model.model import Model


@dataclass(frozen=True)
class Labelled:
    X: pl.DataFrame
    y: pl.Series | None
    by_role: dict[str, pl.Series]
    """Such as the "exposure"."""
    row_numbers: pl.Series

    def call(self, method: Any, *first: Any, **options: Any) -> Any:
        """A method whose arguments go on with X and y. Its errors name rows as the file has them."""
        with reworded(self.row_numbers, "" if self.y is None else self.y.name):
            return method(*first, self.X, self.y, exposure=self.by_role.get("exposure"), **options)


def read_labelled(
    model: Model,
    path: str,
    target: str | None,
    reading: ReadOptions,
    roles: Mapping[str, str],
    needs_target: bool = False,
) -> Labelled:
    """The rows that have a true value. A file with no such column gives all its rows, unless it `needs_target`."""
    outputs = target_outputs(model)
    name = (target or outputs.names[0]) if len(outputs.names) == 1 else None
    if needs_target and not name:
        raise ValueError("That needs a model of one output, and the column of its true values in --target.")
    column = target_column(name, outputs) if name else None
    may_lack_target = not (needs_target or target)
    batches = list(read_rows(path, model, reading, column, roles=roles, may_lack_target=may_lack_target))
    X = pl.concat((rows.X for rows in batches), how="vertical_relaxed")
    row_numbers = pl.concat(rows.numbers for rows in batches)
    if batches[0].target is None:
        lack = (
            f"The table has no column {name!r}"
            if name
            else "--target names no column for a model of one output"
        )
        note(f"{lack}, so no true values were read.")
        return Labelled(X, None, {}, row_numbers)
    y = _joined([rows.target for rows in batches if rows.target is not None])
    if y.null_count():
        note(f"Left out: {counted(y.null_count(), 'row')} with no target.")
    known = np.flatnonzero(y.is_not_null().to_numpy())
    by_role = {role: _joined([rows.by_role[role] for rows in batches])[known] for role in roles}
    return Labelled(X[known], y[known], by_role, row_numbers[known])


def _joined(parts: list[pl.Series]) -> pl.Series:
    """One batch of a column may hold whole numbers, and the next fractions."""
    return pl.concat((part.to_frame() for part in parts), how="vertical_relaxed").to_series()
