"""The histogram grower's passes over rows."""

import numpy as np

from hornbeam.learn.boosting.bins import Bins
from hornbeam.learn.boosting.state import State
from hornbeam.runtime.jit import Record, inline, routine, signed, unsigned
from hornbeam.runtime.lanes import lane_sum, maximum, quad
from hornbeam.runtime.simd import add_pair, load, prefetch

_AHEAD = 24
_CACHED_ROWS = 30_000


@inline
def measure(residuals: np.ndarray, curvatures: np.ndarray) -> tuple[float, float, float]:
    """The sums of the residuals' sizes, of their squares, and of the curvatures."""
    sizes = squares = totals = quad(0.0, 0.0, 0.0, 0.0)
    for row in range(0, len(residuals) - 3, 4):
        some = load(residuals, row)
        sizes = sizes + maximum(some, 0.0 - some)
        squares = squares + some * some
        totals = totals + load(curvatures, row)
    size, square, total = lane_sum(sizes), lane_sum(squares), lane_sum(totals)
    for row in range(len(residuals) & ~3, len(residuals)):
        size = size + abs(residuals[row])
        square = square + residuals[row] ** 2
        total = total + curvatures[row]
    return size, square, total


@inline
def begin_shard(state: State, shard: int) -> None:
    """Put a shard's rows in the root, and round their residuals and curvatures. The second span gets the sums."""
    n_rows, n_shards, spans = len(state.rows), len(state.spans), state.spans[shard]
    start, stop = n_rows * shard // n_shards, n_rows * (shard + 1) // n_shards
    rows = state.rows[start:stop]
    for i in range(len(rows)):
        rows[i] = start + i
    spans[0, 0], spans[0, 1] = start, stop
    spans[1, 0], spans[1, 1] = round_rows(
        state.job[0],
        state.limits.count_bits,
        state.residuals[start:stop],
        state.curvatures[start:stop],
        state.cells[2 * start :],
    )


@inline
def round_rows(
    job: Record, count_bits: int, residuals: np.ndarray, curvatures: np.ndarray, cells: np.ndarray
) -> tuple[int, int]:
    """Write each row's cell. Returns their sum."""
    residual_scale = 1 / job.residual_unit
    curvature_scale = 1 / job.curvature_unit
    residual_sum, packed_sum = 0, 0
    for i in range(len(residuals)):
        residual = signed(residuals[i] * residual_scale)
        packed = signed(np.ceil(curvatures[i] * curvature_scale)) << count_bits | (curvatures[i] > 0)
        cells[unsigned(2 * i)], cells[unsigned(2 * i + 1)] = residual, packed
        residual_sum, packed_sum = residual_sum + residual, packed_sum + packed
    return residual_sum, packed_sum


@inline
def partition_shard(state: State, shard: int) -> None:
    job, spans = state.job[0], state.spans[shard]
    left, spare_rows = state.nodes[job.splitting].first_child, state.spare_rows[spans[job.splitting, 0] :]
    partition(state.bins, job.column, state.goes_right, state.rows, spare_rows, spans, job.splitting, left)


@inline
def partition(
    bins: Bins,
    index: int,
    goes_right: np.ndarray,
    all_rows: np.ndarray,
    right_rows: np.ndarray,
    spans: np.ndarray,
    node: int,
    left: int,
) -> None:
    """Move a node's rows into its children's spans, by their bins in one column, keeping their order."""
    column, start, stop = bins.columns[index], spans[node, 0], spans[node, 1]
    words, rows = bins.words[column.group], all_rows[start:stop]
    shift = column.shift
    mask = (1 << bins.groups[column.group].bits) - 1
    n_right = unsigned(0)
    for i in range(unsigned(len(rows))):
        row = rows[i - n_right] = right_rows[n_right] = rows[i]
        n_right += unsigned(goes_right[unsigned(words[row] >> shift & mask)])
    n_left = unsigned(len(rows)) - n_right
    for i in range(n_right):
        rows[n_left + i] = right_rows[i]
    middle = start + signed(n_left)
    spans[left, 0], spans[left, 1], spans[left + 1, 0], spans[left + 1, 1] = start, middle, middle, stop


@inline
def label_shard(state: State, shard: int) -> None:
    ends, spans = state.ends, state.spans[shard]
    for node in range(state.job[0].n_nodes):
        if not state.nodes[node].n_children:
            rows = state.rows[spans[node, 0] : spans[node, 1]]
            for i in range(len(rows)):
                ends[rows[i]] = node


@routine
def fill_group(state: State, index: int, bud: Record) -> None:
    """Make a group of columns' part of a bud's histogram, from its rows."""
    group, histogram = state.bins.groups[index], state.histograms[bud.histogram]
    columns = state.bins.columns[group.first_column : group.first_column + group.n_columns]
    own = histogram[2 * columns[0].first_bin : 2 * (columns[-1].first_bin + columns[-1].n_bins)]
    for at in range(len(own)):
        own[at] = 0
    for spans in state.spans:
        add_group(
            state.bins, index, state.cells, state.rows[spans[bud.node, 0] : spans[bud.node, 1]], histogram
        )
    accumulate(columns, histogram)


@inline
def add_group(bins: Bins, index: int, cells: np.ndarray, rows: np.ndarray, histogram: np.ndarray) -> None:
    """Add these rows' cells to their bins in a group of columns."""
    group = bins.groups[index]
    columns = bins.columns[group.first_column : group.first_column + group.n_columns]
    if group.bits == 8:
        _add_rows(bins.words[index], cells, rows, columns, 8, histogram)
    else:
        _add_rows(bins.words[index], cells, rows, columns, 16, histogram)


@inline
def accumulate(columns: np.ndarray, histogram: np.ndarray) -> None:
    for column in columns:
        residual, packed = 0, 0
        for at in range(
            unsigned(2 * column.first_bin), unsigned(2 * (column.first_bin + column.n_bins)), unsigned(2)
        ):
            residual, packed = residual + histogram[at], packed + histogram[at + unsigned(1)]
            histogram[at], histogram[at + unsigned(1)] = residual, packed


@inline
def _add_rows(
    words: np.ndarray,
    cells: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    bits: int,
    histogram: np.ndarray,
) -> None:
    """The hot loop. A tuple stays in registers, and the loop over it is unrolled."""
    n = len(columns)
    starts = (
        *(_start(columns, 0), _start(columns, 1), _start(columns, 2), _start(columns, 3)),
        *(_start(columns, 4), _start(columns, 5), _start(columns, 6), _start(columns, 7)),
    )
    n_fetched = len(rows) - _AHEAD if len(words) > _CACHED_ROWS else 0
    for i in range(len(rows)):
        if i < n_fetched:
            prefetch(words, rows[i + _AHEAD])
            prefetch(cells, 2 * signed(rows[i + _AHEAD]))
        row = signed(rows[i])
        word, cell = words[row], (cells[2 * row], cells[2 * row + 1])
        for lane in range(64 // bits):
            if lane < n:
                add_pair(histogram, starts[lane] + 2 * (word >> lane * bits & (1 << bits) - 1), cell)


@inline
def _start(columns: np.ndarray, lane: int) -> int:
    return 2 * columns[min(lane, len(columns) - 1)].first_bin
