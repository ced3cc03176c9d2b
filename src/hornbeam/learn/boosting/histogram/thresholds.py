"""The best split of an ordered column."""

import numpy as np

from hornbeam.learn.boosting.histogram.search import SplitInfo, gain_and_cut, gain_of, is_plain, rank_of
from hornbeam.learn.boosting.histogram.sums import NO_ROWS, Sums, as_float, minus, read_sums
from hornbeam.learn.boosting.histogram.workspace import (
    Workspace,
    bins_of,
    count_in,
    hessian_in,
    hessian_units,
    sums_of,
)
from hornbeam.runtime.jit import Record, inline, routine, signed
from hornbeam.runtime.random import draw, draw_below


@inline
def search_ordered(work: Workspace, node: Record, column: int, to_beat: float) -> SplitInfo:
    """Try every cut with the missing values on the right and then, if the node has any, on the left.

    A split whose children save less than `to_beat` need not be found.
    """
    plain = is_plain(work, node, column)
    histogram = work.histograms[node.histogram, bins_of(work, column)]
    has_missing = work.bins.columns[column].has_missing
    missing = read_sums(histogram, 0) if has_missing else NO_ROWS
    best = 0
    missing_left = False
    for attempt in range(2 if missing.packed else 1):
        withheld = NO_ROWS if attempt else missing
        first, stop = _allowed_cuts(work, node, column, histogram, withheld)
        if first >= stop:
            continue
        if work.limits.cuts_per_column:
            rank = _best_random_rank(work, node, column, histogram, withheld, first, stop, plain)
        elif plain:
            rank = _best_plain_rank(work, node, histogram, withheld, first, stop, to_beat)
        else:
            rank = _best_rank(work, node, column, histogram, withheld, first, stop)
        if rank > best:
            best = rank
            missing_left = attempt == 1
    gain, cut = gain_and_cut(best)
    return SplitInfo(gain, cut, missing_left, False)


@inline
def _allowed_cuts(
    work: Workspace, node: Record, column: int, histogram: np.ndarray, withheld: Sums
) -> tuple[int, int]:
    """The range of cuts that leave enough rows on both sides. Few do, in a small node."""
    own = work.bins.columns[column]
    fewest = count_in(work, withheld) + work.limits.min_leaf_rows
    too_many = count_in(work, withheld) + count_in(work, sums_of(node)) - work.limits.min_leaf_rows + 1
    first = stop = 0
    n_left = own.n_bins + 1
    while n_left > 1:  # Two binary searches side by side.
        half = n_left >> 1
        first += _if_less(count_in(work, read_sums(histogram, first + half - 1)), fewest, half)
        stop += _if_less(count_in(work, read_sums(histogram, stop + half - 1)), too_many, half)
        n_left -= half
    return max(first, own.has_missing), stop


@inline
def _if_less(a: int, b: int, value: int) -> int:
    """`value if a < b else 0`, which would be compiled to a branch that is often mispredicted."""
    return value & (a - b) >> 63


@inline
def _best_rank(
    work: Workspace, node: Record, column: int, histogram: np.ndarray, withheld: Sums, first: int, stop: int
) -> int:
    """The left child has the bins up to the cut, less the rows `withheld`."""
    direction = work.directions[column]
    best = 0
    for cut in range(first, stop):
        left = minus(read_sums(histogram, cut), withheld)
        best = max(best, rank_of(gain_of(work, node, left, direction, False), cut))
    return best


@inline
def _best_plain_rank(
    work: Workspace,
    node: Record,
    histogram: np.ndarray,
    withheld: Sums,
    first: int,
    stop: int,
    to_beat: float,
) -> int:
    """The same for plain steps, in far fewer instructions.

    Let L and R be the children's hessians, each plus l2, and m the node's gradient over L + R. The children save

        (L + R) (m^2 + surplus^2 / (L R))       where the surplus is the left gradient less m L

    Only the last quotient depends on the cut. A first pass, which need not divide, finds that in most columns it
    never reaches the bar. It is all done in the units of the sums.
    """
    whole = sums_of(node)
    least = hessian_in(work, withheld) + work.limits.min_leaf_hessian
    most = hessian_in(work, withheld) + hessian_in(work, whole) - work.limits.min_leaf_hessian
    while first < stop and hessian_in(work, read_sums(histogram, first)) < least:
        first += 1
    while first < stop and hessian_in(work, read_sums(histogram, stop - 1)) > most:
        stop -= 1

    l2 = work.limits.l2 / work.growth[0].hessian_unit
    both = as_float(hessian_units(work, whole)) + 2 * l2
    mean = as_float(whole.gradient) / both
    bar = to_beat / both - mean * mean
    signs = 0
    for cut in range(first, stop):
        above, below = _quotient(work, read_sums(histogram, cut), withheld, l2, both, mean)
        signs |= signed(np.float64(bar * below - above).view(np.int64))
    if signs >= 0:
        return 0

    best = rank_of(0.0, first)
    for cut in range(first, stop):
        above, below = _quotient(work, read_sums(histogram, cut), withheld, l2, both, mean)
        best = max(best, rank_of(above / below, cut))
    cut = gain_and_cut(best)[1]
    return rank_of(gain_of(work, node, minus(read_sums(histogram, cut), withheld), 0, True), cut)


@inline
def _quotient(
    work: Workspace, through_cut: Sums, withheld: Sums, l2: float, both: float, mean: float
) -> tuple[float, float]:
    left = as_float(hessian_units(work, through_cut) - hessian_units(work, withheld)) + l2
    surplus = as_float(through_cut.gradient - withheld.gradient) - mean * left
    return surplus * surplus, left * (both - left)


@routine
def _best_random_rank(
    work: Workspace,
    node: Record,
    column: int,
    histogram: np.ndarray,
    withheld: Sums,
    first: int,
    stop: int,
    plain: bool,
) -> int:
    """The same for a few cuts, drawn from the range."""
    seed = draw(draw(work.growth[0].seed, node.node), -1 - column)
    best = 0
    for attempt in range(min(work.limits.cuts_per_column, stop - first)):
        cut = first + draw_below(seed, attempt, stop - first)
        left = minus(read_sums(histogram, cut), withheld)
        best = max(best, rank_of(gain_of(work, node, left, work.directions[column], plain), cut))
    return best
