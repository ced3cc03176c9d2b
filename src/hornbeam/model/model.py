"""The fitted model: what it holds, and every question that it answers.

The answers are worked out in the packages above this one, each imported when it is first asked. So scoring
loads no drawing or export code, and nothing here loads scikit-learn.
"""

import numbers
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from hornbeam.data.offsets import read_offset
from hornbeam.data.schema import Schema
from hornbeam.data.table import Table, scoring_table
from hornbeam.data.targets import Outputs, refuse_misaligned
from hornbeam.model.calibration import Calibration
from hornbeam.model.ensemble import Ensemble, Link, first_of_best
from hornbeam.model.given_rows import read_given_rows
from hornbeam.model.history import History, Objective
from hornbeam.model.parts import File
from hornbeam.model.tree import Tree
from hornbeam.runtime.arrays import read_only
from hornbeam.runtime.errors import InputError
from hornbeam.runtime.extras import import_extra

if TYPE_CHECKING:
    from hornbeam.explain.reasons import Explanation
    from hornbeam.explain.report.page import Report
    from hornbeam.explain.rules import Rules
    from hornbeam.explain.segments import Segments
    from hornbeam.explain.shap.explainers import Explainer
    from hornbeam.export.picture.picture import Picture
    from hornbeam.learn.pruning.cost_complexity import Subtrees
    from hornbeam.model.figures import NodeFigures
    from hornbeam.serve.predictor import Predictor

