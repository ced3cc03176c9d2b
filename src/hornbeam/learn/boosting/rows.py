"""The histogram grower's passes over rows."""

import numpy as np

from hornbeam.learn.boosting.state import State
from hornbeam.runtime.jit import Record, inline, routine, signed, unsigned
from hornbeam.runtime.simd import add_pair, prefetch

_AHEAD = 24
_CACHED_ROWS = 30_000


@inline
def begin_shard(state: State, shard: int) -> None:
    """Put a shard's rows in the root, and round their residuals and curvatures. The second span gets the sums."""
    job, n_rows, n_shards = state.job[0], len(state.rows), len(state.spans)
    start, stop = n_rows * shard // n_shards, n_rows * (shard + 1) // n_shards
    residuals, curvatures = state.residuals[start:stop], state.curvatures[start:stop]
    rows, cells = state.rows[start:stop], state.cells[2 * start :]
    residual_scale = 1 / job.residual_unit
    curvature_scale = 1 / job.curvature_unit
    bits = state.limits.count_bits
    residual_sum, packed_sum = 0, 0
    for i in range(len(rows)):
        residual = signed(residuals[i] * residual_scale)
        packed = signed(np.ceil(curvatures[i] * curvature_scale)) << bits | (curvatures[i] > 0)
        rows[i], cells[unsigned(2 * i)], cells[unsigned(2 * i + 1)] = start + i, residual, packed
        residual_sum, packed_sum = residual_sum + residual, packed_sum + packed
    spans = state.spans[shard]
    spans[0, 0], spans[0, 1], spans[1, 0], spans[1, 1] = start, stop, residual_sum, packed_sum


@inline
def partition_shard(state: State, shard: int) -> None:
    """Move the rows of the node being split into its children's spans, keeping their order."""
    job, spans = state.job[0], state.spans[shard]
    column, start, stop = state.bins.columns[job.column], spans[job.splitting, 0], spans[job.splitting, 1]
    words = state.bins.words[column.group]
    shift = column.shift
    mask = (1 << state.bins.groups[column.group].bits) - 1
    rows, right_rows, goes_right = state.rows[start:stop], state.spare_rows[start:stop], state.goes_right
    n_right = unsigned(0)
    for i in range(unsigned(len(rows))):
        row = rows[i - n_right] = right_rows[n_right] = rows[i]
        n_right += unsigned(goes_right[unsigned(words[row] >> shift & mask)])
    n_left = unsigned(len(rows)) - n_right
    for i in range(n_right):
        rows[n_left + i] = right_rows[i]
    left, middle = state.nodes[job.splitting].first_child, start + signed(n_left)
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
        rows = state.rows[spans[bud.node, 0] : spans[bud.node, 1]]
        if group.bits == 8:
            _add_rows(state.bins.words[index], state.cells, rows, columns, 8, histogram)
        else:
            _add_rows(state.bins.words[index], state.cells, rows, columns, 16, histogram)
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
