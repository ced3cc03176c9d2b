"""A partition as blocks of codes, and random draws of their rows."""

import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from hornbeam.dask.target_summary import TargetReader
from hornbeam.data.schema import Schema
from hornbeam.data.table import Table, scoring_table
from hornbeam.runtime.jit import kernel
from hornbeam.runtime.random import draw, draw_fraction

BLOCK_ROWS = 2**18
_CHANGED = "Its rows changed between two passes. Persist the table, or write it to Parquet first."


class Block(NamedTuple):
    start: int  # Its first row's position.
    codes: np.ndarray
    y: np.ndarray  # Classes are in the narrowest integers.
    weights: np.ndarray  # Empty if all are 1.

    def fit_for_kernels(self) -> "Block":
        return Block(self.start, *map(arrived, self[1:]))


def arrived(array: np.ndarray) -> np.ndarray:
    """An array from another process may be read-only or not aligned, which kernels would take for another type."""
    return np.require(array, requirements=["C", "A", "W"])


def encode(
    schema: Schema,
    reader: TargetReader,
    code: Callable[[Table], np.ndarray],
    span: tuple[int, int],
    X: Any,
    y: Any,
    weights: Any = None,
) -> list[Block]:
    start, n_rows = span
    if len(X) != n_rows:
        raise ValueError(_CHANGED)
    table = scoring_table(X, schema, range(len(schema.columns)), 1, "the first partition")
    targets = reader.read(n_rows, y, weights)
    categorical = np.flatnonzero(schema.categorical).tolist()
    new_category = any(np.any(table.column(at) == len(schema.columns[at].levels)) for at in categorical)
    if new_category or (reader.outputs.classes and targets.y.min() < 0):  # Kernels check no bounds.
        raise ValueError(_CHANGED)
    kind = np.min_scalar_type(len(reader.factors)) if reader.outputs.classes else np.float64
    blocks = []
    n_blocks = -(-n_rows // BLOCK_ROWS)
    for first, stop in itertools.pairwise(n_rows * index // n_blocks for index in range(n_blocks + 1)):
        columns = {position: table.column(position)[first:stop] for position in range(len(schema.columns))}
        own_y = targets.y[first:stop, 0].astype(kind)
        own_weights = targets.weights[first:stop]
        own_weights = np.empty(0) if np.all(own_weights == 1) else own_weights.copy()
        blocks.append(Block(start + first, code(Table(schema, stop - first, columns)), own_y, own_weights))
    return blocks


class RowSampler(NamedTuple):
    """How often each row is drawn, as a function of a seed and its position alone.

    Rows are drawn independently, so that no worker needs to know what the others drew.
    """

    chances: np.ndarray  # Of being drawn at most 0, 1, 2, ... times.
    stream: int  # A position in the seed's random numbers.
    skips_every: int = 0  # If set, the rows at its multiples are never drawn.

    @classmethod
    def once(cls, fraction: float, stream: int) -> "RowSampler":
        return cls(np.array([1.0 - fraction]), stream)

    @classmethod
    def with_replacement(cls, rate: float, stream: int) -> "RowSampler":
        """Among many rows, a bootstrap's counts have Poisson's distribution."""
        from scipy.special import pdtr

        return cls(pdtr(np.arange(int(rate + 10 * rate**0.5) + 10), rate), stream)

    def counts(self, seed: int, block: Block) -> np.ndarray:
        counts = np.ones(len(block.y), np.uint16)
        if self.chances[-1] > 0:
            _draw_counts(np.array(self.chances), seed, self.stream, block.start, counts)
        if self.skips_every:
            counts[-block.start % self.skips_every :: self.skips_every] = 0
        return counts

    def left_out(self, seed: int, positions: np.ndarray) -> np.ndarray:
        left_out = np.empty(len(positions), bool)
        _mark_left_out(self.chances[0], seed, self.stream, positions, left_out)
        return left_out


@kernel
def _mark_left_out(
    chance: float, seed: int, stream: int, positions: np.ndarray, left_out: np.ndarray
) -> None:
    seed = draw(seed, stream)
    for at in range(len(positions)):
        left_out[at] = draw_fraction(seed, positions[at]) < chance


@kernel
def _draw_counts(chances: np.ndarray, seed: int, stream: int, start: int, counts: np.ndarray) -> None:
    seed = draw(seed, stream)
    for row in range(len(counts)):
        point = draw_fraction(seed, start + row)
        count = 0
        for chance in chances:
            count += point >= chance
        counts[row] = count
