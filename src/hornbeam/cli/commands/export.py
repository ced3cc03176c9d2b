"""`hornbeam export`."""

import importlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from hornbeam.cli.destination import check_destination
from hornbeam.cli.options import model_argument, reading_flags
from hornbeam.data.files.options import ReadOptions


def _exporter(module: str, function: str) -> Callable[..., Any]:
    """A function of `hornbeam.export`, imported when it is called."""
    return lambda *values, **options: getattr(importlib.import_module(f"hornbeam.export.{module}"), function)(
        *values, **options
    )


FORMATS: dict[str, Callable[..., str | bytes]] = {
    ".json": _exporter("json", "to_json"),
    ".onnx": lambda model: _exporter("onnx.model", "to_onnx")(model).SerializeToString(),
    ".py": _exporter("python.module", "to_python"),
    ".sql": lambda model, **options: _exporter("sql.query", "to_sql")(model, **options) + "\n",
}
"""By extension, what makes a file's content from a model."""
DRAWINGS = (".svg", ".png", ".pdf", ".html", ".dot")
_EXTENSIONS = " ".join([*DRAWINGS, *FORMATS])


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
@click.option(
    "--data",
    type=click.Path(exists=True, dir_okay=False, allow_dash=True),
    help="Rows with their true values, for a report's metrics or a picture's histograms.",
)
@click.option("--target", metavar="COLUMN", help="The true values in --data. By default the column fitted.")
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
      hornbeam export penguins.hb -o penguins.onnx
      hornbeam export penguins.hb -o score.sql --dialect postgresql --table penguins --keep id
    """
    from hornbeam.data.atomic import replace_file
    from hornbeam.model.file import read_model

    extension = Path(output).suffix.lower()
    drawing_flags = {name: flags.pop(name) for name in ("data", "target", "max_depth", "tree")}
    if extension not in (*FORMATS, *DRAWINGS):
        raise ValueError(f"{output} must end in one of: {_EXTENSIONS}")
    if extension != ".sql" and any(flags.values()):
        raise ValueError("--dialect, --table, --schema, --keep and --no-proba apply only to a .sql file.")
    if extension not in DRAWINGS and any(value is not None for value in drawing_flags.values()):
        raise ValueError(f"--data, --target, --max-depth and --tree apply only to: {' '.join(DRAWINGS)}")
    check_destination(output, model_file, *filter(None, [drawing_flags["data"]]))
    options = _sql_options(**flags) if extension == ".sql" else {}
    if extension in DRAWINGS:
        from hornbeam.cli.drawing import draw

        return draw(model_file, output, reading, **drawing_flags)
    content = FORMATS[extension](read_model(model_file)[0], **options)
    with replace_file(output) as file:
        file.write(content.encode() if isinstance(content, str) else content)


def _sql_options(
    dialect: str | None, table: str | None, schema: str | None, keep: tuple[str, ...], no_proba: bool
) -> dict[str, Any]:
    return {
        "table": [*filter(None, [schema]), table or "data"],
        "dialect": dialect or "duckdb",
        "keep": keep,
        "probabilities": not no_proba,
    }
