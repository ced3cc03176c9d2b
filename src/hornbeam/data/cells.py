"""One column of any source, read into arrays."""

import contextlib
import datetime as dt
import itertools
import operator
import struct
import sys
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from hornbeam.data.column import Column, Kind, Level, as_level, check_value, is_missing, measure
from hornbeam.data.objects import shared_objects
from hornbeam.data.ranking import rank
from hornbeam.runtime.errors import InputError

NUMPY_KINDS = {"f": Kind.NUMBER, "i": Kind.INTEGER, "u": Kind.INTEGER, "b": Kind.BOOLEAN}
MAX_CATEGORIES = 10_000_000  # Below 2**24, so that float32 holds every code.
_EXACT_INTEGERS = 2**53
_FEW_VALUES = 60  # From here on, `itemgetter` and `struct` are up to a third quicker than `fromiter`.
_NONE = type(None)
_NOT_A_LEVEL = -1.0


@dataclass
class Numbers:
    """Ordered values, NaN where missing."""

    kind: Kind
    values: np.ndarray
    source: np.ndarray | None = None
    """The values that are not missing, as they came, if float64 may be too coarse for them."""

    def __len__(self) -> int:
        return len(self.values)

    def describe(self, name: str, categorical: bool) -> Column:
        stays_exact = categorical and self.values.dtype.kind != "f"
        if self.source is not None and not stays_exact:
            refuse_merged(name, self.source, self.values)
        if not categorical:
            return Column(name, self.kind)
        if len(self) > MAX_CATEGORIES:
            refuse_many_categories(name, count_distinct(self.values[self.values == self.values]))
        return self.coded.describe(name, True)

    def encode(self, column: Column) -> np.ndarray:
        same_scale = self.kind.scale is column.kind.scale
        return self.values if same_scale else self.coded.encode(column)

    @cached_property
    def coded(self) -> "Coded":
        if self.source is None and len(self):
            codes, distinct = rank(self.values)
        else:  # Which compares them as they are, not as floats.
            distinct, codes = np.unique(self.values, return_inverse=True)
        if self.kind is Kind.INTEGER and not np.isnan(distinct).any():
            return Coded(codes, list(map(int, distinct.tolist())))
        decode = Column("", self.kind).decode
        return Coded(codes, [decode(value) if value == value else None for value in distinct.tolist()])


@dataclass
class Coded:
    """Any values, as places in a list. The place -1 is missing."""

    codes: np.ndarray
    distinct: list[Any]
    ordered: bool = False
    """Whether the list is in an order that the column's type declares."""

    def __len__(self) -> int:
        return len(self.codes)

    def describe(self, name: str, categorical: bool) -> Column:
        if self.ordered and not categorical:
            return ordered_column(name, [value for value in self.distinct if not is_missing(value)])
        seen = np.zeros(len(self.distinct) + 1, bool)
        seen[self.codes.astype(np.intp, copy=False)] = True
        present = list(itertools.compress(self.distinct, seen.tolist()))
        if set(map(type, present)) <= {str, _NONE}:
            texts = set(present) - {"", None}
            refuse_many_categories(name, len(texts))
            return Column(name, Kind.CATEGORY, tuple(sorted(texts)))
        levels, level_kind = _as_levels(name, [value for value in present if not is_missing(value)])
        refuse_many_categories(name, len(distinct := set(levels)))
        return Column(name, Kind.CATEGORY, sort_levels(distinct), level_kind)

    def encode(self, column: Column) -> np.ndarray:
        if column.has_levels:
            try:
                return look_up([*self.distinct, None], column).take(self.codes)
            except (OverflowError, TypeError, ValueError):
                pass  # Below, the error gets its row.
        encoded = np.full(len(self.distinct) + 1, np.nan, np.float32 if column.levels else np.float64)
        for place, value in enumerate(self.distinct):
            try:
                encoded[place] = column.encode(value)
            except ValueError as error:
                if len(rows := np.flatnonzero(self.codes == place)):
                    raise InputError("{row}: {error}", row=rows[0], error=error) from None
        return encoded.take(self.codes)

    @property
    def coded(self) -> "Coded":
        return self


Cells = Numbers | Coded


