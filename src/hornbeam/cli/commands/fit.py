"""`hornbeam fit`."""

import functools
import json
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

from hornbeam.cli.cluster import Cluster, cluster_flags, folder_argument
from hornbeam.cli.destination import check_destination
from hornbeam.cli.options import Roles, json_flag, note, reading_flags, role_flags
from hornbeam.cli.recipe import Recipe, model_flags
from hornbeam.data.files.options import ReadOptions
from hornbeam.runtime.errors import InputError

if TYPE_CHECKING:
    from hornbeam.cli.assessment import Assessment
    from hornbeam.cli.training import Training
    from hornbeam.model.model import Model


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
@json_flag
@cluster_flags
@reading_flags
@model_flags
def fit(
    data: str,
    roles: Roles,
    output: str | None,
    no_score: bool,
    validation: str | None,
    as_json: bool,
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
      hornbeam fit visits.csv --target relapsed --group patient --weight days --json
      hornbeam fit trips/ --target tip --model boosting --workers 4 -o tips.hb
    """
    from hornbeam.cli.assessment import Assessment, assess
    from hornbeam.cli.describe import describe
    from hornbeam.cli.training import read_training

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
    say: Callable[[str], None] = functools.partial(click.echo, err=as_json)
    if cluster:
        from hornbeam.cli.folder_training import fit_folder

        training, estimator = fit_folder(files, roles, reading, recipe, cluster, say)
        held_out = {}
    else:
        training = read_training(data, roles, reading, recipe)
        held_out = _held_out(validation, training, reading) if validation else {}
        estimator = training.estimator(recipe)
        if not as_json:
            click.echo(f"{training.columns()!r}\n\n{training.summary()}")
        if not no_score and "oob_score" not in recipe.words and _has_out_of_bag_rows(estimator):
            estimator.oob_score = True
        training.fit(estimator, **held_out)
    model = estimator.model_
    if output:  # Now, in case the score is not waited for.
        _save(model, output, reading, recipe)
    found = Assessment()
    if cluster and not no_score:
        say("Score: none on a cluster. `hornbeam evaluate` measures held-out files.")
    elif not no_score:
        found = assess(model, training.estimator(recipe), training, **held_out)
    if found.importances is not None:
        history = replace(model.history, held_out_importances=found.importances)
        model = estimator.model_ = replace(model, history=history)
        if output and not model.is_one_tree:
            _save(model, output, reading, recipe)
    if as_json:
        click.echo(json.dumps(_as_json(model, training, found, output), default=str))
        for failure in found.failures:
            note(f"Score: none. {failure}")
        return
    click.echo("\n\n".join(filter(None, [str(found), describe(estimator), found.cost_of_size()])))
    note(f"Saved {output}." if output else "The model was not saved: -o FILE saves it.")


def _save(model: "Model", path: str, reading: ReadOptions, recipe: Recipe) -> None:
    """With how its file was read. Each training row's out-of-bag prediction is kept only if it was asked for."""
    schema = replace(model.schema, missing=tuple(reading.missing), lower=tuple(reading.lower))
    history = model.history if "oob_score" in recipe.words else replace(model.history, oob_values=None)
    replace(model, schema=schema, history=history).save(path)


def _as_json(model: "Model", training: "Training", found: "Assessment", output: str | None) -> dict[str, Any]:
    importances = None if found.importances is None else found.importances.tolist()
    return {
        "model": model.name,
        "target": training.y.name,
        "task": training.task,
        "columns": model.schema.names,
        "left_out": list(training.left_out),
        "why_left_out": training.left_out,
        "trees": len(model.ensemble.trees),
        "leaves": sum(tree.n_leaves for tree in model.ensemble.trees),
        **found.as_json(),
        "importances": importances and dict(zip(model.schema.names, importances, strict=True)),
        "saved": output,
    }


def _held_out(path: str, training: "Training", reading: ReadOptions) -> dict[str, Any]:
    from hornbeam.cli.training import read_validation

    try:
        X, y = read_validation(path, training, reading)
    except ValueError as error:
        raise InputError("{path}: {error}", path=path, error=error) from None
    return {"X_val": X, "y_val": y}


def _has_out_of_bag_rows(estimator: Any) -> bool:
    return hasattr(estimator, "oob_score") and bool(getattr(estimator, "bootstrap", False))
