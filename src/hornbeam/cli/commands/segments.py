"""`hornbeam segments`."""

import operator
from collections.abc import Callable
from typing import Any

import click

from hornbeam.cli.destination import check_destination
from hornbeam.cli.options import (
    event_flag,
    exposure_flag,
    model_argument,
    note,
    optional_data_argument,
    reading_flags,
    target_flag,
)
from hornbeam.data.files.options import ReadOptions

_OF_NEW_ROWS = ("new_rows", "new_exposure", "new_events", "new_rate", "new_mean")


@click.command()
@model_argument
@optional_data_argument
@target_flag
@exposure_flag
@event_flag
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, allow_dash=True),
    help="Write every column, unrounded, to a .csv, .tsv, .parquet or .xlsx file, or as CSV to -.",
)
@reading_flags
def segments(
    model_file: str,
    data: str | None,
    target: str | None,
    exposure: str | None,
    event: str | None,
    output: str | None,
    reading: ReadOptions,
) -> None:
    """List a tree's leaves as segments, by falling rate.

    With DATA, its figures stand beside the training rows', and segments that have shifted are marked.

    \b
    Examples:
      hornbeam segments churn.hb
      hornbeam segments churn.hb later.csv -o segments.xlsx
    """
    if not data and (target or exposure):
        raise click.UsageError("--target and --exposure name columns of DATA, which was not given.")
    check_destination(output, model_file, data)
    from hornbeam.cli.labelled_rows import read_labelled
    from hornbeam.cli.model_rows import exposure_role, with_typed_event
    from hornbeam.cli.saved_tree import load_tree
    from hornbeam.cli.table_writer import write_table
    from hornbeam.explain.segments import Segments

    model = with_typed_event(load_tree(model_file, "segments"), event)
    rows = read_labelled(model, data, target, reading, exposure_role(model, exposure)) if data else None
    call: Callable[..., Any] = rows.call if rows else operator.call
    if output is None:
        table = call(model.segments)
        shown = [name for name in table.columns if name in _OF_NEW_ROWS or not name.startswith("new_")]
        click.echo(repr(Segments(table.select(shown)).rounded()))
    elif output.lower().endswith(".xlsx"):
        call(model.to_xlsx, output)
    else:
        write_table([call(model.segments)], output)
    if output not in (None, "-"):
        note(f"Wrote {output}.")
