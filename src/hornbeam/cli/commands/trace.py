"""`hornbeam trace`."""

import inspect
from typing import Any

import click

from hornbeam.cli.destination import check_destination
from hornbeam.cli.model_flags import model_flags
from hornbeam.cli.options import (
    Roles,
    data_argument,
    flag_name,
    note,
    reading_flags,
    role_flags,
    validation_flag,
)
from hornbeam.cli.recipe import TREES, Recipe
from hornbeam.data.files.options import ReadOptions

_COUNT = click.IntRange(1)


@click.command()
@data_argument
@role_flags
@click.option("--max-nodes", metavar="N", type=_COUNT, help="Show this many nodes, and pruning steps.")
@click.option("--max-candidates", metavar="N", type=_COUNT, help="Show this many columns at each node.")
@click.option("--max-rounds", metavar="N", type=_COUNT, help="For AdaBoost: show this many rounds in full.")
@click.option("--max-rows", metavar="N", type=_COUNT, help="For AdaBoost: list this many rows in a round.")
@click.option("--decimals", metavar="N", type=click.IntRange(1, 17), help="Show this many decimals.")
@click.option(
    "-o", "--output", metavar="FILE", type=click.Path(dir_okay=False), help="Write text, or HTML to .html."
)
@validation_flag
@reading_flags
@model_flags
def trace(
    data: str,
    roles: Roles,
    output: str | None,
    validation: str | None,
    reading: ReadOptions,
    recipe: Recipe,
    **view: int | None,
) -> None:
    """Show how a tree is grown and pruned, or AdaBoost's rounds.

    \b
    Examples:
      hornbeam trace loans.csv --target repaid --model id3
      hornbeam trace penguins.csv --target species --model c45 --decimals 3 -o working.html
      hornbeam trace penguins.csv --target sex --model adaboost --n-estimators 3
    """
    from hornbeam.cli.training_file import read_training
    from hornbeam.cli.validation_file import read_validation
    from hornbeam.data.atomic import replace_file

    check_destination(output, data, validation)
    training = read_training(data, roles, reading, recipe)
    estimator = training.estimator(recipe)
    if not hasattr(estimator, "trace"):
        raise ValueError(f"--model {recipe.model} has no trace. These do: {', '.join(TREES)} and adaboost.")
    options: dict[str, Any] = {name: count for name, count in view.items() if count}
    taken = inspect.signature(estimator.trace).parameters
    if foreign := [name for name in options if name not in taken]:
        raise ValueError(f"{flag_name(foreign[0])} does not apply to --model {recipe.model}.")
    if validation and "X_val" not in taken:
        raise ValueError(f"--validation does not apply to --model {recipe.model}.")
    if validation:
        options |= read_validation(validation, training, reading)
    if "row_numbers" in taken:
        options["row_numbers"] = training.row_numbers
    note(training.summary())
    for name, why in training.left_out.items():
        note(f"Left out {name!r}: {why}.")
    with training.reworded():
        working = estimator.trace(**training.arguments(estimator.trace), **options)
    if output is None:
        click.echo(str(working))
        return
    with replace_file(output) as file:
        file.write(
            (working.to_html() if output.lower().endswith((".html", ".htm")) else f"{working}\n").encode()
        )
    note(f"Wrote {output}.")
