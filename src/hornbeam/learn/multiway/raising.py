"""C4.5's own pruning: collapsing, and error-based pruning with subtree raising.

Raising changes which rows reach a node, so it cannot be a mask over the grown tree. The tree is built again
by taking the rows down the tests of the old twigs, its *models*. A *trial* does that with a node's rows and
the tests of its largest child, to learn what raising that child would give, and is then thrown away.
"""

import numpy as np

from hornbeam.learn.multiway.cells import weigh_rows
from hornbeam.learn.multiway.grow import EFFORT
from hornbeam.learn.multiway.search import SIZE_ROUNDING
from hornbeam.learn.multiway.walk import (
    Sapling,
    Walk,
    add_twig,
    begin_visit,
    begin_walk,
    can_step,
    divide,
    enlarged,
    visit_next_child,
)
from hornbeam.learn.multiway.workspace import Problem, Workspace, allocate
from hornbeam.learn.pruning.estimates import SLACK, Confidence, cheapest_class, estimate_leaf
from hornbeam.runtime.jit import Record, inline, kernel, kernel_of_one_signature
from hornbeam.runtime.reference import by_reference
from hornbeam.runtime.threads import stop_if_cancelled

KEPT, MADE_LEAF, RAISED = range(3)
VERDICT = np.dtype(
    [("node", np.int64), ("verdict", np.int64), ("leaf", float), ("subtree", float), ("raised", float)]
)
"""What became of a grown twig's or node's test, and the three estimates of errors that decided it."""

_COLLAPSE_SLACK = 1e-3
_ARRIVED, _DIVIDED, _TRIED = range(3)


def prune_and_raise(
    problem: Problem, rows: np.ndarray, grown: Sapling, confidence: Confidence
) -> tuple[Sapling, list[np.ndarray]]:
    """The pruned sapling, and the verdicts in batches."""
    root, logs = len(grown.twigs), []
    work, walk = allocate(problem, rows, 1.0), begin_walk(grown, len(rows))
    walk.twigs["origin"][:root], walk.twigs["model"][root] = np.arange(root), 0
    while walk.progress["n_visits"][0]:
        stop_if_cancelled()
        walk, log = enlarged(walk), np.empty(4096, VERDICT)
        logs.append(log[: _prune(problem, work, walk, confidence, log, EFFORT)])
    return walk.sapling(), logs


@kernel
def collapse(problem_fields: Problem, twigs: np.ndarray, sums: np.ndarray) -> None:
    """Make a leaf of each subtree that makes no fewer mistakes on the training rows than a leaf would."""
    problem = by_reference(problem_fields)
    for index in range(len(twigs) - 1, -1, -1):
        twig, as_leaf = twigs[index], cheapest_class(sums[index], problem.costs)[1] * problem.rows_per_weight
        twig.errors = 0.0 if twig.n_children else as_leaf
        for child in range(twig.first_child, twig.first_child + twig.n_children):
            twig.errors += twigs[child].errors
        if twig.errors >= as_leaf - _COLLAPSE_SLACK:
            twig.n_children = 0


