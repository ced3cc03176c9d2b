"""Binary trees in 16 bytes a node, and the walk through them.

One row's walk is a chain of loads, each waiting on the last, with a branch that cannot be predicted. So
hundreds of walkers take their steps in turn, by arithmetic and not by branching, and a leaf steps to itself.
"""

from typing import NamedTuple

import numpy as np

from hornbeam.model.ensemble import Model
from hornbeam.runtime.arrays import writable
from hornbeam.runtime.jit import inline, kernel, routine, signed, unsigned
from hornbeam.serve.blocks import Block

_STEP = np.dtype([("threshold", np.float64), ("left", np.uint32), ("test", np.uint32)])
# A test is a column and these flags. A lookup's or a leaf's threshold is a NaN, which no value exceeds, with
# a number in its low half: the first word of the categories' bits, or the leaf's row among the values.
_COLUMN, _LEAF, _LOOKUP, _MISSING_RIGHT = 2**24 - 1, 2**29, 2**30, 2**31
_NAN = 0x7FF8 << 48

_WALKERS = 512
_LONGEST_LATER_STRIDE = 6


class Packed(NamedTuple):
    steps: np.ndarray
    words: np.ndarray  # The steps again, as two integers each.
    bits: np.ndarray  # For each lookup, a bit for each category: set if it goes right.
    roots: np.ndarray
    strides: np.ndarray  # By tree: the steps to take before first looking for walkers that have arrived.
    weights: np.ndarray
    values: np.ndarray
    n_classes: int  # The first rows of the values are for leaves with one class.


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
    values = np.eye(n_classes + n_rows, width)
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


def find_leaves(packed: Packed, block: Block, leaves: np.ndarray) -> None:
    """Fill (rows, trees) with the node that each row ends in."""
    _walk(packed, block, np.empty((4, _WALKERS), np.uint32), leaves, np.empty((0, 0)))


def add_values(packed: Packed, block: Block, sums: np.ndarray) -> None:
    """Add each tree's weighted value to (rows, slots)."""
    _walk(packed, block, np.empty((4, _WALKERS), np.uint32), _NO_LEAVES, sums)


_NO_LEAVES = np.empty((0, 0), np.intp)


@inline
def _sole_class(value: np.ndarray, n_classes: int, votes: bool) -> int:
    """The class that gets all of a leaf's value, or -1."""
    best, n_present = 0, 0
    for slot in range(n_classes):
        best = slot if value[slot] > value[best] else best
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
                    packed.values[own_row, slot] = values[index, slot]
            packed.words[2 * (root + index)], step.left, step.test = _NAN | own_row, root + index, _LEAF
            continue
        n_steps += node.n_rows
        step.threshold, step.left = node.threshold, root + node.first_child
        step.test = node.column | _MISSING_RIGHT * node.missing_slot
        if node.threshold != node.threshold:
            packed.words[2 * (root + index)] = _NAN | word
            step.test |= _LOOKUP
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


@kernel
def _walk(packed: Packed, block: Block, walkers: np.ndarray, leaves: np.ndarray, sums: np.ndarray) -> None:
    """Many rows go through one tree together, or a few rows through many trees."""
    at, offsets, names, ends = walkers[0], walkers[1], walkers[2], walkers[3]
    n_trees, n_scores, width = len(packed.roots), sums.shape[1], packed.values.shape[1]
    rows_together = min(block.n_rows, _WALKERS, 2**31 // (block.row_step + 1))
    trees_together = _WALKERS // rows_together
    for first_tree in range(0, n_trees, trees_together):
        trees = range(first_tree, min(first_tree + trees_together, n_trees))
        for first_row in range(0, block.n_rows, rows_together):
            n_rows, n = min(rows_together, block.n_rows - first_row), unsigned(0)
            for tree in trees:
                root = packed.roots[tree]
                for row in range(unsigned(n_rows)):
                    at[n + row], offsets[n + row], names[n + row] = (
                        root,
                        row * unsigned(block.row_step),
                        n + row,
                    )
                n += unsigned(n_rows)
            _descend(
                packed,
                block,
                block.cells[first_row * block.row_step :],
                walkers,
                signed(n),
                packed.strides[first_tree],
            )
            for tree in trees:
                tree_ends = ends[(tree - first_tree) * n_rows :][:n_rows]
                if n_scores:
                    score = tree % n_scores if width < n_scores else 0
                    _add_leaves(packed, tree_ends, packed.weights[tree], sums[first_row:], unsigned(score))
                else:
                    for row in range(n_rows):
                        leaves[first_row + row, tree] = tree_ends[row] - packed.roots[tree]


@inline
def _add_leaves(packed: Packed, ends: np.ndarray, weight: float, sums: np.ndarray, score: int) -> None:
    values, width = packed.values, packed.values.shape[1]
    for row in range(len(ends)):
        own = packed.words[2 * signed(ends[row])] & 0xFFFFFFFF
        if width == 1:
            sums[row, score] += weight * values[own, 0]
        elif own < packed.n_classes:
            sums[row, own] += weight
        else:
            for slot in range(width):
                sums[row, slot] += weight * values[own, slot]


@routine
def _descend(
    packed: Packed, block: Block, cells: np.ndarray, walkers: np.ndarray, n: int, stride: int
) -> None:
    at, offsets, names, ends = walkers[0], walkers[1], walkers[2], walkers[3]
    while n:
        for _ in range(stride):
            if len(packed.bits) > 1:
                _advance(packed, cells, block.places, at, offsets, n, True, True)
            elif block.may_lack_values:
                _advance(packed, cells, block.places, at, offsets, n, True, False)
            else:
                _advance(packed, cells, block.places, at, offsets, n, False, False)
        n_left = unsigned(0)
        for i in range(n):
            node, name = at[i], names[i]
            ends[name] = at[n_left] = node
            offsets[n_left], names[n_left] = offsets[i], name
            n_left += unsigned((packed.steps[node].test & _LEAF) == 0)
        n, stride = signed(n_left), min(stride // 4 + 2, _LONGEST_LATER_STRIDE)


@inline
def _advance(
    packed: Packed,
    cells: np.ndarray,
    places: np.ndarray,
    at: np.ndarray,
    offsets: np.ndarray,
    n: int,
    missing: bool,
    lookups: bool,
) -> None:
    """Take every walker a step down. The flags are constants, so what they leave out costs nothing."""
    for i in range(n):
        step = packed.steps[at[i]]
        value = cells[offsets[i] + places[step.test & _COLUMN]]
        right = value > step.threshold
        if missing:
            right |= (value != value) & (step.test >= _MISSING_RIGHT)
        if lookups:
            looked_up = ((step.test & _LOOKUP) > 0) & (value == value)
            bit = ((packed.words[2 * signed(at[i])] & 0xFFFFFFFF) * 32 + signed(value)) * looked_up
            right |= packed.bits[unsigned(bit >> 5)] >> (bit & 31) & 1 > 0
        at[i] = step.left + right
