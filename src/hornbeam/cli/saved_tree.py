"""What the commands that work on one saved tree have in common."""

import click

from hornbeam.cli.describe import describe
from hornbeam.cli.options import note, note_saved
from hornbeam.export.wording import counted
from hornbeam.learn.pruning.choice import pruning_columns
from hornbeam.model.model import Model


def load_tree(path: str, command: str) -> Model:
    model = Model.load(path)
    if not model.is_one_tree:
        trees = counted(len(model.ensemble.trees), "tree")
        raise ValueError(
            f"`hornbeam {command}` needs a single tree, but {path} holds an ensemble of {trees}."
        )
    return model


def show_and_save(model: Model, output: str | None, keep_grown: bool = False) -> None:
    if output:
        model.save(output, keep_grown)
    click.echo(describe(model, number_splits=True))
    note_saved(output)


def note_missed_size(unpruned: Model, pruned: Model, leaves: int) -> None:
    """Pruning takes out whole subtrees, so some sizes are passed over."""
    reached = pruned.ensemble.trees[0].n_leaves
    if reached < leaves:
        larger = [size for size in pruning_columns(unpruned)["leaves"].tolist() if size > leaves]
        nearest = (
            f"the nearest have {reached:,} and {min(larger):,}" if larger else f"the largest has {reached:,}"
        )
        note(f"No pruned tree has {leaves:,} leaves: {nearest}.")
