"""The training table as bins, packed so that one 64-bit word holds a row's bins for a group of columns."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hornbeam.data.binning import code_column, midpoints
from hornbeam.data.table import Table
from hornbeam.runtime.threads import thread_map

MAX_BINS = 2**16 - 2

COLUMN = np.dtype(
    [
        ("position", np.int64),  # In the table.
        ("group", np.int64),
        ("shift", np.int64),  # Where its bin lies in the group's word.
        ("first_bin", np.int64),  # In a histogram.
        ("n_bins", np.int64),
        ("has_missing", np.int64),  # If so, its first bin is for missing values.
        ("categorical", np.int64),  # If so, its last bin pools the categories too rare to split on.
    ]
)
GROUP = np.dtype([("first_column", np.int64), ("n_columns", np.int64), ("bits", np.int64)])


class Bins(NamedTuple):
    columns: np.ndarray  # Those that vary, group by group.
    groups: np.ndarray
    words: np.ndarray  # By group and row.
    meanings: np.ndarray  # By bin: its upper edge, or its category's code.


class ColumnBins(NamedTuple):
    has_missing: int
    meanings: np.ndarray

    @classmethod
    def of_numbers(cls, lows: np.ndarray, highs: np.ndarray, has_missing: int) -> "ColumnBins":
        edges = midpoints(highs[:-1], lows[1:])
        return cls(has_missing, np.concatenate([[np.nan] * has_missing, edges, [np.inf]]))

    @classmethod
    def of_categories(cls, counts: np.ndarray, rarest: int, has_missing: int) -> "ColumnBins":
        """A category needs `rarest` rows to get a bin of its own."""
        common = np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts >= rarest), MAX_BINS)]
        return cls(has_missing, np.concatenate([[np.nan] * has_missing, np.sort(common), [np.nan]]))

    @property
    def size(self) -> int:
        """Bytes in a code."""
        return 1 if len(self.meanings) <= 256 else 2

    def code_categories(self, values: np.ndarray, n_levels: int) -> np.ndarray:
        common = self.meanings[self.has_missing : -1].astype(np.intp)
        bins = np.full(n_levels + 1, len(self.meanings) - 1, np.uint16)
        bins[common], bins[n_levels] = self.has_missing + np.arange(len(common)), 0
        return bins[np.fmin(values, n_levels).astype(np.intp)]  # Missing values come last.


def bin_table(
    table: Table, rows: np.ndarray, max_bins: int, rarest: int, n_threads: int, team_size: int
) -> Bins:
    """Bins come from `rows` alone."""
    coded = {}

    def encode(position: int) -> ColumnBins:
        values, n_levels = table.column(position), len(table.schema.columns[position].levels)
        if table.schema.categorical[position]:
            counts = count_categories(values[rows], n_levels)
            own = ColumnBins.of_categories(counts, rarest, int(np.isnan(values.min())))
            codes = own.code_categories(values, n_levels)
        else:
            codes, has_missing, lows, highs = code_column(values, rows, max_bins)
            own = ColumnBins.of_numbers(lows, highs, has_missing)
        coded[position] = codes.astype(f"u{own.size}")
        return own

    by_column = thread_map(encode, range(len(table.schema.columns)), n_threads)
    bins = lay_out(by_column, table.schema.categorical, team_size)
    return bins._replace(words=pack_words(bins, coded.pop, table.n_rows, n_threads))


def count_categories(values: np.ndarray, n_levels: int) -> np.ndarray:
    return np.bincount(np.fmin(values, n_levels).astype(np.intp), minlength=n_levels + 1)[:n_levels]


def lay_out(by_column: list[ColumnBins], categorical: np.ndarray, team_size: int) -> Bins:
    """Bins that hold no rows yet."""
    members = []
    for size in (1, 2):
        alike = [
            position for position, own in enumerate(by_column) if own.size == size and len(own.meanings) > 1
        ]
        # Equal shares for the team.
        n_groups = min(-(-len(alike) * size // (8 * team_size)) * team_size, len(alike))
        members += [(size, part.tolist()) for part in np.array_split(alike, n_groups)] if alike else []

    columns: list[tuple[int, ...]] = []
    groups, meanings, n_bins = [], [np.empty(0)], 0
    for group, (size, positions) in enumerate(members):
        groups.append((len(columns), len(positions), 8 * size))
        for lane, position in enumerate(positions):
            has_missing, own = by_column[position]
            columns.append(
                (position, group, 8 * size * lane, n_bins, len(own), has_missing, categorical[position])
            )
            meanings.append(own)
            n_bins += len(own)
    words = np.empty((len(groups), 0), np.int64)
    return Bins(np.array(columns, COLUMN), np.array(groups, GROUP), words, np.concatenate(meanings))


def pack_words(bins: Bins, codes_of: Callable[[int], np.ndarray], n_rows: int, n_threads: int) -> np.ndarray:
    """The words of some rows, given the codes of the column at each position."""
    words = np.zeros((len(bins.groups), n_rows), np.int64)

    def pack(group: int) -> None:
        first, n_columns, bits = bins.groups[group].item()
        for lane, position in enumerate(bins.columns["position"][first : first + n_columns].tolist()):
            words[group].view(f"<u{bits // 8}")[lane :: 64 // bits] = codes_of(position)

    thread_map(pack, range(len(bins.groups)), n_threads)
    return words
