"""Growing one CART tree on the driver, in waves of nodes.

Growth is a generator that yields what to ask of the workers and is sent their answer. So several trees can go
in each round trip.
"""

from collections.abc import Generator
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np

from hornbeam.dask.blocks import arrived
from hornbeam.dask.column_summary import TableSummary
from hornbeam.dask.shards import Call
from hornbeam.dask.tree_search import (
    SPLIT,
    UNDECIDED,
    KnownNodes,
    KnownSplits,
    NodeSums,
    add_children,
    choose_units,
    draw_columns,
    replay_growth,
    search_node,
)
from hornbeam.dask.tree_shard import AMOUNT, EXTENT, ROW, WEIGHT, Layout
from hornbeam.data.keys import Keys
from hornbeam.data.packing import Block, pack_keys
from hornbeam.data.targets import Outputs, Targets, class_factors
from hornbeam.learn.cart.branch import Branch, join_branches
from hornbeam.learn.cart.builder import Builder
from hornbeam.learn.cart.growth import Grower
from hornbeam.learn.cart.learner import allows_eventless_leaves, event_size, resolve_rules
from hornbeam.learn.cart.open_nodes import OPEN_NODE, OpenNode
from hornbeam.learn.cart.problem import Problem, Rules
from hornbeam.learn.cart.sample import list_sample
from hornbeam.learn.cart.split import GAP
from hornbeam.learn.cart.workspace import allocate
from hornbeam.learn.forest.sampling import tree_seeds
from hornbeam.learn.settings import CartSettings
from hornbeam.learn.thresholds import column_roundings
from hornbeam.model.tree import NODE, PAIR, Tree
from hornbeam.runtime.arrays import copy_records, with_room
from hornbeam.runtime.errors import InputError

_SMALL_FRACTION = 1 / 64  # Of the tree's rows.
_ALWAYS_SMALL = 256
_MOST_DRAWS = 1000

Result = TypeVar("Result")


class Request(NamedTuple):
    question: Call
    changes: tuple[Call, ...] = ()


Asking = Generator[Request, Any, Result]


@dataclass(frozen=True)
class Plan:
    """What all trees of a fit have in common."""

    settings: CartSettings
    table_summary: TableSummary
    outputs: Outputs
    layout: Layout
    directions: np.ndarray
    balanced: bool  # Whether each tree evens out the classes that it drew.

    def keys(self, codes: np.ndarray) -> Keys:
        return pack_keys(
            [Block.of_bins(codes.T, self.table_summary.columns)], self.table_summary.schema.categorical
        )

    def pose(self, rules: Rules, codes: np.ndarray, y: np.ndarray, weights: np.ndarray) -> Problem:
        sample, _ = list_sample(y, weights, 1)
        return Problem(
            keys=self.keys(codes),
            rules=rules,
            columns=np.arange(codes.shape[1]),
            directions=self.directions,
            roundings=column_roundings(self.table_summary.schema, self.settings.short_thresholds),
            n_outputs=1,
            n_classes=self.layout.n_classes,
            y_ranks=np.empty(0, np.uint32),
            **sample._asdict(),
        )


