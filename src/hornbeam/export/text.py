"""A tree as indented text."""

import numpy as np

from hornbeam.export.outcomes import outcomes
from hornbeam.model.arguments import check_count
from hornbeam.model.model import Model
from hornbeam.model.nodes import walk
from hornbeam.model.tree import Tree

_DEEPEST_INDENT = 32  # Below this a line states its depth, so the text grows only with the nodes.


def to_text(model: Model, max_depth: int | None = None, number_splits: bool = False) -> str:
    """One line for each branch. A leaf's line ends with its prediction, its training rows and its number."""
    (tree,) = model.ensemble.trees
    if max_depth is None:
        max_depth = tree.max_depth
    check_count("max_depth", max_depth, 0)
    ends = np.flatnonzero((tree.depths == max_depth) | (tree.is_leaf & (tree.depths < max_depth))).tolist()
    ids = tree.ids.tolist()
    is_leaf = tree.is_leaf.tolist()
    endings = {
        end: f": {outcome} [leaf {ids[end]}]" if is_leaf[end] else f": {outcome} [node {ids[end]}] ..."
        for end, outcome in zip(ends, outcomes(model, ends), strict=True)
    }
    if number_splits:
        endings = {node: f" [node {ids[node]}]" for node in range(tree.node_count)} | endings
    depths = tree.depths.tolist()
    indents = list(map(_indent, range(tree.max_depth + 1)))
    lines = [
        indents[depths[index]] + condition.phrase() + endings.get(index, "")
        for index, condition in walk(model, max_depth)
        if condition
    ]
    return "\n".join(lines) or f"all rows{endings[0]}"


def depth_within(tree: Tree, n_lines: int) -> int:
    """The greatest depth whose text has at most so many lines, or else 1."""
    lines_down_to = np.cumsum(np.bincount(tree.depths)[1:])
    return max(int(np.count_nonzero(lines_down_to <= n_lines)), 1)


def _indent(depth: int) -> str:
    bars = "|   " * min(depth - 1, _DEEPEST_INDENT)
    return f"{bars}[depth {depth}] " if depth - 1 > _DEEPEST_INDENT else bars
