"""The loop over rounds, wherever the rows are."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Protocol

import numpy as np

from hornbeam.data.schema import Schema
from hornbeam.data.targets import Outputs
from hornbeam.learn.boosting.losses.choice import objective_of
from hornbeam.learn.boosting.validation import BestRound, Validation
from hornbeam.learn.forest.sampling import round_seeds
from hornbeam.learn.settings import BoostingSettings
from hornbeam.model.ensemble import Ensemble, Link
from hornbeam.model.history import History
from hornbeam.model.model import Model
from hornbeam.model.tree import Tree
from hornbeam.runtime.errors import InputError
from hornbeam.runtime.progress import Progress

_LARGEST_LOSS = 1e285  # Above that of any allowed target, and short of overflow.

Callback = Callable[[int, dict[str, float]], object]
"""Given the round, from 0, and its scores. A true result stops the fit."""


class Rounds(Protocol):
    mean_loss: float

    def add_round(self, seed: int) -> list[Tree]:
        """A tree for each score."""


def model_of_no_trees(
    schema: Schema, outputs: Outputs, base: np.ndarray, link: Link, settings: BoostingSettings
) -> Model:
    ensemble = Ensemble((), np.ones(0), base, link, steps=True)
    objective = objective_of(settings)
    if link is Link.SORTED:
        outputs = Outputs(tuple(f"{outputs.names[0] or 'y'}_q{level!r}" for level in objective.parameters))
    return Model(schema, outputs, ensemble, objective=objective)


def add_rounds(
    start: Model,
    booster: Rounds,
    validation: Validation | None,
    settings: BoostingSettings,
    seed: int,
    callbacks: Sequence[Callback] = (),
) -> Model:
    """The model that begins with the trees of `start`, which may be none."""
    trees = list(start.ensemble.trees)
    n_kept = start.ensemble.n_rounds
    train_curve = _kept_curve(start.history.train_loss, n_kept)
    validation_curve = _kept_curve(start.history.validation_loss, n_kept) if validation else []
    best = BestRound(settings.tol)
    metric = "loss"
    if validation and n_kept:
        measured = validation.measure_after([])
        best.consider(n_kept, measured)
        metric = measured.name
        if metric != (start.history.validation_metric or "loss"):
            validation_curve = _kept_curve(None, n_kept)

    with Progress(settings.n_estimators - n_kept, "round", bool(settings.verbose)) as progress:
        for index, round_seed in enumerate(round_seeds(seed, n_kept, settings.n_estimators), n_kept):
            added = booster.add_round(round_seed)
            _check_loss(booster.mean_loss, settings)
            trees += added
            train_curve.append(booster.mean_loss)
            scores = {"train": float(booster.mean_loss)}
            if validation:
                measured = validation.measure_after(added)
                best.consider(index + 1, measured)
                validation_curve.append(measured.value)
                scores["validation"] = float(measured.value)
                metric = measured.name
                progress.note = f"validation {metric} {measured.value:.6g}"
            progress.advance()
            stop_asked = [callback(index, scores.copy()) for callback in callbacks]
            has_stalled = settings.early_stopping and index + 1 - best.n_rounds >= settings.n_iter_no_change
            if any(stop_asked) or has_stalled:
                break

    if settings.early_stopping:
        del trees[best.n_rounds * len(start.ensemble.base) :]
    ensemble = replace(start.ensemble, trees=tuple(trees), weights=np.ones(len(trees)))
    history = History(
        seed=seed,
        train_loss=np.array(train_curve),
        validation_loss=np.array(validation_curve),
        validation_metric=None if metric == "loss" else metric,
    )
    return replace(start, ensemble=ensemble, history=history)


def _kept_curve(curve: np.ndarray | None, n_rounds: int) -> list[float]:
    """The figures of a warm start's rounds: NaN where none was measured."""
    return [*(() if curve is None else curve), *[np.nan] * n_rounds][:n_rounds]


def _check_loss(mean_loss: float, settings: BoostingSettings) -> None:
    if not abs(mean_loss) < _LARGEST_LOSS:
        raise InputError(
            "The loss grows without limit at {learning_rate=}. Lower it.",
            learning_rate=settings.learning_rate,
        )
