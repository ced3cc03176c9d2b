"""Pictures and rules: of a single tree, and of any tree of an ensemble."""

import numbers
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from hornbeam.data.targets import Outputs
from hornbeam.estimators.explanations import WithExplanations
from hornbeam.export.listing import Listing
from hornbeam.export.wording import step_name
from hornbeam.model.ensemble import Model

if TYPE_CHECKING:
    from hornbeam.explain.rules import Rules
    from hornbeam.export.picture.picture import Picture


class WithPictures(WithExplanations):
    """In an ensemble, `tree` chooses the member to show."""

    def plot(
        self,
        X: Any = None,
        y: Any = None,
        *,
        row: Any = None,
        max_depth: int | None = None,
        max_branches: int = 12,
        digits: int | None = None,
        title: str | None = None,
        tree: int = 0,
    ) -> "Picture":
        """A picture that shows in a notebook, and has `save(path)` for .svg, .png and .pdf.

        Parameters
        ----------
        X, y : optional
            With X, each split shows a histogram of these rows, which y colours.
        row : optional
            One row whose path is highlighted, and shown to its end.
        max_depth : int, optional
            By default a tree of more than 24 leaves is cut to fit a slide.
        max_branches : int
            A split with more branches shows its smallest as one.
        digits : int, optional
            Round thresholds to so many significant digits. By default they are shown in full.
        title : str, optional
        tree : int
            Which tree of an ensemble.
        """
        from hornbeam.explain.row import Row
        from hornbeam.export.picture.tree import draw_tree

        model, (table, truth) = self._shown(tree), self._read_shown(X, y)
        if title is None and (n_trees := len(self._model.ensemble.trees)) > 1:
            title = f"Tree {tree % n_trees} of {n_trees:,}"
        data = (table, None if truth is None or self._steps else truth[:, 0]) if table else None
        highlight = None if row is None else Row.read(row, model.schema).highlight(model)
        return draw_tree(
            model, max_depth, max_branches, digits, self._leaf_criterion(), title, highlight, data
        )

    def rules(self, *, complete: bool = True, tree: int = 0) -> "Rules":
        """One if-then rule for each leaf, with its support, confidence and lift. `table()` gives them as rows.

        With `complete=False`, "or missing" is left out for columns in which the tree saw no missing value.
        """
        from hornbeam.explain.rules import Rules

        return Rules(self._shown(tree), complete)

    def to_dot(self, max_depth: int | None = None, *, tree: int = 0) -> str:
        """The tree in Graphviz's DOT language, down to `max_depth` if given."""
        from hornbeam.export.dot import to_dot

        return to_dot(self._shown(tree), max_depth, self._leaf_criterion())

    @property
    def _steps(self) -> bool:
        """Whether the trees hold gradient boosting's steps, in place of predictions."""
        return "train_score_" in vars(self)

    def _shown(self, tree: int) -> Model:
        n_trees = len(self._model.ensemble.trees)
        if not isinstance(tree, numbers.Integral) or not -n_trees <= tree < n_trees:
            raise ValueError(f"tree must be an integer from 0 to {n_trees - 1}, not {tree!r}.")
        model = self._model.member(tree)
        if not self._steps:
            return model
        return replace(model, outputs=Outputs((step_name(self._model, tree),)))


class OneTreePictures(WithPictures):
    pruning_table: Callable[[], Listing]

    def plot_pruning(self) -> "Picture":
        """The error of each subtree in `pruning_table()` against its leaves, with this tree marked."""
        from hornbeam.export.picture.model_charts import pruning_curve

        model = self._model
        mistakes = "share of mistakes" if model.costs is None else "mean cost"
        error = mistakes if model.outputs.classes else f"mean {self._leaf_criterion()}".replace("_", " ")
        return pruning_curve(self.pruning_table(), model.ensemble.trees[0].n_leaves, error)

    def _leaf_criterion(self) -> str | None:
        return getattr(self, "criterion", None)

    def _curves(self) -> "dict[str, Picture]":
        return {"Error by size of tree": self.plot_pruning()}


class ManyTreePictures(WithPictures):
    _member: Callable[[], OneTreePictures]

    def plot_loss(self) -> "Picture":
        """Boosting's loss after each round, or a forest's out-of-bag error after each tree."""
        if not (curves := self._curves()):
            raise ValueError("The out-of-bag curve needs a fit with oob_score=True.")
        return curves.popitem()[1]

    def _leaf_criterion(self) -> str | None:
        return None if self._steps else self._member()._leaf_criterion()

    def _curves(self) -> "dict[str, Picture]":
        from hornbeam.export.picture.model_charts import loss_curve

        model, fitted = self._model, vars(self)
        if self._steps:
            losses = {"training": fitted["train_score_"], "validation": fitted["validation_score_"]}
            name = f"loss ({fitted['loss_'][0].replace('_', ' ')})"
            return {"Loss by round": loss_curve({k: v for k, v in losses.items() if len(v)}, "rounds", name)}
        if "estimator_errors_" in fitted:
            errors = np.asarray(fitted["estimator_errors_"][: len(model.ensemble.trees)])
            return {
                "Error by round": loss_curve({"": errors}, "rounds", "weighted error of the round's tree")
            }
        if "oob_errors_" in fitted:
            name = "share of mistakes" if model.outputs.classes else "mean squared error"
            return {"Out-of-bag error": loss_curve({"out of bag": fitted["oob_errors_"]}, "trees", name)}
        return {}
