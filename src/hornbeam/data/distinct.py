"""Numbering the distinct rows of a table of integers, by a hash table. It is several times quicker than sorting."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hornbeam.runtime.bits import leading_zeros
from hornbeam.runtime.jit import inline, kernel, signed, unsigned

Columns = np.ndarray | Sequence[np.ndarray]
"""Of 64-bit integers, by column and row."""

_FIRST_SLOTS = 2**12
_SLOTS_A_ROW = 8  # Where there is room. Each collision is a branch that the processor fails to foresee.


class Distinct(NamedTuple):
    """Distinct rows are numbered from 0 as they are met."""

    firsts: np.ndarray  # By number: the first row that has it.
    numbers: np.ndarray  # By row.


def number_rows(columns: Columns, most: int) -> Distinct | None:
    """None as soon as more than `most` rows are seen to differ."""
    firsts = np.empty(most, np.uint32)
    numbers = np.empty(len(columns[0]), np.uint32)
    count = _number_rows(np.ascontiguousarray(columns, np.int64), hash_slots(most), firsts, numbers)
    return Distinct(firsts[:count], numbers) if count >= 0 else None


def number_all(columns: Columns) -> Distinct:
    found = number_rows(columns, len(columns[0]))
    assert found is not None
    return found


def may_repeat_often(columns: Columns) -> bool:
    """A glance. If a fifth of n rows are repeats, a sample of 10 sqrt(n) holds some twenty with their firsts."""
    n_rows = len(columns[0])
    sample = np.random.default_rng(0).choice(n_rows, min(10 * math.isqrt(n_rows), n_rows), replace=False)
    return number_rows([column[sample] for column in columns], max(len(sample) - 10, 0)) is not None


def hash_slots(most: int) -> np.ndarray:
    """Room for `number_as_met`, of which at least half stays free, and into which it can grow once."""
    return np.empty(max(2 << most.bit_length(), 2 * _FIRST_SLOTS), np.uint32)


@kernel
def _number_rows(columns: np.ndarray, slots: np.ndarray, firsts: np.ndarray, numbers: np.ndarray) -> int:
    if len(columns) == 1:  # A constant unrolls the loops over the columns.
        return number_as_met(columns, 1, slots, firsts, numbers, 0)
    if len(columns) == 2:
        return number_as_met(columns, 2, slots, firsts, numbers, 0)
    return number_as_met(columns, len(columns), slots, firsts, numbers, 0)


@inline
def number_as_met(
    columns: np.ndarray,
    n_columns: int,
    slots: np.ndarray,
    firsts: np.ndarray,
    numbers: np.ndarray,
    needed: int,
) -> int:
    """Returns how many rows are distinct. It is -1 if `firsts` cannot hold them, or if there are not even the
    `needed` repeats among the first few hundred.

    A slot holds a first row plus one. Only as many are used as the rows met so far need, so they stay in cache.
    """
    count = 0
    size = _FIRST_SLOTS
    _spread(columns, n_columns, slots, size, firsts, count)
    for row in range(unsigned(len(numbers))):
        at = _find_slot(columns, n_columns, slots, size, row)
        if slots[at]:
            numbers[row] = numbers[unsigned(slots[at] - 1)]
            continue
        if count == len(firsts):
            return -1
        slots[at] = row + 1
        firsts[count] = row
        numbers[row] = count
        count += 1
        if count * _SLOTS_A_ROW > size and size < len(slots):
            if signed(row) + 1 - count < needed:
                return -1
            size = min(4 * size, len(slots))
            _spread(columns, n_columns, slots, size, firsts, count)
    return count


@inline
def _spread(
    columns: np.ndarray, n_columns: int, slots: np.ndarray, size: int, firsts: np.ndarray, count: int
) -> None:
    """Put `count` first rows into `size` slots afresh."""
    for at in range(size):
        slots[at] = 0
    for number in range(count):
        slots[_find_slot(columns, n_columns, slots, size, unsigned(firsts[number]))] = firsts[number] + 1


@inline
def _find_slot(columns: np.ndarray, n_columns: int, slots: np.ndarray, size: int, row: int) -> int:
    """The one that holds a row like this one, or else the free one where it belongs."""
    hashed = unsigned(0)
    for column in range(n_columns):
        hashed ^= unsigned(columns[column, row])
        hashed = (hashed ^ hashed >> unsigned(32)) * unsigned(0x9E3779B97F4A7C15)
    at = hashed >> unsigned(leading_zeros(size - 1))
    while slots[at] and not _are_alike(columns, n_columns, row, unsigned(slots[at] - 1)):
        at = (at + unsigned(1)) & unsigned(size - 1)
    return at


@inline
def _are_alike(columns: np.ndarray, n_columns: int, row: int, other: int) -> bool:
    differences = 0
    for column in range(n_columns):
        differences |= columns[column, row] ^ columns[column, other]
    return differences == 0
