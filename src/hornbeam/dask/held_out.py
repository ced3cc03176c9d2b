"""Holding out rows that lie on many workers, each with its copies.

Each row draws a fraction, and those with the highest are held out. A row draws by its position or, in a table with
copied rows, by a hash of its cells. Then its copies draw the same, wherever they are.
"""

import enum
import functools
from typing import Any, NamedTuple, Self

import numpy as np

from hornbeam.dask.partitions import Partitions
from hornbeam.dask.sampling import draw_fractions
from hornbeam.dask.target_summary import TargetReader, TargetSummary
from hornbeam.data.schema import Schema
from hornbeam.data.table import Table, scoring_table
from hornbeam.data.targets import Targets
from hornbeam.learn.calibration import ENOUGH_ROWS
from hornbeam.learn.copies import find_copies, hash_rows
from hornbeam.learn.forest.sampling import COLUMN_DRAWS

_HELD_OUT_DRAWS = COLUMN_DRAWS - 1
# Rows that come more often in a partition than both of these are a common case, which training must not lose.
_MOST_COPIES = 32
_MOST_COPIES_SHARE = 0.001


class Copies(enum.Enum):
    """What a table's copied rows have in common."""

    NONE = enum.auto()
    CELLS = enum.auto()
    CELLS_AND_TARGET = enum.auto()  # Where cells alone repeat by chance.

    def identify(self, table: Table, targets: Targets, start: int = 0) -> np.ndarray:
        """A number for each row, which it shares only with its copies. `start` is the first row's position."""
        positions = np.arange(start, start + table.n_rows)
        if self is Copies.NONE:
            return positions
        hashes = hash_rows(table)
        if self is Copies.CELLS_AND_TARGET:
            hashes += targets.y[:, 0].view(np.int64)
        _, sets, sizes = np.unique(hashes, return_inverse=True, return_counts=True)
        is_common = sizes > max(_MOST_COPIES, _MOST_COPIES_SHARE * table.n_rows)
        return np.where(is_common[sets], positions, hashes)


class HoldOut(NamedTuple):
    share: float
    seed: int
    copies: Copies

    @classmethod
    def of_a_sample(cls, summary: TargetSummary, seed: int, copies: Copies) -> Self:
        """Of few enough rows to send to the driver."""
        return cls(min(ENOUGH_ROWS / int(summary.counted.sum()), 1.0), seed, copies)

    def draw(self, table: Table, targets: Targets, start: int) -> np.ndarray:
        """Each row's fraction, in a partition that begins at the position `start`."""
        return draw_fractions(self.seed, _HELD_OUT_DRAWS, self.copies.identify(table, targets, start))

    def holds(self, fractions: np.ndarray) -> np.ndarray:
        return fractions >= 1 - self.share


class Sample(NamedTuple):
    """Held-out rows, on the driver."""

    table: Table
    targets: Targets
    positions: np.ndarray
    fractions: np.ndarray

    def take(self, rows: np.ndarray) -> "Sample":
        return Sample(
            self.table.take(rows), self.targets.take(rows), self.positions[rows], self.fractions[rows]
        )


def detect_copies(partitions: Partitions, summary: TargetSummary, schema: Schema, seed: int) -> Copies:
    """The local learner finds the copies in a sample. The answer is the kind that gives about as many groups."""
    hold_out = HoldOut.of_a_sample(summary, seed, Copies.CELLS)
    table, targets, *_ = fetch(hold_out, partitions, summary, schema)
    groups = find_copies(table, targets, hold_out.share)
    if groups is None:
        return Copies.NONE

    def misfit(copies: Copies) -> float:
        return abs(np.log(len(np.unique(copies.identify(table, targets))) / (groups.max() + 1)))

    return min(Copies, key=misfit)


def fetch(hold_out: HoldOut, partitions: Partitions, summary: TargetSummary, schema: Schema) -> Sample:
    """The held-out rows that have weight."""
    starts = {index: int(summary.starts[index]) for index in np.flatnonzero(summary.sizes).tolist()}
    parts = partitions.map(functools.partial(_take, schema, summary.reader, hold_out), starts)
    matrix, y, weights, positions, fractions = map(np.concatenate, zip(*parts, strict=True))
    targets = Targets(summary.reader.outputs, y, weights)
    return Sample(Table(schema, len(matrix), matrix), targets, positions, fractions)


def _take(
    schema: Schema, reader: TargetReader, hold_out: HoldOut, start: int, X: Any, y: Any, weights: Any = None
) -> tuple[np.ndarray, ...]:
    columns = range(len(schema.columns))
    table = scoring_table(X, schema, columns, 1, "the first partition")
    targets = reader.read(table.n_rows, y, weights)
    fractions = hold_out.draw(table, targets, start)
    rows = np.flatnonzero(hold_out.holds(fractions) & (targets.weights > 0))
    matrix = table.take(rows).as_matrix(columns).values
    return matrix, targets.y[rows], targets.weights[rows], start + rows, fractions[rows]
