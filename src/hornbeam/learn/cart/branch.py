"""The parts of a tree before they are one `Tree`."""

from typing import NamedTuple

import numpy as np

from hornbeam.data.table import Table
from hornbeam.learn.thresholds import threshold_between
from hornbeam.model.tree import NODE, PAIR, Tree
from hornbeam.runtime.jit import kernel
from hornbeam.runtime.lanes import where
from hornbeam.runtime.threads import count_threads, thread_map

_NODES_WORTH_THREADS = 50_000


class Branch(NamedTuple):
    """The arrays of a `Tree`. Some leaves may be blank, and wait for another branch to take their place."""

    nodes: np.ndarray
    values: np.ndarray
    pairs: np.ndarray
    gaps: np.ndarray
    """By node, if some columns' values were dropped to save memory; else empty. See `split.GAP`."""

    def tree(self) -> Tree:
        return Tree(self.nodes, self.values, self.pairs)


def join_branches(branches: list[tuple[int, Branch]], n_jobs: int | None = 1) -> Branch:
    """Each comes with the node that its root replaces. Empties the list to save memory."""
    if len(branches) == 1:
        return branches.pop()[1]
    waiting = dict(enumerate(branches))
    ends = np.cumsum([1, *(len(branch.nodes) - 1 for _, branch in branches)]).tolist()
    first_pairs = np.cumsum([0, *(len(branch.pairs) for _, branch in branches)]).tolist()
    first = branches[0][1]
    whole = Branch(
        np.empty(ends[-1], NODE),
        np.empty((ends[-1], first.values.shape[1])),
        np.concatenate([branch.pairs for _, branch in branches], dtype=PAIR),
        np.empty(ends[-1] if len(first.gaps) else 0, first.gaps.dtype),
    )
    replaced = np.zeros(ends[-1], bool)
    replaced[[root for root, _ in branches]] = True
    branches.clear()

    def copy(place: int) -> None:
        root, branch = waiting.pop(place)
        _copy_branch(branch, whole, replaced, root, ends[place], first_pairs[place])

    thread_map(copy, range(len(waiting)), count_threads(n_jobs) if ends[-1] >= _NODES_WORTH_THREADS else 1)
    return whole


def place_dropped_thresholds(
    branch: Branch, table: Table, dropped: np.ndarray, roundings: np.ndarray, n_jobs: int | None
) -> None:
    """Put the thresholds of the columns at these positions between the values of their gaps' rows."""
    if not len(dropped):
        return
    waiting = np.flatnonzero(branch.gaps["above"])
    columns = branch.nodes["column"][waiting]

    def place(position: int) -> None:
        here = waiting[columns == position]
        values = table.column(position)
        lows, highs = (
            values[branch.gaps[row][here]].astype(np.float64) for row in ("row_below", "row_above")
        )
        _place(branch.nodes, here, lows, highs, int(roundings[position]))

    thread_map(place, dropped.tolist(), count_threads(n_jobs))


@kernel
def _copy_branch(
    branch: Branch, whole: Branch, replaced: np.ndarray, root: int, start: int, first_pair: int
) -> None:
    """All but its root go from `start` on. Its blank leaves are left to the branches that replace them."""
    for index in range(len(branch.nodes)):
        place = start + index - 1 if index else root
        if index and replaced[place]:
            continue
        whole.nodes[place] = branch.nodes[index]
        node = whole.nodes[place]
        node.first_child += where(node.n_children > 0, start - 1, 0)
        node.first_pair += where(node.n_pairs > 0, first_pair, 0)
        for slot in range(branch.values.shape[1]):
            whole.values[place, slot] = branch.values[index, slot]
        if len(whole.gaps):
            whole.gaps[place] = branch.gaps[index]


@kernel
def _place(nodes: np.ndarray, here: np.ndarray, lows: np.ndarray, highs: np.ndarray, rounding: int) -> None:
    for i in range(len(here)):
        nodes[here[i]].threshold = threshold_between(lows[i], highs[i], rounding)
