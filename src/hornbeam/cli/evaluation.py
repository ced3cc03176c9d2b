"""A saved model's predictions for a file, set against the true values."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from hornbeam.cli.cluster import Cluster
from hornbeam.cli.errors import reworded
from hornbeam.cli.folder_scoring import collect
from hornbeam.cli.model_rows import exposure_role, offset_role, read_rows, target_column
from hornbeam.data.files.options import ReadOptions
from hornbeam.data.schema import Column
from hornbeam.explain import metrics
from hornbeam.explain.worksheet import Figure
from hornbeam.export.listing import Listing
from hornbeam.export.wording import counted
from hornbeam.model.conditions import printable
from hornbeam.model.given_rows import read_given_exposure, target_outputs
from hornbeam.model.model import Model

_MOST_CLASSES_IN_A_MATRIX = 30
_MOST_NEW_LABELS = 1000


class _Scored(NamedTuple):
    """The rows of a batch that have a true value."""

    truth: pl.Series
    values: np.ndarray
    """(rows, slots)"""
    exposure: np.ndarray | None
    n_without_target: int


def measure(
    model: Model,
    path: str,
    target: str | None,
    exposure: str | None,
    offset: str | None,
    reading: ReadOptions,
    cluster: Cluster,
) -> metrics.Metrics:
    outputs = target_outputs(model)
    names = outputs.names
    if len(names) > 1 and (target is None or target not in names):
        raise ValueError(f"The model has several outputs, {list(names)}: choose one with --target.")
    output = names.index(target) if len(names) > 1 else 0
    if (target := target or names[0]) is None:
        raise ValueError("The model does not know its target's name: give it with --target.")
    column = target_column(target, outputs, output)
    roles = exposure_role(model, exposure) | offset_role(model, offset)
    files = cluster.files(path)

    def score(model: Model, path: str) -> Iterator[_Scored]:
        for rows in read_rows(path, model, reading, column, roles=roles):
            assert rows.target is not None
            known = rows.target.is_not_null()
            with reworded(rows.numbers.filter(known), column.name):
                cells = rows.by_role["exposure"].filter(known) if "exposure" in roles else None
                amounts = read_given_exposure(model, cells, int(known.sum()))
            values = outputs.split(rows.values(model))[output][known.to_numpy()]
            yield _Scored(rows.target.drop_nulls(), values, amounts, rows.target.null_count())

    counts = {"rows": 0, "rows_without_target": 0}

    def counted_batches() -> Iterator[_Scored]:
        for batch in collect(cluster, files, score, model) if files else score(model, path):
            counts["rows"] += len(batch.truth)
            counts["rows_without_target"] += batch.n_without_target
            yield batch
        if not counts["rows"]:
            raise ValueError(f"The table has no row with a value of {target!r}.")

    results = (_measure_classes if column.levels else _measure_numbers)(model, column, counted_batches())
    return {
        "target": target,
        "task": "classification" if column.levels else "regression",
        **counts,
        **results,
    }


def _measure_numbers(model: Model, target: Column, batches: Iterable[_Scored]) -> metrics.Metrics:
    truths, values, exposures, _ = zip(*batches, strict=True)
    truth = np.concatenate([part.cast(pl.Float64).to_numpy() for part in truths])
    if not np.isfinite(truth).all():
        raise ValueError(f"The target {target.name!r} holds infinity.")
    if model.predicts_counts and truth.min() < 0:
        raise ValueError(f"The target {target.name!r} holds {truth.min():g}, but counts cannot be negative.")
    exposure = None if exposures[0] is None else np.concatenate(exposures)
    return metrics.number_metrics(model, truth, np.concatenate(values), exposure)


def _measure_classes(model: Model, target: Column, batches: Iterable[_Scored]) -> metrics.Metrics:
    """A label that the model never saw is a further class, of which it gets every row wrong."""
    places: dict[Any, int] = {label: place for place, label in enumerate(target.levels)}
    n_known = len(places)
    parts = []
    for labels, values, *_ in batches:
        truth = np.array([places.setdefault(label, len(places)) for label in labels.to_list()], np.intp)
        chances = np.where(truth < n_known, values[np.arange(len(truth)), truth % n_known], 0)
        parts.append((truth, model.choose(values), chances, values[:, -1].copy()))
    truth, predicted, chances, chances_of_last = map(np.concatenate, zip(*parts, strict=True))
    if truth.min() >= n_known or len(places) > n_known + _MOST_NEW_LABELS:
        raise ValueError(
            f"{target.name!r} holds labels like {list(places)[n_known]!r}, but the model's classes are like "
            f"{target.levels[0]!r}."
        )
    results = metrics.class_metrics(truth, predicted, chances_of_last if len(places) == 2 else None)
    scores = metrics.class_scores(truth, predicted, len(places))
    return results | {
        "log_loss": metrics.log_loss(chances),
        "classes": [
            {"class": label} | {name: column[place].item() for name, column in scores.items()}
            for label, place in places.items()
        ],
        "confusion_matrix": metrics.confusion_matrix(truth, predicted, len(places)).tolist(),
    }


def as_text(results: metrics.Metrics) -> str:
    heading = f"{printable(results['target'])}: {counted(results['rows'], 'row')}."
    if results["rows_without_target"]:
        heading += f" Left out: {counted(results['rows_without_target'], 'row')} with no target."
    parts = [heading, "\n".join(f"{title:18} {value}" for title, value in metrics.in_words(results))]
    if classes := results.get("classes"):
        rounded = (
            {k: Figure(v, 4) if k != "class" and isinstance(v, float) else v for k, v in c.items()}
            for c in classes
        )
        parts.append(repr(Listing(rounded)))
        if len(classes) > _MOST_CLASSES_IN_A_MATRIX:
            parts.append("The confusion matrix is too wide to print: --json has it.")
        else:
            labels = [str(about["class"]) for about in classes]
            rows = zip(labels, results["confusion_matrix"], strict=True)
            matrix = Listing(
                {"true \\ predicted": true, **dict(zip(labels, row, strict=True))} for true, row in rows
            )
            parts.append(repr(matrix))
    return "\n\n".join(parts)
