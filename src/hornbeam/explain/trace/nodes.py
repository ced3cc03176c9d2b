"""A section for each node: its rows, the tests that were weighed, and the winner or why there was none."""

from collections import deque
from collections.abc import Iterator, Mapping
from typing import NamedTuple, Protocol

import numpy as np

from hornbeam.data.table import Table
from hornbeam.explain.trace.view import View, count_text
from hornbeam.explain.worksheet import Section
from hornbeam.export.columns import values_of
from hornbeam.export.listing import Listing
from hornbeam.export.wording import brief, counted
from hornbeam.learn.editing.descent import find_branches
from hornbeam.learn.settings import TreeSettings
from hornbeam.model.conditions import branch_conditions, printable
from hornbeam.model.model import Model
from hornbeam.model.tree import SPREAD, Tree

_MOST_LISTED = 6  # Classes, branches and conditions, in one line.


class Visit(NamedTuple):
    """A node of the grown tree and its training rows."""

    node: int
    path: tuple[str, ...]
    rows: np.ndarray
    shares: np.ndarray


class Scorer(Protocol):
    """What differs from one way of growing to another."""

    rule: str
    """How a test is chosen, in words."""

    def impurity(self, node: int) -> str:
        """The node's impurity, with its name."""

    def weigh(self, visit: Visit) -> tuple[list[str | Listing], str]:
        """The candidates, and why the node would be a leaf in spite of them."""


def node_sections(
    model: Model,
    table: Table,
    weights: np.ndarray,
    scorer: Scorer,
    settings: TreeSettings,
    view: View,
    stopped: Mapping[int, str],
) -> list[Section]:
    """The nodes nearest the root, in preorder. `stopped` says why pre-pruning made some of them leaves."""
    (tree,) = model.ensemble.trees
    sections = {}
    for visit in _visits(model, table, np.flatnonzero(weights), view.max_nodes):
        index = visit.node
        path = ["...", *visit.path[-3:]] if len(visit.path) > _MOST_LISTED else visit.path
        section = Section(f"Node {tree.ids[index]}: {' and '.join(path) or 'all rows'}")
        section.parts.append(f"{_describe_rows(model, visit, view)} {scorer.impurity(index)}")
        if not (why := _plain_reason(tree, visit, settings)):
            parts, why = scorer.weigh(visit)
            section.parts += parts
            why = stopped.get(index, why)
        section.parts.append(
            _describe_split(model, index)
            if tree.children(index)
            else f"Leaf: {why}. It predicts {_prediction(model, index, view)}."
        )
        sections[int(tree.ids[index])] = section
    return [sections[node_id] for node_id in sorted(sections)]


def branches_of(tree: Tree, index: int, table: Table, rows: np.ndarray) -> np.ndarray:
    """Where each row goes from a node."""
    return find_branches(tree, index, values_of(table, tree.nodes["column"][index], rows))


def _visits(model: Model, table: Table, rows: np.ndarray, max_nodes: int) -> Iterator[Visit]:
    (tree,) = model.ensemble.trees
    waiting = deque([Visit(0, (), rows, np.ones(len(rows)))])
    room = max_nodes - 1
    while waiting:
        yield (visit := waiting.popleft())
        if not (room and (children := tree.children(visit.node))):
            continue
        branches = branches_of(tree, visit.node, table, visit.rows)
        conditions = branch_conditions(model.schema, tree, visit.node)
        weights = tree.nodes["weight"][children]
        # One wide split must not use up all the room: its heaviest branches speak for it.
        shown = np.argsort(-weights, kind="stable")[: min(room, max(max_nodes // 3, 2))].tolist()
        for branch in sorted(shown):
            shares = visit.shares * np.where(
                branches < 0, weights[branch] / weights.sum(), branches == branch
            )
            path = (*visit.path, brief(conditions[branch]))
            waiting.append(Visit(children[branch], path, visit.rows[shares > 0], shares[shares > 0]))
        room -= len(shown)


def _describe_rows(model: Model, visit: Visit, view: View) -> str:
    (tree,) = model.ensemble.trees
    size = float(visit.shares.sum())
    weight = tree.nodes["weight"][visit.node]
    text = "1 row" if count_text(size) == "1" else f"{count_text(size)} rows"
    text += f" of weight {count_text(weight)}" if count_text(weight) != count_text(size) else ""
    if len(model.outputs.classes) != 1:
        return f"{text}, value {_prediction(model, visit.node, view)}."
    counts = tree.values[visit.node] * weight
    labels = model.outputs.classes[0].tolist()
    heaviest = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    listed = [f"{printable(labels[i])}: {count_text(counts[i])}" for i in sorted(heaviest[:_MOST_LISTED])]
    if len(heaviest) > _MOST_LISTED:
        listed.append(counted(len(heaviest) - _MOST_LISTED, "more class", "more classes"))
    return f"{text} ({', '.join(listed)})." if listed else f"{text}."


def _prediction(model: Model, index: int, view: View) -> str:
    values = model.decide(model.ensemble.trees[0].values[index : index + 1]).ravel().tolist()
    return ", ".join(
        printable(value) if model.outputs.classes else f"{view.figure(value)}" for value in values
    )


def _plain_reason(tree: Tree, visit: Visit, settings: TreeSettings) -> str:
    """Why a leaf was not even searched, or nothing if it was."""
    if tree.children(visit.node):
        return ""
    if not len(visit.rows):
        return "no training row comes here, so it follows its parent"
    if tree.nodes["impurity"][visit.node] == 0:
        return "it has only one row" if len(visit.rows) == 1 else "all its rows have the same target"
    if tree.depths[visit.node] == settings.max_depth:
        return f"it is at max_depth={settings.max_depth}"
    return ""


def _describe_split(model: Model, index: int) -> str:
    (tree,) = model.ensemble.trees
    children = tree.children(index)
    pairs = zip(branch_conditions(model.schema, tree, index)[:_MOST_LISTED], children, strict=False)
    branches = [f"{brief(condition)} -> node {tree.ids[child]}" for condition, child in pairs]
    if len(children) > _MOST_LISTED:
        branches.append(f"and {len(children) - _MOST_LISTED:,} more")
    text = f"Split: {'; '.join(branches)}."
    node = tree.nodes[index]
    if node["saw_missing"] and node["missing_branch"] == SPREAD:
        text += " Rows that lack the value are shared among the branches."
    return text
