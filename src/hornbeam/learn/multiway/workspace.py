"""What the kernels read and where they work."""

from typing import NamedTuple

import numpy as np

from hornbeam.data.keys import Keys
from hornbeam.learn.sorting import RADIX_BITS, SORT_PADDING

MANY_LEVELS = 64
"""C4.5 was made for columns of a few categories. Above this many it needs guarding."""

_MOST_COUNTED_ITEMS = 2**17
_WHOLE_NUMBERS = np.arange(2.0**14)
_X_LOG_X = _WHOLE_NUMBERS * np.log2(np.maximum(_WHOLE_NUMBERS, 1))


class Rules(NamedTuple):
    """How to grow, with every parameter resolved to a plain number."""

    by_ratio: bool  # C4.5, and not ID3.
    release_8: bool
    max_depth: int
    min_leaf_size: float
    min_leaf_weight: float
    min_score: float
    category_penalty: float
    tie: float  # Scores closer than this are equal.
    exhaustive: bool = False  # Find a column's best cut even if it cannot pay its penalty.


COLUMN_INFO = np.dtype(
    [
        ("n_levels", np.int64),  # Of a categorical column, among the tree's rows.
        ("spreads", np.bool_),  # Whether a missing value goes down every branch, or counts as a value.
        ("averaged", np.bool_),  # Whether its gain enters the average that the winner must reach.
        ("rounding", np.uint8),  # Of its thresholds.
    ],
    align=True,
)


class Problem(NamedTuple):
    """One tree's task. Threads share it, and never write to it."""

    keys: Keys
    rules: Rules
    columns: np.ndarray  # Those that may be split on.
    column_info: np.ndarray  # By column.
    y: np.ndarray
    weights: np.ndarray
    weighted: bool  # Otherwise weights are 0 or 1, and a weight is a size.
    rows_per_weight: float  # Makes weights into the counts that C4.5's statistics need.
    n_classes: int
    n_seen_classes: int
    costs: np.ndarray  # Empty if all mistakes cost 1.
    x_log_x: np.ndarray = _X_LOG_X


CANDIDATE = np.dtype(
    [
        ("varies", np.bool_),  # Whether the column has several values in the node.
        ("possible", np.bool_),  # Whether it has a test that the size limits allow.
        ("admitted", np.bool_),  # Whether it also gains more than its penalty.
        ("eligible", np.bool_),  # Whether it also reaches the average gain.
        ("missing_left", np.bool_),
        ("cut", np.int32),  # Keys up to this go left...
        ("next_key", np.int32),  # ...and this is the least of the node's keys that do not.
        ("gain", np.float64),  # In bits, less the penalty.
        ("penalty", np.float64),
        ("split_information", np.float64),
        ("score", np.float64),  # The gain or its ratio.
    ],
    align=True,
)
"""A column's best test at a node."""

CURRENT_NODE = np.dtype(
    [
        ("n_classes", np.int64),
        ("weight", np.float64),
        # For ID3, the greatest gain so far. C4.5 needs every column's, for their average.
        ("to_beat", np.float64),
        ("average_gain", np.float64),
        ("classes_counted", np.bool_),
    ],
    align=True,
)
"""The node being searched. Only the classes that are in it are counted."""

_PLACE = np.dtype([("depth", np.int64), ("node", np.int64)])
_CLASS_COUNT = np.dtype([("size", np.float64), ("n_rows", np.int64), ("n_others", np.int64)])
"""A class's rows in the node, and how many of them are zero or missing in the column at hand."""


class Workspace(NamedTuple):
    """One thread's scratch arrays."""

    current: np.ndarray
    rows: np.ndarray  # A node's rows are a stretch of this.
    fractions: np.ndarray  # By row of the table.
    places: np.ndarray  # By row of a sparse table: where it is among the node's rows, if it is.
    keys: np.ndarray  # In the order of the node's rows.
    spare_rows: np.ndarray
    # By item: the node's rows in order and, from `first_counted` on, their sums by key and class.
    first_counted: int
    classes: np.ndarray
    weights: np.ndarray
    sizes: np.ndarray  # The very same array as `weights`, unless the problem is weighted.
    entries: np.ndarray
    spare_entries: np.ndarray
    digits: np.ndarray  # For the radix sort.
    # By class.
    numbers: np.ndarray  # Its number among those in the node.
    totals: np.ndarray
    known: np.ndarray  # Without the rows that spread.
    inverse_priors: np.ndarray
    left: np.ndarray
    terms: np.ndarray  # f(left) + f(right), at the last cut that was worked out.
    class_counts: np.ndarray
    # By category; 0 between uses.
    counts: np.ndarray
    # By place among the problem's columns.
    candidates: np.ndarray
    constant: np.ndarray  # A node below which it has only one value, and that node's depth.


def allocate(problem: Problem, rows: np.ndarray, fractions: np.ndarray | float) -> Workspace:
    """Room to work on these rows, which it copies."""
    n_rows = len(rows)
    columns = problem.keys.columns
    n_items = n_rows + min(4 * n_rows + 64, _MOST_COUNTED_ITEMS)
    weights = np.empty(n_items)
    by_row = np.empty(len(problem.y))
    by_row[rows] = fractions
    return Workspace(
        current=np.zeros(1, CURRENT_NODE),
        rows=rows.copy(),
        fractions=by_row,
        places=np.zeros(len(problem.y) if problem.keys.zero_key >= 0 else 0, np.uint32),
        keys=np.empty(n_rows, np.uint32),
        spare_rows=np.empty(n_rows, np.uint32),
        first_counted=n_rows,
        classes=np.empty(n_items, np.uint32),
        weights=weights,
        sizes=np.empty(n_items) if problem.weighted else weights,
        entries=np.empty(n_rows + SORT_PADDING, np.int64),
        spare_entries=np.empty(n_rows + SORT_PADDING, np.int64),
        digits=np.empty(1 << RADIX_BITS, np.uint32),
        numbers=np.empty(problem.n_classes, np.uint32),
        totals=np.empty(problem.n_classes),
        known=np.empty(problem.n_classes),
        inverse_priors=np.empty(problem.n_classes),
        left=np.empty(problem.n_classes),
        terms=np.empty(problem.n_classes),
        class_counts=np.empty(problem.n_classes, _CLASS_COUNT),
        counts=np.zeros(int((columns["n_keys"] * columns["categorical"]).max()) + 1, np.uint32),
        candidates=np.zeros(len(problem.columns), CANDIDATE),
        constant=np.full(len(problem.columns), np.array((0, -1), _PLACE)),
    )
