"""SHAP values as the shap package's `Explanation`. Its plots compute with `data`, and print `display_data`."""

from typing import Any

import numpy as np

from hornbeam.data.cells import Cells, from_array
from hornbeam.data.frames import as_frame
from hornbeam.data.schema import Kind, Schema
from hornbeam.data.table import as_array, scoring_table
from hornbeam.export.wording import slot_names
from hornbeam.model.model import Model
from hornbeam.runtime.extras import import_extra

_MISSING = "(missing)"


def make_explanation(model: Model, X: Any, n_jobs: int | None) -> Any:
    """A list of them, for several outputs with classes."""
    shap = import_extra("shap", "shap", "shap_explanation")
    values = model.shap_values(X, n_jobs=n_jobs)
    numbers, shown = _read_cells(model, X)

    def explanation(values: np.ndarray, expected: Any, names: list[str]) -> Any:
        return shap.Explanation(
            values,
            base_values=np.repeat([expected], len(values), axis=0),
            data=numbers,
            display_data=shown,
            feature_names=list(model.schema.names),
            output_names=names if values.ndim == 3 else None,
        )

    if isinstance(values, list):
        labels = [list(map(str, classes.tolist())) for classes in model.outputs.classes]
        return list(map(explanation, values, model.expected_value_, labels))
    return explanation(values, model.expected_value_, slot_names(model))


def _read_cells(model: Model, X: Any) -> tuple[np.ndarray, np.ndarray | None]:
    """Every cell as a number and, unless all are numbers, as a person knows it."""
    schema = model.schema
    everything = range(len(schema.columns))
    numbers = scoring_table(X, schema, everything, 1, model.name).dense_columns(everything)
    if schema.all_numbers:
        return numbers, None
    shown = numbers.astype(object)
    for position, column in enumerate(schema.columns):
        if column.kind is Kind.CATEGORY:  # By X's own categories, since the model's leave out any new ones.
            cells = _cells_of(X, schema, position)
            column = cells.describe(column.name, True)
            numbers[:, position] = cells.encode(column)
        if column.kind.scale is Kind.NUMBER:
            continue
        distinct, places = np.unique(numbers[:, position], return_inverse=True)
        words = [str(column.decode(number)) if number == number else _MISSING for number in distinct.tolist()]
        shown[:, position] = np.array(words, object)[places]
        if column.has_levels:  # An axis has no place for the label of a NaN.
            numbers[:, position] = np.nan_to_num(numbers[:, position], nan=len(column.levels))
    return numbers, shown


def _cells_of(X: Any, schema: Schema, position: int) -> Cells:
    name = schema.names[position]
    if (frame := as_frame(X, schema)) is None:
        return from_array(name, as_array(X, "X")[:, position], True)
    names = list(map(schema.conventions.spell, frame.names))
    return frame.cells(names.index(name) if schema.named else position, True)
