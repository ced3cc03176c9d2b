"""Fitting gradient boosting: the loss, the rows held out, and the loop over rounds."""

from dataclasses import replace

import numpy as np

from hornbeam.data.table import Table
from hornbeam.data.targets import Targets
from hornbeam.learn.boosting import gradient, losses
from hornbeam.learn.boosting.validation import TableValidation, Validation, choose_held_out
from hornbeam.learn.cart.learner import check_counts, read_directions
from hornbeam.learn.forest.sampling import round_seeds
from hornbeam.learn.settings import BoostingSettings
from hornbeam.model.ensemble import Ensemble
from hornbeam.model.history import History, Objective
from hornbeam.model.model import Model
from hornbeam.model.tree import Tree
from hornbeam.runtime.errors import InputError
from hornbeam.runtime.progress import Progress

MAX_ROUNDS = 1_000_000

_REGRESSION_LOSSES: dict[str, type[losses.Loss]] = {
    "squared_error": losses.Loss,
    "absolute_error": losses.Absolute,
    "huber": losses.Huber,
    "quantile": losses.Quantile,
    "poisson": losses.Poisson,
}


def fit_boosting(
    table: Table,
    targets: Targets,
    settings: BoostingSettings,
    seed: int,
    held_out: tuple[Table, Targets] | None = None,
    earlier: Model | None = None,
) -> Model:
    """`held_out` are rows to measure the loss on after each round. The rounds of `earlier` are kept."""
    gradient.check_size(table)
    if earlier:
        _check_warm_start(earlier, settings)
        seed = earlier.history.seed or 0
    if settings.early_stopping and not held_out:
        held = choose_held_out(targets, settings.validation_fraction, seed)
        held_out = table.take(held), targets.take(held)
        targets.weights[held] = 0
    loss = make_loss(settings, targets, fitting=True)
    if earlier:
        start = replace(earlier, schema=table.schema)
    else:
        no_trees = Ensemble((), np.ones(0), loss.best_constant(), loss.link, steps=True)
        start = Model(table.schema, targets.outputs, no_trees, objective=objective_of(settings))

    def scores_so_far(rows: Table) -> np.ndarray:
        if not earlier:
            return np.repeat(start.ensemble.base[:, None], rows.n_rows, axis=1)
        return earlier.predictor.scores(rows, settings.n_jobs).T.copy()

    directions = read_directions(settings.monotonic_cst, table.schema, targets)
    booster = gradient.Booster(table, loss, scores_so_far(table), directions, settings)
    validation = None
    if held_out:
        rows, held_targets = held_out
        held_loss = make_loss(settings, held_targets, fitting=False)
        curve = _kept_curve(start.history.validation_loss, count_rounds(start))
        validation = TableValidation(rows, held_loss, scores_so_far(rows), curve, settings.tol)
    with booster.running():
        return add_rounds(start, booster, validation, settings, seed)


def add_rounds(
    start: Model,
    booster: gradient.Rounds,
    validation: Validation | None,
    settings: BoostingSettings,
    seed: int,
) -> Model:
    """The model that begins with the trees of `start`, which may be none, wherever the booster's rows are."""
    if settings.n_estimators > MAX_ROUNDS and not settings.early_stopping:
        raise InputError(
            "{n_estimators=} is above the limit of {most:,} rounds, which only {early_stopping} lifts.",
            n_estimators=settings.n_estimators,
            most=MAX_ROUNDS,
        )
    base = start.ensemble.base

    def model_of(trees: list[Tree], base: np.ndarray) -> Model:
        ensemble = Ensemble(tuple(trees), np.ones(len(trees)), base, start.ensemble.link, steps=True)
        return Model(start.schema, start.outputs, ensemble, objective=start.objective)

    trees = list(start.ensemble.trees)
    n_kept = count_rounds(start)
    curve = _kept_curve(start.history.train_loss, n_kept)
    with Progress(settings.n_estimators - n_kept, "round", bool(settings.verbose)) as progress:
        for round_seed in round_seeds(seed, n_kept, settings.n_estimators):
            added = booster.add_round(round_seed)
            trees += added
            curve.append(booster.mean_loss)
            progress.advance()
            if validation:
                validation.add_round(model_of(added, np.zeros(len(base))))
                if settings.early_stopping and validation.rounds_since_best >= settings.n_iter_no_change:
                    break
    n_rounds = validation.best_round if validation and settings.early_stopping else len(curve)
    held_out_curve = validation.curve if validation else []
    history = History(seed=seed, train_loss=np.array(curve), validation_loss=np.array(held_out_curve))
    return replace(model_of(trees[: n_rounds * len(base)], base), history=history)


def count_rounds(model: Model) -> int:
    return len(model.ensemble.trees) // len(model.ensemble.base)


def objective_of(settings: BoostingSettings) -> Objective:
    levels = {"quantile": (settings.quantile or settings.alpha,), "huber": (settings.alpha,)}
    return Objective(settings.loss, levels.get(settings.loss, ()))


def make_loss(settings: BoostingSettings, targets: Targets, fitting: bool) -> losses.Loss:
    # Weights of mean 1, so that l2_regularization means the same at any scale.
    mean = targets.weights.sum() / np.count_nonzero(targets.weights)
    rows = targets.y.ravel(), targets.weights if mean == 1 else targets.weights / mean
    if targets.outputs.classes:
        n_classes = len(targets.outputs.classes[0])
        return losses.Logistic(*rows) if n_classes == 2 else losses.Softmax(*rows, n_classes)
    if settings.loss == "poisson" and (fitting or targets.y.any()):
        check_counts(targets)
    return _REGRESSION_LOSSES[settings.loss](*rows, *objective_of(settings).parameters)


def _check_warm_start(earlier: Model, settings: BoostingSettings) -> None:
    if settings.n_estimators < (n_rounds := count_rounds(earlier)):
        raise InputError(
            "{n_estimators=} is below the warm start's {n_rounds} rounds.",
            n_estimators=settings.n_estimators,
            n_rounds=n_rounds,
        )
    if (first := earlier.objective) and objective_of(settings) != first:
        raise ValueError(f"A warm start needs the loss of the first fit, {(first.name, *first.parameters)}.")


def _kept_curve(curve: np.ndarray | None, n_rounds: int) -> list[float]:
    """The losses of a warm start's rounds: NaN where none was measured."""
    return [*(() if curve is None else curve), *[np.nan] * n_rounds][:n_rounds]
