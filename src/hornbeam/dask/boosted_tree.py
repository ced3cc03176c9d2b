"""Growing one boosted tree on the driver, by the local grower's steps, from the workers' histograms.

Best-first growth needs one histogram at a time, and a round trip for each would take longer than the rows.
So when it lacks one, it also asks for those of the other buds that may still get their turn.
"""

import numpy as np

from hornbeam.dask.boosted_share import SPLIT
from hornbeam.dask.shares import Call, Shares
from hornbeam.learn.boosting.bins import Bins
from hornbeam.learn.boosting.buds import (
    begin_tree,
    clear_split,
    copy_tree,
    finish_tree,
    open_pending,
    queue_pending,
    take_histogram,
)
from hornbeam.learn.boosting.gradient import MAX_ROWS
from hornbeam.learn.boosting.splits import split, split_best, with_room_for_a_split
from hornbeam.learn.boosting.state import Limits, State, allocate
from hornbeam.learn.boosting.tasks import search_group
from hornbeam.model.tree import Tree
from hornbeam.runtime.jit import inline, kernel_of_one_signature
from hornbeam.runtime.reference import by_reference

Tried = dict[int, tuple[int, np.ndarray]]
"""By node: its left child's place, and its smaller child's histogram."""


class ClusterGrower:
    def __init__(self, shares: Shares, bins: Bins, limits: Limits, directions: np.ndarray) -> None:
        self._shares, self._state = shares, allocate(bins, limits, directions, 1)
        self._most_tried = max(shares.budget // self._state.histograms[0].nbytes, 1)
        self._dither = limits.count_bits > MAX_ROWS.bit_length()
        self.places = np.zeros(len(self._state.nodes), np.int64)
        """Where the workers keep each node's rows."""

    def grow(self, seed: int, measures: list[float]) -> Tree:
        """A tree of Newton steps, on the derivatives that the shares hold and have measured."""
        state = self._state
        _begin(state, seed, *measures)
        rounding = Call("round_cells", (state.job.copy(), state.limits.count_bits, self._dither))
        root, (histogram,) = self._shares.ask([Call("root"), _histograms([0])], [rounding, Call("plant")])
        state.pending[["residual", "packed"]][0] = tuple(root)
        _search(state, 1, histogram.copy())
        self._n_places, job = 1, state.job[0]
        tried: Tried = {}
        while job["n_waiting"] and (n_nodes := int(job["n_nodes"])) < len(state.nodes):
            self._state = state = with_room_for_a_split(state)
            best = state.heap[0]
            if best["histogram"] < 0:  # It was dropped to save memory.
                _restore(state, self._shares.ask([_histograms([self.places[best["node"]]])])[0][0].copy())
            if best["node"] not in tried:
                tried |= self._try_splits((len(state.nodes) - n_nodes) // 2, tried)
            left, histogram = tried.pop(best["node"])
            self.places[n_nodes : n_nodes + 2] = left, left + 1
            _split_best(state)
            _search(state, 2, histogram)
        _finish(state)
        return copy_tree(state)

    def _try_splits(self, n_to_come: int, tried: Tried) -> Tried:
        state = self._state
        buds = state.heap[: state.job["n_waiting"][0]]
        likely = np.lexsort((buds["node"], -buds["gain"]))[:n_to_come]
        chosen = [i for i in likely.tolist() if buds["histogram"][i] >= 0 and buds["node"][i] not in tried]
        chosen = chosen[: max(self._most_tried - len(tried), 1)]
        splits = np.empty(len(chosen), SPLIT)
        goes_right = np.zeros((len(chosen), len(state.goes_right)), np.uint8)
        splits["place"], splits["column"] = self.places[buds["node"][chosen]], buds["column"][chosen]
        splits["left"] = self._n_places + 2 * np.arange(len(chosen))
        self._n_places += 2 * len(chosen)
        smaller = [_preview(state, index, sides) for index, sides in zip(chosen, goes_right, strict=True)]
        (found,) = self._shares.ask(
            [_histograms(splits["left"] + smaller)], [Call("split", (splits, goes_right))]
        )
        answers = zip(splits["left"].tolist(), map(np.array, found), strict=True)
        return dict(zip(buds["node"][chosen].tolist(), answers, strict=True))


def _histograms(places: object) -> Call:
    return Call("histograms", (np.array(places, np.int64),))


@kernel_of_one_signature
def _begin(fields: State, seed: int, size: float, square: float, total: float) -> None:
    begin_tree(by_reference(fields), seed, size, square, total)


@kernel_of_one_signature
def _search(fields: State, n_pending: int, sums: np.ndarray) -> None:
    """Search the pending buds, given the first one's histogram."""
    state = by_reference(fields)
    any_open = open_pending(state, n_pending)
    _load(state, state.pending[0].histogram, sums)
    for group in range(len(state.bins.groups) * any_open):
        search_group(state, group, 0)
    queue_pending(state, any_open)


@kernel_of_one_signature
def _restore(fields: State, sums: np.ndarray) -> None:
    state = by_reference(fields)
    state.heap[0].histogram = take_histogram(state)
    _load(state, state.heap[0].histogram, sums)


@inline
def _load(state: State, index: int, sums: np.ndarray) -> None:
    histogram = state.histograms[index]
    for at in range(len(sums)):
        histogram[at] = sums[at]


@kernel_of_one_signature
def _split_best(fields: State) -> None:
    split_best(by_reference(fields))


@kernel_of_one_signature
def _preview(fields: State, index: int, goes_right: np.ndarray) -> int:
    """Split a waiting bud, note where each bin goes, and take the split back. Returns the smaller child's slot."""
    state = by_reference(fields)
    job, bud = state.job[0], state.heap[index]
    n_nodes, n_pairs = job.n_nodes, job.n_pairs
    split(state, bud)
    for bin in range(state.bins.columns[bud.column].n_bins):
        goes_right[bin] = state.goes_right[bin]
    clear_split(state.nodes[bud.node])
    job.n_nodes, job.n_pairs = n_nodes, n_pairs
    return state.pending[0].node - n_nodes


@kernel_of_one_signature
def _finish(fields: State) -> None:
    finish_tree(by_reference(fields))
