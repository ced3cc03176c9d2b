"""Sharing one tree among threads."""

import threading

from hornbeam.learn.cart.branch import Branch
from hornbeam.learn.cart.growth import Grower
from hornbeam.learn.cart.open_nodes import OpenNode
from hornbeam.learn.cart.problem import Problem
from hornbeam.runtime.threads import count_threads, run_tasks

_CELLS_WORTH_A_TASK = 20_000
_BRANCHES = 8
_LARGEST_BRANCH = 2**15  # In rows. Each thread keeps room for the nodes of one.


def grow_branches(problem: Problem, n_rows: int, seed: int, n_jobs: int | None) -> list[tuple[int, Branch]]:
    """A tree, for `join_branches`. Large nodes are split one at a time, and smaller ones grown whole.

    Which branches there are does not depend on the threads, so neither does the tree.
    """
    root = OpenNode(stop=n_rows, seed=seed)
    worth_a_task = _CELLS_WORTH_A_TASK // problem.rules.max_features
    largest_whole = max(min(n_rows // _BRANCHES, _LARGEST_BRANCH), worth_a_task)
    if problem.rules.max_leaves or n_rows <= 2 * largest_whole:
        return [(0, Grower(problem, n_rows).grow(problem, root)[0])]
    local = threading.local()
    grown: dict[tuple[int, int], tuple[Branch, list[OpenNode]]] = {}  # By its root's depth and start.

    def grow(node: OpenNode) -> list[OpenNode]:
        size = node.stop - node.start
        grower = getattr(local, "grower", None)
        if grower is None or not size <= grower.n_rows <= max(2 * size, 2 * _LARGEST_BRANCH):
            local.grower = grower = None  # Memory that the root needed is freed as the nodes shrink.
            local.grower = grower = Grower(problem, max(size, min(n_rows, _LARGEST_BRANCH)))
        branch, children = grower.grow(problem, node, size <= largest_whole)
        grown[node.depth, node.start] = branch, children
        return children

    run_tasks(grow, [root], count_threads(n_jobs))
    branches = []
    roots = {(0, 0): 0}
    n_nodes = 1
    for place in sorted(grown):
        branch, children = grown[place]
        branches.append((roots[place], branch))
        roots.update({(child.depth, child.start): n_nodes - 1 + child.node for child in children})
        n_nodes += len(branch.nodes) - 1
    return branches
