"""`hornbeam explain`."""

import click

from hornbeam.cli.options import data_argument, model_argument, reading_flags
from hornbeam.data.files.options import ReadOptions


@click.command()
@model_argument
@data_argument
@click.option(
    "--row",
    metavar="N",
    type=int,
    required=True,
    help="Which row, as a spreadsheet numbers them: below a header in row 1, the first is 2.",
)
@click.option("--top", metavar="N", type=click.IntRange(1), default=8, help="List this many contributions.")
@reading_flags
def explain(model_file: str, data: str, row: int, top: int, reading: ReadOptions) -> None:
    """Say why one row of a table gets its prediction.

    For a tree these are the conditions that the row met, and for an ensemble the largest contributions.

    \b
    Examples:
      hornbeam explain penguins.hb new.csv --row 2
    """
    import numpy as np

    from hornbeam.cli.model_rows import read_rows
    from hornbeam.explain import reasons
    from hornbeam.explain.row import Row
    from hornbeam.model.model import Model

    model = Model.load(model_file)
    ends = list[int]()
    for rows in read_rows(data, model, reading):
        if len(place := np.flatnonzero(rows.numbers.to_numpy() == row)):
            table = rows.table.take(place).as_matrix(model.used_columns)
            given = rows.cells[rows.input_names].row(int(place[0]))
            click.echo(repr(reasons.explain(model, Row(table, list(given)), top)))
            return
        ends += [*rows.numbers.head(1), *rows.numbers.tail(1)]
    held = (
        f"As a spreadsheet numbers them, the data are in rows {ends[0]} to {ends[-1]}."
        if ends
        else "No row does."
    )
    raise ValueError(f"Row {row} holds no data. {held}")
