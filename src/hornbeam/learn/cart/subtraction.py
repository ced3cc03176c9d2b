"""Handing a node's buckets down to its larger child, less the rows of the smaller one.

Most splits are lopsided: the smaller child has about a fifth of the rows. So a large node *keeps* its buckets,
and its larger child, the *heir*, takes out its sibling's rows instead of adding up its own:

    keeper  1000 rows    adds 1000
    heir     900 rows    takes out 100
    heir     880 rows    takes out 20
             500 rows    adds 500, since its sibling has 380; and keeps them in turn

The buckets still divide the keeper's range of keys, and their residuals are from the keeper's mean. An heir works
on a copy that is moved to its own mean. Whole weights subtract exactly. Residuals do not, so an heir's cost must
be near the keeper's.
"""

from hornbeam.learn.cart.batch import read_keys
from hornbeam.learn.cart.buckets import (
    BUCKET,
    add_slots,
    add_stats,
    assign_buckets,
    counts_rows,
    has_rows,
    weigh_from_classes,
)
from hornbeam.learn.cart.problem import Problem
from hornbeam.learn.cart.sample import across, sample_of
from hornbeam.learn.cart.workspace import KEEPER, LANES, WEIGHT, Workspace
from hornbeam.runtime.bits import trailing_zeros
from hornbeam.runtime.jit import inline, routine, unsigned
from hornbeam.runtime.lanes import quad, where
from hornbeam.runtime.simd import load, load_octet, store, stretch

_FEWEST_ROWS = 128
_LEAST_SHARE = 0.6  # Of the parent's rows.
_MOST_SHRINKING = 4  # From the keeper's rows, beyond which its buckets are too many and fit the keys badly.
_MOST_SAVING = 32  # From the keeper's cost.
_MOST_DRIFT = 0.3  # Of a numeric target's mean, in standard deviations. Drifting loosens the buckets' bounds.


@inline
def may_inherit(problem: Problem, n_rows: int, n_parent_rows: int) -> bool:
    """Whether a child of this size may be an heir. It should then be searched next, before its sibling moves."""
    rules = problem.rules
    if n_rows < _FEWEST_ROWS or n_rows < _LEAST_SHARE * n_parent_rows or not rules.whole_weights:
        return False
    from_sums = rules.criterion.gain_from_sums and not (
        rules.criterion.predicts_rates or rules.uneven_weights
    )
    in_all_columns = rules.max_features == len(problem.columns) and not rules.random_cuts
    in_turn = not (rules.max_leaves or rules.monotonic)
    return from_sums and in_all_columns and in_turn and problem.n_outputs == 1 and problem.keys.zero_key < 0


@inline
def plan_buckets(problem: Problem, work: Workspace) -> None:
    """Decide whether the summarised node inherits its buckets, or else keeps those that it fills."""
    summary = work.summary[0]
    family = work.family[0]
    summary.inherits = _is_heir(problem, work)
    summary.keeps = not summary.inherits and may_inherit(problem, summary.n_rows - 1, summary.n_rows)
    if summary.inherits:
        _take_out_sibling(problem, work)
    elif summary.keeps:
        work.summary[KEEPER] = summary
        family.n_batches = family.n_kept = 0
    family.start = across(problem, summary.start)
    family.n_rows = summary.n_rows if summary.inherits or summary.keeps else 0


@inline
def _is_heir(problem: Problem, work: Workspace) -> bool:
    summary = work.summary[0]
    keeper = work.summary[KEEPER]
    family = work.family[0]
    if not 0 <= summary.start - family.start < family.n_rows:
        return False
    drift = 0.0 if problem.n_classes else _drift(work)
    return (
        may_inherit(problem, summary.n_rows, family.n_rows)
        and family.n_kept > 0
        and summary.n_slots == keeper.n_slots
        and summary.n_rows * _MOST_SHRINKING >= keeper.n_rows
        and summary.cost * _MOST_SAVING >= keeper.cost
        and summary.weight * drift * drift <= summary.cost * _MOST_DRIFT * _MOST_DRIFT
    )


