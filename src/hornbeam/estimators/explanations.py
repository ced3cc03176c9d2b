"""Rules, explanations and SHAP values, for every estimator. Each is imported when it is first used."""

import numbers
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from hornbeam.data.targets import Outputs
from hornbeam.estimators.base import Estimator
from hornbeam.export.wording import step_name
from hornbeam.model.ensemble import Model

if TYPE_CHECKING:
    from hornbeam.explain.reasons import Explanation
    from hornbeam.explain.rules import Rules


class WithExplanations(Estimator):
    def rules(self, *, complete: bool = True, tree: int = 0) -> "Rules":
        """One if-then rule for each leaf, with its support, confidence and lift. `table()` gives them as rows.

        With `complete=False`, "or missing" is left out for columns in which the tree saw no missing value.
        """
        from hornbeam.explain.rules import Rules

        return Rules(self._shown(tree), complete)

    def explain(self, row: Any, top: int = 8) -> "Explanation":
        """Why this row gets its prediction: a tree's conditions, or an ensemble's `top` contributions.

        The row is a dict, a sequence, a pandas Series, or a table of one row.
        """
        from hornbeam.explain.reasons import explain
        from hornbeam.explain.row import Row

        return explain(self._model, Row.read(row, self._model.schema), top)

    def shap_values(self, X: Any) -> Any:
        """Exact SHAP values: (rows, columns), with a last axis for classes or outputs if the prediction has one.

        With `expected_value_` they add up to `predict_proba` for trees and forests, `decision_function` for
        boosted classifiers, and `predict` for regressors (its logarithm for Poisson boosting).
        """
        from hornbeam.explain.shap.values import explainer_of

        return self._as_predicted(explainer_of(self._model).values(self._read(X), self.n_jobs))

    @property
    def expected_value_(self) -> Any:
        """The mean prediction over the training rows, from which SHAP values start."""
        from hornbeam.explain.shap.values import explainer_of

        return self._as_predicted(explainer_of(self._model).expected.copy())

    def _as_predicted(self, scores: np.ndarray) -> Any:
        """Amounts whose last axis is the model's scores, in the form that the estimator predicts."""
        outputs = self._model.outputs
        if hasattr(self, "_decision"):
            decided = self._decision(scores.reshape(-1, scores.shape[-1]))
            return decided.reshape(scores.shape[:-1] + decided.shape[1:])[()]
        if not outputs.classes:
            return scores[..., 0][()] if len(outputs.names) == 1 else scores
        return outputs.split(scores) if len(outputs.names) > 1 else scores

    @property
    def _steps(self) -> bool:
        """Whether the trees hold gradient boosting's steps, in place of predictions."""
        return "train_score_" in vars(self)

    def _shown(self, tree: int) -> Model:
        """One of the trees, as a model of its own."""
        n_trees = len(self._model.ensemble.trees)
        if not isinstance(tree, numbers.Integral) or not -n_trees <= tree < n_trees:
            raise ValueError(f"tree must be an integer from 0 to {n_trees - 1}, not {tree!r}.")
        model = self._model.member(tree)
        if not self._steps:
            return model
        return replace(model, outputs=Outputs((step_name(self._model, tree),)))
