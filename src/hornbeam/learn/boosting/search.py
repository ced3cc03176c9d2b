"""The best split of one column of a histogram.

A result is one integer that sorts by gain: the gain's own bits, with the lowest given over to the cut,
reversed so that the lower cut wins a tie. That lets the search for the greatest be vectorised. 0 is no split.
"""

import numpy as np

from hornbeam.learn.boosting.state import Scratch, State, count_in, curvature_in
from hornbeam.learn.cart.criteria import shrunk_gain
from hornbeam.learn.sorting import entry, item_of, sort_entries
from hornbeam.runtime.jit import Record, inline, routine, signed, unsigned

CUT_MASK = 2**17 - 1
MIN_CURVATURE = 1e-3
_CATEGORY_SMOOTHING = 10.0  # Rows' worth of pull toward the node's own step.
_SCORE_KEYS = 2**30


@inline
def step_of(state: State, bud: Record, residual: int, packed: int) -> float:
    step = residual * state.job[0].residual_unit / (curvature_in(state, packed) + state.limits.l2)
    return min(max(step, bud.floor), bud.ceiling)


@inline
def _gain(state: State, bud: Record, residual: int, packed: int, direction: int, constrained: bool) -> float:
    """The gain if the left child has this cell; 0 if that is not allowed."""
    unit, l2, least = state.job[0].residual_unit, state.limits.l2, state.limits.min_leaf_rows
    left, whole = curvature_in(state, packed), curvature_in(state, bud.packed)
    allowed = (count_in(state, packed) >= least) & (count_in(state, bud.packed - packed) >= least)
    allowed &= (left >= MIN_CURVATURE) & (whole - left >= MIN_CURVATURE)
    if not constrained:
        gain, scale = shrunk_gain(residual * unit, left, bud.residual * unit, whole, l2)
        return gain / scale if allowed else 0.0
    low = step_of(state, bud, residual, packed)
    high = step_of(state, bud, bud.residual - residual, bud.packed - packed)
    own = step_of(state, bud, bud.residual, bud.packed)
    gain = _saving(low, residual * unit, left + l2) - _saving(own, bud.residual * unit, whole + l2)
    gain += _saving(high, (bud.residual - residual) * unit, whole - left + l2)
    return gain if allowed & ((high - low) * direction >= 0) else 0.0


@inline
def _saving(step: float, residual: float, curvature: float) -> float:
    """What any step s saves, and so one that was held within bounds: 2 s R - s^2 C."""
    return step * (2 * residual - step * curvature)


@inline
def _result(gain: float, cut: int) -> int:
    return (signed(np.float64(gain).view(np.int64)) | CUT_MASK) - cut


@inline
def gain_of(result: int) -> float:
    return np.int64(result & ~CUT_MASK).view(np.float64)


@inline
def cut_of(result: int) -> int:
    return CUT_MASK - (result & CUT_MASK)


@inline
def search_ordered(state: State, bud: Record, index: int) -> int:
    """The cut is twice the last bin on the left, plus 1 if the missing values go there too."""
    column, direction, best = state.bins.columns[index], state.directions[index], 0
    cells = state.histograms[bud.histogram, 2 * column.first_bin :]
    constrained = direction != 0 or bud.floor > -np.inf or bud.ceiling < np.inf
    any_missing = column.has_missing and cells[1] != 0
    for missing_left in range(1 + any_missing):
        withheld = (cells[0], cells[1]) if any_missing and not missing_left else (0, 0)
        if constrained:  # As a constant, so that each loop is compiled without the other's work.
            found = _best_cut(state, bud, index, withheld, True)
        else:
            found = _best_cut(state, bud, index, withheld, False)
        best = max(best, found - missing_left)
    return best


@inline
def _best_cut(state: State, bud: Record, index: int, withheld: tuple[int, int], constrained: bool) -> int:
    """The left child has the cumulative cell of the cut's last bin, less the one `withheld`."""
    column, direction, best = state.bins.columns[index], state.directions[index], 0
    cells = state.histograms[bud.histogram, 2 * column.first_bin :]
    for last in range(unsigned(column.has_missing), unsigned(column.n_bins)):
        at = last * unsigned(2)
        residual, packed = cells[at] - withheld[0], cells[at + unsigned(1)] - withheld[1]
        best = max(best, _result(_gain(state, bud, residual, packed, direction, constrained), signed(at)))
    return best


@inline
def cell_of(cells: np.ndarray, bin: int) -> tuple[int, int]:
    """One bin's own sums, from a column's cumulative cells."""
    if bin == 0:
        return cells[0], cells[1]
    return cells[2 * bin] - cells[2 * bin - 2], cells[2 * bin + 1] - cells[2 * bin - 1]


@routine
def order_categories(state: State, bud: Record, index: int, member: int) -> int:
    """Sort the bins that have enough rows by their smoothed step, into the member's entries. Returns how many."""
    column, lent = state.bins.columns[index], state.scratch
    scratch = Scratch(lent.entries[member], lent.spare_entries[member], lent.digits[member])
    cells, entries = state.histograms[bud.histogram, 2 * column.first_bin :], scratch.entries
    scores, whole = scratch.spare_entries.view(np.float64), curvature_in(state, bud.packed)
    pull, n, reach = _CATEGORY_SMOOTHING * whole / count_in(state, bud.packed), 0, 1e-300
    for bin in range(column.n_bins - 1):
        residual, packed = cell_of(cells, bin)
        if count_in(state, packed) >= state.limits.rarest:
            curvature = curvature_in(state, packed)
            entries[n], scores[n] = bin, (residual - bud.residual * curvature / whole) / (curvature + pull)
            reach = max(reach, abs(scores[n]))
            n += 1
    for i in range(n):
        entries[i] = entry(int((scores[i] / reach + 1) * (_SCORE_KEYS / 2)), entries[i])
    sort_entries(scratch, entries, n, 0, _SCORE_KEYS)
    return n


@inline
def search_categories(state: State, bud: Record, index: int, member: int) -> int:
    """The lighter child takes a run from one end of the order, and the heavier all other categories.

    The cut is twice the run's length less one, plus 1 if it is from the top. Each category that is free to
    choose its side is charged what it would gain from noise, so many levels do not win by number.
    """
    n, best = order_categories(state, bud, index, member), 0
    cells = state.histograms[bud.histogram, 2 * state.bins.columns[index].first_bin :]
    penalty = max(n - 2, 0) * state.job[0].noise
    for from_top in range(2):
        residual, packed = 0, 0
        for i in range(n):
            own = cell_of(cells, item_of(state.scratch.entries[member, n - 1 - i if from_top else i]))
            residual, packed = residual + own[0], packed + own[1]
            if 2 * count_in(state, packed) > count_in(state, bud.packed):
                break
            gain = _gain(state, bud, residual, packed, 0, True)
            best = max(best, _result(gain - penalty, 2 * i + from_top))
    return best
