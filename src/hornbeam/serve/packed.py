"""Trees in 8 bytes a node, so that a walk takes one load a level and a forest stays in the cache.

    bits    63 ... 32    31 30           29        28 ... 0
            mark         missing rule    lookup    distance to the first child, then the column

The mark of a split is its threshold, rounded down to a float32, which leaves every comparison with a float32 as it
was. For a lookup of categories it says where the table of their branches is. With 30 columns, node 4 of a tree,
`x7 <= 0.1 or missing`, whose children are nodes 9 and 10, is

            0x3DCCCCCC   LEFT            0         5 << 5 | 7

and a row goes on to node `4 + 5 + (x7 > 0.099999994)`. A leaf's low half is 0 and its mark is a NaN, which no value
exceeds, so the same sum keeps a row in its leaf.

What these bytes cannot settle is referred to the tree itself: a float64 within rounding of the threshold, a row that
stops or spreads, and any node that does not fit.
"""

from typing import NamedTuple

import numpy as np

from hornbeam.model.directory import nodes_at, pairs_at, values_at
from hornbeam.model.ensemble import best_slot
from hornbeam.model.model import Model
from hornbeam.model.tree import has_threshold
from hornbeam.runtime.jit import Record, inline, kernel, signed
from hornbeam.runtime.lanes import Lanes
from hornbeam.serve.results import CLASS_MARK

LOOKUP = 2**29
MISSING_RULE = 30
LEFT, REFER_MISSING, RIGHT, REFER_ALL = range(4)
"""The rules for a missing value. RIGHT sets the sign bit, and REFER_ALL covers all other values too."""
REFER_CATEGORY = 2**16 - 1
"""A table has a branch for each category: a bit, or 16 if the mark is odd. The mark's other bits count words."""

MOST_NODES = 2**31 - 1
_IMPURE = CLASS_MARK + 2**21  # Far from the bits of any number, so that no leaf refers a row.
_FREE_WORDS = 64  # A table may have this many, and one more for each category that its node lists.


class Packed(NamedTuple):
    trees: np.ndarray
    nodes: np.ndarray  # The last is a leaf of no tree, where walkers that end at a split are put aside.
    tables: np.ndarray
    roots: np.ndarray  # With the end of the last tree.
    depths: np.ndarray  # By tree: the mean depth of its training rows.
    column_bits: int
    regular: bool  # Whether every node has two children, and sends every row to one of them.
    refers: bool  # Whether any node or table refers rows to the tree.


def pack(model: Model, trees: np.ndarray, mark_classes: bool) -> Packed:
    """`mark_classes` is for leaves whose values will be added up as the probabilities of one output."""
    n_codes = model.schema.n_levels + 1
    roots = np.concatenate([[0], np.cumsum(trees["n_nodes"])])
    room = _FREE_WORDS * roots[-1] + trees["n_pairs"].sum() if model.schema.categorical.any() else 0
    tables = np.empty(1 + min(room, 2**26), np.uint32)  # Its pages cost nothing until they are written.
    tables[0] = 0
    nodes = np.empty(roots[-1] + 1, np.uint64)
    nodes[-1] = _IMPURE << 32
    depths = np.empty(len(trees))
    packed = Packed(trees, nodes, tables, roots, depths, (len(n_codes) - 1).bit_length(), True, False)
    n_words, regular, all_fit = _pack(packed, n_codes, mark_classes, model.ensemble.votes)
    return packed._replace(tables=tables[:n_words].copy(), regular=regular, refers=not (regular and all_fit))


# The fields of eight nodes' low halves, their tests.


@inline
def column_of(packed: Packed, tests: Lanes) -> Lanes:
    return tests & ((1 << packed.column_bits) - 1)


@inline
def distance_of(packed: Packed, tests: Lanes) -> Lanes:
    return (tests & (LOOKUP - 1)) >> packed.column_bits


@inline
def is_lookup(tests: Lanes) -> Lanes:
    return (tests & LOOKUP) != 0


@inline
def is_referred(tests: Lanes, missing: Lanes) -> Lanes:
    rules = (tests >> MISSING_RULE) & 3
    return (rules == REFER_ALL) | (missing & (rules == REFER_MISSING))


@inline
def sends_missing_right(tests: Lanes) -> Lanes:
    """Unless it refers them."""
    return tests < 0


@kernel
def _pack(packed: Packed, n_codes: np.ndarray, mark_classes: bool, votes: bool) -> tuple[int, bool, bool]:
    """Returns how many words the tables take, whether the trees are regular, and whether all nodes fit."""
    n_taken = 1
    regular = True
    all_fit = True
    for number in range(len(packed.trees)):
        tree = packed.trees[number]
        nodes = nodes_at(tree)
        packed_nodes = packed.nodes[packed.roots[number] :]
        split_weight = 0.0
        for index in range(len(nodes)):
            node = nodes[index]
            if not node.n_children:
                packed_nodes[index] = (
                    _mark_leaf(values_at(tree)[index], votes) if mark_classes else _IMPURE
                ) << 32
                continue
            split_weight += node.weight
            mark = _round_down(node.threshold)
            test = (node.first_child - index) << packed.column_bits | node.column
            rule = LEFT if node.missing_branch == 0 else RIGHT if node.missing_branch == 1 else REFER_MISSING
            fits = test < LOOKUP
            if not has_threshold(node):
                wide = node.n_children > 2 or node.unlisted_branch < 0
                n_words = n_codes[node.column] * (16 if wide else 1) // 32 + 1
                fits &= n_words <= min(_FREE_WORDS + node.n_pairs, len(packed.tables) - n_taken)
                if fits:
                    _fill_table(node, pairs_at(tree), wide, packed.tables[n_taken : n_taken + n_words])
                    mark = 2 * n_taken + (1 if wide else 0)
                    test |= LOOKUP
                    n_taken += n_words
                regular &= not wide
            if not fits:
                mark = _IMPURE
                test = 0
                rule = REFER_ALL
                all_fit = False
            packed_nodes[index] = mark << 32 | rule << MISSING_RULE | test
            regular &= 0 <= node.missing_branch <= 1
        mean_depth = split_weight / nodes[0].weight
        packed.depths[number] = min(mean_depth, len(nodes)) if mean_depth > 1 else 1
    return n_taken, regular, all_fit


@inline
def _round_down(threshold: float) -> int:
    """The bits of the greatest float32 that is not above the threshold."""
    nearest = np.float32(threshold + 0.0)
    bits = signed(np.float32(nearest).view(np.uint32))
    downward = 2 * (bits >> 31) - 1  # A negative number's bits grow as it falls.
    return bits + (downward if nearest > threshold else 0)


@inline
def _mark_leaf(value: np.ndarray, votes: bool) -> int:
    if votes:
        return CLASS_MARK + best_slot(value)
    n_present = last = 0
    for slot in range(len(value)):
        is_present = value[slot] != 0
        n_present += 1 if is_present else 0
        last = slot if is_present else last
    return CLASS_MARK + last if n_present == 1 and value[last] == 1 else _IMPURE


@inline
def _fill_table(node: Record, pairs: np.ndarray, wide: bool, table: np.ndarray) -> None:
    usual = REFER_CATEGORY if node.unlisted_branch < 0 else node.unlisted_branch
    for at in range(len(table)):
        table[at] = usual * (2**16 + 1) if wide else -usual
    for pair in pairs[node.first_pair : node.first_pair + node.n_pairs]:
        bit = pair.category * (16 if wide else 1)
        table[bit >> 5] ^= (min(pair.branch, REFER_CATEGORY) ^ usual) << (bit & 31)
