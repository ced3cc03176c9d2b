"""Arguments and flags that several commands share."""

import csv
import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import click

from hornbeam.data.files.options import DATE_ORDERS, DECIMAL_MARKS, ReadOptions

Command = Callable[..., None]
Decorator = Callable[[Command], Command]

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}

data_argument = click.argument("data", type=click.Path(exists=True, dir_okay=False, allow_dash=True))
model_argument = click.argument("model_file", metavar="MODEL", type=click.Path(exists=True, dir_okay=False))
optional_data_argument = click.argument(
    "data", required=False, type=click.Path(exists=True, dir_okay=False, allow_dash=True)
)
model_output_flag = click.option(
    "-o", "--output", metavar="MODEL", type=click.Path(dir_okay=False), help="Save the model."
)
keep_grown_flag = click.option(
    "--keep-grown",
    is_flag=True,
    help="Also save a tree as it was before pruning, so that `hornbeam prune` can make it larger. Its smallest "
    "leaves tell of single rows.",
)
target_flag = click.option(
    "--target", metavar="COLUMN", help="The true values. By default the column that was fitted."
)
offset_flag = click.option(
    "--offset",
    metavar="COLUMN",
    help="For boosting that was fitted with an offset: each row's own. By default the fit's column.",
)
exposure_flag = click.option(
    "--exposure",
    metavar="COLUMN",
    help="For a model of rates: each row's exposure. By default the fit's column.",
)
event_flag = click.option(
    "--event",
    metavar="LABEL",
    help="The class whose rate is shown. By default the fit's, or else the rarest.",
)
validation_flag = click.option(
    "--validation",
    metavar="FILE",
    type=click.Path(exists=True, dir_okay=False),
    help="Rows for --pruning pre-pruning or reduced-error to go by. For boosting: rows to measure the loss on "
    "after each round, and for --early-stopping to go by.",
)
json_flag = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


@dataclasses.dataclass(frozen=True)
class Roles:
    """What the person said about the columns of a table to learn from."""

    target: str
    task: str | None
    ignore: tuple[str, ...]
    use: tuple[str, ...]
    text: tuple[str, ...]
    number: tuple[str, ...]
    weight: str | None = None
    exposure: str | None = None
    offset: str | None = None
    group: str | None = None
    time: str | None = None


def note(message: str) -> None:
    """Tell the person something, away from the data on standard output."""
    from hornbeam.model.conditions import printable

    click.echo(printable(message), err=True)


def note_saved(output: str | None) -> None:
    note(f"Saved {output}." if output else "The model was not saved: -o FILE saves it.")


def gathered(name: str, build: Callable[..., Any], flags: dict[str, dict[str, Any]]) -> Decorator:
    """Give a command these flags, and pass it what `build` makes of them as the one argument `name`."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def gather(**values: Any) -> None:
            built = build(**{key: values.pop(key) for key in flags})
            command(**values, **{name: built})

        for key, settings in reversed(flags.items()):
            click.option(flag_name(key), key, **settings)(gather)
        return gather

    return decorate


def flags_given(flags: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in flags.items() if value not in (None, ()) and value is not False}


def flag_name(parameter: str) -> str:
    return "--" + parameter.replace("_", "-")


def _columns(help: str) -> dict[str, Any]:
    return {"metavar": "COLUMN", "multiple": True, "help": f"{help} Can be repeated."}


def _read_options(
    separator: str | None, header_row: int | None, no_header: bool, names: str | None, **others: Any
) -> ReadOptions:
    if no_header and header_row:
        raise click.UsageError("Give --header-row or --no-header, not both.")
    return ReadOptions(
        separator=_SEPARATOR_NAMES.get(separator, separator) if separator else separator,
        header_row=0 if no_header else header_row,
        names=[name.strip() for name in next(csv.reader([names or ""], skipinitialspace=True))],
        note=note,
        **others,
    )


role_flags = gathered(
    "roles",
    Roles,
    {
        "target": {"metavar": "COLUMN", "required": True, "help": "The column to predict, or 'last'."},
        "task": {
            "type": click.Choice(["classification", "regression"]),
            "help": "By default text, booleans and a few whole numbers are classes.",
        },
        "ignore": _columns("Leave a column out."),
        "use": _columns("Use a column although it looks like an id."),
        "text": _columns("Read a column as categories, whatever it looks like."),
        "number": _columns("Read a column as numbers, even with leading zeros."),
        "weight": {"metavar": "COLUMN", "help": "Each row's weight, in the fit and in the score."},
        "offset": {
            "metavar": "COLUMN",
            "help": "For boosting: a known part of each row's raw score. Files to score need the column too.",
        },
        "exposure": {
            "metavar": "COLUMN",
            "help": "The time or amount over which each row's target was counted. The model then predicts a "
            "Poisson rate for one unit of it.",
        },
        "group": {
            "metavar": "COLUMN",
            "help": "Rows that belong together, such as a patient's. They are held out together, for the score "
            "and for pruning.",
        },
        "time": {
            "metavar": "COLUMN",
            "help": "A date or a number that orders the rows. The score is on the latest.",
        },
    },
)

reading_flags = gathered(
    "reading",
    _read_options,
    {
        "sheet": {"metavar": "NAME", "help": "A workbook's sheet. By default the first that holds a table."},
        "encoding": {"metavar": "NAME", "help": "Such as cp1252, gbk or utf-16. By default UTF-8."},
        "separator": {
            "metavar": "CHARACTER",
            "help": "What divides the cells, or 'tab' or 'space'. Found by default.",
        },
        "header_row": {"metavar": "N", "type": int, "help": "The row of column names. Found by default."},
        "no_header": {"is_flag": True, "help": "The first row is data. Found by default, where it is plain."},
        "names": {"metavar": "A,B,C", "help": "Names for all the columns, in place of the file's own."},
        "decimal": {
            "type": click.Choice(DECIMAL_MARKS),
            "help": "The decimal mark, if the file leaves doubt.",
        },
        "date_order": {"type": click.Choice(DATE_ORDERS), "help": "How to read 01/02/24, if there is doubt."},
        "missing": {
            "metavar": "TEXT",
            "multiple": True,
            "help": "A cell that means no value. Can be repeated.",
        },
        "lower": _columns("Put a column's text in lower case, so that Yes and yes are one category."),
    },
)
