"""The histogram grower's passes over rows."""

import numpy as np

from hornbeam.learn.boosting.bins import Bins
from hornbeam.learn.boosting.state import State, lane_start, span_of
from hornbeam.runtime.jit import Record, inline, routine, signed, unsigned
from hornbeam.runtime.lanes import lane_sum, maximum, quad
from hornbeam.runtime.simd import add_pair, load, prefetch

_AHEAD = 32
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
    shift, mask, n_right = column.shift, column.mask, unsigned(0)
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
    ends = state.ends
    for node in range(state.job[0].n_nodes):
        if not state.nodes[node].n_children:
            rows = state.rows[span_of(state, shard, node)]
            for i in range(len(rows)):
                ends[rows[i]] = node


@inline
def gather_shard(state: State, shard: int) -> None:
    node = state.pending[0].node
    if node:
        span = span_of(state, shard, node)
        gather(state.cells, state.rows[span], state.gathered[2 * span.start :])


@inline
def gather(cells: np.ndarray, rows: np.ndarray, gathered: np.ndarray) -> None:
    """Fetch the rows' scattered cells once, for all groups."""
    for i in range(len(rows)):
        at = unsigned(2 * rows[i])
        gathered[unsigned(2 * i)], gathered[unsigned(2 * i + 1)] = cells[at], cells[at + unsigned(1)]


@routine
def fill_group(state: State, index: int, bud: Record, member: int) -> None:
    """Make a group of columns' part of a bud's histogram, from its rows."""
    tallies = state.tallies[member]
    for shard in range(len(state.spans)):
        span = span_of(state, shard, bud.node)
        rows, cells = state.rows[span], (state.gathered if bud.node else state.cells)[2 * span.start :]
        tally_group(state.bins, index, rows, cells, tallies)
    drain_tallies(state.bins, index, tallies, state.histograms[bud.histogram])


@inline
def tally_group(bins: Bins, index: int, rows: np.ndarray, cells: np.ndarray, tallies: np.ndarray) -> None:
    """Add each row's gathered cell to its code in each lane of a group."""
    group = bins.groups[index]
    if group.bits == 8:
        _tally(bins.words[index], rows, cells, group.n_lanes, 8, tallies)
    else:
        _tally(bins.words[index], rows, cells, group.n_lanes, 16, tallies)


@inline
def _tally(
    words: np.ndarray, rows: np.ndarray, cells: np.ndarray, n_lanes: int, bits: int, tallies: np.ndarray
) -> None:
    """The hot loop. `bits` is a constant, so the loop over lanes is unrolled."""
    n_fetched = len(rows) - _AHEAD if len(words) > _CACHED_ROWS else 0
    for i in range(len(rows)):
        if i < n_fetched:
            prefetch(words, rows[unsigned(i + _AHEAD)])
        word, cell = words[rows[i]], (cells[unsigned(2 * i)], cells[unsigned(2 * i + 1)])
        for lane in range(64 // bits):
            if lane < n_lanes:
                add_pair(tallies, lane_start(lane, bits) + 2 * (word >> lane * bits & (1 << bits) - 1), cell)


@inline
def drain_tallies(bins: Bins, index: int, tallies: np.ndarray, histogram: np.ndarray) -> None:
    """Write a group's part of a histogram, and leave the tallies at zero.

    A bin of a lane's top column is a run of codes. Piling those runs on the first leaves a lane of the others.
    """
    group = bins.groups[index]
    for column in bins.columns[group.first_column : group.first_column + group.n_columns]:
        lane, shift = divmod(column.shift, group.bits)
        start, first, residual, packed = lane_start(lane, group.bits), 2 * column.first_bin, 0, 0
        for bin in range(column.n_bins):
            if shift:
                for code in range(1 << shift):
                    cell = _take_cell(tallies, start + 2 * ((bin << shift) + code))
                    add_pair(tallies, start + 2 * code, cell)
                    residual, packed = residual + cell[0], packed + cell[1]
            else:
                cell = _take_cell(tallies, start + 2 * bin)
                residual, packed = residual + cell[0], packed + cell[1]
            histogram[unsigned(first + 2 * bin)], histogram[unsigned(first + 2 * bin + 1)] = residual, packed


@inline
def _take_cell(tallies: np.ndarray, at: int) -> tuple[int, int]:
    cell = tallies[unsigned(at)], tallies[unsigned(at + 1)]
    tallies[unsigned(at)] = tallies[unsigned(at + 1)] = 0
    return cell