def ordered_column(name: str, order: list[Any]) -> Column:
    refuse_many_categories(name, len(order))
    levels, level_kind = _as_levels(name, order)
    if len(set(levels)) < len(levels):
        repeated = next(level for level, count in Counter(levels).items() if count > 1)
        raise ValueError(f"The order of column {name!r} has {repeated!r} twice.")
    return Column(name, Kind.ORDERED, tuple(levels), level_kind)


def sort_levels(levels: set[Level]) -> tuple[Level, ...]:
    """Numbers, and then text."""
    texts = {level for level in levels if isinstance(level, str)}
    return (*sorted(levels - texts), *sorted(texts))


def _as_levels(name: str, values: list[Any]) -> tuple[list[Level], Kind | None]:
    """Each value's level, which equal values share, and their kind if all are dates or datetimes."""
    types = set(map(type, values))
    if types <= {str, float, bool} or (types == {int} and max(map(abs, values)) <= sys.float_info.max):
        return values, None
    for value in values:
        check_value(name, value)
    levels = list(map(as_level, values))
    if not all(isinstance(value, dt.date | np.datetime64) for value in values):
        return levels, None
    kinds = [measure(value)[0] for value in values]
    if set(kinds) == {Kind.DATE, Kind.DATETIME}:
        pairs = zip(levels, kinds, strict=True)
        return [f"{level} 00:00:00" if kind is Kind.DATE else level for level, kind in pairs], Kind.DATETIME
    return levels, kinds[0] if len(set(kinds)) == 1 else None


def look_up(values: Sequence[Any], column: Column) -> np.ndarray:
    """`column.encode` for many categories. Only those that are not levels are examined."""
    try:  # Mostly all are levels.
        if len(values) < _FEW_VALUES:
            return np.fromiter(map(column.codes.__getitem__, values), np.float32, len(values))
        found = operator.itemgetter(*values)(column.codes)
        return np.frombuffer(struct.Struct(f"{len(found)}d").pack(*found)).astype(np.float32)
    except KeyError:
        pass
    marked = map(column.codes.get, values, itertools.repeat(_NOT_A_LEVEL))
    codes = np.fromiter(marked, np.float32, len(values))
    if len(places := (codes == _NOT_A_LEVEL).nonzero()[0]):
        others = [values[place] for place in places.tolist()]
        known = {value: column.encode(value) for value in set(others)}
        codes[places] = list(map(known.__getitem__, others))
    return codes


def to_microseconds(times: np.ndarray) -> np.ndarray:
    """NumPy dates or durations as floats, with NaN for NaT."""
    whole = times.astype(f"{times.dtype.kind}8[us]")
    counted = whole.astype(np.int64).astype(np.float64)
    if np.datetime_data(times.dtype)[0] == "ns":
        counted = counted + (times - whole).astype(np.int64) / 1000
    return np.where(np.isnat(times), np.nan, counted)


def may_round(values: np.ndarray) -> bool:
    """Whether float64 could make two of these numbers equal."""
    if values.dtype.kind == "f" or values.dtype.itemsize < 8 or not values.size:
        return values.dtype.itemsize > 8
    return max(int(values.max()), -int(values.min())) > _EXACT_INTEGERS


def count_distinct(values: np.ndarray) -> int:
    """By sorting, which is several times quicker than `np.unique` where most are distinct."""
    ordered = np.sort(values)
    return len(ordered) - int(np.count_nonzero(ordered[1:] == ordered[:-1]))


def refuse_many_categories(name: str, count: int) -> None:
    if count > MAX_CATEGORIES:
        raise ValueError(f"Column {name!r} has more than {MAX_CATEGORIES:,} categories.")


def refuse_merged(name: str, source: np.ndarray, converted: np.ndarray) -> None:
    converted = converted.astype(np.float64)
    if count_distinct(converted[~np.isnan(converted)]) < count_distinct(source[source == source]):
        raise ValueError(
            f"Column {name!r} has values too close together, for their size, for a 64-bit float to tell "
            "apart. Subtract the smallest from them, round them, or make them text."
        )


