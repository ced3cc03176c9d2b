"""Binary trees with exact splits."""

from typing import Any

from hornbeam.data.table import Table
from hornbeam.data.targets import Targets
from hornbeam.estimators.base import Classifier, Regressor, SeveralOutputs
from hornbeam.estimators.single_tree import SingleTree
from hornbeam.estimators.tree_arrays import TreeArrays
from hornbeam.learn.cart.learner import CartLearner, count_features
from hornbeam.parameters import trees
from hornbeam.parameters.declare import documented


class BinaryTree(SingleTree):
    max_features: Any

    def _learner(self, table: Table, targets: Targets, many: bool) -> CartLearner:
        return CartLearner(table, targets, self, many)

    @property
    def tree_(self) -> TreeArrays:
        model, tree = self._model, super().tree_
        if "arrays" not in model.derived:
            model.derived["arrays"] = TreeArrays(tree.nodes, tree.values, tree.pairs, model.outputs)
        return model.derived["arrays"]

    @property
    def max_features_(self) -> int:
        return count_features(self.max_features, self.n_features_in_)


@documented
class DecisionTreeClassifier(trees.TreeClassifier, SeveralOutputs, Classifier, BinaryTree):
    """An exact binary classification tree with scikit-learn's parameters and defaults: fully grown."""


@documented
class DecisionTreeRegressor(trees.TreeRegressor, SeveralOutputs, Regressor, BinaryTree):
    """An exact binary regression tree with scikit-learn's parameters and defaults: fully grown."""


@documented
class CARTClassifier(trees.CartClassifier, SeveralOutputs, Classifier, BinaryTree):
    """A classification tree to read and trust: pruned by cross-validation, and not fooled by id columns."""


@documented
class CARTRegressor(trees.CartRegressor, SeveralOutputs, Regressor, BinaryTree):
    """A regression tree to read and trust: pruned by cross-validation, and not fooled by id columns."""
