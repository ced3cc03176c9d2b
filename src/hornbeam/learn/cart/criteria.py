"""Gain, and a bound on it, from sums alone.

Gini is squared error on 0/1 targets, one for each class, and entropy is the Poisson deviance of the same
targets. So two formulas serve four criteria. With w and v the weights of the two sides, m the node's mean
and e the excess on the left:

    squares:  e^2 (w + v) / (w v)
    logs:     (w m + e) log((w m + e) / (w m))  +  (v m - e) log((v m - e) / (v m))

A wide node adds these up over its slots.
"""

from hornbeam.learn.cart.workspace import ABOVE, EXCESS, LOGS, WEIGHT, Problem, Workspace
from hornbeam.runtime.jit import Record, inline, routine
from hornbeam.runtime.simd import Quad, lane_sum, lanes, lanes_above, load, log, maximum, quad

_TINY = 1e-300


@inline
def _balance(total: float, weight: Quad) -> Quad:
    """w v / (w + v), kept above zero where one side's weight is lost in the rounding of the other's."""
    return maximum(weight * (total - weight) * (1 / total), total * 1e-16)


@inline
def _divergence(expected: Quad, excess: Quad) -> Quad:
    observed = maximum(expected + excess, _TINY)
    return observed * log(observed / maximum(expected, observed * 1e-16))


@routine
def _log_gain(total: float, weight: Quad, excess: Quad, mean: Quad) -> Quad:
    return _divergence(weight * mean, excess) + _divergence((total - weight) * mean, 0.0 - excess)


@inline
def shrunk_gain(
    left_sum: Quad, left_weight: Quad, total: float, weight: float, l2: float
) -> tuple[Quad, Quad]:
    """Squares again, as a fraction, where a leaf's value is its sum s over w + l2, and so saves s^2 / (w + l2)."""
    left, right, right_sum = left_weight + l2, weight - left_weight + l2, total - left_sum
    unsplit = total * total / (weight + l2)
    return left_sum * left_sum * right + right_sum * right_sum * left - left * right * unsplit, left * right


@inline
def narrow_gain(problem: Problem, focus: Record, weight: Quad, excess: Quad) -> tuple[Quad, Quad]:
    """The gain in a node that is not wide, as a fraction: comparing it then needs no division."""
    if problem.rules.l2:
        left_sum, whole = excess + weight * focus.mean, focus.weight * focus.mean
        return shrunk_gain(left_sum, weight, whole, focus.weight, problem.rules.l2)
    if problem.rules.family != LOGS:
        return excess * excess, _balance(focus.weight, weight)
    # Chi-squared is never less, and needs no logarithm: where it misses the bar, it can stand in.
    scale = _balance(focus.weight, weight) * (
        focus.mean * (1 - focus.mean) if problem.n_classes else focus.mean
    )
    if not lanes_above(excess * excess, scale * focus.bar):
        return excess * excess, scale
    gain = _log_gain(focus.weight, weight, excess, focus.mean)
    if problem.n_classes:
        gain += _log_gain(focus.weight, weight, 0.0 - excess, 1 - focus.mean)
    return gain, weight * 0.0 + 1.0


@inline
def _slot_excess(problem: Problem, work: Workspace, weight: float, slot: int) -> Quad:
    """Rows add their weight to their class's slot, but their excess to an output's."""
    return load(work.left, slot) - load(work.means, slot) * (weight if problem.n_classes else 0.0)


@inline
def wide_gain(problem: Problem, work: Workspace, weight: float) -> tuple[float, float]:
    """The gain, as a fraction, of a left side with this weight and the sums in `work.left`."""
    focus, gains = work.focus[0], quad(0.0, 0.0, 0.0, 0.0)
    logs = problem.rules.family == LOGS
    for slot in range(0, focus.width, 4):
        excess = _slot_excess(problem, work, weight, slot)
        gains += excess * excess / maximum(load(work.means, slot), _TINY) if logs else excess * excess
    squares, scale = lane_sum(gains), _balance(focus.weight, weight)
    if not logs or squares <= focus.bar * scale:  # For logs, that is chi-squared.
        return squares, scale
    gains = quad(0.0, 0.0, 0.0, 0.0)
    for slot in range(0, focus.width, 4):
        gains += _log_gain(
            focus.weight, weight, _slot_excess(problem, work, weight, slot), load(work.means, slot)
        )
    return lane_sum(gains), 1.0


@inline
def narrow_may_beat(problem: Problem, focus: Record, weight: float, excess: float, bucket: Quad) -> bool:
    """Whether a cut inside a bucket could pass the bar, given the weight and excess to its left.

    As the bucket's rows move left, the point (weight, excess) stays in a hexagon: the excess rises or
    falls by no more than the bucket holds, and no faster than the node's extreme targets allow. Gain is
    convex, so it is greatest at a corner. Two corners are the bucket's edges; these are the other four.
    """
    tally = lanes(bucket)
    rise, fall = tally[ABOVE], tally[EXCESS] - tally[ABOVE]
    rising, falling = rise * (1 / focus.reach_up), fall * (-1 / focus.reach_down)
    weights = weight + quad(rising, tally[WEIGHT] - falling, falling, tally[WEIGHT] - rising)
    gains, scales = narrow_gain(problem, focus, weights, excess + quad(rise, rise, fall, fall))
    return lanes_above(gains, scales * focus.bar) > 0


@inline
def wide_may_beat(problem: Problem, work: Workspace, weight: float, bucket: int) -> bool:
    """The same for many classes: each class's term is at most its greatest over four corners of its own."""
    focus, bound = work.focus[0], quad(0.0, 0.0, 0.0, 0.0)
    size = work.tallies[4 * bucket + WEIGHT]
    for slot in range(0, focus.width, 4):  # A looser and cheaper bound settles most buckets.
        means, own = load(work.means, slot), load(work.sums, bucket * focus.width + slot)
        highest = _slot_excess(problem, work, weight, slot) + own - own * means
        farthest = maximum(highest, own - own * means + (size - own) * means - highest)
        bound += (
            farthest * farthest / maximum(means, _TINY)
            if problem.rules.family == LOGS
            else farthest * farthest
        )
    if lane_sum(bound) <= focus.bar * min(
        _balance(focus.weight, weight), _balance(focus.weight, weight + size)
    ):
        return False
    bound = quad(0.0, 0.0, 0.0, 0.0)
    for slot in range(0, focus.width, 4):
        means, own = load(work.means, slot), load(work.sums, bucket * focus.width + slot)
        excess, greatest = _slot_excess(problem, work, weight, slot), own * 0.0
        for corner in range(4):
            own_moved = own * float(corner & 1)
            moved = own_moved + (size - own) * float(corner >> 1)
            corner_excess = excess + own_moved - moved * means
            if problem.rules.family == LOGS:
                gains = _log_gain(focus.weight, weight + moved, corner_excess, means)
            else:
                gains = corner_excess * corner_excess / _balance(focus.weight, weight + moved)
            greatest = maximum(gains, greatest)
        bound += greatest
    return lane_sum(bound) > focus.bar
