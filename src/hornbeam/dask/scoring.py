"""Lazy predictions, partition by partition."""

from typing import TYPE_CHECKING, Any

import dask
import dask.array as da
import numpy as np
import pandas as pd
import pyarrow as pa

from hornbeam.dask.partitions import as_rows
from hornbeam.export.wording import output_names
from hornbeam.model.model import Model

if TYPE_CHECKING:
    from hornbeam.estimators.base import Estimator


def predict(model: "Estimator | Model", X: Any, *, offset: Any = None) -> Any:
    """A fitted estimator's label or number for each row. Nothing is computed until the result is.

    A Dask DataFrame gives a Series with the same index, and an array gives an array. Several outputs give
    a column each. `offset` is a number, or a Dask collection with X's rows: an array only if X is one.
    """
    fitted = _model_of(model)
    names = output_names(fitted)
    return _map_rows(fitted, False, X, offset, names if len(names) > 1 else None)


def predict_proba(model: "Estimator | Model", X: Any, *, offset: Any = None) -> Any:
    """Each class's probability for each row, lazily. A Dask DataFrame gives one with a column for each label.

    The columns' names are text, as Parquet needs. `offset` is as for `predict`.
    """
    fitted = _model_of(model)
    if len(fitted.outputs.classes) != 1:
        raise ValueError("predict_proba on a cluster needs a classifier with one output.")
    return _map_rows(fitted, True, X, offset, list(map(str, fitted.outputs.classes[0].tolist())))


def _model_of(fitted: "Estimator | Model") -> Model:
    return fitted if isinstance(fitted, Model) else fitted.model_


def _map_rows(model: Model, proba: bool, X: Any, offset: Any, columns: list[str] | None) -> Any:
    X = as_rows(X, "X")
    offset = _beside(X, model.offset_or_zero(offset))
    no_rows = X._meta if not isinstance(X, da.Array) else np.empty((0, X.shape[1]), X.dtype)
    model.read(no_rows)  # A column that is absent is an error now.
    meta = _score(no_rows, None, [model], proba, columns)
    # One copy in the graph for all partitions. The list keeps Dask from taking the model apart.
    shared = dask.delayed([model], traverse=False, pure=False)
    if not isinstance(X, da.Array):
        return X.map_partitions(_score, offset, shared, proba, columns, meta=meta, enforce_metadata=False)
    shape = {"drop_axis": 1} if columns is None else {"chunks": (X.chunks[0], (len(columns),))}
    return X.map_blocks(_score, offset, shared, proba, columns, dtype=meta.dtype, meta=meta, **shape)


def _beside(X: Any, offset: Any) -> Any:
    """The offset in a form of which Dask gives each of X's partitions its own part."""
    if offset is None or np.isscalar(offset):
        return offset
    offset = as_rows(offset, "offset")
    if isinstance(offset, da.Array) != isinstance(X, da.Array):
        raise TypeError("X and offset must both be Dask arrays, or neither.")
    if not isinstance(offset, da.Array):
        return offset
    return (offset[:, None] if offset.ndim == 1 else offset).rechunk({0: X.chunks[0]})


def _score(X: Any, offset: Any, held: list[Model], proba: bool, columns: list[str] | None) -> Any:
    (model,) = held
    if X.shape[0]:
        values = (model.predict_values if proba else model.predict)(X, offset=offset, n_jobs=1)
    else:
        values = np.empty((0, model.outputs.first_slots[-1]))
        values = values if proba else model.decide(values)
    if not isinstance(X, pd.DataFrame):
        return values
    dtype = values.dtype if proba else _label_type(model, values.dtype)
    if columns is None:
        return pd.Series(values, X.index, dtype, "prediction")
    return pd.DataFrame(values, X.index, columns, dtype)


def _label_type(model: Model, dtype: np.dtype) -> Any:
    """Parquet is written with the types of an empty partition, in which `object` would not say what it holds."""
    if dtype.kind not in "OU":
        return dtype
    labels = [label for classes in model.outputs.classes for label in classes.tolist()]
    if len(set(map(type, labels))) > 1:
        return object
    return pd.StringDtype("pyarrow") if isinstance(labels[0], str) else pd.ArrowDtype(pa.array(labels).type)
