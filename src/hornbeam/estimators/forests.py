"""Random forests and extra trees, and what bagging shares with them."""

from dataclasses import replace
from typing import Any, ClassVar, Literal, Self

import numpy as np
import scipy.sparse

from hornbeam.data.targets import one_or_list
from hornbeam.estimators.base import Classifier, Regressor, asks
from hornbeam.estimators.binary_trees import DecisionTreeClassifier, DecisionTreeRegressor
from hornbeam.estimators.decision_paths import path_matrix
from hornbeam.estimators.docstrings import documented
from hornbeam.estimators.ensemble import TreeEnsemble
from hornbeam.estimators.single_tree import SingleTree
from hornbeam.learn.forest.fitting import fit_forest
from hornbeam.learn.forest.sampling import row_sampler
from hornbeam.learn.plan import FitPlan
from hornbeam.learn.settings import CartSettings, ForestSettings
from hornbeam.model.model import Model
from hornbeam.parameters import forests
from hornbeam.parameters.declare import declarations
from hornbeam.runtime.arrays import Floats


class Forest(TreeEnsemble):
    """Trees grown on random samples, and averaged."""

    _splitter: ClassVar[Literal["best", "random"]] = "best"

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, exposure: Any = None) -> Self:
        """Grow the trees. X is any table or array, with text and missing values as they are.

        Rows are drawn uniformly, and their weights apply inside each tree. With `criterion="poisson"`, y may be
        a count over some `exposure`, and `predict` then gives the rate for one unit.
        """
        table, targets, plan = self._begin(X, y, sample_weight, exposure)
        earlier, table, targets = self._warm_start(table, targets)
        model = fit_forest(table, targets, plan.settings, plan.seed, earlier)
        return self._finish(model, table, targets, plan)

    def make_tree(self) -> SingleTree:
        """An unfitted tree of the kind that the next fit would grow."""
        kind = DecisionTreeClassifier if isinstance(self, Classifier) else DecisionTreeRegressor
        shared = declarations(kind).keys() & vars(self).keys() - {"class_weight"}
        return kind(splitter=self._splitter, **{name: getattr(self, name) for name in shared})

    def _settings(self) -> ForestSettings:
        tree = self._fill(CartSettings, splitter=self._splitter)
        class_weight = getattr(self, "class_weight", None)
        balances = isinstance(class_weight, str) and class_weight == "balanced_subsample"
        return self._fill(ForestSettings, tree=tree, balance_each_tree=balances)

    def _plan(self) -> FitPlan[Any]:
        plan = super()._plan()
        return replace(plan, class_weight=None) if plan.settings.balance_each_tree else plan

    def decision_path(self, X: Any) -> tuple[scipy.sparse.csr_matrix, np.ndarray]:
        """The trees' path matrices side by side, and the column at which each begins."""
        starts = np.cumsum([0] + [tree.node_count for tree in self.model_.ensemble.trees])
        return path_matrix(self.model_, self.model_.read(X, self.n_jobs), self.n_jobs), starts

    @property
    def estimators_samples_(self) -> list[np.ndarray]:
        """The rows drawn for each tree."""
        sampling = self._recorded(
            "sampling", "a fit with no warm start on different data, and no bins on a cluster"
        )
        return list(map(row_sampler(sampling).drawn, self._recorded("seeds", "a fit").tolist()))

    @property
    def oob_score_(self) -> float:
        """With `oob_score`, the accuracy or R squared of the out-of-bag predictions."""
        return self._recorded("oob_score", "oob_score=True")

    @property
    def oob_errors_(self) -> Floats:
        """With `oob_score`, the out-of-bag error of the first 1, 2, ... trees."""
        return self._recorded("oob_errors", "oob_score=True")

    @property
    def oob_importances_(self) -> Floats:
        """With `oob_importance`, how much the out-of-bag loss rises when each column is shuffled."""
        return self._recorded("oob_importances", "oob_importance=True")


class ForestClassifier(Forest, Classifier):
    @property
    def oob_decision_function_(self) -> Floats:
        """With `oob_score`, each training row's probabilities from the trees that never saw it."""
        return one_or_list(self.model_.outputs.split(self._recorded("oob_values", "oob_score=True")))


class ForestRegressor(Forest, Regressor):
    predict_quantiles = asks(Model.predict_quantiles)
    predict_interval = asks(Model.predict_interval)

    @property
    def oob_prediction_(self) -> Floats:
        """With `oob_score`, each training row's prediction from the trees that never saw it."""
        return self.model_.decide(self._recorded("oob_values", "oob_score=True"))


@documented
class RandomForestClassifier(forests.ForestClassifierParameters, ForestClassifier):
    """Exact classification trees, each on a bootstrap of the rows, with columns drawn at each split.

    Examples
    --------
    >>> penguins = hb.read_table("examples/penguins.csv")
    >>> X, y = penguins.drop("species"), penguins["species"]
    >>> model = hb.RandomForestClassifier(200, oob_score=True).fit(X, y)
    >>> model.oob_score_
    """


@documented
class RandomForestRegressor(forests.ForestRegressorParameters, ForestRegressor):
    """Exact regression trees, each on a bootstrap of the rows, with columns drawn at each split.

    Examples
    --------
    >>> penguins = hb.read_table("examples/penguins.csv").drop_nulls("body_mass_g")
    >>> X, y = penguins.drop("body_mass_g"), penguins["body_mass_g"]
    >>> model = hb.RandomForestRegressor(200).fit(X, y)
    >>> model.predict_interval(X[:3])
    """


@documented
class ExtraTreesClassifier(forests.ExtraTreesClassifierParameters, ForestClassifier):
    """Classification trees that choose among thresholds drawn at random, one for each drawn column.

    Examples
    --------
    >>> penguins = hb.read_table("examples/penguins.csv")
    >>> X, y = penguins.drop("species"), penguins["species"]
    >>> model = hb.ExtraTreesClassifier().fit(X, y)
    >>> model.predict_proba(X[:3])
    """

    _splitter = "random"


@documented
class ExtraTreesRegressor(forests.ExtraTreesRegressorParameters, ForestRegressor):
    """Regression trees that choose among thresholds drawn at random, one for each drawn column.

    Examples
    --------
    >>> penguins = hb.read_table("examples/penguins.csv").drop_nulls("body_mass_g")
    >>> X, y = penguins.drop("body_mass_g"), penguins["body_mass_g"]
    >>> model = hb.ExtraTreesRegressor().fit(X, y)
    >>> model.predict(X[:3])
    """

    _splitter = "random"
