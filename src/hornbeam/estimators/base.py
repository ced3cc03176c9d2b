"""What every estimator does: it checks its parameters, has `learn` fit a `Model`, and hands it every question."""

import functools
import inspect
import warnings
from collections.abc import Callable
from typing import Any, ClassVar, Concatenate, ParamSpec, Self, TypeVar

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import DataConversionWarning, NotFittedError
from sklearn.utils import Tags, check_random_state

from hornbeam.data.alignment import refuse_misaligned
from hornbeam.data.table import Table
from hornbeam.data.targets import Targets, one_or_list
from hornbeam.estimators.saving import build, describe
from hornbeam.learn.constant import explain_constant
from hornbeam.learn.plan import FitPlan
from hornbeam.learn.scoring import score_predictions, score_rates
from hornbeam.learn.settings import Settings
from hornbeam.model.file import write_model
from hornbeam.model.given_rows import read_given_exposure
from hornbeam.model.model import Model
from hornbeam.model.parts import File
from hornbeam.parameters.declare import check_parameters, declarations, unknown_parameter
from hornbeam.runtime.arrays import Floats, read_only
from hornbeam.runtime.errors import warn_caller

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def asks(
    method: Callable[Concatenate[Model, Arguments], Result], *hidden: str
) -> Callable[Concatenate["Estimator", Arguments], Result]:
    """A method of `Model` as an estimator's, on the estimator's threads, and shown without `hidden` options."""
    signature = inspect.signature(method)
    threaded = "n_jobs" in signature.parameters

    @functools.wraps(method)
    def ask(self: "Estimator", /, *arguments: Arguments.args, **options: Arguments.kwargs) -> Result:
        if threaded:
            options.setdefault("n_jobs", self.n_jobs)
        return method(self.model_, *arguments, **options)

    shown = [parameter for name, parameter in signature.parameters.items() if name not in ("n_jobs", *hidden)]
    vars(ask)["__signature__"] = signature.replace(parameters=shown)
    return ask


