"""Growing one CART tree on the driver, in waves of nodes.

Growth is a generator that yields what to ask of the shares and is sent their answer. So several trees can
share each round trip.
"""

import heapq
from collections.abc import Generator
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np

from hornbeam.dask.blocks import arrived
from hornbeam.dask.shares import Call
from hornbeam.dask.survey import Survey
from hornbeam.dask.tree_search import (
    SPLIT,
    UNDECIDED,
    Sapling,
    choose_units,
    draw_columns,
    search_node,
    sprout,
)
from hornbeam.dask.tree_share import EXTENT, ROW, Layout
from hornbeam.data.keys import Keys
from hornbeam.data.packing import Block, pack_keys
from hornbeam.data.targets import Outputs, Targets, class_factors
from hornbeam.learn.cart.branch import BUD, Bud, Grower
from hornbeam.learn.cart.grow import graft
from hornbeam.learn.cart.learner import resolve_rules
from hornbeam.learn.cart.sample import list_sample
from hornbeam.learn.cart.workspace import Problem, Rules, allocate
from hornbeam.learn.forest.sampling import tree_seeds
from hornbeam.model.tree import NODE, PAIR, Tree
from hornbeam.runtime.arrays import copy_records, with_room

_SMALL_SHARE, _ALWAYS_SMALL = 1 / 64, 256
_MOST_DRAWS = 1000

Result = TypeVar("Result")


class Request(NamedTuple):
    question: Call
    changes: tuple[Call, ...] = ()


Asking = Generator[Request, Any, Result]


@dataclass(frozen=True)
class Plan:
    """What all trees of a fit have in common. `settings` has a `DecisionTree...`'s parameters."""

    settings: Any
    survey: Survey
    outputs: Outputs
    layout: Layout
    directions: np.ndarray
    balanced: bool  # Whether each tree evens out the classes that it drew.

    def keys(self, codes: np.ndarray) -> Keys:
        return pack_keys([Block.of_bins(codes.T, self.survey.columns)], self.survey.schema.categorical)

    def pose(self, rules: Rules, codes: np.ndarray, y: np.ndarray, weights: np.ndarray) -> Problem:
        constants = self.directions, 1, self.layout.n_classes, np.empty(0, np.uint32)
        sample, _ = list_sample(y, weights, 1)
        return Problem(self.keys(codes), rules, np.arange(codes.shape[1]), *constants, *sample)