@inline
def _drift(work: Workspace) -> float:
    """How far the node's mean lies above the keeper's."""
    summary = work.summary[0]
    keeper = work.summary[KEEPER]
    return (summary.origin - keeper.origin) + (summary.centre - keeper.centre)


@inline
def keep_batch(problem: Problem, work: Workspace) -> None:
    """One whose buckets were not filled, or find no room, is searched afresh in each heir."""
    family = work.family[0]
    batch = work.batch[0]
    n_stats, n_sums = _sizes(problem, work)
    batch.first_kept = family.n_kept
    batch.inherited = batch.filled and not batch.ranked and family.n_kept + n_stats + n_sums <= len(work.kept)
    work.kept_batches[family.n_batches] = batch
    family.n_batches += 1
    if batch.inherited:
        for at in range(0, n_stats, LANES):
            store(work.kept, family.n_kept + at, load_octet(work.bucket_stats, at))
        for at in range(0, n_sums, LANES):
            store(work.kept, family.n_kept + n_stats + at, load_octet(work.bucket_sums, at))
        family.n_kept += n_stats + n_sums
    batch.inherited = False


@inline
def _sizes(problem: Problem, work: Workspace) -> tuple[int, int]:
    """How many of a batch's stats, and then of its sums by slot, are kept."""
    batch = work.batch[0]
    size = batch.n_buckets + 1
    return BUCKET * size if counts_rows(problem, work) else 0, LANES * batch.n_slot_sums * size


@routine
def _take_out_sibling(problem: Problem, work: Workspace) -> None:
    """Meanwhile the summary is made to describe the sibling's stretch."""
    summary = work.summary[0]
    keeper = work.summary[KEEPER]
    family = work.family[0]
    start = summary.start
    n_rows = summary.n_rows
    summary.start = start + n_rows if start == family.start else family.start
    summary.n_rows = family.n_rows - n_rows
    _, weights, y = sample_of(problem, work, 0)
    residuals = stretch(work.residuals, n_rows, len(y))
    for i in range(len(y)):
        target = where(y[i] > keeper.origin, 1.0, 0.0) if problem.n_classes else y[i] - keeper.origin
        residuals[i] = weights[i] * (target - keeper.centre)
    for place in range(family.n_batches):
        if work.kept_batches[place].inherited:
            work.batch[0] = work.kept_batches[place]
            read_keys(problem, work)
            assign_buckets(work, 0)
            n_stats, n_sums = _sizes(problem, work)
            first = work.batch[0].first_kept
            if n_stats:
                add_stats(problem, work, stretch(work.kept, first, n_stats), residuals, -1.0, 0)
            if n_sums:
                add_slots(problem, work, stretch(work.kept, first + n_stats, n_sums), -1.0)
    summary.start = start
    summary.n_rows = n_rows


@routine
def inherit_buckets(problem: Problem, work: Workspace) -> None:
    """Fill the batch's buckets from the kept ones."""
    summary = work.summary[0]
    batch = work.batch[0]
    n_stats, n_sums = _sizes(problem, work)
    kept = stretch(work.kept, batch.first_kept, n_stats + n_sums)
    stats = work.bucket_stats
    sums = work.bucket_sums
    # The positive part is that of the second class. For numbers it is not known, but more only loosens a bound.
    drift = _drift(work)
    two_classes = problem.n_classes and not summary.n_slots
    factors = quad(1.0, 1.0, 1.0, summary.reach_up / work.summary[KEEPER].reach_up if two_classes else 1.0)
    by_weight = quad(0.0, 0.0, -drift, 0.0 if two_classes else max(-drift, 0.0))
    for at in range(0, n_stats, 4):
        store(stats, at, load(kept, at) * factors + by_weight * kept[unsigned(at + WEIGHT)])
    for at in range(0, n_sums, LANES):
        store(sums, at, load_octet(kept, n_stats + at))
    if not n_stats:
        weigh_from_classes(problem, work)
    batch.with_missing = 0
    lanes = batch.tried
    while lanes:
        lane = trailing_zeros(lanes)
        lanes &= lanes - 1
        batch.with_missing |= has_rows(work, lane, batch.n_buckets) << lane
        while batch.lasts[lane] and not has_rows(work, lane, batch.lasts[lane]):
            batch.lasts[lane] -= 1
