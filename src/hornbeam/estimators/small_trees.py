"""Trees that are searched for within a number of leaves."""

from typing import Any, cast

from hornbeam.estimators.base import Classifier, Regressor
from hornbeam.estimators.docstrings import documented
from hornbeam.estimators.single_tree import SingleTree
from hornbeam.export.tree_arrays import TreeArrays, view_of
from hornbeam.learn.settings import SmallTreeSettings
from hornbeam.parameters import small_trees


class SmallTree(SingleTree):
    pruning: Any
    shrinkage: Any

    def _settings(self) -> SmallTreeSettings:
        """Without pruning, nothing is held back: neither categories by a penalty, nor values by default."""
        if self.pruning:
            return self._fill(SmallTreeSettings, category_penalty=1.0)
        return self._fill(SmallTreeSettings, shrinkage=0.0 if self.shrinkage == "cv" else self.shrinkage)

    @property
    def tree_(self) -> TreeArrays:
        """The tree under the names of scikit-learn's `tree_`, as read-only arrays."""
        return cast(TreeArrays, view_of(self.model_, binary=True))

    @property
    def lookahead_(self) -> str:
        """Where cross-validation trusted looking ahead: at "all" nodes, at the "root", or at "none"."""
        return self._recorded("lookahead", "pruning by cross-validation")


@documented
class SmallTreeClassifier(small_trees.SmallTreeClassifierParameters, SmallTree, Classifier):
    """The best classification tree that a search finds within a few leaves, where greedy growth stops short.

    Examples
    --------
    >>> penguins = hb.read_table("examples/penguins.csv")
    >>> X, y = penguins.drop("species"), penguins["species"]
    >>> model = hb.SmallTreeClassifier(max_leaf_nodes=5).fit(X, y)
    >>> print(model.to_text())
    """


@documented
class SmallTreeRegressor(small_trees.SmallTreeRegressorParameters, SmallTree, Regressor):
    """The best regression tree that a search finds within a few leaves, where greedy growth stops short.

    Examples
    --------
    >>> penguins = hb.read_table("examples/penguins.csv").drop_nulls("body_mass_g")
    >>> X, y = penguins.drop("body_mass_g"), penguins["body_mass_g"]
    >>> model = hb.SmallTreeRegressor(max_leaf_nodes=6).fit(X, y)
    >>> model.segments()
    """
