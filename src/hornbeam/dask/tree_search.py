"""Handing the workers' sums to the local learner, which describes a CART node and searches its splits."""

import math
from typing import NamedTuple

import numpy as np

from hornbeam.dask.tree_shard import AMOUNT, COST, COUNT, UNITS, WEIGHT
from hornbeam.data.keys import MISSING, seek
from hornbeam.learn.cart.builder import Builder
from hornbeam.learn.cart.categorical import search_groups
from hornbeam.learn.cart.gains import needs_logs
from hornbeam.learn.cart.growth import grow_open_nodes
from hornbeam.learn.cart.open_nodes import descend, note_split, write_leaf
from hornbeam.learn.cart.partition import CutKeys
from hornbeam.learn.cart.problem import Problem
from hornbeam.learn.cart.scan import scan
from hornbeam.learn.cart.search import begin_column, draw_column, find_split, undo_draws
from hornbeam.learn.cart.split import clear_split, list_categories, place_thresholds, write_split
from hornbeam.learn.cart.summary import begin_summary, describe_classes, set_tie
from hornbeam.learn.cart.workspace import SplitInfo, Workspace
from hornbeam.learn.sorting import entry
from hornbeam.runtime.jit import Record, inline, kernel
from hornbeam.runtime.lanes import quad
from hornbeam.runtime.reference import by_reference
from hornbeam.runtime.simd import store

LEAF, SPLIT, UNDECIDED = range(3)
"""How a search ends. It is undecided if none of the columns varied, and there are more to draw."""


class KnownNodes(NamedTuple):
    """The nodes that the workers have measured, and the pairs of their splits."""

    nodes: np.ndarray
    values: np.ndarray
    gaps: np.ndarray
    open_nodes: np.ndarray
    extents: np.ndarray
    pairs: np.ndarray


class NodeSums(NamedTuple):
    """What the workers have added up for one node: see `TreeShard.sums`."""

    units: np.ndarray  # One record.
    totals: np.ndarray
    columns: np.ndarray  # The first that the node draws, in that order.
    starts: np.ndarray  # Where each one's histogram begins among the bins.
    bins: np.ndarray
    n_asked: np.ndarray  # One number: how many columns the search has asked for.


class KnownSplits(NamedTuple):
    """The nodes that have a split, in order of their seeds. A seed tells a node, however nodes are numbered."""

    seeds: np.ndarray
    gains: np.ndarray


def choose_units(extents: np.ndarray, poisson: bool) -> np.ndarray:
    """Powers of two in which each node's sums just fit.

    Targets are measured from one of them, so that a common offset costs no digits. Poisson's are measured from
    zero, so that a side which has only zeros adds up to exactly that.
    """
    units = np.empty(len(extents), UNITS)
    units["centre"] = 0 if poisson else extents["sample"]
    units["most"] = extents["most"]
    weight = extents["n_rows"] * extents["heaviest"]
    reach = np.maximum(extents["most"] - units["centre"], units["centre"] - extents["least"])
    for name, bound in [("weight", 1), ("amount", reach), ("cost", reach if poisson else reach**2)]:
        units[name] = np.ldexp(1.0, np.maximum(np.frexp(weight * bound)[1] - 62, -1022))
    return units


@kernel
def draw_columns(fields: Problem, work_fields: Workspace, seeds: np.ndarray, columns: np.ndarray) -> None:
    """Fill a row of `columns` for each node's seed, in the order that it searches them."""
    problem = by_reference(fields)
    work = by_reference(work_fields)
    for i in range(len(seeds)):
        for n_drawn in range(columns.shape[1]):
            columns[i, n_drawn] = draw_column(problem, work, seeds[i], n_drawn)
        undo_draws(problem, work, columns.shape[1])


@kernel
def search_node(
    fields: Problem,
    work_fields: Workspace,
    known: KnownNodes,
    index: int,
    sums: NodeSums,
    n_pairs: int,
    goes_right: np.ndarray,
) -> int:
    """Describe a node and its best split, with the side of each of that column's codes. Returns how it ended."""
    problem = by_reference(fields)
    work = by_reference(work_fields)
    node = known.nodes[index]
    open_node = known.open_nodes[index]
    extent = known.extents[index]
    clear_split(node, known.gaps[index])
    _summarise(problem, work, extent, sums, known.values[index])
    if not write_leaf(problem, work, open_node, node, known.values[index]) or extent.least == extent.most:
        return LEAF
    sums.n_asked[0] = 0
    split = find_split(problem, work, open_node.seed, _search_histograms, sums)
    if sums.n_asked[0] > len(sums.columns):
        return UNDECIDED
    if split.column < 0:
        return LEAF
    note_split(work, split, open_node)
    node.first_pair = n_pairs
    _write(problem, work, split, known, index, sums, goes_right)
    return SPLIT


@inline
def _summarise(problem: Problem, work: Workspace, extent: Record, sums: NodeSums, value: np.ndarray) -> None:
    summary = work.summary[0]
    unit = sums.units[0]
    weight = _weight_in(problem, sums.totals)
    begin_summary(problem, work)
    summary.n_rows = extent.n_rows
    summary.weight = weight * unit.weight
    if problem.n_classes:
        for label in range(problem.n_classes):
            work.proportions[label] = sums.totals[WEIGHT + label] / weight
        describe_classes(problem, work, value)
    else:
        amount = sums.totals[AMOUNT] * unit.amount
        mean = min(max(unit.centre + amount / summary.weight, extent.least), extent.most)
        value[0] = work.means[0] = summary.mean = mean
        summary.reach_up = extent.most - mean
        summary.reach_down = mean - extent.least
        if extent.least < extent.most:  # Move the cost from where it was measured to the mean.
            shift = math.log(mean / unit.most) if needs_logs(problem) else amount / summary.weight
            summary.cost = max(sums.totals[COST] * unit.cost - amount * shift, 0.0)
    set_tie(problem, summary)


