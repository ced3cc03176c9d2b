"""Reading X and y under a fitted model, and finding the rows at one of its nodes."""

import itertools
import numbers
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hornbeam.data.alignment import refuse_misaligned
from hornbeam.data.cells import sort_levels
from hornbeam.data.declared import ordered_columns
from hornbeam.data.frames import find_columns
from hornbeam.data.schema import Kind, Schema
from hornbeam.data.table import Table, categories_in, scoring_table
from hornbeam.data.targets import Targets, read_targets
from hornbeam.learn.cart.learner import check_counts, count_of
from hornbeam.learn.editing.descent import descend
from hornbeam.learn.editing.surgery import recoded
from hornbeam.learn.plan import FitPlan
from hornbeam.learn.pruning.folds import read_groups
from hornbeam.learn.settings import CartSettings, TreeSettings
from hornbeam.model.given_rows import read_given_exposure
from hornbeam.model.model import Model
from hornbeam.model.tree import Tree
from hornbeam.runtime.errors import InputError

Columns = str | int | Iterable[str | int]
"""One or several, each by its name or its position."""


@dataclass(frozen=True)
class EditRows:
    """Rows under the columns and classes of a one-tree model, with the settings that it was fitted by."""

    model: Model
    table: Table
    targets: Targets
    settings: TreeSettings
    seed: int
    groups: np.ndarray | None = None
    """Rows of one group are held out together, wherever any are."""

    @property
    def tree(self) -> Tree:
        return self.model.ensemble.trees[0]

    def at(self, node: int) -> "EditRows":
        """The rows that reach a node. Limits that were shares of the whole tree mean for them what they did."""
        depth = int(self.tree.depths[node])
        levels = descend(self.tree, self.table, self.targets.weights)
        level = next(itertools.islice(levels, depth, None), None)
        if level is None or not (is_here := level.nodes == node).any():
            raise InputError("No row of {X} reaches node {id}.", id=self.tree.ids[node])
        order = np.argsort(level.rows[is_here])
        rows = level.rows[is_here][order]
        targets = self.targets.take(rows)
        targets.weights = targets.weights * level.shares[is_here][order]
        settings = self._settings_for(targets) if node else self.settings
        groups = None if self.groups is None else self.groups[rows]
        return EditRows(self.model, self.table.take(rows), targets, settings, self.seed, groups)

    def _settings_for(self, part: Targets) -> TreeSettings:
        settings = self.settings
        n_rows = len(self.targets.rows)
        whole_over_part = float(self.targets.weights.sum() / part.weights.sum())
        if isinstance(settings, CartSettings):
            settings = replace(
                settings,
                min_samples_split=count_of(settings.min_samples_split, n_rows),
                min_impurity_decrease=settings.min_impurity_decrease * whole_over_part,
            )
        return replace(
            settings,
            min_samples_leaf=count_of(settings.min_samples_leaf, n_rows),
            min_weight_fraction_leaf=settings.min_weight_fraction_leaf * whole_over_part,
            ccp_alpha=settings.ccp_alpha * whole_over_part,
        )


def read_edit_rows(
    model: Model,
    plan: FitPlan[TreeSettings],
    X: Any,
    y: Any,
    sample_weight: Any,
    exposure: Any,
    groups: Any,
    all_columns: bool,
) -> EditRows:
    """With `all_columns`, even those that the tree does not use are read, and the model learns X's categories."""
    refuse_misaligned(X, y=y, sample_weight=sample_weight, exposure=exposure, groups=groups)
    settings = plan.settings
    needed = range(len(model.schema.columns)) if all_columns else model.used_columns
    if all_columns:
        model = _with_categories_of(X, model, plan.ordered_features)
    table = scoring_table(X, model.schema, needed, settings.n_jobs, model.name)
    if not table.n_rows:
        raise InputError("{X} has no rows.")
    targets = read_targets(y, sample_weight, table.n_rows, plan.classify, plan.class_weight)
    known = targets.under(model.outputs)
    if plan.classify and known.y.min() < 0:
        row, output = np.argwhere(known.y < 0)[0]
        place = int(targets.y[row, output]) - targets.outputs.first_slots[output]
        raise InputError(
            "{y} is {label!r} in {row}, which is not one of the tree's classes.",
            label=targets.outputs.classes[output].tolist()[place],
            row=row,
        )
    if model.predicts_counts:
        check_counts(known)
    if (amounts := read_given_exposure(model, exposure, table.n_rows)) is not None:
        known = known.per_exposure(amounts)
    if not isinstance(settings.cv, numbers.Integral):  # Those folds were for the rows of the fit.
        settings = replace(settings, cv=type(settings).cv)
    model = model.with_history(weighted=is_uneven(sample_weight) or None)
    groups = None if groups is None else read_groups(groups, table.n_rows)
    return EditRows(model, table, known, settings, plan.seed, groups)


def is_uneven(sample_weight: Any) -> bool:
    """Of weights that have been read without fault."""
    return sample_weight is not None and bool(np.ptp(np.asarray(sample_weight, np.float64)))


def _with_categories_of(X: Any, model: Model, ordered_features: Any) -> Model:
    """A saved model lacks the categories of the columns that it does not use, and new rows may bring more."""
    schema = model.schema
    found = categories_in(X, schema)
    if not found:
        return model
    used = set(model.used_columns)
    declared = ordered_columns(ordered_features or {}, schema)
    columns = list(schema.columns)
    for position, column in found.items():
        fitted = columns[position]
        if position not in used:
            keeps_order = fitted.kind is Kind.ORDERED and len(fitted.levels) > 1
            columns[position] = declared.get(position, fitted if keeps_order else column)
        elif fitted.kind is Kind.CATEGORY:
            new = {level for level in column.levels if fitted.encode(level) == fitted.unseen_code}
            columns[position] = replace(fitted, levels=sort_levels({*fitted.levels, *new}))
    wider = Schema.of(columns, schema.named)
    schema = replace(schema, kinds=wider.kinds, levels=wider.levels, level_kinds=wider.level_kinds)
    tree = recoded(model.ensemble.trees[0], model.schema, schema)
    return replace(model.with_tree(tree), schema=schema, grown=None)


def find_node(tree: Tree, node: object) -> int:
    """From the id that users know a node by, to its place in the tree's arrays."""
    if (
        isinstance(node, bool)
        or not isinstance(node, numbers.Integral)
        or not 0 <= int(node) < tree.node_count
    ):
        raise InputError(
            "{node} must be a node's number, from 0 to {last}, not {given!r}.",
            last=tree.node_count - 1,
            given=node,
        )
    return int(tree.preorder[int(node)])


def find_positions(schema: Schema, columns: Columns) -> list[int]:
    positions = []
    for column in [columns] if isinstance(columns, str | int | np.integer) else columns:
        if isinstance(column, numbers.Integral) and 0 <= int(column) < len(schema.columns):
            positions.append(int(column))
        else:
            positions += find_columns([str(column)], schema.names, "The tree")
    return positions


def columns_without(schema: Schema, exclude: Columns) -> np.ndarray:
    """The positions of all the others."""
    columns = np.setdiff1d(np.arange(len(schema.columns)), find_positions(schema, exclude))
    if not len(columns):
        raise InputError("{exclude} leaves no column to split on.")
    return columns
