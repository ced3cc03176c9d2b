"""What each column means, and how one of its values becomes the number that trees compare."""

import datetime as dt
import itertools
import math
import numbers
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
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
    def _codes(self) -> dict[Level | None, float]:
        return dict(
            zip([None, *self.levels], itertools.chain([math.nan], itertools.count(0.0)), strict=False)
        )

    @cached_property
    def is_text(self) -> bool:
        """Whether it has categories, and all are text, which sorts last."""
        return bool(self.levels) and isinstance(self.levels[0], str)

    @cached_property
    def _listings(self) -> dict[Any, Any]:
        return {}

    def listed_as(self, container: Callable[[list[Level]], Any]) -> Any:
        """The levels and then empty text, in a library's own container, made once."""
        if container not in self._listings:
            self._listings[container] = container([*self.levels, ""])
        return self._listings[container]

    def encode_all(self, values: list[Any]) -> np.ndarray:
        """`encode` for many values of a categorical column. Only those that are not levels are examined."""
        codes = np.fromiter(map(self._codes.get, values, itertools.repeat(-1.0)), np.float32, len(values))
        if len(places := (codes < 0).nonzero()[0]):
            others = [values[place] for place in places.tolist()]
            known = {value: self.encode(value) for value in set(others)}
            codes[places] = list(map(known.__getitem__, others))
        return codes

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


KINDS = tuple(Kind)
_NUMBERS = bytes(place for place, kind in enumerate(KINDS) if kind.scale is Kind.NUMBER)


@dataclass(frozen=True)
class Schema:
    """Held so that a million columns of numbers need no million objects."""

    kinds: bytes
    """Each column's place in KINDS."""
    given_names: list[str] | None = None
    """Without them the names are x0, x1, ... and columns match by position."""
    levels: dict[int, tuple[Level, ...]] = field(default_factory=dict)
    """By position, for the categorical columns."""
    missing: tuple[str, ...] = ()
    lower: tuple[str, ...] = ()
    """These two are the options with which the command line read the training file, and so will read others."""

    @classmethod
    def of(cls, columns: Sequence[Column], named: bool) -> "Schema":
        return cls(
            bytes(KINDS.index(column.kind) for column in columns),
            [column.name for column in columns] if named else None,
            {place: column.levels for place, column in enumerate(columns) if column.levels},
        )

    @classmethod
    def alike(cls, kind: Kind, n_columns: int, names: list[str] | None = None) -> "Schema":
        return cls(bytes([KINDS.index(kind)]) * n_columns, names)

    def __reduce__(self) -> tuple[Any, ...]:
        return Schema, (
            self.kinds,
            self.given_names,
            self.levels,
            self.missing,
            self.lower,
        )  # Nothing cached.

    @property
    def named(self) -> bool:
        return self.given_names is not None

    @cached_property
    def names(self) -> list[str]:
        return self.given_names or [f"x{position}" for position in range(len(self.kinds))]

    @cached_property
    def columns(self) -> Sequence[Column]:
        return _Columns(self.kinds, self.given_names, self.levels)

    @cached_property
    def categorical(self) -> np.ndarray:
        return np.frombuffer(self.kinds, np.uint8) == KINDS.index(Kind.CATEGORY)

    @cached_property
    def n_levels(self) -> np.ndarray:
        counts = np.zeros(len(self.kinds), np.int64)
        counts[list(self.levels)] = list(map(len, self.levels.values()))
        return counts

    @cached_property
    def all_numbers(self) -> bool:
        return not self.kinds.strip(_NUMBERS)


class _Columns(Sequence[Column]):
    """Each is made when it is first asked for."""

    def __init__(self, kinds: bytes, names: list[str] | None, levels: dict[int, tuple[Level, ...]]) -> None:
        self._kinds, self._names, self._levels = kinds, names, levels
        self._made: dict[int, Column] = {}

    def __len__(self) -> int:
        return len(self._kinds)

    def __getitem__(self, position: Any) -> Any:
        if position not in self._made:
            place = range(len(self))[position]
            name = self._names[place] if self._names else f"x{place}"
            self._made[position] = Column(name, KINDS[self._kinds[place]], self._levels.get(place, ()))
        return self._made[position]

    def __iter__(self) -> Iterator[Column]:
        return iter(self._all)

    @cached_property
    def _all(self) -> list[Column]:
        return [self[position] for position in range(len(self))]
