"""All that the histogram grower's threads share. Python allocates it once, for any number of trees."""

from typing import NamedTuple

import numpy as np

from hornbeam.learn.boosting.histogram.bins import Bins, is_sparse
from hornbeam.learn.boosting.histogram.sums import Sums, Totals, as_float
from hornbeam.learn.sorting import RADIX_BITS, SORT_PADDING
from hornbeam.model.tree import NODE, PAIR
from hornbeam.runtime.arrays import aligned
from hornbeam.runtime.jit import Record, inline, signed, unsigned
from hornbeam.runtime.row_passes import count_blocks
from hornbeam.runtime.team import new_board

_HISTOGRAM_BYTES = 2**28
# With more rows, it costs less to add up the shards' histograms than to read each other's rows.
_TABLE_ROWS_PER_BIN = 4
_NODE_ROWS_PER_BIN = 0.5
# The sums of more rows outgrow the cache. Then even one thread fills by shard, and for several groups at a time.
_CACHED_SUMS = 200_000
_GROUPS_AT_A_TIME = 4
_COLUMN_COST = 100  # Of filling and searching one, in bins, beyond that of its bins.
# Bins between those of two members. A core reads this far ahead, and would take the other's from its cache.
_GAP = 256

_SPLIT_FIELDS = [("gain", np.float64), ("cut", np.int64), ("missing_left", bool), ("from_top", bool)]
SPLIT_INFO = np.dtype(_SPLIT_FIELDS, align=True)
"""A `search.SplitInfo`, stored."""

OPEN_NODE = np.dtype(
    [
        ("node", np.int64),
        ("depth", np.int64),
        ("histogram", np.int64),  # Which of the workspace's it has, or -1.
        ("gradient", np.int64),  # The `Sums` of its rows.
        ("packed", np.int64),
        ("lower", np.float64),  # Monotonic constraints keep its children's steps within these.
        ("upper", np.float64),
        ("column", np.int64),  # Its best split.
        *_SPLIT_FIELDS,
    ],
    align=True,
)
GROWTH = np.dtype(
    [
        ("seed", np.int64),
        ("gradient_unit", np.float64),
        ("hessian_unit", np.float64),
        ("noise", np.float64),  # The gain that one free parameter finds in noise.
        ("n_nodes", np.int64),
        ("n_pairs", np.int64),
        ("n_free", np.int64),  # Histograms.
        ("n_waiting", np.int64),  # Open nodes in the heap.
        ("n_pending", np.int64),  # 1 or 2. The second gets its histogram by subtraction.
        ("by_shard", np.int64),  # Whether each shard fills a histogram of its own rows of the first.
        ("split_node", np.int64),  # The node being split, and by which column.
        ("split_column", np.int64),
    ]
)
"""How far the tree has come."""


class Limits(NamedTuple):
    """The settings, as numbers for this table. Hessians and gains are in the loss's units."""

    max_leaves: int
    max_depth: int
    min_leaf_rows: int
    min_leaf_hessian: float
    min_category_rows: int  # That a category needs in a node to choose its side.
    min_gain: float
    l1: float
    l2: float
    columns_per_tree: int
    columns_per_node: int
    count_bits: int  # In `Sums.packed`.
    cuts_per_column: int = 0  # How many a node tries, at random, as extra trees do. 0 is all of them.


class Interactions(NamedTuple):
    """Sets of columns. Those tested on the way to a leaf must all lie in one set. With no sets, any may."""

    starts: np.ndarray  # Of each set, in `members`.
    members: np.ndarray
    max_columns: int  # On the way to a leaf.


NO_INTERACTIONS = Interactions(np.zeros(1, np.int64), np.empty(0, np.int64), 0)


class SortSpace(NamedTuple):
    entries: np.ndarray
    spare_entries: np.ndarray
    digits: np.ndarray


