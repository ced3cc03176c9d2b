"""What the kernels read and where they work."""

from typing import NamedTuple

import numpy as np

from hornbeam.data.keys import Keys
from hornbeam.learn.sorting import RADIX_BITS, SORT_PADDING
from hornbeam.runtime.arrays import aligned
from hornbeam.runtime.jit import inline

SQUARES, LOGS, ABSOLUTE = range(3)
"""Families of criteria: Gini and squared error; entropy and Poisson; absolute error."""

ROWS, WEIGHT, EXCESS, RISE = range(4)
"""The parts of a tally."""

LANES = 8
_MAX_PLANE_CELLS = 2**18


class Rules(NamedTuple):
    """How to grow, with every parameter resolved to a plain number."""

    family: int
    random_cuts: bool
    one_vs_rest: bool
    monotonic: bool
    plain: bool  # Gini or squared error, and any cut is allowed.
    max_features: int
    max_depth: int
    max_leaves: int  # If set, growth is best-first.
    min_split_rows: int
    min_leaf_rows: int
    min_leaf_weight: float
    min_gain: float
    category_penalty: float
    keep_samples: bool  # Whether each leaf draws one of its rows' targets.
    l2: float  # For boosting: a leaf is its weighted sum over its weight plus this.


class Problem(NamedTuple):
    """One tree's task. Threads share it, and each writes only its own stretch of the sample."""

    keys: Keys
    rules: Rules
    columns: np.ndarray  # Those that may be split on.
    directions: np.ndarray  # By column: 1 if predictions must rise with it, -1 if fall, or 0.
    n_outputs: int
    n_classes: int  # Over all outputs; 0 for regression.
    y_ranks: np.ndarray  # By row of the table and output, for absolute error only.
    # The `sample.Sample` of the whole tree.
    rows: np.ndarray  # Ascending or descending within each node.
    weights: np.ndarray
    y: np.ndarray  # Output after output.


FOCUS = np.dtype(
    [
        # The node.
        ("start", np.int64),
        ("n_rows", np.int64),
        ("weight", np.float64),
        ("cost", np.float64),  # This and the gains are in the scan's own unit...
        ("unit", np.float64),  # ...which is this much weighted impurity.
        ("tie", np.float64),  # Gains closer than this are equal, but for rounding.
        ("mean", np.float64),
        ("reach_up", np.float64),  # From the mean to the greatest target, and to the least.
        ("reach_down", np.float64),
        ("n_slots", np.int64),  # Of a wide node; else 0.
        ("width", np.int64),  # The same, rounded up to whole quads.
        ("floor", np.float64),  # Monotonic constraints keep the children's values within these.
        ("ceiling", np.float64),
        # The column being searched.
        ("direction", np.int64),
        ("terms", np.float64),  # A running sum, for entropy.
        ("bar", np.float64),
        ("leading", np.int64),  # Whether this column holds the best cut.
        # The best cut so far.
        ("gain", np.float64),
        ("column", np.int64),
        ("lane", np.int64),  # The column's, while the batch holds its keys; else -1.
        ("cut", np.int64),  # Keys up to this go left.
        ("missing_left", np.int64),
        ("left_weight", np.float64),
        ("between", np.float64),  # Half way between the children's values.
        ("threshold", np.float64),  # If drawn at random.
        ("n_chosen", np.int64),  # If the column is categorical.
    ]
)


BATCH = np.dtype(
    [
        # By lane: its column, and where that is packed.
        ("positions", np.int64, LANES),
        ("starts", np.int64, LANES),
        ("first_levels", np.int64, LANES),
        ("shifts", np.int32, LANES),
        ("masks", np.int32, LANES),
        ("directions", np.float64, LANES),
        # The least and greatest keys in the node that are not MISSING.
        ("lows", np.int32, LANES),
        ("highs", np.int32, LANES),
        # For random cuts.
        ("thresholds", np.float64, LANES),
        ("drawn", np.int32, 2 * LANES),  # The keys of these cuts, and then those of "is missing".
        ("gains", np.float64, LANES),  # The best that was tried.
        # Sets of lanes, a bit for each.
        ("categorical", np.int64),
        ("varied", np.int64),
        ("with_missing", np.int64),
        ("tried", np.int64),  # Their cuts were tried together.
        ("filled", np.int64),  # Their rows were added into buckets...
        ("coarse", np.int64),  # ...which hold several keys each.
        ("ranked", np.int64),  # Whether a bucket is a rank among the node's keys.
        ("n_buckets", np.int64),  # One more, after these, holds the missing values.
        ("n_planes", np.int64),
        ("n_tried", np.int64),  # Cuts.
    ]
)


class Medians(NamedTuple):
    """For absolute error: the node's rows in order of each output, as a linked list."""

    places: np.ndarray
    targets: np.ndarray
    weights: np.ndarray
    before: np.ndarray
    after: np.ndarray
    costs: np.ndarray  # By cut: the children's cost together, and each one's median.
    left: np.ndarray
    right: np.ndarray
    entries: np.ndarray


