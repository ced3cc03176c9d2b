"""What every single tree does, however it was grown."""

import dataclasses
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import scipy.sparse
from sklearn.utils import Bunch, estimator_html_repr

from hornbeam.data.alignment import refuse_misaligned
from hornbeam.data.offsets import read_exposure
from hornbeam.data.table import Table
from hornbeam.data.targets import Targets, read_targets
from hornbeam.estimators.base import asks
from hornbeam.estimators.decision_paths import path_matrix
from hornbeam.estimators.editable_tree import EditableTree
from hornbeam.explain import curves
from hornbeam.explain.worksheet import Worksheet
from hornbeam.export.listing import Listing
from hornbeam.export.tree_arrays import view_of
from hornbeam.learn.editing.rows import is_uneven
from hornbeam.learn.plan import FitPlan
from hornbeam.learn.pruning import choice
from hornbeam.learn.pruning.validation import BY_VALIDATION, Validation
from hornbeam.learn.settings import TreeSettings
from hornbeam.learn.tree import fit_tree, warn_of_idle_settings
from hornbeam.model.given_rows import read_given_exposure
from hornbeam.model.model import Model
from hornbeam.model.nodes import Node, describe_nodes
from hornbeam.model.tree import Tree
from hornbeam.runtime.arrays import Floats
from hornbeam.runtime.errors import InputError, Setting

if TYPE_CHECKING:
    from hornbeam.export.picture.picture import Picture


