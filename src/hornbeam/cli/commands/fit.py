"""`hornbeam fit`."""

import math
from typing import TYPE_CHECKING, Any

import click

from hornbeam.cli.destination import check_destination
from hornbeam.cli.models import Recipe, model_flags
from hornbeam.cli.options import Roles, data_argument, note, reading_flags, role_flags
from hornbeam.data.files.options import ReadOptions

if TYPE_CHECKING:
    from hornbeam.cli.training import Training


@click.command()
@data_argument
@role_flags
@click.option("-o", "--output", metavar="MODEL", type=click.Path(dir_okay=False), help="Save the model.")
@click.option("--no-score", is_flag=True, help="Skip the score, and the extra fits that it takes.")
@reading_flags
@model_flags
def fit(
    data: str, roles: Roles, output: str | None, no_score: bool, reading: ReadOptions, recipe: Recipe
) -> None:
    """Fit a model to a table, score it and print it.

    DATA is a CSV, TSV, Parquet or xlsx file, or - for standard input.

    \b
    Examples:
      hornbeam fit penguins.csv --target species -o penguins.hb
      hornbeam fit sales.xlsx --sheet 2024 --target revenue --ignore notes --max-depth 4
      hornbeam fit loans.csv --target repaid --cost-matrix no:yes=5 --monotonic-cst income=1
    """
    from hornbeam.cli.describe import describe
    from hornbeam.cli.training import read_training

    check_destination(output, data)
    training = read_training(data, roles, reading, recipe)
    estimator = training.estimator(recipe)
    click.echo(f"{training.columns()!r}\n\n{training.summary()}")
    if not no_score and "oob_score" not in recipe.words and _has_out_of_bag_rows(estimator):
        estimator.oob_score = True
    estimator.fit(training.X, training.y)
    if output:
        estimator.save(output)
    if not no_score:
        click.echo(_score(estimator, training, recipe))
    click.echo(f"\n{describe(estimator)}")
    note(f"Saved {output}." if output else "The model was not saved: -o FILE saves it.")


def _has_out_of_bag_rows(estimator: Any) -> bool:
    return hasattr(estimator, "oob_score") and bool(getattr(estimator, "bootstrap", False))


def _score(fitted: Any, training: "Training", recipe: Recipe) -> str:
    from hornbeam.cli.metrics import in_words
    from hornbeam.cli.validation import Trial

    classify = training.task == "classification"
    if math.isfinite(out_of_bag := getattr(fitted, "oob_score_", math.nan)):
        how, metrics = "out-of-bag rows", {"accuracy" if classify else "r2": out_of_bag}
    else:
        try:
            trial = Trial.affordable(training)
            how, metrics = trial.description, trial.score(training.estimator(recipe))
        except ValueError as error:  # Part of a table can be unfit to learn from, although all of it was not.
            return f"Score: none. {error}"
    text = f"Score ({how}): {', '.join(' '.join(pair) for pair in in_words(metrics))}."
    if classify:
        commonest = int(training.y.unique_counts().to_numpy().max()) / len(training.y)
        text += f"\nAlways predicting the commonest class has accuracy {commonest:.4f}."
    return text
