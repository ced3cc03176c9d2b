"""Fitting again on bootstrap samples of the rows."""

from dataclasses import replace

import numpy as np

from hornbeam.learn.copies import find_copies
from hornbeam.learn.editing.rows import EditRows
from hornbeam.learn.pruning.choice import prune_to_leaves
from hornbeam.learn.tree import CROSS_VALIDATED, fit_tree
from hornbeam.model.tree import Tree
from hornbeam.runtime.threads import count_threads, thread_map


def resampled_fits(given: EditRows, n_resamples: int, leaves: int | None, columns: np.ndarray) -> list[Tree]:
    """Each is pruned as the settings say, or to so many `leaves`.

    A row that is drawn twice weighs twice, so that it cannot be on both sides of a fold. Groups are drawn whole.
    """
    settings = replace(given.settings, n_jobs=1)
    if leaves is not None and settings.pruning in CROSS_VALIDATED:  # No size is to be chosen.
        settings = replace(settings, pruning=None, shrinkage=0.0)
    targets = given.targets
    groups = find_copies(given.table, targets) if given.groups is None else given.groups
    rows = targets.rows
    units = np.unique(rows if given.groups is None else given.groups[rows], return_inverse=True)[1]
    n_units = int(units.max()) + 1

    def fit(index: int) -> Tree:
        drawn = np.random.default_rng([given.seed, index]).integers(n_units, size=n_units)
        weights = np.zeros(len(targets.weights))
        weights[rows] = targets.weights[rows] * np.bincount(drawn, minlength=n_units)[units]
        y = targets.y[weights > 0]
        if (y == y[0]).all():  # There is nothing to split, and counts that are all zero have no rate.
            return given.tree.collapse(given.tree.depths == 0)
        model = fit_tree(
            given.table, replace(targets, weights=weights), settings, given.seed + index, groups, columns
        )
        return (model if leaves is None else prune_to_leaves(model, leaves)).ensemble.trees[0]

    return list(thread_map(fit, range(n_resamples), count_threads(given.settings.n_jobs)))
