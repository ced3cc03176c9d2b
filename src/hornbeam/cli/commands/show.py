"""`hornbeam show`."""

import sys

import click

from hornbeam.cli.options import model_argument


@click.command()
@model_argument
@click.option("--max-depth", metavar="N", type=click.IntRange(1), help="Print a tree down to this depth.")
@click.option("--full", is_flag=True, help="Print all of a tree, however large.")
@click.option("--rules", is_flag=True, help="Print a tree as one if-then rule for each leaf.")
@click.option(
    "--complete", is_flag=True, help="Print rules that also say where missing and unseen values go."
)
@click.option("--columns", is_flag=True, help="List the columns that the model needs, and their kinds.")
@click.option("--tree", metavar="N", type=click.IntRange(0), help="Print this tree of an ensemble, from 0.")
def show(
    model_file: str,
    tree: int | None,
    max_depth: int | None,
    full: bool,
    rules: bool,
    complete: bool,
    columns: bool,
) -> None:
    """Print a saved tree, or an ensemble's error curve and main columns.

    \b
    Examples:
      hornbeam show penguins.hb
      hornbeam show penguins.hb --rules
      hornbeam show flights.hb --max-depth 3
      hornbeam show forest.hb --tree 0
    """
    from hornbeam.cli.describe import describe, describe_member
    from hornbeam.export.listing import Listing
    from hornbeam.model.model import Model

    model = Model.load(model_file)
    rules = rules or complete
    n_trees = len(model.ensemble.trees)
    depth = sys.maxsize if full else max_depth
    if tree is not None and tree >= n_trees:
        raise ValueError(f"--tree must be from 0 to {n_trees - 1}, not {tree}.")
    if tree is None and (rules or depth) and not model.is_one_tree:
        raise ValueError("--rules, --max-depth and --full need a single tree: choose one with --tree.")
    if columns:
        click.echo(repr(Listing({"column": c.name, "kind": c.kind} for c in model.schema.columns)))
    elif rules:
        click.echo(repr(model.rules(complete=complete, tree=tree or 0)))
    elif tree is None:
        click.echo(describe(model, depth))
    else:
        click.echo(describe_member(model.member(tree), tree, n_trees, depth))
