"""The table as *features*: ordered columns of one byte a row, each made from one raw column."""

from typing import NamedTuple

import numpy as np

from hornbeam.data.bin_edges import upper_edges
from hornbeam.data.binning import bin_columns
from hornbeam.data.column_blocks import map_blocks
from hornbeam.data.table import Table
from hornbeam.data.targets import Targets
from hornbeam.learn.auto.screening import screen_columns
from hornbeam.runtime.threads import thread_map

MAX_BINS = 254  # With one for missing values, which leaves a byte's last value free.
_CELLS_A_BLOCK = 2**20


class Feature(NamedTuple):
    position: int
    """Of the raw column."""
    codes: np.ndarray
    """Each row's bin."""
    has_missing: int
    """If so, bin 0 is for missing values, and the bins of `edges` count from 1."""
    edges: np.ndarray
    """The upper edge of each bin. The last is infinite."""
    middles: np.ndarray
    """The middle of each bin's values. Empty for a statistic."""
    category_bins: np.ndarray | None = None
    """For a statistic of categories: the bin of each category, and last that of any other."""

    @property
    def n_bins(self) -> int:
        return self.has_missing + len(self.edges)

    def take(self, rows: np.ndarray) -> "Feature":
        return self._replace(codes=self.codes.take(rows))


class Categories(NamedTuple):
    position: int
    codes: np.ndarray
    """Each row's category, or `n_levels` where it is missing."""
    n_levels: int

    def take(self, rows: np.ndarray) -> "Categories":
        return self._replace(codes=self.codes.take(rows))


def code_categories(table: Table) -> list[Categories]:
    n_levels = table.schema.n_levels.tolist()
    return [
        Categories(at, np.fmin(table.column(at), n_levels[at]).astype(np.int32), n_levels[at])
        for at in np.flatnonzero(table.schema.categorical).tolist()
    ]


def bin_numbers(table: Table, targets: Targets, n_threads: int) -> list[Feature]:
    """A feature for each ordered column that varies."""
    if table.is_sparse:
        return _bin_sparse(table, targets, n_threads)
    categorical = table.schema.categorical

    def encode(start: int, stop: int, block: np.ndarray) -> list[Feature]:
        numbers = np.flatnonzero(~categorical[start:stop])
        return _bin_block(block[numbers], start + numbers) if len(numbers) else []

    return [feature for block in map_blocks(encode, table, n_threads) for feature in block]


def _bin_sparse(table: Table, targets: Targets, n_threads: int) -> list[Feature]:
    by_column = Table(table.schema, table.n_rows, table.values.tocsc())
    positions = screen_columns(by_column.values, targets)
    size = _CELLS_A_BLOCK // table.n_rows + 1

    def encode(start: int) -> list[Feature]:
        own = positions[start : start + size]
        return _bin_block(np.ascontiguousarray(by_column.dense_columns(own.tolist()).T, np.float64), own)

    blocks = thread_map(encode, range(0, len(positions), size), n_threads)
    return [feature for block in blocks for feature in block]


def _bin_block(columns: np.ndarray, positions: np.ndarray) -> list[Feature]:
    features = []
    binned = bin_columns(columns, np.arange(columns.shape[1], dtype=np.uint32), MAX_BINS)
    for position, (codes, has_missing, lows, highs) in zip(positions.tolist(), binned, strict=True):
        if codes.min() < codes.max():
            middles = np.nan_to_num(lows) / 2 + np.nan_to_num(highs) / 2
            edges = upper_edges(lows, highs)
            features.append(Feature(position, codes.astype(np.uint8), has_missing, edges, middles))
    return features


def coarsen(feature: Feature, max_bins: int, random: np.random.Generator) -> Feature:
    """With a random edge of every few. Models that are averaged then step at different values, which smooths."""
    n_cuts = len(feature.edges) - 1
    if n_cuts < max_bins:
        return feature
    spaced = (np.arange(max_bins - 2) + random.random()) * n_cuts / (max_bins - 2)
    kept = np.union1d(spaced.astype(np.intp), [0, n_cuts - 1, n_cuts])  # The ends may part off a rare code.
    bins = feature.has_missing + np.searchsorted(kept, np.arange(n_cuts + 1))
    recode = np.append(np.zeros(feature.has_missing), bins).astype(np.uint8)
    middles = feature.middles[(np.append(0, kept[:-1] + 1) + kept) // 2]
    return feature._replace(codes=recode.take(feature.codes), edges=feature.edges[kept], middles=middles)