class Workspace(NamedTuple):
    """Here a column is an index into `bins.columns`, not a position in the table."""

    bins: Bins
    limits: Limits
    interactions: Interactions
    directions: np.ndarray  # By column.
    board: np.ndarray  # Where the team finds its tasks.
    growth: np.ndarray  # One record.

    # By row of the table. The rows are divided into one shard for each member of the team.
    gradients: np.ndarray
    hessians: np.ndarray  # Zero for a row outside this round's sample, which is routed but not counted.
    leaves: np.ndarray

    # By row of the bins, in which copies may be merged.
    row_sums: np.ndarray  # The gradients and hessians as integers.
    rows: np.ndarray  # Within each shard, in order by node.
    spare_rows: np.ndarray
    spans: np.ndarray  # By shard and node: its start and stop in `rows`.
    shard_sums: np.ndarray
    block_totals: np.ndarray

    # Searching. The columns are divided into one run for each member.
    run_starts: np.ndarray
    shard_histograms: np.ndarray
    fewest_by_shard: int  # The rows that a node needs for those to be used.
    histograms: np.ndarray
    free_histograms: np.ndarray
    code_sums: np.ndarray  # By member and group in hand: sums for each code of each field. Zero between uses.
    pending: np.ndarray  # The two newest open nodes, the smaller first.
    heap: np.ndarray
    tree_columns: np.ndarray  # By column: whether this tree may use it.
    tree_fields: np.ndarray  # By group: a bit for each field that holds such a column.
    node_columns: np.ndarray  # By pending node and column: whether it is searched.
    kept_columns: np.ndarray  # By member, histogram and column: whether it is in the tree, and not spent.
    standing: np.ndarray  # By column: what `interactions` say of it, for the node in hand.
    best_splits: np.ndarray  # By column and pending node.
    goes_right: np.ndarray  # By bin, for the split being made.
    sort_space: SortSpace  # A row of each array for each member.
    log_factorials: np.ndarray  # Up to the most bins in a column.

    # The tree, by node.
    nodes: np.ndarray
    parents: np.ndarray
    split_columns: np.ndarray
    steps: np.ndarray
    gains: np.ndarray
    pairs: np.ndarray


