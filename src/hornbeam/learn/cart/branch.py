"""The parts of a tree before they are one `Tree`."""

from typing import NamedTuple

import numpy as np

from hornbeam.data.table import Table
from hornbeam.learn.cart.split import GAP
from hornbeam.learn.thresholds import threshold_between
from hornbeam.model.tree import NODE, PAIR, Tree
from hornbeam.runtime.jit import kernel
from hornbeam.runtime.lanes import where
from hornbeam.runtime.threads import count_threads, thread_map

Roots = int | list[int]
"""The node that a branch's root replaces. A branch may begin with several, and -1 drops one that is blank."""

_NODES_WORTH_THREADS = 50_000


class Branch(NamedTuple):
    """The arrays of a `Tree`. Some leaves may be blank, and wait for another branch to take their place."""

    nodes: np.ndarray
    values: np.ndarray
    pairs: np.ndarray
    gaps: np.ndarray = np.empty(0, GAP)
    """By node, while the thresholds of columns whose values were dropped are yet to be placed."""

    def tree(self) -> Tree:
        return Tree(self.nodes, self.values, self.pairs)


def join_branches(branches: list[tuple[Roots, Branch]], n_jobs: int | None = 1) -> Branch:
    """Each comes with the node that its root replaces. Empties the list to save memory."""
    if len(branches) == 1:
        return branches.pop()[1]
    waiting = {place: (np.atleast_1d(roots), branch) for place, (roots, branch) in enumerate(branches)}
    ends = np.cumsum([1, *(len(branch.nodes) - len(roots) for roots, branch in waiting.values())]).tolist()
    first_pairs = np.cumsum([0, *(len(branch.pairs) for _, branch in branches)]).tolist()
    whole = Branch(
        np.empty(ends[-1], NODE),
        np.empty((ends[-1], branches[0][1].values.shape[1])),
        np.concatenate([branch.pairs for _, branch in branches], dtype=PAIR),
    )
    replaced = np.zeros(ends[-1], bool)
    replaced[np.concatenate([roots for roots, _ in waiting.values()]).clip(0)] = True
    branches.clear()

    def copy(place: int) -> None:
        roots, branch = waiting.pop(place)
        _copy_branch(branch, whole, replaced, roots, ends[place], first_pairs[place])

    thread_map(copy, range(len(waiting)), count_threads(n_jobs) if ends[-1] >= _NODES_WORTH_THREADS else 1)
    return whole


def place_dropped_thresholds(
    branch: Branch, table: Table, dropped: np.ndarray, roundings: np.ndarray
) -> Branch:
    """Put the thresholds of the columns that `dropped` marks between the values of their gaps' rows."""
    if not len(branch.gaps):
        return branch
    waiting = np.flatnonzero(branch.gaps["above"])
    columns = branch.nodes["column"][waiting]
    rows = np.array([branch.gaps["row_below"][waiting], branch.gaps["row_above"][waiting]])
    for position in np.unique(columns[dropped[columns]]).tolist():
        here = columns == position
        lows, highs = table.column(position)[rows[:, here]].astype(np.float64, order="C")
        _place(branch.nodes, waiting[here], lows, highs, int(roundings[position]))
    return branch._replace(gaps=np.empty(0, GAP))


@kernel
def _copy_branch(
    branch: Branch, whole: Branch, replaced: np.ndarray, roots: np.ndarray, start: int, first_pair: int
) -> None:
    """All but its roots go from `start` on. Its blank leaves are left to the branches that replace them."""
    for index in range(len(branch.nodes)):
        is_root = index < len(roots)
        place = roots[index] if is_root else start + index - len(roots)
        if place < 0 or (not is_root and replaced[place]):
            continue
        whole.nodes[place] = branch.nodes[index]
        node = whole.nodes[place]
        node.first_child += where(node.n_children > 0, start - len(roots), 0)
        node.first_pair += where(node.n_pairs > 0, first_pair, 0)
        for slot in range(branch.values.shape[1]):
            whole.values[place, slot] = branch.values[index, slot]


@kernel
def _place(nodes: np.ndarray, here: np.ndarray, lows: np.ndarray, highs: np.ndarray, rounding: int) -> None:
    for i in range(len(here)):
        nodes[here[i]].threshold = threshold_between(lows[i], highs[i], rounding)
