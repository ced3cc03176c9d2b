"""Sharing one tree among threads.

Large nodes are split one at a time, and each child is a new job. Near the root, where nodes are fewer than threads,
a node's columns are divided among several. A smaller node's branch is grown whole, but its thread gives away the
open nodes that it would have reached last whenever another is idle. Their branches are joined in the order in which
one thread would have grown them, so the tree does not depend on the threads.
"""

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from hornbeam.learn.cart.branch import Branch, Roots
from hornbeam.learn.cart.growth import Grower, Proposal
from hornbeam.learn.cart.open_nodes import OpenNode
from hornbeam.learn.cart.problem import Problem
from hornbeam.learn.cart.subtraction import may_inherit
from hornbeam.runtime.threads import Job, count_threads, run_jobs, stop_if_cancelled

CELLS_WORTH_SHARING = 300_000  # In one node, whose columns several threads then search.
_CELLS_WORTH_A_JOB = 10_000
_CELLS_A_ROW = 4  # Moving a row, and its part of its node, cost as much as searching so many cells.
_FEWEST_COLUMNS = 3  # For one thread.
_EAGERNESS = 1.5  # Above a fair share of the threads, since the largest nodes hold up all the rest.
# In rows' worth of cost. Among columns of noise, no gain stands out to rule out buckets, and a thread would sort
# many. So each looks only for a clear gain; if none finds one, the node is searched again as a whole.
_CLEAR_GAIN = 50
_LARGEST_BRANCH = 2**15  # In rows. Each thread keeps room for the nodes of one.


class Growers:
    """Lends each thread a grower, so that its memory serves for many branches or trees."""

    def __init__(self, fewest_rows: int) -> None:
        self._fewest_rows = fewest_rows
        self._idle: list[Grower] = []

    def borrow(self, problem: Problem, n_rows: int) -> Grower:
        n_rows = max(n_rows, self._fewest_rows)
        try:
            grower = self._idle.pop()
        except IndexError:
            return Grower(problem, n_rows)
        if n_rows <= grower.n_rows <= 2 * n_rows:
            return grower
        del grower  # Memory that the root needed is freed as the nodes shrink.
        return Grower(problem, n_rows)

    def give_back(self, grower: Grower) -> None:
        self._idle.append(grower)


def grow_branches(
    problem: Problem,
    n_rows: int,
    seed: int,
    n_jobs: int | None,
    finish: Callable[[Branch], Branch],
    growers: Growers | None = None,
) -> list[tuple[Roots, Branch]]:
    """A tree, for `join_branches`. Each branch is given to `finish` by the thread that grew it."""
    root = OpenNode(stop=n_rows, seed=seed)
    fewest_rows = _CELLS_WORTH_A_JOB // (problem.rules.max_features + _CELLS_A_ROW) + 1
    if problem.rules.max_leaves or n_rows <= 2 * fewest_rows:
        return [(0, finish(Grower(problem, n_rows).grow(problem, root)))]
    n_threads = count_threads(n_jobs)
    growers = growers or Growers(min(n_rows, _LARGEST_BRANCH))
    tree = _SharedTree(problem, growers, finish, n_rows, n_threads)
    run_jobs(tree.jobs_for(root), n_threads, tree.idle)
    return tree.branches()


class _Piece(NamedTuple):
    branch: Branch
    roots: list[OpenNode]
    left_open: list[OpenNode]  # For other pieces.


