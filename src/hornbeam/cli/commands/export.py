"""`hornbeam export`."""

import operator
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from hornbeam.cli.destination import check_destination
from hornbeam.cli.options import (
    exposure_flag,
    flag_name,
    flags_given,
    model_argument,
    offset_flag,
    reading_flags,
    target_flag,
)
from hornbeam.data.files.options import ReadOptions

if TYPE_CHECKING:
    from hornbeam.model.model import Model

_FLAGS = {
    **dict.fromkeys([".svg", ".png", ".pdf"], ("data", "target", "exposure", "max_depth", "tree")),
    ".html": ("data", "target", "exposure", "offset"),
    ".xlsx": ("data", "target", "exposure"),
    ".dot": ("max_depth", "tree"),
    **dict.fromkeys([".json", ".onnx", ".py"], ()),
    ".sql": ("dialect", "table", "schema", "keep", "no_proba", "segment", "offset"),
}
"""Each format, by its extension, and the flags that apply to it."""
_EXTENSIONS = " ".join(_FLAGS)


@click.command()
@model_argument
@click.option(
    "-o",
    "--output",
    required=True,
    type=click.Path(dir_okay=False),
    help=f"The file, whose extension chooses the format: {_EXTENSIONS}",
)
@click.option(
    "--dialect", metavar="NAME", help="For SQL: duckdb (the default), sqlite, postgresql, mysql and more."
)
@click.option("--table", metavar="NAME", help="For SQL: the table or view to score. By default 'data'.")
@click.option("--schema", metavar="NAME", help="For SQL: the schema or database that holds the table.")
@click.option(
    "--keep", metavar="COLUMN", multiple=True, help="For SQL: copy a column through. Can be repeated."
)
@click.option("--no-proba", is_flag=True, help="For SQL: leave out the class probabilities.")
@click.option("--segment", is_flag=True, help="For SQL: add the number of each row's leaf.")
@click.option(
    "--data",
    type=click.Path(exists=True, dir_okay=False, allow_dash=True),
    help="Rows with their true values, for a report's metrics, a picture's charts or a workbook's segments.",
)
@target_flag
@exposure_flag
@offset_flag
@click.option("--max-depth", metavar="N", type=click.IntRange(0), help="Draw a tree down to this depth.")
@click.option(
    "--tree", metavar="N", type=click.IntRange(0), help="Which tree of an ensemble to draw, from 0."
)
@reading_flags
def export(model_file: str, output: str, reading: ReadOptions, **flags: Any) -> None:
    """Write a model as a picture or a report, or for another language or tool.

    \b
    Examples:
      hornbeam export penguins.hb -o tree.png
      hornbeam export penguins.hb -o report.html --data held-out.csv
      hornbeam export penguins.hb -o segments.xlsx
      hornbeam export penguins.hb -o penguins.onnx
      hornbeam export penguins.hb -o score.sql --dialect postgresql --table penguins --keep id
    """
    extension = Path(output).suffix.lower()
    if extension not in _FLAGS:
        raise ValueError(f"{output} must end in one of: {_EXTENSIONS}")
    given = flags_given(flags)
    for name in given:
        if name not in _FLAGS[extension]:
            taking = " ".join(other for other, names in _FLAGS.items() if name in names)
            raise ValueError(f"{flag_name(name)} applies only to: {taking}")
    for name in ("target", "exposure"):
        if name in given and "data" not in given:
            raise ValueError(f"{flag_name(name)} needs --data.")
    check_destination(output, model_file, flags["data"])
    from hornbeam.data.atomic import replace_file
    from hornbeam.model.model import Model

    model = Model.load(model_file)
    if "data" in _FLAGS[extension]:
        _write_with_rows(model, output, extension, given, reading)
        return
    content = _content(model, extension, given)
    with replace_file(output) as file:
        file.write(content.encode() if isinstance(content, str) else content)


def _write_with_rows(
    model: "Model", output: str, extension: str, given: dict[str, Any], reading: ReadOptions
) -> None:
    from hornbeam.cli.labelled_rows import read_labelled
    from hornbeam.cli.model_rows import exposure_role, offset_role

    data = given.pop("data", None)
    target = given.pop("target", None)
    offset = given.pop("offset", None)
    roles = exposure_role(model, given.pop("exposure", None))
    if data and extension == ".html":
        roles |= offset_role(model, offset)
    rows = read_labelled(model, data, target, reading, roles) if data else None
    if rows and "offset" in rows.by_role:
        given["offset"] = rows.by_role["offset"]
    call: Callable[..., Any] = rows.call if rows else operator.call
    if extension == ".xlsx":
        call(model.to_xlsx, output)
    else:
        call(model.report if extension == ".html" else model.plot, **given).save(output)


def _content(model: "Model", extension: str, given: dict[str, Any]) -> str | bytes:
    from hornbeam.cli.model_rows import offset_role

    if extension == ".dot":
        return model.to_dot(**given)
    if extension == ".json":
        return model.to_json()
    if extension == ".onnx":
        return model.to_onnx(offset=model.fitted_with_offset or None).SerializeToString()
    if extension == ".py":
        return model.to_python()
    given |= offset_role(model, given.get("offset"))
    table = [*filter(None, [given.pop("schema", None)]), given.pop("table", "data")]
    return model.to_sql(table, probabilities=not given.pop("no_proba", False), **given) + "\n"
