"""What every ensemble does with its trees."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from hornbeam.data.table import Table
from hornbeam.data.targets import Targets
from hornbeam.estimators.pictures import ManyTreePictures
from hornbeam.estimators.single_tree import SingleTree
from hornbeam.model.ensemble import Model
from hornbeam.model.tree import Tree
from hornbeam.parameters.declare import check_parameters


class ManyTrees(ManyTreePictures):
    n_estimators: int

    def _member(self) -> SingleTree:
        """An unfitted tree of the kind that this ensemble holds."""
        raise NotImplementedError

    def apply(self, X: Any) -> np.ndarray:
        """(rows, trees): the id of the node that each row ends in."""
        leaves = self._predictor().leaves(self._read(X), self.n_jobs)
        for index, tree in enumerate(self._model.ensemble.trees):
            leaves[:, index] = tree.ids[leaves[:, index]]
        return leaves

    @property
    def estimator_(self) -> SingleTree:
        check_is_fitted(self)
        return self._member()

    @property
    def estimators_(self) -> Any:
        """The trees as ordinary fitted estimators, which take the same X as the ensemble. Made on first use."""
        model = self._model
        if "members" not in model.derived:
            members = [clone(self._member()) for _ in model.ensemble.trees]
            for index, member in enumerate(members):
                member._set_fitted(model.member(index))
            model.derived["members"] = members
        return model.derived["members"]

    def __len__(self) -> int:
        return len(self.estimators_)

    def __getitem__(self, index: Any) -> Any:
        return self.estimators_[index]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.estimators_)

    def __bool__(self) -> bool:
        return True  # Or `if model:` would ask an unfitted one for its length.

    def _kept_trees(self, table: Table, targets: Targets) -> tuple[Tree, ...]:
        """The trees that a warm start builds on."""
        if not (getattr(self, "warm_start", False) and "model_" in vars(self)):
            return ()
        if difference := _difference(self.model_, table, targets):
            raise ValueError(f"A warm start needs the columns and labels of the first fit, but {difference}.")
        return self.model_.ensemble.trees


class OverAnyTree(ManyTrees):
    """An ensemble of the tree in its `estimator` parameter, whose own view of the data is respected."""

    estimator: Any

    def _default_member(self) -> SingleTree:
        raise NotImplementedError

    def _member(self) -> SingleTree:
        member = self._default_member() if self.estimator is None else clone(self.estimator)
        if hasattr(type(member), "classes_") != hasattr(type(self), "classes_"):
            raise ValueError(f"{type(self).__name__} cannot be made of {type(member).__name__} trees.")
        check_parameters(member)
        return member.set_params(n_jobs=self.n_jobs)

    def _data_parameters(self) -> tuple[Any, Any]:
        member_categorical, class_weight = self._member()._data_parameters()
        listed = not isinstance(self.categorical_features, str | None)
        return self.categorical_features if listed else member_categorical, class_weight


def _difference(model: Model, table: Table, targets: Targets) -> str | None:
    if model.schema.names != table.schema.names:
        return "the columns differ"
    for old, new in zip(model.schema.columns, table.schema.columns, strict=True):
        if (old.kind.scale, old.levels) != (new.kind.scale, new.levels):
            return f"column {old.name!r} has another type or other categories"
    labels = [
        [classes.tolist() for classes in outputs.classes] for outputs in (model.outputs, targets.outputs)
    ]
    same = labels[0] == labels[1] and len(model.outputs.names) == len(targets.outputs.names)
    return None if same else "the labels or outputs differ"