class Workspace(NamedTuple):
    """One thread's scratch arrays. Arrays by row follow the order of the node's rows."""

    focus: np.ndarray
    batch: np.ndarray
    excess: np.ndarray  # By output and row.
    keys: np.ndarray  # By row, in one column.
    # By slot.
    shares: np.ndarray  # By class, as is the next.
    slot_of: np.ndarray
    means: np.ndarray
    reaches: np.ndarray  # Up and down.
    left: np.ndarray  # The sums on the left of a cut; for a batch, an octet of each.
    by_slot: np.ndarray  # What the step at hand needs to note.
    # A batch. Each of these holds octets.
    batch_keys: np.ndarray  # By row.
    buckets: np.ndarray  # By row.
    cells: np.ndarray  # By bucket and part of a tally.
    planes: np.ndarray  # By bucket and slot. For outputs, the excesses are followed by the rises.
    # By cut: its gain; twice its key or bucket, plus 1 if missing values go left; and its sums.
    tried: np.ndarray
    # Items.
    first_row: int  # Items below this are groups.
    tallies: np.ndarray  # A quad for each item.
    sums: np.ndarray  # By group and slot.
    listed: np.ndarray  # By item less `first_row`: which row it is.
    entries: np.ndarray
    spare_entries: np.ndarray
    digits: np.ndarray  # For the radix sort.
    marks: np.ndarray  # By group or key: what the step at hand needs to note.
    promising: np.ndarray  # By bucket: the lanes in which it may hold a better cut.
    # Categories.
    group_of: np.ndarray  # By key; -1 between uses.
    key_of: np.ndarray  # By group.
    scores: np.ndarray
    chosen: np.ndarray  # The best subset so far, as entries whose item is the side.
    # Columns.
    shuffled: np.ndarray
    swaps: np.ndarray
    constant: np.ndarray  # A stretch of rows in which each was found constant.
    places: np.ndarray  # For a sparse table: each row's place in the node.
    medians: Medians


@inline
def most_buckets(n_rows: int) -> int:
    """A batch's buckets fit the nearest cache, unless the node is so large that their bounds would be loose."""
    return min(max(n_rows >> 7, 256), 1024)


def allocate(problem: Problem, n_rows: int, n_bins: int = 0) -> Workspace:
    """Room for nodes of up to `n_rows` rows. What a fit never touches takes no memory."""
    columns, n_outputs = problem.keys.columns, problem.n_outputs
    n_categories = int((columns["n_keys"] * columns["categorical"]).max()) + 1
    n_groups = max(min(n_categories, n_rows + 1), n_bins, most_buckets(n_rows)) + 2
    n_entries = n_rows + n_groups + SORT_PADDING
    n_buckets = most_buckets(n_rows) + 1
    wide = n_outputs > 1 or problem.n_classes > 2
    width = (max(problem.n_classes, n_outputs) + 3) // 4 * 4
    n_planes = (problem.n_classes or 2 * n_outputs) * wide
    sorted_rows = n_rows + 2 if problem.rules.family == ABSOLUTE else 0
    return Workspace(
        focus=np.zeros(1, FOCUS),
        batch=aligned(BATCH.itemsize, np.uint8).view(BATCH),
        excess=aligned(n_rows * n_outputs + LANES),
        keys=aligned(n_rows + LANES, np.uint32),
        shares=np.zeros(width + LANES),
        slot_of=np.empty(width, np.uint32),
        means=np.empty(width),
        reaches=np.empty((width, 2)),
        left=aligned(LANES * width),
        by_slot=np.empty(width),
        batch_keys=aligned(LANES * (n_rows + LANES), np.int32),
        buckets=aligned(LANES * n_rows, np.int16),
        cells=aligned(LANES * 4 * n_buckets),
        planes=aligned(LANES * min(n_planes * n_buckets, max(_MAX_PLANE_CELLS, 8 * n_planes))),
        tried=aligned(LANES * 4 * 2 * n_buckets),
        first_row=n_groups,
        tallies=aligned(4 * (n_groups + n_rows)),
        sums=aligned(n_groups * width * wide),
        listed=np.empty(n_rows + 1, np.uint32),
        entries=np.empty(n_entries, np.int64),
        spare_entries=np.empty(n_entries, np.int64),
        digits=np.empty(1 << RADIX_BITS, np.uint32),
        marks=np.empty(max(n_groups, n_categories), np.uint32),
        promising=np.empty(n_buckets, np.uint8),
        group_of=np.full(n_categories, -1, np.int32),
        key_of=np.empty(n_groups, np.uint32),
        scores=np.empty(n_groups),
        chosen=np.empty(n_groups + SORT_PADDING, np.int64),
        shuffled=np.arange(len(columns)),
        swaps=np.empty(len(columns), np.int64),
        constant=np.zeros((len(columns), 2), np.int64),
        places=np.zeros(problem.keys.n_rows if problem.keys.zero_key >= 0 else 0, np.uint32),
        medians=Medians(
            places=np.empty((n_outputs, sorted_rows), np.uint32),
            targets=np.empty((n_outputs, sorted_rows)),
            weights=np.empty((n_outputs, sorted_rows)),
            before=np.empty(sorted_rows, np.uint32),
            after=np.empty(sorted_rows, np.uint32),
            costs=np.empty(sorted_rows),
            left=np.empty(sorted_rows),
            right=np.empty(sorted_rows),
            entries=np.empty(sorted_rows + SORT_PADDING, np.int64),
        ),
    )
