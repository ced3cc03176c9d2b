"""What each node would get wrong as a leaf: on its training rows, and on rows held out."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from hornbeam.data.table import Table
from hornbeam.data.targets import Outputs, Targets
from hornbeam.model.ensemble import Model
from hornbeam.runtime.jit import kernel
from hornbeam.serve.predictor import Predictor

MISTAKES, SQUARED, ABSOLUTE, POISSON = range(4)
LOSSES = {"squared_error": SQUARED, "absolute_error": ABSOLUTE, "poisson": POISSON}
"""A regression tree is judged by its own criterion, and any classification tree by its mistakes."""


class HeldOut(NamedTuple):
    """(nodes, 2): sums of weight * loss and of weight * (loss / unit)^2, by each node's own prediction."""

    passing: np.ndarray  # Over all rows that reach the node.
    ending: np.ndarray  # Over those that go no further.


def read_costs(cost_matrix: Mapping[Any, float] | None, outputs: Outputs) -> np.ndarray | None:
    """`{(true, predicted): cost}` as a matrix. Mistakes that are not listed cost 1."""
    if cost_matrix is None:
        return None
    if len(outputs.classes) != 1:
        raise ValueError("cost_matrix needs a single output.")
    places = {label: place for place, label in enumerate(outputs.classes[0].tolist())}
    costs = 1 - np.eye(len(places))
    for pair, cost in cost_matrix.items():
        if not (isinstance(pair, tuple) and len(pair) == 2 and pair[0] in places and pair[1] in places):
            raise ValueError(
                f"cost_matrix has the key {pair!r}, which is not a pair of the classes {list(places)}."
            )
        if not (isinstance(cost, int | float | np.number) and 0 <= cost < np.inf):
            raise ValueError(
                f"cost_matrix gives {pair!r} the cost {cost!r}; it must be finite and not negative."
            )
        costs[places[pair[0]], places[pair[1]]] = cost
    return costs


def training_errors(model: Model) -> np.ndarray:
    """Each node's weight of mistakes, or their cost; for regression, its weight times its impurity."""
    (tree,) = model.ensemble.trees
    if not model.outputs.classes:
        return tree.nodes["weight"] * tree.nodes["impurity"]
    if model.costs is not None:
        return tree.nodes["weight"] * (tree.values @ model.costs).min(axis=1)
    rates = [1 - shares.max(axis=1) for shares in model.outputs.split(tree.values)]
    return tree.nodes["weight"] * np.mean(rates, axis=0)


def held_out_errors(
    model: Model, table: Table, targets: Targets, loss: int, n_jobs: int | None, unit: float = 1.0
) -> HeldOut:
    (tree,) = model.ensemble.trees
    predicted = (model.chosen_slots(tree.values) if model.outputs.classes else tree.values).astype(np.float64)
    rows, ends, shares = Predictor.of(model).arrivals(table, n_jobs)
    costs = np.empty((0, 0)) if model.costs is None else model.costs.copy()
    errors = HeldOut(np.zeros((tree.node_count, 2)), np.zeros((tree.node_count, 2)))
    _charge_paths(
        tree.parents,
        predicted,
        ends,
        targets.y[rows],
        targets.weights[rows] * shares,
        loss,
        unit,
        costs,
        errors,
    )
    return errors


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
    errors: HeldOut,
) -> None:
    for row in range(len(ends)):
        node = ends[row]
        while True:
            loss = 0.0
            for output in range(y.shape[1]):
                truth, guess = y[row, output], predicted[node, output]
                if kind == MISTAKES:
                    loss += costs[int(truth), int(guess)] if len(costs) and truth >= 0 else truth != guess
                elif kind == POISSON:
                    loss += guess - truth + (truth * np.log(truth / max(guess, 1e-300)) if truth else 0.0)
                else:
                    loss += abs(truth - guess) if kind == ABSOLUTE else (truth - guess) ** 2
            loss /= y.shape[1]
            errors.passing[node, 0] += weights[row] * loss
            errors.passing[node, 1] += weights[row] * (loss / unit) ** 2
            if node == ends[row]:
                errors.ending[node, 0] += weights[row] * loss
                errors.ending[node, 1] += weights[row] * (loss / unit) ** 2
            if node == 0:
                break
            node = parents[node]
