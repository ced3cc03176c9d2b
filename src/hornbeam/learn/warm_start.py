"""Bringing an earlier model and new rows under one schema, so that the rows can add trees to it."""

from dataclasses import replace

import numpy as np

from hornbeam.data.cells import sort_levels
from hornbeam.data.schema import Column, Kind, Schema
from hornbeam.data.table import Table
from hornbeam.data.targets import Targets
from hornbeam.model.model import Model
from hornbeam.model.tree import Tree
from hornbeam.runtime.arrays import copy_records


def carry_over(earlier: Model, table: Table, targets: Targets) -> tuple[Model, Table, Targets]:
    """The rows may lack categories and classes, and bring new categories. The model predicts as it did."""
    if earlier.schema.names != table.schema.names:
        raise _refusal("the columns or their order differ")
    targets = _under_labels(targets, earlier)
    differing = [
        position
        for position in earlier.used_columns
        if earlier.schema.columns[position] != table.schema.columns[position]
    ]
    if not differing:
        return replace(earlier, schema=table.schema), table, targets

    columns = list(table.schema.columns)
    new_codes = {}
    recoded = {}
    for position in differing:
        old = earlier.schema.columns[position]
        new = columns[position]
        if not table.is_sparse and np.isnan(table.column(position)).all():  # It says nothing of its kind.
            columns[position] = old
            continue
        columns[position] = united = _unite(old, new)
        if old.has_levels:
            new_codes[position] = _codes(old, united)
            recoded[position] = _recode(table.column(position), _codes(new, united))

    schema = Schema.of(columns, table.schema.named)
    values = table.values
    if recoded:
        values = {position: table.column(position) for position in range(len(columns))} | recoded
    trees = tuple(_recode_tests(tree, new_codes) for tree in earlier.ensemble.trees)
    model = replace(earlier, schema=schema, ensemble=replace(earlier.ensemble, trees=trees))
    return model, Table(schema, table.n_rows, values), targets


def _refusal(difference: str) -> ValueError:
    return ValueError(f"A warm start needs the columns and labels of the first fit, but {difference}.")


def _under_labels(targets: Targets, earlier: Model) -> Targets:
    outputs = earlier.outputs
    if len(targets.outputs.names) != (1 if earlier.quantile_levels else len(outputs.names)):
        raise _refusal("the outputs differ")
    if not outputs.classes:
        return targets
    under = targets.under(outputs)
    if under.y.min() < 0:
        label = np.concatenate(targets.outputs.classes, dtype=object)[int(targets.y.flat[under.y.argmin()])]
        raise _refusal(f"the label {label!r} is new")
    return under


def _unite(old: Column, new: Column) -> Column:
    if old.kind.scale is not new.kind.scale or old.is_text != new.is_text:
        raise _refusal(f"column {old.name!r} has another type")
    if not old.has_levels:
        return replace(old, kind=old.kind if old.kind is new.kind else old.kind.scale)
    added = [level for level in new.levels if old.find(level) is None]
    if old.kind is Kind.CATEGORY:
        return replace(old, levels=sort_levels({*old.levels, *added}))
    longer, shorter = (new, old) if added else (old, new)
    if not np.all(np.diff(_codes(shorter, longer)) > 0):
        raise _refusal(f"column {old.name!r} has another order")
    return longer


def _codes(column: Column, united: Column) -> np.ndarray:
    """The new code of each of a column's levels, and last that of an unseen one."""
    return np.array([*map(united.encode, column.levels), len(united.levels)], np.float64)


def _recode(values: np.ndarray, codes: np.ndarray) -> np.ndarray:
    return np.append(codes, np.nan)[np.fmin(values, len(codes)).astype(np.intp)]


def _recode_tests(tree: Tree, new_codes: dict[int, np.ndarray]) -> Tree:
    """The codes keep their order, so each node's pairs stay sorted."""
    nodes = copy_records(tree.nodes)
    pairs = tree.pairs.copy()
    for index in np.flatnonzero(np.isin(nodes["column"], list(new_codes)) & ~tree.is_leaf).tolist():
        node = nodes[index]
        codes = new_codes[node["column"]]
        listed = pairs["category"][node["first_pair"] : node["first_pair"] + node["n_pairs"]]
        listed[:] = codes[listed]
        if np.isfinite(node["threshold"]):  # Of an ordered category.
            node["threshold"] = codes[int(node["threshold"])] + 0.5
    return replace(tree, nodes=nodes, pairs=pairs)
