"""Explanations, SHAP values and the report, for every estimator. Each is imported when it is first used."""

from typing import TYPE_CHECKING, Any

import numpy as np

from hornbeam.data.table import Table
from hornbeam.data.targets import read_targets
from hornbeam.estimators.base import Estimator
from hornbeam.model.ensemble import Model

if TYPE_CHECKING:
    from hornbeam.explain.reasons import Explanation
    from hornbeam.explain.report.page import Report
    from hornbeam.export.picture.picture import Picture


class WithExplanations(Estimator):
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
        from hornbeam.estimators.measuring import measure
        from hornbeam.explain.report.origin import find_origin
        from hornbeam.explain.report.page import Findings, write_report
        from hornbeam.export.wording import target_name

        model, (table, truth) = self._model, self._read_shown(X, y)
        found = Findings(
            title=title or f"A model of {target_name(model)}",
            kind=type(self).__name__,
            first_tree=self._shown(0),
            criterion=self._leaf_criterion(),
            importances=self.feature_importances_,
            curves=self._curves(),
            table=table,
            origin=find_origin(model, table, self._first_sample(table.n_rows)) if table else None,
            scored=measure(model, table, truth, self.n_jobs) if table and truth is not None else [],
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

    def _shown(self, tree: int) -> Model:
        """One of the trees, as a model of its own."""
        raise NotImplementedError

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
