"""The edits. Each gives an ordinary model, without the figures that described the tree as it was."""

import math
import numbers
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from hornbeam.data.schema import Kind
from hornbeam.learn.editing.chosen import chosen_split
from hornbeam.learn.editing.recount import recount
from hornbeam.learn.editing.rows import Columns, EditRows, columns_without, find_node, find_positions
from hornbeam.learn.editing.search import find_candidates
from hornbeam.learn.editing.surgery import graft, stump, without_idle_splits
from hornbeam.learn.settings import CartSettings, TreeSettings
from hornbeam.learn.shrinkage import shrink, weight_of_one_row
from hornbeam.learn.tree import fit_tree
from hornbeam.model.model import Model
from hornbeam.model.tree import Tree
from hornbeam.runtime.errors import InputError, InputWarning, warn_caller

_MOST_DIGITS = 17


def refit(given: EditRows) -> Model:
    return _counted(given.tree, given)


def collapse(model: Model, nodes: int | Iterable[int]) -> Model:
    """`nodes` is one id, or several."""
    (tree,) = model.ensemble.trees
    mask = np.zeros(tree.node_count, bool)
    for node in nodes if isinstance(nodes, Iterable) and not isinstance(nodes, str) else [nodes]:
        mask[find_node(tree, node)] = True
    return _edited(model, tree.collapse(mask))


def split(given: EditRows, node_id: int, column: str | int, at: Any) -> Model:
    node = find_node(given.tree, node_id)
    (position,) = find_positions(given.table.schema, [column])
    here = given.at(node)
    if at is not None:
        test = chosen_split(here, position, at)
    elif found := find_candidates(here, [position]):
        test = found[0].split
    else:
        raise InputError(
            "No split of {column} is to be found at node {id}: its {count:,} rows are alike in it or in {y}, or "
            "the tree's limits on leaves and directions allow none. Give {at} to choose one.",
            column=given.table.schema.names[position],
            id=node_id,
            count=here.table.n_rows,
        )
    return _counted(graft(given.tree, node, stump(test, given.tree.values.shape[1])), given)


def grow(given: EditRows, node_id: int, exclude: Columns) -> Model:
    """The node's rows are fitted, and pruned, as the whole table was."""
    tree = given.tree
    node = find_node(tree, node_id)
    columns = columns_without(given.table.schema, exclude)
    here = given.at(node)
    settings = _room_below(here.settings, tree, node)
    if (here.targets.y == here.targets.y[0]).all():
        return _counted(tree.collapse(np.arange(tree.node_count) == node), given)
    fitted = fit_tree(here.table, here.targets, settings, given.seed, here.groups, columns)
    return _counted(graft(tree, node, fitted.ensemble.trees[0]), given)


def _room_below(settings: TreeSettings, tree: Tree, node: int) -> TreeSettings:
    """With the depth and the leaves that the rest of the tree has left to a node."""
    if settings.max_depth:
        if tree.depths[node] >= settings.max_depth:
            raise InputError(
                "Node {id} is at {max_depth=}, so it cannot grow. It can still be split.",
                id=tree.ids[node],
                max_depth=settings.max_depth,
            )
        settings = replace(settings, max_depth=settings.max_depth - int(tree.depths[node]))
    if isinstance(settings, CartSettings) and settings.max_leaf_nodes:
        others = tree.collapse(np.arange(tree.node_count) == node).n_leaves - 1
        if others + 2 > settings.max_leaf_nodes:
            raise InputError(
                "The tree has its {max_leaf_nodes=} leaves, so node {id} cannot grow. It can still be split.",
                id=tree.ids[node],
                max_leaf_nodes=settings.max_leaf_nodes,
            )
        settings = replace(settings, max_leaf_nodes=settings.max_leaf_nodes - others)
    return settings


def round_thresholds(given: EditRows, digits: int, exclude: Columns) -> Model:
    """Only numbers are rounded. A split that then no longer parts its rows is taken out."""
    if not isinstance(digits, numbers.Integral) or not 1 <= digits <= _MOST_DIGITS:
        raise InputError(
            "{digits} must be an integer from 1 to {most}, not {given!r}.", most=_MOST_DIGITS, given=digits
        )
    schema = given.table.schema
    spared = find_positions(schema, exclude)
    nodes = given.tree.nodes.copy()
    thresholds = nodes["threshold"]
    cuts = np.flatnonzero(~given.tree.is_leaf & np.isfinite(thresholds))
    for node, position in zip(cuts.tolist(), nodes["column"][cuts].tolist(), strict=True):
        kind = schema.columns[position].kind
        if kind in (Kind.NUMBER, Kind.INTEGER) and position not in spared:
            shown = math.floor(thresholds[node]) if kind is Kind.INTEGER else thresholds[node]
            thresholds[node] = float(f"{shown:.{digits}g}")
    rounded = recount(replace(given.tree, nodes=nodes), given)
    kept = without_idle_splits(rounded)
    n_columns = len(schema.columns)
    before, after = (np.bincount(t.nodes["column"][~t.is_leaf], minlength=n_columns) for t in (rounded, kept))
    if lost := np.flatnonzero(before > after).tolist():
        problem = InputWarning(
            "Rounding took out splits that no longer parted their rows, on {names}. To keep them, round to "
            "more digits or list those columns in {exclude}.",
            names=", ".join(repr(schema.names[position]) for position in lost),
        )
        warn_caller(problem)
    return _counted(kept, given)


def _counted(tree: Tree, given: EditRows) -> Model:
    strength = given.model.history.shrinkage or 0.0
    return _edited(
        given.model, shrink(recount(tree, given), strength, weight_of_one_row(given.targets.weights))
    )


def _edited(model: Model, tree: Tree) -> Model:
    return replace(model.with_tree(tree), grown=None, history=model.history.without_figures())
