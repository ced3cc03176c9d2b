"""The fitted model: what it holds, and every question that it answers.

The answers are worked out in the packages above this one, each imported when it is first asked. So scoring
loads no drawing or export code, and nothing here loads scikit-learn.
"""

import numbers
from dataclasses import KW_ONLY, dataclass, field, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from hornbeam.data.schema import Schema
from hornbeam.data.table import Table, scoring_table
from hornbeam.data.targets import Outputs, one_or_list
from hornbeam.model import explaining, exporting, predicting
from hornbeam.model.arguments import check_count
from hornbeam.model.calibration import Calibration
from hornbeam.model.ensemble import Ensemble, Link, first_of_best
from hornbeam.model.history import History, Objective
from hornbeam.model.parts import File
from hornbeam.model.tree import Tree
from hornbeam.runtime.arrays import Floats, read_only

if TYPE_CHECKING:
    from hornbeam.explain.shap.explainer import Explainer
    from hornbeam.learn.pruning.cost_complexity import Subtrees
    from hornbeam.model.figures import NodeFigures
    from hornbeam.serve.predictor import Predictor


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
        return replace(self, grown=None).with_history(subtrees=self.subtrees.figures())

    def __getstate__(self) -> dict[str, Any]:
        """A pickle is a saved model too."""
        shared = self.for_sharing()
        return {part.name: getattr(shared, part.name) for part in fields(self)}

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self  # It is never changed.

    def __repr__(self) -> str:
        from hornbeam.export.wording import size_in_words, target_name

        return f"<Model of {target_name(self)}: {size_in_words(self)}>"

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

    @cached_property
    def fitted_with_offset(self) -> bool:
        """Whether its own scores are only part of a prediction, to which each row adds its offset."""
        return self.objective is not None and self.objective.with_offset

    @property
    def is_one_tree(self) -> bool:
        """Whether it is a single tree, and not an ensemble, which may happen to have only one."""
        return self.ensemble.is_lone_tree and self.history.seeds is None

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

    def chosen_tree(self, tree: int, event: Any) -> "Model":
        """`member`, for the `tree` and `event` that a user gave."""
        n_trees = len(self.ensemble.trees)
        if not isinstance(tree, numbers.Integral) or not -n_trees <= tree < n_trees:
            raise ValueError(f"tree must be an integer from 0 to {n_trees - 1}, not {tree!r}.")
        return self.with_event(event).member(tree)

    def with_event(self, event: Any) -> "Model":
        """A copy whose text, pictures, segments and report give the rate of this class. It is saved with it."""
        from hornbeam.model.figures import find_event

        return self if event is None else self.with_history(event=find_event(self, event))

    def with_history(self, **changes: Any) -> "Model":
        """A copy in which these fields of its `History` are set."""
        return replace(self, history=History(**vars(self.history) | changes))

    def first_rounds(self, n_rounds: int) -> "Model":
        """A gradient-boosted model as it was after so many rounds."""
        ensemble = self.ensemble
        if not ensemble.steps:
            raise ValueError("Only gradient boosting can be cut back to its first rounds.")
        check_count("n_rounds", n_rounds, 1, ensemble.n_rounds)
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

    predict = predicting.predict
    predict_proba = predicting.predict_proba
    predict_values = predicting.predict_values
    read_offset = predicting.read_given_offset
    offset_or_zero = predicting.offset_or_zero
    predict_one = predicting.predict_one
    predict_proba_one = predicting.predict_proba_one
    decision_function = predicting.decision_function
    predict_quantiles = predicting.predict_quantiles
    predict_interval = predicting.predict_interval
    apply = predicting.apply

    @cached_property
    def predictor(self) -> "Predictor":
        from hornbeam.serve.predictor import Predictor

        return Predictor(self)

    def read(self, X: Any, n_jobs: int | None = None) -> Table:
        """X as the numbers that the trees compare. Any method takes the result in place of X."""
        if isinstance(X, Table):
            return X
        return scoring_table(X, self.schema, self.needed_columns, n_jobs, self.name)

    # Explaining.

    shap_values = explaining.shap_values
    shap_interaction_values = explaining.shap_interaction_values
    shap_explanation = explaining.shap_explanation
    explain = explaining.explain
    rules = explaining.rules
    segments = explaining.segments
    to_text = explaining.to_text
    plot = explaining.plot
    plot_gains = explaining.plot_gains
    plot_calibration = explaining.plot_calibration
    plot_importances = explaining.plot_importances
    report = explaining.report

    @cached_property
    def explainer(self) -> "Explainer":
        from hornbeam.explain.shap.choice import make_explainer

        return make_explainer(self)

    @property
    def expected_value_(self) -> Any:
        """The mean prediction over the training rows, from which SHAP values start."""
        return self.as_shown(self.explainer.expected.copy())

    # Exporting.

    to_sql = exporting.to_sql
    to_xlsx = exporting.to_xlsx
    to_onnx = exporting.to_onnx
    to_python = exporting.to_python
    to_json = exporting.to_json
    to_dot = exporting.to_dot
    to_sklearn = exporting.to_sklearn
