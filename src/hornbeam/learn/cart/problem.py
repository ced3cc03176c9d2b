"""What the kernels are told about one tree."""

from typing import ClassVar, NamedTuple

import numpy as np

from hornbeam.data.keys import Keys
from hornbeam.learn.criteria import CRITERIA, Criterion

REPEATS = np.dtype([("count", np.int64), ("cost", np.float64)])
"""How many more rows a merged row stands for, and their squared error about its target, which is their mean."""


class Rules(NamedTuple):
    """How to grow, with every parameter resolved to a plain number."""

    criterion: Criterion
    random_cuts: bool
    one_vs_rest: bool
    monotonic: bool
    plain: bool  # The loss is squared, and any cut is allowed. Loops for this common case are far shorter.
    uneven_weights: bool  # Whether some rows are so light that a sum with the others may lose them.
    max_features: int
    max_depth: int
    max_leaves: int  # If set, growth is best-first.
    min_split_rows: int
    min_leaf_rows: int
    min_leaf_weight: float
    min_gain: float
    category_penalty: float
    l2: float  # For boosting: a leaf is its weighted sum over its weight plus this.
    event_size: float  # For rates: weight * target in a typical row with events. If 0, every leaf needs some.
    min_gain_share: float = 0.0  # Like `min_gain`, as a share of the node's cost.
    whole_weights: bool = False  # Whether sums of weights are known to subtract exactly.


class Problem(NamedTuple):
    """One tree's task. Threads share it, and each writes only its own stretch of the sample."""

    keys: Keys
    rules: Rules
    columns: np.ndarray  # Those that may be split on.
    directions: np.ndarray  # By column: see `learn.monotonic`.
    roundings: np.ndarray  # By column: see `learn.thresholds`.
    n_outputs: int
    n_classes: int  # Over all outputs; 0 for regression.
    y_ranks: np.ndarray  # By row of the table and output. Only medians need them.
    # The `sample.Sample` of the whole tree.
    rows: np.ndarray  # Ascending or descending within each node.
    weights: np.ndarray
    y: np.ndarray  # Output after output.
    repeats: np.ndarray = np.empty(0, REPEATS)  # By row, if identical rows were merged.


class CommonProblem(Problem):
    """What the defaults make of a dense table. Compiled apart, it grows 5 to 10% faster: see `runtime.reference`."""

    fixed: ClassVar[dict[str, object]] = {
        "n_outputs": 1,
        "keys.zero_key": -1,
        "rules.one_vs_rest": False,
        "rules.monotonic": False,
        "rules.plain": True,
        "rules.uneven_weights": False,
        "rules.max_leaves": 0,
        "rules.min_leaf_rows": 1,
        "rules.min_leaf_weight": 0.0,
        "rules.l2": 0.0,
        "rules.event_size": 0.0,
        **{f"rules.criterion.{name}": value for name, value in CRITERIA["gini"]._asdict().items()},
    }
