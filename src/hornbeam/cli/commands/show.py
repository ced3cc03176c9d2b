"""`hornbeam show`."""

import sys

import click

from hornbeam.cli.options import model_argument


@click.command()
@model_argument
@click.option("--max-depth", metavar="N", type=click.IntRange(1), help="Print a tree down to this depth.")
@click.option("--full", is_flag=True, help="Print all of a tree, however large.")
@click.option("--rules", is_flag=True, help="Print a tree as one if-then rule for each leaf.")
@click.option("--columns", is_flag=True, help="List the columns that the model needs, and their kinds.")
def show(model_file: str, max_depth: int | None, full: bool, rules: bool, columns: bool) -> None:
    """Print a saved tree, or an ensemble's main columns.

    \b
    Examples:
      hornbeam show penguins.hb
      hornbeam show penguins.hb --rules
      hornbeam show flights.hb --max-depth 3
    """
    from hornbeam.cli.describe import describe
    from hornbeam.estimators.saving import load
    from hornbeam.export.listing import Listing

    estimator = load(model_file)
    if columns:
        click.echo(repr(Listing({"column": c.name, "kind": c.kind} for c in estimator.model_.schema.columns)))
    elif rules:
        if not hasattr(estimator, "get_n_leaves"):
            raise ValueError("--rules needs a single tree. For an ensemble, use `hornbeam explain`.")
        click.echo(repr(estimator.rules()))
    else:
        click.echo(describe(estimator, sys.maxsize if full else max_depth))
