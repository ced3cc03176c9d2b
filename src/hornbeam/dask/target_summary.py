"""y and the weights, agreed across partitions so that each reads as its part of the whole would."""

import functools
import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from hornbeam.dask.partitions import Partitions
from hornbeam.data.schema import Schema
from hornbeam.data.table import MAX_ROWS, Table, scoring_table
from hornbeam.data.targets import Outputs, Targets, class_factors, read_targets
from hornbeam.runtime.errors import InputError


@dataclass(frozen=True)
class TargetReader:
    outputs: Outputs
    divisor: float  # A row weighs its given weight over this, times its class's factor.
    factors: np.ndarray

    def read(self, n_rows: int, y: Any, weights: Any) -> Targets:
        targets = _read_raw(n_rows, y, weights, bool(self.outputs.classes)).under(self.outputs)
        targets.weights = targets.weights / self.divisor * self.factors[_classes_of(targets)]
        return targets

    def read_partition(self, schema: Schema, X: Any, y: Any, weights: Any = None) -> tuple[Table, Targets]:
        table = scoring_table(X, schema, range(len(schema.columns)), 1, "the first partition")
        return table, self.read(table.n_rows, y, weights)


class TargetSummary(NamedTuple):
    reader: TargetReader
    sizes: np.ndarray  # By partition: its rows,
    counted: np.ndarray  # and those of them that have weight.
    extremes: Targets  # Two rows, with the least and the greatest target that counts.
    weighted: bool  # Whether those rows weigh other than 1.
    uneven: bool  # Whether the weights that were given differ, whatever the classes weigh.

    @property
    def starts(self) -> dict[int, int]:
        """By partition that has rows: its first row's position."""
        starts = np.cumsum(self.sizes) - self.sizes
        return {index: int(starts[index]) for index in np.flatnonzero(self.sizes).tolist()}


class _PartitionTargets(NamedTuple):
    """One partition. The arrays are by class, or have one element, and are of the rows that have weight."""

    n_rows: int
    outputs: Outputs
    counts: np.ndarray
    totals: np.ndarray
    lightest: np.ndarray
    heaviest: np.ndarray
    least: float
    most: float


def summarise_targets(partitions: Partitions, classify: bool, class_weight: Any) -> TargetSummary:
    tallies = partitions.map_targets(functools.partial(_tally, classify))
    found = [tally for tally in tallies if tally]
    sizes = np.array([tally.n_rows if tally else 0 for tally in tallies])
    if not found:
        raise InputError("{X} has no rows.")
    if sizes.sum() > MAX_ROWS:
        raise InputError("{X} has {count:,} rows; the limit is {limit:,}.", count=sizes.sum(), limit=MAX_ROWS)
    outputs = _unite([tally.outputs for tally in found])
    n_slots = outputs.first_slots[-1]
    counts = np.zeros((len(tallies), n_slots))
    totals = np.zeros_like(counts)
    heaviest = np.zeros_like(counts)
    lightest = np.full(n_slots, np.inf)
    for index in np.flatnonzero(sizes):
        tally = tallies[index]
        slots = _classes_of(_each_class(tally.outputs).under(outputs))
        counts[index, slots] = tally.counts
        totals[index, slots] = tally.totals
        heaviest[index, slots] = tally.heaviest
        lightest[slots] = np.minimum(lightest[slots], tally.lightest)

    bounds = np.array([np.where(lightest < np.inf, lightest, 0), heaviest.max(axis=0)])
    divisor = _divisor(bounds)
    factors = np.ones(n_slots)
    if class_weight is not None:
        by_class = np.array([math.fsum(own) for own in totals.T]) / divisor
        factors = class_factors(class_weight, _each_class(outputs), by_class)
        factors = factors / _divisor(bounds / divisor * factors)
    least = min(tally.least for tally in found)
    most = max(tally.most for tally in found)
    return TargetSummary(
        TargetReader(outputs, divisor, factors),
        sizes,
        counts[:, factors > 0].sum(axis=1).astype(np.int64),
        Targets(outputs, np.array([[least], [most]]), np.ones(2)),
        weighted=not np.isin(bounds / divisor * factors, (0, 1)).all(),
        uneven=bool(counts.sum() < sizes.sum() or lightest.min() < heaviest.max()),
    )


def _tally(classify: bool, _: None, y: Any, weights: Any = None) -> _PartitionTargets | None:
    if not len(y):
        return None
    targets = _read_raw(len(y), y, weights, classify)
    counted = targets.take(targets.rows)
    n_slots = targets.outputs.first_slots[-1]
    classes = _classes_of(counted)
    lightest = np.full(n_slots, np.inf)
    heaviest = np.zeros(n_slots)
    np.minimum.at(lightest, classes, counted.weights)
    np.maximum.at(heaviest, classes, counted.weights)
    counts = np.bincount(classes, None, n_slots)
    totals = np.bincount(classes, counted.weights, n_slots)
    least = counted.y.min(initial=np.inf)
    most = counted.y.max(initial=-np.inf)
    return _PartitionTargets(len(y), targets.outputs, counts, totals, lightest, heaviest, least, most)


def _read_raw(n_rows: int, y: Any, weights: Any, classify: bool) -> Targets:
    """Checked, but with the weights as they were given: only the whole table can say how to scale them."""
    if weights is None:
        return read_targets(y, None, n_rows, classify)
    weights = np.asarray(weights)
    weightless = weights.dtype.kind in "biuf" and np.array_equal(weights, np.zeros(n_rows))
    targets = read_targets(y, None if weightless else weights, n_rows, classify)
    targets.weights = weights.astype(np.float64)
    return targets


def _divisor(weights: np.ndarray) -> float:
    """What a table's weights are divided by, given their extremes."""
    scaled = read_targets(np.zeros(weights.size), weights.ravel(), weights.size, False).weights
    return float(weights.max() / scaled.max())


def _unite(found: list[Outputs]) -> Outputs:
    if not found[0].classes:
        return found[0]
    by_partition = [outputs.classes[0] for outputs in found]
    alike = len({labels.dtype.kind == "U" for labels in by_partition}) == 1
    # Twice, since a class for each row would be taken for a mistake.
    labels = np.concatenate(by_partition * 2, dtype=None if alike else object)
    return Outputs(found[0].names, read_targets(labels, None, len(labels), True).outputs.classes)


def _each_class(outputs: Outputs) -> Targets:
    n_slots = outputs.first_slots[-1]
    return Targets(outputs, np.arange(n_slots, dtype=np.float64)[:, None], np.ones(n_slots))


def _classes_of(targets: Targets) -> np.ndarray:
    """Numbers are all of one class."""
    return targets.y[:, 0].astype(np.intp) if targets.outputs.classes else np.zeros(len(targets.y), np.intp)
