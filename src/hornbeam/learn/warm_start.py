"""Whether new rows can add trees to an earlier model."""

from hornbeam.data.table import Table
from hornbeam.data.targets import Targets
from hornbeam.model.model import Model


def check_same_columns(earlier: Model, table: Table, targets: Targets) -> None:
    if difference := _difference(earlier, table, targets):
        raise ValueError(f"A warm start needs the columns and labels of the first fit, but {difference}.")


def _difference(model: Model, table: Table, targets: Targets) -> str | None:
    if model.schema.names != table.schema.names:
        return "the columns differ"
    for position in model.used_columns:
        old = model.schema.columns[position]
        new = table.schema.columns[position]
        if (old.kind.scale, old.levels) != (new.kind.scale, new.levels):
            return f"column {old.name!r} has another type or other categories"
    labels = [
        [classes.tolist() for classes in outputs.classes] for outputs in (model.outputs, targets.outputs)
    ]
    same = labels[0] == labels[1] and len(model.outputs.names) == len(targets.outputs.names)
    return None if same else "the labels or outputs differ"
