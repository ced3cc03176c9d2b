"""One branch's part in the SHAP values of up to 32 rows. The package's docstring has the formulas."""

from typing import NamedTuple

import numpy as np

from hornbeam.model.tree import SPREAD, branch_of, has_threshold
from hornbeam.runtime.arrays import aligned
from hornbeam.runtime.jit import Record, inline, signed, unsigned
from hornbeam.runtime.lanes import Lanes, octet, where
from hornbeam.runtime.simd import load, load_octet, store

ROWS = 32
_ONE = unsigned(1)
_LEAST_COVER = 1e-150  # For a branch that no training row took, so that `passed` can be divided by.

_LEVEL = np.dtype(
    [
        # The branch that leads to this level, and its test.
        ("column", np.int64),  # Its place among the used columns.
        ("earlier", np.int64),  # The last level above with the same column, or else 0.
        ("fraction", np.float64),  # Of its parent's weight.
        ("cover", np.float64),
        # The split at this level.
        ("node", np.int64),
        ("next_branch", np.int64),
        ("n_scored", np.int64),
    ]
)
_PASSING_RATIO, _FAILING_RATIO, _PASSING_CHANGE, _FAILING_CHANGE = range(4)


class Path(NamedTuple):
    """The way from the root to the current node, a level for each depth. Level 0 lets everything through."""

    levels: np.ndarray
    latest: np.ndarray  # By column: the last level that tests it, or else 0.
    branches: np.ndarray  # (levels, rows): where the test sends each row.
    shares: np.ndarray  # (levels, rows)
    factors: np.ndarray  # (levels, 4, points): what a branch does to a row that has passed its column so far.
    reach: np.ndarray  # (levels, points * rows), times the points' weights.
    slopes: np.ndarray  # (levels, points * rows)
    below: np.ndarray  # (levels, scores, points * rows): the sum of value * reach, for each of `scored`.
    scored: np.ndarray  # (levels, scores): those to which some leaf below adds, which is often only one.
    places: np.ndarray  # (levels, scores): one more than each score's place in `scored`, or else 0.
    credits: np.ndarray  # (points * rows,): the current branch's sum times its change of slope.


def aligned_zeros(*shape: int) -> np.ndarray:
    return aligned(int(np.prod(shape)), make=np.zeros).reshape(shape)


def make_path(n_levels: int, n_columns: int, n_points: int, n_scores: int) -> Path:
    path = Path(
        np.zeros(n_levels, _LEVEL),
        np.zeros(n_columns, np.int64),
        aligned_zeros(n_levels, ROWS),
        aligned_zeros(n_levels, ROWS),
        aligned_zeros(n_levels, 4, n_points + 3),
        aligned_zeros(n_levels, n_points * ROWS),
        aligned_zeros(n_levels, n_points * ROWS),
        aligned_zeros(n_levels, n_scores, n_points * ROWS),
        np.empty((n_levels, n_scores), np.int64),
        np.zeros((n_levels, n_scores), np.int64),
        aligned_zeros(n_points * ROWS),
    )
    path.levels["cover"][0] = path.shares[0] = 1
    return path


class Walk(NamedTuple):
    """Some rows on their way through one tree."""

    n_rows: int
    n_points: int
    points: np.ndarray  # With room to read a quad at the last.
    first_score: int
    values: np.ndarray  # (columns, scores * rows): the SHAP values so far.
    pairs: np.ndarray  # (columns, columns, scores * rows): by the lower test's column. Empty unless wanted.


