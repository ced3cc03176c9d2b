"""`hornbeam predict`."""

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from hornbeam.cli.destination import check_destination
from hornbeam.cli.options import data_argument, model_argument, reading_flags
from hornbeam.data.files.options import ReadOptions

if TYPE_CHECKING:
    import polars as pl

    from hornbeam.cli.scoring import Rows


@click.command()
@model_argument
@data_argument
@click.option("--proba", is_flag=True, help="Add each class's probability.")
@click.option("--keep", metavar="COLUMN", multiple=True, help="Copy a column through. Can be repeated.")
@click.option("--keep-all", is_flag=True, help="Copy every column through.")
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, allow_dash=True),
    help="A .csv, .tsv, .csv.gz, .tsv.gz or .parquet file. By default CSV on standard output.",
)
@reading_flags
def predict(
    model_file: str,
    data: str,
    proba: bool,
    keep: tuple[str, ...],
    keep_all: bool,
    output: str | None,
    reading: ReadOptions,
) -> None:
    """Predict each row of a table of any length.

    Columns are matched by name, and read with the types that they had in fitting.

    \b
    Examples:
      hornbeam predict penguins.hb new.csv --keep id --proba -o scored.csv
      cat new.csv | hornbeam predict penguins.hb -
    """
    import polars as pl

    from hornbeam.cli.predictions import prediction_columns
    from hornbeam.cli.scoring import read_rows
    from hornbeam.cli.writing import write_table
    from hornbeam.model.file import read_model
    from hornbeam.serve.predictor import Predictor

    check_destination(output, model_file, data)
    predictor = Predictor(read_model(model_file)[0])
    if proba and not predictor.model.outputs.classes:
        raise ValueError("--proba needs a classifier, but this model predicts numbers.")

    def scored() -> Iterator[pl.DataFrame]:
        for rows in read_rows(data, predictor, reading):
            columns = [*_kept(rows, keep, keep_all), *prediction_columns(predictor, rows.table, proba)]
            name, count = Counter(column.name for column in columns).most_common(1)[0]
            if count > 1:
                raise ValueError(
                    f"The output would have two columns named {name!r}. Rename or leave out one."
                )
            yield pl.DataFrame(columns)

    write_table(scored(), output)


def _kept(rows: "Rows", keep: tuple[str, ...], keep_all: bool) -> "list[pl.Series]":
    from hornbeam.data.files.text import match_names

    names = rows.cells.columns
    return [
        rows.cells[name] for name in (names if keep_all else match_names(list(dict.fromkeys(keep)), names))
    ]
