"""What the training rows at each node came to, kept apart from what the node predicts.

Weights, shrinkage and constraints move a prediction away from the plain share of rows. Whatever prints a tree
takes both from here, with the name of what moved it.
"""

from typing import Any

import numpy as np

from hornbeam.data.targets import find_classes
from hornbeam.model.model import Model
from hornbeam.runtime.errors import InputError

_ROUNDING = 1e-9


class NodeFigures:
    """For each node of a one-tree model. A figure that the model does not hold is NaN."""

    def __init__(self, model: Model) -> None:
        (tree,) = model.ensemble.trees
        counts = tree.counts
        self.rows = counts.rows if counts else tree.nodes["n_rows"].astype(np.float64)
        """All zero in a converted model that has no counts."""
        self.row_name = "sampled row" if counts and counts.drawn else "row"
        self.exposure = tree.exposure
        self.sizes = self.rows if tree.exposure is None else tree.exposure
        self.totals = counts.totals if counts else np.full(tree.values.shape, np.nan)
        """(nodes, slots): the rows of each class, or the sum of each output."""
        self.rates = ratio(self.totals, self.sizes[:, None])
        """(nodes, slots): shares of rows, plain means, or events for each unit of exposure."""
        self.values = tree.values
        self.event = event_of(model)
        self.adjustment = _adjustment(model, self.rates, self.sizes)
        """How `values` differ from `rates`, such as "weighted". Empty if they do not."""
        leaves = tree.values[tree.is_leaf & (tree.nodes["weight"] > 0)]
        self.has_mixed_leaves = bool(model.outputs.classes) and bool(((leaves > 0) & (leaves < 1)).any())
        """Whether some leaf is not sure of its class. If all are, there are no rates to compare."""


def ratio(above: np.ndarray | float, below: np.ndarray | float) -> np.ndarray:
    """NaN where there is nothing to divide by."""
    return np.divide(above, np.where(below > 0, below, np.nan))


def event_of(model: Model) -> int | None:
    """The class whose rate is shown in place of the predicted class's: the chosen one, or the rarer of two."""
    has_two_classes = [len(labels) for labels in model.outputs.classes] == [2]
    return ranking_slot(model) if has_two_classes or model.history.event is not None else None


def ranking_slot(model: Model) -> int:
    """What segments are ranked by: the chosen class, or else the rarest, or a regression's only output."""
    if not model.outputs.classes:
        return 0
    return _rarest_class(model) if model.history.event is None else model.history.event


def _rarest_class(model: Model) -> int:
    """Of a model with one output. Of equally rare classes the last, as 1 is in a column of 0 and 1."""
    ensemble = model.ensemble
    if ensemble.steps:
        shares = ensemble.link.apply(ensemble.base[None])[0]
    else:
        first = ensemble.trees[0]
        shares = first.counts.totals[0] if first.counts and first.counts.rows[0] else first.values[0]
    # Of two classes, one that no row has is still the event: a refit may be on rows in which it never happened.
    rarest = shares.min() if len(shares) == 2 else shares[shares > 0].min()
    return int(np.flatnonzero(np.abs(shares - rarest) <= _ROUNDING * rarest)[-1])


def find_event(model: Model, label: Any) -> int:
    if len(model.outputs.classes) != 1:
        raise InputError("{event} names a class, so it needs a classifier with one target.")
    (classes,) = model.outputs.classes
    (slot,) = find_classes(classes, [label])
    if slot < 0:
        raise InputError(
            "{event} is {label!r}, but the classes are {classes}.", label=label, classes=classes[:20].tolist()
        )
    return slot


def _adjustment(model: Model, rates: np.ndarray, sizes: np.ndarray) -> str:
    (tree,) = model.ensemble.trees
    if not sizes.any():
        return "predicted" if model.outputs.classes else ""
    if not (model.outputs.classes or model.objective):  # Boosting's steps are no means of rows at all.
        return ""
    is_equal = np.abs(tree.observed - rates) <= _ROUNDING * np.abs(tree.values).max()
    # A Poisson node without events takes a little of its parent's rate.
    is_lifted = (rates == 0) & (tree.observed > 0) & model.predicts_counts
    causes = []
    if not (is_equal | is_lifted)[sizes > 0].all():
        weights = tree.nodes["weight"]
        is_weighted = np.abs(weights / weights[0] - sizes / sizes[0]).max() > _ROUNDING
        if model.criterion == "absolute_error":
            causes.append("weighted median" if is_weighted else "median")
        else:
            causes.append("weighted" if is_weighted or tree.node_count == 1 else "constrained")
    if is_lifted.any() or not np.array_equal(tree.observed, tree.values):
        causes.append("shrunk")
    return " and ".join(causes)
