"""The choice among the three ways through the trees, which all give the same result."""

from hornbeam.model.directory import directory
from hornbeam.model.model import Model
from hornbeam.serve.blocks import Block
from hornbeam.serve.direct import walk_directly
from hornbeam.serve.packed import MOST_STEPS, Packed, pack
from hornbeam.serve.results import Results
from hornbeam.serve.sweep import ROWS_A_SWEEP, Sweeper
from hornbeam.serve.walk import walk

# The trees are packed once going without has cost as much as packing would. Costs are in nodes packed.
_COST_OF_STARTING = 5_000
_COST_OF_A_WALK = 5
_FEWEST_ROWS_CHARGED = 50  # Calls with few rows tend to come by the thousand.


class Router:
    def __init__(self, model: Model, mark_classes: bool) -> None:
        self._model, self._mark_classes = model, mark_classes
        self.trees = directory(model.ensemble.trees)
        self._n_nodes = sum(tree.node_count for tree in model.ensemble.trees)
        self._spent = 0
        self.packed: Packed | None = None
        self._sweeper: Sweeper | None = None

    def expect(self, n_rows: int) -> None:
        """Hear of rows to come, and pack the trees if that is due."""
        if self.packed:
            return
        self._spent += _COST_OF_A_WALK * max(n_rows, _FEWEST_ROWS_CHARGED) * len(self.trees)
        if self._spent > _COST_OF_STARTING + self._n_nodes and self._n_nodes < MOST_STEPS:
            packed = pack(self._model, self.trees, self._mark_classes)
            self._sweeper = Sweeper(packed, self._model) if Sweeper.pays(packed, self._model) else None
            self.packed = packed

    def route(self, block: Block, results: Results) -> None:
        if not self.packed:
            walk_directly(self.trees, block, results)
        elif self._sweeper and block.n_rows >= ROWS_A_SWEEP // 4:
            self._sweeper.sweep(block, results)
        else:
            walk(self.packed, block, results)
