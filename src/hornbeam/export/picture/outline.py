"""The part of a tree that a picture shows, and the answer on each of its edges."""

import bisect
import itertools
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from hornbeam.data.schema import Kind
from hornbeam.export.wording import counted
from hornbeam.model.arguments import check_count
from hornbeam.model.conditions import Condition
from hornbeam.model.model import Model
from hornbeam.model.nodes import Branches, Route, extend
from hornbeam.model.tree import Tree

_SHORT_LIST = 70
_LONGEST_LIST = 240  # Characters.


@dataclass(eq=False, slots=True)
class Box:
    """A node that is shown, or several siblings shown as one."""

    nodes: Sequence[int]
    parent: "Box | None" = None
    depth: int = 0
    condition: Condition | None = None
    children: Sequence["Box"] = ()

    def route(self) -> Route:
        box = self
        conditions = list[Condition]()
        while box.parent and box.condition:
            conditions.append(box.condition)
            box = box.parent
        route: Route = {}
        for condition in reversed(conditions):
            route = extend(route, condition)
        return route

    def answer(self, digits: int | None = None) -> str:
        """What its edge says, with a threshold rounded to so many significant `digits` if given."""
        if not (condition := self.condition):
            return ""
        if digits and condition.column.kind is Kind.NUMBER:
            above, up_to = (at and float(f"{at:.{digits}g}") for at in (condition.above, condition.up_to))
            condition = replace(condition, above=above, up_to=up_to)
        return _edge_label(condition)


@dataclass(frozen=True)
class Limits:
    depth: int | None
    """If None, the tree is cut at the last depth that keeps within `ends` and `deepest`."""
    branches: int
    ends: int
    deepest: int

    def __post_init__(self) -> None:
        check_count("max_depth", 0 if self.depth is None else self.depth, 0)
        check_count("max_branches", self.branches, 2)


def outline(model: Model, limits: Limits, kept: Collection[int] = ()) -> list[Box]:
    """The boxes, a level at a time. Nodes that are `kept` are shown beyond the limits."""
    (tree,) = model.ensemble.trees
    is_leaf = tree.is_leaf
    branches = Branches(model)
    level = [Box([0])]
    shown = list(level)
    n_ends = 1
    cut = False
    while level:
        depth = level[0].depth
        families = [
            ()
            if len(box.nodes) > 1 or is_leaf.item(box.nodes[0])
            else _children(tree, branches, box, limits.branches, kept)
            for box in level
        ]
        n_ends += sum(len(family) - 1 for family in families if family)
        if limits.depth is None:
            cut |= depth >= limits.deepest or (depth > 0 and n_ends > limits.ends)
        else:
            cut |= depth >= limits.depth
        for box, family in zip(level, families, strict=True):
            if not cut or any(child.nodes[0] in kept for child in family):
                box.children = family
        level = [child for box in level for child in box.children]
        shown += level
    return shown


def _children(tree: Tree, branches: Branches, parent: Box, most: int, kept: Collection[int]) -> Sequence[Box]:
    children = tree.children(parent.nodes[0])
    conditions = branches.of(parent.nodes[0])
    depth = parent.depth + 1
    if len(children) == 2:
        return [Box((child,), parent, depth, side) for child, side in zip(children, conditions, strict=True)]
    return [
        Box(group, parent, depth, _either([conditions[child - children.start] for child in group]))
        for group in _groups(children, tree.nodes["weight"], most, kept)
    ]


def _groups(
    children: range, weights: np.ndarray, most: int, kept: Collection[int]
) -> Sequence[Sequence[int]]:
    """Empty leaves, which all predict alike, are shown as one. So are the smallest of too many branches."""
    alone = [child for child in children if weights[child] or child in kept]
    if len(alone) + (len(alone) < len(children)) > most:
        alone = sorted(sorted(alone, key=lambda child: (child not in kept, -weights[child]))[: most - 1])
    groups = [range(child, child + 1) for child in alone]
    return groups if len(alone) == len(children) else [*groups, sorted(set(children) - set(alone))]


def _either(siblings: list[Condition]) -> Condition:
    if len(siblings) == 1:
        return siblings[0]
    codes = tuple(sorted(code for sibling in siblings for code in sibling.codes or ()))
    return replace(siblings[0], codes=codes, missing=any(sibling.missing for sibling in siblings))


def _edge_label(condition: Condition) -> str:
    """Such as `≤ 2.5`, or `Dream, Torgersen or missing`."""
    if condition.codes is None or condition.only_missing:
        answer = condition.answer().removeprefix("= ").removeprefix("is ")
        return answer.replace("<=", "≤").replace(">=", "≥")
    levels, negated = condition.shortest_list()
    names = [
        f'"{name}"' if "," in name and len(levels) > 1 else name for name in map(str, levels[:_LONGEST_LIST])
    ]
    ends = list(itertools.accumulate(len(name) + 2 for name in names))
    if negated and len(names) == 1 and ends[0] <= _SHORT_LIST:
        listed = f"not {names[0]}"
    elif negated or not names or (condition.negated and len(names) > 1 and ends[-1] > _SHORT_LIST):
        listed = "any other"  # Than those on the edge beside it.
    elif len(names) > (n_fitting := max(bisect.bisect_left(ends, _LONGEST_LIST), 1)) + 1:
        listed = f"{', '.join(names[:n_fitting])} and {counted(len(levels) - n_fitting, 'other')}"
    else:
        listed = ", ".join(names)
    return listed + (" or missing" if condition.missing and condition.saw_missing else "")
