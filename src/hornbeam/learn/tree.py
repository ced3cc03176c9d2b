"""Fitting one tree: growing it, pruning it and shrinking its values, as the settings say."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from hornbeam.data.table import Table
from hornbeam.data.targets import Targets
from hornbeam.learn.cart.learner import CartLearner
from hornbeam.learn.copies import find_copies
from hornbeam.learn.counting import with_totals
from hornbeam.learn.learner import Learner
from hornbeam.learn.multiway.learner import MultiwayLearner
from hornbeam.learn.pruning.bottom_up import error_based
from hornbeam.learn.pruning.cross_validation import (
    CrossValidation,
    choose_size,
    cross_validate,
    fold_threads,
    fold_weights,
)
from hornbeam.learn.pruning.errors import BRIER, loss_of, read_costs
from hornbeam.learn.pruning.folds import Fold, deal_folds, read_folds, read_groups
from hornbeam.learn.pruning.validation import BY_VALIDATION, Validation
from hornbeam.learn.settings import (
    CartSettings,
    MultiwaySettings,
    SmallTreeSettings,
    TreeSettings,
    warn_if_set,
)
from hornbeam.learn.shrinkage import MILD, Trial, Unshrunk, choose_strength, shrink, weight_of_one_row
from hornbeam.learn.small.learner import SmallTreeLearner
from hornbeam.learn.small.trust import Comparison
from hornbeam.model.ensemble import Ensemble
from hornbeam.model.history import History
from hornbeam.model.model import Model
from hornbeam.model.tree import Tree
from hornbeam.runtime.errors import InputError, Setting

CROSS_VALIDATED = ("cv", "cv-1se")
_USUAL_FOLDS = 10
_HELD_OUT_FOLDS = 3
_VALUES_WORTH_THREADS = 20_000  # In the grown tree, to try each strength of shrinkage on the folds.


def fit_tree(
    table: Table,
    targets: Targets,
    settings: TreeSettings,
    seed: int,
    groups: Any = None,
    columns: np.ndarray | None = None,
    validation: Validation | None = None,
) -> Model:
    """Rows of one of the `groups` are held out together, wherever pruning holds any out."""
    given = None if groups is None else read_groups(groups, table.n_rows)
    learner = make_learner(table, targets, settings, many=_uses_folds(settings))

    def find() -> np.ndarray | None:
        return find_groups(table, targets, settings) if given is None else given

    return _Fit(learner, targets, settings, seed, find, columns, validation).run(settings.n_jobs)


def warn_of_idle_settings(settings: TreeSettings) -> None:
    if settings.pruning != "error-based":
        warn_if_set("confidence", settings, Setting("pruning", "error-based"))
    if not _uses_folds(settings):
        warn_if_set("cv", settings, Setting("pruning", "cv"))


def find_groups(
    table: Table, targets: Targets, settings: TreeSettings, given: Any = None
) -> np.ndarray | None:
    """Each row's group, to hold out together: the `given` ones, or else copied rows, where we deal the folds."""
    if given is not None:
        return read_groups(given, table.n_rows)
    deals_folds = _uses_folds(settings) and isinstance(settings.cv, int | np.integer)
    holds_out_a_third = settings.pruning in BY_VALIDATION and not _uses_folds(settings)
    return find_copies(table, targets) if deals_folds or holds_out_a_third else None


def _uses_folds(settings: TreeSettings) -> bool:
    return settings.pruning in CROSS_VALIDATED or settings.shrinkage == "cv"


def make_learner(table: Table, targets: Targets, settings: TreeSettings, many: bool) -> Learner:
    """The settings' way of growing, ready for one tree or for `many`."""
    if isinstance(settings, MultiwaySettings):
        return MultiwayLearner(table, targets, settings, many)
    if isinstance(settings, SmallTreeSettings):
        return SmallTreeLearner(table, targets, settings)
    assert isinstance(settings, CartSettings)
    return CartLearner(table, targets, settings, many)


def grow_member(
    learner: Learner,
    settings: TreeSettings,
    weights: np.ndarray,
    seed: int,
    n_jobs: int | None,
    columns: np.ndarray | None = None,
    groups: np.ndarray | None = None,
) -> Tree:
    """One of an ensemble's trees, pruned and shrunk if the settings ask for that."""
    if settings.pruning is None and not settings.ccp_alpha and not settings.shrinkage:
        return learner.grow(weights, seed, n_jobs, columns)
    return grow_and_prune(learner, settings, weights, seed, n_jobs, groups, columns).ensemble.trees[0]


