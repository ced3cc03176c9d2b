"""Trees as TreeEnsemble operators, whose tests are binary and whose leaves each add one number to one target."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from hornbeam.export.columns import addends
from hornbeam.export.onnx.graph import Graph, integers
from hornbeam.export.onnx.inputs import members
from hornbeam.export.walk import Branch, forks, shares
from hornbeam.model.ensemble import Link, Model
from hornbeam.model.tree import SPREAD, STOP, Tree

_AT_MOST, _MEMBER = 0, 6  # The operator's node modes.
_TENSORS = {"nodes_modes": np.uint8} | dict.fromkeys(
    ("nodes_splits", "leaf_weights", "membership_values"), float
)


class _Leaf(NamedTuple):
    target: int
    value: float


class _Test(NamedTuple):
    """Whether a feature is among the members or, if there are none, at most the threshold."""

    feature: int
    yes: "_Test | _Leaf"
    no: "_Test | _Leaf"
    threshold: float = math.inf
    missing_is_yes: bool = False
    members: Sequence[int] = ()


class _Operator:
    """The attributes of one TreeEnsemble."""

    def __init__(self, model: Model, positions: list[int]) -> None:
        self._schema = model.schema
        self._features = {model.schema.names[position]: place for place, position in enumerate(positions)}
        self._lists = defaultdict[str, list[Any]](list)

    def add_tree(self, tree: Tree, targets: np.ndarray, values: np.ndarray) -> None:
        """A row that ends in a node adds the node's value to its target."""
        leaves, tests = list(map(_Leaf, targets.tolist(), values.tolist())), dict[int, _Test | _Leaf]()
        for node, branches in forks(self._schema, tree):
            below = [tests.pop(to, leaves[node if to == STOP else to]) for _, to in branches]
            tests[node] = self._chain(branches, below)
        self._add(tests.get(0, leaves[0]))

    def add_choice(self, branches: list[Branch], target: int) -> None:
        """A tree of one split, which gives the number of the branch that a row takes."""
        self._add(self._chain(branches, [_Leaf(target, float(number)) for number in range(len(branches))]))

    def apply(self, graph: Graph, matrix: str, n_targets: int) -> str:
        attributes = {
            name: np.array(values, _TENSORS[name]) if name in _TENSORS else values
            for name, values in self._lists.items()
        }
        return graph("TreeEnsemble", matrix, n_targets=n_targets, **attributes)

    def _chain(self, branches: list[Branch], below: Sequence[_Test | _Leaf]) -> _Test | _Leaf:
        """One test for each branch but the last."""
        rest = below[-1]
        for (condition, _), taken in zip(branches[-2::-1], below[-2::-1], strict=True):
            feature = self._features[condition.column.name]
            turned = condition.negated or condition.above is not None
            yes, no = (rest, taken) if turned else (taken, rest)
            if condition.codes is None:
                threshold = condition.above if turned else condition.up_to
                rest = _Test(feature, yes, no, threshold or 0.0, condition.missing != turned)
                continue
            if isinstance(no, _Test) and no.members and no.feature == feature:
                # onnxruntime merges two such tests in a row if their subtrees look alike, and overlooks that
                # their leaves have other targets. A test that always passes keeps them apart.
                no = _Test(feature, no, _Leaf(0, 0.0))
            rest = _Test(feature, yes, no, members=members(condition))
        return rest

    def _add(self, root: _Test | _Leaf) -> None:
        """In preorder, since some runtimes read the members in the order of the nodes and some as they descend."""
        lists = self._lists
        waiting: list[tuple[_Test | _Leaf, str, int]] = [(root, "", 0)]
        lists["tree_roots"].append(len(lists["nodes_modes"]))
        while waiting:
            node, side, parent = waiting.pop()
            if isinstance(node, _Leaf) and not side:  # A root must be a test.
                node = _Test(0, node, node)
            index = len(lists["leaf_weights" if isinstance(node, _Leaf) else "nodes_modes"])
            if side:
                lists[f"nodes_{side}nodeids"][parent] = index
            if isinstance(node, _Leaf):
                lists["leaf_targetids"].append(node.target)
                lists["leaf_weights"].append(node.value)
                continue
            lists["nodes_featureids"].append(node.feature)
            lists["nodes_modes"].append(_MEMBER if node.members else _AT_MOST)
            lists["nodes_splits"].append(node.threshold)
            lists["nodes_missing_value_tracks_true"].append(int(node.missing_is_yes))
            if node.members:
                lists["membership_values"] += [*node.members, math.nan]
            for side, child in [("false", node.no), ("true", node.yes)]:
                lists[f"nodes_{side}nodeids"].append(0)
                lists[f"nodes_{side}leafs"].append(int(isinstance(child, _Leaf)))
                waiting.append((child, side, index))