@kernel_of_one_signature
def _prune(
    problem_fields: Problem,
    work_fields: Workspace,
    walk_fields: Walk,
    confidence: Confidence,
    log: np.ndarray,
    effort: int,
) -> int:
    """Prune for a while. Returns the number of verdicts written."""
    problem, work, walk = by_reference(problem_fields), by_reference(work_fields), by_reference(walk_fields)
    progress, twigs, n_logged = walk.progress[0], walk.twigs, 0
    while effort > 0 and n_logged < len(log) and can_step(work, walk):
        visit = walk.visits[progress.n_visits - 1]
        twig, sums = twigs[visit.twig], walk.sums[visit.twig]
        if visit.stage == _ARRIVED:
            effort -= visit.stop - visit.start + len(sums)
            visit.stage = _DIVIDED
            if not _follow_model(problem, work, walk, visit):
                twig.size = weigh_rows(problem, work, work.rows[visit.start : visit.stop], sums)
                twig.errors = estimate_leaf(sums, problem.rows_per_weight, problem.costs, confidence)
                progress.n_visits -= 1
                continue
        if visit.stage == _DIVIDED:
            if visit_next_child(problem, work, walk, visit):
                continue
            _add_up_children(walk, twig, sums)
            if visit.trial:
                progress.n_visits -= 1
                continue
            twig.model = _largest_child(problem, walk, twig)
            if twigs[twig.model].n_children:
                visit.stage, visit.slot = _TRIED, progress.n_twigs
                add_twig(walk, 0, 0).model = twig.model
                begin_visit(walk, visit.slot, visit.start, visit.stop, 1)
                continue

        _pass_verdict(problem, walk, visit, confidence, log[n_logged])
        n_logged += 1
    return n_logged


@inline
def _pass_verdict(problem: Problem, walk: Walk, visit: Record, confidence: Confidence, said: Record) -> None:
    """Make the twig a leaf, its largest branch or itself: the first that is within the slack of the rest."""
    progress, twig, sums = walk.progress[0], walk.twigs[visit.twig], walk.sums[visit.twig]
    said.node, said.subtree = twig.origin, twig.errors
    said.leaf = said.raised = estimate_leaf(sums, problem.rows_per_weight, problem.costs, confidence)
    if visit.stage == _TRIED:
        said.raised, progress.n_twigs = walk.twigs[visit.slot].errors, visit.slot
    if said.leaf <= min(said.subtree, said.raised) + SLACK + SIZE_ROUNDING:
        said.verdict = MADE_LEAF
        twig.errors = said.leaf
        twig.n_children = 0
        progress.n_twigs = twig.first_child
    else:
        said.verdict = RAISED if said.raised <= said.subtree + SLACK + SIZE_ROUNDING else KEPT
    if said.verdict == RAISED:
        visit.stage = _ARRIVED  # With more rows, the raised tests are judged again.
    else:
        progress.n_visits -= 1


@inline
def _follow_model(problem: Problem, work: Workspace, walk: Walk, visit: Record) -> bool:
    """Divide the rows by the model's test, if it has one. A category that is new here gets no model."""
    twigs, twig = walk.twigs, walk.twigs[visit.twig]
    twig.n_children = 0
    if twig.model < 0 or not twigs[twig.model].n_children:
        return False
    model = twigs[twig.model]
    twig.origin, twig.column, twig.missing_left = model.origin, model.column, model.missing_left
    twig.cut, twig.next_key = model.cut, model.next_key
    if not divide(problem, work, walk, visit):
        return False
    old, last = model.first_child, model.first_child + model.n_children - 1
    for child in range(twig.first_child, twig.first_child + twig.n_children):
        while old < last and twigs[old].category < twigs[child].category:
            old += 1
        if twigs[old].category == twigs[child].category:
            twigs[child].model = old
    return True


@inline
def _add_up_children(walk: Walk, twig: Record, sums: np.ndarray) -> None:
    twig.size = twig.errors = 0.0
    for label in range(len(sums)):
        sums[label] = 0.0
    for child in range(twig.first_child, twig.first_child + twig.n_children):
        twig.size += walk.twigs[child].size
        twig.errors += walk.twigs[child].errors
        for label in range(len(sums)):
            sums[label] += walk.sums[child, label]


@inline
def _largest_child(problem: Problem, walk: Walk, twig: Record) -> int:
    """By weight; of equals the last, as in J48."""
    largest, most = 0, 0.0
    for child in range(twig.first_child, twig.first_child + twig.n_children):
        weight = 0.0
        for label in range(problem.n_classes):
            weight += walk.sums[child, label] * problem.rows_per_weight
        if weight >= most - SIZE_ROUNDING:
            largest, most = child, weight
    return largest
