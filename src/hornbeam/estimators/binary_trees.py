"""Binary trees with exact splits."""

from dataclasses import replace
from typing import Any, cast

from hornbeam.estimators.base import Classifier, Regressor
from hornbeam.estimators.docstrings import documented
from hornbeam.estimators.single_tree import SingleTree
from hornbeam.export.tree_arrays import TreeArrays, view_of
from hornbeam.learn.cart.learner import count_features
from hornbeam.learn.settings import CartSettings
from hornbeam.learn.tree import CROSS_VALIDATED
from hornbeam.parameters import trees


class BinaryTree(SingleTree):
    max_features: Any

    def _settings(self) -> CartSettings:
        return self._fill(CartSettings)

    @property
    def tree_(self) -> TreeArrays:
        """The tree under the names of scikit-learn's `tree_`, as read-only arrays."""
        return cast(TreeArrays, view_of(self.model_, binary=True))

    @property
    def max_features_(self) -> int:
        """The number of columns drawn for each split."""
        return count_features(self._as_fitted().max_features, self.n_features_in_)


class PrunedTree(BinaryTree):
    """One that cross-validates by default. Where `pruning` turns that off, the default shrinkage goes too."""

    def _settings(self) -> CartSettings:
        settings = super()._settings()
        if settings.shrinkage == "cv" and settings.pruning not in CROSS_VALIDATED:
            return replace(settings, shrinkage=0.0)
        return settings


@documented
class DecisionTreeClassifier(trees.DecisionTreeClassifierParameters, BinaryTree, Classifier):
    """An exact binary classification tree with scikit-learn's parameters and defaults: fully grown.

    Examples
    --------
    >>> penguins = hb.read_table("examples/penguins.csv")
    >>> X, y = penguins.drop("species"), penguins["species"]
    >>> model = hb.DecisionTreeClassifier(max_depth=2).fit(X, y)
    >>> print(model.to_text())
    """


@documented
class DecisionTreeRegressor(trees.DecisionTreeRegressorParameters, BinaryTree, Regressor):
    """An exact binary regression tree with scikit-learn's parameters and defaults: fully grown.

    Examples
    --------
    >>> penguins = hb.read_table("examples/penguins.csv").drop_nulls("body_mass_g")
    >>> X, y = penguins.drop("body_mass_g"), penguins["body_mass_g"]
    >>> model = hb.DecisionTreeRegressor(max_depth=2).fit(X, y)
    >>> print(model.to_text())
    """

    def _settings(self) -> CartSettings:
        """Unless rates are shrunk, every Poisson leaf has events, as in scikit-learn."""
        return self._fill(CartSettings, eventless_leaves=bool(self.shrinkage))


@documented
class CARTClassifier(trees.CARTClassifierParameters, PrunedTree, Classifier):
    """A classification tree to read and trust: pruned by cross-validation, and not fooled by id columns.

    Examples
    --------
    >>> penguins = hb.read_table("examples/penguins.csv")
    >>> X, y = penguins.drop("species"), penguins["species"]
    >>> model = hb.CARTClassifier().fit(X, y)
    >>> print(model.rules())
    """


@documented
class CARTRegressor(trees.CARTRegressorParameters, PrunedTree, Regressor):
    """A regression tree to read and trust: pruned by cross-validation, and not fooled by id columns.

    Examples
    --------
    >>> penguins = hb.read_table("examples/penguins.csv").drop_nulls("body_mass_g")
    >>> X, y = penguins.drop("body_mass_g"), penguins["body_mass_g"]
    >>> model = hb.CARTRegressor().fit(X, y)
    >>> print(model.prune(leaves=4).rules())
    """
