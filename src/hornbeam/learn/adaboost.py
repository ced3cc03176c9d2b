"""AdaBoost: SAMME for classes (Zhu, Zou, Rosset and Hastie, 2009) and R2 for numbers (Drucker, 1997)."""

import contextlib
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hornbeam.data.table import Table
from hornbeam.data.targets import Targets
from hornbeam.learn.copies import find_copies, hash_rows
from hornbeam.learn.counting import count_arrivals
from hornbeam.learn.forest.sampling import round_seeds
from hornbeam.learn.pruning.folds import hold_out
from hornbeam.learn.settings import AdaBoostSettings
from hornbeam.learn.sharpness import fit_sharpness
from hornbeam.learn.tree import find_groups, grow_member, make_learner
from hornbeam.model.ensemble import Ensemble, first_of_best
from hornbeam.model.history import History
from hornbeam.model.model import Model
from hornbeam.model.tree import Tree
from hornbeam.runtime.errors import InputError, Phrase
from hornbeam.runtime.jit import kernel, unsigned
from hornbeam.runtime.progress import Progress
from hornbeam.serve.predictor import Predictor

Grow = Callable[[np.ndarray, int], Model]
"""From row weights and a seed to a one-tree model."""

_GREATEST_RATE = 1e100
_ROWS_A_SPLIT = 20  # With fewer, the training rows flatter the model.
_HELD_OUT_SHARE = 0.25
_ROWS_FOR_SHARPNESS = 10_000
_LIGHTEST = 1e-100  # Beside a total of 1. No row may drop out of sight, or its mistakes would go unseen.
_R2_LOSSES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "linear": lambda errors: errors,
    "square": np.square,
    "exponential": lambda errors: -np.expm1(-errors),
}


class Round(NamedTuple):
    tree: Tree
    error: float
    coefficient: float
    # Those that the tree was grown on. They sum to 1, and the next round overwrites them.
    weights: np.ndarray


def fit_adaboost(table: Table, targets: Targets, settings: AdaBoostSettings, seed: int) -> Model:
    model = _boost(table, targets, settings, seed)
    if not targets.outputs.classes or not model.ensemble.weights.any():
        return model
    return replace(
        model, ensemble=model.ensemble.sharpened(_sharpness(model, table, targets, settings, seed))
    )


def _sharpness(model: Model, table: Table, targets: Targets, settings: AdaBoostSettings, seed: int) -> float:
    """Shares of the vote are far too flat for probabilities. The training rows tell by how much, unless the
    trees can learn them by heart. Then a second fit is tested on rows that it leaves out."""
    rows = targets.rows
    n_splits = [tree.n_leaves - 1 for tree in model.ensemble.trees]
    if max(n_splits) > 1 and sum(n_splits) * _ROWS_A_SPLIT > len(rows):
        held = hold_out(targets, _HELD_OUT_SHARE, seed, find_copies(table, targets))
        weights = targets.weights.copy()
        weights[held] = 0
        with contextlib.suppress(InputError):  # On fewer rows, the first tree may be no better than chance.
            if len(held):
                model = _boost(table, replace(targets, weights=weights), replace(settings, verbose=0), seed)
                rows = held
    if len(rows) > _ROWS_FOR_SHARPNESS:
        rows = np.sort(np.random.default_rng(seed).choice(rows, _ROWS_FOR_SHARPNESS, replace=False))
    sample = table.take(rows)
    scores = Predictor(model).scores(sample, settings.n_jobs)
    n_distinct = len(np.unique(hash_rows(sample)))
    return fit_sharpness(scores, targets.y[rows, 0].astype(np.intp), targets.weights[rows], n_distinct)


def _boost(table: Table, targets: Targets, settings: AdaBoostSettings, seed: int) -> Model:
    trees = []
    errors = np.ones(settings.n_estimators)
    coefficients = np.zeros(settings.n_estimators)
    with Progress(settings.n_estimators, "tree", bool(settings.verbose)) as progress:
        for number, found in enumerate(grow_rounds(table, targets, settings, seed, settings.n_estimators)):
            trees.append(found.tree)
            errors[number] = found.error
            coefficients[number] = found.coefficient
            progress.advance()
    n_classes = sum(map(len, targets.outputs.classes))
    ensemble = Ensemble.of_adaboost(tuple(trees), coefficients[: len(trees)].copy(), n_classes)
    history = History(errors=errors, coefficients=coefficients)
    return Model(table.schema, targets.outputs, ensemble, objective=settings.tree.objective, history=history)


def grow_rounds(
    table: Table, targets: Targets, settings: AdaBoostSettings, seed: int, n_rounds: int
) -> Iterator[Round]:
    if settings.tree.cost_matrix is not None:
        raise InputError(
            "AdaBoost counts all mistakes alike, so its {estimator} cannot have a {cost_matrix}."
        )
    if settings.learning_rate > _GREATEST_RATE:
        raise InputError(
            "{learning_rate=} would overflow the trees' coefficients; the limit is {most:g}.",
            learning_rate=settings.learning_rate,
            most=_GREATEST_RATE,
        )
    # Only a tree's votes count, so cross-validation judges those, and has no probabilities to shrink.
    shrinkage = 0.0 if settings.tree.shrinkage == "cv" else settings.tree.shrinkage
    member = replace(settings.tree, cv_metric="error", shrinkage=shrinkage)
    if table.is_sparse:  # Prediction reads it row by row, and would convert it in every round.
        table = replace(table, values=table.values.tocsr())
    learner = make_learner(table, targets, member, many=True)
    groups = find_groups(table, targets, member)
    seeds = round_seeds(seed, 0, n_rounds)

    def grow(weights: np.ndarray, seed: int) -> Model:
        tree = grow_member(learner, member, weights, seed, settings.n_jobs, groups=groups)
        return Model.of_tree(table.schema, targets.outputs, tree)

    if targets.outputs.classes:
        return _samme_rounds(grow, table, targets, seeds, settings.learning_rate, settings.n_jobs)
    return _r2_rounds(grow, table, targets, seeds, settings.learning_rate, settings.loss, settings.n_jobs)


