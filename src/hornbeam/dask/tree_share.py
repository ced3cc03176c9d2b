"""A CART tree's passes over rows, on a worker. Each row knows the node that it has reached in each tree.

A node's sums are integers, in units that the driver chooses from its extremes. A cell of its histogram has
*lanes*: the rows, and then the weight of each class, or else the weight and the weighted sum of y - centre.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hornbeam.dask.blocks import Block, Lottery
from hornbeam.runtime.jit import inline, kernel, signed, unsigned
from hornbeam.runtime.random import draw, draw_fraction

EXTENT = np.dtype(
    [
        ("n_rows", np.int64),
        ("least", np.float64),  # Of the targets.
        ("most", np.float64),
        ("heaviest", np.float64),
        ("wait", np.float64),  # Each row waits a random time, in inverse proportion to its weight,
        ("sample", np.float64),  # so the target of the first is one drawn by weight.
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
    def n_lanes(self) -> int:
        return 1 + (self.n_classes or 2)

    def starts(self, columns: np.ndarray) -> np.ndarray:
        """For (nodes, columns): the cell at which each histogram begins, and last, where the node's end."""
        sizes = np.pad(self.n_codes[columns], ((0, 0), (1, 0)))
        return np.cumsum(sizes).reshape(sizes.shape)


@dataclass
class Extents:
    of_nodes: np.ndarray

    def __add__(self, other: "Extents") -> "Extents":
        ours, theirs = self.of_nodes, other.of_nodes
        both = np.where(theirs["wait"] < ours["wait"], theirs, ours)
        for name, unite in zip(
            EXTENT.names or (), (np.add, np.minimum, np.maximum, np.maximum), strict=False
        ):
            both[name] = unite(ours[name], theirs[name])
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


class TreeShare:
    def __init__(self, layout: Layout, lottery: Lottery, blocks: list[Block]) -> None:
        self._layout, self._lottery, self._blocks = layout, lottery, blocks
        self._trees: dict[int, list[_View]] = {}
        self._n_nodes: dict[int, int] = {}

    # Changes.

    def plant(self, tree: int, seed: int, factors: np.ndarray) -> None:
        """Draw a tree's rows, and put them in its root."""
        views = self._trees[tree] = []
        self._n_nodes[tree] = 1
        for block in self._blocks:
            counts = self._lottery.counts(seed, block)
            views.append(view := _View(*block, counts, np.array(factors), np.empty(len(counts), np.uint32)))
            _plant(view)

    def split(self, tree: int, nodes: np.ndarray, columns: np.ndarray, goes_right: np.ndarray) -> None:
        """Move the rows of these nodes to new children, side by side. `goes_right` is by node, then by code."""
        starts = self._layout.starts(columns[:, None])[:, 0].copy()
        slots = self._slots(tree, nodes)
        for view in self._trees[tree]:
            _split(view, slots, np.array(columns), starts, np.array(goes_right), self._n_nodes[tree])
        self._n_nodes[tree] += 2 * len(nodes)

    # Questions.

    def extents(self, tree: int, nodes: np.ndarray, seed: int) -> Extents:
        found, slots = np.empty(len(nodes), EXTENT), self._slots(tree, nodes)
        found[:] = 0, np.inf, -np.inf, 0, np.inf, 0
        for view in self._trees[tree]:
            _extend(view, slots, seed, not self._layout.n_classes, found)
        return Extents(found)

    def sums(
        self, tree: int, nodes: np.ndarray, units: np.ndarray, columns: np.ndarray
    ) -> tuple[np.ndarray, ...]:
        """Each node's own cell, with its cost in place of its rows; and its histograms, end to end."""
        layout, slots, starts = self._layout, self._slots(tree, nodes), self._layout.starts(columns)
        totals = np.zeros((len(nodes), layout.n_lanes), np.int64)
        cells = np.zeros((starts[-1, -1], layout.n_lanes), np.int64)
        for view in self._trees[tree]:
            _add(
                view,
                slots,
                np.array(units),
                np.array(columns),
                starts,
                layout.n_classes,
                layout.poisson,
                totals,
                cells,
            )
        return totals, cells

    def rows(self, tree: int, nodes: np.ndarray) -> Rows:
        slots, records, codes = self._slots(tree, nodes), [], []
        for view in self._trees[tree]:
            rows = np.flatnonzero(slots[view.nodes] >= 0)
            records.append(np.empty(len(rows), ROW))
            _describe_rows(view, rows, records[-1])
            codes.append(view.codes[rows])
        return Rows(np.concatenate(records), np.concatenate(codes))

    def _slots(self, tree: int, nodes: np.ndarray) -> np.ndarray:
        """By what a row holds: its node's place among these, or -1."""
        slots = np.full(self._n_nodes[tree] + 1, -1, np.int32)
        slots[nodes + 1] = np.arange(len(nodes))
        return slots


