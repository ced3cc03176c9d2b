"""Changing a fitted tree by hand, and asking how firm its choices are."""

import copy
from collections.abc import Iterable
from typing import Any, Self

from hornbeam.estimators.base import Estimator
from hornbeam.explain.candidates import list_candidates
from hornbeam.explain.stability import Stability, measure_stability
from hornbeam.export.listing import Listing
from hornbeam.learn.editing import edits
from hornbeam.learn.editing.rows import Columns, EditRows, read_edit_rows
from hornbeam.learn.plan import FitPlan
from hornbeam.learn.settings import TreeSettings
from hornbeam.model.model import Model
from hornbeam.runtime.errors import InputError, Phrase


class EditableTree(Estimator):
    """A `node` is an id, as `apply`, `segments` and the pictures give it. X and y are usually the training rows.

    Every edit gives a copy, with its nodes numbered afresh. One that takes rows counts the whole tree on them,
    and needs their `sample_weight` and `exposure` if the fit had these. Only `refit` may do without the weights.
    """

    def candidates(
        self, node: int, X: Any, y: Any, sample_weight: Any = None, *, exposure: Any = None
    ) -> Listing:
        """Each column's best split at a node, best first, with its gain and the rows and rate of each side."""
        return list_candidates(self._rows_of_the_fit(X, y, sample_weight, exposure), node)

    def split(
        self,
        node: int,
        X: Any,
        y: Any,
        column: str | int,
        at: Any = None,
        *,
        sample_weight: Any = None,
        exposure: Any = None,
    ) -> Self:
        """A copy in which the node is this split, over leaves.

        Parameters
        ----------
        column : name or position
        at : threshold or list of categories, optional
            The first branch takes the values up to the threshold, or those in the list. None in a list stands for
            missing values, which otherwise go where they fit best. By default, the column's best split.
        """
        given = self._rows_of_the_fit(X, y, sample_weight, exposure)
        return self._holding(edits.split(given, node, column, at))

    def grow(
        self,
        node: int,
        X: Any,
        y: Any,
        exclude: Columns = (),
        *,
        sample_weight: Any = None,
        exposure: Any = None,
        groups: Any = None,
    ) -> Self:
        """A copy with the node grown and pruned again, by the parameters of the fit, without these columns."""
        given = self._rows_of_the_fit(X, y, sample_weight, exposure, groups)
        return self._holding(edits.grow(given, node, exclude))

    def collapse(self, node: int | Iterable[int]) -> Self:
        """A copy in which the node, or each of several, is a leaf."""
        return self._holding(edits.collapse(self.model_, node))

    def round_thresholds(
        self,
        X: Any,
        y: Any,
        digits: int = 2,
        *,
        exclude: Columns = (),
        sample_weight: Any = None,
        exposure: Any = None,
    ) -> Self:
        """A copy whose thresholds on numbers have so many significant digits, but for the columns to `exclude`.

        A split that then sends all its rows one way is taken out, with a warning.
        """
        given = self._rows_of_the_fit(X, y, sample_weight, exposure)
        return self._holding(edits.round_thresholds(given, digits, exclude))

    def refit(self, X: Any, y: Any, sample_weight: Any = None, *, exposure: Any = None) -> Self:
        """A copy with the same tests, whose counts and values are those of these rows.

        A leaf that none of them reaches predicts as its parent does.
        """
        given = read_edit_rows(
            self.model_, self._plan_of_the_fit(), X, y, sample_weight, exposure, None, all_columns=False
        )
        return self._holding(edits.refit(given))

    def stability(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        exposure: Any = None,
        groups: Any = None,
        n_resamples: int = 30,
        leaves: int | None = None,
        exclude: Columns = (),
    ) -> Stability:
        """How often fits on bootstrap samples choose each column and each upper split, and their sizes.

        Parameters
        ----------
        groups : column, optional
            Rows of one group are drawn together.
        n_resamples : int
        leaves : int, optional
            Prune each fit to this size, as for a tree from `prune(leaves=...)`.
        exclude : columns, optional
            Leave these out of each fit, as for a tree from `grow`.
        """
        given = self._rows_of_the_fit(X, y, sample_weight, exposure, groups)
        return measure_stability(given, n_resamples, leaves, exclude)

    def _plan_of_the_fit(self) -> FitPlan[TreeSettings]:
        return (self._as_fitted() if self.model_.history.estimator else self).fit_plan()

    def _rows_of_the_fit(
        self, X: Any, y: Any, sample_weight: Any, exposure: Any, groups: Any = None
    ) -> EditRows:
        if sample_weight is None and self.model_.history.weighted:
            raise InputError(
                "This tree was fitted with weights, and without them every leaf would change. Give {weights}.",
                weights=Phrase(
                    "sample_weight here too, or 1 to weigh all rows alike", "their column in --weight"
                ),
            )
        return read_edit_rows(
            self.model_, self._plan_of_the_fit(), X, y, sample_weight, exposure, groups, all_columns=True
        )

    def _holding(self, model: Model) -> Self:
        """A copy with another tree."""
        other = copy.copy(self)
        other.model_ = model
        return other
