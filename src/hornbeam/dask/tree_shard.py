"""A CART tree's passes over rows, on a worker. Each row knows the node that it has reached in each tree.

A node's sums are integers, in units that the driver chooses from its extremes.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hornbeam.dask.blocks import Block
from hornbeam.dask.sampling import RowSampler
from hornbeam.runtime.jit import inline, kernel, signed, unsigned
from hornbeam.runtime.random import draw, draw_fraction

COUNT, WEIGHT, AMOUNT = range(3)
"""The fields of a histogram's bin: its rows, their weight, and the weighted sum of y - centre. Classes have no
amount, but a weight each from WEIGHT on."""
COST = 0
"""A node's totals are laid out like a bin, with its cost as the first field."""

EXTENT = np.dtype(
    [
        ("n_rows", np.int64),
        ("n_positive", np.int64),  # Rows whose target is above zero.
        ("least", np.float64),  # Of the targets.
        ("most", np.float64),
        ("heaviest", np.float64),
        ("wait", np.float64),  # Each row waits a random time, in inverse proportion to its weight,
        ("sample", np.float64),  # so the first one's target is typical. Sums are measured from it.
    ]
)
UNITS = np.dtype([(name, np.float64) for name in ("weight", "amount", "cost", "centre", "most")])
ROW = np.dtype([("node", np.int64), ("position", np.int64), ("y", np.float64), ("weight", np.float64)])
_NOT_DRAWN = 0  # Rows hold their node plus one.
_SAMPLE_DRAWS = -1


class Layout(NamedTuple):
    n_codes: np.ndarray  # By column.
    n_classes: int
    poisson: bool

    @property
    def n_fields(self) -> int:
        return 1 + (self.n_classes or 2)

    @property
    def bin_bytes(self) -> int:
        return 8 * self.n_fields

    def starts(self, columns: np.ndarray) -> np.ndarray:
        """For (nodes, columns): the bin at which each histogram begins, and last, where the node's end."""
        sizes = np.pad(self.n_codes[columns], ((0, 0), (1, 0)))
        return np.cumsum(sizes).reshape(sizes.shape)


@dataclass
class Extents:
    of_nodes: np.ndarray

    def __add__(self, other: "Extents") -> "Extents":
        ours = self.of_nodes
        theirs = other.of_nodes
        both = np.where(theirs["wait"] < ours["wait"], theirs, ours)
        both["n_rows"] = ours["n_rows"] + theirs["n_rows"]
        both["n_positive"] = ours["n_positive"] + theirs["n_positive"]
        both["least"] = np.minimum(ours["least"], theirs["least"])
        both["most"] = np.maximum(ours["most"], theirs["most"])
        both["heaviest"] = np.maximum(ours["heaviest"], theirs["heaviest"])
        return Extents(both)


@dataclass
class Rows:
    """Those of some small nodes, in no order."""

    records: np.ndarray
    codes: np.ndarray

    def __add__(self, other: "Rows") -> "Rows":
        return Rows(np.concatenate([self.records, other.records]), np.concatenate([self.codes, other.codes]))


class _View(NamedTuple):
    """A block, as one tree sees it."""

    start: int
    codes: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    counts: np.ndarray
    factors: np.ndarray  # By class. Empty if all are 1.
    nodes: np.ndarray


class TreeShard:
    def __init__(self, layout: Layout, sampler: RowSampler, blocks: list[Block]) -> None:
        self._layout = layout
        self._sampler = sampler
        self._blocks = blocks
        self._trees: dict[int, list[_View]] = {}
        self._n_nodes: dict[int, int] = {}

    # Changes.

    def begin(self, tree: int, seed: int, factors: np.ndarray) -> None:
        """Draw a tree's rows, and put them in its root."""
        views = self._trees[tree] = []
        self._n_nodes[tree] = 1
        for block in self._blocks:
            counts = self._sampler.counts(seed, block.start, len(block.y))
            counts[np.flatnonzero(block.held_out)] = 0
            nodes = np.empty(len(counts), np.uint32)
            views.append(
                _View(block.start, block.codes, block.y, block.weights, counts, np.array(factors), nodes)
            )
            _fill_root(views[-1])

    def split(self, tree: int, nodes: np.ndarray, columns: np.ndarray, goes_right: np.ndarray) -> None:
        """Move the rows of these nodes to new children, side by side. `goes_right` is by node, then by code."""
        starts = self._layout.starts(columns[:, None])[:, 0].copy()
        places = self._places(tree, nodes)
        for view in self._trees[tree]:
            _split(view, places, np.array(columns), starts, np.array(goes_right), self._n_nodes[tree])
        self._n_nodes[tree] += 2 * len(nodes)

    # Questions.

    def extents(self, tree: int, nodes: np.ndarray, seed: int) -> Extents:
        places = self._places(tree, nodes)
        found = np.zeros(len(nodes), EXTENT)
        found["least"] = found["wait"] = np.inf
        found["most"] = -np.inf
        for view in self._trees[tree]:
            _extend(view, places, seed, not self._layout.n_classes, found)
        return Extents(found)

    def sums(
        self, tree: int, nodes: np.ndarray, units: np.ndarray, columns: np.ndarray
    ) -> tuple[np.ndarray, ...]:
        """Each node's totals, and the bins of its histograms, end to end."""
        layout = self._layout
        places = self._places(tree, nodes)
        starts = layout.starts(columns)
        totals = np.zeros((len(nodes), layout.n_fields), np.int64)
        bins = np.zeros((starts[-1, -1], layout.n_fields), np.int64)
        units = np.array(units)  # What has come over the network is read-only.
        columns = np.array(columns)
        for view in self._trees[tree]:
            _add(view, places, units, columns, starts, layout.n_classes, layout.poisson, totals, bins)
        return totals, bins

    def rows(self, tree: int, nodes: np.ndarray) -> Rows:
        places = self._places(tree, nodes)
        records = []
        codes = []
        for view in self._trees[tree]:
            rows = np.flatnonzero(places[view.nodes] >= 0)
            records.append(np.empty(len(rows), ROW))
            _describe_rows(view, rows, records[-1])
            codes.append(view.codes[rows])
        return Rows(np.concatenate(records), np.concatenate(codes))

    def _places(self, tree: int, nodes: np.ndarray) -> np.ndarray:
        """By what a row holds: its node's place among these, or -1."""
        places = np.full(self._n_nodes[tree] + 1, -1, np.int32)
        places[nodes + 1] = np.arange(len(nodes))
        return places


