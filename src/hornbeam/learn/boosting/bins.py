"""The training table as bins, packed so that one 64-bit word holds a row's bins for a group of columns."""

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


def bin_table(
    table: Table, rows: np.ndarray, max_bins: int, rarest: int, n_threads: int, team_size: int
) -> Bins:
    """Bins come from `rows` alone. A category needs `rarest` of them to get a bin of its own."""

    def encode(position: int) -> tuple[np.ndarray, int, np.ndarray]:
        values, column = table.column(position), table.schema.columns[position]
        if table.schema.categorical[position]:
            codes, has_missing, meanings = _code_categories(values, rows, len(column.levels), rarest)
        else:
            codes, has_missing, lows, highs = code_column(values, rows, max_bins)
            meanings = np.append(midpoints(highs[:-1], lows[1:]), np.inf)
        meanings = np.append([np.nan] * has_missing, meanings)
        return codes.astype(np.uint8 if len(meanings) <= 256 else np.uint16), has_missing, meanings

    coded = dict(enumerate(thread_map(encode, range(len(table.schema.columns)), n_threads)))
    members = []
    for size in (1, 2):
        alike = [
            position
            for position, (codes, _, kept) in coded.items()
            if codes.itemsize == size and len(kept) > 1
        ]
        # Equal shares for the team.
        n_groups = min(-(-len(alike) * size // (8 * team_size)) * team_size, len(alike))
        members += [(size, part.tolist()) for part in np.array_split(alike, n_groups)] if alike else []

    words = np.zeros((len(members), table.n_rows), np.int64)
    columns: list[tuple[int, ...]] = []
    groups, meanings, n_bins = [], [np.empty(0)], 0
    for group, (size, positions) in enumerate(members):
        groups.append((len(columns), len(positions), 8 * size))
        for lane, position in enumerate(positions):
            _, has_missing, own = coded[position]
            categorical = table.schema.categorical[position]
            columns.append((position, group, 8 * size * lane, n_bins, len(own), has_missing, categorical))
            meanings.append(own)
            n_bins += len(own)

    def pack(group: int) -> None:
        size, positions = members[group]
        for lane, position in enumerate(positions):
            words[group].view(f"<u{size}")[lane :: 8 // size] = coded.pop(position)[0]

    thread_map(pack, range(len(members)), n_threads)
    return Bins(np.array(columns, COLUMN), np.array(groups, GROUP), words, np.concatenate(meanings))


def _code_categories(
    values: np.ndarray, rows: np.ndarray, n_levels: int, rarest: int
) -> tuple[np.ndarray, int, np.ndarray]:
    places = np.fmin(values, n_levels).astype(np.intp)  # Missing values come last.
    has_missing = int(places.max() == n_levels)
    counts = np.bincount(places[rows], minlength=n_levels + 1)[:n_levels]
    common = np.sort(np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts >= rarest), MAX_BINS)])
    bins = np.full(n_levels + 1, has_missing + len(common), np.uint16)
    bins[common], bins[n_levels] = has_missing + np.arange(len(common)), 0
    return bins[places], has_missing, np.append(common, np.nan)
