"""The kinds of boosted tree that are tried."""

from dataclasses import dataclass

from hornbeam.learn.boosting.histogram.workspace import Limits

_FEWEST_COLUMNS = 4
_MOST_COLUMNS = 64
_ROWS_SAMPLED_IN_FULL = 16_000  # Past so many, a sample grows only as the root of the table.
_ROWS_A_LEAF = 4


@dataclass(frozen=True, kw_only=True)
class Shape:
    symmetric: bool = False
    leaves: int
    """At most 128, so that a node's number is one byte."""
    rate: float
    """The learning rate of its trial."""
    l2: tuple[float, float]
    """For classes, whose hessians are small, and for numbers."""
    cuts: int
    """How many of a feature's cuts a node tries, at random."""
    row_share: float
    feature_share: float
    head_start: float = 0.0
    """The share of the additive model that its scores start from."""

    def sample_size(self, n_rows: int) -> int:
        return max(round(self.row_share * min(n_rows, (n_rows * _ROWS_SAMPLED_IN_FULL) ** 0.5)), 2)

    def limits(self, n_sampled: int, n_features: int, classifies: bool) -> Limits:
        wanted = round(self.feature_share * min(n_features, (n_features * _MOST_COLUMNS) ** 0.5))
        n_columns = min(max(wanted, _FEWEST_COLUMNS), n_features)
        depth = min(self.leaves, max(n_sampled // _ROWS_A_LEAF, 4)).bit_length() - 1
        return Limits(
            max_leaves=min(self.leaves, 2**depth),
            max_depth=depth if self.symmetric else 2 * depth,
            min_leaf_rows=1 if self.symmetric or n_sampled < 20 else 2,
            min_leaf_hessian=1e-3,
            min_category_rows=0,
            min_gain=0.0,
            l1=0.0,
            l2=self.l2[0 if classifies else 1],
            columns_per_tree=n_columns,
            columns_per_node=0 if self.symmetric else n_columns,
            count_bits=n_sampled.bit_length(),
            cuts_per_column=self.cuts,
        )


SYMMETRIC = Shape(
    symmetric=True,
    leaves=64,
    rate=0.11,
    l2=(1.0, 3.0),
    cuts=8,
    row_share=0.65,
    feature_share=0.65,
    head_start=0.5,
)
"""For a smooth target, or a noisy one."""

DEEP = Shape(leaves=64, rate=0.09, l2=(0.3, 8.0), cuts=1, row_share=0.7, feature_share=0.65)
"""For fine structure, where a row is best told by its neighbours."""

CAUTIOUS = Shape(leaves=16, rate=0.18, l2=(20.0, 20.0), cuts=4, row_share=0.5, feature_share=0.4)
"""For sharp thresholds amid noise."""
