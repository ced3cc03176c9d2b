"""The parts of a tree before they are one `Tree`."""

from typing import NamedTuple

import numpy as np

from hornbeam.data.table import Table
from hornbeam.learn.thresholds import threshold_between
from hornbeam.model.tree import NODE, PAIR, Tree
from hornbeam.runtime.jit import kernel
from hornbeam.runtime.threads import count_threads, thread_map


class Branch(NamedTuple):
    """The arrays of a `Tree`. Some leaves may be blank, and wait for another branch to take their place."""

    nodes: np.ndarray
    values: np.ndarray
    pairs: np.ndarray
    gaps: np.ndarray | None
    """By node, if some columns' values were dropped to save memory: see `split.GAP`."""

    def tree(self) -> Tree:
        return Tree(self.nodes, self.values, self.pairs)


def join_branches(branches: list[tuple[int, Branch]]) -> Branch:
    """Each comes with the node that its root replaces. Empties the list to save memory."""
    if len(branches) == 1:
        return branches.pop()[1]
    first = branches[0][1]
    n_nodes = 1 + sum(len(branch.nodes) - 1 for _, branch in branches)
    whole = Branch(
        np.empty(n_nodes, NODE),
        np.empty((n_nodes, first.values.shape[1])),
        np.concatenate([branch.pairs for _, branch in branches], dtype=PAIR),
        None if first.gaps is None else np.empty(n_nodes, first.gaps.dtype),
    )
    end = 1
    n_pairs = 0
    branches.reverse()
    while branches:
        root, branch = branches.pop()
        _copy_nodes(branch.nodes, whole.nodes, root, end, n_pairs)
        stop = end + len(branch.nodes) - 1
        for array, part in [(whole.values, branch.values), (whole.gaps, branch.gaps)]:
            if array is not None and part is not None:
                array[root] = part[0]
                array[end:stop] = part[1:]
        end = stop
        n_pairs += len(branch.pairs)
    return whole


def place_dropped_thresholds(
    branch: Branch, table: Table, dropped: np.ndarray, roundings: np.ndarray, n_jobs: int | None
) -> None:
    """Find again the values of the columns at these positions, and put their thresholds in the gaps."""
    if (gaps := branch.gaps) is None:
        return
    columns = np.where(gaps["above"] > 0, branch.nodes["column"], -1)

    def place(position: int) -> None:
        if len(here := np.flatnonzero(columns == position)):
            levels = np.unique(table.column(position)).astype(np.float64)
            _place(branch.nodes, gaps, here, levels, int(roundings[position]))

    thread_map(place, dropped.tolist(), count_threads(n_jobs))


@kernel
def _copy_nodes(branch: np.ndarray, nodes: np.ndarray, root: int, end: int, n_pairs: int) -> None:
    for index in range(len(branch)):
        place = end + index - 1 if index else root
        nodes[place] = branch[index]
        nodes[place].first_child += end - 1 if branch[index].n_children else 0
        nodes[place].first_pair += n_pairs if branch[index].n_pairs else 0


@kernel
def _place(nodes: np.ndarray, gaps: np.ndarray, here: np.ndarray, levels: np.ndarray, rounding: int) -> None:
    for index in here:
        nodes[index].threshold = threshold_between(
            levels[gaps[index].below], levels[gaps[index].above], rounding
        )