class Estimator(BaseEstimator):
    """Its state is its parameters and, once it is fitted, `model_`. All fitted attributes follow from that."""

    categorical_features: Any
    ordered_features: Any
    random_state: Any
    n_jobs: int | None
    _takes_several_outputs: ClassVar[bool] = True

    # Fitting.

    def fit_plan(self) -> FitPlan[Any]:
        """The checked parameters, as the learners take them. With `set_model`, this lets other code do the fit."""
        check_parameters(self)
        return self._plan()

    def set_model(self, model: Model) -> Self:
        """Take a model that was fitted by `fit_plan`, in place of any earlier one."""
        self.model_ = model.with_history(estimator=describe(self))
        return self

    def set_params(self, **params: Any) -> Self:
        """Change parameters, for the next fit. One of a tree inside is named like `estimator__max_depth`."""
        known = self._get_param_names()
        for name in params:
            if name.partition("__")[0] not in known:
                raise ValueError(f"Invalid parameter: {unknown_parameter(type(self).__name__, name, known)}")
        return super().set_params(**params)

    def _plan(self) -> FitPlan[Any]:
        return FitPlan(
            self._settings(),
            self._seed(),
            classify=isinstance(self, Classifier),
            categorical_features=self.categorical_features,
            class_weight=getattr(self, "class_weight", None),
            ordered_features=self.ordered_features,
        )

    def _settings(self) -> Settings:
        raise NotImplementedError

    def _fill(self, kind: type[Result], **given: Any) -> Result:
        """Settings whose other fields are the parameters of the same names."""
        group: type = type(self)
        shared = declarations(group).keys() & vars(kind)["__dataclass_fields__"].keys()
        return kind(**{name: getattr(self, name) for name in shared} | given)

    def _seed(self) -> int:
        if isinstance(self.random_state, int | np.integer):
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(2**31 - 1))

    def _begin(
        self, X: Any, y: Any, sample_weight: Any, exposure: Any = None
    ) -> tuple[Table, Targets, FitPlan[Any]]:
        plan = self.fit_plan()
        table, targets = plan.read(X, y, sample_weight, exposure)
        if not self._takes_several_outputs:
            if (n_outputs := len(targets.outputs.names)) > 1:
                name = type(self).__name__
                raise ValueError(
                    f"y has {n_outputs} columns, but {name} predicts one. CART and forests take several."
                )
            if isinstance(y, np.ndarray) and y.ndim == 2:  # scikit-learn's convention, in its words.
                message = (
                    "A column-vector y was passed when a 1d array was expected. It is read as one column."
                )
                warnings.warn(message, DataConversionWarning, stacklevel=3)
        return table, targets, plan

    def _finish(self, model: Model, table: Table, targets: Targets, plan: FitPlan[Any]) -> Self:
        self.set_model(model)
        if warning := explain_constant(model, plan.settings, table, targets):
            warn_caller(warning)
        return self

    # Questions for the model.

    @functools.cached_property
    def model_(self) -> Model:
        """The fitted `hornbeam.Model`, from which all other fitted attributes follow."""
        # A fit sets the attribute, which then hides this.
        raise NotFittedError(f"This {type(self).__name__} is not fitted yet: call `fit` first.")

    predict = asks(Model.predict, "offset")
    predict_one = asks(Model.predict_one)
    shap_values = asks(Model.shap_values)
    shap_interaction_values = asks(Model.shap_interaction_values)
    shap_explanation = asks(Model.shap_explanation)
    explain = asks(Model.explain)
    rules = asks(Model.rules)
    plot = asks(Model.plot)
    plot_gains = asks(Model.plot_gains)
    plot_calibration = asks(Model.plot_calibration)
    plot_importances = asks(Model.plot_importances)
    report = asks(Model.report)
    to_sql = asks(Model.to_sql)
    to_onnx = asks(Model.to_onnx)
    to_python = asks(Model.to_python)
    to_json = asks(Model.to_json)
    to_dot = asks(Model.to_dot)
    to_sklearn = asks(Model.to_sklearn)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of rows that are predicted rightly."""
        refuse_misaligned(X, y=y, sample_weight=sample_weight)
        return self._score_predictions(self.predict(X), y, sample_weight)

    def _score_predictions(self, predicted: np.ndarray, y: Any, sample_weight: Any) -> float:
        return score_predictions(self.model_.outputs, predicted, y, sample_weight)

    @functools.wraps(Model.save, assigned=["__doc__"])
    def save(self, file: File, keep_grown: bool = False) -> None:
        write_model(file, self.model_.for_sharing(keep_grown), describe(self))

    # Fitted attributes.

    @property
    def n_features_in_(self) -> int:
        """The number of columns of X."""
        return len(self.model_.schema.columns)

    @property
    def feature_names_in_(self) -> np.ndarray:
        """The columns' names, if X had them."""
        if not self.model_.schema.named:
            raise AttributeError("feature_names_in_ exists only after fitting on a table with column names.")
        return read_only(np.array(self.model_.schema.names, object))

    @property
    def n_outputs_(self) -> int:
        """The number of columns of y."""
        return len(self.model_.outputs.names)

    @property
    def feature_importances_(self) -> Floats:
        """Each column's share of what the splits gain."""
        return self.model_.feature_importances_

    @property
    def expected_value_(self) -> Any:
        """The mean prediction over the training rows, from which SHAP values start."""
        return self.model_.expected_value_

    def _recorded(self, field: str, needs: str) -> Any:
        """A field of the model's history."""
        if (value := getattr(self.model_.history, field)) is None:
            raise AttributeError(f"This {type(self).__name__} has no such figure: it needs {needs}.")
        return read_only(value) if isinstance(value, np.ndarray) else value

    def _as_fitted(self) -> Self:
        """An unfitted copy with the parameters of the fit, whatever has been set since."""
        return build(self._recorded("estimator", "a fit of its own"))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        tags.target_tags.multi_output = self._takes_several_outputs
        return tags


class Classifier(ClassifierMixin, Estimator):
    score = Estimator.score
    predict_proba = asks(Model.predict_proba, "offset")
    predict_proba_one = asks(Model.predict_proba_one)

    def predict_log_proba(self, X: Any) -> Floats:
        """The logarithm of `predict_proba`."""
        probabilities = self.predict_proba(X)
        with np.errstate(divide="ignore"):
            return one_or_list(list(map(np.log, probabilities if self.n_outputs_ > 1 else [probabilities])))

    @property
    def classes_(self) -> Any:
        """The sorted labels. With several outputs, a list of them for each."""
        return self.model_.classes_

    @property
    def n_classes_(self) -> Any:
        """The number of labels."""
        return one_or_list([len(labels) for labels in self.model_.outputs.classes])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = self._takes_several_outputs
        return tags


class Regressor(RegressorMixin, Estimator):
    def score(self, X: Any, y: Any, sample_weight: Any = None, *, exposure: Any = None) -> float:
        """R squared or, for counts with an `exposure`, the share of a constant rate's deviance that it removes."""
        refuse_misaligned(X, y=y, sample_weight=sample_weight, exposure=exposure)
        return self._score_amounts(self.predict(X), y, sample_weight, exposure)

    def _score_amounts(self, predicted: np.ndarray, y: Any, sample_weight: Any, exposure: Any) -> float:
        if (amounts := read_given_exposure(self.model_, exposure, len(predicted))) is not None:
            return score_rates(predicted, y, sample_weight, amounts)
        return self._score_predictions(predicted, y, sample_weight)
