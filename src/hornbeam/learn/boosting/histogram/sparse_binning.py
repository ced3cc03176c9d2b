"""From a sparse table to its `Bins`. A column's zeros are whatever its stored cells leave."""

from typing import TYPE_CHECKING

import numpy as np

from hornbeam.data.bin_edges import choose_bins
from hornbeam.data.binning import count_levels, find_bins
from hornbeam.data.table import Table
from hornbeam.learn.boosting.histogram.binning import ColumnBins
from hornbeam.learn.boosting.histogram.bins import COLUMN, GROUP, Bins, SparseBins

if TYPE_CHECKING:
    from scipy.sparse import csc_array

# Every bin costs time at every node, so a column with few stored cells gets fewer.
_CELLS_PER_BIN = 4
_FEWEST_BINS = 32


def bin_sparse(table: Table, rows: np.ndarray, max_bins: int, min_leaf_rows: int, team_size: int) -> Bins:
    """The bins are chosen from `rows` alone. A column with too few stored cells for a leaf is left out."""
    matrix = table.values.tocsc(copy=True)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    positions = np.flatnonzero(np.diff(matrix.indptr) >= min_leaf_rows)
    matrix = matrix[:, positions]
    counted = np.zeros(table.n_rows, bool)
    counted[rows] = True

    codes = np.empty(matrix.nnz, np.uint32)
    zero_bins = np.empty(len(positions), np.int64)
    by_column = []
    for index in range(len(positions)):
        cells = slice(matrix.indptr[index], matrix.indptr[index + 1])
        values = np.append(matrix.data[cells].astype(np.float64), 0.0)
        own, found = _bin_column(values, counted[matrix.indices[cells]], len(rows), max_bins)
        codes[cells] = found[:-1]
        zero_bins[index] = found[-1]
        by_column.append(own)

    columns = np.zeros(len(positions), COLUMN)
    columns["position"] = positions
    columns["mask"] = 0xFFFF
    columns["has_missing"] = [own.has_missing for own in by_column]
    columns["n_bins"] = [len(own.meanings) for own in by_column]
    columns["first_bin"] = columns["n_bins"].cumsum() - columns["n_bins"]
    matrix.data = codes + np.repeat(columns["first_bin"].astype(np.uint32), np.diff(matrix.indptr))
    groups, sparse = _store(matrix, zero_bins, min(team_size, len(columns)))
    meanings = np.concatenate([[], *(own.meanings for own in by_column)])
    return Bins(columns, groups, np.empty((1, table.n_rows), np.int64), meanings, sparse)


def _bin_column(
    values: np.ndarray, counted: np.ndarray, n_counted: int, max_bins: int
) -> tuple[ColumnBins, np.ndarray]:
    """`values` are the stored cells and then one zero, which stands for the others of the rows that count."""
    chosen = values[:-1][counted]
    n_zeros = n_counted - len(chosen)
    levels = count_levels(np.append(chosen, 0.0) if n_zeros else chosen)
    levels.counts[levels.values == 0] = n_zeros
    lows, highs = choose_bins(levels, min(max_bins, max(len(chosen) // _CELLS_PER_BIN, _FEWEST_BINS)), False)
    has_missing = int(np.isnan(values.min()))
    return ColumnBins.of_numbers(lows, highs, has_missing), find_bins(values, lows, highs, has_missing)


def _store(matrix: "csc_array", zero_bins: np.ndarray, n_groups: int) -> tuple[np.ndarray, SparseBins]:
    """Divide a matrix of bins into groups of columns, and keep each group by row as well."""
    n_rows, n_columns = matrix.shape
    groups = np.zeros(n_groups, GROUP)
    row_starts = np.empty((n_groups, n_rows + 1), np.int64)
    row_bins = np.empty_like(matrix.data)
    for group in range(n_groups):
        first = n_columns * group // n_groups
        stop = n_columns * (group + 1) // n_groups
        by_row = matrix[:, first:stop].tocsr()
        start = int(matrix.indptr[first])
        row_starts[group] = by_row.indptr
        row_starts[group] += start
        row_bins[start : start + by_row.nnz] = by_row.data
        groups[group] = first, stop - first, 0, 16
    by_column = matrix.indptr.astype(np.int64), matrix.indices.astype(np.uint32), matrix.data
    return groups, SparseBins(zero_bins, *by_column, row_starts, row_bins)
