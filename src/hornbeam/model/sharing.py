"""Keeping the training rows out of what is saved or exported."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from hornbeam.model.model import Model


def without_unused_categories(model: "Model") -> "Model":
    """The categories of a column that no tree tests may be people's names or numbers.

    Nothing reads such a column, but ONNX must still declare it as text or numbers. So the second keep a 0.
    """
    if not model.schema.levels:
        return model
    used = np.zeros(len(model.schema.columns), bool)
    used[model.needed_columns] = True
    if model.grown:
        model.grown.mark_columns(used)
    levels = {
        position: listed if used[position] else (0,)
        for position, listed in model.schema.levels.items()
        if used[position] or not model.schema.columns[position].has_text
    }
    if levels == model.schema.levels:
        return model
    level_kinds = {position: kind for position, kind in model.schema.level_kinds.items() if used[position]}
    return replace(model, schema=replace(model.schema, levels=levels, level_kinds=level_kinds))
