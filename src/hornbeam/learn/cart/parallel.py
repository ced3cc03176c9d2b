"""Sharing one tree among threads."""

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from hornbeam.learn.cart.branch import Branch
from hornbeam.learn.cart.growth import Grower, Proposal
from hornbeam.learn.cart.open_nodes import OpenNode
from hornbeam.learn.cart.problem import Problem
from hornbeam.learn.cart.subtraction import may_inherit
from hornbeam.runtime.threads import Job, count_threads, run_jobs, stop_if_cancelled

CELLS_WORTH_SHARING = 300_000  # In one node, whose columns several threads then search.
_CELLS_WORTH_A_JOB = 10_000
_FEWEST_COLUMNS = 3  # For one thread.
_EAGERNESS = 1.5  # Above a fair share of the threads, since the largest nodes hold up all the rest.
# In rows' worth of cost. Among columns of noise, no gain stands out to rule out buckets, and a thread would sort
# many. So each looks only for a clear gain; if none finds one, the node is searched again as a whole.
_CLEAR_GAIN = 50
_CELLS_A_BRANCH = 50_000  # More branches even out the threads' work, but each costs a call.
_FEWEST_BRANCHES = 8
_MOST_BRANCHES = 64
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
) -> list[tuple[int, Branch]]:
    """A tree, for `join_branches`. Large nodes are split one at a time, and smaller ones grown whole.

    Which branches there are does not depend on the threads, so neither does the tree. Each is given to `finish`
    by the thread that grew it.
    """
    root = OpenNode(stop=n_rows, seed=seed)
    worth_a_job = _CELLS_WORTH_A_JOB // problem.rules.max_features
    n_branches = min(
        max(n_rows * problem.rules.max_features // _CELLS_A_BRANCH, _FEWEST_BRANCHES), _MOST_BRANCHES
    )
    largest_whole = max(min(n_rows // n_branches, _LARGEST_BRANCH), worth_a_job)
    if problem.rules.max_leaves or n_rows <= 2 * largest_whole:
        return [(0, finish(Grower(problem, n_rows).grow(problem, root)[0]))]
    growers = growers or Growers(min(n_rows, _LARGEST_BRANCH))
    tree = _SharedTree(problem, growers, finish, largest_whole, count_threads(n_jobs) / n_rows)
    run_jobs(tree.jobs_for(root), count_threads(n_jobs))
    return tree.branches()


class _SharedTree:
    """Each job grows a branch, or searches some of a node's columns."""

    def __init__(
        self,
        problem: Problem,
        growers: Growers,
        finish: Callable[[Branch], Branch],
        largest_whole: int,
        threads_a_row: float,
    ) -> None:
        self._problem = problem
        self._growers = growers
        self._finish = finish
        self._largest_whole = largest_whole
        self._threads_a_row = threads_a_row
        # By the depth and the start of its root: a branch, and the nodes that it left open.
        self._grown: dict[tuple[int, int], tuple[Branch, list[OpenNode]]] = {}

    def jobs_for(self, node: OpenNode) -> list[Job]:
        n_parts = self._count_parts(node)
        if n_parts < 2:
            return [functools.partial(self._grow, node)]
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
            return self._grow(node, _best_of([proposals[part] for part in range(n_parts)]))

        parts = np.array_split(self._problem.columns, n_parts)
        return [functools.partial(search, place, columns) for place, columns in enumerate(parts)]

    def _count_parts(self, node: OpenNode) -> int:
        """Near the root there are fewer nodes than threads, so each node's columns are divided among its share.

        Not if columns are drawn; nor under monotonic constraints, whose bounds would take up the rounding.
        """
        rules = self._problem.rules
        n_columns = len(self._problem.columns)
        n_rows = node.n_rows
        is_large = n_rows > self._largest_whole and n_rows * n_columns >= CELLS_WORTH_SHARING
        if not is_large or node.depth == rules.max_depth or rules.monotonic or rules.max_features < n_columns:
            return 1
        return min(int(_EAGERNESS * n_rows * self._threads_a_row), n_columns // _FEWEST_COLUMNS)

    def _grow(self, node: OpenNode, proposal: Proposal | None = None) -> Iterator[Job]:
        """Go on down to each heir. Its sibling is given out once its rows have been taken out of the buckets."""
        grower = self._growers.borrow(self._problem, node.n_rows)
        if proposal:
            children = self._note(node, *grower.apply(self._problem, node, proposal))
        else:
            children = self._note(node, *grower.grow(self._problem, node, node.n_rows <= self._largest_whole))
            while children:
                stop_if_cancelled()
                sibling, heir = children
                if not self._goes_on(heir, node):
                    break
                node = heir
                children = self._note(node, *grower.grow(self._problem, node, whole=False, is_heir=True))
                yield from self.jobs_for(sibling)
        self._growers.give_back(grower)
        for child in sorted(children, key=lambda child: -child.n_rows):
            yield from self.jobs_for(child)

    def _goes_on(self, child: OpenNode, parent: OpenNode) -> bool:
        is_alone = child.n_rows > self._largest_whole and self._count_parts(child) < 2
        return is_alone and may_inherit(self._problem, child.n_rows, parent.n_rows)

    def _note(self, node: OpenNode, branch: Branch, children: list[OpenNode]) -> list[OpenNode]:
        self._grown[node.depth, node.start] = self._finish(branch), children
        return children

    def branches(self) -> list[tuple[int, Branch]]:
        branches = []
        roots = {(0, 0): 0}
        n_nodes = 1
        for place in sorted(self._grown):
            branch, children = self._grown.pop(place)
            branches.append((roots[place], branch))
            roots.update({(child.depth, child.start): n_nodes - 1 + child.node for child in children})
            n_nodes += len(branch.nodes) - 1
        return branches


def _best_of(proposals: list[Proposal | None]) -> Proposal | None:
    best = None
    for proposal in filter(None, proposals):
        if best is None or proposal.beats(best):
            best = proposal
    return best
