"""The walk through the trees as they are. It needs no preparation, and lets a row spread over many nodes."""

import numpy as np

from hornbeam.model.directory import nodes_at, pairs_at, values_at
from hornbeam.model.tree import SPREAD, STOP, branch_of
from hornbeam.runtime.jit import Record, inline, kernel
from hornbeam.serve.blocks import Block
from hornbeam.serve.results import Delivery, Results, deliver, make_delivery

ARRIVAL = np.dtype([("row", np.int64), ("node", np.int64), ("share", np.float64)])
_WALKERS = 256
_NO_PACKED_NODES = np.empty(0, np.uint64)
_NO_ARRIVALS = np.empty(0, ARRIVAL)
_NO_SUMS = np.empty((0, 0))


def walk_directly(trees: np.ndarray, block: Block, results: Results) -> None:
    walkers = np.empty((2, _WALKERS), np.uint32)
    _walk_directly(trees, block, walkers, _NO_PACKED_NODES, make_delivery(_WALKERS), results)


def spread_arrivals(tree: Record, block: Block, ends: np.ndarray) -> np.ndarray:
    """Every node that each row reaches by spreading from its end, with the share of the row that does."""
    stack = np.empty(tree["n_nodes"], ARRIVAL)
    arrivals = np.empty(2 * block.n_rows, ARRIVAL)
    while (count := _spread(tree, block, ends, stack, arrivals, _NO_SUMS)) > len(arrivals):
        arrivals = np.empty(count, ARRIVAL)
    return arrivals[:count]


def spread_values(tree: Record, block: Block, ends: np.ndarray) -> np.ndarray:
    """Each row's value: the mean, by share, of its arrivals'."""
    sums = np.zeros((block.n_rows, tree["n_slots"]))
    _spread(tree, block, ends, np.empty(tree["n_nodes"], ARRIVAL), _NO_ARRIVALS, sums)
    return sums


@inline
def next_node(tree: Record, index: int, block: Block, offset: int, follows: bool) -> int:
    """The child that the row at this offset among the cells goes to, or `index` if it ends there."""
    nodes = nodes_at(tree)
    node = nodes[index]
    if not node.n_children:
        return index
    branch = branch_of(node, pairs_at(tree), block.cells[offset + block.places[node.column]])
    if branch >= 0:
        return node.first_child + branch
    if branch == STOP or not follows:
        return index
    heaviest = node.first_child
    for child in range(node.first_child, node.first_child + node.n_children):
        heaviest = child if nodes[child].weight > nodes[heaviest].weight else heaviest
    return heaviest


@kernel
def _walk_directly(
    trees: np.ndarray,
    block: Block,
    walkers: np.ndarray,
    no_packed_nodes: np.ndarray,
    room: Delivery,
    results: Results,
) -> None:
    """The rows take their steps in turn, so that their waits for memory overlap."""
    ends = walkers[0]
    moving = walkers[1]
    for index in range(len(trees)):
        tree = trees[index]
        for first_row in range(0, block.n_rows, _WALKERS):
            n_rows = n_moving = min(_WALKERS, block.n_rows - first_row)
            for row in range(n_rows):
                ends[row] = 0
                moving[row] = row
            while n_moving:
                n_moved = 0
                for place in range(n_moving):
                    walker = moving[place]
                    offset = (first_row + walker) * block.row_step
                    child = next_node(tree, ends[walker], block, offset, results.follows)
                    moving[n_moved] = walker
                    n_moved += 1 if child != ends[walker] else 0
                    ends[walker] = child
                n_moving = n_moved
            deliver(trees, index, no_packed_nodes, first_row, room.in_order, ends[:n_rows], room, results)


@kernel
def _spread(
    tree: Record, block: Block, ends: np.ndarray, stack: np.ndarray, arrivals: np.ndarray, sums: np.ndarray
) -> int:
    """Fills `arrivals` or `sums`. Returns how many arrivals there are, even if they do not all fit."""
    nodes = nodes_at(tree)
    values = values_at(tree)
    count = 0
    for row in range(block.n_rows):
        cells = block.cells[row * block.row_step :]
        stack[0].node = ends[row]
        stack[0].share = 1.0
        n_waiting = 1
        while n_waiting:
            n_waiting -= 1
            index = stack[n_waiting].node
            share = stack[n_waiting].share
            node = nodes[index]
            branch = (
                branch_of(node, pairs_at(tree), cells[block.places[node.column]]) if node.n_children else STOP
            )
            if branch == STOP:
                if count < len(arrivals):
                    arrivals[count].row = row
                    arrivals[count].node = index
                    arrivals[count].share = share
                for slot in range(sums.shape[1]):
                    sums[row, slot] += share * values[index, slot]
                count += 1
            elif branch == SPREAD:
                for child in range(node.first_child, node.first_child + node.n_children):
                    stack[n_waiting].node = child
                    stack[n_waiting].share = share * nodes[child].weight / node.weight
                    n_waiting += 1 if nodes[child].weight > 0 else 0
            else:
                stack[n_waiting].node = node.first_child + branch
                n_waiting += 1
    return count
