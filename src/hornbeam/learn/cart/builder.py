"""A branch while it grows."""

import bisect
import itertools
from typing import NamedTuple

import numpy as np

from hornbeam.learn.cart.branch import Branch
from hornbeam.learn.cart.open_nodes import OPEN_NODE, OpenNode
from hornbeam.learn.cart.split import GAP
from hornbeam.model.tree import NODE, PAIR
from hornbeam.runtime.arrays import copy_records, with_room

_COUNTS = np.dtype([(name, np.int64) for name in ("n_nodes", "n_pairs", "n_open")])


class Builder(NamedTuple):
    """The arrays of a `Branch` with room to spare, and the open nodes."""

    counts: np.ndarray
    pairs_a_node: int  # The most that one may add.
    nodes: np.ndarray
    values: np.ndarray
    gaps: np.ndarray
    gains: np.ndarray  # Of the splits, less any penalty.
    pairs: np.ndarray
    open_nodes: np.ndarray

    @classmethod
    def empty(cls, n_nodes: int, n_slots: int, pairs_a_node: int) -> "Builder":
        return cls(
            counts=np.zeros(1, _COUNTS),
            pairs_a_node=pairs_a_node,
            nodes=np.empty(n_nodes, NODE),
            values=np.empty((n_nodes, n_slots)),
            gaps=np.empty(n_nodes, GAP),
            gains=np.empty(n_nodes),
            pairs=np.empty(4 * pairs_a_node, PAIR),
            open_nodes=np.empty(64, OPEN_NODE),
        )

    def begin(self, *roots: OpenNode) -> None:
        """The last is searched first."""
        self.counts[0] = len(roots), 0, len(roots)
        for index, root in enumerate(roots):
            self.open_nodes[index] = (index, *root[1:])

    def give_away(self, least_rows: int) -> list[OpenNode]:
        """The open nodes that would come last, with at least a third of the rows, if that many are to spare.

        Their nodes are left blank.
        """
        n_open = self.counts["n_open"][0]
        waiting = list(map(OpenNode._make, self.open_nodes[:n_open].tolist()))
        ends = list(itertools.accumulate(node.n_rows for node in waiting))
        n_given = min(bisect.bisect(ends, ends[-1] // 3) + 1, n_open - 1)
        if not n_given or ends[n_given - 1] < least_rows:
            return []
        for node in waiting[:n_given]:
            self.nodes["column"][node.node] = self.gaps["above"][node.node] = 0
        self.open_nodes[: n_open - n_given] = self.open_nodes[n_given:n_open]
        self.counts["n_open"] = n_open - n_given
        return waiting[:n_given]

    def with_room(self, n_nodes: int, n_pairs: int, n_open: int) -> "Builder":
        """For so many nodes and open nodes, and for one more node's pairs after so many."""
        has_nodes = n_nodes <= len(self.nodes) and n_open <= len(self.open_nodes)
        if has_nodes and n_pairs + self.pairs_a_node <= len(self.pairs):
            return self
        return self._replace(
            nodes=with_room(self.nodes, n_nodes),
            values=with_room(self.values, n_nodes),
            gaps=with_room(self.gaps, n_nodes),
            gains=with_room(self.gains, n_nodes),
            pairs=with_room(self.pairs, n_pairs + self.pairs_a_node),
            open_nodes=with_room(self.open_nodes, n_open),
        )

    def branch(self, n_nodes: int, n_pairs: int, n_gaps: int) -> Branch:
        """A copy of the first so many nodes, pairs and gaps."""
        return Branch(
            copy_records(self.nodes[:n_nodes]),
            self.values[:n_nodes].copy(),
            copy_records(self.pairs[:n_pairs]),
            copy_records(self.gaps[:n_gaps]),
        )
