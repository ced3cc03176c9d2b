"""One column as its library holds it: a list, a NumPy array, a pandas array, a Polars series or `Coded`."""

import sys
import weakref
from collections.abc import Callable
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
    look_up,
    may_round,
    refuse_many_categories,
)
from hornbeam.data.column import Column, Kind

# Python looks up this many cells of text in the time that a call to the library takes to start.
_FEW_FOR_ARROW = 100
_FEW_FOR_POLARS = 500
_CELLS_SAMPLED = 10_000
_MISSING = np.array([np.nan], np.float32)

_listings: dict[tuple[int, object], Any] = {}


def is_a(data: object, module: str, name: str) -> bool:
    return isinstance(data, getattr(sys.modules.get(module), name, ()))


def from_pandas(array: Any) -> Any:
    """The array under a pandas series, as NumPy or Arrow holds it if either does."""
    if isinstance(array, np.ndarray):
        return array
    dtype = array.dtype
    if is_a(dtype, "pandas", "ArrowDtype"):
        return from_arrow(array.__arrow_array__())
    is_sparse = hasattr(dtype, "fill_value")
    is_numpy = isinstance(dtype, np.dtype) or type(dtype).__name__ == "NumpyEADtype"
    return np.asarray(array) if is_numpy or is_sparse else array


def read_series(name: str, series: Any, categorical: bool) -> Cells:
    if isinstance(series, Coded):
        return series
    if isinstance(series, list):
        return from_objects(name, series, categorical)
    if isinstance(series, np.ndarray):
        return from_array(name, series, categorical)
    read = _read_polars if is_a(series, "polars", "Series") else _read_pandas
    return read(name, series, categorical)


def encode_series(series: Any, column: Column) -> np.ndarray:
    """As a fitted column's numbers."""
    if isinstance(series, np.ndarray):
        return encode_array(series, column)
    if isinstance(series, list):
        return encode_objects(series, column)
    if column.matches_text_exactly:
        if _is_text(series):
            return _look_up_text(series, column)
        if is_a(series, "pandas", "Categorical") and _is_text(categories := series.dtype.categories.array):
            return _look_up_categories(categories, series.codes, column)
    return read_series(column.name, series, column.has_levels).encode(column)


def refuse_many_texts(name: str, series: Any) -> None:
    """By counting the hashes of the text, which takes a small part of the time that listing it would."""
    if isinstance(series, Coded) or len(series) <= cells.MAX_CATEGORIES:
        return
    if is_a(series, "pandas", "Categorical"):
        if len(series.categories) <= cells.MAX_CATEGORIES:
            return
        series = series.categories.array.take(series.codes, allow_fill=True)
    if not (isinstance(series, list) or _is_text(series) or getattr(series.dtype, "kind", "-") in "OU"):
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


def _is_text(series: Any) -> bool:
    dtype = getattr(series, "dtype", None)
    if is_a(dtype, "pandas", "StringDtype"):
        return True
    pl = sys.modules.get("polars")
    return pl is not None and isinstance(dtype, (pl.String, pl.Categorical, pl.Enum))


def _read_pandas(name: str, array: Any, categorical: bool) -> Cells:
    """The types that NumPy lacks."""
    dtype = array.dtype
    if dtype.name == "category":
        needs_order = dtype.ordered and not categorical
        if needs_order or len(array) >= len(dtype.categories):
            return Coded(array.codes, dtype.categories.tolist(), needs_order)
    if dtype.name == "category" or _is_text(array):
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
        return Numbers(Kind.NUMBER, series.to_numpy())
    if _is_text(series) and len(series) > _FEW_FOR_POLARS:
        categories = pl.Categories.random()
        coded = series.cast(pl.String).cast(pl.Categorical(categories))
        codes = coded.to_physical().to_numpy()
        if coded.has_nulls():
            codes = np.fmax(codes, -1).astype(np.intp)
        return Coded(codes, categories.to_series().to_list())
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


def _look_up_text(text: Any, column: Column) -> np.ndarray:
    """Each cell's place among the column's levels, found by the library that holds the text."""
    storage = getattr(text.dtype, "storage", None)  # Which only pandas' text has.
    if not storage:
        return _look_up_in_polars(text, column)
    if storage != "pyarrow":
        return encode_array(np.asarray(text), column)
    in_arrow = text.__arrow_array__()
    if len(in_arrow) <= _FEW_FOR_ARROW + len(column.levels) // 2:
        return look_up(in_arrow.to_pylist(), column)
    return _listed_as(_arrow_look_up, column)(in_arrow)


def _look_up_categories(categories: Any, codes: np.ndarray, column: Column) -> np.ndarray:
    """The categories or the cells, whichever are fewer. The code -1 is missing."""
    if len(categories) <= len(codes):
        return np.concatenate([_look_up_text(categories, column), _MISSING]).take(codes)
    return np.where(codes < 0, _MISSING, _look_up_text(categories.take(codes), column))


def _look_up_in_polars(text: Any, column: Column) -> np.ndarray:
    if len(text) <= _FEW_FOR_POLARS + len(column.levels) // 4:
        return look_up(text.to_list(), column)
    found = text.cast(str).cast(_listed_as(_polars_levels, column), strict=False)
    codes = found.to_physical().to_numpy().astype(np.float32)
    is_empty = codes == len(column.levels)
    if found.null_count() > text.null_count():
        codes[text.is_not_null().to_numpy() & np.isnan(codes)] = column.unseen_code
    codes[is_empty] = _MISSING
    return codes


def _polars_levels(column: Column) -> Any:
    return sys.modules["polars"].Enum([*column.levels, ""])


def _arrow_look_up(column: Column) -> Callable[[Any], np.ndarray]:
    import pyarrow as pa
    import pyarrow.compute as pc

    index_in = pc.get_function("index_in").call
    options = pc.SetLookupOptions(pa.array([*column.levels, "", None], pa.large_string()))
    codes = np.array([*range(len(column.levels)), np.nan, np.nan, column.unseen_code], np.float32)

    def look_up_cells(text: Any) -> np.ndarray:
        places = index_in([text], options)  # Null for a new category.
        return codes.take((places.fill_null(len(codes) - 1) if places.null_count else places).to_numpy())

    return look_up_cells


def _listed_as(make: Callable[[Column], Any], column: Column) -> Any:
    """The levels in a library's own form, kept for as long as the column is."""
    key = (id(column), make)
    if key not in _listings:
        _listings[key] = make(column)
        weakref.finalize(column, _listings.pop, key, None)
    return _listings[key]
