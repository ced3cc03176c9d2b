"""The most accurate model that needs no tuning."""

from typing import Any, Self

from hornbeam.data.alignment import refuse_misaligned
from hornbeam.estimators.base import Classifier, Estimator, Regressor, asks
from hornbeam.estimators.docstrings import documented
from hornbeam.learn.auto.fitting import fit_auto
from hornbeam.learn.settings import AutoSettings
from hornbeam.model.model import Model
from hornbeam.parameters.auto import AutoParameters


class Auto(AutoParameters, Estimator):
    _takes_several_outputs = False

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None) -> Self:
        """Try several kinds of boosted trees on held-out rows, and fit the best blend of them on all the rows.

        Parameters
        ----------
        X : array, list of rows, sparse matrix, or pandas, Polars or Arrow table
            Numbers, booleans, text, categories, dates and missing values go in as they are.
        y : column
        sample_weight : column of numbers, optional
            Weights are relative, and zero is the same as leaving the row out.
        groups : column, optional
            Rows of one group, such as a patient's visits, are held out together, so that the model and its
            `cv_loss_` are for new groups. By default, copies of a row are.
        """
        refuse_misaligned(X, y=y, groups=groups)
        table, targets, plan = self._begin(X, y, sample_weight)
        return self._finish(fit_auto(table, targets, plan.settings, plan.seed, groups), table, targets, plan)

    apply = asks(Model.apply)

    def _settings(self) -> AutoSettings:
        return self._fill(AutoSettings)

    @property
    def cv_loss_(self) -> float:
        """The log loss, or the mean squared error, of rows that were held out."""
        return self._recorded("cv_loss", "a fit")


@documented
class AutoClassifier(Auto, Classifier):
    """The most accurate classifier that needs no tuning: a blend of boosted trees, with calibrated probabilities.

    Examples
    --------
    >>> penguins = hb.read_table("examples/penguins.csv")
    >>> X, y = penguins.drop("species"), penguins["species"]
    >>> model = hb.AutoClassifier().fit(X, y)
    >>> model.cv_loss_
    """

    decision_function = asks(Model.decision_function, "offset")


@documented
class AutoRegressor(Auto, Regressor):
    """The most accurate regressor that needs no tuning: a blend of boosted trees, with prediction intervals.

    Examples
    --------
    >>> penguins = hb.read_table("examples/penguins.csv").drop_nulls("body_mass_g")
    >>> X, y = penguins.drop("body_mass_g"), penguins["body_mass_g"]
    >>> model = hb.AutoRegressor().fit(X, y)
    >>> model.predict_interval(X[:3])
    """

    predict_quantiles = asks(Model.predict_quantiles)
    predict_interval = asks(Model.predict_interval)
