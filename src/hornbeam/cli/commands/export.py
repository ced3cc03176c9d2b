"""`hornbeam export`."""

import importlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from hornbeam.cli.destination import check_destination
from hornbeam.cli.options import model_argument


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


@click.command()
@model_argument
@click.option(
    "-o",
    "--output",
    required=True,
    type=click.Path(dir_okay=False),
    help=f"The file, whose extension chooses the format: {' '.join(FORMATS)}",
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
def export(model_file: str, output: str, **sql_flags: Any) -> None:
    """Write a model for another language or tool.

    \b
    Examples:
      hornbeam export penguins.hb -o penguins.onnx
      hornbeam export penguins.hb -o score.sql --dialect postgresql --table penguins --keep id
    """
    from hornbeam.data.atomic import replace_file
    from hornbeam.model.file import read_model

    extension = Path(output).suffix.lower()
    if extension not in FORMATS:
        raise ValueError(f"{output} must end in one of: {' '.join(FORMATS)}")
    if extension != ".sql" and any(sql_flags.values()):
        raise ValueError("--dialect, --table, --schema, --keep and --no-proba apply only to a .sql file.")
    check_destination(output, model_file)
    options = _sql_options(**sql_flags) if extension == ".sql" else {}
    try:
        content = FORMATS[extension](read_model(model_file)[0], **options)
    except ImportError as error:  # An extra is not installed.
        raise click.ClickException(str(error)) from error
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
