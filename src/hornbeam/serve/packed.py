"""Binary trees in 16 bytes a node, for prediction."""

from typing import NamedTuple

import numpy as np

from hornbeam.model.ensemble import Model
from hornbeam.model.tree import TIE
from hornbeam.runtime.arrays import writable
from hornbeam.runtime.jit import inline, kernel, unsigned

_STEP = np.dtype([("threshold", np.float64), ("left", np.uint32), ("test", np.uint32)])
# A test is a column and these flags. A lookup's or a leaf's threshold is a NaN, which no value exceeds, with
# a number in its low half: the first word of the categories' bits, or which value the leaf has.
COLUMN, LEAF, LOOKUP, MISSING_RIGHT = 2**24 - 1, 2**29, 2**30, 2**31
_NAN = 0x7FF8 << 48


class Packed(NamedTuple):
    steps: np.ndarray
    words: np.ndarray  # The steps again, as two integers each.
    bits: np.ndarray  # For each lookup, a bit for each category: set if it goes right.
    roots: np.ndarray
    strides: np.ndarray  # By tree: the steps to take before first looking for walkers that have arrived.
    weights: np.ndarray
    values: np.ndarray
    n_classes: (
        int  # A leaf whose number is below this has only that class. The others count on into `values`.
    )


class Results(NamedTuple):
    """What is wanted: one of these is empty."""

    leaves: np.ndarray  # (rows, trees): the node that each row ends in.
    sums: np.ndarray  # (rows, scores), to which each tree's weighted value is added.


def pack(model: Model) -> Packed | None:
    """None if a tree is not plainly binary, or has so many categories that their bits would be huge."""
    ensemble = model.ensemble
    n_words = np.array([len(column.levels) // 32 + 1 for column in model.schema.columns])
    width = ensemble.trees[0].values.shape[1]
    n_classes = width if [width] == list(map(len, model.outputs.classes)) else 0
    if ensemble.votes and not n_classes:
        return None
    sizes = np.zeros(4, np.int64)
    for tree in ensemble.trees:
        if not _measure(
            writable(tree.nodes), writable(tree.values), n_words, n_classes, ensemble.votes, sizes
        ):
            return None
    n_nodes, n_bit_words, n_rows, _ = sizes.tolist()
    if n_bit_words > 8 * n_nodes + 2**22 or n_nodes >= 2**32:
        return None
    steps = np.empty(n_nodes, _STEP)
    roots = np.cumsum([0] + [tree.node_count for tree in ensemble.trees[:-1]])
    values = np.empty((n_rows, width))
    weights = ensemble.weights.copy() if ensemble.divisor == 1 else np.ones(len(roots))
    bits = np.zeros(1 + n_bit_words, np.uint32)
    packed = Packed(
        steps, steps.view(np.int64), bits, roots, np.empty_like(roots), weights, values, n_classes
    )
    sizes[:] = 0, 1, n_classes, 0
    for tree in ensemble.trees:
        arrays = writable(tree.nodes), writable(tree.values), writable(tree.pairs)
        _pack_tree(*arrays, n_words, n_classes, ensemble.votes, packed, sizes)
    return packed


@inline
def _sole_class(value: np.ndarray, n_classes: int, votes: bool) -> int:
    """The class that gets all of a leaf's value, or -1."""
    best, n_present = 0, 0
    for slot in range(n_classes):
        best = slot if value[slot] * (1 - TIE) > value[best] else best
        n_present += value[slot] != 0
    return best if n_classes and (votes or (n_present == 1 and value[best] == 1)) else -1


@kernel
def _measure(
    nodes: np.ndarray, values: np.ndarray, n_words: np.ndarray, n_classes: int, votes: bool, sizes: np.ndarray
) -> bool:
    """Add a tree's nodes, words of bits and rows of values to `sizes`. Returns whether it can be packed."""
    sizes[0] += len(nodes)
    for index in range(len(nodes)):
        node = nodes[index]
        if node.n_children == 0:
            sizes[2] += _sole_class(values[index], n_classes, votes) < 0
        elif node.n_children != 2 or node.missing_slot < 0 or node.unlisted_slot < 0:
            return False
        elif node.threshold != node.threshold:
            sizes[1] += n_words[node.column]
    return True


@kernel
def _pack_tree(
    nodes: np.ndarray,
    values: np.ndarray,
    pairs: np.ndarray,
    n_words: np.ndarray,
    n_classes: int,
    votes: bool,
    packed: Packed,
    sizes: np.ndarray,
) -> None:
    """Write one tree at the node, word of bits, row of values and tree that `sizes` has reached."""
    root, word, row, n_steps = sizes[0], sizes[1], sizes[2], 0
    for index in range(len(nodes)):
        node, step = nodes[index], packed.steps[root + index]
        if node.n_children == 0:
            own_row = _sole_class(values[index], n_classes, votes)
            if own_row < 0:
                own_row, row = row, row + 1
                for slot in range(values.shape[1]):
                    packed.values[own_row - n_classes, slot] = values[index, slot]
            packed.words[2 * (root + index)], step.left, step.test = _NAN | own_row, root + index, LEAF
            continue
        n_steps += node.n_rows
        step.threshold, step.left = node.threshold, root + node.first_child
        step.test = node.column | MISSING_RIGHT * node.missing_slot
        if node.threshold != node.threshold:
            packed.words[2 * (root + index)] = _NAN | word
            step.test |= LOOKUP
            for at in range(word, word + n_words[node.column]):
                packed.bits[at] = -node.unlisted_slot
            for pair in pairs[node.first_pair : node.first_pair + node.n_pairs]:
                packed.bits[word + (pair.category >> 5)] ^= (pair.slot ^ node.unlisted_slot) << (
                    pair.category & 31
                )
            word += n_words[node.column]
    mean_depth = min(max(n_steps // max(nodes[0].n_rows, 1), 1), len(nodes))
    packed.strides[sizes[3]] = mean_depth - mean_depth // 5
    sizes[0], sizes[1], sizes[2], sizes[3] = root + len(nodes), word, row, sizes[3] + 1


@inline
def deliver(packed: Packed, tree: int, ends: np.ndarray, first_row: int, results: Results) -> None:
    """Record where some rows ended in one tree."""
    if len(results.leaves):
        for row in range(len(ends)):
            results.leaves[unsigned(first_row + row), tree] = ends[row] - packed.roots[tree]
        return
    sums = results.sums[first_row:]
    values = packed.values
    weight = packed.weights[tree]
    width = packed.values.shape[1]
    if width == 1 and not packed.n_classes:
        score = unsigned(tree % sums.shape[1])
        for row in range(len(ends)):
            sums[row, score] += weight * values[number_in(packed, ends[row]), 0]
        return
    for row in range(len(ends)):
        number = number_in(packed, ends[row])
        if number < packed.n_classes:
            sums[row, number] += weight
        else:
            for slot in range(width):
                sums[row, slot] += weight * values[unsigned(number - packed.n_classes), slot]


@inline
def number_in(packed: Packed, node: int) -> int:
    """The number in a leaf's or a lookup's threshold."""
    return packed.words[unsigned(2) * unsigned(node)] & 0xFFFFFFFF
