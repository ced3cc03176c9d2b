"""C4.5's own pruning: collapsing, and error-based pruning with subtree raising.

Raising changes which rows reach a node, so it cannot be a mask over the grown tree. The tree is built again
by taking the rows down the tests of the old nodes, its *templates*. A *trial* does that with a node's rows and
the tests of its largest child, to learn what raising that child would give, and is then thrown away.
"""

import numpy as np

from hornbeam.learn.multiway.grow import EFFORT
from hornbeam.learn.multiway.ordering import weigh_rows
from hornbeam.learn.multiway.partition import (
    Draft,
    Walk,
    add_node,
    begin_visit,
    begin_walk,
    can_step,
    divide,
    enlarged,
    visit_next_child,
)
from hornbeam.learn.multiway.search import SIZE_ROUNDING
from hornbeam.learn.multiway.workspace import Problem, Workspace, allocate
from hornbeam.learn.pruning.estimates import SLACK, Confidence, cheapest_class, estimate_leaf
from hornbeam.runtime.jit import Record, inline, kernel
from hornbeam.runtime.reference import by_reference
from hornbeam.runtime.threads import stop_if_cancelled

KEPT, MADE_LEAF, RAISED = range(3)
VERDICT = np.dtype(
    [("node", np.int64), ("verdict", np.int64), ("leaf", float), ("subtree", float), ("raised", float)]
)
"""What became of a grown node's test, and the three estimates of errors that decided it."""

_COLLAPSE_SLACK = 1e-3
_ARRIVED, _DIVIDED, _TRIED = range(3)


def prune_and_raise(
    problem: Problem, rows: np.ndarray, grown: Draft, confidence: Confidence
) -> tuple[Draft, list[np.ndarray]]:
    """The pruned draft, and the verdicts in batches."""
    root = len(grown.nodes)
    logs = []
    work = allocate(problem, rows, 1.0)
    walk = begin_walk(grown, len(rows))
    walk.nodes["origin"][:root] = np.arange(root)
    walk.nodes["template"][root] = 0
    while walk.progress["n_visits"][0]:
        stop_if_cancelled()
        walk = enlarged(walk)
        log = np.empty(4096, VERDICT)
        logs.append(log[: _prune(problem, work, walk, confidence, log, EFFORT)])
    return walk.draft(), logs


@kernel
def collapse(problem_fields: Problem, nodes: np.ndarray, sums: np.ndarray) -> None:
    """Make a leaf of each subtree that makes no fewer mistakes on the training rows than a leaf would."""
    problem = by_reference(problem_fields)
    for index in range(len(nodes) - 1, -1, -1):
        node = nodes[index]
        as_leaf = cheapest_class(sums[index], problem.costs)[1] * problem.rows_per_weight
        node.errors = 0.0 if node.n_children else as_leaf
        for child in range(node.first_child, node.first_child + node.n_children):
            node.errors += nodes[child].errors
        if node.errors >= as_leaf - _COLLAPSE_SLACK:
            node.n_children = 0


@kernel
def _prune(
    problem_fields: Problem,
    work_fields: Workspace,
    walk_fields: Walk,
    confidence: Confidence,
    log: np.ndarray,
    effort: int,
) -> int:
    """Prune for a while. Returns the number of verdicts written."""
    problem = by_reference(problem_fields)
    work = by_reference(work_fields)
    walk = by_reference(walk_fields)
    progress = walk.progress[0]
    nodes = walk.nodes
    n_logged = 0
    while effort > 0 and n_logged < len(log) and can_step(work, walk):
        visit = walk.visits[progress.n_visits - 1]
        node = nodes[visit.node]
        sums = walk.sums[visit.node]
        if visit.stage == _ARRIVED:
            effort -= visit.stop - visit.start + len(sums)
            visit.stage = _DIVIDED
            if not _follow_template(problem, work, walk, visit):
                node.size = weigh_rows(problem, work, work.rows[visit.start : visit.stop], sums)
                node.errors = estimate_leaf(sums, problem.rows_per_weight, problem.costs, confidence)
                progress.n_visits -= 1
                continue
        if visit.stage == _DIVIDED:
            if visit_next_child(problem, work, walk, visit):
                continue
            _add_up_children(walk, node, sums)
            if visit.trial:
                progress.n_visits -= 1
                continue
            node.template = _largest_child(problem, walk, node)
            if nodes[node.template].n_children:
                visit.stage = _TRIED
                visit.trial_root = progress.n_nodes
                add_node(walk, 0, 0).template = node.template
                begin_visit(walk, visit.trial_root, visit.start, visit.stop, 1)
                continue

        _pass_verdict(problem, walk, visit, confidence, log[n_logged])
        n_logged += 1
    return n_logged


@inline
def _pass_verdict(
    problem: Problem, walk: Walk, visit: Record, confidence: Confidence, judged: Record
) -> None:
    """Make the node a leaf, its largest branch or itself: the first that is within the slack of the rest."""
    progress = walk.progress[0]
    node = walk.nodes[visit.node]
    sums = walk.sums[visit.node]
    judged.node = node.origin
    judged.subtree = node.errors
    judged.leaf = judged.raised = estimate_leaf(sums, problem.rows_per_weight, problem.costs, confidence)
    if visit.stage == _TRIED:
        judged.raised = walk.nodes[visit.trial_root].errors
        progress.n_nodes = visit.trial_root
    if judged.leaf <= min(judged.subtree, judged.raised) + SLACK + SIZE_ROUNDING:
        judged.verdict = MADE_LEAF
        node.errors = judged.leaf
        node.n_children = 0
        progress.n_nodes = node.first_child
    else:
        judged.verdict = RAISED if judged.raised <= judged.subtree + SLACK + SIZE_ROUNDING else KEPT
    if judged.verdict == RAISED:
        visit.stage = _ARRIVED  # With more rows, the raised tests are judged again.
    else:
        progress.n_visits -= 1


@inline
def _follow_template(problem: Problem, work: Workspace, walk: Walk, visit: Record) -> bool:
    """Divide the rows by the template's test, if it has one. A category that is new here gets no template."""
    nodes = walk.nodes
    node = walk.nodes[visit.node]
    node.n_children = 0
    if node.template < 0 or not nodes[node.template].n_children:
        return False
    template = nodes[node.template]
    node.origin = template.origin
    node.column = template.column
    node.missing_left = template.missing_left
    node.cut = template.cut
    node.next_key = template.next_key
    if not divide(problem, work, walk, visit):
        return False
    old = template.first_child
    last = template.first_child + template.n_children - 1
    for child in range(node.first_child, node.first_child + node.n_children):
        while old < last and nodes[old].category < nodes[child].category:
            old += 1
        if nodes[old].category == nodes[child].category:
            nodes[child].template = old
    return True


@inline
def _add_up_children(walk: Walk, node: Record, sums: np.ndarray) -> None:
    node.size = node.errors = 0.0
    for label in range(len(sums)):
        sums[label] = 0.0
    for child in range(node.first_child, node.first_child + node.n_children):
        node.size += walk.nodes[child].size
        node.errors += walk.nodes[child].errors
        for label in range(len(sums)):
            sums[label] += walk.sums[child, label]


@inline
def _largest_child(problem: Problem, walk: Walk, node: Record) -> int:
    """By weight; of equals the last, as in J48."""
    largest = 0
    most = 0.0
    for child in range(node.first_child, node.first_child + node.n_children):
        weight = 0.0
        for label in range(problem.n_classes):
            weight += walk.sums[child, label] * problem.rows_per_weight
        if weight >= most - SIZE_ROUNDING:
            largest = child
            most = weight
    return largest
