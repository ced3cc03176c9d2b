"""What each node would get wrong as a leaf: on its training rows, and on rows held out."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from hornbeam.data.table import Table
from hornbeam.data.targets import Outputs, Targets, find_classes
from hornbeam.learn.counting import Arrivals
from hornbeam.learn.criteria import CRITERIA, row_loss
from hornbeam.model.model import Model
from hornbeam.model.tree import Tree
from hornbeam.runtime.errors import InputError
from hornbeam.runtime.jit import inline, kernel, unsigned

ROUNDING = 1e-10
"""Errors or alphas this close, for their size, are equal: each is a sum over many rows or nodes."""

MISTAKES = -1
BRIER = -2
LOG_LOSS = -3
"""The losses of classes. Those of numbers are the criteria's own."""
_BY_METRIC = {"brier": BRIER, "log_loss": LOG_LOSS}


class HeldOut(NamedTuple):
    """(2, nodes): sums over held-out rows of weight * loss, and of weight * (loss / unit)^2."""

    as_leaf: np.ndarray  # If the node predicted for all the rows that reach it.
    saved: np.ndarray  # How much less if its children did, for the rows that go on to them.


def loss_of(model: Model, metric: str | None = "error") -> int:
    """A regression tree is judged by its own criterion, and a classification tree by its costs or the metric."""
    if model.outputs.classes:
        return _BY_METRIC.get(str(metric), MISTAKES) if model.costs is None else MISTAKES
    if model.criterion not in CRITERIA:
        raise ValueError(
            f"A tree grown by the criterion {model.criterion!r} cannot be scored on held-out rows."
        )
    return CRITERIA[model.criterion].loss


def read_costs(cost_matrix: Mapping[Any, float] | None, outputs: Outputs) -> np.ndarray | None:
    """`{(true, predicted): cost}` as a matrix. Mistakes that are not listed cost 1."""
    if cost_matrix is None:
        return None
    if len(outputs.classes) != 1:
        raise InputError("{cost_matrix} needs a single output.")
    (classes,) = outputs.classes
    costs = 1 - np.eye(len(classes))
    keys = [pair if isinstance(pair, tuple) and len(pair) == 2 else (None, None) for pair in cost_matrix]
    true = find_classes(classes, [key[0] for key in keys])
    predicted = find_classes(classes, [key[1] for key in keys])
    for row, column, (pair, cost) in zip(true, predicted, cost_matrix.items(), strict=True):
        if min(row, column) < 0:
            raise InputError(
                "{cost_matrix} has the key {pair!r}, which is not a pair of the classes {classes}.",
                pair=pair,
                classes=classes.tolist(),
            )
        if not (isinstance(cost, int | float | np.number) and 0 <= cost < np.inf):
            raise InputError(
                "{cost_matrix} gives {pair!r} the cost {cost!r}; it must be finite and not negative.",
                pair=pair,
                cost=cost,
            )
        costs[row, column] = cost
    return costs


def training_errors(model: Model) -> np.ndarray:
    """Each node's weight times the loss that it was pruned by, before shrinkage. By default, its mistakes."""
    (tree,) = model.ensemble.trees
    if not model.outputs.classes:
        return tree.nodes["weight"] * tree.nodes["impurity"]
    if model.costs is not None:
        return tree.nodes["weight"] * (tree.observed @ model.costs).min(axis=1)
    by_output = model.outputs.split(tree.observed)
    if model.history.cv_metric == "brier":
        rates = [1 - np.square(shares).sum(axis=1) for shares in by_output]
    else:
        rates = [1 - shares.max(axis=1) for shares in by_output]
    return tree.nodes["weight"] * np.mean(rates, axis=0)


def savings(tree: Tree, as_leaf: np.ndarray) -> np.ndarray:
    """How much less of some quantity each node's children have than it has. 0 for a leaf."""
    return np.where(tree.is_leaf, 0, as_leaf - np.bincount(tree.parents[1:], as_leaf[1:], len(as_leaf)))


def errors_on_rows(
    model: Model, table: Table, targets: Targets, n_jobs: int | None
) -> tuple[np.ndarray, np.ndarray]:
    """By node: its errors on these rows as a leaf, and how many of them its split saves."""
    as_leaf, saved = held_out_errors(model, targets, model.predictor.arrivals(table, n_jobs), loss_of(model))
    return as_leaf[0], saved[0].copy()