Floats = NDArray[np.float64]


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """Trees, with the columns that they read and what they predict. Any fit makes one, as `estimator.model_`.

    It predicts, explains and exports without scikit-learn. Methods that take `n_jobs` use every core by default.

    Examples
    --------
    >>> model = hb.Model.load("penguins.hb")
    >>> model.predict_proba_one({"island": "Dream", "bill_length_mm": 49.0, ...})
    """

    schema: Schema
    outputs: Outputs
    ensemble: Ensemble
    costs: np.ndarray | None = None
    """The cost of each (true class, predicted class), if mistakes are not all alike."""
    _: KW_ONLY
    objective: Objective | None = None
    grown: Tree | None = None
    """The tree before cross-validation pruned it, so that another of its subtrees can still be chosen."""
    calibration: Calibration | None = None
    """How far off its predictions are, if it has quantiles."""
    history: History = field(default=History())

    # Making, saving and loading.

    @classmethod
    def checked(cls, schema: Schema, outputs: Outputs, ensemble: Ensemble, **parts: Any) -> Self:
        """A model of trees that no learner grew. Raises ValueError, with the reason, unless it is sound."""
        from hornbeam.model.checks import check_model

        model = cls(schema, outputs, ensemble, **parts)
        check_model(model)
        return model

    @classmethod
    def of_tree(cls, schema: Schema, outputs: Outputs, tree: Tree, costs: np.ndarray | None = None) -> Self:
        return cls(schema, outputs, Ensemble.average((tree,)), costs)

    @staticmethod
    def load(file: File) -> "Model":
        """The model in any saved file, given by its path or as a binary file object."""
        from hornbeam.model.file import read_model

        return read_model(file)[0]

    def save(self, file: File, keep_grown: bool = False) -> None:
        """Write the model to a path or a binary file object. An earlier file at the path stays whole if this fails.

        The file holds only the trees in use, unless `keep_grown` adds a single tree as it was before pruning.
        For its intervals, a regressor may also hold some quantiles of its errors and a few small trees.
        """
        from hornbeam.model.file import write_model

        write_model(file, self.for_sharing(keep_grown))

    def for_sharing(self, keep_grown: bool = False) -> "Model":
        """Without what would tell of the training rows and is not needed to predict."""
        from hornbeam.model.sharing import without_unused_categories

        return without_unused_categories(self if keep_grown else self._without_grown())

    def _without_grown(self) -> "Model":
        if self.grown is None:
            return self
        return replace(self, grown=None, history=replace(self.history, subtrees=self.subtrees.figures()))

    def __getstate__(self) -> dict[str, Any]:
        """A pickle is a saved model too."""
        shared = self.for_sharing()
        return {part.name: getattr(shared, part.name) for part in fields(self)}

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self  # It is never changed.

    def __repr__(self) -> str:
        from hornbeam.export.wording import counted, target_name

        trees = self.ensemble.trees
        leaves = counted(sum(tree.n_leaves for tree in trees), "leaf", "leaves")
        return f"<Model of {target_name(self)}: {counted(len(trees), 'tree')}, {leaves}>"

    def _repr_svg_(self) -> str | None:
        """A notebook shows one tree as its picture."""
        return self.plot().svg if self.is_one_tree else None

    # What it holds.

    @property
    def name(self) -> str:
        """The class of the estimator that fitted it, if one did."""
        return self.history.estimator["class"] if self.history.estimator else "Model"

    @property
    def classes_(self) -> Any:
        """The sorted labels. With several outputs, a list of them for each."""
        if not self.outputs.classes:
            raise AttributeError("A model that predicts numbers has no classes_.")
        return one_or_list(list(map(read_only, self.outputs.classes)))

    @property
    def criterion(self) -> str | None:
        """What the trees' impurities measure."""
        return self.objective.name if self.objective and not self.ensemble.steps else None

    @property
    def predicts_counts(self) -> bool:
        """Whether it was fitted to Poisson counts or rates."""
        return self.objective is not None and self.objective.name == "poisson"

    @property
    def is_one_tree(self) -> bool:
        """Whether it is a single tree, and not an ensemble, which may happen to have only one."""
        return len(self.ensemble.trees) == 1 and self.ensemble.is_average and self.history.seeds is None

    @property
    def quantile_levels(self) -> tuple[float, ...]:
        """If its outputs are several quantiles of one target, which."""
        return self.objective.parameters if self.objective and self.ensemble.link is Link.SORTED else ()

    @cached_property
    def used_columns(self) -> list[int]:
        used = np.zeros(len(self.schema.columns), bool)
        for tree in self.ensemble.trees:
            tree.mark_columns(used)
            if used.all():
                break
        return np.flatnonzero(used).tolist()

    @cached_property
    def needed_columns(self) -> list[int]:
        """Those that the trees use, and those that the width of its intervals depends on."""
        return sorted({*self.used_columns, *(self.calibration.columns.tolist() if self.calibration else ())})

    @cached_property
    def figures(self) -> "NodeFigures":
        """Of a one-tree model: the training rows at each node, beside what it predicts."""
        from hornbeam.model.figures import NodeFigures

        return NodeFigures(self)

    @property
    def feature_importances_(self) -> Floats:
        """Each column's share of what the splits gain."""
        return self.ensemble.importances(len(self.schema.columns))

    def member(self, index: int) -> "Model":
        """One tree as a model of its own. A gradient-boosted tree predicts its step."""
        tree = self.ensemble.trees[index]
        alone = Ensemble.average((tree if tree.samples is None else replace(tree, samples=None),))
        if self.ensemble.steps:
            from hornbeam.export.wording import step_names

            return Model(self.schema, Outputs(step_names(self, index)), alone)
        return Model(
            self.schema,
            self.outputs,
            alone,
            self.costs,
            objective=self.objective,
            history=History(event=self.history.event),
        )

    def _chosen(self, tree: int, event: Any) -> "Model":
        n_trees = len(self.ensemble.trees)
        if not isinstance(tree, numbers.Integral) or not -n_trees <= tree < n_trees:
            raise ValueError(f"tree must be an integer from 0 to {n_trees - 1}, not {tree!r}.")
        return self.with_event(event).member(tree)

    def with_event(self, event: Any) -> "Model":
        """A copy whose text, pictures, segments and report give the rate of this class. It is saved with it."""
        from hornbeam.model.figures import find_event

        if event is None:
            return self
        return replace(self, history=replace(self.history, event=find_event(self, event)))

    def first_rounds(self, n_rounds: int) -> "Model":
        """A gradient-boosted model as it was after so many rounds."""
        ensemble = self.ensemble
        if not ensemble.steps:
            raise ValueError("Only gradient boosting can be cut back to its first rounds.")
        if not isinstance(n_rounds, numbers.Integral) or not 1 <= n_rounds <= ensemble.n_rounds:
            raise ValueError(f"n_rounds must be an integer from 1 to {ensemble.n_rounds}, not {n_rounds!r}.")
        kept = slice(len(ensemble.trees) // ensemble.n_rounds * n_rounds)
        return replace(
            self, ensemble=replace(ensemble, trees=ensemble.trees[kept], weights=ensemble.weights[kept])
        )

    def with_tree(self, tree: Tree) -> "Model":
        """A one-tree model with another tree in its place."""
        return replace(self, ensemble=Ensemble.average((tree,)))

    def pruned(self, mask: np.ndarray) -> "Model":
        """A one-tree model with the marked nodes made leaves."""
        return self.with_tree(self.ensemble.trees[0].collapse(mask))

    @cached_property
    def subtrees(self) -> "Subtrees":
        """Of a one-tree model: the nested subtrees of its tree, as that was grown if the model still has it."""
        from hornbeam.learn.pruning.cost_complexity import Subtrees

        return Subtrees(self.with_tree(self.grown or self.ensemble.trees[0]))

    # From values, which are (rows, slots) probabilities or numbers, to predictions.

    def as_votes(self, values: np.ndarray) -> np.ndarray:
        """Probabilities as a 1 for each output's most probable class, and 0 for the others."""
        parts = self.outputs.split(values)
        return np.hstack([np.arange(part.shape[1]) == first_of_best(part)[:, None] for part in parts]) * 1.0

    def choose(self, probabilities: np.ndarray) -> np.ndarray:
        """The class to predict from one output's probabilities: the cheapest, and of equals the first."""
        return first_of_best(probabilities if self.costs is None else -(probabilities @ self.costs))

    def chosen_slots(self, values: np.ndarray) -> np.ndarray:
        """(rows, outputs): the slot of the class that each output predicts."""
        parts = zip(self.outputs.split(values), self.outputs.first_slots, strict=False)
        return np.column_stack([self.choose(probabilities) + first for probabilities, first in parts])

    def decide(self, values: np.ndarray) -> np.ndarray:
        """Labels or numbers, with a column for each of several outputs."""
        if not self.outputs.classes:
            return values[:, 0] if values.shape[1] == 1 else values
        if len(self.outputs.classes) == 1:
            return self.outputs.classes[0].take(self.choose(values))
        parts = zip(self.outputs.classes, self.outputs.split(values), strict=True)
        labels = [classes.take(self.choose(probabilities)) for classes, probabilities in parts]
        alike = len({column.dtype.kind for column in labels}) == 1
        return np.stack(labels, axis=1, dtype=None if alike else object)

    def as_shown(self, scores: np.ndarray) -> Any:
        """Amounts whose last axis is the ensemble's scores, in the form of `decision_function` or the prediction."""
        n_scores = scores.shape[-1]
        if self.ensemble.votes and self.ensemble.link is Link.SOFTMAX:  # SAMME's own scale.
            scores = scores / self.ensemble.sharpness
            return (scores[..., 1] - scores[..., 0])[()] if n_scores == 2 else scores * (n_scores - 1)
        if n_scores == 1 and (self.ensemble.steps or not self.outputs.classes):
            return scores[..., 0][()]
        return one_or_list(self.outputs.split(scores)) if self.outputs.classes else scores

    # Predicting.

    @cached_property
    def predictor(self) -> "Predictor":
        from hornbeam.serve.predictor import Predictor

        return Predictor(self)

    def read(self, X: Any, n_jobs: int | None = None) -> Table:
        """X as the numbers that the trees compare. Any method takes the result in place of X."""
        if isinstance(X, Table):
            return X
        return scoring_table(X, self.schema, self.needed_columns, n_jobs, self.name)

    def predict(self, X: Any, *, offset: Any = None, n_jobs: int | None = None) -> NDArray[Any]:
        """The label or number for each row of X. A table's columns are matched by name."""
        if offset is not None:
            return self.decide(self._values(X, offset, n_jobs))
        return self.predictor.predict(self.read(X, n_jobs), n_jobs)

    def predict_proba(self, X: Any, *, offset: Any = None, n_jobs: int | None = None) -> Floats:
        """Each class's probability for each row, in the order of `classes_`. Several outputs give a list."""
        self._require_classes()
        return one_or_list(self.outputs.split(self._values(X, offset, n_jobs)))

    def _values(self, X: Any, offset: Any, n_jobs: int | None) -> np.ndarray:
        if offset is None:
            return self.predictor.values(self.read(X, n_jobs), n_jobs)
        return self.ensemble.link.apply(self._scores(X, offset, n_jobs))

    def _scores(self, X: Any, offset: Any, n_jobs: int | None) -> np.ndarray:
        scores = self.predictor.scores(self.read(X, n_jobs), n_jobs)
        if offset is None:
            return scores
        if not self.ensemble.steps:
            raise ValueError("Only gradient boosting takes an offset.")
        refuse_misaligned(X, offset=offset)
        return scores + read_offset(offset, *scores.shape)

    def predict_one(self, row: Any) -> Any:
        """The prediction for one row, given as a dict or a sequence, with the least overhead."""
        return self.predictor.predict_one(row)

    def predict_proba_one(self, row: Any) -> dict[Any, float]:
        """Each class's probability for one row, as a dict by class. Several outputs give a list."""
        self._require_classes()
        values = iter(self.predictor.values_of_one(row))
        return one_or_list([dict(zip(labels, values, strict=False)) for labels in self.predictor.labels])

    def _require_classes(self) -> None:
        if not self.outputs.classes:
            raise ValueError("This model predicts numbers, so it has no probabilities. Use predict.")

    def decision_function(self, X: Any, *, offset: Any = None, n_jobs: int | None = None) -> Floats:
        """A score for each row and class. With two classes, one score: above zero for the second."""
        return self.as_shown(self._scores(X, offset, n_jobs))

    def predict_quantiles(self, X: Any, q: Any, *, n_jobs: int | None = None) -> Floats:
        """Quantiles of the target for each row: (rows, len(q)), or (rows,) if `q` is one number."""
        from hornbeam.serve.quantiles import predict_quantiles

        return predict_quantiles(self, self.read(X, n_jobs), q, n_jobs)

    def predict_interval(self, X: Any, coverage: float = 0.9, *, n_jobs: int | None = None) -> Floats:
        """(rows, 2): the central interval that is estimated to hold a row's target with this probability."""
        if not 0 < coverage < 1:
            raise ValueError(f"coverage must lie between 0 and 1, not {coverage!r}.")
        return self.predict_quantiles(X, [(1 - coverage) / 2, (1 + coverage) / 2], n_jobs=n_jobs)

    def apply(self, X: Any, *, n_jobs: int | None = None) -> NDArray[np.intp]:
        """(rows, trees): the id of the node that each row ends in."""
        leaves = self.predictor.leaves(self.read(X, n_jobs), n_jobs)
        for index, tree in enumerate(self.ensemble.trees):
            leaves[:, index] = tree.ids.take(leaves[:, index])
        return leaves

    # Explaining.

    @cached_property
    def explainer(self) -> "Explainer":
        from hornbeam.explain.shap.explainers import make_explainer

        return make_explainer(self)

    def shap_values(self, X: Any, *, n_jobs: int | None = None) -> Floats:
        """Exact SHAP values: (rows, columns), with a last axis for classes or outputs if the prediction has one.

        With `expected_value_` they add up to the score before any link: `decision_function` where there is one,
        else `predict_proba` or `predict`, or the logarithm of a boosted rate.
        """
        return self.as_shown(self.explainer.values(self.read(X, n_jobs), n_jobs))

    def shap_interaction_values(self, X: Any, *, n_jobs: int | None = None) -> Floats:
        """Exact SHAP interactions: (rows, columns, columns), with a last axis where `shap_values` has one.

        Each pair's interaction is split between its two cells, and a sum over either axis gives `shap_values`.
        """
        from hornbeam.explain.shap.explainers import interaction_values

        return self.as_shown(interaction_values(self.explainer, self.read(X, n_jobs), n_jobs))

    def shap_explanation(self, X: Any, *, n_jobs: int | None = None) -> Any:
        """The SHAP values as a `shap.Explanation`, which shap's plots accept. It needs the shap package."""
        from hornbeam.explain.shap.explanation import make_explanation

        return make_explanation(self, X, n_jobs)

    @property
    def expected_value_(self) -> Any:
        """The mean prediction over the training rows, from which SHAP values start."""
        return self.as_shown(self.explainer.expected.copy())

    def explain(self, row: Any, top: int = 8) -> "Explanation":
        """Why this row gets its prediction: a tree's conditions, or an ensemble's `top` contributions.

        The row is a dict, a sequence, a pandas Series, or a table of one row.
        """
        from hornbeam.explain.reasons import explain
        from hornbeam.explain.row import Row

        return explain(self, Row.read(row, self), top)

    def rules(self, *, complete: bool = False, event: Any = None, tree: int = 0) -> "Rules":
        """One if-then rule for each leaf, with its rows, rate and lift. `table()` gives them as rows.

        With `complete=True` each condition also says where missing values and unseen categories go. The `event`
        is the class whose rate is given: of two, by default the rarer.
        """
        from hornbeam.explain.rules import Rules

        return Rules(self._chosen(tree, event), complete)

    def segments(
        self, X: Any = None, y: Any = None, *, event: Any = None, exposure: Any = None
    ) -> "Segments":
        """A Polars table of a single tree's leaves, by falling rate, with 95% intervals, lift and running gains.

        Parameters
        ----------
        X, y : optional
            New rows. Their figures stand beside the training rows', and segments that have shifted are marked.
        event : optional
            The class whose rate is counted: by default the rarest.
        exposure : optional
            That of the new rows, for a tree of rates.
        """
        from hornbeam.explain.segments import find_segments

        if not self.is_one_tree:
            raise ValueError("Segments are the leaves of a single tree, but this model is an ensemble.")
        return find_segments(self.with_event(event), read_given_rows(self, X, y, exposure))

    def to_text(self, max_depth: int | None = None, *, event: Any = None, tree: int = 0) -> str:
        """The tree as indented text, down to `max_depth` if given."""
        from hornbeam.export.text import to_text

        return to_text(self._chosen(tree, event), max_depth)

    def plot(
        self,
        X: Any = None,
        y: Any = None,
        *,
        exposure: Any = None,
        event: Any = None,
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
        X, y, exposure : optional
            With X, each split has a chart of these rows; with y, of their target too.
        event : optional
            The class whose rate shades the nodes: of two, by default the rarer.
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

        shown = self._chosen(tree, event)
        given = read_given_rows(self, X, y, exposure)
        if given and self.ensemble.steps:  # Such a tree does not predict y.
            given = given._replace(y=None)
        if title is None and (n_trees := len(self.ensemble.trees)) > 1:
            title = f"Tree {tree % n_trees} of {n_trees:,}"
        highlight = None if row is None else Row.read(row, self).highlight(shown)
        return draw_tree(
            shown,
            given,
            highlight,
            max_depth=max_depth,
            max_branches=max_branches,
            digits=digits,
            title=title,
        )

    def plot_gains(
        self, X: Any = None, y: Any = None, *, event: Any = None, exposure: Any = None
    ) -> "Picture":
        """The share of events caught against the share of rows taken. A single tree adds its training rows."""
        from hornbeam.explain.event_charts import plot_gains

        return plot_gains(self.with_event(event), read_given_rows(self, X, y, exposure))

    def plot_calibration(self, X: Any, y: Any, *, event: Any = None, exposure: Any = None) -> "Picture":
        """The event's rate in these rows against the rate that is predicted for them."""
        from hornbeam.explain.event_charts import plot_calibration

        return plot_calibration(self.with_event(event), read_given_rows(self, X, y, exposure))

    def plot_importances(self, top: int = 20, *, out_of_bag: bool = False) -> "Picture":
        """Bars of the largest `feature_importances_` or, where they were measured, `oob_importances_`."""
        from hornbeam.export.picture.model_charts import importance_bars

        amounts = self.history.oob_importances if out_of_bag else self.feature_importances_
        if amounts is None:
            raise InputError(
                "Out-of-bag importances need a forest or bagging fitted with {oob_importance=}.",
                oob_importance=True,
            )
        return importance_bars(self.schema.names, np.nan_to_num(amounts), top, out_of_bag)

    def report(
        self,
        X: Any = None,
        y: Any = None,
        *,
        exposure: Any = None,
        event: Any = None,
        title: str | None = None,
        n_jobs: int | None = None,
    ) -> "Report":
        """One HTML page that needs no network. Give it rows that the model was not fitted on.

        Without y it has no metrics, and without X no partial dependence either.
        """
        from hornbeam.explain.report.page import write_report

        return write_report(self.with_event(event), read_given_rows(self, X, y, exposure), title, n_jobs)

    # Exporting. Each export predicts as the model does, or raises ValueError and says why it cannot.

    def to_sql(
        self,
        table: str | Sequence[str],
        dialect: str = "duckdb",
        *,
        keep: str | Sequence[str] = (),
        probabilities: bool = True,
        segment: bool = False,
    ) -> str:
        """One query that scores each row of a table with the raw columns.

        Parameters
        ----------
        table : str or list of str
            A table or view. A name with its schema is a list, such as `["sales", "orders"]`.
        dialect : str
            "duckdb", "sqlite", "postgresql" or "mysql". With sqlglot installed, also "athena", "bigquery",
            "databricks", "presto", "snowflake", "spark" or "trino".
        keep : str or list of str
            Columns to copy through, such as the table's key. They come before the column `prediction`.
        probabilities : bool
            Whether a classifier also gives a column `probability_<class>` for each class.
        segment : bool
            Whether a single tree also gives the column `segment`: the leaf's number, as `apply` gives it.
        """
        from hornbeam.export.sql.query import to_sql

        return to_sql(self, table, dialect, keep, probabilities, segment)

    def to_xlsx(
        self, file: File, X: Any = None, y: Any = None, *, event: Any = None, exposure: Any = None
    ) -> None:
        """Write a single tree as a workbook: its `segments` on these rows, and a sheet whose formulas score a row.

        `file` is a path or a binary file object. It needs the `xlsx` extra.
        """
        import_extra("xlsxwriter", "xlsx", "Writing a workbook")
        from hornbeam.export.xlsx.workbook import write_workbook

        model = self.with_event(event)
        write_workbook(file, model, model.segments(X, y, exposure=exposure))

    def to_onnx(self) -> Any:
        """An `onnx.ModelProto` in double precision, whose first output is the prediction.

        Fitted on a table, it has one `[n, 1]` input for each column, and otherwise one matrix `X`. Empty text and
        NaN are missing, and times are microseconds. It needs the `onnx` extra.
        """
        from hornbeam.export.onnx.model import to_onnx

        return to_onnx(self)

    def to_python(self) -> str:
        """The source of a module with `predict(row)` and `predict_proba(row)`, on the standard library alone."""
        from hornbeam.export.python.module import to_python

        return to_python(self)

    def to_json(self) -> str:
        """The whole model as JSON, for other programs to read. Use `save` for a file that Hornbeam loads."""
        from hornbeam.export.json import to_json

        return to_json(self.for_sharing())

    def to_dot(self, max_depth: int | None = None, *, event: Any = None, tree: int = 0) -> str:
        """The tree in Graphviz's DOT language, down to `max_depth` if given."""
        from hornbeam.export.dot import to_dot

        return to_dot(self._chosen(tree, event), max_depth)

    def to_sklearn(self, X: Any = None) -> Any:
        """A tree or an average of trees, on numeric columns, as a fitted scikit-learn estimator.

        scikit-learn rounds its input to float32. Given X, this checks that no row of it changes its leaf by that.
        Without X it warns, if the model splits on fractional numbers.
        """
        from hornbeam.export.sklearn import to_sklearn

        return to_sklearn(self, None if X is None else self.read(X), self.criterion)


def one_or_list(by_output: list[Any]) -> Any:
    return by_output[0] if len(by_output) == 1 else by_output
