"""Sending rows down a tree, a level at a time, so that even a huge tree takes few steps."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hornbeam.data.table import Table
from hornbeam.model.tree import SPREAD, Tree, branch_of
from hornbeam.runtime.jit import kernel


class Level(NamedTuple):
    """The rows that reach one depth. C4.5 sends a share of a row that lacks a value down each branch."""

    rows: np.ndarray
    nodes: np.ndarray
    shares: np.ndarray
    lacks_value: np.ndarray
    """Whether the row lacks the value that its node asks for."""


def descend(tree: Tree, table: Table, weights: np.ndarray) -> Iterator[Level]:
    """The rows that have weight, from the root down. They spread as the others among them divide."""
    is_split = ~tree.is_leaf
    columns = np.unique(tree.nodes["column"][is_split])
    cells = table.dense_columns(columns.tolist())
    tested = np.searchsorted(columns, tree.nodes["column"])
    rows = np.flatnonzero(weights)
    nodes = np.zeros(len(rows), np.int64)
    shares = np.ones(len(rows))
    while len(rows):
        goes_on = is_split[nodes]
        values = cells[rows[goes_on], tested[nodes[goes_on]]]
        lacks_value = goes_on.copy()
        lacks_value[goes_on] = np.isnan(values)
        yield Level(rows, nodes, shares, lacks_value)
        rows, nodes, shares = (array[goes_on] for array in (rows, nodes, shares))
        branches = find_branches(tree, nodes, values)
        sources = np.flatnonzero(branches >= 0)
        children = tree.nodes["first_child"][nodes[sources]] + branches[sources]
        parts = shares[sources]
        if len(spreading := np.flatnonzero(branches == SPREAD)):
            known = np.bincount(children, weights[rows[sources]] * parts, tree.node_count)
            places, entered, portions = _spread(tree, nodes[spreading], known)
            sources = np.append(sources, spreading[places])
            children = np.append(children, entered)
            parts = np.append(parts, shares[spreading[places]] * portions)
        rows = rows[sources]
        nodes = children
        shares = parts


def _spread(tree: Tree, nodes: np.ndarray, known: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For rows at these nodes: which row, which child, and the child's portion of the `known` weight."""
    counts = tree.nodes["n_children"][nodes]
    places = np.repeat(np.arange(len(nodes)), counts)
    branches = np.arange(len(places)) - (np.cumsum(counts) - counts)[places]
    children = tree.nodes["first_child"][nodes][places] + branches
    none_known = np.bincount(places, known[children])[places] == 0
    sizes = np.where(none_known, 1.0, known[children])
    portions = sizes / np.bincount(places, sizes)[places]
    taken = portions > 0
    return places[taken], children[taken], portions[taken]


def find_branches(tree: Tree, nodes: np.ndarray | int, values: np.ndarray) -> np.ndarray:
    """Where each value goes from one split, or from its own: a branch, SPREAD or STOP."""
    branches = np.empty(len(values), np.int64)
    at = np.full(len(values), nodes, np.int64)
    _find_branches(tree.nodes, tree.pairs, at, values.astype(np.float64), branches)
    return branches


@kernel
def _find_branches(
    nodes: np.ndarray, pairs: np.ndarray, at: np.ndarray, values: np.ndarray, branches: np.ndarray
) -> None:
    for i in range(len(values)):
        branches[i] = branch_of(nodes[at[i]], pairs, values[i])
