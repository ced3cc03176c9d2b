"""The walk through any tree, one row at a time: multiway nodes, and rows that stop early or spread."""

import numpy as np

from hornbeam.model.tree import SPREAD, STOP, Tree, slot_of, writable
from hornbeam.runtime.jit import kernel
from hornbeam.serve.blocks import Block


def find_ends(tree: Tree, block: Block) -> np.ndarray:
    """The node that each row ends in. A row that spreads follows its largest share."""
    ends = np.empty(block.n_rows, np.intp)
    _find_ends(writable(tree.nodes), writable(tree.pairs), block, ends)
    return ends


def find_values(tree: Tree, block: Block) -> np.ndarray:
    """Each row's value: the mean, by share, of the nodes that it ends in."""
    sums = np.zeros((block.n_rows, tree.values.shape[1]))
    stack = np.empty(tree.node_count, np.intp), np.empty(tree.node_count)
    _add_shares(writable(tree.nodes), writable(tree.pairs), writable(tree.values), block, *stack, sums)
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
def _add_shares(
    nodes: np.ndarray,
    pairs: np.ndarray,
    values: np.ndarray,
    block: Block,
    waiting: np.ndarray,
    shares: np.ndarray,
    sums: np.ndarray,
) -> None:
    for row in range(block.n_rows):
        cells = block.cells[row * block.row_step :]
        waiting[0], shares[0], n_waiting = 0, 1.0, 1
        while n_waiting:
            n_waiting -= 1
            index, share = waiting[n_waiting], shares[n_waiting]
            node = nodes[index]
            slot = slot_of(node, pairs, cells[block.places[node.column]]) if node.n_children else STOP
            if slot == STOP:
                for at in range(values.shape[1]):
                    sums[row, at] += share * values[index, at]
            elif slot == SPREAD:
                for child in range(node.first_child, node.first_child + node.n_children):
                    if nodes[child].weight > 0:
                        waiting[n_waiting], shares[n_waiting] = (
                            child,
                            share * nodes[child].weight / node.weight,
                        )
                        n_waiting += 1
            else:
                waiting[n_waiting] = node.first_child + slot
                n_waiting += 1
