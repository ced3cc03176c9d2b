"""`hornbeam explain`."""

from typing import TYPE_CHECKING

import click

from hornbeam.cli.options import data_argument, model_argument, offset_flag, reading_flags
from hornbeam.data.files.options import ReadOptions

if TYPE_CHECKING:
    from hornbeam.cli.model_rows import Rows
    from hornbeam.model.model import Model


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
@offset_flag
@reading_flags
def explain(model_file: str, data: str, row: int, top: int, offset: str | None, reading: ReadOptions) -> None:
    """Say why one row of a table gets its prediction.

    For a tree these are the conditions that the row met, and for an ensemble the largest contributions.

    \b
    Examples:
      hornbeam explain penguins.hb new.csv --row 2
    """
    import numpy as np

    from hornbeam.cli.model_rows import offset_role, read_rows
    from hornbeam.model.model import Model

    model = Model.load(model_file)
    ends = list[int]()
    for rows in read_rows(data, model, reading, roles=offset_role(model, offset)):
        if len(place := np.flatnonzero(rows.numbers.to_numpy() == row)):
            click.echo(_explanation(model, rows, int(place[0]), top))
            return
        ends += [*rows.numbers.head(1), *rows.numbers.tail(1)]
    held = f"As a spreadsheet numbers them, the data are in rows {ends[0]} to {ends[-1]}." if ends else ""
    raise ValueError(f"Row {row} holds no data. {held or 'No row does.'}")


def _explanation(model: "Model", rows: "Rows", place: int, top: int) -> str:
    import numpy as np

    from hornbeam.cli.errors import reworded
    from hornbeam.explain import reasons
    from hornbeam.explain.row import Row

    table = rows.table.take(np.array([place])).as_matrix(model.used_columns)
    row = Row(table, list(rows.cells[rows.input_names].row(place)))
    offset = rows.by_role["offset"].slice(place, 1).to_numpy() if "offset" in rows.by_role else None
    with reworded(rows.numbers.slice(place, 1)):
        return repr(reasons.explain(model, row, top, offset))