def encode_array(values: np.ndarray, column: Column) -> np.ndarray:
    """A one-dimensional NumPy array as a fitted column's numbers."""
    letter = values.dtype.kind
    if letter in NUMPY_KINDS and column.kind.scale is Kind.NUMBER:
        return values
    if letter == "O" and column.has_levels and (shared := shared_objects(values)):
        objects, places = shared
        return Coded(places, objects).encode(column)
    if letter in "OU":
        return encode_objects(values.tolist(), column)
    return from_array(column.name, values, True).encode(column)


def encode_objects(values: Sequence[Any], column: Column) -> np.ndarray:
    """Python values as a fitted column's numbers."""
    try:
        if column.has_levels:
            return look_up(values, column)
        if column.kind.scale is Kind.NUMBER and set(map(type, values)) <= {float, int, bool, _NONE}:
            return np.array(values, np.float64)
    except (OverflowError, TypeError, ValueError):
        pass  # The long way says which cell is wrong.
    return from_objects(column.name, values, True).encode(column)


def from_array(name: str, values: np.ndarray, categorical: bool = False) -> Cells:
    """Read a one-dimensional NumPy array."""
    letter = values.dtype.kind
    if letter in NUMPY_KINDS:
        return Numbers(NUMPY_KINDS[letter], values, values if may_round(values) else None)
    if letter in "mM":
        unit = np.datetime_data(values.dtype)[0]
        kind = Kind.DURATION if letter == "m" else Kind.DATE if unit in "YMWD" else Kind.DATETIME
        times = to_microseconds(values)
        has_nanoseconds = unit == "ns" and np.any(values.view(np.int64) % 1000)
        coarse = has_nanoseconds or np.any(np.abs(times) > _EXACT_INTEGERS)
        return Numbers(kind, times, values if coarse else None)
    if letter == "c":
        raise ValueError(f"Complex data not supported: column {name!r}.")
    if letter == "O" and (shared := shared_objects(values)):
        objects, places = shared
        if any(type(value) is str for value in objects) and all(map(_is_text_or_missing, objects)):
            return Coded(places.astype(np.intp), objects)
    return from_objects(name, values.tolist(), categorical)


def _is_text_or_missing(value: object) -> bool:
    return type(value) is str or is_missing(value)


def from_objects(name: str, values: Sequence[Any], categorical: bool = False) -> Cells:
    """Read Python values. Unless they are declared categorical, they must all be of one kind."""
    if not (values and isinstance(values[0], str)):
        types = set(map(type, values))
        if types <= {float, np.float64, _NONE}:
            return Numbers(Kind.NUMBER, np.array(values, np.float64))
        if types == {int}:
            with contextlib.suppress(OverflowError):
                return from_array(name, np.array(values, np.int64))
    coded = _code(name, values)
    if categorical or set(map(type, coded.distinct)) <= {str, _NONE}:
        return coded
    present = [value for value in coded.distinct if not is_missing(value)]
    for value in present:
        check_value(name, value)
    examples = {measure(value)[0]: value for value in reversed(present)}
    if len({kind.scale for kind in examples}) > 1:
        first_rows = {kind: _first_row(values, value) for kind, value in examples.items()}
        raise InputError(
            "{column} mixes kinds of value: {found}. Correct it, or list it in {categorical_features}.",
            column=name,
            found=", ".join(f"{values[row]!r} in row {row}" for row in first_rows.values()),
        )
    kind = next(iter(examples), Kind.NUMBER)
    if kind is Kind.CATEGORY:
        return coded
    kind = kind if len(examples) == 1 else kind.scale
    measured = coded.encode(Column(name, kind))
    if not np.any(np.abs(measured) > _EXACT_INTEGERS):
        return Numbers(kind, measured)
    return Numbers(kind, measured, np.fromiter(values, object, len(values))[~np.isnan(measured)])


def _code(name: str, values: Sequence[Any]) -> Coded:
    places: dict[Any, int] = defaultdict(itertools.count().__next__)
    try:
        return Coded(np.fromiter(map(places.__getitem__, values), np.intp, len(values)), list(places))
    except TypeError:  # A cell cannot be hashed. NumPy's masked value may be that cell.
        values = [None if is_missing(value) else value for value in values]
        for value in values:
            check_value(name, value)
        return _code(name, values)


def _first_row(values: Sequence[Any], wanted: object) -> int:
    return next(row for row, value in enumerate(values) if value is wanted)
