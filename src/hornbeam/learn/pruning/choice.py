"""The subtrees of a fitted tree: listing them, and choosing another without refitting."""

import numbers
from dataclasses import replace

import numpy as np

from hornbeam.data.table import Table
from hornbeam.data.targets import Targets
from hornbeam.learn.pruning.bottom_up import reduced_error
from hornbeam.learn.pruning.errors import ROUNDING
from hornbeam.model.history import SubtreeFigures
from hornbeam.model.model import Model
from hornbeam.runtime.errors import InputError


def pruning_columns(model: Model) -> dict[str, np.ndarray]:
    """The pruning table, by column."""
    figures = _figures(model)
    columns = {"alpha": figures.alphas, "leaves": figures.leaves, "training_error": figures.training_errors}
    history = model.history
    if history.cv_errors is not None and history.cv_standard_errors is not None:
        columns["cv_error"] = history.cv_errors
        columns["cv_standard_error"] = history.cv_standard_errors
        columns["chosen"] = figures.leaves == model.ensemble.trees[0].n_leaves
    return columns


def prune_to_leaves(model: Model, leaves: int) -> Model:
    if not isinstance(leaves, numbers.Integral) or leaves < 1:
        raise InputError("{leaves} must be an integer of at least 1, not {given!r}.", given=leaves)
    figures = _figures(model)
    return prune_at_alpha(model, figures.alphas[np.argmax(figures.leaves <= leaves)])


def prune_at_alpha(model: Model, alpha: float) -> Model:
    if not isinstance(alpha, numbers.Real) or not alpha >= 0:
        raise InputError("{alpha} must be a number of at least 0, not {given!r}.", given=alpha)
    if figures := model.history.subtrees:
        wanted = figures.leaves[np.searchsorted(figures.alphas, alpha * (1 + ROUNDING), "right") - 1]
        if wanted > (held := model.ensemble.trees[0].n_leaves):
            raise InputError(
                "That subtree has {wanted:,} leaves, but this tree was saved with only the {held:,} that it "
                "used. Fit it again, and save it with {keep_grown=}.",
                wanted=wanted,
                held=held,
                keep_grown=True,
            )
    return replace(model.subtrees.pruned(alpha), history=replace(model.history, ccp_alpha=float(alpha)))


def prune_on_rows(model: Model, table: Table, targets: Targets, n_jobs: int | None) -> Model:
    """The smallest subtree with the least error on these rows, which are read under `model.subtrees.model`."""
    whole = model.subtrees.model
    pruned = whole.pruned(reduced_error(whole, table, targets, n_jobs).mask)
    return replace(pruned, grown=None, history=model.history.without_figures())


def _figures(model: Model) -> SubtreeFigures:
    return model.history.subtrees or model.subtrees.figures()
