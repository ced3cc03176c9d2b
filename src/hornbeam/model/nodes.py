"""A tree's nodes as plain Python values."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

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
    impurity: float
    prediction: Any


Route = dict[str, Condition]
"""The conditions on the way to a node, merged into one for each column, in the order first asked."""


def walk(model: Model, max_depth: int | None = None) -> Iterator[tuple[int, Condition | None]]:
    """Each node of a one-tree model in preorder, with the condition that leads to it."""
    (tree,) = model.ensemble.trees
    firsts, counts, depths = (
        field.tolist() for field in (tree.nodes["first_child"], tree.nodes["n_children"], tree.depths)
    )
    stack: list[tuple[int, Condition | None]] = [(0, None)]
    while stack:
        index, condition = stack.pop()
        yield index, condition
        if counts[index] and depths[index] != max_depth:
            stack += list(enumerate(branch_conditions(model.schema, tree, index), firsts[index]))[::-1]


def extend(route: Route, condition: Condition) -> Route:
    name = condition.column.name
    return route | {name: route[name] & condition if name in route else condition}


def route_to(model: Model, index: int) -> Route:
    (tree,) = model.ensemble.trees
    route: Route = {}
    for parent, child in itertools.pairwise(path_to(tree, index)):
        route = extend(
            route, branch_conditions(model.schema, tree, parent)[tree.children(parent).index(child)]
        )
    return route


def path_to(tree: Tree, index: int) -> list[int]:
    """The nodes from the root to this one."""
    path = [index]
    while path[-1]:
        path.append(int(tree.parents[path[-1]]))
    return path[::-1]


def subtree_totals(tree: Tree, amounts: np.ndarray) -> np.ndarray:
    """For each node, the sum of its own amount and all those below it."""
    totals = amounts.tolist()
    parents = tree.parents.tolist()
    for index in range(tree.node_count - 1, 0, -1):
        totals[parents[index]] += totals[index]
    return np.array(totals)


def describe_nodes(model: Model) -> Iterator[Node]:
    (tree,) = model.ensemble.trees
    ids = tree.ids.tolist()
    parents = tree.parents.tolist()
    depths = tree.depths.tolist()
    names = ["first_child", "n_children", "column", "threshold", "n_rows", "weight", "impurity"]
    fields = tree.nodes[names].tolist()
    predictions = model.decide(tree.values).tolist()
    weights = model.outputs.split(tree.values * tree.nodes["weight"][:, None])
    by_output = list(map(_counts, model.outputs.classes, weights))
    for index, condition in walk(model):
        first, n_children, column, threshold, n_rows, weight, impurity = fields[index]
        counts = [found[index] for found in by_output]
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
            counts=counts[0] if len(counts) == 1 else counts or None,
            impurity=impurity,
            prediction=predictions[index],
        )


def _counts(classes: np.ndarray, weights: np.ndarray) -> list[dict[Any, float]]:
    """For each node, to twelve digits, since the weights were worked out from probabilities."""
    distinct, places = np.unique(weights, return_inverse=True)
    rounded = np.array([float(f"{weight:.12g}") for weight in distinct.tolist()])[places]
    labels = classes.tolist()
    return [dict(zip(labels, row, strict=True)) for row in rounded.tolist()]
