"""Growing a whole tree, with its branches shared among threads."""

import threading

import numpy as np

from hornbeam.data.keys import midpoint
from hornbeam.data.table import Table
from hornbeam.learn.cart.branch import Bud, Grower
from hornbeam.learn.cart.workspace import Problem
from hornbeam.model.tree import NODE, PAIR, Tree
from hornbeam.runtime.jit import kernel
from hornbeam.runtime.threads import count_threads, run_tasks, thread_map

_CELLS_WORTH_A_TASK = 20_000
_BRANCHES = 8
_LARGEST_BRANCH = 2**15  # In rows. Each thread keeps room for the nodes of one.


def grow_alone(problem: Problem, n_rows: int, seed: int, grower: Grower) -> Tree:
    """A tree, on the calling thread."""
    tree, _ = grower.grow(problem, Bud(stop=n_rows, seed=seed))
    if problem.rules.max_leaves:  # Drop what is left of the splits that never had their turn.
        tree = tree.collapse(tree.is_leaf)
    return tree


def grow_branches(problem: Problem, n_rows: int, seed: int, n_jobs: int | None) -> list[tuple[int, Tree]]:
    """A tree as branches, for `graft`. Large nodes are split one at a time, and smaller ones grown whole.

    Which branches there are does not depend on the threads, so neither does the tree.
    """
    n_searched = problem.rules.max_features
    largest_whole = max(min(n_rows // _BRANCHES, _LARGEST_BRANCH), _CELLS_WORTH_A_TASK // n_searched)
    if problem.rules.max_leaves or n_rows <= 2 * largest_whole:
        return [(0, grow_alone(problem, n_rows, seed, Grower(problem, n_rows)))]
    local = threading.local()
    grown: dict[tuple[int, int], tuple[Tree, list[Bud]]] = {}

    def grow(bud: Bud) -> list[Bud]:
        size = bud.stop - bud.start
        grower = getattr(local, "grower", None)
        if grower is None or not size <= grower.n_rows <= max(2 * size, 2 * _LARGEST_BRANCH):
            local.grower = grower = None  # Memory that the root needed is freed as the nodes shrink.
            local.grower = grower = Grower(problem, max(size, min(n_rows, _LARGEST_BRANCH)))
        _, buds = grown[bud.depth, bud.start] = grower.grow(problem, bud, size <= largest_whole)
        return buds

    run_tasks(grow, [Bud(stop=n_rows, seed=seed)], count_threads(n_jobs))
    branches, roots, n_nodes = [], {(0, 0): 0}, 1
    for place in sorted(grown):
        branch, buds = grown[place]
        branches.append((roots[place], branch))
        roots.update({(bud.depth, bud.start): n_nodes - 1 + bud.node for bud in buds})
        n_nodes += branch.node_count - 1
    return branches


def graft(branches: list[tuple[int, Tree]]) -> Tree:
    """Join branches, each given with the node that its root replaces. Empties the list to save memory."""
    if len(branches) == 1:
        return branches.pop()[1]
    n_nodes = 1 + sum(branch.node_count - 1 for _, branch in branches)
    pairs = np.concatenate([branch.pairs for _, branch in branches], dtype=PAIR)
    nodes, values = np.empty(n_nodes, NODE), np.empty((n_nodes, branches[0][1].values.shape[1]))
    samples = None if branches[0][1].samples is None else np.empty(n_nodes)
    end, n_pairs = 1, 0
    branches.reverse()
    while branches:
        root, branch = branches.pop()
        _copy_branch(branch.nodes, nodes, root, end, n_pairs)
        values[root], values[end : end + branch.node_count - 1] = branch.values[0], branch.values[1:]
        if samples is not None and branch.samples is not None:
            samples[root] = branch.samples[0]
            samples[end : end + branch.node_count - 1] = branch.samples[1:]
        end, n_pairs = end + branch.node_count - 1, n_pairs + len(branch.pairs)
    return Tree(nodes, values, pairs, samples=samples)


def settle_dropped(tree: Tree, table: Table, dropped: np.ndarray, n_jobs: int | None) -> None:
    """Where a column's values were dropped to save memory, its nodes hold two keys: look them up."""
    if not len(dropped):
        return
    columns = np.where(tree.is_leaf | np.isinf(tree.nodes["threshold"]), -1, tree.nodes["column"])

    def settle(position: int) -> None:
        if len(here := np.flatnonzero(columns == position)):
            _settle(tree.nodes, here, np.unique(table.column(position)).astype(np.float64))

    thread_map(settle, dropped.tolist(), count_threads(n_jobs))


@kernel
def _copy_branch(branch: np.ndarray, nodes: np.ndarray, root: int, end: int, n_pairs: int) -> None:
    for index in range(len(branch)):
        place = end + index - 1 if index else root
        nodes[place] = branch[index]
        nodes[place].first_child += (end - 1) * (branch[index].n_children > 0)
        nodes[place].first_pair += n_pairs * (branch[index].n_pairs > 0)


@kernel
def _settle(nodes: np.ndarray, here: np.ndarray, levels: np.ndarray) -> None:
    for index in here:
        node = nodes[index]
        node.threshold, node.first_pair = midpoint(levels[int(node.threshold)], levels[node.first_pair]), 0
