"""Which columns a tree may use, and which of those each node searches."""

import numpy as np

from hornbeam.learn.boosting.histogram.workspace import Workspace
from hornbeam.runtime.jit import inline, routine
from hornbeam.runtime.random import draw, draw_below

_TREE_DRAWS = -101  # A position in the tree's random numbers that no node has.
_BARRED = 0b00
_ALLOWED = 0b01
_ON_PATH = 0b11


@inline
def choose_tree_columns(work: Workspace) -> None:
    chosen = work.tree_columns
    for column in range(len(chosen)):
        chosen[column] = True
    _keep_some(chosen, work.limits.columns_per_tree, draw(work.growth[0].seed, _TREE_DRAWS))
    for group in range(len(work.tree_fields)):
        own = work.bins.groups[group]
        work.tree_fields[group] = 0
        for column in range(own.first_column, own.first_column + own.n_columns):
            if chosen[column]:
                work.tree_fields[group] |= 1 << work.bins.columns[column].field


@inline
def choose_node_columns(work: Workspace, node: int, is_open: bool, chosen: np.ndarray) -> None:
    for column in range(len(chosen)):
        chosen[column] = is_open & work.tree_columns[column]
    if is_open:
        if len(work.interactions.members):
            _keep_interacting(work, node, chosen)
        _keep_some(chosen, work.limits.columns_per_node, draw(work.growth[0].seed, node))


@routine
def _keep_some(chosen: np.ndarray, n_wanted: int, seed: int) -> None:
    """Each is kept with the chance of those still wanted among those left."""
    n_left = 0
    for column in range(len(chosen)):
        n_left += chosen[column]
    for column in range(len(chosen)):
        if n_wanted >= n_left:
            return
        if chosen[column]:
            chosen[column] = draw_below(seed, column, n_left) < n_wanted
            n_wanted -= chosen[column]
            n_left -= 1


@routine
def _keep_interacting(work: Workspace, node: int, chosen: np.ndarray) -> None:
    """Keep the columns of each set that holds all those on the node's path.

    With the sets {a, b} and {b, c}, a node under a test of b may test a, b or c. Under b and c, only b or c.
    """
    starts = work.interactions.starts
    members = work.interactions.members
    standing = work.standing
    for column in range(len(standing)):
        standing[column] = _BARRED
    n_on_path = 0
    while node:
        node = work.parents[node]
        if standing[work.split_columns[node]] != _ON_PATH:
            standing[work.split_columns[node]] = _ON_PATH
            n_on_path += 1
    for index in range(len(starts) - 1):
        n_held = 0
        for at in range(starts[index], starts[index + 1]):
            n_held += standing[members[at]] == _ON_PATH
        if n_held == n_on_path and n_on_path < work.interactions.max_columns:
            for at in range(starts[index], starts[index + 1]):
                standing[members[at]] |= _ALLOWED
    for column in range(len(chosen)):
        chosen[column] &= standing[column] != _BARRED
