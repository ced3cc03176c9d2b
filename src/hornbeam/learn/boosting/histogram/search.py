"""The gain of a split.

With G and H a leaf's sums of gradients and hessians, a step s lowers twice its loss by about

    saving(s) = -(2 G s + (H + l2) s^2 + 2 l1 |s|)

which with no l1 is greatest at s = -G / (H + l2), where it is G^2 / (H + l2). A split's gain is what its
children's steps save beyond their parent's.
"""

from typing import NamedTuple

import numpy as np

from hornbeam.learn.boosting.histogram.sums import NO_ROWS, Sums, minus, read_sums
from hornbeam.learn.boosting.histogram.workspace import (
    Workspace,
    bins_of,
    count_in,
    gradient_in,
    hessian_in,
    hessian_units,
    sums_of,
)
from hornbeam.learn.criteria import shrunk_gain
from hornbeam.learn.monotonic import clip, in_order
from hornbeam.runtime.jit import Record, inline, signed

_CUT_MASK = 2**17 - 1
_SURELY_LESS = 1 - 1e-9  # Far beyond rounding, and beyond what counts as a tie.


class SplitInfo(NamedTuple):
    gain: float  # 0 if there is no split.
    cut: int  # The last bin on the left. For categories, the last of their order that is.
    missing_left: bool  # For an ordered column.
    from_top: bool  # For categories: whether their order is counted from the greatest step down.


@inline
def step_of(work: Workspace, node: Record, sums: Sums) -> float:
    """The best step for some of an open node's rows, within its bounds."""
    gradient = gradient_in(work, sums)
    gradient -= clip(gradient, -work.limits.l1, work.limits.l1)
    return clip(-gradient / (hessian_in(work, sums) + work.limits.l2), node.lower, node.upper)


@inline
def _saving(work: Workspace, step: float, gradient: float, hessian: float) -> float:
    return -step * (2 * gradient + step * (hessian + work.limits.l2)) - 2 * work.limits.l1 * abs(step)


@inline
def is_plain(work: Workspace, node: Record, column: int) -> bool:
    """Whether steps are simply -G / (H + l2)."""
    bounded = work.directions[column] != 0 or node.lower > -np.inf or node.upper < np.inf
    return not bounded and work.limits.l1 == 0


@inline
def leaves_enough_rows(work: Workspace, node: Record, left: Sums) -> bool:
    n_left = count_in(work, left)
    return min(n_left, count_in(work, sums_of(node)) - n_left) >= work.limits.min_leaf_rows


@inline
def gain_of(work: Workspace, node: Record, left: Sums, direction: int, plain: bool) -> float:
    """The gain of sending these rows left, or 0 if their hessians or steps do not allow it."""
    limits = work.limits
    whole = sums_of(node)
    right = minus(whole, left)
    hessian = hessian_in(work, whole)
    left_hessian = hessian_in(work, left)
    right_hessian = hessian - left_hessian
    allowed = (left_hessian >= limits.min_leaf_hessian) & (right_hessian >= limits.min_leaf_hessian)
    gradient = gradient_in(work, whole)
    left_gradient = gradient_in(work, left)
    if plain:
        above, below = shrunk_gain(left_gradient, left_hessian, gradient, hessian, limits.l2)
        return above / below if allowed else 0.0
    left_step = step_of(work, node, left)
    right_step = step_of(work, node, right)
    gain = _saving(work, left_step, left_gradient, left_hessian)
    gain -= _saving(work, step_of(work, node, whole), gradient, hessian)
    gain += _saving(work, right_step, gradient_in(work, right), right_hessian)
    return gain if allowed & in_order(direction, left_step, right_step, 0.0) else 0.0


@inline
def saving_to_beat(work: Workspace, node: Record, gain: float) -> float:
    """Children that save less than this surely gain less than `gain`. It is in the units of the sums."""
    whole = sums_of(node)
    unsplit = _saving(work, step_of(work, node, whole), gradient_in(work, whole), hessian_in(work, whole))
    growth = work.growth[0]
    return (
        _SURELY_LESS * (unsplit + gain) / growth.gradient_unit * (growth.hessian_unit / growth.gradient_unit)
    )


@inline
def most_saving(work: Workspace, node: Record, column: int) -> float:
    """What a leaf for each bin would save, in the same units. No split's two children can save more."""
    histogram = work.histograms[node.histogram, bins_of(work, column)]
    saving = 0.0
    before = NO_ROWS
    for bin in range(work.bins.columns[column].n_bins):
        through = read_sums(histogram, bin)
        sums = minus(through, before)
        saving += float(sums.gradient) ** 2 / max(hessian_units(work, sums), 1)
        before = through
    return saving


@inline
def rank_of(gain: float, cut: int) -> int:
    """One integer that is greater for a greater gain and, of equal gains, for the lower cut.

    The bits of a positive float sort as it does. The lowest 17 are rounded away, and hold the cut, counted down:

        gain 1.5 at cut 3  ->  0x3FF8_0000_0001_FFFC
        gain 1.5 at cut 4  ->  0x3FF8_0000_0001_FFFB

    So a search is one running maximum, which is vectorised, and gains that differ only by rounding tie.
    """
    return (signed(np.float64(gain).view(np.int64)) + _CUT_MASK // 2 | _CUT_MASK) - cut


@inline
def gain_and_cut(rank: int) -> tuple[float, int]:
    return np.int64(rank & ~_CUT_MASK).view(np.float64), _CUT_MASK - (rank & _CUT_MASK)
