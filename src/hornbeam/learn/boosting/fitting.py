"""Fitting gradient boosting on a table in memory."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hornbeam.data.table import Table
from hornbeam.data.targets import Targets
from hornbeam.learn.boosting.booster import Booster
from hornbeam.learn.boosting.checks import check_metric_has_rows, check_warm_start
from hornbeam.learn.boosting.growers import make_growers
from hornbeam.learn.boosting.held_out_scores import HeldOutScores
from hornbeam.learn.boosting.losses.choice import make_loss, objective_of
from hornbeam.learn.boosting.metrics import make_metric
from hornbeam.learn.boosting.rounds import Callback, add_rounds, model_of_no_trees
from hornbeam.learn.boosting.validation import TableValidation, choose_held_out
from hornbeam.learn.cart.learner import read_directions
from hornbeam.learn.settings import BoostingSettings
from hornbeam.model.model import Model


class HeldOut(NamedTuple):
    """Rows that are measured after each round."""

    table: Table
    targets: Targets
    offset: np.ndarray | None = None


def fit_boosting(
    table: Table,
    targets: Targets,
    settings: BoostingSettings,
    seed: int,
    *,
    offset: np.ndarray | None = None,
    per_exposure: bool = False,
    with_offset: bool = False,
    held_out: HeldOut | None = None,
    earlier: Model | None = None,
    callbacks: Sequence[Callback] = (),
) -> Model:
    """An offset is (rows, scores), and includes an exposure's logarithm if `per_exposure`, the user's if `with_offset`.

    The rounds of `earlier`, which has the table's schema, are kept.
    """
    check_metric_has_rows(settings, held_out is not None)
    objective = replace(objective_of(settings), per_exposure=per_exposure, with_offset=with_offset)
    if earlier:
        check_warm_start(earlier, objective, settings)
        seed = earlier.history.seed or 0
    if settings.early_stopping and not held_out:
        rows = choose_held_out(table, targets, settings.validation_fraction, seed)
        held_out = HeldOut(table.take(rows), targets.take(rows), None if offset is None else offset[rows])
        targets = replace(targets, weights=targets.weights.copy())
        targets.weights[rows] = 0

    loss = make_loss(settings.loss, targets, settings)
    loss.check_targets(fitting=not earlier)
    if earlier:
        start = earlier
    else:
        base = loss.best_constant() if offset is None else loss.best_constant_beside(offset.T)
        start = model_of_no_trees(table.schema, targets.outputs, base, loss.link, settings)
        start = replace(start, objective=objective)

    validation = None
    if held_out:
        metric = make_metric(held_out.targets, loss.link, settings)
        scores = _scores_under(start, held_out.table, held_out.offset, settings.n_jobs)
        validation = TableValidation(HeldOutScores(held_out.table, scores, start), metric)
    directions = read_directions(settings.monotonic_cst, table.schema, targets)
    growers = make_growers(table, loss, directions, settings)
    booster = Booster(
        growers, loss, _scores_under(start, table, offset, settings.n_jobs), directions, settings
    )
    with booster.running():
        return add_rounds(start, booster, validation, settings, seed, callbacks)


def _scores_under(model: Model, table: Table, offset: np.ndarray | None, n_jobs: int | None) -> np.ndarray:
    """(scores, rows), as the losses take them."""
    if model.ensemble.trees:
        scores = model.predictor.scores(table, n_jobs).T.copy()
    else:
        scores = np.repeat(model.ensemble.base[:, None], table.n_rows, axis=1)
    if offset is not None:
        scores += offset.T
    return scores
