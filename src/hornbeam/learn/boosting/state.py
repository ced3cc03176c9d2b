"""What the histogram grower's threads share.

Residuals and curvatures are rounded to integers, with some forty bits to spare. Their sums are then exact,
so a histogram is the same in any order, on any number of threads, and when found by subtraction. A cell of a
histogram is two integers: the residuals, and the curvatures with the count of rows in the low bits.
"""

from typing import NamedTuple

import numpy as np

from hornbeam.learn.boosting.bins import Bins
from hornbeam.learn.sorting import RADIX_BITS, SORT_PADDING
from hornbeam.model.tree import NODE, PAIR
from hornbeam.runtime.jit import inline
from hornbeam.runtime.team import new_board

_HISTOGRAM_BYTES = 2**28


class Limits(NamedTuple):
    max_leaves: int
    max_depth: int
    max_features: int
    min_leaf_rows: int
    rarest: int  # The fewest rows that a category needs in a node to choose its side.
    l2: float
    count_bits: int


BUD = np.dtype(
    [
        ("node", np.int64),
        ("depth", np.int64),
        ("histogram", np.int64),  # -1 while it has none.
        ("residual", np.int64),  # Its cell.
        ("packed", np.int64),
        ("floor", np.float64),  # Monotonic constraints keep its children's steps within these.
        ("ceiling", np.float64),
        ("gain", np.float64),  # Of its best split.
        ("column", np.int64),
        ("cut", np.int64),
    ]
)
JOB = np.dtype(
    [
        ("phase", np.int64),
        ("seed", np.int64),
        ("residual_unit", np.float64),
        ("curvature_unit", np.float64),
        ("noise", np.float64),  # The gain that one free parameter finds in noise.
        ("n_nodes", np.int64),
        ("n_pairs", np.int64),
        ("n_free", np.int64),
        ("n_waiting", np.int64),  # Buds in the heap.
        ("splitting", np.int64),  # The node being split, and by which column.
        ("column", np.int64),
        ("n_filling", np.int64),  # How many of `pending` get a histogram: the second gets it by subtraction.
    ]
)


class Scratch(NamedTuple):
    entries: np.ndarray
    spare_entries: np.ndarray
    digits: np.ndarray


class State(NamedTuple):
    bins: Bins
    limits: Limits
    directions: np.ndarray  # By column of the bins.
    board: np.ndarray
    job: np.ndarray
    # By row. Each member of the team keeps one shard of the rows in order by node.
    residuals: np.ndarray
    # Zero for a row that is not in this round's sample, which is routed but not counted.
    curvatures: np.ndarray
    cells: np.ndarray
    gathered: np.ndarray  # In the order of `rows`, as the root's already are. They overwrite the floats.
    rows: np.ndarray
    spare_rows: np.ndarray
    ends: np.ndarray
    spans: np.ndarray  # By shard and node: its stretch of `rows`.
    # Histograms are cumulative over each column's bins.
    histograms: np.ndarray
    tallies: np.ndarray  # By member: a cell for each code of each lane of a group. Zero between uses.
    free: np.ndarray
    pending: np.ndarray  # The two newest buds, the smaller first.
    drawn: np.ndarray  # By pending bud and column: whether it is searched.
    found: np.ndarray  # By column and pending bud: the best gain and cut, as one integer that sorts by gain.
    goes_right: np.ndarray  # By bin, for the split being made.
    scratch: Scratch  # A row of each for each member.
    # The tree.
    heap: np.ndarray
    nodes: np.ndarray
    steps: np.ndarray
    pairs: np.ndarray


def allocate(bins: Bins, limits: Limits, directions: np.ndarray, team_size: int) -> State:
    n_rows, n_columns, n_nodes = bins.words.shape[1], len(bins.columns), 2 * limits.max_leaves - 1
    most_bins, size = int(bins.columns["n_bins"].max(initial=1)), (2 * len(bins.meanings) + 8) // 8 * 8
    n_histograms = max(min(limits.max_leaves + 1, _HISTOGRAM_BYTES // (8 * size)), 3)
    floats = np.zeros((2, n_rows))
    return State(
        bins=bins._replace(words=bins.words.copy())
        if len(bins.stored.zero_bins)
        else bins,  # Scratch, if sparse.
        limits=limits,
        directions=directions[bins.columns["position"]],
        board=new_board(max(team_size, len(bins.groups))),
        job=np.zeros(1, JOB),
        residuals=floats[0],
        curvatures=floats[1],
        cells=np.empty(2 * n_rows, np.int64),
        gathered=floats.view(np.int64).ravel(),
        rows=np.empty(n_rows, np.uint32),
        spare_rows=np.empty(n_rows, np.uint32),
        ends=np.zeros(n_rows, np.uint32),
        spans=np.empty((team_size, n_nodes + 8, 2), np.int64),
        histograms=np.empty((n_histograms, size), np.int64),
        tallies=new_tallies(bins, team_size),
        free=np.empty(n_histograms, np.int64),
        pending=np.zeros(2, BUD),
        drawn=np.ones((2, n_columns), bool),
        found=np.zeros((n_columns, 2), np.int64),
        goes_right=np.empty(most_bins, np.uint8),
        scratch=Scratch(
            np.empty((team_size, most_bins + SORT_PADDING), np.int64),
            np.empty((team_size, most_bins + SORT_PADDING), np.int64),
            np.empty((team_size, 1 << RADIX_BITS), np.uint32),
        ),
        heap=np.zeros(limits.max_leaves + 2, BUD),
        nodes=np.empty(n_nodes, NODE),
        steps=np.empty(n_nodes),
        pairs=np.empty(4 * most_bins, PAIR),
    )


def new_tallies(bins: Bins, team_size: int) -> np.ndarray:
    bits = int(bins.groups["bits"][bins.groups["n_lanes"] > 0].max(initial=8))
    return np.zeros((team_size, lane_start(64 // bits, bits)), np.int64)


@inline
def lane_start(lane: int, bits: int) -> int:
    """Among the tallies. The gap keeps the lanes' commonest codes from competing for one set of the cache."""
    return lane * ((2 << bits) + 8)


@inline
def span_of(state: State, shard: int, node: int) -> slice:
    return slice(state.spans[shard, node, 0], state.spans[shard, node, 1])


@inline
def count_in(state: State, packed: int) -> int:
    return packed & ((1 << state.limits.count_bits) - 1)


@inline
def curvature_in(state: State, packed: int) -> float:
    return (packed >> state.limits.count_bits) * state.job[0].curvature_unit
