"""`hornbeam evaluate`."""

import json

import click

from hornbeam.cli.cluster import Cluster, cluster_flags, folder_argument
from hornbeam.cli.options import (
    exposure_flag,
    json_flag,
    model_argument,
    offset_flag,
    reading_flags,
    target_flag,
)
from hornbeam.data.files.options import ReadOptions


@click.command()
@model_argument
@folder_argument
@target_flag
@exposure_flag
@offset_flag
@json_flag
@cluster_flags
@reading_flags
def evaluate(
    model_file: str,
    data: str,
    target: str | None,
    exposure: str | None,
    offset: str | None,
    as_json: bool,
    cluster: Cluster,
    reading: ReadOptions,
) -> None:
    """Measure a saved model on a table that has the true values.

    Use rows that the model was not fitted on: on its own rows it looks better than it is.

    \b
    Examples:
      hornbeam evaluate penguins.hb held-out.csv
      hornbeam evaluate penguins.hb held-out.csv --json
    """
    from hornbeam.cli.evaluation import as_text, measure
    from hornbeam.model.model import Model

    results = measure(Model.load(model_file), data, target, exposure, offset, reading, cluster)
    click.echo(json.dumps(results, default=str) if as_json else as_text(results))
