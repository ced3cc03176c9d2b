"""Reading the file that --validation names."""

from dataclasses import replace
from typing import Any

from hornbeam.cli.identifiers import is_missing
from hornbeam.cli.model_rows import target_column
from hornbeam.cli.training import Training
from hornbeam.cli.training_file import check_roles
from hornbeam.data.files.convert import Converter
from hornbeam.data.files.options import ReadOptions
from hornbeam.data.files.reader import read_cells
from hornbeam.data.files.text import match_names
from hornbeam.data.schema import Column, Kind
from hornbeam.data.table import training_table
from hornbeam.runtime.errors import InputError


def read_validation(path: str, training: Training, reading: ReadOptions) -> dict[str, Any]:
    """For `fit` or `trace`: the rows of another file, read with the types that the training columns have."""
    try:
        return _read_validation(path, training, reading)
    except ValueError as error:
        raise InputError("{path}: {error}", path=path, error=error) from None


def _read_validation(path: str, training: Training, reading: ReadOptions) -> dict[str, Any]:
    with training.reworded():
        inputs = training_table(training.X).schema.columns
    target = target_column(training.y.name, training.targets.outputs)
    batch = read_cells(path, reading)
    columns = [*inputs, target]
    columns += [
        Column(cells.name, Kind.NUMBER) for cells in training.shifts.values() if cells.name not in training.X
    ]
    names = match_names([column.name for column in columns], batch.cells.columns)
    spelt = [replace(column, name=name) for column, name in zip(columns, names, strict=True)]
    table = Converter(spelt, reading).convert(batch)
    table.columns = [column.name for column in columns]
    labelled = table.filter(has_target := ~is_missing(table[target.name]))
    if labelled.is_empty():
        raise ValueError(f"The table has no row with a value of {target.name!r}.")
    y = labelled[target.name]
    numbers = batch.row_numbers.filter(has_target)
    labels = y.unique(maintain_order=True).to_list() if target.levels else []
    if new := [label for label in labels if label not in target.levels]:
        row = numbers[y.index_of(new[0]) or 0]
        raise ValueError(f"Row {row} has the class {new[0]!r}, which no training row has.")
    validation = {"X_val": labelled[training.X.columns], "y_val": y}
    held = replace(training, y=y, row_numbers=numbers, weights=None)
    _ = held.targets  # So that a fault is told by this file's rows.
    shifts = {role: labelled[cells.name] for role, cells in training.shifts.items()}
    with held.reworded():
        check_roles(shifts)
    return validation | {f"{role}_val": cells for role, cells in shifts.items()}
