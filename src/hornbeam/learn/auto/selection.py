"""Choosing the members, their rounds and their weights on held-out folds."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hornbeam.learn.auto.additive import (
    PAIR_PENALTIES,
    PENALTIES,
    Additive,
    columns_to_pair,
    pair_terms,
    single_terms,
)
from hornbeam.learn.auto.blend import blended, choose_weights
from hornbeam.learn.auto.booster import Booster, Design
from hornbeam.learn.auto.effort import Effort
from hornbeam.learn.auto.members import Run, plan_runs
from hornbeam.learn.auto.rows import Rows, make_loss
from hornbeam.learn.auto.trials import Schedule, Trial, run_trials
from hornbeam.learn.pruning.folds import Fold
from hornbeam.runtime.threads import thread_map

# Rows times terms times scores. Past that, trees have the rows to do without.
_MOST_ADDITIVE_CELLS = 10_000_000
_STRIDE = 5
_PATIENCE = 15


class Ridge(NamedTuple):
    """An additive model that is to be fitted on all the rows."""

    pairs: bool
    penalty: float
    weight: float
    """In the blend, with the head starts that it gives."""


class Selection(NamedTuple):
    ridges: list[Ridge]
    runs: list[Run]
    held_out: np.ndarray
    """The rows that were."""
    scores: np.ndarray
    """(scores, those rows): the blend's, from members that did not see them."""
    loss: float


def make_additive(rows: Rows, pairs: bool, penalties: tuple[float, ...]) -> Additive:
    return Additive(rows, single_terms(rows) + (pair_terms(rows) if pairs else []), penalties)


def select(
    rows: Rows, folds: list[Fold], effort: Effort, seed: int, n_threads: int, advance: Callable[[], None]
) -> Selection:
    held_out = np.concatenate([tested for _, tested in folds])
    loss = make_loss(rows.y[held_out], rows.weights[held_out], rows.n_classes)
    if not (np.ptp(rows.y) and (rows.numbers or rows.categories)):
        scores = rows.base.repeat(len(held_out), axis=1)
        return Selection([], [], held_out, scores, loss.move_to(scores))
    by_fold = [rows.fold(*fold) for fold in folds]

    paths = _penalty_paths(rows)
    additives = {
        pairs: [make_additive(own, pairs, penalties) for own in by_fold] for pairs, penalties in paths.items()
    }
    ridge_trials = {
        pairs: Trial(additives[pairs], loss, Schedule(len(paths[pairs]), 1, 1)) for pairs in paths
    }
    run_trials(list(ridge_trials.values()), n_threads, advance)

    def start(fold: int) -> list[Booster]:
        own = by_fold[fold]
        design = Design(own, seed + fold)
        head_start = additives[False][fold].head_start(ridge_trials[False].best_round) if paths else 0.0
        return [
            Booster(
                design,
                own.descent(shape.head_start * head_start),
                shape,
                shape.rate * effort.haste,
                seed + fold,
                False,
            )
            for shape in effort.shapes
        ]

    by_shape = zip(*thread_map(start, range(len(folds)), n_threads), strict=True)
    trials = [
        Trial(boosters, loss, Schedule(effort.most_rounds, _STRIDE, _PATIENCE)) for boosters in by_shape
    ]
    run_trials(trials, n_threads, advance)

    base = np.hstack([own.base.repeat(len(own.y) - own.n_trained, axis=1) for own in by_fold])
    additions = np.array([trial.best_scores - base for trial in [*trials, *ridge_trials.values()]])
    n_units = len(held_out if rows.groups is None else np.unique(rows.groups[held_out]))
    weights = choose_weights(loss, base, additions, n_units)
    scores = blended(base, additions, weights)

    of_shapes, of_ridges = np.split(weights, [len(trials)])
    runs = [
        run
        for shape, trial, weight in zip(effort.shapes, trials, of_shapes, strict=True)
        if weight
        for run in plan_runs(shape, trial.best_round, weight, weight / of_shapes.sum(), effort)
    ]
    of_ridges[:1] += sum(run.weight * run.shape.head_start for run in runs)
    ridges = [
        Ridge(pairs, paths[pairs][trial.best_round - 1], weight)
        for (pairs, trial), weight in zip(ridge_trials.items(), of_ridges, strict=True)
        if weight
    ]
    return Selection(ridges, runs, held_out, scores, loss.move_to(scores))


def _penalty_paths(rows: Rows) -> dict[bool, tuple[float, ...]]:
    """For each additive model that is worth trying, by whether it has pairs."""
    n_terms = len(rows.numbers) + len(rows.categories)
    n_pairs = math.comb(len(columns_to_pair(rows)), 2)
    most_terms = _MOST_ADDITIVE_CELLS / (len(rows.y) * len(rows.base))
    if n_terms > most_terms:
        return {}
    tries_pairs = n_pairs and len(rows.base) == 1 and n_terms + n_pairs <= most_terms
    return {False: PENALTIES, True: PAIR_PENALTIES} if tries_pairs else {False: PENALTIES}
