"""The walk that SQL, ONNX, Python and JSON share: each split as branches of which a row takes exactly one."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hornbeam.data.schema import Kind, Schema
from hornbeam.model.conditions import Condition, branch_conditions
from hornbeam.model.tree import SPREAD, STOP, Tree


class Branch(NamedTuple):
    condition: Condition
    """One side of a threshold, or known categories. A category that was never seen passes if it is negated."""
    target: int
    """A child, or STOP or SPREAD."""


def forks(schema: Schema, tree: Tree) -> Iterator[tuple[int, list[Branch]]]:
    """Each split, after all those below it, with its branches.

    The branch to the largest subtree is last, and needs no test. A language that nests the others and runs on
    into that one nests no deeper than log2(nodes), however deep the tree.
    """
    sizes = [1] * tree.node_count
    splits = np.flatnonzero(~tree.is_leaf)[::-1]
    fields = tree.nodes[["first_child", "n_children", "missing_slot", "unlisted_slot"]][splits].tolist()
    for node, (first, count, missing, unlisted) in zip(splits.tolist(), fields, strict=True):
        conditions = branch_conditions(schema, tree, node)
        branches = [Branch(condition, child) for child, condition in enumerate(conditions, first)]
        if missing < 0 or unlisted < 0:
            branches = _exits(conditions[0], tree.pairs_of(node), missing, unlisted) + branches
        if conditions[0].column.kind is Kind.CATEGORY:
            branches = [Branch(_as_list(condition), target) for condition, target in branches]
        below = sizes[first : first + count]
        sizes[node] += sum(below)
        branches.append(branches.pop(-1 - below[::-1].index(max(below))))
        yield node, branches


def shares(tree: Tree) -> np.ndarray:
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


def _as_list(condition: Condition) -> Condition:
    """A test on a column of categories as a list of known ones, since no language has their codes."""
    unseen, codes = len(condition.column.levels), condition.codes
    if codes is None:  # The threshold infinity parts missing values from all others.
        left = condition.above is None
        limit = condition.up_to if left else condition.above
        assert limit is not None
        codes = () if limit >= unseen else tuple(code for code in range(unseen + 1) if code > limit)
        condition = replace(condition, above=None, up_to=None, codes=codes, negated=left)
    if unseen not in codes:
        return condition
    return replace(condition, codes=tuple(sorted({*range(unseen)} - {*codes})), negated=not condition.negated)
