"""A tree as indented text."""

import numpy as np

from hornbeam.export.wording import check_count, outcomes
from hornbeam.model.model import Model
from hornbeam.model.nodes import walk

_DEEPEST_INDENT = 32  # Below this a line states its depth, so the text grows only with the nodes.


def to_text(model: Model, max_depth: int | None = None) -> str:
    """One line for each branch. A leaf's line ends with its prediction, that class's share, and its rows."""
    (tree,) = model.ensemble.trees
    check_count("max_depth", max_depth := tree.max_depth if max_depth is None else max_depth, 0)
    ends = np.flatnonzero((tree.depths == max_depth) | (tree.is_leaf & (tree.depths < max_depth))).tolist()
    endings = {
        end: f": {outcome}" if is_leaf else f": {outcome} ..."
        for end, outcome, is_leaf in zip(
            ends, outcomes(model, ends), tree.is_leaf[ends].tolist(), strict=True
        )
    }
    depths = tree.depths.tolist()
    indents = list(map(_indent, range(tree.max_depth + 1)))
    lines = [
        indents[depths[index]] + condition.phrase() + endings.get(index, "")
        for index, condition in walk(model, max_depth)
        if condition
    ]
    return "\n".join(lines) or f"all rows{endings[0]}"


def _indent(depth: int) -> str:
    bars = "|   " * min(depth - 1, _DEEPEST_INDENT)
    return f"{bars}[depth {depth}] " if depth - 1 > _DEEPEST_INDENT else bars
