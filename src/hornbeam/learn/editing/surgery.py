"""Changing a tree's shape. The results have the right tests, and wait for `recount` to fill in the rest."""

from dataclasses import replace

import numpy as np

from hornbeam.data.schema import Schema
from hornbeam.learn.cart.branch import Branch, join_branches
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
    if not node:
        return subtree
    top = tree.collapse(np.arange(tree.node_count) == node)  # Only nodes after this one move.
    top_branch, branch = (Branch(part.nodes, part.values, part.pairs) for part in (top, subtree))
    return join_branches([(0, top_branch), (node, branch)]).tree()


def without_idle_splits(tree: Tree) -> Tree:
    """Of a counted tree: a split that sends all its rows one way gives its place to that child."""
    tree = tree.collapse(_is_idle(tree)[tree.parents] & (tree.nodes["weight"] == 0))
    gives_way = _is_idle(tree)[tree.parents]  # Marks the children of those splits. Their own places go.
    gives_way[0] = False
    heirs = np.arange(tree.node_count)
    for child in np.flatnonzero(gives_way & (tree.nodes["weight"] > 0))[::-1].tolist():
        heirs[tree.parents[child]] = heirs[child]
    kept = heirs[~gives_way]
    nodes = tree.nodes[kept]
    nodes["first_child"] = (np.cumsum(~gives_way) - 1)[nodes["first_child"]]
    shorter = Tree(nodes, tree.values[kept], tree.pairs)
    return shorter.collapse(shorter.is_leaf)  # Drop the pairs of the splits that are gone.


def _is_idle(tree: Tree) -> np.ndarray:
    """For each node, whether just one of its children has rows."""
    return np.bincount(tree.parents[1:], tree.nodes["weight"][1:] > 0, tree.node_count) == 1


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
