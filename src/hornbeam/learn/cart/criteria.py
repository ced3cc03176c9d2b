"""Gain, from sums alone.

Gini is squared error on 0/1 targets, one for each class, and entropy is the Poisson deviance of the same
targets. So two formulas serve four criteria. With w and v the weights of the two sides, m the node's mean
and e the excess on the left:

    squares:  e^2 (w + v) / (w v)
    logs:     (w m + e) log((w m + e) / (w m))  +  (v m - e) log((v m - e) / (v m))

A wide node adds these up over its slots.
"""

from hornbeam.learn.cart.workspace import LANES, LOGS, Problem, Workspace
from hornbeam.runtime.jit import Record, inline, routine
from hornbeam.runtime.lanes import Lanes, bits_of, lane_sum, log, maximum, octet, quad
from hornbeam.runtime.simd import load, load_octet

_TINY = 1e-300


@inline
def balance(total: float, weight: Lanes) -> Lanes:
    """w v / (w + v), kept above zero where one side's weight is lost in the rounding of the other's."""
    return maximum(weight * (total - weight) * (1 / total), total * 1e-16)


@inline
def square_gain(total: float, weight: Lanes, excess: Lanes) -> tuple[Lanes, Lanes]:
    """As a fraction: comparing it then needs no division."""
    return excess * excess, balance(total, weight)


@inline
def _divergence(expected: Lanes, excess: Lanes) -> Lanes:
    observed = maximum(expected + excess, _TINY)
    return observed * log(observed / maximum(expected, observed * 1e-16))


@routine
def log_gain(total: float, weight: Lanes, excess: Lanes, mean: Lanes) -> Lanes:
    return _divergence(weight * mean, excess) + _divergence((total - weight) * mean, 0.0 - excess)


@inline
def shrunk_gain(
    left_sum: Lanes, left_weight: Lanes, total: float, weight: float, l2: float
) -> tuple[Lanes, Lanes]:
    """Squares again, as a fraction, where a leaf's value is its sum s over w + l2, and so saves s^2 / (w + l2)."""
    left, right, right_sum = left_weight + l2, weight - left_weight + l2, total - left_sum
    unsplit = total * total / (weight + l2)
    return left_sum * left_sum * right + right_sum * right_sum * left - left * right * unsplit, left * right


@inline
def narrow_gain(problem: Problem, focus: Record, weight: Lanes, excess: Lanes) -> tuple[Lanes, Lanes]:
    """The gain in a node that is not wide, as a fraction."""
    if problem.rules.l2:
        left_sum, whole = excess + weight * focus.mean, focus.weight * focus.mean
        return shrunk_gain(left_sum, weight, whole, focus.weight, problem.rules.l2)
    if problem.rules.family != LOGS:
        return square_gain(focus.weight, weight, excess)
    # Chi-squared is never less, and needs no logarithm: where it misses the bar, it can stand in.
    scale = balance(focus.weight, weight) * (
        focus.mean * (1 - focus.mean) if problem.n_classes else focus.mean
    )
    if not bits_of(excess * excess > scale * focus.bar):
        return excess * excess, scale
    gain = log_gain(focus.weight, weight, excess, focus.mean)
    if problem.n_classes:
        gain += log_gain(focus.weight, weight, 0.0 - excess, 1 - focus.mean)
    return gain, weight * 0.0 + 1.0


@inline
def _slot_excess(problem: Problem, work: Workspace, weight: float, slot: int) -> Lanes:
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
    squares, scale = lane_sum(gains), balance(focus.weight, weight)
    if not logs or squares <= focus.bar * scale:  # For logs, that is chi-squared.
        return squares, scale
    gains = quad(0.0, 0.0, 0.0, 0.0)
    for slot in range(0, focus.width, 4):
        gains += log_gain(
            focus.weight, weight, _slot_excess(problem, work, weight, slot), load(work.means, slot)
        )
    return lane_sum(gains), 1.0


@inline
def has_many_logs(problem: Problem, focus: Record) -> bool:
    """Whether entropy is quicker to follow row by row than to work out anew at each cut."""
    return problem.rules.family == LOGS and problem.n_outputs == 1 and focus.n_slots > 8


@inline
def x_log_x(weights: Lanes) -> Lanes:
    return weights * log(maximum(weights, _TINY))


@inline
def batch_excess(problem: Problem, work: Workspace, weight: Lanes, slot: int) -> Lanes:
    return load_octet(work.left, LANES * slot) - weight * (work.means[slot] if problem.n_classes else 0.0)


@inline
def square_scale(problem: Problem, work: Workspace, slot: int) -> float:
    """What turns a slot's squares into its gain or, for logs, into chi-squared."""
    return 1 / work.means[slot] if problem.rules.family == LOGS else 1.0


@inline
def wide_batch_gain(problem: Problem, work: Workspace, weight: Lanes, wanted: Lanes) -> tuple[Lanes, Lanes]:
    """The same for a cut in each of the `wanted` lanes of a batch."""
    focus, squares = work.focus[0], octet(0.0)
    for slot in range(focus.n_slots):
        excess = batch_excess(problem, work, weight, slot)
        squares += excess * excess * square_scale(problem, work, slot)
    scale = balance(focus.weight, weight)
    if problem.rules.family != LOGS or not bits_of(wanted & (squares > scale * focus.bar)):
        return squares, scale
    gains = octet(0.0)
    for slot in range(focus.n_slots):
        gains += log_gain(focus.weight, weight, batch_excess(problem, work, weight, slot), work.means[slot])
    return gains, octet(1.0)
