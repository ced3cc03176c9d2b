"""From a dense table to its `Bins`."""

import math
from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from hornbeam.data.bin_edges import upper_edges
from hornbeam.data.binning import bin_columns
from hornbeam.data.column_blocks import map_blocks
from hornbeam.data.table import Table
from hornbeam.learn.boosting.histogram.bins import COLUMN, GROUP, MAX_BINS, Bins
from hornbeam.runtime.jit import inline, kernel, signed, unsigned
from hornbeam.runtime.lanes import minimum
from hornbeam.runtime.threads import thread_map

_ROWS_PER_CODE = 50  # With fewer, taking a shared field apart would cost more than sharing saves.
_ROWS_WORTH_A_THREAD = 50_000

Field = list[int]
"""The positions of the columns that share it."""


class ColumnBins(NamedTuple):
    has_missing: int
    meanings: np.ndarray

    @classmethod
    def of_numbers(cls, lows: np.ndarray, highs: np.ndarray, has_missing: int) -> Self:
        edges = upper_edges(lows, highs)
        return cls(has_missing, np.append(np.nan, edges) if has_missing else edges)

    @classmethod
    def of_categories(cls, counts: np.ndarray, min_rows: int, has_missing: int) -> Self:
        """A category needs `min_rows` to get a bin of its own."""
        n_common = min(np.count_nonzero(counts >= min_rows), MAX_BINS)
        common = np.sort(np.argsort(-counts, kind="stable")[:n_common])
        return cls(has_missing, np.concatenate([[np.nan] if has_missing else [], common, [np.nan]]))

    @property
    def bits(self) -> int:
        return (len(self.meanings) - 1).bit_length()

    def code_categories(self, values: np.ndarray, n_levels: int) -> np.ndarray:
        common = self.meanings[self.has_missing : -1].astype(np.intp)
        bins = np.full(n_levels + 1, len(self.meanings) - 1, np.uint16)
        bins[common] = self.has_missing + np.arange(len(common))
        bins[n_levels] = 0
        codes = np.empty(len(values), np.uint16)
        _look_up(np.ascontiguousarray(values, np.float64), bins, codes)
        return codes


def bin_table(table: Table, rows: np.ndarray, max_bins: int, min_category_rows: int, n_threads: int) -> Bins:
    """Every row is binned, but the bins are chosen from `rows` alone."""
    categorical = table.schema.categorical
    bins_of: dict[int, ColumnBins] = {}
    codes_of: dict[int, np.ndarray] = {}

    def keep(position: int, own: ColumnBins, codes: np.ndarray) -> None:
        bins_of[position] = own
        codes_of[position] = codes.astype(np.uint8 if own.bits <= 8 else np.uint16, copy=False)

    def encode(start: int, stop: int, block: np.ndarray) -> None:
        for position in (start + np.flatnonzero(categorical[start:stop])).tolist():
            values = block[position - start]
            n_levels = len(table.schema.columns[position].levels)
            counts = count_categories(values if len(rows) == len(values) else values[rows], n_levels)
            own = ColumnBins.of_categories(counts, min_category_rows, int(np.isnan(values.min())))
            keep(position, own, own.code_categories(values, n_levels))
        if len(numbers := np.flatnonzero(~categorical[start:stop])):
            binned = bin_columns(block if len(numbers) == len(block) else block[numbers], rows, max_bins)
            for position, found in zip((start + numbers).tolist(), binned, strict=True):
                keep(position, ColumnBins.of_numbers(found.lows, found.highs, found.has_missing), found.codes)

    map_blocks(encode, table, n_threads)
    by_column = [bins_of[position] for position in range(len(categorical))]
    bins = lay_out(by_column, categorical, table.n_rows)
    return bins._replace(words=pack_words(bins, codes_of.pop, table.n_rows, n_threads))


def count_categories(values: np.ndarray, n_levels: int) -> np.ndarray:
    counts = np.zeros(n_levels + 1, np.int64)
    _count(np.ascontiguousarray(values, np.float64), counts)
    return counts[:n_levels]


