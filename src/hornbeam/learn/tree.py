"""Fitting one tree: growing it, and pruning it as the settings say."""

from dataclasses import replace
from typing import Any

import numpy as np

from hornbeam.data.table import Table
from hornbeam.data.targets import Targets
from hornbeam.learn.cart.learner import CartLearner
from hornbeam.learn.counting import with_totals
from hornbeam.learn.learner import Learner
from hornbeam.learn.multiway.learner import MultiwayLearner
from hornbeam.learn.pruning.bottom_up import error_based, reduced_error
from hornbeam.learn.pruning.cross_validation import cross_validate, fold_weights
from hornbeam.learn.pruning.errors import loss_of, read_costs
from hornbeam.learn.pruning.folds import deal_folds, read_folds, read_groups
from hornbeam.learn.settings import CartSettings, MultiwaySettings, TreeSettings
from hornbeam.model.ensemble import Ensemble
from hornbeam.model.history import History
from hornbeam.model.model import Model
from hornbeam.model.tree import Tree
from hornbeam.runtime.errors import InputError

CROSS_VALIDATED = ("cv", "cv-1se")
_HELD_OUT_FOLDS = 3


def fit_tree(table: Table, targets: Targets, settings: TreeSettings, seed: int, groups: Any = None) -> Model:
    """Rows of one of the `groups` are held out together, wherever pruning holds any out."""
    learner = make_learner(table, targets, settings, many=settings.pruning in CROSS_VALIDATED)
    return grow_and_prune(learner, settings, targets.weights, seed, settings.n_jobs, groups)


def make_learner(table: Table, targets: Targets, settings: TreeSettings, many: bool) -> Learner:
    """The settings' way of growing, ready for one tree or for `many`."""
    if isinstance(settings, MultiwaySettings):
        return MultiwayLearner(table, targets, settings, many)
    assert isinstance(settings, CartSettings)
    return CartLearner(table, targets, settings, many)


def grow_member(
    learner: Learner,
    settings: TreeSettings,
    weights: np.ndarray,
    seed: int,
    n_jobs: int | None,
    columns: np.ndarray | None = None,
) -> Tree:
    """One of an ensemble's trees, pruned if the settings ask for that."""
    if settings.pruning is None and not settings.ccp_alpha:
        return learner.grow(weights, seed, n_jobs, columns)
    return grow_and_prune(learner, settings, weights, seed, n_jobs, columns=columns).ensemble.trees[0]


def grow_and_prune(
    learner: Learner,
    settings: TreeSettings,
    weights: np.ndarray,
    seed: int,
    n_jobs: int | None,
    groups: Any = None,
    columns: np.ndarray | None = None,
) -> Model:
    """The model under these row weights."""
    table = learner.table
    targets = replace(learner.targets, weights=weights)
    pruning = settings.pruning
    costs = read_costs(settings.cost_matrix, targets.outputs)
    loss = loss_of(targets.outputs, settings.objective.name)
    if pruning == "error-based" and not targets.outputs.classes:
        raise InputError('{pruning=} counts mistakes, so it needs a classifier. Use "cv".', pruning=pruning)
    if groups is not None:
        groups = read_groups(groups, table.n_rows)

    def grow(weights: np.ndarray, n_jobs: int | None = 1, is_kept: bool = True) -> Model:
        tree = learner.grow(weights, seed, n_jobs, columns)
        if is_kept:
            tree = with_totals(tree, table, replace(targets, weights=weights), settings, n_jobs)
        alone = Ensemble.average((tree,))
        return Model(table.schema, targets.outputs, alone, costs, objective=settings.objective)

    if pruning in CROSS_VALIDATED:
        folds = read_folds(settings.cv, targets, groups, seed)
        subtrees, errors, spreads = cross_validate(grow, table, targets, folds, loss, n_jobs)
        alpha = float(max(subtrees.alphas[_choose(errors, spreads, pruning)], settings.ccp_alpha))
        history = History(ccp_alpha=alpha, cv_errors=errors, cv_standard_errors=spreads)
        return replace(subtrees.pruned(alpha), grown=subtrees.tree, history=history)

    if pruning == "reduced-error" and len(targets.rows) >= _HELD_OUT_FOLDS:
        train, test = deal_folds(targets, _HELD_OUT_FOLDS, seed, groups)[-1]
        model = grow(fold_weights(targets, train), n_jobs)
        model = model.pruned(reduced_error(model, table.take(test), targets.take(test), loss, n_jobs).mask)
    else:
        model = grow(weights, n_jobs)
    # Raising subtrees needs the training rows, so then the learner has done the pruning.
    raised = isinstance(settings, MultiwaySettings) and settings.subtree_raising
    if pruning == "error-based" and not raised:
        model = model.pruned(error_based(model, settings.confidence).mask)
    return model.subtrees.pruned(settings.ccp_alpha) if settings.ccp_alpha else model


def _choose(errors: np.ndarray, standard_errors: np.ndarray, pruning: str) -> int:
    """The smallest subtree whose error is the least, or within a standard error of it."""
    best = np.flatnonzero(errors <= errors.min() + 1e-12 * errors.max())[-1]
    allowance = standard_errors[best] if pruning == "cv-1se" else 0.0
    return np.flatnonzero(errors <= errors[best] + allowance)[-1]
