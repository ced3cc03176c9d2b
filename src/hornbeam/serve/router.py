"""The choice among the three ways through the trees, which all give the same result.

The first rows go through the trees as they are. Packing them for the walk, and then planning a sweep, is done
once going without has cost as much as doing it would. Costs are in cycles.
"""

import numpy as np

from hornbeam.model.directory import directory
from hornbeam.model.model import Model
from hornbeam.serve.blocks import Block
from hornbeam.serve.direct import walk_directly
from hornbeam.serve.packed import MOST_NODES, pack
from hornbeam.serve.results import Results
from hornbeam.serve.sweep.plan import MASK_ROWS, make_plan
from hornbeam.serve.sweep.sweeper import Sweeper
from hornbeam.serve.walk import Walk, cost_of_walking

_COST_OF_PACKING = 100_000
_COST_OF_PACKING_A_NODE = 20
_COST_OF_PLANNING = 1_000_000
_COST_OF_PLANNING_A_NODE = 300
_NODES_SWEPT = 400  # About so many, of a large tree.
_FEWEST_ROWS_CHARGED = 50  # Calls with few rows tend to come by the thousand.
_WALKED_IF_STOPPING_EARLY = 0.7  # The usual share of the trees.


def _cost_of_a_direct_walk(n_nodes: int) -> float:
    """A larger tree takes more steps, and more of them miss the cache."""
    return max(4 * n_nodes.bit_length() ** 2, 100)


class Router:
    def __init__(self, model: Model, weights: np.ndarray, mark_classes: bool) -> None:
        self._model = model
        self._weights = weights
        self._mark_classes = mark_classes
        self.trees = directory(model.ensemble.trees)
        self._n_nodes = int(self.trees["n_nodes"].sum())
        self._n_swept = min(self._n_nodes, _NODES_SWEPT * len(self.trees))
        self._spent = 0.0
        # One row, through all the trees: as they are, and later packed.
        self._cost_of_walking = len(self.trees) * _cost_of_a_direct_walk(self._n_nodes // len(self.trees))
        self._may_sweep = False
        self.walk: Walk | None = None
        self._sweeper: Sweeper | None = None

    def expect(self, n_rows: int) -> None:
        """Hear of rows to come, and prepare what is due."""
        if not self.walk:
            self._spent += self._cost_of_walking * max(n_rows, _FEWEST_ROWS_CHARGED)
            due = self._spent > _COST_OF_PACKING + _COST_OF_PACKING_A_NODE * self._n_nodes
            if due and self._n_nodes < MOST_NODES:
                self._pack()
        if self.walk and self._may_sweep:
            # A sweep's cost is known only once it is planned, but is at least this much for each node.
            least_cost = 4 * self._n_swept * -(-n_rows // MASK_ROWS)
            self._spent += max(self._cost_of_walking * n_rows - least_cost, 0)
            if self._spent > _COST_OF_PLANNING + _COST_OF_PLANNING_A_NODE * self._n_swept:
                self._plan(self.walk)

    def route(self, block: Block, results: Results) -> None:
        if not self.walk:
            walk_directly(self.trees, block, results)
        elif self._sweeper and block.n_rows > 1 and self._pays_to_sweep(self._sweeper, block, results):
            self._sweeper.sweep(block, results)
        else:
            self.walk.run(block, self.walk.roots, results)

    def _pays_to_sweep(self, sweeper: Sweeper, block: Block, results: Results) -> bool:
        walked = block.n_rows * (_WALKED_IF_STOPPING_EARLY if results.stops_early else 1)
        return sweeper.cost(block.n_rows) < (self._cost_of_walking - sweeper.cost_of_walking_on) * walked

    def _pack(self) -> None:
        packed = pack(self._model, self.trees, self._mark_classes)
        self._cost_of_walking = cost_of_walking(packed.depths)
        self._may_sweep = packed.regular
        self._spent = 0
        self.walk = Walk(packed)

    def _plan(self, walk: Walk) -> None:
        self._may_sweep = False
        ensemble = self._model.ensemble
        n_scores = 0 if ensemble.votes else len(ensemble.base)
        plan = make_plan(self.trees, self._model.schema.n_levels + 1, self._weights, n_scores)
        self._sweeper = Sweeper(plan, walk)
