"""A tree as bytes that compress well, with no bit lost.

Most of what a node holds follows from its children, to within rounding. So each such number is stored as
the difference of its bits from those of a guess, which is nearly always small. The bytes are then laid out
in planes, every node's first byte before any second one, which puts the zeros together.
"""

import numpy as np

from hornbeam.model.tree import NODE, PAIR, Tree
from hornbeam.runtime.arrays import copy_records, writable
from hornbeam.runtime.jit import inline, kernel


def planes_size(n_nodes: int, n_slots: int, n_pairs: int) -> int:
    if (
        not all(type(size) is int for size in (n_nodes, n_slots, n_pairs))
        or min(n_nodes, n_slots, n_pairs + 1) < 1
    ):
        raise ValueError("a tree's size is not valid.")
    return n_nodes * (NODE.itemsize + 8 * n_slots) + n_pairs * PAIR.itemsize


def to_planes(tree: Tree) -> bytes:
    nodes, values = copy_records(tree.nodes), tree.values.copy()
    _exchange(nodes, values, True)
    parts = [(nodes, NODE.itemsize), (values, 8), (writable(tree.pairs), PAIR.itemsize)]
    return b"".join(part.reshape(-1).view(np.uint8).reshape(-1, size).T.tobytes() for part, size in parts)


def from_planes(data: bytes, n_nodes: int, n_slots: int, n_pairs: int) -> Tree:
    parts, start = [], 0
    for dtype, count in [(NODE, n_nodes), (np.dtype("<f8"), n_nodes * n_slots), (PAIR, n_pairs)]:
        planes = np.frombuffer(data, np.uint8, count * dtype.itemsize, start).reshape(dtype.itemsize, count)
        parts.append(planes.T.copy().reshape(-1).view(dtype))
        start += planes.size
    nodes, values, pairs = parts[0], parts[1].reshape(n_nodes, n_slots), parts[2]
    if not _exchange(nodes, values, False):
        raise ValueError("a node's children are out of place.")
    return Tree(nodes, values, pairs)


@inline
def _recode(number: float, guess: float, encode: bool) -> float:
    """To or from the difference in bits, with its sign in the lowest bit."""
    bits = np.float64(number).view(np.int64)
    guessed = np.float64(guess if guess == guess else 0.0).view(np.int64)
    if encode:
        difference = bits - guessed
        return np.int64(difference << 1 ^ difference >> 63).view(np.float64)
    return np.int64(guessed + ((bits >> 1 & 2**63 - 1) ^ -(bits & 1))).view(np.float64)


@kernel
def _exchange(nodes: np.ndarray, values: np.ndarray, encode: bool) -> bool:
    """Encode or decode in place. Guesses need the children as they are, so the two run in opposite orders.

    Returns whether every child lies after its parent and within the tree.
    """
    for step in range(len(nodes)):
        index = step if encode else len(nodes) - 1 - step
        node = nodes[index]
        if not node.n_children:
            if values.shape[1] == 1:  # A pure leaf's sample is its value.
                node.threshold = _recode(node.threshold, values[index, 0], encode)
            continue
        first = node.first_child + (0 if encode else index)
        if node.n_children < 0 or first <= index or first + node.n_children > len(nodes):
            return False
        node.first_child = first - (index if encode else 0)
        children = range(first, first + node.n_children)
        n_rows, weight, impurity = 0, 0.0, 0.0
        for child in children:
            n_rows, weight = n_rows + nodes[child].n_rows, weight + nodes[child].weight
            impurity += nodes[child].weight * nodes[child].impurity
        for slot in range(values.shape[1]):
            mean = 0.0
            for child in children:
                mean += nodes[child].weight * values[child, slot]
            mean /= weight
            for child in children:
                impurity += nodes[child].weight * (
                    (values[child, slot] - mean) * (values[child, slot] - mean)
                )
            values[index, slot] = _recode(values[index, slot], mean, encode)
        node.n_rows = node.n_rows + (-n_rows if encode else n_rows)
        node.weight = _recode(node.weight, weight, encode)
        node.impurity = _recode(node.impurity, impurity / weight, encode)
    return True
