"""The memory in which one thread searches a node."""

import math
from typing import NamedTuple

import numpy as np

from hornbeam.learn.cart.problem import Problem
from hornbeam.learn.sorting import RADIX_BITS, SORT_PADDING
from hornbeam.runtime.arrays import aligned
from hornbeam.runtime.jit import inline

COUNT, WEIGHT, RESIDUAL, POSITIVE = range(4)
"""The four stats."""

LANES = 8
NO_SPLIT = 1  # The place in `Workspace.best` of a record that says so.
KEEPER = 1  # The place in `Workspace.summary` of the node whose buckets were kept: see `subtraction`.
_MOST_BUCKETS = 2**13
_MOST_KEPT = 2**22  # Sums, in all batches.
_MAX_SLOT_SUMS = 2**18  # In one lane's buckets.


def record_type(fields: type) -> np.dtype:
    """The NumPy record that a class describes. Kernels read and write its fields as attributes."""
    return np.dtype(list(fields.__annotations__.items()))


class Summary:
    """The node that is being searched."""

    start: int  # Of its stretch of the sample.
    n_rows: int
    n_repeats: int  # How many more rows these stand for: see `repeats`.
    weight: float
    cost: float  # This and the gains are in the search's own unit...
    unit: float  # ...which is this much weighted impurity.
    tie: float  # Gains closer than this are equal, but for rounding.
    mean: float
    origin: float  # A target's residual is its distance from this, less...
    centre: float  # ...this. Of two classes, the origin is the first, and the distance 0 or 1.
    reach_up: float  # From the mean to the greatest target...
    reach_down: float  # ...and to the least.
    n_slots: int
    padded_slots: int  # The same, rounded up to whole quads.
    lower: float  # Monotonic constraints keep the children's values within these.
    upper: float
    by_rows: int  # Whether cuts are costed from the rows themselves, because sums cannot tell.
    keeps: int  # Whether its buckets are kept for an heir...
    inherits: int  # ...or it is an heir.
    n_batches: int  # Searched so far.


class Family:
    """The children of the node that was searched last, if they may inherit buckets."""

    start: int
    n_rows: int
    n_batches: int  # Of `Workspace.kept_batches`.
    n_kept: int  # Of `Workspace.kept`.


class ColumnSearch:
    """The column that is being searched."""

    direction: int
    to_beat: float  # The gain that a cut must exceed to be worth a look.
    leading: int  # Whether this column holds the best split.
    entropy_terms: float  # A running sum: see `scan`.


class SplitInfo:
    """The best split so far."""

    column: int  # -1 if there is none.
    gain: float
    cut: int
    missing_left: int
    left_weight: float
    middle: float  # Half way between the children's values.
    threshold: float  # If it was drawn at random.
    n_categories: int  # If the column is categorical: `Workspace.category_sides` has their sides.
    lane: int  # The column's, while the batch holds its keys; else -1.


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
        ("lasts", np.int32, LANES),  # The last bucket that has rows.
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
        ("promising", np.int64),  # Some of these buckets may hold a better cut.
        ("ranked", np.int64),  # Whether a bucket is a rank among the node's keys.
        ("n_buckets", np.int64),  # One more, after these, holds the missing values.
        ("n_coarse", np.int64),  # The buckets of a coarse lane.
        ("n_slot_sums", np.int64),  # In a bucket.
        ("n_tried", np.int64),  # Cuts.
        ("n_lanes", np.int64),
        ("n_drawn", np.int64),  # Columns, up to the end of this batch.
        ("inherited", np.int64),  # Whether its buckets are kept ones, so that its keys were not read.
        ("first_kept", np.int64),  # Where those lie.
    ]
)
_SUMMARY = record_type(Summary)
_FAMILY = record_type(Family)
_COLUMN_SEARCH = record_type(ColumnSearch)
_SPLIT_INFO = record_type(SplitInfo)


class RowCosts(NamedTuple):
    """For nodes whose cuts are costed from their rows."""

    entries: np.ndarray
    # By cut: the children's cost together, and how far each one's value lies above the node's.
    costs: np.ndarray
    left: np.ndarray
    right: np.ndarray
    # For medians: the node's rows in order of each output, as a linked list.
    places: np.ndarray
    targets: np.ndarray
    weights: np.ndarray
    before: np.ndarray
    after: np.ndarray


class Workspace(NamedTuple):
    """One thread's scratch arrays. Arrays by row follow the order of the node's rows."""

    # Each is read as its first record.
    summary: np.ndarray
    search: np.ndarray
    best: np.ndarray
    batch: np.ndarray
    family: np.ndarray
    # By row.
    residuals: np.ndarray  # Output after output.
    keys: np.ndarray  # In one column.
    # By class.
    class_weights: np.ndarray  # Four copies, added up in turn.
    proportions: np.ndarray
    slot_of: np.ndarray
    # By slot.
    means: np.ndarray
    reaches: np.ndarray  # Up and down.
    left: np.ndarray  # The sums on the left of a cut; for a batch, an octet of each.
    by_slot: np.ndarray  # What the step at hand needs to note.
    # A batch. Each of these holds a number for each lane.
    batch_keys: np.ndarray  # By row.
    buckets: np.ndarray  # By row.
    bucket_stats: np.ndarray
    bucket_sums: np.ndarray  # By bucket and slot. For outputs, the positive parts follow the residuals.
    tried: np.ndarray  # By cut: see `batch_search`.
    kept_batches: np.ndarray
    kept: np.ndarray  # Their buckets.
    # Items.
    first_row: int  # Items below this are groups.
    item_stats: np.ndarray
    group_sums: np.ndarray  # By group and slot.
    item_rows: np.ndarray  # By item less `first_row`: which row it is.
    entries: np.ndarray
    spare_entries: np.ndarray
    digits: np.ndarray  # For the radix sort.
    marks: np.ndarray  # By group or key: what the step at hand needs to note.
    promising: np.ndarray  # By bucket: the lanes in which it may hold a better cut.
    # Categories.
    group_of: np.ndarray  # By key; -1 between uses.
    key_of: np.ndarray  # By group.
    scores: np.ndarray
    category_sides: np.ndarray  # The best subset so far, as entries whose item is the side.
    # Columns.
    shuffled: np.ndarray
    swaps: np.ndarray
    constant: np.ndarray  # A stretch of rows in which each was found constant.
    places: np.ndarray  # For a sparse table: each row's place in the node.
    row_costs: RowCosts


