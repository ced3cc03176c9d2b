"""A tree's nodes as plain Python values."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from hornbeam.data.schema import Kind
from hornbeam.data.targets import one_or_list
from hornbeam.model.conditions import Condition, branch_conditions
from hornbeam.model.model import Model
from hornbeam.model.tree import Tree


@dataclass(frozen=True)
class Node:
    """One node of a tree.

    Attributes
    ----------
    id : int
        Its place in preorder, as `apply` and `decision_path` give it.
    parent, children : int or None, tuple of int
    depth : int
    condition : str or None
        What the rows that come here from the parent have in common.
    column, threshold : str or None, float or None
        What this node tests. A leaf has neither, and a test of categories has no threshold.
    n_rows, weight : int, float
        The training rows that reach it, and their total weight.
    counts : dict or None
        That weight by class. With several outputs, a list of dicts.
    row_counts : dict or None
        Those rows by class, whatever their weights. In a tree of a bootstrap sample, a row counts as often as it
        was drawn. None if the model holds no such counts.
    probabilities : dict or None
        What the node predicts for each class, after any weights and shrinkage.
    total, exposure : float or None
        For regression, the plain sum of the rows' targets; in a tree of rates, their events and exposure.
    impurity : float
    prediction
        A label or a number. With several outputs, a list.
    """

    id: int
    parent: int | None
    children: tuple[int, ...]
    depth: int
    condition: str | None
    column: str | None
    threshold: float | None
    n_rows: int
    weight: float
    counts: Any
    row_counts: Any
    probabilities: Any
    total: Any
    exposure: float | None
    impurity: float
    prediction: Any


class Branches:
    """A one-tree model's conditions as they are printed, so that a split reads the same everywhere.

    A column that had missing values says where they go, at each of its splits. A column of integers has integer
    limits. The `complete` form holds for any value: it says where missing ones go in every column.
    """

    def __init__(self, model: Model, complete: bool = False) -> None:
        (self._tree,) = model.ensemble.trees
        self._schema = model.schema
        self._complete = complete
        nodes = self._tree.nodes
        self._all_digits = self._tree.spreads  # C4.5, whose thresholds are training values.
        self._columns = nodes["column"]
        columns = model.schema.columns
        self._integer_columns = {place for place in model.used_columns if columns[place].kind is Kind.INTEGER}
        self.had_missing = set(self._columns[nodes["saw_missing"] > 0].tolist())
        """The places of the columns in which some split saw a missing value."""

    def of(self, index: int) -> list[Condition]:
        """For each child of a split."""
        conditions = branch_conditions(self._schema, self._tree, index)
        column = self._columns.item(index)
        if column in self._integer_columns and not self._complete:
            conditions = list(map(Condition.whole, conditions))
        if self._all_digits or self._complete or column in self.had_missing:
            for condition in conditions:
                condition.saw_missing = self._complete or column in self.had_missing
                condition.all_digits = self._all_digits
        return conditions


Route = dict[str, Condition]
"""The conditions on the way to a node, merged into one for each column, in the order first asked."""


def walk(model: Model, max_depth: int | None = None) -> Iterator[tuple[int, Condition | None]]:
    """Each node of a one-tree model in preorder, with the condition that leads to it."""
    (tree,) = model.ensemble.trees
    branches = Branches(model)
    firsts = tree.nodes["first_child"].tolist()
    is_leaf = tree.is_leaf.tolist()
    depths = tree.depths.tolist()
    stack: list[tuple[int, Condition | None]] = [(0, None)]
    while stack:
        index, condition = stack.pop()
        yield index, condition
        if not is_leaf[index] and depths[index] != max_depth:
            stack += reversed([*enumerate(branches.of(index), firsts[index])])


def extend(route: Route, condition: Condition) -> Route:
    name = condition.column.name
    return route | {name: route[name] & condition if name in route else condition}


def route_to(model: Model, index: int) -> Route:
    (tree,) = model.ensemble.trees
    route: Route = {}
    for parent, child in itertools.pairwise(path_to(tree, index)):
        conditions = branch_conditions(model.schema, tree, parent)
        route = extend(route, conditions[tree.children(parent).index(child)])
    return route


def path_to(tree: Tree, index: int) -> list[int]:
    """The nodes from the root to this one."""
    path = [index]
    while path[-1]:
        path.append(int(tree.parents[path[-1]]))
    return path[::-1]


def describe_nodes(model: Model) -> Iterator[Node]:
    (tree,) = model.ensemble.trees
    ids = tree.ids.tolist()
    parents = tree.parents.tolist()
    depths = tree.depths.tolist()
    names = ["first_child", "n_children", "column", "threshold", "n_rows", "weight", "impurity"]
    fields = tree.nodes[names].tolist()
    predictions = model.decide(tree.values).tolist()
    figures = model.figures
    row_counts = _by_class(model, figures.totals)
    counts = _by_class(model, tree.observed * tree.nodes["weight"][:, None])
    probabilities = _by_class(model, tree.values)
    absent = [None] * tree.node_count
    has_totals = tree.counts and model.objective and not model.outputs.classes
    totals = list(map(one_or_list, figures.totals.tolist())) if has_totals else absent
    exposures = absent if tree.exposure is None else tree.exposure.tolist()
    for index, condition in walk(model):
        first, n_children, column, threshold, n_rows, weight, impurity = fields[index]
        yield Node(
            id=ids[index],
            parent=ids[parents[index]] if index else None,
            children=tuple(ids[first : first + n_children]),
            depth=depths[index],
            condition=str(condition) if condition else None,
            column=model.schema.names[column] if n_children else None,
            threshold=threshold if n_children and not math.isnan(threshold) else None,
            n_rows=n_rows,
            weight=weight,
            counts=counts[index],
            row_counts=row_counts[index],
            probabilities=probabilities[index],
            total=totals[index],
            exposure=exposures[index],
            impurity=impurity,
            prediction=predictions[index],
        )


def _by_class(model: Model, amounts: np.ndarray) -> list[Any]:
    """A dict for each node, or a list of them. To twelve digits, since counts are worked out from probabilities."""
    if not model.outputs.classes or np.isnan(amounts).any():
        return [None] * len(amounts)
    distinct, places = np.unique(amounts, return_inverse=True)
    rounded = np.array([float(f"{amount:.12g}") for amount in distinct.tolist()], object)[places]
    by_output = [
        list(map(dict, map(zip, itertools.repeat(classes.tolist()), zip(*part.T.tolist(), strict=True))))
        for classes, part in zip(model.outputs.classes, model.outputs.split(rounded), strict=True)
    ]
    return by_output[0] if len(by_output) == 1 else list(map(list, zip(*by_output, strict=True)))
