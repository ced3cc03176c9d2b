"""Numbering rows that lie on many workers so that copies, and only they, share a number.

As a rule the number is a hash of the row. But few-valued columns also repeat rows by chance, and those are no
copies. If such a table was repeated whole, its equal rows are counted off in runs, through all the partitions:

    equal rows, in a table that comes twice      x x x | x x x
    their runs                                   0 0 1 | 1 2 2
"""

import enum
import functools
from typing import Any, NamedTuple

import numpy as np

from hornbeam.dask.partitions import Partitions
from hornbeam.dask.target_summary import TargetReader, TargetSummary
from hornbeam.data.schema import Schema
from hornbeam.data.table import Table
from hornbeam.data.targets import Targets
from hornbeam.learn.copies import hash_rows, times_repeated

# Rows that come more often in a partition than both of these are a common case, which training must not lose.
_MOST_COPIES = 32
_MOST_COPIES_SHARE = 0.001
_MOST_COUNTS = 2**22  # Of distinct rows, that all the partitions together send to the driver.


class Shared(enum.Enum):
    """What tells a table's copied rows."""

    NOTHING = enum.auto()
    CELLS = enum.auto()
    CELLS_AND_TARGET = enum.auto()  # Where cells alone repeat by chance.


class Repetition(NamedTuple):
    """Of a table that was repeated whole."""

    times: int
    n_earlier: dict[int, np.ndarray]
    """By a partition's start, and its distinct rows in order of hash: how often earlier partitions have each."""

    def number_runs(self, hashes: np.ndarray, start: int | None) -> np.ndarray:
        order = np.argsort(hashes, kind="stable")
        _, firsts, sets = np.unique(hashes[order], return_index=True, return_inverse=True)
        ranks = np.empty(len(hashes), np.int64)
        ranks[order] = np.arange(len(hashes)) - firsts[sets]
        if start is not None:
            ranks[order] += self.n_earlier[start][sets]
        return hashes + ranks // self.times


class Copies(NamedTuple):
    shared: Shared = Shared.NOTHING
    repetition: Repetition | None = None

    @property
    def exist(self) -> bool:
        return self.shared is not Shared.NOTHING or self.repetition is not None

    def identify(self, table: Table, targets: Targets, start: int | None = None) -> np.ndarray:
        """Each row's number, in the partition that begins at the position `start`, or else in a sample."""
        numbers = np.arange(table.n_rows) + (start or 0)
        if self.repetition:
            rows = targets.rows
            numbers[rows] = self.repetition.number_runs(_hash_with_target(table, targets)[rows], start)
        if self.shared is Shared.NOTHING:
            return numbers
        hashes = hash_rows(table) if self.shared is Shared.CELLS else _hash_with_target(table, targets)
        _, sets, sizes = np.unique(hashes, return_inverse=True, return_counts=True)
        is_common = sizes > max(_MOST_COPIES, _MOST_COPIES_SHARE * table.n_rows)
        return np.where(is_common[sets], numbers, hashes)


def find_repetition(partitions: Partitions, summary: TargetSummary, schema: Schema) -> Repetition | None:
    """None if the table was not repeated whole, or has too many distinct rows to count."""
    starts = summary.starts
    count = functools.partial(_count_distinct, schema, summary.reader)
    counted = partitions.map(count, dict.fromkeys(starts, _MOST_COUNTS // len(starts)))
    if None in counted:
        return None
    distinct = np.unique(np.concatenate([hashes for hashes, _ in counted]))
    totals = np.zeros(len(distinct), np.int32)
    n_earlier = {}
    for start, (hashes, counts) in zip(starts.values(), counted, strict=True):
        places = np.searchsorted(distinct, hashes)
        n_earlier[start] = totals[places]
        totals[places] += counts
    times = times_repeated(totals)
    return Repetition(times, n_earlier) if times > 1 else None


def _count_distinct(
    schema: Schema, reader: TargetReader, most: int, *part: Any
) -> tuple[np.ndarray, np.ndarray] | None:
    table, targets = reader.read_partition(schema, *part)
    hashes, counts = np.unique(_hash_with_target(table, targets)[targets.rows], return_counts=True)
    return (hashes, counts) if len(hashes) <= most else None


def _hash_with_target(table: Table, targets: Targets) -> np.ndarray:
    return hash_rows(table) + targets.y[:, 0].view(np.int64)
