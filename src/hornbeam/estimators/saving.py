"""An estimator as the plain data that a model file keeps of it, and `load`. scikit-learn is imported on demand."""

import functools
import importlib
import inspect
from collections.abc import Set
from typing import TYPE_CHECKING, Any, TypeVar, overload

import numpy as np

from hornbeam.learn.settings import custom_name
from hornbeam.model.file import read_model
from hornbeam.model.model import Model
from hornbeam.model.parts import File, name_of
from hornbeam.parameters.catalogue import ESTIMATORS

if TYPE_CHECKING:
    from hornbeam.estimators.base import Estimator

Loaded = TypeVar("Loaded")

_SCALARS = {type(None), bool, int, float, str}


@overload
def load(file: File) -> "Estimator | Model": ...
@overload
def load(file: File, kind: type[Loaded]) -> Loaded: ...
def load(file: File, kind: type = object) -> Any:
    """The estimator that `save` wrote or, if no estimator fitted it, the `Model`. Nothing in the file is run.

    `file` is a path or a binary file object. Give the class that you expect as `kind`, and type checkers know it.
    Raises ValueError if the file is not a model of that kind, is damaged, or comes from a newer Hornbeam.
    """
    model, described = read_model(file)
    loaded = model if described is None or kind is Model else _estimator_of(model, described, name_of(file))
    if not isinstance(loaded, kind):
        raise ValueError(f"{name_of(file)} holds a {type(loaded).__name__}, not a {kind.__name__}.")
    return loaded


def _estimator_of(model: Model, described: dict[str, Any], path: str) -> Any:
    try:
        estimator = build(described)
        classifies = hasattr(type(estimator), "classes_")
        if described["class"] not in ESTIMATORS or classifies != bool(model.outputs.classes):
            raise ValueError("its class does not fit its model")
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise ValueError(f"{path} is damaged, or comes from a newer Hornbeam: {error}") from None
    estimator.model_ = model
    return estimator


def describe(value: Any) -> dict[str, Any]:
    """An object as the name of a class that `build` knows, and its arguments."""
    if isinstance(value, np.random.RandomState):
        return {"class": "RandomState", "parameters": {"state": value.get_state()}}
    own: type = type(value)
    if (kind := _saved_class(own)) is None:
        return {"class": None, "parameters": {"repr": repr(value)}}
    held = vars(value) | getattr(value, "cvargs", {})
    plain = {}
    objects = {}
    for key in filter(held.__contains__, _parameter_names(kind)):
        item = held[key]
        if type(item) in _SCALARS:
            plain[key] = item
        elif key in ("loss", "eval_metric") and callable(item):
            plain[key] = custom_name(item)  # Only its name is kept, so that a new fit cannot silently differ.
        elif _is_object(item):
            objects[key] = describe(item)
        else:
            plain[key] = _plain(item)
    return {"class": kind.__name__, "parameters": plain, "objects": objects}


@functools.cache
def _saved_class(kind: type) -> type | None:
    """The estimator that it is or derives from, or scikit-learn's splitter. No other class's code can be saved."""
    if name := next((base.__name__ for base in kind.__mro__ if base.__name__ in ESTIMATORS), None):
        return _find_class(name)
    return kind if _splitter_named(kind.__name__) is kind else None


@functools.cache
def _parameter_names(kind: type) -> list[str]:
    return list(inspect.signature(kind).parameters)


def _is_object(value: object) -> bool:
    return callable(value) or (
        not isinstance(value, str) and any(hasattr(value, method) for method in ("fit", "split", "randint"))
    )


def _plain(value: Any) -> Any:
    """A copy, which later changes to the parameter do not reach."""
    if not hasattr(value, "__iter__") or isinstance(value, str):
        return value
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, np.ndarray):
        return value.copy()
    items = [list(item) if isinstance(item, Set | range) else item for item in value]  # A file holds no set.
    return tuple(items) if isinstance(value, tuple) else items


def build(described: dict[str, Any]) -> Any:
    if described["class"] == "RandomState":
        generator = np.random.RandomState()
        generator.set_state(described["parameters"]["state"])
        return generator
    objects = {key: build(item) for key, item in described["objects"].items() if item["class"]}
    return _find_class(described["class"])(**described["parameters"], **objects)


def _find_class(name: str) -> type:
    if name in ESTIMATORS:
        return getattr(importlib.import_module(f"hornbeam.estimators.{ESTIMATORS[name][0]}"), name)
    splitter = _splitter_named(name)
    if not (isinstance(splitter, type) and hasattr(splitter, "split")):
        raise ValueError(f"it names the unknown class {name!r}")
    return splitter


def _splitter_named(name: str) -> Any:
    return getattr(importlib.import_module("sklearn.model_selection"), name, None)  # Slow, and seldom needed.
