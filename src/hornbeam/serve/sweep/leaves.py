"""From the tests' masks to the leaf that each row ends in."""

import numpy as np

from hornbeam.runtime.jit import inline, routine, unsigned
from hornbeam.runtime.simd import load_octet, prefetch, store
from hornbeam.serve.sweep.plan import FIRST_SPLIT, MASK_ROWS, MASK_WORDS, NOBODY, SPLITS_AHEAD, Plan

_EVERY_OTHER = (0, 0x5555555555555555, 0x3333333333333333, 0, 0x0F0F0F0F0F0F0F0F)
"""By their length: every other run of bits."""


@routine
def sweep_tree(plan: Plan, index: int, by_test: np.ndarray, by_split: np.ndarray) -> None:
    """Give each split the mask of the rows that end in its right child's first leaf or a later one."""
    splits = plan.splits[plan.first_splits[index] :]
    for number in range(plan.first_splits[index + 1] - plan.first_splits[index]):
        prefetch(by_test, splits[unsigned(number + SPLITS_AHEAD)].test)
        split = splits[unsigned(number)]
        right = load_octet(by_split, split.first) & load_octet(by_test, split.test)
        store(by_split, FIRST_SPLIT + number * MASK_WORDS, load_octet(by_split, split.end) | right)


@routine
def read_codes(plan: Plan, index: int, by_split: np.ndarray, first_bit: int, codes: np.ndarray) -> None:
    """Write eight bits of each row's Gray code as a byte, at `place_of` the row. `codes` is given as words."""
    from_leaf = plan.from_leaf[plan.first_splits[index] : plan.first_splits[index + 1]]
    for bit in range(8):
        flipped = load_octet(by_split, NOBODY)
        leaf = 1 << (first_bit + bit)
        while leaf <= len(from_leaf):
            flipped ^= load_octet(by_split, from_leaf[unsigned(leaf - 1)])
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
