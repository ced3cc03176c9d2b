"""The training table as bins, packed so that one 64-bit word holds a row's bins for a group of columns.

A word has eight *lanes* of 8 bits or four of 16. Columns of few bins share a lane, and cost a row no more than one.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hornbeam.data.binning import bin_columns, upper_edges
from hornbeam.data.packing import map_blocks
from hornbeam.data.table import Table
from hornbeam.runtime.jit import kernel
from hornbeam.runtime.threads import thread_map

MAX_BINS = 2**16 - 2
_ROWS_A_CODE = 16  # With fewer for each code of a shared lane, taking it apart would cost more than it saves.

COLUMN = np.dtype(
    [
        ("position", np.int64),  # In the table.
        ("group", np.int64),
        ("shift", np.int64),  # Where its bin lies in the group's word.
        ("mask", np.int64),
        ("first_bin", np.int64),  # In a histogram.
        ("n_bins", np.int64),
        ("has_missing", np.int64),  # If so, its first bin is for missing values.
        ("categorical", np.int64),  # If so, its last bin pools the categories too rare to split on.
    ]
)
GROUP = np.dtype(
    [("first_column", np.int64), ("n_columns", np.int64), ("n_lanes", np.int64), ("bits", np.int64)]
)


class Stored(NamedTuple):
    """A sparse table's stored cells, as bins of a histogram. Its groups have no lanes."""

    zero_bins: np.ndarray = np.empty(0, np.int64)  # By column: which of its own bins holds zero.
    column_starts: np.ndarray = np.empty(0, np.int64)
    column_rows: np.ndarray = np.empty(0, np.uint32)
    column_bins: np.ndarray = np.empty(0, np.uint32)
    row_starts: np.ndarray = np.empty((0, 0), np.int64)  # By group and row.
    row_bins: np.ndarray = np.empty(0, np.uint32)


class Bins(NamedTuple):
    columns: np.ndarray  # Those that vary, lane by lane, and within a lane from the top bits down.
    groups: np.ndarray
    words: np.ndarray  # By group and row.
    meanings: np.ndarray  # By bin: its upper edge, or its category's code.
    stored: Stored = Stored()


class ColumnBins(NamedTuple):
    has_missing: int
    meanings: np.ndarray

    @classmethod
    def of_numbers(cls, lows: np.ndarray, highs: np.ndarray, has_missing: int) -> "ColumnBins":
        edges = upper_edges(lows, highs)
        return cls(has_missing, np.append(np.nan, edges) if has_missing else edges)

    @classmethod
    def of_categories(cls, counts: np.ndarray, rarest: int, has_missing: int) -> "ColumnBins":
        """A category needs `rarest` rows to get a bin of its own."""
        common = np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts >= rarest), MAX_BINS)]
        return cls(has_missing, np.concatenate([[np.nan] * has_missing, np.sort(common), [np.nan]]))

    @property
    def bits(self) -> int:
        return (len(self.meanings) - 1).bit_length()

    def code_categories(self, values: np.ndarray, n_levels: int) -> np.ndarray:
        common = self.meanings[self.has_missing : -1].astype(np.intp)
        bins = np.full(n_levels + 1, len(self.meanings) - 1, np.uint16)
        bins[common], bins[n_levels] = self.has_missing + np.arange(len(common)), 0
        return bins[np.fmin(values, n_levels).astype(np.intp)]  # Missing values come last.


def bin_table(
    table: Table, rows: np.ndarray, max_bins: int, rarest: int, n_threads: int, team_size: int
) -> Bins:
    """Bins come from `rows` alone."""
    categorical, n_columns = table.schema.categorical, len(table.schema.columns)
    described, coded = {}, {}

    def keep(position: int, own: ColumnBins, codes: np.ndarray) -> None:
        described[position], coded[position] = own, codes.astype(np.uint8 if own.bits <= 8 else np.uint16)

    def encode(start: int, stop: int, block: np.ndarray) -> None:
        for position in (start + np.flatnonzero(categorical[start:stop])).tolist():
            values, n_levels = block[position - start], len(table.schema.columns[position].levels)
            counts = count_categories(values[rows], n_levels)
            own = ColumnBins.of_categories(counts, rarest, int(np.isnan(values.min())))
            keep(position, own, own.code_categories(values, n_levels))
        if len(numbers := np.flatnonzero(~categorical[start:stop])):
            binned = bin_columns(block if len(numbers) == len(block) else block[numbers], rows, max_bins)
            for position, (codes, has_missing, lows, highs) in zip(
                (start + numbers).tolist(), binned, strict=True
            ):
                keep(position, ColumnBins.of_numbers(lows, highs, has_missing), codes)

    map_blocks(encode, table, n_threads)
    bins = lay_out(
        [described[position] for position in range(n_columns)], categorical, table.n_rows, team_size
    )
    return bins._replace(words=pack_words(bins, coded.pop, table.n_rows, n_threads))


