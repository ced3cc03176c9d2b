"""Slow, obvious versions of what the kernels do."""

import itertools

import numpy as np


def median(y, w):
    order = np.argsort(y)
    y, reached = y[order], np.cumsum(w[order]) / w.sum()
    return (y[np.argmax(reached >= 0.5 - 1e-12)] + y[np.argmax(reached > 0.5 + 1e-12)]) / 2


def value(criterion, y, w):
    """A one-output node's number: its mean, median or share of class 1."""
    return median(y, w) if criterion == "absolute_error" else np.average(y, weights=w)


def cost(criterion, y, w):
    """Weight times impurity, averaged over the outputs."""
    if y.ndim == 2:
        return np.mean([cost(criterion, column, w) for column in y.T])
    if criterion in ("gini", "entropy"):
        shares = np.bincount(y, w) / w.sum()
        shares = shares[shares > 0]
        return w.sum() * (1 - shares @ shares if criterion == "gini" else -shares @ np.log2(shares))
    centre = value(criterion, y, w)
    if criterion == "poisson":
        return w[y > 0] @ (y[y > 0] * np.log(y[y > 0] / centre))
    return w @ np.abs(y - centre) ** (1 if criterion == "absolute_error" else 2)


def partitions(x, categorical=False, one_vs_rest=False):
    """Every way to send one column's rows left, lower thresholds first."""
    missing = np.isnan(x)
    levels = np.unique(x[~missing])
    if not categorical:
        sides = [x <= level for level in levels]
    elif one_vs_rest:
        sides = [x == level for level in levels] + [~missing]
    else:
        sizes = range(1, len(levels) + 1)
        sides = [np.isin(x, subset) for size in sizes for subset in itertools.combinations(levels, size)]
    for side in sides:
        for left in [side, side | missing] if missing.any() else [side]:
            if 0 < left.sum() < len(x):
                yield left


def gain(criterion, y, w, left):
    return cost(criterion, y, w) - cost(criterion, y[left], w[left]) - cost(criterion, y[~left], w[~left])


def leaf_of(model, row):
    """The index of the node that a row of encoded values ends in, by the rule for one node at a time."""
    from hornbeam.model.tree import branch_of

    nodes, index = model.nodes.view(np.recarray), 0
    while nodes[index].n_children:
        index = nodes[index].first_child + branch_of(
            nodes[index], model.pairs.view(np.recarray), row[nodes[index].column]
        )
    return index


def subtrees(tree, node=0):
    """Every pruned subtree, as the set of its leaves."""
    yield frozenset([node])
    if children := tree.children(node):
        for parts in itertools.product(*(list(subtrees(tree, child)) for child in children)):
            yield frozenset().union(*parts)
