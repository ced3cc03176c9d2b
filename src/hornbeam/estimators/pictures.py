"""Pictures, charts and the report, for every estimator. Each is imported when it is first used."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from hornbeam.data.table import Table
from hornbeam.data.targets import read_targets
from hornbeam.estimators.explanations import WithExplanations
from hornbeam.export.listing import Listing
from hornbeam.export.wording import target_name

if TYPE_CHECKING:
    from hornbeam.explain.report.page import Report
    from hornbeam.export.picture.picture import Picture


class Course(NamedTuple):
    """How an ensemble's error went as it grew."""

    title: str
    steps: str
    measure: str
    curves: dict[str, np.ndarray]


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

    def to_dot(self, max_depth: int | None = None, *, tree: int = 0) -> str:
        """The tree in Graphviz's DOT language, down to `max_depth` if given."""
        from hornbeam.export.dot import to_dot

        return to_dot(self._shown(tree), max_depth, self._leaf_criterion())

    def plot_importances(self, top: int = 20, *, out_of_bag: bool = False) -> "Picture":
        """Bars of the largest `feature_importances_`, or of a forest's `oob_importances_`."""
        from hornbeam.export.picture.model_charts import importance_bars

        names = self._model.schema.names
        if out_of_bag and "oob_importances_" not in vars(self):
            raise ValueError(
                "Out-of-bag importances need a forest or bagging fitted with oob_importance=True."
            )
        amounts = vars(self)["oob_importances_"] if out_of_bag else self.feature_importances_
        return importance_bars(names, np.nan_to_num(amounts), top, out_of_bag)

    def report(self, X: Any = None, y: Any = None, *, title: str | None = None) -> "Report":
        """One HTML page that needs no network. Give it rows that the model was not fitted on.

        Without y it has no metrics, and without X no partial dependence either.
        """
        from hornbeam.explain.report.origin import find_origin
        from hornbeam.explain.report.page import Findings, write_report
        from hornbeam.explain.report.performance import assess

        model, (table, truth) = self._model, self._read_shown(X, y)
        performances = []
        if table and truth is not None:
            performances = list(assess(model, self._predictor().values(table, self.n_jobs), truth))
        found = Findings(
            title=title or f"A model of {target_name(model)}",
            kind=type(self).__name__,
            first_tree=self._shown(0),
            criterion=self._leaf_criterion(),
            importances=self.feature_importances_,
            curves=self._curves(),
            table=table,
            origin=find_origin(model, table, self._first_sample(table.n_rows)) if table else None,
            performances=performances,
        )
        return write_report(model, found)

    def _read_shown(self, X: Any, y: Any) -> tuple[Table | None, np.ndarray | None]:
        """Optional rows, and their (rows, outputs) numbers or class slots. An unknown class is -1."""
        if X is None:
            if y is not None:
                raise ValueError("y was given without X.")
            return None, None
        table, outputs = X if isinstance(X, Table) else self._read(X), self._model.outputs
        if not table.n_rows:
            raise ValueError("X has no rows.")
        if y is None:
            return table, None
        return table, read_targets(y, None, table.n_rows, bool(outputs.classes)).under(outputs).y

    def _leaf_criterion(self) -> str | None:
        """What the trees' impurities measure."""
        raise NotImplementedError

    def _curves(self) -> "dict[str, Picture]":
        """The report's charts of how the fit went, by title."""
        raise NotImplementedError

    def _first_sample(self, n_rows: int) -> np.ndarray | None:
        """The rows drawn for the first tree, if they were drawn from a table of this length."""
        drawn = vars(self).get("sampling_", {}).get("n_rows") == n_rows
        return self.estimators_samples_[0] if drawn else None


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

        course = self._course()
        return {course.title: loss_curve(course.curves, course.steps, course.measure)} if course else {}

    def _course(self) -> Course | None:
        model, fitted = self._model, vars(self)
        if self._steps:
            losses = {"training loss": fitted["train_score_"], "validation loss": fitted["validation_score_"]}
            measure = f"loss ({fitted['loss_'][0].replace('_', ' ')})"
            return Course("Loss by round", "rounds", measure, {k: v for k, v in losses.items() if len(v)})
        if "estimator_errors_" in fitted:
            errors = np.asarray(fitted["estimator_errors_"][: len(model.ensemble.trees)])
            measure = "weighted error of the round's tree"
            return Course("Error by round", "rounds", measure, {measure: errors})
        if "oob_errors_" in fitted:
            measure = "out-of-bag " + ("share of mistakes" if model.outputs.classes else "mean squared error")
            return Course("Out-of-bag error", "trees", measure, {measure: fitted["oob_errors_"]})
        return None
