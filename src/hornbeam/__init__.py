"""Exact, fast decision trees from the raw table."""

import importlib
from typing import TYPE_CHECKING, Any

from hornbeam.parameters.catalogue import ESTIMATORS

if TYPE_CHECKING:
    from hornbeam import dask as dask
    from hornbeam.converters.source import convert as convert
    from hornbeam.data.files.reader import read_table as read_table
    from hornbeam.estimators.adaboost import AdaBoostClassifier as AdaBoostClassifier
    from hornbeam.estimators.adaboost import AdaBoostRegressor as AdaBoostRegressor
    from hornbeam.estimators.auto import AutoClassifier as AutoClassifier
    from hornbeam.estimators.auto import AutoRegressor as AutoRegressor
    from hornbeam.estimators.bagging import BaggingClassifier as BaggingClassifier
    from hornbeam.estimators.bagging import BaggingRegressor as BaggingRegressor
    from hornbeam.estimators.binary_trees import CARTClassifier as CARTClassifier
    from hornbeam.estimators.binary_trees import CARTRegressor as CARTRegressor
    from hornbeam.estimators.binary_trees import DecisionTreeClassifier as DecisionTreeClassifier
    from hornbeam.estimators.binary_trees import DecisionTreeRegressor as DecisionTreeRegressor
    from hornbeam.estimators.forests import ExtraTreesClassifier as ExtraTreesClassifier
    from hornbeam.estimators.forests import ExtraTreesRegressor as ExtraTreesRegressor
    from hornbeam.estimators.forests import RandomForestClassifier as RandomForestClassifier
    from hornbeam.estimators.forests import RandomForestRegressor as RandomForestRegressor
    from hornbeam.estimators.gradient_boosting import GradientBoostingClassifier as GradientBoostingClassifier
    from hornbeam.estimators.gradient_boosting import GradientBoostingRegressor as GradientBoostingRegressor
    from hornbeam.estimators.multiway_trees import C45Classifier as C45Classifier
    from hornbeam.estimators.multiway_trees import ID3Classifier as ID3Classifier
    from hornbeam.estimators.saving import load as load
    from hornbeam.estimators.small_trees import SmallTreeClassifier as SmallTreeClassifier
    from hornbeam.estimators.small_trees import SmallTreeRegressor as SmallTreeRegressor
    from hornbeam.model.model import Model as Model
    from hornbeam.runtime.errors import ConstantModelWarning as ConstantModelWarning

__version__ = "0.1.0"

# Names load on first use: scikit-learn takes most of a second to import, and scoring a file does not need it.
_HOMES = {name: f"estimators.{module}" for name, (module, _) in ESTIMATORS.items()} | {
    "ConstantModelWarning": "runtime.errors",
    "Model": "model.model",
    "convert": "converters.source",
    "load": "estimators.saving",
    "read_table": "data.files.reader",
}
__all__ = sorted(_HOMES)


def _import_name(name: str) -> Any:
    if name == "dask":
        return importlib.import_module("hornbeam.dask")
    if name not in _HOMES:
        raise AttributeError(f"module 'hornbeam' has no attribute {name!r}")
    globals()[name] = getattr(importlib.import_module(f"hornbeam.{_HOMES[name]}"), name)
    return globals()[name]


if not TYPE_CHECKING:  # Or a type checker would accept any name.
    __getattr__ = _import_name


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
