"""The pass that agrees the schema, the categories and the bins: those that one machine would choose."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from hornbeam.dask.partitions import Partitions
from hornbeam.dask.target_summary import TargetReader, TargetSummary
from hornbeam.data.bin_edges import Levels, choose_bins, with_extremes
from hornbeam.data.binning import count_levels, extremes_of, find_bins, is_enough, sample_places
from hornbeam.data.cells import sort_levels
from hornbeam.data.schema import Column, Kind, Schema
from hornbeam.data.table import Table, training_table
from hornbeam.learn.boosting.histogram.binning import count_categories
from hornbeam.learn.boosting.histogram.bins import MAX_BINS
from hornbeam.learn.plan import FitPlan
from hornbeam.runtime.errors import InputError

_GLANCE = 8  # So many rows for each bin tell, as a rule, that a column has more values than bins.


_Reader = Callable[..., tuple[Table, np.ndarray]]
"""From a partition to its table, and its rows that have weight."""


class ColumnSummary(NamedTuple):
    has_missing: int
    lows: np.ndarray  # The least and the greatest value of each bin. A category is a bin.
    highs: np.ndarray
    counts: np.ndarray  # By category.

    def find_bins(self, values: np.ndarray) -> np.ndarray:
        return find_bins(values, self.lows, self.highs, self.has_missing)


class TableSummary(NamedTuple):
    schema: Schema
    columns: list[ColumnSummary]


class _Seen(NamedTuple):
    """One column of one partition."""

    column: Column
    has_missing: bool
    has_values: bool
    sample: Levels | None
    whole: Levels | None  # Of all the rows that count, unless it has too many values.
    extremes: tuple[float, float] = (np.nan, np.nan)  # Beside a sample.


def summarise_columns(
    partitions: Partitions, target_summary: TargetSummary, plan: FitPlan[Any], max_bins: int
) -> TableSummary:
    ends = np.cumsum(target_summary.counted)
    filled = list(target_summary.starts)
    places = sample_places(int(ends[-1]), max_bins)
    if places is None:
        own_places = dict.fromkeys(filled)
    else:
        places = np.sort(places)
        pieces = np.split(places, np.searchsorted(places, ends[:-1]))
        own_places = {index: pieces[index] - (ends - target_summary.counted)[index] for index in filled}
    read = functools.partial(_read, target_summary.reader, plan.categorical_features, plan.ordered_features)
    named, *seen = zip(*partitions.map(functools.partial(_look, read, max_bins), own_places), strict=True)
    schema = Schema.of(list(map(_unite, seen)), named[0])

    levels: dict[int, tuple[Levels, bool]] = {}  # And whether they are of a sample.
    for position in np.flatnonzero(~schema.categorical).tolist():
        parts = [part for part in seen[position] if part.has_values]
        if places is not None and is_enough(sample := _merge([part.sample for part in parts]), max_bins):
            extremes = [part.extremes for part in parts]
            levels[position] = with_extremes(sample, np.nanmin(extremes), np.nanmax(extremes)), True
        elif all(part.whole for part in parts):
            levels[position] = _merge([part.whole for part in parts]), False
    # Few values in the sample, and many rare ones beside: only such columns take another pass.
    if doubtful := sorted(set(np.flatnonzero(~schema.categorical).tolist()) - levels.keys()):
        counted = partitions.map(functools.partial(_count, read), dict.fromkeys(filled, doubtful))
        for position, *wholes in zip(doubtful, *counted, strict=True):
            levels[position] = _merge(wholes), False

    def describe(position: int) -> ColumnSummary:
        column = schema.columns[position]
        parts = seen[position]
        has_missing = int(any(part.has_missing for part in parts))
        counts = np.zeros(schema.n_levels[position], int)
        if position in levels:
            own, is_sample = levels[position]
            return ColumnSummary(has_missing, *choose_bins(own, max_bins, is_sample), counts)
        for part in parts:
            if part.has_values:
                counts[[int(column.encode(level)) for level in part.column.levels]] += part.whole.counts
        codes = np.arange(len(counts), dtype=np.float64)
        return ColumnSummary(has_missing, codes, codes, counts)

    return TableSummary(schema, list(map(describe, range(len(seen)))))


def _read(
    reader: TargetReader,
    categorical_features: Any,
    ordered_features: Any,
    X: Any,
    y: Any,
    weights: Any = None,
) -> tuple[Table, np.ndarray]:
    table = training_table(X, categorical_features, 1, ordered_features)
    return table, reader.read(table.n_rows, y, weights).rows


def _look(read: _Reader, max_bins: int, places: np.ndarray | None, *part: Any) -> tuple[Any, ...]:
    """Whether the columns have names, and then what is seen of each."""
    table, rows = read(*part)

    def look(position: int, column: Column) -> _Seen:
        values = table.column(position)
        n_missing = int(np.count_nonzero(values != values))
        seen = _Seen(column, n_missing > 0, n_missing < len(values), None, None)
        if column.kind is Kind.CATEGORY:
            _check_categories(column)
            counts = count_categories(values[rows], len(column.levels))
            return seen._replace(whole=Levels(np.arange(len(counts)), counts))
        if places is None:
            return seen._replace(whole=_levels(values, rows))
        seen = seen._replace(sample=_levels(values, rows[places]))
        if len(rows):
            seen = seen._replace(extremes=extremes_of(values, rows))
        if is_enough(_levels(values, rows[: _GLANCE * max_bins]), max_bins):
            return seen
        whole = _levels(values, rows)
        return seen if is_enough(whole, _GLANCE * max_bins) else seen._replace(whole=whole)

    return table.schema.named, *(look(*column) for column in enumerate(table.schema.columns))


def _count(read: _Reader, positions: list[int], *part: Any) -> list[Levels]:
    table, rows = read(*part)
    return [_levels(table.column(position), rows) for position in positions]


def _levels(values: np.ndarray, rows: np.ndarray) -> Levels:
    return count_levels(values[rows].astype(np.float64))


def _merge(parts: list[Any]) -> Levels:
    values, places = np.unique(np.concatenate([[], *(part.values for part in parts)]), return_inverse=True)
    counts = np.bincount(places, np.concatenate([[], *(part.counts for part in parts)]), len(values))
    return Levels(values, counts.astype(np.intp))


def _unite(parts: tuple[_Seen, ...]) -> Column:
    """A partition in which a column is empty says nothing of its kind."""
    columns = [part.column for part in parts if part.has_values] or [parts[0].column]
    name = columns[0].name
    kinds = {column.kind for column in columns}
    if len({kind.scale for kind in kinds}) > 1:
        raise ValueError(
            f"Column {name!r} is of different kinds in different partitions: {', '.join(sorted(kinds))}."
        )
    if Kind.ORDERED in kinds:
        if any(column.levels != columns[0].levels for column in columns):
            raise InputError(
                "{column} has other categories in different partitions. List them in {ordered_features}.",
                column=name,
            )
        return columns[0]
    levels = sort_levels({level for column in columns for level in column.levels})
    kind = columns[0].kind if len(kinds) == 1 else columns[0].kind.scale
    return _check_categories(Column(name, kind, levels, columns[0].level_kind))


def _check_categories(column: Column) -> Column:
    if len(column.levels) > MAX_BINS:
        raise ValueError(
            f"Column {column.name!r} has more than {MAX_BINS:,} categories, which is not supported on a cluster."
        )
    return column
