"""`hornbeam edit`."""

from typing import Any

import click

from hornbeam.cli.destination import check_destination
from hornbeam.cli.options import (
    exposure_flag,
    flag_name,
    flags_given,
    model_argument,
    model_output_flag,
    optional_data_argument,
    reading_flags,
    target_flag,
)
from hornbeam.data.files.options import ReadOptions

_TAKES = {
    "show": (),
    "candidates": ("node",),
    "split": ("node", "at", "output"),
    "grow": ("node", "exclude", "output"),
    "collapse": ("node", "output"),
    "round_thresholds": ("exclude", "output"),
    "refit": ("output",),
    "stability": ("leaves", "exclude"),
}
"""Each action, and the flags that go with it. The first two have no flag of their own."""


@click.command()
@model_argument
@optional_data_argument
@click.option(
    "--node",
    metavar="N",
    type=int,
    help="A node's number, as `hornbeam edit MODEL` prints it. The root is 0.",
)
@click.option("--split", metavar="COLUMN", help="Make the node a split of this column, over leaves.")
@click.option(
    "--at",
    metavar="VALUE",
    multiple=True,
    help="For --split: a threshold, or categories as A,B. An empty one is a missing value. By default the best.",
)
@click.option("--grow", is_flag=True, help="Grow and prune the node again.")
@click.option("--collapse", is_flag=True, help="Make the node a leaf. This needs no DATA.")
@click.option(
    "--round-thresholds",
    metavar="DIGITS",
    type=click.IntRange(1),
    help="Round every threshold to so many significant digits.",
)
@click.option(
    "--exclude",
    metavar="COLUMN",
    multiple=True,
    help="For --grow, --round-thresholds and --stability: leave a column out. Can be repeated.",
)
@click.option("--refit", is_flag=True, help="Keep the tests, and take the counts and values from DATA.")
@click.option("--stability", is_flag=True, help="Say how often fits on resampled rows choose the same.")
@click.option(
    "--leaves", metavar="N", type=click.IntRange(1), help="For --stability: prune each fit to this size."
)
@model_output_flag
@target_flag
@exposure_flag
@click.option("--weight", metavar="COLUMN", help="Each row's weight. By default the column that the fit had.")
@reading_flags
def edit(
    model_file: str,
    data: str | None,
    target: str | None,
    exposure: str | None,
    weight: str | None,
    reading: ReadOptions,
    **flags: Any,
) -> None:
    """Change a saved tree by hand or, with only --node, list that node's best splits.

    With no flag, the tree is printed with its nodes' numbers.
    DATA is usually the table that the tree was fitted on. The edited tree takes all its counts from it.

    \b
    Examples:
      hornbeam edit churn.hb churn.csv --node 4
      hornbeam edit churn.hb churn.csv --node 4 --split age --at 30 -o edited.hb
      hornbeam edit churn.hb churn.csv --node 0 --grow --exclude region -o edited.hb
      hornbeam edit churn.hb churn.csv --round-thresholds 2 -o rounded.hb
    """
    action = _action(flags)
    if data is None and action not in ("show", "collapse"):
        raise click.UsageError(
            "Give DATA, the table to count the tree's rows in. Only --collapse needs none."
        )
    check_destination(flags["output"], data)
    from hornbeam.cli.describe import describe
    from hornbeam.cli.labelled_rows import read_labelled
    from hornbeam.cli.model_rows import exposure_role
    from hornbeam.cli.saved_tree import load_tree, show_and_save
    from hornbeam.learn.editing.edits import collapse

    model = load_tree(model_file, "edit")
    if action == "show":
        click.echo(describe(model, number_splits=True))
        return
    if action == "collapse":
        show_and_save(collapse(model, flags["node"]), flags["output"])
        return
    from hornbeam.cli.editing import apply_action  # It loads scikit-learn.

    assert data is not None
    roles = (
        (model.history.roles or {}) | exposure_role(model, exposure) | ({"weight": weight} if weight else {})
    )
    if action not in ("grow", "stability"):  # Only these hold rows out.
        roles.pop("group", None)
    rows = read_labelled(model, data, target, reading, roles, needs_target=True)
    result = apply_action(action, flags, model, rows, reading)
    if "output" in _TAKES[action]:
        show_and_save(result.model_, flags["output"])
    else:
        click.echo(repr(result) or "No column splits the rows at that node.")


def _action(flags: dict[str, Any]) -> str:
    given = flags_given(flags)
    action, *others = [name for name in given if name in _TAKES] or ["candidates" if given else "show"]
    if others:
        raise click.UsageError(f"Give {flag_name(action)} or {flag_name(others[0])}, not both.")
    for name in given:
        if name != action and name not in _TAKES[action]:
            taking = (flag_name(other) for other, names in _TAKES.items() if name in names and other in flags)
            raise click.UsageError(f"{flag_name(name)} goes only with: {', '.join(taking)}.")
    if "node" in _TAKES[action] and "node" not in given:
        raise click.UsageError(
            "Choose a node with --node. The root is 0, and `hornbeam edit MODEL` shows the others."
        )
    return action
