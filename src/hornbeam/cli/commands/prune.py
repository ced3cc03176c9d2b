"""`hornbeam prune`."""

import click

from hornbeam.cli.destination import check_destination
from hornbeam.cli.options import keep_grown_flag, model_argument, model_output_flag


@click.command()
@model_argument
@click.option("--leaves", metavar="N", type=click.IntRange(1), help="Keep at most this many leaves.")
@click.option("--alpha", type=click.FloatRange(0), help="Keep the splits that are worth more than this.")
@model_output_flag
@keep_grown_flag
def prune(
    model_file: str, leaves: int | None, alpha: float | None, output: str | None, keep_grown: bool
) -> None:
    """Cut a saved tree back or, with no size given, list its sizes.

    A tree that was saved with --keep-grown can also be made larger.

    \b
    Examples:
      hornbeam prune churn.hb
      hornbeam prune churn.hb --leaves 10 -o ten.hb
    """
    if leaves is not None and alpha is not None:
        raise click.UsageError("Give --leaves or --alpha, not both.")
    if leaves is None and alpha is None and output:
        raise click.UsageError("Give --leaves or --alpha. Without -o, the sizes are listed.")
    check_destination(output)
    from hornbeam.cli.saved_tree import load_tree, note_missed_size, show_and_save
    from hornbeam.explain.curves import pruning_table
    from hornbeam.learn.pruning.choice import prune_at_alpha, prune_to_leaves

    model = load_tree(model_file, "prune")
    if leaves is not None:
        pruned = prune_to_leaves(model, leaves)
        note_missed_size(model, pruned, leaves)
        show_and_save(pruned, output, keep_grown)
    elif alpha is not None:
        show_and_save(prune_at_alpha(model, alpha), output, keep_grown)
    else:
        click.echo(repr(pruning_table(model)))