class Growth:
    """The tree that the shares know by the number `tree`. An answer about it takes about `budget` bytes."""

    def __init__(self, plan: Plan, tree: int, seed: int, budget: int) -> None:
        self._plan, self._layout, self._tree, self._seed, self._budget = plan, plan.layout, tree, seed, budget
        values = np.zeros((1, plan.layout.n_classes or 1))
        buds = np.array([tuple(Bud(seed=seed))], BUD)
        self._sapling = Sapling(np.zeros(1, NODE), values, buds, np.zeros(1, EXTENT), np.empty(0, PAIR))
        self._n_nodes, self._n_pairs = 1, 0
        self._goes_right: dict[int, np.ndarray] = {}  # By node that has a split but no children yet.
        self._branches: list[tuple[int, Tree]] = []

    def grow(self) -> Asking[Tree]:
        yield from self._plant()
        newest, best_first = np.zeros(1, np.int64), self._problem.rules.max_leaves > 0
        while True:
            yield from self._search_wave(newest)
            chosen = self._best_first() if best_first else sorted(self._goes_right)
            if not (due := [node for node in chosen if node in self._goes_right]):
                break
            newest = yield from self._split(np.array(due))

        nodes, values, _, extents = (array[: self._n_nodes] for array in self._sapling[:4])
        samples = extents["sample"].copy() if self._problem.rules.keep_samples else None
        tree = Tree(
            copy_records(nodes), values.copy(), self._sapling.pairs[: self._n_pairs].copy(), samples=samples
        )
        if not best_first:
            return graft([(0, tree), *self._branches])
        childless, unchosen = list(self._goes_right), np.ones(len(nodes), bool)
        tree.nodes["n_children"][childless] = 0
        unchosen[chosen] = False
        return tree.collapse(unchosen)

    def _plant(self) -> Asking[None]:
        """Draw the rows, and settle the rules that depend on how many there are and what they weigh."""
        plan, root, factors = self._plan, np.zeros(1, np.int64), np.empty(0)
        for seed in tree_seeds(self._seed, _MOST_DRAWS).tolist():  # Of a few rows, none may be drawn.
            yield from self._measure(root, Call("plant", (self._tree, seed, factors)))
            if n_rows := int(self._sapling.extents["n_rows"][0]):
                break
        else:
            raise ValueError("max_samples draws no row. Raise it.")
        units = choose_units(self._sapling.extents, self._layout.poisson)
        n_weights = self._layout.n_classes or 1
        totals, _ = yield Request(Call("sums", (self._tree, root, units, np.empty((1, 0), np.int64))))
        weights = totals[0, 1 : 1 + n_weights] * units["weight"]
        if plan.balanced:
            each_class = Targets(plan.outputs, np.arange(len(weights))[:, None], weights)
            factors = class_factors("balanced", each_class, weights)
            yield from self._measure(root, Call("plant", (self._tree, seed, factors)))

        n_codes = self._layout.n_codes
        rules = resolve_rules(plan.settings, n_rows, len(n_codes), float(weights.sum()))
        self._problem = plan.pose(rules, np.empty((0, len(n_codes)), np.uint8), np.empty(0), np.empty(0))
        self._work = allocate(self._problem, 0, int(n_codes.max()))
        # A node is small if its rows take fewer bytes than its histograms.
        self._row_bytes = ROW.itemsize + len(n_codes) * np.min_scalar_type(n_codes.max() - 1).itemsize
        even = rules.max_features * n_codes.mean() * self._layout.n_lanes * 8 / self._row_bytes
        self._small = 0 if rules.max_leaves else int(min(even, max(_SMALL_SHARE * n_rows, _ALWAYS_SMALL)))

    def _measure(self, nodes: np.ndarray, change: Call) -> Asking[None]:
        found = yield Request(Call("extents", (self._tree, nodes, self._seed)), (change,))
        self._sapling.extents[nodes] = found.of_nodes

    def _split(self, parents: np.ndarray) -> Asking[np.ndarray]:
        """Returns their children."""
        children = np.arange(self._n_nodes, self._n_nodes + 2 * len(parents))
        by_node = [with_room(array, children[-1] + 1) for array in self._sapling[:4]]
        self._sapling = Sapling._make([*by_node, self._sapling.pairs])
        sprout(self._problem, self._sapling, parents, self._n_nodes)
        self._n_nodes += len(children)
        columns = self._sapling.nodes["column"][parents].astype(np.int64)
        goes_right = np.concatenate([self._goes_right.pop(node) for node in parents.tolist()])
        yield from self._measure(children, Call("split", (self._tree, parents, columns, goes_right)))
        return children

    def _search_wave(self, nodes: np.ndarray) -> Asking[None]:
        rules, extents = self._problem.rules, self._sapling.extents[nodes]
        is_open = (extents["least"] < extents["most"]) & (extents["n_rows"] >= rules.min_split_rows)
        is_open &= self._sapling.buds["depth"][nodes] < rules.max_depth
        small = extents["n_rows"] <= self._small
        yield from self._search(nodes[~is_open], 0)
        undecided = yield from self._search(nodes[is_open & ~small], rules.max_features)
        yield from self._search(undecided, len(self._layout.n_codes))
        for batch in self._batches(extents["n_rows"][is_open & small] * self._row_bytes):
            yield from self._finish(nodes[is_open & small][batch])

    def _search(self, nodes: np.ndarray, n_columns: int) -> Asking[np.ndarray]:
        """Search so many of each node's columns. Returns the nodes that need more."""
        problem, work, layout, undecided = self._problem, self._work, self._layout, []
        drawn = np.empty((len(nodes), n_columns), np.int64)
        draw_columns(problem, work, self._sapling.buds["seed"][nodes], drawn)
        goes_right = np.empty(layout.n_codes.max(), np.uint8)
        for batch in self._batches((layout.n_codes[drawn].sum(axis=1) + 1) * layout.n_lanes * 8):
            own, columns = nodes[batch], drawn[batch]
            units, starts = choose_units(self._sapling.extents[own], layout.poisson), layout.starts(columns)
            answer = yield Request(Call("sums", (self._tree, own, units, columns)))
            totals, cells = map(arrived, answer)
            for i, node in enumerate(own.tolist()):
                pairs = with_room(self._sapling.pairs, self._n_pairs + len(goes_right) + 2)
                sapling = self._sapling = self._sapling._replace(pairs=pairs)
                sums = units[i:], totals[i], columns[i], starts[i], cells
                outcome = search_node(problem, work, sapling, node, *sums, self._n_pairs, goes_right)
                if outcome == SPLIT:
                    self._n_pairs += int(sapling.nodes["n_pairs"][node])
                    self._goes_right[node] = goes_right[
                        : layout.n_codes[sapling.nodes["column"][node]]
                    ].copy()
                elif outcome == UNDECIDED:
                    undecided.append(node)
        return np.array(undecided, np.int64)

    def _finish(self, nodes: np.ndarray) -> Asking[None]:
        """Fetch the codes of small nodes, and let the local grower finish their branches."""
        found = yield Request(Call("rows", (self._tree, nodes)))
        order = np.lexsort((found.records["position"], found.records["node"]))
        y, weights = found.records["y"][order], found.records["weight"][order]
        problem = self._plan.pose(self._problem.rules, found.codes[order], y, weights)
        sizes = self._sapling.extents["n_rows"][nodes]
        grower = Grower(problem, int(sizes.max()))
        for node, size, stop in zip(nodes.tolist(), sizes.tolist(), np.cumsum(sizes).tolist(), strict=True):
            bud = Bud(*self._sapling.buds.item(node))._replace(start=stop - size, stop=stop)
            self._branches.append((node, grower.grow(problem, bud)[0]))

    def _batches(self, sizes: np.ndarray) -> list[np.ndarray]:
        """Runs of places whose sizes keep to the budget, but for the last of each."""
        numbers = (np.cumsum(sizes) - sizes) // self._budget
        return np.split(np.arange(len(sizes)), np.flatnonzero(np.diff(numbers)) + 1) if len(sizes) else []

    def _best_first(self) -> list[int]:
        """The nodes that best-first growth would split, if it ended at the children not yet searched."""
        nodes, gains, chosen = self._sapling.nodes, self._sapling.buds["gain"], list[int]()
        heap = [(0.0, 0, 0)] if gains[0] < np.inf else []
        while heap and len(chosen) < self._problem.rules.max_leaves - 1:
            chosen.append(heapq.heappop(heap)[-1])
            first = int(nodes["first_child"][chosen[-1]])
            for slot in range(2 if first else 0):
                if gains[first + slot] < np.inf:  # Of equal gains, the one that growth came to first.
                    heapq.heappush(heap, (-gains[first + slot], 2 * len(chosen) + slot, first + slot))
        return chosen
