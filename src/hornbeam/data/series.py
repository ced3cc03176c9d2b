"""One column as its library holds it: a list, a NumPy array, a pandas array, a Polars series or `Coded`."""

import sys
from dataclasses import replace
from typing import Any

import numpy as np

from hornbeam.data import cells
from hornbeam.data.arrow import from_arrow
from hornbeam.data.cells import (
    NUMPY_KINDS,
    Cells,
    Coded,
    Numbers,
    count_distinct,
    encode_array,
    encode_objects,
    from_array,
    from_objects,
    may_round,
    refuse_many_categories,
)
from hornbeam.data.column import Column, Kind
from hornbeam.data.texts import encode_text, is_text, read_text

_CELLS_SAMPLED = 10_000
# Polars' `fill_null` is slow to start, but then four times as quick as `to_numpy`.
_CELLS_WORTH_FILLING = 30_000
_MISSING = np.array([np.nan], np.float32)


def is_a(data: object, module: str, name: str) -> bool:
    return isinstance(data, getattr(sys.modules.get(module), name, ()))


def from_pandas(array: Any) -> Any:
    """The array under a pandas series, as NumPy or Arrow holds it if either does."""
    if isinstance(array, np.ndarray):
        return array
    kind = type(array.dtype).__name__
    if kind == "ArrowDtype":
        return from_arrow(array.__arrow_array__())
    is_numpy = kind in ("NumpyEADtype", "SparseDtype") or isinstance(array.dtype, np.dtype)
    return np.asarray(array) if is_numpy else array


def read_series(name: str, series: Any, categorical: bool) -> Cells:
    if isinstance(series, Coded):
        return series
    if isinstance(series, list):
        return from_objects(name, series, categorical)
    if isinstance(series, np.ndarray):
        return from_array(name, series, categorical)
    if is_text(series):
        return read_text(name, series)
    read = _read_polars if is_a(series, "polars", "Series") else _read_pandas
    return read(name, series, categorical)


def encode_series(series: Any, column: Column) -> np.ndarray:
    """As a fitted column's numbers."""
    if isinstance(series, np.ndarray):
        return encode_array(series, column)
    if isinstance(series, list):
        return encode_objects(series, column)
    if column.matches_text_exactly:
        if is_a(series, "pandas", "Categorical") and is_text(categories := series.dtype.categories.array):
            return _encode_categories(categories, series.codes, column)
        if is_text(series):
            return encode_text(series, column)
    return read_series(column.name, series, column.has_levels).encode(column)


def refuse_many_texts(name: str, series: Any) -> None:
    """By counting the hashes of the text, which takes a small part of the time that listing it would."""
    if isinstance(series, Coded) or len(series) <= cells.MAX_CATEGORIES:
        return
    if is_a(series, "pandas", "Categorical"):
        if len(series.categories) <= cells.MAX_CATEGORIES:
            return
        series = series.categories.array.take(series.codes, allow_fill=True)
    if not (isinstance(series, list) or is_text(series) or getattr(series.dtype, "kind", "-") in "OU"):
        return
    sample = list(series[:: len(series) // _CELLS_SAMPLED + 1])
    distinct_share = len({cell for cell in sample if isinstance(cell, str)}) / len(sample)
    if 2 * distinct_share * len(series) > cells.MAX_CATEGORIES:
        refuse_many_categories(name, count_distinct(_hash_texts(series)))


def _hash_texts(series: Any) -> np.ndarray:
    """Of the cells that are text, and not empty."""
    if getattr(getattr(series, "dtype", None), "storage", None) == "pyarrow":
        series = from_arrow(series.__arrow_array__())
    if is_a(series, "polars", "Series"):
        text = series.cast(str)
        return text.hash().filter(text != "").to_numpy()
    texts = filter(None, filter(str.__instancecheck__, series))
    return np.fromiter(map(hash, texts), np.int64)


def _read_pandas(name: str, array: Any, categorical: bool) -> Cells:
    """The types that NumPy lacks."""
    dtype = array.dtype
    if dtype.name == "category":
        needs_order = dtype.ordered and not categorical
        if needs_order or len(array) >= len(dtype.categories):
            return Coded(array.codes, dtype.categories.tolist(), needs_order)
        codes, distinct = array.factorize()
        return Coded(codes, distinct.tolist())
    if dtype.kind in NUMPY_KINDS:
        missing = array.isna()
        return _with_gaps(name, array[~missing].to_numpy(dtype.numpy_dtype), missing, categorical)
    if dtype.kind == "M":
        return _instants(name, array.tz_convert(None).to_numpy())
    if dtype.name.startswith("period"):
        return from_array(name, array.to_timestamp().to_numpy())
    return from_objects(name, array.tolist(), categorical)


def _read_polars(name: str, series: Any, categorical: bool) -> Cells:
    pl = sys.modules["polars"]
    dtype = series.dtype
    if dtype.is_float():
        is_worth_filling = len(series) > _CELLS_WORTH_FILLING and series.has_nulls()
        return Numbers(Kind.NUMBER, (series.fill_null(np.nan) if is_worth_filling else series).to_numpy())
    is_numpy_integer = dtype.is_integer() and not isinstance(dtype, pl.Int128 | pl.UInt128)
    if is_numpy_integer or isinstance(dtype, pl.Boolean):
        if not series.has_nulls():
            return from_array(name, series.to_numpy())
        return _with_gaps(name, series.drop_nulls().to_numpy(), series.is_null().to_numpy(), categorical)
    if isinstance(dtype, pl.Datetime) and dtype.time_zone:
        return _instants(name, series.to_numpy())
    if isinstance(dtype, pl.Date | pl.Datetime | pl.Duration):
        return from_array(name, series.to_numpy())
    return from_objects(name, series.to_list(), categorical)


def _with_gaps(name: str, present: np.ndarray, missing: np.ndarray, categorical: bool) -> Cells:
    if len(present) == len(missing):
        return from_array(name, present)
    coarse = may_round(present)
    if coarse and categorical:
        distinct, places = np.unique(present, return_inverse=True)
        codes = np.full(len(missing), -1)
        codes[~missing] = places
        return Coded(codes, distinct.tolist())
    values = np.full(len(missing), np.nan)
    values[~missing] = present
    return Numbers(NUMPY_KINDS[present.dtype.kind], values, present if coarse else None)


def _instants(name: str, utc: np.ndarray) -> Numbers:
    times = from_array(name, utc)
    assert isinstance(times, Numbers)
    return replace(times, kind=Kind.INSTANT)


def _encode_categories(categories: Any, codes: np.ndarray, column: Column) -> np.ndarray:
    """Looks up the categories or the cells, whichever are fewer. The code -1 is missing."""
    if len(categories) <= len(codes):
        return np.concatenate([encode_text(categories, column), _MISSING]).take(codes)
    return np.where(codes < 0, _MISSING, encode_text(categories.take(codes), column))
