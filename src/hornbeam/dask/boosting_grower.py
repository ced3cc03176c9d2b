"""Growing one boosted tree on the driver, by the local grower's steps, from the workers' histograms.

Best-first growth needs one histogram at a time, and a round trip for each would take longer than the rows.
So when it lacks one, it also tries the splits of the other open nodes that may still get their turn.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hornbeam.dask.boosting_shard import SPLIT
from hornbeam.dask.shards import Call, Shards
from hornbeam.learn.boosting.draft import Draft
from hornbeam.learn.boosting.histogram.bins import Bins
from hornbeam.learn.boosting.histogram.column_search import NO_GAINS, search_columns
from hornbeam.learn.boosting.histogram.grower import copy_draft
from hornbeam.learn.boosting.histogram.open_nodes import (
    begin_tree,
    make_leaf,
    open_pending,
    queue_pending,
    take_histogram,
)
from hornbeam.learn.boosting.histogram.splitting import split, split_best, with_room_for_a_split
from hornbeam.learn.boosting.histogram.sums import Totals
from hornbeam.learn.boosting.histogram.workspace import Interactions, Limits, Workspace, allocate
from hornbeam.learn.settings import MAX_BOOSTED_ROWS
from hornbeam.runtime.jit import inline, kernel
from hornbeam.runtime.reference import by_reference


class TriedSplit(NamedTuple):
    left_span: int
    smaller_histogram: np.ndarray


class ClusterGrower:
    def __init__(
        self, workers: Shards, bins: Bins, limits: Limits, interactions: Interactions, directions: np.ndarray
    ) -> None:
        self._workers = workers
        self._work = allocate(bins, limits, interactions, directions, 1)
        self._most_tried = max(workers.budget // self._work.histograms[0].nbytes, 1)
        self._dither = limits.count_bits > MAX_BOOSTED_ROWS.bit_length()
        self.spans = np.zeros(len(self._work.nodes), np.int64)
        """By node: where the workers keep its rows."""

    def grow(self, seed: int, totals: Totals) -> Draft:
        """A tree on the derivatives that the workers hold, which add up to these totals."""
        self._open_root(seed, totals)
        growth = self._work.growth[0]
        tried: dict[int, TriedSplit] = {}
        while growth["n_waiting"] and (n_nodes := int(growth["n_nodes"])) < len(self._work.nodes):
            self._work = work = with_room_for_a_split(self._work)
            best = work.heap[0]
            if best["histogram"] < 0:  # It was dropped to save memory.
                (found,) = self._workers.ask([self._histograms([self.spans[best["node"]]])])
                _restore_histogram(work, found[0].copy())
            if best["node"] not in tried:
                tried |= self._try_splits((len(work.nodes) - n_nodes) // 2, tried)
            left_span, histogram = tried.pop(best["node"])
            self.spans[n_nodes : n_nodes + 2] = left_span, left_span + 1
            _split_best(work)
            _search_pending(work, histogram)
        return copy_draft(self._work)

    def _open_root(self, seed: int, totals: Totals) -> None:
        work = self._work
        _begin_tree(work, seed, totals)
        rounding = Call("round_sums", (work.growth.copy(), work.limits.count_bits, self._dither))
        root, found = self._workers.ask([Call("root"), self._histograms([0])], [rounding, Call("begin_tree")])
        work.pending[["gradient", "packed"]][0] = tuple(root)
        _search_pending(work, found[0].copy())
        self._n_spans = 1

    def _try_splits(self, n_to_come: int, tried: dict[int, TriedSplit]) -> dict[int, TriedSplit]:
        work = self._work
        waiting = work.heap[: work.growth["n_waiting"][0]]
        likely = np.lexsort((waiting["node"], -waiting["gain"]))[:n_to_come].tolist()
        chosen = [i for i in likely if waiting["histogram"][i] >= 0 and waiting["node"][i] not in tried]
        chosen = chosen[: max(self._most_tried - len(tried), 1)]
        splits = np.empty(len(chosen), SPLIT)
        splits["span"] = self.spans[waiting["node"][chosen]]
        splits["column"] = waiting["column"][chosen]
        splits["left_span"] = self._n_spans + 2 * np.arange(len(chosen))
        self._n_spans += 2 * len(chosen)
        goes_right = np.zeros((len(chosen), len(work.goes_right)), np.uint8)
        smaller_sides = [_preview(work, i, sides) for i, sides in zip(chosen, goes_right, strict=True)]
        question = self._histograms(splits["left_span"] + smaller_sides)
        (found,) = self._workers.ask([question], [Call("split", (splits, goes_right))])
        answers = map(TriedSplit, splits["left_span"].tolist(), map(np.array, found))
        return dict(zip(waiting["node"][chosen].tolist(), answers, strict=True))

    def _histograms(self, spans: ArrayLike) -> Call:
        return Call("histograms", (np.array(spans, np.int64), self._work.tree_fields.copy()))


@kernel
def _begin_tree(workspace: Workspace, seed: int, totals: Totals) -> None:
    begin_tree(by_reference(workspace), seed, totals)


@kernel
def _search_pending(workspace: Workspace, first_histogram: np.ndarray) -> None:
    work = by_reference(workspace)
    if open_pending(work):
        _load(work, work.pending[0].histogram, first_histogram)
        search_columns(work, 0, len(work.bins.columns), 0, NO_GAINS)
    queue_pending(work)


@kernel
def _restore_histogram(workspace: Workspace, histogram: np.ndarray) -> None:
    work = by_reference(workspace)
    work.heap[0].histogram = take_histogram(work)
    _load(work, work.heap[0].histogram, histogram)


@inline
def _load(work: Workspace, index: int, histogram: np.ndarray) -> None:
    own = work.histograms[index]
    for at in range(len(histogram)):
        own[at] = histogram[at]
    for column in range(len(work.tree_columns)):
        work.kept_columns[0, index, column] = work.tree_columns[column]


@kernel
def _split_best(workspace: Workspace) -> None:
    split_best(by_reference(workspace))


@kernel
def _preview(workspace: Workspace, index: int, goes_right: np.ndarray) -> int:
    """Split a node of the heap, note where each bin goes, and take the split back. Returns the smaller side."""
    work = by_reference(workspace)
    growth = work.growth[0]
    node = work.heap[index]
    n_nodes = growth.n_nodes
    n_pairs = growth.n_pairs
    split(work, node)
    for bin in range(work.bins.columns[node.column].n_bins):
        goes_right[bin] = work.goes_right[bin]
    make_leaf(work, node.node)
    growth.n_nodes = n_nodes
    growth.n_pairs = n_pairs
    return work.pending[0].node - n_nodes
