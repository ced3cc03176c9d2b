"""A tree's counts and values, from its tests and some rows. On its own training rows, a tree comes out as it was."""

from dataclasses import replace

import numpy as np

from hornbeam.learn.cart.constraints import rate_without_events
from hornbeam.learn.cart.learner import event_size, read_directions
from hornbeam.learn.counting import sum_arrivals
from hornbeam.learn.criteria import CRITERIA
from hornbeam.learn.editing.descent import Level, descend
from hornbeam.learn.editing.rows import EditRows
from hornbeam.learn.monotonic import child_bounds, clip
from hornbeam.learn.row_losses import number_losses
from hornbeam.learn.settings import CartSettings
from hornbeam.learn.ties import with_exact_ties
from hornbeam.model.tree import SPREAD, STOP, Tree


def recount(tree: Tree, given: EditRows) -> Tree:
    """The same tests, before any shrinkage. A node that no row reaches predicts as its parent does."""
    targets = given.targets
    criterion = CRITERIA[given.settings.objective.name]
    nodes = tree.nodes.copy()
    sizes = np.zeros(tree.node_count)
    weights = np.zeros(tree.node_count)
    totals = np.zeros(tree.values.shape)
    values = np.zeros(tree.values.shape)
    exposure = np.zeros(tree.node_count)
    as_given = replace(targets, y=targets.amounts)
    for level in descend(tree, given.table, targets.weights):
        row_weights = targets.weights[level.rows] * level.shares
        level_weights = np.bincount(level.nodes, row_weights, tree.node_count)
        reached = np.flatnonzero(level_weights)
        weights += level_weights
        sizes += np.bincount(level.nodes, level.shares, tree.node_count)
        totals += sum_arrivals(tree.values.shape, as_given, (level.rows, level.nodes, level.shares))
        if targets.exposure is not None:
            exposure += np.bincount(level.nodes, targets.exposure[level.rows], tree.node_count)
        nodes["saw_missing"][level.nodes[level.lacks_value]] = True
        if targets.outputs.classes:
            sums = sum_arrivals(tree.values.shape, targets, (level.rows, level.nodes, row_weights))
            values[reached] = with_exact_ties(sums[reached] / weights[reached, None]).clip(max=1.0)
        else:
            centre = _medians if criterion.uses_median else _means
            values[reached] = np.transpose([centre(level, y, row_weights) for y in targets.y[level.rows].T])

    nodes["weight"] = weights
    nodes["n_rows"] = np.floor(sizes + 0.5)
    for field in ("missing_branch", "unlisted_branch"):  # There are no weights to share a row out by.
        nodes[field][(weights == 0) & (nodes[field] == SPREAD)] = STOP
    for node in np.flatnonzero(weights == 0).tolist():
        values[node] = values[tree.parents[node]]
    counted = Tree(
        nodes, values, tree.pairs, totals=totals, exposure=None if targets.exposure is None else exposure
    )
    if criterion.predicts_rates:
        counted = replace(counted, values=_positive_rates(counted, given))
    counted = replace(counted, values=_constrained(counted, given))
    if targets.outputs.classes:
        losses = _mean_class_losses(criterion.loss, values, counted.values)
    else:
        losses = _mean_number_losses(criterion.loss, counted, given)
    nodes["impurity"] = np.where(weights > 0, criterion.unit * losses.clip(0) / len(targets.outputs.names), 0)
    return replace(counted, nodes=nodes)


def _means(level: Level, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Of each node of the level. They are measured from its first row, so that equal targets give themselves."""
    _, firsts, places = np.unique(level.nodes, return_index=True, return_inverse=True)
    origins = y[firsts]
    return origins + np.bincount(places, weights * (y - origins[places])) / np.bincount(places, weights)


def _medians(level: Level, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Of each node of the level. Where the weight halves between two targets, it is their middle."""
    _, places = np.unique(level.nodes, return_inverse=True)
    order = np.lexsort((y, places))
    # Each node's rows add up to 1, so the middle of node k is at k + 1/2.
    reached = np.cumsum((weights / np.bincount(places, weights)[places])[order])
    middles = np.arange(places.max() + 1) + 0.5
    lower, upper = (y[order[np.searchsorted(reached, middles + slack)]] for slack in (-1e-9, 1e-9))
    return (lower + upper) / 2


def _positive_rates(tree: Tree, given: EditRows) -> np.ndarray:
    """A node with no events keeps a part of its parent's rate, as in growth, since a rate of 0 rules them out."""
    events = given.targets.weights[:, None] * given.targets.y
    size = event_size(float(events.sum()), int(np.count_nonzero(events)))
    rates = tree.values.copy()
    for node, output in np.argwhere((rates == 0) & (rates[0] > 0)).tolist():
        rates[node, output] = rate_without_events(
            rates[tree.parents[node], output], tree.nodes["weight"][node], size
        )
    return rates


def _constrained(tree: Tree, given: EditRows) -> np.ndarray:
    """The values within the bounds of `monotonic_cst`. A split against its column's direction gets equal sides."""
    settings = given.settings
    if not isinstance(settings, CartSettings) or settings.monotonic_cst is None:
        return tree.values
    directions = read_directions(settings.monotonic_cst, given.table.schema, given.targets)
    own = tree.values[:, -1].tolist()
    bounds = [(-np.inf, np.inf)] * tree.node_count
    for node in np.flatnonzero(~tree.is_leaf).tolist():
        left, right = tree.children(node)
        middle = (own[left] + own[right]) / 2
        direction = int(directions[tree.nodes["column"][node]])
        bounds[left] = child_bounds(*bounds[node], middle, direction, 0)
        bounds[right] = child_bounds(*bounds[node], middle, direction, 1)
    wanted = np.array([clip(value, *limits) for value, limits in zip(own, bounds, strict=True)])
    moved = wanted != own
    values = tree.values.copy()
    values[moved, 0] = 1 - wanted[moved]  # The other class. In a regression, the next line replaces it.
    values[moved, -1] = wanted[moved]
    return values


def _mean_class_losses(loss: int, proportions: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """Each node's mean loss. A class is a target that is 1 in its proportion of the rows, and 0 in the rest."""
    as_one = proportions * number_losses(loss, 1.0, predicted)
    as_zero = (1 - proportions) * number_losses(loss, 0.0, predicted)
    return (as_one + as_zero).sum(axis=1)


def _mean_number_losses(loss: int, tree: Tree, given: EditRows) -> np.ndarray:
    """Each node's mean loss, if it predicted for all its rows."""
    targets = given.targets
    means = np.zeros(tree.node_count)
    for level in descend(tree, given.table, targets.weights):
        shares = targets.weights[level.rows] / tree.nodes["weight"][level.nodes]
        losses = number_losses(loss, targets.y[level.rows], tree.values[level.nodes]).sum(axis=1)
        means += np.bincount(level.nodes, shares * losses, tree.node_count)
    return means
