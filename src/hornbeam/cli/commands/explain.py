"""`hornbeam explain`."""

from typing import TYPE_CHECKING

import click

from hornbeam.cli.options import data_argument, model_argument, reading_flags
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
@reading_flags
def explain(model_file: str, data: str, row: int, top: int, reading: ReadOptions) -> None:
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
    for rows in read_rows(data, model, reading, roles=offset_role(model)):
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
    from hornbeam.model.conditions import printable

    table = rows.table.take(np.array([place])).as_matrix(model.used_columns)
    text = repr(reasons.explain(model, Row(table, list(rows.cells[rows.input_names].row(place))), top))
    if (offsets := rows.by_role.get("offset")) is None:
        return text
    with reworded(rows.numbers.slice(place, 1)):
        values = model.predict_values(table, offsets.slice(place, 1))
    if model.outputs.classes:
        predicted = f"{printable(str(model.decide(values)[0]))}, with a probability of {values.max():.4g}"
    else:
        predicted = ", ".join(f"{value:.6g}" for value in values[0])
    return f"{text}\n\nThat is without the row's offset of {offsets[place]:g}. With it, the prediction is {predicted}."
