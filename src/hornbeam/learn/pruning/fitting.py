"""Growing one tree and pruning it as an estimator's parameters say."""

from dataclasses import replace
from typing import Any

import numpy as np

from hornbeam.learn.learner import Learner
from hornbeam.learn.pruning.bottom_up import error_based, reduced_error
from hornbeam.learn.pruning.cost_complexity import Subtrees
from hornbeam.learn.pruning.cross_validation import cross_validate, deal_folds, fold_weights, read_folds
from hornbeam.learn.pruning.errors import loss_of, read_costs
from hornbeam.model.ensemble import Model

CROSS_VALIDATED = ("cv", "cv-1se")
_HELD_OUT_FOLDS = 3


def grow_and_prune(
    learner: Learner,
    settings: Any,
    weights: np.ndarray,
    seed: int,
    n_jobs: int | None,
    groups: Any = None,
    columns: np.ndarray | None = None,
) -> tuple[Model, dict[str, Any]]:
    """The model under these row weights, and the fitted attributes that its pruning gives.

    `settings` has the parameters of a single tree as attributes.
    """
    table, targets, pruning = learner.table, replace(learner.targets, weights=weights), settings.pruning
    costs, loss = read_costs(getattr(settings, "cost_matrix", None), targets.outputs), loss_of(settings)
    if pruning == "error-based" and not targets.outputs.classes:
        raise ValueError('pruning="error-based" counts mistakes, so it needs a classifier. Use "cv".')

    def grow(weights: np.ndarray, n_jobs: int | None = 1) -> Model:
        return Model.of_tree(
            table.schema, targets.outputs, learner.grow(weights, seed, n_jobs, columns), costs
        )

    if pruning in CROSS_VALIDATED:
        folds = read_folds(settings.cv, targets, groups, seed)
        subtrees, errors, spreads = cross_validate(grow, table, targets, folds, loss, n_jobs)
        alpha = float(max(subtrees.alphas[_choose(errors, spreads, pruning)], settings.ccp_alpha))
        model = replace(subtrees.pruned(alpha), grown=subtrees.tree)
        return model, {"ccp_alpha_": alpha, "cv_errors_": errors, "cv_standard_errors_": spreads}

    if pruning == "reduced-error" and len(targets.rows) >= _HELD_OUT_FOLDS:
        train, test = deal_folds(targets, _HELD_OUT_FOLDS, seed)[-1]
        model = grow(fold_weights(targets, train), n_jobs)
        model = model.pruned(reduced_error(model, table.take(test), targets.take(test), loss, n_jobs).mask)
    else:
        model = grow(weights, n_jobs)
    # Raising subtrees needs the training rows, so then the learner has done the pruning.
    if pruning == "error-based" and not getattr(settings, "subtree_raising", False):
        model = model.pruned(error_based(model, settings.confidence).mask)
    return Subtrees(model).pruned(settings.ccp_alpha) if settings.ccp_alpha else model, {}


def _choose(errors: np.ndarray, standard_errors: np.ndarray, pruning: str) -> int:
    """The smallest subtree whose error is the least, or within a standard error of it."""
    best = np.flatnonzero(errors <= errors.min() + 1e-12 * errors.max())[-1]
    return np.flatnonzero(errors <= errors[best] + standard_errors[best] * (pruning == "cv-1se"))[-1]
