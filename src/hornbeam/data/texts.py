"""The text of pandas and Polars as codes, read from the library's own buffers."""

import sys
import weakref
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from hornbeam.data.cells import Cells, Coded, encode_array, from_array, look_up, refuse_many_categories
from hornbeam.data.column import Column, Kind
from hornbeam.data.dictionary import ABSENT, NULL, Dictionary, find_texts, number_texts
from hornbeam.data.text_buffers import Chunk, chunk_of_list, chunks_of_arrow, chunks_of_polars

# Python looks up so many cells in the time that the library takes to hand over its buffers.
_FEW_FOR_ARROW = 30
_FEW_FOR_POLARS = 150


@dataclass
class Texts(Coded):
    """The distinct texts all differ and all occur, so to sort them is to give them their codes."""

    prefixes: np.ndarray = field(kw_only=True)

    def describe_and_encode(self, name: str) -> tuple[Column, np.ndarray]:
        order = self.prefixes.argsort().tolist()  # Nearly right, which makes Python's sort quick.
        order.sort(key=self.distinct.__getitem__)
        if order and not self.distinct[order[0]]:  # Empty text is missing.
            del order[0]
        refuse_many_categories(name, len(order))
        codes = np.full(len(self.distinct) + 1, np.nan, np.float32)
        codes[order] = np.arange(len(order))
        return Column(name, Kind.CATEGORY, tuple(map(self.distinct.__getitem__, order))), codes.take(
            self.codes
        )


class _Levels(NamedTuple):
    dictionary: Dictionary
    codes: np.ndarray  # By number in the dictionary, and then for ABSENT and NULL.


_levels_by_column: dict[int, _Levels] = {}


def is_text(series: Any) -> bool:
    dtype = getattr(series, "dtype", None)
    if (pd := sys.modules.get("pandas")) and isinstance(dtype, pd.StringDtype):
        return True
    pl = sys.modules.get("polars")
    return pl is not None and isinstance(dtype, (pl.String, pl.Categorical, pl.Enum))


def read_text(name: str, series: Any) -> Cells:
    storage = getattr(series.dtype, "storage", "polars")
    if storage not in ("pyarrow", "polars"):
        return from_array(name, series.to_numpy(object, na_value=""))
    if storage == "pyarrow":
        dictionary, numbers = number_texts(lambda: chunks_of_arrow(series.__arrow_array__()), len(series))
    else:
        dictionary, numbers = number_texts(lambda: chunks_of_polars(series), len(series))
    return Texts(numbers, dictionary.texts(), prefixes=dictionary.prefixes())


def encode_text(series: Any, column: Column) -> np.ndarray:
    """As the codes of a fitted column that `matches_text_exactly`."""
    storage = getattr(series.dtype, "storage", "polars")
    if storage not in ("pyarrow", "polars"):
        return encode_array(np.asarray(series), column)
    if storage == "pyarrow":
        in_arrow = series.__arrow_array__()
        if len(in_arrow) <= _FEW_FOR_ARROW:
            return look_up(in_arrow.to_pylist(), column)
        return _find_levels(chunks_of_arrow(in_arrow), len(in_arrow), column)
    if len(series) <= _FEW_FOR_POLARS:
        return look_up(series.to_list(), column)
    return _find_levels(chunks_of_polars(series), len(series), column)


def _find_levels(chunks: Iterable[Chunk], n_cells: int, column: Column) -> np.ndarray:
    dictionary, codes = _levels_by_column.get(id(column)) or _list_levels(column)
    return codes.take(find_texts(dictionary, chunks, n_cells))


def _list_levels(column: Column) -> _Levels:
    """They are kept for as long as the column is."""
    texts = chunk_of_list([*map(str, column.levels), ""])
    dictionary, numbers = number_texts(lambda: [texts], texts.n_cells)
    codes = np.full(texts.n_cells + 2, np.nan, np.float32)
    codes[numbers[:-1]] = np.arange(len(column.levels))
    codes[[numbers[-1], NULL]] = np.nan
    codes[ABSENT] = column.unseen_code
    _levels_by_column[id(column)] = levels = _Levels(dictionary, codes)
    weakref.finalize(column, _levels_by_column.pop, id(column), None)
    return levels
