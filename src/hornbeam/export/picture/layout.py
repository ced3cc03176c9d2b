"""Where each box of a tree goes: subtrees as close as their outlines allow, and parents centred above."""

import numpy as np

from hornbeam.export.picture.outline import Box


def centres(boxes: list[Box], widths: dict[Box, float], gap: float) -> dict[Box, float]:
    """The middle of each box, with the leftmost edge at 0. Parents must come before their children."""
    offsets: dict[Box, float] = {}
    outlines: dict[Box, np.ndarray] = {}  # (levels, 2): a subtree's left and right edge, from its root.
    for box in reversed(boxes):
        below = np.empty((0, 2))
        for child in box.children:
            edges = outlines.pop(child)
            n_shared = min(len(below), len(edges))
            offsets[child] = (below[:n_shared, 1] - edges[:n_shared, 0]).max() + gap if n_shared else 0.0
            edges += offsets[child]
            edges[:n_shared, 0] = below[:n_shared, 0]
            below = np.concatenate([edges, below[len(edges) :]])
        middle = offsets[box.children[-1]] / 2 if box.children else 0.0
        for child in box.children:
            offsets[child] -= middle
        outlines[box] = np.concatenate([[[-widths[box] / 2, widths[box] / 2]], below - middle])
    found = {boxes[0]: float(-outlines[boxes[0]][:, 0].min())}
    for box in boxes:
        found.update((child, found[box] + offsets[child]) for child in box.children)
    return found