class _SharedTree:
    """Each job grows a piece of the tree, or searches some of a node's columns."""

    def __init__(
        self,
        problem: Problem,
        growers: Growers,
        finish: Callable[[Branch], Branch],
        n_rows: int,
        n_threads: int,
    ) -> None:
        n_columns = problem.rules.max_features
        self.idle = np.zeros(1, np.int64)
        self._problem = problem
        self._growers = growers
        self._finish = finish
        self._threads_a_row = n_threads / n_rows
        # Even in a wide table, since only a whole branch remembers which columns are constant.
        always_whole = min(n_rows // 8, _LARGEST_BRANCH // 4)
        self._largest_whole = max(min(CELLS_WORTH_SHARING // n_columns, _LARGEST_BRANCH), always_whole)
        self._fewest_given = _CELLS_WORTH_A_JOB // (n_columns + _CELLS_A_ROW) // 4
        # In order of their keys: a root's depth and start. What was given away follows its giver, the last first.
        self._pieces: dict[tuple[int, ...], _Piece] = {}

    def jobs_for(self, node: OpenNode) -> list[Job]:
        if node.n_rows <= self._largest_whole:
            return [functools.partial(self._grow_whole, (node.depth, node.start), [node])]
        n_parts = self._count_parts(node)
        if n_parts < 2:
            return [functools.partial(self._split, node)]
        n_rows = node.n_rows
        proposals: dict[int, Proposal | None] = {}
        n_finished = itertools.count(1)

        def search(place: int, columns: np.ndarray) -> Iterable[Job]:
            rules = self._problem.rules._replace(
                max_features=len(columns), min_gain_share=_CLEAR_GAIN / n_rows
            )
            grower = self._growers.borrow(self._problem, n_rows)
            proposals[place] = grower.propose(self._problem._replace(columns=columns, rules=rules), node)
            self._growers.give_back(grower)
            if next(n_finished) < n_parts:
                return []
            return self._split(node, _best_of([proposals[part] for part in range(n_parts)]))

        parts = np.array_split(self._problem.columns, n_parts)
        return [functools.partial(search, place, columns) for place, columns in enumerate(parts)]

    def _count_parts(self, node: OpenNode) -> int:
        """Near the root there are fewer nodes than threads, so each node's columns are divided among its share.

        Not if columns are drawn; nor under monotonic constraints, whose bounds would take up the rounding.
        """
        rules = self._problem.rules
        n_columns = len(self._problem.columns)
        is_large = node.n_rows * n_columns >= CELLS_WORTH_SHARING
        if not is_large or node.depth == rules.max_depth or rules.monotonic or rules.max_features < n_columns:
            return 1
        return min(int(_EAGERNESS * node.n_rows * self._threads_a_row), n_columns // _FEWEST_COLUMNS)

    def _split(self, node: OpenNode, proposal: Proposal | None = None) -> Iterator[Job]:
        """Go on down to each heir. Its sibling is given out once its rows have been taken out of the buckets."""
        grower = self._growers.borrow(self._problem, node.n_rows)
        if proposal:
            children = self._note(node, *grower.apply(self._problem, node, proposal))
        else:
            children = self._note(node, *grower.split(self._problem, node))
            while children:
                stop_if_cancelled()
                sibling, heir = children
                if not self._goes_on(heir, node):
                    break
                node = heir
                children = self._note(node, *grower.split(self._problem, node, is_heir=True))
                yield from self.jobs_for(sibling)
        self._growers.give_back(grower)
        for child in sorted(children, key=lambda child: -child.n_rows):
            yield from self.jobs_for(child)

    def _goes_on(self, child: OpenNode, parent: OpenNode) -> bool:
        is_alone = child.n_rows > self._largest_whole and self._count_parts(child) < 2
        return is_alone and may_inherit(self._problem, child.n_rows, parent.n_rows)

    def _note(self, node: OpenNode, branch: Branch, children: list[OpenNode]) -> list[OpenNode]:
        self._pieces[node.depth, node.start] = _Piece(self._finish(branch), [node], children)
        return children

    def _grow_whole(self, key: tuple[int, ...], roots: list[OpenNode]) -> Iterator[Job]:
        grower = self._growers.borrow(self._problem, max(root.n_rows for root in roots))
        grower.begin(roots)
        left_open: list[OpenNode] = []
        while grower.work_until(self._problem, self.idle):
            if self.idle[0] > 0 and (given := grower.give_away(self._fewest_given)):
                left_open += given
                yield functools.partial(self._grow_whole, (*key, -len(left_open)), given)
        branch, _ = grower.result()
        self._growers.give_back(grower)
        self._pieces[key] = _Piece(self._finish(branch), roots, left_open)

    def branches(self) -> list[tuple[Roots, Branch]]:
        branches: list[tuple[Roots, Branch]] = []
        places = {(0, 0): 0}  # In the whole tree, by depth and start.
        n_nodes = 1
        for key in sorted(self._pieces):
            branch, roots, left_open = self._pieces.pop(key)
            replaced = [places[root.depth, root.start] for root in roots]
            for node in left_open:
                if node.node < len(roots):  # It was passed on untouched.
                    replaced[node.node] = -1
                else:
                    places[node.depth, node.start] = n_nodes + node.node - len(roots)
            branches.append((replaced, branch))
            n_nodes += len(branch.nodes) - len(roots)
        return branches


def _best_of(proposals: list[Proposal | None]) -> Proposal | None:
    best = None
    for proposal in filter(None, proposals):
        if best is None or proposal.beats(best):
            best = proposal
    return best