def _samme_rounds(
    grow: Grow, table: Table, targets: Targets, seeds: Iterable[int], rate: float, n_jobs: int | None
) -> Iterator[Round]:
    """Rounds until a tree is perfect, or no better than chance."""
    weights = targets.weights / targets.weights.sum()
    n_classes = len(targets.outputs.classes[0])
    y = targets.y.ravel()
    wrong = np.empty(table.n_rows, bool)
    rows = np.arange(table.n_rows)
    whole = np.ones(table.n_rows)
    for number, seed in enumerate(seeds):
        model = grow(weights, seed)
        (tree,), predictor = model.ensemble.trees, Predictor(model)
        if tree.spreads:  # Each row has a vote of its own.
            votes = first_of_best(predictor.values(table, n_jobs))
            voters = rows
            arrivals = predictor.arrivals(table, n_jobs)
        else:
            votes = first_of_best(tree.values)
            voters = predictor.leaves(table, n_jobs).ravel()
            arrivals = rows, voters, whole
        if tree.totals is None:
            tree = count_arrivals(tree, targets, arrivals)
        error = _weigh_mistakes(votes, voters, y, weights, wrong)
        if error == 0:
            yield Round(tree, 0.0, 1.0, weights)
            return
        if error >= 1 - 1 / n_classes - 1e-12:
            if number == 0 and tree.node_count > 1:
                raise InputError(
                    "AdaBoost's first tree is no better than chance. Give it {more_depth}.",
                    more_depth=Phrase("a deeper estimator", "a greater --max-depth"),
                )
            if number == 0:
                yield Round(tree, error, 0.0, weights)  # Nothing to split, and all classes are alike.
            return
        coefficient = rate * math.log((1 - error) / error * (n_classes - 1))
        yield Round(tree, error, coefficient, weights)
        eased = math.exp(-min(coefficient, 200))  # Lightening the right rows cannot overflow.
        _reweigh(weights, wrong, eased, 1 / (error + (1 - error) * eased))


def _r2_rounds(
    grow: Grow,
    table: Table,
    targets: Targets,
    seeds: Iterable[int],
    rate: float,
    loss: str,
    n_jobs: int | None,
) -> Iterator[Round]:
    """Rounds until a tree is perfect, or its mean loss reaches a half. Each tree gets rows drawn by weight."""
    weights = targets.weights / targets.weights.sum()
    counted = targets.weights > 0
    for number, seed in enumerate(seeds):
        counts = np.zeros(len(weights))
        points = np.random.default_rng(seed).standard_exponential(counted.sum() + 1).cumsum()
        _draw_by_weight(weights, points, counts)
        model = grow(counts, seed)
        errors = np.abs(Predictor(model).values(table, n_jobs)[:, 0] - targets.y[:, 0]) * counted
        losses = _R2_LOSSES[loss](errors / (errors.max() or 1))
        tree = replace(model.ensemble.trees[0], drawn=True)
        error = float((weights * losses).sum())
        if error == 0 or error >= 0.5:
            if error == 0 or number == 0:
                yield Round(tree, error, 1.0, weights)
            return
        coefficient = rate * math.log((1 - error) / error)
        yield Round(tree, error, coefficient, weights)
        weights = np.maximum(weights * np.exp(coefficient * (losses - losses.max())), _LIGHTEST) * counted
        weights /= weights.sum()


@kernel
def _weigh_mistakes(
    votes: np.ndarray, voters: np.ndarray, y: np.ndarray, weights: np.ndarray, wrong: np.ndarray
) -> float:
    """Mark the rows whose voter is wrong. Returns their weight."""
    total = 0.0
    for row in range(len(weights)):
        wrong[row] = is_wrong = votes[unsigned(voters[row])] != y[row]
        total += weights[row] * is_wrong
    return total


@kernel
def _reweigh(weights: np.ndarray, wrong: np.ndarray, eased: float, scale: float) -> None:
    for row in range(len(weights)):
        weight = weights[row] * (scale if wrong[row] else scale * eased)
        weights[row] = max(weight, _LIGHTEST) * (weights[row] > 0)


@kernel
def _draw_by_weight(weights: np.ndarray, points: np.ndarray, counts: np.ndarray) -> None:
    """Running sums of exponentials, over the last of them, are uniform draws that are already in order."""
    reached = 0.0
    drawn = 0
    for row in range(len(weights)):
        reached += weights[row] * points[-1]
        while drawn < len(points) - 1 and points[drawn] < reached:
            counts[row] += 1
            drawn += 1
