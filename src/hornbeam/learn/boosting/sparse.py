"""A sparse table's bins, and the passes over them. A column's zeros are whatever its stored cells leave."""

import numpy as np

from hornbeam.data.binning import choose_bins, count_levels, find_bins
from hornbeam.data.table import Table
from hornbeam.learn.boosting.bins import COLUMN, GROUP, Bins, ColumnBins, Stored
from hornbeam.learn.boosting.state import State, span_of
from hornbeam.runtime.jit import Record, routine, signed, unsigned
from hornbeam.runtime.simd import add_pair

# Every bin costs time at every node, so a column with few stored cells gets fewer.
_CELLS_A_BIN, _FEWEST_BINS = 4, 32


def bin_sparse(table: Table, rows: np.ndarray, max_bins: int, min_leaf_rows: int, team_size: int) -> Bins:
    """Bins come from `rows` alone. A column with too few stored cells for a leaf is left out."""
    matrix = table.values.tocsc(copy=True)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    positions = np.flatnonzero(np.diff(matrix.indptr) >= min_leaf_rows)
    matrix, counted = matrix[:, positions], np.zeros(table.n_rows, bool)
    counted[rows] = True
    columns, codes = np.zeros(len(positions), COLUMN), np.empty(matrix.nnz, np.uint32)
    meanings, zero_bins = [], np.empty(len(positions), np.int64)
    for place in range(len(positions)):
        cells = slice(matrix.indptr[place], matrix.indptr[place + 1])
        values = np.append(matrix.data[cells].astype(np.float64), 0.0)
        own, found = _bin_column(values, counted[matrix.indices[cells]], len(rows), max_bins)
        codes[cells], zero_bins[place], columns["has_missing"][place] = found[:-1], found[-1], own.has_missing
        meanings.append(own.meanings)
    columns["position"], columns["mask"], columns["n_bins"] = positions, 0xFFFF, list(map(len, meanings))
    columns["first_bin"] = columns["n_bins"].cumsum() - columns["n_bins"]
    matrix.data = codes + np.repeat(columns["first_bin"].astype(np.uint32), np.diff(matrix.indptr))

    groups = np.zeros(min(team_size, len(columns)), GROUP)
    row_starts, row_bins = np.empty((len(groups), table.n_rows + 1), np.int64), np.empty_like(codes)
    for group in range(len(groups)):
        first, stop = (len(columns) * end // len(groups) for end in (group, group + 1))
        by_row, start = matrix[:, first:stop].tocsr(), int(matrix.indptr[first])
        row_starts[group], row_bins[start : start + by_row.nnz] = by_row.indptr, by_row.data
        row_starts[group] += start
        groups[group] = first, stop - first, 0, 16
    column_starts, column_rows = matrix.indptr.astype(np.int64), matrix.indices.astype(np.uint32)
    stored = Stored(zero_bins, column_starts, column_rows, matrix.data, row_starts, row_bins)
    return Bins(
        columns, groups, np.empty((1, table.n_rows), np.int64), np.concatenate([[], *meanings]), stored
    )


def _bin_column(
    values: np.ndarray, counted: np.ndarray, n_counted: int, max_bins: int
) -> tuple[ColumnBins, np.ndarray]:
    """`values` are the stored cells and then one zero, which stands for the others of the rows that count."""
    chosen = values[:-1][counted]
    n_zeros = n_counted - len(chosen)
    levels = count_levels(np.append(chosen, 0.0) if n_zeros else chosen)
    levels.counts[levels.values == 0] = n_zeros
    lows, highs = choose_bins(levels, min(max_bins, max(len(chosen) // _CELLS_A_BIN, _FEWEST_BINS)), False)
    has_missing = int(np.isnan(values.min()))
    return ColumnBins.of_numbers(lows, highs, has_missing), find_bins(values, lows, highs, has_missing)


@routine
def unpack_column(state: State, index: int, node: int) -> None:
    """Write a column's bins into the words of a node's rows, which can then be partitioned as if dense."""
    stored, words, first_bin = state.bins.stored, state.bins.words[0], state.bins.columns[index].first_bin
    zero_bin = stored.zero_bins[index]
    for shard in range(len(state.spans)):
        rows = state.rows[span_of(state, shard, node)]
        for i in range(len(rows)):
            words[rows[i]] = zero_bin
    for at in range(stored.column_starts[index], stored.column_starts[index + 1]):
        words[stored.column_rows[at]] = stored.column_bins[at] - first_bin


@routine
def fill_sparse_group(state: State, index: int, bud: Record) -> None:
    """Make a group of columns' part of a bud's histogram."""
    group, columns, histogram = state.bins.groups[index], state.bins.columns, state.histograms[bud.histogram]
    starts, bins = state.bins.stored.row_starts[index], state.bins.stored.row_bins
    first, last = columns[group.first_column], columns[group.first_column + group.n_columns - 1]
    for at in range(unsigned(2 * first.first_bin), unsigned(2 * (last.first_bin + last.n_bins))):
        histogram[at] = 0
    for shard in range(len(state.spans)):
        span = span_of(state, shard, bud.node)
        rows, cells = state.rows[span], (state.gathered if bud.node else state.cells)[2 * span.start :]
        for i in range(len(rows)):
            cell = cells[2 * i], cells[2 * i + 1]
            for at in range(unsigned(starts[rows[i]]), unsigned(starts[rows[i] + 1])):
                add_pair(histogram, 2 * signed(bins[at]), cell)
    for place in range(group.first_column, group.first_column + group.n_columns):
        start, n_bins, residual, packed = 2 * columns[place].first_bin, columns[place].n_bins, 0, 0
        for bin in range(n_bins):
            at = unsigned(start + 2 * bin)
            residual, packed = residual + histogram[at], packed + histogram[at + unsigned(1)]
            histogram[at], histogram[at + unsigned(1)] = residual, packed
        for bin in range(state.bins.stored.zero_bins[place], n_bins):
            add_pair(histogram, start + 2 * bin, (bud.residual - residual, bud.packed - packed))