def held_out_errors(
    model: Model,
    targets: Targets,
    arrivals: Arrivals,
    loss: int,
    unit: float = 1.0,
    values: np.ndarray | None = None,
) -> HeldOut:
    """Of a one-tree model's own values, unless others are given."""
    (tree,) = model.ensemble.trees
    predicted = values = tree.values if values is None else values
    if loss == BRIER:
        predicted = np.empty_like(values)
        _brier_by_class(values, np.array(model.outputs.first_slots), predicted)
    elif loss == LOG_LOSS:
        predicted = -np.log(np.maximum(values, 1e-15))
    elif loss == MISTAKES:
        predicted = model.chosen_slots(values).astype(np.float64)
    rows, ends, shares = arrivals
    y = targets.y.take(rows, axis=0)
    weights = targets.weights[rows] * shares
    if len(model.outputs.classes) == 1 and len(ends) > tree.node_count:
        ends, y, weights = _merge_by_class(ends, y, weights, values.shape[1])
    costs = np.empty((0, 0)) if model.costs is None else model.costs.copy()
    sums = np.zeros((tree.node_count, 2, 2))  # A node's four lie together, in one line of the cache.
    _charge_paths(tree.parents, predicted, ends, y, weights, loss, unit, costs, sums)
    return HeldOut(sums[:, 0].T, sums[:, 1].T)


def _merge_by_class(
    ends: np.ndarray, y: np.ndarray, weights: np.ndarray, n_classes: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Rows of one class that end in one node lose alike, so they can climb as one. An unseen class is -1."""
    totals = np.bincount(ends * (n_classes + 1) + (y[:, 0].astype(np.intp) + 1), weights)
    present = (totals != 0).nonzero()[0]
    ends, labels = np.divmod(present, n_classes + 1)
    return ends, labels[:, None] - 1.0, totals[present]


@kernel
def _brier_by_class(probabilities: np.ndarray, first_slots: np.ndarray, losses: np.ndarray) -> None:
    """The squared distance of each node's probabilities from certainty of each class."""
    for output in range(len(first_slots) - 1):
        slots = range(unsigned(first_slots[output]), unsigned(first_slots[output + 1]))
        for node in range(len(probabilities)):
            squares = 1.0
            for slot in slots:
                squares += probabilities[node, slot] ** 2
            for slot in slots:
                losses[node, slot] = squares - 2 * probabilities[node, slot]


@kernel
def _charge_paths(
    parents: np.ndarray,
    predicted: np.ndarray,
    ends: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray,
    kind: int,
    unit: float,
    costs: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Take each row from its end up to the root, and charge each node the loss of its own prediction."""
    n_outputs = y.shape[1]
    per_unit = 1 / unit
    for row in range(len(ends)):
        node = unsigned(ends[row])
        weight = weights[row]
        loss_below = 0.0
        square_below = 0.0
        goes_on = 0.0  # The row's weight, at the nodes above its end.
        while True:
            loss = _loss(kind, y[row, 0], predicted[node], 0, costs)
            for output in range(1, n_outputs):
                loss += (_loss(kind, y[row, output], predicted[node], output, costs) - loss) / (output + 1)
            square = (loss * per_unit) ** 2
            sums[node, 0, 0] += weight * loss
            sums[node, 0, 1] += weight * square
            sums[node, 1, 0] += goes_on * (loss - loss_below)
            sums[node, 1, 1] += goes_on * (square - square_below)
            if node == 0:
                break
            node = unsigned(parents[node])
            goes_on = weight
            loss_below = loss
            square_below = square


@inline
def _loss(kind: int, truth: float, predicted: np.ndarray, output: int, costs: np.ndarray) -> float:
    """`predicted` is a node's guess for each output or, for a score of probabilities, its loss for each class."""
    if kind in (BRIER, LOG_LOSS):
        return predicted[int(truth)]
    guess = predicted[output]
    if kind == MISTAKES:  # A class that the model has never seen is negative.
        return costs[int(truth), int(guess)] if len(costs) and truth >= 0 else 1.0 * (truth != guess)
    return row_loss(kind, truth, guess)
