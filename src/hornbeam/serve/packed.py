"""Trees in 8 bytes a node, for prediction.

A threshold is rounded down to a float32, which leaves every comparison with a float32 as it was. What these
bytes cannot settle is referred to the tree itself: a float64 within rounding of the threshold, a row that
stops or spreads, and any node that does not fit.
"""

from typing import Any, NamedTuple

import numpy as np

from hornbeam.model.directory import nodes_at, pairs_at, values_at
from hornbeam.model.ensemble import best_slot
from hornbeam.model.model import Model
from hornbeam.runtime.jit import Record, inline, kernel, signed, unsigned
from hornbeam.serve.results import CLASS_MARK

# A step's high half is its mark: a threshold's bits, or where a lookup's table is, or for a leaf a NaN, which no
# value exceeds. Its low half is 0 for a leaf. Otherwise it has the column, the distance to the first child, a flag
# for a lookup and a rule for missing values.
LOOKUP, MISSING_RULE = 2**29, 30
LEFT, RIGHT, REFER_MISSING, REFER_ALL = range(4)
"""The rules. The last covers all other values too."""
REFER_CATEGORY = 2**16 - 1
"""A table has a slot for each category: a bit, or 16 if the mark is odd. The mark's other bits count words."""

word: Any = np.uint32
"""Numba widens every result to 64 bits. Casting it back lets a vector instruction work on twice as many."""

MOST_NODES = 2**32 - 1
_IMPURE = CLASS_MARK + 2**21  # Far from the bits of any number, so that no leaf refers a row.
_FREE_WORDS = 64  # A table may have this many, and one more for each category that its node lists.


class Packed(NamedTuple):
    trees: np.ndarray
    steps: np.ndarray  # The last is a leaf of no tree, where walkers that end at a split are put aside.
    tables: np.ndarray
    roots: np.ndarray  # With the end of the last tree.
    depths: np.ndarray  # By tree: the mean depth of its training rows.
    column_bits: int
    regular: bool  # Whether every node has two children and refers nothing.


def pack(model: Model, trees: np.ndarray, mark_classes: bool) -> Packed:
    """`mark_classes` is for leaves whose values will be added up as the probabilities of one output."""
    n_codes = model.schema.n_levels + 1
    roots = np.concatenate([[0], np.cumsum(trees["n_nodes"])])
    room = _FREE_WORDS * roots[-1] + trees["n_pairs"].sum() if model.schema.categorical.any() else 0
    tables = np.empty(1 + min(room, 2**26), np.uint32)  # Its pages cost nothing until they are written.
    steps, depths = np.empty(roots[-1] + 1, np.uint64), np.empty(len(trees), np.int64)
    steps[-1], tables[0] = _IMPURE << 32, 0
    packed = Packed(trees, steps, tables, roots, depths, (len(n_codes) - 1).bit_length(), True)
    n_words, regular = _pack(packed, n_codes, mark_classes, model.ensemble.votes)
    return packed._replace(tables=tables[:n_words].copy(), regular=regular)


@inline
def column_of(packed: Packed, step: int) -> int:
    return step & unsigned((1 << packed.column_bits) - 1)


@inline
def distance_of(packed: Packed, step: int) -> int:
    """To the first child: 0 from a leaf."""
    return word(word(step & unsigned(LOOKUP - 1)) >> word(packed.column_bits & 31))


@inline
def rule_of(step: int) -> int:
    return word(word(step) >> word(MISSING_RULE))


@inline
def mark_of(step: int) -> int:
    return word(step >> unsigned(32))


@inline
def threshold_of(step: int) -> float:
    return word(mark_of(step)).view(np.float32)


@kernel
def _pack(packed: Packed, n_codes: np.ndarray, mark_classes: bool, votes: bool) -> tuple[int, bool]:
    """Returns how many words the tables take, and whether the trees are regular."""
    n_taken, regular = 1, True
    for number in range(len(packed.trees)):
        tree, steps, n_steps = packed.trees[number], packed.steps[packed.roots[number] :], 0.0
        nodes = nodes_at(tree)
        for index in range(len(nodes)):
            node = nodes[index]
            if not node.n_children:
                steps[index] = (_mark_leaf(values_at(tree)[index], votes) if mark_classes else _IMPURE) << 32
                continue
            n_steps += node.weight
            mark = _round_down(node.threshold)
            test = (node.first_child - index) << packed.column_bits | node.column
            rule, fits = node.missing_slot if 0 <= node.missing_slot <= 1 else REFER_MISSING, test < LOOKUP
            if node.threshold != node.threshold:
                wide = node.n_children > 2 or node.unlisted_slot < 0
                n_words = (n_codes[node.column] << 4 * wide) // 32 + 1
                fits &= n_words <= min(_FREE_WORDS + node.n_pairs, len(packed.tables) - n_taken)
                if fits:
                    _fill_table(node, pairs_at(tree), wide, packed.tables[n_taken : n_taken + n_words])
                    mark, test, n_taken = 2 * n_taken + wide, test | LOOKUP, n_taken + n_words
                regular &= not wide
            if not fits:
                mark, test, rule = _IMPURE, 0, REFER_ALL
            steps[index] = mark << 32 | rule << MISSING_RULE | test
            regular &= rule <= RIGHT
        packed.depths[number] = min(max(n_steps / nodes[0].weight, 1.0), len(nodes)) if nodes[0].weight else 1
    return n_taken, regular


@inline
def _round_down(threshold: float) -> int:
    """The bits of the greatest float32 that is not above the threshold."""
    nearest = np.float32(threshold + 0.0)
    bits = signed(np.float32(nearest).view(np.uint32))
    return bits + (nearest > threshold) * (2 * (bits >> 31) - 1)


@inline
def _mark_leaf(value: np.ndarray, votes: bool) -> int:
    if votes:
        return CLASS_MARK + best_slot(value)
    n_present = last = 0
    for slot in range(len(value)):
        n_present, last = n_present + (value[slot] != 0), last + slot * (value[slot] != 0)
    return CLASS_MARK + last if n_present == 1 and value[last] == 1 else _IMPURE


@inline
def _fill_table(node: Record, pairs: np.ndarray, wide: bool, table: np.ndarray) -> None:
    usual = REFER_CATEGORY if node.unlisted_slot < 0 else node.unlisted_slot
    for at in range(len(table)):
        table[at] = usual * (2**16 + 1) if wide else -usual
    for pair in pairs[node.first_pair : node.first_pair + node.n_pairs]:
        bit = pair.category << 4 * wide
        table[bit >> 5] ^= (min(pair.slot, REFER_CATEGORY) ^ usual) << (bit & 31)
