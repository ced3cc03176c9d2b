"""From the tests' masks to the leaf that each row ends in."""

import numpy as np

from hornbeam.runtime.jit import inline, routine, unsigned
from hornbeam.runtime.simd import load_octet, store
from hornbeam.serve.sweep.plan import MASK_ROWS, MASK_WORDS, Plan

_EVERY_OTHER = (0, 0x5555555555555555, 0x3333333333333333, 0, 0x0F0F0F0F0F0F0F0F)
"""By their length: every other run of bits."""


@routine
def sweep_tree(plan: Plan, index: int, by_test: np.ndarray, from_leaf: np.ndarray) -> int:
    """Fill `from_leaf` with the mask of the rows that end in each leaf or a later one. Returns how many leaves."""
    splits = plan.splits[plan.first_splits[index] : plan.first_splits[index + 1]]
    n_leaves = len(splits) + 1
    nobody = load_octet(from_leaf, 0) & 0
    store(from_leaf, 0, nobody ^ -1)
    store(from_leaf, n_leaves * MASK_WORDS, nobody)
    for number in range(unsigned(len(splits))):
        split = splits[number]
        right = load_octet(from_leaf, split.first) & load_octet(by_test, split.test)
        store(from_leaf, split.middle, load_octet(from_leaf, split.end) | right)
    return n_leaves


@routine
def read_codes(from_leaf: np.ndarray, n_leaves: int, first_bit: int, codes: np.ndarray) -> None:
    """Write eight bits of each row's Gray code as a byte, at `place_of` the row. `codes` is given as words."""
    nobody = load_octet(from_leaf, 0) & 0
    for bit in range(8):
        flipped = nobody
        leaf = 1 << (first_bit + bit)
        while leaf < n_leaves:
            flipped ^= load_octet(from_leaf, leaf * MASK_WORDS)
            leaf += 2 << (first_bit + bit)
        store(codes, bit * MASK_WORDS, flipped)
    _swap_runs(codes, 4)
    _swap_runs(codes, 2)
    _swap_runs(codes, 1)


@inline
def _swap_runs(masks: np.ndarray, length: int) -> None:
    """One of the three stages that transpose 8 by 8 bits: the same byte of eight masks."""
    for first in range(0, 8, 2 * length):
        for low in range(first, first + length):
            lower = load_octet(masks, low * MASK_WORDS)
            upper = load_octet(masks, (low + length) * MASK_WORDS)
            differing = ((lower >> length) ^ upper) & _EVERY_OTHER[length]
            store(masks, low * MASK_WORDS, lower ^ (differing << length))
            store(masks, (low + length) * MASK_WORDS, upper ^ differing)


@inline
def place_of(row: int) -> int:
    """A row has a bit in a mask's byte. Its code is in that byte of the mask which the bit numbers."""
    return row % unsigned(8) * unsigned(MASK_ROWS // 8) + row // unsigned(8)
