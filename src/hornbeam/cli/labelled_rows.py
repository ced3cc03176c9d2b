"""A file's rows and true values, for a report or a picture."""

from typing import Any

import numpy as np
import polars as pl

from hornbeam.cli.options import note
from hornbeam.cli.scoring import read_rows, target_column
from hornbeam.data.files.options import ReadOptions
from hornbeam.data.table import Table
from hornbeam.export.wording import counted
from hornbeam.model.given_rows import target_outputs
from hornbeam.model.model import Model


def read_labelled(model: Model, path: str, target: str | None, reading: ReadOptions) -> tuple[Table, Any]:
    """The rows that have a true value, and those values. Without a target's name, all rows."""
    outputs = target_outputs(model)
    column = None
    if len(outputs.names) == 1 and (name := target or outputs.names[0]):
        column = target_column(name, outputs)
    batches = list(read_rows(path, model.predictor, reading, column))
    matrix = np.concatenate([rows.table.as_matrix(model.used_columns).values for rows in batches])
    table = Table(model.schema, len(matrix), matrix)
    if column is None:
        note("No true values were read: that needs a model of one output, and its column in --target.")
        return table, None
    y = pl.concat(rows.target for rows in batches if rows.target is not None)
    if y.null_count():
        note(f"Left out: {counted(y.null_count(), 'row')} with no target.")
    return table.take(np.flatnonzero(y.is_not_null().to_numpy())), y.drop_nulls()