class Growth:
    """The tree that the workers know by the number `tree`. An answer about it takes about `budget` bytes."""

    def __init__(self, plan: Plan, tree: int, seed: int, budget: int) -> None:
        self._plan = plan
        self._layout = plan.layout
        self._tree = tree
        self._seed = seed
        self._budget = budget
        self._known = KnownNodes(
            nodes=np.zeros(1, NODE),
            values=np.zeros((1, plan.layout.n_classes or 1)),
            gaps=np.zeros(1, GAP),
            open_nodes=np.array([tuple(OpenNode(seed=seed))], OPEN_NODE),
            extents=np.zeros(1, EXTENT),
            pairs=np.empty(0, PAIR),
        )
        self._n_nodes = 1
        self._n_pairs = 0
        self._goes_right: dict[int, np.ndarray] = {}  # By node that has a split but no children yet.
        self._branches: list[tuple[int, Branch]] = []

    def grow(self) -> Asking[Tree]:
        yield from self._draw_rows()
        best_first = self._problem.rules.max_leaves > 0
        newest = np.zeros(1, np.int64)
        while True:
            yield from self._search_wave(newest)
            chosen = self._best_first() if best_first else sorted(self._goes_right)
            if not (due := [node for node in chosen if node in self._goes_right]):
                break
            newest = yield from self._split(np.array(due))
        tree = join_branches([(0, self._top_branch()), *self._branches]).tree()
        return tree.collapse(~np.isin(np.arange(tree.node_count), chosen)) if best_first else tree

    def _top_branch(self) -> Branch:
        nodes = copy_records(self._known.nodes[: self._n_nodes])
        values = self._known.values[: self._n_nodes].copy()
        return Branch(nodes, values, self._known.pairs[: self._n_pairs].copy())

    def _draw_rows(self) -> Asking[None]:
        """Draw the rows, and settle the rules that depend on how many there are and what they weigh."""
        plan = self._plan
        root = np.zeros(1, np.int64)
        for seed in tree_seeds(self._seed, _MOST_DRAWS).tolist():  # Of a few rows, none may be drawn.
            yield from self._measure(root, Call("begin", (self._tree, seed, np.empty(0))))
            if n_rows := int(self._known.extents["n_rows"][0]):
                break
        else:
            raise InputError("{max_samples} draws no row. Raise it.")
        units = choose_units(self._known.extents, self._layout.poisson)
        totals, _ = yield Request(Call("sums", (self._tree, root, units, np.empty((1, 0), np.int64))))
        weights = totals[0, WEIGHT : WEIGHT + (self._layout.n_classes or 1)] * units["weight"]
        if plan.balanced:
            each_class = Targets(plan.outputs, np.arange(len(weights))[:, None], weights)
            factors = class_factors("balanced", each_class, weights)
            yield from self._measure(root, Call("begin", (self._tree, seed, factors)))

        n_codes = self._layout.n_codes
        rules = resolve_rules(plan.settings, n_rows, len(n_codes), float(weights.sum()))
        if allows_eventless_leaves(plan.settings):
            events = totals[0, AMOUNT] * units["amount"][0]
            rules = rules._replace(event_size=event_size(events, self._known.extents["n_positive"][0]))
        self._problem = plan.pose(rules, np.empty((0, len(n_codes)), np.uint8), np.empty(0), np.empty(0))
        self._work = allocate(self._problem, 0, int(n_codes.max()))
        # A node is small if its rows take fewer bytes than its histograms.
        self._row_bytes = ROW.itemsize + len(n_codes) * np.min_scalar_type(n_codes.max() - 1).itemsize
        even = rules.max_features * n_codes.mean() * self._layout.bin_bytes / self._row_bytes
        self._small = 0 if rules.max_leaves else int(min(even, max(_SMALL_FRACTION * n_rows, _ALWAYS_SMALL)))

    def _measure(self, nodes: np.ndarray, change: Call) -> Asking[None]:
        found = yield Request(Call("extents", (self._tree, nodes, self._seed)), (change,))
        self._known.extents[nodes] = found.of_nodes

    def _split(self, parents: np.ndarray) -> Asking[np.ndarray]:
        """Returns their children."""
        children = np.arange(self._n_nodes, self._n_nodes + 2 * len(parents))
        *by_node, pairs = self._known
        self._known = KnownNodes._make([*(with_room(array, children[-1] + 1) for array in by_node), pairs])
        add_children(self._problem, self._known, parents, self._n_nodes)
        self._n_nodes += len(children)
        columns = self._known.nodes["column"][parents].astype(np.int64)
        goes_right = np.concatenate([self._goes_right.pop(node) for node in parents.tolist()])
        yield from self._measure(children, Call("split", (self._tree, parents, columns, goes_right)))
        return children

    def _search_wave(self, nodes: np.ndarray) -> Asking[None]:
        rules = self._problem.rules
        extents = self._known.extents[nodes]
        may_split = (extents["least"] < extents["most"]) & (extents["n_rows"] >= rules.min_split_rows)
        may_split &= self._known.open_nodes["depth"][nodes] < rules.max_depth
        small = extents["n_rows"] <= self._small
        yield from self._search(nodes[~may_split], 0)
        undecided = yield from self._search(nodes[may_split & ~small], rules.max_features)
        yield from self._search(undecided, len(self._layout.n_codes))
        for batch in self._batches(extents["n_rows"][may_split & small] * self._row_bytes):
            yield from self._finish(nodes[may_split & small][batch])

    def _search(self, nodes: np.ndarray, n_columns: int) -> Asking[np.ndarray]:
        """Search so many of each node's columns. Returns the nodes that need more."""
        layout = self._layout
        drawn = np.empty((len(nodes), n_columns), np.int64)
        draw_columns(self._problem, self._work, self._known.open_nodes["seed"][nodes], drawn)
        n_asked = np.zeros(1, np.int64)
        undecided = []
        for batch in self._batches((layout.n_codes[drawn].sum(axis=1) + 1) * layout.bin_bytes):
            columns = drawn[batch]
            starts = layout.starts(columns)
            units = choose_units(self._known.extents[nodes[batch]], layout.poisson)
            answer = yield Request(Call("sums", (self._tree, nodes[batch], units, columns)))
            totals, bins = map(arrived, answer)
            for i, node in enumerate(nodes[batch].tolist()):
                sums = NodeSums(units[i : i + 1], totals[i], columns[i], starts[i], bins, n_asked)
                if self._search_node(node, sums) == UNDECIDED:
                    undecided.append(node)
        return np.array(undecided, np.int64)

    def _search_node(self, node: int, sums: NodeSums) -> int:
        n_codes = self._layout.n_codes
        goes_right = np.empty(n_codes.max(), np.uint8)
        pairs = with_room(self._known.pairs, self._n_pairs + len(goes_right) + 2)
        known = self._known = self._known._replace(pairs=pairs)
        outcome = search_node(self._problem, self._work, known, node, sums, self._n_pairs, goes_right)
        if outcome == SPLIT:
            self._n_pairs += int(known.nodes["n_pairs"][node])
            self._goes_right[node] = goes_right[: n_codes[known.nodes["column"][node]]].copy()
        return outcome

    def _finish(self, nodes: np.ndarray) -> Asking[None]:
        """Fetch the codes of small nodes, and let the local grower finish their branches."""
        found = yield Request(Call("rows", (self._tree, nodes)))
        order = np.lexsort((found.records["position"], found.records["node"]))
        rows = found.records
        problem = self._plan.pose(
            self._problem.rules, found.codes[order], rows["y"][order], rows["weight"][order]
        )
        sizes = self._known.extents["n_rows"][nodes]
        grower = Grower(problem, int(sizes.max()))
        for node, size, stop in zip(nodes.tolist(), sizes.tolist(), np.cumsum(sizes).tolist(), strict=True):
            root = OpenNode(*self._known.open_nodes.item(node))._replace(start=stop - size, stop=stop)
            self._branches.append((node, grower.grow(problem, root)))

    def _batches(self, sizes: np.ndarray) -> list[np.ndarray]:
        """Runs of places whose sizes keep to the budget, but for the last of each."""
        numbers = (np.cumsum(sizes) - sizes) // self._budget
        return np.split(np.arange(len(sizes)), np.flatnonzero(np.diff(numbers)) + 1) if len(sizes) else []

    def _best_first(self) -> list[int]:
        """The nodes that best-first growth would split, if it ended at the children not yet searched.

        Splitting them all at once saves round trips, although a better child may yet take the turn of some.
        """
        known = self._known.open_nodes[: self._n_nodes]
        with_split = np.flatnonzero(known["gain"] < np.inf)
        with_split = with_split[np.argsort(known["seed"][with_split])]
        room = 2 * len(with_split) + 4
        builder = Builder.empty(room, 0, 0).with_room(room, 0, room)
        builder.begin(OpenNode(seed=self._seed))
        places = np.zeros(room, np.int64)
        splits = KnownSplits(known["seed"][with_split], known["gain"][with_split])
        replay_growth(self._problem, builder, splits, places)
        is_split = builder.nodes["n_children"][: builder.counts["n_nodes"][0]] > 0
        return sorted(with_split[places[np.flatnonzero(is_split)]].tolist())
