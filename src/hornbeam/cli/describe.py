"""A fitted model in a screenful of text."""

from typing import Any

import numpy as np

from hornbeam.cli.options import counted
from hornbeam.export.listing import Listing

_READABLE_LINES = 60
_TOP_COLUMNS = 15


def describe(estimator: Any, max_depth: int | None = None) -> str:
    """A single tree down to `max_depth`, or else as deep as is readable. For an ensemble, what it relies on."""
    trees = estimator.model_.ensemble.trees
    name, leaves = type(estimator).__name__, counted(sum(tree.n_leaves for tree in trees), "leaf", "leaves")
    if not hasattr(estimator, "get_n_leaves"):
        return f"{name}: {counted(len(trees), 'tree')}, {leaves}.\n\n{_importances(estimator)!r}"
    (tree,) = trees
    if max_depth is None:
        lines_down_to = np.cumsum(np.bincount(tree.depths)) - 1
        max_depth = max(int(np.searchsorted(lines_down_to, _READABLE_LINES, "right")) - 1, 1)
    text = f"{name}: {leaves}, depth {tree.max_depth}.\n\n{estimator.to_text(max_depth)}"
    if max_depth < tree.max_depth:
        text += f"\n\nCut at depth {max_depth}: `hornbeam show MODEL --full` prints it all.\n\n"
        text += repr(_importances(estimator))
    return text


def _importances(estimator: Any) -> Listing:
    shares, names = estimator.feature_importances_, estimator.model_.schema.names
    top = np.argsort(-shares, kind="stable")[:_TOP_COLUMNS]
    return Listing(
        {"column": names[place], "importance": f"{shares[place]:10.3f}"} for place in top if shares[place]
    )