@inline
def count_rows(summary: Summary) -> int:
    """Of the table."""
    return summary.n_rows + summary.n_repeats


@inline
def most_buckets(n_rows: int) -> int:
    """A batch's buckets fit the nearest cache, unless the node is so large that their bounds would be loose."""
    if n_rows <= 2**18:
        return min(max(n_rows >> 7, 256), 1024)
    return min(int(2 * math.sqrt(n_rows)), _MOST_BUCKETS)  # Among noise, a bound's slack grows as this root.


def allocate(problem: Problem, n_rows: int, n_bins: int = 0) -> Workspace:
    """Room for nodes of up to `n_rows` rows. What a fit never touches takes no memory."""
    columns = problem.keys.columns
    n_outputs = problem.n_outputs
    n_categories = int((columns["n_keys"] * columns["categorical"]).max()) + 1
    n_groups = max(min(n_categories, n_rows + 1), n_bins, most_buckets(n_rows)) + 2
    n_entries = n_rows + n_groups + SORT_PADDING
    n_buckets = most_buckets(n_rows) + 1
    n_slots = (max(problem.n_classes, n_outputs) + 3) // 4 * 4
    has_slots = n_outputs > 1 or problem.n_classes > 2
    n_slot_sums = (problem.n_classes or 2 * n_outputs) if has_slots else 0
    n_batches = len(columns) // LANES + 1 if problem.keys.zero_key < 0 else 0
    return Workspace(
        summary=np.zeros(2, _SUMMARY),
        search=np.zeros(1, _COLUMN_SEARCH),
        best=np.zeros(2, _SPLIT_INFO),
        batch=aligned(BATCH.itemsize, np.uint8).view(BATCH),
        family=np.zeros(1, _FAMILY),
        residuals=aligned(n_rows * n_outputs + LANES),
        keys=aligned(n_rows + LANES, np.uint32),
        class_weights=aligned(4 * (n_slots + LANES)),
        proportions=np.zeros(n_slots + LANES),
        slot_of=np.empty(n_slots, np.uint32),
        means=np.empty(n_slots),
        reaches=np.empty((n_slots, 2)),
        left=aligned(LANES * n_slots),
        by_slot=np.empty(n_slots),
        batch_keys=aligned(LANES * (n_rows + LANES), np.int32),
        buckets=aligned(LANES * n_rows, np.int16),
        bucket_stats=aligned(LANES * 4 * n_buckets),
        bucket_sums=aligned(LANES * min(n_slot_sums * n_buckets, max(_MAX_SLOT_SUMS, 8 * n_slot_sums))),
        tried=aligned(LANES * 4 * 2 * n_buckets),
        kept_batches=np.empty(n_batches, BATCH),
        kept=aligned(min(n_batches * LANES * (4 + n_slot_sums) * n_buckets, _MOST_KEPT)),
        first_row=n_groups,
        item_stats=aligned(4 * (n_groups + n_rows)),
        group_sums=aligned(n_groups * n_slots if has_slots else 0),
        item_rows=np.empty(n_rows + 1, np.uint32),
        entries=np.empty(n_entries, np.int64),
        spare_entries=np.empty(n_entries, np.int64),
        digits=np.empty(1 << RADIX_BITS, np.uint32),
        marks=np.empty(max(n_groups, n_categories), np.uint32),
        promising=np.empty(n_buckets, np.uint8),
        group_of=np.full(n_categories, -1, np.int32),
        key_of=np.empty(n_groups, np.uint32),
        scores=np.empty(n_groups),
        category_sides=np.empty(n_groups + SORT_PADDING, np.int64),
        shuffled=np.arange(len(columns)),
        swaps=np.empty(len(columns), np.int64),
        constant=np.zeros((len(columns), 2), np.int64),
        places=np.zeros(problem.keys.n_rows if problem.keys.zero_key >= 0 else 0, np.uint32),
        row_costs=_allocate_row_costs(problem, n_rows),
    )


def _allocate_row_costs(problem: Problem, n_rows: int) -> RowCosts:
    rules = problem.rules
    n_cuts = n_rows if rules.uneven_weights or not rules.criterion.gain_from_sums else 0
    n_places = n_rows + 2 if rules.criterion.uses_median else 0
    return RowCosts(
        entries=np.empty(n_cuts + SORT_PADDING, np.int64),
        costs=np.empty(n_cuts),
        left=np.empty(n_cuts),
        right=np.empty(n_cuts),
        places=np.empty((problem.n_outputs, n_places), np.uint32),
        targets=np.empty((problem.n_outputs, n_places)),
        weights=np.empty((problem.n_outputs, n_places)),
        before=np.empty(n_places, np.uint32),
        after=np.empty(n_places, np.uint32),
    )
