"""`hornbeam predict`."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import click

from hornbeam.cli.cluster import Cluster, cluster_flags, folder_argument
from hornbeam.cli.destination import check_destination
from hornbeam.cli.options import model_argument, offset_flag, reading_flags
from hornbeam.cli.read_ahead import read_ahead
from hornbeam.data.files.options import ReadOptions

if TYPE_CHECKING:
    import polars as pl

    from hornbeam.cli.model_rows import Rows
    from hornbeam.data.schema import Schema
    from hornbeam.model.model import Model

_BATCHES_AHEAD = 6
_WITH_QUANTILES = "forest, extra-trees, bagging, auto"


@click.command()
@model_argument
@folder_argument
@click.option("--proba", is_flag=True, help="Add each class's probability.")
@click.option("--segment", is_flag=True, help="For a tree: add the number of each row's leaf.")
@click.option(
    "--exposure", metavar="COLUMN", help="For a model of rates: add the count expected over this exposure."
)
@offset_flag
@click.option(
    "--interval",
    metavar="COVERAGE",
    type=float,
    help="For a regression forest or auto: add the limits that hold this share of true values, such as 0.9.",
)
@click.option(
    "--quantiles",
    metavar="Q,...",
    help="For a regression forest or auto: add these quantiles, such as 0.1,0.5,0.9.",
)
@click.option("--keep", metavar="COLUMN", multiple=True, help="Copy a column through. Can be repeated.")
@click.option("--keep-all", is_flag=True, help="Copy every column through.")
@click.option(
    "-o",
    "--output",
    type=click.Path(allow_dash=True),
    help="A .csv, .tsv, .csv.gz, .tsv.gz or .parquet file. By default CSV on standard output. "
    "On a cluster, a new folder.",
)
@cluster_flags
@reading_flags
def predict(
    model_file: str,
    data: str,
    proba: bool,
    segment: bool,
    exposure: str | None,
    offset: str | None,
    interval: float | None,
    quantiles: str | None,
    keep: tuple[str, ...],
    keep_all: bool,
    output: str | None,
    cluster: Cluster,
    reading: ReadOptions,
) -> None:
    """Predict each row of a table of any length.

    Columns are matched by name, and read with the types that they had in fitting.

    \b
    Examples:
      hornbeam predict penguins.hb new.csv --keep id --proba -o scored.csv
      hornbeam predict prices.hb new.csv --interval 0.9
      cat new.csv | hornbeam predict penguins.hb -
      hornbeam predict tips.hb trips/ --workers 4 --keep id -o scored/
    """
    import polars as pl

    from hornbeam.data.files.source import read_batches
    from hornbeam.model.parts import read_schema

    if (files := cluster.files(data)) and output in (None, "-"):
        raise ValueError("A cluster writes a folder of Parquet files: name it with -o.")
    if not files and output and os.path.isdir(output):
        raise ValueError(f"{output} is a folder: name a file.")
    check_destination(output and os.path.normpath(output), model_file, data)
    levels = _quantile_levels(interval, quantiles)
    schema = read_schema(model_file)
    reading = replace(reading, model_columns=schema.names)
    numbers = [] if keep_all else _plain_numbers(schema, keep)
    batches = None
    if not files:  # Parsed while the trees and their kernels load.
        batches = read_ahead(read_batches(data, reading, numbers), data, _BATCHES_AHEAD)

    from hornbeam.cli.model_rows import offset_role, read_rows
    from hornbeam.cli.predictions import prediction_columns, quantile_columns
    from hornbeam.cli.table_writer import write_table
    from hornbeam.model.model import Model

    model = Model.load(model_file)
    _check_model(model, proba, segment, exposure, levels)
    roles = offset_role(model, offset) | ({"exposure": exposure} if exposure else {})

    def scored(model: "Model", path: str) -> Iterator[pl.DataFrame]:
        next_row = None
        for rows in read_rows(path, model, reading, batches=batches, roles=roles):
            columns = _kept(rows, keep, keep_all)
            if segment:
                columns.append(pl.Series("segment", model.apply(rows.table)[:, 0]))
            columns += prediction_columns(model, rows, proba)
            columns += quantile_columns(model, rows.table, levels)
            name, count = Counter(column.name for column in columns).most_common(1)[0]
            if count > 1:
                raise ValueError(
                    f"The output would have two columns named {name!r}. Rename or leave out one."
                )
            table = pl.DataFrame(columns)
            next_row = next_row or rows.first_row
            if next_row and table.height:
                table = _in_line(table, rows.numbers, next_row)
                next_row += table.height
            yield table

    if files and output:
        from hornbeam.cli.folder_scoring import write_folder

        write_folder(scored, model, files, data, output, cluster)
    else:
        write_table(scored(model, data), output)


def _check_model(
    model: "Model", proba: bool, segment: bool, exposure: str | None, levels: dict[str, float]
) -> None:
    """Refuse the columns that this model cannot give."""
    if levels and len(model.outputs.names) > 1:
        raise ValueError("--interval and --quantiles need a model with one output.")
    if levels and model.calibration is None and model.ensemble.trees[0].samples is None:
        raise ValueError(
            f"--interval and --quantiles need a regression model of one of the kinds {_WITH_QUANTILES}. "
            f"This one is {model.name}."
        )
    if proba and not model.outputs.classes:
        raise ValueError("--proba needs a classifier, but this model predicts numbers.")
    if segment and not model.is_one_tree:
        raise ValueError("--segment needs a single tree, but this model is an ensemble.")
    if exposure and not model.predicts_counts:
        raise ValueError("--exposure is for a model of Poisson rates, which this is not.")


def _in_line(scored: "pl.DataFrame", row_numbers: "pl.Series", first_row: int) -> "pl.DataFrame":
    """With an empty row for each that the file has above these, so that they can be pasted beside it."""
    import polars as pl

    places = row_numbers - first_row
    if (n_rows := places[-1] + 1) == scored.height:
        return scored
    sources = pl.repeat(None, n_rows, dtype=pl.Int64, eager=True).scatter(places, range(scored.height))
    return pl.DataFrame([column.gather(sources) for column in scored])


def _quantile_levels(interval: float | None, quantiles: str | None) -> dict[str, float]:
    """The quantiles asked for, by the names of their columns."""
    if interval is not None and not 0 < interval < 1:
        raise ValueError(f"--interval must lie between 0 and 1, such as 0.9, not {interval:g}.")
    levels = {} if interval is None else {"lower": (1 - interval) / 2, "upper": (1 + interval) / 2}
    for word in [] if quantiles is None else quantiles.split(","):
        if not re.fullmatch(r"0?\.\d+|0|1(\.0+)?", word.strip()):
            raise ValueError(f"--quantiles takes numbers from 0 to 1, such as 0.1,0.5,0.9, not {word!r}.")
        levels[f"quantile_{word.strip()}"] = float(word)
    return levels


def _plain_numbers(schema: "Schema", keep: tuple[str, ...]) -> list[str]:
    """The columns of numbers, or none if any must be read as text: its decimal mark could bear on the others."""
    from hornbeam.data.files.text import name_keys
    from hornbeam.data.schema import Kind

    names = [column.name for column in schema.columns if column.kind in (Kind.NUMBER, Kind.INTEGER)]
    coded = any(column.levels and not column.is_text for column in schema.columns)
    return [] if coded or schema.missing or set(name_keys(keep)).intersection(name_keys(names)) else names


def _kept(rows: "Rows", keep: tuple[str, ...], keep_all: bool) -> "list[pl.Series]":
    from hornbeam.data.files.text import match_names

    names = rows.cells.columns
    return [
        rows.cells[name] for name in (names if keep_all else match_names(list(dict.fromkeys(keep)), names))
    ]
