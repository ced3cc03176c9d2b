"""From the flags of `hornbeam edit` to a call of the tree's own method."""

from dataclasses import replace
from typing import Any

import polars as pl

from hornbeam.cli.flag_values import list_entries
from hornbeam.cli.labelled_rows import Labelled
from hornbeam.data.files.convert import Converter
from hornbeam.data.files.layout import Batch
from hornbeam.data.files.options import ReadOptions
from hornbeam.data.files.text import match_names, name_keys
from hornbeam.data.schema import Kind, Schema
from hornbeam.estimators.saving import build
from hornbeam.model.model import Model


def apply_action(
    action: str, flags: dict[str, Any], model: Model, rows: Labelled, reading: ReadOptions
) -> Any:
    """An edited estimator, or else the table to print."""
    if model.history.estimator is None:
        raise ValueError("This tree was not fitted by Hornbeam, so there are no parameters to edit it by.")
    estimator = build(model.history.estimator)
    estimator.model_ = model
    options: dict[str, Any] = {"sample_weight": rows.by_role.get("weight")}
    if "group" in rows.by_role:
        options["groups"] = rows.by_role["group"]
    if flags["exclude"]:
        options["exclude"] = match_names(flags["exclude"], model.schema.names)
    if action == "split":
        (column,) = match_names([flags["split"]], model.schema.names)
        options["column"] = column
        options["at"] = _read_at(flags["at"], rows.X[column], model.schema, reading) if flags["at"] else None
    elif action == "round_thresholds":
        options["digits"] = flags[action]
    elif action == "stability":
        options["leaves"] = flags["leaves"]
    node = [] if flags["node"] is None else [flags["node"]]
    return rows.call(getattr(estimator, action), *node, **options)


def _read_at(words: tuple[str, ...], values: pl.Series, schema: Schema, reading: ReadOptions) -> Any:
    """As the column's own cells are read, so that `26%` and `31/01/2025` mean here what they do there."""
    column = schema.columns[schema.names.index(values.name)]
    if column.has_levels:
        whole = ["", *map(str, values.unique().to_list())]
        words = tuple(list_entries(words, whole))
    is_lowered = name_keys([column.name])[0] in name_keys([*schema.lower, *reading.lower])
    reading = replace(
        reading, missing=(*reading.missing, *schema.missing), lower=[column.name] if is_lowered else []
    )
    cells = pl.DataFrame({column.name: [word or None for word in words]}, {column.name: pl.String})
    try:
        at = Converter([column], reading).convert(Batch.starting_at(1, cells)).to_series().to_list()
    except ValueError:
        raise ValueError(
            f"--at {words[0]} is not plainly a value of {column.name!r}, whose kind is: {column.kind}. Write a "
            "number as 1234.5, and a date as 2025-01-31."
        ) from None
    return at if len(at) > 1 or at[0] is None or column.kind is Kind.CATEGORY else at[0]