def count_categories(values: np.ndarray, n_levels: int) -> np.ndarray:
    return np.bincount(np.fmin(values, n_levels).astype(np.intp), minlength=n_levels + 1)[:n_levels]


def lay_out(by_column: list[ColumnBins], categorical: np.ndarray, n_rows: int, team_size: int) -> Bins:
    """Bins that hold no rows yet. The order of the columns does not depend on the team."""
    widths = [own.bits for own in by_column]
    narrow = _share_lanes(widths, min((n_rows // _ROWS_A_CODE).bit_length() - 1, 8))
    wide = [[position] for position, width in enumerate(widths) if width > 8]
    columns: list[tuple[int, ...]] = []
    groups, meanings, first_bin = [], [np.empty(0)], 0
    for bits, lanes in [*_group(narrow, 8, team_size), *_group(wide, 16, team_size)]:
        groups.append((len(columns), sum(map(len, lanes)), len(lanes), bits))
        for lane, positions in enumerate(lanes):
            shift = lane * bits + sum(widths[position] for position in positions)
            for position in positions:
                (has_missing, own), width = by_column[position], widths[position]
                shift -= width
                in_word = len(groups) - 1, shift, (1 << width) - 1
                columns.append((position, *in_word, first_bin, len(own), has_missing, categorical[position]))
                meanings.append(own)
                first_bin += len(own)
    words = np.empty((len(groups), 0), np.int64)
    return Bins(np.array(columns, COLUMN), np.array(groups, GROUP), words, np.concatenate(meanings))


def _share_lanes(widths: list[int], capacity: int) -> list[list[int]]:
    """Lanes for the columns of one to eight bits. Widest first, each joins the fullest lane that has room."""
    lanes: list[list[int]] = []
    by_room: list[list[list[int]]] = [[] for _ in range(8)]
    for position in sorted(
        range(len(widths)), key=lambda position: min(widths[position], capacity), reverse=True
    ):
        if not 0 < (width := widths[position]) <= 8:
            continue
        if room := next((room for room in range(width, capacity) if by_room[room]), 0):
            lane = by_room[room].pop()
        else:
            lanes.append(lane := [])
        lane.append(position)
        by_room[max((room or capacity) - width, 0)].append(lane)
    return lanes


def _group(lanes: list[list[int]], bits: int, team_size: int) -> list[tuple[int, list[list[int]]]]:
    """As few groups as hold these lanes and give the team equal shares."""
    n_groups = min(math.ceil(len(lanes) * bits / (64 * team_size)) * team_size, len(lanes))
    return [
        (bits, lanes[len(lanes) * i // n_groups : len(lanes) * (i + 1) // n_groups]) for i in range(n_groups)
    ]


def pack_words(bins: Bins, codes_of: Callable[[int], np.ndarray], n_rows: int, n_threads: int) -> np.ndarray:
    """The words of some rows, given the codes of the column at each position."""
    words = np.zeros((len(bins.groups), n_rows), np.int64)

    def pack(group: int) -> None:
        first, n_columns, _, _ = bins.groups[group].item()
        for position, _, shift, *_ in bins.columns[first : first + n_columns].tolist():
            _pack(codes_of(position), shift, words[group])

    thread_map(pack, range(len(bins.groups)), n_threads)
    return words


@kernel
def _pack(codes: np.ndarray, shift: int, words: np.ndarray) -> None:
    for row in range(len(words)):
        words[row] |= np.int64(codes[row]) << shift
