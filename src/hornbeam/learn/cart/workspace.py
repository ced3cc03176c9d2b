"""What the kernels read and where they work."""

from typing import NamedTuple

import numpy as np

from hornbeam.data.keys import Keys
from hornbeam.learn.sorting import RADIX_BITS, SORT_PADDING

SQUARES, LOGS, ABSOLUTE = range(3)
"""Families of criteria: Gini and squared error; entropy and Poisson; absolute error."""

ROWS, WEIGHT, EXCESS, ABOVE = range(4)
"""The lanes of a tally."""

MAX_BUCKETS = 4096
FEW_ROWS = 32


class Rules(NamedTuple):
    """How to grow, with every parameter resolved to a plain number."""

    family: int
    random_cuts: bool
    one_vs_rest: bool
    max_features: int
    max_depth: int
    max_leaves: int  # If set, growth is best-first.
    min_split_rows: int
    min_leaf_rows: int
    min_leaf_weight: float
    min_gain: float
    category_penalty: float
    l2: float  # For boosting: a leaf is its weighted sum over its weight plus this.


class Problem(NamedTuple):
    """One tree's task. Threads share it, and each reorders only its own stretch of `rows`."""

    keys: Keys
    rules: Rules
    columns: np.ndarray  # Those that may be split on.
    directions: np.ndarray  # By column: 1 if predictions must rise with it, -1 if fall, or 0.
    n_outputs: int
    n_classes: int  # Over all outputs; 0 for regression.
    y: np.ndarray  # Row after row.
    y_ranks: np.ndarray  # The same shape, for absolute error only.
    weights: np.ndarray
    rows: np.ndarray  # A node's rows are a stretch of this, in ascending order.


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
        ("centre", np.float64),  # The mean, measured as the tallies first hold the targets.
        ("reach_up", np.float64),  # From the mean to the greatest target, and to the least.
        ("reach_down", np.float64),
        ("width", np.int64),  # Slots of a wide node, rounded up to whole quads; else 0.
        ("floor", np.float64),  # Monotonic constraints keep the children's values within these.
        ("ceiling", np.float64),
        # The column being searched.
        ("ungathered", np.int64),  # Its position, if its keys are read in place and not from `keys`; else -1.
        ("direction", np.int64),
        ("bar", np.float64),  # The gain that a cut must exceed to be considered.
        ("leading", np.int64),  # Whether this column holds the best cut.
        # The best cut so far.
        ("gain", np.float64),
        ("column", np.int64),
        ("cut", np.int64),  # Keys up to this go left.
        ("missing_left", np.int64),
        ("left_weight", np.float64),
        ("between", np.float64),  # Half way between the children's values.
        ("threshold", np.float64),  # If drawn at random.
        ("n_chosen", np.int64),  # If the column is categorical.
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
    first_row: int  # Items below this are groups.
    tallies: np.ndarray  # A quad for each item.
    keys: np.ndarray  # By row, in the column being searched.
    tried: np.ndarray  # For a few rows: the gain, weight and excess of the cut at each one's key.
    entries: np.ndarray
    spare_entries: np.ndarray
    digits: np.ndarray  # For the radix sort.
    marks: np.ndarray  # By group: what the step at hand needs to note.
    # Wide nodes.
    slots: np.ndarray  # By output and row: the slot that it adds to, and how much.
    amounts: np.ndarray
    sums: np.ndarray  # By group and slot.
    left: np.ndarray  # By slot.
    means: np.ndarray
    axis: np.ndarray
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


def allocate(problem: Problem, n_rows: int) -> Workspace:
    """Room for nodes of up to `n_rows` rows. What a fit never touches takes no memory."""
    columns, n_outputs = problem.keys.columns, problem.n_outputs
    n_categories = int((columns["n_keys"] * columns["categorical"]).max()) + 1
    n_groups = max(min(n_categories, n_rows + 1), min(MAX_BUCKETS, 4 * n_rows + 64)) + 2
    n_entries = n_rows + n_groups + SORT_PADDING
    wide = n_outputs > 1 or problem.n_classes > 2
    width = (max(problem.n_classes, n_outputs) + 3) // 4 * 4
    sorted_rows = n_rows + 2 if problem.rules.family == ABSOLUTE else 0
    return Workspace(
        focus=np.zeros(1, FOCUS),
        first_row=n_groups,
        tallies=_aligned(4 * (n_groups + n_rows)),
        keys=np.zeros(n_rows + 8, np.uint32),
        tried=_aligned(3 * FEW_ROWS),
        entries=np.empty(n_entries, np.int64),
        spare_entries=np.empty(n_entries, np.int64),
        digits=np.empty(1 << RADIX_BITS, np.uint32),
        marks=np.empty(max(n_groups, n_categories, width), np.uint32),
        slots=np.empty(n_rows * n_outputs * wide, np.uint32),
        amounts=np.empty(n_rows * n_outputs * wide),
        sums=_aligned(n_groups * width * wide),
        left=_aligned(width),
        means=np.empty(width),
        axis=np.empty(width),
        group_of=np.full(n_categories, -1, np.int32),
        key_of=np.empty(n_groups, np.uint32),
        scores=np.empty(n_groups),
        chosen=np.empty(n_groups + SORT_PADDING, np.int64),
        shuffled=np.arange(len(columns)),
        swaps=np.empty(len(columns), np.int64),
        constant=np.zeros((len(columns), 2), np.int64),
        places=np.zeros(len(problem.weights) if problem.keys.zero_key >= 0 else 0, np.uint32),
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


def _aligned(size: int) -> np.ndarray:
    """Floats that start on a cache line, so that no quad straddles two."""
    spacious = np.empty(size + 8)
    return spacious[-spacious.ctypes.data % 64 // 8 :][:size]
