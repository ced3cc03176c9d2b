"""A file read under a saved model's schema, a batch at a time. Nothing here imports scikit-learn."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from hornbeam.cli.errors import reworded
from hornbeam.cli.flag_values import typed_label
from hornbeam.cli.read_ahead import read_ahead
from hornbeam.cli.unseen import UnseenCategories
from hornbeam.data.files.convert import Converter
from hornbeam.data.files.header import are_numbered
from hornbeam.data.files.layout import Batch, drop_empty_columns
from hornbeam.data.files.options import ReadOptions
from hornbeam.data.files.source import read_batches
from hornbeam.data.files.text import match_names, match_target, name_keys
from hornbeam.data.schema import Column, Kind, Schema, as_level
from hornbeam.data.table import Table
from hornbeam.data.targets import Outputs
from hornbeam.model.model import Model


@dataclass(frozen=True)
class Rows:
    table: Table
    """What the model reads."""
    X: pl.DataFrame
    """The values from which that was made."""
    cells: pl.DataFrame
    """Every column, as the file has it."""
    input_names: list[str]
    """The model's columns, as the file spells them."""
    numbers: pl.Series
    """Each row's, as a spreadsheet shows it."""
    first_row: int | None
    """Where they began before any empty rows were dropped. None in a format whose rows are not consecutive."""
    target: pl.Series | None
    by_role: dict[str, pl.Series]
    """The other columns that were asked for, such as the "exposure"."""

    def values(self, model: Model, n_jobs: int | None = None) -> np.ndarray:
        """The model's probabilities or numbers, with any offset."""
        with reworded(self.numbers):
            return model.predict_values(self.table, self.by_role.get("offset"), n_jobs)


def target_column(name: str, outputs: Outputs, output: int = 0) -> Column:
    """How to read the true values of one of a model's outputs."""
    labels = tuple(map(as_level, outputs.classes[output])) if outputs.classes else ()
    return Column(name, Kind.CATEGORY if labels else Kind.NUMBER, labels)


def exposure_role(model: Model, given: str | None) -> dict[str, str]:
    """For `read_rows`: the column of exposures, if one was given or the model remembers one."""
    name = given or (model.history.roles or {}).get("exposure")
    return {"exposure": name} if name else {}


def offset_role(model: Model, given: str | None) -> dict[str, str]:
    """For `read_rows`: the column of offsets, if one was given or the model remembers one."""
    name = given or (model.history.roles or {}).get("offset")
    if model.fitted_with_offset and not name:
        raise ValueError("This model was fitted with an offset, so name its column in --offset.")
    return {"offset": name} if name else {}


def with_typed_event(model: Model, word: str | None) -> Model:
    if word is None:
        return model
    labels = [as_level(label) for classes in model.outputs.classes for label in classes]
    label = typed_label(word, labels)
    return model.with_event(word if label is None else label)


def as_when_fitted(reading: ReadOptions, schema: Schema, names: Sequence[str] = ()) -> ReadOptions:
    """With the --missing and --lower that the model remembers, for a file whose columns have these names."""
    lowered = set(name_keys(schema.lower)) - set(name_keys(reading.lower))
    remembered = [name for name, key in zip(names, name_keys(names), strict=True) if key in lowered]
    return replace(
        reading,
        missing=(*reading.missing, *schema.missing),
        lower=(*reading.lower, *remembered),
        model_columns=schema.names,
    )


def read_rows(
    path: str,
    model: Model,
    reading: ReadOptions,
    target: Column | None = None,
    batches: Iterator[Batch] | None = None,
    roles: Mapping[str, str] | None = None,
    may_lack_target: bool = False,
) -> Iterator[Rows]:
    """The file's rows. At their end, the person is told of categories that the model never saw.

    `batches` are the file's, if the caller has begun to read it. `roles` names other columns to read. A file
    that `may_lack_target`, and does, need not have those either.
    """
    schema = model.schema
    batches = batches or read_batches(path, as_when_fitted(reading, schema))
    first = next(batches)
    names = first.cells.columns
    reading = as_when_fitted(reading, schema, names)
    filled = drop_empty_columns(first).cells.columns if target else names
    if target and may_lack_target and name_keys([target.name])[0] not in name_keys(filled):
        target = None
        roles = None
    beside = {role: match_names([name], names)[0] for role, name in (roles or {}).items()}
    extra = [replace(target, name=match_target(target.name, filled))] if target else []
    found = _find_inputs(schema, [name for name in names if not extra or name != extra[0].name])
    inputs = [replace(column, name=name) for column, name in zip(schema.columns, found, strict=True)]
    others = [
        Column(name, Kind.CATEGORY if role == "group" else Kind.NUMBER) for role, name in beside.items()
    ]
    converter = Converter(list({c.name: c for c in [*others, *inputs, *extra]}.values()), reading)
    unseen = UnseenCategories(schema, model.used_columns)
    converted = ((batch, converter.convert(batch)) for batch in itertools.chain([first], batches))
    for batch, values in read_ahead(converted, path, 1):
        X = values[found].rename(dict(zip(found, schema.names, strict=True)))
        with reworded(batch.row_numbers):
            table = model.read(X, n_jobs=1)
        unseen.count(table, X)
        truth = values[extra[0].name] if extra else None
        by_role = {role: values[name] for role, name in beside.items()}
        yield Rows(table, X, batch.cells, found, batch.row_numbers, batch.first_row, truth, by_role)
    unseen.report()


def _find_inputs(schema: Schema, names: list[str]) -> list[str]:
    if set(schema.names) <= set(names):
        return list(schema.names)
    if are_numbered(schema.names) and are_numbered(names) and len(names) == len(schema.names):
        return names  # The file lacks the columns that the model does not read, so the others have moved up.
    if schema.named and are_numbered(names) and not are_numbered(schema.names):
        listed = ", ".join(map(repr, schema.names[:5])) + (" and more" if schema.names[5:] else "")
        raise ValueError(
            f"The file has no header, so name its columns with --names. The model needs {listed}."
        )
    if schema.named:
        return match_names(schema.names, names)
    if len(names) != len(schema.names):
        raise ValueError(
            f"The model was fitted on {len(schema.names)} columns without names, but the table has {len(names)}."
        )
    return names
