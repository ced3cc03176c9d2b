"""What every ensemble does with its trees."""

import copy
import weakref
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from sklearn.base import clone

from hornbeam.data.table import Table
from hornbeam.data.targets import Targets
from hornbeam.estimators.base import Classifier, Estimator, asks
from hornbeam.estimators.single_tree import SingleTree
from hornbeam.explain.curves import learning_curves
from hornbeam.learn.plan import FitPlan
from hornbeam.learn.warm_start import carry_over
from hornbeam.model.model import Model
from hornbeam.parameters.declare import check_parameters
from hornbeam.runtime.errors import InputError

if TYPE_CHECKING:
    from hornbeam.export.picture.picture import Picture

_members: "weakref.WeakKeyDictionary[Model, tuple[SingleTree, ...]]" = weakref.WeakKeyDictionary()


class TreeEnsemble(Estimator):
    apply = asks(Model.apply)

    def make_tree(self) -> SingleTree:
        """An unfitted tree of the kind that the next fit would grow."""
        raise NotImplementedError

    def plot_loss(self) -> "Picture":
        """The error after each tree or round, as the fit measured it."""
        if not (curves := learning_curves(self.model_)):
            raise InputError("The out-of-bag curve needs a fit with {oob_score=}.", oob_score=True)
        return curves.plot()

    @property
    def estimator_(self) -> SingleTree:
        """An unfitted tree of the kind that was grown."""
        return self._as_fitted().make_tree()

    @property
    def estimators_(self) -> Any:
        """The trees as fitted estimators, which take the same X as the ensemble."""
        model = self.model_
        if model not in _members:
            unfitted = self.estimator_
            trees = range(len(model.ensemble.trees))
            _members[model] = tuple(copy.copy(unfitted).set_model(model.member(index)) for index in trees)
        return _members[model]

    def __len__(self) -> int:
        return len(self.estimators_)

    def __getitem__(self, index: Any) -> Any:
        return self.estimators_[index]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.estimators_)

    def __bool__(self) -> bool:
        return True  # Or `if model:` would ask an unfitted one for its length.

    def _warm_start(self, table: Table, targets: Targets) -> tuple[Model | None, Table, Targets]:
        """The model that this fit adds to, if any, and the rows under its schema."""
        if getattr(self, "warm_start", False) and "model_" in vars(self):
            return carry_over(self.model_, table, targets)
        return None, table, targets

    def _own_copy(self, tree: SingleTree) -> SingleTree:
        """Of the tree in an `estimator` parameter."""
        if isinstance(tree, Classifier) != isinstance(self, Classifier):
            raise ValueError(f"{type(self).__name__} cannot be made of {type(tree).__name__} trees.")
        check_parameters(tree)
        return clone(tree).set_params(n_jobs=self.n_jobs)

    def _plan(self) -> FitPlan[Any]:
        plan = super()._plan()
        if (tree := getattr(self, "estimator", None)) is None:
            return plan
        # A tree that the user gave has its own view of the data.
        listed = not isinstance(self.categorical_features, str | None)
        return replace(
            plan,
            categorical_features=self.categorical_features if listed else tree.categorical_features,
            class_weight=getattr(tree, "class_weight", None),
            ordered_features=self.ordered_features or tree.ordered_features,
        )
