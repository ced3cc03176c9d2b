"""AdaBoost over any Hornbeam tree."""

from typing import Any, Self

import numpy as np

from hornbeam.estimators.base import Classifier, Regressor
from hornbeam.estimators.binary_trees import DecisionTreeClassifier, DecisionTreeRegressor
from hornbeam.estimators.boosted import Boosted, BoostedClassifier
from hornbeam.estimators.docstrings import documented
from hornbeam.estimators.single_tree import SingleTree
from hornbeam.explain.worksheet import Worksheet
from hornbeam.learn.adaboost import fit_adaboost, grow_rounds
from hornbeam.learn.settings import AdaBoostSettings
from hornbeam.model.arguments import check_count
from hornbeam.parameters import adaboost
from hornbeam.runtime.arrays import Floats


class AdaBoost(Boosted):
    estimator: Any

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow trees in turn, each weighted toward the rows that those before got wrong."""
        table, targets, plan = self._begin(X, y, sample_weight)
        return self._finish(fit_adaboost(table, targets, plan.settings, plan.seed), table, targets, plan)

    def make_tree(self) -> SingleTree:
        """An unfitted tree of the kind that the next fit would grow."""
        if self.estimator is not None:
            return self._own_copy(self.estimator)
        if isinstance(self, Classifier):
            return DecisionTreeClassifier(max_depth=1, category_penalty=1.0, n_jobs=self.n_jobs)
        return DecisionTreeRegressor(max_depth=3, category_penalty=1.0, n_jobs=self.n_jobs)

    def _settings(self) -> AdaBoostSettings:
        return self._fill(AdaBoostSettings, tree=self.make_tree()._settings())

    def trace(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        max_rounds: int = 10,
        max_rows: int = 20,
        max_nodes: int = 30,
        decimals: int = 6,
        row_numbers: Any = None,
    ) -> Worksheet:
        """The worked solution: each round's tree, error, coefficient and row weights.

        It prints as text and shows as HTML. The trees are grown again from what `fit` would take, so the
        estimator need not be fitted, and is not changed.

        Parameters
        ----------
        max_rounds : int
            The most rounds to show in full. A closing table has a line for every round.
        max_rows : int
            The most rows to list in a round. Of a longer table, the heaviest are listed.
        max_nodes : int
            The most lines of each tree.
        decimals : int
        row_numbers : column of integers, optional
            What to call the rows. By default their positions, from 0.
        """
        from hornbeam.explain.trace.adaboost import AdaBoostTrace
        from hornbeam.explain.trace.view import View

        check_count("max_rounds", max_rounds, 1)
        check_count("max_rows", max_rows, 1)
        view = View(max_nodes, 1, decimals)
        table, targets, plan = self._begin(X, y, sample_weight)
        numbers = np.arange(table.n_rows) if row_numbers is None else np.asarray(row_numbers)
        if numbers.shape != (table.n_rows,):
            raise ValueError(f"row_numbers has the shape {numbers.shape}, but X has {table.n_rows} rows.")
        settings = plan.settings
        trace = AdaBoostTrace(
            type(self).__name__, table, targets, settings, view, max_rounds, max_rows, numbers
        )
        return trace.worksheet(grow_rounds(table, targets, settings, plan.seed, settings.n_estimators + 1))

    @property
    def estimator_weights_(self) -> Floats:
        """Each round's coefficient."""
        return self._recorded("coefficients", "a fit")

    @property
    def estimator_errors_(self) -> Floats:
        """Each round's weighted error."""
        return self._recorded("errors", "a fit")


@documented
class AdaBoostClassifier(adaboost.AdaBoostParameters, AdaBoost, BoostedClassifier):
    """AdaBoost by SAMME: a weighted vote of trees, stumps by default.

    Examples
    --------
    >>> penguins = hb.read_table("examples/penguins.csv")
    >>> X, y = penguins.drop("species"), penguins["species"]
    >>> model = hb.AdaBoostClassifier(n_estimators=3).fit(X, y)
    >>> print(model.trace(X, y))
    """


@documented
class AdaBoostRegressor(adaboost.AdaBoostRegressorParameters, AdaBoost, Regressor):
    """AdaBoost.R2: the weighted median of trees, three deep by default.

    Examples
    --------
    >>> penguins = hb.read_table("examples/penguins.csv").drop_nulls("body_mass_g")
    >>> X, y = penguins.drop("body_mass_g"), penguins["body_mass_g"]
    >>> model = hb.AdaBoostRegressor().fit(X, y)
    >>> model.predict(X[:3])
    """
