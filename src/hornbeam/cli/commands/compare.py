"""`hornbeam compare`."""

import contextlib
import json
import time
from typing import TYPE_CHECKING, Any

import click

from hornbeam.cli.options import Roles, data_argument, json_flag, note, reading_flags, role_flags
from hornbeam.cli.recipe import Recipe
from hornbeam.data.files.options import ReadOptions
from hornbeam.parameters.catalogue import MODELS

if TYPE_CHECKING:
    from hornbeam.cli.trial import Trial

_ROWS_TO_WARM_UP = 50


@click.command()
@data_argument
@role_flags
@click.option(
    "--model",
    "models",
    type=click.Choice(list(MODELS)),
    multiple=True,
    help="Only this kind. Can be repeated.",
)
@click.option(
    "--folds", metavar="N", type=click.IntRange(2), default=5, show_default=True, help="How many folds."
)
@json_flag
@reading_flags
def compare(
    data: str, roles: Roles, models: tuple[str, ...], folds: int, as_json: bool, reading: ReadOptions
) -> None:
    """Rank every kind of model on the same folds.

    Each has its default parameters. The time is that of fitting and predicting all the folds.

    \b
    Examples:
      hornbeam compare penguins.csv --target species
      hornbeam compare houses.csv --target price --model cart --model tree --json
    """
    from hornbeam.cli.training import read_training
    from hornbeam.cli.trial import Trial
    from hornbeam.explain.metrics import in_words
    from hornbeam.export.listing import Listing

    training = read_training(data, roles, reading)
    for name, why in training.left_out.items():
        note(f"{name!r} is left out: {why}.")
    kinds = models or [model for model, tasks in MODELS.items() if training.task in tasks]
    estimators = {model: training.estimator(Recipe(model)) for model in kinds}
    trial = Trial.cross_validation(training, folds)
    results = [result for model in estimators if (result := _try(model, estimators[model], trial))]
    if not results:
        raise ValueError("No model could be fitted.")
    results.sort(key=lambda result: -result["accuracy"] if "accuracy" in result else result["rmse"])
    if as_json:
        about = {"target": training.y.name, "task": training.task, "rows": len(training.y)}
        click.echo(json.dumps(about | {"folds": len(trial.folds), "models": results}))
        return
    table = Listing(
        {"model": r["model"], **dict(in_words(r)), "seconds": f"{r['seconds']:.2f}"} for r in results
    )
    click.echo(f"{training.summary()}\nScores from {trial.description}, best first.\n\n{table!r}")


def _try(model: str, estimator: Any, trial: "Trial") -> dict[str, Any] | None:
    X, y = trial.training.X[:_ROWS_TO_WARM_UP], trial.training.y[:_ROWS_TO_WARM_UP]
    with contextlib.suppress(ValueError):  # So that the first model's time does not include loading kernels.
        trial.training.estimator(Recipe(model)).fit(X, y).predict(X)
    start = time.perf_counter()
    try:
        metrics = trial.score(estimator)
    except ValueError as error:
        note(f"{model} could not be fitted: {error}")
        return None
    return {"model": model, **metrics, "seconds": time.perf_counter() - start}
