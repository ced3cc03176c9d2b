"""Trees as one TreeEnsemble operator, whose tests are binary and whose leaves each add one number to one target."""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from hornbeam.data.schema import Schema
from hornbeam.export.onnx.graph import Graph
from hornbeam.export.onnx.inputs import members
from hornbeam.export.walk import Branch, splits_upward
from hornbeam.model.tree import STOP, Tree

_AT_MOST = 0
_MEMBER = 6  # The operator's node modes.

_Entry = tuple[int, float, int, int, bool, Sequence[int]]
"""A test: its feature and threshold, the entries for yes and no, whether NaN is yes, and its members if it has any.
A leaf: its target and value, and 0 for yes."""


class TreeEnsemble:
    def __init__(self, schema: Schema, positions: list[int]) -> None:
        """`positions` are those in the schema of the columns of the matrix."""
        self._schema = schema
        self._features = np.zeros(len(schema.columns), int)
        self._features[positions] = np.arange(len(positions))
        self._entries: list[_Entry] = [_leaf(0, 0.0)]  # No test leads to this one.
        self._roots: list[int] = []

    def add_tree(self, tree: Tree, targets: np.ndarray, values: np.ndarray) -> None:
        """A row that ends in a node adds the node's value to its target."""
        nodes = tree.nodes
        leaf = tree.is_leaf
        first = len(self._entries)
        yes = np.where(leaf, 0, first + nodes["first_child"].astype(int))
        fields = [
            np.where(leaf, targets, self._features[nodes["column"]]),
            np.where(leaf, values, nodes["threshold"]),
            yes,
            yes + 1,
            nodes["missing_branch"] == 0,
        ]
        self._entries += zip(*(field.tolist() for field in fields), itertools.repeat(()))
        # That is right for leaves and plain thresholds. Each other split becomes a chain of tests.
        others = self._schema.has_levels[nodes["column"]] | (nodes["missing_branch"] < 0)
        for node, branches in splits_upward(self._schema, tree, others):
            below = [
                self._add(_leaf(targets[node], values[node])) if to == STOP else first + to
                for _, to in branches
            ]
            self._entries[first + node] = self._entries[self._chain(nodes["column"][node], branches, below)]
        self._roots.append(first if tree.node_count > 1 else self._always(first))  # A root must be a test.

    def add_choice(self, column: int, branches: list[Branch], target: int) -> None:
        """A tree of one split, which gives the number of the branch that a row takes."""
        below = [self._add(_leaf(target, number)) for number in range(len(branches))]
        self._roots.append(self._chain(column, branches, below))

    def apply(self, graph: Graph, matrix: str, n_targets: int) -> str:
        indices, numbers, yes, no, missing_is_yes = (
            np.array([entry[field] for entry in self._entries]) for field in range(5)
        )
        # In preorder, since some runtimes read the members in the order of the nodes and some as they descend.
        order = np.array(_preorder(self._roots, yes.tolist(), no.tolist()))
        leaves = order[yes[order] == 0]
        tests = order[yes[order] > 0]
        places = np.zeros(len(yes), int)
        places[leaves] = np.arange(len(leaves))
        places[tests] = np.arange(len(tests))
        sets = [self._entries[test][-1] for test in tests.tolist()]
        integers = {
            "tree_roots": places[self._roots],
            "leaf_targetids": indices[leaves],
            "nodes_featureids": indices[tests],
            "nodes_missing_value_tracks_true": missing_is_yes[tests],
        }
        for side, children in [("true", yes[tests]), ("false", no[tests])]:
            integers |= {f"nodes_{side}nodeids": places[children], f"nodes_{side}leafs": yes[children] == 0}
        tensors = {
            "nodes_modes": np.array([_MEMBER if found else _AT_MOST for found in sets], np.uint8),
            "nodes_splits": numbers[tests],
            "leaf_weights": numbers[leaves],
        }
        if ended := [member for found in sets if found for member in (*found, math.nan)]:
            tensors["membership_values"] = np.array(ended)
        lists = {name: values.astype(int).tolist() for name, values in integers.items()}
        return graph("TreeEnsemble", matrix, n_targets=n_targets, **lists, **tensors)

    def _chain(self, column: int, branches: list[Branch], below: list[int]) -> int:
        """One test for each branch but the last. `below` has the entry that each branch leads to."""
        feature = int(self._features[column])
        rest = below[-1]
        for (condition, _), taken in zip(branches[-2::-1], below[-2::-1], strict=True):
            turned = condition.negated or condition.above is not None
            yes, no = (rest, taken) if turned else (taken, rest)
            if condition.codes is None:
                rest = self._add((feature, condition.threshold, yes, no, condition.missing != turned, ()))
                continue
            if self._entries[no][0] == feature and self._entries[no][-1]:
                # onnxruntime merges two such tests in a row if their subtrees look alike, and overlooks that
                # their leaves have other targets.
                no = self._always(no)
            rest = self._add((feature, math.inf, yes, no, False, members(condition)))
        return rest

    def _always(self, entry: int) -> int:
        """A test that every value passes."""
        return self._add((0, math.inf, entry, self._add(_leaf(0, 0.0)), True, ()))

    def _add(self, entry: _Entry) -> int:
        self._entries.append(entry)
        return len(self._entries) - 1


def _leaf(target: int, value: float) -> _Entry:
    return target, value, 0, 0, False, ()


def _preorder(roots: list[int], yes: Sequence[int], no: Sequence[int]) -> list[int]:
    order = []
    waiting = roots[::-1]
    while waiting:
        order.append(entry := waiting.pop())
        if yes[entry]:
            waiting += no[entry], yes[entry]
    return order
