"""What every estimator does with its fitted model."""

import os
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags, check_random_state

from hornbeam.data.table import Table, training_table
from hornbeam.data.targets import Targets, read_targets
from hornbeam.estimators.exports import WithExports
from hornbeam.estimators.saving import save
from hornbeam.model.ensemble import Model
from hornbeam.parameters.declare import check_parameters
from hornbeam.serve.predictor import Predictor


class Estimator(WithExports, BaseEstimator):
    """Holds a `Model` in `model_`, from which all fitted attributes follow."""

    model_: Model
    categorical_features: Any
    random_state: Any
    n_jobs: int | None

    def predict(self, X: Any) -> np.ndarray:
        """The label or number for each row of X. A table's columns are matched by name."""
        return self._predictor().predict(self._read(X), self.n_jobs)

    def predict_one(self, row: Any) -> Any:
        """The prediction for one row, given as a dict or a sequence, with the least overhead."""
        return self._predictor().predict_one(row)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of rows that a classifier gets right, or a regressor's R squared."""
        return self._score_predictions(self.predict(X), y, sample_weight)

    def _score_predictions(self, predicted: np.ndarray, y: Any, sample_weight: Any) -> float:
        outputs = self._model.outputs
        truth = read_targets(y, sample_weight, len(predicted), bool(outputs.classes))
        if not outputs.classes:
            return r_squared(truth.y, predicted, truth.weights)
        labels = np.concatenate(truth.outputs.classes, dtype=object)[truth.y.astype(np.intp)]
        truth.under(outputs)  # Labels of another type would otherwise just score zero.
        return float(
            np.average((labels == predicted.reshape(labels.shape)).all(axis=1), weights=truth.weights)
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to one file, for `hornbeam.load`. An earlier file stays whole if this fails."""
        save(self, self._model, path)

    @property
    def n_features_in_(self) -> int:
        return len(self._model.schema.columns)

    @property
    def feature_names_in_(self) -> np.ndarray:
        if not self._model.schema.named:
            raise AttributeError("feature_names_in_ exists only after fitting on a table with column names.")
        return np.array(self._model.schema.names, object)

    @property
    def n_outputs_(self) -> int:
        return len(self._model.outputs.names)

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each column's share of the impurity that the splits remove, averaged over the trees."""
        ensemble = self._model.ensemble
        decreases = (_shares(tree.impurity_decreases(self.n_features_in_)) for tree in ensemble.trees)
        return _shares(np.array(sum(w * part for w, part in zip(ensemble.weights, decreases, strict=True))))

    @property
    def _model(self) -> Model:
        if "model_" not in vars(self):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet: call `fit` first.")
        return self.model_

    def _predictor(self) -> Predictor:
        return Predictor.of(self._model)

    def _read(self, X: Any) -> Table:
        return self._predictor().read(X, self.n_jobs, type(self).__name__)

    def _read_training(self, X: Any, y: Any, sample_weight: Any) -> tuple[Table, Targets]:
        check_parameters(self)
        categorical_features, class_weight = self._data_parameters()
        table = training_table(X, categorical_features, self.n_jobs)
        return table, read_targets(y, sample_weight, table.n_rows, isinstance(self, Classifier), class_weight)

    def _data_parameters(self) -> tuple[Any, Any]:
        return self.categorical_features, getattr(self, "class_weight", None)

    def _seed(self) -> int:
        if isinstance(self.random_state, int | np.integer):
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(2**31 - 1))

    def _set_fitted(self, model: Model, **attributes: Any) -> None:
        """Replace all that an earlier fit left. Attributes are plain data, which `save` writes too."""
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)
        self.__dict__.update(attributes, model_=model)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags


class Classifier(ClassifierMixin, Estimator):
    score = Estimator.score

    def predict_proba(self, X: Any) -> Any:
        """Each class's probability for each row, in the order of `classes_`. Several outputs give a list."""
        return _one_or_list(self._model.outputs.split(self._predictor().values(self._read(X), self.n_jobs)))

    def predict_log_proba(self, X: Any) -> Any:
        """The logarithm of `predict_proba`."""
        probabilities = self.predict_proba(X)
        with np.errstate(divide="ignore"):
            return list(map(np.log, probabilities)) if self.n_outputs_ > 1 else np.log(probabilities)

    @property
    def classes_(self) -> Any:
        return _one_or_list(list(self._model.outputs.classes))

    @property
    def n_classes_(self) -> Any:
        return _one_or_list([len(labels) for labels in self._model.outputs.classes])


class Regressor(RegressorMixin, Estimator):
    score = Estimator.score


class SeveralOutputs:
    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.target_tags.multi_output = True
        if tags.classifier_tags:
            tags.classifier_tags.multi_label = True
        return tags


def r_squared(y: np.ndarray, predicted: np.ndarray, weights: np.ndarray | None = None) -> float:
    from sklearn.metrics import r2_score  # A tenth of a second, which fitting and predicting need not wait.

    return float(r2_score(y, predicted, sample_weight=weights))


def _one_or_list(by_output: list[Any]) -> Any:
    return by_output[0] if len(by_output) == 1 else by_output


def _shares(amounts: np.ndarray) -> np.ndarray:
    return amounts / (amounts.sum() or 1)
