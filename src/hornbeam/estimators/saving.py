"""An estimator to and from a model file: its class, parameters and fitted attributes beside the model."""

import importlib
import inspect
import os
from typing import Any

import numpy as np

from hornbeam.model.ensemble import Model
from hornbeam.model.file import read_model, write_model
from hornbeam.parameters.catalogue import ESTIMATORS


def save(estimator: Any, model: Model, path: str | os.PathLike[str]) -> None:
    fitted = {
        name: value for name, value in vars(estimator).items() if name.endswith("_") and name != "model_"
    }
    write_model(path, model, _describe(estimator) | {"fitted": fitted})


def load(path: str | os.PathLike[str]) -> Any:
    """The estimator that `save` wrote. The file is checked, and nothing in it is run.

    Raises ValueError if the file is not a model, is damaged, or comes from a newer Hornbeam.
    """
    model, described = read_model(path)
    try:
        estimator = _build(described)
        if hasattr(type(estimator), "classes_") != bool(model.outputs.classes):
            raise ValueError("its class does not fit its model")
        if not all(name.endswith("_") and not name.startswith("_") for name in described["fitted"]):
            raise ValueError("its attributes are not valid")
        estimator._set_fitted(model, **described["fitted"])
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise ValueError(f"{path} is damaged, or comes from a newer Hornbeam: {error}") from None
    return estimator


def _describe(value: Any) -> dict[str, Any]:
    """An object as the name of a class that `_build` knows, and its arguments."""
    if isinstance(value, np.random.RandomState):
        return {"class": "RandomState", "parameters": {"state": value.get_state()}}
    name = next((kind.__name__ for kind in type(value).__mro__ if kind.__name__ in ESTIMATORS), None)
    kind = _find_class(name) if name else type(value)
    if not name and _splitter_named(kind.__name__) is not kind:
        return {"class": None, "parameters": {"repr": repr(value)}}  # Its code cannot be saved.
    held = vars(value) | getattr(value, "cvargs", {})
    arguments = {key: held[key] for key in inspect.signature(kind).parameters if key in held}
    objects = {key: _describe(item) for key, item in arguments.items() if _is_object(item)}
    plain = {key: _plain(item) for key, item in arguments.items() if key not in objects}
    return {"class": kind.__name__, "parameters": plain, "objects": objects}


def _is_object(value: Any) -> bool:
    return callable(value) or (
        not isinstance(value, str) and any(hasattr(value, method) for method in ("fit", "split", "randint"))
    )


def _plain(value: Any) -> Any:
    listed = hasattr(value, "__iter__") and not isinstance(value, str | dict | tuple | np.ndarray)
    return list(value) if listed else value


def _build(described: dict[str, Any]) -> Any:
    if described["class"] == "RandomState":
        generator = np.random.RandomState()
        generator.set_state(described["parameters"]["state"])
        return generator
    objects = {key: _build(item) for key, item in described["objects"].items() if item["class"]}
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
