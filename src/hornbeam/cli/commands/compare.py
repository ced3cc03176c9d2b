"""`hornbeam compare`."""

import contextlib
import json
import time
import warnings
from typing import TYPE_CHECKING, Any

import click

from hornbeam.cli.options import Roles, data_argument, json_flag, note, reading_flags, role_flags
from hornbeam.cli.recipe import Recipe
from hornbeam.data.files.options import ReadOptions
from hornbeam.parameters.catalogue import MODELS

if TYPE_CHECKING:
    from hornbeam.cli.held_out import HeldOut
    from hornbeam.cli.training import Training

_ROWS_TO_WARM_UP = 50
_LOSSES = ("log_loss", "rmse", "mean_deviance")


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
    """Rank every kind of model on the same folds, by log loss, RMSE or deviance.

    Each has its default parameters. The time is that of fitting and predicting all the folds.

    \b
    Examples:
      hornbeam compare penguins.csv --target species
      hornbeam compare houses.csv --target price --model cart --model tree --json
    """
    from hornbeam.cli import held_out
    from hornbeam.cli.scores import named
    from hornbeam.cli.training_file import read_training

    training = read_training(data, roles, reading)
    for name, why in training.left_out.items():
        note(f"{name!r} is left out: {why}.")
    kinds = models or [model for model in MODELS if _suits(model, training)]
    estimators = {model: training.estimator(Recipe(model)) for model in kinds}
    ways = held_out.asked_for(training, folds)
    with contextlib.suppress(ValueError):  # Then each model says why it cannot be fitted.
        ways += held_out.also_worth_a_score(training, _fit_quietly(Recipe("cart"), training).model_, folds)
    rankings = [_rank(estimators, training, way) for way in ways]
    if not rankings[0]:
        raise ValueError("No model could be fitted.")
    if as_json:
        first, *others = (
            {
                "held_out": way.kind,
                "column": way.column,
                "folds": len(way.folds),
                "models": list(map(named, ranking)),
            }
            for way, ranking in zip(ways, rankings, strict=True)
        )
        about = {"target": training.y.name, "task": training.task, "rows": len(training.y)}
        click.echo(json.dumps(about | first | {"other_rankings": others}))
        return
    click.echo(training.summary())
    click.echo("\n\n".join(map(_as_text, ways, rankings)))


def _suits(model: str, training: "Training") -> bool:
    from hornbeam.cli.training import takes

    if training.task not in MODELS[model]:
        return False
    return all(takes(Recipe(model).build(training.task), role) for role in training.shifts)


def _rank(estimators: dict[str, Any], training: "Training", way: "HeldOut") -> list[dict[str, Any]]:
    """By log loss, since with a rare event the most accurate model may be one that never predicts it."""
    from hornbeam.cli.scores import FoldModels

    results = []
    for model, estimator in estimators.items():
        # A small fit first, so that the model's time does not include loading kernels.
        with contextlib.suppress(ValueError):
            few = training.take(way.folds[0][0][:_ROWS_TO_WARM_UP])
            _fit_quietly(Recipe(model), few).predict(few.X)
        start = time.perf_counter()
        try:
            figures = FoldModels(estimator, training, way).figures()
        except ValueError as error:
            note(f"{model} could not be fitted: {error}")
            continue
        results.append({"model": model, **figures, "seconds": time.perf_counter() - start})
    return sorted(results, key=lambda result: next(result[loss] for loss in _LOSSES if loss in result))


def _fit_quietly(recipe: Recipe, training: "Training") -> Any:
    with warnings.catch_warnings(action="ignore"):
        return training.fit(training.estimator(recipe))


def _as_text(way: "HeldOut", ranking: list[dict[str, Any]]) -> str:
    from hornbeam.explain.metrics import in_words
    from hornbeam.export.listing import Listing

    table = Listing(
        {"model": r["model"], **dict(in_words(r)), "seconds": f"{r['seconds']:.2f}"} for r in ranking
    )
    return f"Scores{way.purpose} from {way.description}, best first.\n\n{table!r}"
