"""The part of a tree that a picture shows, and the answer on each of its edges."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace

import numpy as np

from hornbeam.data.schema import Kind
from hornbeam.export.wording import check_count, counted
from hornbeam.model.conditions import Condition, branch_conditions
from hornbeam.model.ensemble import Model
from hornbeam.model.nodes import Route, extend

_SHORT_LIST, _LONGEST_LIST = 70, 240  # Characters.


@dataclass(eq=False)
class Branch:
    """A node that is shown, or several siblings shown as one."""

    nodes: list[int]
    depth: int = 0
    route: Route = field(default_factory=dict)
    condition: Condition | None = None
    children: list["Branch"] = field(default_factory=list)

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
        check_count("max_depth", self.depth or 0, 0)
        check_count("max_branches", self.branches, 2)


def outline(model: Model, limits: Limits, kept: Collection[int] = ()) -> list[Branch]:
    """The branches, a level at a time. Nodes that are `kept` are shown beyond the limits."""
    level = [Branch([0])]
    shown, n_ends, cut = list(level), 1, False
    while level:
        depth = level[0].depth
        families = {branch: _children(model, branch, limits.branches, kept) for branch in level}
        n_ends += sum(len(family) - 1 for family in families.values() if family)
        if limits.depth is None:
            cut |= depth >= limits.deepest or (depth > 0 and n_ends > limits.ends)
        else:
            cut |= depth >= limits.depth
        for branch, family in families.items():
            if not cut or any(child.nodes[0] in kept for child in family):
                branch.children = family
        level = [child for branch in level for child in branch.children]
        shown += level
    return shown


def _children(model: Model, parent: Branch, most: int, kept: Collection[int]) -> list[Branch]:
    """Empty leaves, which all predict alike, are shown as one. So are the smallest of too many branches."""
    (tree,) = model.ensemble.trees
    if len(parent.nodes) > 1 or not (children := tree.children(parent.nodes[0])):
        return []
    conditions = dict(zip(children, branch_conditions(model.schema, tree, parent.nodes[0]), strict=True))
    weights = tree.nodes["weight"]
    alone = sorted(
        (c for c in children if weights[c] or c in kept), key=lambda c: (c not in kept, -weights[c])
    )
    if len(alone) + (len(alone) < len(children)) > most:
        alone = alone[: most - 1]
    groups = [[child] for child in sorted(alone)] + [sorted(set(children) - set(alone))]
    family = []
    for group in filter(None, groups):
        condition = _either([conditions[child] for child in group])
        route = extend(parent.route, condition)
        if condition.codes is not None:  # Name only the categories that can come this far.
            condition = replace(route[condition.column.name], saw_missing=condition.saw_missing)
        family.append(Branch(group, parent.depth + 1, route, condition))
    return family


def _either(siblings: list[Condition]) -> Condition:
    if len(siblings) == 1:
        return siblings[0]
    codes = tuple(sorted(code for sibling in siblings for code in sibling.codes or ()))
    return replace(siblings[0], codes=codes, missing=any(sibling.missing for sibling in siblings))


def _edge_label(condition: Condition) -> str:
    """Such as `≤ 2.5`, or `Dream, Torgersen or missing`."""
    if condition.codes is None or condition.only_missing:
        answer = condition.whole().answer().removeprefix("= ").removeprefix("is ")
        return answer.replace("<=", "≤").replace(">=", "≥")
    levels, negated = condition.shortest_list(slack=2)
    names = [f'"{name}"' if "," in name and len(levels) > 1 else name for name in map(str, levels)]
    ends = np.cumsum([len(name) + 2 for name in names])
    if negated or not names or (condition.negated and len(names) > 1 and ends[-1] > _SHORT_LIST):
        listed = "any other"  # Than those on the edge beside it.
    elif len(names) > (n_fitting := max(int(np.searchsorted(ends, _LONGEST_LIST)), 1)) + 1:
        listed = f"{', '.join(names[:n_fitting])} and {counted(len(names) - n_fitting, 'other')}"
    else:
        listed = ", ".join(names)
    return listed + (" or missing" if condition.missing and condition.saw_missing else "")
