"""Entries, and sorting them. An entry is a key and an item in one integer, so that entries sort by key."""

from typing import Protocol

import numpy as np

from hornbeam.runtime.bits import leading_zeros
from hornbeam.runtime.jit import inline, routine, signed
from hornbeam.runtime.simd import count_below

SORT_PADDING = 8
RADIX_BITS = 11
_FEW = 72


class SortSpace(Protocol):
    """The part of a learner's workspace that sorting uses."""

    @property
    def spare_entries(self) -> np.ndarray:
        """SORT_PADDING more than are sorted."""

    @property
    def digits(self) -> np.ndarray:
        """2**RADIX_BITS counters."""


@inline
def entry(key: int, item: int) -> int:
    return signed(key) << 32 | item


@inline
def key_of(entry: int) -> int:
    return entry >> 32


@inline
def item_of(entry: int) -> int:
    return entry & 0xFFFFFFFF


@routine
def sort_entries(work: SortSpace, entries: np.ndarray, n: int, low: int, high: int) -> None:
    """Sort the first `n` entries by key. Keys lie in low..high, or are all equal and above it."""
    source = entries
    target = work.spare_entries
    if n <= _FEW:
        # An entry's place is the number of smaller ones: quadratic, but vectorised and without a branch.
        for i in range(n):
            target[i] = source[i]
        for i in range(SORT_PADDING):
            target[n + i] = 2**63 - 1
        for i in range(n):
            place = 0
            for start in range(0, n, 8):
                place += count_below(target, start, target[i])
            source[place] = target[i]
        return

    n_bits = bit_length(high + 1 - low)
    most = min(bit_length(n), RADIX_BITS)
    n_passes = (n_bits + most - 1) // most
    digit_bits = (n_bits + n_passes - 1) // n_passes
    digits = work.digits
    mask = (1 << digit_bits) - 1
    for shift in range(0, n_passes * digit_bits, digit_bits):
        for digit in range(mask + 1):
            digits[digit] = 0
        for i in range(n):
            digits[(min(key_of(source[i]), high + 1) - low) >> shift & mask] += 1
        total = 0
        for digit in range(mask + 1):
            count = digits[digit]
            digits[digit] = total
            total += count
        for i in range(n):
            digit = (min(key_of(source[i]), high + 1) - low) >> shift & mask
            target[digits[digit]] = source[i]
            digits[digit] += 1
        source, target = target, source
    if n_passes & 1:
        for i in range(n):
            entries[i] = source[i]


@inline
def missing_first(entries: np.ndarray, n_present: int, n: int, spare: np.ndarray) -> np.ndarray:
    """`spare`, filled with `n` sorted entries, of which those after the first `n_present` have moved to the front."""
    for i in range(n):
        spare[i] = entries[i + n_present if i + n_present < n else i + n_present - n]
    return spare


@inline
def bit_length(number: int) -> int:
    return 64 - leading_zeros(signed(number))
