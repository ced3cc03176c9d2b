"""From a node's rows to its histogram."""

import numpy as np

from hornbeam.learn.boosting.histogram.bins import Bins
from hornbeam.learn.boosting.histogram.sums import NO_ROWS, Sums, minus, plus, read_sums, write_sums
from hornbeam.learn.boosting.histogram.workspace import Workspace, bins_of_run, field_start, span_of, sums_of
from hornbeam.runtime.jit import inline, routine, signed, unsigned
from hornbeam.runtime.lanes import lanes
from hornbeam.runtime.simd import add_pair, load, prefetch, store, stretch

_PREFETCH_AHEAD = 32
_CACHED_ROWS = 15_000
_BLOCK_ROWS = 4096


@routine
def fill_group(work: Workspace, group: int, fields: int, member: int) -> None:
    """Make some fields' part of the first pending node's histogram."""
    code_sums = work.code_sums[member, 0]
    for shard in range(len(work.spans)):
        rows = work.rows[span_of(work, shard, work.pending[0].node)]
        add_rows(work.bins, group, fields, rows, work.row_sums, code_sums)
    write_histogram(work.bins, group, fields, code_sums, work.histograms[work.pending[0].histogram])


@routine
def fill_shard(work: Workspace, shard: int) -> None:
    """Make a shard's own histogram, of its rows in the first pending node.

    A few groups take turns at each block of rows, so that only the first has to fetch their sums from memory.
    """
    rows = work.rows[span_of(work, shard, work.pending[0].node)]
    fields = work.tree_fields
    code_sums = work.code_sums[shard]
    for first in range(0, len(fields), len(code_sums)):
        groups = range(first, min(first + len(code_sums), len(fields)))
        for start in range(0, len(rows), _BLOCK_ROWS):
            block = rows[start : start + _BLOCK_ROWS]
            for group in groups:
                add_rows(work.bins, group, fields[group], block, work.row_sums, code_sums[group - first])
        for group in groups:
            write_histogram(
                work.bins, group, fields[group], code_sums[group - first], work.shard_histograms[shard]
            )


@inline
def add_rows(
    bins: Bins, group: int, fields: int, rows: np.ndarray, row_sums: np.ndarray, code_sums: np.ndarray
) -> None:
    """Add each row to its code in each field of a group. `fields` has a bit for each that is wanted."""
    if len(rows) and fields:
        _add_rows_by_width(bins.words[group], bins.groups[group].bits, fields, rows, row_sums, code_sums)


@routine
def _add_rows_by_width(
    words: np.ndarray, bits: int, fields: int, rows: np.ndarray, row_sums: np.ndarray, code_sums: np.ndarray
) -> None:
    if bits == 8:
        _add_rows(words, 8, fields, rows, row_sums, code_sums)
    else:
        _add_rows(words, 16, fields, rows, row_sums, code_sums)


@inline
def _add_rows(
    words: np.ndarray, bits: int, fields: int, rows: np.ndarray, row_sums: np.ndarray, code_sums: np.ndarray
) -> None:
    """The hot loop. `bits` is a constant, so the loop over fields is unrolled.

    Each word is read a turn early. Read after the last row's sums are written, it would wait for their addresses.
    """
    last = len(rows) - 1
    are_scattered = len(words) > _CACHED_ROWS and rows[last] - rows[0] > 2 * last
    n_prefetched = max(len(rows) - _PREFETCH_AHEAD, 0) if are_scattered else 0
    next_word = words[rows[0]]
    for i in range(n_prefetched):
        ahead = signed(rows[unsigned(i + _PREFETCH_AHEAD)])
        prefetch(words, ahead)
        prefetch(row_sums, 2 * ahead)
        word = next_word
        next_word = words[rows[unsigned(i + 1)]]
        _add_row(word, bits, fields, read_sums(row_sums, signed(rows[unsigned(i)])), code_sums)
    for i in range(n_prefetched, last):
        word = next_word
        next_word = words[rows[unsigned(i + 1)]]
        _add_row(word, bits, fields, read_sums(row_sums, signed(rows[unsigned(i)])), code_sums)
    _add_row(next_word, bits, fields, read_sums(row_sums, signed(rows[last])), code_sums)