@inline
def put_test(path: Path, depth: int, node: Record, pairs: np.ndarray, cells: np.ndarray, n_rows: int) -> None:
    """Put a node's test to the rows, for all of its branches."""
    branches = path.branches[depth]
    if not has_threshold(node):
        for row in range(-(-n_rows // 8) * 8):
            branches[row] = branch_of(node, pairs, cells[row])
        return
    for row in range(0, n_rows, 8):
        values = load_octet(cells, row)
        side = where(values > node.threshold, octet(1.0), 0.0)
        store(branches, row, where(values == values, side, float(node.missing_branch)))


@inline
def take_branch(path: Path, walk: Walk, depth: int, branch: int, fraction: float) -> None:
    """Make the level this branch of its test, which has `fraction` of its parent's weight."""
    level = path.levels[depth]
    cover_before = path.levels[level.earlier].cover
    level.fraction = fraction = fraction if fraction > 0 else 0.0
    level.cover = cover = max(cover_before * fraction, _LEAST_COVER)
    branches = path.branches[depth]
    shares = path.shares[depth]
    shares_before = path.shares[unsigned(level.earlier)]
    for row in range(0, walk.n_rows, 8):
        taken = load_octet(branches, row)
        part = where(taken == float(branch), octet(1.0), where(taken == float(SPREAD), octet(fraction), 0.0))
        store(shares, row, load_octet(shares_before, row) * part)
    factors = path.factors[depth]
    for point in range(0, walk.n_points, 4):
        t = load(walk.points, point)
        passed = cover + t * (1 - cover)
        inverse_before = 1.0 / (cover_before + t * (1 - cover_before))
        slope_before = (1 - cover_before) * inverse_before
        store(factors[_PASSING_RATIO], point, passed * inverse_before)
        store(factors[_FAILING_RATIO], point, cover * (1.0 - t) * inverse_before)
        store(factors[_PASSING_CHANGE], point, (1 - cover) / passed - slope_before)
        store(factors[_FAILING_CHANGE], point, 1.0 / (t - 1.0) - slope_before)


class _Effect(NamedTuple):
    """A branch, and eight rows' shares of its column after it and before."""

    share: Lanes
    share_before: Lanes
    cover: float
    cover_before: float
    fraction: float
    factors: np.ndarray
    points: np.ndarray


@inline
def _effect(path: Path, walk: Walk, depth: int, row: int) -> _Effect:
    level = path.levels[depth]
    earlier = unsigned(level.earlier)
    return _Effect(
        load_octet(path.shares[depth], row),
        load_octet(path.shares[earlier], row),
        level.cover,
        path.levels[earlier].cover,
        level.fraction,
        path.factors[depth],
        walk.points,
    )


@inline
def _ratio_and_change(effect: _Effect, point: int, spreads: bool) -> tuple[Lanes, Lanes]:
    """The factor by which a branch changes `passed`, and what it adds to the slope.

    Where shares are 1 or 0 there are three cases, and nothing to divide: a row passes, fails here, or had failed.
    """
    if spreads:
        t = effect.points[point]
        passed = effect.cover + t * (effect.share - effect.cover)
        inverse_before = 1.0 / (effect.cover_before + t * (effect.share_before - effect.cover_before))
        slope_before = (effect.share_before - effect.cover_before) * inverse_before
        return passed * inverse_before, (effect.share - effect.cover) / passed - slope_before
    factors = effect.factors
    passes = effect.share
    fails = effect.share_before - effect.share
    had_failed = 1.0 - effect.share_before
    return (
        passes * factors[_PASSING_RATIO, point]
        + fails * factors[_FAILING_RATIO, point]
        + had_failed * effect.fraction,
        passes * factors[_PASSING_CHANGE, point] + fails * factors[_FAILING_CHANGE, point],
    )


@inline
def descend(path: Path, walk: Walk, depth: int, spreads: bool, with_pairs: bool) -> None:
    """Work out the reach, for a branch that leads to a split."""
    reach = path.reach[depth]
    reach_above = path.reach[depth - _ONE]
    slopes = path.slopes[depth]
    slopes_before = path.slopes[path.levels[depth].earlier]
    for row in range(0, walk.n_rows, 8):
        effect = _effect(path, walk, depth, row)
        for point in range(walk.n_points):
            at = point * ROWS + row
            ratio, change = _ratio_and_change(effect, point, spreads)
            store(reach, at, load_octet(reach_above, at) * ratio)
            if with_pairs:
                store(slopes, at, load_octet(slopes_before, at) + change)


@inline
def credit(
    path: Path, walk: Walk, depth: int, score: int, leaf_value: float, spreads: bool, with_pairs: bool
) -> None:
    """Credit a branch with the sums below it, and add these to its parent's. For a split, `leaf_value` is 0."""
    above = depth - _ONE
    parent = path.levels[above]
    is_first = path.places[above, score] == 0
    if is_first:
        path.scored[above, parent.n_scored] = score
        parent.n_scored += 1
        path.places[above, score] = parent.n_scored
    sums = path.reach[above] if leaf_value else path.below[depth, unsigned(path.places[depth, score] - 1)]
    parent_sums = path.below[above, unsigned(path.places[above, score] - 1)]
    sums_so_far = path.slopes[0] if is_first else parent_sums  # Zeros.
    values = walk.values[unsigned(path.levels[depth].column)]
    credits = path.credits
    start = (walk.first_score + score) * ROWS
    for row in range(0, walk.n_rows, 8):
        effect = _effect(path, walk, depth, row)
        integral = load_octet(values, start + row)
        for point in range(walk.n_points):
            at = point * ROWS + row
            ratio, change = _ratio_and_change(effect, point, spreads)
            below = load_octet(sums, at) * (ratio * leaf_value) if leaf_value else load_octet(sums, at)
            integral += below * change
            store(parent_sums, at, load_octet(sums_so_far, at) + below)
            if with_pairs:
                store(credits, at, below * change)
        store(values, start + row, integral)
    if with_pairs:
        _credit_pairs(path, walk, depth, start)


@inline
def _credit_pairs(path: Path, walk: Walk, depth: int, start: int) -> None:
    """Pair the branch's column with each other column above it, at the slope that this has there."""
    credits = path.credits
    by_column = walk.pairs[unsigned(path.levels[depth].column)]
    end = walk.n_points * ROWS
    for above in range(_ONE, depth):
        column = unsigned(path.levels[above].column)
        if path.latest[column] != signed(above):
            continue
        slopes = path.slopes[above]
        totals = by_column[column]
        for row in range(0, walk.n_rows, 16):
            first = load_octet(totals, start + row)
            second = load_octet(totals, start + row + 8)
            for at in range(row, end, ROWS):
                first += load_octet(credits, at) * load_octet(slopes, at)
                second += load_octet(credits, at + 8) * load_octet(slopes, at + 8)
            store(totals, start + row, first)
            store(totals, start + row + 8, second)
