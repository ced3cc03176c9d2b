"""Bagging: a forest of any Hornbeam tree."""

from typing import Any

import numpy as np

from hornbeam.estimators.base import Classifier
from hornbeam.estimators.binary_trees import DecisionTreeClassifier, DecisionTreeRegressor
from hornbeam.estimators.docstrings import documented
from hornbeam.estimators.forests import Forest, ForestClassifier, ForestRegressor
from hornbeam.estimators.single_tree import SingleTree
from hornbeam.learn.forest.fitting import column_sampler
from hornbeam.learn.settings import ForestSettings
from hornbeam.parameters import forests


class Bagging(Forest):
    estimator: Any
    max_features: float

    def make_tree(self) -> SingleTree:
        """An unfitted tree of the kind that the next fit would grow."""
        if self.estimator is not None:
            return self._own_copy(self.estimator)
        kind = DecisionTreeClassifier if isinstance(self, Classifier) else DecisionTreeRegressor
        return kind(category_penalty=1.0, n_jobs=self.n_jobs)

    def _settings(self) -> ForestSettings:
        return self._fill(
            ForestSettings, tree=self.make_tree()._settings(), columns_per_tree=self.max_features
        )

    @property
    def estimators_features_(self) -> list[np.ndarray]:
        """The columns drawn for each tree. The tree itself still takes all of X."""
        sampler = column_sampler(self._as_fitted()._settings(), self.n_features_in_)
        return list(map(sampler.drawn, self._recorded("seeds", "a fit").tolist()))


@documented
class BaggingClassifier(forests.BaggingClassifierParameters, Bagging, ForestClassifier):
    """Any Hornbeam classification tree, grown many times on samples of the rows and columns.

    Examples
    --------
    >>> penguins = hb.read_table("examples/penguins.csv")
    >>> X, y = penguins.drop("species"), penguins["species"]
    >>> model = hb.BaggingClassifier(hb.CARTClassifier(), 20).fit(X, y)
    >>> model.predict(X[:3])
    """


@documented
class BaggingRegressor(forests.BaggingParameters, Bagging, ForestRegressor):
    """Any Hornbeam regression tree, grown many times on samples of the rows and columns.

    Examples
    --------
    >>> penguins = hb.read_table("examples/penguins.csv").drop_nulls("body_mass_g")
    >>> X, y = penguins.drop("body_mass_g"), penguins["body_mass_g"]
    >>> model = hb.BaggingRegressor(n_estimators=50, max_features=0.5).fit(X, y)
    >>> model.predict(X[:3])
    """
