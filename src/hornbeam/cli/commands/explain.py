"""`hornbeam explain`."""

import click

from hornbeam.cli.options import counted, data_argument, model_argument, reading_flags
from hornbeam.data.files.options import ReadOptions


@click.command()
@model_argument
@data_argument
@click.option(
    "--row",
    metavar="N",
    type=click.IntRange(0),
    required=True,
    help="Which row: 0 is the first below the names.",
)
@click.option("--top", metavar="N", type=click.IntRange(1), default=8, help="List this many contributions.")
@reading_flags
def explain(model_file: str, data: str, row: int, top: int, reading: ReadOptions) -> None:
    """Say why one row of a table gets its prediction.

    For a tree these are the conditions that the row met, and for an ensemble the largest contributions.

    \b
    Examples:
      hornbeam explain penguins.hb new.csv --row 0
    """
    import numpy as np

    from hornbeam.cli.scoring import _find_inputs, read_rows
    from hornbeam.explain import reasons
    from hornbeam.explain.row import Row
    from hornbeam.model.file import read_model
    from hornbeam.serve.predictor import Predictor

    model, n_before = read_model(model_file)[0], 0
    for rows in read_rows(data, Predictor.of(model), reading):
        if (place := row - n_before) < rows.table.n_rows:
            table = rows.table.take(np.array([place])).as_matrix(model.used_columns)
            given = rows.cells[_find_inputs(model.schema, rows.cells.columns)].row(place)
            click.echo(repr(reasons.explain(model, Row(table, list(given)), top)))
            return
        n_before += rows.table.n_rows
    raise ValueError(f"There is no row {row}: the table has {counted(n_before, 'row')}, counted from 0.")
