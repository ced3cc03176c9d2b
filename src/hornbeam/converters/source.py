"""Telling what a source is, and handing it to its converter."""

import json
import os
from pathlib import Path
from typing import Any

from hornbeam.converters import ubjson
from hornbeam.converters.columns import Example
from hornbeam.converters.errors import Unsupported, damage_reported
from hornbeam.converters.lightgbm import from_lightgbm, from_lightgbm_object
from hornbeam.converters.lightgbm_files import read_dump, read_text
from hornbeam.converters.sklearn import from_sklearn
from hornbeam.converters.xgboost import from_xgboost, from_xgboost_object
from hornbeam.model.model import Model

_BY_PACKAGE = {"lightgbm": from_lightgbm_object, "xgboost": from_xgboost_object, "sklearn": from_sklearn}
_DUMP = (
    "it is a dump of XGBoost's trees, which lacks the objective and the base score. "
    'Save the model with save_model("model.json")'
)
_PICKLE = "it is a pickle, and opening one can run any code. If you trust it, load it and pass the model to hb.convert"
_OLD_BINARY = (
    'it is in XGBoost\'s old binary format. Load it there, and save it with save_model("model.json")'
)
_OTHER_FILES = {
    (b"booster[", b"0:[", b"0:leaf"): _DUMP,
    (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05"): _PICKLE,
    (b"binf",): _OLD_BINARY,
}
"""By how they begin."""


def convert(source: Any, *, like: Any = None) -> Model:
    """A model of LightGBM, XGBoost or scikit-learn as a `Model`, which takes the same leaf for every row.

    Parameters
    ----------
    source : a fitted model, or a path or a binary file object
        A file is LightGBM's text or JSON, or XGBoost's JSON or UBJSON. Reading it does not need its library.
    like : a table, optional
        The table that the model was fitted on, or some rows of it. It gives the columns' names, and the pandas
        categories behind their codes, where the model does not record these.
    """
    example = Example.of(like)
    if isinstance(source, Model):
        return source
    if isinstance(source, str | os.PathLike):
        return _from_bytes(Path(source).read_bytes(), os.fspath(source), example)
    if isinstance(source, bytes | bytearray):
        return _from_bytes(bytes(source), "the bytes", example)
    if hasattr(source, "read"):
        content = source.read()
        return _from_bytes(content.encode() if isinstance(content, str) else content, "the file", example)
    packages = [kind.__module__.partition(".")[0] for kind in type(source).__mro__]
    if "hornbeam" in packages and hasattr(source, "model_"):
        return source.model_
    with damage_reported(type(source).__name__):
        if isinstance(source, dict):
            return _from_document(source, example)
        for package in packages:
            if package in _BY_PACKAGE:
                return _BY_PACKAGE[package](source, example)
    raise TypeError(
        f"Cannot convert a {type(source).__name__}. Give a tree model of LightGBM, XGBoost or scikit-learn, "
        "or a model file of LightGBM or XGBoost."
    )


def _from_bytes(content: bytes, name: str, example: Example | None) -> Model:
    with damage_reported(name):
        if ubjson.is_ubjson(content):
            return _from_document(ubjson.decode(content), example)
        start = content[:256].removeprefix(b"\xef\xbb\xbf").lstrip()
        if start.startswith((b"{", b"[")):
            return _from_document(json.loads(content), example)
        if start.split()[:1] == [b"tree"]:
            return from_lightgbm(read_text(content.decode("utf-8-sig")), example)
        for beginnings, reason in _OTHER_FILES.items():
            if start.startswith(beginnings):
                raise Unsupported(reason)
        raise Unsupported("it is not a model file of LightGBM (text or JSON) or XGBoost (JSON or UBJSON)")


def _from_document(document: Any, example: Example | None) -> Model:
    if isinstance(document, dict) and "learner" in document:
        if "gradient_booster" in document["learner"] and "learner_train_param" in document["learner"]:
            raise Unsupported(
                "it is XGBoost's configuration, which has no trees. Save the model with save_model"
            )
        return from_xgboost(document, example)
    if isinstance(document, dict) and "tree_info" in document:
        return from_lightgbm(read_dump(document), example)
    if isinstance(document, list) and document and "nodeid" in document[0]:
        raise Unsupported(_DUMP)
    raise Unsupported("it is JSON, but not a model of LightGBM or XGBoost")