@kernel
def _count(categories: np.ndarray, counts: np.ndarray) -> None:
    for row in range(len(categories)):
        counts[_place_in(counts, categories[row])] += 1


@kernel
def _look_up(categories: np.ndarray, bins: np.ndarray, codes: np.ndarray) -> None:
    for row in range(len(categories)):
        codes[row] = bins[_place_in(bins, categories[row])]


@inline
def _place_in(by_category: np.ndarray, category: float) -> int:
    """The last place is for missing values."""
    return unsigned(signed(minimum(category, len(by_category) - 1.0)))


def lay_out(by_column: list[ColumnBins], categorical: np.ndarray, n_rows: int) -> Bins:
    """Bins that hold no rows yet."""
    widths = [own.bits for own in by_column]
    narrow = _share_fields(widths, min((n_rows // _ROWS_PER_CODE).bit_length() - 1, 8))
    wide = [[position] for position, width in enumerate(widths) if width > 8]
    columns: list[tuple[int, ...]] = []
    groups: list[tuple[int, ...]] = []
    meanings = [np.empty(0)]
    first_bin = 0
    for group, (bits, fields) in enumerate([*_group(narrow, 8), *_group(wide, 16)]):
        groups.append((len(columns), sum(map(len, fields)), len(fields), bits))
        for field, positions in enumerate(fields):
            shift = field * bits + sum(widths[position] for position in positions)
            for position in positions:
                own = by_column[position]
                shift -= own.bits
                in_word = group, field, shift, (1 << own.bits) - 1
                in_histogram = first_bin, len(own.meanings)
                columns.append((position, *in_word, *in_histogram, own.has_missing, categorical[position]))
                meanings.append(own.meanings)
                first_bin += len(own.meanings)
    words = np.empty((len(groups), 0), np.int64)
    return Bins(np.array(columns, COLUMN), np.array(groups, GROUP), words, np.concatenate(meanings))


def _share_fields(widths: list[int], capacity: int) -> list[Field]:
    """Fields for the columns of one to eight bits. Widest first, each joins the fullest field that has room."""
    fields: list[Field] = []
    by_room: list[list[Field]] = [[] for _ in range(8)]
    narrow = [position for position, width in enumerate(widths) if 0 < width <= 8]
    for position in sorted(narrow, key=lambda position: min(widths[position], capacity), reverse=True):
        width = widths[position]
        if room := next((room for room in range(width, capacity) if by_room[room]), 0):
            field = by_room[room].pop()
        else:
            field = []
            fields.append(field)
        field.append(position)
        by_room[max((room or capacity) - width, 0)].append(field)
    return fields


def _group(fields: list[Field], bits: int) -> list[tuple[int, list[Field]]]:
    """As few groups as hold these fields, of even sizes."""
    n_fields = len(fields)
    n_groups = math.ceil(n_fields * bits / 64)
    return [
        (bits, fields[n_fields * i // n_groups : n_fields * (i + 1) // n_groups]) for i in range(n_groups)
    ]


def pack_words(bins: Bins, codes_of: Callable[[int], np.ndarray], n_rows: int, n_threads: int) -> np.ndarray:
    """The words of some rows, given the codes of the column at each position."""
    words = np.zeros((len(bins.groups), n_rows), np.int64)

    n_parts = max(min(n_threads // max(len(words), 1), n_rows // _ROWS_WORTH_A_THREAD), 1)
    parts = [slice(n_rows * part // n_parts, n_rows * (part + 1) // n_parts) for part in range(n_parts)]

    def pack(group: int) -> None:
        first, n_columns, _, _ = bins.groups[group].item()
        own = bins.columns[first : first + n_columns]
        shifted = [(codes_of(position), shift) for position, shift in own[["position", "shift"]].tolist()]

        def pack_part(rows: slice) -> None:
            for codes, shift in shifted:
                _pack(codes[rows], shift, words[group, rows])

        thread_map(pack_part, parts, n_parts)

    thread_map(pack, range(len(bins.groups)), n_threads)
    return words


@kernel
def _pack(codes: np.ndarray, shift: int, words: np.ndarray) -> None:
    for row in range(len(words)):
        words[row] |= np.int64(codes[row]) << shift
