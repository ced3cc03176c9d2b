"""Numbering the distinct rows of a table of integers, by a hash table. It is several times quicker than sorting."""

import math
from typing import NamedTuple

import numpy as np

from hornbeam.runtime.jit import inline, kernel, unsigned
from hornbeam.runtime.random import draw


class Distinct(NamedTuple):
    """Distinct rows are numbered from 0 as they are met."""

    firsts: np.ndarray  # By number: the first row that has it.
    numbers: np.ndarray  # By row.


def number_rows(columns: np.ndarray, most: int) -> Distinct | None:
    """Of (columns, rows) 64-bit integers. None as soon as more than `most` rows are seen to differ."""
    firsts = np.empty(most, np.uint32)
    numbers = np.empty(columns.shape[1], np.uint32)
    table = np.zeros(2 << len(firsts).bit_length(), np.uint32)  # At least half of it stays free.
    count = _number_rows(np.ascontiguousarray(columns, np.int64), table, firsts, numbers)
    return Distinct(firsts[:count], numbers) if count >= 0 else None


def number_all(columns: np.ndarray) -> Distinct:
    found = number_rows(columns, columns.shape[1])
    assert found is not None
    return found


def may_repeat_often(columns: np.ndarray) -> bool:
    """A glance. If a fifth of n rows are repeats, a sample of 10 sqrt(n) holds some twenty with their firsts."""
    n_rows = columns.shape[1]
    sample = np.random.default_rng(0).choice(n_rows, min(10 * math.isqrt(n_rows), n_rows), replace=False)
    return number_rows(columns[:, sample], max(len(sample) - 10, 0)) is not None


@kernel
def _number_rows(columns: np.ndarray, table: np.ndarray, firsts: np.ndarray, numbers: np.ndarray) -> int:
    """Returns how many are distinct, or -1 if `firsts` cannot hold them. The `table` holds a number plus one."""
    last = unsigned(len(table) - 1)
    count = 0
    for row in range(len(numbers)):
        hashed = 0
        for column in range(len(columns)):
            hashed = draw(hashed ^ columns[column, row], 0)
        at = unsigned(hashed) & last
        while table[at] and not _are_alike(columns, row, firsts[unsigned(table[at] - 1)]):
            at = (at + unsigned(1)) & last
        if not table[at]:
            if count == len(firsts):
                return -1
            firsts[count] = row
            count += 1
            table[at] = count
        numbers[row] = table[at] - 1
    return count


@inline
def _are_alike(columns: np.ndarray, row: int, other: int) -> bool:
    differences = 0
    for column in range(len(columns)):
        differences |= columns[column, row] ^ columns[column, other]
    return differences == 0
