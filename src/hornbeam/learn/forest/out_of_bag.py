"""Scoring each tree on the rows that it was not grown on."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from hornbeam.data.table import Table
from hornbeam.data.targets import Targets
from hornbeam.learn.criteria import SQUARED
from hornbeam.learn.permutation import rises_when_shuffled
from hornbeam.learn.pruning.errors import BRIER, MISTAKES
from hornbeam.learn.row_losses import row_losses
from hornbeam.learn.scoring import deviance_explained, r_squared
from hornbeam.model.model import Model
from hornbeam.runtime.threads import thread_map
from hornbeam.serve.predictor import Predictor

_WIDE = 200  # Columns. From here, copying the rows that are left out costs more than scoring the others too.

LeftOut = Callable[[int], np.ndarray]
"""From a tree's number to the rows that it never saw."""


class OutOfBag(NamedTuple):
    values: np.ndarray  # (rows, slots); NaN for a row that every tree saw.
    errors: np.ndarray  # The mean loss of the first 1, 2, ... trees, over the rows that they can score.


def score_out_of_bag(
    model: Model, table: Table, targets: Targets, left_out: LeftOut, n_threads: int
) -> OutOfBag:
    n_trees = len(model.ensemble.trees)
    counted = targets.weights > 0
    sums = np.zeros((table.n_rows, len(model.ensemble.base)))
    n_votes = np.zeros(table.n_rows)
    losses = np.zeros(table.n_rows)
    errors = np.full(n_trees, np.nan)
    loss = MISTAKES if model.outputs.classes else SQUARED
    wide = isinstance(table.values, np.ndarray) and len(table.schema.columns) > _WIDE

    def predict(index: int) -> tuple[np.ndarray, np.ndarray]:
        rows = left_out(index)
        predictor = Predictor(model.member(index))
        values = predictor.values(table, 1)[rows] if wide else predictor.values(table.take(rows), 1)
        return rows, model.as_votes(values) if model.ensemble.votes else values

    for first in range(0, n_trees, batch := 8 * n_threads):
        trees = range(first, min(first + batch, n_trees))
        for index, (rows, values) in zip(trees, thread_map(predict, trees, n_threads), strict=True):
            values += sums.take(rows, axis=0)
            sums[rows] = values
            n_votes[rows] = (votes := n_votes[rows] + 1)
            if not model.outputs.classes:  # Sums choose the same class as means do.
                values /= votes[:, None]
            losses[rows] = row_losses(loss, model, values, targets.y.take(rows, axis=0)) * counted[rows]
            if n_scored := np.count_nonzero((n_votes > 0) & counted):
                errors[index] = losses.sum() / n_scored
    with np.errstate(invalid="ignore"):
        return OutOfBag(sums / n_votes[:, None], errors)


def out_of_bag_score(
    model: Model, values: np.ndarray, targets: Targets, metric: Callable[[Any, Any], float] | None
) -> float:
    """The accuracy, R squared, deviance explained or `metric` of the rows that have out-of-bag values."""
    scored = ~np.isnan(values[:, 0]) & (targets.weights > 0)
    if not scored.any():
        return float("nan")
    values = values[scored]
    y = targets.y[scored]
    if targets.exposure is not None and metric is None:
        return deviance_explained(targets.amounts[scored, 0], values[:, 0], targets.exposure[scored])
    if not model.outputs.classes:
        return float((metric or r_squared)(model.decide(y), model.decide(values)))
    if metric is None:
        return float((model.chosen_slots(values) == y).all(axis=1).mean())
    truth = np.concatenate(model.outputs.classes)[y.astype(np.intp)]
    return float(metric(truth[:, 0] if y.shape[1] == 1 else truth, model.decide(values)))


def permutation_importances(
    model: Model, table: Table, targets: Targets, left_out: LeftOut, seeds: Sequence[int], n_threads: int
) -> np.ndarray:
    """How much a tree's squared error on its left-out rows rises when a column is shuffled, on average.

    For classes it is half the Brier score. Where leaves are pure, that is the share of mistakes.
    """
    loss, scale = (BRIER, 0.5) if model.outputs.classes else (SQUARED, 1.0)

    def rises(index: int) -> np.ndarray | None:
        rows = left_out(index)
        if not len(rows := rows[targets.weights[rows] > 0]):
            return None
        member = model.member(index)
        predictor = Predictor(member)
        y = targets.y[rows]

        def mean_loss(part: Table) -> float:
            return scale * float(row_losses(loss, model, predictor.values(part, 1), y).mean())

        return rises_when_shuffled(mean_loss, table.take(rows), member.used_columns, seeds[index])

    by_tree = [found for found in thread_map(rises, range(len(seeds)), n_threads) if found is not None]
    return np.mean(by_tree, axis=0) if by_tree else np.full(len(table.schema.columns), np.nan)