@inline
def _weight_in(problem: Problem, bin: np.ndarray) -> int:
    weight = 0
    for field in range(WEIGHT, WEIGHT + max(problem.n_classes, 1)):
        weight += bin[field]
    return weight


@inline
def _search_histograms(problem: Problem, work: Workspace, n_lanes: int, sums: NodeSums) -> None:
    """Offer the cuts of the next columns. One that was not fetched passes for varied, which ends the search."""
    batch = work.batch[0]
    batch.varied = batch.categorical = 0
    for lane in range(n_lanes):
        place = sums.n_asked[0]
        sums.n_asked[0] += 1
        if place >= len(sums.columns):
            batch.varied |= 1 << lane
            return
        position = sums.columns[place]
        column = problem.keys.columns[position]
        n = _load_groups(problem, work, column, sums, place)
        if n < 2:
            continue
        batch.varied |= 1 << lane
        batch.categorical |= column.categorical << lane
        begin_column(problem, work, position, -math.inf)
        if column.categorical:
            search_groups(problem, work, n, 0)
        else:
            scan(problem, work, work.entries, n)
        if work.search[0].leading:
            work.best[0].column = position


@inline
def _load_groups(problem: Problem, work: Workspace, column: Record, sums: NodeSums, place: int) -> int:
    """Make a group and an entry of each key that the node has in a column, in order. Returns how many."""
    unit = sums.units[0]
    totals = sums.totals
    bins = sums.bins[sums.starts[place] : sums.starts[place + 1]]
    size = work.summary[0].padded_slots
    # The field whose residual counts in a node without slots: that of y, or of the later of two classes.
    target = AMOUNT
    target_unit = unit.weight if problem.n_classes else unit.amount
    for field in range(WEIGHT, WEIGHT + problem.n_classes):
        target = field if totals[field] else target
    mean = totals[target] / _weight_in(problem, totals)
    n = 0
    for step in range(len(bins)):
        code = (step + column.has_missing) % len(bins)  # Missing values come last.
        bin = bins[code]
        if not bin[COUNT]:
            continue
        weight = _weight_in(problem, bin)
        residual = 0.0 if size else (bin[target] - weight * mean) * target_unit
        store(work.item_stats, 4 * n, quad(float(bin[COUNT]), weight * unit.weight, residual, 0.0))
        if size:
            for slot in range(size):
                work.group_sums[n * size + slot] = 0.0
            for label in range(problem.n_classes):
                if totals[WEIGHT + label]:
                    work.group_sums[n * size + work.slot_of[label]] = bin[WEIGHT + label] * unit.weight
        key = (code - column.has_missing) & MISSING
        work.entries[n] = entry(key, n)
        work.key_of[n] = key
        n += 1
    return n


@inline
def _write(
    problem: Problem,
    work: Workspace,
    split: SplitInfo,
    known: KnownNodes,
    index: int,
    sums: NodeSums,
    goes_right: np.ndarray,
) -> None:
    node = known.nodes[index]
    column = problem.keys.columns[split.column]
    place = 0
    while sums.columns[place] != split.column:
        place += 1
    counts = sums.bins[sums.starts[place] :, COUNT]
    if column.categorical:
        list_categories(problem, work, split, node, known.pairs)
    last_left = 0
    first_right = MISSING
    for key in range(column.n_keys):
        present = counts[key + column.has_missing] > 0
        right = present and (work.marks[key] > 0 if column.categorical else key > split.cut)
        goes_right[key + column.has_missing] = right
        last_left = key if present and not right else last_left
        first_right = min(first_right, key) if right else first_right
    greatest = MISSING if column.has_missing and counts[0] else column.n_keys - 1
    write_split(problem, work, split, CutKeys(last_left, first_right, greatest), node, known.gaps[index])
    place_thresholds(problem, known.nodes[index:], known.gaps[index:], 1)
    if column.has_missing:
        goes_right[0] = node.missing_branch


@kernel
def add_children(fields: Problem, known: KnownNodes, parents: np.ndarray, n_nodes: int) -> None:
    """Give these nodes children, from `n_nodes` on."""
    problem = by_reference(fields)
    for i in range(len(parents)):
        node = known.nodes[parents[i]]
        node.first_child = n_nodes + 2 * i
        node.n_children = 2
        for side in range(2):
            known.open_nodes[node.first_child + side] = known.open_nodes[parents[i]]
            descend(problem, known.open_nodes[node.first_child + side], node, side)


@kernel
def replay_growth(fields: Problem, builder: Builder, splits: KnownSplits, places: np.ndarray) -> None:
    """Let the learner grow a tree as if the known splits were all. Note each node's place among them."""
    grow_open_nodes(by_reference(fields), builder, 1, _look_up_split, (splits, places))


@inline
def _look_up_split(
    problem: Problem,
    builder: Builder,
    open_node: Record,
    may_split: bool,
    source: tuple[KnownSplits, np.ndarray],
) -> bool:
    splits, places = source
    clear_split(builder.nodes[open_node.node], builder.gaps[open_node.node])
    place = seek(splits.seeds, 0, len(splits.seeds), open_node.seed)
    if place == len(splits.seeds) or splits.seeds[place] != open_node.seed:
        return False
    places[open_node.node] = place
    open_node.gain = splits.gains[place]
    return may_split