@inline
def _weight(view: _View, row: int) -> float:
    weight = view.counts[row] * (view.weights[row] if len(view.weights) else 1.0)
    return weight * view.factors[unsigned(view.y[row])] if len(view.factors) else weight


@kernel
def _plant(view: _View) -> None:
    for row in range(len(view.nodes)):
        view.nodes[row] = 1 if _weight(view, row) > 0 else _NOT_DRAWN


@kernel
def _split(
    view: _View,
    slots: np.ndarray,
    columns: np.ndarray,
    starts: np.ndarray,
    goes_right: np.ndarray,
    first: int,
) -> None:
    for row in range(len(view.nodes)):
        slot = signed(slots[view.nodes[row]])
        if slot >= 0:
            code = signed(view.codes[row, unsigned(columns[slot])])
            view.nodes[row] = 1 + first + 2 * slot + goes_right[unsigned(starts[slot] + code)]


@kernel
def _extend(view: _View, slots: np.ndarray, seed: int, sampled: bool, extents: np.ndarray) -> None:
    seed = draw(seed, _SAMPLE_DRAWS)
    for row in range(len(view.nodes)):
        slot = slots[view.nodes[row]]
        if slot < 0:
            continue
        extent, y, weight = extents[slot], float(view.y[row]), _weight(view, row)
        extent.n_rows, extent.heaviest = extent.n_rows + 1, max(extent.heaviest, weight)
        extent.least, extent.most = min(extent.least, y), max(extent.most, y)
        chance = draw_fraction(seed, view.start + row) if sampled else 0.0
        if sampled and chance <= extent.wait * weight:  # -log(1 - chance) is never less.
            wait = -math.log1p(-chance) / weight
            if wait < extent.wait:
                extent.wait, extent.sample = wait, y


@kernel
def _add(
    view: _View,
    slots: np.ndarray,
    units: np.ndarray,
    columns: np.ndarray,
    starts: np.ndarray,
    n_classes: int,
    poisson: bool,
    totals: np.ndarray,
    cells: np.ndarray,
) -> None:
    """A row's cost is measured from the centre or, for Poisson's, the greatest target: the mean is not known yet."""
    for row in range(len(view.nodes)):
        slot = signed(slots[view.nodes[row]])
        if slot < 0:
            continue
        unit, y, weight = units[slot], float(view.y[row]), _weight(view, row)
        lane, rounded, amount = unsigned(1 + y if n_classes else 1), signed(np.ceil(weight / unit.weight)), 0
        totals[slot, lane] += rounded
        if not n_classes:
            deviation = y - unit.centre
            cost = (y * math.log(y / unit.most) if y > 0 else 0.0) if poisson else deviation * deviation
            amount = signed(np.rint(weight * deviation / unit.amount))
            totals[slot, 0] += signed(np.rint(weight * cost / unit.cost))
            totals[slot, 2] += amount
        codes, own_columns, own_starts = view.codes[row], columns[slot], starts[slot]
        for i in range(len(own_columns)):
            cell = unsigned(own_starts[i] + codes[unsigned(own_columns[i])])
            cells[cell, 0] += 1
            cells[cell, lane] += rounded
            if not n_classes:
                cells[cell, 2] += amount


@kernel
def _describe_rows(view: _View, rows: np.ndarray, records: np.ndarray) -> None:
    for i in range(len(rows)):
        row, record = rows[i], records[i]
        record.node, record.position = view.nodes[row] - 1, view.start + row
        record.y, record.weight = view.y[row], _weight(view, row)
