"""Trees as the exports see them: splits as branches of which a row takes exactly one, and what nodes add."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hornbeam.data.schema import Kind, Schema
from hornbeam.model.conditions import Condition, branch_tests
from hornbeam.model.ensemble import Combination
from hornbeam.model.model import Model
from hornbeam.model.tree import SPREAD, STOP, Tree


class Branch(NamedTuple):
    condition: Condition
    """One side of a threshold, or known categories. A category that was never seen passes if it is negated."""
    target: int
    """A child, or STOP or SPREAD."""


def splits_upward(
    schema: Schema, tree: Tree, among: np.ndarray | bool = True
) -> Iterator[tuple[int, list[Branch]]]:
    """Each split `among` the marked nodes, after all those below it, with its branches.

    The branch to the largest subtree is last, and needs no test. A language that nests the others and runs on
    into that one nests no deeper than log2(nodes), however deep the tree.
    """
    sizes = tree.sizes.tolist()
    splits = np.flatnonzero(among & ~tree.is_leaf)[::-1]
    names = "first_child", "n_children", "missing_branch", "unlisted_branch"
    fields = (tree.fields[name][splits].tolist() for name in names)
    for node, first, count, missing, unlisted in zip(splits.tolist(), *fields, strict=True):
        conditions = branch_tests(schema, tree, node)
        branches = list(map(Branch, conditions, range(first, first + count)))
        if missing < 0 or unlisted < 0:
            branches = _exits(conditions[0], tree.pairs_of(node), missing, unlisted) + branches
        if conditions[0].column.has_levels:
            branches = [Branch(_as_list(condition), target) for condition, target in branches]
        below = sizes[first : first + count]
        if below[-1] < (largest := max(below)):
            branches.append(branches.pop(-1 - below[::-1].index(largest)))
        yield node, branches


def addends(model: Model, index: int) -> np.ndarray:
    """(nodes, slots): what a tree adds to the scores of a row that ends in each node."""
    ensemble = model.ensemble
    values = ensemble.trees[index].values
    if ensemble.combination is Combination.MEDIAN:
        return values
    return ensemble.weights[index] * (model.as_votes(values) if ensemble.votes else values)


def stops(tree: Tree) -> np.ndarray:
    """Marks the splits at which a row can end."""
    return (tree.nodes["missing_branch"] == STOP) | (tree.nodes["unlisted_branch"] == STOP)


def following_heaviest(tree: Tree) -> Tree:
    """The tree as `apply` walks it: a row that would spread takes the heaviest branch."""
    if not tree.spreads:
        return tree
    nodes = tree.nodes.copy()
    for field in ("missing_branch", "unlisted_branch"):
        for node in np.flatnonzero(nodes[field] == SPREAD).tolist():
            branch = nodes["weight"][tree.children(node)].argmax()
            if branch > np.iinfo(nodes[field].dtype).max:
                raise ValueError(
                    f"Node {tree.ids[node]} shares rows among {len(tree.children(node))} branches, which is too "
                    "many to export a row's segment."
                )
            nodes[field][node] = branch
    return replace(tree, nodes=nodes)


def spread_fractions(tree: Tree) -> np.ndarray:
    """The part of a row that each node gets when its parent spreads the row."""
    weights = tree.nodes["weight"]
    return np.divide(weights, weights[tree.parents], out=np.zeros(len(weights)), where=weights > 0)


def _exits(sibling: Condition, pairs: np.ndarray, missing: int, unlisted: int) -> list[Branch]:
    """Branches for the values that take no one child."""
    column = sibling.column
    if sibling.codes is None:
        return [Branch(Condition(column, above=math.inf, missing=True), missing)] if missing < 0 else []
    listed = tuple(pairs["category"].tolist())
    return [
        Branch(
            Condition(
                column,
                codes=listed if unlisted == way else (),
                negated=unlisted == way,
                missing=missing == way,
            ),
            way,
        )
        for way in (STOP, SPREAD)
        if way in (missing, unlisted)
    ]


def _ordered_as_list(condition: Condition) -> Condition:
    """A value that is not in the order goes where a missing one does."""
    above = -math.inf if condition.above is None else condition.above
    up_to = math.inf if condition.up_to is None else condition.up_to
    codes = range(len(condition.column.levels))
    listed = tuple(code for code in codes if (above < code <= up_to) != condition.missing)
    return replace(condition, above=None, up_to=None, codes=listed, negated=condition.missing)


def _as_list(condition: Condition) -> Condition:
    """A test on a column of categories as a list of known ones, since no language has their codes."""
    if condition.column.kind is Kind.ORDERED:
        return _ordered_as_list(condition)
    unseen = len(condition.column.levels)
    codes = condition.codes
    if codes is None:  # The threshold infinity parts missing values from all others.
        limit = condition.threshold
        codes = () if limit >= unseen else tuple(code for code in range(unseen + 1) if code > limit)
        condition = replace(condition, above=None, up_to=None, codes=codes, negated=condition.above is None)
    if unseen not in codes:
        return condition
    return replace(condition, codes=tuple(sorted({*range(unseen)} - {*codes})), negated=not condition.negated)