def allocate(
    bins: Bins, limits: Limits, interactions: Interactions, directions: np.ndarray, team_size: int
) -> Workspace:
    n_rows = bins.words.shape[1]
    n_table_rows = len(bins.copies.merged_rows) or n_rows
    n_columns = len(bins.columns)
    n_nodes = 2 * limits.max_leaves - 1
    most_bins = int(bins.columns["n_bins"].max(initial=1))
    groups_at_a_time = _GROUPS_AT_A_TIME if n_rows > _CACHED_SUMS and len(bins.groups) > 1 else 1
    fewest_by_shard = n_table_rows + 1
    may_fill_by_shard = not is_sparse(bins) and (team_size > 1 or groups_at_a_time > 1)
    if may_fill_by_shard and n_rows >= _TABLE_ROWS_PER_BIN * len(bins.meanings):
        fewest_by_shard = int(_NODE_ROWS_PER_BIN * len(bins.meanings) * n_table_rows / n_rows)
    run_starts = _divide_columns(bins, team_size)
    if team_size > 1 and not is_sparse(bins):
        bins = _with_gaps(bins, run_starts[1:])
    histogram_size = 2 * max(len(bins.meanings), 1)
    n_histograms = max(min(limits.max_leaves + 1, _HISTOGRAM_BYTES // (8 * histogram_size)), 3)
    return Workspace(
        bins=bins._replace(words=bins.words.copy()) if is_sparse(bins) else bins,
        limits=limits,
        interactions=interactions,
        directions=directions[bins.columns["position"]],
        board=new_board(team_size),
        growth=np.zeros(1, GROWTH),
        gradients=np.zeros(n_table_rows),
        hessians=np.zeros(n_table_rows),
        row_sums=np.empty(2 * n_rows, np.int64),
        rows=np.empty(n_rows, np.uint32),
        spare_rows=np.empty(n_rows, np.uint32),
        leaves=np.zeros(n_table_rows, np.uint32),
        spans=np.empty((team_size, n_nodes + 8, 2), np.int64),  # Padded, so that shards share no cache line.
        shard_sums=np.empty(2 * team_size, np.int64),
        block_totals=np.empty((count_blocks(n_table_rows), len(Totals._fields))),
        run_starts=run_starts,
        shard_histograms=_aligned_rows(team_size if n_table_rows >= fewest_by_shard else 0, histogram_size),
        fewest_by_shard=fewest_by_shard,
        histograms=_aligned_rows(n_histograms, histogram_size),
        free_histograms=np.empty(n_histograms, np.int64),
        code_sums=new_code_sums(bins, team_size * groups_at_a_time).reshape(team_size, groups_at_a_time, -1),
        pending=np.zeros(2, OPEN_NODE),
        heap=np.zeros(limits.max_leaves + 2, OPEN_NODE),
        tree_columns=np.empty(n_columns, bool),
        tree_fields=np.empty(len(bins.groups), np.int64),
        node_columns=np.empty((2, n_columns), bool),
        kept_columns=np.empty((team_size, n_histograms, n_columns), bool),
        standing=np.empty(n_columns, np.uint8),
        best_splits=np.zeros((n_columns, 2), SPLIT_INFO),
        goes_right=np.empty(most_bins, np.uint8),
        sort_space=SortSpace(
            np.empty((team_size, most_bins + SORT_PADDING), np.int64),
            np.empty((team_size, most_bins + SORT_PADDING), np.int64),
            np.empty((team_size, 1 << RADIX_BITS), np.uint32),
        ),
        log_factorials=np.log(np.arange(most_bins + 2).clip(1)).cumsum(),
        nodes=np.empty(n_nodes, NODE),
        parents=np.empty(n_nodes, np.int64),
        split_columns=np.empty(n_nodes, np.int64),
        steps=np.empty(n_nodes),
        gains=np.empty(n_nodes),
        pairs=np.empty(4 * most_bins, PAIR),
    )


def _divide_columns(bins: Bins, n_runs: int) -> np.ndarray:
    """Where runs of about equal cost start, and the last one stops. None divides a field, or a sparse group."""
    columns = bins.columns
    if n_runs == 1:
        return np.array([0, len(columns)])
    if is_sparse(bins):
        field_stops = bins.groups["first_column"] + bins.groups["n_columns"]
    else:
        field_stops = 1 + np.flatnonzero(columns["shift"] % bins.groups["bits"][columns["group"]] == 0)
    places = np.append(0, field_stops)
    costs = np.append(0, np.cumsum(columns["n_bins"] + _COLUMN_COST))[places]
    wanted = np.linspace(0, costs[-1], n_runs + 1)
    return places[np.abs(costs - wanted[:, None]).argmin(axis=1)]


def _with_gaps(bins: Bins, run_stops: np.ndarray) -> Bins:
    """Leave unused bins after each run of columns."""
    columns = bins.columns.copy()
    places = np.append(columns["first_bin"], len(bins.meanings))[run_stops]
    columns["first_bin"] += _GAP * np.searchsorted(run_stops, np.arange(len(columns)), "right")
    return bins._replace(columns=columns, meanings=np.insert(bins.meanings, places.repeat(_GAP), np.nan))


def _aligned_rows(n_rows: int, size: int) -> np.ndarray:
    """A matrix of zeros, whose rows are whole cache lines."""
    size += -size % 8
    return aligned(n_rows * size, np.int64, np.zeros).reshape(n_rows, size)


def new_code_sums(bins: Bins, n_copies: int) -> np.ndarray:
    bits = int(bins.groups["bits"][bins.groups["n_fields"] > 0].max(initial=8))
    return _aligned_rows(n_copies, 2 * (field_start(64 // bits, bits) + _GAP))


@inline
def field_start(field: int, bits: int) -> int:
    """Among the code sums. A gap of zeros before each keeps their commonest codes out of one set of the cache."""
    return 4 + field * ((1 << bits) + 4)


@inline
def span_of(work: Workspace, shard: int, node: int) -> slice:
    return slice(work.spans[shard, node, 0], work.spans[shard, node, 1])


@inline
def bins_of(work: Workspace, column: int) -> slice:
    """A column's part of a histogram."""
    return bins_of_run(work, column, column + 1)


@inline
def bins_of_run(work: Workspace, first: int, stop: int) -> slice:
    columns = work.bins.columns
    last = columns[unsigned(stop - 1)]
    return slice(2 * columns[unsigned(first)].first_bin, 2 * (last.first_bin + last.n_bins))


@inline
def sums_of(node: Record) -> Sums:
    return Sums(node.gradient, node.packed)


@inline
def count_in(work: Workspace, sums: Sums) -> int:
    return sums.packed & ((1 << work.limits.count_bits) - 1)


@inline
def gradient_in(work: Workspace, sums: Sums) -> float:
    return as_float(sums.gradient) * work.growth[0].gradient_unit


@inline
def hessian_units(work: Workspace, sums: Sums) -> int:
    return signed(unsigned(sums.packed) >> unsigned(work.limits.count_bits))


@inline
def hessian_in(work: Workspace, sums: Sums) -> float:
    return as_float(hessian_units(work, sums)) * work.growth[0].hessian_unit
