"""A tree as a grower leaves it, and how it becomes a `Tree` once the loss has set its steps."""

from typing import NamedTuple

import numpy as np

from hornbeam.learn.monotonic import child_bounds, clip
from hornbeam.model.tree import Tree
from hornbeam.runtime.jit import kernel


class Draft(NamedTuple):
    nodes: np.ndarray  # Their weights are not set yet.
    pairs: np.ndarray
    newton_steps: np.ndarray
    gains: np.ndarray

    def finish(self, steps: np.ndarray, weights: np.ndarray, directions: np.ndarray) -> Tree:
        """The tree whose leaves have these steps and weights, by node. It takes over the draft and `steps`."""
        _fill_inner_nodes(self.nodes, steps, weights, directions, np.empty((len(steps), 2)))
        return Tree(self.nodes, steps[:, None], self.pairs, gains=self.gains)


@kernel
def _fill_inner_nodes(
    nodes: np.ndarray, steps: np.ndarray, weights: np.ndarray, directions: np.ndarray, bounds: np.ndarray
) -> None:
    """Give each inner node its leaves' weight and mean step, and hold all steps to the monotonic constraints.

    The search respected those for Newton's steps, but the loss may have changed the steps since.
    """
    for index in range(len(nodes) - 1, -1, -1):
        node = nodes[index]
        if node.n_children:
            left = node.first_child
            right = left + 1
            node.weight = nodes[left].weight + nodes[right].weight
            steps[index] = (
                nodes[left].weight * steps[left] + nodes[right].weight * steps[right]
            ) / node.weight
        else:
            node.weight = weights[index]
    bounds[0, 0] = -np.inf
    bounds[0, 1] = np.inf
    for index in range(len(nodes)):
        node = nodes[index]
        lower = bounds[index, 0]
        upper = bounds[index, 1]
        steps[index] = clip(steps[index], lower, upper)
        for side in range(node.n_children):
            middle = (steps[node.first_child] + steps[node.first_child + 1]) / 2
            child = node.first_child + side
            bounds[child, 0], bounds[child, 1] = child_bounds(
                lower, upper, middle, directions[node.column], side
            )
