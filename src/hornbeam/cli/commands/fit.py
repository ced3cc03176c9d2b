"""`hornbeam fit`."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

from hornbeam.cli.cluster import Cluster, cluster_flags, folder_argument
from hornbeam.cli.destination import check_destination
from hornbeam.cli.options import Roles, note, reading_flags, role_flags
from hornbeam.cli.recipe import Recipe, model_flags
from hornbeam.data.files.options import ReadOptions
from hornbeam.runtime.errors import InputError

if TYPE_CHECKING:
    from hornbeam.cli.training import Training


@click.command()
@folder_argument
@role_flags
@click.option("-o", "--output", metavar="MODEL", type=click.Path(dir_okay=False), help="Save the model.")
@click.option("--no-score", is_flag=True, help="Skip the score, and the extra fits that it takes.")
@click.option(
    "--validation",
    metavar="FILE",
    type=click.Path(exists=True, dir_okay=False),
    help="For boosting: rows to measure the loss on after each round, and for --early-stopping to go by.",
)
@cluster_flags
@reading_flags
@model_flags
def fit(
    data: str,
    roles: Roles,
    output: str | None,
    no_score: bool,
    validation: str | None,
    cluster: Cluster,
    reading: ReadOptions,
    recipe: Recipe,
) -> None:
    """Fit a model to a table, score it and print it.

    DATA is a CSV, Excel, Parquet, Arrow, JSON lines or ARFF file, or - for standard input.

    \b
    Examples:
      hornbeam fit penguins.csv --target species -o penguins.hb
      hornbeam fit sales.xlsx --sheet 2024 --target revenue --ignore notes --max-depth 4
      hornbeam fit loans.csv --target repaid --cost-matrix no:yes=5 --monotonic-cst income=1
      hornbeam fit loans.csv --target repaid --model boosting --validation later.csv --early-stopping
      hornbeam fit trips/ --target tip --model boosting --workers 4 -o tips.hb
    """
    from hornbeam.cli.describe import describe

    files = cluster.files(data)
    check_destination(output, data, *map(str, files), *filter(None, [validation]))
    if validation and cluster:
        raise ValueError(
            "--validation is not supported on a cluster. --early-stopping holds out rows itself."
        )
    if validation and recipe.model != "boosting":
        raise ValueError(
            "--validation is for --model boosting. `hornbeam evaluate` measures any model on a file."
        )
    if cluster:
        from hornbeam.cli.folder_training import fit_folder

        estimator, score = fit_folder(files, roles, reading, recipe, cluster), None
    else:
        estimator, score = _fit_here(data, roles, no_score, validation, reading, recipe)
    if output:
        schema = replace(estimator.model_.schema, missing=tuple(reading.missing), lower=tuple(reading.lower))
        replace(estimator.model_, schema=schema).save(output)
    if not no_score:
        click.echo(
            score() if score else "Score: none on a cluster. `hornbeam evaluate` measures held-out files."
        )
    click.echo(f"\n{describe(estimator)}")
    note(f"Saved {output}." if output else "The model was not saved: -o FILE saves it.")


def _fit_here(
    data: str, roles: Roles, no_score: bool, validation: str | None, reading: ReadOptions, recipe: Recipe
) -> tuple[Any, Callable[[], str]]:
    """The estimator, and how to score it once it has been saved."""
    from hornbeam.cli.training import read_training

    training = read_training(data, roles, reading, recipe)
    estimator = training.estimator(recipe)
    held_out = _held_out(validation, training, reading) if validation else {}
    click.echo(f"{training.columns()!r}\n\n{training.summary()}")
    if not no_score and "oob_score" not in recipe.words and _has_out_of_bag_rows(estimator):
        estimator.oob_score = True
    with training.reworded():
        estimator.fit(training.X, training.y, **held_out)
    return estimator, lambda: _score(estimator, training, recipe, held_out)


def _held_out(path: str, training: "Training", reading: ReadOptions) -> dict[str, Any]:
    from hornbeam.cli.training import read_validation

    try:
        X, y = read_validation(path, training, reading)
    except ValueError as error:
        raise InputError("{path}: {error}", path=path, error=error) from None
    return {"X_val": X, "y_val": y}


def _has_out_of_bag_rows(estimator: Any) -> bool:
    return hasattr(estimator, "oob_score") and bool(getattr(estimator, "bootstrap", False))


def _score(fitted: Any, training: "Training", recipe: Recipe, held_out: dict[str, Any]) -> str:
    from hornbeam.cli.trial import Trial
    from hornbeam.explain.metrics import in_words

    classify = training.task == "classification"
    if math.isfinite(out_of_bag := getattr(fitted, "oob_score_", math.nan)):
        how, metrics = "out-of-bag rows", {"accuracy" if classify else "r2": out_of_bag}
    else:
        try:
            trial = Trial.affordable(training)
            how, metrics = trial.description, trial.score(training.estimator(recipe), **held_out)
        except ValueError as error:  # Part of a table can be unfit to learn from, although all of it was not.
            return f"Score: none. {error}"
    text = f"Score ({how}): {', '.join(' '.join(pair) for pair in in_words(metrics))}."
    if classify:
        commonest = int(training.y.unique_counts().to_numpy().max()) / len(training.y)
        text += f"\nAlways predicting the commonest class has accuracy {commonest:.4f}."
    return text
