"""The kinds of column, and the one rule by which a value becomes the number that trees compare.

The Python export carries a copy of this text, so it uses only the standard library of Python 3.10.
"""

import datetime as dt
import math
import numbers
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from functools import cached_property
from typing import Any

Level = str | int | float | bool

_UTC = dt.timezone.utc  # noqa: UP017
_EPOCH = dt.datetime(1970, 1, 1)
_MICROSECOND = dt.timedelta(microseconds=1)


class Kind(str, Enum):  # noqa: UP042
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
    ORDERED = "ordered category"

    def __str__(self) -> str:
        return self.value

    @cached_property
    def scale(self) -> "Kind":
        """Kinds on one scale can stand in for each other."""
        if self in (Kind.INTEGER, Kind.BOOLEAN):
            return Kind.NUMBER
        return Kind.DATETIME if self is Kind.DATE else self


class CellError(ValueError, TypeError):
    """A value that no column can hold. scikit-learn expects a TypeError, and these words."""

    def __init__(self, name: str, found: str) -> None:
        self.args = (name, found)

    def __str__(self) -> str:
        return (
            "Column {!r} holds {}, but each cell of this argument must be "
            "a string, a number, a boolean, a date or a time."
        ).format(*self.args)


def check_value(name: str, value: object) -> None:
    try:
        hash(value)
    except TypeError:
        raise CellError(name, f"a value of type {type(value).__name__}") from None
    if isinstance(value, numbers.Complex) and not isinstance(value, numbers.Real):
        raise CellError(name, "a complex number")
    if isinstance(value, int | Fraction) and not -sys.float_info.max <= value <= sys.float_info.max:
        raise ValueError(f"Column {name!r} holds a number beyond the limit {sys.float_info.max:.1e}.")


def is_missing(value: Any) -> bool:
    """None, NaN, NaT, pandas' NA, NumPy's masked value and empty text."""
    if isinstance(value, str):
        return not value
    if value is None or type(value).__name__ in ("NAType", "MaskedConstant"):
        return True
    return not hasattr(value, "__len__") and bool(value != value)


def measure(value: Any) -> tuple[Kind, float]:
    """The kind of a value that is not missing, and its number if it has one."""
    match _unwrap(value):
        case bool() as flag:
            return Kind.BOOLEAN, float(flag)
        case numbers.Integral() as whole:
            return Kind.INTEGER, float(whole)
        case numbers.Real() | Decimal() as number:
            return Kind.NUMBER, float(number)
        case dt.datetime() as moment if moment.tzinfo:
            return Kind.INSTANT, _microseconds(moment - _EPOCH.replace(tzinfo=_UTC), value)
        case dt.datetime() as moment:
            return Kind.DATETIME, _microseconds(moment - _EPOCH, value)
        case dt.date() as day:
            return Kind.DATE, _microseconds(day - _EPOCH.date(), value)
        case dt.time() as time:
            return Kind.TIME, _microseconds(dt.datetime.combine(_EPOCH, time, tzinfo=None) - _EPOCH, value)
        case dt.timedelta() as span:
            return Kind.DURATION, _microseconds(span, value)
        case period if hasattr(period, "to_timestamp"):
            return measure(period.to_timestamp())
    return Kind.CATEGORY, math.nan