def add_trees(graph: Graph, model: Model, matrix: str, positions: list[int]) -> str:
    """(rows, scores): what the trees add to the base. For a median, (rows, trees): each tree's value."""
    ensemble, operator = model.ensemble, _Operator(model, positions)
    trees = ensemble.trees
    tables = [addends(model, index, "ONNX") for index in range(len(trees))]
    if any(tree.spreads for tree in trees):
        return _spread(
            graph, model, operator, graph("Unsqueeze", matrix, integers(1)), len(positions), tables
        )
    median = ensemble.link is Link.MEDIAN
    ends = [tree.is_leaf | _stops(tree) for tree in trees]
    if all(np.count_nonzero(table[end], axis=1).max() <= 1 for table, end in zip(tables, ends, strict=True)):
        for index, (tree, table) in enumerate(zip(trees, tables, strict=True)):
            first = index if median else ensemble.scores_of(index).start
            operator.add_tree(tree, first + np.abs(table).argmax(axis=1), table.sum(axis=1))
        return operator.apply(graph, matrix, len(trees) if median else len(ensemble.base))
    # A leaf cannot give several numbers, so it gives its row in a table of them.
    for index, (tree, first) in enumerate(zip(trees, _first_rows(trees), strict=False)):
        operator.add_tree(tree, np.full(tree.node_count, index), np.arange(tree.node_count) + first)
    rows = graph.cast(operator.apply(graph, matrix, len(trees)), np.int64)
    return graph("ReduceSum", graph("Gather", np.vstack(tables), rows), integers(1), keepdims=0)


def _spread(
    graph: Graph, model: Model, operator: _Operator, rows: str, n_columns: int, tables: list[np.ndarray]
) -> str:
    """For trees in which a row can end in many nodes. Every split is tested, which gives each node the part of
    its parent's share that it gets. The product of those parts up to the root is its share of the row."""
    trees, firsts = model.ensemble.trees, _first_rows(model.ensemble.trees)
    parents = np.concatenate([tree.parents + first for tree, first in zip(trees, firsts, strict=False)])
    # By node: the branch of its parent that leads to it, and its own branches that stop and spread.
    entries, exits = np.zeros(firsts[-1]), {way: np.full(firsts[-1], -1.0) for way in (STOP, SPREAD)}
    exits[STOP][np.concatenate([tree.is_leaf for tree in trees])] = 0  # A target that nothing adds to is 0.
    for tree, first in zip(trees, firsts, strict=False):
        for node, branches in forks(model.schema, tree):
            operator.add_choice(branches, first + node)
            for number, (_, target) in enumerate(branches):
                exits.get(target, entries)[first + (node if target < 0 else target)] = number

    body = Graph(outer=graph)  # One row at a time, since each needs a number for every node.
    taken = operator.apply(body, body.input(body.free_name("row"), np.float64, [1, n_columns]), firsts[-1])
    above = body("Gather", taken, parents.astype(np.int64), axis=1)
    entered = body("Or", body("Equal", above, entries), parents == np.arange(firsts[-1]))
    spread = body("Equal", above, exits[SPREAD][parents])
    portion = body("Where", spread, np.concatenate(list(map(shares, trees))), np.zeros(1))
    share, ancestors = body("Where", entered, np.ones(1), portion), body("Identity", parents.astype(np.int64))
    for _ in range(
        max(tree.max_depth for tree in trees).bit_length()
    ):  # Each round doubles the path covered.
        share = body("Mul", share, body("Gather", share, ancestors, axis=1))
        ancestors = body("Gather", ancestors, ancestors)
    ended = body("Where", body("Equal", taken, exits[STOP]), share, np.zeros(1))
    body.output("row_scores", body("MatMul", ended, np.vstack(tables)), np.float64, [1, tables[0].shape[1]])
    return graph(
        "Squeeze", graph("Scan", rows, body=body.as_graph("one_row"), num_scan_inputs=1), integers(1)
    )


def _stops(tree: Tree) -> np.ndarray:
    return (tree.nodes["missing_slot"] == STOP) | (tree.nodes["unlisted_slot"] == STOP)


def _first_rows(trees: Sequence[Tree]) -> list[int]:
    """Where each tree's nodes begin among those of all the trees, and last, how many there are."""
    return np.cumsum([0, *(tree.node_count for tree in trees)]).tolist()
