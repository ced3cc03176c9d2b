"""The walk through any tree, one row at a time: multiway nodes, and rows that stop early or spread."""

import numpy as np

from hornbeam.model.tree import SPREAD, STOP, Tree, slot_of
from hornbeam.runtime.arrays import writable
from hornbeam.runtime.jit import kernel
from hornbeam.serve.blocks import Block

ARRIVAL = np.dtype([("row", np.int64), ("node", np.int64), ("share", np.float64)])
_MOST_ARRIVALS = 2**24  # At a time, should every row spread to every leaf.


def find_ends(tree: Tree, block: Block) -> np.ndarray:
    """The node that each row ends in. A row that spreads follows its largest share."""
    ends = np.empty(block.n_rows, np.intp)
    _find_ends(writable(tree.nodes), writable(tree.pairs), block, ends)
    return ends


def find_arrivals(tree: Tree, block: Block) -> np.ndarray:
    """Every node that each row ends in, with the share of the row that does."""
    stack, arrivals = np.empty(tree.node_count, ARRIVAL), np.empty(2 * block.n_rows, ARRIVAL)
    while (count := _spread(writable(tree.nodes), writable(tree.pairs), block, stack, arrivals)) > len(
        arrivals
    ):
        arrivals = np.empty(count, ARRIVAL)
    return arrivals[:count]


def find_values(tree: Tree, block: Block) -> np.ndarray:
    """Each row's value: the mean, by share, of the nodes that it ends in."""
    sums = np.zeros((block.n_rows, tree.values.shape[1]))
    for start in range(0, block.n_rows, step := max(_MOST_ARRIVALS // tree.node_count, 1)):
        part = block._replace(
            cells=block.cells[start * block.row_step :], n_rows=min(step, block.n_rows - start)
        )
        _add_shares(find_arrivals(tree, part), writable(tree.values), sums[start:])
    return sums


@kernel
def _find_ends(nodes: np.ndarray, pairs: np.ndarray, block: Block, ends: np.ndarray) -> None:
    for row in range(block.n_rows):
        index, cells = 0, block.cells[row * block.row_step :]
        while nodes[index].n_children:
            node = nodes[index]
            slot = slot_of(node, pairs, cells[block.places[node.column]])
            if slot == STOP:
                break
            index = node.first_child + max(slot, 0)
            if slot == SPREAD:
                for child in range(node.first_child, node.first_child + node.n_children):
                    index = child if nodes[child].weight > nodes[index].weight else index
        ends[row] = index


@kernel
def _spread(
    nodes: np.ndarray, pairs: np.ndarray, block: Block, stack: np.ndarray, arrivals: np.ndarray
) -> int:
    """Returns how many arrivals there are, even if they do not all fit."""
    count = 0
    for row in range(block.n_rows):
        cells = block.cells[row * block.row_step :]
        stack[0].node, stack[0].share, n_waiting = 0, 1.0, 1
        while n_waiting:
            n_waiting -= 1
            index, share = stack[n_waiting].node, stack[n_waiting].share
            node = nodes[index]
            slot = slot_of(node, pairs, cells[block.places[node.column]]) if node.n_children else STOP
            if slot == STOP:
                if count < len(arrivals):
                    arrivals[count].row, arrivals[count].node, arrivals[count].share = row, index, share
                count += 1
            elif slot == SPREAD:
                for child in range(node.first_child, node.first_child + node.n_children):
                    stack[n_waiting].node = child
                    stack[n_waiting].share = share * nodes[child].weight / node.weight
                    n_waiting += nodes[child].weight > 0
            else:
                stack[n_waiting].node = node.first_child + slot
                n_waiting += 1
    return count


@kernel
def _add_shares(arrivals: np.ndarray, values: np.ndarray, sums: np.ndarray) -> None:
    for arrival in arrivals:
        for slot in range(values.shape[1]):
            sums[arrival.row, slot] += arrival.share * values[arrival.node, slot]
