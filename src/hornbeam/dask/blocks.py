"""A partition as blocks of codes."""

import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from hornbeam.dask.held_out import HoldOut
from hornbeam.dask.target_summary import TargetReader
from hornbeam.data.schema import Schema
from hornbeam.data.table import Table

BLOCK_ROWS = 2**18
_CHANGED = "Its rows changed between two passes. Persist the table, or write it to Parquet first."


class Block(NamedTuple):
    start: int  # Its first row's position.
    codes: np.ndarray
    y: np.ndarray  # Classes are in the narrowest integers.
    weights: np.ndarray  # Empty if all are 1.
    held_out: np.ndarray  # A mask. Empty if the fit holds out no rows.

    def fit_for_kernels(self) -> "Block":
        return Block(self.start, *map(arrived, self[1:]))


def arrived(array: np.ndarray) -> np.ndarray:
    """An array from another process may be read-only or not aligned, which kernels would take for another type."""
    return np.require(array, requirements=["C", "A", "W"])


def encode(
    schema: Schema,
    reader: TargetReader,
    code: Callable[[Table], np.ndarray],
    hold_out: HoldOut | None,
    span: tuple[int, int],
    X: Any,
    y: Any,
    weights: Any = None,
) -> list[Block]:
    start, n_rows = span
    if len(X) != n_rows:
        raise ValueError(_CHANGED)
    table, targets = reader.read_partition(schema, X, y, weights)
    categorical = np.flatnonzero(schema.categorical).tolist()
    new_category = any(np.any(table.column(at) == len(schema.columns[at].levels)) for at in categorical)
    if new_category or (reader.outputs.classes and targets.y.min() < 0):  # Kernels check no bounds.
        raise ValueError(_CHANGED)
    kind = np.min_scalar_type(len(reader.factors)) if reader.outputs.classes else np.float64
    held_out = hold_out.holds(hold_out.draw(table, targets, start)) if hold_out else np.empty(0, bool)
    blocks = []
    n_blocks = -(-n_rows // BLOCK_ROWS)
    for first, stop in itertools.pairwise(n_rows * index // n_blocks for index in range(n_blocks + 1)):
        columns = {position: table.column(position)[first:stop] for position in range(len(schema.columns))}
        own_y = targets.y[first:stop, 0].astype(kind)
        own_weights = targets.weights[first:stop]
        own_weights = np.empty(0) if np.all(own_weights == 1) else own_weights.copy()
        codes = code(Table(schema, stop - first, columns))
        blocks.append(Block(start + first, codes, own_y, own_weights, held_out[first:stop]))
    return blocks
