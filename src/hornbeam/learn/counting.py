"""Counting a tree's training rows, where weights, constraints or medians keep its values from telling."""

from dataclasses import replace

import numpy as np

from hornbeam.data.table import Table
from hornbeam.data.targets import Targets
from hornbeam.learn.cart.learner import allows_eventless_leaves
from hornbeam.learn.criteria import CRITERIA
from hornbeam.learn.settings import CartSettings, TreeSettings
from hornbeam.model.model import Model
from hornbeam.model.tree import Tree
from hornbeam.runtime.jit import kernel, unsigned

Arrivals = tuple[np.ndarray, np.ndarray, np.ndarray]
"""Rows, the nodes that they end in, and their shares."""


def holds_means(settings: TreeSettings) -> bool:
    """Whether each node's value is the weighted mean of its rows' targets."""
    if not isinstance(settings, CartSettings):
        return True
    return settings.monotonic_cst is None and not CRITERIA[settings.criterion].uses_median


def _may_lack_events(settings: TreeSettings) -> bool:
    """Such a leaf's rate is not its rows' own."""
    return isinstance(settings, CartSettings) and allows_eventless_leaves(settings)


def is_unweighted(weights: np.ndarray) -> bool:
    return not np.count_nonzero((weights != 1) & (weights != 0))


def with_totals(
    tree: Tree, table: Table, targets: Targets, settings: TreeSettings, n_jobs: int | None
) -> Tree:
    """The tree that was grown under the weights of `targets`, made able to give its `counts`."""
    values_tell = holds_means(settings) and targets.exposure is None and not _may_lack_events(settings)
    if values_tell and (is_unweighted(targets.weights) or tree.has_pure_leaves):
        return tree
    if not table.n_rows:  # They are on a cluster.
        return tree
    predictor = Model.of_tree(table.schema, targets.outputs, tree).predictor
    return count_arrivals(tree, targets, predictor.arrivals(table, n_jobs))


def count_arrivals(tree: Tree, targets: Targets, arrivals: Arrivals) -> Tree:
    """The tree with the `totals` of the rows that have weight, and their `exposure` if they have one."""
    if targets.exposure is not None:
        exposure = sum_arrivals(tree.values.shape, replace(targets, y=targets.exposure[:, None]), arrivals)
        tree = replace(tree, exposure=tree.add_up(exposure)[:, 0])
        targets = replace(targets, y=targets.amounts)
    return replace(tree, totals=tree.add_up(sum_arrivals(tree.values.shape, targets, arrivals)))


def sum_arrivals(shape: tuple[int, ...], targets: Targets, arrivals: Arrivals) -> np.ndarray:
    """(nodes, slots): the classes or sums of the rows that have weight and end in each node, by their shares."""
    totals = np.zeros(shape)
    _count(*arrivals, targets.y, targets.weights, bool(targets.outputs.classes), totals)
    return totals


@kernel
def _count(
    rows: np.ndarray,
    ends: np.ndarray,
    shares: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray,
    classify: bool,
    totals: np.ndarray,
) -> None:
    for at in range(len(rows)):
        row = unsigned(rows[at])
        node = unsigned(ends[at])
        share = shares[at] if weights[row] > 0 else 0.0
        for output in range(y.shape[1]):
            if classify:
                totals[node, unsigned(y[row, output])] += share
            else:
                totals[node, output] += share * y[row, output]
