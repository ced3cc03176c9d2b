"""pandas, Polars and Arrow tables, and lists of dicts, as named columns.

Each library is called directly, since a layer between costs more for each column than a small table's whole
prediction. None is imported first: whoever has one of its tables has done that.
"""

import difflib
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hornbeam.data.arrow import from_arrow, read_stream
from hornbeam.data.cells import NUMPY_KINDS, Cells
from hornbeam.data.schema import Schema
from hornbeam.data.series import from_pandas, is_a, read_series, refuse_many_texts
from hornbeam.runtime.errors import InputError


@dataclass
class Frame:
    """A table's columns, by position."""

    names: list[str]
    shape: tuple[int, int]
    series: Callable[[int], Any]
    """A column, in one of the forms that `data.series` reads."""
    matrix: Callable[[], np.ndarray | None] = lambda: None
    """The whole table, if it is one block of numbers: far quicker than a wide table's columns."""

    def cells(self, position: int, categorical: bool = False) -> Cells:
        series = self.series(position)
        refuse_many_texts(self.names[position], series)
        return read_series(self.names[position], series, categorical)


def as_frame(data: Any, fitted: Schema | None = None) -> Frame | None:
    """A table as a `Frame`, or None if `data` is something else. Of dicts, only `fitted` columns are read."""
    if is_a(data, "pandas", "DataFrame"):
        names = list(map(str, data.columns.tolist()))
        return Frame(names, data.shape, _pandas_columns(data), lambda: _block(data))
    if is_a(data, "polars", "DataFrame"):
        return Frame(data.columns, data.shape, data.to_series)
    if is_a(data, "pyarrow", "Table") or is_a(data, "pyarrow", "RecordBatch"):
        return Frame(data.column_names, data.shape, lambda place: from_arrow(data.column(place)))
    if isinstance(data, list | tuple) and data and isinstance(data[0], Mapping):
        return _from_dicts(data, fitted)
    if _is_series(data):
        return None
    if hasattr(data, "__arrow_c_stream__") and not is_a(data, "polars", "LazyFrame"):
        return as_frame(read_stream(data))
    if not hasattr(type(data), "columns"):
        return None
    if any(hasattr(type(data), run) for run in ("collect", "compute", "df")):
        raise TypeError("X is a lazy table: collect it first.")
    # As an array it would lose its names, and its columns would be matched by position.
    library = type(data).__module__.partition(".")[0]
    raise TypeError(f"X is a table from {library}. Convert it to a pandas, Polars or Arrow table.")


def as_columns(data: Any) -> list[tuple[str | None, Cells]] | None:
    """The names and cells of a series or a table, or None if `data` is neither."""
    if is_a(data, "pyarrow", "ChunkedArray") or is_a(data, "pyarrow", "Array"):
        return [(None, read_series("y", from_arrow(data), False))]
    if _is_series(data):
        name = str(data.name) if data.name else None
        series = from_pandas(data.array) if is_a(data, "pandas", "Series") else data
        return [(name, read_series(name or "y", series, False))]
    if hasattr(data, "__arrow_c_stream__") and not hasattr(data, "columns"):
        return as_columns(read_stream(data))
    if (frame := as_frame(data)) is None:
        return None
    refuse_repeats(frame.names)
    return [(name, frame.cells(place)) for place, name in enumerate(frame.names)]


def refuse_repeats(names: list[str]) -> None:
    if len(set(names)) < len(names):
        name, count = Counter(names).most_common(1)[0]
        raise ValueError(f"The table has {count} columns named {name!r}.")


def find_columns(wanted: Sequence[str], names: Collection[str], holder: str) -> list[int]:
    """Where each wanted name is among `names`."""
    places = {name: place for place, name in enumerate(names)}
    if absent := [name for name in wanted if name not in places]:
        listed = ", ".join(map(repr, absent[:5])) + (f" and {len(absent) - 5} more" if absent[5:] else "")
        nearest = difflib.get_close_matches(absent[0], sorted(places.keys() - set(wanted)), n=1)
        hint = f" The nearest name is {nearest[0]!r}." if nearest else ""
        raise ValueError(f"{holder} has no column {listed}.{hint}")
    return [places[name] for name in wanted]


def values_by_name(row: Any, names: list[str], spell: Callable[[Any], str] = str) -> Sequence[Any]:
    """From a dict or a pandas series. Keys that are not text are matched as `spell` writes them."""
    if type(row) is dict:
        try:
            return list(map(row.__getitem__, names))
        except KeyError:
            pass
    by_name = {spell(key): value for key, value in row.items()}
    find_columns(names, by_name, "The row")
    return [by_name[name] for name in names]


def _from_dicts(rows: Sequence[Any], fitted: Schema | None) -> Frame:
    if not all(issubclass(kind, Mapping) for kind in set(map(type, rows))):
        odd = next(place for place, row in enumerate(rows) if not isinstance(row, Mapping))
        raise InputError("{row} of {X} is not a dict, as the first is.", row=odd)
    names = fitted.names if fitted else list(map(str, dict.fromkeys(key for row in rows for key in row)))
    spell = fitted.conventions.spell if fitted else str
    by_row = []
    for place, row in enumerate(rows):
        try:
            by_row.append(values_by_name(row, names, spell))
        except ValueError as error:
            raise InputError(
                "{row}: {error} Give None for a missing value.", row=place, error=error
            ) from None
    return Frame(names, (len(rows), len(names)), lambda place: [values[place] for values in by_row])


def _is_series(data: Any) -> bool:
    return (
        is_a(data, "pandas", "Series")
        or is_a(data, "polars", "Series")
        or is_a(data, "pyarrow", "ChunkedArray")
    )


def _pandas_columns(frame: Any) -> Callable[[int], Any]:
    """pandas' public ways first make a series, which takes longer than to score a few hundred rows."""
    array_at = getattr(frame, "_get_column_array", lambda place: frame.iloc[:, place].array)
    return lambda place: from_pandas(array_at(place))


def _block(frame: Any) -> np.ndarray | None:
    dtypes = frame.dtypes.tolist()
    plain = dtypes and isinstance(dtypes[0], np.dtype) and dtypes[0].kind in NUMPY_KINDS
    return frame.to_numpy() if plain and len(set(dtypes)) == 1 else None
