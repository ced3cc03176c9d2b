"""Where each box of a tree goes: subtrees as close as their outlines allow, and parents centred above."""

import numpy as np

from hornbeam.export.picture.outline import Branch


def centres(branches: list[Branch], widths: dict[Branch, float], gap: float) -> dict[Branch, float]:
    """The middle of each box, with the leftmost edge at 0. Parents must come before their children."""
    offsets: dict[Branch, float] = {}
    outlines: dict[Branch, np.ndarray] = {}  # (levels, 2): a subtree's left and right edge, from its root.
    for branch in reversed(branches):
        below = np.empty((0, 2))
        for child in branch.children:
            edges = outlines.pop(child)
            n_shared = min(len(below), len(edges))
            offsets[child] = (below[:n_shared, 1] - edges[:n_shared, 0]).max() + gap if n_shared else 0.0
            edges += offsets[child]
            edges[:n_shared, 0] = below[:n_shared, 0]
            below = np.concatenate([edges, below[len(edges) :]])
        middle = offsets[branch.children[-1]] / 2 if branch.children else 0.0
        for child in branch.children:
            offsets[child] -= middle
        outlines[branch] = np.concatenate([[[-widths[branch] / 2, widths[branch] / 2]], below - middle])
    found = {branches[0]: float(-outlines[branches[0]][:, 0].min())}
    for branch in branches:
        found.update((child, found[branch] + offsets[child]) for child in branch.children)
    return found