@inline
def _weight(view: _View, row: int) -> float:
    weight = view.counts[row] * (view.weights[row] if len(view.weights) else 1.0)
    return weight * view.factors[unsigned(view.y[row])] if len(view.factors) else weight


@kernel
def _fill_root(view: _View) -> None:
    for row in range(len(view.nodes)):
        view.nodes[row] = 1 if _weight(view, row) > 0 else _NOT_DRAWN


@kernel
def _split(
    view: _View,
    places: np.ndarray,
    columns: np.ndarray,
    starts: np.ndarray,
    goes_right: np.ndarray,
    first: int,
) -> None:
    for row in range(len(view.nodes)):
        place = signed(places[view.nodes[row]])
        if place >= 0:
            code = signed(view.codes[row, unsigned(columns[place])])
            view.nodes[row] = 1 + first + 2 * place + goes_right[unsigned(starts[place] + code)]


@kernel
def _extend(view: _View, places: np.ndarray, seed: int, sampled: bool, extents: np.ndarray) -> None:
    seed = draw(seed, _SAMPLE_DRAWS)
    for row in range(len(view.nodes)):
        place = places[view.nodes[row]]
        if place < 0:
            continue
        extent = extents[place]
        y = float(view.y[row])
        weight = _weight(view, row)
        extent.n_rows += 1
        extent.n_positive += int(y > 0)
        extent.heaviest = max(extent.heaviest, weight)
        extent.least = min(extent.least, y)
        extent.most = max(extent.most, y)
        chance = draw_fraction(seed, view.start + row) if sampled else 0.0
        if sampled and chance <= extent.wait * weight:  # -log(1 - chance) is never less.
            wait = -math.log1p(-chance) / weight
            if wait < extent.wait:
                extent.wait = wait
                extent.sample = y


@kernel
def _add(
    view: _View,
    places: np.ndarray,
    units: np.ndarray,
    columns: np.ndarray,
    starts: np.ndarray,
    n_classes: int,
    poisson: bool,
    totals: np.ndarray,
    bins: np.ndarray,
) -> None:
    """A row's cost is measured from the centre or, for Poisson's, the greatest target: the mean is not known yet.

    Weights are rounded up, so that no row weighs nothing.
    """
    for row in range(len(view.nodes)):
        place = signed(places[view.nodes[row]])
        if place < 0:
            continue
        unit = units[place]
        y = float(view.y[row])
        weight = _weight(view, row)
        field = unsigned(WEIGHT + y if n_classes else WEIGHT)
        rounded = signed(np.ceil(weight / unit.weight))
        totals[place, field] += rounded
        amount = 0
        if not n_classes:
            deviation = y - unit.centre
            cost = (y * math.log(y / unit.most) if y > 0 else 0.0) if poisson else deviation * deviation
            amount = signed(np.rint(weight * deviation / unit.amount))
            totals[place, COST] += signed(np.rint(weight * cost / unit.cost))
            totals[place, AMOUNT] += amount
        codes = view.codes[row]
        own_columns = columns[place]
        own_starts = starts[place]
        for i in range(len(own_columns)):
            bin = unsigned(own_starts[i] + codes[unsigned(own_columns[i])])
            bins[bin, COUNT] += 1
            bins[bin, field] += rounded
            if not n_classes:
                bins[bin, AMOUNT] += amount


@kernel
def _describe_rows(view: _View, rows: np.ndarray, records: np.ndarray) -> None:
    for i in range(len(rows)):
        row = rows[i]
        record = records[i]
        record.node = view.nodes[row] - 1
        record.position = view.start + row
        record.y = view.y[row]
        record.weight = _weight(view, row)