def as_level(value: Any) -> Level:
    """A category as a value that a model file can hold: itself, an equal number, or else its text."""
    if type(value) in (str, int, float, bool):
        return value
    value = _unwrap(value)
    if isinstance(value, Enum) and isinstance(value.value, str):
        value = value.value
    match value:
        case bool():
            return value
        case str():
            return str.__str__(value)
        case numbers.Integral():
            return int(value)
        case Decimal() if abs(value) < sys.float_info.max and value == int(value):
            return int(value)
        case Decimal() if Decimal(repr(float(value))) != value:  # It has more digits than a float.
            return str(value)
        case numbers.Real() | Decimal():
            return float(value)
        case dt.datetime() if value.tzinfo:
            return str(value.astimezone(_UTC))
        case dt.timedelta() if not getattr(value, "nanoseconds", 0):  # pandas has its own way to write one.
            return str(value // _MICROSECOND * _MICROSECOND)
    return str(value)


def _unwrap(value: Any) -> Any:
    """Python's own value for one of NumPy's."""
    if type(value).__module__ != "numpy":
        return value
    is_time = value.dtype.kind in "mM"
    if is_time and not value.dtype.str.endswith("[D]"):
        value = value.astype(f"{value.dtype.kind}8[us]")
    return value.item()


def _microseconds(span: dt.timedelta, source: Any) -> float:
    """pandas and NumPy can count nanoseconds too."""
    nanoseconds = getattr(span, "nanoseconds", 0)
    if hasattr(source, "dtype") and source.dtype.str.endswith("[ns]"):
        nanoseconds = source.item()
    return span // _MICROSECOND + nanoseconds % 1000 / 1000


def _read_iso(text: str, kind: Kind = Kind.DATETIME) -> Any:
    """The time that ISO 8601 text states, or else the text."""
    try:
        return (dt.time if kind is Kind.TIME else dt.datetime).fromisoformat(text.replace("Z", "+00:00"))
    except ValueError:
        return text


def _meaning(value: Any) -> object:
    """What all the ways of writing one time, or one decimal, have in common."""
    if isinstance(value, str):
        digits = value.removeprefix("-").replace(".", "", 1)
        if digits.isdecimal() and str(Decimal(value)) == value:
            return Decimal(value)
        value = _read_iso(value)
    kind, number = measure(value)
    return value if kind.scale in (Kind.NUMBER, Kind.CATEGORY) else (kind.scale, number)


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind
    levels: tuple[Level, ...] = ()
    """A category's values in training, sorted with text last. Any other gets the code `len(levels)`.
    An ordered category's as they were declared, lowest first. Any other counts as missing."""
    level_kind: Kind | None = None
    """What the levels were, if they are the text of dates or datetimes."""
    missing_range: tuple[float, float] | None = None
    """In a converted model, the numbers that count as missing: all that its library rounds to one, such as 0."""
    missing_values: tuple[str | float, ...] = ()
    """The text and the numbers that `hornbeam fit --missing` named."""
    ignores_case: bool = False
    """Whether `hornbeam fit --lower` put its text in lower case, without the spaces around it."""

    @cached_property
    def missing_texts(self) -> list[str]:
        return [value for value in self.missing_values if isinstance(value, str)]

    @cached_property
    def missing_numbers(self) -> list[float]:
        return [value for value in self.missing_values if not isinstance(value, str)]

    @cached_property
    def has_levels(self) -> bool:
        return self.kind in (Kind.CATEGORY, Kind.ORDERED)

    @cached_property
    def is_text(self) -> bool:
        """Whether it has levels, and all are text."""
        return self._level_types == {str}

    @cached_property
    def has_text(self) -> bool:
        return str in self._level_types

    @cached_property
    def matches_text_exactly(self) -> bool:
        """Whether its levels are all text, and text that is not among them is a new category."""
        return self.is_text and not (self.level_kind or self.missing_values or self.ignores_case)

    @cached_property
    def codes(self) -> dict[Level | None, float]:
        """The number for each level, and for None."""
        return dict(zip([None, *self.levels], [math.nan, *map(float, range(len(self.levels)))], strict=True))

    @cached_property
    def unseen_code(self) -> float:
        return math.nan if self.kind is Kind.ORDERED else float(len(self.levels))

    @cached_property
    def level_times(self) -> list[float]:
        """With a `level_kind`, each level in microseconds."""
        return [measure(_read_iso(str(level)))[1] for level in self.levels]

    def encode(self, value: Any) -> float:
        """The number for one value: NaN if it is missing."""
        if type(value) is str and value and self.matches_text_exactly:
            return self.codes.get(value, self.unseen_code)
        if is_missing(value):
            return math.nan
        check_value(self.name, value)
        if (self.missing_values or self.ignores_case) and (value := self._tidy(value)) is None:
            return math.nan
        if self.has_levels:
            return self._encode_category(value)
        is_iso = isinstance(value, str) and self.kind.scale is not Kind.NUMBER
        kind, number = measure(_read_iso(value, self.kind) if is_iso else value)
        if kind.scale is not self.kind.scale:
            raise ValueError(f"Column {self.name!r} holds {value!r}, but was fitted as: {self.kind}.")
        if self.missing_range and self.missing_range[0] <= number <= self.missing_range[1]:
            return math.nan
        return number

    def find(self, value: Any) -> float | None:
        """The code of the level that equals a value, if there is one."""
        for spelling in self._spellings(value):
            if spelling in self.codes:
                return self.codes[spelling]
        if self.level_kind or isinstance(_unwrap(value), Decimal | dt.date):
            return self._codes_by_meaning.get(_meaning(value))
        return None

    def decode(self, number: float) -> Any:
        """The Python value for a number that `encode` could give. Between two, the lower."""
        if self.has_levels:
            return self.levels[int(number)]
        if self.kind.scale is Kind.NUMBER:
            return {Kind.INTEGER: int, Kind.BOOLEAN: bool}.get(self.kind, float)(number)
        span = math.floor(number) * _MICROSECOND
        if self.kind is Kind.DURATION:
            return span
        moment = _EPOCH + span
        parts = {Kind.DATE: moment.date(), Kind.TIME: moment.time(), Kind.DATETIME: moment}
        return parts.get(self.kind, moment.replace(tzinfo=_UTC))

    def _tidy(self, value: Any) -> Any:
        """The value as it would have been read from the training file: None if it stands for a missing one."""
        if not isinstance(value, str):
            return None if value in self.missing_numbers else value
        word = value.strip(" ")
        if word in self.missing_texts:
            return None
        return (word.lower() or None) if self.ignores_case else value

    def _encode_category(self, value: Any) -> float:
        if (code := self.find(value)) is not None:
            return code
        if self.levels and not self._could_hold(value):
            raise ValueError(
                f"Column {self.name!r} holds {value!r}, but its categories were like {self.levels[0]!r}. "
                "Read it with the type that it had in training."
            )
        return self.unseen_code

    def _could_hold(self, value: Any) -> bool:
        """7 for "007" is a table read with other types, not a new category. So is a time that lost its zone."""
        if self.level_kind and isinstance(meaning := _meaning(value), tuple):
            return meaning[0] is self.level_kind.scale
        if isinstance(value, Decimal | Enum):  # Their levels can be numbers or text.
            return True
        return self.has_text if isinstance(as_level(value), str) else not self.is_text

    @staticmethod
    def _spellings(value: Any) -> Iterator[Level]:
        yield as_level(value)
        if isinstance(value, Enum):
            yield as_level(value.value)
        if isinstance(value, Enum | Decimal | dt.timedelta):
            yield str(value)  # As a model file of version 1 has it.

    @cached_property
    def _level_types(self) -> set[type]:
        return set(map(type, self.levels))

    @cached_property
    def _codes_by_meaning(self) -> dict[object, float]:
        return {_meaning(level): code for level, code in self.codes.items() if isinstance(level, str)}