def grow_and_prune(
    learner: Learner,
    settings: TreeSettings,
    weights: np.ndarray,
    seed: int,
    n_jobs: int | None,
    groups: np.ndarray | None = None,
    columns: np.ndarray | None = None,
    validation: Validation | None = None,
) -> Model:
    """The model under these row weights. The `groups` are those of `find_groups`."""
    targets = learner.targets.under_weights(weights)
    return _Fit(learner, targets, settings, seed, lambda: groups, columns, validation).run(n_jobs)


def prune_by_one_fold(learner: Learner, fold: Learner, settings: TreeSettings, seed: int) -> Model:
    """Cross-validation of a table that is elsewhere, and so large that one fold of it is evidence enough.

    `fold` has only the held-out rows. It gives the whole tree, or under no weight the one grown without them.
    """
    fit = _Fit(learner, fold.targets, settings, seed, lambda: None, None, None)
    held_out = fold.targets.rows
    found = replace(fit, learner=fold).validate(
        lambda: [(held_out[:0], held_out)], fit.fixed_strength is None, 1
    )
    size = choose_size(found.errors, found.standard_errors, str(settings.pruning))
    return fit.cut_back(found, size, 1).with_history(cv_rows=len(held_out))


@dataclass(frozen=True)
class _Fit:
    """What the trees of one fit have in common."""

    learner: Learner
    targets: Targets
    settings: TreeSettings
    seed: int
    find_groups: Callable[[], np.ndarray | None]
    """Called when they are needed, which may be while another thread grows the whole tree."""
    columns: np.ndarray | None
    validation: Validation | None

    def run(self, n_jobs: int | None) -> Model:
        pruning = self.settings.pruning
        if pruning == "error-based" and not self.targets.outputs.classes:
            raise InputError(
                '{pruning=} counts mistakes, so it needs a classifier. Use "cv".', pruning=pruning
            )
        if pruning in CROSS_VALIDATED:
            if isinstance(self.learner, SmallTreeLearner):
                return self.by_trusted_lookahead(self.learner, n_jobs)
            return self.by_cross_validation(n_jobs)
        strength = self.fixed_strength
        if strength is None:
            n_threads = fold_threads(self.learner.table, n_jobs)
            strength = choose_strength(self.trial, self.folds(), n_threads)
        model = self.without_folds(self.targets, n_jobs)
        if not strength:
            return model
        shrunk = shrink(model.ensemble.trees[0], strength, self.one_row)
        return self.model_of(shrunk, history=History(shrinkage=strength))

    @cached_property
    def groups(self) -> np.ndarray | None:
        return self.find_groups()

    @property
    def fixed_strength(self) -> float | None:
        """Of shrinkage. None if it is to be chosen, which it is only for probabilities and rates."""
        if self.settings.shrinkage != "cv":
            return float(self.settings.shrinkage)
        return None if self.targets.outputs.classes or self.settings.objective.name == "poisson" else 0.0

    @property
    def strength_for_sizing(self) -> float:
        return MILD if self.fixed_strength is None else self.fixed_strength

    @cached_property
    def one_row(self) -> float | None:
        return weight_of_one_row(self.targets.weights)

    def folds(self) -> Sequence[Fold]:
        return read_folds(self.settings.cv, self.targets, self.groups, self.seed)

    def model_of(self, tree: Tree, **parts: Any) -> Model:
        outputs = self.targets.outputs
        costs = read_costs(self.settings.cost_matrix, outputs)
        alone = Ensemble.average((tree,))
        return Model(
            self.learner.table.schema, outputs, alone, costs, objective=self.settings.objective, **parts
        )

    def grow(self, weights: np.ndarray, n_jobs: int = 1) -> Model:
        return self.model_of(self.learner.grow(weights, self.seed, n_jobs, self.columns))

    def counted(self, tree: Tree, targets: Targets, n_jobs: int | None) -> Tree:
        return with_totals(tree, self.learner.table, targets, self.settings, n_jobs)

    def by_trusted_lookahead(self, learner: SmallTreeLearner, n_jobs: int | None) -> Model:
        """The same folds choose how far to look ahead, and prune."""
        folds = self.folds()
        held = np.concatenate([test for _, test in folds])
        comparison = Comparison(
            self.settings,
            learner.objective,
            self.targets.weights[held],
            held if self.groups is None else self.groups[held],
            self.strength_for_sizing,
        )
        learners = learner.by_lookahead()

        def validate(lookahead: str) -> CrossValidation:
            return replace(self, learner=learners[lookahead]).validate(lambda: folds, True, n_jobs)

        lookahead, (found, size) = comparison.choose(validate)
        model = self.cut_back(found, size, n_jobs)
        return replace(model, history=replace(model.history, lookahead=lookahead))

    def by_cross_validation(self, n_jobs: int | None) -> Model:
        found = self.validate(self.folds, self.fixed_strength is None, n_jobs)
        size = choose_size(found.errors, found.standard_errors, str(self.settings.pruning))
        return self.cut_back(found, size, n_jobs)

    def validate(
        self, make_folds: Callable[[], Sequence[Fold]], keep_folds: bool, n_jobs: int | None
    ) -> CrossValidation:
        n_trees = 1 + (self.settings.cv if isinstance(self.settings.cv, int) else _USUAL_FOLDS)
        return cross_validate(
            partial(self.grow, n_jobs=math.ceil(fold_threads(self.learner.table, n_jobs) / n_trees)),
            self.learner.table,
            self.targets,
            make_folds,
            metric=self.settings.cv_metric,
            shrinkage=self.strength_for_sizing,
            one_row=self.one_row,
            keep_folds=keep_folds,
            n_jobs=n_jobs,
        )

    def cut_back(self, found: CrossValidation, size: int, n_jobs: int | None) -> Model:
        """To one of the subtrees. The strength of shrinkage is then chosen for that size."""
        settings = self.settings
        strength = self.fixed_strength
        subtrees = found.subtrees
        alpha = float(max(subtrees.alphas[size], settings.ccp_alpha))
        if strength is None:
            is_large = subtrees.tree.values.size >= _VALUES_WORTH_THREADS
            n_threads = fold_threads(self.learner.table, n_jobs) if is_large else 1
            middle = found.middle_for(alpha)
            strength = choose_strength(lambda fold: fold.pruned(middle), found.folds, n_threads)
        grown = shrink(self.counted(subtrees.tree, self.targets, n_jobs), strength, self.one_row)
        history = History(
            ccp_alpha=alpha,
            cv_errors=found.errors,
            cv_standard_errors=found.standard_errors,
            cv_metric="brier" if loss_of(subtrees.model, settings.cv_metric) == BRIER else None,
            shrinkage=strength or None,
        )
        return self.model_of(grown.collapse(subtrees.mask(alpha)), grown=grown, history=history)

    def without_folds(self, targets: Targets, n_jobs: int | None) -> Model:
        """The tree under these weights and any pruning but cross-validation, not yet shrunk."""
        settings = self.settings
        validation = self.validation
        if settings.pruning in BY_VALIDATION and not validation and len(targets.rows) >= _HELD_OUT_FOLDS:
            train, test = deal_folds(targets, _HELD_OUT_FOLDS, self.seed, self.groups)[-1]
            validation = self.learner.table.take(test), targets.take(test)
            targets = targets.under_weights(fold_weights(targets, train))
        tree = self.learner.grow(targets.weights, self.seed, n_jobs, self.columns)
        model = self.model_of(self.counted(tree, targets, n_jobs))
        if validation:
            model = model.pruned(BY_VALIDATION[settings.pruning](model, *validation, n_jobs).mask)
        # Raising subtrees needs the training rows, so then the learner has done the pruning.
        raised = isinstance(settings, MultiwaySettings) and settings.subtree_raising
        if settings.pruning == "error-based" and not raised:
            model = model.pruned(error_based(model, settings.confidence).mask)
        return model.subtrees.pruned(settings.ccp_alpha) if settings.ccp_alpha else model

    def trial(self, fold: Fold) -> Trial:
        train, test = fold
        model = self.without_folds(self.targets.under_weights(fold_weights(self.targets, train)), 1)
        arrivals = model.predictor.arrivals(self.learner.table.take(test), 1)
        return Trial(Unshrunk.of(model.ensemble.trees[0], self.one_row), self.targets.take(test), arrivals)
