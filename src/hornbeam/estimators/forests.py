"""Random forests, extra trees and bagging."""

import numbers
from typing import Any

import numpy as np

from hornbeam.data.targets import Targets, class_factors
from hornbeam.estimators.bagged import Bagged, BaggedRegressor
from hornbeam.estimators.base import Classifier
from hornbeam.estimators.binary_trees import BinaryTree, DecisionTreeClassifier, DecisionTreeRegressor
from hornbeam.estimators.many_trees import OverAnyTree
from hornbeam.learn.forest.sampling import COLUMN_DRAWS, Urn
from hornbeam.parameters import forests
from hornbeam.parameters.declare import declarations, documented
from hornbeam.runtime.errors import InputError


class Forest(Bagged):
    _splitter = "best"

    def _member(self) -> BinaryTree:
        kind = DecisionTreeClassifier if isinstance(self, Classifier) else DecisionTreeRegressor
        shared = declarations(kind).keys() & vars(self).keys() - {"class_weight"}
        return kind(splitter=self._splitter, **{name: getattr(self, name) for name in shared})


class ForestClassifier(Forest, Classifier):
    class_weight: Any

    def _data_parameters(self) -> tuple[Any, Any]:
        return self.categorical_features, None if self._balances_each_tree else self.class_weight

    def _weigh(self, targets: Targets, counts: np.ndarray) -> np.ndarray:
        weights = super()._weigh(targets, counts)
        return weights * class_factors("balanced", targets, weights) if self._balances_each_tree else weights

    @property
    def _balances_each_tree(self) -> bool:
        return isinstance(self.class_weight, str) and self.class_weight == "balanced_subsample"


class Bagging(OverAnyTree, Bagged):
    max_features: float
    bootstrap_features: bool

    def _default_member(self) -> BinaryTree:
        kind = DecisionTreeClassifier if isinstance(self, Classifier) else DecisionTreeRegressor
        return kind(category_penalty=1.0)

    def _column_urn(self, n_columns: int) -> Urn:
        share = self.max_features
        n_draws = int(share) if isinstance(share, numbers.Integral) else max(int(share * n_columns), 1)
        if n_draws > n_columns:
            raise InputError(
                "{max_features} is {n_draws}, but {X} has {n_columns} columns.",
                n_draws=n_draws,
                n_columns=n_columns,
            )
        items = np.arange(n_columns, dtype=np.uint32)
        return Urn(items, n_columns, n_draws, bool(self.bootstrap_features), COLUMN_DRAWS)

    @property
    def estimators_features_(self) -> list[np.ndarray]:
        """The columns drawn for each tree. The tree itself still takes all of X."""
        return list(map(self._column_urn(self.n_features_in_).drawn, self.seeds_.tolist()))


@documented
class RandomForestClassifier(forests.ForestClassifier, ForestClassifier):
    """Exact classification trees, each on a bootstrap of the rows, with columns drawn at each split."""


@documented
class RandomForestRegressor(forests.ForestRegressor, Forest, BaggedRegressor):
    """Exact regression trees, each on a bootstrap of the rows, with columns drawn at each split."""


@documented
class ExtraTreesClassifier(forests.ExtraClassifier, ForestClassifier):
    """Classification trees that choose among thresholds drawn at random, one for each drawn column."""

    _splitter = "random"


@documented
class ExtraTreesRegressor(forests.ExtraRegressor, Forest, BaggedRegressor):
    """Regression trees that choose among thresholds drawn at random, one for each drawn column."""

    _splitter = "random"


@documented
class BaggingClassifier(forests.BaggingClassifier, Bagging, Classifier):
    """Any Hornbeam classification tree, grown many times on samples of the rows and columns."""


@documented
class BaggingRegressor(forests.BaggingRegressor, Bagging, BaggedRegressor):
    """Any Hornbeam regression tree, grown many times on samples of the rows and columns."""
