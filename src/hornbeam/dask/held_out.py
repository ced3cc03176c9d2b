"""Holding out rows that lie on many workers, each with its copies.

Each row draws a fraction, and those with the highest are held out. It draws by a number that it shares only with its
copies, so these draw the same, wherever they are.
"""

import functools
from typing import Any, NamedTuple, Self

import numpy as np

from hornbeam.dask.copies import Copies, Shared, find_repetition
from hornbeam.dask.partitions import Partitions
from hornbeam.dask.sampling import draw_fractions
from hornbeam.dask.target_summary import TargetReader, TargetSummary
from hornbeam.data.schema import Schema
from hornbeam.data.table import Table
from hornbeam.data.targets import Targets
from hornbeam.learn.calibration import ENOUGH_ROWS
from hornbeam.learn.copies import find_copies, hash_rows
from hornbeam.learn.forest.sampling import COLUMN_DRAWS

_HELD_OUT_DRAWS = COLUMN_DRAWS - 1
_MOSTLY_REPEATS = 0.6  # Distinct rows, as a share of a sample. A table that was repeated has half or less.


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
    hold_out = HoldOut.of_a_sample(summary, seed, Copies(Shared.CELLS))
    table, targets, *_ = fetch(hold_out, partitions, summary, schema)
    may_be_repeated = len(np.unique(hash_rows(table))) < _MOSTLY_REPEATS * table.n_rows
    repetition = find_repetition(partitions, summary, schema) if may_be_repeated else None
    if repetition:  # That sample parted the copies of common rows.
        hold_out = hold_out._replace(copies=Copies(Shared.CELLS, repetition))
        table, targets, *_ = fetch(hold_out, partitions, summary, schema)
    groups = find_copies(table, targets, hold_out.share)
    if groups is None:
        return Copies(Shared.NOTHING, repetition)

    def misfit(copies: Copies) -> float:
        return abs(np.log(len(np.unique(copies.identify(table, targets))) / (groups.max() + 1)))

    return min((Copies(shared, repetition) for shared in Shared), key=misfit)


def fetch(hold_out: HoldOut, partitions: Partitions, summary: TargetSummary, schema: Schema) -> Sample:
    """The held-out rows that have weight."""
    parts = partitions.map(functools.partial(_take, schema, summary.reader, hold_out), summary.starts)
    matrix, y, weights, positions, fractions = map(np.concatenate, zip(*parts, strict=True))
    targets = Targets(summary.reader.outputs, y, weights)
    return Sample(Table(schema, len(matrix), matrix), targets, positions, fractions)


def _take(
    schema: Schema, reader: TargetReader, hold_out: HoldOut, start: int, *part: Any
) -> tuple[np.ndarray, ...]:
    table, targets = reader.read_partition(schema, *part)
    fractions = hold_out.draw(table, targets, start)
    rows = np.flatnonzero(hold_out.holds(fractions) & (targets.weights > 0))
    matrix = table.take(rows).as_matrix(range(len(schema.columns))).values
    return matrix, targets.y[rows], targets.weights[rows], start + rows, fractions[rows]