@inline
def _add_row(word: int, bits: int, fields: int, sums: Sums, code_sums: np.ndarray) -> None:
    for field in range(64 // bits):
        if fields >> field & 1:
            code = word >> field * bits & (1 << bits) - 1
            add_pair(code_sums, 2 * (field_start(field, bits) + code), sums)


@inline
def write_histogram(
    bins: Bins, group: int, fields: int, code_sums: np.ndarray, histogram: np.ndarray
) -> None:
    """Turn a group's sums by code into its part of a histogram, and leave them at zero.

    In a shared field, each bin of the top column is a run of codes. Piling those runs on the first leaves the
    sums of a field of the other columns. With two columns of two bins:

        code     00  01  10  11
        sums      a   b   c   d     the top column's bins have a + b and c + d
        piled   a+c b+d   0   0     these are the other column's
    """
    own = bins.groups[group]
    for column in bins.columns[own.first_column : own.first_column + own.n_columns]:
        if not fields >> column.field & 1:
            continue
        bits_below = column.shift - column.field * own.bits
        start = 2 * field_start(column.field, own.bits)
        part = stretch(histogram, 2 * column.first_bin, 2 * column.n_bins)
        if bits_below:
            _pile_runs(code_sums, start, 2 << bits_below, part)
        else:
            _accumulate(code_sums, start, part)


@inline
def _pile_runs(code_sums: np.ndarray, start: int, run_size: int, part: np.ndarray) -> None:
    """Two codes at a time, so `running` holds the sums of the even codes and those of the odd ones."""
    zeros = load(code_sums, start) & 0
    running = zeros
    for bin in range(len(part) // 2):
        for at in range(start, start + run_size, 4):
            two = load(code_sums, at + bin * run_size)
            store(code_sums, at + bin * run_size, zeros)
            store(code_sums, at, load(code_sums, at) + two)
            running += two
        both = lanes(running)
        write_sums(part, bin, Sums(both[0] + both[2], both[1] + both[3]))


@inline
def _accumulate(code_sums: np.ndarray, start: int, part: np.ndarray) -> None:
    """Two bins at a time: each has the sums up to the last bin but one, the last bin's code, and its own."""
    running = load(code_sums, start) & 0
    for at in range(0, len(part) - 2, 4):
        running += load(code_sums, start + at - 2) + load(code_sums, start + at)
        store(part, at, running)
    own = stretch(code_sums, start, len(part))
    if len(part) & 2:
        last = len(part) // 2 - 1
        write_sums(part, last, plus(Sums(lanes(running)[2], lanes(running)[3]), read_sums(own, last)))
    for at in range(len(own)):
        own[at] = 0


@routine
def fill_sparse_group(work: Workspace, group: int) -> None:
    """`fill_group` for a sparse table: add the stored cells, and give the rest of the node to each zero."""
    node = work.pending[0]
    sparse = work.bins.sparse
    columns = work.bins.columns
    histogram = work.histograms[node.histogram]
    first = work.bins.groups[group].first_column
    last = first + work.bins.groups[group].n_columns - 1
    for bin in range(columns[first].first_bin, columns[last].first_bin + columns[last].n_bins):
        write_sums(histogram, bin, NO_ROWS)
    starts = sparse.row_starts[group]
    row_bins = sparse.row_bins
    for shard in range(len(work.spans)):
        rows = work.rows[span_of(work, shard, node.node)]
        for i in range(len(rows)):
            sums = read_sums(work.row_sums, signed(rows[i]))
            for at in range(unsigned(starts[rows[i]]), unsigned(starts[rows[i] + 1])):
                add_pair(histogram, 2 * signed(row_bins[at]), sums)
    for column in range(first, last + 1):
        start = columns[column].first_bin
        stop = start + columns[column].n_bins
        running = NO_ROWS
        for bin in range(start, stop):
            running = plus(running, read_sums(histogram, bin))
            write_sums(histogram, bin, running)
        zeros = minus(sums_of(node), running)
        for bin in range(start + sparse.zero_bins[column], stop):
            add_pair(histogram, 2 * bin, zeros)


@inline
def add_shards(work: Workspace, first: int, stop: int) -> None:
    """Make some columns' part of the first pending node's histogram from the shards' own."""
    total = work.histograms[work.pending[0].histogram, bins_of_run(work, first, stop)]
    for shard in range(len(work.shard_histograms)):
        own = work.shard_histograms[shard, bins_of_run(work, first, stop)]
        for at in range(len(total)):
            total[at] = own[at] + (total[at] if shard else 0)
