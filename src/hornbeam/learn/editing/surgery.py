"""Changing a tree's shape. The results have the right tests, and wait for `recount` to fill in the rest."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from hornbeam.data.schema import Schema
from hornbeam.model.builder import Split, TreeBuilder
from hornbeam.model.tree import PAIR, Tree


def stump(split: Split, n_slots: int) -> Tree:
    """One split over leaves."""
    builder = TreeBuilder()
    n_children = max(1, split.missing_branch, *split.branches.values()) + 1
    root, *children = (builder.add_node(np.zeros(n_slots), 0.0, 0) for _ in range(1 + n_children))
    builder.split(root, split, children)
    return builder.build()


def graft(tree: Tree, node: int, subtree: Tree) -> Tree:
    """The tree with another in place of a node and all below it."""
    return _rebuilt([tree, subtree], {node: tree.node_count})


def without_idle_splits(tree: Tree) -> Tree:
    """Of a counted tree: a split that sends all its rows one way gives its place to that child."""
    stand_ins: dict[int, int] = {}
    for node in np.flatnonzero(~tree.is_leaf)[::-1].tolist():
        taken = [child for child in tree.children(node) if tree.nodes["weight"][child]]
        if len(taken) == 1:
            stand_ins[node] = stand_ins.get(taken[0], taken[0])
    return _rebuilt([tree], stand_ins)


def _rebuilt(trees: list[Tree], stand_ins: Mapping[int, int]) -> Tree:
    """The first tree, with some nodes replaced by others. The trees' nodes are numbered end to end."""
    builder = TreeBuilder()
    first = 0
    for tree in trees:
        for node in range(tree.node_count):
            builder.add_node(tree.values[node], 0.0, 0)
            if children := [stand_ins.get(first + child, first + child) for child in tree.children(node)]:
                builder.split(first + node, Split.at(tree, node), children)
        first += tree.node_count
    return builder.build(stand_ins.get(0, 0))


def recoded(tree: Tree, old: Schema, new: Schema) -> Tree:
    """The same tree for a schema with more categories. Each of these goes where unseen ones go."""
    nodes = tree.nodes.copy()
    pairs: list[tuple[int, int]] = []
    codes = {}
    for position in np.unique(nodes["column"][nodes["n_pairs"] > 0]).tolist():
        before = old.columns[position]
        after = new.columns[position]
        added = [code for code, level in enumerate(after.levels) if level not in before.codes]
        codes[position] = [
            *([int(after.codes[level])] for level in before.levels),
            [*added, len(after.levels)],
        ]
    for node in np.flatnonzero(nodes["n_pairs"]).tolist():
        new_codes = codes[nodes["column"].item(node)]
        listed = [(code, branch) for was, branch in tree.pairs_of(node).tolist() for code in new_codes[was]]
        nodes["first_pair"][node] = len(pairs)
        nodes["n_pairs"][node] = len(listed)
        pairs += sorted(listed)
    return replace(tree, nodes=nodes, pairs=np.array(pairs, PAIR))
