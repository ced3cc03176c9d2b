"""C4.5's pessimistic estimate of a leaf's errors, from its training rows alone."""

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from hornbeam.model.model import Model
from hornbeam.model.tree import TIE
from hornbeam.runtime.jit import inline, kernel, routine

SLACK = 0.1
"""C4.5 prefers the smaller tree unless the larger is expected to save this many mistakes."""


class Confidence(NamedTuple):
    level: float
    z: float  # The normal deviate that is passed with this probability.

    @classmethod
    def of(cls, level: float) -> "Confidence":
        return cls(float(level), NormalDist().inv_cdf(1 - float(level)))


def estimate_nodes(model: Model, confidence: Confidence) -> np.ndarray:
    """Each node's estimated errors as a leaf, in rows. Of several outputs, the mean."""
    (tree,) = model.ensemble.trees
    sizes = tree.nodes["weight"] * (tree.nodes["n_rows"][0] / tree.nodes["weight"][0])
    costs = np.empty((0, 0)) if model.costs is None else model.costs.copy()
    errors = np.empty((len(model.outputs.classes), tree.node_count))
    for shares, found in zip(model.outputs.split(tree.observed), errors, strict=True):
        _estimate_each(shares.copy(), sizes, costs, confidence, found)
    return errors.mean(axis=0)


@kernel
def _estimate_each(
    shares: np.ndarray, sizes: np.ndarray, costs: np.ndarray, confidence: Confidence, errors: np.ndarray
) -> None:
    for node in range(len(shares)):
        errors[node] = estimate_leaf(shares[node], sizes[node], costs, confidence)


@routine
def estimate_leaf(sums: np.ndarray, to_rows: float, costs: np.ndarray, confidence: Confidence) -> float:
    """The cost of the mistakes that a leaf makes, and of those that are feared besides.

    `sums` are its class weights, which `to_rows` makes into counts. A mistake that is only feared costs the mean
    of what predicting the leaf's class wrongly can cost.
    """
    chosen, cost = cheapest_class(sums, costs)
    total = 0.0
    price = 0.0 if len(costs) else 1.0
    for label in range(len(sums)):
        total += sums[label]
    for label in range(len(costs)):
        price += costs[label, chosen] / max(len(costs) - 1, 1)
    return cost * to_rows + price * added_errors(
        total * to_rows, (total - sums[chosen]) * to_rows, confidence
    )


@routine
def cheapest_class(sums: np.ndarray, costs: np.ndarray) -> tuple[int, float]:
    """The class that a leaf of these class weights predicts, and its cost. With no `costs`, mistakes cost 1."""
    total = 0.0
    chosen = 0
    for label in range(len(sums)):
        total += sums[label]
        chosen = label if sums[label] > sums[chosen] else chosen
    least = np.inf if len(costs) else total - sums[chosen]
    for guess in range(len(costs)):
        cost = 0.0
        for label in range(len(sums)):
            cost += sums[label] * costs[label, guess]
        if cost < least * (1 - TIE):
            least = cost
            chosen = guess
    return chosen, least


@inline
def added_errors(n: float, errors: float, confidence: Confidence) -> float:
    """How many more than its `errors` in `n` rows a leaf may make, at the upper confidence limit.

    The limit is exact for no errors, and Wilson's, with a continuity correction, for one or more. Between
    the two it is interpolated.
    """
    if n <= 0:
        return 0.0
    counted = max(errors, 1.0)
    z = confidence.z
    added = max(n - counted, 0.0)
    if counted + 0.5 < n:
        rate = (counted + 0.5) / n
        spread = z * math.sqrt(rate * (1 - rate) / n + z * z / (4 * n * n))
        added = n * (rate + z * z / (2 * n) + spread) / (1 + z * z / n) - counted
    flawless = n * (1 - confidence.level ** (1 / n))
    return added if errors >= 1 else flawless + errors * (added - flawless)