class SingleTree(EditableTree):
    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        exposure: Any = None,
        X_val: Any = None,
        y_val: Any = None,
        exposure_val: Any = None,
    ) -> Self:
        """Grow the tree, and prune it if asked to.

        Parameters
        ----------
        X : array, list of rows, sparse matrix, or pandas, Polars or Arrow table
            Numbers, booleans, text, categories, dates and missing values go in as they are.
        y : column, or table of columns for several outputs
        sample_weight : column of numbers, optional
            Weights are relative, and zero is the same as leaving the row out.
        groups : column, optional
            Rows of one group, such as a patient's visits, are held out together in pruning. By default,
            copies of a row are.
        exposure : column of numbers, optional
            With `criterion="poisson"`: y is a count over this much exposure, and `predict` gives the rate for
            one unit.
        X_val, y_val, exposure_val : optional
            The rows that `pruning="reduced-error"` or `"pre-pruning"` goes by, in place of a third of X.
        """
        refuse_misaligned(X, y=y, groups=groups)
        table, targets, plan = self._begin(X, y, sample_weight, exposure)
        warn_of_idle_settings(plan.settings)
        validation = _read_validation(plan, X_val, y_val, exposure_val, table, targets)
        model = fit_tree(table, targets, plan.settings, plan.seed, groups, validation=validation)
        if is_uneven(sample_weight):
            model = model.with_history(weighted=True)
        return self._finish(model, table, targets, plan)

    to_text = asks(Model.to_text)
    segments = asks(Model.segments)
    to_xlsx = asks(Model.to_xlsx)

    def _repr_html_(self) -> str:
        """A notebook shows a fitted tree as its picture, and any other as scikit-learn does."""
        return self.plot().svg if "model_" in vars(self) else estimator_html_repr(self)

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        bundle = {"text/plain": repr(self), "text/html": self._repr_html_()}
        if "model_" in vars(self):
            bundle["image/svg+xml"] = bundle["text/html"]
        return bundle

    def get_depth(self) -> int:
        """The most splits from the root to a leaf."""
        return self.model_.ensemble.trees[0].max_depth

    def get_n_leaves(self) -> int:
        """The number of leaves."""
        return self.model_.ensemble.trees[0].n_leaves

    def apply(self, X: Any) -> np.ndarray:
        """The id of the node that each row ends in: its place in `nodes()`."""
        return self.model_.apply(X, n_jobs=self.n_jobs)[:, 0]

    def decision_path(self, X: Any) -> scipy.sparse.csr_matrix:
        """A (rows, nodes) matrix with a 1 for each node that a row passes."""
        return path_matrix(self.model_, self.model_.read(X, self.n_jobs), self.n_jobs)

    def nodes(self) -> list[Node]:
        """The nodes in preorder: condition, counts, impurity, prediction and children."""
        return list(describe_nodes(self.model_))

    def cost_complexity_pruning_path(self, X: Any, y: Any, sample_weight: Any = None) -> Bunch:
        """Grow a tree without pruning; return the `ccp_alphas` of its weakest links and the `impurities` left."""
        table, targets, plan = self._begin(X, y, sample_weight)
        unpruned = dataclasses.replace(plan.settings, pruning=None, ccp_alpha=0.0, shrinkage=0.0)
        alphas, impurities = fit_tree(table, targets, unpruned, plan.seed).subtrees.path()
        return Bunch(ccp_alphas=alphas, impurities=impurities)

    def pruning_table(self) -> Listing:
        """The nested subtrees, largest first: `alpha`, `leaves` and `training_error`.

        After cross-validation each also has its `cv_error`, `cv_standard_error` and whether it is `chosen`.
        An error is the Brier score where cross-validation used that. Otherwise it is the share of mistakes, their
        mean cost, or the mean of the regression criterion.
        """
        return curves.pruning_table(self.model_)

    def plot_pruning(self) -> "Picture":
        """The error of each subtree in `pruning_table()` against its leaves, with this tree marked."""
        return curves.plot_pruning(self.model_)

    def prune(
        self,
        *,
        alpha: float | None = None,
        leaves: int | None = None,
        validation: tuple[Any, ...] | None = None,
        exposure: Any = None,
    ) -> Self:
        """A pruned copy, without refitting. Give exactly one of `alpha`, `leaves` and `validation`.

        Parameters
        ----------
        alpha : float
            Keep the smallest subtree that minimises cost + alpha * leaves.
        leaves : int
            Keep the largest subtree in `pruning_table()` that has at most this many leaves.
        validation : (X, y) or (X, y, sample_weight)
            Keep the smallest subtree with the least error on these held-out rows.
        exposure : column of numbers, optional
            That of the validation rows, for a tree of rates.
        """
        if sum(given is not None for given in (alpha, leaves, validation)) != 1:
            raise ValueError("Give prune exactly one of alpha, leaves and validation.")
        model = self.model_
        if alpha is not None:
            return self._holding(choice.prune_at_alpha(model, alpha))
        if leaves is not None:
            return self._holding(choice.prune_to_leaves(model, leaves))
        if not isinstance(validation, tuple | list) or len(validation) not in (2, 3):
            raise ValueError("validation must be (X, y) or (X, y, sample_weight).")
        X, y, weights = (*validation, None)[:3]
        refuse_misaligned(X, y=y, sample_weight=weights, exposure=exposure)
        table = model.subtrees.model.read(X, self.n_jobs)
        targets = read_targets(y, weights, table.n_rows, bool(model.outputs.classes)).under(model.outputs)
        if (amounts := read_given_exposure(model, exposure, table.n_rows)) is not None:
            targets = targets.per_exposure(amounts)
        return self._holding(choice.prune_on_rows(model, table, targets, self.n_jobs))

    def trace(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        exposure: Any = None,
        X_val: Any = None,
        y_val: Any = None,
        exposure_val: Any = None,
        max_nodes: int = 30,
        max_candidates: int = 10,
        decimals: int = 6,
    ) -> Worksheet:
        """The worked solution: each node's candidates and their scores, why each leaf stopped, and the pruning.

        It prints as text and shows as HTML. The tree is grown again from what `fit` would take, so the estimator
        need not be fitted, and is not changed.

        Parameters
        ----------
        max_nodes : int
            The most nodes to show, nearest the root first, and the most pruning steps.
        max_candidates : int
            The most columns to show at a node. A binary tree lists all of a node's tests if they are no more
            than three times as many.
        decimals : int
        """
        from hornbeam.explain.trace.tree import trace_tree  # It imports every learner.
        from hornbeam.explain.trace.view import View

        view = View(max_nodes, max_candidates, decimals)
        refuse_misaligned(X, y=y, groups=groups)
        table, targets, plan = self._begin(X, y, sample_weight, exposure)
        validation = _read_validation(plan, X_val, y_val, exposure_val, table, targets)
        fitted = vars(self).get("model_")
        return trace_tree(type(self).__name__, table, targets, plan, groups, validation, fitted, view)

    @property
    def tree_(self) -> Tree:
        """The tree's `node_count`, `n_leaves` and `max_depth`."""
        return view_of(self.model_, binary=False)

    @property
    def ccp_alpha_(self) -> float:
        """The alpha that cross-validation chose, or that `prune` used."""
        return self._recorded("ccp_alpha", "pruning by cross-validation, or by `prune`")

    @property
    def shrinkage_(self) -> float:
        """The strength of shrinkage that was given or chosen."""
        return self.model_.history.shrinkage or 0.0

    @property
    def cv_errors_(self) -> Floats:
        """After cross-validation, the held-out error of each subtree in `pruning_table()`."""
        return self._recorded("cv_errors", "pruning by cross-validation")

    @property
    def cv_standard_errors_(self) -> Floats:
        """The standard error of each of `cv_errors_`."""
        return self._recorded("cv_standard_errors", "pruning by cross-validation")


def _read_validation(
    plan: FitPlan[TreeSettings], X_val: Any, y_val: Any, exposure_val: Any, table: Table, targets: Targets
) -> Validation | None:
    if X_val is None and y_val is None:
        return None
    if X_val is None or y_val is None:
        raise ValueError("Give X_val and y_val together.")
    if plan.settings.pruning not in BY_VALIDATION:
        raise InputError(
            "Validation rows are for {before} or {after}, not {pruning=}.",
            before=Setting("pruning", "pre-pruning"),
            after=Setting("pruning", "reduced-error"),
            pruning=plan.settings.pruning,
        )
    if (exposure_val is None) != (targets.exposure is None):
        raise ValueError("Give exposure and exposure_val together.")
    rows, truth = plan.read_held_out(X_val, y_val, None, table, targets)
    if exposure_val is not None:
        truth = truth.per_exposure(read_exposure(exposure_val, rows.n_rows, "exposure_val"))
    return rows, truth
