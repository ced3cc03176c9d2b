"""What each column means, and how one of its values becomes the number that trees compare."""

import datetime as dt
import math
import numbers
from dataclasses import dataclass
from decimal import Decimal
from enum import StrEnum
from functools import cached_property
from typing import Any

import numpy as np

Level = str | int | float | bool

_EPOCH = dt.datetime(1970, 1, 1)
_MICROSECOND = dt.timedelta(microseconds=1)


class Kind(StrEnum):
    """A category's number is its place among the levels. Times count microseconds, from 1970 or midnight."""

    NUMBER = "number"
    INTEGER = "integer"
    BOOLEAN = "boolean"
    CATEGORY = "category"
    DATE = "date"
    DATETIME = "datetime"
    INSTANT = "datetime with a time zone"  # Held as UTC.
    TIME = "time of day"
    DURATION = "duration"

    @property
    def scale(self) -> "Kind":
        """Kinds on one scale can stand in for each other."""
        return _SCALES.get(self, self)


_SCALES = {Kind.INTEGER: Kind.NUMBER, Kind.BOOLEAN: Kind.NUMBER, Kind.DATE: Kind.DATETIME}


def is_missing(value: Any) -> bool:
    """None, NaN, NaT, pandas' NA and empty text."""
    if isinstance(value, str):
        return not value
    return value is None or type(value).__name__ == "NAType" or (value != value) is True or _is_nan(value)


def _is_nan(value: Any) -> bool:
    return isinstance(value, np.generic) and bool(value != value)


def measure(value: Any) -> tuple[Kind, float]:
    """The kind of a value that is not missing, and its number if it has one."""
    match value:
        case bool() | np.bool_():
            return Kind.BOOLEAN, float(value)
        case np.datetime64():
            return Kind.DATETIME, float(to_microseconds(np.array(value)))
        case np.timedelta64():
            return Kind.DURATION, float(to_microseconds(np.array(value)))
        case numbers.Integral():
            return Kind.INTEGER, float(value)
        case numbers.Real() | Decimal():
            return Kind.NUMBER, float(value)
        case dt.datetime():
            since = (value.replace(tzinfo=None) - (value.utcoffset() or dt.timedelta())) - _EPOCH
            return Kind.INSTANT if value.tzinfo else Kind.DATETIME, _span(since)
        case dt.date():
            return Kind.DATE, _span(value - _EPOCH.date())
        case dt.time():
            return Kind.TIME, _span(dt.datetime.combine(_EPOCH, value, tzinfo=None) - _EPOCH)
        case dt.timedelta():
            return Kind.DURATION, _span(value)
    return Kind.CATEGORY, math.nan


def _span(span: dt.timedelta) -> float:
    return span // _MICROSECOND + getattr(span, "nanoseconds", 0) % 1000 / 1000  # pandas counts finer.


def to_microseconds(times: np.ndarray) -> np.ndarray:
    """NumPy dates or durations as floats, with NaN for NaT."""
    whole = times.astype(f"{times.dtype.kind}8[us]")
    counted = whole.astype(np.int64).astype(np.float64)
    if np.datetime_data(times.dtype)[0] == "ns":
        counted = counted + (times - whole).astype(np.int64) / 1000
    return np.where(np.isnat(times), np.nan, counted)


def as_level(value: Any) -> Level:
    """A category as a value that a model file can hold."""
    if isinstance(value, np.generic):
        value = value.astype(f"{value.dtype.kind}8[us]").item() if value.dtype.kind in "mM" else value.item()
    return value if type(value) in (str, int, float, bool) else str(value)


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind
    levels: tuple[Level, ...] = ()
    """The categories seen in training, sorted. Any other gets the code `len(levels)`."""

    @cached_property
    def _codes(self) -> dict[Level, float]:
        return {level: float(code) for code, level in enumerate(self.levels)}

    def encode(self, value: Any) -> float:
        """The number for one value: NaN if it is missing."""
        if is_missing(value):
            return math.nan
        if self.kind is Kind.CATEGORY:
            return self._encode_category(as_level(value))
        kind, number = measure(value)
        if kind.scale is not self.kind.scale:
            raise ValueError(f"Column {self.name!r} holds {value!r}, but was fitted as: {self.kind}.")
        return number

    def _encode_category(self, level: Level) -> float:
        if (code := self._codes.get(level)) is not None:
            return code
        # 7 for "007" is a table read with other types, not a new category. Text sorts last.
        if self.levels and isinstance(level, str) not in (isinstance(self.levels[i], str) for i in (0, -1)):
            raise ValueError(
                f"Column {self.name!r} holds {level!r}, but its categories were like {self.levels[0]!r}. "
                "Read it with the type that it had in training."
            )
        return float(len(self.levels))

    def decode(self, number: float) -> Any:
        """The Python value for a number that `encode` could give."""
        if self.kind is Kind.CATEGORY:
            return self.levels[int(number)]
        if self.kind.scale is Kind.NUMBER:
            return {Kind.INTEGER: int, Kind.BOOLEAN: bool}.get(self.kind, float)(number)
        span = math.floor(number) * _MICROSECOND
        if self.kind is Kind.DURATION:
            return span
        moment = _EPOCH + span
        parts = {Kind.DATE: moment.date(), Kind.TIME: moment.time(), Kind.DATETIME: moment}
        return parts.get(self.kind, moment.replace(tzinfo=dt.UTC))


@dataclass(frozen=True)
class Schema:
    columns: tuple[Column, ...]
    named: bool
    """Whether the names came from a table. Otherwise they are x0, x1, ... and columns match by position."""

    @cached_property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @cached_property
    def categorical(self) -> np.ndarray:
        return np.array([column.kind is Kind.CATEGORY for column in self.columns])

    @cached_property
    def all_numbers(self) -> bool:
        return all(column.kind.scale is Kind.NUMBER for column in self.columns)
