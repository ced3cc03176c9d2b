"""`hornbeam fit`."""

import functools
import json
import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

from hornbeam.cli.cluster import Cluster, cluster_flags, folder_argument
from hornbeam.cli.destination import check_destination
from hornbeam.cli.flag_values import typed_label
from hornbeam.cli.model_flags import model_flags
from hornbeam.cli.options import (
    Roles,
    event_flag,
    json_flag,
    keep_grown_flag,
    model_output_flag,
    note,
    note_saved,
    reading_flags,
    role_flags,
    validation_flag,
)
from hornbeam.cli.recipe import TREES, Recipe
from hornbeam.data.files.options import ReadOptions
from hornbeam.runtime.errors import ConstantModelWarning

if TYPE_CHECKING:
    from hornbeam.cli.assessment import Assessment
    from hornbeam.cli.training import Training
    from hornbeam.model.model import Model


@click.command()
@folder_argument
@role_flags
@model_output_flag
@click.option(
    "--leaves",
    metavar="N",
    type=click.IntRange(1),
    help="For a tree: prune it to at most this many leaves, in place of the size that scores best.",
)
@event_flag
@keep_grown_flag
@click.option("--no-score", is_flag=True, help="Skip the score, and the extra fits that it takes.")
@validation_flag
@json_flag
@cluster_flags
@reading_flags
@model_flags
def fit(
    data: str,
    roles: Roles,
    output: str | None,
    leaves: int | None,
    event: str | None,
    keep_grown: bool,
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
      hornbeam fit churn.csv --target left --event yes --leaves 10 -o churn.hb
      hornbeam fit policies.csv --target claims --exposure years
      hornbeam fit sales.xlsx --sheet 2024 --target revenue --ignore notes --max-depth 4
      hornbeam fit loans.csv --target repaid --cost-matrix no:yes=5 --monotonic-cst income=1
      hornbeam fit loans.csv --target repaid --model boosting --validation later.csv --early-stopping
      hornbeam fit visits.csv --target relapsed --group patient --weight days --json
      hornbeam fit trips/ --target tip --model boosting --workers 4 -o tips.hb
    """
    from hornbeam.cli.assessment import Assessment, assess
    from hornbeam.cli.column_notes import list_columns
    from hornbeam.cli.describe import describe
    from hornbeam.cli.model_rows import with_typed_event
    from hornbeam.cli.saved_tree import note_missed_size
    from hornbeam.cli.training_file import read_training
    from hornbeam.cli.validation_file import read_validation
    from hornbeam.learn.pruning.choice import prune_to_leaves

    files = cluster.files(data)
    check_destination(output, data, *map(str, files), validation)
    _check_flags(recipe, cluster, validation, bool(leaves or keep_grown))
    if leaves and recipe.model == "small":  # It searches within a size, which is then this one.
        recipe = replace(recipe, words={"max_leaf_nodes": (str(max(leaves, 2)),)} | recipe.words)
    if leaves:  # Then the size that pruning would choose is of no concern.
        warnings.simplefilter("ignore", ConstantModelWarning)
    say: Callable[[str], None] = functools.partial(click.echo, err=as_json)
    if cluster:
        from hornbeam.cli.folder_training import fit_folder

        training, estimator = fit_folder(files, roles, reading, recipe, cluster, say)
        held_out = {}
    else:
        training = read_training(data, roles, reading, recipe)
        held_out = read_validation(validation, training, reading) if validation else {}
        if event is not None:
            _check_event(event, training)
        estimator = training.estimator(recipe)
        if not as_json:
            click.echo(f"{list_columns(training)!r}\n\n{training.summary()}")
        if not no_score and "oob_score" not in recipe.words and _has_out_of_bag_rows(estimator, training):
            estimator.oob_score = True
        training.fit(estimator, **held_out)
    model = _remembering(with_typed_event(estimator.model_, event), training, reading)
    if leaves:
        pruned = prune_to_leaves(model, leaves)
        note_missed_size(model, pruned, leaves)
        model = pruned
    if output:  # Now, in case the score is not waited for.
        _save(model, output, recipe, keep_grown)
    found = Assessment()
    if cluster and not no_score:
        say("Score: none on a cluster. `hornbeam evaluate` measures held-out files.")
    elif not no_score:
        found = assess(model, training.estimator(recipe), training, leaves, **held_out)
    if found.importances is not None:
        history = replace(model.history, held_out_importances=found.importances)
        model = replace(model, history=history)
        if output and not model.is_one_tree:
            _save(model, output, recipe, keep_grown)
    if as_json:
        click.echo(json.dumps(_as_json(model, training, found, output), default=str))
        for failure in found.failures:
            note(f"Score: none. {failure}")
        return
    click.echo("\n\n".join(filter(None, [str(found), describe(model), found.cost_of_size()])))
    note_saved(output)


def _check_flags(recipe: Recipe, cluster: Cluster, validation: str | None, needs_one_tree: bool) -> None:
    if validation and cluster:
        raise ValueError(
            "--validation is not supported on a cluster. --early-stopping holds out rows itself."
        )
    if validation and recipe.model not in ("boosting", *TREES):
        raise ValueError(
            "--validation is for --model boosting, and for pruning a tree. `hornbeam evaluate` measures any "
            "model on a file."
        )
    if needs_one_tree and recipe.model not in TREES:
        raise ValueError(f"--leaves and --keep-grown are for a single tree: {', '.join(TREES)}.")


def _check_event(word: str, training: "Training") -> None:
    """Before the fit, which may be long."""
    labels = training.labels
    if not labels:
        raise ValueError(f"--event names a class, but {training.y.name!r} is a number to predict.")
    if typed_label(word, labels) is None:
        raise ValueError(f"--event is {word!r}, but the classes are {labels[:20]}.")


def _remembering(model: "Model", training: "Training", reading: ReadOptions) -> "Model":
    """With how its file was read, so that other files are read alike."""
    schema = replace(model.schema, missing=tuple(reading.missing), lower=tuple(reading.lower))
    return replace(model, schema=schema, history=replace(model.history, roles=training.roles or None))


def _save(model: "Model", path: str, recipe: Recipe, keep_grown: bool) -> None:
    """Each training row's out-of-bag prediction is kept only if it was asked for."""
    history = model.history if "oob_score" in recipe.words else replace(model.history, oob_values=None)
    replace(model, history=history).save(path, keep_grown)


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
        "leaves": model.ensemble.n_leaves,
        **found.as_json(),
        "importances": importances and dict(zip(model.schema.names, importances, strict=True)),
        "saved": output,
    }


def _has_out_of_bag_rows(estimator: Any, training: "Training") -> bool:
    """On a table with copies, asking for the figures would change the model, and --no-score must not."""
    bootstraps = hasattr(estimator, "oob_score") and bool(getattr(estimator, "bootstrap", False))
    return bootstraps and training.copies is None
